"""The tutorials' plants beside their SimPy twins, and the cost of a Status."""

import importlib
import timeit
from pathlib import Path

import plant_twins
import pytest

import cimba.sim as sim

GROUP = "Plants against SimPy"


@pytest.fixture
def tutorial(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tutorial")
    return importlib.import_module


@pytest.fixture
def compare(race):
    def compare(name, experiment, twin, **options):
        peer = {}
        race(GROUP, name, experiment.run, lambda: peer.update(twin()), **options)
        assert {each: experiment[each][0] for each in peer} == pytest.approx(peer, rel=0.05)

    return compare


def test_serial_line(tutorial, compare):
    line, hours = tutorial("serial_line"), 200_000
    experiment = line.Line().experiment(duration=hours, seed=1)
    twin = plant_twins.serial_line
    compare("serial line", experiment, lambda: twin(line, hours), target=10, jobs=0.65 * hours)


def test_job_shop(tutorial, compare):
    shop, hours = tutorial("job_shop"), 1000
    table = shop.make_table(100, 1400)
    experiment = shop.Shop(*table).experiment(duration=hours, rule=shop.earliest_due, seed=1)
    twin, moves = plant_twins.job_shop, 100 * table[2] * hours
    compare("job shop of 1,400 tools", experiment, lambda: twin(shop, table, hours), jobs=moves)


def test_vehicles(tutorial, compare):
    warehouse, minutes = tutorial("vehicles"), 200_000
    experiment = warehouse.Warehouse().experiment(duration=minutes, vehicles=5, seed=1)
    twin, pallets = plant_twins.vehicles, minutes / warehouse.GAP
    compare(
        "vehicles and a conveyor", experiment, lambda: twin(warehouse, 5, minutes), jobs=pallets
    )


def test_status(record):
    class Machine(sim.Model):
        doing: sim.Status
        seconds: sim.Output

        @sim.process
        def run(self):
            calls = (
                "doing.set('starved'); doing.set('busy'); doing.set('blocked'); doing.set('down')"
            )
            times = timeit.repeat(calls, globals={"doing": self.doing}, number=250_000)
            self.seconds = min(times) / 1e6

    experiment = Machine().experiment(duration=1)
    experiment.run()
    cost = experiment["seconds"][0] * 1e9
    record(GROUP, "Status.set", f"{cost:.0f} ns, target 40", cost < 40)
