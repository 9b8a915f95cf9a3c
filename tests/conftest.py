"""Runs the behavioural tests twice: as plain Python, and then with `compile=True`.

The plain pass translates every model that it runs, so that a few builds serve the compiled pass.
A test that has run nothing which can be compiled has no second pass, and one with a `seed`
parameter has it for its first few seeds. So a parameter that generates code needs another name.
"""

import gc
from pathlib import Path

import pytest
from harness import SCALE, analysis_of, code_reached_by

from cimba._compile.build import load_steps
from cimba.sim import Experiment

BOTH_WAYS = ("engine", "language", "operations", "manual/test_tutorials.py")

LEAST_SHARE_COMPILED = 0.8
SEEDS_COMPILED = 3 * SCALE  # more would only go through the same compiled lines again
MOST_BUILT_AT_ONCE = 1000  # functions; a build of thousands takes gigabytes

_translated = {}  # by digest
_is_compiled = {}  # by each function that the plain pass has met
_has_functions = {}  # whether a model has any to compile, by the code that it reaches
_compiles_nothing = set()  # tests, by the name of their plain pass
_run = Experiment.run


def pytest_configure(config):
    config.addinivalue_line("markers", "plain_only: compiling does not apply, or adds nothing")


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path.relative_to(metafunc.config.rootpath / "tests").as_posix()
    if path.startswith(BOTH_WAYS) and not metafunc.definition.get_closest_marker("plain_only"):
        metafunc.parametrize("way", ["plain", "compiled"], indirect=True)


def is_compiled(item):
    return hasattr(item, "callspec") and item.callspec.params.get("way") == "compiled"


def is_surplus(item):
    if not is_compiled(item):
        return False
    is_late_seed = item.callspec.params.get("seed", 0) >= SEEDS_COMPILED
    return is_late_seed or bool(item.get_closest_marker("plain_only"))  # on one of its parameters


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=list(filter(is_surplus, items)))
    items[:] = sorted((item for item in items if not is_surplus(item)), key=is_compiled)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # Or each garbage collection, here and in forked workers, would go through the whole session.
    gc.collect()
    gc.freeze()
    if is_compiled(item) and item.nodeid.replace("[compiled", "[plain") in _compiles_nothing:
        pytest.skip("it compiles nothing")


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CIMBA_CACHE_DIR", str(tmp_path_factory.mktemp("builds")))
        patch.setenv("CFLAGS", "-O0")  # tests/compile has the optimised builds
        yield
    if len(_is_compiled) > 300:  # a few tests alone may all be about what cannot be translated
        assert sum(_is_compiled.values()) / len(_is_compiled) >= LEAST_SHARE_COMPILED


def translate(experiment):
    """Keep its functions for the build, and return whether it has any."""
    if not (analysis := analysis_of(experiment)):
        return False
    _translated.update({unit.digest: unit for unit in analysis.units.values()})
    _is_compiled.update(dict.fromkeys((unit.code for unit in analysis.units.values()), True))
    _is_compiled.update(dict.fromkeys(analysis.refusals.values(), False))
    refusals = analysis.refusals.values()
    assert not [each for each in refusals if Path(each.filename).parent.name == "tutorial"]
    return bool(analysis.units or refusals)


def translate_once(experiment):
    """Likewise, unless its code has been met. What that misses, the compiled pass builds singly."""
    if not (code := code_reached_by(experiment)):
        return translate(experiment)
    if code not in _has_functions:
        _has_functions[code] = translate(experiment)
    return _has_functions[code]


@pytest.fixture(autouse=True)
def way(request, monkeypatch):
    way, test = getattr(request, "param", None), request.node.nodeid

    def run_and_translate(experiment, *arguments, **options):
        had_nothing = test in _compiles_nothing
        _compiles_nothing.discard(test)  # a run that raises may have something to compile
        failures = _run(experiment, *arguments, **options)
        if not translate_once(experiment) and had_nothing:
            _compiles_nothing.add(test)
        return failures

    def run_compiled(experiment, *arguments, **options):
        is_a_models = hasattr(experiment._subject, "code_and_twins")
        return _run(experiment, *arguments, **options | {"compile": is_a_models})

    if way == "plain":
        _compiles_nothing.add(test)
        monkeypatch.setattr(Experiment, "run", run_and_translate)
    elif way == "compiled":
        while _translated:
            digests = list(_translated)[:MOST_BUILT_AT_ONCE]
            load_steps(map(_translated.pop, digests))
        monkeypatch.setattr(Experiment, "run", run_compiled)
    return way
