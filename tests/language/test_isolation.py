"""What a trial gets of its templates and parameters: copies that mean what the originals did."""

import copy
import itertools
import random as stdlib_random
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pytest
from harness import run

import cimba
import cimba.sim as sim

pytestmark = pytest.mark.plain_only


class Clerk:
    served = 0


class Writer(sim.Component):
    book: list

    @sim.process
    def write(self, env):
        self.book.append(1)


class Office(sim.Component):
    staff = [Clerk(), Clerk()]
    by_name = dict(zip("ab", staff, strict=True))
    book = []
    writers: list[Writer] = [Writer(book=book), Writer(book=book)]
    served: sim.Output
    entries: sim.Output

    @sim.collect
    def measure(self, env):
        self.by_name["b"].served += 1
        self.served, self.entries = self.staff[1].served, len(self.book)


@pytest.mark.parametrize("count", [1, 3])
def test_what_one_class_body_shares_stays_shared_within_each_instance(count):
    class Firm(sim.Model):
        book = []
        entries: sim.Output
        writer: Writer = Writer(book=book)
        offices: list[Office] = [Office() for _ in range(count)]

        @sim.collect
        def measure(self):
            self.entries = len(self.book)

    exp = run(Firm, replications=2)
    assert exp["entries"].tolist() == [1, 1]
    assert exp["offices__served"].tolist() == [[1] * count] * 2
    assert exp["offices__entries"].tolist() == [[2] * count] * 2


def test_what_a_constructor_shares_stays_shared_in_each_copy_of_a_default():
    class Desk(sim.Component):
        size: sim.Output

        def __init__(self):
            self.notes = []
            self.files = {"notes": self.notes}
            self.note = self.notes.append

        @sim.collect
        def measure(self, env):
            self.files["notes"].append(1)
            self.note(2)
            self.size = len(self.notes)

    class Room(sim.Component):
        desk: Desk = Desk()

    class House(sim.Model):
        rooms: list[Room] = [Room(), Room()]

    assert run(House, replications=2)["rooms__desk__size"].tolist() == [[2, 2]] * 2


def test_copies_keep_the_shape_of_nested_containers():
    row, ring = [1.0], []
    ring.append(ring)

    class Nested(sim.Model):
        data: sim.Param

        @sim.collect
        def check(self):
            data = self.data
            assert data["rows"][0] is data["rows"][1] is data["pair"][0] is not row
            assert data["ring"][0] is data["ring"] is not ring
            assert data["set"] == {1} and data["rows"][0] == [1.0]
            data["rows"][0].append(2)
            data["set"].add(2)

    run(
        Nested,
        data={"rows": [row, row], "pair": (row, 0), "ring": ring, "set": {1}},
        replications=2,
    )


def test_an_experiment_keeps_the_containers_that_it_was_given():
    class Sum(sim.Model):
        table: sim.Param
        extra: sim.Const[list]
        total: sim.Output

        @sim.collect
        def measure(self):
            self.total = self.table["x"][0] + self.extra[0]

    table, extra, experiments = {"x": np.zeros(1)}, [0], []
    for value in (1, 2):
        table["x"][0], extra[0] = value, 10 * value
        experiments.append(Sum(extra=extra).experiment(table=table, duration=1))
        experiments.append(cimba.experiment(lambda seed, t: {"total": t["x"][0]}, t=table))
    assert [exp.run() or exp["total"][0] for exp in experiments] == [11, 1, 22, 2]


def test_a_timetable_that_an_instance_gives_replaces_its_classs():
    class Gate(sim.Component):
        rota: sim.Const[dict] = {0: 1}
        staff: sim.Pool = sim.shifts("rota")
        size: sim.Output

        @sim.collect
        def measure(self, env):
            self.size = self.staff.capacity()

    class Gates(sim.Model):
        gates: list[Gate] = [Gate(), Gate(rota={0: 3})]

    assert run(Gates, duration=1)["gates__size"].tolist() == [[1, 3]]


