"""The same events as desflow 0.25.0, at the same times to the last bit."""

from collections import Counter

import pytest
import yaml
from flow_random_blueprints import Maker
from flow_tools import installed_desflow, load
from harness import SCALE

CAPACITY_TIES = 667, 1317  # a capacity rises at the instant of a release


@pytest.fixture(scope="module")
def desflow(tmp_path_factory):
    with installed_desflow(tmp_path_factory.mktemp("desflow")) as module:
        yield module


def their_trace(desflow, file):
    app, trace = desflow.SimulationContext.from_yaml(file), []
    env = app.start(egress=False)

    def publish_event(key, value, task=None, instance=None):
        trace.append((env.now, key, task, instance, value))

    env.publish_event = publish_event
    app.finish()
    return trace


def our_trace(app):
    trace = []
    fields = "key", "task", "instance", "value"
    app.run(events=lambda record: trace.append((app.env.now, *map(record.get, fields))))
    return trace


@pytest.mark.parametrize("batch", range(SCALE))
def test_random_blueprints_give_the_same_trace(desflow, tmp_path, batch):
    statuses = Counter()
    for seed in [*range(250 * batch, 250 * batch + 250), *CAPACITY_TIES]:
        ours = our_trace(load(tmp_path, yaml.safe_dump(Maker(seed).blueprint(), sort_keys=False)))
        try:
            assert ours == their_trace(desflow, tmp_path / "model.yaml"), f"seed {seed}"
        except ValueError as error:  # desflow stops if a remaining time rounds to below 0
            assert str(error).startswith("Negative delay")
            continue
        statuses.update(value.get("status") for *_, value in ours)
    assert len(statuses) == 8
    assert min(statuses.values()) > 100
