"""Each trial constructs its model, so what is derived there follows the sweep."""

import copy
import gc
import itertools
import pickle
import weakref
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from harness import SCALE, Notes, run

import cimba.random as random
import cimba.sim as sim

pytestmark = pytest.mark.plain_only


class Sized(sim.Model):
    size: sim.Param = 2
    seen: sim.Output

    @sim.collect
    def measure(self):
        self.seen = self.derived


class Read(Sized):
    def __init__(self):
        self.derived = 10 * self.size


class Argument(Sized):
    def __init__(self, count=2):
        self.other, self.size = 0, count
        self.derived = 10 * count


class PassedUp(Sized):
    def __init__(self, count=2):
        super().__init__(size=count)
        self.derived = sum(10 for _ in range(count))


class Namesake(Sized):
    def __init__(self, size=2):
        self.derived = 10 * size


class Overwriting(Sized):
    def __init__(self):
        self.size = 2
        self.derived = 10 * self.size


class Helper:
    def __init__(self, model):
        self.value = 10 * model.size


class ByAnObject(Sized):
    def __init__(self):
        self.derived = Helper(self).value


class Cached(Sized):
    @cached_property
    def tenfold(self):
        return 10 * self.size

    def __init__(self):
        self.derived = self.tenfold


class Matched(Sized):
    def __init__(self):
        match getattr(self, "si" + "ze"):
            case 2:
                self.derived = 20
            case _:
                self.derived = 30


@dataclass
class Data(Sized):
    size: sim.Param = 2

    def __post_init__(self):
        self.derived = 10 * self.size


@pytest.mark.parametrize(
    "cls", [Read, Argument, PassedUp, Namesake, Overwriting, ByAnObject, Cached, Matched, Data]
)
def test_what_init_derives_follows_the_parameter(cls):
    assert run(cls, size=[2, 3])["seen"].tolist() == [20, 30]
    assert run(cls, scenarios={"a": {"size": 3}, "b": {}})["seen"].tolist() == [30, 20]
    edited = cls()
    edited.size = 3
    exp = run(edited)
    assert (exp["size"], exp["seen"]) == (3, 30)


def test_a_parameter_with_no_default_is_there_for_init():
    class Bare(Read):
        rate: sim.Param

        def __init__(self):
            self.derived = 1 / self.rate

    assert run(Bare, rate=[2, 4])["seen"].tolist() == [0.5, 0.25]
    with pytest.raises(TypeError, match="rate has no default"):
        run(Bare)


def test_a_value_that_init_cannot_take_fails_only_its_trials():
    class Inverse(Sized):
        def __init__(self):
            self.derived = 1 / self.size

    exp = Inverse().experiment(duration=1, size=[0, 4])
    assert exp.run(1) == 1
    assert exp["seen"][1] == 0.25 and "ZeroDivisionError" in exp.errors[0].traceback


def test_a_draw_in_init_is_the_trials():
    class Drawing(Sized):
        def __init__(self):
            self.derived = random.uniform()

    exp = run(Drawing, replications=5)
    assert len(set(exp["seen"])) == 5
    assert exp.rerun(3)["seen"] == exp["seen"][3]


def test_arguments_are_each_trials_own():
    class Consuming(Sized):
        def __init__(self, jobs):
            self.derived = jobs.pop()

    assert run(Consuming([1, 2, 3]), replications=3)["seen"].tolist() == [3, 3, 3]


class Machine(sim.Component):
    minutes: sim.Param = 1.0
    hourly: sim.Output

    def __init__(self, **values):
        super().__init__(**values)
        self.rate = 60 / self.minutes

    @sim.collect
    def measure(self, env):
        self.hourly = self.rate


class Declared(sim.Model):
    lathe: Machine = Machine(minutes=2.0)
    drill: Machine = Machine()


class Made(sim.Model):
    def __init__(self):
        self.drill, self.lathe = Machine(), Machine(minutes=2.0)


class Given(sim.Model):
    def __init__(self, lathe=None):
        self.lathe, self.drill = lathe or Machine(minutes=2.0), Machine()


SHOPS = [Declared, Made, Given, lambda: Given(Machine(minutes=2.0))]


