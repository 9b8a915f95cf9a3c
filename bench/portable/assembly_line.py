"""Parts pass through three stations, each an inbox and a machine. Time is in minutes."""

import cimba.random as random
import cimba.sim as sim


class Station(sim.Component):
    mean_work: sim.Const[float]
    utilization: sim.Output
    inbox: sim.Store
    outbox: sim.Store
    machine: sim.Resource

    @sim.process
    def work(self, env):
        while True:
            part = self.inbox.take()
            self.machine.acquire()
            sim.hold(random.exponential(self.mean_work))
            self.machine.release()
            self.outbox.put(part)

    @sim.collect
    def measure(self, env):
        self.utilization = self.machine.mean_in_use()


class AssemblyLine(sim.Model):
    cycle_time: sim.Output
    parts_in_system: sim.Output
    in_system: sim.Queue
    cycle_times: sim.Dataset
    cutting: Station = Station(mean_work=5.0)
    welding: Station = Station(mean_work=7.0)
    painting: Station = Station(mean_work=4.0)
    welding.inbox = cutting.outbox
    painting.inbox = welding.outbox

    @sim.process
    def arrivals(self):
        while True:
            sim.hold(random.exponential(10.0))
            self.in_system.put(1)
            self.cutting.inbox.put(sim.f2i(sim.now()))

    @sim.process
    def shipping(self):
        while True:
            started = sim.i2f(self.painting.outbox.take())
            self.in_system.get(1)
            self.cycle_times.add(sim.now() - started)

    @sim.collect
    def measure(self):
        self.cycle_time = self.cycle_times.mean()
        self.parts_in_system = self.in_system.mean_level()


def experiment(scale=1.0):
    return AssemblyLine().experiment(duration=2.5e6 * scale, warmup=1000.0, seed=1)
