import importlib.util
import itertools
import sys
import textwrap

import pytest

_numbers = itertools.count()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import source text as a module in a file of its own."""

    def load(source):
        name = f"loaded_{next(_numbers)}"
        path = tmp_path / f"{name}.py"
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        spec = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load
