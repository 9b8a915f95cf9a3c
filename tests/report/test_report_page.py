"""What a report says, and that its figures are the experiment's."""

import math
import os
import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pytest
from harness import ROOT
from report_models import BANK, Clinic, Shop, clinic, ran
from report_reading import Reading, numbers_in

import cimba
import cimba.random as random
import cimba.sim as sim
from cimba._log.spells import StepFunction
from cimba._page import layout, replay, usage, wording
from cimba._page.floor import Floor
from cimba.flow import SimulationContext
from cimba.flow._command import main


@pytest.fixture(scope="module")
def study():
    return clinic()


def read(experiment, **options):
    return Reading(experiment.report(**options).html)


@pytest.mark.parametrize(
    ("mean", "margin", "text"),
    [
        (1.4043, 0.092, "1.40 ± 0.09"),
        (1.4043, 0.0123, "1.404 ± 0.012"),
        (12345.6, 73.2, "12,346 ± 73"),
        (-0.001, 0.3, "0.0 ± 0.3"),
        (-2.5, math.nan, "\N{MINUS SIGN}2.5"),
        (2 / 3, 0, "0.667 ± 0"),
        (100, math.nan, "100"),
        (3e-12, 1e-12, "3e-12 ± 1e-12"),
        (math.inf, math.nan, "\N{INFINITY}"),
        (math.nan, math.nan, "\N{EN DASH}"),
    ],
)
def test_a_figure_is_rounded_to_its_margin(mean, margin, text):
    assert str(wording.figure(mean, margin)) == text


def test_a_study_has_every_section_and_the_experiments_figures(study):
    page = read(study, outputs="visits.stay")
    sections = "summary replay results comparisons entities levels design repeat"
    assert list(page.sections)[1:] == sections.split()
    for row in study.summary("visits.stay"):
        shown = wording.figure(row["stay"], row["stay_hw"])
        assert f"staff = {row['staff']} {shown}" in page.sections["results"]
    (row,) = study.compare("visits.stay")
    shown = wording.figure(row["difference"], row["difference_hw"])
    assert row["significant"] and f"staff = 5 {shown} lower" in page.sections["comparisons"]
    assert "mean stay falls from" in page.sections["summary"]
    doctors = study.entities()[0]
    assert page.rows[1][0] == "doctors bottleneck"
    assert numbers_in(page.rows[1][1])[0] == pytest.approx(100 * doctors["utilization"], abs=0.5)
    assert "seed=1, replications=6, seeding='common'" in page.sections["repeat"]


def test_the_settings_that_it_gives_repeat_the_study(study):
    text = read(study, replay=False).sections["repeat"]
    settings = text[text.index("seed=") : text.index("Software")]
    again = ran(
        Clinic(), staff=[2, 5], **eval(f"dict({settings})", {"datetime": sys.modules["datetime"]})
    )
    assert np.array_equal(again.table("visits")["stay"], study.table("visits")["stay"], True)


def test_groups_statistics_a_baseline_and_labels(study):
    options = {"by": "kind", "stat": {"late": (">", timedelta(hours=2))}}
    labels = {"late": "Stays over two hours", "doctors": "Physicians"}
    page = read(study, outputs="visits.stay", baseline={"staff": 5}, labels=labels, **options)
    major = study.summary("visits.stay", **options)[0]
    assert page.row("major")[1] == str(wording.percent(major["late"], major["late_hw"]))
    assert "stays over two hours rises from" in page.sections["summary"]
    assert "run 1 of 6 in “staff = 5”" in page.sections["replay"]
    assert "Physicians" in page.sections["replay"] and "doctors" not in page.text


def test_it_claims_no_difference_between_scenarios_that_are_alike():
    def noise(seed, x):
        return {f"y{i}": each for i, each in enumerate(np.random.default_rng(seed).random(20))}

    experiment = cimba.experiment(noise, x=[1, 2, 3], replications=10, seed=1)
    experiment.run(workers=1)
    page = read(experiment)
    assert page.sections["summary"].count("none of the figures above clearly differs") == 2
    with pytest.raises(ValueError, match="are for tables"):
        experiment.report(by="hour")
    assert not {"replay", "entities"} & page.sections.keys() and "script" not in page.tags


