"""A trial that reuses the last one's layout gives what a whole construction does."""

import random as standard_random

import pytest
from harness import Notes

import cimba.random as random
import cimba.sim as sim
from cimba._model.trials import ModelTrials


class Cell(sim.Component):
    speed: sim.Param = 1.0
    done: sim.Counter
    inbox: sim.Store = 2
    tool: sim.Resource
    seen = {"jobs": []}

    @sim.process
    def work(self, env):
        while True:
            self.seen["jobs"].append((yield self.inbox.take()))
            yield self.tool.work(random.exponential(1 / self.speed))
            self.done.add()


class Plant(sim.Model):
    n: sim.Param = 2
    trail: sim.FloatState
    crew: sim.Pool = sim.capacity("n")
    first: Cell = Cell(speed=2.0)
    cells: list[Cell] = [Cell(tool=first.tool), Cell()]
    bays: dict[str, sim.Pool] = {"a": 1, "b": sim.capacity("n")}
    press: sim.Resource = sim.breakdowns(time_to_failure=lambda self: self.n, repair=1)
    gap = 0.5

    @sim.process(copies="n")
    def feed(self, index):
        while True:
            yield self.crew.work(self.gap * random.uniform())
            for cell in (self.first, *self.cells):
                yield cell.inbox.put(index)
            self.trail += sim.now() * len(self.cells[0].seen["jobs"])
            self.during()

    def during(self):
        pass

    @sim.collect
    def measure(self):
        order = [*set(self.bays.values())].index(self.bays["b"])
        return {"up": self.press.availability(), "size": self.bays["b"].capacity() + order}


class Counted(Plant):
    cells: list[Cell] = sim.count("n")


class Derived(Plant):
    def __init__(self, pauses=None):
        self.gap = (pauses or [1.0]).pop() * random.uniform() / self.n


class SizedInInit(Plant):
    crew: sim.Pool = sim.capacity("hands")

    def __init__(self):
        self.hands = random.dice(1, 3)


def sometimes(change):
    class Sometimes(Plant):
        spare = None

        def __init__(self):
            if random.bernoulli(0.3):
                change(self)

        def during(self):
            if isinstance(self.spare, standard_random.Random):
                self.trail += self.spare.random()

    return Sometimes()


class Growing(Plant):
    def during(self):
        if random.bernoulli(0.01):
            self.cells.append(Cell(tool=self.first.tool))
        if random.bernoulli(0.01):
            self.bays[str(len(self.bays))] = sim.Pool(1)


def edited():
    model = Derived([2.0, 3.0])
    model.first.speed, model.crew = 3.0, 1
    return model


MODELS = {
    **{cls.__name__: cls for cls in (Plant, Counted, Derived, SizedInInit, Growing)},
    "arguments": lambda: Derived([2.0, 3.0]),
    "edited": edited,
    "reverses": lambda: sometimes(lambda self: self.cells.reverse()),
    "adds": lambda: sometimes(lambda self: self.cells.append(Cell())),
    "wires": lambda: sometimes(lambda self: setattr(self.cells[1], "tool", self.press)),
    "resizes": lambda: sometimes(lambda self: setattr(self, "crew", 1)),
    "sets": lambda: sometimes(lambda self: setattr(self.first, "speed", 9.0)),
    "draws": lambda: sometimes(lambda self: setattr(self, "spare", standard_random.Random(1))),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_trial_is_as_if_constructed_afresh(name, monkeypatch):
    def study():
        scenarios = [{}, {"cells__speed": [[1.0], [4.0]]}, {"first__speed": 0.5}]
        exp = MODELS[name]().experiment(
            n=[1, 3], scenarios=scenarios, replications=8, duration=9, seed=1, event_log=True
        )
        assert exp.run(1) == 0
        logs = [exp.event_log(trial) for trial in range(len(exp))]
        return repr(exp.trials.tolist()), [repr(log.tolist()) for log in logs]

    def noting(*arguments):
        outcomes.append(outcome := moulded(*arguments))
        return outcome

    outcomes, moulded = Notes(), ModelTrials._moulded
    monkeypatch.setattr(ModelTrials, "_moulded", noting)
    quick = study()
    monkeypatch.setattr(ModelTrials, "_make_mould", lambda *arguments: None)
    assert study() == quick
    assert any(outcomes) or name == "edited"
