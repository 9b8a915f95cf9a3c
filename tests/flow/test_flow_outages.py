"""Repairs and overlapping failures follow the rules of cimba.sim."""

import pytest
from harness import run
from pytest import approx

import cimba.sim as sim
from cimba import flow


def constant(value):
    return {"dist": "constant", "value": value}


def finishing(units):
    app = flow.SimulationContext("S", random_seed=1)
    app.add_resource("r", current_cap=units, max_cap=units)
    app.add_breakdown("r", constant(5.25), constant(2), work="finish")
    app.add_service("s", "constant", value=8).add_arrival("a", "constant", value=1, spawn="t")

    @app.task(service_id="s", resource_id="r")
    def t(instance):
        return {}

    return app


@pytest.mark.parametrize("units", [1, 3])
def test_the_repair_waits_for_the_holders_as_in_sim(units):
    class Twin(sim.Model):
        r: sim.Pool = sim.breakdowns(units, time_to_failure=5.25, repair=2, work="finish")

        @sim.process
        def arrivals(self):
            while True:
                yield sim.hold(1)
                sim.spawn(self.job())

        def job(self):
            yield self.r.work(8)

        @sim.collect
        def measure(self):
            return {"utilisation": self.r.utilization(), "availability": self.r.availability()}

    ours, twin = finishing(units).run(until=1000).resources["r"], run(Twin, duration=1000)
    assert ours["availability"] == approx(twin["availability"][0])
    assert ours["utilisation"] == approx(twin["utilisation"][0])
    assert ours["utilisation"] == approx(0.8, abs=0.005)
    assert ours["downtime"] == approx(1000 * (1 - ours["availability"]))


def test_each_failure_needs_its_own_repair():
    env = flow.DynamicRealtimeEnvironment(factor=0)
    resources = {"r": flow.CapacityConfig(current_cap=1, max_cap=1)}
    env.registry.register_sim_parameter(flow.SimParameter(sim_id="S", resources=resources))
    resource = flow.DynamicResource(env, "S", "r")

    def outage(start, length):
        yield env.timeout(start)
        resource.fail()
        yield env.timeout(length)
        resource.repair()

    resource.repair()  # which is not kept for later
    env.process(outage(10, 5))
    env.process(outage(12, 48))
    env.run(100)
    assert env.stats.summary().resources["r"]["availability"] == 0.5


@pytest.mark.parametrize(("start", "end", "downtime"), [(6, 7, 4), (4, 12, 8)])
def test_a_breakdown_and_a_failure_by_hand_are_separate_causes(start, end, downtime):
    def outage(context):
        yield context.env.timeout(start)
        context.get_resource("r").fail()
        yield context.env.timeout(end - start)
        context.get_resource("r").repair()
        context.get_resource("r").repair()

    app = flow.SimulationContext("S").add_resource("r").add_breakdown("r", constant(5), constant(4))
    app.add_process(outage)
    assert app.run(until=13).resources["r"]["downtime"] == downtime
