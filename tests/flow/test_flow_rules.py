"""The rules of queueing, preemption, interruption and routing, on traces worked out by hand."""

import runpy

import pytest
from flow_tools import records_of, story
from harness import TUTORIAL

from cimba.flow import SimulationContext


def desk(jobs, *, service=10, **resource):
    """One job for each name, which is given its arrival time and its task's keys."""
    app = SimulationContext("S").add_resource("desk", **resource)
    app.add_service("work", "constant", value=service)
    for name, (at, keys) in jobs.items():
        app.add_arrival(name, "constant", value=at, spawn=name)
        app.add_step(at / 2, f"S.arrival.{name}.value", "1 y")
        app.task("work", "desk", name=name, **keys)(lambda instance: {})
    return app


def told(app, *statuses):
    lines = [line.replace("-1 ", " ") for line in story(records_of(app, 100))]
    return "; ".join(line for line in lines if line.endswith(statuses))


RANKED = {"queue": "priority"}
PREEMPTIVE = {"queue": "priority", "preempt": True}
EVERYTHING = "started", "preempted", "interrupted", "resumed", "finished", "down", "repaired"


@pytest.mark.parametrize(
    ("queue", "order"), [("fifo", "abc"), ("lifo", "acb"), ("priority", "abc")]
)
def test_order_of_a_queue(queue, order):
    app = desk({"a": (1, {}), "b": (2, {}), "c": (3, {})}, queue=queue)
    assert told(app, "started") == "1 {} started; 11 {} started; 21 {} started".format(*order)


def test_priority_then_time_then_may_preempt_then_request_order():
    jobs = {
        "a": (1, {"priority": 7}),
        "b": (2, {"priority": 1, "preempt": False}),
        "c": (3, {"priority": 1, "preempt": False}),
        "d": (3, {"priority": 1}),
        "e": (3, {"priority": 1}),
        "f": (4, {}),
        "g": (5, {"priority": -0.5}),
    }
    assert told(desk(jobs, **RANKED), "started").split()[1::3] == list("agfbdec")


@pytest.mark.parametrize(
    ("policy", "ending"),
    [
        ("resume", "; 15 a resumed; 21 a finished"),
        ("restart", "; 15 a resumed; 25 a finished"),
        ("abandon", ""),
    ],
)
def test_what_an_evicted_task_does(policy, ending):
    app = desk({"a": (1, {"priority": 1, "on_interrupt": policy}), "b": (5, {})}, **PREEMPTIVE)
    start = "1 a started; 5 a preempted; 5 b started; 15 b finished"
    assert told(app, *EVERYTHING) == start + ending
    assert records_of(app, 100)[3]["value"] == {
        "path_id": "S.service.work",
        "status": "preempted",
        "resource": "desk",
        "preempted_by": "b-1",
        "usage_since": 1,
    }


def test_the_worst_holder_is_evicted_and_of_equals_the_first_granted():
    ranks = {"a": (1, 2), "b": (2, 5), "c": (2, 5), "d": (3, 5), "e": (4, 0), "f": (5, 0)}
    jobs = {name: (at, {"priority": rank}) for name, (at, rank) in ranks.items()}
    app = desk(jobs, current_cap=3, **PREEMPTIVE)
    assert told(app, "preempted") == "4 b preempted; 5 c preempted"
    assert told(app, "d started", "resumed") == "11 d started; 14 b resumed; 15 c resumed"


def test_a_head_that_may_not_preempt_blocks_those_behind_it():
    jobs = {"a": (1, {"priority": 9}), "b": (2, {"preempt": False}), "c": (3, {"priority": 1})}
    assert told(desk(jobs, **PREEMPTIVE), "preempted", "started") == (
        "1 a started; 11 b started; 21 c started"
    )


def test_lowering_capacity_evicts_nobody_and_pauses_preemption():
    jobs = {"a": (1, {"priority": 9}), "b": (2, {"priority": 9}), "c": (4, {})}
    app = desk(jobs, current_cap=2, **PREEMPTIVE).add_step(3, "S.resources.desk.current_cap", 1)
    assert told(app, "preempted", "c started") == "11 b preempted; 11 c started"


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        ("interrupt", "8 a interrupted; 13 desk repaired; 13 b started; 21 desk down"),
        ("finish", "11 a finished; 16 desk repaired; 16 b started; 24 desk down"),
    ],
)
def test_a_breakdown_hits_only_holders_and_stops_grants(work, expected):
    app = desk({"a": (1, {}), "b": (2, {})})
    app.add_breakdown(
        "desk", {"dist": "constant", "value": 8}, {"dist": "constant", "value": 5}, work
    )
    assert told(app, *EVERYTHING).startswith(f"1 a started; 8 desk down; {expected}")


