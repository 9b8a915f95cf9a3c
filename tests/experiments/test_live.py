"""A live trial goes exactly as it would in `exp.run()`, however it is stepped."""

import datetime
import math
import pickle
import random as standard
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from harness import SCALE, Notes, build_together, failure, free_garbage

import cimba
from cimba import inputs, random, sim

REPAIRS = random.stream("repairs")
PATIENCE = inputs.Empirical([0.5, 1.0, 2.5, 4.0, 7.0, 9.0])


def shortest(lengths):
    return lengths.index(min(lengths))


class Desk(sim.Component):
    clerk: sim.Resource
    served: sim.Counter


class Office(sim.Model):
    """It draws from every kind of generator, and waits in several ways."""

    rate: sim.Param = 1.0
    desks: list[Desk] = [Desk(), Desk()]
    stays: sim.Dataset
    lost: sim.State
    draws: sim.FloatState

    @sim.process
    def arrivals(self):
        for _ in range(40):
            yield sim.hold(random.exponential(1 / self.rate))
            sim.spawn(self.visitor())

    def choose(self):
        lengths = [len(desk.clerk.line) + desk.clerk.in_use() for desk in self.desks]
        return self.desks[(yield sim.decide(lengths, policy=shortest))]

    def visitor(self):
        arrived = sim.now()
        desk = yield from self.choose()
        with desk.clerk:
            if (yield desk.clerk.acquire(timeout=PATIENCE.sample())) != sim.SUCCESS:
                self.lost += 1
                return
            self.draws += standard.gauss() + np.random.normal() + REPAIRS.gamma(2.5)
            self.draws += random.stream(f"desk {self.lost % 3}").uniform() + standard.random()
            yield sim.hold(round(random.gamma(2, 0.8)))
        desk.served.add()
        self.stays.add(sim.now() - arrived)

    @sim.collect
    def figures(self):
        clerk = self.desks[0].clerk
        return {
            "stay": self.stays.mean(),
            "use": clerk.mean_in_use(),
            "line": clerk.line.mean_length(),
            "end": sim.now(),
        }


def draw_from_all():
    named = REPAIRS.uniform(), random.stream("desk 0").exponential(), PATIENCE.sample()
    return random.gamma(3), standard.gauss(), np.random.normal(), np.random.random(), *named


def seed_all(seed):
    random.seed(seed)
    standard.seed(seed)
    np.random.seed(seed)


def step(trial, until=None):
    if decision := trial.run(until):
        decision.answer(shortest(decision.observation))


def finish(trial):
    while not trial.has_ended:
        step(trial)
    return trial.results


WINDOWS = [
    {"duration": 30},
    {"duration": None},
    {"duration": None, "warmup": 5},
    {"duration": 20, "warmup": 5, "cooldown": 7, "start_time": -3},
]


@pytest.mark.parametrize("window", WINDOWS)
def test_trials_stepped_in_turns_equal_unstepped_ones(window):
    exp = Office().experiment(rate=[0.8, 2.0], replications=3, seed=4, **window)
    assert exp.run(1) == 0
    expected, rng = [exp.rerun(i) for i in range(6)], standard.Random(1)
    assert [each["stay"] for each in expected] == list(exp["stay"])
    for _ in range(3 * SCALE):
        live = [exp.start(i) for i in (0, 1, 2, 3, 4, 5, 0)]
        while going := [trial for trial in live if not trial.has_ended]:
            trial = rng.choice(going)
            untils = None, trial.now, math.ceil(trial.now), trial.now + rng.random()
            step(trial, rng.choice(untils))
            draw_from_all()
            trial.model.desks[0].clerk.mean_in_use(), trial.model.stays.count()
            if rng.random() < 0.01:
                seed_all(3)
        assert [trial.results for trial in live] == [*expected, expected[0]]


def test_the_callers_own_draws_are_undisturbed():
    exp = Office().experiment(duration=30, seed=1)
    seed_all(7)
    alone = [draw_from_all() for _ in range(21)]
    seed_all(7)
    among = [draw_from_all()]
    with exp.start() as trial:
        for _ in range(19):
            step(trial)
            among.append(draw_from_all())
    assert [*among, draw_from_all()] == alone


def test_experiments_run_while_trials_are_live():
    exp = Office().experiment(duration=30, replications=4, seed=2)
    trial = exp.start(1)
    step(trial, 10)
    stays = []
    for workers in (1, 2):
        assert exp.run(workers) == 0
        stays.append(list(exp["stay"]))
        step(trial)
    assert stays[0] == stays[1]
    assert finish(trial)["stay"] == stays[0][1]
    assert finish(pickle.loads(pickle.dumps(exp)).start(-1))["stay"] == stays[0][3]


