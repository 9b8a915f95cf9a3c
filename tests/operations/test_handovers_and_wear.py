"""Short scripts for handovers, wear and repairs."""

import pytest
from harness import run
from plant_tools import OK, PREEMPTED, after, declared, worker
from pytest import approx
from stage import scenario

import cimba.sim as sim


@scenario
def test_nobody_leaves_until_up_while_it_is_down_again(s):
    def breaker():
        yield s.resource.until_up()
        s.resource.fail()
        after(2, s.resource.repair)

    s.resource.fail()
    sim.spawn(breaker())
    s.start("second", s.resource.until_up)
    after(1, s.resource.repair)
    yield sim.hold(5)
    assert s.seen() == [(3, "second", OK)]


@pytest.mark.parametrize(
    ("options", "finishes", "overtime"),
    [
        ({}, [5, 10], 0),
        ({"handover": True}, [5, 9], 2),
        ({"handover": True, "preempt": True}, [5, 10], 0),
    ],
)
def test_a_fresh_crew_starts_on_time(options, finishes, overtime):
    def script(desk):
        ends = []
        for _ in range(2):
            sim.spawn(worker(desk, 5, ends))
        yield sim.hold(11)
        assert ([time for _, time in ends], desk.overtime()) == (finishes, overtime)
        assert desk.utilization() == approx((10 - overtime) / 11)

    for cls in (sim.Pool, sim.Resource):
        declared(cls, sim.shifts({0: 1}, period=4, **options), script)


@scenario
def test_a_unit_changes_hands_without_coming_free(s):
    def cleaner():
        s.note("cleans", s.pool.units())
        yield sim.hold(2)
        s.pool.release()

    with s.pool:
        yield s.pool.acquire(5)
        s.start("next", s.pool.acquire, 5)
        yield sim.hold(1)
        s.pool.hand_over(sim.spawn(cleaner()), unit=3)
    yield sim.hold(5)
    assert s.seen() == [(1, "cleans", [3]), (3, "next", OK)]


@scenario
def test_one_who_is_evicted_before_it_starts_hears_of_it(s):
    yield s.resource.acquire()
    s.resource.hand_over(s.start("heir", sim.hold, 5))
    s.resource.fail()
    yield sim.hold(1)
    assert s.seen() == [(0, "heir", PREEMPTED)]


@pytest.mark.parametrize(
    ("clock", "life", "first", "ends"),
    [
        ("busy", 2.5, None, [2, 15, 28, 41, 44]),
        ("busy", 4, 2, [2, 14, 17, 29, 32]),  # it is worn out just as a job ends
        ("uses", 2, None, [2, 5, 17, 20, 32]),
    ],
)
def test_wear(clock, life, first, ends):
    def script(lathe):
        for end in ends:
            yield lathe.work(2)
            assert sim.now() == end
            yield sim.hold(1)

    worn = {"clock": clock, "time_to_failure": life, "repair": 10, "first": first}
    declared(sim.Resource, sim.breakdowns(**worn), script)
    declared(sim.Pool, sim.units(1, each=sim.breakdowns(**worn)), script)


def test_clocks_run_side_by_side_and_a_job_that_a_failure_meets_at_its_end_is_a_use():
    def script(lathe):
        for end in (2, 5, 14):
            yield lathe.work(2)
            assert sim.now() == end
        assert lathe.availability() == approx(1 - 8 / 14)

    calendar = sim.breakdowns(time_to_failure=99, first=2, repair=1)
    declared(
        sim.Resource, sim.breakdowns(calendar, clock="uses", time_to_failure=2, repair=7), script
    )


def test_work_on_a_held_unit_gets_that_unit_back_first():
    def script(vans):
        ends = []
        yield vans.acquire(key=lambda number: -number)
        sim.spawn(worker(vans, 1, ends, where=bool))
        after(1, vans.member(1).fail)
        after(4, vans.member(1).repair)
        assert (yield vans.work(2)) == OK
        assert (sim.now(), vans.units(), ends, vans.line.waits().count()) == (5, [1], [], 2)

    declared(sim.Pool, sim.units(2), script)


def test_repairs_wait_for_their_crew_and_keep_no_trial_going():
    class Shop(sim.Model):
        fitter: sim.Resource = sim.shifts({0: 1, 3: 0, 5: 1}, preempt=True)
        lathe: sim.Resource = sim.breakdowns(time_to_failure=1, repair=4, crew="fitter")
        mill: sim.Resource = sim.breakdowns(time_to_failure=2, repair=9, crew="fitter")
        ended: sim.Output

        @sim.process
        def job(self):
            yield sim.hold(1.5)
            yield self.lathe.until_up()
            assert sim.now() == 7

        @sim.collect
        def measure(self):
            self.ended = sim.now()

    assert run(Shop)["ended"][0] == 7
