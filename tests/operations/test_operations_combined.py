"""What shifts, breakdowns, work, components and diagnosis do to each other."""

import io
import itertools
import pickle
from contextlib import redirect_stdout
from math import inf, isnan

from harness import SCALE, failure, run
from pytest import approx
from stage import blamed, build, each, fails, marked, play, scenario

import cimba.random as random
import cimba.sim as sim


@each("policy", "resume", "restart")
@scenario
def test_a_timer_outlasts_a_breakdown_that_work_hides(s, policy):
    s.callback.schedule(1, s.resource.fail)
    s.callback.schedule(2, s.resource.repair)
    sim.timer_add(sim.current(), 4, 7)
    assert ((yield s.resource.work(9, on_interrupt=policy)), sim.now()) == (7, 4)


@scenario
def test_abandoned_work_loses_its_timers_like_any_victim(s):
    s.callback.schedule(1, s.resource.fail)
    sim.timer_add(sim.current(), 4, 7)
    assert (yield s.resource.work(9, on_interrupt="abandon")) == sim.PREEMPTED
    assert (yield sim.hold(9)) == sim.SUCCESS


@scenario
def test_a_signal_at_the_instant_of_a_breakdown_leaves_no_stray_preemption(s):
    me = sim.current()
    s.callback.schedule(1, lambda: (sim.interrupt(me, 7), s.resource.fail()))
    assert (yield s.resource.work(9)) == 7
    assert ((yield sim.hold(1)), sim.now()) == (sim.SUCCESS, 2)


@each("order", 1, -1)
@scenario
def test_work_reports_the_loss_of_another_entity_once(s, order):
    yield s.pool.acquire()
    s.callback.schedule(1, lambda: [entity.fail() for entity in (s.pool, s.resource)[::order]])
    assert (yield s.resource.work(1)) == sim.PREEMPTED
    assert (yield sim.hold(1)) == sim.SUCCESS


def test_a_bad_drawn_duration_names_the_line_though_it_is_drawn_after_a_wait():
    def script(s):
        s.start("first", s.resource.work, 1)
        yield sim.hold(0.5)
        yield s.resource.work(lambda: -1)  # here

    traceback = fails(script)
    assert "duration must be zero or more" in traceback
    assert blamed(traceback) == marked(script)


def test_a_drawn_duration_may_not_wait():
    def script(s):
        yield s.resource.work(lambda: sim.hold(1) and 2)

    assert "hold() has to wait" in fails(script)


def test_midnight_is_no_change_of_shift():
    capacities = []

    class Ward(sim.Model):
        nurses: sim.Pool = sim.shifts({8: 4, 20: 1}, period=24)

        @sim.process
        def call_in_help(self):
            yield sim.hold(22)
            self.nurses.set_capacity(3)
            for wait in (3, 8):
                yield sim.hold(wait)
                capacities.append(self.nurses.capacity())

    run(Ward, duration=40)
    assert capacities == [3, 4]


class Machine(sim.Component):
    life: sim.Const[float]
    up: sim.Output
    spindle: sim.Resource = sim.breakdowns(
        time_to_failure=lambda self: self.life, repair=lambda self, env: env.repair
    )

    @sim.collect
    def measure(self, env):
        self.up = self.spindle.availability()


class Factory(sim.Model):
    life: sim.Param = 1000
    repair: sim.Param
    machines: list[Machine] = [Machine(life=1), Machine(life=3)]


@each("workers", 1, 2)
def test_each_component_has_its_own_failure_clock(workers):
    experiment = run(Factory, duration=12, repair=[1, 3], workers=workers)
    assert experiment["machines__up"].tolist() == [[1 / 2, 3 / 4], [1 / 4, 1 / 2]]


def test_a_failure_clock_draws_from_any_function():
    class Shop(sim.Model):
        up: sim.Output
        saw: sim.Resource = sim.breakdowns(time_to_failure=iter([3] * 9).__next__, repair=1)

        @sim.collect
        def measure(self):
            self.up = self.saw.availability()

    assert run(Shop, duration=8)["up"] == 0.75


@scenario
def test_a_pool_that_is_given_its_first_capacity_by_a_process(s):
    pool = sim.Pool()
    pool.set_capacity(4)
    yield pool.work(2, 2)
    pool.fail()
    yield sim.hold(2)
    assert (pool.utilization(), pool.availability()) == (0.25, 0.5)
    pool.set_capacity(inf)
    yield sim.hold(1)
    assert isnan(pool.utilization()) and isnan(pool.availability())


@scenario
def test_reports_cover_every_level_of_a_varying_or_fractional_capacity(s):
    s.tank.set_capacity(2.5)
    yield s.tank.put(2.25)
    yield s.pool.work(1, 5)
    s.pool.set_capacity(0)
    for entity, row in ((s.pool, "[     5.000,      6.000)"), (s.tank, "[     2.000,      3.000)")):
        with redirect_stdout(io.StringIO()) as printed:
            entity.report()
        assert f"{row}   |#####" in printed.getvalue()


