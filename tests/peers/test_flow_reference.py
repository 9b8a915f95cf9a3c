"""The same events as desflow 0.25.0, at the same times to the last bit, and the same readings."""

from collections import Counter
from itertools import zip_longest

import pytest
import yaml
from flow.flow_tools import installed_desflow, load
from flow_random_blueprints import Maker
from harness import SCALE

CAPACITY_TIES = 667, 1317  # a capacity rises at the instant of a release


@pytest.fixture(scope="module")
def desflow(tmp_path_factory):
    with installed_desflow(tmp_path_factory.mktemp("desflow")) as module:
        yield module


def their_run(desflow, file):
    """The events, and the readings by time and name."""
    app, trace, readings = desflow.SimulationContext.from_yaml(file), [], {}
    env = app.start()

    def publish_event(key, value, task=None, instance=None):
        trace.append((env.now, key, task, instance, value))

    env.publish_event = publish_event
    env.publish_telemetry = lambda name, value: readings.update({(env.now, name): value})
    app.finish()
    return trace, readings


def our_run(app):
    trace, readings = [], {}

    def note(record):
        if record["stream_type"] == "telemetry":
            readings[app.env.now, record["path_id"]] = record["value"]
        else:
            trace.append((app.env.now, *map(record.get, ("key", "task", "instance", "value"))))

    app.run(events=note)
    return trace, readings


def interrupting(blueprint):
    """Under `work: finish` the two part at the first repair that has to wait for a holder."""
    for resource in blueprint["resources"].values():
        resource.get("breakdown", {}).update(work="interrupt")
    return blueprint


@pytest.mark.parametrize("batch", range(SCALE))
def test_random_blueprints_give_the_same_trace(desflow, tmp_path, batch):
    statuses = Counter()
    for seed in [*range(250 * batch, 250 * batch + 250), *CAPACITY_TIES]:
        blueprint = interrupting(Maker(seed).blueprint())
        ours = our_run(load(tmp_path, yaml.safe_dump(blueprint, sort_keys=False)))[0]
        try:
            assert ours == their_run(desflow, tmp_path / "model.yaml")[0], f"seed {seed}"
        except ValueError as error:  # desflow stops if a remaining time rounds to below 0
            assert str(error).startswith("Negative delay")
            continue
        statuses.update(value.get("status") for *_, value in ours)
    assert len(statuses) == 8
    assert min(statuses.values()) > 100


def test_finishing_work_gives_the_same_trace_until_a_repair_is_put_off(desflow, tmp_path):
    partings = 0
    for seed in range(120):
        blueprint = Maker(seed).blueprint()
        works = {k: v.get("breakdown", {}).get("work") for k, v in blueprint["resources"].items()}
        if "finish" not in works.values():
            continue
        ours = our_run(load(tmp_path, yaml.safe_dump(blueprint, sort_keys=False)))[0]
        try:
            theirs = their_run(desflow, tmp_path / "model.yaml")[0]
        except ValueError as error:
            assert str(error).startswith("Negative delay")
            continue
        pairs = zip_longest(theirs, ours)
        if first := next((their for their, our in pairs if their != our), None):
            repairs = [(at, key) for at, key, *_, x in theirs if x.get("status") == "repaired"]
            assert any(at == first[0] and works[key] == "finish" for at, key in repairs), seed
            partings += 1
    assert partings > 10


def comparable(readings, model):
    """Without those that docs/flow.md lists among the differences."""
    warmup = model.simulation.warmup
    changes = {step.at for step in model.scenario if "resources" in (step.path or "")}
    ignored = ("downtime", "failures") if warmup else ()
    if any(step.interrupt and step.at == warmup > 0 for step in model.scenario):
        ignored += ("interrupted", "finished")
    return {
        (at, name): value
        for (at, name), value in readings.items()
        if at > warmup
        and not name.endswith(ignored)
        and not (at in changes and name.endswith(("capacity", "utilization")))
    }


@pytest.mark.parametrize("batch", range(SCALE))
def test_patience_balking_measured_times_and_reports_agree(desflow, tmp_path, batch):
    seen = Counter()
    for seed in range(120 * batch, 120 * batch + 120):
        blueprint = interrupting(Maker(seed).with_impatience_and_reports())
        app = load(tmp_path, yaml.safe_dump(blueprint, sort_keys=False))
        (trace, readings), model = our_run(app), app.blueprint
        try:
            their_trace, their_readings = their_run(desflow, tmp_path / "model.yaml")
        except ValueError as error:
            assert str(error).startswith("Negative delay")
            continue
        assert trace == [each for each in their_trace if each[0] >= model.simulation.warmup], seed
        expected = pytest.approx(comparable(their_readings, model), abs=1e-9)
        assert comparable(readings, model) == expected, seed
        seen.update(name.rpartition(".")[2] for _, name in comparable(readings, model))
    assert len(seen) == 28
    assert min(seen.values()) > 20
