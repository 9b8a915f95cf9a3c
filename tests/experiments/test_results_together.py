"""Tables, dates, series and fitted inputs, used with each other."""

from datetime import datetime, timedelta

import numpy as np
import pytest

import cimba.sim as sim
from cimba import inputs

HOURS = np.random.default_rng(1).exponential(size=100)
STAY = inputs.Empirical(HOURS)


class Ward(sim.Model):
    mean: sim.Output
    visits: sim.Table

    @sim.process
    def admit(self):
        for _ in range(20):
            self.visits.add(stay=STAY.sample())
            yield sim.hold(0.1)
        self.mean = self.visits.values("stay").mean()
        self.visits.add()


def ward(**options):
    exp = Ward().experiment(duration=5, replications=10, seed=1, time_unit="h", **options)
    assert exp.run(1) == 0
    return exp


def test_a_shares_limit_may_be_a_timedelta():
    by_span, by_number = (
        ward().summary("visits.stay", stat=(">", x)) for x in (timedelta(minutes=90), 1.5)
    )
    assert 0 < by_span["stay"] == by_number["stay"]


def test_a_column_has_the_input_uncertainty_of_its_mean():
    found = ward().input_uncertainty("mean", "visits.stay", resamples=40, workers=1).intervals
    assert found["low"][1] == pytest.approx(found["low"][0])
    assert found["high"][1] == pytest.approx(found["high"][0])


def test_each_statistic_may_have_its_own_precision():
    stat, targets = {"long": (">", 1), "average": "mean"}, {"long": 0.01, "average": 1}
    summary = ward().run_to_precision("visits.stay", stat=stat, absolute=targets, workers=1)
    assert summary["precise"].all()
    assert 0.005 < summary["long_hw"] <= 0.01


def test_a_plot_says_that_rows_were_never_completed():
    from matplotlib.figure import Figure

    ax = ward().plot("visits.stay", x="hour", ax=Figure().subplots())
    assert "10 of its 210 rows were never completed" in " ".join(ax.texts[0].get_text().split())


def test_summed_delays_do_not_drift_into_the_hour_before():
    class Ticks(sim.Model):
        ticks: sim.Table

        @sim.process
        def tick(self):
            for number in range(24 * 364):
                self.ticks.add(due=number % 24, is_right=sim.date().hour == number % 24)
                yield sim.hold(timedelta(hours=1))

    exp = Ticks().experiment(start_time=datetime(2027, 1, 4), time_unit="day", duration=365)
    exp.run(1)
    assert exp.table("ticks")["is_right"].all()
    assert exp.summary("ticks.due", by="hour")["due"].tolist() == list(range(24))


class Filed(sim.Model):
    path: sim.Param
    stock: sim.Level

    @sim.process
    def read(self):
        self.stock.set(int(self.path.read_text()))
        yield sim.hold(1)


def test_a_series_covers_added_trials_and_refuses_ones_that_go_differently(tmp_path):
    (path := tmp_path / "level").write_text("1")
    exp = Filed().experiment(path=path, duration=2, replications=2)
    exp.run(1)
    exp.series("stock", every=2)
    exp.extend(replications=3, workers=1)
    assert exp.series("stock", every=2)["stock_n"] == 5
    exp.extend(replications=1, workers=1)
    path.write_text("9")
    with pytest.raises(RuntimeError, match="trial 5 went differently"):
        exp.series("stock", every=2)


@pytest.mark.parametrize("make", [inputs.Empirical, inputs.fit])
def test_an_input_in_another_unit_than_the_clocks_is_refused(make):
    drawn = make([timedelta(hours=each) for each in HOURS], unit="h")

    class Job(sim.Model):
        @sim.process
        def work(self):
            yield sim.hold(drawn.sample())

    assert Job().experiment(duration=9, time_unit="hours").run(1) == 0
    with pytest.raises(sim.ModelError, match="3600 seconds, but the experiment's time_unit is 60"):
        Job().experiment(duration=9, time_unit="min").run(1)


def test_data_whose_tail_is_all_censored_is_not_taken_as_it_is():
    with pytest.raises(ValueError, match="outlast the longest that ended"):
        inputs.Empirical(np.minimum(HOURS, 1), censored=HOURS > 1)
