"""Repairs, joint requests, counts and waits, against theory and plain arithmetic."""

import random as stdlib_random
import re

import numpy as np
import pytest
from harness import SCALE, assert_agrees, failure, run
from pytest import approx
from stage import each, fails, play, scenario

import cimba.random as random
import cimba.sim as sim
from cimba._engine._stats import Counter


def test_a_repair_waits_for_the_job():
    class Shop(sim.Model):
        press: sim.Resource = sim.breakdowns(
            time_to_failure=lambda: random.exponential(90), repair=10, work="finish"
        )
        up: sim.Output

        @sim.process
        def jobs(self):
            while True:
                yield self.press.work(60)

        @sim.collect
        def measure(self):
            self.up = self.press.availability()
            assert self.press.utilization() == approx(self.up)

    # Each job is followed by a repair if the clock ran out during it.
    expected = 60 / (60 + 10 * (1 - np.exp(-60 / 90)))
    assert_agrees(run(Shop, duration=1e5, replications=8), {"up": expected}, widest=0.01)


def test_a_pool_is_repaired_after_its_last_holder():
    class Shop(sim.Model):
        crew: sim.Pool = sim.breakdowns(2, time_to_failure=10, repair=3, work="finish")
        third_starts: sim.Output
        up: sim.Output

        @sim.process(copies=3)
        def job(self, number):
            yield self.crew.acquire()
            self.third_starts = sim.now()
            yield sim.hold(12 + 2 * number)

        @sim.collect
        def measure(self):
            self.up = self.crew.availability()

    experiment = run(Shop, duration=20)
    assert (experiment["third_starts"][0], experiment["up"][0]) == (17, approx(1 - 8 / 40))


def test_a_holder_that_waits_for_the_repair_that_waits_for_it_is_deadlocked():
    class Shop(sim.Model):
        crew: sim.Pool = sim.breakdowns(2, time_to_failure=1, repair=3, work="finish")

        @sim.process
        def job(self):
            yield self.crew.acquire()
            yield sim.hold(2)
            yield self.crew.acquire()

    assert "job waits for crew, held by job" in failure(Shop, duration=20)


@each("reserve", False, True)
def test_a_deadlock_through_a_joint_request(reserve):
    def crossing(s):
        yield s.resource.acquire()
        yield sim.hold(2)
        yield sim.acquire_all({s.pool: 5, sim.Resource(): 1}, reserve=reserve)

    def script(s):
        sim.spawn(crossing(s))
        s.alarm.schedule(500)
        yield s.pool.acquire()
        yield sim.hold(1)
        yield s.resource.acquire()

    assert "crossing waits for pool, held by main" in fails(script, duration=100)


def test_a_request_that_may_be_passed_is_no_deadlock():
    def script(s):
        yield s.pool.acquire(3)
        s.start("joint", sim.acquire_all, {s.pool: 5, s.resource: 1})
        s.callback.schedule(10, s.resource.fail)
        yield sim.hold(1)
        s.note((yield s.pool.acquire()))

    assert (play(script, duration=5), play(script, duration=20)) == ([], [(10, sim.SUCCESS)])


@scenario
def test_each_failure_needs_its_own_repair(s):
    s.resource.repair()  # which is not saved up
    for time, action in (10, "fail"), (12, "fail"), (15, "repair"), (60, "repair"):
        s.callback.schedule(time, getattr(s.resource, action))
    yield sim.hold(100)
    assert s.resource.availability() == approx(0.5)


@scenario
def test_others_pass_a_request_that_is_short_of_something_else(s):
    s.start("occupant", s.resource.acquire, keep=2)
    joint = s.start("joint", sim.acquire_all, {s.resource: 1, s.pool: 4})
    s.start("passes", s.pool.acquire, 3, keep=3)
    behind = s.start("behind", s.pool.acquire, 3)
    yield sim.hold(2.5)
    assert s.pool.line.waiters() == [joint, behind]
    s.start("too late", s.pool.acquire, 1)
    yield sim.hold(1)
    assert s.seen() == [(0, "occupant", 0), (0, "passes", 0), (3, "joint", 0)]


def test_gathered_units_are_not_busy():
    def script(s):
        s.start("first", s.pool.acquire, 2, keep=6)
        s.start("second", s.pool.acquire, 5)
        yield sim.hold(0)

    def collect(s):
        s.note(s.pool.utilization(), s.pool.mean_in_use())

    notes = play(script, collect, warmup=2, duration=8, cooldown=5)
    assert notes[-1] == (15, approx((2 * 4 + 5 * 4) / 40), 5)


def test_a_job_that_is_preempted_is_one_wait():
    class Server(sim.Model):
        wait: sim.Output
        server: sim.Resource

        @sim.process(copies=2)
        def arrivals(self, rank):
            while True:
                yield sim.hold(random.exponential(1 / 0.3))
                sim.spawn(self.job(), priority=rank)

        def job(self):
            yield self.server.work(random.exponential(), preempt=True)

        @sim.collect
        def measure(self):
            self.wait = self.server.line.waits().mean()

    assert_agrees(run(Server, duration=1e4, warmup=50, replications=10), {"wait": 0.6 / 0.4})


def test_a_job_from_before_the_window_stays_uncounted():
    def script(s):
        s.callback.schedule(3, s.resource.fail)
        s.callback.schedule(4, s.resource.repair)
        yield s.resource.work(5)

    def collect(s):
        s.note(s.resource.line.waits().count())

    assert play(script, collect, warmup=1, duration=9) == [(10, 0)]


