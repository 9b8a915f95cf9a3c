"""Random models give the same log, results and errors compiled as plain."""

import importlib.util
import re
import warnings

import pytest
from harness import SCALE, analysis_of
from random_programs import module_source

from cimba._compile.build import load_steps

BATCH = 8


def comparable(text):
    # An unassigned variable's error may be a plain NameError, and warm code in Python 3.11 may
    # blame the line before.
    if unbound := re.search(r"cannot access \w+ (variable '\w+')", text):
        return unbound[1]
    text = re.sub(r" at 0x\w+", "", text)
    # A comprehension, and a key that is written in place, have no frame of their own.
    text = re.sub(r"\n *File .* in <(\w+comp|genexpr|lambda)>(\n    .*)*", "", text)
    text = re.sub(r'\n *File "<string>".* in __init__', "", text)  # nor has a dataclass's
    text = re.sub(r"(\n  .*)+(?=\nStopIteration\n\nThe above)", "", text)
    # Python underlines the culprit, which a compiled line cannot.
    text = re.sub(r"\n +[~^]+(?=\n)", "", text)
    # In a plain run, a loop that may wait has a frame, under the name of its function.
    return re.sub(r"(\n  File .*\n    .*)\1+", r"\1", text)


def outcome(module, experiment, compile):
    module.LOG.clear()
    module.SCALE, module.Crate.kind = 3, 5
    experiment.run(workers=1, compile=compile)
    notes = [*module.LOG, *((error.time, error.traceback) for error in experiment.errors)]
    notes = [(time, comparable(text)) for time, text in notes]
    # A comprehension that raises drops its source at once, and in Python with the exception.
    dropped = [each for each in notes if each[1] == "('dropped',)"]
    notes = [each for each in notes if each not in dropped]
    return [*notes, len(dropped), repr(experiment["count"]), experiment["total"].tobytes()]


@pytest.mark.parametrize("batch", range(SCALE))
def test_random_models_agree(batch, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O1")  # a third of the time
    seeds = range(batch * BATCH, (batch + 1) * BATCH)
    path = tmp_path / "models.py"
    path.write_text(module_source(seeds))
    specification = importlib.util.spec_from_file_location("models", path)
    module = importlib.util.module_from_spec(specification)
    with warnings.catch_warnings(action="ignore"):
        specification.loader.exec_module(module)
        models = [getattr(module, f"Model{seed}")() for seed in seeds]
        experiments = [model.experiment(duration=12, replications=6, seed=1) for model in models]
        units = [unit for each in experiments for unit in analysis_of(each).units.values()]
        assert len(units) > 4 * BATCH
        load_steps(units)
        notes = 0
        for experiment in experiments:
            plain = outcome(module, experiment, compile=False)
            compiled = outcome(module, experiment, compile=True)
            for index, (ours, expected) in enumerate(zip(compiled, plain, strict=False)):
                assert ours == expected, f"{path}, after {plain[max(0, index - 3) : index]}"
            notes += len(plain)
    assert notes > 50 * BATCH
