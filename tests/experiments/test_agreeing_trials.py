"""`run()` says that trials agreed only if they did so in all that they gave."""

import numpy as np
import pandas as pd
import pytest

import cimba
import cimba.random as random
import cimba.sim as sim

REMARK = "all gave the same results"


class Desk(sim.Model):
    varies: sim.Param = ""
    served: sim.Counter
    visits: sim.Table
    stays: sim.Dataset
    clerk: sim.Resource

    @sim.process
    def serve(self):
        draw = random.uniform(1, 2)
        self.served.add()
        self.visits.add(
            stay=draw if self.varies == "number" else 1.0,
            kind=str(draw) if self.varies == "label" else "usual",
        )
        self.stays.add(draw if self.varies == "dataset" else 1.0)
        yield self.clerk.work(draw if self.varies == "entity" else 1.0)

    @sim.collect
    def keep(self):
        self.stays.capture()


@pytest.mark.parametrize("varies", ["number", "label", "dataset", "entity", "nothing"])
def test_tables_captures_and_entities_count_as_results(varies, capsys):
    Desk().experiment(varies=varies, duration=5, replications=3, seed=1).run(workers=1)
    assert (REMARK in capsys.readouterr().err) == (varies == "nothing")


def test_each_design_point_is_judged_alone(capsys):
    experiment = Desk().experiment(varies=["number", "", "label"], duration=5, replications=3)
    experiment.run(workers=1)
    assert f"{REMARK} at 1 of the design points" in capsys.readouterr().err


def test_a_functions_frame_counts_too(capsys):
    def trial(seed):
        return {"rows": 3, "visits": pd.DataFrame({"stay": np.random.random(3)})}

    assert cimba.experiment(trial, replications=3, seed=1).run(workers=1) == 0
    assert REMARK not in capsys.readouterr().err
