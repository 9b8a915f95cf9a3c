"""Components, their parameters and links, Structs, and both spellings of a callback."""

import copy
import dataclasses

import numpy as np
import pytest
from harness import Notes, failure, run, whole_failure

import cimba.sim as sim


class Counter(sim.Component):
    step: sim.Param = 1
    total: sim.State
    doubled: sim.Output

    @sim.process
    def count(self, env):
        yield sim.hold(1)
        self.total += self.amount()

    @sim.function
    def amount(self):
        return self.step

    @sim.collect
    def measure(self, env):
        self.doubled = 2 * self.total


class Bonus(Counter):
    bonus: sim.Const[int]
    extra: sim.Output

    def amount(self):
        self.extra = self.bonus
        return super().amount() + self.bonus


class Group(sim.Component):
    members: list[Counter]


class Counters(sim.Model):
    lone: Counter = Counter(step=7)
    row: list[Counter] = [Counter(), Bonus(bonus=10), Counter(step=3)]


def test_fields_are_flattened_and_a_subclass_supplies_its_behaviour():
    exp = run(Counters, replications=2)
    assert exp["lone__total"].tolist() == [7, 7]
    assert exp["row__total"].tolist() == [[1, 11, 3]] * 2
    assert exp["row__extra"].tolist() == [[10]] * 2
    assert exp.results.row.doubled.tolist() == [[2, 22, 6]] * 2
    assert exp.results.lone.doubled.tolist() == [14, 14]


@pytest.mark.parametrize(
    ("given", "totals"),
    [
        (5, [[5, 15, 5]]),
        ([4, 5, 6], [[4, 15, 6]]),
        (np.array([[4, 5, 6], [0, 0, 0]]), [[4, 15, 6], [0, 10, 0]]),
        ({1: 5}, [[1, 15, 3]]),
    ],
)
def test_the_forms_of_a_collections_parameter(given, totals):
    assert run(Counters, row__step=given)["row__total"].tolist() == totals


@pytest.mark.parametrize("given", [[1, 2], [[1, 2, 3], [1]], {3: 1}, {0: [1, 2]}, []])
def test_a_collections_parameter_must_fit(given):
    with pytest.raises((ValueError, IndexError), match="row__step"):
        Counters().experiment(duration=1, row__step=given)


def test_nested_collections_share_one_axis():
    class Nested(sim.Model):
        groups: list[Group] = [
            Group(members=[Counter(step=s) for s in r]) for r in ([1, 2], [], [3])
        ]
        single: list[Counter] = [Counter()]

    exp = run(Nested)
    assert exp.results.groups.members.total.tolist() == [[1, 2, 3]]
    assert exp["single__total"].shape == (1, 1)


def test_the_order_of_starting_and_of_collecting():
    order = []

    class Noisy(sim.Component):
        name: sim.Const[str]

        @sim.process(copies=2)
        def first(self, env, index):
            order.append(f"{self.name}{index}")

        @sim.process
        def another(self, env):
            order.append(self.name)

        @sim.collect
        def last(self, env):
            order.append("component")

    class Ordered(sim.Model):
        row: list[Noisy] = [Noisy(name="a"), Noisy(name="b")]
        lone: Noisy = Noisy(name="s")

        @sim.collect
        def last(self):
            order.append("model")

        @sim.process
        def own(self):
            order.append("m")

    run(Ordered)
    assert " ".join(order) == "s0 s1 s a0 a1 b0 b1 a b m component component component model"


def test_sizes_come_from_constants_and_parameters():
    seen = Notes()

    class Ride(sim.Component):
        lines: sim.PQueues = sim.count("line_count")
        seats: sim.Pool = sim.capacity("seat_count")
        staff: sim.Processes

        def __init__(self, line_count):
            self.line_count = line_count

        @sim.process(copies="line_count", field="staff")
        def serve(self, env, index):
            if index == 0:
                seen.append((len(self.lines), len(self.staff), self.seats.available()))

    class Fair(sim.Model):
        seat_count: sim.Param
        rides: list[Ride] = [Ride(1), Ride(3)]

    run(Fair, seat_count=[2, 10.0])
    assert seen == [(1, 1, 2), (3, 3, 2), (1, 1, 10), (3, 3, 10)]
    assert "rides__seats" in failure(Fair, seat_count=2.5)


