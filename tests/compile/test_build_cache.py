"""Builds are shared between processes, and survive what can happen to a cache."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the counting compiler is a script")

STUDY = """
import json, multiprocessing, sys

import cimba.sim as sim


class Ticking(sim.Model):
    ticks: sim.State

    @sim.process
    def tick(self):
        while True:
            sim.hold(1.0)
            self.ticks += 1


class Extended(Ticking):
    @sim.process
    def bonus(self):
        self.ticks += 100


if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    for name in sys.argv[2:]:
        experiment = globals()[name]().experiment(duration=10.5, replications=4)
        assert experiment.run(workers=int(sys.argv[1]), compile=True) == 0
    print(json.dumps(experiment["ticks"].tolist()))
"""

# Notes each compilation, and stalls in it while the file `stall` exists.
COMPILER = """#!/bin/sh
case " $* " in *" -c "*) echo >> "$STUDY/builds";; esac
while [ -e "$STUDY/stall" ]; do sleep 0.05; done
exec {real} "$@"
"""


class Study:
    def __init__(self, folder, compiler):
        self.folder, self.cache = folder, folder / "cache"
        (folder / "study.py").write_text(STUDY)
        (folder / "builds").touch()
        settings = {"STUDY": folder, "CIMBA_CACHE_DIR": self.cache, "CC": compiler, "CFLAGS": "-O0"}
        self.environment = {**os.environ, **{name: str(each) for name, each in settings.items()}}

    def start(self, *models, workers=1):
        command = [sys.executable, self.folder / "study.py", str(workers), *(models or ["Ticking"])]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=self.environment, text=True, **pipes)

    def run(self, *models, workers=1):
        return ticks_from(self.start(*models, workers=workers))

    def error(self):
        process = self.start()
        _, said = process.communicate(timeout=120)
        assert process.returncode == 1
        return said

    def builds(self):
        return (self.folder / "builds").read_text().count("\n")


def ticks_from(process):
    printed, said = process.communicate(timeout=120)
    assert process.returncode == 0, said
    return json.loads(printed)


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiler") / "cc"
    path.write_text(COMPILER.format(real=os.environ.get("CC") or sysconfig.get_config_var("CC")))
    path.chmod(0o700)
    return path


@pytest.fixture
def study(tmp_path, compiler):
    return Study(tmp_path, compiler)


@pytest.fixture(scope="module")
def built_cache(tmp_path_factory, compiler):
    """Filled by two processes at once."""
    study = Study(tmp_path_factory.mktemp("built"), compiler)
    assert [ticks_from(each) for each in (study.start(), study.start())] == [[10] * 4] * 2
    return study.cache


@pytest.fixture
def cached_study(study, built_cache):
    shutil.copytree(built_cache, study.cache)
    return study


def test_concurrent_builds_leave_a_cache_that_serves_the_next_run(cached_study):
    assert cached_study.run() == [10] * 4
    assert cached_study.builds() == 0
    assert not list(cached_study.cache.glob("*/building-*"))


def test_spawned_workers_build_nothing_even_when_the_model_spans_two_builds(cached_study):
    assert cached_study.run("Ticking", "Extended", workers=2) == [110] * 4
    assert cached_study.builds() == 1


@pytest.mark.parametrize("pattern", ["*/cimba_model_*", "*/*.txt"])
def test_a_damaged_entry_is_rebuilt_once(cached_study, pattern):
    paths = list(cached_study.cache.glob(pattern))
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + b"\xff")
    assert cached_study.run() == cached_study.run() == [10] * 4
    assert cached_study.builds() == 1


def test_a_killed_build_does_no_harm_and_is_cleared_once_old(study):
    (study.folder / "stall").touch()
    with study.start() as process:
        deadline = time.monotonic() + 120
        while not study.builds() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    (study.folder / "stall").unlink()
    [abandoned] = study.cache.glob("*/building-*")
    in_progress = abandoned.with_name("building-now")
    in_progress.mkdir()
    os.utime(abandoned, (0, 0))
    assert study.run() == [10] * 4
    assert list(study.cache.glob("*/building-*")) == [in_progress]


def test_without_a_compiler_the_error_says_what_to_install(study):
    study.environment["CC"] = str(study.folder / "absent")
    said = study.error()
    assert "CompileError" in said and "needs a C compiler" in said and "build-essential" in said
    assert not list(study.cache.glob("*/*"))


def test_a_cache_that_cannot_be_written_names_the_setting(study):
    study.cache.write_text("a file in the folder's place")
    assert "set CIMBA_CACHE_DIR" in study.error()
