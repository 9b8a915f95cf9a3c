"""Which trials an experiment has, and their seeds."""

import numpy as np
import pandas as pd
import pytest
from harness import Notes, run, run_function
from studies import Line, everything

import cimba
import cimba.random as random
import cimba.sim as sim


class Echo(sim.Model):
    first: sim.Param
    second: sim.Param = 10
    total: sim.Output
    draw: sim.Output
    calls: sim.State

    @sim.collect
    def measure(self):
        self.total = self.first + self.second
        self.draw = random.uniform()
        self.calls += 1


class Item(sim.Component):
    size: sim.Param = 1
    double: sim.Output
    samples: sim.Dataset

    @sim.collect
    def measure(self, env):
        self.double = 2 * self.size + random.uniform()
        self.samples.add(self.size)
        self.samples.capture()


class Shelf(sim.Model):
    items: list[Item] = [Item(), Item()]


def test_sequences_cross_in_declaration_order_with_replications_innermost():
    exp = run(Echo, second=[10, 20], first=np.array([1, 2]), replications=2)
    assert exp["first"].tolist() == [1, 1, 1, 1, 2, 2, 2, 2]
    assert exp["second"].tolist() == [10, 10, 20, 20] * 2
    assert exp["total"].tolist() == (exp["first"] + exp["second"]).tolist()
    assert (len(exp), exp.replications, exp.swept) == (8, 2, ("first", "second"))
    assert exp.trials.dtype.names == ("first", "second", "seed", "total", "draw", "calls")