def test_threads_may_step_trials():
    exp = Office().experiment(duration=30, replications=8, seed=3)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda i: finish(exp.start(i)), range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert found == [exp.rerun(i) for i in range(8)]


def test_a_trial_may_step_another():
    inner = Office().experiment(duration=30, seed=5)
    notes = Notes([inner])

    class Planner(sim.Model):
        own: sim.FloatState
        stay: sim.Output
        looks: sim.Param = 1

        @sim.process
        def plan(self):
            with notes[0].start() as trial:
                while self.looks and not trial.has_ended:
                    step(trial)
                self.stay = trial.results["stay"] if self.looks else 0
            yield sim.hold(1)
            self.own = sum(draw_from_all()) + sim.now()

    exp = Planner().experiment(duration=5, looks=[0, 1], seed=1, seeding="common")
    assert exp.run(1) == 0
    assert exp["own"][0] == exp["own"][1]
    assert exp["stay"][1] == inner.rerun(0)["stay"] == finish(exp.start(1))["stay"]


def test_traces_and_arrival_profiles_follow_their_own_trial():
    rush = sim.RateProfile({"08:00": 1.0, "09:00": 0.1})

    class Replay(sim.Model):
        sizes: sim.Trace
        total: sim.FloatState

        @sim.process
        def arrive(self):
            for size in self.sizes:
                yield sim.hold(rush.gap())
                self.total += size * sim.now() + PATIENCE.sample()

    starts = [datetime.datetime(2030, 1, 7, hour) for hour in (8, 9)]
    given = {"sizes": lambda rng: rng.random(200), "duration": 90, "time_unit": "min", "seed": 1}
    experiments = [Replay().experiment(start_time=start, **given) for start in starts]
    live = [each.start() for each in experiments]
    for until in range(91):
        for trial in live:
            trial.run(until)
    assert [trial.results for trial in live] == [each.rerun(0) for each in experiments]


def test_a_seed_takes_the_place_of_the_trials():
    exp = Office().experiment(duration=30, replications=2, seed=6)
    assert finish(exp.start(0, seed=exp["seed"][1])) == exp.rerun(1)
    for seed, error in ((-1, ValueError), (2**64, ValueError), (1.5, TypeError)):
        with pytest.raises(error, match="seed must be"):
            exp.start(seed=seed)
    with pytest.raises(IndexError, match="none is number 2"):
        exp.start(2)
    with pytest.raises(TypeError, match=r"start\(\) is for a sim.Model"):
        cimba.experiment(lambda seed: {}).start()


class Ticker(sim.Model):
    ticks: sim.State
    till: sim.Resource
    said: list = []

    @sim.process
    def tick(self):
        yield self.till.acquire()
        try:
            while True:
                yield sim.hold(10)
                self.ticks += 1
        finally:
            self.said.append("stopped")


def test_until_leaves_out_what_is_due_then():
    trial = Ticker().experiment(duration=45).start()
    seen = []
    for until in (0, 10, 10, 10.5, 44, 45, 99):
        assert trial.run(until) is None
        seen.append((trial.now, trial.model.ticks, trial.has_ended))
    assert seen == [
        *[(0, 0, False), (10, 0, False), (10, 0, False), (10.5, 1, False), (44, 4, False)],
        *[(45, 4, True), (45, 4, True)],
    ]
    assert trial.results == {"ticks": 4}
    assert (trial.model.till.in_use(), trial.model.said) == (1, [])
    trial.close()
    assert (trial.results, trial.model.said) == ({"ticks": 4}, ["stopped"])


def test_until_may_be_a_timedelta_or_a_date():
    monday = datetime.datetime(2030, 1, 7, 8)

    class Dated(sim.Model):
        @sim.process
        def ask(self):
            yield sim.hold(datetime.timedelta(days=2))
            yield sim.decide(sim.date())

    trial = Dated().experiment(duration=9999, start_time=monday, time_unit="min").start()
    other = Dated().experiment(duration=9999, start_time=monday, time_unit="h").start()
    for until, minutes in [
        (datetime.timedelta(hours=1), 60),
        (np.timedelta64(2, "h"), 120),
        (datetime.datetime(2030, 1, 7, 11), 180),
        (datetime.date(2030, 1, 8), 960),
    ]:
        trial.run(until), other.run(until)
        assert (trial.now, other.now) == (minutes, minutes / 60)
    assert trial.run().observation == other.run().observation == datetime.datetime(2030, 1, 9, 8)


