"""Short scripts for the priorities of requests, and for lines that dispatch or overtake."""

from harness import run
from plant_tools import OK, PREEMPTED, after, declared, worker
from stage import build, scenario

import cimba.sim as sim


@scenario
def test_a_requests_priority_ranks_its_place_and_its_holding_and_nothing_else(s):
    s.start("holder", lambda: s.resource.acquire(priority=(1, -5)), priority=9)
    yield sim.hold(1)
    low = s.start("low", lambda: s.resource.preempt(priority=(1, -6)), priority=9)
    yield sim.hold(1)
    sim.set_priority(low, 99)
    s.start("high", lambda: s.resource.preempt(priority=1), keep=1)
    yield sim.hold(3)
    assert s.seen() == [
        (0, "holder", OK),
        (2, "high", OK),
        (2, "holder", PREEMPTED),
        (3, "low", OK),
    ]
    assert sim.priority(low) == 99
    assert (yield s.resource.preempt(priority=1.5, timeout=0)) == OK


@scenario
def test_a_process_never_robs_itself(s):
    yield s.pool.acquire(5, priority=-1)
    assert (yield s.pool.preempt(1, priority=7, timeout=1)) == sim.TIMEOUT
    assert (yield s.pool.preempt(1, timeout=1)) == sim.TIMEOUT
    assert s.pool.held() == 5


def test_something_with_a_fractional_priority_runs_as_the_trial_ends():
    model, log = build(lambda s: [s.alarm.schedule(5, each, each) for each in (0.5, 0, (0, -1))])
    run(model, duration=5)
    assert log == [(5, 0.5)]


def test_a_key_may_be_swept_and_may_read_its_model():
    class Shop(sim.Model):
        rule: sim.Param = abs
        last: sim.State
        order: sim.State
        by_rule: sim.Resource = sim.dispatch(key="rule")
        nearest: sim.Resource = sim.dispatch(key=lambda self, job: abs(job - self.last))

        @sim.process(copies=4)
        def job(self, number):
            job = (5, 9, 1, 4)[number]
            yield self.by_rule.work(1, item=job)
            self.order = 10 * self.order + job
            yield sim.hold(10 - sim.now())
            with self.nearest:
                yield self.nearest.acquire(item=job)
                yield sim.hold(1)
                self.last, self.order = job, 10 * self.order + job

    assert run(Shop, rule=[abs, lambda job: -job])["order"].tolist() == [51495419, 59415419]


def test_interrupted_work_goes_before_any_key():
    def script(lathe):
        ends = []
        for length in (5, 1):
            sim.spawn(worker(lathe, length, ends, item=length))
        yield sim.hold(2)
        assert (lathe.line.items(), lathe.line.ages(), lathe.line.amount()) == ([1], [2], 1)
        lathe.fail()
        after(1, lathe.repair)
        assert (yield lathe.until_up(timeout=0.5)) == sim.TIMEOUT
        assert (yield lathe.until_up()) == OK and sim.now() == 3
        yield sim.hold(9)
        assert ends == [(OK, 6), (OK, 7)]

    declared(sim.Resource, sim.dispatch(key=float), script)


def test_a_request_that_others_may_pass_is_no_deadlock():
    class Yard(sim.Model):
        vans: sim.Pool = sim.overtaking(3)
        gate: sim.Resource

        @sim.process
        def first(self):
            yield self.vans.acquire()
            yield sim.hold(1)
            yield self.gate.acquire()

        @sim.process
        def large(self):
            yield self.vans.acquire(3)

        @sim.process
        def busy(self):
            yield self.vans.work(50, 2)

        @sim.process
        def small(self):
            yield self.gate.acquire()
            yield self.vans.acquire()

    assert len(run(Yard, duration=9).stalls(0)) == 3
