"""What `__init__` makes from the same argument as a swept Param follows it, or is refused."""

from types import SimpleNamespace

import pandas as pd
import pytest
from harness import run

import cimba.random as random
import cimba.sim as sim

pytestmark = pytest.mark.plain_only


class Timed(sim.Model):
    minutes: sim.Param = 1

    @sim.collect
    def measure(self):
        return {"seen": self.other, "used": self.minutes}


class Twice(Timed):
    def __init__(self, m=1):
        self.minutes = m
        self.other = m


class Scaled(Timed):
    def __init__(self, hours=1 / 60):
        self.minutes, self.other = 60 * hours, hours


class Nested(Timed):
    def __init__(self, spec={"a": {"m": 1, "n": 2}, "b": 3}):  # noqa: B006
        self.minutes, self.other = spec["a"]["m"], 2 * spec["a"]["m"]


class Inherited(Twice):
    def __init__(self):
        super().__init__(1)


class Threshold(Timed):
    def __init__(self, hours=0.5):
        self.minutes, self.other = 2 * hours, hours > 3


class Enclosed(Timed):
    other = 0

    def __init__(self, rate=1.0):
        self.minutes, self.draw = 1 / rate, lambda: random.exponential(1 / rate)


class Capacity(Timed):
    other = 0

    def __init__(self, half=1):
        self.minutes, self.desks = 2 * half - 1, sim.Pool(half)


class Starred(Timed):
    def __init__(self, **options):
        self.minutes = self.other = options["m"]


class Recorded(Timed):
    def __init__(self, record):
        self.minutes, self.other = 2 * record.half, record.half


@pytest.mark.parametrize(
    "make",
    [
        *(Twice, Scaled, Nested, Inherited, Threshold, Enclosed, Capacity),
        lambda: Starred(m=1),
        lambda: Recorded(SimpleNamespace(half=0.5)),
        lambda: Recorded(pd.Series({"half": 0.5, "spare": 2})),
    ],
)
def test_what_would_stay_behind_is_refused(make):
    assert run(make())["used"] == 1
    with pytest.raises(sim.ModelError, match=r"sets both it and (other|draw|desks) from"):
        run(make(), minutes=[1, 5], replications=5)


def test_an_edit_and_a_components_param_are_checked_too():
    class Lathe(sim.Component):
        minutes: sim.Param = 1

        def __init__(self, m=1):
            self.minutes = self.other = m

    class Shop(sim.Model):
        lathes: list[Lathe] = sim.count(3)

    with pytest.raises(sim.ModelError, match="sets both"):
        run(Shop, lathes__minutes=5)
    (edited := Twice()).minutes = 5
    with pytest.raises(sim.ModelError, match="sets both"):
        run(edited)


class Follows(Timed):
    def __init__(self, m=1):
        self.minutes = m
        self.other = self.minutes


class Apart(Timed):
    def __init__(self, hours=1 / 60, other=1):
        self.minutes, self.other, self.drawn = 60 * hours, other, random.uniform(0, 1)


class Items(Timed):
    def __init__(self, spec={"hours": 0.5, "n": 1}):  # noqa: B006
        self.minutes, self.other = 60 * spec["hours"], spec["n"]


class TwoParams(Timed):
    staff: sim.Param = 1

    def __init__(self, n=1):
        self.minutes = self.staff = n
        self.other = self.staff


@pytest.mark.parametrize(
    ("cls", "seen"), [(Follows, [1, 5]), (Apart, [1, 1]), (Items, [1, 1]), (TwoParams, [1, 1])]
)
def test_sound_constructors_run(cls, seen):
    exp = run(cls, minutes=[1, 5], replications=5)
    assert (exp["used"][::5].tolist(), exp["seen"][::5].tolist()) == ([1, 5], seen)
