"""Trials on a `concurrent.futures` executor, and on Dask."""

import importlib.util
import itertools
import multiprocessing
import os
import pickle
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import run_script
from studies import everything, line_study, normal

import cimba
import cimba.sim as sim

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


class Metered(ProcessPoolExecutor):
    def __init__(self):
        super().__init__(2, multiprocessing.get_context("spawn"))
        self.sizes, self.futures, self.most_in_flight = [], [], 0

    def submit(self, function, *arguments):
        self.sizes.append(len(pickle.dumps(arguments)))
        self.futures.append(super().submit(function, *arguments))
        in_flight = sum(not future.done() for future in self.futures)
        self.most_in_flight = max(self.most_in_flight, in_flight)
        return self.futures[-1]


@pytest.mark.parametrize("make", [lambda: ThreadPoolExecutor(4), Metered], ids=["threads", "spawn"])
def test_an_executor_gives_the_same_bits_and_stays_open(make):
    exp = line_study()
    exp.run(1)
    expected = everything(exp)
    with make() as executor:
        for options in {}, {"workers": 1}, {"time_limit": 60, "workers": 1}:
            assert exp.run(executor=executor, **options) == 0
            assert everything(exp) == expected


def test_a_large_trace_is_sent_a_few_times_and_few_batches_are_in_flight():
    class Replay(sim.Model):
        demand: sim.Trace
        last: sim.Output

        @sim.collect
        def measure(self):
            self.last = self.demand[-1]

    exp = Replay().experiment(duration=1, demand=np.arange(500_000), replications=20_000)
    with Metered() as executor:
        assert exp.run(executor=executor) == 0
    assert (exp["last"] == 499_999).all()
    assert 1 <= sum(size > 4_000_000 for size in executor.sizes) <= 12
    assert executor.most_in_flight <= 32 < len(executor.sizes) < 2000


def test_a_time_limit_holds_on_threads():
    exp = cimba.experiment(lambda seed, n: {"x": sum(itertools.repeat(1, n))}, n=[1, 2**62, 3])
    with ThreadPoolExecutor(2) as threads:
        assert exp.run(executor=threads, time_limit=0.4) == 1
    assert exp.status.tolist() == ["done", "failed", "done"]


def test_a_broken_executor_ends_the_run_and_the_rest_can_be_resumed():
    exp = cimba.experiment(lambda seed, n: os._exit(1) if n == 90 else {"x": n}, n=range(100))
    with ProcessPoolExecutor(1) as pool, pytest.raises(BrokenExecutor):
        exp.run(1, executor=pool)
    assert exp.failures == 0 and 10 <= exp.unfinished < 100
    assert exp.resume(2) == 1 and np.nansum(exp["x"]) == sum(range(100)) - 90


def test_an_executor_that_always_fails_is_given_up():
    class Offline(ThreadPoolExecutor):
        def submit(self, *arguments):
            future = Future()
            future.set_exception(ConnectionError("no cluster"))
            return future

    exp = cimba.experiment(normal, replications=500)
    with pytest.raises(ConnectionError, match="no cluster"):
        exp.run(executor=Offline())
    assert (exp.failures, exp.unfinished) == (0, 500)


def test_on_a_dask_cluster(tmp_path, monkeypatch):
    if not importlib.util.find_spec("distributed"):
        pytest.skip("it needs Dask")
    # In a program of its own, since Dask changes the state of the process that imports it.
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    out, _ = run_script(tmp_path, "import dask_study\nif __name__ == '__main__': dask_study.main()")
    assert out.splitlines()[-1] == "checked"
