"""A day at an amusement park, whose visitors balk, jockey and renege. Time is in minutes."""

import math
from statistics import fmean

import common

import cimba.random as random
import cimba.sim as sim

JOCKEY = 1  # the signals of a visitor's two timers
RENEGE = 2
GATE = (0.0, 0.0)
WALKING_SPEED = 50.0  # metres a minute
CHANCE_OF_LEAVING = 0.25  # after each attraction


class Visitor(sim.Struct):
    patience: float
    priority: int
    joined: float
    walking: float
    waiting: float
    riding: float
    rides: int


class Attraction(sim.Component):
    """Each line feeds its own cars. A car leaves with whoever is waiting, up to its seats."""

    lines: sim.PQueues = sim.count("line_count")

    def __init__(self, place, appeal, minutes, seats, line_count=1, cars_per_line=1):
        self.place = place
        self.appeal = appeal
        self.minutes = minutes
        self.seats = seats
        self.line_count = line_count
        self.car_count = line_count * cars_per_line

    @sim.process(copies="car_count")
    def car(self, env, index):
        line = self.lines[index % self.line_count]
        while True:
            riders = [(yield line.take())]
            while line.length() and len(riders) < self.seats:
                riders.append((yield line.take()))
            for rider in riders:
                sim.timers_clear(rider)  # too late to change one's mind
                Visitor(rider).waiting += sim.now() - Visitor(rider).joined
            minutes = random.pert(0.8 * self.minutes, self.minutes, 1.5 * self.minutes)
            yield sim.hold(minutes)
            for rider in riders:
                Visitor(rider).riding += minutes
                Visitor(rider).rides += 1
                sim.resume(rider)

    def shortest_line(self):
        return min(self.lines, key=lambda line: line.length())


class Park(sim.Model):
    opening_minutes: sim.Param
    visitors: sim.Output
    rides: sim.Output
    time_in_park: sim.Output
    walking: sim.Output
    waiting: sim.Output
    riding: sim.Output
    balks: sim.Counter
    jockeys: sim.Counter
    reneges: sim.Counter
    days: list = []
    attractions: list[Attraction] = [
        Attraction((-150, 100), appeal=3, minutes=4.0, seats=1),
        Attraction((150, 100), appeal=2, minutes=6.0, seats=5),
        Attraction((0, 250), appeal=5, minutes=9.0, seats=1, line_count=3),
        Attraction((-300, 300), appeal=2, minutes=8.0, seats=2, cars_per_line=2),
        Attraction((300, 300), appeal=2, minutes=7.0, seats=10),
        Attraction((-200, 500), appeal=1, minutes=5.0, seats=1),
        Attraction((200, 500), appeal=3, minutes=6.0, seats=1, cars_per_line=3),
        Attraction((0, 450), appeal=1, minutes=12.0, seats=8),
        Attraction((0, 700), appeal=1, minutes=5.0, seats=1),
    ]

    @sim.process
    def gate(self):
        yield sim.hold(random.exponential(2.0))
        while sim.now() < self.opening_minutes:
            visitor = Visitor(sim.spawn(self.visit, self))
            visitor.patience = random.triangular(0.5, 1.0, 1.5)
            visitor.priority = 5 if random.bernoulli(0.25) else 0  # a gold card
            yield sim.hold(random.exponential(2.0))

    @sim.process(spawnable=True)
    def visit(self, visitor: Visitor):
        entered, place = sim.now(), GATE
        while True:
            attraction = self.choose_next(place)
            yield from self.walk(visitor, place, attraction.place)
            place = attraction.place
            yield from self.queue_for(visitor, attraction)
            if sim.now() >= self.opening_minutes or random.bernoulli(CHANCE_OF_LEAVING):
                break
        yield from self.walk(visitor, place, GATE)
        self.days.append((sim.now() - entered, visitor))

    def choose_next(self, place):
        others = [each for each in self.attractions if each.place != place]
        total = sum(each.appeal for each in others)
        return others[random.categorical([each.appeal / total for each in others])]

    def walk(self, visitor, origin, destination):
        minutes = math.dist(origin, destination) / WALKING_SPEED * random.pert(0.7, 1.0, 1.6)
        visitor.walking += minutes
        yield sim.hold(minutes)

    def queue_for(self, visitor, attraction):
        me = sim.current()
        line = attraction.shortest_line()
        if line.length() > 4 * visitor.patience:
            self.balks.add()
            return
        visitor.joined = sim.now()
        entry = line.put(me, visitor.priority)
        sim.timer_add(me, 5 * visitor.patience, JOCKEY)
        sim.timer_add(me, 10 * visitor.patience, RENEGE)

        signal = yield sim.suspend()
        if signal == JOCKEY:
            shortest = attraction.shortest_line()
            if shortest.length() + 1 < line.position(entry):
                line.cancel(entry)
                line, entry = shortest, shortest.put(me, visitor.priority + 1)
                self.jockeys.add()
            signal = yield sim.suspend()
        if signal == RENEGE:
            line.cancel(entry)
            visitor.waiting += sim.now() - visitor.joined
            self.reneges.add()

    @sim.collect
    def measure(self):
        self.visitors = len(self.days)
        if self.days:
            self.time_in_park = fmean(minutes for minutes, _ in self.days)
            self.rides = fmean(visitor.rides for _, visitor in self.days)
            self.walking = fmean(visitor.walking for _, visitor in self.days)
            self.waiting = fmean(visitor.waiting for _, visitor in self.days)
            self.riding = fmean(visitor.riding for _, visitor in self.days)


def main(argv=None):
    options = common.parser(__doc__, replications=20, duration=960.0).parse_args(argv)
    # The gate shuts after --duration; the trial goes on until the last visitor has left.
    experiment = common.run(Park(), options, opening_minutes=options.duration, duration=None)
    print("Rides and minutes are per visitor; the other counts are per day.")
    common.print_outputs(experiment)
    return experiment


if __name__ == "__main__":
    main()
