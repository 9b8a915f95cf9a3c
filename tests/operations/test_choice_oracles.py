"""Random requests get what, and when, a plain reading of the rules gives them."""

import heapq
import random
from math import inf
from types import SimpleNamespace

import pytest
from harness import SCALE, Notes, run

import cimba.sim as sim

pytestmark = pytest.mark.plain_only
PRIORITIES = (0, 0, 1, -0.5, 0.5, 1.0, (0, 1), (0, -2.5), (1, 0, 3), (0.5, 2**60 + 1), (0.5, 2**60))


def padded(priority):
    return (*(priority if isinstance(priority, tuple) else (priority,)), 0, 0)[:3]


def in_order(waiting, key=lambda job: 0):
    by_key = sorted(waiting, key=key)
    return sorted(by_key, key=lambda job: padded(job.priority), reverse=True)


def replay(events, settle):
    """Run (time, action) pairs, which may add more. No two are at one time."""
    heapq.heapify(events)
    while events:
        now, action = heapq.heappop(events)
        has_changed = action() is not False
        while has_changed:
            has_changed = settle(now)


def pool_oracle(jobs, outages, dispatches, overtakes):
    free, down, waiting, served = set(range(5)), [], [], {}

    def settle(now):
        for job in in_order(waiting, lambda job: abs(job.due - now) if dispatches else 0):
            fit = sorted(sorted(free - set(down)), key=job.key)
            fit = list(filter(job.where or (lambda _: True), fit))[: job.amount]
            if len(fit) == job.amount:
                waiting.remove(job)
                free.difference_update(fit)
                served[job.at] = now, fit
                heapq.heappush(events, (now + job.length, lambda fit=fit: free.update(fit)))
                return True
            if not (overtakes or job.where):
                return False

    events = [(job.at, lambda job=job: waiting.append(job)) for job in jobs]
    events += [(x.at + x.patience, lambda x=x: x in waiting and waiting.remove(x)) for x in jobs]
    for unit, start, length in outages:
        events += [(start, lambda unit=unit: down.append(unit))]
        events += [(start + length, lambda unit=unit: down.remove(unit))]
    replay(events, settle)
    return served


@pytest.mark.parametrize("seed", range(32 * SCALE))
def test_pools(seed):
    rng = random.Random(seed)
    dispatches, overtakes, is_named, chooses = (seed >> bit & 1 for bit in range(4))
    jobs = [
        SimpleNamespace(
            at=rng.uniform(0, 100),
            length=rng.uniform(0, 3),
            patience=rng.uniform(0, 20),
            due=rng.uniform(0, 100),
            amount=rng.choice((1, 1, 2, 3)),
            priority=rng.choice(PRIORITIES),
            is_own=rng.random() < 0.5,
            where=rng.choice((None, set(rng.sample(range(5), 3)).__contains__))
            if chooses
            else None,
            key=rng.choice((None, lambda unit: -unit % 3)) if chooses else None,
        )
        for _ in range(150)
    ]
    outages = [
        (rng.randrange(5), rng.uniform(0, 100), rng.uniform(0, 9)) for _ in range(20 * is_named)
    ]
    served = Notes()
    declaration = sim.units(5) if is_named else 5
    declaration = sim.overtaking(declaration) if overtakes else declaration
    if dispatches:
        declaration = sim.dispatch(declaration, key=lambda job: abs(job.due - sim.now()))

    class Shop(sim.Model):
        pool: sim.Pool = declaration

        @sim.process
        def start(self):
            for job in jobs:
                sim.spawn(self.job(job), priority=3 if job.is_own else job.priority)
            for outage in outages:
                sim.spawn(self.outage(*outage))

        def job(self, job):
            yield sim.hold(job.at)
            terms = {"priority": job.priority if job.is_own else None, "item": job}
            terms |= {"where": job.where, "key": job.key, "timeout": job.patience}
            if (yield self.pool.acquire(job.amount, **terms)) == sim.SUCCESS:
                served.append((job.at, (sim.now(), self.pool.units())))
                yield sim.hold(job.length)

        def outage(self, unit, start, length):
            yield sim.hold(start)
            self.pool.member(unit).fail(interrupt=False)
            yield sim.hold(length)
            self.pool.member(unit).repair()

    run(Shop)
    assert dict(served) == pool_oracle(jobs, outages, dispatches, overtakes)
    assert 30 < len(served) < len(jobs)


def batch_from(items, job, with_any):
    groups = {}
    for item in sorted(items, key=job.key) if job.key else items:
        groups.setdefault(job.by and job.by(item), []).append(item)
    full = [group for group in groups.values() if len(group) >= job.least]
    return (full or [*(groups.values() if with_any else ()), []])[0][: job.most]


def store_oracle(puts, jobs):
    stores, waiting, got = ([], []), [], {}

    def take(job, now, with_any=False):
        for number in (0, 1) if job.call == "any" else (job.store,):
            items = [item for _, item in stores[number] if not job.where or job.where(item)]
            if batch := batch_from(items, job, with_any):
                stores[number][:] = [each for each in stores[number] if each[1] not in batch]
                waiting.remove(job)
                got[job.at] = now, batch
                return True

    def expire(job):
        if job in waiting and not (job.call == "batch" and take(job, job.at + job.patience, True)):
            waiting.remove(job)

    def put(number, item, priority):
        stores[number].append((padded(priority if number else 0), item))
        stores[number].sort(key=lambda each: each[0], reverse=True)

    events = [(at, lambda rest=rest: put(*rest)) for at, *rest in puts]
    events += [(job.at, lambda job=job: waiting.append(job)) for job in jobs]
    events += [(job.at + job.patience, lambda job=job: expire(job)) for job in jobs]
    replay(events, lambda now: any(take(job, now) for job in in_order(waiting)))
    return got, [[item for _, item in store] for store in stores]


