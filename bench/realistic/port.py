"""A container terminal. It logs each move in a list, and ends with pandas and a chart."""

import io
import random
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import simpy
from matplotlib.figure import Figure

LOAD = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
HOURS = 24 * 60
CLASSES = {"feeder": (150, 120), "panamax": (290, 350), "large": (360, 600)}  # metres, boxes


@dataclass
class Berth:
    name: str
    length: int


class Terminal:
    def __init__(self, env):
        self.env, self.events = env, []
        self.berths = simpy.FilterStore(env)
        self.berths.items = [Berth("A", 200), Berth("B", 300), Berth("C", 400), Berth("D", 400)]
        self.cranes, self.tractors = simpy.Resource(env, 6), simpy.Resource(env, 16)

    def note(self, ship, event):
        self.events.append({"time": self.env.now, "ship": ship, "event": event})

    def ships(self):
        for number in range(10**6):
            yield self.env.timeout(np.random.exponential(7 / LOAD))
            kind = np.random.choice(list(CLASSES), p=[0.5, 0.35, 0.15])
            self.env.process(self.call(number, *CLASSES[kind]))

    def call(self, ship, length, boxes):
        self.note(ship, "arrives")
        berth = yield self.berths.get(lambda berth: berth.length >= length)
        self.note(ship, "berths")
        yield self.env.all_of([self.env.process(self.gang(ship, boxes // 2)) for _ in range(2)])
        yield self.berths.put(berth)
        self.note(ship, "leaves")

    def gang(self, ship, boxes):
        with self.cranes.request() as crane:
            yield crane
            for _ in range(boxes):
                yield self.env.timeout(random.triangular(1.5, 4, 2) / 60)
                tractor = self.tractors.request()
                yield tractor
                self.env.process(self.haul(ship, tractor))

    def haul(self, ship, tractor):
        yield self.env.timeout(np.random.gamma(6, 1.2) / 60)
        self.tractors.release(tractor)
        self.note(ship, "stacks")


random.seed(1)
np.random.seed(1)
terminal = Terminal(simpy.Environment())
terminal.env.process(terminal.ships())
terminal.env.run(until=HOURS)
times = pd.DataFrame(terminal.events).pivot_table("time", "ship", "event", "max").dropna()
print((times.berths - times.arrives).describe(), (times.leaves - times.berths).describe())
figure = Figure()
figure.subplots().hist(times.leaves - times.arrives)
figure.savefig(io.BytesIO())
