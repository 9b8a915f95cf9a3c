"""Pools keep their invariants under random shifts, failures, joint requests, work and signals."""

import random
from collections import Counter

import numpy as np
import pytest
from harness import SCALE, run
from stage import build, play

import cimba.sim as sim

JOINT = ("all", "reserve", "any")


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

    def fits(process, pool):
        waiters = pool.line.waiters()
        ahead = waiters[: waiters.index(process)]
        free = pool.capacity() - sum(pool.holders().values())
        is_free = not pool.is_down() and free >= wanted[process][1][pool]
        return is_free and not any(stands(each, pool) for each in ahead)

    def stands(process, pool):
        kind, amounts = wanted[process]
        return kind != "all" or all(fits(process, each) for each in amounts if each is not pool)

    for process in processes:
        kind, amounts = wanted.get(process, (None, {}))
        lines = [pool for pool in amounts if process in pool.line.waiters()]
        if lines:  # no wake-up is lost, and a joint request is in all its lines and gathers nothing
            assert not (any if kind == "any" else all)(fits(process, pool) for pool in lines)
            assert len(lines) == len(amounts)
            if kind in JOINT:
                assert all(p.held(process) == p.holders().get(process, 0) for p in lines)


@pytest.mark.parametrize("seed", range(25 * SCALE))
def test_invariants_hold(seed):
    rng = random.Random(seed)
    wanted, processes, checks, held = {}, [], [], Counter()

    def actor(pools):
        me = sim.current()
        while True:
            kind = rng.choice(("acquire", "preempt", "work", "all", *JOINT))
            chosen = rng.sample(pools, 2 if kind in JOINT else 1)
            amounts = {pool: rng.randint(1, 3) for pool in chosen}
            pool, timeout = chosen[0], rng.choice((0, 1, 3, 8))
            if kind in ("all", "reserve") and any(each.line.lifo for each in chosen):
                continue
            wanted[me] = kind, amounts
            with pools[0], pools[1], pools[2]:
                if kind == "work":
                    policy = rng.choice(("resume", "restart", "abandon"))
                    options = {"on_interrupt": policy, "preempt": rng.random() < 0.5}
                    duration = rng.randint(0, 3)
                    _ = yield pool.work(duration, amounts[pool], timeout=timeout, **options)
                    assert pool.held() == 0
                elif kind in ("all", "reserve"):
                    options = {"timeout": timeout, "reserve": kind == "reserve"}
                    got = (yield sim.acquire_all(amounts, **options)) == sim.SUCCESS
                    assert all(each.held() == got * amounts[each] for each in chosen)
                elif kind == "any":
                    _, got = yield sim.acquire_any(amounts, timeout=timeout)
                    assert all(each.held() == (each is got) * amounts[each] for each in chosen)
                else:
                    got = (yield getattr(pool, kind)(amounts[pool], timeout=timeout)) == sim.SUCCESS
                    assert pool.held() == got * amounts[pool]
                assert not any(each.held() and each.is_down() for each in chosen)
                _ = yield sim.hold(rng.randint(1, 3))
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
            yield sim.hold(0)
            step = rng.randint(0, 1)
            held.update({pool: step * sum(pool.holders().values()) for pool in pools})
            yield sim.hold(step)
            check(pools, wanted, processes)
            checks.append(sum(pool.line.length() for pool in pools))
        for pool in pools:
            waits, history = pool.line.waits(), pool.line.history()
            assert waits.mean() * waits.count() <= history.mean() * sim.now() + 1e-9
            on_duty = pool.capacity_history().mean() * sim.now()
            busy = pool.utilization() * on_duty + pool.overtime()
            assert busy == pytest.approx(held[pool])
        sim.end_trial()

    play(script, duration=1e6)
    assert len(checks) == 300 and sum(checks) > 300


@pytest.mark.parametrize("seed", range(10 * SCALE))
def test_resumed_work_takes_just_its_duration(seed):
    rng = random.Random(seed)
    jobs = [(rng.randint(0, 5), rng.randint(1, 3)) for _ in range(60)]

    def script(s):
        s.pool.line.lifo = seed % 2
        for job in jobs:
            options = {"preempt": rng.random() < 0.5, "priority": rng.randint(0, 2)}
            s.start("job", s.pool.work, *job, keep=0, **options)
            s.pool.set_capacity(rng.randint(0, 5), preempt=rng.random() < 0.5)
            s.pool.fail(rng.random() < 0.5) if rng.random() < 0.3 else s.pool.repair()
            yield sim.hold(rng.randint(0, 2))
        s.pool.set_capacity(5)
        while s.pool.is_down():
            s.pool.repair()

    def collect(s):  # each job is one wait, and Little's law holds for the sum of its spells
        waits = s.pool.line.waits()
        assert (waits.count(), waits.served) == (len(jobs), len(jobs))
        assert waits.mean() * len(jobs) == pytest.approx(s.pool.line.mean_length() * sim.now())

    model, log = build(script, collect)
    events = run(model, event_log=True).event_log()
    assert [signal for _, _, signal in log] == [sim.SUCCESS] * len(jobs)
    taken, freed = (
        events["action"] == "acquire",
        np.isin(events["action"], ("release", "preempted")),
    )
    unit_times = events["time"] * events["amount"]
    assert unit_times[freed].sum() - unit_times[taken].sum() == sum(d * n for d, n in jobs)
    assert "preempted" in events["action"]


@pytest.mark.parametrize("seed", range(10 * SCALE))
def test_tanks_and_stores_lose_nothing_as_their_capacities_change(seed):
    rng = random.Random(seed)
    net = {"tank": 0.0, "shelf": 0}

    def mover(s):
        sign, amount, timeout = rng.choice((1, -1)), rng.randint(1, 12) / 4, rng.choice((0, 2, 9))
        signal = yield (s.tank.put if sign > 0 else s.tank.get)(amount, timeout=timeout)
        net["tank"] += sign * (amount if signal == sim.SUCCESS else s.tank.moved())
        if sign > 0:
            signal = yield s.shelf.put("x", timeout=timeout)
        else:
            signal, _ = yield s.shelf.get(timeout=timeout)
        net["shelf"] += sign * (signal == sim.SUCCESS)

    def script(s):
        sim.set_priority(sim.current(), -99)
        for entity in (s.tank, s.shelf):
            entity.put_line.lifo = entity.get_line.lifo = seed % 2
        for _ in range(300):
            sim.spawn(mover(s), priority=rng.randint(0, 1))
            s.tank.set_capacity(rng.randint(0, 12) / 2)
            s.shelf.set_capacity(rng.randint(0, 3))
            yield sim.hold(rng.randint(0, 1))
            for entity, level in ((s.tank, s.tank.level()), (s.shelf, s.shelf.length())):
                assert not (entity.space() and entity.put_line.length())
                assert not (level and entity.get_line.length())

    def collect(s):
        assert net == {"tank": s.tank.level(), "shelf": s.shelf.length()}
        for line in (s.tank.put_line, s.tank.get_line, s.shelf.put_line, s.shelf.get_line):
            waited = line.waits().mean() * line.waits().count()
            assert 0 < waited == pytest.approx(line.mean_length() * sim.now())

    play(script, collect)
