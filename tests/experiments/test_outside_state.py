"""Every trial starts from the globals, class attributes and closures as they were at run()."""

import collections
import csv
import enum
import functools
import itertools
import multiprocessing
import os
import queue
import random as standard_random
import weakref

import numpy as np
import pandas as pd
import pytest
from harness import SCALE, run_function, run_script
from studies import everything, line_study

import cimba
import cimba.random as random
import cimba.sim as sim

WAITS = []
COUNT = 0


class Patient:
    made = 0

    def __init__(self):
        Patient.made += 1


def with_a_list(seed):
    WAITS.append(1)
    return {"x": len(WAITS)}


def with_a_number(seed):
    global COUNT
    COUNT += 1
    return {"x": COUNT}


def with_a_class(seed):
    Patient()
    return {"x": Patient.made}


def with_a_default(seed, seen=[]):  # noqa: B006
    seen.append(1)
    return {"x": len(seen)}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("function", "name"),
    [
        (with_a_list, "WAITS"),
        (with_a_number, "COUNT"),
        (with_a_class, "Patient.made"),
        (with_a_default, "a default of with_a_default()"),
    ],
)
def test_a_run_leaves_it_as_it_was_and_says_so_once(function, name, workers, capsys):
    assert run_function(function, replications=5, workers=workers)["x"].tolist() == [1] * 5
    assert (WAITS, COUNT, Patient.made) == ([], 0, 0)
    said = capsys.readouterr().err
    assert said.count(f"Trials changed {name},") == 1 and "Output" in said


@pytest.mark.parametrize("workers", [1, 2])
def test_what_python_notes_for_itself_is_undone_in_silence(workers, capsys):
    class Skill(enum.Flag):
        SALES, BILLING = 1, 2

    class Tariff:
        @functools.cached_property
        def rate(self):
            return random.uniform()

    tariff = Tariff()

    def trial(seed):
        return {"others": (~Skill.SALES).value, "rate": tariff.rate}

    exp = run_function(trial, replications=5, workers=workers)
    assert exp["others"].tolist() == [2] * 5 and len({*exp["rate"]}) == 5
    assert not vars(tariff) and not capsys.readouterr().err


@pytest.mark.parametrize("name", ["rate", "other"])
def test_a_cached_property_hides_no_real_change(name, capsys):
    class Tariff:
        rate = functools.cached_property(lambda self: 1)
        fee = functools.cached_property(lambda self: 2)

    tariff = Tariff()
    assert tariff.rate == 1
    run_function(lambda seed: setattr(tariff, name, tariff.fee) or {}, replications=2)
    assert vars(tariff) == {"rate": 1} and "Trials changed tariff" in capsys.readouterr().err


def grow(thing, change, size):
    def trial(seed):
        change(thing)
        return {"x": size(thing)}

    return trial


@pytest.mark.parametrize(
    "trial",
    [
        grow({"a": {"b": []}}, lambda x: x["a"]["b"].append(1), lambda x: len(x["a"]["b"])),
        grow(collections.Counter(), lambda x: x.update("a"), lambda x: x["a"]),
        grow(collections.deque(), lambda x: x.append(1), len),
        grow(set(), lambda x: x.add(random.uniform()), len),
        grow(weakref.WeakSet(), lambda x: x.add(type("T", (), {})), lambda x: min(len(x), 1)),
        grow(np.zeros(10**6), lambda x: np.add.at(x, -1, 1), lambda x: x[-1]),
        grow(pd.DataFrame({"a": [0]}), lambda x: x.__iadd__(1), lambda x: x["a"][0]),
        grow(itertools.count(), next, next),
        grow(iter(range(99)), next, next),
        grow(iter(dict.fromkeys(range(9))), next, next),
        grow(queue.Queue(), lambda x: x.put(1), lambda x: x.qsize()),
    ],
)
def test_any_kind_of_data_is_put_back(trial):
    for _ in range(2):
        assert run_function(trial, replications=40)["x"].tolist() == [1] * 40


def test_a_running_generator_is_refused():
    numbers = (each for each in range(9))
    with pytest.raises(sim.ModelError, match="a trial advanced numbers"):
        run_function(lambda seed: {"x": next(numbers)}, replications=2)


def test_a_single_trial_and_a_rerun_keep_their_changes(capsys):
    seen = []
    run_function(lambda seed: seen.append(seed) or {})
    assert len(seen) == 1 and not capsys.readouterr().err
    run_function(lambda seed: seen.append(seed) or {}, replications=3).rerun(2)
    assert len(seen) == 2


def test_a_closure_that_is_a_parameter_starts_afresh():
    turn = 0

    def policy():
        nonlocal turn
        return (turn := turn + 1)

    exp = run_function(lambda seed, rule: {"x": rule()}, rule=policy, replications=4)
    assert exp["x"].tolist() == [1] * 4 and turn == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_generators_that_trials_make_and_keep_share_no_draws(workers):
    sequence, kept = np.random.SeedSequence(1), functools.cache(lambda: np.random.default_rng(7))

    def trial(seed):
        return {"x": kept().normal(), "y": np.random.default_rng(sequence.spawn(1)[0]).normal()}

    exp = run_function(trial, replications=20, workers=workers)
    assert len({*exp["x"], *exp["y"]}) == 40
    assert exp.rerun(7) == {"x": exp["x"][7], "y": exp["y"][7]}


@pytest.mark.parametrize("module", [random, standard_random, np.random])
def test_a_model_that_reseeds_itself_is_remarked_on(module, capsys):
    def trial(seed):
        module.seed(42)
        return {"x": module.uniform(0, 1)}

    exp = run_function(trial, replications=5)
    assert "all gave the same results" in capsys.readouterr().err
    assert "fixed seed" in str(exp)


