"""What experiments cost: speed-up on two cores, overhead, start-up, and a million trials."""

import inspect
import os
import subprocess
import sys
import time
import timeit
from functools import partial

import numpy as np
import pytest
from programs import numbers_printed_by

import cimba
import cimba.random as random
import cimba.sim as sim

GROUP = "experiments"


class Line(sim.Model):
    load: sim.Param = 0.8
    pace: sim.Param = 1.0
    length: sim.Output
    queue: sim.Queue

    @sim.process
    def arrive(self):
        while True:
            yield sim.hold(random.exponential(1 / (self.load * self.pace)))
            yield self.queue.put(1)

    @sim.process
    def serve(self):
        while True:
            yield self.queue.get(1)
            yield sim.hold(random.exponential(1 / self.pace))

    @sim.collect
    def measure(self):
        self.length = self.queue.mean_level()


def program(source):
    """Run it in a new interpreter, and return the numbers that it prints."""
    return numbers_printed_by(f"from test_experiments import Line\n{source}")


def best_seconds(benchmark, function, rounds):
    benchmark.group = GROUP
    benchmark.pedantic(function, rounds=rounds)
    return benchmark.stats.stats.min


SWEEPS = {
    "long trials, 2 cores against 1": {"load": [0.5, 0.6, 0.7, 0.8], "duration": 5e5},
    "lengths 1 to 100, 2 cores": {"pace": [0.01, 0.03, 0.1, 0.3, 1], "duration": 1e6},
}


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")
@pytest.mark.parametrize("name", SWEEPS)
def test_two_cores(race, name):
    exp = Line().experiment(**SWEEPS[name], replications=8, seed=1)
    race(GROUP, name, lambda: exp.run(2), lambda: exp.run(1), target=1.8, jobs=len(exp))
    assert exp.failures == exp.unfinished == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_tiny_trials(benchmark, record, workers):
    exp = Line().experiment(duration=1, replications=100_000, seed=1)
    cost = best_seconds(benchmark, lambda: exp.run(workers), 3) * workers / len(exp) * 1e6
    figure = f"{cost:.1f} µs of a core each, target 50"
    record(GROUP, f"100,000 tiny trials, workers={workers}", figure, cost < 50)
    assert exp.failures == exp.unfinished == 0


@pytest.mark.parametrize("trials", [1, 10])
def test_first_result(benchmark, record, tmp_path, trials):
    script = tmp_path / "first.py"
    script.write_text(
        f"import cimba.random as random, cimba.sim as sim\n{inspect.getsource(Line)}\n"
        f"exp = Line().experiment(duration=1000, replications={trials})\n"
        "assert exp.run() == 0 and exp['length'][0] > 0"
    )
    seconds = best_seconds(benchmark, lambda: subprocess.check_call([sys.executable, script]), 7)
    record(GROUP, f"first result, {trials} trials", f"{seconds:.3f} s, target 0.3", seconds < 0.3)


OVERHEAD = """
import pandas, scipy.stats, timeit
import cimba.sim as sim

class SetUp(sim.Model):
    def __init__(self):
        self.jobs = []

    @sim.process
    def start(self):
        self.jobs.append(1)

exp = SetUp().experiment(duration=None, seed=1)
print(min(timeit.repeat(exp.run, number=100, repeat=10)) * 10)
"""


def test_the_cost_of_a_run(record, tmp_path):
    (script := tmp_path / "overhead.py").write_text(OVERHEAD)
    cost = float(subprocess.check_output([sys.executable, script]))
    record(GROUP, "run() of one empty trial", f"{cost:.2f} ms, target 0.3", cost < 0.3)


MILLION = """
exp = Line().experiment(load=[n / 100 for n in range(1, 101)], duration=1, replications=10_000)
assert exp.run(2) == 0
started = time.perf_counter()
assert (exp.summary()["length_n"] == 10_000).all()
print(time.perf_counter() - started)
print(peak_megabytes(), peak_megabytes(resource.RUSAGE_CHILDREN))
"""


def test_a_million_trials(record):
    started = time.perf_counter()
    summary, caller, worker = program(MILLION)
    megabytes = caller + 2 * worker
    record(GROUP, "a million trials", f"{time.perf_counter() - started:.1f} s")
    figure = f"{megabytes:.0f} MB in the caller and 2 workers, target 500"
    record(GROUP, "  peak memory", figure, megabytes < 500)
    record(GROUP, "  summary()", f"{summary:.2f} s, with importing SciPy, target 1", summary < 1)


def finished(function, **arguments):
    exp = cimba.experiment(function, seed=1, **arguments)
    assert exp.run(1) == 0
    return exp


def reading_each_trial(size):
    exp = finished(lambda seed, a: {"x": a, "samples": [a]}, a=range(size))
    return [(exp.results.x[i], exp["seed"][i], exp.dataset("samples", i)) for i in range(size)]


def reading_each_status(size):
    exp = finished(lambda seed: {"x": 1}, replications=30 * size)
    return [exp.status[i] for i in range(len(exp))]


def many_outputs(size):
    exp = finished(lambda seed: {f"x{i}": seed % 7 for i in range(size)}, replications=3)
    return exp.summary(), exp.to_pandas(), exp.results


def many_scenarios(size):
    rows = [{"a": i, "b": i % 7} for i in range(10 * size)]
    return finished(lambda seed, a, b: {"x": a}, scenarios=rows, replications=2).compare("x")


def uneven_precision(size):
    exp = cimba.experiment(
        lambda seed, a: {"x": random.normal(0, 1e-6 if a else 1)}, a=range(size), seed=1
    )
    return exp.run_to_precision("x", absolute=size**-0.5, max_replications=10**6, workers=1)


def long_tables(size):
    table = np.ones((size, 100)).tolist()
    return finished(lambda seed, t: {"column": np.ones(1000 * size)}, t=[table], replications=10)


@pytest.mark.parametrize(
    "job",
    [
        reading_each_trial,
        reading_each_status,
        many_outputs,
        many_scenarios,
        uneven_precision,
        long_tables,
    ],
)
def test_time_grows_no_faster_than_the_job(record, job):
    few, many = (min(timeit.repeat(partial(job, n), number=1, repeat=3)) for n in (300, 3000))
    figure = f"{few * 1e3:.1f} ms, {many * 1e3:.1f} ms: {many / few:.1f}x, target under 20x"
    record("experiments of size 300 and 3,000", job.__name__, figure, many < 20 * few)
