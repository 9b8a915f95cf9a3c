"""Each tutorial runs through its `main`, and agrees with theory or with Cimba Python."""

import importlib
import math
import subprocess
import sys

import numpy as np
import pytest
from harness import TUTORIAL, assert_agrees
from pytest import approx
from scipy import integrate, stats


@pytest.fixture(autouse=True)
def tutorials_are_importable(monkeypatch):
    monkeypatch.syspath_prepend(TUTORIAL)


def main(script, *arguments, **keywords):
    argv = [[str(argument) for argument in arguments]] if arguments else []
    return importlib.import_module(script).main(*argv, **keywords)


def waiting(rho):
    return rho**2 / (1 - rho)


def assert_is_png(path):
    assert path.read_bytes().startswith(b"\x89PNG")


def test_first_model():
    assert main("tut_1_1", duration=3e5)["queue_length"][0] == approx(2.25, rel=0.1)


def test_ways_to_stop():
    timed, quota, drained = (each.trials[0] for each in main("tut_1_2").values())
    assert timed["ended"] == 100
    assert quota["served"] == 100
    assert drained["ended"] > 100
    assert drained["served"] > timed["served"]


def test_logging(capsys):
    main("tut_1_3")
    everything, arrivals = capsys.readouterr().out.split("Arrivals only:\n")
    lines = everything.splitlines()[1:]
    assert {line.split("\t")[2] for line in lines} == {"arrivals", "server"}
    assert arrivals.splitlines() == [line for line in lines if "\tarrivals\t" in line]


def test_reports(capsys):
    experiment = main("tut_1_4", duration=3e5)
    report, correlogram = capsys.readouterr().out.split("Partial autocorrelation:\n")
    assert f"Mean {experiment['queue_length'][0]:#8.4g}" in report
    lags = [float(line.split()[1]) for line in correlogram.splitlines()[2:5]]
    assert lags == approx([0.95, 0.34, -0.17], abs=0.02)


def test_components():
    results = main("tut_1_5", duration=3e5).results
    assert results.reception.queue_length[0] == approx(waiting(0.75), rel=0.1)
    assert results.desks.queue_length[0] == approx([waiting(0.3), waiting(0.6)], rel=0.1)


def test_short_sweep():
    experiment = main("tut_1_6", duration=2e4)
    assert_agrees(experiment, {"queue_length": waiting(np.array([0.25, 0.5, 0.75, 0.9]))})


def test_whole_sweep(tmp_path, capsys):
    size = "--duration", 1e4, "--warmup", 2e3
    main("tut_1_7", *size, "--timing", "--plot", "--output", tmp_path)
    lines = capsys.readouterr().out.splitlines()
    rho, simulated, half_width, theory = np.loadtxt(lines[2:41]).T
    assert rho == approx(np.linspace(0.025, 0.975, 39))
    assert theory == approx(waiting(rho), abs=1e-4)
    assert (abs(simulated - theory) <= half_width).sum() >= 32
    assert np.median(simulated / theory) == approx(1, abs=0.02)
    assert "jobs in" in lines[42]
    assert_is_png(tmp_path / "mm1.png")


def test_demo_needs_matplotlib_only_to_plot():
    def demo(*flags):
        code = (
            "import runpy, sys; sys.modules['matplotlib'] = None;"
            "runpy.run_path('tut_1_7.py', run_name='__main__')"
        )
        command = [sys.executable, "-c", code, "--duration=1000", "--warmup=0", *flags]
        return subprocess.run(command, cwd=TUTORIAL, capture_output=True, text=True)

    plain = demo()
    assert (plain.returncode, plain.stderr) == (0, "")
    assert "0.975" in plain.stdout
    refused = demo("--plot")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "needs matplotlib" in refused.stderr


def test_bad_option_is_one_line():
    with pytest.raises(SystemExit, match="error: replications"):
        main("tut_1_7", "--replications", 0)


def test_cheese():
    experiment = main("tut_2_1", "--duration", 1e4)
    assert not experiment["accounting_errors"].any()
    assert experiment["in_use"].mean() == approx(18.9, abs=0.2)
    assert_agrees(experiment, {"chases": 1e4 * 2 / 7})  # two chases in a cycle of 5 + 2
    interrupts = experiment["mice__interrupted"] + experiment["rats__interrupted"]
    assert (interrupts == experiment["chases"]).all()
    # From a separate simulation of our rules for a pool's line, which Cimba Python does not share.
    assert experiment["mice__grabbed"].mean() == approx(45_960, rel=0.05)
    assert experiment["rats__grabbed"].mean() == approx(42_400, rel=0.05)
    # From Cimba Python.
    assert experiment["mice__preempted"].mean() == approx(6731, rel=0.15)
    assert experiment["rats__preempted"].mean() == approx(1654, rel=0.15)


def test_park():
    day = main("tut_3_1", "--replications", 10)
    assert_agrees(day, {"visitors": 960 / 2})
    assert day["time_in_park"] == approx(day["walking"] + day["waiting"] + day["riding"])
    for behaviour in ("balks", "jockeys", "reneges"):
        assert day[behaviour].all()
    # Each attraction visited ends in one of three ways. Closing time trims the mean of four.
    visits = day["rides"] + (day["balks"] + day["reneges"]) / day["visitors"]
    assert 3.6 < visits.mean() < 4.0


