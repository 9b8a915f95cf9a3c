"""A serial line with blocking and wear: how much do its buffers add to its throughput?

A machine that has finished a part keeps it until the next buffer has room. Machines wear only
while they work, and a part that a failure interrupts is finished after the repair.
"""

import common

import cimba.random as random
import cimba.sim as sim

# For each machine: parts an hour, hours of work between failures, hours to repair, and the room in
# the buffer before it.
MACHINES = [(1.0, 50.0, 5.0, 1), (1.1, 30.0, 4.0, 2), (1.2, 40.0, 8.0, 3)]


class Machine(sim.Component):
    tool: sim.Resource
    doing: sim.Status

    def __init__(self, inbox, outbox, rate, life, repair):
        self.inbox, self.outbox, self.mean = inbox, outbox, 1 / rate
        self.tool = sim.breakdowns(
            clock="busy",
            time_to_failure=lambda: random.exponential(life),
            repair=lambda: random.exponential(repair),
        )

    @sim.process
    def run(self, env):
        while True:
            self.doing.set("starved")
            started = sim.now() if self.inbox is None else (yield self.inbox.take())
            self.doing.set("working")
            yield self.tool.work(random.exponential(self.mean))
            if self.outbox is None:
                env.flow_times.add(sim.now() - started)
            else:
                self.doing.set("blocked")
                yield self.outbox.put(started)

    @sim.collect
    def measure(self, env):
        shares = {state: self.doing.share(state) for state in ("starved", "blocked")}
        return shares | {"busy": self.tool.utilization(), "down": 1 - self.tool.availability()}


class Line(sim.Model):
    extra_room: sim.Param = 0
    flow_times: sim.Dataset

    def __init__(self, table=MACHINES):
        self.buffers = [sim.Store(room + self.extra_room) for *_, room in table[1:]]
        ends = [None, *self.buffers, None]
        self.machines = [Machine(*ends[i : i + 2], *row[:3]) for i, row in enumerate(table)]

    @sim.collect
    def measure(self):
        throughput = self.flow_times.count() / self.duration_s
        return {"throughput": throughput, "flow_time": self.flow_times.mean()}


def main(argv=None):
    options = common.parser(__doc__, replications=10, duration=20_000, warmup=500).parse_args(argv)
    experiment = common.run(Line(), options, extra_room=[0, 5, 20])
    print(experiment)
    return experiment


if __name__ == "__main__":
    main()
