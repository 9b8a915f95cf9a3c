"""Large blocks of rows go from one trial to the next, and carry nothing with them."""

import tracemalloc

import numpy as np
from harness import free_garbage

import cimba.sim as sim


class Filling(sim.Model):
    count: sim.Param
    stock: sim.Queue
    net: sim.Level
    samples: sim.Dataset

    @sim.process
    def fill(self):
        for number in range(self.count):
            yield sim.hold(1.0)
            yield self.stock.put(1)
            self.net.set(number + 1)
            self.samples.add(self.count - number)

    @sim.collect
    def check(self):
        rising = np.arange(self.count + 1)
        assert np.array_equal(self.samples.values(), rising[:0:-1])
        assert np.array_equal(self.stock.history().values()[:-1], rising)
        assert np.array_equal(self.net.values()[:-1], rising)


def test_a_trial_sees_only_its_own_rows():
    experiment = Filling().experiment(count=[300_000, 50_000, 3, 200_000], duration=3e5 + 1)
    assert experiment.run(workers=1) == 0, experiment.errors[0].traceback


def test_only_so_much_is_kept():
    def fill(count):
        datasets = [sim.Dataset() for _ in range(count)]  # outside a trial
        for add in (each.add for each in datasets):
            for _ in range(180_000):
                add(1.0)

    tracemalloc.start()
    try:
        fill(15)
        free_garbage()
        blocks = tracemalloc.get_traced_memory()[0] / 2**26
    finally:
        tracemalloc.stop()
    assert blocks < 12.5
