"""Journeys, Gantt charts and exports of a small clinic whose story is known."""

import datetime
import json
from collections import defaultdict
from itertools import pairwise

import matplotlib.dates
import numpy as np
import pytest
from harness import run
from matplotlib.figure import Figure

import cimba.sim as sim

MONDAY = datetime.datetime(2030, 1, 7, 8)


class Clinic(sim.Model):
    nurses: sim.Pool = sim.units(["Ada", "$B_o$"], each=lambda x: sim.shifts({0: 1, 8: x == "Ada"}))
    scanner: sim.Resource = sim.breakdowns(time_to_failure=4, repair=3)
    notes: sim.Store

    @sim.process
    def arrive(self):
        for number in range(3):
            sim.spawn(self.patient(number), name="Cy" if number == 2 else None)
            yield sim.hold(1)

    def patient(self, number):
        with self.nurses:
            yield self.nurses.acquire()
            yield sim.hold(1)
            yield self.scanner.work(2)
            yield sim.hold(1)
        yield self.notes.put(f"note {number}")

    @sim.process
    def clerk(self):
        yield sim.hold(5)
        while True:
            yield self.notes.take()
            yield sim.hold(1)


@pytest.fixture(scope="module")
def log():
    return run(Clinic, duration=10.5).log()


@pytest.fixture(scope="module")
def dated():
    return run(Clinic, duration=10.5, start_time=MONDAY, time_unit="h").log()


def test_a_journey(log):
    journey = log.journey("patient 2")
    assert journey[["start", "end", "activity", "entity", "unit", "item", "outcome"]].tolist() == [
        (1, 9, "lives", "", "", "", ""),
        (1, 9, "holds", "nurses", "$B_o$", "", ""),
        (2, 3, "waits", "scanner", "", "", ""),
        (3, 4, "holds", "scanner", "", "", "preempted"),
        (4, 7, "waits", "scanner", "", "", ""),
        (7, 8, "holds", "scanner", "", "", ""),
        (9, 9, "puts", "notes", "", "note 1", ""),
    ]
    assert log.journey("Cy")["outcome"][0] == "unfinished"
    table = log.table()
    assert str(log.journey(table["process_id"][table["process"] == "Cy"][0])) == str(
        log.journey("Cy")
    )
    expected = [(4, 5, 1, "waits", "notes", "", ""), (5, 6, 1, "is with", "", "clerk", "")]
    assert log.journey("note 0").tolist() == expected


@pytest.mark.parametrize("who", ["patient", "patient 0", "patient 3", "patient 9", "", 0, 99])
def test_nobody_elses_journey_is_given(log, who):
    with pytest.raises(KeyError, match=r"'patient 1'|from 1 to 5"):
        log.journey(who)


def test_dates(dated):
    assert dated.journey("patient 2")["date"][0] == np.datetime64("2030-01-07T09:00")
    heading = str(dated.journey("patient 2")).split()[:7]
    assert heading == ["date", "duration", "activity", "entity", "unit", "item", "outcome"]
    table = dated.table()
    assert (table["date"] == np.datetime64(MONDAY) + table["time"].astype("m8[h]")).all()
    ax = dated.plot_gantt("scanner", end=MONDAY.replace(hour=14), ax=Figure().subplots())
    start = matplotlib.dates.date2num(MONDAY)
    assert (np.array(bars_of(ax)["down"])[:, 1:] - start) * 24 == pytest.approx(np.array([[4, 6]]))


def bars_of(ax):
    """By label: the row, the start and the end of each."""
    return {
        each.get_label(): sorted(
            (round(box.y0 + box.height / 2), box.x0, box.x1)
            for box in (path.get_extents() for path in each.get_paths())
        )
        for each in ax.collections
    }


def test_a_gantt_chart(log):
    ax = log.plot_gantt(ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    rows = [each.get_text().replace("\\", "") for each in ax.get_yticklabels()]
    assert rows == ["nurses Ada", "nurses $B_o$", "scanner"]
    assert bars_of(ax) == {
        "off duty": [(1, 8, 10.5)],
        "down": [(2, 4, 7)],
        "patient": [
            (0, 0, 4), (0, 4, 10.5), (1, 1, 9), (2, 1, 3), (2, 3, 4), (2, 7, 8), (2, 8, 10),
        ],
    }  # fmt: skip


def test_a_chart_that_cannot_be_drawn_is_refused(log):
    class Vast(sim.Model):
        seats: sim.Pool = 301

    with pytest.raises(KeyError, match="nurses"):
        log.plot_gantt("nurse")
    with pytest.raises(ValueError, match="nothing to draw"):
        log.plot_gantt("notes")
    with pytest.raises(ValueError, match="must end after"):
        log.plot_gantt(start=20)
    with pytest.raises(TypeError, match="start_time"):
        log.plot_gantt(start=MONDAY)
    with pytest.raises(ValueError, match="choose some"):
        run(Vast, duration=1).log().plot_gantt()


def test_a_perfetto_trace(dated, tmp_path):
    dated.to_perfetto(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text(encoding="utf-8"))["traceEvents"]
    titles = {x["tid"]: x["args"]["name"] for x in events if x["name"] == "thread_name"}
    tracks, hour = defaultdict(list), 3600e6
    for each in (x for x in events if x["ph"] == "X"):
        start, end = each["ts"] / hour, (each["ts"] + each["dur"]) / hour
        tracks[titles[each["tid"]]].append((start, end, each["name"]))
    assert tracks["nurses Ada"] == [(0, 4, "patient 1"), (4, 10.5, "Cy")]
    assert tracks["scanner (down)"] == [(4, 7, "down")]
    assert tracks["nurses $B_o$ (off duty)"] == [(8, 10.5, "off duty")]
    assert all(a[1] <= b[0] for track in tracks.values() for a, b in pairwise(track))
    notes = [(x["ts"] / hour, x["args"]["value"]) for x in events if x["name"] == "items"]
    assert notes == [(0, 0), (4, 1), (5, 0), (9, 0)]


def test_a_long_perfetto_trace_is_whole(tmp_path):
    class Busy(sim.Model):
        desk: sim.Resource

        @sim.process
        def serve(self):
            for _ in range(450):
                yield self.desk.work(1)

    run(Busy, duration=500).log().to_perfetto(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text(encoding="utf-8"))["traceEvents"]
    assert [x["ts"] / 1e6 for x in events if x["ph"] == "X"] == list(range(450))


def test_vidigi_is_told_when_a_customer_goes_back_to_what_it_holds(log):
    events, positions = log.to_vidigi()
    assert events[events["name"] == "patient 1"][["time", "event"]].values.tolist() == [
        [0, "arrival"],
        [0, "nurses_use"],
        [1, "scanner_use"],
        [3, "scanner_use_end"],
        [3, "nurses_use_end"],
        [3, "nurses_use"],
        [4, "nurses_use_end"],
        [4, "depart"],
    ]
    assert {*events["event"][events["event_type"] != "resource_use_end"]} == {*positions["event"]}
    events, _ = log.to_vidigi("items")
    story = events["event"][events["name"] == "note 0"].tolist()
    assert story == ["arrival", "notes_wait", "clerk_use", "clerk_use_end", "depart"]
