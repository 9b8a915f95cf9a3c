"""Times each step of docs/porting.md, with the page's own code."""

import importlib
import time
from pathlib import Path

import pytest

import cimba

DOCS = Path(__file__).parents[1] / "docs"
GROUP = "Porting a SimPy program: 30 days of the clinic"
DAYS = 30
ROUNDS = 3
ORIGINAL, DROP_IN, FIXES, _, MODEL = range(5)  # the page's examples, in order


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Make a module of some of the page's examples."""
    monkeypatch.syspath_prepend(DOCS / "tools")
    monkeypatch.syspath_prepend(tmp_path)
    examples = importlib.import_module("examples")
    page = examples.examples_of((DOCS / "porting.md").read_text(encoding="utf-8"))

    def program(name, *numbers):
        script = examples.script_of([page[number] for number in numbers])
        (tmp_path / f"{name}.py").write_text(script, encoding="utf-8")
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return program


def seconds_a_trial(experiment, **options):
    """Processor time on one worker. Several workers show their gain only on the wall clock."""
    clock = time.process_time if options.get("workers") == 1 else time.perf_counter
    times = []
    for _ in range(ROUNDS):
        started = clock()
        assert experiment.run(progress=False, **options) == 0
        times.append(clock() - started)
    return min(times) / len(experiment)


def test_porting(program, record):
    def of_function(name, *numbers, replications):
        simulate = program(name, *numbers).simulate
        return cimba.experiment(simulate, days=DAYS, replications=replications, seed=1)

    original = of_function("clinic_original", ORIGINAL, replications=1)
    dropped_in = of_function("clinic_dropped_in", ORIGINAL, DROP_IN, replications=1)
    on_simpy = of_function("clinic_fixed_on_simpy", ORIGINAL, FIXES, replications=10)
    fixed = of_function("clinic_fixed", ORIGINAL, DROP_IN, FIXES, replications=40)
    ported = program("clinic_ported", ORIGINAL, FIXES, MODEL)
    model = ported.WalkIn().experiment(duration=DAYS * ported.DAY, replications=200, seed=1)
    seconds = {
        "1. as it is": seconds_a_trial(original, workers=1),
        "2. on the drop-in": seconds_a_trial(dropped_in, workers=1),
        "3. costs fixed, on SimPy": seconds_a_trial(on_simpy, workers=1),
        "3. costs fixed": seconds_a_trial(fixed, workers=1),
        "4. as a cimba model": seconds_a_trial(model, workers=1),
        "5. on all cores": seconds_a_trial(model),
    }
    plain = model.summary("visits.wait")[0]
    seconds["6. compiled, on one core"] = seconds_a_trial(model, workers=1, compile=True)
    seconds["6. compiled, on all cores"] = seconds_a_trial(model, compile=True)
    for step, each in seconds.items():
        record(GROUP, step, f"{each * 1e3:9.2f} ms  {seconds['1. as it is'] / each:7.1f}x")

    assert dropped_in["wait"][0] == original["wait"][0]
    assert model.summary("visits.wait")[0]["wait"] == plain["wait"]
    (before,) = fixed.summary("wait")
    assert abs(before["wait"] - plain["wait"]) < before["wait_hw"] + plain["wait_hw"]
