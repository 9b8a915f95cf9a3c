"""A model's log says what happened, and agrees with the statistics that the engine keeps apart."""

import dataclasses
import enum
import random
import weakref

import numpy as np
import pytest
from harness import SCALE, run
from stage import build

import cimba.sim as sim
from cimba._engine._logbook import Logbook
from cimba._log import spells
from cimba._log.format import Action, Clock
from cimba._log.packed import unpacked


def log_of(script, **window):
    return run(build(script)[0], event_log=True, **window).log()


def number_of(log, name):
    return [each.name for each in log.entities].index(name)


def told(log, found, *columns):
    """Spells as tuples of the entity's name, those columns, the start and the end."""
    cells = {"process": log.processes.names, "item": log.items.names}
    listed = [cells.get(name, np.asarray)(getattr(found, name)).tolist() for name in columns]
    names = [log.entities[each].name for each in found.entity]
    return list(zip(names, *listed, found.start.tolist(), found.end.tolist(), strict=True))


def area(log, steps):
    return np.diff(steps.time, append=log.clock.end) @ steps.value


@pytest.mark.parametrize("count", [0, 1, 1023, 1024, 1025, 2048, 5000])
def test_packing_loses_nothing(count):
    rng, book = random.Random(count), Logbook()
    book.describe(0, {"name": "tank", "kind": "container"})
    amounts = 0, 1, 255, 256, 65_536, 1e9, 0.1, -1, np.inf
    priorities = 0, -1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)
    written = []
    for row in range(count):
        wide = 1 + row // 1024 * 3  # so that the blocks differ in their widths
        process, unit = rng.randrange(min(10**wide, 2**31)), rng.randrange(-1, 300)
        amount, priority = rng.choice(amounts[: wide + 1]), rng.choice(priorities[:wide])
        written.append((row / 7, Action.PUT, process, 1, amount, unit, priority))
        book.write(*written[-1])
    rows = unpacked(book.close(), Clock(0, 0, 1, 1)).rows
    columns = rows.time, rows.action, rows.process, rows.entity, rows.amount, rows.unit
    assert list(zip(*(x.tolist() for x in (*columns, rows.priority)), strict=True)) == written


def test_waiting_giving_up_and_preemption():
    def script(s):
        sim.spawn(use(s.resource.work, 4), name="first")
        sim.spawn(use(s.resource.acquire, timeout=1), name="impatient")
        sim.spawn(use(s.resource.acquire, timeout=0), name="balker")
        yield sim.hold(2)
        sim.spawn(use(s.resource.work, 1, preempt=True), priority=5, name="urgent")

    def use(verb, *arguments, **options):
        _ = yield verb(*arguments, **options)

    log = log_of(script)
    assert told(log, spells.holds(log), "process", "ending") == [
        ("resource", "first", Action.PREEMPTED, 0, 2),
        ("resource", "urgent", Action.RELEASE, 2, 3),
        ("resource", "first", Action.RELEASE, 3, 5),
    ]
    assert told(log, spells.waits(log), "process", "ending") == [
        ("resource", "impatient", Action.LEAVE, 0, 1),
        ("resource", "first", Action.SERVED, 2, 3),
    ]
    assert log.journey("balker")["activity"].tolist() == ["lives", "balks"]
    assert log.processes.kinds == ["", "main", "use"]


def test_units_get_the_lowest_free_numbers_and_the_latest_go_back():
    def script(s):
        yield s.pool.acquire(2)
        s.start("other", s.pool.acquire, keep=5)
        yield sim.hold(1)
        s.pool.release(1)
        yield sim.hold(1)
        yield s.pool.acquire(2)
        yield sim.hold(1)

    log = log_of(script)
    assert [each[1:] for each in told(log, spells.holds(log), "unit")] == [
        (0, 0, 3), (1, 0, 1), (2, 0, 5), (1, 2, 3), (3, 2, 3),
    ]  # fmt: skip


def test_a_pool_of_stuff_has_amounts_and_no_units():
    def script(s):
        s.pool.set_capacity(1e9)
        yield s.pool.acquire(3)
        yield sim.hold(1)
        yield s.pool.acquire(10**8)
        yield sim.hold(1)

    log = log_of(script)
    expected = [("pool", -1, 3, 0, 1), ("pool", -1, 10**8 + 3, 1, 2)]
    assert told(log, spells.holds(log), "unit", "amount") == expected
    assert len(spells.off_duty(log)) == 0


