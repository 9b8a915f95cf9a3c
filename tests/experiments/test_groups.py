"""Tables' rows by group, series and their plots, against pandas on the same rows."""

import datetime

import numpy as np
import pandas as pd
import pytest
from harness import run, run_function
from matplotlib.figure import Figure
from scipy import stats

import cimba
import cimba.random as random
import cimba.sim as sim


class Desk(sim.Component):
    jobs: sim.Table
    doing: sim.Status = "idle"


class Clinic(sim.Model):
    staff: sim.Param = 2
    visits: sim.Table
    doctors: sim.Pool = sim.shifts({0: 1, 8: "staff"}, period=24)
    desks: dict[str, Desk] = {"east": Desk(), "west": Desk()}

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.stream("arrivals").exponential(1))
            sim.spawn(self.visit(random.stream("work").exponential(1)))

    def visit(self, work):
        kind = "rare" if work > 5 else "major" if work > 1 else "minor"
        row = self.visits.add(kind=kind, floor=int(work * 10) % 3)
        desk = self.desks["east" if work > 0.5 else "west"]
        desk.jobs.add(work=work)
        desk.doing.set(kind)
        yield self.doctors.work(work)
        row.stay = sim.now() - row.time
        row.late = row.stay > 2


def clinic(**changes):
    arguments = {"staff": [2, 3], "warmup": 24, "duration": 168, "replications": 5}
    dates = {"start_time": datetime.datetime(2027, 1, 6, 6), "time_unit": "h"}
    return run(Clinic, seeding="common", **arguments | dates | changes)


@pytest.fixture(scope="module")
def exp():
    return clinic()


@pytest.fixture(scope="module")
def rows(exp):
    frame = pd.DataFrame(exp.table("visits"))
    when = frame.date.dt
    return frame.assign(hour=when.hour, weekday=when.day_name().str[:3], day=when.date)


@pytest.mark.parametrize("by", ["kind", "floor", "hour", "weekday", "day", ["kind", "floor"]])
@pytest.mark.parametrize(
    ("stat", "same"),
    [
        (None, "mean"),
        ((">", 2), lambda x: (x > 2).mean()),
        (np.ptp, lambda x: x.max() - x.min()),
    ],
)
def test_a_summary_by_group_is_across_replications(exp, rows, by, stat, same):
    keys = ["staff", *([by] if isinstance(by, str) else by)]
    by_trial = rows.dropna().groupby([*keys, "trial"]).stay.agg(same).groupby(keys)
    ours = exp.summary("visits.stay", by=by, stat=stat).to_pandas().set_index(keys)
    ours = ours[ours.stay_n > 0].sort_index()
    assert ours.stay_n.to_dict() == by_trial.count().to_dict()
    assert ours.stay.tolist() == pytest.approx(by_trial.mean().tolist())
    widths = stats.t.ppf(0.975, by_trial.count() - 1) * by_trial.sem()
    assert ours.stay_hw.tolist() == pytest.approx(widths.tolist(), nan_ok=True, abs=1e-9)


@pytest.mark.parametrize("by", ["kind", "hour", "day"])
@pytest.mark.parametrize(("stat", "level"), [(0.9, 0.9), ("median", 0.5), ("p99", 0.99)])
def test_a_quantile_is_of_all_replications_rows(exp, rows, by, stat, level):
    pooled = rows.dropna().groupby(["staff", by]).stay.quantile(level)
    ours = exp.summary("visits.stay", by=by, stat=stat).to_pandas().set_index(["staff", by])
    assert ours.stay[ours.stay_n > 0].to_dict() == pytest.approx(pooled.to_dict())


def test_a_group_that_a_trial_lacks_has_a_count_of_nothing(exp, rows):
    summary = exp.summary("visits", "visits.late", by="kind", stat="sum")
    assert summary["visits"].tolist() == pytest.approx(
        (rows.groupby(["staff", "kind"]).size() / 5).tolist()
    )
    assert set(summary["visits_n"]) == set(summary["late_n"]) == {5}
    assert summary["late_missing"].sum() == rows.late.isna().sum() > 0


