"""Seeded random SimPy programs. One seed gives one program, whichever library runs it."""

import copy
import enum
import heapq
import random
import re
from fractions import Fraction

import numpy as np
from dropin_patches import PATCHES, SUBCLASSES

CLOCKS = {
    "integer": lambda rng: rng.randrange(4),
    "float": lambda rng: rng.choice([0, 0.1, 0.2, 0.3, rng.random()]),
    "fraction": lambda rng: Fraction(rng.randrange(6), 3),
    "numpy": lambda rng: rng.choice([np.float64, np.int64, np.float32, int])(rng.randrange(7) / 2),
}
RESOURCES = ["Resource", "PriorityResource", "PreemptiveResource"]
STORES = ["Store", "FilterStore", "PriorityStore"]

LEVELS = list(enum.IntEnum("Level", "HIGH MEDIUM LOW"))
PRIORITIES = [
    lambda rng: rng.randrange(4),
    lambda rng: rng.choice([rng.random(), -0.0, 0, -2, float("inf")]),
    lambda rng: rng.choice([*LEVELS, True, 2.0]),
    lambda rng: (rng.randrange(3), rng.choice("ab")),
    lambda rng: rng.choice([Fraction(1, 3), 2**60]) if rng.random() < 0.01 else rng.randrange(4),
]


def describe(value):
    """A repr without addresses or the library's name."""
    return re.sub(r" at 0x[0-9a-fA-F]+|cimba\.", "", repr(value))


class Program:
    def __init__(self, simpy, seed, actors=6, actions=12):
        self.simpy, self.rng, self.trace = simpy, random.Random(seed), []
        rng = self.rng
        self.actions = actions
        self.hostility = rng.choice([0, 0, 0.2, 0.6])  # the chance that an object is customised
        self.clock = CLOCKS[rng.choice(["integer", "float", *CLOCKS])]
        self.env = None
        self.env = self.make("Environment", rng.choice([0, 0, 0, -3, 2.5, 2**53 - 4]))
        self.resources = [self.make(name, self.env, rng.randint(1, 3)) for name in RESOURCES]
        self.stores = [self.make(name, self.env, rng.choice([1, 3, 1e9])) for name in STORES]
        self.tank = self.make("Container", self.env, 10, rng.randrange(11))
        self.signals, self.processes = [], []
        self.repertoire = rng.sample(ACTIONS, rng.randint(2, len(ACTIONS)))
        for _ in range(actors):
            self.start(depth=0)

    def make(self, name, *args):
        cls = getattr(self.simpy, name)
        if self.rng.random() < self.hostility:
            cls = self.rng.choice(SUBCLASSES)(self, cls)
        return self.customised(cls(*args))

    def customised(self, instance):
        if self.rng.random() < self.hostility / 2:
            self.rng.choice(PATCHES)(self, instance)
        return instance

    def note(self, *facts):
        self.trace.append(describe((getattr(self.env, "_now", None), *facts)))

    def timeout(self):
        delay, value = self.clock(self.rng), self.rng.randrange(99)
        if self.rng.random() < 0.2:
            return self.make("Timeout", self.env, delay, value)
        return self.env.timeout(delay, value=value)

    def start(self, depth):
        process = self.make("Process", self.env, self.actor(len(self.processes), depth))
        self.processes.append(process)
        return process

    def actor(self, number, depth):
        for _ in range(self.actions >> 2 * depth):
            action = self.rng.choice(self.repertoire)
            try:
                self.note(number, action.__name__, (yield from action(self, depth)))
            except self.simpy.Interrupt as interrupt:
                cause = interrupt.cause
                self.note(number, vars(cause) if hasattr(cause, "by") else cause)
            except (KeyError, RuntimeError, ValueError) as error:
                self.note(number, error, error.__cause__)
        if self.rng.random() < 0.1:
            raise KeyError(number)
        return number

    def run(self):
        """Run in stages of every kind, carrying on after failures, and return the trace."""
        env, rng = self.env, self.rng
        for stage in range(10_000):
            try:
                kind = rng.randrange(4) if stage < 8 else None
                if kind == 0:
                    self.note(env.run(until=env.now + 1 + self.clock(rng)))
                elif kind == 1:
                    self.note(env.run(until=rng.choice(self.processes + self.signals)))
                elif kind == 2:
                    self.note(env.step())
                else:
                    env.run()
                    break
            except Exception as error:
                self.note(type(error).__name__, error.args if kind != 1 else None)
            self.note(env.peek(), env.active_process)
        self.note(next(env._eid), self.state())
        return list(self.trace)

    def state(self):
        return [
            [(r.count, r.users, r.queue, r.get_queue) for r in self.resources],
            [(s.items, s.put_queue, s.get_queue) for s in self.stores],
            self.tank.level,
        ]


