"""Shortcuts that the tests share."""

import gc
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from types import FunctionType

import cimba
from cimba._compile.analysis import Analysis
from cimba._compile.build import load_steps
from cimba._experiment.survey import Sealed

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "tutorial"

# Property tests multiply their sizes by this.
SCALE = int(os.environ.get("CIMBA_TEST_SCALE", "1"))


class Notes(Sealed, list):
    """A list that is no part of the outside state, so it keeps what a run's trials append."""

    def _cimba_essence(self):
        return []


def run(model, *, duration=None, seed=1, workers=1, **arguments):
    """Run a model, or a model class, in this process. No trial may fail."""
    model = model() if isinstance(model, type) else model
    experiment = model.experiment(duration=duration, seed=seed, **arguments)
    assert experiment.run(workers) == 0, experiment.errors[0]
    return experiment


def run_function(function, *, seed=1, workers=1, **arguments):
    """Run a function as a model. No trial may fail."""
    experiment = cimba.experiment(function, seed=seed, **arguments)
    assert experiment.run(workers) == 0, experiment.errors[0]
    return experiment


def whole_failure(model, *, duration=None, seed=1, **arguments):
    """Run one trial, which must fail, and return its traceback."""
    model = model() if isinstance(model, type) else model
    experiment = model.experiment(duration=duration, seed=seed, **arguments)
    assert experiment.run() == 1
    return experiment.errors[0].traceback


def failure(model, **arguments):
    """Likewise, without the source that it quotes, where a test would find its own words."""
    return re.sub(r'(?m)^( *)(File ".*)(\n\1  .*)+', r"\1\2", whole_failure(model, **arguments))


def assert_agrees(experiment, expected, *, confidence=0.9999, widest=0.3):
    """Each output's interval holds its expected value, and is narrow enough to prove something."""
    summary = experiment.summary(*expected, confidence=confidence)
    for name, value in expected.items():
        half_width = summary[f"{name}_hw"]
        assert (abs(summary[name] - value) <= half_width).all(), (name, value, summary)
        assert (half_width < widest * value).all(), (name, value, summary)


def analysis_of(experiment):
    """What the compiler makes of its model; None if it has a plain function instead."""
    if not hasattr(subject := experiment._subject, "code_and_twins"):
        return None
    return Analysis(*subject.code_and_twins(experiment._surveyed and experiment._surveyed[0]))


def build_together(experiments):
    """Compile their models in one build, since each takes seconds to start."""
    load_steps(unit for each in experiments for unit in analysis_of(each).units.values())


def code_reached_by(experiment):
    """The user's code that its last run found, and the names that hold it; empty if not kept."""
    if not experiment._surveyed:
        return frozenset()
    survey = experiment._surveyed[0].survey
    named = [(x.label, x.value) for x in survey.variables if type(x.value) is FunctionType]
    named += [("", function) for function in survey.functions]
    # Code from two files may compare equal.
    return frozenset((name, each.__code__.co_filename, each.__code__) for name, each in named)


def free_garbage():
    """Free all that can be, with the names that the interpreter's cache of types keeps."""
    while gc.collect():
        pass
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


def start_script(folder, *parts, flags=(), arguments=(), **options):
    """Start source text as `script.py`, in a new interpreter that is given `flags`."""
    path = folder / "script.py"
    path.write_text("\n".join(map(textwrap.dedent, parts)), encoding="utf-8")
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, "TMPDIR": str(folder)}
    command = [sys.executable, *flags, path, *arguments]
    return subprocess.Popen(command, cwd=folder, env=environment, **streams | options)


def run_script(folder, *parts, **options):
    """Likewise, and return what it wrote to stdout and to stderr. It must succeed."""
    with start_script(folder, *parts, **options) as program:
        try:
            out, err = program.communicate(timeout=120)
        finally:
            program.kill()
    assert program.returncode == 0, err
    return out, err
