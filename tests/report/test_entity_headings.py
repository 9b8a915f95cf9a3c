"""A swept parameter may have the name of one of `entities()`'s own columns."""

import pytest
from report_models import ran

import cimba.sim as sim


def test_a_parameter_and_a_figure_of_one_name_both_have_a_column():
    class Desk(sim.Model):
        utilization: sim.Param = 0.5
        entity: sim.Param = 0
        clerk: sim.Resource

        @sim.process
        def work(self):
            yield self.clerk.work(self.utilization / 2)

    table = ran(Desk(), utilization=[0.4, 0.8], entity=[1, 2], duration=1).entities()
    assert table["entity_utilization"] == pytest.approx(table["utilization"] / 2)
    assert set(table["entity_name"]) == {"clerk"} and "entity_utilization" in str(table)
