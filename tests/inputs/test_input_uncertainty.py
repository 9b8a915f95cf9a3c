"""`input_uncertainty`, against the known error of a sample's mean."""

import pickle
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
from harness import SCALE, run, run_function, run_script
from pytest import approx

import cimba
import cimba.random as random
import cimba.sim as sim
from cimba import inputs

pytestmark = pytest.mark.filterwarnings("ignore::cimba.inputs.FitWarning")
FEW, MANY = (np.random.default_rng(1).exponential(2, size) for size in (40, 640))
REPAIR = inputs.Empirical(FEW)
TABLE = {"lathe": [REPAIR.truncated(0, 1000)]}
QUICK = {"resamples": 40, "replications": 2, "workers": 1}


def error_of(data):
    return 1.96 * data.std() / len(data) ** 0.5


def width(result):
    return (result.intervals["high"] - result.intervals["low"]) / 2


def average(distribution, stream=None, count=50):
    return sum([distribution.sample(stream) for _ in range(count)]) / count


def test_the_interval_and_the_shares_are_those_of_theory():
    def total(seed, scarce, ample, noise):
        return {"total": scarce.mean() + 2 * ample.mean() + random.normal(0, noise)}

    fitted = {"scarce": REPAIR, "ample": inputs.Empirical(MANY)}
    exp = run_function(total, **fitted, noise=[0, 2], replications=40)
    result = exp.input_uncertainty(resamples=400, workers=1)
    usual = exp.summary()
    parts = np.array([[error_of(FEW), 2 * error_of(MANY), each] for each in usual["total_hw"]]) ** 2
    assert width(result) == approx(parts.sum(axis=1) ** 0.5, rel=0.12)
    assert result.intervals["mean"].tolist() == usual["total"].tolist()
    assert result.intervals["needs_data"].tolist() == ["scarce"] * 2
    shares = result.shares.to_pandas().pivot(index="noise", columns="source", values="share")
    expected = parts / parts.sum(axis=1, keepdims=True)
    assert shares[["scarce", "ample", "(replications)"]].to_numpy() == approx(expected, abs=0.08)
    assert set(result.shares["observations"]) == {40, 640}
    assert "<table" in result._repr_html_()


def test_coverage():
    def mean(seed, service):
        return {"mean": average(service)}

    rng, usual, whole = np.random.default_rng(1), [], []
    for seed in range(40 * SCALE):
        service = inputs.fit(rng.exponential(2, 50), families="exponential")
        exp = run_function(mean, service=service, replications=100, seed=seed)
        (row,) = exp.input_uncertainty(**QUICK).intervals
        usual.append(abs(row["mean"] - 2) <= row["mean_hw"])
        whole.append(row["low"] <= 2 <= row["high"])
    assert np.mean(usual) < 0.4 and np.mean(whole) >= 0.85


def test_with_ample_data_it_is_the_usual_interval():
    ample = inputs.Empirical(np.arange(20_000) % 10)
    exp = run_function(lambda seed: {"draw": ample()}, replications=10)
    assert width(exp.input_uncertainty(workers=1)) == approx(exp.summary()["draw_hw"], rel=0.2)


class Machine(sim.Model):
    result: sim.Output

    @sim.collect
    def measure(self):
        self.result = average(self.repair)


class AsParam(Machine):
    repair: sim.Param = REPAIR


class AsAttribute(Machine):
    repair = REPAIR


class AsArgument(Machine):
    def __init__(self, repair):
        self.repair = repair


class AsGlobal(Machine):
    def __init__(self):
        self.repair = TABLE["lathe"][0]


class InAMixture(Machine):
    def __init__(self):
        self.repair = inputs.Mixture([REPAIR, 5], [1, 0])


class FittedInside(Machine):
    def __init__(self):
        self.repair = inputs.Empirical(FEW)


class ReadInside(Machine):
    def __init__(self):
        self.repair = inputs.Choice(Counter(REPAIR.quantile((np.arange(40) + 0.5) / 40)))


@cache
def cached():
    return inputs.Empirical(FEW)


class FromACache(Machine):
    def __init__(self):
        self.repair = cached()


@pytest.fixture(scope="module")
def as_an_argument():
    return run(AsArgument(REPAIR), replications=20).input_uncertainty(**QUICK).intervals[0]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (AsParam, "repair"),
        (AsAttribute, "AsAttribute.repair"),
        (lambda: AsArgument(repair=REPAIR), "repair"),
        (AsGlobal, "REPAIR"),
        (InAMixture, "REPAIR"),
        (ReadInside, "REPAIR"),
        (FittedInside, "REPAIR"),
        (FromACache, "REPAIR"),
    ],
)
def test_where_the_model_keeps_an_input_does_not_matter(model, name, as_an_argument):
    exp = run(model(), replications=20)
    (row,) = exp.input_uncertainty(**QUICK).intervals
    assert (row["low"], row["high"]) == approx((as_an_argument["low"], as_an_argument["high"]))
    assert (row["high"] - row["low"]) / 2 == approx(error_of(FEW), rel=0.35)
    assert row["needs_data"] == name
    assert "an input from 40 observations" in exp.summary().caption