def test_a_large_sweep_is_plotted_and_stays_small():
    def bowl(seed, x, y):
        return {"cost": (x - 30) ** 2 + y + np.random.default_rng(seed).random()}

    experiment = cimba.experiment(bowl, x=range(1000), y=[0, 5, 10], replications=2, seed=1)
    experiment.run(workers=1)
    html = experiment.report().html
    assert "in “x = 30, y = 0” to" in Reading(html).sections["summary"]
    assert html.count('class="band"') == 3 and len(html) < 1_000_000


def test_a_loaded_study_runs_its_code_only_if_asked(study, tmp_path):
    study.save(tmp_path / "study.cimba")
    loaded = cimba.load(tmp_path / "study.cimba")
    page = read(loaded, trial=2)
    assert "replay=True" in page.sections["replay"] and loaded._subject is None
    assert page.sections["results"] == read(study).sections["results"]
    assert read(loaded, replay=True).sections["replay"] == read(study).sections["replay"]


def test_a_trial_that_goes_differently_is_not_replayed(capsys):
    class Fickle(Clinic):
        @sim.collect
        def measure(self):
            return {"noise": int.from_bytes(os.urandom(4))}

    experiment = ran(Fickle(), duration=5)
    assert "went differently" in read(experiment).sections["replay"]
    assert "no replay" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match="went differently"):
        experiment.report(replay=True)


@pytest.mark.parametrize("chance", [0.5, 1])
def test_failures_are_told_first_and_can_be_replayed(chance):
    class Fragile(Clinic):
        @sim.process
        def accident(self):
            yield sim.hold(20)
            if random.bernoulli(chance):
                raise ValueError("no <beds> left")

    experiment = ran(Fragile(), duration=30, replications=8)
    page = read(experiment, trial=experiment.errors[0].trial)
    assert f"{experiment.failures} of 8 runs failed" in page.sections["summary"]
    assert "failed with ValueError: no <beds> left" in page.sections["troubles"]
    assert "(it failed)" in page.sections["replay"]
    assert ("results" in page.sections) == (chance < 1)


def test_stalls_and_growing_lines_are_told():
    class Jammed(sim.Model):
        door: sim.Resource
        never: sim.Queue

        @sim.process
        def arrivals(self):
            for _ in range(2000):
                yield sim.hold(random.exponential(1))
                sim.spawn(self.visitor())

        def visitor(self):
            yield self.door.acquire()
            yield self.never.get(1)

    page = read(ran(Jammed(), duration=2000, replications=3))
    assert "In 3 of 3 runs, part of the model looks stuck" in page.sections["summary"]
    assert "The line at door goes on growing" in page.sections["summary"]
    assert "acquire() on door" in page.sections["troubles"]


def test_rows_that_were_never_completed_are_told():
    experiment = clinic(staff=2, cooldown=0)
    stays = experiment.table("visits")["stay"]
    gap = f"visits.stay ({np.isnan(stays).sum()} of {len(stays):,})"
    assert gap in read(experiment, replay=False).sections["summary"]


def test_a_parameter_may_have_the_name_of_a_figure():
    class Loaded(Clinic):
        utilization: sim.Param = 0.5

    page = read(ran(Loaded(), utilization=[0.5, 0.9], duration=20), replay=False)
    assert "utilization = 0.9" in page.sections["entities"]


def test_nested_components_are_grouped_by_their_parent():
    class Bed(sim.Component):
        unit: sim.Resource

        @sim.process
        def run(self, env):
            while True:
                yield self.unit.work(random.exponential(1))
                yield sim.hold(1)

    class Ward(sim.Component):
        def __init__(self, size):
            self.beds = [Bed() for _ in range(size)]

    class Hospital(sim.Model):
        def __init__(self):
            self.wards = [Ward(size) for size in (20, 5, 12)]

    page = read(ran(Hospital(), duration=20))
    for ward, size in enumerate((20, 5, 12)):
        assert page.row(f"wards[{ward}].beds[0\N{EN DASH}{size - 1}].unit")[0].count(
            f"{size} together"
        )


