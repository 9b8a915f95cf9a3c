"""The benchmark models. Each function runs one, and returns the statistics that its twin does."""

import cimba.random as random
import cimba.sim as sim


def run(model, *, compile=False, **arguments):
    experiment = model.experiment(seed=1, **arguments)
    assert experiment.run(compile=compile) == 0
    return float(experiment["first"][0]), float(experiment["second"][0])


class Measured(sim.Model):
    first: sim.Output
    second: sim.Output


class MM1(Measured):
    jobs: sim.Param
    queue: sim.Store
    times: sim.Dataset

    @sim.process
    def arrivals(self):
        for _ in range(self.jobs):
            yield sim.hold(random.exponential(1 / 0.9))
            yield self.queue.put(sim.now())

    @sim.process
    def server(self):
        while True:
            arrived = yield self.queue.take()
            yield sim.hold(random.exponential(1.0))
            self.times.add(sim.now() - arrived)

    @sim.collect
    def measure(self):
        self.first, self.second = self.times.mean(), self.queue.mean_length()


def mm1(jobs, **options):
    return run(MM1(), jobs=jobs, duration=None, **options)


class Reneging(Measured):
    jobs: sim.Param
    tellers: sim.Pool = 3
    waits: sim.Dataset

    @sim.process
    def arrivals(self):
        for _ in range(self.jobs):
            yield sim.hold(random.exponential(1 / 3))
            sim.spawn(self.customer())

    def customer(self):
        arrived = sim.now()
        if (yield self.tellers.acquire(1, timeout=random.uniform(1.0, 3.0))) == sim.SUCCESS:
            self.waits.add(sim.now() - arrived)
            yield sim.hold(random.exponential(1.0))
            self.tellers.release(1)

    @sim.collect
    def measure(self):
        self.first, self.second = self.waits.mean(), self.tellers.mean_in_use()


def reneging(jobs, **options):
    return run(Reneging(), jobs=jobs, duration=None, **options)


class Repair(Measured):
    """Ten machines break down, and take the repairer away from routine jobs."""

    repairer: sim.Resource
    downtimes: sim.Dataset

    @sim.process(copies=10, priority=1)
    def machine(self):
        while True:
            yield sim.hold(random.exponential(20.0))
            broke = sim.now()
            yield self.repairer.preempt()
            yield sim.hold(random.exponential(1.0))
            self.repairer.release()
            self.downtimes.add(sim.now() - broke)

    @sim.process
    def routine(self):
        while True:
            left = 2.0
            while left:
                yield self.repairer.acquire()
                started = sim.now()
                if (yield sim.hold(left)) == sim.PREEMPTED:
                    left = max(0.0, left - (sim.now() - started))
                else:
                    self.repairer.release()
                    left = 0.0
            yield sim.hold(0.5)

    @sim.collect
    def measure(self):
        self.first, self.second = self.downtimes.mean(), self.repairer.mean_in_use()


def repair(jobs, **options):
    return run(Repair(), duration=2.2 * jobs, **options)


class Contention(Measured):
    tools: sim.Pool = 20
    waits: sim.Dataset

    @sim.process(copies=50)
    def worker(self):
        while True:
            amount = random.dice(1, 5)
            asked = sim.now()
            yield self.tools.acquire(amount)
            self.waits.add(sim.now() - asked)
            yield sim.hold(random.exponential(1.0))
            self.tools.release(amount)
            yield sim.hold(random.exponential(1.0))

    @sim.collect
    def measure(self):
        self.first, self.second = self.waits.mean(), self.waits.count() / self.duration_s


def contention(jobs, **options):
    return run(Contention(), duration=jobs / 6, **options)


class Conditions(Measured):
    """Ten ships each wait for a tide of their own depth."""

    depth: sim.FloatState
    changed: sim.Condition
    waits: sim.Dataset

    @sim.process
    def tide(self):
        while True:
            yield sim.hold(1.0)
            self.depth = random.uniform(0.0, 12.0)
            self.changed.signal()

    @sim.process(copies=10)
    def ship(self, draught):
        def deep_enough():
            return self.depth > draught

        while True:
            arrived = sim.now()
            yield self.changed.wait_for(deep_enough)
            self.waits.add(sim.now() - arrived)
            yield sim.hold(random.exponential(2.0))

    @sim.collect
    def measure(self):
        self.first, self.second = self.waits.mean(), self.waits.count() / self.duration_s


def conditions(jobs, **options):
    return run(Conditions(), duration=jobs / 3, **options)


class Holding(Measured):
    processes: sim.Param
    holds: sim.State

    @sim.process(copies="processes")
    def sleeper(self):
        while True:
            yield sim.hold(random.exponential(1.0))
            self.holds += 1

    @sim.collect
    def measure(self):
        self.first, self.second = self.holds / self.duration_s, self.processes


def holding(jobs, processes, **options):
    return run(Holding(), processes=processes, duration=jobs / processes, **options)