def test_a_vast_pool_has_only_the_units_that_were_used():
    def script(s):
        s.pool.set_capacity(1e9)
        yield s.pool.work(1, 7)
        s.pool.set_capacity(6)
        yield sim.hold(1)

    log = log_of(script)
    assert told(log, spells.off_duty(log), "unit") == [("pool", 6, 1, 2)]


@dataclasses.dataclass
class Job:
    name: str | None = None


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda n: Job(), ["Job 1", "Job 2", "Job 3"]),
        (lambda n: Job(f"order {n}"), ["order 0", "order 1", "order 2"]),
        (lambda n: [0], ["list 1", "list 2", "list 3"]),
        (lambda n: n, ["0", "1", "2"]),
        (lambda n: np.float64(n / 4), ["0", "0.25", "0.5"]),
        (lambda n: 2**70 + n, [str(2**70 + n) for n in range(3)]),
        (lambda n: "part", ["part"] * 3),
        (list(enum.Enum("Size", "S M L")).__getitem__, ["S", "M", "L"]),
    ],
)
def test_items_are_followed_from_store_to_store(make, names):
    def mover(s):
        while True:
            item = yield s.store.take()
            yield sim.hold(2)
            yield s.lanes[0].put(item, 0)

    def script(s):
        sim.spawn(mover(s))
        for number in range(3):
            yield s.store.put(make(number))
        yield sim.hold(10)
        yield s.lanes[0].take()

    log = log_of(script)
    stays = [each[1:] for each in told(log, spells.stays(log), "item")]
    spans = (0, 0), (0, 2), (0, 4), (2, 10), (4, 10), (6, 10)
    assert stays == [(name, *span) for name, span in zip(names * 2, spans, strict=True)]
    carried = [each[1:] for each in told(log, spells.carries(log), "item")]
    assert carried[:3] == [(name, 2 * n, 2 * n + 2) for n, name in enumerate(names)]


@pytest.mark.parametrize("make", [Job, list])
def test_an_item_at_a_dead_ones_address_is_another(make):
    def script(s):
        for _ in range(500):
            yield s.store.put(make())
            yield s.store.take()

    log = log_of(script)
    assert spells.stays(log).item.tolist() == list(range(1, 501))


def test_the_log_keeps_no_object_of_a_class_alive():
    def script(s):
        yield s.store.put(job := Job())
        yield s.store.take()
        job = weakref.ref(job)
        yield sim.hold(1)
        assert job() is None

    assert len(log_of(script).items) == 2


class Ward(sim.Model):
    beds: sim.Pool = sim.shifts({0: 1, 2: 3, 5: 2})
    crew: sim.Pool = sim.units(["Ada", "Bo"], each=lambda x: sim.shifts({0: x == "Bo", 3: 1}))
    scanner: sim.Resource = sim.breakdowns(time_to_failure=4, repair=1)
    unused: sim.Store = 7
    doing: sim.Status = "idle"
    stock: sim.Level = 5

    @sim.process
    def act(self):
        yield sim.hold(6)
        self.doing.set("busy")
        self.doing.set("busy")
        self.stock.add(-7.5)
        self.crew.member("Bo").fail()


def test_shifts_breakdowns_states_and_levels():
    log = run(Ward, warmup=1, duration=6, cooldown=1, replications=5, event_log=True).log(4)
    assert log.clock == Clock(0, 1, 7, 8)
    assert sorted(told(log, spells.off_duty(log), "unit")) == [
        ("beds", 1, 0, 2), ("beds", 2, 0, 2), ("beds", 2, 5, 8), ("crew", 0, 0, 3),
    ]  # fmt: skip
    assert told(log, spells.downs(log), "unit") == [("scanner", -1, 4, 5), ("crew", 1, 6, 8)]
    assert told(log, spells.states(log), "item") == [
        ("doing", "idle", 0, 6),
        ("doing", "busy", 6, 8),
    ]
    assert spells.levels(log)[number_of(log, "stock")].value.tolist() == [5, -2.5]
    assert log.entities[number_of(log, "crew")].units == ("Ada", "Bo")
    assert log.entities[number_of(log, "unused")].capacity == 7
    assert "crew[1]" in log.table()["entity"][log.table()["action"] == "fail"]