def test_captured_histories_are_plotted_over_all_runs():
    class Watched(Clinic):
        @sim.collect
        def keep(self):
            self.doctors.history().capture()

    page = read(ran(Watched(), duration=50, replications=3), replay=False)
    assert "means over the runs" in page.sections["levels"] and "replay" not in page.sections


def test_levels_over_time_are_those_of_series():
    experiment = clinic(staff=3, replications=1)
    log, edges = experiment.log(), np.arange(0, 241.0, 24)
    floor = Floor(log)
    (doctors,) = (x for x in floor.stations if x.name == "doctors")
    curves = usage.Histories(floor).curves(doctors, edges)
    for curve, name in zip(curves, ["doctors", "line", "capacity"], strict=True):
        series = experiment.series(name if name == "doctors" else f"doctors.{name}", every=24)
        assert curve.y == pytest.approx(series[name])
    steps = StepFunction(np.array([0.0, 1, 3]), np.array([2.0, 4, np.inf]))
    assert usage.means(steps, np.array([0.0, 2, 4])).tolist() == [3, np.inf]


def test_many_tools_are_grouped_by_their_queues():
    experiment = ran(Shop(families=30, tools=4), duration=300)
    page = read(experiment)
    assert page.sections["replay"].count(".machine") == 30
    assert "queues[2] tools[8\N{EN DASH}11].machine" in page.sections["replay"]
    rows = experiment.entities()
    own = np.isin(rows["entity"], [f"tools__machine_{i}" for i in range(8, 12)])
    shown = numbers_in(page.row("queues[2] 4 together")[1])
    assert shown == [pytest.approx(100 * rows["utilization"][own].mean(), abs=0.05)]


@pytest.mark.parametrize("seed", range(20))
def test_the_layout_gives_each_station_a_cell_of_its_own(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 20))
    moves = rng.integers(100, size=(size, size)) * (rng.random((size, size)) < 0.15) * 1.0
    np.fill_diagonal(moves, 0)
    moves[-1] = 0
    order = layout.flow_order(moves, [size - 1])
    cells = layout.arranged(order, layout.main_routes(moves), [size - 1])
    cells = layout.with_given(cells, {0: layout.GridPosition(1, 0)})
    assert len(set(cells.values())) == size and cells[0] == (1, 0)


def test_the_layout_follows_the_flow_despite_rework():
    moves = np.zeros((4, 4))
    moves[[2, 0, 1, 1], [0, 1, 3, 0]] = 100, 120, 100, 20
    cells = layout.arranged(layout.flow_order(moves, [3]), layout.main_routes(moves), [3])
    assert [cells[each] for each in (2, 0, 1, 3)] == [(column, 0) for column in range(4)]


def test_a_replay_is_cut_to_its_size_and_says_so(study, monkeypatch):
    processes = study.log().processes
    patients = np.count_nonzero(processes.kind == processes.kinds.index("patient"))
    assert f"to end, with all {patients} customers" in read(study).sections["replay"]
    most = study.report().size - 5000
    monkeypatch.setattr(replay, "MOST_BYTES", most)
    monkeypatch.setattr(replay, "LEAST_BYTES", 0)
    monkeypatch.setattr(replay, "_VIEWER_BYTES", 0)
    document = study.report(title="long " * 100)  # all else that the page has counts too
    assert document.size <= most
    assert "This is a window of run 1" in Reading(document.html).sections["replay"]


def test_an_output_that_is_always_zero_is_no_headline():
    class Shop(sim.Model):
        lost: sim.Counter
        sold: sim.Counter
        size: sim.Param = 1

        @sim.process
        def sell(self):
            yield sim.hold(0.5)
            self.sold.add(self.size + random.uniform(0, 1))

    page = read(ran(Shop(), size=[1, 2], duration=1, replications=3))
    assert page.sections["summary"].startswith("Sold")
    assert "the same" in page.sections["comparisons"]


