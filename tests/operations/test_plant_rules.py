"""Short scripts for request priorities, dispatching, batches, named units, handovers and wear."""

import enum
import pickle
from dataclasses import dataclass
from math import inf, isnan, nan
from operator import attrgetter, itemgetter

import pytest
from harness import Notes, failure, run
from pytest import approx
from stage import blamed, build, fails, marked, scenario

import cimba.sim as sim

OK, PREEMPTED = sim.SUCCESS, sim.PREEMPTED


def declared(cls, declaration, script, **window):
    """Run `script(entity)` on an entity that is so declared. It must reach its end."""
    ended = Notes()

    class Plant(sim.Model):
        crew: sim.Pool = 1
        entity: cls = declaration

        @sim.process
        def main(self):
            yield from script(self.entity)
            ended.append(True)

    experiment = run(Plant, **window)
    assert ended
    return experiment


def refusal(model):
    try:
        return failure(model)
    except TypeError as error:
        return str(error)


def after(delay, function, *arguments):
    def caller():
        yield sim.hold(delay)
        function(*arguments)

    sim.spawn(caller())


def worker(entity, duration, ends, **terms):
    ends.append(((yield entity.work(duration, **terms)), sim.now()))


@scenario
def test_a_requests_priority_ranks_its_place_and_its_holding_and_nothing_else(s):
    s.start("holder", lambda: s.resource.acquire(priority=(1, -5)), priority=9)
    yield sim.hold(1)
    low = s.start("low", lambda: s.resource.preempt(priority=(1, -6)), priority=9)
    yield sim.hold(1)
    sim.set_priority(low, 99)
    s.start("high", lambda: s.resource.preempt(priority=1), keep=1)
    yield sim.hold(3)
    assert s.seen() == [
        (0, "holder", OK),
        (2, "high", OK),
        (2, "holder", PREEMPTED),
        (3, "low", OK),
    ]
    assert sim.priority(low) == 99
    assert (yield s.resource.preempt(priority=1.5, timeout=0)) == OK


@scenario
def test_a_process_never_robs_itself(s):
    yield s.pool.acquire(5, priority=-1)
    assert (yield s.pool.preempt(1, priority=7, timeout=1)) == sim.TIMEOUT
    assert (yield s.pool.preempt(1, timeout=1)) == sim.TIMEOUT
    assert s.pool.held() == 5


def test_something_with_a_fractional_priority_runs_as_the_trial_ends():
    model, log = build(lambda s: [s.alarm.schedule(5, each, each) for each in (0.5, 0, (0, -1))])
    run(model, duration=5)
    assert log == [(5, 0.5)]


def test_a_key_may_be_swept_and_may_read_its_model():
    class Shop(sim.Model):
        rule: sim.Param = abs
        last: sim.State
        order: sim.State
        by_rule: sim.Resource = sim.dispatch(key="rule")
        nearest: sim.Resource = sim.dispatch(key=lambda self, job: abs(job - self.last))

        @sim.process(copies=4)
        def job(self, number):
            job = (5, 9, 1, 4)[number]
            yield self.by_rule.work(1, item=job)
            self.order = 10 * self.order + job
            yield sim.hold(10 - sim.now())
            with self.nearest:
                yield self.nearest.acquire(item=job)
                yield sim.hold(1)
                self.last, self.order = job, 10 * self.order + job

    assert run(Shop, rule=[abs, lambda job: -job])["order"].tolist() == [51495419, 59415419]


def test_interrupted_work_goes_before_any_key():
    def script(lathe):
        ends = []
        for length in (5, 1):
            sim.spawn(worker(lathe, length, ends, item=length))
        yield sim.hold(2)
        assert (lathe.line.items(), lathe.line.ages(), lathe.line.amount()) == ([1], [2], 1)
        lathe.fail()
        after(1, lathe.repair)
        assert (yield lathe.until_up(timeout=0.5)) == sim.TIMEOUT
        assert (yield lathe.until_up()) == OK and sim.now() == 3
        yield sim.hold(9)
        assert ends == [(OK, 6), (OK, 7)]

    declared(sim.Resource, sim.dispatch(key=float), script)


