"""Exceptions, dead workers, runaways and Ctrl-C."""

import contextlib
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from harness import Notes, start_script
from studies import Line, normal, wait_until

import cimba
import cimba.random as random
import cimba.sim as sim


class Brittle(sim.Model):
    divisor: sim.Param
    share: sim.Output
    steps: sim.State

    @sim.process
    def work(self):
        self.share = self.steps = 1
        yield sim.hold(2.5)
        self.share = random.uniform() / self.divisor


@pytest.mark.parametrize("workers", [1, 2])
def test_an_exception_fails_its_trial_only(workers, capsys):
    exp = Brittle().experiment(divisor=[1, 0, 2], replications=2, duration=9, seed=1)
    assert exp.run(workers) == exp.failures == 2
    assert exp.status.tolist() == ["done"] * 2 + ["failed"] * 2 + ["done"] * 2
    assert np.isnan([exp["share"], exp["steps"]]).tolist() == [list(exp.status == "failed")] * 2
    error = exp.errors[0]
    assert (error.trial, error.params, error.time) == (2, {"divisor": 0}, 2.5)
    assert error.seed == exp["seed"][2]
    assert "/ self.divisor" in error.traceback and "_experiment" + os.sep not in error.traceback
    assert capsys.readouterr().err == f"{error}2 of 6 trials failed.\n"


def test_a_nan_output_is_no_failure_and_an_exit_is_one():
    exp = cimba.experiment(lambda seed, go: sys.exit(3) if go else {"x": np.nan}, go=[0, 1])
    exp.run(1)
    assert exp.status.tolist() == ["done", "failed"]


def test_rerun_repeats_one_trial_and_lets_its_exception_out():
    exp = Brittle().experiment(divisor=[1, 0], replications=2, duration=9, seed=1)
    unrun = exp.rerun(1)
    exp.run(2)
    assert exp.rerun(1) == unrun == {"share": exp["share"][1], "steps": 1}
    with pytest.raises(ZeroDivisionError) as caught:
        exp.rerun(exp.errors[0].trial)
    assert caught.traceback[-1].locals["self"].divisor == 0
    with pytest.raises(IndexError):
        exp.rerun(4)


DEATHS = {
    "signal 9": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "signal 15": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "signal 11": lambda: signal.raise_signal(signal.SIGSEGV),
    "exit code 0": lambda: os._exit(0),
}
if os.name == "nt":
    DEATHS = {"exit code 0": DEATHS["exit code 0"], "exit code 15": DEATHS["signal 15"]}