@pytest.mark.parametrize("shop", SHOPS)
def test_a_components_init_has_its_parameters(shop):
    exp = run(shop(), lathe__minutes=[3.0, 4.0])
    assert exp["lathe__hourly"].tolist() == [20, 15]
    assert exp["drill__hourly"].tolist() == [60, 60]


@pytest.mark.parametrize("shop", SHOPS)
def test_an_edit_changes_that_instance_only(shop):
    before, better = shop(), shop()
    better.lathe.minutes = 5
    copies = copy.deepcopy(better), copy.copy(better), pickle.loads(pickle.dumps(better))
    assert [run(each)["lathe__hourly"][0] for each in (better, *copies)] == [12] * 4
    assert [run(each)["lathe__hourly"][0] for each in (before, shop())] == [30, 30]
    assert run(better, lathe__minutes=6)["lathe__hourly"] == 10


@pytest.mark.parametrize("shop", SHOPS)
def test_a_misspelt_edit_is_refused(shop):
    model = shop()
    model.lathe.minuts = 5
    with pytest.raises(sim.ModelError, match=r"(?s)minuts.*did you mean 'minutes'.*line \d+"):
        model.experiment(duration=1)


def test_an_edit_after_experiment_is_no_part_of_it():
    model = Declared()
    exp = model.experiment(duration=1)
    model.lathe.minutes = 5
    exp.run()
    assert exp["lathe__hourly"] == 30


def test_a_parent_may_read_and_set_its_components_parameter():
    class Shop(Sized):
        lathe: Machine = Machine()
        drill: Machine = Machine()

        def __init__(self):
            self.derived = self.lathe.rate
            self.drill.minutes = self.size

    exp = run(Shop, size=[3, 4], lathe__minutes=2.0)
    assert exp["seen"].tolist() == [30, 30]
    assert exp["drill__hourly"].tolist() == [20, 15]
    assert exp["drill__minutes"].tolist() == [3, 4]


def test_a_component_that_is_not_kept_is_refused():
    class Forgetful(sim.Model):
        def __init__(self):
            Machine()

    with pytest.raises(sim.ModelError, match="does not keep it"):
        run(Forgetful)


class Capacity(sim.Model):
    size: sim.Param = 2
    stale: sim.Pool = sim.capacity(size)


class Inherited(Capacity):
    pass


class Items(sim.Model):
    size: sim.Param = 2
    stale: list[Machine] = [Machine() for _ in range(size)]


class Copies(sim.Model):
    size: sim.Param = 2

    @sim.process(copies=size)
    def stale(self):
        yield sim.hold(1)


class Plain(sim.Model):
    size: sim.Param = 2
    stale = 0


class FromTheBase(Plain):
    stale = 1 / Plain.size


class OtherParameter(sim.Model):
    size: sim.Param = 2
    stale: sim.Param = 1 / size


def from_outside():
    model = Plain()
    model.stale = 1 / model.size
    return model


@pytest.mark.parametrize(
    "make", [Capacity, Inherited, Items, Copies, FromTheBase, OtherParameter, from_outside]
)
def test_what_cannot_run_again_is_refused_a_new_value(make):
    for given in ({"size": [2, 3]}, {"size": 3}, {"scenarios": {"more": {"size": 3}}}):
        with pytest.raises(sim.ModelError, match=r"(?s)\.stale is set once .* size.*line \d+"):
            make().experiment(duration=1, **given)
    assert run(make(), size=2)["size"] == [2]


def test_a_process_that_reads_the_classs_default_is_refused_a_new_value():
    class Roundabout(Sized):
        derived = property(lambda self: Roundabout.size)

    assert run(Roundabout)["seen"] == 2
    with pytest.raises(sim.ModelError, match="read from its class"):
        run(Roundabout, size=[2, 3])


def test_a_class_body_does_not_follow_a_new_default_either():
    class Larger(Capacity):
        size = 3

    class Mended(Larger):
        stale = sim.capacity("size")

    for model in (Capacity(size=3), Larger()):
        with pytest.raises(sim.ModelError, match="stale"):
            model.experiment(duration=1)
    for model in (Capacity(size=3, stale=3), Mended()):
        assert run(model)["size"] == [3]


