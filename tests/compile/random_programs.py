"""Writes seeded random models, which use as much of Python as the translator handles."""

import random
import textwrap

HEADING = """
import contextlib
import enum
import functools
import math
from collections import Counter, deque
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

import cimba.random as random
import cimba.sim as sim

from harness import Notes

LOG = Notes()
TABLE = (3, 0.5, -7, 2**62, 2j, None)  # a text here might be multiplied by billions
WORD = "text"
FLOATS = np.array([[0.5, -2.0, 1e30], [0.0, 3.0, 1e-30]])
SCALE = 3
BIG = 2**40


class Tag(sim.Struct):
    weight: float
    count: int


class Crate:
    kind = 5
    __iter__ = None  # or a star would unpack its items for ever

    def __init__(self, mass):
        self.mass = mass
        self.log = deque()

    @property
    def jolted(self):
        return self.mass + random.dice(0, 9)

    def __lt__(self, other):
        return self.mass < other.mass

    def __getitem__(self, index):
        return self.mass * index

    def grown(self, by):
        self.mass = by
        return self


class Tub(Crate):
    def __init__(self, mass, *more, **named):
        self.extra = more, named
        super().__init__(mass)

    def __getattr__(self, name):
        return len(name)


class Shade(enum.Enum):
    DARK = 1
    LIGHT = 2.5


class Pair(NamedTuple):
    left: float
    right: float = 0.25


@dataclass(order=True)
class Order:
    size: float
    notes: list = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Seal:
    size: float


def relayed(function):
    @functools.wraps(function)
    def wrapper(*given, **named):
        return function(*given, **named)

    return wrapper


@relayed
def halved(x, by=2):
    return x / by


def rescale(value):
    global SCALE
    SCALE = value
    return 1


def countdown(n, word="closed"):
    try:
        yield from range(n)
    finally:
        note(word)


def tree(depth, leaf):
    return (leaf,) if depth == 0 else (tree(depth - 1, leaf), [depth], tree(depth - 1, depth))[::2]


def note(*values):
    LOG.append((sim.now(), repr(values)))
    return values[0]


def twice(x, factor=2, *, offset=0):
    return x * factor + offset


@contextlib.contextmanager
def guard(swallow):
    note("enter")
    try:
        yield 7
    except ArithmeticError:
        if not swallow:
            raise
    finally:
        note("exit")
"""

MODEL = """
class Model{number}(sim.Model):
    rate: sim.Param = {rate}
    total: sim.FloatState
    count: sim.State
    pool: sim.Pool = 3
    store: sim.Store = 4
    tank: sim.Queue = 5
    lanes: sim.PQueues = sim.count(2)
    samples: sim.Dataset
    workers: sim.Processes
    alarm: sim.Event

    @sim.event(field="alarm")
    def ring(self, a):
{callback}

    def helper(self, a, b=1.5):
{helper}

    def child(self, a):
{child}

    @sim.process(copies=3, field="workers")
    def worker(self, a):
{worker}

    @sim.collect
    def measure(self):
        note(self.total, self.count, self.samples.count(), self.pool.mean_in_use())
        note([lane.mean_length() for lane in self.lanes], sim.event_count(), random.random_u64())
"""

