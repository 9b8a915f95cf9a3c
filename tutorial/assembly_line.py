"""Three stations in a row, wired outbox to inbox, and their process graph. Time is in minutes."""

import common
import numpy as np

import cimba.random as random
import cimba.sim as sim

MINUTES_BETWEEN_PARTS = 10.0


class Station(sim.Component):
    mean_work: sim.Const[float]
    utilization: sim.Output
    wait: sim.Output
    inbox: sim.Store  # of (when the part entered the line, when it entered this inbox)
    outbox: sim.Store
    machine: sim.Resource
    waits: sim.Dataset

    @sim.process
    def work(self, env):
        while True:
            entered, queued = yield self.inbox.take()
            yield self.machine.acquire()
            self.waits.add(sim.now() - queued)
            yield sim.hold(random.exponential(self.mean_work))
            self.machine.release()
            yield self.outbox.put((entered, sim.now()))

    @sim.collect
    def measure(self, env):
        self.utilization, self.wait = self.machine.mean_in_use(), self.waits.mean()


class AssemblyLine(sim.Model):
    cycle_time: sim.Output
    parts_per_hour: sim.Output
    parts_in_line: sim.Output
    in_line: sim.Queue
    cycle_times: sim.Dataset
    painting: Station = Station(mean_work=4.0)
    welding: Station = Station(mean_work=7.0, outbox=painting.inbox)
    cutting: Station = Station(mean_work=5.0, outbox=welding.inbox)

    @sim.process
    def supply(self):
        while True:
            yield sim.hold(random.exponential(MINUTES_BETWEEN_PARTS))
            yield self.in_line.put(1)
            yield self.cutting.inbox.put((sim.now(), sim.now()))

    @sim.process
    def shipping(self):
        while True:
            entered, _ = yield self.painting.outbox.take()
            yield self.in_line.get(1)
            self.cycle_times.add(sim.now() - entered)

    @sim.collect
    def measure(self):
        self.cycle_time = self.cycle_times.mean()
        self.parts_per_hour = 60 * self.cycle_times.count() / self.duration_s
        self.parts_in_line = self.in_line.mean_level()
        self.cycle_times.capture()


def plot(cycle_times, path):
    axes = common.new_axes(title="Time through the line", xlabel="Minutes", ylabel="Density")
    axes.hist(cycle_times, bins=60, density=True, label="Simulated")
    axes.axvline(cycle_times.mean(), color="gray", linestyle="--", label="Mean")
    common.save_plot(axes, path)


def main(argv=None):
    parser = common.parser(__doc__, replications=10, duration=2e5, warmup=1e3, plots=True)
    options = parser.parse_args(argv)
    model = AssemblyLine()
    experiment = common.run(model, options)
    common.print_outputs(experiment)

    graph = model.process_dag()
    options.output.mkdir(parents=True, exist_ok=True)
    for suffix, text in (("mmd", graph.to_mermaid()), ("dot", graph.to_dot())):
        path = options.output / f"assembly_line.{suffix}"
        path.write_text(text + "\n", encoding="utf-8")
        print(f"Wrote {path}")
    if options.plot:
        plot(np.concatenate(experiment.datasets("cycle_times")), options.output / "cycle_times.png")
    return experiment


if __name__ == "__main__":
    main()