class Tally(sim.Component):
    size: sim.Output
    inherited = {"calls": []}

    def __init__(self):
        self.own = []

    @sim.process
    def add(self, env):
        self.own.append(1)
        self.inherited["calls"].append(1)

    @sim.collect
    def measure(self, env):
        self.size = len(self.own) + len(self.inherited["calls"])


class Branch(sim.Component):
    leaf: Tally

    def __init__(self):
        self.leaf = Tally()
        self.undeclared = Tally()


class Trunk(sim.Component):
    branch: Branch = Branch()


def test_neither_trials_nor_the_copies_of_a_default_share_state():
    class Forest(sim.Model):
        trunks: list[Trunk] = [Trunk(), Trunk()]

    exp = run(Forest, replications=2)
    assert exp["trunks__branch__leaf__size"].tolist() == [[2, 2], [2, 2]]
    assert exp["trunks__branch__undeclared__size"].tolist() == [[2, 2], [2, 2]]
    assert Trunk.branch.leaf.own == Tally.inherited["calls"] == []


def test_a_mutable_parameter_is_each_trials_own():
    class Edits(sim.Model):
        table: sim.Param
        size: sim.Output

        @sim.collect
        def measure(self):
            self.table[len(self.table)] = 0
            self.size = len(self.table)

    assert run(Edits, table={}, replications=2)["size"].tolist() == [1, 1]


class Stage(sim.Component):
    inbox: sim.Store
    outbox: sim.Store
    handled: sim.State

    @sim.process
    def relay(self, env):
        while True:
            yield self.outbox.put((yield self.inbox.take()))
            self.handled += 1


def test_wired_fields_are_one_entity_under_its_owners_name():
    names = []

    class Pair(sim.Component):
        front: Stage = Stage()
        back: Stage = Stage(inbox=front.outbox)

    class Plant(sim.Model):
        pairs: list[Pair] = [Pair(), Pair()]

        @sim.process
        def feed(self):
            names.extend(pair.back.inbox.name for pair in self.pairs)
            yield self.pairs[1].front.inbox.put("part")

    assert run(Plant)["pairs__back__handled"].tolist() == [[0, 1]]
    assert names == ["pairs__front__outbox_0", "pairs__front__outbox_1"]


def test_equal_components_can_be_wired_and_copies_are_not():
    @dataclasses.dataclass
    class Equal(Stage):
        size: int = 1

    first, second = Equal(), Equal()
    second.inbox = first.inbox

    class Plant(sim.Model):
        stages: list[Stage] = [first, second, copy.copy(first)]

        @sim.process
        def check(self):
            a, b, c = (stage.inbox for stage in self.stages)
            assert a is b
            assert a is not c

    run(Plant)


def test_references_point_at_the_trials_components_in_any_order():
    class Router(sim.Component):
        main: sim.Ref[Stage]
        spare: sim.Refs[Stage]

        @sim.process
        def route(self, env):
            for stage in (self.main, *self.spare, self.by_name["a"]):
                yield stage.inbox.put(0)

    a, b = Stage(), Stage()
    template = Router(main=b, spare=[b, a, b])
    template.by_name = {"a": a}

    class Routed(sim.Model):
        router: Router = template
        stages: list[Stage] = [a, b]

    assert run(Routed)["stages__handled"].tolist() == [[2, 3]]


def test_a_components_events_and_predicates():
    class Gate(sim.Component):
        opens_at: sim.Const[float]
        code: sim.State
        passed: sim.Output
        changed: sim.Condition
        opening: sim.Event
        is_open: sim.Predicate

        @sim.event(field="opening")
        def on_opening(self, env, data):
            self.code = data
            self.changed.signal()

        @sim.predicate(field="is_open")
        def check(self, env):
            return self.code == 9

        @sim.process
        def walker(self, env):
            self.opening.schedule(1, 5)
            sim.schedule_at(self.opening, env, self.opens_at, 9)
            yield self.changed.wait_for(self.is_open)
            self.passed = sim.now()

    class Gates(sim.Model):
        gates: list[Gate] = [Gate(opens_at=2), Gate(opens_at=3)]

    assert run(Gates)["gates__passed"].tolist() == [[2, 3]]