@scenario
def test_nobody_leaves_until_up_while_it_is_down_again(s):
    def breaker():
        yield s.resource.until_up()
        s.resource.fail()
        after(2, s.resource.repair)

    s.resource.fail()
    sim.spawn(breaker())
    s.start("second", s.resource.until_up)
    after(1, s.resource.repair)
    yield sim.hold(5)
    assert s.seen() == [(3, "second", OK)]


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


@dataclass
class Nurse:
    name: str
    skills: str
    rota: dict
    seen: int = 0


NURSES = [Nurse("Ada", "ab", {0: 1, 4: 0}), Nurse("Bo", "a", {0: 1}), Nurse("Cy", "b", {6: 1})]


def test_units_have_their_own_skills_shifts_and_statistics():
    class Ward(sim.Model):
        nurses: sim.Pool = sim.units(NURSES, each=lambda nurse: sim.shifts(nurse.rota))
        visits: list = []

        @sim.process(copies=3)
        def patient(self, number):
            yield self.nurses.acquire(where=lambda nurse: "bba"[number] in nurse.skills)
            nurse = self.nurses.unit()
            nurse.seen += 1
            self.visits.append((number, nurse.name, sim.now(), nurse.seen))
            yield self.nurses.work(5)
            self.nurses.release(unit=nurse)

        @sim.collect
        def measure(self):
            assert self.visits == [(0, "Ada", 0, 1), (2, "Bo", 0, 1), (1, "Cy", 6, 1)]
            assert [x.utilization() for x in self.nurses.members()] == [1, 5 / 12, 5 / 6]
            assert self.nurses.members()[0].overtime() == self.nurses.overtime() == 1
            assert self.nurses.utilization() == 14 / 22

    log = run(Ward, duration=12, replications=9, event_log=True).event_log(1)
    assert log["unit"][log["action"] == "acquire"].tolist() == ["0", "1", "2"]


def test_each_component_has_its_own_copies_of_declared_units():
    class Ward(sim.Component):
        nurses: sim.Pool = sim.units(NURSES)

        @sim.process
        def round(self, env):
            yield self.nurses.acquire()
            self.nurses.unit().seen += 1
            assert self.nurses.unit().seen == 1

    class Hospital(sim.Model):
        wards: list[Ward] = sim.count(2)

    run(Hospital, replications=9)


class Van:
    def __init__(self):
        self.km = 0


FLEET, CARTS = [Van(), Van()], [{"km": 0}]


class Depot(sim.Model):
    vans: sim.Pool = sim.units(FLEET)
    stock = CARTS
    carts: sim.Pool = sim.units("stock")
    km: sim.Output

    @sim.process
    def trip(self):
        yield self.vans.acquire(where=lambda van: van is FLEET[1])
        yield self.carts.acquire()
        self.vans.unit().km += 7
        self.carts.unit()["km"] += 1
        self.km = 10 * sum(van.km for van in FLEET) + CARTS[0]["km"]


@pytest.mark.parametrize("workers", [1, 2])
def test_units_that_the_code_reaches_through_a_global_are_not_copies(workers):
    assert run(Depot, replications=20, workers=workers)["km"].ravel().tolist() == [71] * 20
    edited = Depot()
    edited.vans = sim.units(FLEET[::-1])
    assert run(edited, replications=20, workers=workers)["km"].ravel().tolist() == [71] * 20
    loaded = pickle.loads(pickle.dumps(Depot().experiment(duration=None, replications=9)))
    assert loaded.run(workers) == 0
    assert loaded["km"].ravel().tolist() == [71] * 9
    assert [van.km for van in FLEET] == [0, 0]


def test_global_units_that_several_components_would_have_are_refused():
    class Yard(sim.Component):
        vans: sim.Pool = sim.units(FLEET)

        @sim.process
        def trip(self, env):
            yield self.vans.work(FLEET[0].km)

    class Firm(sim.Model):
        yards: list[Yard] = sim.count(2)

    assert "shared or copied" in refusal(Firm)


