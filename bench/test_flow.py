"""cimba.flow beside desflow, on one resource at 80% load."""

import contextlib
import time
from importlib.metadata import entry_points

import pytest
from flow.flow_tools import installed_desflow

from cimba.flow import SimulationContext
from cimba.flow._command import main

TASKS = 40_000
BLUEPRINT = """
simulation: {{sim_id: Shop, factor: 0, random_seed: 1}}
resources:
  packer: {resource}
services:
  packing: {{dist: exponential, rate: 1.25}}
arrivals:
  regular: {{dist: exponential, rate: 0.8, spawn: pack, attributes: {{tier: 1}}}}
  express: {{dist: exponential, rate: 0.2, spawn: pack, attributes: {{tier: 0}}}}
tasks:
  pack: {{service: packing, resource: packer, payload: {{step: packed}}{task}}}
run: {{until: {until}}}
"""
MODELS = {
    "first in, first out": {"resource": "{current_cap: 1}", "task": ""},
    "preemption": {"resource": "{queue: priority, preempt: true}", "task": ", priority: attr.tier"},
}


@pytest.fixture(scope="module")
def desflow(tmp_path_factory):
    with installed_desflow(tmp_path_factory.mktemp("desflow"), "typer") as module:
        yield module


@pytest.fixture(params=MODELS)
def model(request, tmp_path):
    file = tmp_path / "shop.yaml"
    file.write_text(BLUEPRINT.format(until=TASKS, **MODELS[request.param]))
    return request.param, str(file)


def test_without_output(race, desflow, model):
    name, file = model
    race(
        "cimba.flow, no output",
        name,
        lambda: SimulationContext.from_yaml(file).run(),
        lambda: desflow.SimulationContext.from_yaml(file).run(until=TASKS),
        target=5,
        jobs=TASKS,
    )


@pytest.mark.usefixtures("desflow")
def test_json_lines(record, model, tmp_path):
    name, file = model
    their_main = entry_points(group="console_scripts")["desflow"].load()

    def seconds(command, arguments, until):
        with open(tmp_path / "stdout", "w") as stream, contextlib.redirect_stdout(stream):
            started = time.perf_counter()
            with contextlib.suppress(SystemExit):
                command(["run", file, "--until", str(until), *arguments])
            elapsed = time.perf_counter() - started
        assert (tmp_path / "stdout").read_bytes().count(b"\n") > 2.5 * (until - 100)
        return elapsed

    def cost(command, *arguments):
        # desflow's command takes half a second to close, which is no cost of a task.
        short, long = (min(seconds(command, arguments, n) for _ in range(2)) for n in (1, TASKS))
        return (long - short) / TASKS * 1e9

    ours, theirs = cost(main, "--events", "-"), cost(their_main, "--stdout")
    figure = f"{theirs / ours:5.2f}x  ({ours:,.0f} ns against {theirs:,.0f}), target 5x"
    record("cimba.flow, JSON Lines", name, figure, theirs / ours >= 5)
