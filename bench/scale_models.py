"""Models whose one argument is how many of something they have."""

import collections
import math

import models

import cimba.random as random
import cimba.sim as sim


class Scripted(sim.Model):
    script: sim.Param
    server: sim.Resource
    store: sim.Store
    lanes: sim.PQueues

    @sim.process
    def main(self):
        yield from self.script(self)


def play(script):
    assert Scripted().experiment(script=script, duration=None, seed=1).run() == 0


def live_processes(count):
    models.holding(2 * count, count)


def long_line(count):
    def customer(server):
        yield server.acquire()
        yield sim.hold(1.0)

    def script(env):
        for _ in range(count):
            sim.spawn(customer(env.server), priority=random.dice(0, 3))
            yield sim.hold(0.0)

    play(script)


def long_store(count):
    def script(env):
        for item in range(count):
            yield env.store.put(item)
        for _ in range(count):
            yield env.store.take()

    play(script)


def long_priority_queue(count):
    def script(env):
        entries = [env.lanes[0].put(item, random.dice(0, 999)) for item in range(count)]
        for entry in entries[::10]:
            env.lanes[0].position(entry)
            env.lanes[0].cancel(entry)
        while env.lanes[0].length():
            yield env.lanes[0].take()

    play(script)


def takers_of_particular_items(count):
    def taker(store, item):
        yield store.take(item)

    def script(env):
        for item in range(count):
            sim.spawn(taker(env.store, item))
        for item in reversed(range(count)):
            yield sim.hold(1.0)
            yield env.store.put(item)

    play(script)


def items_taken_by_value(count):
    def script(env):
        for item in range(count):
            yield env.store.put(item)
        for item in reversed(range(count)):
            yield env.store.take(item)

    play(script)


def pairs_of_filter_and_item(count):
    """Each filter must see each item, so the job is their product."""
    side = math.isqrt(count // 2)

    def taker(store, wanted):
        yield store.take(where=lambda item: item == wanted)

    def script(env):
        for item in range(side):
            sim.spawn(taker(env.store, item))
            yield env.store.put(-1)
        for item in reversed(range(side)):
            yield sim.hold(1.0)
            yield env.store.put(item)

    play(script)


def readers_of_waits(count):
    def customer(server):
        yield server.work(1.0)
        server.line.waits().mean()

    def script(env):
        for _ in range(count):
            sim.spawn(customer(env.server))
        yield sim.hold(0.0)

    play(script)


def choices_of_server(count):
    def customer(servers):
        yield sim.acquire_any(servers)
        yield sim.hold(random.exponential())

    def script(env):
        servers = [sim.Resource() for _ in range(count)]
        for _ in range(5000):
            sim.spawn(customer(servers))
            yield sim.hold(random.exponential(1 / count))

    play(script)


def joint_requests_in_line(count):
    def patient(entities):
        yield sim.acquire_all(entities)
        yield sim.hold(1.0)

    def script(env):
        nurses = sim.Pool(5)
        for _ in range(count):
            sim.spawn(patient([nurses, env.server]))
        for _ in range(count):
            yield nurses.work(0.5)

    play(script)


def running_quantiles(count):
    def script(env):
        samples = sim.Dataset()
        for _ in range(count):
            yield sim.hold(1.0)
            samples.add(random.exponential())
            samples.quantile(0.9)

    play(script)


def cancelled_timers(count, prepare=lambda: None):
    def script(env):
        prepare()
        me = sim.current()
        for timer in [sim.timer_add(me, random.exponential(), 1) for _ in range(count)]:
            sim.timer_cancel(me, timer)
        yield sim.hold(1.0)

    play(script)


def timers_cancelled_later(count, prepare=lambda: None):
    """A tenth of them are pending at any time, while the clock runs."""

    def script(env):
        prepare()
        me, timers = sim.current(), collections.deque()
        for _ in range(count):
            timers.append(sim.timer_add(me, random.uniform(count, 2 * count), 1))
            yield sim.hold(random.exponential())
            if len(timers) > count // 10:
                sim.timer_cancel(me, timers.popleft())
        sim.timers_clear(me)

    play(script)


def periodic_bursts(count, prepare=lambda: None, jitter=0.0):
    """A thousand processes wake within a millionth of each whole time."""

    def ticker():
        yield sim.hold(random.uniform(0.0, 1e-6))
        for tick in range(1, count // 1000):
            yield sim.hold(tick + random.uniform(0.0, jitter) - sim.now() if jitter else 1.0)

    def script(env):
        prepare()
        for _ in range(1000):
            sim.spawn(ticker())
        yield sim.hold(0.0)

    play(script)


def shuffled_bursts(count, prepare=lambda: None):
    periodic_bursts(count, prepare, jitter=1e-6)


class Station(sim.Component):
    served: sim.State
    inbox: sim.Queue

    @sim.process
    def work(self, env):
        while True:
            yield sim.hold(random.exponential())
            yield self.inbox.put(1)
            self.served += 1


def components(count):
    class Plant(sim.Model):
        stations: list[Station] = [Station() for _ in range(count)]

    assert Plant().experiment(duration=10, seed=1).run() == 0


def components_made_in_init(count):
    class Plant(sim.Model):
        def __init__(self):
            self.stations = [Station() for _ in range(count)]

    assert Plant().experiment(duration=10, seed=1).run() == 0


def passing_customers(count):
    def customer(server):
        yield server.acquire()
        yield sim.hold(random.exponential(0.5))

    def script(env):
        for _ in range(count):
            yield sim.hold(random.exponential())
            sim.spawn(customer(env.server))

    play(script)