@pytest.mark.parametrize("fate", ["release", "hand over", "keep"])
def test_a_block_releases_the_very_units_that_it_took(fate):
    def cleaner():
        yield sim.hold(1)

    def script(beds):
        yield beds.acquire(2)
        with beds:
            yield beds.acquire()
            with beds:
                yield beds.acquire()
                if fate == "release":
                    beds.release(unit="a")
                else:
                    taker = sim.current() if fate == "keep" else sim.spawn(cleaner())
                    beds.hand_over(taker, unit="a")
            assert beds.units() == ["a", "b", "c"][fate != "keep" :]
        assert beds.units() == ["a", "b"][fate != "keep" :]

    declared(sim.Pool, sim.units(["a", "b", "c", "d"]), script)


def test_a_block_may_wait_in_vain_to_be_handed_units():
    class Ward(sim.Model):
        beds: sim.Pool = 1

        def cleaner(self):
            with self.beds:
                yield sim.suspend()

        @sim.process
        def patient(self):
            cleaner = sim.spawn(self.cleaner())
            yield self.beds.acquire()
            yield sim.hold(9)
            self.beds.hand_over(cleaner)

    run(Ward, duration=5)


@pytest.mark.parametrize("figure", ["utilization", "overtime", "capacity", "capacity_history"])
def test_numbered_units_have_no_duty_of_their_own_under_shifts(figure):
    def script(staff):
        (unit,) = staff.members()
        yield staff.work(10)
        assert unit.history().mean() == 1
        with pytest.raises(sim.SimulationError, match="which units are on duty"):
            getattr(unit, figure)()

    declared(sim.Pool, sim.shifts({0: 1, 8: 0}, period=24, handover=True), script)


@pytest.mark.parametrize("event_log", [False, True])
def test_an_event_log_does_not_change_the_numbers_of_units(event_log):
    def script(docks):
        ships = [sim.spawn(worker(docks, stay, [])) for stay in (1, 10)]
        yield sim.hold(2)
        with pytest.raises(sim.SimulationError, match="before they had numbers"):
            yield docks.acquire(where=lambda number: number == 0)
        assert docks.units(ships[1]) == [0]
        yield docks.acquire()
        assert docks.unit() == 1

    experiment = declared(sim.Pool, 2, script, event_log=event_log)
    if event_log:
        log = experiment.event_log(0)
        assert log["unit"][log["action"] == "acquire"].tolist() == ["1", "0", "1"]


def test_a_pool_is_down_while_all_its_units_on_duty_are():
    def script(saws):
        first, second = saws.members()
        first.fail()
        assert not saws.is_down()
        second.set_capacity(0)
        assert saws.is_down()
        after(1, second.set_capacity, 1)
        yield saws.until_up()
        assert (sim.now(), saws.is_down()) == (1, False)
        yield sim.hold(2)
        assert saws.is_down()
        yield saws.until_up()
        assert (sim.now(), saws.available()) == (5, 1)

    each = [sim.shifts({0: 1}), sim.breakdowns(time_to_failure=2, repair=3)]
    declared(sim.Pool, sim.units(2, each=each), script)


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


@pytest.mark.parametrize("wrap", [sim.Pool, lambda declaration: declaration])
def test_a_declaration_needs_an_annotated_field(wrap):
    class Plant(sim.Model):
        def __init__(self):
            self.crew = wrap(sim.units(2))

        @sim.process
        def main(self):
            yield self.crew.acquire()

    assert "annotated field" in refusal(Plant)


def test_preemption_robs_only_for_units_that_suit():
    def script(vans):
        ends = []
        for priority in (-3, -2, -1):
            sim.spawn(worker(vans, 9, ends), priority=priority)
        yield sim.hold(1)
        assert (yield vans.preempt(where=lambda van: van != "small")) == OK
        assert vans.unit() == "long"  # the lowest priority has the small one
        yield sim.hold(2)
        vans.release()
        yield sim.hold(20)
        assert ends == [(OK, 9), (OK, 9), (OK, 11)]

    declared(sim.Pool, sim.units(["large", "long", "small"]), script)


