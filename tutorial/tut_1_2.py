"""Three ways to stop: after a duration, on a condition, and when no work is left."""

from tut_1_1 import MM1

import cimba.random as random
import cimba.sim as sim


class Counted(MM1):
    ended: sim.Output
    served: sim.Counter

    @sim.process
    def server(self):
        while True:
            yield self.queue.get(1)
            yield sim.hold(random.exponential(1.0))
            self.served.add()
            self.after_service()

    def after_service(self):
        pass

    @sim.collect
    def note_the_time(self):
        self.ended = sim.now()


class Quota(Counted):
    def after_service(self):
        if self.served.count() == 100:
            sim.end_trial()


class ClosingTime(Counted):
    arrivals: sim.Processes  # the handles of the process of that name

    @sim.process
    def manager(self):
        yield sim.hold(100.0)
        sim.stop(self.arrivals[0])


def main():
    experiments = {}
    for rule, model, duration in [
        ("after a duration", Counted(), 100.0),
        ("after 100 customers", Quota(), None),
        ("when closed and empty", ClosingTime(), None),
    ]:
        experiment = model.experiment(utilization=0.75, duration=duration, seed=1)
        experiment.run()
        (trial,) = experiment.trials
        print(f"Stopped {rule}: {trial['served']} served by time {trial['ended']:.2f}")
        experiments[rule] = experiment
    return experiments


if __name__ == "__main__":
    main()