class Growing:
    last = 0

    def __call__(self):
        self.last += 1
        return self.last


@pytest.mark.parametrize("span", [Growing(), "growing"])
def test_a_failure_clocks_own_state_starts_afresh_in_each_trial(span):
    class Plant(sim.Model):
        growing = Growing()
        up: sim.Output
        press: sim.Resource = sim.breakdowns(time_to_failure=span, repair=1)

        @sim.collect
        def measure(self):
            self.up = self.press.availability()

    assert run(Plant, duration=5, replications=3)["up"].tolist() == [0.6] * 3


class TwoDraws(sim.Model):
    first: sim.Param
    second: sim.Param
    a: sim.Output
    b: sim.Output

    @sim.collect
    def measure(self):
        self.a, self.b = self.first(), self.second()


def two_draws(seed, first, second):
    return {"a": first(), "b": second()}


def scipy_draw():
    from scipy.stats import expon

    return expon(scale=2).rvs


DRAWS = {
    "standard": lambda: partial(stdlib_random.expovariate, 1.0),
    "standard, built in": lambda: stdlib_random.random,
    "NumPy": lambda: partial(np.random.exponential, 1.0),
    "SciPy": scipy_draw,
    "own Random": lambda: stdlib_random.Random(1).random,
    "own Random, in a partial": lambda: partial(stdlib_random.Random().random),
    "own Generator": lambda: np.random.default_rng().random,
    "own RandomState": lambda: np.random.RandomState(1).rand,
    "own RandomState, on PCG64": lambda: np.random.RandomState(np.random.PCG64(1)).randn,
}


@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize("plan", [partial(TwoDraws().experiment, duration=1), two_draws])
def test_a_draw_that_is_a_parameter_follows_the_trials_seed(kind, plan):
    plan = partial(cimba.experiment, plan) if plan is two_draws else plan
    exp, again = (
        plan(first=DRAWS[kind](), second=DRAWS[kind](), replications=3, seed=1) for _ in "ab"
    )
    sent = copy.copy(again)  # by pickling, as to a cluster
    assert exp.run(1) == sent.run(1) == 0
    assert len({*exp["a"], *exp["b"]}) == 6
    assert exp.trials[["a", "b"]].tolist() == sent.trials[["a", "b"]].tolist()


def test_a_generator_that_a_model_holds_follows_the_trials_seed():
    class Noisy(sim.Component):
        rng = np.random.default_rng()
        draw: sim.Output
        child: sim.Output

        @sim.collect
        def measure(self, env):
            self.draw, self.child = self.rng.random(), self.rng.spawn(1)[0].random()

    class Pair(sim.Model):
        parts: list[Noisy] = [Noisy(), Noisy()]

    exp = run(Pair, replications=2)
    assert len({*exp["parts__draw"].flat, *exp["parts__child"].flat}) == 8
    Noisy.rng.random()
    assert run(Pair, replications=2)["parts__draw"].tolist() == exp["parts__draw"].tolist()


def test_a_draw_in_a_tuple_follows_the_trials_seed():
    class Tabled(sim.Model):
        kinds = (("walk-in", stdlib_random.Random(1).random),)
        draw: sim.Output

        @sim.collect
        def measure(self):
            self.draw = self.kinds[0][1]()

    first, second = (run(Tabled, replications=3)["draw"].tolist() for _ in "ab")
    assert len(set(first)) == 3
    assert first == second


def test_a_built_in_method_follows_its_object_or_is_refused():
    class Stack:
        def __init__(self):
            self.items = []
            self.push = self.items.append

    class Backwards:
        def __init__(self):
            self.push = (items := []).append
            self.items = items

    class Stacked(sim.Model):
        stack = Stack()
        size: sim.Output

        @sim.collect
        def measure(self):
            self.stack.push(1)
            self.size = len(self.stack.items)

    assert run(Stacked, replications=3)["size"].tolist() == [1, 1, 1]
    Stacked.stack = Backwards()
    with pytest.raises(sim.ModelError, match="method append of a list"):
        Stacked().experiment(duration=1)
    with pytest.raises(TypeError, match=r"first cannot be copied.*method append of a list"):
        cimba.experiment(two_draws, first=Backwards(), second=None)