@scenario
def test_amounts_too_small_to_count_are_nothing(s):
    total = 0
    for _ in range(2000):
        amount = random.gamma(0.1)  # below 1e-9 one time in eight
        total += amount
        yield s.queue.put(amount)
    assert s.queue.level() == approx(total, abs=1e-6)


def test_a_continuous_queue_may_have_no_bound():
    class Depot(sim.Model):
        stock: sim.Output
        tank: sim.Queue = sim.continuous(inf)

        @sim.process
        def fill(self):
            yield sim.hold(1)
            yield self.tank.put(0.5)
            yield sim.hold(1)
            self.tank.set_capacity(1)
            yield sim.hold(2)
            assert isnan(self.tank.utilization())
            self.stock = self.tank.mean_level()

    assert run(Depot)["stock"] == 0.375


@scenario
def test_a_vanishing_rate_brings_no_arrival(s):
    assert sim.RateProfile({0: 1}, period=24).gap(1e-320) == inf


@each("period", 24, None)
def test_a_profile_survives_pickling(period):
    profile = sim.RateProfile({8: 4, 20: 1}, period=period)
    changes = pickle.loads(pickle.dumps(profile)).changes(0)
    expected = [(8, 4), (20, 1), (32, 4)] if period else [(8, 4), (20, 1)]
    assert list(itertools.islice(changes, 3)) == expected


def take_in_turn(*entities):
    for entity in entities:
        _ = yield entity.acquire()
        yield sim.hold(1)


def test_a_failure_clock_that_will_not_run_again_hides_no_deadlock():
    class Shop(sim.Model):
        saw: sim.Resource = sim.breakdowns(time_to_failure=100, repair=1)
        crane: sim.Resource

        @sim.process
        def start(self):
            sim.spawn(take_in_turn(self.saw, self.crane))
            sim.spawn(take_in_turn(self.crane, self.saw))

    assert "DeadlockError" in failure(Shop, duration=None)
    run(Shop, duration=50)


def test_a_declared_maximum_may_end_a_deadlock_only_while_something_is_due():
    def script(s, delay):
        pool = sim.Pool(2, maximum=3)
        for _ in range(2):
            sim.spawn(take_in_turn(pool, pool))
        s.callback.schedule(delay, lambda: pool.set_capacity(3))

    assert len(run(build(lambda s: script(s, 99))[0], duration=9).stalls()) == 1
    assert "DeadlockError" in fails(lambda s: script(s, inf), duration=9)


def test_a_waiter_that_will_preempt_after_a_repair_is_not_deadlocked():
    def script(s):
        pool = sim.Pool(1)
        yield s.resource.acquire()
        sim.spawn(take_in_turn(pool, s.resource), priority=-1)
        yield sim.hold(2)
        pool.fail(interrupt=False)
        s.callback.schedule(9, pool.repair)
        s.note((yield pool.preempt()))

    assert play(script, duration=5) == []
    assert play(script, duration=20) == [(11, sim.SUCCESS)]


@each("is_ring", False, True)
def test_a_long_line_of_blocked_stations(is_ring):
    def script(s):
        stations = [sim.Resource() for _ in range(5000)]  # past the recursion limit
        for pair in itertools.pairwise(stations):
            sim.spawn(take_in_turn(*pair))
        if is_ring:
            sim.spawn(take_in_turn(stations[-1], stations[0]))
        else:
            s.start("slow", stations[-1].work, 99)

    experiment = build(script)[0].experiment(duration=9)
    assert experiment.run() == is_ring
    assert all(len(error.traceback) < 10_000 for error in experiment.errors)


@each("seed", *range(40 * SCALE))
def test_a_deadlock_is_reported_just_when_nobody_can_ever_go_on(seed):
    def script(s):
        pools = [sim.Pool(2) for _ in range(3)]
        pools[2].line.lifo = True

        def job():
            for first in (True, False):
                # The second request fits beside the first, so nobody is in its own way.
                one, other = random.dice(0, 2), random.dice(0, 2)
                kind = random.dice(0, 2)
                if kind == 0:
                    yield sim.acquire_any([pools[one], pools[other]])
                elif kind == 1 and first:
                    yield sim.acquire_all(pools[:2])
                else:
                    yield pools[one].acquire()
                yield sim.hold(random.exponential())
            s.state += 1

        for _ in range(5):
            sim.spawn(job(), priority=random.dice(0, 1))

    def outcome(duration):
        experiment = build(script)[0].experiment(duration=duration, seed=seed)
        if experiment.run():
            assert "DeadlockError" in experiment.errors[0].traceback
            return "deadlock"
        return experiment["state"][0]

    final = outcome(None)
    assert final in ("deadlock", 5)
    assert final == "deadlock" or "deadlock" not in map(outcome, (0.5, 1, 2, 4))
