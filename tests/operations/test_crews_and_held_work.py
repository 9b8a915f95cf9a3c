"""Repairs in a crew's line, deadlocks through them, and work on units that are already held."""

import pytest
from harness import Notes, failure, run

import cimba.sim as sim

OK, PREEMPTED = sim.SUCCESS, sim.PREEMPTED


def breaks(at, repair=2, **options):
    return sim.breakdowns(first=at, time_to_failure=1000, repair=repair, **options)


def relay(*rotas):
    return sim.units(2, each=lambda unit: sim.shifts(rotas[unit], preempt=True))


@pytest.mark.parametrize(
    ("declared", "gap"),
    [
        (1, 0),
        (sim.shifts({0: 1, 2: 1}, handover=True, preempt=True), 0),
        (relay({0: 1, 2: 0}, {0: 0, 2: 1}), 0),
        (relay({0: 0, 2: 1}, {0: 1, 2: 0}), 0),
        (sim.shifts({0: 1, 2: 0, 3: 1}, preempt=True), 1),
        (breaks(2, repair=1, base=1), 1),
    ],
)
def test_an_interrupted_repair_keeps_its_place_and_is_one_wait(declared, gap):
    ups = Notes()

    class Shop(sim.Model):
        crew: sim.Pool = declared
        a: sim.Resource = breaks(1, crew="crew")
        b: sim.Resource = breaks(1.5, crew="crew")

        @sim.process
        def watch(self):
            yield sim.hold(1.9)
            for machine in (self.a, self.b):
                yield machine.until_up()
                ups.append(sim.now())
            waits = self.crew.line.waits()
            ups.append((waits.count(), waits.mean()))

    run(Shop)
    assert ups == [3 + gap, 5 + gap, (2, 0.75 + gap)]


def test_a_repair_outlasts_an_interrupt_and_ends_with_its_crews_shift():
    class Shop(sim.Model):
        crew: sim.Resource = sim.shifts({0: 1, 3: 0, 9: 1}, preempt=True)
        lathe: sim.Resource = breaks(1, crew="crew")
        up: sim.Output

        @sim.process
        def watch(self):
            yield sim.hold(2)
            sim.interrupt(next(iter(self.crew.holders())), sim.INTERRUPTED)
            yield self.lathe.until_up()
            self.up = sim.now()

    assert run(Shop)["up"][0] == 3


WEARS = sim.breakdowns(clock="busy", time_to_failure=2.5, repair=2, crew="operator")


def works(machine):
    yield machine.work(1)


def works_held(machine):
    yield machine.acquire()
    yield machine.work(1)
    machine.release()


def waits_until_up(machine):
    yield machine.work(1, on_interrupt="restart")
    yield sim.hold(1)
    yield machine.until_up()


def cell(cls, declared, step, operators=1, is_busy=True):
    class Cell(sim.Model):
        operator: sim.Pool = operators
        machine: cls = declared

        @sim.process
        def parts(self):
            while True:
                yield self.operator.acquire()
                yield from step(self.machine)
                self.operator.release()

        @sim.process
        def elsewhere(self):
            while is_busy:
                yield sim.hold(1)

    return Cell


CELLS = [
    (sim.Resource, WEARS, works),
    (sim.Resource, WEARS, works_held),
    (sim.Resource, breaks(1.5, crew="operator"), waits_until_up),
    (sim.Resource, breaks(1.5, crew="operator", work="finish"), waits_until_up),
    (sim.Pool, sim.units(2, each=WEARS), works_held),
    (sim.Pool, sim.units(1, each=WEARS), works),
    (sim.Pool, breaks(1.5, base=sim.units(2), crew="operator"), works),
]


@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize("case", CELLS)
def test_an_operator_who_waits_for_his_own_repair_is_deadlocked(case, is_busy):
    report = str(failure(cell(*case, is_busy=is_busy), duration=50))
    assert "parts waits for machine" in report
    assert "repair waits for operator, held by parts" in report


@pytest.mark.parametrize(
    "operators",
    [2, sim.shifts({0: 1, 60: 2}), sim.shifts({0: 1, 60: 1}, handover=True), breaks(60, base=1)],
)
@pytest.mark.parametrize("case", CELLS)
def test_a_repair_that_will_get_a_crew_is_no_deadlock(case, operators):
    for duration in (2.75, 50):
        run(cell(*case, operators), duration=duration)


def test_one_sound_unit_is_enough():
    machines = sim.units(2, each=lambda unit: sim.shifts({0: 0, 60: 1}) if unit else WEARS)
    run(cell(sim.Pool, machines, works), duration=50)


