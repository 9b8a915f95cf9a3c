"""A job shop that is built from a table: which dispatching rule keeps the most due dates?

Time is in hours. Each family of tools has one queue. Some tools need a setup to change product,
and ovens bake several lots of one product at once. Tools fail, and are serviced after so many jobs.
Try --families 100 --tools 1400.
"""

from dataclasses import dataclass
from operator import attrgetter
from random import Random

import common

import cimba.random as random
import cimba.sim as sim

PRODUCTS = 4
LOAD = 0.8  # of each family, before setups, downtime and ovens that are not full
ALLOWANCE = 2.0  # a lot is due after this many times its hours of work


@dataclass(frozen=True)
class Row:
    tools: int
    hours: float  # for one job
    setup: float  # hours to change product
    batch: tuple[int, int]  # the least and the most lots in a job


@dataclass
class Lot:
    product: int
    released: float
    due: float
    hours: float = 0.0  # of its next step
    step: int = 0


def first_come(lot):
    return sim.now()


def earliest_due(lot):
    return lot.due


def shortest_job(lot):
    return lot.hours


def make_table(families, tools):
    """Rows by family, each product's route, and lots an hour. A real study reads these in."""
    rng, rate = Random(1), tools / families / 2
    rows = {}
    for number in range(families):
        count = tools // families + (number < tools % families)
        batch = (2, 4) if number % 10 == 5 else (1, 1)
        setup = 0.3 if number % 5 == 2 else 0.0
        rows[f"F{number}"] = Row(count, LOAD * count * batch[1] / rate, setup, batch)
    return rows, [rng.sample(list(rows), families) for _ in range(PRODUCTS)], rate


class Tool(sim.Component):
    machine: sim.Resource

    def __init__(self, row, queue, downtime):
        self.row, self.queue, self.machine, self.product = row, queue, downtime, None

    def setup_for(self, lot):
        return 0.0 if lot.product == self.product else self.row.setup

    @sim.process
    def run(self, env):
        key = self.setup_for if self.row.setup else None  # ties go by the queue's priorities
        least, most = self.row.batch
        while True:
            yield self.machine.until_up()
            if most > 1:
                lots = yield self.queue.take_batch(least, most, by=attrgetter("product"), key=key)
            else:
                lots = [(yield self.queue.take(key=key))]
            if self.machine.is_down():  # it failed while idle, so another tool should have them
                for lot in lots:
                    env.enqueue(lot)
                continue
            hours, self.product = self.setup_for(lots[0]) + lots[0].hours, lots[0].product
            yield self.machine.work(hours)
            for lot in lots:
                lot.step += 1
                env.move_on(lot)


class Shop(sim.Model):
    rule: sim.Param = first_come
    fitters: sim.Pool
    late: sim.Counter
    flow_times: sim.Dataset

    def __init__(self, rows, routes, rate):
        self.rows, self.routes, self.rate = rows, routes, rate
        self.fitters = 1 + sum(row.tools for row in rows.values()) // 40
        failures = sim.breakdowns(
            time_to_failure=lambda: random.exponential(200),
            repair=lambda: random.exponential(3),
            crew="fitters",
        )
        downtime = sim.breakdowns(
            failures, clock="uses", first=lambda: random.dice(1, 50), time_to_failure=50, repair=1
        )
        self.queues = {name: sim.PQueue() for name in rows}
        self.tools = [
            Tool(row, self.queues[name], downtime)
            for name, row in rows.items()
            for _ in range(row.tools)
        ]

    @sim.process
    def releases(self):
        allowed = ALLOWANCE * sum(row.hours for row in self.rows.values())
        while True:
            yield sim.hold(random.exponential(1 / self.rate))
            self.move_on(Lot(random.dice(0, PRODUCTS - 1), sim.now(), sim.now() + allowed))

    def move_on(self, lot):
        route = self.routes[lot.product]
        if lot.step < len(route):
            lot.hours = self.rows[route[lot.step]].hours * random.uniform(0.5, 1.5)
            self.enqueue(lot)
        else:
            self.flow_times.add(sim.now() - lot.released)
            self.late.add(sim.now() > lot.due)

    def enqueue(self, lot):
        self.queues[self.routes[lot.product][lot.step]].put(lot, priority=-self.rule(lot))

    @sim.collect
    def measure(self):
        return {
            "flow_time": self.flow_times.mean(),
            "share_late": self.late.count() / (self.flow_times.count() or float("nan")),
            "tools_up": sum(tool.machine.availability() for tool in self.tools) / len(self.tools),
        }


def main(argv=None):
    parser = common.parser(__doc__, replications=10, duration=2000, warmup=400)
    parser.add_argument("--families", type=int, default=10, help="kinds of tool")
    parser.add_argument("--tools", type=int, default=40, help="tools in all")
    options = parser.parse_args(argv)
    if not 0 < options.families <= options.tools:
        parser.error("there must be a family, and a tool for each")
    shop = Shop(*make_table(options.families, options.tools))
    experiment = common.run(shop, options, rule=[first_come, earliest_due, shortest_job])
    print(experiment)
    return experiment


if __name__ == "__main__":
    main()
