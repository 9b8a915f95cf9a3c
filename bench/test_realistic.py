"""Whole programs on SimPy and on the drop-in, from the start of Python to the last line printed.

`bench/realistic/` has them. They are written as published studies are, with their imports, their
draws and their analysis. Each takes a factor for its arrival rate, which overloads it.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

PROGRAMS = Path(__file__).parent / "realistic"
ROUNDS = 2


class Run(NamedTuple):
    seconds: float  # of processor time
    printed: bytes


def run(*arguments):
    def spent():
        return os.times().children_user + os.times().children_system

    before = spent()
    # Or NumPy's idle threads would add to the time on both sides.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, *arguments], env=environment)
    return Run(spent() - before, printed)


@pytest.fixture
def compare(record):
    def compare(group, program, *arguments, rounds=ROUNDS):
        on_simpy, dropped_in = [], []
        for _ in range(rounds):
            on_simpy.append(run(program, *arguments))
            dropped_in.append(run("-m", "cimba.simpy", program, *arguments))
        assert len({each.printed for each in on_simpy + dropped_in}) == 1
        ours, peer = min(dropped_in).seconds, min(on_simpy).seconds
        record(group, program.stem, f"{peer / ours:5.2f}x  ({ours:.2f} s against {peer:.2f})")
        return peer / ours

    return compare


def test_whole_programs(compare, record):
    group = "cimba.simpy: whole programs"
    ratios = [compare(group, program) for program in sorted(PROGRAMS.glob("*.py"))]
    record(group, "median", f"{statistics.median(ratios):5.2f}x")


@pytest.mark.parametrize("name", ["factory", "hospital"])
def test_overloaded(compare, name):
    group = "cimba.simpy: whole programs, with half as many arrivals again"
    compare(group, PROGRAMS / f"{name}.py", "1.5", rounds=1)