@pytest.mark.parametrize("wait", [lambda lathe: lathe.acquire(), lambda lathe: lathe.until_up()])
def test_an_operator_who_has_been_called_away_before_is_not_deadlocked(wait):
    class Cell(sim.Model):
        operator: sim.Resource
        lathe: sim.Resource = breaks(1, crew="operator")

        def job(self):
            yield self.operator.acquire()
            yield sim.hold(2)
            while (yield wait(self.lathe)) != OK:
                pass

        @sim.process
        def foreman(self):
            job = sim.spawn(self.job())
            while True:
                yield sim.hold(4)
                sim.interrupt(job, sim.INTERRUPTED)

    run(Cell, duration=10)


@pytest.mark.parametrize("count", [1, 2])
def test_units_that_mend_each_other_are_deadlocked_once_all_are_down(count):
    class Fleet(sim.Model):
        robots: sim.Pool = sim.units(count, each=breaks(1, crew="robots"))

    assert "repair waits for robots" in str(failure(Fleet, duration=10))


def test_units_may_mend_each_other():
    class Fleet(sim.Model):
        robots: sim.Pool = sim.units(3, each=lambda n: breaks(1 + n // 2 * 20, 4, crew="robots"))

    for duration in (2, 6, 30):
        run(Fleet, duration=duration)


@pytest.mark.parametrize(("held", "working", "end"), [(None, 9, 5), (9, None, 5), (9, 1, 6)])
def test_held_work_has_its_own_priority(held, working, end):
    class Shop(sim.Model):
        lathe: sim.Resource
        done: sim.Output

        @sim.process
        def job(self):
            yield self.lathe.acquire(priority=held)
            yield self.lathe.work(5, priority=working)
            self.done = sim.now()

        @sim.process
        def rush(self):
            yield sim.hold(1)
            yield self.lathe.work(1, priority=5, preempt=True)

    assert run(Shop)["done"][0] == end


DAY = sim.shifts({0: 1, 8: 0}, period=24, preempt=True)
LOSSES = [
    (sim.Resource, DAY, 24),
    (sim.Pool, sim.units(1, each=DAY), 24),
    (sim.Resource, sim.shifts({0: 1, 8: 1}, handover=True, preempt=True), 8),
    (sim.Resource, breaks(8), 10),
    (sim.Resource, breaks(8, clock="busy"), 10),
    (sim.Resource, breaks(8, base=DAY), 24),
    (sim.Pool, sim.units(1, each=breaks(8, clock="busy")), 10),
    (sim.Pool, breaks(8, base=sim.units(1)), 10),
]


@pytest.mark.parametrize("jobs", [1, 40])
@pytest.mark.parametrize("then", ["release", "work", "hold"])
@pytest.mark.parametrize(("cls", "declared", "back"), LOSSES)
def test_held_work_that_ends_as_its_unit_goes_returns_first(cls, declared, back, then, jobs):
    seen = Notes()

    class Shop(sim.Model):
        lathe: cls = declared

        @sim.process(priority=(0, -1))
        def job(self):
            yield self.lathe.acquire()
            for _ in range(jobs):
                yield self.lathe.work(8 / jobs)
            seen.append((self.lathe.held(), round(sim.now(), 9)))
            if then == "release":
                self.lathe.release()
            signal = yield sim.hold(1) if then == "hold" else self.lathe.work(1)
            seen.append((signal, round(sim.now(), 9)))

    run(Shop)
    assert seen == [(1, 8), (PREEMPTED, 8) if then == "hold" else (OK, back + 1)]


def test_other_holders_are_evicted_at_that_instant_too():
    ends = Notes()

    class Shop(sim.Model):
        staff: sim.Pool = sim.shifts({0: 2, 8: 0}, period=24, preempt=True)

        @sim.process(copies=2)
        def job(self, number):
            yield self.staff.acquire()
            yield self.staff.work(8 + number, held=True)
            ends.append(sim.now())

    run(Shop)
    assert ends == [8, 25]


@pytest.mark.parametrize("work", ["interrupt", "finish"])
@pytest.mark.parametrize("clock", ["calendar", "busy", "uses"])
def test_what_has_no_life_fails_before_any_job(clock, work):
    class Shop(sim.Model):
        lathe: sim.Resource = breaks(0, clock=clock, work=work)
        done: sim.Output

        @sim.process
        def job(self):
            yield self.lathe.work(1)
            self.done = sim.now()

    assert run(Shop)["done"][0] == 3
