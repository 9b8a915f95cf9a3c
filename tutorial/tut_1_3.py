"""Logging: follow a short run line by line, and switch each kind of line on or off."""

import tut_1_1

import cimba
import cimba.random as random
import cimba.sim as sim

ARRIVALS = 0b01
SERVICE = 0b10


class Logged(tut_1_1.MM1):
    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(1 / self.utilization))
            yield self.queue.put(1)
            sim.log_user_i64(ARRIVALS, "arrival; the queue holds", self.queue.level())

    @sim.process
    def server(self):
        while True:
            yield self.queue.get(1)
            work = random.exponential(1.0)
            sim.log_user_f64(SERVICE, "service starts, and will take", work)
            yield sim.hold(work)
            sim.log_user(SERVICE, "service ends")


def main():
    experiment = Logged().experiment(utilization=0.75, duration=10.0, seed=1)
    print("Every line:")
    experiment.run()

    print("Arrivals only:")
    cimba.logger_flags_off(SERVICE)
    experiment.run()
    cimba.logger_flags_on(SERVICE)
    return experiment


if __name__ == "__main__":
    main()
