"""The benchmark models that Cimba Python also runs give its results, or those of theory."""

import runpy

import pytest
from harness import ROOT

PORTABLE = ROOT / "bench/portable"
EXPECTED = {
    "mm1": {"time_in_system": 10.0, "queue_length": 8.1},
    "holding": {"hold_rate": 1000.0},
    "assembly_line": {"cycle_time": 40.0, "parts_in_system": 4.0, "welding__utilization": 0.7},
    "cheese": {"in_use": 18.93, "chase_rate": 2 / 7},
    "harbor": {"time_small": 10.86, "time_large": 17.2, "tugs_in_use": 0.877},
    "park": {"time_in_park": 65.4, "time_waiting": 18.6, "renege_rate": 0.226},
    "inventory": {"fill_rate": 0.917, "cost_rate": 13.21},
    "workshop": {"downtime": 2.334, "crew_in_use": 5.84},
    "taxis": {"mean_wait": 1.956},
}


@pytest.mark.parametrize("path", sorted(PORTABLE.glob("*.py")), ids=lambda path: path.stem)
def test_portable_model(path):
    experiment = runpy.run_path(str(path))["experiment"](scale=0.1 if path.stem == "taxis" else 0.5)
    assert experiment.run() == 0
    tolerance = 0.1 if path.stem == "mm1" else 0.05  # a queue at 90% load settles slowly
    for name, expected in EXPECTED[path.stem].items():
        assert experiment[name][0] == pytest.approx(expected, rel=tolerance)
