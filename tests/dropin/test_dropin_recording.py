"""A SimPy program's log agrees with its resources, and recording changes nothing."""

import gc
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from dropin_programs import Program
from harness import SCALE

import cimba.simpy as simpy
from cimba._log import spells
from cimba._log.format import Action

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def story(log):
    table = log.table()
    rows = table[table["entity"] != ""][["time", "process", "action", "item"]].tolist()
    return [" ".join([f"{time:g}", *words]).strip().replace("  ", " ") for time, *words in rows]


def names_in(log):
    return [each.name for each in log.entities[1:]]


@pytest.mark.parametrize("batch", range(2 * SCALE))
def test_random_programs_run_as_before_and_end_as_their_logs_do(batch):
    checked = 0
    gc.disable()  # collecting an abandoned generator runs its clean-up, at an arbitrary moment
    try:
        for seed in range(100 * batch, 100 * batch + 100):
            if (plain := Program(simpy, seed)).hostility:  # it notes every look at an attribute
                continue
            with simpy.recording() as recorded:
                program = Program(simpy, seed)
                trace = program.run()
            assert trace == plain.run(), f"seed {seed}"
            (log,) = recorded.logs()
            assert (np.diff(log.rows.time) >= 0).all()
            everything = [*program.resources, *program.stores, program.tank]
            levels = [len(x.users) for x in program.resources]
            levels += [*(len(x.items) for x in program.stores), program.tank.level]
            assert [x.value[-1] for x in spells.levels(log)[1:]] == pytest.approx(levels), seed
            lines = [len(x.put_queue) + len(x.get_queue) for x in everything]
            assert [x.value[-1] for x in spells.line_lengths(log)[1:]] == lines, seed
            assert np.count_nonzero(spells.waits(log).ending == Action.NONE) == sum(lines)
            checked += len(log.rows)
    finally:
        gc.enable()
        gc.collect()
    assert checked > 1000


@pytest.mark.parametrize("kind", ["Resource", "PriorityResource", "PreemptiveResource"])
def test_the_waits_are_those_that_the_program_measures(kind):
    class Counted(getattr(simpy, kind)):
        def _do_put(self, event):
            return super()._do_put(event)

    def customer():
        arrived, terms = env.now, () if kind == "Resource" else (rng.randrange(3),)
        with desk.request(*terms) as request:
            try:
                is_served = request in (yield request | env.timeout(2))
                waits.append(env.now - arrived)
                outcomes.append(is_served)
                yield env.timeout(rng.expovariate(0.5) * is_served)
            except simpy.Interrupt:
                preemptions.append(env.now)

    def arrive():
        for _ in range(300):
            yield env.timeout(rng.expovariate(1))
            env.process(customer())

    rng, waits, outcomes, preemptions = random.Random(1), [], [], []
    with simpy.recording() as recorded:
        env = simpy.Environment()
        desk = Counted(env, 2)
        env.process(arrive())
        env.run()
    (log,) = recorded.logs()
    found, holds = spells.waits(log), spells.holds(log)
    assert sorted(found.end - found.start) == pytest.approx(sorted(filter(None, waits)))
    assert np.count_nonzero(found.ending == Action.LEAVE) == outcomes.count(False) > 10
    assert sorted(holds.end[holds.ending == Action.PREEMPTED]) == preemptions
    assert bool(preemptions) == (kind == "PreemptiveResource") and {*holds.unit} == {0, 1}


def test_stores_and_what_is_done_to_them_by_hand():
    def user(env, store):
        yield store.get(lambda item: item == "b")
        store.items.append("c")
        yield store.get(lambda item: item == "c")
        yield env.timeout(1)
        store._capacity = 1
        yield store.put("d")

    def clear(env, store):
        yield env.timeout(3)
        yield store.get()

    with simpy.recording() as recorded:
        env = simpy.Environment()
        shelf = simpy.FilterStore(env, 5)
        shelf.items = ["a", "b"]
        env.process(user(env, shelf))
        env.process(clear(env, shelf))
        env.run()
    assert story(recorded.logs()[0]) == [
        "0 put a", "0 put b", "0 user get b", "0 put c", "0 user get c", "1 capacity",
        "1 user wait", "3 clear get a", "3 user put d",
    ]  # fmt: skip


