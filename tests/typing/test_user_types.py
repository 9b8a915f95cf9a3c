"""A user's model passes strict type checking, and a misspelt field does not."""

import subprocess
import sys
from pathlib import Path

import pytest
import typed_model

MODEL = Path(typed_model.__file__)
CHECKERS = {
    "mypy": ["mypy", "--strict", "--follow-imports=silent", "--config-file="],
    "pyright": ["pyright", "--pythonpath", sys.executable],
}


@pytest.mark.parametrize("checker", CHECKERS)
def test_only_the_misspelt_field_is_an_error(checker, tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # it would look for an update
    misspelt = tmp_path / "misspelt.py"
    misspelt.write_text(MODEL.read_text().replace("self.waits.mean()", "self.waitz.mean()"))
    command = [sys.executable, "-m", *CHECKERS[checker], str(MODEL), str(misspelt)]
    report = subprocess.run(command, cwd=MODEL.parents[2], capture_output=True, text=True).stdout
    (error,) = (line for line in report.splitlines() if " error: " in line)
    assert "misspelt.py" in error and "waitz" in error


def test_the_typed_model_runs():
    assert typed_model.main() >= 0
