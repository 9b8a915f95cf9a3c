"""What tables, captions and plots say in the cases that a new user meets first."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from harness import run, run_function
from matplotlib.figure import Figure

import cimba.random as random
import cimba.sim as sim
from cimba import inputs

pytestmark = pytest.mark.plain_only


class Desk(sim.Model):
    clerks: sim.Param = 1
    pace: sim.Param = 1.0
    desk: sim.Pool = sim.capacity("clerks")
    visits: sim.Table
    late: sim.Counter
    served: sim.Counter

    @sim.process
    def serve(self):
        while True:
            yield self.desk.work(stay := random.exponential(1.0) ** 3)
            self.visits.add(stay=stay, paid=stay / 2)
            self.served.add()

    @sim.collect
    def keep(self):
        self.desk.history().capture()


def axes():
    return Figure(layout="constrained").subplots()


def test_a_quantiles_interval_stays_within_the_data():
    exp = run(Desk, clerks=[1, 2], duration=30, replications=3)
    summary, least = exp.summary("visits.stay", stat=0.9), exp.table("visits")["stay"].min()
    assert (summary["stay"] - summary["stay_hw"]).min() < 0
    assert "±" not in str(summary[summary["stay"] < summary["stay_hw"]])
    ax = exp.plot("visits.stay", stat=0.9, ax=axes())
    (bars,) = ax.collections
    assert min(each[0, 1] for each in bars.get_segments()) == pytest.approx(least)
    assert ax.get_ylabel() == "stay (p90)"


def test_captions():
    assert run(Desk, duration=30).summary().caption.startswith("One trial has no interval.")
    exp = run(Desk, duration=30, replications=5)
    assert exp.summary("late", "served").caption == "Means with 95% intervals."
    caption = exp.summary("visits.stay", "visits.paid", stat={"long": (">", 4)}).caption
    assert caption.endswith("gives its long (share>4) of visits.stay and visits.paid.")


def test_a_turned_table_is_headed_by_what_tells_its_rows_apart(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    outputs = {f"a_long_output_{n}": n for n in range(9)}
    exp = run_function(lambda seed, a, b: outputs, a=[1, 2], b=["x", "y"])
    assert str(exp).splitlines()[0].split() == [
        "a,",
        "b",
        "1,",
        "x",
        "1,",
        "y",
        "2,",
        "x",
        "2,",
        "y",
    ]


def test_swept_timedeltas_print_as_times():
    exp = run_function(lambda seed, gap: {"x": 1}, gap=pd.to_timedelta([5, 90], unit="min"))
    assert [line.split()[0] for line in str(exp).splitlines()[2:4]] == ["0:05:00", "1:30:00"]


def test_axes_and_legends():
    scenarios = {"today": {"clerks": 1, "pace": 1}, "better": {"clerks": 2, "pace": 2}}
    exp = run(Desk, scenarios=scenarios, duration=600, time_unit="min")
    ax = exp.plot_series("desk", 60, ax=axes())
    assert ax.get_xlabel() == "time (min)"
    assert [each.get_text() for each in ax.get_legend().get_texts()] == ["today", "better"]
    dated = run(Desk, duration=600, time_unit="min", start_time=datetime(2030, 1, 7))
    ax = dated.plot_warmup("desk", ax=axes())
    assert (ax.get_xlabel(), ax.lines[0].get_xdata()[0]) == ("date", np.datetime64("2030-01-07"))


def test_a_fit_of_counts_says_so_and_can_be_pasted(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    fit = inputs.fit(np.random.default_rng(1).negative_binomial(4, 0.25, 500))
    assert fit.verdict.endswith("For times, say counts=False.")
    assert str(fit).count("counts=False") == 1
    assert all(str(each) in str(fit) for each in fit.candidates["distribution"])
