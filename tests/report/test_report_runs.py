"""Runs that are very long, or unusual: a page is right about them, or says what it lacks."""

import argparse
import math

import numpy as np
import pytest
from harness import ROOT
from report_models import clinic
from report_reading import Reading, numbers_in

import cimba.sim as sim
import cimba.simpy as simpy
from cimba._log.format import Action
from cimba._log.scribe import Scribe
from cimba._model.logged_trials import LogLimit
from cimba._model.simulation import Simulation
from cimba._page import program, replay
from cimba.flow import SimulationContext
from cimba.flow._command import main
from cimba.simpy._report import ProgramReport


def test_a_long_trial_is_replayed_from_the_beginning_of_its_log(monkeypatch):
    study = clinic()
    rows = len(study.log(1).rows)
    monkeypatch.setattr(replay, "MOST_ROWS", rows // 4)
    page = Reading(study.report().html)
    days, whole = numbers_in(page.sections["replay"].partition("”: ")[2])[:2]
    assert whole == 11 and "too large" in page.sections["replay"] and days < 3 * 24
    assert "too long to plot whole" in page.sections["levels"]
    with pytest.raises(ValueError, match="reached its limit"):
        study.report(window=(200, 210))
    assert study.log(0).clock.end == 11 * 24  # the report's limit is not that of log()


def test_a_log_that_would_fill_the_memory_is_refused(monkeypatch):
    study = clinic()
    monkeypatch.setattr(Simulation, "log_limit", LogLimit(100))
    with pytest.raises(sim.ModelError, match=r"passed 100 rows at time .*event_log=True"):
        study.log(0)


def test_a_scribe_stops_between_two_times():
    scribe = Scribe(0, most_rows=3)
    for time in range(10):
        scribe.move_to(time)
        scribe.write(Action.END, scribe.arrive("visitor", None))
    packed = scribe.book.close()
    assert packed["times"].tolist() == [0, 0, 1, 1] and len(packed["processes"]["kind"]) == 3
    assert (scribe.span().end, scribe.span().run_end) == (2, 9)


def test_a_blueprints_page_is_right_about_a_run_whose_log_stopped(tmp_path, monkeypatch):
    blueprint, path = str(ROOT / "tutorial/breakdowns.yaml"), tmp_path / "out.html"
    main(["run", blueprint, "--seed", "1", "--report", str(path)])
    whole = Reading(path.read_text(encoding="utf-8"))
    rows = len(SimulationContext.from_yaml(blueprint).log(seed=1).rows)
    monkeypatch.setattr(replay, "MOST_ROWS", rows // 2)
    main(["run", blueprint, "--seed", "1", "--report", str(path)])
    cut = Reading(path.read_text(encoding="utf-8"))
    assert cut.rows == whole.rows and "This is a window" in cut.sections["replay"]
    assert all(cut.sections[each] == whole.sections[each] for each in ("", "repeat"))


def reported(folder, run, replayed=None):
    path = folder / "out.html"
    options = {"command": ["x.py"], "is_module": False, "time_unit": None, "replay": replayed}
    with ProgramReport(argparse.Namespace(report=str(path), **options), []).watching():
        run()
    return Reading(path.read_text(encoding="utf-8"))


def cells(page, name):
    return dict(zip(page.rows[0], page.row(name), strict=True))


def queue(customers, until=None):
    """All come at once, and each takes 2."""

    def customer():
        with desk.request() as request:
            yield request
            yield env.timeout(2)

    env = simpy.Environment()
    desk = simpy.Resource(env)
    for _ in range(customers):
        env.process(customer())
    env.run(until)


def test_a_long_simpy_run_says_how_far_its_figures_go(tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "MOST_ROWS", 238)  # 200 at time 0, and 4 for each who leaves
    page = reported(tmp_path, lambda: queue(100))
    assert "for 200 time units" in page.text and "of the first 22 time units" in page.text
    assert numbers_in(cells(page, "desk")["Mean number waiting"]) == [94]


def test_only_the_runs_that_the_page_shows_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(program, "MOST_RUNS", 2)
    page = reported(tmp_path, lambda: [queue(size) for size in range(1, 8)], replayed=6)
    assert "run 6 of 7" in page.text and numbers_in(cells(page, "desk")["Mean wait"]) == [5]
    assert [f"Run {x}:" in page.text for x in range(1, 8)] == [True] * 2 + [False] * 5


def test_a_run_until_infinity_ends_with_its_last_event(tmp_path):
    page = reported(tmp_path, lambda: queue(3, math.inf))
    assert "for 6 time units" in page.text and cells(page, "desk")["Utilisation"] == "100%"


def test_those_who_are_there_from_start_to_end_may_be_customers(tmp_path):
    assert "with all 5 customers" in reported(tmp_path, lambda: queue(5, until=3)).text


def test_waits_are_counted_by_request_however_many_rows_it_makes(tmp_path):
    class Batches(simpy.Store):
        def _do_get(self, event):
            if len(self.items) >= 3:
                batch, self.items = self.items[:3], self.items[3:]
                event.succeed(batch)

    def timed(env, name, ask, pause):
        while True:
            asked = env.now
            yield ask()
            waits[name].append(env.now - asked)
            yield env.timeout(pause)

    def leak(env, tank):
        while True:
            yield env.timeout(0.25)
            tank._level *= 0.99

    def run():
        env = simpy.Environment()
        rack, tank, shelf = Batches(env), simpy.Container(env), simpy.Store(env, 1)
        env.process(timed(env, "rack", rack.get, 1))
        env.process(timed(env, "", lambda: rack.put(object()), 1))
        env.process(timed(env, "tank", lambda: tank.get(2), 1))
        env.process(timed(env, "", lambda: tank.put(1), 1))
        env.process(timed(env, "shelf waiting for room", lambda: shelf.put(object()), 1))
        env.process(timed(env, "", shelf.get, 4))
        env.process(leak(env, tank))
        env.run(1000)

    waits = {"rack": [], "tank": [], "shelf waiting for room": [], "": []}
    page = reported(tmp_path, run)
    for name in filter(None, waits):
        (mean,) = numbers_in(cells(page, name)["Mean wait"])
        assert mean == pytest.approx(np.mean(waits[name]), rel=0.01)


def test_a_round_robins_queue_does_not_lend_its_jobs(tmp_path):
    def arrivals(env, ready):
        while True:
            yield ready.put({"left": 10})
            yield env.timeout(12)

    def processor(env, ready):
        while True:
            job = yield ready.get()
            yield env.timeout(1)
            job["left"] -= 1
            if job["left"]:
                yield ready.put(job)

    def run():
        env = simpy.Environment()
        ready = simpy.Store(env)
        env.process(arrivals(env, ready))
        env.process(processor(env, ready))
        env.run(600)

    page = reported(tmp_path, run)
    assert "Utilisation" not in page.rows[0] and "with all 50 customers" in page.text


def test_staff_who_join_a_store_late_count_from_then_on(tmp_path):
    def work(env, nurses):
        while True:
            nurse = yield nurses.get()
            yield env.timeout(1)
            yield nurses.put(nurse)

    def run():
        env = simpy.Environment()
        nurses = simpy.Store(env)
        nurses.put("Ann")
        env.process(work(env, nurses))
        env.run(100)
        nurses.put("Bo")
        nurses.put("Cy")
        env.run(200)

    assert cells(reported(tmp_path, run), "nurses")["Utilisation"] == "50%"  # 200 of 100 + 300