def wait(program, depth):
    return (yield program.timeout())


def request_from(program, resource):
    if isinstance(resource, program.simpy.PriorityResource):
        priority = program.rng.choice([0, 1, 2, 1.5, -1, Fraction(1, 2)])
        return program.customised(resource.request(priority, preempt=program.rng.random() < 0.7))
    return program.customised(resource.request())


def use_resource(program, depth):
    with request_from(program, program.rng.choice(program.resources)) as request:
        yield request
        yield program.timeout()
    return request.usage_since


def renege(program, depth):
    with request_from(program, program.rng.choice(program.resources)) as request:
        outcome = yield request | program.timeout()
        if request in outcome:
            yield program.timeout()
    return outcome


def release_by_hand(program, depth):
    resource = program.rng.choice(program.resources)
    request = request_from(program, resource)
    try:
        yield program.timeout()
    finally:
        request.cancel()
        release = resource.release(request)
    yield release
    request.cancel()


def transfer(program, depth):
    rng = program.rng
    store = rng.choice(program.stores)
    parity = rng.randrange(2)
    choices = [
        lambda: store.put(rng.choice([int, float])(rng.randrange(5))),
        lambda: store.get(),
        lambda: program.stores[1].get(lambda item: item % 2 == parity and type(item) is int),
        lambda: program.tank.put(rng.choice([1, 2.5, 6, 0])),
        lambda: program.tank.get(rng.choice([1, 2.5, 6])),
    ]
    with program.customised(rng.choice(choices)()) as event:
        return (yield event | program.timeout() if rng.random() < 0.8 else event)


def tree_of_conditions(program, height):
    rng = program.rng
    if height == 0 or rng.random() < 0.3:
        known = program.signals[-3:] + program.processes[-2:]
        return rng.choice(known) if rng.random() < 0.4 else program.timeout()
    operands = [tree_of_conditions(program, height - 1) for _ in range(rng.randrange(4))]
    if len(operands) == 2:
        return operands[0] & operands[1] if rng.random() < 0.5 else operands[0] | operands[1]
    return program.make(rng.choice(["AllOf", "AnyOf"]), program.env, iter(operands))


def wait_for_conditions(program, depth):
    return (yield tree_of_conditions(program, 3) | program.timeout())


def await_signal(program, depth):
    if not program.signals or program.rng.random() < 0.4:
        program.signals.append(program.make("Event", program.env))
    signal = program.signals[-1]
    if signal.callbacks is not None and program.rng.random() < 0.3:
        signal.callbacks.insert(0, lambda event: program.note("callback", event.ok))
    return (yield signal if program.rng.random() < 0.3 else signal | program.timeout())


def send_signal(program, depth):
    yield program.timeout()
    for signal in program.signals[-2:]:
        if program.rng.random() < 0.7:
            signal.succeed(program.rng.randrange(9))
        else:
            signal.fail(KeyError("signal"))


def interrupt(program, depth):
    for _ in range(program.rng.randint(1, 2)):
        program.rng.choice(program.processes).interrupt(program.rng.randrange(9))
    yield program.timeout()


def spawn(program, depth):
    child = program.start(depth + 1)
    if program.rng.random() < 0.3:
        program.simpy.util.subscribe_at(child)
        return (yield program.timeout())
    return (yield child)


def observe(program, depth):
    target = program.rng.choice(program.processes).target
    callbacks = getattr(target, "callbacks", None) or []
    program.note(program.state(), target, [callback.__name__ for callback in callbacks])
    program.note(program.env._queue)
    yield program.timeout()


