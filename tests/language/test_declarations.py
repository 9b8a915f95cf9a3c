"""A mistake in a declaration is refused before any trial, naming the class and the field."""

import pytest

import cimba.sim as sim

HEAD = """
import cimba.sim as sim

class Job(sim.Struct):
    size: float

class Desk(sim.Component):
    line: sim.Queue
    inbox: sim.Store

class Linked(sim.Component):
    target: sim.Ref[Desk]

class Sized(sim.Component):
    size: sim.Const[int]

class Lonely(sim.Component):
    @sim.process
    def work(self): ...

class Wing(sim.Component):
    desk: Desk = Desk()

class Shop(sim.Model):
"""

# The body of the class Shop, with " | " for a new line; where the mistake is; and what is said.
MISTAKES = [
    ("desk: Desk", "Shop.desk", "has no component"),
    ("desks: list[Desk]", "Shop.desks", "has no component"),
    ("desk: 'Later'", "Shop.desk", "has no component"),
    ("desk: Desk = Desk", "Shop.desk", "must be a Desk"),
    ("desk: Desk = [Desk()]", "Shop.desk", "must be a Desk"),
    ("desks: list[Desk] = [Desk(), 3]", "Shop.desks", "must be a list of Desk"),
    ("wings: list[Wing] = [Wing(), Wing()] | which = {1: Wing.desk}", "Shop.which", "several"),
    ("d: Desk = Desk() | w: Wing = Wing(desk=d)", "Wing.desk", "already at d"),
    ("a: Linked = Linked()", "Linked.target", "no value"),
    ("a: Linked = Linked(target=Desk())", "Linked.target", "not a component of this model"),
    (
        "w: list[Wing] = [Wing(), Wing()] | a: Linked = Linked(target=Wing.desk)",
        "Linked.target",
        "both",
    ),
    ("all: sim.Refs[Desk] = 3", "Shop.all", "list of components"),
    ("a: Sized = Sized()", "Sized.size", "no value"),
    ("a: Sized = Sized(sise=1)", "Sized()", "did you mean 'size'"),
    ("a: Desk = Desk() | b: Desk = Desk(inbox=a.line)", "Desk.inbox", "wired to the Queue"),
    ("a: Desk = Desk(inbox=Desk().inbox)", "Desk.inbox", "not a component of this model"),
    (
        "a: Desk = Desk() | b: Desk = Desk() | a.line, b.line = b.line, a.line",
        "Desk.line",
        "circle",
    ),
    ("a: Desk = Desk() | a__line: sim.State", "Shop.a__line", "clashes"),
    ("tills: sim.Param | p: sim.Pool = sim.capacity('till')", "Shop.p", "did you mean 'tills'"),
    ("n: sim.State | p: sim.Pool = sim.capacity('n')", "Shop.p", "no parameter or constant"),
    ("p: sim.Pool = 2.5", "Shop.p", "capacity"),
    ("p: sim.Store = -1", "Shop.p", "capacity"),
    ("p: sim.PQueues = sim.count(-1)", "Shop.p", "count"),
    ("r: sim.Resource = 2", "Shop.r", "takes no value"),
    ("n: sim.State = 'none'", "Shop.n", "number"),
    ("rate = sim.Param", "Shop.rate", "`rate: sim.Param`"),
    ("line = sim.Queue", "Shop.line", "`line: sim.Queue`"),
    ("lines: list[sim.Queue]", "Shop.lines", "has no items"),
    ("stays: dict[str, sim.Dataset]", "Shop.stays", "has no items"),
    ("wards: dict[str, sim.Pool] = sim.count(2)", "Shop.wards", "needs keys"),
    ("counts: list[sim.State]", "Shop.counts", "collection of State"),
    ("def __new__(cls): ...", "Shop", "__new__"),
    ("line: 'sim.Queu'", "Shop.line", "did you mean 'Queue'"),
    ("duration: sim.Param", "Shop.duration", "experiment"),
    ("seed: sim.Output", "Shop.seed", "experiment"),
    ("numbers = (n for n in 'ab')", "Shop.numbers", "cannot be copied"),
    ("bell: sim.Event", "Shop.bell", "no callback"),
    ("staff: sim.Processes", "Shop.staff", "no callback"),
    ("a: Lonely = Lonely()", "Lonely.work", "(self, env)"),
    ("@sim.process | def f(): ...", "Shop.f", "must take"),
    ("@sim.process | def f(self, index, more): ...", "Shop.f", "'more'"),
    ("@sim.process | def f(self, *, more): ...", "Shop.f", "'more'"),
    ("@sim.process | def f(self, i, j=0, job: Job = None): ...", "Shop.f", "'j'"),
    ("@sim.process(spawnable=True) | def f(self, job): ...", "Shop.f", "'job'"),
    ("@sim.process(spawnable=True, copies=2) | def f(self): ...", "Shop.f", "no copies"),
    ("@sim.process(copies='crew') | def f(self): ...", "Shop.f", "'crew'"),
    ("@sim.process(copies=-1) | def f(self): ...", "Shop.f", "copies"),
    ("@sim.process(priority='high') | def f(self): ...", "Shop.f", "priority"),
    ("@sim.process(struct=int) | def f(self): ...", "Shop.f", "sim.Struct"),
    ("@sim.process | async def f(self): ...", "Shop.f", "async"),
    ("@sim.process(field='crew') | def f(self): ...", "Shop.f", "not declared"),
    ("n: sim.State | @sim.event(field='n') | def f(self): ...", "Shop.n", "is a State"),
    ("c: sim.Processes = 2 | @sim.process(field='c') | def f(self): ...", "Shop.c", "copies=1"),
    ("@sim.event | def f(self, data, more): ...", "Shop.f", "'more'"),
    ("@sim.collect | def f(self, more): ...", "Shop.f", "'more'"),
    ("@sim.collect | def f(self): yield", "Shop.f", "cannot wait"),
    ("@sim.function | def f(self): yield", "Shop.f", "cannot wait"),
    ("@staticmethod | @sim.process | def f(env): ...", "Shop.f", "plain method"),
    (
        "e: sim.Event | @sim.event | def e(self): ... | @sim.event(field='e') | def f(self): ...",
        "Shop.e",
        "two callbacks",
    ),
]


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"], ids=["now", "later"])
@pytest.mark.parametrize(("body", "place", "words"), MISTAKES)
def test_a_mistake_is_refused(load, future, body, place, words):
    lines = "".join(f"    {line}\n" for line in body.split(" | "))
    with pytest.raises(sim.ModelError) as refusal:
        load(f"{future}{HEAD}{lines}class Later(Desk): ...").Shop().experiment(duration=1)
    assert place in str(refusal.value)
    assert words in str(refusal.value)


def test_missing_and_unknown_parameters_are_refused():
    class Shop(sim.Model):
        rate: sim.Param

    with pytest.raises(TypeError, match=r"Shop\.rate has no default"):
        Shop().experiment(duration=1)
    with pytest.raises(TypeError, match="did you mean 'rate'"):
        Shop().experiment(duration=1, rat=1)


def test_a_structs_mutable_default_is_refused():
    with pytest.raises(sim.ModelError, match=r"Job\.route"):

        class Job(sim.Struct):
            route: list = []


def test_a_templates_entity_explains_that_it_needs_a_trial():
    class Shop(sim.Model):
        line: sim.Queue

    with pytest.raises(AttributeError, match=r"Shop\.line exists only inside a trial"):
        Shop().line.put(1)
