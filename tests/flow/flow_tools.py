"""Shortcuts that the flow tests and benchmarks share."""

import importlib
import subprocess
import sys
from contextlib import contextmanager

from cimba.flow import SimulationContext


def records_of(app, until=None, **options):
    """A run's records, without the field that depends on the wall clock."""
    records = []
    app.run(until, events=records.append, **options)
    return [{key: each[key] for key in each if key != "timestamp"} for each in records]


def story(records):
    """Records as text such as "2.5 a-1 started"."""
    return [
        f"{each['sim_ts']:g} {each['key']} {each['value'].get('status', 'finished')}"
        for each in records
    ]


def load(directory, text):
    file = directory / "model.yaml"
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return SimulationContext.from_yaml(file)


@contextmanager
def installed_desflow(directory, *more):
    """The reference, from PyPI. What it needs to run a blueprint, our own extras have."""
    pip = [sys.executable, "-m", "pip", "--quiet", "install", f"--target={directory}"]
    subprocess.run([*pip, "--no-deps", "desflow==0.25.0"], check=True)
    if more:
        subprocess.run([*pip, *more], check=True)
    sys.path.append(str(directory))
    try:
        yield importlib.import_module("desflow")
    finally:
        sys.path.remove(str(directory))