@scenario
def test_a_plain_pools_units_have_numbers(s):
    first = s.start("first", s.pool.acquire, 2, keep=1)
    yield sim.hold(0)
    yield s.pool.acquire()
    assert (s.pool.units(first), s.pool.unit()) == ([0, 1], 2)
    yield sim.hold(2)
    yield s.pool.acquire(2, key=lambda number: -number)
    s.pool.release(unit=2)
    assert s.pool.units() == [4, 3]
    assert [each.utilization() for each in s.pool.members()] == [0.5, 0.5, 1, 0, 0]


@pytest.mark.parametrize(
    ("options", "finishes", "overtime"),
    [
        ({}, [5, 10], 0),
        ({"handover": True}, [5, 9], 2),
        ({"handover": True, "preempt": True}, [5, 10], 0),
    ],
)
def test_a_fresh_crew_starts_on_time(options, finishes, overtime):
    def script(desk):
        ends = []
        for _ in range(2):
            sim.spawn(worker(desk, 5, ends))
        yield sim.hold(11)
        assert ([time for _, time in ends], desk.overtime()) == (finishes, overtime)
        assert desk.utilization() == approx((10 - overtime) / 11)

    for cls in (sim.Pool, sim.Resource):
        declared(cls, sim.shifts({0: 1}, period=4, **options), script)


@scenario
def test_a_unit_changes_hands_without_coming_free(s):
    def cleaner():
        s.note("cleans", s.pool.units())
        yield sim.hold(2)
        s.pool.release()

    with s.pool:
        yield s.pool.acquire(5)
        s.start("next", s.pool.acquire, 5)
        yield sim.hold(1)
        s.pool.hand_over(sim.spawn(cleaner()), unit=3)
    yield sim.hold(5)
    assert s.seen() == [(1, "cleans", [3]), (3, "next", OK)]


@scenario
def test_one_who_is_evicted_before_it_starts_hears_of_it(s):
    yield s.resource.acquire()
    s.resource.hand_over(s.start("heir", sim.hold, 5))
    s.resource.fail()
    yield sim.hold(1)
    assert s.seen() == [(0, "heir", PREEMPTED)]


@pytest.mark.parametrize(
    ("clock", "life", "first", "ends"),
    [
        ("busy", 2.5, None, [2, 15, 28, 41, 44]),
        ("busy", 4, 2, [2, 14, 17, 29, 32]),  # it is worn out just as a job ends
        ("uses", 2, None, [2, 5, 17, 20, 32]),
    ],
)
def test_wear(clock, life, first, ends):
    def script(lathe):
        for end in ends:
            yield lathe.work(2)
            assert sim.now() == end
            yield sim.hold(1)

    worn = {"clock": clock, "time_to_failure": life, "repair": 10, "first": first}
    declared(sim.Resource, sim.breakdowns(**worn), script)
    declared(sim.Pool, sim.units(1, each=sim.breakdowns(**worn)), script)


def test_clocks_run_side_by_side_and_a_job_that_a_failure_meets_at_its_end_is_a_use():
    def script(lathe):
        for end in (2, 5, 14):
            yield lathe.work(2)
            assert sim.now() == end
        assert lathe.availability() == approx(1 - 8 / 14)

    calendar = sim.breakdowns(time_to_failure=99, first=2, repair=1)
    declared(
        sim.Resource, sim.breakdowns(calendar, clock="uses", time_to_failure=2, repair=7), script
    )


def test_work_on_a_held_unit_gets_that_unit_back_first():
    def script(vans):
        ends = []
        yield vans.acquire(key=lambda number: -number)
        sim.spawn(worker(vans, 1, ends, where=bool))
        after(1, vans.member(1).fail)
        after(4, vans.member(1).repair)
        assert (yield vans.work(2)) == OK
        assert (sim.now(), vans.units(), ends, vans.line.waits().count()) == (5, [1], [], 2)

    declared(sim.Pool, sim.units(2), script)


