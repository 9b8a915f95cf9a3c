"""Compiled models beside Cimba Python 0.6.1, and beside their own plain runs.

Cimba Python has our import name and needs Python 3.13, so it gets a virtual environment in build/.
"""

import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import everyday
import models
import pytest
import studies

BENCH = Path(__file__).parent
PEER = "cimba==0.6.1"
GROUP = "compile=True against Cimba Python 0.6.1"
SCALE = 2.0
TARGETS = {"mm1": 3.6} | dict.fromkeys(
    ("cheese", "park", "harbor", "assembly_line", "holding"), 1.6
)
OTHERS = {"workshop": None, "inventory": None, "taxis": 0.5}
EVERYDAY = "compile=True against plain: everyday models and the tutorials"
PLAIN_MODELS = {
    "M/M/1 with yield": (models.mm1, 1_000_000),
    "reneging": (models.reneging, 400_000),
    "preemptive repair": (models.repair, 400_000),
    "a pool under contention": (models.contention, 400_000),
    "conditions": (models.conditions, 600_000),
    "a stroke unit": (studies.stroke_unit, 100_000),
    "a port": (studies.port, 20_000),
    "a call centre": (studies.call_centre, 80_000),
    "ambulances": (studies.region, 40_000),
}
DOMAINS = sorted(path.stem for path in (BENCH / "domains").glob("*.py"))
EVERYDAY_MODELS = {
    "dicts and comprehensions": (everyday.warehouse, 100_000),
    "the user's own classes": (everyday.job_shop, 150_000),
    "decorators and exceptions": (everyday.decorated, 300_000),
    "small NumPy arrays": (everyday.fleet, 100_000),
}
TUTORIALS = {
    "serial_line": lambda module: module.Line().experiment(duration=4e5, seed=1),
    "job_shop": lambda module: module.Shop(*module.make_table(10, 40)).experiment(
        duration=12_000, rule=module.earliest_due, seed=1
    ),
    "vehicles": lambda module: module.Warehouse().experiment(duration=2e5, vehicles=5, seed=1),
    "emergency": lambda module: module.Department().experiment(duration=4e4, seed=1),
}

# Prints the seconds that a portable model's run() takes at each scale. Both simulators run it.
TIMER = """
import importlib, json, sys, time

sys.path.insert(0, sys.argv[1])
name, scales, options = json.loads(sys.argv[2])
seconds = []
for scale in scales:
    experiment = importlib.import_module(name).experiment(scale)
    started = time.perf_counter()
    assert experiment.run(**options) == 0
    seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))
"""
INSTANT = 1e-4  # a scale at which a run is all start


def timed(python, name, scales, **options):
    command = [python, "-P", "-c", TIMER, BENCH / "portable", json.dumps([name, scales, options])]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def python_3_13():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [*pyenv.glob("versions/3.13.*/bin/python"), shutil.which("python3.13")]
    candidates.insert(0, sys.executable if sys.version_info[:2] == (3, 13) else None)
    for python in filter(None, candidates):
        if subprocess.run([python, "--version"], capture_output=True).returncode == 0:
            return python
    pytest.skip(f"{PEER} needs Python 3.13, and there is none on the PATH or under pyenv")


@pytest.fixture(scope="session")
def peer_python():
    folder = BENCH.parent / "build/peer"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "installed").exists():
        subprocess.run([python_3_13(), "-m", "venv", "--clear", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", PEER]
        pip = subprocess.run(install, capture_output=True, text=True)
        if pip.returncode:
            pytest.skip(f"{PEER} could not be installed: {pip.stderr[-500:]}")
        (folder / "installed").touch()
    return python


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CIMBA_CACHE_DIR", str(tmp_path))


@pytest.fixture(scope="module")
def ratios():
    return []


def beside_peer(name, peer_python):
    def best(python, **options):
        """The best of three runs, less the best start."""
        seconds = timed(python, name, [INSTANT] * 3 + [SCALE] * 3, **options)
        return min(seconds[3:]) - min(seconds[:3])

    turns = [(best(sys.executable, compile=True), best(peer_python)) for _ in range(2)]
    ours, peer = map(min, zip(*turns, strict=True))
    return peer / ours, f"{peer / ours:5.2f}x  ({ours * 1e3:.0f} ms against {peer * 1e3:.0f})"


@pytest.mark.parametrize("name", TARGETS)
def test_beside_cimba_python(name, peer_python, record, ratios):
    (ratio, figure), target = beside_peer(name, peer_python), TARGETS[name]
    ratios.append(ratio)
    record(GROUP, name, f"{figure}, target {target:g}x", ratio >= target)
    if len(ratios) == len(TARGETS):
        mean = statistics.geometric_mean(ratios)
        record(GROUP, "geometric mean", f"{mean:5.2f}x  target 2.5x", mean >= 2.5)


@pytest.mark.parametrize("name", OTHERS)
def test_others_beside_cimba_python(name, peer_python, record):
    (ratio, figure), target = beside_peer(name, peer_python), OTHERS[name]
    figure += f", target {target:g}x" if target else ""
    record(f"{GROUP}: other models", name, figure, target and ratio >= target)


def test_build_and_cached_start(record):
    def start(compile):
        return timed(sys.executable, "harbor", [INSTANT], compile=compile)[0]

    build = start(compile=True)
    extra = min(start(True) for _ in range(3)) - min(start(False) for _ in range(3))
    group = "starting the compiled harbor"
    record(group, "first build", f"{build:.1f} s, target under 10", build < 10)
    record(group, "cached start", f"{extra:.3f} s more than plain, target under 0.1", extra < 0.1)


@pytest.mark.parametrize("name", PLAIN_MODELS | EVERYDAY_MODELS)
def test_beside_the_plain_run(race, name):
    model, jobs = (PLAIN_MODELS | EVERYDAY_MODELS)[name]
    model(jobs // 100, compile=True)
    results = {}
    race(
        EVERYDAY if name in EVERYDAY_MODELS else "compile=True against plain: other models",
        name,
        lambda: results.update(compiled=model(jobs, compile=True)),
        lambda: results.update(plain=model(jobs)),
        target=1,
        jobs=jobs,
    )
    assert results["compiled"] == results["plain"]


def race_both_ways(race, group, name, make):
    compiled, plain = make(), make()
    compiled.run(compile=True)
    race(group, name, lambda: compiled.run(compile=True), plain.run, target=1, mean_target=2)
    assert (str(compiled), str(compiled.entities())) == (str(plain), str(plain.entities()))


@pytest.mark.parametrize("name", TUTORIALS)
def test_a_tutorial_beside_its_plain_run(race, name, monkeypatch):
    monkeypatch.syspath_prepend(BENCH.parent / "tutorial")
    race_both_ways(race, EVERYDAY, name, lambda: TUTORIALS[name](importlib.import_module(name)))


@pytest.mark.parametrize("name", DOMAINS)
def test_a_domain_beside_its_plain_run(race, name):
    group = "compile=True against plain: ten domains, each in a style of its own"
    race_both_ways(race, group, name, importlib.import_module(f"domains.{name}").experiment)
