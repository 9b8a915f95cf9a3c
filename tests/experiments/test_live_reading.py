"""Between its runs, a live trial's entities tell what they would tell its own processes."""

import pytest

from cimba import random, sim


class Depot(sim.Model):
    is_curious: sim.Param = False
    cranes: sim.Pool = sim.units(["north", "south"])
    gate: sim.Resource
    spare: sim.Pool = 2
    yard: sim.Store
    bell: sim.Condition
    fuel: sim.Queue
    entries: list = []
    views: list = []

    def __init__(self):
        self.urgent = sim.PQueue()

    @sim.process
    def arrivals(self):
        for number in range(99):
            yield sim.hold(random.exponential(1))
            yield self.yard.put(number)
            self.entries.append(self.urgent.put(number, priority=number % 3))
            sim.spawn(self.truck())

    def truck(self):
        yield self.cranes.work(random.exponential(2.5))
        yield self.gate.work(random.exponential(1.5))
        yield self.fuel.get(1)

    @sim.process
    def look(self):
        while self.is_curious:
            yield sim.hold(5)
            self.views.append(view(self))


def view(depot):
    lines = depot.cranes.line, depot.gate.line, depot.spare.line, depot.fuel.get_line
    return [
        [(len(x), x.ages(), x.items(), x.amount(), x.mean_length()) for x in lines],
        [(x.waits().count(), [each.name for each in x.waiters()]) for x in lines],
        [(list(x), x.ages(), len(x), x.get_line.mean_length()) for x in (depot.yard, depot.urgent)],
        (depot.yard.position(1), [depot.urgent.position(x) for x in depot.entries]),
        (list(depot.cranes.holders().values()), depot.spare.capacity_history().mean()),
        [(unit.holder() is None, unit.availability()) for unit in depot.cranes.members()],
    ]


def test_reading_between_runs_equals_reading_inside_and_changes_nothing():
    exp = Depot().experiment(duration=21, is_curious=[False, True], seed=1, seeding="common")
    trial, curious, unread, views = exp.start(0), exp.start(1), exp.start(0), []
    for until in (5, 10, 15, 20):
        trial.run(until), curious.run(until + 1)
        views.append(view(trial.model))
    assert repr(views) == repr(curious.model.views)
    trial.run(), unread.run()
    assert repr(view(trial.model)) == repr(view(unread.model))
    trial.close()
    with pytest.raises(sim.SimulationError, match="no trial is running"):
        list(trial.model.yard)
