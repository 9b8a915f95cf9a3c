"""The summary's note on jams, the advice on lines that grow, and a Counter that trials share."""

import pytest
from harness import run

import cimba.random as random
import cimba.sim as sim
from cimba._engine._errors import ModelError

STUCK = "look stuck"


class Cell(sim.Model):
    """With any rework, it jams for good."""

    rework: sim.Param
    jobs: sim.Param = 1e9
    a: sim.Store = 1
    b: sim.Store = 1
    made: sim.Counter

    @sim.process
    def feed(self):
        for _ in range(int(self.jobs)):
            yield sim.hold(random.exponential(1.5))
            yield from self.put(self.a)

    @sim.process
    def machine(self):
        while True:
            yield from self.take(self.a)
            yield sim.hold(1)
            yield from self.put(self.b)

    @sim.process
    def inspect(self):
        while True:
            yield from self.take(self.b)
            yield sim.hold(1)
            if random.bernoulli(self.rework):
                yield from self.put(self.a)
            else:
                self.made.add()


class Kanban(Cell):
    free_a: sim.Queue
    free_b: sim.Queue

    @sim.process(priority=1)
    def stock(self):
        yield self.free_a.put(1)
        yield self.free_b.put(1)

    def put(self, store):
        yield (self.free_a if store is self.a else self.free_b).get(1)
        yield store.put(1)

    def take(self, store):
        yield store.take()
        yield (self.free_a if store is self.a else self.free_b).put(1)


class Unbounded(Kanban):
    a: sim.Store = None
    b: sim.Store = None


class Retries(Cell):
    def put(self, store):
        while (yield store.put(1, timeout=10)) != sim.SUCCESS:
            pass

    def take(self, store):
        yield store.take()


@pytest.mark.parametrize("model", [Kanban, Unbounded, Retries])
def test_a_jam_is_noted_and_a_sound_line_is_not(model):
    window = {"duration": 3000, "replications": 5}
    assert f"{STUCK} in 5 of 5 trials" in str(run(model, rework=0.1, **window))
    assert STUCK not in str(run(model, rework=0, jobs=[50, 1e9], **window))


def test_holders_that_retry_for_each_others_units_are_noted():
    class Embrace(sim.Model):
        forks: list[sim.Resource] = sim.count(2)
        made: sim.Counter

        @sim.process(copies=2)
        def diner(self, index):
            yield sim.hold(7)
            yield self.forks[index].acquire()
            yield sim.hold(1)
            while (yield self.forks[1 - index].acquire(timeout=2)) != sim.SUCCESS:
                pass

    assert "since time 7" in str(run(Embrace, duration=100))


def test_an_idle_server_beside_its_tools_is_not_stuck():
    class Shop(sim.Model):
        orders: sim.Queue
        tools: sim.Store = 2
        made: sim.Counter

        @sim.process
        def server(self):
            yield self.tools.put("saw")
            yield self.orders.put(5)
            while True:
                yield self.orders.get(1)
                tool = yield self.tools.take()
                yield sim.hold(1)
                yield self.tools.put(tool)

    assert STUCK not in str(run(Shop, duration=100))


class Outage(sim.Model):
    start: sim.Param
    machine: sim.Resource
    buffer: sim.Store = 1
    made: sim.Counter

    @sim.process
    def feed(self):
        while True:
            yield self.buffer.put(1)

    @sim.process
    def jobs(self):
        while True:
            yield self.buffer.take()
            yield self.machine.work(1)
            self.made.add()


class Planned(Outage):
    @sim.process
    def maintenance(self):
        yield sim.hold(self.start)
        self.machine.fail()
        yield sim.hold(100)
        self.machine.repair()


class Forgotten(Outage):
    @sim.process
    def maintenance(self):
        yield sim.hold(self.start)
        self.machine.fail()
        yield sim.hold(100)


def test_a_planned_outage_is_no_jam_but_a_forgotten_repair_is():
    planned = run(Planned, start=[10.5, 80.5], duration=100)
    assert planned["made"].tolist() == [10, 80] and STUCK not in str(planned)
    assert "on machine since time 10.5" in str(run(Forgotten, start=10.5, duration=100))


class Ward(sim.Model):
    load: sim.Param
    close: sim.Param = 1e9
    beds: sim.Pool = 20

    @sim.process
    def arrivals(self):
        while sim.now() < self.close:
            yield sim.hold(random.exponential(1 / (20 * self.load)))
            yield from self.admit()

    def admit(self):
        sim.spawn(self.patient())
        yield from ()

    def patient(self):
        yield self.beds.work(random.exponential(1))

    @sim.collect
    def measure(self):
        self.beds.history().capture()


