"""Blood bank supply chain: deques of lots, NumPy forecasts, statistics."""

import math
import statistics
from collections import deque

import numpy as np

import cimba.random as random
import cimba.sim as sim

GROUPS = ["O-", "O+", "A-", "A+", "B+", "AB+"]
SHARES = np.array([0.08, 0.38, 0.07, 0.33, 0.10, 0.04])
DONORS = {
    "O-": [],
    "O+": ["O-"],
    "A-": ["O-"],
    "A+": ["A-", "O+", "O-"],
    "B+": ["O+", "O-"],
    "AB+": ["A+", "B+", "A-", "O+", "O-"],
}


class OutOfStock(LookupError):
    pass


class Fridge:
    def __init__(self):
        self.lots = deque()

    def __len__(self):
        return sum(n for _, n in self.lots)

    def take(self):
        try:
            lot = self.lots[0]
        except IndexError:
            raise OutOfStock from None
        lot[1] -= 1
        if lot[1] == 0:
            self.lots.popleft()

    def expire(self, today):
        lost = 0
        while self.lots and self.lots[0][0] <= today:
            lost += self.lots.popleft()[1]
        return lost


class Bank(sim.Model):
    z: sim.Param = 1.3
    short: sim.Counter
    wasted: sim.Counter
    orders: sim.Table

    def __init__(self):
        self.fridges = {g: Fridge() for g in GROUPS}
        self.today = np.zeros(len(GROUPS))
        self.history = deque(maxlen=14)
        self.rng = np.random.default_rng(0)

    @sim.process
    def requests(self):
        while True:
            yield sim.hold(self.rng.exponential(1 / 25))
            i = np.searchsorted(SHARES.cumsum(), self.rng.random())
            for _ in range(1 + self.rng.poisson(1.0)):
                self.today[i] += 1
                for group in [GROUPS[i], *DONORS[GROUPS[i]]]:
                    try:
                        self.fridges[group].take()
                        break
                    except OutOfStock:
                        continue
                else:
                    self.short.add()

    @sim.process
    def review(self):
        while True:
            yield sim.hold(1)
            self.history.append(self.today.copy())
            self.today[:] = 0
            past = np.array(self.history)
            for i, (group, fridge) in enumerate(self.fridges.items()):
                self.wasted.add(fridge.expire(sim.now()))
                sd = statistics.pstdev(past[:, i].tolist())
                want = math.ceil(2 * past[:, i].mean() + self.z * sd) - len(fridge)
                if want > 0:
                    self.orders.add(group=group, units=want, used=past[-1, i])
                    sim.spawn(self.deliver(fridge, want))

    def deliver(self, fridge, units):
        yield sim.hold(random.uniform(0.2, 0.9))
        fridge.lots.append([sim.now() + 5, units])


def experiment():
    return Bank().experiment(duration=1450, seed=7)
