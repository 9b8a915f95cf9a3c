"""Runs the behavioural tests twice: as plain Python, and then with `compile=True`.

The plain pass translates every model that it runs, so that a few builds serve the compiled pass.
A test that has run nothing which can be compiled has no second pass.
"""

from pathlib import Path

import pytest
from harness import analysis_of

from cimba._compile.build import load_steps
from cimba.sim import Experiment

BOTH_WAYS = ("engine", "language", "operations", "manual/test_tutorials.py")

LEAST_SHARE_COMPILED = 0.8
MOST_BUILT_AT_ONCE = 500  # functions; a build of thousands takes gigabytes

_translated = {}  # by digest
_is_compiled = {}  # by each function that the plain pass has met
_compiles_nothing = set()  # tests, by the name of their plain pass
_run = Experiment.run


def pytest_configure(config):
    config.addinivalue_line("markers", "plain_only: it does not apply to compiled models")


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path.relative_to(metafunc.config.rootpath / "tests").as_posix()
    if path.startswith(BOTH_WAYS) and not metafunc.definition.get_closest_marker("plain_only"):
        metafunc.parametrize("way", ["plain", "compiled"], indirect=True)


def is_compiled(item):
    return hasattr(item, "callspec") and item.callspec.params.get("way") == "compiled"


def pytest_collection_modifyitems(items):
    items.sort(key=is_compiled)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if is_compiled(item) and item.nodeid.replace("[compiled", "[plain") in _compiles_nothing:
        pytest.skip("it compiles nothing")


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CIMBA_CACHE_DIR", str(tmp_path_factory.mktemp("builds")))
        yield
    if len(_is_compiled) > 300:  # a few tests alone may all be about what cannot be translated
        assert sum(_is_compiled.values()) / len(_is_compiled) >= LEAST_SHARE_COMPILED


@pytest.fixture(autouse=True)
def way(request, monkeypatch):
    way, refusals = getattr(request, "param", None), []

    def run_and_translate(experiment, *arguments, **options):
        _compiles_nothing.discard(request.node.nodeid)
        failures = _run(experiment, *arguments, **options)
        if analysis := analysis_of(experiment):
            _translated.update({unit.digest: unit for unit in analysis.units.values()})
            _is_compiled.update(
                dict.fromkeys((unit.code for unit in analysis.units.values()), True)
            )
            _is_compiled.update(dict.fromkeys(analysis.refusals.values(), False))
            refusals.extend(analysis.refusals.values())
        return failures

    def run_compiled(experiment, *arguments, **options):
        is_a_models = hasattr(experiment._subject, "code_and_twins")
        return _run(experiment, *arguments, **options | {"compile": is_a_models})

    if way == "plain":
        _compiles_nothing.add(request.node.nodeid)
        monkeypatch.setattr(Experiment, "run", run_and_translate)
    elif way == "compiled":
        monkeypatch.setenv("CFLAGS", "-O0")  # tests/compile has the optimised builds
        while _translated:
            digests = list(_translated)[:MOST_BUILT_AT_ONCE]
            load_steps(map(_translated.pop, digests))
        monkeypatch.setattr(Experiment, "run", run_compiled)
    yield way
    assert not [each for each in refusals if Path(each.filename).parent.name == "tutorial"]