class Rated(sim.Model):
    rate: sim.Param = 1.0
    size = 5
    seen: sim.Output

    @cached_property
    def mean(self):
        return 1 / self.rate

    def doubled(self):
        return 2 * self.rate


def test_a_cached_property_is_worked_out_in_each_trial():
    model = Rated()
    assert model.mean == 1
    model.collect(lambda env: setattr(env, "seen", env.mean))
    assert run(model, rate=[2, 4])["seen"].tolist() == [0.5, 0.25]


def test_a_function_that_init_makes_sees_the_trials_model():
    class Closed(Rated):
        def __init__(self):
            self.draws = {"gap": lambda: 1 / self.rate}

        @sim.collect
        def measure(self):
            self.seen = self.draws["gap"]()

    assert run(Closed, rate=[2, 4])["seen"].tolist() == [0.5, 0.25]


def test_a_function_that_reaches_round_the_trial_to_a_template_is_refused():
    writer, reader, harmless, caller = Rated(), Rated(), Rated(), Rated()
    writer.collect(lambda env: setattr(writer, "seen", env.rate))
    reader.collect(lambda env: setattr(env, "seen", reader.rate))
    caller.collect(lambda env: env.rate())
    for mistaken, name in (writer, "seen"), (reader, "rate"):
        with pytest.raises(sim.ModelError, match=rf"(?s){name}.*template.*line \d+"):
            run(mistaken, rate=2.0)
    harmless.collect(lambda env: setattr(env, "seen", harmless.size))
    assert run(harmless)["seen"] == [5]
    for value in (lambda: caller.doubled(), caller.doubled, Writer(book=[])):
        with pytest.raises(sim.ModelError, match="template"):
            run(caller, rate=value)


NAMESAKES = """
rng = np.random.default_rng(1)

class Visitor:
    def __init__(self):
        super().__init__()

class Shop(Rated):
    stock: sim.Queue

    def __init__(self):
        self.rng, self.layout = rng, rng.random(3)

    @sim.collect
    def measure(self):
        Visitor()
        self.seen = self.stock.level() + self.rng.integers(4, 5)

def level():
    return model.rate

model = Shop()
"""


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_globals_that_no_trial_uses_are_neither_refused_nor_warned_of():
    script = {"np": np, "sim": sim, "Rated": Rated, "__name__": "script"}
    exec(NAMESAKES, script)
    assert run(script["model"], replications=2, workers=2)["seen"].tolist() == [4, 4]


@pytest.mark.parametrize("workers", [1, 2])
def test_each_trial_counts_on_from_the_templates_counter(workers):
    class Numbered(sim.Model):
        total: sim.Output

        def __init__(self):
            self.tickets, self.steps = itertools.count(), itertools.count(1.5, -2)
            next(self.tickets)

        @sim.collect
        def measure(self):
            self.total = next(self.tickets) + next(self.steps) * next(self.steps)

    assert run(Numbered, replications=4, workers=workers)["total"].tolist() == [0.25] * 4


class Sampler(NamedTuple):
    draw: Any


class Keeper:
    def __init__(self, kept):
        self.kept = kept


@pytest.mark.parametrize("wrap", [Sampler, lambda draw: Keeper((("a", draw),))])
def test_a_generator_that_init_makes_follows_the_seed_however_it_is_kept(wrap):
    class Drawing(sim.Model):
        draw: sim.Output

        def __init__(self):
            self.source = wrap(stdlib_random.Random(1).random)

        @sim.collect
        def measure(self):
            kept = self.source
            self.draw = kept.kept[0][1]() if type(kept) is Keeper else kept.draw()

    assert len(set(run(Drawing, replications=4)["draw"])) == 4
