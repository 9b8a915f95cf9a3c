"""The jockeying, reneging and classing queues of ARGESIM benchmark C22, beside SimPy twins.

Four queues each feed one server, and an arrival joins the shortest line, counting the server. The
twins keep their queues in lists and call no code of ours. At one instant, services end first, then
those who renege leave, and then come arrivals.
"""

import random

import pytest
import simpy
from harness import Notes, run

import cimba.sim as sim

LINES, PATIENCE, CLASSES, FIRST_CALL = range(4), 9, 5, 10
LOG = Notes()


def customers(is_random):
    """(id, arrival, service time, class) for each."""
    if not is_random:
        return [(n, n + 1.0, 4.5, n % CLASSES + 1) for n in range(100)]
    rng, time = random.Random(22), 0
    return [
        (n, time := time + rng.expovariate(1), rng.triangular(2.5, 6.5), rng.randint(1, CLASSES))
        for n in range(500)
    ]


class Bank(sim.Model):
    def __init__(self, policy, crowd):
        self.policy, self.crowd = policy, crowd
        self.queues, self.serving = [sim.Store() for _ in LINES], [None for _ in LINES]
        self.called, self.done, self.changed = None, 0, sim.Condition()

    def lengths(self):
        return [len(self.queues[n]) + (self.serving[n] is not None) for n in LINES]

    def note(self, customer, action, line):
        LOG.append((sim.now(), customer[0], action, line))

    @sim.process(priority=-2)
    def arrivals(self):
        for customer in self.crowd:
            yield sim.hold(customer[1] - sim.now())
            line = self.lengths().index(min(self.lengths()))
            self.note(customer, "joins", line)
            yield self.queues[line].put(customer)
            if self.policy == "reneging":
                sim.spawn(self.renege(customer, line), priority=-1)

    def renege(self, customer, line):
        yield sim.hold(PATIENCE)
        if (yield self.queues[line].take(customer, timeout=0)) != sim.TIMEOUT:
            self.note(customer, "reneges", line)

    def jockey(self, line):
        longest = self.lengths().index(max(self.lengths()))
        if self.lengths()[longest] > self.lengths()[line] + 1:
            places = {each: place for place, each in enumerate(self.queues[longest])}
            customer = yield self.queues[longest].take(key=lambda each: -places[each])
            self.note(customer, "jockeys", line)
            yield self.queues[line].put(customer)

    @sim.process(copies=len(LINES))
    def server(self, line):
        where = (lambda customer: customer[3] == self.called) if self.policy == "classing" else None
        sim.set_priority(sim.current(), (0, -line))
        while True:
            customer = self.serving[line] = yield self.queues[line].take(where=where)
            self.note(customer, "starts", line)
            yield sim.hold(customer[2])
            self.note(customer, "leaves", line)
            self.serving[line], self.done = None, self.done + 1
            if self.policy == "jockeying":
                yield from self.jockey(line)
            self.changed.signal()

    @sim.process(priority=-1)
    def operator(self):
        def has_class():
            waiting = (each for queue in self.queues for each in queue)
            return any(each and each[3] == self.called for each in (*waiting, *self.serving))

        yield sim.hold(FIRST_CALL)
        while self.policy == "classing" and self.done < len(self.crowd):
            if not any(self.lengths()):
                yield sim.hold(1)
            self.called = (self.called or 1) - 1 or CLASSES
            for queue in self.queues:
                queue.recheck()
            while has_class():
                yield self.changed.wait_for(lambda: not has_class())


def twin(policy, crowd):
    env, log = simpy.Environment(), []
    queues, serving, called = [[] for _ in LINES], [None for _ in LINES], None

    def at(time, order, action, *arguments):
        event = env.event()
        event._ok, event._value = True, None  # only so can SimPy be given an event's priority
        event.callbacks.append(lambda _: action(*arguments))
        env.schedule(event, order, time - env.now)

    def lengths():
        return [len(queues[n]) + (serving[n] is not None) for n in LINES]

    def start(line):
        able = [each for each in queues[line] if policy != "classing" or each[3] == called]
        if able and serving[line] is None:
            serving[line] = able[0]
            queues[line].remove(able[0])
            log.append((env.now, able[0][0], "starts", line))
            at(env.now + able[0][2], line, finish, line)

    def finish(line):
        log.append((env.now, serving[line][0], "leaves", line))
        serving[line] = None
        longest = lengths().index(max(lengths()))
        if policy == "jockeying" and lengths()[longest] > lengths()[line] + 1:
            queues[line].append(queues[longest].pop())
            log.append((env.now, queues[line][-1][0], "jockeys", line))
        start(line)
        if policy == "classing" and not any(serving):
            at(env.now, 5, call)

    def renege(customer, line):
        if customer in queues[line]:
            queues[line].remove(customer)
            log.append((env.now, customer[0], "reneges", line))

    def arrive(customer):
        line = lengths().index(min(lengths()))
        queues[line].append(customer)
        log.append((env.now, customer[0], "joins", line))
        start(line)
        if policy == "reneging":
            at(env.now + PATIENCE, 5, renege, customer, line)
        if customer is not crowd[-1]:
            at(crowd[customer[0] + 1][1], 6, arrive, crowd[customer[0] + 1])

    def call(has_paused=False):
        nonlocal called
        if not any(lengths()) and not has_paused:
            return env.now < crowd[-1][1] and at(env.now + 1, 5, call, True)
        called = (called or 1) - 1 or CLASSES
        for line in LINES:
            start(line)
        return any(serving) or call()

    at(crowd[0][1], 6, arrive, crowd[0])
    if policy == "classing":
        at(FIRST_CALL, 5, call)
    env.run()
    return log


@pytest.mark.parametrize("is_random", [False, True])
@pytest.mark.parametrize("policy", ["basic", "jockeying", "reneging", "classing"])
def test_event_for_event(policy, is_random):
    crowd = customers(is_random)
    LOG.clear()
    run(Bank(policy, crowd))
    log, expected = list(LOG), twin(policy, crowd)
    assert [each[1:] for each in log] == [each[1:] for each in expected]
    assert [each[0] for each in log] == pytest.approx([each[0] for each in expected])
    actions = [each[2] for each in log]
    assert actions.count("leaves") + actions.count("reneges") == len(crowd)
    assert {"jockeying": "jockeys", "reneging": "reneges"}.get(policy, "leaves") in actions
