"""The real vidigi, from PyPI, animates an export, and puts each customer where the log has it."""

import os
import subprocess
import sys

import pandas as pd
from harness import run

import cimba.random as random
import cimba.sim as sim
from cimba._log import spells

ANIMATE = """
import pandas as pd
from vidigi.animation import animate_activity_log
from vidigi.prep import reshape_for_animations

events, positions = pd.read_pickle("tables.pickle")
window = {"every_x_time_units": 2, "limit_duration": 58}
reshape_for_animations(events, **window).to_csv("snapshots.csv")
figure = animate_activity_log(events, positions, **window)
assert len(figure.frames) == 30
"""


class Clinic(sim.Model):
    beds: sim.Pool = 3
    scanner: sim.Resource = sim.breakdowns(time_to_failure=13.3, repair=2.1)

    @sim.process
    def arrive(self):
        for _ in range(40):
            sim.spawn(self.patient())
            yield sim.hold(random.exponential(1.5))

    def patient(self):
        with self.beds:
            if (yield self.beds.acquire(timeout=5.5)) == sim.SUCCESS:
                yield sim.hold(random.exponential(1.0))
                yield self.scanner.work(random.exponential(1.0))
                yield sim.hold(random.exponential(1.0))


def places_at(log, time):
    """Each customer is at its latest spell."""
    found = spells.Spells.joined(spells.waits(log), spells.holds(log))
    found = found[(found.start <= time) & (time < found.end)]
    names = [log.entities[each].name for each in found.entity]
    return {
        process: (f"{name}_wait", 0) if unit < 0 else (f"{name}_use", unit + 1)
        for process, name, unit in zip(found.process, names, found.unit, strict=True)
    }


def test_vidigi_animates_the_export(tmp_path):
    site = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "--quiet", "install", "--no-compile", f"--target={site}"]
    subprocess.run([*pip, "vidigi==2.0.0", f"pandas=={pd.__version__}"], check=True)
    log = run(Clinic, duration=60).log()
    pd.to_pickle(log.to_vidigi(), tmp_path / "tables.pickle")
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", ANIMATE], cwd=tmp_path, env=environment, check=True)

    shown = pd.read_csv(tmp_path / "snapshots.csv").fillna({"resource_id": 0})
    shown = shown[shown["event_type"].isin(["queue", "resource_use"])]
    assert len(shown) > 50
    for time in range(0, 60, 2):
        rows = shown[shown["snapshot_time"] == time]
        drawn = {x.entity_id: (x.event, x.resource_id) for x in rows.itertuples()}
        assert drawn == places_at(log, time), time
