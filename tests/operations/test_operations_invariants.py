"""Pools keep their invariants under random shifts, failures, joint requests, work and signals."""

import random

import pytest
from harness import SCALE
from stage import play

import cimba.sim as sim


def check(pools, wanted, processes):
    """Called when all else at an instant is done."""
    for pool in pools:
        holders, waiters = pool.holders(), pool.line.waiters()
        assert pool.in_use() == sum(pool.held(each) for each in {*holders, *waiters})
        assert all(sim.status(each) == 1 for each in (*holders, *waiters))
        assert pool.line.length() == len(waiters) == len(set(waiters))
        priorities = [sim.priority(each) for each in waiters]
        assert priorities == sorted(priorities, reverse=True)
        gathered = pool.in_use() - sum(holders.values())
        if pool.is_down() or pool.in_use() > pool.capacity():
            assert pool.available() == gathered == 0
    for process in processes:
        kind, amounts = wanted.get(process, (None, {}))
        lines = [pool for pool in amounts if process in pool.line.waiters()]
        fits = [
            pool.line.waiters()[0] == process
            and pool.available() + pool.held(process) - pool.holders().get(process, 0)
            >= amounts[pool]
            for pool in lines
        ]
        if lines:  # no wake-up is lost, and a joint request is in all its lines and gathers nothing
            assert not (all(fits) if kind == "all" else any(fits))
            assert len(lines) == len(amounts)
            if kind in ("all", "any"):
                assert all(p.held(process) == p.holders().get(process, 0) for p in lines)


@pytest.mark.parametrize("seed", range(25 * SCALE))
def test_invariants_hold(seed):
    rng = random.Random(seed)
    wanted, processes, checks = {}, [], []

    def actor(pools):
        me = sim.current()
        while True:
            kind = rng.choice(("acquire", "preempt", "work", "all", "any"))
            chosen = rng.sample(pools, 2 if kind in ("all", "any") else 1)
            amounts = {pool: rng.randint(1, 3) for pool in chosen}
            pool, timeout = chosen[0], rng.choice((0, 1, 3, 8))
            if kind == "all" and any(each.line.lifo for each in chosen):
                continue
            wanted[me] = kind, amounts
            with pools[0], pools[1], pools[2]:
                if kind == "work":
                    policy = rng.choice(("resume", "restart", "abandon"))
                    options = {"on_interrupt": policy, "preempt": rng.random() < 0.5}
                    yield pool.work(rng.randint(0, 3), amounts[pool], timeout=timeout, **options)
                    assert pool.held() == 0
                elif kind == "all":
                    got = (yield sim.acquire_all(amounts, timeout=timeout)) == sim.SUCCESS
                    assert all(each.held() == got * amounts[each] for each in chosen)
                elif kind == "any":
                    _, got = yield sim.acquire_any(amounts, timeout=timeout)
                    assert all(each.held() == (each is got) * amounts[each] for each in chosen)
                else:
                    got = (yield getattr(pool, kind)(amounts[pool], timeout=timeout)) == sim.SUCCESS
                    assert pool.held() == got * amounts[pool]
                assert not any(each.held() and each.is_down() for each in chosen)
                yield sim.hold(rng.randint(1, 3))
            assert not any(each.held() for each in pools)

    def script(s):
        pools = [sim.Pool(3, maximum=5) for _ in range(3)]
        pools[2].line.lifo = seed % 2
        sim.set_priority(sim.current(), -99)
        processes.extend(sim.spawn(actor(pools), priority=rng.randint(0, 2)) for _ in range(8))
        for _ in range(300):
            pool, index = rng.choice(pools), rng.randrange(len(processes))
            action = rng.randrange(9)
            if action < 2:
                pool.set_capacity(rng.randint(0, 5), preempt=action)
            elif action == 2:
                pool.fail(rng.random() < 0.5)
            elif action < 6:
                pool.repair()
            elif action == 6:
                sim.interrupt(processes[index], rng.randint(0, 1))
            elif action == 7:
                sim.set_priority(processes[index], rng.randint(0, 2))
            else:
                sim.stop(processes[index])
                processes[index] = sim.spawn(actor(pools))
            yield sim.hold(rng.randint(0, 1))
            check(pools, wanted, processes)
            checks.append(sum(pool.line.length() for pool in pools))
        for pool in pools:
            waits, history = pool.line.waits(), pool.line.history()
            assert waits.mean() * waits.count() == pytest.approx(history.mean() * sim.now())
            on_duty = pool.capacity_history().mean() * sim.now()
            busy = pool.utilization() * on_duty + pool.overtime()
            assert busy == pytest.approx(pool.mean_in_use() * sim.now())
        sim.end_trial()

    play(script, duration=1e6)
    assert len(checks) == 300 and sum(checks) > 300
