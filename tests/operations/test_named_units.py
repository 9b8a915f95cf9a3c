"""Short scripts for units with an identity."""

from dataclasses import dataclass

import pytest
from harness import run
from plant_tools import OK, after, declared, worker
from stage import scenario

import cimba.sim as sim


@dataclass
class Nurse:
    name: str
    skills: str
    rota: dict
    seen: int = 0


NURSES = [Nurse("Ada", "ab", {0: 1, 4: 0}), Nurse("Bo", "a", {0: 1}), Nurse("Cy", "b", {6: 1})]


def test_units_have_their_own_skills_shifts_and_statistics():
    class Ward(sim.Model):
        nurses: sim.Pool = sim.units(NURSES, each=lambda nurse: sim.shifts(nurse.rota))
        visits: list = []

        @sim.process(copies=3)
        def patient(self, number):
            yield self.nurses.acquire(where=lambda nurse: "bba"[number] in nurse.skills)
            nurse = self.nurses.unit()
            nurse.seen += 1
            self.visits.append((number, nurse.name, sim.now(), nurse.seen))
            yield self.nurses.work(5)
            self.nurses.release(unit=nurse)

        @sim.collect
        def measure(self):
            assert self.visits == [(0, "Ada", 0, 1), (2, "Bo", 0, 1), (1, "Cy", 6, 1)]
            assert [x.utilization() for x in self.nurses.members()] == [1, 5 / 12, 5 / 6]
            assert self.nurses.members()[0].overtime() == self.nurses.overtime() == 1
            assert self.nurses.utilization() == 14 / 22

    log = run(Ward, duration=12, replications=9, event_log=True).event_log(1)
    assert log["unit"][log["action"] == "acquire"].tolist() == ["0", "1", "2"]


def test_each_component_has_its_own_copies_of_declared_units():
    class Ward(sim.Component):
        nurses: sim.Pool = sim.units(NURSES)

        @sim.process
        def round(self, env):
            yield self.nurses.acquire()
            self.nurses.unit().seen += 1
            assert self.nurses.unit().seen == 1

    class Hospital(sim.Model):
        wards: list[Ward] = sim.count(2)

    run(Hospital, replications=9)


@pytest.mark.parametrize("fate", ["release", "hand over", "keep"])
def test_a_block_releases_the_very_units_that_it_took(fate):
    def cleaner():
        yield sim.hold(1)

    def script(beds):
        yield beds.acquire(2)
        with beds:
            yield beds.acquire()
            with beds:
                yield beds.acquire()
                if fate == "release":
                    beds.release(unit="a")
                else:
                    taker = sim.current() if fate == "keep" else sim.spawn(cleaner())
                    beds.hand_over(taker, unit="a")
            assert beds.units() == ["a", "b", "c"][fate != "keep" :]
        assert beds.units() == ["a", "b"][fate != "keep" :]

    declared(sim.Pool, sim.units(["a", "b", "c", "d"]), script)


def test_a_block_may_wait_in_vain_to_be_handed_units():
    class Ward(sim.Model):
        beds: sim.Pool = 1

        def cleaner(self):
            with self.beds:
                yield sim.suspend()

        @sim.process
        def patient(self):
            cleaner = sim.spawn(self.cleaner())
            yield self.beds.acquire()
            yield sim.hold(9)
            self.beds.hand_over(cleaner)

    run(Ward, duration=5)


@pytest.mark.parametrize("figure", ["utilization", "overtime", "capacity", "capacity_history"])
def test_numbered_units_have_no_duty_of_their_own_under_shifts(figure):
    def script(staff):
        (unit,) = staff.members()
        yield staff.work(10)
        assert unit.history().mean() == 1
        with pytest.raises(sim.SimulationError, match="which units are on duty"):
            getattr(unit, figure)()

    declared(sim.Pool, sim.shifts({0: 1, 8: 0}, period=24, handover=True), script)


@pytest.mark.parametrize("event_log", [False, True])
def test_an_event_log_does_not_change_the_numbers_of_units(event_log):
    def script(docks):
        ships = [sim.spawn(worker(docks, stay, [])) for stay in (1, 10)]
        yield sim.hold(2)
        with pytest.raises(sim.SimulationError, match="before they had numbers"):
            yield docks.acquire(where=lambda number: number == 0)
        assert docks.units(ships[1]) == [0]
        yield docks.acquire()
        assert docks.unit() == 1

    experiment = declared(sim.Pool, 2, script, event_log=event_log)
    if event_log:
        log = experiment.event_log(0)
        assert log["unit"][log["action"] == "acquire"].tolist() == ["1", "0", "1"]


def test_a_pool_is_down_while_all_its_units_on_duty_are():
    def script(saws):
        first, second = saws.members()
        first.fail()
        assert not saws.is_down()
        second.set_capacity(0)
        assert saws.is_down()
        after(1, second.set_capacity, 1)
        yield saws.until_up()
        assert (sim.now(), saws.is_down()) == (1, False)
        yield sim.hold(2)
        assert saws.is_down()
        yield saws.until_up()
        assert (sim.now(), saws.available()) == (5, 1)

    each = [sim.shifts({0: 1}), sim.breakdowns(time_to_failure=2, repair=3)]
    declared(sim.Pool, sim.units(2, each=each), script)


def test_preemption_robs_only_for_units_that_suit():
    def script(vans):
        ends = []
        for priority in (-3, -2, -1):
            sim.spawn(worker(vans, 9, ends), priority=priority)
        yield sim.hold(1)
        assert (yield vans.preempt(where=lambda van: van != "small")) == OK
        assert vans.unit() == "long"  # the lowest priority has the small one
        yield sim.hold(2)
        vans.release()
        yield sim.hold(20)
        assert ends == [(OK, 9), (OK, 9), (OK, 11)]

    declared(sim.Pool, sim.units(["large", "long", "small"]), script)


@scenario
def test_a_plain_pools_units_have_numbers(s):
    first = s.start("first", s.pool.acquire, 2, keep=1)
    yield sim.hold(0)
    yield s.pool.acquire()
    assert (s.pool.units(first), s.pool.unit()) == ([0, 1], 2)
    yield sim.hold(2)
    yield s.pool.acquire(2, key=lambda number: -number)
    s.pool.release(unit=2)
    assert s.pool.units() == [4, 3]
    assert [each.utilization() for each in s.pool.members()] == [0.5, 0.5, 1, 0, 0]