def test_repairs_wait_for_their_crew_and_keep_no_trial_going():
    class Shop(sim.Model):
        fitter: sim.Resource = sim.shifts({0: 1, 3: 0, 5: 1}, preempt=True)
        lathe: sim.Resource = sim.breakdowns(time_to_failure=1, repair=4, crew="fitter")
        mill: sim.Resource = sim.breakdowns(time_to_failure=2, repair=9, crew="fitter")
        ended: sim.Output

        @sim.process
        def job(self):
            yield sim.hold(1.5)
            yield self.lathe.until_up()
            assert sim.now() == 7

        @sim.collect
        def measure(self):
            self.ended = sim.now()

    assert run(Shop)["ended"][0] == 7


def test_bodies_without_yield():
    class Plant(sim.Model):
        bench: sim.Resource = sim.breakdowns(clock="uses", time_to_failure=1, repair=3)
        inbox: sim.Store
        beds: sim.Pool = sim.units("ward")
        ward: tuple = ("north", "south")
        notes: sim.Store

        @sim.process
        def main(self):
            sim.spawn(self.supplier(), name="van 7", priority=0.5)
            batch = self.inbox.take_batch(2, key=lambda item: -item)
            self.bench.work(1, priority=(1, 2))
            self.bench.until_up()
            self.beds.acquire(where=lambda bed: bed != "north")
            store, item = sim.take_any([self.notes, self.inbox])
            assert (batch, self.beds.unit(), item, sim.now()) == ([1, 0], "south", 2, 6)
            assert store is self.inbox

        def supplier(self):
            for item in range(3):
                sim.hold(1)
                self.inbox.put(item)

    assert {*run(Plant, event_log=True).event_log()["process"]} == {"main", "van 7", ""}


def test_a_status_keeps_to_the_window():
    State = enum.Enum("State", "ON OFF")

    class Lamp(sim.Model):
        state: sim.Status
        unset: sim.Status

        @sim.process
        def switch(self):
            assert isnan(self.state.set("early") or self.state.share("early"))
            for label in (*range(9), State.ON, "".join(["o", "ff"]), State.ON, "off", "late"):
                self.state.set(label)
                yield sim.hold(1)

        @sim.collect
        def measure(self):
            shares = {label: share for label, share in self.state.shares().items() if share}
            assert shares == approx({8: 0.125, State.ON: 0.5, "off": 0.375})
            assert (self.state.label(), self.state.share("never")) == ("late", 0)
            assert self.unset.shares() == {None: 1}

    run(Lamp, warmup=8.5, duration=4, cooldown=3)


def put_later(s, *items):
    for item in items:
        after(1, s.store.put, item)


def key_that_raises_later(s):
    put_later(s, 1)
    yield s.store.take(key=attrgetter("due"))  # here


def keys_that_cannot_be_compared(s):
    put_later(s, 1, "a")
    yield s.store.take_batch(2, key=lambda item: item)  # here


def key_that_is_nan(s):
    yield s.pool.acquire(key=lambda unit: (0, nan))  # here


def error_that_is_caught(s):
    try:
        yield s.pool.acquire(where=lambda unit: unit.skill)  # here
    except AttributeError:
        yield sim.hold(1)


def key_that_changes_the_model(s):
    yield s.store.put(1)
    yield s.store.take(key=lambda item: s.store.put(item))  # here


def change_of_mind(s):
    s.start("other", lambda: s.pool.work(5, key=lambda unit: -unit))
    yield s.pool.acquire(where=lambda unit: sim.now() > 1)  # here


def late_statistics(s):
    yield s.pool.work(1)
    s.pool.members()  # here


