"""Datasets and histories against NumPy."""

import tracemalloc
from math import inf, nan

import numpy as np
import pytest
from harness import SCALE
from pytest import approx
from stage import each, fails, play, scenario

import cimba.sim as sim

FRACTIONS = 0, 0.1, 0.25, 0.5, 0.9, 1


@each("offset, scale", (0, 1), (1e9, 1), (-5, 1e-6), (0, 1e100))
@scenario
def test_a_dataset_as_it_grows(s, offset, scale):
    values = offset + scale * np.random.default_rng(1).normal(size=200_000)
    for count in (2, 3, 33, 1000, len(values)):
        for value in values[s.samples.count() : count].tolist():
            s.samples.add(value)
        data, known = s.samples, values[:count]
        assert (data.count(), data.min(), data.max()) == (count, known.min(), known.max())
        assert data.mean() == approx(known.mean(), rel=1e-12)
        assert data.std() == data.stddev() == approx(known.std(ddof=1), rel=1e-9)
        assert [data.quantile(q) for q in FRACTIONS] == list(np.quantile(known, FRACTIONS))
        assert data.median() == data.quantile(0.5)
        assert np.array_equal(data.values(), known)


def summary(recorder):
    return [getattr(recorder, name)() for name in ("mean", "std", "min", "max", "median")]


def test_no_data_and_one_sample():
    def script(s):
        for recorder in (s.samples, s.queue.history()):
            assert recorder.count() == 0
            assert np.isnan(summary(recorder)).all()
        s.samples.add(100)
        s.samples.add(-100)
        summary(s.samples)
        yield sim.hold(2)
        s.samples.add(-1)
        s.note(summary(s.samples))

    assert play(script, warmup=1, duration=5) == [(2, [-1, 0, -1, -1, -1])]


@each("q", -0.1, 1.1, nan, inf)
@scenario
def test_a_quantile_outside_the_unit_interval(s, q):
    for recorder in (s.samples, s.queue.history()):
        with pytest.raises(ValueError, match="between 0 and 1"):
            recorder.quantile(q)


@each("start_time", 0, -40.0, 1e-300, 2.0**52)
@each("limit", 0, 699, 700, 10**6)
def test_rows_of_every_width(start_time, limit):
    rng, changes = np.random.default_rng(3), [(start_time, 0)]
    gaps = rng.choice([0, 5e-324, 1e-9, 0.3, 2.0], 698).tolist()
    levels = (rng.choice([1, 127, 128, 129, 10**15], 698) * rng.integers(0, 3, 698)).tolist()

    def script(s):
        for gap, level in zip(gaps, levels, strict=True):
            yield sim.hold((sim.now() + gap) - sim.now())
            change = level - s.queue.level() or 1
            yield s.queue.put(change) if change > 0 else s.queue.get(-change)
            changes.append((sim.now(), s.queue.level()))
            if gap == 0.3:
                assert s.queue.history().count() == len(changes)

    def collect(s):
        history = s.queue.history()
        times, known = np.array([*changes, (start_time + 1000, changes[-1][1])]).T
        assert history.mean() == approx(np.average(known[:-1], weights=np.diff(times)), rel=1e-12)
        assert (history.count(), history.max()) == (700, known.max())
        if limit >= 700:
            assert history.table()[:, :2].tolist() == np.column_stack([times, known]).tolist()
        s.note("checked")

    notes = play(script, collect, start_time=start_time, duration=1000, history_limit=limit)
    assert notes == [(start_time + 1000, "checked")]


@scenario
def test_rows_from_before_and_after_a_queue_turns_continuous(s):
    for amount in (2, 1, 5e-9, 1, 0.25):
        yield sim.hold(1)
        yield s.queue.put(amount)
    assert s.queue.history().values() == approx([0, 2, 3, 3 + 5e-9, 4 + 5e-9, 4.25 + 5e-9], 1e-12)


def check_history(history, changes, opened, closed):
    """Compare with the (time, level) changes. Returns the rows that the history should have."""
    before = [level for time, level in changes if time < opened]
    rows = [(opened, before[-1] if before else 0)]
    rows += [(time, level) for time, level in changes if opened <= time < closed]
    times, levels = np.array(rows, dtype=float).T
    durations = np.diff(times, append=closed)
    mean = np.average(levels, weights=durations)
    assert history.mean() == approx(mean, rel=1e-12)
    assert history.std() == approx(np.average((levels - mean) ** 2, weights=durations) ** 0.5)
    assert (history.min(), history.max()) == (levels.min(), levels.max())
    order = np.argsort(levels)
    reached = durations[order].cumsum()
    for q in FRACTIONS:
        assert history.quantile(q) == levels[order][reached >= q * reached[-1]][0]
    assert history.median() == history.quantile(0.5)
    return [*np.column_stack([times, levels, durations]).tolist(), [closed, levels[-1], 0]]