def test_a_collections_tables_are_grouped_by_key(exp):
    summary = exp.summary("desks__jobs.work", by="key", stat=["min", "max"])
    assert summary["key"].tolist() == ["east", "west"] * 2
    assert summary["work_max"][1] < 0.5 < summary["work_min"][0]
    assert set(exp.table("desks__jobs")["key"]) == {"east", "west"}


def test_groups_are_compared_in_pairs(exp, rows):
    table = exp.compare("visits.stay", by="floor", confidence=0.97)
    means = rows.groupby(["floor", "staff", "replication"]).stay.mean()
    for row in table:
        test = stats.ttest_rel(means[row["floor"], 3], means[row["floor"], 2])
        interval = row["difference"] + np.array([-1, 1]) * row["difference_hw"]
        assert interval == pytest.approx(tuple(test.confidence_interval(0.99)))
    assert table["floor"].tolist() == [0, 1, 2]


def test_every_group_is_run_to_the_precision():
    exp = Clinic().experiment(staff=3, duration=48, cooldown=48, seed=1)
    goal = {"relative": 0.1, "min_replications": 10, "stat": "median"}
    outcome = exp.run_to_precision("visits.stay", by="floor", **goal, workers=1)
    assert outcome["precise"].all() and outcome["replications"][0] > 10
    assert (outcome["stay_hw"] <= 0.1 * outcome["stay"]).all() and len(outcome) == 3


@pytest.mark.parametrize(
    ("read", "error", "words"),
    [
        (lambda exp: exp.summary("visit.stay"), KeyError, "did you mean 'visits'"),
        (lambda exp: exp.summary("visits.sty"), KeyError, "did you mean 'stay'"),
        (lambda exp: exp.summary("visits.stay", by="knd"), KeyError, "did you mean 'kind'"),
        (lambda exp: exp.summary("visits.kind"), TypeError, "holds labels"),
        (lambda exp: exp.summary("visits.stay", stat=95), ValueError, "a quantile such as"),
        (lambda exp: exp.summary("desks__doing", by="kind"), ValueError, "cannot be grouped"),
        (lambda exp: exp.series("doctor", 1), KeyError, "did you mean 'doctors'"),
        (lambda exp: exp.series("doctors", 5, 24), ValueError, "multiple"),
        (lambda exp: exp.series("doctors", 1e-9), ValueError, "too many"),
    ],
)
def test_mistakes_in_reading(exp, read, error, words):
    with pytest.raises(error, match=words):
        read(exp)


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda exp: exp.summary("stay"), "did you mean 'visits.stay'"),
        (lambda exp: exp.compare("visit"), "did you mean 'visits'"),
        (lambda exp: exp["visits"], r"table\('visits'\)"),
        (lambda exp: exp["visits.stay"], r"summary\('visits.stay'\)"),
    ],
)
def test_an_unknown_result_may_be_meant_as_a_tables(exp, read, words):
    with pytest.raises(KeyError, match=words):
        read(exp)


def test_a_flag_that_is_only_ever_set_is_pointed_out(tmp_path):
    class Calls(sim.Model):
        calls: sim.Table

        @sim.process
        def call(self):
            yield sim.hold(1)
            self.calls.add(hung_up=True, answered=False)
            self.calls.add(answered=True)
            self.calls.add()

    exp = run(Calls, duration=2)
    assert "calls.hung_up is never False" in exp.summary("calls.hung_up").caption
    assert "never False" not in exp.summary("calls.answered").caption
    exp.report(tmp_path / "calls.html", replay=False)
    assert (tmp_path / "calls.html").read_text(encoding="utf-8").count("never False") == 1


def test_labels_are_sorted_within_each_type():
    labels = ["b", 2.5, "a", True, 1.5]
    exp = run_function(lambda seed: {"rows": pd.DataFrame({"x": pd.Series(labels, dtype=object)})})
    assert exp.table("rows")["x"].tolist() == labels
    assert exp.summary("rows", by="x")["x"].tolist() == [True, 1.5, 2.5, "a", "b"]


