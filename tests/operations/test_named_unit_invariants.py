"""Pools that choose keep their invariants under random outages, shifts, robberies and signals."""

import random
from collections import Counter

import pytest
from harness import SCALE, run

import cimba.sim as sim

pytestmark = pytest.mark.plain_only
PRIORITIES = (None, None, 0.5, (1, -2), 2)
WORN = sim.breakdowns(
    sim.breakdowns(clock="uses", time_to_failure=3, repair=1, work="finish", crew="crew"),
    clock="busy",
    time_to_failure=7,
    repair=2,
)


class Stress(sim.Model):
    crew: sim.Pool = sim.shifts({0: 1, 5: 0}, period=7, preempt=True)
    named: sim.Pool = sim.breakdowns(sim.units(4, each=WORN), time_to_failure=40, repair=2)
    ranked: sim.Pool = sim.overtaking(sim.dispatch(sim.units(4), key=lambda item: item))
    relieved: sim.Pool = sim.shifts({0: 3, 4: 2, 9: 3}, period=12, handover=True)
    plain: sim.Pool = 3

    def __init__(self):
        self.pools = [self.named, self.ranked, self.relieved, self.plain]
        self.rng, self.wanted, self.actors = random.Random(self.seed), {}, []
        self.totals = Counter()

    def request(self, pool):
        rng, amount = self.rng, self.rng.choice((1, 1, 2))
        terms = {"timeout": rng.choice((0, 1, 3, 8)), "priority": rng.choice(PRIORITIES)}
        call = rng.choice(("acquire", "preempt", "work", "any", "all"))
        self.wanted[sim.current()] = None
        if call == "all":
            pools = rng.sample([self.named, self.relieved, self.plain], 2)
            _ = yield sim.acquire_all(pools, reserve=rng.random() < 0.3, **terms)
            return
        terms["item"] = rng.random()
        if call == "any":
            _ = yield sim.acquire_any(rng.sample(self.pools, 2), **terms)
            return
        suits = set(rng.sample(range(4), 3))
        if pool is not self.plain and rng.random() < 0.5:
            terms |= {"where": suits.__contains__, "key": lambda unit: -unit}
        if call == "work":
            policy = rng.choice(("resume", "restart", "abandon"))
            _ = yield pool.work(rng.randint(0, 3), amount, on_interrupt=policy, **terms)
            assert pool.held() == 0
            return
        self.wanted[sim.current()] = amount, terms.get("where")
        got = (yield getattr(pool, call)(amount, **terms)) == sim.SUCCESS
        self.wanted[sim.current()], units = None, pool.units()
        assert len(units) == got * amount and all(map(terms.get("where", str), units))
        if got and (yield pool.work(rng.randint(0, 2), held=True)) == sim.SUCCESS:
            assert pool.held() == amount
            if pool in (self.named, self.ranked):
                assert sorted(pool.units()) == sorted(units)
            if rng.random() < 0.3:
                pool.hand_over(sim.spawn(self.cleaner()), 1)

    def cleaner(self):
        _ = yield sim.hold(1)

    def actor(self):
        while True:
            with self.named, self.ranked, self.relieved, self.plain:
                yield from self.request(self.rng.choice(self.pools))
                _ = yield sim.hold(self.rng.randint(1, 2))
                for pool in self.pools:
                    pool.held()

    def check(self, pool):
        members, holders = pool.members(), pool.holders()
        assert Counter(x.holder() for x in members if x.holder() is not None) == holders
        assert pool.line.length() == len(pool.line.waiters())
        if pool is self.plain:
            return
        assert pool.in_use() == sum(holders.values())
        if pool is self.relieved:
            return
        free = [x.object for x in members if x.capacity() and not x.is_down() and not x.holder()]
        assert pool.available() == len(free)
        assert pool.capacity() == sum(x.capacity() for x in members)
        waiters = pool.line.waiters()
        for waiter in waiters if pool is self.ranked else waiters[:1]:  # no wake-up is lost
            if self.wanted.get(waiter) and all(self.wanted.get(x) for x in waiters):
                amount, where = self.wanted[waiter]
                assert len(list(filter(where or str, free))) < amount
                self.totals["checks"] += 1

    @sim.process(priority=-99)
    def meddle(self):
        rng, actors, totals = self.rng, self.actors, self.totals
        actors += [sim.spawn(self.actor(), priority=rng.choice((0, 1, 1.5))) for _ in range(14)]
        for _ in range(400):
            unit = rng.choice(rng.choice(self.pools[:2]).members())
            action, index = rng.randrange(12), rng.randrange(len(actors))
            if action < 3:
                unit.set_capacity(action > 0, preempt=rng.random() < 0.5)
            elif action == 3:
                unit.fail(rng.random() < 0.5)
            elif action < 9:
                unit.repair()
            elif action == 9:
                sim.interrupt(actors[index])
            elif action == 10:
                sim.set_priority(actors[index], rng.choice(PRIORITIES[2:]))
            else:
                sim.stop(actors[index])
                actors[index] = sim.spawn(self.actor())
            yield sim.hold(0)
            for pool in self.pools:
                self.check(pool)
                totals[pool, "held"] += sum(pool.holders().values())
                for each in pool.members():
                    is_held = each.holder() is not None
                    is_on = pool in self.pools[:2] and each.capacity()
                    totals.update({(pool, "on"): is_on, (pool, "over"): is_held and not is_on})
                    totals[pool, "lost"] += is_on and each.is_down() and not is_held
                    totals[pool, each.number] += is_held
            yield sim.hold(1)
        sim.end_trial()

    @sim.collect
    def verify(self):
        totals = self.totals
        assert totals["checks"] > 20
        for pool in self.pools:
            on_duty = pool.capacity_history().mean() * 400
            busy = pool.utilization() * on_duty + pool.overtime()
            assert 0 < busy == pytest.approx(totals[pool, "held"])
            for each in pool.members():
                assert each.history().mean() * 400 == pytest.approx(totals[pool, each.number])
        for pool in self.pools[:2]:
            assert pool.overtime() == pytest.approx(totals[pool, "over"])
            assert 1 - pool.availability() == pytest.approx(
                totals[pool, "lost"] / totals[pool, "on"]
            )


@pytest.mark.parametrize("seed", range(12 * SCALE))
def test_invariants_hold(seed):
    run(Stress, seed=seed, duration=1e6, event_log=seed % 3 == 0)
