"""`random.stream`: a stream for each source of chance."""

import copy
import pickle
import weakref

import numpy as np
import pytest
from harness import Notes, run, run_function
from scipy import stats
from studies import Line

import cimba.random as random

KEPT = random.stream("kept")


def test_other_draws_do_not_shift_a_stream():
    def trial(seed, extra):
        for _ in range(extra):
            random.exponential(), random.stream("policy").exponential()
        return {"gap": random.stream("arrivals").exponential(), "main": random.exponential()}

    exp = run_function(trial, extra=[0, 50], replications=5, seeding="common")
    assert np.array_equal(exp["gap"][:5], exp["gap"][5:]) and len(set(exp["gap"])) == 5
    assert len(set(exp["main"])) == 10


def test_a_faster_server_meets_the_same_arrivals():
    exp = run(Line, speed=[1, 3], duration=100, seeding="common")
    slow, fast = (rows[1:, 0][np.diff(rows[:, 1]) > 0] for rows in exp.histories("queue"))
    assert len(slow) > 20 and np.array_equal(slow, fast)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stream_made_outside_a_trial_is_the_trials_stream(workers):
    held = run_function(lambda seed: {"x": KEPT.exponential()}, workers=workers, replications=8)
    found = run_function(lambda seed: {"x": random.stream("kept").exponential()}, replications=8)
    assert np.array_equal(held["x"], found["x"]) and len(set(held["x"])) == 8


def test_streams_are_uniform_and_unrelated():
    names = ["", "a", "b", "ab", "ba", "a\0", "é"]

    def trial(seed):
        return {"main": random.uniform()} | {f"{n}.": random.stream(n).uniform() for n in names}

    exp = run_function(trial, replications=4000)
    draws = np.array([exp["main"], *(exp[f"{name}."] for name in names)])
    assert abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 4 / 4000**0.5
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.001


def test_seed_restarts_named_streams_and_a_run_leaves_them_as_they_were():
    def draws(between):
        random.seed(3)
        first = random.stream("outer").exponential(), KEPT.exponential()
        between()
        return first, [random.stream(name).exponential() for name in ("outer", "kept", "late")]

    def trial(seed):
        return {name: random.stream(name).exponential() for name in ("outer", "kept", "late")}

    assert draws(lambda: run_function(trial)) == draws(lambda: None)


def test_a_stream_is_numpys_sfc64_whatever_it_drew_before():
    step, bits = 0x9E3779B97F4A7C15, np.random.SFC64()
    words = [random.fmix64(5, i * step % 2**64) for i in (1, 2, 3)]
    bits.state = {**bits.state, "state": {"state": [*words, 1]}}
    bits.random_raw(12)
    stream = random.Stream()
    stream.dice(0, 5)  # which leaves half a word unused
    stream.seed(5)
    assert [stream.dice(0, 999) for _ in range(9)] == [
        *np.random.Generator(bits).integers(1000, size=9)
    ]


def test_streams_do_not_pile_up_over_trials():
    made = Notes()
    run_function(
        lambda seed: made.append(weakref.ref(random.stream(str(seed)))) or {}, replications=9
    )
    assert [reference() for reference in made] == [None] * 9


def test_a_stream_travels_by_name():
    assert pickle.loads(pickle.dumps(KEPT)) is copy.deepcopy(KEPT) is KEPT
    with pytest.raises(TypeError, match="string"):
        random.stream(3)


def test_an_alias_sampler_draws_from_the_stream_that_it_is_given():
    sampler = random.AliasSampler([0.25] * 4)
    random.seed(1)
    expected = random.uniform(), [sampler.sample(KEPT) for _ in range(20)]
    random.seed(1)
    picks = [sampler.sample(KEPT) for _ in range(20)]
    assert (random.uniform(), picks) == expected
