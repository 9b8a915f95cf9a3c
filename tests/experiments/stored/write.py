"""Wrote the files beside it: the pickle at commit af50f35, and the study with format version 1."""

import pickle
import sys
from pathlib import Path

import cimba.random as random
import cimba.sim as sim


def quick():
    return random.exponential(0.5)


def slow():
    return random.exponential(0.8)


class Till(sim.Component):
    speed: sim.Param = 1.0
    served: sim.State
    waits: sim.Dataset

    @sim.process
    def serve(self, env):
        while True:
            arrived = yield env.line.take()
            self.waits.add(sim.now() - arrived)
            yield sim.hold(env.service() / self.speed)
            self.served += 1

    @sim.collect
    def keep(self, env):
        self.waits.capture()


class Shop(sim.Model):
    rate: sim.Param
    service: sim.Param
    length: sim.Output
    line: sim.Store
    tills: list[Till] = [Till(), Till(speed=2.0)]

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(1 / self.rate))
            yield self.line.put(sim.now())

    @sim.collect
    def measure(self):
        self.length = self.line.history().mean()
        self.line.history().capture()


exp = Shop().experiment(
    scenarios={"open": {"rate": 2.0}, "shut": {"rate": 0.0}},
    service=[quick, slow],
    replications=2,
    duration=5,
    seed=1,
    event_log=True,
)
exp.run(1)
path = Path(sys.argv[1])
if path.suffix == ".pickle":
    path.write_bytes(pickle.dumps(exp))
else:
    exp.save(path)
print(exp["length"].tolist(), exp["tills__served"].tolist(), exp["seed"][0], exp.stalls(0))
print(exp.dataset("tills__waits", 2, 1).sum(), len(exp.history("line", 1)), len(exp.event_log(3)))
