"""A shop reorders by a smoothed forecast of demand, and deliveries are events. Time is in days."""

import math

import cimba.random as random
import cimba.sim as sim


class Inventory(sim.Model):
    fill_rate: sim.Output
    cost_rate: sim.Output
    stock: sim.State
    on_order: sim.State
    asked: sim.State
    sold: sim.State
    cost: sim.FloatState
    forecast: sim.FloatState
    delivery: sim.Event

    @sim.event(field="delivery")
    def deliver(self, amount: int):
        self.stock += amount
        self.on_order -= amount

    @sim.process
    def customers(self):
        while True:
            sim.hold(random.exponential(0.2))
            wanted = 1 + random.poisson(1.5)
            taken = min(wanted, self.stock)
            self.stock -= taken
            self.asked += wanted
            self.sold += taken

    @sim.process
    def review(self):
        seen = 0
        while True:
            sim.hold(1.0)
            self.forecast = 0.8 * self.forecast + 0.2 * (self.asked - seen)
            seen = self.asked
            self.cost += 0.1 * self.stock
            target = int(4.0 * self.forecast + 2.0 * math.sqrt(4.0 * self.forecast))
            amount = target - self.stock - self.on_order
            if amount > 10:
                self.on_order += amount
                self.cost += 20.0
                self.delivery.schedule(random.triangular(1.0, 2.0, 5.0), amount, 0)

    @sim.collect
    def measure(self):
        self.fill_rate = self.sold / self.asked
        self.cost_rate = self.cost / self.duration_s


def experiment(scale=1.0):
    return Inventory().experiment(duration=3e5 * scale, warmup=0.0, seed=1)