@pytest.mark.parametrize("cause", DEATHS)
def test_a_dead_worker_costs_only_its_trial(cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for a core file
    doomed = [0, 1, 2, 700, 701, 1999]

    def trial(seed, number):
        return DEATHS[cause]() if number in doomed else normal(seed)

    exp = cimba.experiment(trial, number=range(2000), seed=1)
    assert exp.run(2) == len(doomed)
    assert [error.trial for error in exp.errors] == doomed
    assert cause in exp.errors[0].traceback
    sound = cimba.experiment(lambda seed, number: normal(seed), number=range(2000), seed=1)
    sound.run(1)
    assert np.array_equal(np.delete(exp["x"], doomed), np.delete(sound["x"], doomed))
    assert multiprocessing.active_children() == []


def test_a_death_does_not_restart_another_workers_trial(capsys):
    def trial(seed, dies):
        print("started", dies)
        time.sleep(0.1 if dies else 0.4)
        return os._exit(1) if dies else {}

    assert cimba.experiment(trial, dies=[False, True]).run(2) == 1
    assert sorted(capsys.readouterr().out.splitlines()) == ["started False", "started True"]


def swallow_errors():
    with contextlib.suppress(BaseException):
        time.sleep(600)


RUNAWAYS = {
    "asleep": lambda: time.sleep(600),
    "in one C call that holds the GIL": lambda: sum(itertools.repeat(1)),
    "catching everything once": swallow_errors,
    "catching everything": lambda: [swallow_errors() for _ in itertools.count()],
}


@pytest.mark.parametrize("runaway", RUNAWAYS)
def test_a_time_limit_fails_a_runaway(runaway):
    def trial(seed, number):
        if number == 30:
            RUNAWAYS[runaway]()
        return {"x": number}

    exp = cimba.experiment(trial, number=range(60))
    assert exp.run(1, time_limit=0.4) == 1
    assert exp.errors[0].trial == 30 and "time_limit=0.4" in exp.errors[0].traceback
    assert np.nansum(exp["x"]) == sum(range(60)) - 30
    assert multiprocessing.active_children() == []


def test_a_runaway_model_tells_where_it_was():
    class Stuck(Line):
        @sim.process
        def spin(self):
            yield sim.hold(3)
            while True:
                yield sim.hold(0)

    exp = Stuck().experiment(duration=10)
    assert exp.run(time_limit=1) == 1
    assert exp.errors[0].time == 3 and "in spin" in exp.errors[0].traceback


def test_the_time_limit_is_for_each_trial_alone():
    exp = cimba.experiment(lambda seed: time.sleep(0.1) or {}, replications=12)
    assert exp.run(1, time_limit=0.7) == 0


@pytest.mark.parametrize("to_precision", [False, True])
def test_an_interrupted_run_resumes_without_repeating_a_trial(to_precision):
    calls = Notes()

    def trial(seed):
        calls.append(seed)
        if len(calls) == 25:
            raise KeyboardInterrupt
        return normal(seed)

    def start(exp):
        goal = {"absolute": 0.2, "min_replications": 40}
        return exp.run_to_precision("x", **goal, workers=1) if to_precision else exp.run(1)

    exp, whole = (cimba.experiment(each, replications=40, seed=1) for each in (trial, normal))
    start(whole)
    with pytest.raises(KeyboardInterrupt, match="24 of 40 trials finished"):
        start(exp)
    assert exp.status.tolist() == ["done"] * 24 + ["unfinished"] * 16
    assert (exp.failures, exp.unfinished, exp.summary()["x_n"]) == (0, 16, 24)
    assert exp.resume(1) == exp.unfinished == 0
    assert exp.trials.tobytes() == whole.trials.tobytes()
    assert len(calls) == len(whole) + 1


HANGS = """
    import itertools, multiprocessing, os, pathlib, signal, sys, time
    import cimba

    method, workers, hang = sys.argv[1:]
    multiprocessing.set_start_method(method)
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def trial(seed, number):
        if number >= 50 and not os.path.exists("go"):
            pathlib.Path(f"{os.getpid()}.pid").touch()
            time.sleep(600) if hang == "sleep" else sum(itertools.repeat(1))
        return {"x": 1 / number}

    exp = cimba.experiment(trial, number=range(400))
    try:
        exp.run(int(workers))
    except KeyboardInterrupt:
        print(exp.failures, exp.unfinished, flush=True)
    input()
    pathlib.Path("go").touch()
    print(exp.resume(1), exp.unfinished)
"""
SLEEP, SPIN = "sleep", "spin"


@contextlib.contextmanager
def hanging(folder, method, workers, hang):
    arguments = method, str(workers), hang
    group = {"process_group": 0} if os.name == "posix" else {}
    with start_script(
        folder, HANGS, arguments=arguments, stdin=subprocess.PIPE, **group
    ) as program:
        try:
            wait_until(lambda: len(list(folder.glob("*.pid"))) == workers)
            yield program, {int(path.stem) for path in folder.glob("*.pid")} - {program.pid}
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(program.pid, signal.SIGKILL) if group else program.kill()


@pytest.mark.skipif(os.name != "posix", reason="it signals a process group")
@pytest.mark.parametrize(
    ("method", "workers", "hang"),
    [("fork", 1, SLEEP), ("fork", 2, SPIN)]
    + [(method, 2, SLEEP) for method in multiprocessing.get_all_start_methods()],
)
def test_ctrl_c_keeps_what_has_finished_and_leaves_no_worker(tmp_path, method, workers, hang):
    with hanging(tmp_path, method, workers, hang) as (program, pids):
        os.killpg(program.pid, signal.SIGINT)  # as a terminal does
        failed, unfinished = map(int, program.stdout.readline().split())
        assert not any(map(psutil.pid_exists, pids)) and not list(tmp_path.glob("cimba-*"))
        assert (failed, unfinished) == (1, 350) if hang == SLEEP else 350 <= unfinished < 400
        out, err = program.communicate("\n", timeout=60)
    assert out == "1 0\n" and "KeyboardInterrupt" not in err


def test_workers_leave_when_the_caller_is_killed(tmp_path):
    def is_gone(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        return True

    method = "fork" if os.name == "posix" else "spawn"
    with hanging(tmp_path, method, 2, SLEEP) as (program, pids):
        program.kill()
        wait_until(lambda: all(map(is_gone, pids)))