class Bustle(sim.Model):
    plain: sim.Pool = sim.shifts({0: 4, 7: 1, 9: 3}, period=11, preempt=True)
    named: sim.Pool = sim.units(3, each=sim.breakdowns(time_to_failure=9, repair=2))
    late: sim.Pool = 4
    single: sim.Resource = sim.breakdowns(time_to_failure=7, repair=1)
    shelf: sim.Store = 2
    hatch: sim.Store = 0
    tank: sim.Queue = 5
    pipe: sim.Queue = 0
    figures: sim.Dataset

    def __init__(self):
        self.rng = random.Random(self.seed)
        self.pools = [self.plain, self.named, self.late]

    def visit(self):
        rng, pool = self.rng, self.rng.choice(self.pools)
        terms, amount = {"timeout": rng.choice((0, 1, 5))}, rng.choice((1, 1, 2))
        store, queue = rng.choice((self.shelf, self.hatch)), rng.choice((self.tank, self.pipe))
        calls = (
            lambda: pool.work(rng.random(), amount, preempt=rng.random() < 0.3, **terms),
            lambda: self.single.work(rng.random(), **terms),
            lambda: sim.acquire_all([pool, self.single], **terms),
            lambda: sim.acquire_any(self.pools, **terms),
            lambda: store.put(rng.choice((Job(), 1, "x")), **terms),
            lambda: store.get(**terms),
            lambda: sim.take_any([self.shelf, self.hatch], **terms),
            lambda: rng.choice((queue.put, queue.get))(amount * 1.5, **terms),
        )
        _ = yield rng.choice(calls)()
        _ = yield sim.hold(rng.random())
        if sim.now() > 30:
            self.late.units()  # which numbers them
        if pool.held() and rng.random() < 0.3:
            pool.hand_over(sim.spawn(self.linger()), 1)

    def linger(self):
        _ = yield sim.hold(1)

    @sim.process
    def arrive(self):
        while True:
            yield sim.hold(self.rng.choice((0, 0.1, 0.3)))
            visitor = sim.spawn(self.visit(), priority=self.rng.randrange(3))
            if self.rng.random() < 0.1:
                yield sim.hold(0.1)
                sim.stop(visitor)

    @sim.collect
    def measure(self):
        for each in (*self.pools, self.single):
            on_duty = each.capacity_history().mean()
            self.figures.add(each.utilization() * on_duty + each.overtime() / sim.now())
            self.figures.add(each.line.mean_length())
        for each in (self.shelf, self.hatch, self.tank, self.pipe):
            self.figures.add(each.history().mean())
            self.figures.add(each.put_line.mean_length() + each.get_line.mean_length())
        self.figures.capture()


@pytest.mark.parametrize("seed", range(8 * SCALE))
def test_the_spells_agree_with_the_engines_statistics(seed):
    experiment = run(Bustle, seed=seed, duration=100)
    log = experiment.log()
    expected = experiment.dataset("figures").reshape(-1, 2) * 100
    waits, holds, stays = spells.waits(log), spells.holds(log), spells.stays(log)
    names = "plain", "named", "late", "single", "shelf", "hatch", "tank", "pipe"
    for name, (level, line) in zip(names, expected, strict=True):
        number = number_of(log, name)
        assert area(log, spells.levels(log)[number]) == pytest.approx(level, abs=1e-6), name
        assert area(log, spells.line_lengths(log)[number]) == pytest.approx(line), name
        assert (waits.end - waits.start)[waits.entity == number].sum() == pytest.approx(line)
        if name in names[:6]:
            both = spells.Spells.joined(holds, stays)
            assert (both.end - both.start)[both.entity == number].sum() == pytest.approx(level)
    holds = holds[np.lexsort((holds.unit, holds.entity))]
    is_same_unit = (np.diff(holds.unit) == 0) & (np.diff(holds.entity) == 0)
    assert holds.unit.min() == 0 and (holds.amount == 1).all()
    assert (holds.last_row[:-1] < holds.first_row[1:])[is_same_unit].all()  # none is held twice
    assert (holds.end <= spells.lives(log).end.max()).all() and len(holds) > 100
