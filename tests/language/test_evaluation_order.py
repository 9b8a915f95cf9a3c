"""An expression's parts are evaluated in Python's order, whatever changes while it waits."""

import math
from dataclasses import dataclass

from harness import run

import cimba.sim as sim


def by_day(_):
    return "day"


def by_night(_):
    return "night"


rule, rounding = by_day, math.floor


def set_rules(*rules):
    global rule, rounding
    rule, rounding = rules


@dataclass
class Job:
    choose: object = by_day

    def swap(self):
        self.choose = by_night


class Changing(sim.Model):
    def __init__(self, note):
        self.policy, self.job, self.batch, self.table = by_day, Job(), [1], {"a": 1}
        self.note = note

    @sim.process
    def attribute(self):
        self.note("attribute", self.policy((yield sim.hold(2))))

    @sim.process
    def without_yield(self):
        self.note("without yield", (self.policy(sim.hold(2)), f"{self.batch}{sim.hold(0)}"))

    @sim.process
    def of_an_object(self):
        self.note("of an object", self.job.choose((yield sim.hold(2))))

    @sim.process
    def of_the_module(self):
        self.note("of the module", (rule((yield sim.hold(2))), rounding(1.5)))

    @sim.process
    def text(self):
        self.note("text", f"{self.batch!r:>4} {(yield sim.hold(2)):{(yield sim.hold(1)) + 2}}")

    @sim.process
    def star(self):
        self.note("star", [*self.batch, (yield sim.hold(2))])

    @sim.process
    def stars(self):
        self.note("stars", {**self.table, "signal": (yield sim.hold(2))})

    @sim.process
    def arguments(self):
        def given(*values, **named):
            return values, named

        self.note("arguments", given(0, *self.batch, **self.table, signal=(yield sim.hold(2))))

    @sim.process
    def lone_star(self):
        self.note("lone star", max(*self.batch, key=(yield sim.hold(2)) or abs))

    @sim.process
    def change(self):
        yield sim.hold(1)
        self.policy = by_night
        set_rules(by_night, math.ceil)
        self.batch.append(2)
        self.table["b"] = 2
        self.note("no wait", self.job.choose(self.job.swap()))


def test_what_precedes_a_wait_is_evaluated_before_it():
    seen = {}
    set_rules(by_day, math.floor)
    run(Changing(lambda name, value: seen.update({name: value})))
    assert seen == {
        **dict.fromkeys(("attribute", "of an object", "no wait"), "day"),
        "without yield": ("day", "[1, 2]0"),
        "of the module": ("day", 2),
        "text": " [1]  0",
        "star": [1, 0],
        "arguments": ((0, 1), {"a": 1, "signal": 0}),
        "lone star": 2,
        "stars": {"a": 1, "signal": 0},
    }


def test_an_assertion_over_several_lines_blames_the_line_that_python_does(load):
    module = load("""
        import cimba.sim as sim
        lines = []
        def check(a, b):
            try:
                assert (a and
                    b < 0), "negative"
            except AssertionError as error:
                lines.append(error.__traceback__.tb_lineno)
        class Checked(sim.Model):
            @sim.process
            def body(self):
                check(1, 1)
    """)
    module.check(1, 1)
    run(module.Checked)
    assert module.lines[0] == module.lines[1]
