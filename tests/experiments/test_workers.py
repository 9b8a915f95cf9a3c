"""Trials give the same results wherever they run, and leave the caller as it was."""

import multiprocessing
import os
import random as standard_random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import run_script
from studies import everything, line_study, normal

import cimba
import cimba.random as random

START_METHODS = multiprocessing.get_all_start_methods()


def outcome(exp, *arguments, **options):
    assert exp.run(*arguments, **options) == 0
    return everything(exp)


@pytest.mark.parametrize("workers", [None, 2, 5])
def test_results_do_not_depend_on_the_workers(workers):
    assert outcome(line_study(), workers) == outcome(line_study(), 1)
    assert multiprocessing.active_children() == []


def test_many_tiny_trials_each_run_once():
    exp = cimba.experiment(lambda seed: {"echo": seed}, replications=30_000)
    exp.run(2)
    assert np.array_equal(exp["echo"], exp["seed"])


def test_one_trial_or_one_worker_runs_in_the_calling_process():
    def pids(replications, workers):
        exp = cimba.experiment(lambda seed: {"pid": os.getpid()}, replications=replications)
        exp.run(workers)
        return set(exp["pid"])

    assert pids(1, 4) == pids(4, 1) == {os.getpid()}
    assert len(pids(8, 2) - {os.getpid()}) == 2


def test_every_generator_is_seeded_per_trial_and_restored():
    def draw(seed=None):
        return {"a": random.exponential(), "b": standard_random.gauss(), "c": np.random.normal()}

    def draws(between):
        for seed in random.seed, standard_random.seed, np.random.seed:
            seed(7)
        return draw(), between() and None, draw()

    exp = cimba.experiment(draw, replications=50, seed=1)
    assert draws(lambda: exp.run(1) or exp.rerun(3)) == draws(lambda: 1)
    assert len({*exp["a"], *exp["b"], *exp["c"]}) == 150


UNGUARDED = """
    import multiprocessing, sys
    import cimba.random as random, cimba.sim as sim

    multiprocessing.set_start_method(sys.argv[1])
    print("top of the script")
    SCALE = 2.0
    gaps = random.stream("gaps")

    def pause():
        sim.hold(gaps.exponential(SCALE))

    class Script(sim.Model):
        policy: sim.Param
        ticks: sim.State

        @sim.process
        def tick(self):
            while True:
                pause()
                self.ticks += self.policy(3)

    def build(step):
        class Local(Script):
            @sim.process
            def tock(self):
                yield sim.hold(random.uniform())
                self.ticks += step
        return Local()

    for model in Script(), build(1000):
        exp = model.experiment(policy=[abs, lambda n: -n], duration=50, replications=4, seed=1)
        assert exp.run(2) == 0
        parallel = exp["ticks"].tolist()
        exp.run(1)
        assert parallel == exp["ticks"].tolist() and len(set(parallel)) > 4
"""


@pytest.mark.parametrize("method", START_METHODS)
def test_a_script_without_a_guard_runs_once(tmp_path, method):
    assert run_script(tmp_path, UNGUARDED, arguments=[method]) == ("top of the script\n", "")


def test_what_cannot_reach_a_worker_is_explained(tmp_path):
    out, err = run_script(
        tmp_path,
        """
        import multiprocessing, threading, cimba
        multiprocessing.set_start_method("spawn")

        class Fragile:
            def __reduce__(self):
                return int, ("not a number",)

        for held in threading.Lock(), Fragile():
            try:
                cimba.experiment(lambda seed: {"x": id(held)}, replications=2).run(2)
            except (TypeError, RuntimeError) as error:
                print(error)
        assert not multiprocessing.active_children()
        """,
    )
    assert "cannot be sent to worker processes" in out and "cannot load the model" in out
    assert "not a number" in out and not err


def test_prints_reach_the_caller_once_and_in_whole_lines(capsys):
    def chatty(seed, name):
        for number in range(200):
            print(name, number, "é" * 3000, end="")
            sys.stdout.flush()
            print(" end")
        print("warned", name, file=sys.stderr)
        return {}

    cimba.experiment(chatty, name=list("abcd")).run(2)
    out, err = capsys.readouterr()
    expected = [f"{name} {number} {'é' * 3000} end" for name in "abcd" for number in range(200)]
    assert sorted(out.splitlines(), key=lambda line: line[0]) == expected
    assert sorted(err.splitlines()) == [f"warned {name}" for name in "abcd"]


def test_unfinished_lines_of_different_workers_are_not_joined(capsys):
    cimba.experiment(lambda seed: print("half", end="") or {}, replications=2).run(2)
    assert capsys.readouterr().out == "half\nhalf\n"


@pytest.mark.parametrize("workers", [1, 2])
def test_an_experiment_inside_a_trial_leaves_that_trial_undisturbed(workers):
    expected = outcome(line_study(), 1)

    def outer(seed, nested):
        def draws():
            return (
                random.exponential() + random.stream("arrivals").exponential() + np.random.randn()
            )

        before = draws()
        if nested:
            with ThreadPoolExecutor(1) as threads:
                assert outcome(line_study()) == outcome(line_study(), executor=threads) == expected
        return {"x": before + draws()}

    exp = cimba.experiment(outer, nested=[False, True], seeding="common", replications=2)
    assert exp.run(workers) == 0
    assert np.array_equal(exp["x"][:2], exp["x"][2:])


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("workers", [(1, 1, 1), (1, 2, 2)])
def test_experiments_from_several_threads(workers):
    expected = outcome(line_study(), 1)
    together = threading.Barrier(len(workers))

    def repeatedly(count):
        together.wait()
        return [outcome(line_study(), count) for _ in range(5)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(workers)) as threads:
            assert list(threads.map(repeatedly, workers)) == [[expected] * 5] * len(workers)
    finally:
        sys.setswitchinterval(interval)


def study_in_a_daemon():
    return outcome(line_study(), 2)


def test_an_experiment_in_a_daemon_process():
    with multiprocessing.Pool(1) as pool:
        assert pool.apply(study_in_a_daemon) == outcome(line_study(), 1)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"workers": 0}, ValueError),
        ({"workers": "all"}, TypeError),
        ({"time_limit": 0}, ValueError),
        ({"time_limit": "1 h"}, TypeError),
        ({"executor": 4}, TypeError),
    ],
)
def test_bad_options_leave_the_results_alone(options, error):
    exp = cimba.experiment(normal)
    exp.run()
    with pytest.raises(error, match=next(iter(options))):
        exp.run(**options)
    assert exp.unfinished == 0