def test_parameters_keep_their_types():
    seen = Notes()

    class Untyped(sim.Model):
        value: sim.Param

        @sim.collect
        def note(self):
            seen.append(self.value)

    values = [3, 2.5, "fifo", max, None, {"a": 1}, 2**70, ()]
    assert run(Untyped, value=values)["value"].tolist() == seen == values
    assert list(map(type, seen)) == list(map(type, values))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"frist": 1}, TypeError, "did you mean 'first'"),
        ({"first": []}, ValueError, "no values"),
        ({"first": {1, 2}}, TypeError, "order"),
        ({"first": pd.DataFrame({"a": [1]})}, TypeError, "scenarios="),
        ({"duration": None, "cooldown": 1}, ValueError, "cooldown"),
        ({"start_time": "noon"}, TypeError, "start_time"),
        ({"replications": 0}, ValueError, "replications"),
        ({"replications": 2.5}, (TypeError, ValueError), "replications"),
        ({"seed": -1}, ValueError, "seed"),
        ({"seed": 1.5}, TypeError, "seed"),
        ({"seeding": "shared"}, ValueError, "'common'"),
        ({"scenarios": []}, ValueError, "empty"),
        ({"scenarios": {"first": 1}}, TypeError, "must map"),
        ({"scenarios": 3}, TypeError, "must map"),
        ({"scenarios": [{"third": 1}]}, TypeError, "third"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        Echo().experiment(**{"duration": 1, "first": 1, **arguments})


def test_dates_and_a_dicts_values_as_levels():
    days = np.array(["2030-01-01", "2030-01-02"], "datetime64[ns]")
    exp = cimba.experiment(lambda seed, day, n: {}, day=days, n={"a": 1, "b": 2}.values())
    assert exp["n"].tolist() == [1, 2, 1, 2]
    assert [str(day)[:10] for day in exp["day"][::2]] == ["2030-01-01", "2030-01-02"]


def test_duration_and_parameters_without_defaults_are_required():
    with pytest.raises(TypeError, match="duration"):
        Echo().experiment(first=1)
    with pytest.raises(TypeError, match="first"):
        Echo().experiment(duration=1)


@pytest.mark.parametrize(
    "name",
    [
        "duration",
        "warmup",
        "cooldown",
        "start_time",
        "seed",
        "replications",
        "seeding",
        "scenarios",
    ],
)
def test_a_field_may_not_have_an_arguments_name(name):
    with pytest.raises(sim.ModelError, match=name):
        type("Clash", (sim.Model,), {"__annotations__": {name: sim.Param}})


def test_adding_replications_keeps_the_earlier_ones():
    few, many = (run(Echo, first=[1, 2], replications=count) for count in (3, 50))
    assert np.array_equal(few["draw"].reshape(2, 3), many["draw"].reshape(2, 50)[:, :3])
    assert len(set(many["seed"])) == len(set(many["draw"])) == 100
    assert np.array_equal(Echo().trial_seeds(seed=1, replications=50, first=[1, 2]), many["seed"])
    assert not set(many["seed"]) & set(run(Echo, first=[1, 2], replications=50, seed=2)["seed"])


def test_a_drawn_seed_is_kept_and_each_run_starts_afresh():
    exp = run(Echo, first=1, replications=3, seed=None)
    before = exp.trials.tobytes()
    exp.run(1)
    assert exp["calls"].tolist() == [1, 1, 1]
    assert exp.trials.tobytes() == before
    assert run(Echo, first=1, replications=3, seed=exp.seed).trials.tobytes() == before
    assert run(Echo, first=1, seed=None).seed != exp.seed


def test_common_seeding_repeats_each_replication_at_every_point():
    exp = run(Echo, first=[1, 2, 3], replications=4, seeding="common")
    draws = exp["draw"].reshape(3, 4)
    assert (draws == draws[0]).all() and len(set(draws[0])) == 4
    seeds = Echo().trial_seeds(seed=1, replications=4, first=[1, 2, 3], seeding="common")
    assert np.array_equal(seeds, exp["seed"])


ROWS = [{"first": 1, "second": 5}, {"first": 2}]


@pytest.mark.parametrize("form", [list, iter, pd.DataFrame])
def test_scenarios_are_not_crossed_and_fall_back_on_defaults(form):
    exp = run(Echo, scenarios=form(ROWS), replications=2)
    assert exp["total"].tolist() == [6, 6, 12, 12]
    assert exp["first"].dtype.kind == "i"
    assert exp.swept == ("first", "second")


@pytest.mark.parametrize(
    "scenarios", [{"old": ROWS[0], "new": ROWS[1]}, pd.DataFrame(ROWS, index=["old", "new"])]
)
def test_named_scenarios_override_keywords_and_cross_with_their_sweeps(scenarios):
    exp = run(Echo, scenarios=scenarios, first=99, second=iter([20, 30]))
    assert exp["scenario"].tolist() == ["old", "new", "new"]
    assert exp["total"].tolist() == [6, 22, 32]


def test_a_parameter_that_all_scenarios_agree_on_is_not_swept():
    assert run(Echo, scenarios=[{"first": 1}, {"first": 2, "second": 10}]).swept == ("first",)


def test_a_full_list_of_scenarios_is_the_cross():
    rows = [{"load": load, "speed": speed} for load in (0.2, 0.4) for speed in (1, 2)]
    crossed = run(Line, load=[0.2, 0.4], speed=[1, 2], duration=50)
    assert everything(run(Line, scenarios=rows, duration=50)) == everything(crossed)


def test_a_functions_scenarios_fall_back_on_its_defaults():
    exp = cimba.experiment(lambda seed, first, second=7: {"sum": first + second}, scenarios=ROWS)
    exp.run(1)
    assert exp["sum"].tolist() == [6, 9]
    with pytest.raises(TypeError, match="leaves out second"):
        cimba.experiment(lambda seed, **others: {}, scenarios=ROWS)


def test_collections_have_an_axis_of_items_throughout():
    exp = run(Shelf, scenarios=[{}, {"items__size": [3, 5]}], replications=3, seeding="common")
    assert exp["items__size"].tolist() == [[1, 1]] * 3 + [[3, 5]] * 3
    assert exp.summary()["items__double_hw"].shape == (2, 2)
    difference = exp.compare("items__double", {"items__size": [1, 1]})["difference"]
    assert difference == pytest.approx(np.array([[4, 8]]))
    assert exp.dataset("items__samples", 3, index=1).tolist() == [5]
    assert exp.results.items.samples[3][0].tolist() == [3]
    assert "items__double[1]" in str(exp) and "items__double[1]" in exp.to_pandas()
    with pytest.raises(ValueError, match="index="):
        exp.dataset("items__samples")


def test_a_scenario_column_names_the_scenarios_unless_it_is_a_parameter():
    frame = pd.DataFrame({"scenario": ["a", "b"], "load": [0.3, 0.6]})
    for scenarios in frame, frame.to_dict("records"):
        exp = run(Line, scenarios=scenarios, duration=1)
        assert exp.trials[["scenario", "load"]].tolist() == [("a", 0.3), ("b", 0.6)]
    exp = run_function(lambda seed, scenario, load: {"x": ord(scenario)}, scenarios=frame)
    assert exp["x"].tolist() == [97, 98]
    with pytest.raises(ValueError, match="number 1 has none"):
        run(Line, scenarios=[{"scenario": "a"}, {}], duration=1)


def test_a_function_may_return_a_series():
    assert run_function(lambda seed: pd.Series({"wait": 1.5, "n": 2}))["wait"] == 1.5
