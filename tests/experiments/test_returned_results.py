"""What functions and collectors return, as dicts and pandas objects."""

import collections
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import cimba
import cimba.sim as sim


def ran(function, replications=8):
    exp = cimba.experiment(function, replications=replications, seed=1)
    assert exp.run(1) == 0
    return exp


def kinds(seed):
    return ["a", "b"] if seed % 2 else ["a"]


@pytest.mark.parametrize("count", [collections.Counter, lambda x: pd.Series(x).value_counts()])
def test_a_key_that_counts_lack_is_zero(count):
    exp = ran(lambda seed: {"seen": count(kinds(seed))})
    summary = exp.summary("seen", by="key")
    assert 0 < (odd := (exp["seed"] % 2).mean()) < 1
    assert dict(zip(summary["key"], summary["seen"], strict=True)) == {"a": 1, "b": odd}
    assert "left out" not in summary.caption


def test_the_caption_tells_of_keys_that_other_dicts_lack():
    exp = ran(lambda seed: {"wait": dict.fromkeys(kinds(seed), 2.0)})
    assert exp.summary()["wait"].tolist() == [[2, 2]]
    assert "did not have an item of wait" in exp.summary().caption


def test_returned_shares_agree_with_their_status():
    class Machine(sim.Model):
        state: sim.Status = "up"

        @sim.process
        def fail(self):
            yield sim.hold(1)
            if cimba.random.bernoulli(0.3):
                self.state.set("down")

        @sim.collect
        def report(self):
            return {"shares": self.state.shares()}

    exp = Machine().experiment(duration=2, replications=20, seed=1)
    exp.run(1)
    assert exp.item_keys("shares") == ("up", "down")
    assert exp["shares"].tolist() == exp["state"].tolist()


def test_a_frames_dates_group_by_the_clock_and_come_back_as_dates():
    times = pd.to_datetime(["2027-01-05 09:00", "2027-01-05 09:30", "2027-01-06 15:00"])
    frame = pd.DataFrame(
        {"time": times, "x": [1, 3, 10], "took": pd.to_timedelta([1, 2, None], "h")}
    )
    exp = ran(lambda seed: {"f": frame}, 1)
    summary = exp.summary("f.x", by=["weekday", "hour"])
    assert summary[["weekday", "hour", "x"]].tolist() == [("Tue", 9, 2), ("Wed", 15, 10)]
    assert exp.table("f")["time"][0] == datetime(2027, 1, 5, 9)
    assert exp.table("f")["took"].tolist() == [timedelta(hours=1), timedelta(hours=2), None]
    with pytest.raises(TypeError, match="holds timedeltas"):
        exp.summary("f.took")


def test_empty_frames_and_missing_booleans_take_the_others_type():
    def trial(seed):
        return {"f": pd.DataFrame([[True], [None], [False]] * (seed % 2), columns=["ok"])}

    assert ran(trial).summary("f.ok")["ok"] == 0.5


def test_integers_that_would_be_rounded_are_refused():
    exp = cimba.experiment(lambda seed: {"f": pd.DataFrame({"id": [2**53 + 1]})})
    assert exp.run(1) == 1
    assert "beyond 2**53" in str(exp.errors[0])


def test_a_series_with_labels_has_items_and_one_without_is_a_dataset():
    frame = pd.DataFrame({"kind": list("aab"), "x": [1.0, 3.0, 5.0]})
    exp = ran(lambda seed: {"means": frame.groupby("kind").x.mean(), "all": frame.x}, 1)
    assert (exp.item_keys("means"), exp["means"].tolist()) == (("a", "b"), [[2, 5]])
    assert exp.dataset("all").tolist() == [1, 3, 5]


def small_groups(seed):
    generator = np.random.default_rng(seed)
    groups = generator.integers(200, size=1400)
    return {"f": pd.DataFrame({"group": groups, "x": generator.exponential(size=1400)})}


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_quantiles_of_small_groups_are_of_all_rows_and_cover_the_truth(level):
    exp = ran(small_groups, 40)
    summary = exp.summary("f.x", by="group", stat=level)
    rows = pd.DataFrame(exp.table("f"))
    assert summary["x"] == pytest.approx(rows.groupby("group").x.quantile(level).to_numpy())
    assert 0.89 < np.mean(abs(summary["x"] + np.log(1 - level)) < summary["x_hw"]) < 0.99


def test_statistics_may_not_share_a_name():
    exp = ran(lambda seed: {"p95": 1.0} | small_groups(seed), 2)
    with pytest.raises(ValueError, match="one name"):
        exp.summary("f.x", stat=[lambda x: x.min(), lambda x: x.max()])
    with pytest.raises(ValueError, match="two columns would be named 'p95'"):
        exp.summary("p95", "f.x", stat={"p95": 0.95})
    with pytest.raises(ValueError, match="is for a column"):
        exp.summary("f", stat="max")


VISITS = pd.DataFrame({"level": [3, 1, 3, 3], "stay": [2.0, 4.0, 6.0, 7.0]})


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (VISITS["level"].value_counts(), {3: 3, 1: 1}),
        (pd.Series([0, 0, 1]).value_counts(), {0: 2, 1: 1}),
        (pd.Series([0.5, 0.5]).value_counts(normalize=True), {0.5: 1}),
        (VISITS.groupby("level")["stay"].mean(), {1: 4, 3: 5}),
        (VISITS.groupby("level").size(), {1: 1, 3: 3}),
    ],
)
def test_a_series_keeps_its_numbers_as_labels(series, expected):
    exp = ran(lambda seed: {"seen": series}, 2)
    assert dict(zip(exp.item_keys("seen"), exp["seen"][1], strict=True)) == expected


@pytest.mark.parametrize(
    "series", [pd.Series([2.0, 6, 7]), VISITS["stay"][VISITS["level"] == 3].rename("stays")]
)
def test_a_series_of_rows_is_a_dataset(series):
    assert ran(lambda seed: {"stay": series}, 2).dataset("stay").tolist() == [2, 6, 7]


def test_a_series_that_could_be_either_is_refused():
    exp = cimba.experiment(lambda seed: {"seen": pd.Series({7: 1.0, 2: 2.0, 3: 0.0})})
    with pytest.raises(TypeError, match="to_dict"):
        exp.rerun(0)
