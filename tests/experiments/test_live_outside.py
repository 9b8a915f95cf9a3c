"""Each live trial has its own changes to the outside state, and the caller's changes stand."""

import functools
import itertools
import random as standard

import numpy as np
import pytest
from harness import Notes

from cimba import sim
from cimba._model.ambient import ambient

COUNT = 0
STEP = 1
LOG = []
TOTALS = {"all": 0}
SMALL = np.zeros(3)
LARGE = np.zeros(100_000)
TICKETS = itertools.count(1)
RNG, OWN, LEGACY = np.random.default_rng(1), standard.Random(1), np.random.RandomState(1)


class Job:
    made = 0
    size = 1


@functools.lru_cache(maxsize=4)
def square(x):
    return x * x


class Meddler(sim.Model):
    total: sim.FloatState

    @sim.process
    def meddle(self):
        global COUNT
        while True:
            COUNT += STEP
            Job.made += Job.size
            Job.latest = getattr(Job, "latest", 0) + 1
            LOG.append(RNG.random() + OWN.gauss() + LEGACY.normal())
            TOTALS["all"] += next(TICKETS)
            SMALL[1] += square(COUNT)
            self.total += COUNT + Job.made + Job.latest + sum(LOG) + TOTALS["all"] + SMALL.sum()
            yield sim.hold(1)


def assert_untouched():
    assert (COUNT, Job.made, LOG, TOTALS, SMALL.sum()) == (0, 0, [], {"all": 0}, 0)
    assert (repr(TICKETS), hasattr(Job, "latest")) == ("count(1)", False)


def test_trials_do_not_see_each_others_changes(capsys):
    exp = Meddler().experiment(duration=8, replications=3, seed=1)
    assert exp.run(1) == 0
    expected, rng = list(exp["total"]), standard.Random(2)
    live = [exp.start(0)]
    live[0].run(2)
    live += [exp.start(1), exp.start(2)]
    while going := [trial for trial in live if not trial.has_ended]:
        trial = rng.choice(going)
        trial.run(trial.now + 1)
        assert trial.has_ended or len(LOG) == trial.now
        RNG.random(), OWN.gauss(), LEGACY.normal()
        if rng.random() < 0.3:
            assert exp.run(1) == 0
            assert list(exp["total"]) == expected
    assert [trial.results["total"] for trial in live] == expected
    assert_untouched()
    assert capsys.readouterr().err.count("A live trial changed COUNT, Job.latest, Job.made") == 1


def test_the_callers_generators_go_on_as_if_alone():
    def draws(between):
        RNG.bit_generator.state = np.random.default_rng(5).bit_generator.state
        OWN.seed(5), LEGACY.seed(5)
        return [(RNG.random(), OWN.gauss(), LEGACY.normal(), between(i)) for i in range(5)]

    with Meddler().experiment(duration=8).start() as trial:
        assert draws(trial.run) == draws(lambda _: None)
    assert_untouched()


def test_what_the_caller_changes_is_seen_and_stays(monkeypatch):
    exp = Meddler().experiment(duration=8, seed=1)
    with exp.start() as trial:
        trial.run(2)
        monkeypatch.setitem(globals(), "STEP", 10)
        monkeypatch.setattr(Job, "size", 100)
        trial.run(3)
        assert (COUNT, Job.made) == (12, 102)
    assert (STEP, Job.size) == (10, 100)
    assert_untouched()
    with exp.start() as trial:
        trial.run(1)
        assert (COUNT, Job.made) == (10, 100)


def test_a_new_experiment_does_not_take_its_defaults_from_a_live_trial():
    class Growing(sim.Model):
        size: sim.Param = 1
        seen: sim.Output

        @sim.process
        def grow(self):
            self.seen = self.size
            Growing.size = 2
            yield sim.hold(1)

    model = Growing()
    with model.experiment(duration=2).start() as trial:
        trial.run(1)
        assert model.experiment(duration=2).rerun(0)["seen"] == 1


class Scribbler(sim.Model):
    at: sim.Param = 0
    seen: sim.Output

    @sim.process
    def scribble(self):
        yield sim.hold(self.at)
        LARGE[7] += 1
        self.seen = LARGE[7]


def test_large_data_is_put_back_too():
    exp = Scribbler().experiment(duration=20, at=[0, 10])
    for index in (0, 0, 1, 1):
        trial = exp.start(index)
        for until in range(1, 21):
            trial.run(until)
        assert (trial.results["seen"], LARGE[7]) == (1, 0)


def test_a_late_change_to_large_data_is_put_back_and_the_callers_stands():
    trial = Scribbler().experiment(duration=20, at=10).start()
    for until in range(1, 21):
        trial.run(until)
        LARGE[8] += until == 6
    assert (trial.results["seen"], LARGE[7], LARGE[8]) == (1, 0, 1)
    LARGE[8] = 0


def test_a_small_variable_among_many_is_put_back():
    shelves, marks = [[] for _ in range(300)], [0] * 5

    def mark(model):
        yield sim.hold(10)
        marks[0] += len(shelves)

    model = sim.Model()
    model.process(mark)
    trial = model.experiment(duration=20).start()
    for until in range(1, 20):
        trial.run(until)
    assert marks[0] == 300
    trial.close()
    assert marks[0] == 0


def test_ctrl_c_while_the_generators_are_swapped_leaves_no_trial_in_force():
    class Touchy(standard.Random):
        def __getstate__(self):
            if presses and presses.pop():
                raise KeyboardInterrupt
            return super().__getstate__()

    def draw(model):
        yield sim.hold(rng.random())

    rng, presses, model = Touchy(), Notes(), sim.Model()
    model.process(draw)
    for timing in ([True], [True, False]):
        with model.experiment(duration=2).start() as trial:
            before = standard.getstate()
            presses += timing
            with pytest.raises(KeyboardInterrupt):
                trial.run()
            assert standard.getstate() == before
            assert ambient.construction is None


def test_what_cannot_be_put_back_is_refused():
    numbers = (x for x in range(9))

    @functools.cache
    def generator():
        return np.random.default_rng()

    def advances(model):
        yield sim.hold(next(numbers))

    def caches(model):
        yield sim.hold(generator().random())

    for body, words in [(advances, "cannot be put back"), (caches, "no seed reaches")]:
        model = sim.Model()
        model.process(body)
        with pytest.raises(sim.ModelError, match=words):
            model.experiment(duration=1).start().run()
