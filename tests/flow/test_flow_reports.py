"""The warm-up and the readings of `stats`, on runs worked out by hand."""

import json

import pytest
from flow_tools import records_of

from cimba import flow


def growing_queue(**settings):
    """Job n comes at 2n and starts at 3n - 1."""
    app = flow.SimulationContext("S", **settings).add_resource("r")
    app.add_service("s", "constant", value=3).add_arrival("a", "constant", value=2, spawn="t")
    app.task("s", "r", name="t")(lambda instance: {})
    return app


def readings_at(time, records):
    return {
        each["path_id"].removeprefix("S.stats."): each["value"]
        for each in records
        if each["stream_type"] == "telemetry" and each["sim_ts"] == time
    }


def test_a_warm_up_hides_earlier_records_and_changes_no_later_one():
    everything = records_of(growing_queue(), 20)
    later = [each for each in everything if each["sim_ts"] >= 8]
    assert records_of(growing_queue(warmup="8 s"), 20) == later != everything


def test_figures_cover_the_time_after_the_warm_up_with_whole_waits():
    summary = growing_queue(warmup=8).run(13)
    task = summary.tasks["t"]
    assert (summary.start, summary.time) == (8, 13)
    assert summary.flows["a"] == {"entered": 3, "left": 2, "inside_mean": pytest.approx(12 / 5)}
    assert [task[n] for n in ("arrived", "finished", "wait_mean", "time_mean")] == [3, 2, 2.5, 4.5]
    assert summary.resources["r"]["utilisation"] == 1
    assert summary.resources["r"]["queue_mean"] == pytest.approx(7 / 5)


def test_a_repair_that_spans_the_end_of_the_warm_up_counts_in_part():
    app = growing_queue(warmup=10).with_stats()
    app.add_breakdown("r", {"dist": "constant", "value": 9}, {"dist": "constant", "value": 3})
    row, readings = app.run(20).resources["r"], readings_at(20, records_of(app, 20))
    assert (row["failures"], row["downtime"], row["availability"]) == (0, 2, 0.8)
    assert (readings["resources.r.failures"], readings["resources.r.downtime"]) == (0, 2)


def test_a_report_at_the_end_of_the_warm_up_has_none_of_its_figures():
    readings = readings_at(9, records_of(growing_queue(warmup=9).with_stats("all", 9), 20))
    assert (readings["tasks.t.finished"], readings["tasks.t.in_progress"]) == (0, 2)
    assert "tasks.t.wait_mean" not in readings


def test_a_reported_wait_is_the_sum_of_its_spells():
    app = growing_queue().with_stats("all", 99).add_step(3, interrupt={"task": "t"})
    app.add_step(3, "S.resources.r.current_cap", 0).add_step(7, "S.resources.r.current_cap", 1)
    readings = readings_at(9.5, records_of(app, 9.5))  # the first waited 4, and the second 5
    names = "wait_mean", "wait_p50", "wait_p99", "wait_max", "service_mean"
    assert [readings[f"tasks.t.{name}"] for name in names] == pytest.approx([4.5, 4.5, 4.99, 5, 3])


def test_reports_come_once_at_each_interval_and_at_the_end():
    records = records_of(growing_queue().with_stats("minimal", 0.3), 0.9)
    assert [each["sim_ts"] for each in records if "in_use" in each["path_id"]] == [0.3, 0.6, 0.9]


def test_a_function_that_raises_is_a_failure_of_its_task_and_its_flow(caplog):
    app = flow.SimulationContext("S", warmup=1.5).with_stats()
    app.add_arrival("a", "constant", value=1, spawn="t").task(name="t")(lambda n: 1 / (n % 2))
    readings = readings_at(6, records_of(app, 6))
    assert [readings[f"flows.a.{name}"] for name in ("started", "finished", "failed")] == [4, 2, 2]
    assert (readings["tasks.t.failed"], len(caplog.records)) == (2, 1)


def test_a_console_prints_a_run_but_not_a_replication(capsys):
    app = growing_queue().add_egress(flow.ConsoleEgress(format="json")).with_stats("all")
    assert app.replication(9)(1) == app.run(9, egress=False).readings()
    assert capsys.readouterr() == ("", "")
    records = []
    app.run(9, events=records.append)
    assert list(map(json.loads, capsys.readouterr().out.splitlines())) == records != []
