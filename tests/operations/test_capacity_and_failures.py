"""Capacities that change, shifts, breakdowns and interruptible work."""

import math

import pytest
from harness import assert_agrees, failure, run
from pytest import approx
from stage import fails, play, scenario

import cimba.random as random
import cimba.sim as sim


@scenario
def test_a_rise_serves_every_waiter_that_fits(s):
    for name, amount in zip("abcd", (5, 2, 1, 3), strict=True):
        s.start(name, s.pool.acquire, amount)
    yield sim.hold(1)
    s.pool.set_capacity(9)
    yield sim.hold(1)
    assert s.seen() == [(0, "a", 0), (1, "b", 0), (1, "c", 0)]
    assert (s.pool.capacity(), s.pool.in_use(), s.pool.line.length()) == (9, 9, 1)


@scenario
def test_a_fall_lets_holders_finish_and_counts_overtime(s):
    s.start("a", s.pool.acquire, 3, keep=4)
    s.start("b", s.pool.acquire, 2, keep=6)
    yield sim.hold(2)
    s.pool.set_capacity(2)
    s.start("c", s.pool.acquire, 1, keep=2)
    yield sim.hold(8)
    assert s.seen()[2:] == [(6, "c", 0)]
    assert s.pool.overtime() == 3 * 2
    assert s.pool.utilization() == approx((5 * 2 + 2 * 4 + 1 * 2) / (5 * 2 + 2 * 8))
    assert s.pool.capacity_history().table().tolist() == [[0, 5, 2], [2, 2, 8]]


@scenario
def test_a_fall_that_preempts_evicts_the_lowest_and_latest(s):
    holders = [
        s.start(name, s.pool.acquire, 1, priority=p)
        for name, p in zip("abcd", (1, 0, 0, 2), strict=True)
    ]
    yield sim.hold(1)
    assert list(s.pool.holders()) == [holders[2], holders[1], holders[0], holders[3]]
    s.seen()
    s.pool.set_capacity(2, preempt=True)
    yield sim.hold(1)
    assert s.seen() == [(1, "c", sim.PREEMPTED), (1, "b", sim.PREEMPTED)]


@scenario
def test_a_request_that_does_not_fit_waits_without_gathering(s):
    s.pool.set_capacity(2)
    s.start("big", s.pool.acquire, 4)
    yield sim.hold(1)
    assert s.pool.in_use() == 0
    s.pool.set_capacity(0)
    s.pool.set_capacity(4)
    yield sim.hold(1)
    assert s.seen() == [(1, "big", 0)]


@scenario
def test_preempting_above_capacity_pays_off_the_excess_first(s):
    for name in "abc":
        s.start(name, s.pool.acquire, 1, priority=-1)
    yield sim.hold(1)
    s.pool.set_capacity(2)
    assert (yield s.pool.preempt(1)) == sim.SUCCESS
    assert (s.pool.in_use(), len(s.pool.holders())) == (2, 2)


@scenario
def test_a_declared_maximum_bounds_requests_and_capacity(s):
    pool = sim.Pool(0, maximum=3)
    assert (yield pool.acquire(3, timeout=1)) == sim.TIMEOUT
    for call in (pool.acquire, pool.set_capacity):
        with pytest.raises(ValueError, match="maximum of 3"):
            call(4)
    with pytest.raises(ValueError, match="maximum of 1"):
        s.resource.set_capacity(2)


@pytest.mark.parametrize("name", ["tank", "shelf"])
@scenario
def test_queues_and_stores_change_capacity_and_lose_nothing(s, name):
    entity = getattr(s, name)
    yield entity.put(1)
    yield entity.put(1)
    entity.set_capacity(0)
    s.start("putter", entity.put, 1)
    yield sim.hold(1)
    assert (entity.space(), entity.history().max(), s.seen()) == (0, 2, [])
    entity.set_capacity(3)
    yield sim.hold(1)
    assert s.seen() == [(1, "putter", 0)]
    assert entity.overtime() == 2
    with pytest.raises(ValueError, match="nobody to preempt"):
        entity.set_capacity(1, preempt=True)


