"""A flow line with breakdowns. It has scalar NumPy draws, a polling monitor and a trace."""

import logging
import sys

import numpy as np
import simpy

LOAD = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
MINUTES = 40_000
CYCLES = [1.6, 1.8, 1.5, 1.7]
log = logging.getLogger("factory")


class Machine:
    def __init__(self, env, cycle, inbox, outbox, crew):
        self.env, self.cycle, self.inbox, self.outbox = env, cycle, inbox, outbox
        self.unit, self.crew, self.downtime = simpy.PreemptiveResource(env), crew, 0.0
        env.process(self.work())
        env.process(self.fail())

    def work(self):
        while True:
            part = yield self.inbox.get()
            left = max(0.1, np.random.normal(self.cycle, 0.2))
            while left:
                with self.unit.request(priority=1) as turn:
                    yield turn
                    started = self.env.now
                    try:
                        yield self.env.timeout(left)
                        left = 0
                    except simpy.Interrupt:
                        left -= self.env.now - started
            log.debug(f"{self.env.now:.2f}: part {part['number']} is done")
            yield self.outbox.put(part)

    def fail(self):
        while True:
            yield self.env.timeout(400 * np.random.weibull(1.4))
            failed = self.env.now
            with self.unit.request(priority=0) as turn, self.crew.request() as fitter:
                yield turn & fitter
                yield self.env.timeout(np.random.lognormal(2.3, 0.5))
            self.downtime += self.env.now - failed


def orders(env, backlog, steel):
    number = 0
    while True:
        yield env.timeout(np.random.exponential(2.2 / LOAD))
        yield steel.get(1)
        if steel.level == 100:
            steel.put(400)
        number += 1
        yield backlog.put({"number": number, "released": env.now})


def shipping(env, finished, lead_times):
    while True:
        part = yield finished.get()
        lead_times.append(env.now - part["released"])


def monitor(env, buffers, levels):
    while True:
        levels.append([len(buffer.items) for buffer in buffers])
        yield env.timeout(5)


np.random.seed(1)
env, lead_times, levels = simpy.Environment(), [], []
buffers = [simpy.Store(env), *(simpy.Store(env, 8) for _ in CYCLES)]
crew = simpy.Resource(env)
machines = [Machine(env, cycle, *buffers[n : n + 2], crew) for n, cycle in enumerate(CYCLES)]
env.process(orders(env, buffers[0], simpy.Container(env, 600, init=500)))
env.process(shipping(env, buffers[-1], lead_times))
env.process(monitor(env, buffers, levels))
env.run(until=MINUTES)
print(np.percentile(lead_times, [50, 95]), np.mean(levels, axis=0))
print([machine.downtime for machine in machines])