def test_capacity_raised_during_a_repair_counts_afterwards():
    app = desk({"a": (3, {}), "b": (3, {})}, max_cap=2)
    app.add_breakdown("desk", {"dist": "constant", "value": 2}, {"dist": "constant", "value": 5})
    app.add_step(4, "S.resources.desk.current_cap", 2)
    assert told(app, "started") == "7 a started; 7 b started"


def test_an_interrupt_hits_a_waiting_task_which_goes_to_the_back():
    app = desk({"a": (1, {}), "b": (2, {}), "c": (3, {})}).add_step(4, interrupt={"task": "b"})
    assert told(app, "interrupted", "started") == (
        "1 a started; 4 b interrupted; 11 c started; 21 b started"
    )


def test_a_task_interrupted_as_it_finishes_queues_again():
    app = desk({"a": (1, {}), "b": (2, {})}).add_step(11, interrupt={"task": "a"})
    assert told(app, "finished") == "21 b finished; 21 a finished"


def test_abandoning_can_lead_to_a_task_and_keeps_the_last_payload():
    app = SimulationContext("S").add_service("work", "constant", value=9)
    app.add_arrival("a", "constant", value=2, spawn="label")
    app.task(name="label", next="wait")(lambda instance: {"odd": instance % 2})
    app.task("work", name="wait", on_interrupt="abandon", on_interrupt_next="out")(lambda _: {})
    app.task(name="out")(lambda instance, entity: {"status": f"out{entity.payload['odd']}"})
    app.add_step(9, interrupt={"task": "wait", "where": "payload.odd"})
    assert told(app, "out0", "out1") == "9 a-2 out1; 9 a-4 out1"
    assert app.run(10).tasks["wait"]["abandoned"] == 2


def test_a_balker_never_queues_and_leaves_the_model():
    app = desk({"a": (1, {}), "b": (2, {"balk": "users.desk > 0", "next": "a"})})
    assert told(app, "queued", "balked") == "1 a queued; 2 b balked"
    summary = app.run(100)
    assert [summary.tasks["b"][name] for name in ("arrived", "balked", "finished")] == [1, 1, 0]
    assert summary.flows["b"] == {"entered": 1, "left": 1, "inside_mean": 0}


@pytest.mark.parametrize(
    ("patience", "ending"),
    [
        (0, "2 b reneged"),
        ("0.1 min", "8 b reneged"),
        ("1e-1", "2.1 b reneged"),
        ("4 if t < 3 else 99", "6 b reneged"),
        (lambda instance, attributes: instance + 3, "5 b reneged"),
        (9, "11 b started"),
        (".inf", "11 b started"),
    ],
)
def test_patience(patience, ending):
    app = desk({"a": (1, {"patience": patience}), "b": (2, {"patience": patience})})
    assert told(app, "started", "reneged") == f"1 a started; {ending}"


def test_patience_runs_only_in_the_queue_and_is_not_renewed():
    jobs = {"a": (1, {}), "b": (8, {"priority": 1, "patience": 5}), "c": (15, {})}
    assert told(desk(jobs, **PREEMPTIVE), "b started", "preempted", "reneged") == (
        "11 b started; 15 b preempted; 17 b reneged"
    )


@pytest.mark.parametrize("patience", ["1 - t", "t > 0", lambda *_: None, lambda *_: float("nan")])
def test_a_patience_that_is_no_time_stops_the_run(patience):
    with pytest.raises(ValueError, match=r"rules.py:\d+: tasks.a.patience: .* for a-1 at time 2"):
        desk({"a": (2, {"patience": patience})}).run(5)


def test_until_is_exclusive():
    app = desk({"a": (1, {})})
    assert [app.run(end).tasks["a"]["finished"] for end in (11, 11.001)] == [0, 1]


def test_a_loop_in_which_no_time_passes_stops_the_run():
    app = SimulationContext("S").add_arrival("a", "constant", value=1, spawn="spin")
    app.task(name="spin", next={"when": [{"condition": "t > 0", "task": "spin"}]})(lambda _: {})
    with pytest.raises(ValueError, match=r"test_flow_rules.py:\d+: tasks.spin: a-1 .* loop"):
        app.run(5)


@pytest.mark.parametrize(
    ("example", "statuses"),
    [("interruptions", {"preempted", "interrupted"}), ("breakdowns", {"down", "interrupted"})],
)
def test_blueprint_builder_and_processes_agree(example, statuses, capsys):
    script = runpy.run_path(str(TUTORIAL / f"{example}.py"), run_name="__main__")
    assert "with_processes" in capsys.readouterr().out
    app = SimulationContext.from_yaml(TUTORIAL / f"{example}.yaml")
    expected = records_of(app)
    assert statuses <= {record["value"].get("status") for record in expected}
    for build in script["with_builder"], script["with_processes"]:
        records = []
        summary = build(records.append)
        assert [{key: each[key] for key in expected[0]} for each in records] == expected
        assert summary.readings() == app.run().readings()
