"""Tables, Levels and Statuses keep to the window, and entities give their own statistics."""

import enum
import math

import numpy as np
import pandas as pd
import pytest
from harness import assert_agrees, failure, run

import cimba.random as random
import cimba.sim as sim


class Kind(enum.IntEnum):
    MINOR = 0
    MAJOR = 1


def scripted(script, collect=None):
    class Stage(sim.Model):
        rows: sim.Table
        stock: sim.Level = 5
        doing: sim.Status = "idle"
        pool: sim.Pool = 1

        @sim.process
        def main(self):
            yield from script(self)

        @sim.collect
        def measure(self):
            return collect and collect(self)

    return Stage()


def test_a_row_belongs_to_the_window_in_which_it_was_added():
    def visit(s, number):
        row = s.rows.add(number=number, kind=Kind(number % 2), late=number > 5)
        yield sim.hold(3.5)
        assert (row.number, row.kind, row.late) == (number, number % 2, number > 5)
        row.stay = sim.now() - row.time

    def script(s):
        for number in range(20):
            yield sim.hold(0.5)
            sim.spawn(visit(s, number))
            yield sim.hold(0.5)

    exp = run(scripted(script), warmup=4, duration=4, cooldown=2.25, replications=2)
    frame = pd.DataFrame(exp.table("rows"))
    assert list(frame) == ["trial", "replication", "time", "number", "kind", "late", "stay"]
    first = frame[frame.trial == 0]
    assert first.time.tolist() == [4.5, 5.5, 6.5, 7.5] and first.number.tolist() == [4, 5, 6, 7]
    assert first.kind.tolist() == ["MINOR", "MAJOR"] * 2 and first.late.dtype == bool
    assert np.array_equal(first.stay, [3.5, 3.5, 3.5, math.nan], equal_nan=True)
    summary = exp.summary("rows.stay")
    assert summary[["stay", "stay_n", "stay_missing"]].tolist() == [(3.5, 2, 2)]
    assert "2 of its 8 rows were never completed" in summary.caption


@pytest.mark.parametrize(("warmup", "labels"), [(0, ["start", "end"]), (1, ["end"])])
def test_rows_from_a_constructor_or_a_collector(warmup, labels):
    class Noted(sim.Model):
        rows: sim.Table

        def __init__(self):
            self.rows.add(at="start")

        @sim.collect
        def measure(self):
            self.rows.add(at="end")
            assert self.rows.values("at").tolist() == labels and self.rows.count() == len(labels)

    assert (
        run(Noted, warmup=warmup, duration=1, replications=4).table("rows")["at"].tolist()
        == labels * 4
    )


@pytest.mark.parametrize("code", np.typecodes["AllInteger"] + np.typecodes["Float"] + "?")
def test_a_numpy_scalar_is_recorded_as_pythons_number_is(code):
    scalar = np.dtype(code).type(2.5)
    plain = float(scalar) if code in np.typecodes["Float"] else scalar.item()

    def script(s):
        yield sim.hold(1)
        row = s.rows.add(given=scalar, plain=plain)
        row.assigned = scalar
        assert repr(row.given) == repr(row.assigned) == repr(row.plain)

    rows = run(scripted(script)).table("rows")
    for column in ("given", "assigned"):
        assert rows[column].tolist() == [plain] and rows[column].dtype == rows["plain"].dtype


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda rows: rows.add(a=1).a.x, "'int' object"),
        (lambda rows: (rows.add(a=1), rows.add(a="one")), "rows.a holds numbers"),
        (lambda rows: (rows.add(a="one"), rows.add(a=1.5)), "rows.a holds labels"),
        (lambda rows: rows.add(a=[1]), "numbers, strings, enums and booleans"),
        (lambda rows: rows.add(a=2**60), "exactly"),
        (lambda rows: rows.add(a=np.uint64(2**60)), "exactly"),
        (lambda rows: rows.add(1), "by name"),
        (lambda rows: rows.add(time=1), "when the row was added"),
        (lambda rows: rows.add(stay=1).sty, "did you mean 'stay'"),
        (lambda rows: [rows.add(a=1) for _ in range(51)], "history_limit"),
    ],
)
def test_mistakes_with_a_table(mistake, words):
    def script(s):
        yield sim.hold(1)
        mistake(s.rows)

    assert words in failure(scripted(script), history_limit=50)


@pytest.mark.parametrize("seed", range(5))
def test_a_level_agrees_with_a_plain_list_of_its_changes(seed):
    rng = np.random.default_rng(seed)
    gaps, changes = rng.exponential(1, 60).tolist(), rng.normal(0, 3, 60).round(seed % 2).tolist()

    def script(s):
        for gap, change in zip(gaps, changes, strict=True):
            yield sim.hold(gap)
            s.stock.add(change) if change < 1 else s.stock.set(s.stock.value() + change)

    def collect(s):
        s.stock.capture()
        names = "mean", "std", "min", "max", "median", "value"
        return {name: getattr(s.stock, name)() for name in names}

    exp = run(scripted(script, collect), warmup=10, duration=30, cooldown=200)
    edges = np.concatenate([[0], np.cumsum(gaps), [1e9]])
    values, spans = 5 + np.cumsum([0, *changes]), np.diff(edges.clip(10, 40))
    final, values, spans = values[-1], values[spans > 0], spans[spans > 0]
    mean, order = np.average(values, weights=spans), values.argsort()
    expected = {
        "mean": mean,
        "std": np.average((values - mean) ** 2, weights=spans) ** 0.5,
        "min": values.min(),
        "max": values.max(),
        "median": values[order][spans[order].cumsum().searchsorted(15)],
        "value": final,
    }
    assert {name: exp[name][0] for name in expected} == pytest.approx(expected)
    assert exp.history("stock")[:, 2].sum() == pytest.approx(30)
    assert exp.entities()["level"][0] == pytest.approx(mean)