@scenario
def test_acquire_any_counts_once(s):
    def counts():
        return [(w.served, w.gave_up, w.waiting) for w in (x.line.waits() for x in both)]

    both = [s.resource, s.pool]
    s.resource.fail()
    s.pool.fail()
    s.start("served", sim.acquire_any, both)
    s.start("leaves", sim.acquire_any, both, timeout=1)
    s.start("balks", sim.acquire_any, both, timeout=0)
    yield sim.hold(2)
    assert counts() == [(0, 2, 1), (0, 0, 0)]
    s.pool.repair()
    yield sim.hold(1)
    assert counts() == [(0, 2, 0), (1, 0, 0)] and s.pool.line.waits().mean() == 2


@each("seed", *range(3 * SCALE))
@scenario
def test_waits_that_are_read_all_the_time(s, seed):
    rng, spells = stdlib_random.Random(seed), []

    def customer():
        spell = [sim.now(), None]
        spells.append(spell)
        signal = yield s.resource.acquire(timeout=rng.uniform(0, 90))
        spell[1] = sim.now()
        yield sim.hold(3 * (signal == sim.SUCCESS))

    for _ in range(400):
        sim.spawn(customer(), priority=rng.randint(0, 2))
        yield sim.hold(rng.random())
        known = [(sim.now() if end is None else end) - start for start, end in spells]
        waits = s.resource.line.waits()
        assert (waits.count(), waits.mean(), waits.max()) == approx(
            (len(known), np.mean(known), max(known))
        )
    assert waits.waiting > 30 and waits.std() == approx(np.std(known, ddof=1))


@scenario
def test_a_running_quantile_is_numpys(s):
    rng = stdlib_random.Random(1)
    for count in range(500):
        for _ in range(100 if count == 300 else 1):
            s.samples.add(rng.gauss(0, 1))
        q = rng.choice([0, 0.5, 1, rng.random()])
        assert s.samples.quantile(q) == np.quantile(s.samples.values(), q)


def test_a_counter_keeps_to_the_window():
    def script(s):
        counter = Counter(name="breaches")
        yield sim.hold(0.5)
        for _ in range(24):
            counter.add()
            counter.add(np.True_)
            yield sim.hold(1)
        s.note(counter.count(), counter.rate(), type(counter.count()))

    assert play(script, warmup=10, duration=10, cooldown=5) == [(24.5, 20, 2.0, int)]


@each("amount", -1, np.nan, np.inf)
def test_a_counter_refuses_what_is_no_count(amount):
    assert "breaches counts" in fails(lambda s: Counter(name="breaches").add(amount))


@scenario
def test_numbers_in_files_round_trip(s, tmp_path):
    samples = [1000001.0, 0.1 + 0.2, 1e22, 10.05, -2.0]
    for sample in samples:
        s.samples.add(sample)
    s.samples.print_file(tmp_path / "samples")
    s.samples.fivenum_file(tmp_path / "five")
    assert (tmp_path / "samples").read_text().split()[0] == "1000001"
    assert np.loadtxt(tmp_path / "samples").tolist() == samples
    assert list(map(float, (tmp_path / "five").read_text().split()[1::2])) == sorted(samples)
    yield sim.hold(1000001.5)
    yield s.queue.put(1)
    yield sim.hold(1)
    s.queue.history().print_file(tmp_path / "rows")
    s.queue.report_file(tmp_path / "report")
    assert np.loadtxt(tmp_path / "rows").tolist() == s.queue.history().table().tolist()
    mean = re.search(r"Mean +(\S+)", (tmp_path / "report").read_text())[1]
    assert float(mean) == s.queue.mean_level()


@scenario
def test_a_transfer_falls_short_only_by_rounding(s):
    yield s.queue.put(9_999_992.5)
    assert (yield s.queue.get(10_000_000, timeout=5)) == sim.TIMEOUT
    yield s.tank.put(0.999_999_5)
    assert (yield s.tank.get(1, timeout=0)) == sim.TIMEOUT
    yield s.tank.get(s.tank.level())
    for _ in range(300):
        yield s.tank.put(1 / 300)
    assert (yield s.tank.get(1, timeout=0)) == sim.SUCCESS


DELAYS = {
    "hold": lambda s, delay: sim.hold(delay),
    "work": lambda s, delay: s.resource.work(delay),
    "timeout": lambda s, delay: s.queue.get(timeout=delay),
    "timer": lambda s, delay: sim.timer_add(sim.current(), delay) and sim.suspend(),
    "event": lambda s, delay: s.alarm.schedule(delay).wait_event(),
}


@each("kind", *DELAYS)
def test_a_constant_delay_that_the_clock_swallows(kind):
    def script(s):
        _ = yield DELAYS[kind](s, 1e-7)

    assert "rounding spoils a delay of 1e-07" in fails(script, start_time=1.8e9, duration=1)


@each("rest, draw", (1, lambda: random.exponential(1e-7)), (0, lambda: 1e-6))
def test_delays_that_the_clock_distorts(rest, draw):
    def script(s):
        for _ in range(1000):
            yield sim.hold(rest)
            yield sim.hold(draw())

    assert "rounding spoils" in fails(script, start_time=1.8e9)


@pytest.mark.parametrize("draw", [lambda: random.gamma(0.05), lambda: 0.1 + 0.2 - 0.3])
def test_a_tail_or_a_residue_is_no_error(draw):
    def script(s):
        swallowed = 0
        for _ in range(5000):
            yield sim.hold(1)
            before = sim.now()
            yield sim.hold(draw())
            swallowed += sim.now() == before
        s.note(swallowed)

    assert play(script, start_time=1e6)[0][1] > 1000


def test_a_computed_nan_is_itself_and_no_other():
    def script(s):
        s.level = 1e308
        big = s.level * 10
        first, second, element = big - big, big - big, np.array([np.nan])[0]
        s.note(first in [first], first in [second], element in [element], {first: 1}.get(first))
        yield sim.hold(1)

    assert play(script) == [(0, True, False, True, 1)]
