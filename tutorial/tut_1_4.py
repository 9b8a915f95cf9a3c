"""Reports: the distribution and the memory of the queue's length, over one long run."""

from tut_1_1 import MM1

import cimba.sim as sim


class Reported(MM1):
    @sim.collect
    def report(self):
        self.queue.report()
        self.queue.history().fivenum()
        print("Partial autocorrelation:")
        self.queue.history().pacf_correlogram(lags=10)


def main(duration=1e6):
    experiment = Reported().experiment(utilization=0.75, warmup=1e3, duration=duration, seed=1)
    experiment.run()
    print(f"Mean queue length: {experiment['queue_length'][0]:.4f}; in theory 2.25")
    return experiment


if __name__ == "__main__":
    main()