def test_reading_a_parameter_to_show_it_or_check_it_is_harmless(capsys):
    class Careful(Sized):
        size: sim.Param = 2
        assert size > 0
        derived = 0

    model = Careful()
    print(model.size)
    model.derived = 7
    assert run(model, size=[2, 4])["seen"].tolist() == [7, 7]


def test_a_draw_in_a_declaration_of_breakdowns_is_refused():
    with pytest.raises(sim.ModelError, match="drawn once"):

        class Plant(sim.Model):
            press: sim.Resource = sim.breakdowns(time_to_failure=random.exponential(40), repair=2)


def test_a_callback_of_a_plain_class_is_refused():
    class Ticking:
        @sim.process
        def tick(self, env):
            env.ticks += 1

    class Mixed(Ticking, sim.Component):
        pass

    class Clock(sim.Model):
        ticks: sim.State

        def __init__(self, make):
            self.part = make()

    assert run(Clock(Mixed))["ticks"] == 1
    with pytest.raises(sim.ModelError, match=r"(?s)Ticking\.tick .* never run.*line \d+"):
        run(Clock(Ticking))


def test_callbacks_may_be_registered_in_init():
    class Registering(sim.Model):
        size: sim.Param = 2
        seen: sim.Output

        def __init__(self):
            tenfold = 10 * self.size

            @self.process
            def wait(env):
                yield sim.hold(tenfold)
                env.seen = sim.now()

    assert run(Registering, size=[2, 3])["seen"].tolist() == [20, 30]


class Node:
    def __init__(self):
        self.neighbours = []


@pytest.mark.parametrize(("count", "as_edit"), [(20_000 * SCALE, False), (5000, True)])
def test_a_constant_of_many_linked_objects(count, as_edit):
    nodes = [Node() for _ in range(count)]
    for one, other in itertools.pairwise(nodes):
        one.neighbours.append(other)
        other.neighbours.append(one)

    class Road(sim.Model):
        first = None if as_edit else nodes[0]
        length: sim.State

        @sim.collect
        def walk(self):
            node = self.first
            while node.neighbours:
                node, self.length = node.neighbours.pop(), self.length + 1
                del node.neighbours[0]

    model = Road()
    if as_edit:
        model.first = nodes[0]
    assert run(model, replications=2)["length"].tolist() == [count - 1] * 2
    assert len(nodes[0].neighbours) == 1


class Spec(NamedTuple):
    minutes: float


class Configured(Sized):
    def __init__(self, spec, read):
        self.size = int(read(spec))
        self.derived = 10 * read(spec)


@pytest.mark.parametrize(
    ("spec", "read"),
    [
        ({"n": 2, "other": 2}, lambda spec: spec["other"]),
        (Spec(2), lambda spec: spec.minutes),
        (SimpleNamespace(size=2), lambda spec: spec.size),
        (pd.Series({"name": "lathe", "size": 2}), lambda spec: spec["size"]),
    ],
)
def test_a_parameter_that_is_set_from_a_record_takes_its_item_along(spec, read):
    assert run(Configured(spec, read), size=[3, 2, 4])["seen"].tolist() == [30, 20, 40]
    assert read(spec) == 2


def test_a_value_stands_even_if_init_writes_to_the_dict():
    settings = {"size": 2}

    class Updated(Sized):
        def __init__(self):
            self.__dict__.update(settings)
            self.derived = 10 * self.size

    assert run(Updated, size=[3, 4])["seen"].tolist() == [30, 40]
    vars(model := Read()).update(size=5)
    assert run(model)["seen"] == 50


class Routed(Machine):
    tools: sim.Pool = 2
    inner: Machine = Machine()

    def __init__(self):
        super().__init__()
        self.route = [1]

    @sim.collect
    def more(self, env):
        return {"steps": len(self.route), "room": self.tools.capacity()}


class Cloning(sim.Model):
    def __init__(self, first):
        self.row = [copy.deepcopy(first) for _ in range(2)]
        self.row[1].route.append(0)


