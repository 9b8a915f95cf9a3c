"""A run's event log agrees with its summary, and changes nothing."""

import numpy as np
import pytest
import yaml
from flow_random_blueprints import Maker
from flow_tools import load, records_of
from harness import SCALE

from cimba import flow
from cimba._log import spells
from cimba._log.format import Action


def test_random_blueprints(tmp_path):
    seen = set()
    for seed in range(40 * SCALE):
        app = load(tmp_path, yaml.safe_dump(Maker(seed).blueprint(), sort_keys=False))
        assert records_of(app, event_log=True) == records_of(app)
        summary = app.run(event_log=True)
        log, span = summary.log, summary.time - summary.start
        names = [each.name for each in log.entities]
        for name, figures in summary.resources.items():
            for figure, found in (
                ("busy_mean", spells.holds(log)),
                ("queue_mean", spells.waits(log)),
            ):
                own = found[found.entity == names.index(name)]
                time = (own.end.clip(summary.start) - own.start.clip(summary.start)).sum()
                assert time / span == pytest.approx(figures[figure]), (seed, name, figure)
        lives = spells.lives(log)
        inside = (lives.end.clip(summary.start) - lives.start.clip(summary.start)).sum() / span
        assert inside == pytest.approx(sum(x["inside_mean"] for x in summary.flows.values()))
        assert np.array_equal(app.log().rows.time, log.rows.time)
        seen.update(log.rows.action.tolist())
    assert seen >= {Action.PREEMPTED, Action.LEAVE, Action.FAIL, Action.CAPACITY}


def test_an_entity_is_one_process_through_all_its_tasks():
    app = flow.SimulationContext("shop").add_resource("lathe")
    app.add_service("turn", "constant", value=2).add_service("cool", "constant", value=1)
    app.add_arrival("orders", "constant", value=5, spawn="turning")
    app.add_breakdown("lathe", {"dist": "constant", "value": 6}, {"dist": "constant", "value": 1})
    app.task("turn", "lathe", name="turning", next="cooling")(lambda number: {})
    app.task("cool", name="cooling")(lambda number: {})

    app.add_arrival("rush", "constant", value=7.5, spawn="rushing")
    app.task("turn", "lathe", name="rushing", balk="users.lathe > 0")(lambda number: {})

    def inspector(context):
        with context.get_resource("lathe").request() as request:
            yield request
            yield context.env.timeout(1)

    log = app.add_process(inspector).log(9.5)
    assert app.run(9.5).log is None
    assert log.journey("orders-1")[["start", "end", "activity", "entity", "outcome"]].tolist() == [
        (5, 9, "lives", "", ""),
        (5, 6, "holds", "lathe", "preempted"),
        (6, 7, "waits", "lathe", ""),
        (7, 8, "holds", "lathe", ""),
        (8, 9, "holds", "cooling", ""),
    ]
    assert log.journey("inspector")["end"].tolist() == [1, 1]
    assert log.journey("rush-1")["activity"].tolist() == ["lives", "balks"]
