"""Summaries, comparisons and precision, against SciPy and against their stated coverage."""

import math

import numpy as np
import pytest
from harness import SCALE, run, run_function
from scipy import stats
from studies import Line, normal

import cimba
import cimba.random as random
import cimba.sim as sim


def study(function=normal, **arguments):
    return run_function(function, **arguments)


def half_width(interval):
    return (interval[1] - interval[0]) / 2


def patchy(seed, mean):
    return {"x": random.normal(mean, 1 + mean) if random.uniform() < 0.8 + mean / 50 else math.nan}


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
def test_summary_agrees_with_scipy_and_skips_nans(confidence):
    exp = study(patchy, mean=[0, 1, 2], replications=20)
    summary = exp.summary(confidence=confidence)
    assert summary.dtype.names == ("mean", "x", "x_hw", "x_n")
    for row, values in zip(summary, exp["x"].reshape(3, 20), strict=True):
        test = stats.ttest_1samp(values, 0, nan_policy="omit")
        assert row["x"] == pytest.approx(np.nanmean(values))
        assert row["x_hw"] == pytest.approx(half_width(test.confidence_interval(confidence)))
        assert row["x_n"] == test.df + 1
    assert summary["x_n"].min() < 20


def test_fewer_than_two_values_give_no_interval():
    (row,) = study(lambda seed: {"one": 1.0, "none": math.nan}).summary()
    assert row.tolist() == pytest.approx((1, math.nan, 1, math.nan, math.nan, 0), nan_ok=True)


def test_a_large_offset_does_not_cost_the_interval_its_digits():
    near, far = (study(mean=mean, replications=10).summary()["x_hw"] for mean in (0, 1e9))
    assert far == pytest.approx(near, rel=1e-5)


def test_summary_covers_outputs_by_default_and_states_on_request():
    exp = run(Line, duration=20, replications=3)
    assert exp.summary().dtype.names[::3] == ("length", "noise")
    assert exp.summary("served")["served"] == exp["served"].mean()
    with pytest.raises(KeyError, match="did you mean 'length'"):
        exp.summary("lenght")
    with pytest.raises(ValueError, match="confidence"):
        exp.summary(confidence=95)
    with pytest.raises(RuntimeError, match="run"):
        Line().experiment(duration=1).summary()


@pytest.mark.parametrize("seeding", ["independent", "common"])
def test_comparisons_agree_with_scipy(seeding):
    exp = study(patchy, mean=[0, 1, 2, 6], replications=25, seeding=seeding)
    samples = exp["x"].reshape(4, 25)
    table = exp.compare("x", baseline={"mean": 1}, confidence=0.9)
    assert table["mean"].tolist() == [0, 2, 6]
    for row, values in zip(table, samples[[0, 2, 3]], strict=True):
        if seeding == "common":
            test = stats.ttest_rel(values, samples[1], nan_policy="omit")
        else:
            test = stats.ttest_ind(values, samples[1], equal_var=False, nan_policy="omit")
        interval = test.confidence_interval(1 - 0.1 / 3)
        assert row["difference"] == pytest.approx(np.mean(interval))
        assert row["difference_hw"] == pytest.approx(half_width(interval))
        assert row["p_value"] == pytest.approx(min(1, 3 * test.pvalue))
        assert row["significant"] == (row["p_value"] < 0.1)


def test_all_of_a_comparisons_intervals_hold_together():
    rounds = 300 * SCALE
    false_alarms = sum(
        study(spread=[1, 2, 3, 1, 2, 3], replications=6, seed=seed)
        .compare("x")["significant"]
        .any()
        for seed in range(rounds)
    )
    assert stats.binomtest(int(false_alarms), rounds, 0.05, "greater").pvalue > 0.001


def test_common_random_numbers_narrow_the_interval():
    paired, welch = (
        run(Line, speed=[1, 1.05], duration=300, replications=30, seeding=seeding).compare("length")
        for seeding in ("common", "independent")
    )
    assert paired["difference_hw"] < welch["difference_hw"] / 3
    assert paired["significant"] and paired["difference"] < 0


@pytest.mark.parametrize("seeding", ["independent", "common"])
def test_comparing_constants(seeding):
    table = study(mean=[1, 1, 2], spread=0, replications=3, seeding=seeding).compare("x")
    assert [row[1:] for row in table.tolist()] == [(0, 0, 3, 1, False), (1, 0, 3, 0, True)]