class Listed(Ward):
    waiting: sim.Store = 100_000

    def admit(self):
        yield self.waiting.put(1)

    @sim.process(copies=20)
    def bed(self):
        while True:
            yield self.waiting.take()
            yield from self.patient()


@pytest.mark.parametrize("model", [Ward, Listed])
@pytest.mark.parametrize(
    "window",
    [
        {"close": 300, "duration": 300, "cooldown": 300, "replications": 3},
        {"warmup": 1000, "duration": 200, "replications": 1},
        {"warmup": 1000, "duration": 200, "replications": 2},
    ],
)
def test_an_overloaded_ward_is_never_steady(model, window):
    advice = run(model, load=[0.8, 1.3], **window).warmup_advice("beds")
    assert advice["steady"].tolist() == [True, False]
    assert "At 1 of them" in advice.caption


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (sim.Counter, lambda x: x.add()),
        (sim.Table, lambda x: x.add(a=1)),
        (sim.Level, lambda x: x.add(1)),
        (sim.Status, lambda x: x.set("on")),
    ],
)
def test_trials_may_not_share_a_record(kind, change):
    seen = kind()

    class Counting(sim.Model):
        @sim.process
        def count(self):
            yield sim.hold(1)
            change(seen)

    with pytest.raises(ModelError, match="a trial advanced seen"):
        Counting().experiment(duration=5, replications=2).run(1)


@pytest.mark.parametrize("loses_pallets", [True, False])
def test_a_backlog_that_grows_does_not_hide_a_jam(loses_pallets):
    class Line(sim.Model):
        orders: sim.Store
        pallets: sim.Queue

        @sim.process
        def customers(self):
            while True:
                yield sim.hold(2)
                yield self.orders.put("order")

        @sim.process
        def machine(self):
            while True:
                yield self.orders.take()
                yield sim.hold(3)  # too slow, so there is a backlog either way
                if loses_pallets:
                    yield self.pallets.get(1)

        @sim.process
        def cleaner(self):
            yield self.pallets.put(3)
            yield self.pallets.get(1)
            while not loses_pallets:
                yield self.pallets.get(1)

    exp = run(Line, duration=1000)
    assert (STUCK in str(exp)) == loses_pallets
    assert [each.since for each in exp.stalls(0)] == [11 if loses_pallets else None]


class Skills(sim.Model):
    wanted: sim.Param = "b"
    staff: sim.Pool = sim.units(["a", "b", "c"])

    @sim.process(copies=2)
    def job(self, number):
        yield self.staff.acquire(where=lambda unit: unit == "ab"[number])
        yield sim.hold(1)
        yield self.staff.acquire(where=lambda unit: unit in (self.wanted, "a")[number])
        self.staff.release(2)


class BusySkills(Skills):
    @sim.process(copies=2)
    def others(self, number):
        while True:
            yield self.staff.work(1, where=lambda unit: unit == "c")


def test_a_cycle_of_where_tests_is_a_deadlock_or_a_likely_jam():
    with pytest.raises(sim.DeadlockError, match="job waits for staff, held by job"):
        Skills().experiment(duration=100).rerun(0)
    assert "2 x job in acquire() on staff since time 1" in str(run(BusySkills, duration=100))
    for cls in Skills, BusySkills:
        assert STUCK not in str(run(cls, duration=100, wanted="bc"))


def wearing(base=None, **options):
    return sim.breakdowns(base, time_to_failure=3, repair=1, **options)


@pytest.mark.parametrize(
    ("mender", "machines"),
    [
        (1, sim.units(2, each=wearing(crew="fitter"))),
        (wearing(1, clock="uses"), wearing(2, crew="fitter")),
    ],
)
def test_an_operator_who_holds_the_only_fitter_is_deadlocked(mender, machines):
    class Plant(sim.Model):
        fitter: sim.Pool = mender
        presses: sim.Pool = machines

        @sim.process
        def operator(self):
            yield self.fitter.acquire()
            yield sim.hold(4)
            yield self.presses.until_up()

        @sim.process
        def tick(self):
            while True:
                yield sim.hold(1)

    with pytest.raises(sim.DeadlockError, match="repair waits for fitter, held by operator"):
        Plant().experiment(duration=20).rerun(0)