def capacities(declaration, **arguments):
    rows = []

    class Ward(sim.Model):
        nurses: sim.Param = 7
        roster: sim.Param = None
        staff: sim.Pool = declaration

        @sim.collect
        def look(self):
            rows.extend(self.staff.capacity_history().table()[:-1, :2].tolist())

    run(Ward, **arguments)
    return rows


def test_shifts_repeat_and_wrap_around_midnight():
    rows = capacities(sim.shifts({6: "nurses", 22: 1}, period=24), duration=40)
    assert rows == [[0, 1], [6, 7], [22, 1], [30, 7]]


def test_shifts_go_by_the_clock_and_may_be_a_parameter():
    declaration = sim.shifts("roster", period=24)
    rows = capacities(declaration, roster={0: 1, 12: 3}, start_time=37, duration=20)
    assert rows == [[37, 3], [48, 1]]


def test_a_one_off_timetable_starts_closed_and_keeps_its_last_value():
    assert capacities(sim.shifts([(2, 4), (5, 1)]), duration=99) == [[0, 0], [2, 4], [5, 1]]


@pytest.mark.parametrize(
    "table, period", [({}, None), ([(2, 1), (1, 1)], None), ({24: 1}, 24), ([1, 2], None)]
)
def test_bad_timetables_are_refused(table, period):
    with pytest.raises((TypeError, ValueError), match="time"):
        sim.shifts(table, period=period)


@pytest.mark.parametrize(
    "kind, declaration, words",
    [
        (sim.Store, sim.breakdowns(time_to_failure=1, repair=1), "need a Resource or a Pool"),
        (sim.Pool, sim.continuous(2.5), "need a Queue"),
        (sim.Pool, sim.shifts({0: "nobody"}), "'nobody', which is no parameter"),
        (sim.Resource, sim.lifo(2), "a capacity"),
        (sim.Dataset, sim.lifo(), "what only a"),
    ],
)
def test_a_setup_that_does_not_suit_is_refused_before_any_trial(kind, declaration, words):
    class Wrong(sim.Model):
        thing: kind = declaration

    with pytest.raises(sim.ModelError, match=f"Wrong.thing .*{words}"):
        Wrong().experiment(duration=1)


def test_a_trial_with_no_duration_waits_for_a_shift_but_not_for_ever():
    class Shop(sim.Model):
        ended: sim.Output
        staff: sim.Pool = sim.breakdowns(
            sim.shifts({8: 1, 16: 0}, period=24), time_to_failure=1000, repair=1
        )

        @sim.process(copies=3)
        def job(self):
            yield self.staff.work(5)

        @sim.collect
        def look(self):
            self.ended = sim.now()

    assert run(Shop)["ended"] == 24 + 8 + 5


def test_shifts_that_never_overlap_do_not_run_for_ever():
    class Shop(sim.Model):
        day: sim.Resource = sim.shifts({0: 1, 12: 0}, period=24)
        night: sim.Resource = sim.shifts({1: 0, 13: 1, 23: 0}, period=24)

        @sim.process
        def job(self):
            yield sim.acquire_all([self.day, self.night])

    assert "never help" in failure(Shop)


@pytest.mark.parametrize("interrupt", [True, False])
@scenario
def test_nothing_is_granted_while_down(s, interrupt):
    s.start("holder", s.resource.acquire, keep=2)
    yield sim.hold(1)
    s.seen()
    s.resource.fail(interrupt)
    s.start("next", s.resource.preempt, priority=9)
    yield sim.hold(3)
    assert s.resource.is_down() and s.resource.available() == 0
    s.resource.repair()
    yield sim.hold(1)
    assert s.seen() == [(1, "holder", sim.PREEMPTED)] * interrupt + [(4, "next", 0)]
    assert s.resource.availability() == approx(2 / 5 if interrupt else 3 / 5)


def test_breakdowns_and_shifts_combine():
    starts = []

    class Shop(sim.Model):
        up: sim.Output
        staff: sim.Pool = sim.breakdowns(
            sim.shifts({0: 2, 4: 0, 10: 1}), time_to_failure=lambda env: 3, repair=lambda: 3
        )

        @sim.process
        def job(self):
            yield sim.hold(3.5)
            yield self.staff.acquire(1)  # down from 3 to 6 and 9 to 12, and off from 4 to 10
            starts.append(sim.now())

        @sim.collect
        def look(self):
            self.up = self.staff.availability()

    assert run(Shop, duration=14)["up"] == approx((2 * 3 + 2) / (2 * 4 + 4))
    assert starts == [12]


