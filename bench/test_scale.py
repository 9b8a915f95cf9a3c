"""Time and memory grow no faster than the job. Each size runs in an interpreter of its own."""

import subprocess
import sys
from pathlib import Path

import models
import pytest
import simpy_twins

GROUP = "Scale"
SCRIPT = """
import resource, sys, time
sys.path.insert(0, {folder!r})
import scale_models
started = time.perf_counter()
scale_models.{name}({size})
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.perf_counter() - started, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def measure(name, size):
    script = SCRIPT.format(folder=str(Path(__file__).parent), name=name, size=size)
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", script]).split()
    return float(seconds) / size * 1e9, float(megabytes)


@pytest.mark.parametrize(
    "name, size, most_megabytes",
    [
        ("live_processes", 1_000_000, 600),
        ("long_line", 1_000_000, None),
        ("long_store", 1_000_000, None),
        ("long_priority_queue", 1_000_000, None),
        ("cancelled_timers", 1_000_000, None),
        ("components", 10_000, None),
        ("passing_customers", 50_000_000, 200),
    ],
)
def test_growth(record, name, size, most_megabytes):
    (small, _), (large, megabytes) = measure(name, size // 10), measure(name, size)
    figure = f"{large:,.0f} ns each ({small:,.0f} at a tenth), {megabytes:,.0f} MB"
    met = large < 3 * small and megabytes <= (most_megabytes or megabytes)
    record(GROUP, f"{size:,} {name.replace('_', ' ')}", figure, met)


def test_a_million_processes_beside_simpy(race):
    sizes = 3_000_000, 1_000_000
    ours, peer = (lambda: models.holding(*sizes)), (lambda: simpy_twins.holding(*sizes))
    race(GROUP, "1,000,000 processes that hold", ours, peer, target=5, jobs=sizes[0], rounds=1)
