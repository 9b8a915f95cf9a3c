"""Captures, tables, DataFrames, plots, pickles and the progress bar."""

import contextlib
import io
import os
import pickle
import threading
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import Notes, run, run_script, start_script
from matplotlib.figure import Figure
from studies import Line, everything, line_study, normal

import cimba
import cimba.sim as sim


@pytest.fixture(scope="module")
def exp():
    return run(Line, load=[0.6, 0.3], speed=[1, 2], replications=4, duration=200)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_captures_are_each_trials_raw_data(exp):
    for trial, rows in enumerate(exp.histories("queue")):
        assert rows is exp.history("queue", trial) is exp.results.queue[trial]
        assert np.average(rows[:, 1], weights=rows[:, 2]) == pytest.approx(exp["length"][trial])
        assert len(exp.dataset("services", trial)) - exp["served"][trial] in (0, 1)
    assert np.array_equal(exp.results.length, exp["length"])
    with pytest.raises(IndexError, match="16 trials"):
        exp.history("queue", 16)
    with pytest.raises(KeyError, match="did you mean 'services'"):
        exp.dataset("service")


def test_the_printed_table_rounds_to_the_interval():
    values = Notes([10.0, 10.2, 10.4, 1500, 2500, 3500])
    exp = cimba.experiment(lambda seed, rule: {"x": values.pop(0)}, rule=[min, "b"], replications=3)
    assert "not run" in str(exp)
    exp.run(1)
    heading, _, *rows, caption = str(exp).splitlines()
    assert heading.split() == ["rule", "x", "x_n"]
    assert [" ".join(row.split()) for row in rows] == ["min 10.20 ± 0.50 3", "b 2500 ± 2484 3"]
    assert caption == "Means with 95% intervals."


def test_a_summary_is_still_an_array(exp):
    summary = exp.summary()
    assert type(summary["length"]) is np.ndarray
    assert len(str(summary[summary["speed"] == 2]).splitlines()) == 4
    assert "length" in str(summary[:0])
    assert np.sort(summary, order="length")["length"][0] == summary["length"].min()
    assert (pickle.loads(pickle.dumps(summary)) == summary).all()


def test_long_tables_are_shortened_and_missing_trials_are_counted():
    exp = cimba.experiment(normal, spread=range(-1, 999))
    exp.run(1)
    assert len(str(exp).splitlines()) == 64 and "..." in str(exp) and " 998 " in str(exp)
    assert "1 failed" in str(exp) and "1 failed" in str(exp.compare("x", {"spread": 0}))


@pytest.mark.parametrize("text", ["<b>R&D</b>", r"$\oops{$", "_first"])
def test_users_text_stays_text(text, ax):
    scenarios = {text: {}, "plain": {}}
    exp = cimba.experiment(
        lambda seed, **_: {f"{text}!": seed}, scenarios=scenarios, replications=2, **{text: [1, 2]}
    )
    exp.run(1)
    for table in exp, exp.trials, exp.compare(f"{text}!", text):
        page = ElementTree.fromstring(table._repr_html_())
        assert page.find(".//b") is None and f"{text}!" in "".join(page.itertext())
    exp.plot(f"{text}!", ax=ax).figure.savefig(io.BytesIO(), format="png")
    assert len(ax.get_legend().get_texts()) == 2


def test_data_frames(exp):
    frame = exp.to_pandas()
    assert frame["seed"].tolist() == exp["seed"].tolist()
    assert frame["replication"].tolist() == [0, 1, 2, 3] * 4
    assert set(frame["status"]) == {"done"}
    means = frame.groupby(["load", "speed"], sort=False)["length"].mean()
    assert exp.to_pandas(summary=True)["length"].tolist() == pytest.approx(means.tolist())
    assert exp.compare("length").to_pandas().shape == (3, 7)


@pytest.mark.parametrize("arguments", [{}, {"x": "load"}, {"by": "speed"}])
def test_a_plot_has_a_line_of_intervals_for_each_other_value(exp, ax, arguments):
    assert exp.plot("length", **arguments, ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("load", "length")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["speed=1", "speed=2"]
    line, _, (bars,) = ax.containers[1]
    rows = exp.summary()[[3, 1]]
    assert line.get_xydata().tolist() == [list(row) for row in rows[["load", "length"]].tolist()]
    assert [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()] == pytest.approx(
        rows["length_hw"]
    )
    with pytest.raises(KeyError, match="did you mean 'load'"):
        exp.plot("length", x="lod", ax=ax)


def test_named_scenarios_share_one_line_on_new_axes():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    ax = run(Line, scenarios={"a": {}, "b": {"speed": 2}}, duration=9).plot("length")
    plt.close(ax.figure)
    assert [each.get_text() for each in ax.get_xticklabels()] == ["a", "b"]
    assert len(ax.containers) == 1 and ax.get_legend() is None


def test_plots_of_captures(exp):
    steps, bars, welch = Figure().subplots(3)
    (line,) = exp.plot_history("queue", 2, ax=steps).lines
    assert np.array_equal(line.get_xydata(), exp.history("queue", 2)[:, :2])
    heights = [bar.get_height() for bar in exp.plot_dataset("services", 2, ax=bars).patches]
    assert sum(heights) == len(exp.dataset("services", 2))
    curve = exp.plot_warmup("services", window=2, ax=welch).lines[0].get_ydata()
    means = np.mean([samples[:9] for samples in exp.datasets("services")[:4]], axis=0)
    expected = [means[0], means[:3].mean(), means[:5].mean(), means[1:6].mean()]
    assert curve[:4] == pytest.approx(expected)


def test_a_finished_experiment_pickles_and_runs_again():
    class Local(Line):
        policy: sim.Param

    exp = run(Local, policy=[lambda: 1, "fifo"], duration=30, replications=2)
    copy = pickle.loads(pickle.dumps(exp))
    assert str(copy) == str(exp) and copy["policy"][0]() == 1
    assert np.array_equal(copy.history("queue", 3), exp.history("queue", 3))
    assert copy.rerun(3)["length"] == exp["length"][3]


def test_results_open_where_the_model_cannot_be_imported(tmp_path):
    exp = line_study()
    exp.run(1)
    (tmp_path / "saved").write_bytes(pickle.dumps(exp))
    out, _ = run_script(tmp_path, "import pickle; print(pickle.load(open('saved', 'rb')))")
    assert out == f"{exp}\n"
    assert everything(pickle.loads(pickle.dumps(exp))) == everything(exp)


def test_results_pickle_even_if_the_model_does_not():
    lock = threading.Lock()
    exp = cimba.experiment(lambda seed: {"x": lock.locked()})
    exp.run()
    copy = pickle.loads(pickle.dumps(exp))
    assert copy["x"].tolist() == [0]
    with pytest.raises(RuntimeError, match="only its results"):
        copy.run()


SLOW_RUN = """
    import sys, time, cimba
    cimba.experiment(lambda seed: {}, replications=3).run(1)
    cimba.experiment(lambda seed: time.sleep(0.15) or {}, replications=20).run(2)
"""


def test_a_run_that_lasts_shows_a_bar_on_a_terminal(tmp_path):
    termios = pytest.importorskip("termios")
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = b""
    with start_script(tmp_path, SLOW_RUN, stderr=terminal), open(screen, "rb", 0) as reader:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how Linux reports that the program has ended
            while text := reader.read(4096):
                shown += text
    assert b"20/20" in shown and b"3/3" not in shown


def test_a_piped_run_is_silent(tmp_path):
    assert run_script(tmp_path, SLOW_RUN) == ("", "")