@pytest.mark.parametrize(
    "policy, result", [("resume", (7, 0)), ("restart", (9, 0)), ("abandon", (2, sim.PREEMPTED))]
)
@pytest.mark.parametrize("cause", ["preemption", "breakdown", "shift"])
def test_work_survives_as_asked(policy, result, cause):
    def script(s):
        s.start("job", s.resource.work, 4, on_interrupt=policy, priority=-1)
        s.start("later", s.resource.acquire, keep=0, priority=-1)
        yield sim.hold(2)
        if cause == "preemption":
            yield s.resource.work(3, preempt=True)
        else:
            s.resource.fail() if cause == "breakdown" else s.resource.set_capacity(0, preempt=True)
            yield sim.hold(3)
            s.resource.repair()
            s.resource.set_capacity(1)

    assert play(script) == [(result[0], "job", result[1]), (max(5, result[0]), "later", 0)]


@scenario
def test_work_releases_on_any_other_signal_and_ignores_zero(s):
    job = s.start("job", s.pool.work, 5, 3)
    yield sim.hold(1)
    sim.resume(job, sim.SUCCESS)
    yield sim.hold(1)
    assert s.pool.in_use() == 3
    sim.interrupt(job, 7)
    yield sim.hold(1)
    assert (s.seen(), s.pool.in_use()) == ([(2, "job", 7)], 0)


@scenario
def test_work_that_is_preempted_as_it_ends_is_done(s):
    s.start("job", s.resource.work, 2, on_interrupt="restart", priority=-1)
    yield sim.hold(2)
    yield s.resource.preempt()
    yield sim.hold(1)
    assert s.seen() == [(2, "job", 0)]


@scenario
def test_work_draws_anew_at_a_restart_and_may_be_stopped(s):
    lengths = [1.0, 5.0]
    s.start("job", s.resource.work, lengths.pop, on_interrupt="restart")
    other = s.start("other", s.pool.work, 9, 5)
    yield sim.hold(1)
    s.resource.fail()
    s.resource.repair()
    sim.stop(other)
    yield sim.hold(2)
    assert (s.seen(), s.pool.in_use()) == ([(2, "job", 0)], 0)


def test_work_needs_its_yield():
    def script(s):
        s.resource.work(1)
        yield sim.hold(1)

    assert "work() has to wait" in fails(script)


def test_operations_run_without_yield():
    class Shop(sim.Model):
        ended: sim.Output
        a: sim.Resource
        b: sim.Pool = 2

        @sim.process(copies=2)
        def job(self):
            with self.a, self.b:
                sim.acquire_all({self.a: 1, self.b: 2})
                sim.hold(1)
            _, chosen = sim.acquire_any([self.b])
            chosen.release()
            self.a.work(2)
            self.ended = sim.now()

    assert run(Shop)["ended"] == 6


def test_mm1_with_breakdowns_agrees_with_theory():
    arrival, service, failing, repairing = 0.5, 1.0, 0.1, 0.5

    class Machine(sim.Model):
        in_system: sim.Output
        up: sim.Output
        jobs: sim.Queue
        machine: sim.Resource = sim.breakdowns(
            time_to_failure=lambda: random.exponential(1 / failing),
            repair=lambda: random.exponential(1 / repairing),
        )

        @sim.process
        def arrivals(self):
            while True:
                yield sim.hold(random.exponential(1 / arrival))
                sim.spawn(self.job())

        def job(self):
            yield self.jobs.put(1)
            yield self.machine.work(random.exponential(1 / service))
            yield self.jobs.get(1)

        @sim.collect
        def look(self):
            self.in_system, self.up = self.jobs.mean_level(), self.machine.availability()

    up = repairing / (failing + repairing)
    in_system = (
        arrival * (1 + service * (1 - up) / (failing + repairing)) / (service * up - arrival)
    )
    experiment = run(Machine, duration=2e4, warmup=100, replications=12)
    assert_agrees(experiment, {"in_system": in_system, "up": up}, widest=0.1)