def test_rounding_gives_equal_values_no_spread_and_no_significant_difference():
    def tenth(seed, gaps):
        return {"x": math.nan if gaps and seed % 2 else 0.1}

    exp = study(tenth, gaps=[False, True], replications=1000)
    assert exp.summary()[["x", "x_hw"]].tolist() == [(0.1, 0)] * 2
    assert exp.compare("x")[["difference", "significant"]].tolist() == [(0, False)]


@pytest.mark.parametrize("seeding", ["common", "independent"])
def test_comparing_points_with_unequal_replications(seeding):
    def spread(seed, sigma):
        return {"x": random.normal(0, sigma)}

    exp = cimba.experiment(spread, sigma=[2, 1, 3], seeding=seeding, seed=1)
    counts = exp.run_to_precision("x", absolute=0.3, workers=1)["replications"]
    assert counts[1] < counts[0] < counts[2]
    base = exp["x"][exp["sigma"] == 2]
    for row in exp.compare("x"):
        own = exp["x"][exp["sigma"] == row["sigma"]]
        if seeding == "common":
            test = stats.ttest_rel(own[: len(base)], base[: len(own)])
        else:
            test = stats.ttest_ind(own, base, equal_var=False)
        interval = row["difference"] + np.array([-1, 1]) * row["difference_hw"]
        assert interval == pytest.approx(tuple(test.confidence_interval(0.975)))


def test_what_was_read_is_the_readers_own_and_follows_a_new_run():
    exp = study(mean=[2, 1], replications=2)
    exp["mean"].sort()
    assert exp["mean"].tolist() == [2, 2, 1, 1]
    assert len(exp.results.x) == len(exp["seed"]) == 4
    exp.run_to_precision("x", absolute=1, workers=1)
    assert len(exp.results.x) == len(exp["seed"]) == len(exp) >= 20


def test_a_partial_baseline_compares_like_with_like():
    exp = study(lambda seed, a, b: {"x": a * b}, a=[1, 2, 3], b=[10, 100], replications=2)
    table = exp.compare("x", {"a": 2})
    assert table[["a", "b", "difference"]].tolist() == [
        (1, 10, -10),
        (1, 100, -100),
        (3, 10, 10),
        (3, 100, 100),
    ]


def test_a_baseline_by_name_or_by_a_rounded_value():
    exp = study(scenarios={"old": {}, "new": {"mean": 3}}, spread=0, replications=2)
    assert exp.compare("x", "new")[["scenario", "difference"]].tolist() == [("old", -3)]
    exp = study(mean=np.arange(4) * 0.1, spread=0, replications=2)
    assert exp.compare("x", {"mean": 0.3})["difference"] == pytest.approx([-0.3, -0.2, -0.1])


@pytest.mark.parametrize(
    ("baseline", "error", "message"),
    [
        (1, TypeError, "{'mean': 1}"),
        ({"maen": 1}, KeyError, "did you mean"),
        ({"mean": 7}, ValueError, "no design point has mean=7; the choices are 0, 1"),
        ({}, ValueError, "nothing to compare"),
        ("x", TypeError, "give a list"),
    ],
)
def test_bad_baselines(baseline, error, message):
    exp = study(scenarios=[{"mean": 0, "spread": [1, 2]}, {"mean": 1, "spread": 3}])
    with pytest.raises(error, match=message):
        exp.compare("x", baseline)


def test_each_point_gets_the_replications_that_it_needs(capsys):
    exp = cimba.experiment(normal, spread=[0.01, 1, 50], seed=1)
    outcome = exp.run_to_precision("x", absolute=0.2, max_replications=500, workers=1)
    assert outcome["precise"].tolist() == [True, True, False]
    assert outcome["x_hw"][1] <= 0.2 < outcome["x_hw"][2]
    low, middle, high = outcome["replications"]
    assert (low, high) == (75, 500) and 60 < middle < 250
    assert len(exp) == low + middle + high
    assert "fell short" in capsys.readouterr().err
    fixed = study(spread=[0.01, 1, 50], replications=500)
    assert np.array_equal(exp["x"][exp["spread"] == 1], fixed["x"][500 : 500 + middle])
    assert exp.rerun(-1) == {"x": exp["x"][-1]}
    exp.run(1)
    assert len(exp) == 3


