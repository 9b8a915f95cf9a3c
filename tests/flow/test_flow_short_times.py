"""Times that are tiny, 0 or negative, and loops that take no time."""

import pytest
from flow_tools import records_of

from cimba import flow


def constant(value):
    return {"dist": "constant", "value": value}


def line(gap, service, **keys):
    app = flow.SimulationContext("S", random_seed=1).add_resource("r").add_service("s", **service)
    app.add_arrival("a", spawn="t", **gap).task("s", "r", name="t", **keys)(lambda instance: {})
    return app


def test_microseconds_give_the_figures_of_seconds_to_scale():
    def run(unit):
        app = line({"dist": "exponential", "rate": 0.05 / unit}, constant(2 * unit))
        return app.run(20_000 * unit), [each["sim_ts"] for each in records_of(app, 500 * unit)]

    (small, small_times), (large, large_times) = run(1e-6), run(1)
    assert small.resources["r"] == pytest.approx(large.resources["r"])
    assert small.resources["r"]["utilisation"] == pytest.approx(0.1, abs=0.01)
    assert small.tasks["t"]["wait_mean"] == pytest.approx(large.tasks["t"]["wait_mean"] * 1e-6)
    assert [at * 1e6 for at in small_times] == pytest.approx(large_times, abs=0.001)


def test_some_gaps_and_all_services_may_be_zero():
    summary = line({"dist": "empirical", "values": [0, 1]}, constant(0)).run(2000)
    assert summary.tasks["t"]["finished"] == pytest.approx(4000, rel=0.05)
    assert (summary.tasks["t"]["time_mean"], summary.resources["r"]["busy_mean"]) == (0, 0)


def test_negative_draws_count_as_zero_and_a_warning_gives_the_true_mean(caplog):
    app = line(constant(10), {"dist": "normal", "mean": 1, "std": 1})
    app.add_step(5, "S.service.s.std", 0.1).add_step(6, "S.service.s.std", 2).run(1)
    assert app.run(100_000).tasks["t"]["time_mean"] == pytest.approx(1.396, rel=0.03)
    first, second = caplog.messages
    assert first.startswith(f"{__file__}:")
    assert "services.s: warning: 15.9% " in first
    assert "its mean is 1.083 s, not 1 s" in first
    assert "scenario.1: warning: 30.9% " in second
    assert "its mean is 1.396 s" in second


def test_a_process_that_widens_a_normal_is_warned_once(caplog):
    def widen(context):
        for std in 1, 2:
            context.env.registry.update("S.service.s.std", std)
            yield context.env.timeout(1)

    line(constant(10), {"dist": "normal", "mean": 1}).add_process(widen).run(5)
    assert [each[:31] for each in caplog.messages] == ["S.service.s.std: warning: 15.9%"]


def test_the_low_level_warns_and_refuses_too(caplog):
    registry = flow.DynamicRealtimeEnvironment().registry
    gaps = {"a": flow.DistributionConfig(dist="normal", mean=0, std=1)}
    registry.register_sim_parameter(flow.SimParameter(sim_id="S", arrival=gaps))
    assert caplog.messages[0].startswith("S.arrival.a: warning: 50.0% ")
    with pytest.raises(ValueError, match="every gap would be 0"):
        registry.update("S.arrival.a.std", 0)
    assert registry.get_config("S.arrival.a").std == 1


def broken(time_to_failure, repair):
    app = line(constant(1), constant(1))
    return app.add_breakdown("r", constant(time_to_failure), constant(repair))


def test_a_resource_may_fail_at_once_or_be_repaired_at_once():
    assert broken(0, 1).run(5).resources["r"]["availability"] == 0
    assert broken(1, 0).run(5).resources["r"]["availability"] == 1


@pytest.mark.parametrize(
    ("app", "cause"),
    [
        (broken(1, 1).add_step(9, "S.arrival.a.value", 0), "scenario.0: .* every gap"),
        (broken(0, 1).add_step(9, "S.breakdown.r.repair.value", 0), "scenario.0: .* always be 0"),
        (line(constant(1), constant(0), next="t"), "tasks.t.next: .* endless loop"),
    ],
)
def test_a_certain_standstill_is_refused_before_the_run(app, cause):
    with pytest.raises(flow.BlueprintError, match=cause):
        app.run(5)


def test_a_loop_runs_if_the_scenario_gives_it_time_or_it_has_a_way_out():
    timed = line(constant(3), constant(0), next="t").add_step(0, "S.service.s.value", 1)
    assert timed.run(5.5).tasks["t"]["finished"] == 2
    assert line(constant(3), constant(0), next="t", balk="t > 0").run(5).tasks["t"]["balked"] == 1


AGAIN = {"when": [{"condition": "t > 0", "task": "t"}]}


@pytest.mark.parametrize(
    ("app", "cause"),
    [
        (line(constant(1e-300), constant(0)), "arrivals.a has had 100,000 arrivals"),
        (line({"dist": "gamma", "shape": 1e-20, "scale": 1}, constant(0)), "100,000 arrivals"),
        (line(constant(1), constant(0), next=AGAIN), "tasks.t: a-1 has had 100,000 tasks"),
        (broken(1e-300, 0), "S.breakdown.r has had 100,000 failures"),
        (broken(1, 1).with_stats(interval=1e-300), "stats has had 100,000 reports"),
    ],
)
def test_any_other_standstill_stops_the_run(app, cause):
    with pytest.raises(ValueError, match=cause):
        app.run(5)


def test_a_long_loop_that_takes_time_goes_on():
    app = line(constant(1), constant(1e-6), next="t")
    assert app.run(1.25).tasks["t"]["finished"] == pytest.approx(250_000, abs=1)


def test_a_service_that_the_clock_swallows_stops_the_run_but_a_tiny_draw_does_not():
    with pytest.raises(ValueError, match=r"times.py:\d+: services.s: .* swallows a time of 1e-09"):
        line(constant(1e9), constant(1e-9)).run(1e10)
    skewed = line(constant(1e9), {"dist": "gamma", "shape": 0.01, "scale": 100})
    assert skewed.run(1e11).tasks["t"]["finished"] == 99