@pytest.mark.parametrize(
    ("until", "error", "words"),
    [
        (4, ValueError, "has passed"),
        (math.nan, ValueError, "until must be finite"),
        ("noon", TypeError, "until must be a number"),
        (datetime.timedelta(1), TypeError, "time_unit"),
        (datetime.date(2030, 1, 1), TypeError, "start_time"),
    ],
)
def test_a_bad_until_costs_nothing(until, error, words):
    trial = Ticker().experiment(duration=45).start()
    trial.run(5)
    with pytest.raises(error, match=words):
        trial.run(until)
    trial.run(math.inf)
    assert trial.results == {"ticks": 4}


def test_polling_is_not_taken_for_fruitless_waiting():
    class Early(sim.Model):
        door: sim.Pool = sim.shifts([(0, 0), (2, 1)])

        @sim.process
        def wait(self):
            yield self.door.acquire()

    trial = Early().experiment(duration=None).start()
    for i in range(110_000):
        trial.run(i / 110_000)
    trial.run()
    assert trial.now == 2


class Asker(sim.Model):
    heard: list = []

    @sim.process(copies=2)
    def ask(self, number):
        for turn in range(2):
            self.heard.append((number, self.twice(turn)))
            sim.hold(1)

    def twice(self, turn):
        return sim.decide(turn), sim.decide()


@cache
def build_both():
    build_together(model().experiment(duration=30) for model in (Asker, Office))


@pytest.mark.parametrize("compile", [False, True], ids=["plain", "compiled"])
def test_a_body_without_yield_gets_any_answer_before_others_run(compile):
    if compile:
        build_both()
    answers = [None, 0, -1, 2.5, "a", [1], 2**70, (x for x in ())]
    trial, asked = Asker().experiment(duration=None).start(compile=compile), []
    for answer in answers:
        decision = trial.run()
        assert trial.decision is decision
        asked.append((decision.time, decision.observation))
        decision.answer(answer)
    assert trial.run() is trial.decision is None
    assert asked == [(0, 0), (0, None)] * 2 + [(1, 1), (1, None)] * 2
    assert trial.model.heard == [(i % 2, tuple(answers[2 * i : 2 * i + 2])) for i in range(4)]


def test_compiled_trials_equal_plain_ones():
    build_both()
    exp = Office().experiment(duration=30, replications=2, seed=8)
    live = [exp.start(i, compile=True) for i in (0, 1)]
    while not all(trial.has_ended for trial in live):
        for trial in live:
            step(trial, trial.now + 0.7)
    assert [trial.results for trial in live] == [exp.rerun(0), exp.rerun(1, compile=True)]


def test_a_decision_takes_one_answer():
    trial = Asker().experiment(duration=None).start()
    decision = trial.run()
    with pytest.raises(RuntimeError, match=r"decision\.answer"):
        trial.run()
    with pytest.raises(RuntimeError, match="no results, since it is paused"):
        _ = trial.results
    decision.answer(1)
    with pytest.raises(RuntimeError, match="answered already"):
        decision.answer(2)
    decision = trial.run()
    trial.close()
    with pytest.raises(RuntimeError, match="closed"):
        decision.answer(2)
    with pytest.raises(RuntimeError, match="is closed"):
        trial.run()
    with pytest.raises(TypeError, match="cannot be copied"):
        pickle.dumps(trial)


def model_of(body):
    model = sim.Model()
    model.process(body)
    return model


def test_a_decision_needs_somebody_to_answer():
    def ask(model):
        try:
            yield sim.decide(1)
        except sim.SimulationError:
            yield sim.hold(1)

    report = failure(model_of(ask))
    assert "nobody to answer" in report
    assert f"line {ask.__code__.co_firstlineno + 2}" in report


def test_policies_can_be_swept():
    class Chooser(sim.Model):
        rule: sim.Param
        chosen: sim.Output

        @sim.process
        def ask(self):
            self.chosen = yield sim.decide([3, 9, 4], policy=self.rule)

    exp = Chooser().experiment(duration=1, rule=[min, max, len])
    assert exp.run(2) == 0
    assert list(exp["chosen"]) == [3, 9, 3]


def test_a_policy_cannot_wait():
    def waits(model):
        yield sim.decide(1, policy=sim.hold)

    assert "only a process can" in failure(model_of(waits))


def test_a_trial_that_is_ending_asks_nothing():
    def ask(model):
        sim.end_trial()
        yield sim.decide()

    trial = model_of(ask).experiment(duration=5).start()
    assert (trial.run(), trial.has_ended, trial.now) == (None, True, 0)


def forgets(model):
    sim.decide()
    yield sim.hold(1)


