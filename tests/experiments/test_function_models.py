"""`cimba.experiment`: any function of a seed as a model."""

import math
import random

import numpy as np
import pytest
import simpy

import cimba


def simpy_queue(seed, load):
    random.seed(seed)
    np.random.seed(seed)
    env = simpy.Environment()
    server = simpy.Resource(env)
    waits = []

    def customer():
        arrived = env.now
        with server.request() as request:
            yield request
            waits.append(env.now - arrived)
            yield env.timeout(np.random.exponential())

    def source():
        while True:
            yield env.timeout(random.expovariate(load))
            env.process(customer())

    env.process(source())
    env.run(2000)
    return {"wait": np.mean(waits), "served": len(waits), "waits": waits}


def test_a_simpy_program_gets_parallel_replications_and_intervals():
    exp = cimba.experiment(simpy_queue, load=[0.3, 0.5], replications=12, seed=1)
    assert exp.run(2) == 0
    summary = exp.summary(confidence=0.999)
    assert (abs(summary["wait"] - [0.3 / 0.7, 1]) < summary["wait_hw"]).all()
    direct = simpy_queue(int(exp["seed"][20]), 0.5)
    assert (exp["wait"][20], exp["served"][20]) == (direct["wait"], direct["served"])
    assert exp.dataset("waits", 20).tolist() == direct["waits"]
    assert exp["served"].dtype.kind == "i"


def test_short_seeds_never_repeat_at_a_design_point():
    seeds = cimba.experiment(lambda seed: {}, replications=300_000, seed=1)["seed"]
    assert seeds.max() < 2**32 and len(np.unique(seeds)) == len(seeds)


@pytest.mark.parametrize("workers", [1, 3])
def test_outputs_may_differ_between_trials(workers):
    rows = [{"b": 1}, {"c": True, "a": np.float32(2), "b": None}, {"a": 3, "b": 0.5}]
    exp = cimba.experiment(lambda seed, row: rows[row], row=range(3))
    exp.run(workers)
    assert exp.trials.dtype.names == ("row", "seed", "b", "c", "a")
    expected = [[1, math.nan, 0.5], [math.nan, 1, math.nan], [math.nan, 2, 3]]
    np.testing.assert_array_equal([exp[name] for name in "bca"], expected)


def test_sequences_of_any_kind_become_datasets():
    given = {
        "array": np.arange(2, dtype=np.uint8),
        "lazy": iter([False, np.int64(1)]),
        "masked": np.ma.array([0, 7, 1], mask=[0, 1, 0]),
        "gappy": (0, None, 1),
    }
    exp = cimba.experiment(lambda seed: given)
    assert exp.run() == 0
    assert [str(exp.dataset(name).tolist()) for name in given] == [
        *["[0.0, 1.0]"] * 2,
        *["[0.0, nan, 1.0]"] * 2,
    ]
    assert not exp.batch_means("gappy", batches=3)["independent"]


def test_trials_do_not_share_a_mutable_parameter():
    exp = cimba.experiment(lambda seed, jobs: {"x": jobs.pop()}, jobs=[[1, 2]], replications=3)
    exp.run(1)
    assert exp["x"].tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (1.5, "must return a mapping"),
        ({"x": "3"}, "x must be a number"),
        ({"x": np.eye(2)}, "x must be a number"),
        ({"x": 1j}, "x must be a number"),
        ({"load": 1}, "cannot name an output"),
        ({"seed": 1}, "cannot name an output"),
        ({3: 1}, "cannot name an output"),
    ],
)
def test_a_bad_result_fails_its_trial(returned, message):
    exp = cimba.experiment(lambda seed, load: returned, load=1)
    assert exp.run() == 1 and message in exp.errors[0].traceback
    assert np.isnan(exp["x"]).all()


def test_a_call_that_cannot_work_is_refused_at_once():
    with pytest.raises(TypeError, match=r"simpy_queue\(seed=..., lod=...\) cannot be called"):
        cimba.experiment(simpy_queue, lod=1)
    with pytest.raises(TypeError, match="'seed'"):
        cimba.experiment(lambda: {})
    with pytest.raises(TypeError, match="takes a function"):
        cimba.experiment({})
    with pytest.raises(TypeError, match=r"sim\.Model"):
        cimba.experiment(simpy_queue, load=1).run(compile=True)