@each("limit", 0, 1, 17, 10**6)
@each("base, step", (0, 3), (0, 500), (0, 10**6), (10**12, 3), (2**60, 2**40))
@each("warmup", 0, 20)
def test_a_history_of_a_random_walk(warmup, base, step, limit):
    changes, rng, duration = [], np.random.default_rng(step), 300 * SCALE

    def walk(s):
        yield s.queue.put(base + 1)
        while True:
            changes.append((sim.now(), s.queue.level()))
            delay = rng.integers(3) / 4
            yield sim.hold(delay)
            if delay and sim.now() > warmup and rng.random() < 0.01 / SCALE:
                check_history(s.queue.history(), changes, warmup, sim.now())
            amount = int(rng.integers(1, step))
            falls = amount <= s.queue.level() and rng.random() < 0.5
            yield s.queue.get(amount) if falls else s.queue.put(amount)

    def collect(s):
        history = s.queue.history()
        rows = check_history(history, changes, warmup, warmup + duration)
        assert (history.count(), history.mean()) == (len(rows), s.queue.mean_level())
        if len(rows) <= limit:
            assert history.table().tolist() == rows
        else:
            for raw in (history.table, history.capture, history.print, history.correlogram):
                with pytest.raises(sim.SimulationError, match="history_limit"):
                    raw()

    play(walk, collect, warmup=warmup, duration=duration, history_limit=limit)


@each("rows", 2, 3, 16, 17, 18, 81, 82)
def test_the_row_limit_is_exact(rows):
    def script(s):
        for _ in range(rows - 2):
            yield s.queue.put(1)

    def collect(s):
        s.note(list(s.queue.history().values()))

    assert play(script, collect, duration=1, history_limit=rows) == [
        (1, [*range(rows - 1), rows - 2])
    ]
    assert "history_limit" in fails(script, collect, duration=1, history_limit=rows - 1)


def test_memory_does_not_grow_past_the_row_limit():
    def script(s):
        for _ in range(2):
            for _ in range(30_000):
                yield s.queue.put(7)
                yield sim.hold(1)
                yield s.queue.get(7)
            s.note(tracemalloc.get_traced_memory()[0])

    tracemalloc.start()
    try:
        (_, earlier), (_, later) = play(script, history_limit=100)
    finally:
        tracemalloc.stop()
    assert later - earlier < 5000


@scenario
def test_means_include_exits_cancellations_preemptions_and_the_present(s):
    s.start("leaves", s.pool.acquire, 2, keep=1)
    s.start("robbed", s.pool.acquire, 3, priority=-1)
    s.start("leaves", s.resource.acquire, keep=1)
    entry = s.lanes[0].put("x")
    yield sim.hold(2)
    s.lanes[0].cancel(entry)
    yield s.pool.preempt(4)
    yield s.store.put("x")
    yield sim.hold(6)
    assert s.pool.mean_in_use() == (5 + 3 + 4 * 6) / 8
    assert (s.resource.mean_in_use(), s.lanes[0].mean_length()) == (1 / 8, 2 / 8)
    assert (s.store.mean_length(), s.queue.mean_level()) == (6 / 8, 0)


@scenario
def test_a_history_median_is_a_level_that_occurred(s):
    yield sim.hold(1)
    yield s.queue.put(10)
    yield sim.hold(1)
    assert (s.queue.history().median(), s.queue.history().quantile(0.51)) == (0, 10)


@scenario
def test_autocorrelations(s):
    values = np.random.default_rng(1).integers(1, 9, 300).cumsum() % 50 + 1
    for value in values:
        s.samples.add(value)
        yield sim.hold(value)
        change = value - s.queue.level()
        yield s.queue.put(change) if change > 0 else s.queue.get(-change)
    for recorder, series in [(s.samples, values), (s.queue.history(), np.append(0, values))]:
        centred = series - series.mean()
        acf = np.correlate(centred, centred, "full")[len(series) - 1 :][:6] / (centred @ centred)
        toeplitz = acf[abs(np.subtract.outer(range(5), range(5)))]
        pacf = [np.linalg.solve(toeplitz[:k, :k], acf[1 : k + 1])[-1] for k in range(1, 6)]
        assert recorder.acf(5) == approx(acf)
        assert recorder.pacf(5)[1:] == approx(pacf)


@each("value", 0, 0.1, 1e9 / 7)
@scenario
def test_constant_data(s, value):
    for _ in range(30):
        s.samples.add(value)
    assert (s.samples.std(), list(s.samples.acf(3)[1:])) == (0, [0, 0, 0])
