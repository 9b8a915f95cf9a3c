"""An experiment that comes back to the process that defined its model."""

import pickle
import random

import cimba.sim as sim

SOURCE = """
class Draws(sim.Model):
    @sim.collect
    def measure(self):
        return {"x": own.random()}
"""


def test_its_global_generators_are_still_seeded():
    script = {"__name__": "__main__", "sim": sim, "own": random.Random(1)}
    exec(SOURCE, script)
    exp = script["Draws"]().experiment(duration=1, replications=2, seed=1)
    exp.run(workers=1)
    copy = pickle.loads(pickle.dumps(exp))
    with copy.start(1) as trial:
        trial.run()
        assert trial.results["x"] == copy.rerun(1)["x"] == exp["x"][1]
