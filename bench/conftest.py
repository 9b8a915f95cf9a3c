"""Times each workload beside its peer, and prints the ratios against their targets."""

import gc
import importlib.util
import statistics
import sys
import time
from collections import defaultdict

import pytest

_rows = defaultdict(list)
_group_targets = {}


def _timed(function):
    gc.collect()
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


@pytest.fixture
def record():
    """Add a line to the report. `met` is None for a figure that has no target."""

    def record(group, name, figure, met=None, ratio=None):
        _rows[group].append((name, figure, met, ratio))

    return record


@pytest.fixture(scope="session")
def both_forms(tmp_path_factory):
    """Make two modules of some source: as it is written, and with every `yield` struck out."""

    def load(name, text):
        path = tmp_path_factory.mktemp("forms") / f"{name}.py"
        path.write_text(text)
        spec = importlib.util.spec_from_file_location(name, path)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def both_forms(name, source):
        struck = source.replace("yield from ", "").replace("yield ", "")
        return load(f"{name}_with_yield", source), load(f"{name}_yield_free", struck)

    return both_forms


@pytest.fixture
def race(benchmark, record):
    """Time `ours` and `peer` in turns, so that both meet the same noise, and keep the best.

    `target` is the least ratio for this workload, and `mean_target` for its group's geometric
    mean. `jobs` is how many units of work one call does.
    """

    def race(group, name, ours, peer, *, target=None, mean_target=None, jobs=1, rounds=5):
        peer_times, our_times = [], []
        benchmark.group = group
        benchmark.pedantic(
            lambda: our_times.append(_timed(ours)),
            setup=lambda: peer_times.append(_timed(peer)),
            rounds=rounds,
        )
        ratio = min(peer_times) / min(our_times)
        benchmark.extra_info.update(peer_seconds=min(peer_times), ratio=ratio)
        costs = (f"{min(times) / jobs * 1e9:,.0f}" for times in (our_times, peer_times))
        figure = f"{ratio:5.2f}x  " + "({} ns against {})".format(*costs)
        if target:
            figure += f", target {target:.3g}x"
        record(group, name, figure, target and ratio >= target, ratio)
        if mean_target:
            _group_targets[group] = mean_target
        return ratio

    return race


def pytest_terminal_summary(terminalreporter):
    for group, rows in _rows.items():
        if target := _group_targets.get(group):
            mean = statistics.geometric_mean(ratio for *_, ratio in rows if ratio)
            rows.append(("geometric mean", f"{mean:5.2f}x  target {target:g}x", mean >= target, 0))
        terminalreporter.section(group)
        for name, figure, met, _ in rows:
            verdict = "" if met is None else ": met" if met else ": MISSED"
            terminalreporter.line(f"{name:<36}{figure}{verdict}")