def test_a_subclass_that_gives_batches_and_a_container():
    class Batches(simpy.Store):
        def _do_get(self, event):
            if len(self.items) >= 2:
                batch, self.items = self.items[:2], self.items[2:]
                event.succeed(batch)

    def oven(env):
        yield rack.get()
        yield fuel.get(2.5)

    def feed(env):
        for number in range(2):
            yield env.timeout(1)
            yield rack.put(simpy.PriorityItem(0, number))
        yield env.timeout(1)
        fuel._level += 4

    with simpy.recording() as recorded:
        env = simpy.Environment()
        rack, fuel = Batches(env), simpy.Container(env, 10, init=3)
        env.process(oven(env))
        env.process(feed(env))
        env.run()
    (log,) = recorded.logs()
    assert story(log)[:5] == [
        "0 oven wait",
        "1 feed put 0",
        "2 feed put 1",
        "2 oven get 0",
        "2 oven get 1",
    ]
    assert [x.tolist() for x in spells.levels(log)[2]] == [[0, 2, 3], [3, 0.5, 4.5]]


def test_one_process_may_wait_twice_at_one_resource():
    def greedy(env, desk):
        held, first = desk.request(), desk.request()
        yield env.timeout(1)
        second = desk.request()
        yield env.timeout(1)
        second.cancel()
        yield env.timeout(1)
        desk.release(held)
        yield first

    with simpy.recording() as recorded:
        env = simpy.Environment()
        env.run(env.process(greedy(env, simpy.Resource(env))))
    waits = spells.waits(recorded.logs()[0])
    assert (waits.start.tolist(), waits.end.tolist()) == ([0, 1], [3, 2])


def test_resources_are_named_after_what_holds_them():
    class Machine:
        def __init__(self, env):
            self.motor = simpy.Resource(env)

    class Dock(simpy.Resource):
        def __init__(self, env, name):
            super().__init__(env)
            self.name = name

    def late(env):
        tools = simpy.Store(env)
        yield tools.put(1)

    with simpy.recording() as recorded:
        env = simpy.Environment()
        counter, machines = simpy.Resource(env), []
        for _ in range(2):
            machine = Machine(env)
            machines.append(machine)
        shop = SimpleNamespace(tanks={fuel: simpy.Container(env) for fuel in ("oil", "gas")})
        berth = Dock(env, "north quay")
        env.process(late(env))
        env.run()
    assert counter and shop and berth
    assert names_in(recorded.logs()[0]) == [
        "counter", "machines[0].motor", "machines[1].motor", "tanks[oil]", "tanks[gas]",
        "north quay", "tools",
    ]  # fmt: skip


def test_each_environment_has_a_log_that_outlasts_it():
    def wait(desk):
        with desk.request() as request:
            yield request
            yield desk._env.timeout(100)

    def trial(until):
        env = simpy.Environment(5)
        desk = simpy.Resource(env)
        env.process(wait(desk))
        env.process(wait(desk))
        env.run(until)

    with pytest.raises(SystemExit), simpy.recording() as recorded:
        simpy.Environment()
        for until in (6, 7):
            trial(until)
            gc.collect()
        sys.exit()
    assert [(log.clock.start, log.clock.end) for log in recorded.logs()] == [(5, 6), (5, 7)]
    assert [story(log) for log in recorded.logs()] == [["5 wait acquire", "5 wait wait"]] * 2


def test_nothing_is_left_of_it_afterwards():
    base = simpy.resources.base
    classes = simpy.Environment, simpy.Process, base.BaseResource, base.Put, base.Get
    before = [dict(vars(each)) for each in classes]
    with simpy.recording() as recorded:
        with pytest.raises(RuntimeError, match="under way"), simpy.recording():
            pass
        with pytest.raises(RuntimeError, match="has ended"):
            recorded.logs()
    assert [dict(vars(each)) for each in classes] == before
    check = "import sys, cimba.simpy; assert 'cimba.simpy._recorder' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("is_patched", [False, True])
def test_a_process_is_followed_however_it_is_resumed(is_patched, monkeypatch):
    def guest(env, desk):
        pause = env.timeout(1)
        pause.callbacks.append(print)  # so the process joins a list, as a bound method
        yield pause
        desk._capacity = 2

    if is_patched:
        resume = simpy.Process._resume
        monkeypatch.setattr(simpy.Process, "_resume", lambda self, event: resume(self, event))
    with simpy.recording() as recorded:
        env = simpy.Environment()
        env.process(guest(env, desk := simpy.Resource(env)))
        env.run(5)
    env.process(guest(env, desk))
    env.run()
    rows = recorded.logs()[0].rows
    assert rows.action.tolist() == [Action.START, Action.CAPACITY, Action.END]
    assert rows.time.tolist() == [0, 1, 1]