def test_an_open_file_is_for_one_process(tmp_path):
    with open(tmp_path / "log.csv", "w", newline="") as file:
        writer = csv.writer(file)
        exp = cimba.experiment(lambda seed: {"x": writer.writerow([seed])}, replications=4)
        with pytest.raises(sim.ModelError, match="the open file in writer"):
            exp.run(2)
        assert exp.run(1) == 0
    assert len((tmp_path / "log.csv").read_text().split()) == 4


def test_kept_workers_serve_several_runs_and_follow_the_state():
    settings = {"x": 1}
    exp = cimba.experiment(lambda seed: {**settings, "pid": os.getpid()}, replications=8)
    alone, shared = line_study(), line_study()
    alone.run(1)
    with cimba.Workers(2) as workers:
        exp.run(workers)
        pids = {each.pid for each in multiprocessing.active_children()}
        shared.run(workers)
        settings["x"] = 2
        exp.run(workers)
        assert exp["x"].tolist() == [2] * 8 and set(exp["pid"]) <= pids and len(pids) == 2
    assert everything(alone) == everything(shared) and not multiprocessing.active_children()
    with pytest.raises(RuntimeError, match="closed"):
        exp.run(workers)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_print_that_cannot_be_encoded_stops_nothing(tmp_path, monkeypatch, workers):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    script = """
        import sys, cimba
        exp = cimba.experiment(lambda seed: print("a \\u2192 b") or {}, replications=2)
        print(exp.run(int(sys.argv[1])), exp.unfinished)
    """
    assert run_script(tmp_path, script, arguments=[workers])[0] == "a \\u2192 b\n" * 2 + "0 0\n"


PLANT = """
import enum, functools, itertools, random as standard
import numpy as np
import cimba.random as random
import cimba.sim as sim

SERVICE = 1.0
LOG, IDS = [], itertools.count()
rng, legacy = np.random.default_rng(1), standard.Random(1)
cached = functools.cache(lambda: np.random.default_rng(2))

class Job:
    made = 0
    scale = 1.0
    rule = staticmethod(lambda: 1.0)

class Size(enum.Enum):
    BIG = 1

Size.BIG.weight = 1.0

def turns():
    turn = 0
    def next_turn():
        nonlocal turn
        turn += 1
        return turn
    return next_turn

turn = turns()

def counted():
    Job.made += 1
    return Job.made % 3

SOURCES = [
    lambda: SERVICE, lambda: Job.scale, rng.random, legacy.random, standard.random, np.random.rand,
    random.uniform, counted, lambda: cached().random(), lambda: next(IDS) % 2, lambda: turn() % 4,
    lambda: LOG.append(0) or len(LOG) % 5, lambda: random.stream("own").uniform(),
    lambda: Job.rule(), lambda: Size.BIG.weight,
]

class Cell(sim.Component):
    speed: sim.Param = 1.0
    done: sim.Counter

    def __init__(self, sources):
        self.sources, self.bias = sources, SOURCES[sources[0]]() / self.speed
        self.rng = np.random.default_rng(3)

    @sim.process
    def work(self, env):
        for source in itertools.cycle(self.sources):
            yield env.crew.work(0.1 + self.bias + SOURCES[source]() + self.rng.random())
            self.done.add()
            env.trail += sim.now() * (1 + [*set(env.cells)].index(self))

class Plant(sim.Model):
    n: sim.Param = 2
    trail: sim.FloatState

    def __init__(self, plans):
        self.crew = sim.Pool(max(1, self.n - 1))
        self.cells = [Cell(plans[i]) for i in range(self.n)]
"""
STUDIES = """
import hashlib, multiprocessing, random, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import cimba, plant

multiprocessing.set_start_method(sys.argv[1])
plant.SERVICE, plant.Job.scale, plant.Size.BIG.weight = 0.25, 0.5, 0.75
plant.Job.rule = staticmethod(lambda: 0.125)
chance, digest = random.Random(0), hashlib.sha256()

def rows(exp):
    return sorted(map(repr, exp.trials.tolist()))

with cimba.Workers(2) as kept, ThreadPoolExecutor(2) as threads:
    for case in range(int(sys.argv[2])):
        plans = [chance.sample(range(len(plant.SOURCES)), 5) for _ in range(4)]
        sweep = {"n": chance.sample(range(1, 5), 2), "cells__speed": [[1.0], [2.0]]}
        model = plant.Plant(plans)
        def study(replications):
            return model.experiment(duration=20, replications=replications, seed=case, **sweep)
        alone = study(4)
        assert alone.run(1) == 0
        assert len(set(alone["trail"])) == 16
        for options in {"workers": kept if case else 3}, {"executor": threads}:
            other = study(4)
            other.run(**options)
            assert rows(other) == rows(alone), options
        pieces = study(1)
        pieces.run(kept)
        pieces.extend(replications=3, workers=1)
        assert rows(pieces) == rows(alone)
        digest.update(repr(rows(alone)).encode())
    trial = chance.randrange(16)
    assert alone.rerun(trial)["trail"] == alone["trail"][trial]
print(digest.hexdigest())
"""


def test_one_result_for_any_workers_start_method_order_and_rerun(tmp_path):
    (tmp_path / "plant.py").write_text(PLANT)
    digests = {
        run_script(tmp_path, STUDIES, arguments=[method, str(6 * SCALE)])[0]
        for method in multiprocessing.get_all_start_methods()
    }
    assert len(digests) == 1
