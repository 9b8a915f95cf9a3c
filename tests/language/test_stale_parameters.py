"""What a class body or `__init__` derives from a parameter would not follow its sweep."""

from dataclasses import dataclass
from functools import cached_property

import pytest
from harness import run

import cimba.sim as sim

pytestmark = pytest.mark.plain_only


class Machine(sim.Component):
    minutes: sim.Param = 1.0


class Sized(sim.Model):
    size: sim.Param = 2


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


class Read(Sized):
    def __init__(self):
        self.stale = 1 / self.size


class Argument(Sized):
    def __init__(self, count=2):
        self.other, self.size = 0, count
        half = count / 2
        self.stale = {"half": half}


class PassedUp(Sized):
    def __init__(self, count=2):
        super().__init__(size=count)
        self.stale = []
        for _ in range(count):
            self.stale.append(Machine())


class Helped(Sized):
    def __init__(self):
        self.build()

    def build(self):
        self.stale = self.size + 1


@dataclass
class Data(sim.Model):
    size: sim.Param = 2

    def __post_init__(self):
        self.stale = self.size * 2


class Converted(Sized):
    def __init__(self, table={"n": 2}):  # noqa: B006
        self.size = int(table["n"])
        self.stale = table["n"] + 1


class Namesake(Sized):
    def __init__(self, size=2):
        self.stale = size


class Hidden(Sized):
    def __init__(self):
        self.__set_up(self.half)

    @property
    def half(self):
        return self.size / 2

    def __set_up(self, number):
        if number > 1:
            self.stale = "large"


@pytest.mark.parametrize(
    "cls",
    [
        *(Capacity, Inherited, Items, Copies, Read, Argument),
        *(PassedUp, Helped, Data, Converted, Namesake, Hidden),
    ],
)
def test_a_new_value_is_refused(cls):
    for given in ({"size": [2, 3]}, {"size": 3}, {"scenarios": {"more": {"size": 3}}}):
        with pytest.raises(sim.ModelError, match=r"(?s)\.stale is set once .* size.*line \d+"):
            cls().experiment(duration=1, **given)
    assert run(cls, size=2)["size"] == [2]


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


def test_a_default_that_is_copied_is_no_new_value():
    class Tabled(sim.Model):
        table: sim.Param = {"a": 1}

        def __init__(self):
            self.stale = len(self.table)

    run(Tabled)
    with pytest.raises(sim.ModelError, match="stale"):
        run(Tabled, table={"a": 1, "b": 2})


def test_a_parent_that_reads_its_components_parameter():
    class Shop(sim.Model):
        lathe: Machine = Machine()

        def __init__(self):
            self.stale = 60 / self.lathe.minutes

    with pytest.raises(sim.ModelError, match=r"Shop\.stale"):
        run(Shop, lathe__minutes=2.0)


def test_a_collections_item_is_checked_against_its_own_default():
    class Drill(Machine):
        def __init__(self, minutes):
            self.minutes, self.rate = minutes, 1 / minutes

    class Shop(sim.Model):
        drills: list[Drill] = [Drill(1.0), Drill(2.0)]

    run(Shop, drills__minutes=[1.0, 2.0])
    with pytest.raises(sim.ModelError, match=r"Drill\.rate"):
        run(Shop, drills__minutes={1: 3.0})


def test_checks_labels_and_other_defaults_are_not_stale():
    class Careful(sim.Model):
        size: sim.Param = 2
        spare: sim.Param = 2 * size
        assert size > 0
        staff: sim.Pool = sim.capacity("size")
        seen: sim.Output

        def __init__(self, size=size, speed=5):
            super().__init__(f"with {size}")
            if size < 1:
                raise ValueError(size)
            assert self.size > 0
            self.size, self.speed = size, speed
            self.spare = 3 * size
            self.name = f"with {size}"
            self.rule = self.doubled
            if size is not None:
                self.size, self.given = size, True
            self.reset()

        def reset(self):
            assert self.size > 0
            self.log = []

        def doubled(self):
            return 2 * self.size

        @cached_property
        def half(self):
            return self.size / 2

        @sim.collect
        def measure(self):
            self.seen = self.staff.capacity() + self.half + self.rule()

    assert run(Careful, size=[2, 4])["seen"].tolist() == [7, 14]
