"""Workers all start from the caller's globals, and must not repeat each other's draws."""

import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import run, run_function, run_script
from scipy import stats

import cimba
import cimba.sim as sim

HELPERS = """
import numpy as np
rng = np.random.default_rng(1)
def service():
    return rng.random()
"""
SCRIPT = """
import multiprocessing, random, sys
from functools import partial
from typing import ClassVar
import numpy as np
import cimba.sim as sim
import helpers
from helpers import service

plain, legacy, standard = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
bound, by_default, by_param, by_kind = (random.Random(1).random for _ in range(4))
partly = partial(np.random.default_rng(1).uniform, 0, 1)

class g:
    rng = np.random.default_rng(1)

class Law:
    __slots__ = ("rng",)
    def __init__(self):
        self.rng = np.random.default_rng(1)
    def sample(self):
        return self.rng.random()

class Kind:
    def sample(self):
        return by_kind()

LAWS = {"triage": [Law()]}

def defaulted(draw=by_default):
    return draw()

class Shop(sim.Model):
    policy: sim.Param
    draws: sim.Dataset
    shared: ClassVar = random.Random(1)

    def __init__(self):
        self.kinds = [Kind()]

    @sim.collect
    def measure(self):
        label = f"trial {self.seed}"
        for draw in (
            plain.random, legacy.rand, standard.random, bound, partly, g.rng.random, service,
            helpers.rng.random, LAWS["triage"][0].sample, defaulted, self.policy,
            self.shared.random, self.kinds[0].sample,
        ):
            self.draws.add(draw())
        self.draws.capture()

multiprocessing.set_start_method(sys.argv[1])
for workers in 2, 3:
    exp = Shop().experiment(policy=lambda: by_param(), duration=1, replications=8, seed=1)
    assert exp.run(workers) == 0
    print(*np.concatenate([exp.dataset("draws", trial=each) for each in range(8)]))
"""


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_each_trial_has_its_own_draws_however_the_generator_is_reached(method, tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    two, three = run_script(tmp_path, SCRIPT, arguments=[method])[0].splitlines()
    assert len(set(two.split())) == 8 * 13
    assert two == three


def test_a_distribution_with_a_generator_of_its_own():
    law = stats.norm()
    law.random_state = 1
    first, second = (
        run_function(lambda seed: {"x": law.rvs()}, replications=6, workers=2)["x"].tolist()
        for _ in "ab"
    )
    assert len(set(first)) == 6
    assert first == second


def test_in_one_process_a_generator_follows_the_seed_too():
    rng = random.Random(1)

    class Shop(sim.Model):
        draw: sim.Output

        @sim.collect
        def measure(self):
            self.draw = rng.random()

    exp = run(Shop, replications=3)
    assert len(set(exp["draw"])) == 3
    assert exp["draw"].tolist() == run(Shop, replications=3, workers=2)["draw"].tolist()
    assert exp.rerun(2)["draw"] == exp["draw"][2]
    assert rng.random() == random.Random(1).random()


def test_a_trial_that_seeds_the_generator_has_the_last_word():
    rng = random.Random()

    def careful(seed):
        rng.seed(seed)
        return {"x": rng.random()}

    exp = run_function(careful, replications=4, workers=2)
    assert exp["x"].tolist() == [random.Random(int(seed)).random() for seed in exp["seed"]]


def test_threads_give_the_generator_back_as_it_was():
    rng, system = np.random.default_rng(1), random.SystemRandom()
    exp = cimba.experiment(lambda seed: {"x": rng.random(), "y": system.random()}, replications=4)
    with ThreadPoolExecutor(2) as executor:
        assert exp.run(executor=executor) == 0
    assert rng.random() == np.random.default_rng(1).random()