def test_a_declaration_and_a_profile_are_refitted_in_workers_too():
    times = np.random.default_rng(1).uniform(0, 48, 100)
    profile = sim.RateProfile.from_timestamps(times, period=24, step=12)

    class Line(sim.Model):
        machine: sim.Resource = sim.breakdowns(time_to_failure=2, repair=REPAIR)
        jobs: sim.State

        @sim.process
        def arrivals(self):
            while True:
                yield sim.hold(profile.gap())
                self.jobs += 1

        @sim.collect
        def measure(self):
            return {"up": self.machine.availability(), "rate": self.jobs / self.duration_s}

    exp = run(Line, duration=960, replications=10)
    result = exp.input_uncertainty(resamples=80, replications=2, workers=2)
    assert str(result) == str(exp.input_uncertainty(resamples=80, replications=2, workers=1))
    slope = 2 / (2 + FEW.mean()) ** 2
    assert width(result) == approx([slope * error_of(FEW), 1.96 * 10 / 48], rel=0.3)
    assert result.intervals["needs_data"].tolist() == ["REPAIR", "profile"]


def test_inputs_are_named_as_well_as_they_can_be():
    table = {"lathe": [inputs.Empirical([1, 2]).truncated(0, 9)]}

    def total(seed):
        inside = inputs.Empirical(pd.Series([3, 4], name="setup")), inputs.Empirical([5, 6])
        return {"total": table["lathe"][0]() + inside[0]() + inside[1]()}

    given = run(AsArgument(repair=inputs.Mixture([table["lathe"][0]], [1])), replications=2)
    assert given.input_uncertainty(**QUICK).shares["source"].tolist().count("repair") == 1
    sources = run_function(total, replications=2).input_uncertainty(**QUICK).shares["source"]
    assert set(sources) == {
        "table[lathe][0]",
        "setup",
        "inputs.Empirical([5, 6])",
        "(replications)",
    }


def test_a_fit_is_refitted_and_then_is_itself_again():
    fit = inputs.fit(FEW)
    exp = run_function(lambda seed: {"mean": fit.mean()}, replications=2)
    assert width(exp.input_uncertainty(workers=1, replications=2)) == approx(error_of(FEW), rel=0.2)
    assert exp["mean"][0] == fit.mean() == exp.rerun(0)["mean"]


def test_a_parameter_may_have_the_name_of_a_column():
    exp = run_function(lambda seed, low: {"time": low * REPAIR.mean()}, low=[1, 3], replications=2)
    intervals = exp.input_uncertainty(**QUICK).intervals
    assert intervals["param_low"].tolist() == [1, 3]
    assert intervals["low"][1] == approx(3 * intervals["low"][0])


def test_items_of_a_collection_have_a_row_each():
    class Station(sim.Component):
        factor: sim.Param = 1
        time: sim.Output

        @sim.collect
        def measure(self, env):
            self.time = self.factor * REPAIR.mean()

    class Plant(sim.Model):
        stations: list[Station] = [Station(), Station(factor=3)]

    result = run(Plant, replications=2).input_uncertainty("stations__time", **QUICK)
    assert result.intervals["output"].tolist() == ["stations__time[0]", "stations__time[1]"]
    assert width(result)[1] == approx(3 * width(result)[0])


def test_a_saved_study_keeps_its_caption_and_can_be_asked(tmp_path):
    exp = run(AsParam, replications=5)
    exp.save(tmp_path / "study")
    for twin in cimba.load(tmp_path / "study"), pickle.loads(pickle.dumps(exp)):
        assert "input_uncertainty()" in twin.summary().caption
        assert str(twin.input_uncertainty(**QUICK)) == str(exp.input_uncertainty(**QUICK))


def test_spawned_workers_refit_a_scripts_globals(tmp_path):
    script = """
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        import cimba

        SERVICE = cimba.inputs.Empirical(range(30))

        if __name__ == "__main__":
            exp = cimba.experiment(lambda seed: {"time": SERVICE()}, replications=99, seed=1)
            exp.run(1)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                there = exp.input_uncertainty(executor=pool, resamples=40)
            print(str(there) == str(exp.input_uncertainty(workers=1, resamples=40)))
    """
    assert run_script(tmp_path, script)[0] == "True\n"


def own_data(seed):
    return {"forecast": inputs.Empirical([random.normal() for _ in range(5)]).mean()}


@pytest.mark.parametrize(
    "function", [lambda seed: {"time": inputs.exponential(2).sample()}, own_data]
)
def test_inputs_that_rest_on_no_data_of_the_users(function):
    exp = run_function(function, replications=3)
    assert exp.summary().caption == "Means with 95% intervals."
    with pytest.raises(ValueError, match="no trial used an input from"):
        exp.input_uncertainty()


def test_it_refuses_what_would_mislead():
    limit = [FEW.mean() * 1.01]

    def fragile(seed, rate=1):
        assert REPAIR.mean() < limit[0]
        return {"time": REPAIR()}

    exp = cimba.experiment(fragile, rate=1, replications=3)
    with pytest.raises(RuntimeError, match=r"call run\(\) first"):
        exp.input_uncertainty()
    exp.run(1)
    with pytest.raises(RuntimeError, match="trials failed with refitted inputs"):
        exp.input_uncertainty(**QUICK)
    with pytest.raises(KeyError, match="time"):
        exp.input_uncertainty("tme")
    with pytest.raises(ValueError, match="rate is no result"):
        exp.input_uncertainty("rate")
    with pytest.raises(ValueError, match="resamples must be at least 199"):
        exp.input_uncertainty(resamples=100, confidence=0.99)
    limit[0] = 99
    with pytest.raises(RuntimeError, match="the model has changed"):
        exp.input_uncertainty()
