"""Factory with rework: exceptions, starred routes, breakdowns, no yield."""

from collections import namedtuple
from contextlib import contextmanager

import cimba.random as random
import cimba.sim as sim

Op = namedtuple("Op", "station minutes fail")
CUT, MILL, DRILL = Op("saw", 2.0, 0.01), Op("mill", 6.0, 0.08), Op("drill", 3.0, 0.04)
FINISH = [Op("paint", 4.0, 0.1), Op("pack", 1.0, 0.0)]
ROUTES = {"A": [CUT, MILL, *FINISH], "B": [CUT, DRILL, MILL, *FINISH], "C": [CUT, DRILL, *FINISH]}


class QualityError(Exception):
    def __init__(self, op, severity):
        super().__init__(f"{op.station} failed")
        self.op, self.severity = op, severity


class Scrapped(Exception):
    pass


class Job:
    def __init__(self, product):
        self.product = product
        self.route = list(ROUTES[product])
        self.start = sim.now()
        self.due = self.start + 4 * sum(op.minutes for op in self.route)
        self.reworks = 0

    @property
    def slack(self):
        return self.due - sim.now() - sum(op.minutes for op in self.route)


class Factory(sim.Model):
    stations: dict[str, sim.Pool]
    wip: sim.Level
    scrap: sim.Counter
    late: sim.Dataset

    def __init__(self):
        wear = sim.breakdowns(time_to_failure=lambda: random.exponential(400), repair=15)
        sizes = dict(saw=1, mill=2, drill=1, paint=2, pack=1)
        self.stations = {name: sim.units(n, each=wear) for name, n in sizes.items()}

    @contextmanager
    def counted(self):
        self.wip.add(1)
        try:
            yield
        finally:
            self.wip.add(-1)

    @sim.process
    def release(self):
        while True:
            sim.hold(random.exponential(3.4))
            sim.spawn(self.make(Job("ABC"[random.categorical([0.5, 0.3, 0.2])])))

    def operate(self, job, op):
        self.stations[op.station].work(random.gamma(5, op.minutes / 5), priority=-job.slack)
        if random.bernoulli(op.fail):
            raise QualityError(op, random.uniform(0, 1))

    def make(self, job):
        with self.counted():
            try:
                while job.route:
                    op, *job.route = job.route
                    try:
                        self.operate(job, op)
                    except QualityError as e:
                        job.reworks += 1
                        if e.severity > 0.8 or job.reworks > 2:
                            raise Scrapped from e
                        job.route = [e.op._replace(minutes=op.minutes / 2), *job.route]
            except Scrapped:
                self.scrap.add()
            else:
                self.late.add(max(0.0, sim.now() - job.due))

    @sim.collect
    def measure(self):
        return {"tardiness": self.late.mean(), "mean_wip": self.wip.mean()}


def experiment():
    return Factory().experiment(duration=90_000, seed=5)