def test_a_window_may_be_given_in_dates(study):
    page = read(study, window=(datetime(2027, 1, 5, 8), datetime(2027, 1, 5, 20)))
    assert "12 h of its 11 days, from 5 Jan 2027, 08:00" in page.sections["replay"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"outputs": ["visits.sty"]}, KeyError, "stay"),
        ({"positions": {"docters": (0, 0)}}, KeyError, "doctors"),
        ({"positions": {"doctors": (0.5, 0)}}, ValueError, "whole numbers"),
        ({"positions": {"doctors": (0, 0), "scanner": (0, 0)}}, ValueError, "same position"),
        ({"window": (500, 600)}, ValueError, "outside the trial"),
        ({"window": (5, 5)}, ValueError, "must end after"),
        ({"window": 5}, TypeError, "two times"),
        ({"labels": ["doctors"]}, TypeError, "labels must be a dict"),
        ({"trial": 99}, IndexError, "12 trials"),
        ({"baseline": {"staff": 4}}, ValueError, "no design point"),
        ({"confidence": 95}, ValueError, "between 0 and 1"),
    ],
)
def test_bad_options_are_refused_and_the_old_file_stays(study, tmp_path, options, error, message):
    (path := tmp_path / "study.html").write_text("old")
    with pytest.raises(error, match=message):
        study.report(path, **options)
    assert path.read_text() == "old"


def run_simpy(folder, source, *arguments):
    (folder / "bank.py").write_text(source)
    command = [sys.executable, "-m", "cimba.simpy", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_simpy_program_gets_its_own_figures_and_prints_the_same(tmp_path):
    plain = run_simpy(tmp_path, BANK + "assert 'numpy' not in sys.modules", "bank.py", "2")
    options = "--report", "bank.html", "--replay", "2", "--time-unit", "s"
    watched = run_simpy(tmp_path, f"import os; os.chdir('..')\n{BANK}", *options, "bank.py", "2")
    assert (plain.returncode, watched.returncode, watched.stdout) == (0, 0, plain.stdout)
    wait, end = numbers_in(plain.stdout.splitlines()[1])
    page = Reading((tmp_path / "bank.html").read_text(encoding="utf-8"))
    tellers, nurses = (dict(zip(page.rows[0], page.row(x), strict=True)) for x in ("tel", "nur"))
    assert numbers_in(tellers["Mean wait"]) == [pytest.approx(wait, rel=0.005)]
    assert numbers_in(tellers["Mean number waiting"]) == [
        pytest.approx(200 * wait / end, rel=0.005)
    ]
    assert numbers_in(nurses["Utilisation"]) == [pytest.approx(100 * 400 / 4 / end, rel=0.005)]
    assert "run 2 of 2" in page.sections["replay"] and "Run 1: " in page.sections["others"]


def test_a_simpy_program_that_fails_still_gets_a_report(tmp_path):
    done = run_simpy(tmp_path, BANK + "1 / 0", "--report", "bank.html", "bank.py", "1")
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr
    assert "stopped with ZeroDivisionError" in (tmp_path / "bank.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("report", "status", "message"),
    [("bank.py", 2, "would replace"), ("no/out.html", 2, "folder"), ("out.html", 1, "No report")],
)
def test_a_report_that_cannot_be_written_is_refused(tmp_path, report, status, message):
    done = run_simpy(tmp_path, "pass", "--report", report, "bank.py")
    assert done.returncode == status and message in done.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["pass"]


@pytest.mark.parametrize("more", [[], ["--replications", "3"]])
def test_a_blueprints_report_has_the_figures_that_are_printed(tmp_path, capsys, more):
    blueprint = str(ROOT / "tutorial/breakdowns.yaml")
    command = ["run", blueprint, "--until", "2d", *more]
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert main([*command, "--report", str(tmp_path / "bakery.html")]) == 0
    assert capsys.readouterr().out == printed
    context = SimulationContext.from_yaml(blueprint)
    if more:
        (experiment := context.experiment(3, "2d")).run(workers=1)
        utilisation = experiment["resources.oven.utilisation"].mean()
    else:
        utilisation = context.run("2d").resources["oven"]["utilisation"]
    page = Reading((tmp_path / "bakery.html").read_text(encoding="utf-8"))
    assert numbers_in(page.row("oven")[1])[0] == pytest.approx(100 * utilisation, abs=0.5)
    assert "--until 172800 --seed 5" in page.sections["repeat"]
    assert main([*command, "--report", blueprint]) == 1