NUMBERS = (
    *("0", "1", "2", "3", "-1", "-5", "7", "255", "2**31", "2**53 + 1", "2**60 - 1", "-(2**60)"),
    *("2**63", "0.0", "-0.0", "0.1", "1.5", "-2.5", "3.0", "1e18", "1e-25", "1e300", "math.inf"),
    *("math.nan", "True", "False", "Fraction(1, 3)", "np.float64(2.5)", "np.int64(-3)"),
)
OPERATORS = ("+", "+", "-", "-", "*", "*", "/", "//", "%", "&", "|", "^")
COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")
PATTERNS = ("1 | 2", "0.5 | None | True", "Crate.kind", "-1 if b", "2 if (c := note(b)) > 1")
SHAPES = (
    *("[]", "[b, c]", "[1, *_]", "[*_, c] if c", "[b, *c, d]", "(b, [c, _]) | [c, b, _]"),
    *("Pair(b)", "Pair(1 | 2 as c, right=b)", "Pair(b, left=c)", "Pair(a, b, c)", "Order(b, [])"),
    *("Crate(mass=2, kind=c)", "Crate(jolted=b, none=_)", "Crate(b)", "int(c) | float(c)"),
    *("{1: b}", "{'k': _, 1: c, **d}", "{Shade.DARK: c}", "{}", "str()", "'text'", "twice()"),
)
SUBJECTS = (
    *("items", "items[:2]", "(a, (b, c))", "Pair(b)", "Order(c)", "crate", "things[1]", "table"),
    *("tally", "deque([1, b])", "range(3)", "row", "WORD", "()", "None", "b"),
)
STARRED = ("b, *rest", "*rest, b", "b, *rest, _, _", "[*rest]")
VARIABLES = ("a", "b", "c", "d")
DRAWS = (
    *("exponential()", "exponential(2)", "uniform()", "uniform(-1, 2.0)", "normal(1.0)"),
    *("gamma(2)", "beta(2, 3)", "student_t(3.0)", "pert(1, 2, 5)", "dice(-2, 3)", "poisson(2.0)"),
    *("bernoulli(0.5)", "stream('x').triangular(0, 1, 3)", "stream('x').dice(1, 6)"),
)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.yields = seed % 2 == 0
        self.may_wait = self.may_call = False
        self.loops = 0

    def model(self, number):
        bodies = {}
        for name in ("callback", "helper", "child", "worker"):
            self.may_wait, self.may_call = name != "callback", name in ("child", "worker")
            self.may_spawn = name == "worker"
            lines = ["b, c = 2, 0.5", "row = np.zeros(3, np.int64)", "items = [1, 2.0, 3]"]
            lines += ["crate, table = Crate(2), {1: 0.5, 'k': BIG}"]
            lines += ["tally, things = Counter({Shade.DARK: 300}), [Crate(1), Tub(2.5), Crate(7)]"]
            lines += ["grid, flags = FLOATS.copy(), np.array([True, False, True])"]
            lines += ["d = 1"] * (self.random.random() < 0.9)
            lines += [self.wait("sim.hold(0.25)")] * self.may_wait
            for _ in range(3 if name == "worker" else 2):
                lines += ["try:", *indented(self.block(3)), "except Exception as error:"]
                lines += ["    note(error, error.__traceback__.tb_lineno)"]
            lines += self.block(1) * (name == "worker") + ["return a"] * (name == "helper")
            bodies[name] = textwrap.indent("\n".join(lines), " " * 8)
        return MODEL.format(number=number, rate=self.pick(("2", "0.5")), **bodies)

    def wait(self, call):
        return f"(yield {call})" if self.yields else call

    def waiting(self):
        timeout = self.pick(("0", "0.5", "2"))
        calls = [
            f"sim.hold({self.pick(('1', '0.5', 'random.exponential(1 / self.rate)'))})",
            f"self.pool.{self.pick(('acquire', 'preempt'))}(1, timeout={timeout})",
            f"self.store.put({self.number(1)}, timeout={timeout})",
            f"self.store.{self.pick(('get', 'take'))}(timeout={timeout})",
            f"self.tank.{self.pick(('get', 'put'))}(2, timeout={timeout})",
            f"self.pool.work({self.pick(('0.5', '1', 'abs(c)'))})",
            f"self.lanes[0].take(timeout={timeout})",
        ]
        if self.may_call and self.random.random() < 0.3:
            call = f"self.helper({self.number(1)}{self.pick(('', ', 2', ', b=c'))})"
            return f"(yield from {call})" if self.yields else call
        return self.wait(self.pick(calls))

    def leaf(self):
        return self.pick(
            [
                *VARIABLES * 2,
                *(f"({self.pick(NUMBERS)})" for _ in range(5)),
                *("self.total", "self.count", "self.rate", "SCALE", "sim.now()"),
                *("Tag(sim.current() or self.workers[0]).weight", "self.pool.available()"),
                *(f"random.{self.pick(DRAWS)}", "self.store.length()", "row[1]"),
                *("crate.mass", "crate.kind", "crate.jolted", "table[1]"),
                *("Shade.LIGHT.value", "tally[Shade.DARK]", "Crate.kind", "things[1].other"),
                f"FLOATS[{self.pick('01')}, {self.pick(('0', '1', '2', '-1'))}]",
            ]
        )

    def number(self, depth):
        if depth <= 0:
            return self.leaf()

        def x():
            return self.number(depth - 1 - (self.random.random() < 0.4))

        function = self.pick(("abs", "float", "int", "math.floor", "math.ceil", "math.sqrt"))
        forms = [
            *[lambda: f"({x()} {self.pick(OPERATORS)} {x()})"] * 6,
            # With no call between them, CPython blames an unbound variable on the line before.
            lambda: f"(note({x()})\n  {self.pick(OPERATORS)} {x()})",
            lambda: f"({x()} ** {self.pick(('2', '0.5', '-1', '3'))})",
            lambda: f"({self.pick(('-', '+', '~', 'not '))}{x()})",
            lambda: f"({x()} {self.pick(COMPARISONS)} {x()})",
            lambda: f"({x()} {self.pick(COMPARISONS)} {self.leaf()} <= {self.leaf()})",
            lambda: f"({x()} {self.pick(('and', 'or'))} {x()})",
            lambda: f"({x()} if {self.test(depth - 1)} else {x()})",
            lambda: f"{function}({x()})",
            lambda: f"math.{self.pick(('sin', 'cos', 'exp', 'log', 'radians'))}({x()})",
            lambda: f"{self.pick(('min', 'max'))}({x()}, {x()})",
            lambda: f"{self.pick(('TABLE', 'items', 'row'))}[{self.pick((x(), '1', '-1'))}]",
            lambda: f"twice({x()}{self.pick(('', ', 3', ', offset=c', ', *[2]', ', wrong=1'))})",
            lambda: f"({self.pick(VARIABLES)} := {x()})",
            lambda: f"sim.i2f(sim.f2i({x()}))",
            lambda: f"note({x()}, f'{{a}}', [c * 2 for _ in items], (b, {x()}))",
            lambda: f"len({{1: {x()}, b: 2}})",
            lambda: f"len(items[{x()}:]) + FLOATS[1, ::2].sum()",
            lambda: f"crate.grown({x()}).mass",
            lambda: f"(SCALE + rescale({self.pick(NUMBERS)}) + SCALE)",
            lambda: f"table.get({x()}, b)",
            lambda: f"len(tree(4, {x()}))",
            lambda: "(table['k'] is BIG)",
            lambda: f"([{(name := self.pick(VARIABLES))}][0] is {name})",
            lambda: f"((q := {x()} * 0.0) in [q])",
            *[lambda: self.everyday(x)] * 5,
            *[lambda: self.gathered(depth)] * 5,
            *[self.waiting] * (3 * self.may_wait),
        ]
        return self.pick(forms)()

    def everyday(self, x):
        forms = [
            lambda: f"Pair({x()}{self.pick(('', ', c', ', right=b', ', 1, 2'))}).right",
            lambda: f"Pair(right={x()}, left=b)[0]",
            lambda: f"Order({self.pick(('', 'size='))}{x()}).size",
            lambda: f"(Order({x()}) < Order(b))",
            lambda: f"Seal({x()}).size",
            lambda: f"(Order(({x()}, b)) {self.pick(COMPARISONS)} Order((c, {x()}), items))",
            lambda: f"len(note(vars(Order(notes={x()}, size=b))))",
            lambda: f"min(things)[{x()}]",
            lambda: f"len(note(vars(Tub({x()}, b, c, k=1))))",
            lambda: f"things[{x()}].grown(c).jolted",
            lambda: f"halved({x()}{self.pick(('', ', 4', ', by=c', ', *items', ', **table'))})",
            lambda: f"twice(*{self.pick(('items[:2]', 'b', 'range(1, 3)', f'({x()},)'))})",
            lambda: f"tally[{self.pick(('Shade.LIGHT', 'Shade(1)', x()))}]",
            lambda: f"(Shade.DARK {self.pick(('==', '!=', 'is'))} Shade({self.pick('12')}))",
            lambda: f"({x()} in {self.pick(('{1, 2, 0.5}', '{b, c}', 'tally'))})",
            lambda: f"len(note(f'{{b}} {{c!r:>9}}{{{self.pick(VARIABLES)}:.2f}}{{a:{{b}}}}'))",
            lambda: f"(lambda k: k + {self.pick(VARIABLES)})({x()})",
            lambda: f"round({x()}{self.pick(('', ', 1', ', 3'))})",
            lambda: f"{self.pick(('min', 'max', 'sum'))}([{x()}, b, {self.pick(NUMBERS)}])",
            lambda: f"{self.pick(('min', 'max'))}({x()}, b, c)",
            lambda: f"isinstance({x()}, (int, Fraction))",
            lambda: (
                f"len(note({self.pick(('[%s]', '(%s,)')) % f'b, *{self.pick(SUBJECTS)}, {x()}'}))"
            ),
            lambda: f"len(note({{1: {x()}, **{self.pick(SUBJECTS)}, 'k': c, **table}}))",
            lambda: f"(1 if {self.pick(SUBJECTS)} {self.pick(('==', '!='))} 'text' else 2)",
            lambda: f"len(str({x()}))",
            lambda: f"len(note([{x()}, 1, 2, 3, 4, 5, 6, 7.5, b, c]))",
        ]
        return self.pick(forms)()

    def gathered(self, depth):
        """A comprehension, or a call that runs through some items."""
        name = self.pick(("k", "k", "b"))
        outer = self.may_wait
        # Only a body without `yield` may wait in one, and nothing may assign its variable.
        self.may_wait &= not self.yields and self.random.random() < 0.3

        def x():
            text = self.number(depth - 1)
            return name if ":=" in text else f"({text} {self.pick('+*')} {name})"

        lazy = "countdown(2, 'dropped')"
        source = self.pick(("items", "range(3)", "TABLE[:4]", "row", "()", "table", lazy))
        source = self.pick((*[source] * 5, "range(row[1], b % 4)"))
        loops = f"for {self.pick([*[f'{name} in {source}'] * 3, self.paired(name, lazy)])}"
        loops += self.pick(("", "", f" if {x()}", " for j in (1, 2)"))
        item, other = x(), x()
        self.may_wait = False
        key = self.pick((f"lambda {name}: {x()}", "halved", "None", "abs"))
        self.may_wait = outer
        extreme, default = self.pick(("min", "max")), self.pick(("", ", default=c"))
        return self.pick(
            [
                f"len(note([{item} {loops}]))",
                f"len(note({{{item}: {other} {loops}}}))",
                f"len({{{item} {loops}}})",
                f"{self.pick(('sum', 'sum', 'any', 'all', extreme))}({item} {loops})",
                f"sum(({item} {loops}), {self.pick(('c', 'start=b'))})",
                f"len(note('-'.join({self.pick(('', 'str'))}({item}) {loops})))",
                f"next(({item} {loops}), c)",
                f"sum(next(iter(())) {loops})",
                f"{self.pick(('sum', extreme))}({self.arithmetic(2)} * 2 - c for i in range(3))",
                f"{extreme}({source}, key={key}{default})",
                f"{extreme}(({item} {loops}), key={key}{default})",
                f"len(note(sorted(({item} {loops}), key={key}, reverse=True)))",
                f"sum(f() for f in [lambda: {name} {loops}])",
            ]
        )

    def paired(self, name, lazy):
        """What follows `for`, in a loop that takes its items apart."""
        sources = ("items", "range(3)", "row", "table", lazy, "b", "[(1, 2), items]")
        first, second = self.pick(sources), self.pick(sources)
        owner = self.pick(("table", "table", "tally", "vars(crate)", "self.samples"))
        return self.pick(
            [
                f"_, {name} in enumerate({first})",
                f"{name}, _ in enumerate({first}, {self.pick(('1', 'start=-2', 'c'))})",
                f"{name}, (_, _) in enumerate(zip({first}, {second}))",
                f"_, {name} in zip({first}, {second})",
                f"{name}, _ in zip({first}, {second}, items)",
                f"_, {name} in {owner}.items()",
                f"{name} in {owner}.values()",
            ]
        )

    def arithmetic(self, depth):
        """What a typed loop can compute."""
        if depth == 0:
            places = ("row[i]", "items[i - 1]", "grid[1, i]", "grid[0][i]", "flags[i]", "TABLE[i]")
            others = ("crate.mass", "things[i].mass", "self.total", "SCALE", "sim.now()", "i", "i")
            plain = [each for each in NUMBERS if "(" not in each]
            return self.pick([*VARIABLES * 3, *places, *others, *[f"({self.pick(plain)})"] * 6])
        x, y, z = (self.arithmetic(self.random.randrange(depth)) for _ in range(3))
        functions = ("abs", "int", "float", "-", "math.sqrt", "math.floor", "math.exp", "math.log")
        return self.pick(
            [
                *[f"({x} {self.pick(('+', '-', '*', '*', '/', '//', '%'))} {y})"] * 5,
                f"({x} ** {self.pick(('2', '2', '0.5', '2.0'))})",
                f"({x} {self.pick((*COMPARISONS, 'and', 'or'))} {y})",
                f"{self.pick(functions)}({x})",
                f"{self.pick(('min', 'max'))}({x}, {y})",
                f"({x} if not {y} else {z})",
            ]
        )

    def numeric_loop(self):
        def assignment():
            places = ("row[i]", "items[i]", "grid[1, i]", "flags[i]", "crate.mass", "self.total")
            target = self.pick((*VARIABLES * 3, *places))
            return f"{target} {self.pick(('=', '=', '+=', '*='))} {self.arithmetic(2)}"

        heading = self.pick(
            [
                ["for i in range(3):"],
                ["for i in range(2, -4, -1):"],
                ["for i in [0, 1, 2, 1]:"],
                ["i = 0", "for crate in things:"],
                ["for i, crate in enumerate(things):"],
                ["for i, d in enumerate(items):"],
                ["i = 0", "for d in row:"],
                ["i = -3", "while i < 2:", "    i += 1"],
            ]
        )
        rare = self.pick((assignment(), "break", "continue", "note(i)", "b, c = c, i"))
        body = [assignment(), f"if {self.arithmetic(2)}:", f"    {rare}", assignment()]
        shown = "note(a, b, c, items, row, grid, flags, crate.mass, self.total)"
        return ["try:", *indented([*heading, *indented(body)]), "finally:", f"    {shown}"]

    def matching(self):
        cases = [f"case {self.pick(SHAPES)}: note({i}, a, b, c)" for i in range(4)]
        lines = [f"match {self.pick(SUBJECTS)}:", *indented(cases)]
        # A list that is left in a variable might be multiplied by billions.
        return ["try:", *indented(lines), "finally:", "    b, c, d = 2, 0.5, 1"]

    def test(self, depth):
        x, y, z = (self.number(depth) for _ in range(3))
        less = self.pick(COMPARISONS)
        forms = (x, f"{x} {less} {y}", f"{x} {less} {y}", f"{x} {less} {y} <= {self.leaf()}")
        return self.pick((*forms, f"not {x} or {y} > 1 and {z}", f"{x} in (1, 2)", f"{x} is None"))

    def block(self, depth):
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth)]

    def loop(self, heading, depth):
        self.loops += 1
        lines = [*heading, *indented(self.block(depth - 1))]
        self.loops -= 1
        return lines + self.pick(([], ["else:", "    note('exhausted')"]))

    def statement(self, depth):
        def inner():
            return indented(self.block(depth - 1))

        def x():
            return self.number(self.pick((1, 1, 2)))

        name = self.pick(VARIABLES)
        target = self.pick((name, name, "self.total", "self.count", "items[0]", "row[2]"))
        target = self.pick((target, target, "crate.mass", "crate.kind", "table[1]", "table[SCALE]"))
        rare = ("tally[Shade.DARK]", "things[1].fresh", "Crate.kind")
        target = self.pick((*[target] * 4, *rare))
        jumps = ["return", "raise KeyError(a)", "next(iter(()))", "raise KeyError from None"]
        jumps += ["break", "continue"] * (2 * (self.loops > 0))
        meddling = ("del crate.mass", "crate.__dict__['kind'] = 8", "crate.grown = Crate")
        meddling += ("del table[b]", "del items[2:]", "del things[a]")
        forms = [
            *[lambda: [f"note({x()})"]] * 3,
            lambda: [f"{name} = {x()}", f"note({name})"],
            lambda: [f"{name}, {self.pick(VARIABLES)} = {x()}, {x()}"],
            lambda: [f"{name}, *_ = items" if depth % 2 else f"c, d = {x()}"],
            lambda: [f"{target} {self.pick('+-*/')}= {self.leaf()}", f"note({target})"],
            lambda: [f"{self.pick(STARRED)} = {self.pick(SUBJECTS)}", "note(b, rest); b = 2"],
            *[self.matching] * 3,
            lambda: [f"{name} += {x()}"],
            lambda: [f"self.samples.add({x()})"],
            lambda: [f"self.lanes[0].put({x()}, random.dice(0, 2))"],
            lambda: ["self.lanes[random.dice(0, 1)].put(random.uniform(), random.dice(0, 2))"],
            lambda: [f"{target} = {x()}", f"note({target})"],
            lambda: [self.pick(meddling), "note(crate.kind, crate.grown(1).mass)"],
            lambda: [f"if {self.test(1)}:", f"    {self.pick(jumps)}"],
            lambda: ["if self.pool.held():", "    self.pool.release(1)"],
            *[self.numeric_loop] * 4,
            lambda: [f"c, d = {self.pick(('Pair(a)', 'items[1:]', 'items', 'Tub(1).extra'))}"],
            lambda: ["items.sort(key=lambda k: -k)", "note(items)"],
            lambda: [f"assert {self.test(1)}, b"],
            lambda: ["def inner(k=b):", f"    return k, {name}", f"{name} = 4", "note(inner())"],
            *[lambda: [f"note({self.waiting()})"]] * (3 * self.may_wait),
        ]
        if self.may_wait and self.may_spawn:
            forms += [
                lambda: [f"Tag(sim.spawn(self.child({x()}), priority=1)).weight = 2.0"],
                lambda: [f"self.alarm.schedule(0.5, {x()})"],
                lambda: [
                    f"sim.{self.pick(('stop', 'interrupt'))}(self.workers[random.dice(0, 2)])"
                ],
                lambda: ["sim.timer_add(sim.current(), 0.75, 9)"],
                lambda: ["note(sim.timer_add(self.workers[1], 0.25).time())"],
                lambda: [f"sim.interrupt(int(self.workers[2]), {self.leaf()}, 1)"],
                lambda: ["sim.timers_clear(np.int64(self.workers[0]))"],
            ]
        if depth > 0:
            sources = ("range(3)", "range(4, 0, -2)", "items", "range(row[1], 2)", "range(c % 3)")
            sources += ("countdown(2)", "range(-1, 1)")
            forms += [
                lambda: [f"if {self.test(1)}:", *inner(), "else:", *inner()],
                lambda: self.loop([f"for {name} in {self.pick(sources)}:"], depth),
                lambda: self.loop([f"for {self.paired(name, 'countdown(2)')}:"], depth),
                lambda: self.loop(["while random.bernoulli(0.6):"], depth),
                lambda: ["try:", *inner(), "finally:", *self.finally_block(depth)],
                lambda: [
                    *(
                        "try:",
                        *inner(),
                        "except (TypeError, KeyError) as caught:",
                        "    note(caught)",
                    ),
                    *(*inner(), "except ValueError:", "    raise", "else:", *inner()),
                ],
                lambda: [f"with guard({self.pick('01')}) as {name}:", *inner()],
                lambda: [
                    f"match {x()}:",
                    *indented([f"case {self.pick(PATTERNS)}:", *inner()]),
                    *indented([f"case {self.pick((*PATTERNS, '_', 'float(c)'))}:", *inner()]),
                ],
            ] * 2
        return "\n".join(self.pick(forms)()).split("\n")

    def finally_block(self, depth):
        """It neither waits nor jumps, since it may run as its process is stopped."""
        return indented([f"note('finally', {self.leaf()})"])


def indented(lines):
    return [f"    {line}" for line in lines]


def module_source(seeds):
    return HEADING + "".join(Writer(seed).model(seed) for seed in seeds)