def test_a_copy_of_a_component_has_its_edits_and_follows_a_sweep():
    first = Routed()
    first.route, first.tools, first.inner.minutes = [1, 2, 3], 7, 5.0
    exp = run(Cloning(first), row__minutes=[[2.0, 3.0], [4.0, 6.0]])
    assert exp["row__hourly"].tolist() == [[30, 20], [15, 10]]
    others = [exp[f"row__{name}"][0].tolist() for name in ("steps", "room", "inner__hourly")]
    assert others == [[3, 4], [7, 7], [12, 12]]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_scripts_copy_of_a_nested_component_is_like_it(duplicate):
    model = Cloning(Routed())
    model.row[1].inner.minutes = 5.0
    model.row.append(duplicate(model.row[1]))
    exp = run(model)
    assert exp["row__steps"].tolist() == [[1, 2, 2]]
    assert exp["row__inner__hourly"].tolist() == [[60, 12, 12]]


def test_an_edit_stands_if_an_init_changes_that_attribute_in_place():
    class Timed(Sized):
        derived = property(lambda self: self.times.sum())

        def __init__(self):
            self.times = np.array([1.0, 2.0])
            self.times *= 60

    replaced, changed, nested = Timed(), Timed(), Cloning(Routed())
    replaced.times = np.array([5.0, 5.0])
    changed.times[0] = 5
    nested.row[1].route = [9]
    assert (run(replaced)["seen"], run(changed)["seen"]) == (10, 125)
    assert run(nested)["row__steps"].tolist() == [[1, 1]]


def test_an_edit_of_what_init_derives_is_refused_where_that_differs():
    doubled, stale = Read(), Read()
    doubled.derived *= 2
    stale.size = 3
    stale.derived *= 2
    assert run(doubled)["seen"] == 40
    for model, sweep in (doubled, {"size": [2, 3]}), (stale, {}):
        with pytest.raises(sim.ModelError, match="edited from the value that the template had"):
            run(model, **sweep)


def test_an_edit_of_every_item_is_refused_where_there_are_more():
    class Fleet(sim.Model):
        n: sim.Param = 2
        row: list[Machine] = sim.count("n")

    whole, single = Fleet(), Fleet()
    for machine in whole.row:
        machine.minutes = 5
    single.row[0].minutes = 5
    assert run(single, n=3)["row__hourly"].tolist() == [[12, 60, 60]]
    with pytest.raises(sim.ModelError, match="this trial's list has more"):
        run(whole, n=3)


def test_a_read_is_blamed_only_for_what_it_can_reach():
    model, rows, seen = Read(), [], []
    sizes = [model.size * factor for factor in (1, 2)]
    for derived in (7, 8):
        rows.append(model.size)
        model.derived = derived
        seen.append(run(model, size=sizes)["seen"].tolist())
    assert seen == [[7, 7], [8, 8]]


def through_variables(model):
    half = model.size / 2
    values = [half]
    model.derived = values[0]


def through_a_test(model):
    if model.size > 1:
        model.derived = 7


def through_a_helper(model):
    def assign(value):
        model.derived = value

    assign(model.size)


def through_a_list(model):
    values = []
    for _ in range(2):
        model.derived = sum(values)
        values.append(model.size)


@pytest.mark.parametrize(
    "edit", [through_variables, through_a_test, through_a_helper, through_a_list]
)
def test_a_read_is_blamed_however_it_reaches_an_edit(edit):
    edit(model := Read())
    with pytest.raises(sim.ModelError, match="derived is set once from the value of size"):
        run(model, size=[2, 3])


def test_a_generator_in_a_closure_that_init_makes_follows_the_seed():
    class Closed(Sized):
        derived = property(lambda self: self.draw())

        def __init__(self):
            rng = np.random.default_rng(1)
            self.draw = lambda: rng.random()

    assert len(set(run(Closed, replications=6)["seen"])) == 6


def test_a_trials_objects_are_freed_without_the_garbage_collector():
    made = Notes()

    class Watched(Made):
        spare: Machine = Machine()

        @sim.collect
        def note(self):
            made.extend(map(weakref.ref, (self, self.lathe, self.spare)))

    (model := Watched()).lathe.minutes = 3
    gc.disable()
    try:
        run(model, replications=3)
        assert [each() for each in made] == [None] * 9
    finally:
        gc.enable()
