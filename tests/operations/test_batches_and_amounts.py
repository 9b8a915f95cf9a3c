"""Short scripts for batches, and for whole amounts."""

from math import inf
from operator import itemgetter

import pytest
from harness import failure, run
from plant_tools import OK, after
from stage import scenario

import cimba.sim as sim


@scenario
def test_a_batch_that_times_out_leaves_whole_one_that_is_being_served(s):
    def putter():
        yield sim.hold(2)
        for item in "abcd":
            yield s.store.put(item)

    sim.spawn(putter())
    s.start("full", s.store.take_batch, 3)
    s.start("rest", s.store.take_batch, 9, timeout=2)
    interrupted = s.start("none", s.store.take_batch, 9)
    after(3, sim.interrupt, interrupted)
    yield sim.hold(4)
    assert s.seen() == [(2, "full", [*"abc"]), (2, "rest", ["d"]), (3, "none", [])]
    assert (yield s.store.take_batch(2, timeout=0)) == []


@scenario
def test_the_sizes_of_a_batch_may_depend_on_its_group(s):
    for item in ("a1", "b1", "a2", "b2", "b3", "b4"):
        yield s.store.put(item)
    least, most = {"a": 3, "b": 2}, {"a": 3, "b": 3}
    assert (yield s.store.take_batch(least.get, most.get, by=itemgetter(0))) == ["b1", "b2", "b3"]
    assert (yield s.store.take_batch(1, inf)) == ["a1", "a2", "b4"]


@scenario
def test_choosing_at_a_capacity_of_zero(s):
    s.shelf.set_capacity(0)
    for item in (3, 1, 2):
        s.start("put", s.shelf.put, item)
    yield sim.hold(1)
    assert s.shelf.put_line.items() == [3, 1, 2]
    assert (yield s.shelf.take(key=abs)) == 1
    for item in (3, 2):
        assert (yield sim.take_any([s.store, s.shelf])) == (s.shelf, item)
    s.start("put", s.shelf.put, 4)
    assert (yield sim.take_any([s.store, s.shelf])) == (s.shelf, 4)
    assert (s.store.get_line.length(), s.shelf.get_line.waits().served) == (0, 4)


@scenario
def test_whole_amounts_of_a_continuous_queue(s):
    s.start("get", s.tank.get, 1, whole=True)
    s.start("get", s.tank.get, 0.5)
    for level in (0.333333333, 0.666666666):
        yield s.tank.put(1 / 3)
        yield sim.hold(1)
        assert (s.tank.level(), s.tank.get_line.amount()) == (level, 1.5)
    yield s.tank.put(1 / 3)
    yield sim.hold(1)
    assert (s.seen(), s.tank.get_line.amount()) == ([(2, "get", OK)], 0.5)


@pytest.mark.parametrize("cls", [sim.Store, sim.PQueue])
@pytest.mark.parametrize(
    ("times", "rechecks", "expected"),
    [((1, 4), False, 4), ((1, 2), True, 3), ((1, 2), False, None), ((1, 2, 4), False, None)],
)
def test_a_batchs_size_may_fall(cls, times, rechecks, expected):
    class Oven(sim.Model):
        began: sim.Output

        def __init__(self):
            self.lots = cls()

        @sim.process
        def feed(self):
            if rechecks:
                after(3, self.lots.recheck)
            for time in times:
                yield sim.hold(time - sim.now())
                yield self.lots.put(time)

        @sim.process
        def bake(self):
            lots = yield self.lots.take_batch(lambda _: 4 if sim.now() < 3 else 2, 5, by=type)
            self.began = sim.now()
            assert lots == list(times)

    if expected is None:
        assert "recheck()" in failure(Oven, duration=9)
    else:
        assert run(Oven)["began"].item() == expected


@scenario
def test_puts_at_one_instant_do_not_each_look_through_the_store(s):
    lots, asked = sim.Store(), []

    def family(lot):
        asked.append(lot)
        return lot % 2

    def feed():
        yield sim.hold(1)
        for lot in range(500):
            yield lots.put(lot)

    sim.spawn(feed())
    assert (yield lots.take_batch(3, 4, by=family)) == [0, 2, 4, 6]
    assert len(asked) < 2000
