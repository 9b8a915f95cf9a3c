"""Mice acquire cheese from a Pool, rats preempt it, and a cat interrupts them all.

Cimba Python's lines follow other rules, so it grabs a fifth fewer cubes in the same simulated time.
"""

import cimba.random as random
import cimba.sim as sim

MICE = 5
RATS = 2


class Cheese(sim.Model):
    in_use: sim.Output
    chase_rate: sim.Output
    grabbed: sim.State
    chases: sim.State
    cheese: sim.Pool = 20
    mice: sim.Processes
    rats: sim.Processes

    @sim.process(copies=MICE, field="mice")
    def mouse(self):
        me = sim.current()
        while True:
            amount = random.dice(1, 5)
            sim.set_priority(me, random.dice(-10, 10))
            if self.cheese.acquire(amount) == sim.SUCCESS:
                self.grabbed += amount
            sim.hold(random.exponential(1.0))
            held = self.cheese.held(me)
            if held > 1:
                self.cheese.release(random.dice(1, held))
            sim.hold(random.exponential(1.0))

    @sim.process(copies=RATS, field="rats")
    def rat(self):
        me = sim.current()
        while True:
            amount = random.dice(3, 10)
            sim.set_priority(me, random.dice(-5, 15))
            if self.cheese.preempt(amount) == sim.SUCCESS:
                self.grabbed += amount
            sim.hold(random.exponential(1.0))
            held = self.cheese.held(me)
            if held > 1:
                self.cheese.release(random.dice(1, held))
            sim.hold(random.exponential(1.0))

    @sim.process
    def cat(self):
        while True:
            sim.hold(random.exponential(5.0))
            awake = True
            while awake:
                sim.hold(random.exponential(1.0))
                victim = random.dice(0, MICE + RATS - 1)
                if victim < MICE:
                    sim.interrupt(self.mice[victim], sim.INTERRUPTED, 0)
                else:
                    sim.interrupt(self.rats[victim - MICE], sim.INTERRUPTED, 0)
                self.chases += 1
                awake = random.bernoulli(0.5)

    @sim.collect
    def measure(self):
        self.in_use = self.cheese.mean_in_use()
        self.chase_rate = self.chases / self.duration_s


def experiment(scale=1.0):
    return Cheese().experiment(duration=2.5e5 * scale, warmup=0.0, seed=1)
