"""The ways in: install() and `python -m cimba.simpy`."""

import subprocess
import sys

REPORT = """
import multiprocessing, sys
import simpy.resources.store
from simpy.events import Event

def library():
    return simpy.resources.store.__name__.split(".")[0], Event is simpy.Event

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(library(), pool.apply(library), sys.argv[1:])
    sys.exit(3)
"""
OURS = "('cimba', True) ('cimba', True)"


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_script_gets_its_arguments_neighbours_workers_and_exit_code(tmp_path):
    (tmp_path / "neighbour.py").write_text("")
    (tmp_path / "model.py").write_text("import neighbour" + REPORT)
    run = python("-m", "cimba.simpy", str(tmp_path / "model.py"), "-m", "--help")
    assert (run.stdout, run.returncode) == (f"{OURS} ['-m', '--help']\n", 3), run.stderr


def test_module(tmp_path):
    (tmp_path / "model.py").write_text(REPORT)
    run = python("-m", "cimba.simpy", "-m", "model", "-q", cwd=tmp_path)
    assert run.stdout == f"{OURS} ['-q']\n", run.stderr


def test_missing_script_is_a_usage_error():
    for arguments in [], ["absent.py"]:
        run = python("-m", "cimba.simpy", *arguments)
        assert run.returncode == 2
        assert "usage:" in run.stderr


def test_install_twice():
    code = "import cimba.simpy as s; s.install(); s.install(); import simpy.rt; print(simpy is s)"
    assert python("-c", code).stdout == "True\n"


def test_install_after_simpy_is_refused():
    run = python("-c", "import simpy, cimba.simpy; cimba.simpy.install()")
    assert "RuntimeError: SimPy is already imported" in run.stderr


def test_import_alone_loads_neither_simpy_nor_numpy():
    code = "import sys, cimba.simpy; print({'simpy', 'numpy'} & set(sys.modules))"
    assert python("-c", code).stdout == "set()\n"