@pytest.mark.parametrize("seed", range(24 * SCALE))
def test_stores(seed):
    rng = random.Random(seed)
    count = (100, 250, 500)[seed % 3]
    puts = [
        (rng.uniform(0, 99), n % 2, n, rng.choice(PRIORITIES))
        for n in rng.sample(range(999), count)
    ]
    jobs, got, left = [], Notes(), Notes()
    for _ in range(150):
        call = rng.choice(("take", "batch", "batch", "any"))
        least = rng.randint(1, 4) if call == "batch" else 1
        job = SimpleNamespace(call=call, least=least, most=least, by=None, key=None, where=None)
        job.at, job.patience, job.store = rng.uniform(0, 99), rng.uniform(0, 40), rng.randrange(2)
        job.priority = rng.choice(PRIORITIES)
        job.key = None if call == "any" else rng.choice((None, lambda item: item % 7))
        if call == "batch":
            job.most, job.by = rng.choice((least, 5, 999)), rng.choice((None, lambda x: x % 5))
        elif call == "take":
            job.where = rng.choice((None, lambda item: item % 3 == 0))
        jobs.append(job)

    class Yard(sim.Model):
        def __init__(self):
            self.stores = [sim.Store(), sim.PQueue()]

        @sim.process
        def start(self):
            for put in puts:
                sim.spawn(self.putter(*put))
            for job in jobs:
                sim.spawn(self.taker(job), priority=job.priority)

        def putter(self, at, number, item, priority):
            yield sim.hold(at)
            yield self.stores[number].put(item, *[priority] * number)

        def taker(self, job):
            yield sim.hold(job.at)
            store, terms = self.stores[job.store], {"key": job.key, "timeout": job.patience}
            if job.call == "batch":
                batch = yield store.take_batch(job.least, job.most, by=job.by, **terms)
            elif job.call == "take":
                batch = [(yield store.take(where=job.where, **terms))]
            else:
                store, item = yield sim.take_any(self.stores, timeout=job.patience)
                assert store is (None if item == sim.TIMEOUT else self.stores[item % 2])
                batch = [item]
            if batch not in ([], [sim.TIMEOUT]):
                got.append((job.at, (sim.now(), batch)))

        @sim.collect
        def measure(self):
            came = {item: at for at, _, item, _ in puts}
            left.extend(map(list, self.stores))
            for store in self.stores:
                assert store.ages() == [sim.now() - came[item] for item in store]
            waits = [store.get_line.waits() for store in self.stores]
            assert sum(each.count() for each in waits) == len(jobs)
            assert sum(each.served for each in waits) == len(got)

    run(Yard)
    assert (dict(got), list(left)) == store_oracle(puts, jobs)


@pytest.mark.parametrize("seed", range(8 * SCALE))
def test_whole_transfers(seed):
    rng, overtakes = random.Random(seed), seed % 2
    jobs = [
        SimpleNamespace(at=rng.uniform(0, 99), change=sign * rng.randint(1, 8), priority=priority)
        for sign in (1, -1)
        for priority in rng.choices(PRIORITIES, k=60)
    ]
    level, waiting, expected, done = [0], [], {}, Notes()

    def settle(now):
        for sign in (1, -1):
            line = in_order(job for job in waiting if job.change * sign > 0)
            for job in line if overtakes else line[:1]:
                if 0 <= level[0] + job.change <= 16:
                    level[0], expected[job.at] = level[0] + job.change, now
                    waiting.remove(job)
                    return True

    class Depot(sim.Model):
        tank: sim.Queue = sim.overtaking(16) if overtakes else 16

        @sim.process(copies=len(jobs))
        def mover(self, number):
            job = jobs[number]
            sim.set_priority(sim.current(), job.priority)
            yield sim.hold(job.at)
            move = self.tank.put if job.change > 0 else self.tank.get
            if (yield move(abs(job.change), whole=True, timeout=9.5)) == sim.SUCCESS:
                done.append((job.at, sim.now()))
            else:
                assert self.tank.moved() == 0

    events = [(job.at, lambda job=job: waiting.append(job)) for job in jobs]
    events += [(x.at + 9.5, lambda x=x: x in waiting and waiting.remove(x)) for x in jobs]
    replay(events, settle)
    run(Depot)
    assert dict(done) == expected


@pytest.mark.parametrize("seed", range(4 * SCALE))
def test_one_instant_runs_by_priority_of_any_kind(seed):
    rng, order = random.Random(seed), Notes()
    priorities = rng.choices((*PRIORITIES, inf, -inf, 1e30), k=300)

    class Crowd(sim.Model):
        @sim.event
        def ring(self, number):
            order.append(number)

        @sim.process
        def start(self):
            lane, entries = sim.PQueue(), []
            for number, priority in enumerate(priorities):
                entries.append(lane.put(number, rng.choice(PRIORITIES)))
                self.ring.schedule(1, number, 0.25).reprioritize(priority)
                sleeper = sim.spawn(self.sleeper(number), priority=(0, 0.5))
                yield sim.hold(0)
                sim.set_priority(sleeper, priority)
                assert sim.priority(sleeper) == priority
            for entry, priority in zip(entries, priorities, strict=True):
                lane.position(entry), lane.reprioritize(entry, priority)
            order.extend(lane)
            assert [lane.position(entries[each]) for each in lane] == list(range(1, 301))

        def sleeper(self, number):
            yield sim.hold(2)
            order.append(number)

    run(Crowd)
    assert order == 3 * sorted(range(300), key=lambda n: padded(priorities[n]), reverse=True)
