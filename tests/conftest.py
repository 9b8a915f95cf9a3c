"""Runs the behavioural tests twice: as plain Python, and then with `compile=True`.

The plain pass translates every model that it runs, so that one build serves the compiled pass.
"""

import pytest

from cimba._compile.analysis import Analysis
from cimba._compile.build import load_steps
from cimba._model.simulation import Simulation
from cimba._model.yield_free import Translator

BOTH_WAYS = ("engine", "language", "operations", "manual/test_tutorials.py")

_translated = []
_trial_function = Simulation.trial_function


def pytest_configure(config):
    config.addinivalue_line("markers", "plain_only: it does not apply to compiled models")


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path.relative_to(metafunc.config.rootpath / "tests").as_posix()
    if path.startswith(BOTH_WAYS) and not metafunc.definition.get_closest_marker("plain_only"):
        metafunc.fixturenames.append("way")
        metafunc.parametrize("way", ["plain", "compiled"], indirect=True)


def pytest_collection_modifyitems(items):
    def is_compiled(item):
        return hasattr(item, "callspec") and item.callspec.params.get("way") == "compiled"

    items.sort(key=is_compiled)


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CIMBA_CACHE_DIR", str(tmp_path_factory.mktemp("builds")))
        yield


@pytest.fixture
def way(request, monkeypatch):
    def translate_too(simulation, compile):
        plan = simulation.plan
        _translated.extend(
            Analysis(plan, simulation.param_values(), Translator(plan)).units.values()
        )
        return _trial_function(simulation, compile)

    if request.param == "plain":
        monkeypatch.setattr(Simulation, "trial_function", translate_too)
    else:
        load_steps(_translated)
        _translated.clear()
        monkeypatch.setattr(
            Simulation, "trial_function", lambda self, _: _trial_function(self, True)
        )
    return request.param
