"""Random programs must leave the same trace on cimba.simpy as on SimPy."""

import gc

import pytest
import simpy
import simpy.util
from dropin_programs import Program, audience, crowd
from harness import SCALE

import cimba.simpy

# A program that meddles leaves generators whose clean-up fails when they are collected.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(autouse=True)
def collect_abandoned_generators():
    yield
    gc.collect()


def trace_of(library, seed):
    gc.disable()  # collecting an abandoned generator runs its clean-up, at an arbitrary moment
    try:
        return Program(library, seed).run()
    finally:
        gc.enable()


@pytest.mark.parametrize("batch", range(10 * SCALE))
def test_mixed_programs(batch):
    lines = 0
    for seed in range(100 * batch, 100 * batch + 100):
        expected = trace_of(simpy, seed)
        assert trace_of(cimba.simpy, seed) == expected, f"seed {seed}"
        lines += len(expected)
    assert lines > 3000


@pytest.mark.parametrize("seed", range(40 * SCALE))
def test_long_lines(seed):
    assert crowd(cimba.simpy, seed) == crowd(simpy, seed)


@pytest.mark.parametrize("seed", range(10 * SCALE))
def test_long_lists_of_callbacks(seed):
    assert audience(cimba.simpy, seed) == audience(simpy, seed)
