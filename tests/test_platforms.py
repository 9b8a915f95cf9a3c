"""What differs between systems and between versions of Python."""

import io
import json
import multiprocessing
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import threading
from pathlib import Path

import pytest
from harness import run_function, run_script

import cimba
import cimba.sim as sim
from cimba._experiment.files import draft_of
from cimba.flow import SimulationContext


def import_error(folder, *flags, first=""):
    command = [sys.executable, *flags, "-c", f"{first}import cimba.simpy"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


def test_an_unbuilt_clone_says_what_to_do(tmp_path):
    (tmp_path / "cimba").mkdir()
    shutil.copy(cimba.__file__, tmp_path / "cimba")
    (tmp_path / "cimba/_core.pyx").touch()
    message = import_error(tmp_path).splitlines()[-1]
    assert "start Python in another folder" in message and "pip install -e ." in message


def test_running_without_the_gil_is_refused(tmp_path):
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert "cimba needs the GIL" in import_error(tmp_path, "-Xgil=0")
    else:  # this Python would not start with that flag
        flags = {name: x for name in dir(sys.flags) if type(x := getattr(sys.flags, name)) is int}
        pretence = f"import sys; sys.flags = type('flags', (), {flags | {'gil': 0}});"
        assert "cimba needs the GIL" in import_error(tmp_path, first=pretence)


class Reporter(sim.Model):
    path: sim.Const[str] = ""
    values: sim.Dataset

    @sim.collect
    def report(self):
        self.values.add(1)
        self.values.add(2)
        for _ in range(1000):
            self.values.print_file(self.path, 1)


def test_parallel_trials_lose_no_line_of_a_report(tmp_path):
    path = tmp_path / "rapport på fil.txt"
    assert Reporter(path=str(path)).experiment(duration=1, replications=4).run(2) == 0
    assert path.read_text() == "1\n2\n" * 4000


def test_a_study_is_saved_while_the_old_one_is_being_read(tmp_path):
    path = tmp_path / "study"
    path.touch()
    exp = run_function(lambda seed: {"x": 7})
    with path.open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        exp.save(path)
    assert cimba.load(path)["x"].tolist() == [7]


def test_a_draft_is_made_beside_its_file(tmp_path):
    """On Windows, one from a private folder would stay private."""
    with draft_of(tmp_path / "new"):
        assert list(map(Path.is_file, tmp_path.iterdir())) == [True]
    (tmp_path / "usual").touch()
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_json_on_the_console_is_json_in_any_encoding(tmp_path, monkeypatch):
    (tmp_path / "model.yaml").write_text(
        """
        simulation: {sim_id: S}
        arrivals: {a: {dist: constant, value: 1, spawn: t}}
        tasks: {t: {payload: {name: Zoë 中 😀}}}
        egress: [{type: Console, config: {format: json}}]
        """,
        encoding="utf-8",
    )
    with io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True) as stdout:
        monkeypatch.setattr(sys, "stdout", stdout)
        SimulationContext.from_yaml(tmp_path / "model.yaml").run(1.5)
        assert json.loads(stdout.buffer.getvalue())["value"]["name"] == "Zoë 中 😀"


def test_an_interrupt_keeps_the_finished_part_of_a_batch(tmp_path):
    script = """
        import os, pathlib, signal, threading, time, cimba
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def trial(seed, number):
            if number == 300:
                pathlib.Path("hanging").touch()
                time.sleep(600)
            return {"x": number}

        def interrupt():
            while not os.path.exists("hanging"):
                time.sleep(0.01)
            signal.raise_signal(signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        exp = cimba.experiment(trial, number=range(1000))
        try:
            exp.run(1, time_limit=500)
        except KeyboardInterrupt:
            print(exp.unfinished)
    """
    assert run_script(tmp_path, script)[0] == "700\n"


needs_lazy_imports = pytest.mark.skipif(sys.version_info < (3, 15), reason="no lazy imports")
HELPERS = """
    import numpy as np, cimba.sim as sim
    SERVICE, rng, seen = 2.5, np.random.default_rng(1), []

    def pause(time):
        sim.hold(time)
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "shop/parts").mkdir(parents=True)
    for name in "helpers.py", "shop/parts/helpers.py":
        (tmp_path / name).write_text(textwrap.dedent(HELPERS))
    for name in "shop", "shop/parts":
        (tmp_path / name / "__init__.py").touch()
    return tmp_path


@needs_lazy_imports
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_state_that_is_imported_lazily_is_each_trials_own(folder, method):
    script = f"""
        import multiprocessing, cimba
        lazy from helpers import rng, seen
        lazy import shop.parts.helpers
        lazy import not_installed
        multiprocessing.set_start_method({method!r})

        def trial(seed):
            seen.append(seed)
            if seed < 0:
                not_installed.report()
            return {{"a": rng.random(), "b": shop.parts.helpers.rng.random(), "n": len(seen)}}

        exp = cimba.experiment(trial, replications=4, seed=1)
        exp.save("study")
        assert exp.run(2) == 0
        parallel = exp.trials.tobytes()
        assert exp.run(1) == 0 and exp.trials.tobytes() == parallel
        print(len({{*exp["a"], *exp["b"]}}), *map(int, exp["n"]))
    """
    assert run_script(folder, script)[0] == "8 1 1 1 1\n"


@needs_lazy_imports
@pytest.mark.parametrize("how", ["plain", "compiled"])
@pytest.mark.parametrize(
    ("heading", "body"),
    [("", "yield sim.hold(2 * SERVICE)"), ("from __future__ import annotations", "pause(5)")],
)
def test_a_model_whose_names_are_imported_lazily(folder, heading, body, how):
    script = f"""
        {heading}
        lazy import cimba.sim as sim
        lazy from cimba.sim import Output
        lazy from helpers import SERVICE, pause

        class Shop(sim.Model):
            end: Output

            @sim.process
            def serve(self):
                {body}
                self.end = sim.now()

        exp = Shop().experiment(duration=10)
        exp.run(compile={how == "compiled"})
        print(*exp["end"])
    """
    assert run_script(folder, script) == ("5.0\n", "")