def test_captures_mirror_the_tree():
    class Meter(sim.Component):
        value: sim.Const[int]
        samples: sim.Dataset
        queue: sim.Queue

        @sim.process
        def sample(self, env):
            self.samples.add(self.value)
            yield self.queue.put(self.value)

        @sim.collect
        def keep(self, env):
            self.samples.capture()
            self.queue.history().capture()

    class Metered(sim.Model):
        meters: list[Meter] = [Meter(value=4), Meter(value=5)]

    results = run(Metered, duration=2, replications=3).results.meters
    assert [each.tolist() for each in results.samples[2]] == [[4], [5]]
    assert results.queue[0][1].tolist() == [[0, 0, 0], [0, 5, 2], [2, 5, 0]]


@pytest.mark.parametrize("form", ["self.totl = 1", "self.totl += 1"])
def test_a_misspelt_field_suggests_the_nearest(load, form):
    module = load(f"""
        import cimba.sim as sim
        class Typo(sim.Model):
            total: sim.State
            @sim.process
            def body(self):
                {form}
    """)
    report = whole_failure(module.Typo)
    assert report.lower().count("did you mean") == 1
    assert "did you mean 'total'" in report
    assert form in report


def test_callbacks_registered_on_an_instance():
    class Bare(sim.Model):
        worker: sim.Processes = 2
        guest: sim.Spawnable
        bell: sim.Event
        rung: sim.Predicate
        changed: sim.Condition
        rings: sim.State
        woken: sim.State
        first: sim.Output
        second: sim.Output

    model = Bare("named")

    @model.process
    def guest(env):
        raise AssertionError("replaced below")

    @model.process
    def guest(env):  # noqa: F811
        sim.schedule(env.bell, env, 2.0, 7)

    @model.process(copies=2)
    def worker(env, index):
        assert env.worker[index] == sim.current()
        sim.spawn(env.guest, env)
        env.changed.wait_for(env.rung)
        env.woken += env.rings

    @model.event
    def bell(env, data):
        env.rings += data
        env.changed.signal()

    @model.predicate
    def rung(env):
        return env.rings > 7

    model.collect(lambda env: setattr(env, "first", 1))
    model.collect(lambda env: setattr(env, "second", 2))
    exp = run(model)
    assert [exp[name][0] for name in ("woken", "first", "second")] == [28, 1, 2]
    with pytest.raises(sim.ModelError, match="has no callback"):
        Bare().experiment(duration=1)


class Visitor(sim.Struct):
    patience: float
    rides: int


class Member(Visitor):
    level: int = 3


def test_each_process_has_its_own_struct():
    seen = []

    class Park(sim.Model):
        @sim.process(copies=2)
        def host(self, index, own: Visitor):
            own.rides += index + 1
            handle = sim.spawn(self.member, self)
            Visitor(int(handle)).patience = 0.5 * own.rides
            assert Visitor(sim.current()) is own

        @sim.process(spawnable=True)
        def member(self, own: "Member"):
            seen.append(repr(own))

    run(Park)
    assert seen == [f"Member(patience={p}, rides=0, level=3)" for p in (0.5, 1.0)]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda process: setattr(Visitor(process), "ride", 1), "'ride'"),
        (Member, "has a Visitor, not a Member"),
        (lambda process: Visitor(12345), "not the handle of a process"),
    ],
)
def test_misusing_a_struct_fails_the_trial(misuse, message):
    class Park(sim.Model):
        @sim.process(struct=Visitor)
        def visitor(self):
            misuse(sim.current())

    assert message in failure(Park)


def test_a_copy_of_a_component_has_its_fields():
    class Depot(sim.Component):
        stock: sim.State = 5
        dock: sim.Resource

    class Network(sim.Model):
        depot: Depot = Depot()
        total: sim.Output

        @sim.process
        def look(self):
            self.depot.stock += 1
            before = copy.copy(self.depot)
            self.depot.stock = 0
            self.total = before.stock + (before.dock is self.depot.dock)

    assert run(Network)["total"] == [7]
