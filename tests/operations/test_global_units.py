"""Units whose objects the model's code also reaches through a global are those very objects."""

import pickle
from types import SimpleNamespace

import pytest
from harness import run

import cimba.sim as sim

pytestmark = pytest.mark.plain_only


class Van:
    def __init__(self):
        self.km = 0


FLEET, SPARES = [Van(), Van()], [Van(), Van()]
YARD = SimpleNamespace(carts=[{"km": 0}])


class Depot(sim.Model):
    vans: sim.Pool
    km: sim.Output

    @sim.process
    def trip(self):
        yield self.vans.acquire(where=lambda van: van is FLEET[1])
        self.vans.unit().km += 7
        self.km = 10 * FLEET[0].km + FLEET[1].km


class Declared(Depot):
    vans: sim.Pool = sim.units(FLEET)


class ByName(Depot):
    stock = FLEET
    vans: sim.Pool = sim.units("stock")


class ByParam(Depot):
    stock: sim.Param = [FLEET]
    vans: sim.Pool = sim.units("stock")


class ByArgument(Depot):
    def __init__(self, fleet):
        self.vans = sim.units(fleet)


class KeptArgument(Depot):
    vans: sim.Pool = sim.units("stock")

    def __init__(self, fleet):
        self.stock = fleet


def edited():
    depot = Depot()
    depot.vans = sim.units(FLEET[::-1])
    return depot


@pytest.mark.parametrize(
    "make",
    [
        *(Declared, ByName, ByParam, edited),
        lambda: ByParam(stock=[FLEET[1:]]),
        lambda: ByArgument(FLEET),
        lambda: KeptArgument(FLEET[::-1]),
    ],
)
def test_the_global_sees_what_happens_to_the_units(make):
    exp = make().experiment(duration=None, replications=9)
    loaded = pickle.loads(pickle.dumps(exp))
    for each, workers in (exp, 1), (exp, 2), (loaded, 1):
        assert each.run(workers) == 0
        assert each["km"].tolist() == [7] * 9
    assert [van.km for van in FLEET] == [0, 0]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_params_fleet_is_shared_where_it_is_the_globals(workers):
    exp = run(ByParam, stock=[FLEET, [FLEET[1], "hired"]], replications=5, workers=workers)
    loaded = pickle.loads(pickle.dumps(exp))
    assert loaded.run(workers) == 0
    assert exp["km"].tolist() == loaded["km"].tolist() == [7] * 10


class Carts(sim.Model):
    stock: sim.Param = [YARD.carts]
    carts: sim.Pool = sim.units("stock")
    km: sim.Output

    @sim.process
    def trip(self):
        yield self.carts.acquire()
        self.carts.unit()["km"] += 1
        self.km = YARD.carts[0]["km"]


def test_a_copy_of_unknown_origin_is_refused():
    with pytest.raises(sim.ModelError, match="equal to objects that the code reaches through YARD"):
        run(Carts, replications=5)


def test_objects_that_are_only_equal_to_a_globals_stay_apart():
    class Hired(sim.Model):
        vans: sim.Pool = sim.units([Van(), Van()])
        km: sim.Output

        @sim.process
        def trip(self):
            yield self.vans.acquire()
            self.vans.unit().km += 7
            self.km = SPARES[0].km

    assert run(Hired, replications=5)["km"].tolist() == [0] * 5


def test_global_units_that_several_components_would_have_are_refused():
    class Yard(sim.Component):
        vans: sim.Pool = sim.units(FLEET)

        @sim.process
        def trip(self, env):
            yield self.vans.work(FLEET[0].km)

    class Firm(sim.Model):
        yards: list[Yard] = sim.count(2)

    with pytest.raises(sim.ModelError, match="shared or copied"):
        run(Firm)