def test_preemptive_resume_priority_agrees_with_theory():
    rate, length = 0.3, 1.0  # of each class; constant, so restarting or requeuing last would show

    class Server(sim.Model):
        low: sim.Output
        high: sim.Output
        server: sim.Resource
        lows: sim.Dataset
        highs: sim.Dataset

        @sim.process(copies=2)
        def arrivals(self, level):
            while True:
                yield sim.hold(random.exponential(1 / rate))
                sim.spawn(self.job(self.highs if level else self.lows), priority=level)

        def job(self, times):
            arrived = sim.now()
            yield self.server.work(length, preempt=True)
            times.add(sim.now() - arrived)

        @sim.collect
        def look(self):
            self.low, self.high = self.lows.mean(), self.highs.mean()

    load, residual = rate * length, rate * length**2 / 2
    high = length + residual / (1 - load)
    low = length / (1 - load) + 2 * residual / ((1 - load) * (1 - 2 * load))
    assert_agrees(
        run(Server, duration=2e4, replications=10), {"low": low, "high": high}, widest=0.1
    )


def test_line_statistics_agree_with_erlang_a():
    arrival, servers, abandoning = 3.0, 3, 0.5

    class Calls(sim.Model):
        lost: sim.Output
        wait: sim.Output
        length: sim.Output
        agents: sim.Pool = servers

        @sim.process
        def arrivals(self):
            while True:
                yield sim.hold(random.exponential(1 / arrival))
                sim.spawn(self.call())

        def call(self):
            _ = yield self.agents.work(
                random.exponential(), timeout=random.exponential(1 / abandoning)
            )

        @sim.collect
        def look(self):
            waits = self.agents.line.waits()
            self.lost, self.wait = waits.gave_up / waits.count(), waits.mean()
            self.length = self.agents.line.mean_length()

    leaving = [min(n, servers) + abandoning * max(0, n - servers) for n in range(1, 80)]
    weights = [math.prod(arrival / rate for rate in leaving[:n]) for n in range(80)]
    length = sum(max(0, n - servers) * weight for n, weight in enumerate(weights)) / sum(weights)
    experiment = run(Calls, duration=5e3, warmup=50, replications=10)
    expected = {"length": length, "wait": length / arrival, "lost": abandoning * length / arrival}
    assert_agrees(experiment, expected, widest=0.1)


@pytest.mark.parametrize("unbounded_for, expected", [(0, 0.05), (1, math.nan)])
def test_utilization_needs_no_rows(unbounded_for, expected):
    class Tank(sim.Model):
        tank: sim.Queue
        used: sim.Output

        @sim.process
        def vary(self):
            yield self.tank.put(0.5)
            yield sim.hold(unbounded_for)
            for capacity in [5, 15] * 10:
                self.tank.set_capacity(capacity)
                yield sim.hold(1)
            self.used = self.tank.utilization()

    assert run(Tank, history_limit=5)["used"][0] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "setup",
    [sim.shifts({0: 1, 8: 0, 16: 1}, preempt=True), sim.breakdowns(time_to_failure=8, repair=8)],
)
def test_losing_two_holdings_at_once_is_one_signal(setup):
    seen = []

    class Yard(sim.Model):
        driver: sim.Pool = setup
        crane: sim.Pool = setup

        @sim.process
        def lift(self):
            yield sim.acquire_all([self.driver, self.crane])
            for span in (10, 5):
                seen.append(((yield sim.hold(span)), sim.now()))

    run(Yard, duration=20)
    assert seen == [(sim.PREEMPTED, 8), (sim.SUCCESS, 13)]


@pytest.mark.parametrize("extra, expected", [(0, 8), (1e-6, 24)])
def test_work_that_only_rounding_leaves_is_done(extra, expected):
    class Desk(sim.Model):
        clerk: sim.Pool = sim.shifts({0: 1, 8: 0}, period=24, preempt=True)
        done_at: sim.Output

        @sim.process
        def file(self):
            for _ in range(40):
                yield self.clerk.work(0.2 + extra)
            self.done_at = sim.now()

    assert run(Desk)["done_at"][0] == pytest.approx(expected, abs=1e-3)