def drops_a_helper(model):
    yield sim.decide()
    forgets(model)
    yield sim.hold(1)


def divides(model):
    yield sim.hold(2)
    yield sim.hold(1 / (yield sim.decide()))


def names_no_function(model):
    yield sim.decide(policy=0)


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (forgets, sim.SimulationError, r"decide\(\) has to wait, but its result was not yielded"),
        (drops_a_helper, sim.SimulationError, "yield from"),
        (divides, ZeroDivisionError, "at time 2 of trial 0"),
        (names_no_function, TypeError, "policy must be a function"),
    ],
)
def test_errors_reach_the_caller(body, error, words):
    exp = Office().experiment(duration=30, seed=1)
    bystander, trial = exp.start(), model_of(body).experiment(duration=5).start()
    step(bystander)

    def play():
        while decision := trial.run():
            decision.answer(0)

    with pytest.raises(error, match=words):
        play()
    with pytest.raises(RuntimeError, match="has failed"):
        trial.run()
    trial.close()
    assert finish(bystander) == exp.rerun(0)


def test_errors_at_the_start_the_end_and_the_close_reach_the_caller():
    class Frail(sim.Model):
        fails: sim.Param = "never"

        def __init__(self):
            self.check("start" if self.seed else "")

        def check(self, stage):
            if stage == self.fails:
                raise KeyError(stage)

        @sim.process
        def wait(self):
            try:
                yield sim.hold(9)
            finally:
                self.check("close")

        @sim.collect
        def end(self):
            self.check("end")

    exp = Frail().experiment(duration=1, fails=["start", "end", "close"], seed=1)
    for _ in range(4):  # the later ones come from a mould
        with pytest.raises(KeyError, match="start"):
            exp.start(0)
        with pytest.raises(KeyError, match="end"):
            exp.start(1).run()
        trial = exp.start(2)
        trial.run()
        with pytest.raises(KeyError, match="close"):
            trial.close()


def test_the_model_acts_only_while_it_runs():
    trial = Ticker().experiment(duration=45).start()
    trial.run(5)
    for act in (sim.now, trial.model.till.release, trial.model.till.acquire):
        with pytest.raises(sim.SimulationError, match="no trial is running"):
            act()
    trial.model.ticks = 100
    trial.run()
    assert trial.results == {"ticks": 104}


def test_a_trial_cannot_run_or_close_itself():
    def obey(model):
        (yield sim.decide())()

    for name in ("run", "close"):
        trial = model_of(obey).experiment(duration=5).start()
        trial.run().answer(getattr(trial, name))
        with pytest.raises(RuntimeError, match=r"is running|while it runs"):
            trial.run()


def test_components_that_processes_make_join_their_own_trial():
    class Branches(sim.Model):
        desks: list = []

        @sim.process
        def grow(self):
            while (yield sim.decide()):
                self.desks.append(Desk())
                self.desks[-1].served.add(len(self.desks))

    exp = Branches().experiment(duration=1)
    for _ in range(3):
        first, second = exp.start(), exp.start()
        for trial, choice in [(first, 1), (second, 1), (first, 1), (first, 0), (second, 0)]:
            trial.run().answer(choice)
            Desk()
        first.run(), second.run()
        assert first.results["desks__served"] == (1, 2)
        assert second.results["desks__served"] == (1,)


@pytest.mark.parametrize("ending", ["closed", "dropped", "ended", "failed"])
def test_nothing_is_left_of_a_trial(ending):
    exp = Office().experiment(duration=8, seed=1)

    def episode():
        trial = exp.start()
        step(trial), step(trial)
        if ending == "closed":
            trial.close()
        elif ending == "ended":
            finish(trial)
        elif ending == "failed":
            trial.run().answer(99)
            with pytest.raises(IndexError):
                trial.run()
        return weakref.ref(trial)

    counts = []
    for _ in range(3):
        trials = [episode() for _ in range(200)]
        free_garbage()
        assert not any(each() for each in trials)
        counts.append(sys.getallocatedblocks())
    assert counts[2] - counts[1] < 100


def test_a_trial_may_be_dropped_in_another_or_in_a_thread():
    exp = Office().experiment(duration=30, seed=1)
    spares = Notes(exp.start() for _ in range(3))
    for each in spares:
        step(each), step(each)
    del each

    def drop(model):
        before = sim.current()
        spares.pop()
        assert sim.current() is before
        yield sim.hold(1)

    assert model_of(drop).experiment(duration=2).run() == 0
    thread = threading.Thread(target=spares.pop)
    thread.start()
    thread.join()
    assert finish(spares[0]) == exp.rerun(0)