def test_sea():
    (trial,) = main("tut_4_0").trials
    wind = 5 * math.sqrt(math.pi / 2)
    direction = stats.beta(1 + 4 * 225 / 360, 1 + 4 * 135 / 360, scale=math.tau)
    sine = integrate.quad(lambda angle: math.sin(angle) * direction.pdf(angle), 0, math.tau)[0]
    assert trial["mean_wind"] == approx(wind, rel=0.02)
    assert trial["mean_depth"] == approx(15 + wind / 2 * (1 - sine), rel=0.01)


def test_harbor():
    experiment = main("tut_4_1", "--replications", 12)
    for name, in_cimba_python in {
        "small__time_in_harbor": 10.86,
        "large__time_in_harbor": 17.2,
        "tugs_in_use": 0.877,
        "small__berths_in_use": 3.81,
        "large__berths_in_use": 1.835,
    }.items():
        assert experiment[name].mean() == approx(in_cimba_python, rel=0.03)


def test_berth_sweep(tmp_path):
    size = "--replications", 4, "--duration", 4000
    summary = main("tut_4_2", *size, "--plot", "--output", tmp_path).summary()
    hours = summary["large__time_in_harbor"]
    assert hours[0] > 10 * hours[1] > 10 * hours[2] > 10 * hours[4]
    assert summary["large__berths_in_use"][0] > 0.98
    # With berths to spare, a stay is the unloading and two tows, and a little waiting.
    assert hours[4] == approx(12 * 6.75 / 6 + 2 * (0.05 + 3.2 / 6), rel=0.03)
    assert_is_png(tmp_path / "harbor.png")


def test_radar(tmp_path):
    patrol = main("tut_5_1", "--duration", 120, "--plot", "--output", tmp_path)
    for state, share in {"hidden": 0.6, "standing": 0.1, "driving": 0.3}.items():
        assert_agrees(patrol, {f"looks_{state}": 200 * 120 * share})  # one look a turn
    assert not patrol["hits_hidden"].any()
    standing, driving = (
        patrol[f"hits_{state}"] / patrol[f"looks_{state}"] for state in ("standing", "driving")
    )
    assert (standing > 0).all() and (standing < driving).all()
    ranges = patrol.datasets("first_ranges")
    assert [len(each) / 200 for each in ranges] == approx(patrol["found"])
    assert 370 < np.concatenate(ranges).max() < 4.124 * math.sqrt(9000)  # the radar horizon
    assert_is_png(tmp_path / "radar.png")


def test_assembly_line(tmp_path):
    experiment = main("assembly_line", "--duration", 5e4, "--plot", "--output", tmp_path)
    # By Burke's theorem, each station is an M/M/1 queue.
    work = {"cutting": 5.0, "welding": 7.0, "painting": 4.0}
    for station, minutes in work.items():
        assert_agrees(experiment, {f"{station}__utilization": minutes / 10})
        assert_agrees(experiment, {f"{station}__wait": 10 * waiting(minutes / 10)})
    cycle_time = sum(minutes / (1 - minutes / 10) for minutes in work.values())
    assert_agrees(experiment, {"cycle_time": cycle_time})
    assert_agrees(experiment, {"parts_in_line": cycle_time / 10})
    assert_agrees(experiment, {"parts_per_hour": 6})
    dot = (tmp_path / "assembly_line.dot").read_text()
    assert '"process:cutting__work" -> "store:welding__inbox"' in dot
    assert (tmp_path / "assembly_line.mmd").read_text().startswith("flowchart")
    assert_is_png(tmp_path / "cycle_times.png")


def test_emergency_department():
    experiment = main("emergency", "--duration", 24 * 200, "--replications", 6)
    doctors, scanner = experiment.entities().reshape(3, 2).T
    mean_life, mean_repair = 60 * math.gamma(1 + 1 / 1.5), 3
    assert scanner["availability"] == approx(mean_life / (mean_life + mean_repair), abs=0.005)
    assert (doctors["wait"][1:] < doctors["wait"][0]).all()
    assert experiment.summary("visits")["visits"] == approx(200 * 143.5, rel=0.01)


def test_serial_line():
    summary = main("serial_line", "--replications", 10).summary("throughput")
    assert summary["throughput"][:2] == approx([0.6494, 0.75], abs=0.01)
    assert summary["throughput"][1] < summary["throughput"][2] < 50 / 55


def test_job_shop():
    summary = main("job_shop", "--replications", 3).summary()
    assert summary["flow_time"].argmin() == summary["share_late"].argmin() == 2
    assert ((summary["tools_up"] > 0.96) & (summary["tools_up"] < 200 / 203)).all()


@pytest.mark.plain_only
def test_job_shop_of_1400_tools():
    size = "--families", 100, "--tools", 1400
    experiment = main("job_shop", *size, "--replications", 1, "--warmup", 0, "--duration", 30)
    assert experiment["tools_up"] == approx(0.98, abs=0.01)


def test_vehicles():
    summary = main("vehicles", "--replications", 4).summary()
    assert summary["wait_for_vehicle"] == approx([3.0, 1.5, 0.66], rel=0.3)
    assert (summary["busiest"] > summary["idlest"] + 0.1).all()
