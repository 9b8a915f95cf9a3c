"""Entities and components in lists and dicts, however they are made, and how results name them."""

import enum
import math
from collections import defaultdict

import numpy as np
import pytest
from harness import Notes, failure, run
from matplotlib.figure import Figure

import cimba.random as random
import cimba.sim as sim


class Wing(enum.Enum):
    EAST = 1
    WEST = 2


class Hospital(sim.Model):
    west: sim.Param = 3
    wards: dict[str, sim.Pool] = {"east": 20, "west": sim.capacity("west"), "annex": 0}
    by_hour: list[sim.Dataset] = sim.count(4)
    admitted: dict[Wing, sim.Counter] = list(Wing)

    @sim.process
    def admit(self):
        for hour in range(4):
            self.by_hour[hour].add(hour)
            self.admitted[Wing.WEST].add()
        yield self.wards["west"].work(5)

    @sim.collect
    def measure(self):
        for each in (*self.by_hour, *(ward.history() for ward in self.wards.values())):
            each.capture()
        return {f"{name} beds": ward.capacity() for name, ward in self.wards.items()}


def test_declared_collections_of_entities():
    exp = run(Hospital, west=[3, 4], duration=10, event_log=True)
    assert [exp[f"{name} beds"].tolist() for name in ("east", "west", "annex")] == [
        [20, 20],
        [3, 4],
        [0, 0],
    ]
    assert exp.dataset("by_hour", index=2).tolist() == [2]
    assert exp.history("wards", index="west")[1:, :2].tolist() == [[0, 1], [5, 0], [10, 0]]
    assert exp.item_keys("admitted") == ("EAST", "WEST")
    assert exp["admitted"].tolist() == [[0, 4], [0, 4]]
    assert "admitted[WEST]" in str(exp)
    assert "wards[west]" in exp.event_log()["entity"]
    axes = exp.plot_history("wards", index="west", ax=Figure().subplots())
    assert axes.get_ylabel() == "wards[west]"


class Agv(sim.Component):
    speed: sim.Param = 1.0
    trips: sim.State
    battery: sim.Queue = 5

    @sim.process
    def drive(self, env):
        while True:
            yield sim.hold(1 / self.speed)
            self.trips += 1


class Counted(sim.Model):
    n: sim.Param = 2
    fleet: list[Agv] = sim.count("n")


class Built(sim.Model):
    n: sim.Param = 2

    def __init__(self):
        self.fleet = [Agv() for _ in range(self.n)]


@pytest.mark.parametrize("cls", [Counted, Built])
def test_the_number_of_components_can_be_swept(cls):
    exp = run(cls, n=[0, 1, 3], fleet__speed=[[1.0], [2.0]], duration=4.25)
    trips = exp["fleet__trips"]
    assert np.nansum(trips, axis=1).tolist() == [0, 0, 4, 8, 12, 24]
    assert np.isnan(trips).sum(axis=1).tolist() == [3, 3, 2, 2, 0, 0]
    assert "fleet__trips[2]" in exp.to_pandas()


def test_components_go_by_any_hashable_key():
    class Network(sim.Model):
        def __init__(self):
            self.links = {(1, 2): Agv(), Wing.EAST: Agv(speed=2.0), "spare": Agv(speed=0.5)}

    exp = run(Network, links__speed={Wing.EAST: 3.0}, duration=4.1, event_log=True)
    frame = exp.to_pandas()
    trips = [frame[f"links__trips[{key}]"][0] for key in ("1, 2", "EAST", "spare")]
    assert trips == [4, 12, 2]
    assert "links__drive[spare]" in exp.event_log()["process"]


def test_what_a_process_makes_runs_and_has_statistics():
    class Growing(sim.Model):
        busy: sim.Output

        def __init__(self):
            self.fleet, self.docks = [], {}

        @sim.process
        def grow(self):
            for name in "ab":
                yield sim.hold(2)
                self.fleet.append(Agv())
                self.docks[name] = sim.Pool(2)
            yield self.docks["a"].work(2)

        @sim.collect
        def measure(self):
            self.busy = self.docks["a"].utilization()
            self.docks["b"].history().capture()

    exp = run(Growing, duration=10.5, event_log=True)
    assert exp["fleet__trips"].tolist() == [[8, 6]]
    assert exp["busy"] == pytest.approx(2 / (2 * 8.5))
    assert exp.history("docks", index="b")[0, 0] == 4
    assert "docks[a]" in exp.event_log()["entity"]


def test_a_component_in_a_plain_object_runs():
    class Yard:
        def __init__(self):
            self.parked = {Agv(), Agv()}

    class Site(sim.Model):
        trips: sim.Output

        def __init__(self):
            self.yard = Yard()

        @sim.collect
        def measure(self):
            self.trips = sum(each.trips for each in self.yard.parked)

    assert run(Site, duration=3.5)["trips"] == 6


def test_a_set_of_components_or_entities_has_one_order():
    orders = Notes()

    class Site(sim.Model):
        def __init__(self):
            self.things = [make() for _ in range(20) for make in (Agv, sim.Pool)]

        @sim.collect
        def measure(self):
            orders.append([self.things.index(each) for each in set(self.things)])

    run(Site, duration=1, replications=4)
    assert orders == orders[:1] * 4