def heir_in_line(s):
    yield s.resource.acquire()
    heir = s.start("heir", s.resource.acquire)
    yield sim.hold(1)
    s.resource.hand_over(heir)  # here


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (key_that_raises_later, "no attribute 'due'"),
        (keys_that_cannot_be_compared, "not supported between"),
        (key_that_is_nan, "NaN cannot be ranked"),
        (error_that_is_caught, "no attribute 'skill'"),
        (key_that_changes_the_model, "not wait or change"),
        (change_of_mind, "pool's recheck()"),
        (late_statistics, "statistics are unknown"),
        (heir_in_line, "waits in its line"),
        (lambda s: s.resource.hand_over(sim.current()), "hands over 1 of resource, but holds 0"),
        (lambda s: s.pool.unit(), "holds none of pool"),
        (lambda s: s.pool.release(unit=1), "does not hold unit 1"),
        (lambda s: s.pool.member(5), "5 is not a unit"),
        (lambda s: s.pool.member(0).fail(), "sim.units"),
        (lambda s: s.pool.work(1, held=True), "needs 1 of pool"),
        (lambda s: s.pool.acquire(where="nurse"), "where= must be a function"),
        (lambda s: s.store.take_batch(3, 2), "least <= most"),
        (lambda s: s.shelf.take_batch(3), "capacity of 2, so 3"),
        (lambda s: s.tank.get(5, whole=True), "capacity of 4, so 5"),
        (lambda s: sim.take_any([s.queue]), "only a Store or a PQueue"),
        (lambda s: sim.spawn(s.main, name=3), "name must be a string"),
        (lambda s: sim.Status().set([]), "must be hashable"),
    ],
)
@pytest.mark.plain_only
def test_mistakes_fail_the_trial_at_the_users_line(script, words):
    traceback = fails(script)
    assert words in traceback
    assert blamed(traceback) == marked(script)


@scenario
def test_recheck_asks_again(s):
    s.start("late", s.pool.acquire, where=lambda unit: sim.now() > 1)
    after(2, s.pool.recheck)
    yield sim.hold(3)
    assert s.seen() == [(2, "late", OK)]


@pytest.mark.parametrize(
    ("cls", "declaration", "call", "words"),
    [
        (sim.Resource, sim.dispatch(key=abs), lambda x: x.acquire(), "needs an item="),
        (sim.Pool, sim.dispatch(2, key=abs), lambda x: sim.acquire_all([x]), "Acquire it first"),
        (sim.Pool, sim.units(2), lambda x: x.set_capacity(1), "units that are on duty"),
        (sim.Pool, sim.units(2), lambda x: x.acquire(3), "3 is too many"),
        (sim.Pool, sim.units(2, each=sim.shifts({0: 2})), id, "capacity is 0 or 1"),
        (sim.Pool, sim.units(2, each=sim.lifo()), id, "shifts and breakdowns of one unit"),
        (sim.Pool, sim.units(1, each=sim.shifts({0: 1}, handover=True)), id, "has no relief"),
        (sim.Store, 0, lambda x: x.take_batch(1, timeout=4), "never holds a batch"),
        (sim.Resource, sim.units(1), id, "need a Pool"),
        (sim.Store, sim.dispatch(key=abs), id, "need a Resource or a Pool"),
        (sim.Store, sim.overtaking(), id, "needs a Pool or a Queue"),
        (sim.Pool, sim.breakdowns(1, time_to_failure=1, repair=1, crew="crow"), id, "'crow'"),
    ],
)
@pytest.mark.plain_only
def test_declarations_that_are_misused(cls, declaration, call, words):
    class Plant(sim.Model):
        entity: cls = declaration

        @sim.process
        def main(self):
            yield call(self.entity)

    try:
        message = failure(Plant)
    except sim.ModelError as error:
        message = str(error)
    assert words in message


def test_a_request_that_others_may_pass_is_no_deadlock():
    class Yard(sim.Model):
        vans: sim.Pool = sim.overtaking(3)
        gate: sim.Resource

        @sim.process
        def first(self):
            yield self.vans.acquire()
            yield sim.hold(1)
            yield self.gate.acquire()

        @sim.process
        def large(self):
            yield self.vans.acquire(3)

        @sim.process
        def busy(self):
            yield self.vans.work(50, 2)

        @sim.process
        def small(self):
            yield self.gate.acquire()
            yield self.vans.acquire()

    assert len(run(Yard, duration=9).stalls(0)) == 3
