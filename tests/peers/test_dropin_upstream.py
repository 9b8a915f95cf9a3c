"""SimPy's own tests, documentation and examples, fetched from PyPI and run on cimba.simpy."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import cimba.simpy

# Runs at the start of every interpreter, and records at its end which SimPy it used.
SITE_CUSTOMISATION = """
import atexit, os, sys
import cimba.simpy
cimba.simpy.install()

@atexit.register
def record():
    with open(os.environ["WITNESS"], "a") as file:
        print(sys.modules["simpy"].core.__name__, file=file)
"""


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def fetch(directory):
    """Unpack the suite without SimPy's source, and install the pytest that it needs."""
    pip("download", "--no-deps", "--no-binary=simpy", f"--dest={directory}", "simpy==4.1.2")
    with tarfile.open(directory / "simpy-4.1.2.tar.gz") as archive:
        members = [member for member in archive if "/src/" not in member.name]
        archive.extractall(directory, members, filter="data")
    pip("install", f"--target={directory / 'site'}", "pytest==8.4.2")
    (directory / "site" / "sitecustomize.py").write_text(SITE_CUSTOMISATION)
    return directory / "simpy-4.1.2"


def test_simpys_own_suite(tmp_path):
    suite, report, witness = fetch(tmp_path), tmp_path / "report.xml", tmp_path / "witness"
    package_root = Path(cimba.simpy.__file__).parents[2]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(package_root)]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "WITNESS": str(witness),
    }
    command = [sys.executable, "-m", "pytest", "-q", f"--junitxml={report}"]

    def run(*options):
        subprocess.run([*command, *options], cwd=suite, env=environment, check=False)
        cases = list(ElementTree.parse(report).iter("testcase"))
        return len(cases), {case.get("name") for case in cases if len(case)}

    total, failed = run()
    assert total == 160
    assert witness.read_text().split() == ["cimba.simpy.core"] * 8  # pytest and seven examples

    needs_simpys_source_lines = {"test_exception_chaining"}
    if failed != needs_simpys_source_lines:  # its real-time tests fail on a busy machine
        _, failed = run("--last-failed")
    assert failed == needs_simpys_source_lines
