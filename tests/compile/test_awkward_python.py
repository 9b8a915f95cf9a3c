"""Python that is easy to translate wrongly means the same compiled, and without `yield`."""

import sys
from functools import cache

import pytest
from awkward_python import CASES, IN_PYTHON, attempt, deep_recursion
from harness import Notes, analysis_of, free_garbage

import cimba.sim as sim
from cimba._compile.build import load_steps

SEEN = Notes()
ROUNDS = 20


class WithYield(sim.Model):
    @sim.process
    def try_each(self):
        yield sim.hold(0)
        SEEN.extend([repr(attempt(each)) for each in CASES])


class WithoutYield(sim.Model):
    @sim.process
    def try_each(self):
        sim.hold(0)
        SEEN.extend([repr(attempt(each)) for each in CASES])


class Recursing(sim.Model):
    @sim.process
    def recurse(self):
        yield sim.hold(0)
        SEEN.append(deep_recursion())


class Repeating(sim.Model):
    @sim.process
    def repeat(self):
        for _ in range(2):
            for each in CASES * ROUNDS:
                attempt(each)
                yield sim.hold(0)
            free_garbage()
            SEEN.append(sys.getallocatedblocks())


@cache
def experiment_on(model):
    return model().experiment(duration=1, seed=1)


@pytest.fixture(scope="module", autouse=True)
def analysis(build_cache):
    models = WithYield, WithoutYield, Recursing, Repeating
    analyses = [analysis_of(experiment_on(each)) for each in models]
    load_steps(unit for each in analyses for unit in each.units.values())
    return analyses[0]


def run(model, compile):
    SEEN.clear()
    experiment = experiment_on(model)
    assert experiment.run(workers=1, compile=compile) == 0, experiment.errors[0].traceback
    return SEEN[:]


results = cache(run)


@pytest.mark.parametrize("index", range(len(CASES)), ids=[each.__name__ for each in CASES])
def test_a_case_agrees(index, analysis):
    expected = results(WithYield, False)[index]
    assert "Error(" not in expected[:25]
    assert results(WithYield, True)[index] == expected
    assert results(WithoutYield, False)[index] == expected
    assert results(WithoutYield, True)[index] == expected
    is_translated = any(unit.code is CASES[index].__code__ for unit in analysis.units.values())
    assert is_translated != (CASES[index] in IN_PYTHON)


def test_a_nested_function_recurses_as_deeply_as_in_python():
    assert run(Recursing, True) == [5000]


def test_the_cases_leak_nothing():
    before, after = run(Repeating, True)
    assert after - before < ROUNDS