def test_a_label_that_a_trial_never_had_has_a_share_of_nothing():
    def script(s):
        yield sim.hold(6)
        s.doing.set("down" if random.bernoulli(0.5) else "busy")

    exp = run(scripted(script), duration=10, replications=20)
    shares = dict(zip(exp.item_keys("doing"), exp["doing"].T, strict=True))
    assert shares["idle"] == pytest.approx(0.6)
    assert shares["down"] + shares["busy"] == pytest.approx(0.4)


class Priorities(sim.Model):
    """M/M/1 with two classes, the second first."""

    visits: sim.Table
    server: sim.Resource

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(1 / 0.7))
            kind = Kind(random.bernoulli(2 / 7))
            sim.spawn(self.visit(kind), priority=kind)

    def visit(self, kind):
        row = self.visits.add(kind=kind)
        yield self.server.acquire()
        row.wait = sim.now() - row.time
        yield sim.hold(random.exponential(1))


def test_waits_by_class_agree_with_cobham():
    exp = run(Priorities, warmup=200, duration=8000, cooldown=200, replications=12)
    summary = exp.summary("visits.wait", by="kind", confidence=0.9999)
    expected = np.array([0.7 / 0.8, 0.7 / (0.8 * 0.3)])
    assert summary["kind"].tolist() == ["MAJOR", "MINOR"]
    assert (abs(summary["wait"] - expected) < summary["wait_hw"]).all()
    assert (summary["wait_hw"] < 0.3 * expected).all()


def test_an_entitys_figures_agree_with_the_rows():
    exp = run(Priorities, warmup=50, duration=900, cooldown=300, replications=3)
    (server,) = exp.entities()
    waits = exp.summary("visits.wait", stat={"mean": "mean", "half": 0.5, "most": 0.95})[0]
    assert (server["wait"], server["wait_hw"]) == pytest.approx((waits["mean"], waits["mean_hw"]))
    assert server["wait_median"] == pytest.approx(waits["half"], rel=0.01)
    assert server["wait_p95"] == pytest.approx(waits["most"], rel=0.01)
    assert server["line"] == pytest.approx(0.7 * server["wait"], rel=0.2)
    assert server["utilization"] == pytest.approx(0.7, abs=0.06)
    assert (server["entity"], server["availability"], server["waiting"]) == ("server", 1, 0)


def test_those_who_still_wait_count_as_far_as_they_have_gone():
    def script(s):
        for _ in range(5):
            sim.spawn(patient(s))
        yield sim.hold(0)

    def patient(s):
        yield s.pool.work(4)

    pool = run(scripted(script), duration=10).entities()[1]
    assert (pool["waiting"], pool["wait"]) == (2, pytest.approx((0 + 4 + 8 + 10 + 10) / 5))
    assert (pool["wait_median"], pool["wait_p95"]) == pytest.approx((8, 10), rel=0.01)


def test_time_in_state_agrees_with_a_markov_chain():
    class Pair(sim.Model):
        """With rates 1 and 2, the parts past the first machine are a birth and death chain."""

        buffer: sim.Store = 1
        doing: dict[str, sim.Status] = ["first", "second"]

        @sim.process
        def first(self):
            while True:
                self.doing["first"].set("busy")
                yield sim.hold(random.exponential(1))
                self.doing["first"].set("blocked")
                yield self.buffer.put(0)

        @sim.process
        def second(self):
            while True:
                self.doing["second"].set("starved")
                yield self.buffer.take()
                self.doing["second"].set("busy")
                yield sim.hold(random.exponential(0.5))

        @sim.collect
        def measure(self):
            return {"blocked": self.doing["first"].share("blocked")}

    exp = run(Pair, duration=5000, replications=10)
    assert_agrees(exp, {"blocked": 1 / 15})
    shares = dict(exp.summary("doing", by="key")[["key", "doing"]].tolist())
    assert shares["second", "starved"] == pytest.approx(8 / 15, abs=0.01)
    lines = dict(exp.entities()[["entity", "line"]].tolist())
    assert lines["buffer.put_line"] == pytest.approx(shares["first", "blocked"])
    assert lines["buffer"] == pytest.approx(shares["second", "starved"])


def test_a_lines_history_can_be_captured():
    def script(s):
        for _ in range(3):
            sim.spawn(patient(s))
        yield sim.hold(0)

    def patient(s):
        yield s.pool.work(2)

    exp = run(scripted(script, lambda s: s.pool.line.history().capture()), duration=8)
    assert [row for row in exp.history("pool.line").tolist() if row[2]] == [
        [0, 2, 2],
        [2, 1, 2],
        [4, 0, 4],
    ]