class Feeder(sim.Component):
    out: sim.Store


class Press(sim.Component):
    inbox: sim.Store = 2
    tool: sim.Resource = sim.breakdowns(time_to_failure=3, repair=1)


class Packer(sim.Component):
    inbox: sim.Store = 4
    tool: sim.Resource


def test_wiring_keeps_what_either_side_declares():
    class Line(sim.Model):
        feeder: Feeder = Feeder()
        packer: Packer = Packer()
        press: Press = Press(inbox=feeder.out, tool=packer.tool)

        @sim.collect
        def measure(self):
            return {"room": self.feeder.out.capacity(), "up": self.packer.tool.availability()}

    class Built(Line):
        def __init__(self):
            self.feeder, self.packer, self.press = Feeder(), Packer(), Press()
            self.feeder.out, self.packer.tool = self.press.inbox, self.press.tool

    for cls in Line, Built:
        exp = run(cls, duration=40)
        assert (exp["room"], exp["up"]) == (2, 0.75)


def test_wiring_refuses_two_capacities_that_conflict():
    class Line(sim.Model):
        packer: Packer = Packer()
        press: Press = Press(inbox=packer.inbox)

    with pytest.raises(sim.ModelError, match=r"Press\.inbox .* Packer\.inbox .* capacity"):
        run(Line, duration=1)


def test_a_counter_counts_in_the_window_and_is_a_result():
    class Department(sim.Model):
        beds: sim.Param = 0
        ward: sim.Pool = sim.capacity("beds")
        arrived: sim.Counter
        hourly: sim.Output

        @sim.process
        def arrivals(self):
            yield sim.hold(0.5)
            while True:
                self.arrived.add()
                yield sim.hold(1)

        @sim.collect
        def measure(self):
            self.hourly = self.arrived.rate()

    exp = run(Department, beds=[0, 1], warmup=100, duration=100, cooldown=50, replications=2)
    assert exp["arrived"].tolist() == [100] * 4 and exp["arrived"].dtype.kind == "i"
    assert exp.summary()[["arrived", "hourly"]].tolist() == [(100, 1)] * 2


def test_collectors_may_return_their_outputs():
    class Bay(sim.Component):
        size: sim.Const[int]

        @sim.collect
        def measure(self, env):
            return {"area": self.size**2, "sides": [self.size] * 2}

    class Depot(sim.Model):
        total: sim.Output
        lone: Bay = Bay(size=1)
        bays: dict[str, Bay] = {"north": Bay(size=2), "south": Bay(size=3)}
        row: list[Bay] = [Bay(size=4), Bay(size=5)]

        @sim.collect
        def measure(self):
            return {"total": 7, "nothing": None}

    exp = run(Depot)
    assert (exp["total"], exp["lone__area"]) == (7, 1) and math.isnan(exp["nothing"][0])
    assert (exp["bays__area"].tolist(), exp["row__area"].tolist()) == ([[4, 9]], [[16, 25]])
    assert exp.dataset("bays__sides", index="south").tolist() == [3, 3]
    assert "bays__area[north]" in str(exp)


@pytest.mark.parametrize("name", ["n", "seed", "fleet__trips", 3])
def test_a_returned_output_needs_a_name_of_its_own(name):
    model = Counted()
    model.collect(lambda env: {name: 1})
    exp = model.experiment(duration=1)
    assert exp.run() == 1 and repr(name) in exp.errors[0].traceback


def test_a_printed_experiment_shows_its_states_or_says_that_it_has_none():
    assert "fleet__trips[1]" in str(run(Counted, duration=1))
    assert "It has no outputs" in str(run(type("Bare", (sim.Model,), {}), duration=1))


def test_a_counter_that_a_trial_never_made_counts_as_nothing():
    class Tally(sim.Model):
        rare: sim.State

        def __init__(self):
            self.kinds = defaultdict(sim.Counter)

        @sim.process
        def count(self):
            if random.bernoulli(0.3):
                self.kinds["rare"].add()
                self.rare = 1

    exp = run(Tally, replications=20, duration=1)
    assert exp["kinds"][:, 0].tolist() == exp["rare"].tolist() and 0 < exp["rare"].sum() < 20


def test_assigning_to_a_counter_fails():
    class Slip(sim.Model):
        lost: sim.Counter

        @sim.process
        def count(self):
            self.lost = 5

    assert "is a Counter, but was assigned 5" in failure(Slip)


def test_two_collectors_cannot_return_one_output():
    model = Counted()
    for _ in range(2):
        model.collect(lambda env: {"wait": 1})
    assert "two collectors return 'wait'" in failure(model, duration=1)


@pytest.mark.parametrize("given", [{}, {"fleet__speed": 3.0}])
def test_an_extension_may_have_more_items(given):
    exp = run(Counted, scenarios={"a": {"n": 1}}, duration=1, **given)
    exp.extend(scenarios={"b": {"n": 3}})
    speed = given.get("fleet__speed", 1)
    assert np.array_equal(exp["fleet__speed"], [[speed, np.nan, np.nan], [speed] * 3], True)