def test_the_steps_of_a_series_may_be_text(exp):
    assert exp.series("doctors", "30min", "day").tolist() == exp.series("doctors", 0.5, 24).tolist()
    with pytest.raises(ValueError, match="every='1h' needs a time unit"):
        clinic(time_unit=None, start_time=0).series("doctors", "1h")


def test_series_need_no_collector_and_are_saved(tmp_path):
    exp = clinic(start_time=0.0)
    before = exp.trials.tobytes()
    folded = exp.series("doctors.capacity", every=4, period=datetime.timedelta(days=1))
    assert folded["capacity"].tolist() == pytest.approx([1, 1, *[2] * 4, 1, 1, *[3] * 4])
    assert folded["clock"][:3].tolist() == ["00:00", "04:00", "08:00"]
    line, entities = exp.series("doctors.line", every=12), exp.entities()
    assert line["time"][:2].tolist() == [24, 36] and (line["low"] <= line["high"]).all()
    assert line["line"].reshape(2, -1).mean(axis=1) == pytest.approx(entities["line"])
    assert exp.trials.tobytes() == before
    exp.save(tmp_path / "clinic.study")
    loaded = cimba.load(tmp_path / "clinic.study")
    for read in (
        lambda each: each.series("doctors.line", every=12),
        lambda each: each.table("visits"),
        lambda each: each.summary("visits.stay", by="hour"),
        lambda each: each.entities(),
        lambda each: each.summary("desks__doing"),
    ):
        assert repr(read(loaded).tolist()) == repr(read(exp).tolist())


def test_a_series_is_folded_by_the_real_clock():
    class Light(sim.Model):
        level: sim.Level

        @sim.process
        def shine(self):
            while True:
                self.level.set(sim.date().hour)
                yield sim.hold(60)

    exp = run(Light, start_time=datetime.datetime(2027, 1, 6, 6), time_unit="min", duration=2000)
    assert exp.series("level", 60, 1440)["level"] == pytest.approx(range(24))
    assert exp.series("level", 60)["date"][2] == np.datetime64("2027-01-06T08:00")


def test_a_function_may_return_tables():
    def trial(seed):
        rows = sim.Table()
        rows.add(size=2)
        frame = pd.DataFrame({"kind": ["a", "b", None], "stay": [1.0, seed % 2, None]})
        return {"visits": frame, "own": rows, "by_kind": {"a": 1, "b": 2}}

    exp = run_function(trial, replications=4, workers=2)
    summary = exp.summary("visits.stay", by="kind")
    assert summary[["kind", "stay_n", "stay_missing"]].tolist() == [
        ("a", 4, 0),
        ("b", 4, 0),
        (None, 0, 4),
    ]
    assert summary["stay"][1] == (exp["seed"] % 2).mean()
    assert exp.summary("own.size")["size"] == 2 and exp["by_kind"].tolist() == [[1, 2]] * 4


def test_plots_of_groups_series_shares_and_differences(exp):
    def axes():
        return Figure().subplots()

    lines = exp.plot("visits.stay", x="hour", by="floor", ax=axes()).containers
    assert len(lines) == 6 and lines[0].lines[0].get_xdata().tolist() == list(range(24))
    series = exp.plot_series("doctors", 1, 24, ax=axes())
    assert series.lines[1].get_ydata() == pytest.approx(
        exp.series("doctors", 1, 24)["doctors"][24:]
    )
    bars = exp.plot_shares("desks__doing", ax=axes()).containers
    assert np.sum([each.datavalues for each in bars], axis=0) == pytest.approx([1] * 4)
    marks = exp.plot_differences("visits.stay", by="floor", ax=axes()).containers
    drawn = sorted(x for each in marks for x in each.lines[0].get_xdata())
    assert drawn == sorted(exp.compare("visits.stay", by="floor")["difference"])


@pytest.mark.parametrize("points", [1, 3, 40])
def test_a_printed_experiment_fits_the_terminal(points, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def trial(seed, k):
        return {f"a_rather_long_name_{i}": random.normal(i, 1) for i in range(300)}

    exp = run_function(trial, k=range(points), replications=3)
    assert max(map(len, str(exp).splitlines())) <= 80
    assert "a_rather_long_name_0" in str(exp)