def meddle(program, depth):
    rng, env = program.rng, program.env
    resource, store = rng.choice(program.resources), rng.choice(program.stores)
    edit = rng.randrange(8)
    if edit == 0:
        resource._capacity = rng.randint(1, 4)
    elif edit == 1:
        resource.queue.reverse()
    elif edit == 2 and resource.queue:
        rng.choice(resource.queue).key = (rng.randrange(3), 0, False)
    elif edit == 3:
        store.items = sorted(copy.copy(store.items))[1:]
    elif edit == 4:
        program.tank._level = rng.randrange(11)
    elif edit == 5 and env._queue:
        del env._queue[rng.randrange(len(env._queue))]
        if rng.random() < 0.5:
            heapq.heapify(env._queue)
    elif edit == 6:
        event = env.event()
        event._ok, event._value = True, "by hand"
        env.schedule(event, rng.choice([-2, 0, 3, 0.5, 10**6]), program.clock(rng))
        yield event
    else:
        resource._trigger_put(None)
    yield program.timeout()


ACTIONS = [
    wait,
    use_resource,
    renege,
    release_by_hand,
    transfer,
    wait_for_conditions,
    await_signal,
    send_signal,
    interrupt,
    spawn,
    observe,
    meddle,
]


def crowd(simpy, seed):
    """Long lines, disturbed now and then. Returns the trace."""
    rng, env, trace = random.Random(seed), simpy.Environment(), []
    desk = getattr(simpy, rng.choice(RESOURCES))(env, rng.choice([1, 2, 150, 250]))
    shelf = getattr(simpy, rng.choice(STORES))(env, rng.choice([200, 1e9]))
    curiosity = rng.choice([0, 0.002, 0.02])
    priority, longest_stay = rng.choice(PRIORITIES), rng.choice([3, 30])
    may_preempt = rng.choice([0.5, 1])
    is_watched = rng.random() < 0.3
    requests, held = [], []

    def disturb():
        kind = rng.randrange(6)
        if kind == 0:
            trace.append(([r.number for r in desk.queue + desk.users], list(shelf.items)))
        elif kind == 1:
            rng.choice(requests).key = (priority(rng), rng.choice([0, Fraction(1, 3)]), True)
        elif kind == 2:
            held[:] = rng.sample([desk.queue, desk.users, shelf.items, env._queue], 1)
        elif kind == 3:
            desk.put_queue.reverse()
        elif kind == 4:
            trace.append([entry[:3] for entry in env._queue])
        trace.append([len(line) for line in held])

    def visitor(number):
        yield env.timeout(rng.randrange(4) - 0.0)
        ranked = isinstance(desk, simpy.PriorityResource)
        with desk.request(*[priority(rng), rng.random() < may_preempt][: 2 * ranked]) as request:
            request.number = number
            requests.append(request)
            if is_watched:
                trace.append(len(desk.queue))
            try:
                outcome = yield request | env.timeout(rng.randrange(300))
                trace.append((number, env.now, request in outcome, desk.count))
                yield env.timeout(rng.randrange(longest_stay))
            except simpy.Interrupt:
                trace.append((number, env.now))
        if rng.random() < curiosity:
            disturb()

    def trader(number):
        yield env.timeout(rng.randrange(3) + 5 * (number % 2 == seed % 2))
        with shelf.put(number % 50) if number % 2 else shelf.get() as event:
            trace.append((number, list((yield event | env.timeout(rng.randrange(12))).values())))

    for number in range(700):
        env.process(visitor(number))
        env.process(trader(number))
    env.run()
    return trace


def audience(simpy, seed):
    """Many wait for one event, and most of them leave before it comes. Returns the trace."""
    rng, env, trace = random.Random(seed), simpy.Environment(), []
    alarm = env.timeout(rng.choice([20, 40]))
    curiosity = rng.choice([0, 0.004])

    def awaited():
        patience = env.timeout(rng.randrange(30))
        if rng.random() < curiosity:
            return env.any_of([alarm, patience, alarm])
        return alarm if rng.random() < 0.5 else alarm | patience

    def listener(number):
        yield env.timeout(rng.randrange(10))
        for _ in range(2):
            try:
                trace.append((number, alarm in ((yield awaited()) or ()), env.now))
            except simpy.Interrupt:
                trace.append((number, env.now, alarm.processed))
            if rng.random() < curiosity and not alarm.processed:
                trace.append([callback.__name__ for callback in alarm.callbacks])
                alarm.callbacks.append(lambda _: trace.append(number))

    def heckler():
        yield env.timeout(10)
        for process in rng.sample(listeners, 300):
            yield env.timeout(rng.random() / 10)
            if process.is_alive:
                process.interrupt()

    listeners = [env.process(listener(number)) for number in range(600)]
    env.process(heckler())
    env.run(until=alarm)
    trace.append(env.now)
    env.run()
    return trace