def test_precision_by_output_is_the_same_on_any_workers():
    outcomes = []
    for workers in (1, 2):
        exp = Line().experiment(load=[0.3, 0.6], duration=200, seed=1, seeding="common")
        goal = {"relative": {"length": 0.1}, "absolute": {"noise": 0.5}}
        outcome = exp.run_to_precision(**goal, workers=workers)
        assert (outcome["length_hw"] <= 0.1 * outcome["length"]).all()
        assert (outcome["noise_hw"] <= 0.5).all()
        assert exp.compare("length")["difference_n"] == outcome["replications"].min()
        outcomes.append(exp.trials.tobytes())
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    ("draw", "goal", "least"),
    [
        (lambda: random.normal(1, 1), {"absolute": 0.2}, 0.935),
        (lambda: random.normal(1, 1), {"absolute": 0.45}, 0.91),
        (random.exponential, {"relative": 0.15}, 0.925),
    ],
)
def test_intervals_that_were_run_to_a_precision_cover_the_mean(draw, goal, least):
    exp = cimba.experiment(lambda seed, copy: {"x": draw()}, copy=range(1000 * SCALE), seed=1)
    outcome = exp.run_to_precision("x", **goal, workers=1)
    assert outcome["precise"].all()
    assert least < np.mean(abs(outcome["x"] - 1) <= outcome["x_hw"]) < 0.975


def test_a_point_whose_trials_all_fail_falls_short_at_once():
    exp = cimba.experiment(normal, spread=[0.1, -1], seed=1)
    outcome = exp.run_to_precision("x", absolute=1, workers=1)
    assert outcome[["replications", "precise"]].tolist() == [(75, True), (75, False)]


@pytest.mark.parametrize(
    ("outputs", "goal", "error", "message"),
    [
        ((), {"absolute": 1}, TypeError, "name the outputs"),
        (("x",), {}, TypeError, "absolute= or relative="),
        (("x",), {"relative": -1}, ValueError, "relative"),
        (("x",), {"absolute": 1, "min_replications": 1}, ValueError, "min_replications"),
        (("x",), {"absolute": 1, "max_replications": 2}, ValueError, "max_replications"),
        (("y",), {"absolute": 1}, KeyError, "'y'"),
    ],
)
def test_bad_precisions(outputs, goal, error, message):
    with pytest.raises(error, match=message):
        cimba.experiment(normal, replications=3).run_to_precision(*outputs, **goal, workers=1)


def test_added_trials_never_reuse_another_trials_trace():
    class Replay(sim.Model):
        demand: sim.Trace
        total: sim.Output

    exp = Replay().experiment(duration=1, replications=2, demand=[[1], [2]])
    with pytest.raises(ValueError, match="demand has a row for each planned trial"):
        exp.run_to_precision("total", absolute=1)


@pytest.mark.parametrize(
    ("draw", "mean", "goal"),
    [
        (lambda: int(random.bernoulli(0.05)), 0.05, {"absolute": 0.1}),
        (lambda: random.lognormal(0, 1), math.exp(0.5), {"relative": 0.5}),
    ],
)
def test_rare_and_skewed_outputs_are_covered_too(draw, mean, goal):
    exp = cimba.experiment(lambda seed, copy: {"x": draw()}, copy=range(150 * SCALE), seed=1)
    outcome = exp.run_to_precision("x", **goal, workers=1)
    assert np.mean(abs(outcome["x"] - mean) <= outcome["x_hw"]) >= 0.9


def test_no_spread_is_no_evidence():
    exp = cimba.experiment(lambda seed: {"lost": 0}, seed=1)
    outcome = exp.run_to_precision("lost", absolute=1, max_replications=300, workers=1)
    assert outcome[["replications", "precise"]].tolist() == [(300, False)]


def test_several_outputs_are_compared_together():
    exp = study(
        lambda seed, k: {"x": random.normal(k, 1), "y": random.normal(0, 1)},
        k=[0, 1, 2],
        replications=9,
    )
    both = exp.compare(["x", "y"], confidence=0.9)
    assert both[["output", "k"]].tolist() == [("x", 1), ("x", 2), ("y", 1), ("y", 2)]
    for name, rows in ("x", both[:2]), ("y", both[2:]):
        alone = exp.compare(name, confidence=0.95)
        assert rows["difference"].tolist() == alone["difference"].tolist()
        assert rows["difference_hw"] == pytest.approx(alone["difference_hw"])


def test_a_scenario_that_overrides_a_sweep_is_compared_with_each_baseline():
    scenarios = {"today": {}, "low": {"mean": 5}, "same": {"mean": 8}}
    table = study(scenarios=scenarios, mean=[7, 8], spread=0, replications=2).compare("x", "today")
    assert table[["scenario", "baseline_mean", "difference"]].tolist() == [
        ("low", 7, -2),
        ("low", 8, -3),
        ("same", 8, 0),
    ]
