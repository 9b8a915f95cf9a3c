"""compile_report() on models whose use of time is known."""

import copy
import heapq
import linecache
import logging
import multiprocessing
import os
import pickle
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Flag

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cimba.random as random
import cimba.sim as sim
from cimba._compile import sampling

SEEN = []


@pytest.fixture(autouse=True)
def short_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(sampling, "ENOUGH", 0.3)
    monkeypatch.setenv("CIMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CC", "no-such-compiler")
    yield
    assert not (tmp_path / "cache").exists()


def on(report, text):
    """The findings on the lines that have that text."""
    return [each for each in report if text in linecache.getline(each.filename, each.line)]


def share_of(findings):
    return sum(each.share for each in findings)


def spin(rounds):
    total = 0
    for number in range(rounds):
        total += number * 3 % 7


def test_shares_agree_with_a_clock():
    shares = np.full(5, 0.2)

    def seconds(work):
        started = time.process_time()
        for _ in range(2000):
            work()
        return time.process_time() - started

    class Mixed(sim.Model):
        @sim.process
        def work(self):
            while True:
                yield sim.hold(1.0)
                spin(300)
                np.random.choice(5, p=shares)  # it lets go of the GIL, which must not count

    own = min(seconds(lambda: spin(300)) for _ in range(3))
    library = min(seconds(lambda: np.random.choice(5, p=shares)) for _ in range(3))
    report = Mixed().compile_report()
    assert report.compilable == pytest.approx(own / (own + library), abs=0.2)
    assert report.compilable + share_of(on(report, "choice(")) > 0.9
    assert 0.9 < share_of(report) < 1.000001
    assert repr(report).startswith(f"Compiling can touch at most {report.compilable:.0%} of")


def test_the_costliest_line_comes_first():
    class Uneven(sim.Model):
        @sim.process
        def work(self):
            items = list(range(3000))
            while True:
                sim.hold(1.0)
                items.index(500)
                items.index(2500)

    report = Uneven().compile_report()
    assert report[0] in on(report, "index(2500)")
    assert share_of(on(report, "index(500)")) == pytest.approx(1 / 6, abs=0.1)
    assert pickle.loads(pickle.dumps(report)).summary == report.summary


ITEMS = list(range(3000))


def searches():
    is_there = 2500 in ITEMS
    return is_there


def computes(x):
    x = (x * 3 + 1) % 7 + (x * 5 + 2) % 11 + (x * 7 + 3) % 13 + (x * 9 + 4) % 17
    x = (x * 3 + 1) % 7 + (x * 5 + 2) % 11 + (x * 7 + 3) % 13 + (x * 9 + 4) % 17
    return x


@pytest.mark.parametrize(
    ("helper", "text", "verdict"),
    [
        (lambda: searches(), "2500 in ITEMS", "Python's own work"),
        (lambda: computes(1), "% 17", "Compiling helps"),
    ],
)
def test_a_line_without_a_call_keeps_its_own_time(helper, text, verdict):
    """Python takes no signal there, so the samples all fall on later lines."""

    class Later(sim.Model):
        @sim.process
        def work(self):
            while True:
                yield sim.hold(1.0)
                for _ in range(20):
                    helper()

    findings = on(Later().compile_report(), text)
    assert share_of(each for each in findings if verdict in each.reason) > 0.3


@dataclass(frozen=True)
class Place:
    x: float
    y: float


@dataclass(order=True)
class Entry:
    due: float
    number: int


class Skill(Flag):
    SALES, BILLING = 1, 2


@contextmanager
def guarded():
    yield


def test_each_piece_of_everyday_python_gets_its_verdict():
    class Everyday(sim.Model):
        @sim.process
        def work(self):
            heap, waits = [Entry(each, 0) for each in range(20)], [0.1, 0.7, 0.4]
            while True:
                yield sim.hold(1.0)
                for _ in range(20):
                    Place(1.0, 2.0)
                    entry = Entry(sim.now() + 20, 0)
                    heapq.heapreplace(heap, entry)
                    _ = entry == heap[0]
                    _ = Skill.SALES | Skill.BILLING
                    _ = f"{waits}"
                    with guarded():
                        pass
                statistics.pstdev(waits)

    report = Everyday().compile_report()
    for text, advice in {
        "Place(1.0": "Compiling helps",
        "entry = Entry": "Compiling helps",
        "heapreplace": "Compiling helps",
        "entry ==": "The __eq__ that dataclass writes",
        "Skill.SALES |": "a Flag's own code",
        "{waits}": "Formatting text",
        "with guarded": "try and finally",
        "pstdev": "exact fractions",
    }.items():
        assert any(advice in each.reason for each in on(report, text)), text
    assert report.compilable < 0.6


class Wasteful(sim.Model):
    def __init__(self):
        self.rng, self.place = np.random.default_rng(1), np.zeros(2)
        self.frame = pd.DataFrame({"wait": [0.0]})

    @sim.process
    def work(self):
        log = logging.Logger("wasteful")
        log.addHandler(logging.StreamHandler())
        while True:
            yield sim.hold(1.0)
            for _ in range(10):
                self.rng.choice(3, p=[0.2, 0.3, 0.5])
                copy.deepcopy({"route": [1, 2, [3]]})
                log.warning("late")
            for _ in range(100):
                np.random.exponential(2.0)
                print("late", 0.123)
            for _ in range(100):
                self.place = self.place * 0.5
            stats.gamma.rvs(3)
            stats.norm(1, 2)
            self.frame.loc[0, "wait"] = 1.0


def test_each_library_gets_its_own_advice():
    report = Wasteful().compile_report()
    for text, advice in {
        "rng.choice": "categorical",
        "deepcopy": "construct the new object",
        "log.warning": "sim.log_user",
        "random.exponential": "draw from cimba.random",
        "print(": "sim.log_user",
        "place * 0.5": "math module",
        "rvs": "from_scipy",
        "stats.norm": "from_scipy",
        "frame.loc": "sim.Table",
    }.items():
        assert advice in on(report, text)[0].reason
    assert report.compilable < 0.2
    assert {each.filename for each in report} == {__file__}


def test_a_long_calendar_is_the_engines_work():
    class Crowd(sim.Model):
        @sim.process(copies=20_000)
        def wait(self):
            pause = random.uniform(1.0, 2.0)
            while True:
                yield sim.hold(pause)

    waking = [each for each in Crowd().compile_report() if "fewer events" in each.reason]
    assert share_of(on(waking, "sim.hold(pause)")) > 0.2


def looks_at_itself():
    for _ in range(200):
        locals().get("_")


class Untidy(sim.Model):
    rate: sim.Param

    @sim.process
    def work(self):
        while True:
            yield sim.hold(1 / self.rate)
            looks_at_itself()


def reasons_in(report):
    return " ".join(each.reason for each in report if each.share > 0.1)


def test_it_says_what_stays_in_python():
    report = Untidy().compile_report(rate=[2.0, 0.0], duration=50, replications=3)
    assert "all of looks_at_itself() runs as Python, because it looks" in reasons_in(report)
    assert report.compilable < 0.1


def test_it_says_why_the_compiler_does_not_reach_a_function():
    def hidden():
        for each in range(300):
            _ = each * 2

    def neighbours():
        yield hidden()
        for each in range(300):
            yield each * 3

    @contextmanager
    def counted():
        for each in range(300):
            _ = each * 4
        yield

    class Apart(sim.Model):
        @sim.process
        def work(self):
            for _ in range(100):
                yield sim.hold(1.0)
                with counted():
                    list(neighbours())

        @sim.collect
        def measure(self):
            for each in range(30_000):
                _ = each * 5

    report = Apart().compile_report()
    for text, reason in {
        "each * 2": "no compiled code names hidden()",
        "each * 3": "have it return a list",
        "each * 4": "a decorator makes of counted()",
        "each * 5": "measure() is a collector",
    }.items():
        assert any(reason in each.reason for each in on(report, text)), text
    assert report.compilable < 0.2


@pytest.mark.parametrize(
    ("keywords", "cause"), [({}, "give rate=..."), ({"rate": 0.0}, "ZeroDivisionError")]
)
def test_without_a_trial_it_lists_what_stays_in_python(keywords, cause):
    report = Untidy().compile_report(**keywords)
    assert cause in report.summary and report.compilable is None
    assert list(report) == on(report, "locals()") and [each.share for each in report] == [None]
    assert f'File "{__file__}", line {report[0].line}: ' in repr(report)


def test_wrong_keywords_raise():
    with pytest.raises(TypeError, match="rat"):
        Untidy().compile_report(rate=1.0, rat=2.0)


def test_it_prints_nothing_and_changes_nothing(capfd, caplog, tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("kept")

    class Noisy(sim.Model):
        def __init__(self):
            print("made")
            logging.getLogger("noisy").error("made")
            SEEN.append("made")

        @sim.process
        def work(self):
            yield sim.hold(np.random.exponential())
            SEEN.append("ran")
            print("ran")
            os.write(2, b"ran")
            path.write_text("lost")

    model = Noisy()
    capfd.readouterr(), caplog.clear(), SEEN.clear()
    np.random.seed(3)
    assert model.compile_report().compilable is not None
    assert np.random.random() == np.random.RandomState(3).random()
    assert capfd.readouterr() == ("", "") and not caplog.records
    assert not SEEN and path.read_text() == "kept"


def for_ever():
    while True:
        spin(10)


@pytest.mark.parametrize(
    ("action", "summary"),
    [
        (for_ever, "at most"),
        (lambda: time.sleep(1000), "hardly run" if os.name == "posix" else "not be interrupted"),
        (lambda: sum(range(10**15)), "could not be interrupted"),
        (lambda: os._exit(3), "ended its process"),
    ],
)
def test_it_comes_back_whatever_the_model_does(action, summary, monkeypatch):
    if action is not for_ever and sampling.start_method() == "fork":  # else the child has its own
        monkeypatch.setattr(sampling, "LONGEST", 0.5)

    class Stuck(sim.Model):
        @sim.process
        def work(self):
            yield sim.hold(1.0)
            action()

    assert summary in Stuck().compile_report().summary
    assert not [each for each in multiprocessing.active_children() if "report" in each.name]


def test_in_a_new_interpreter(monkeypatch):
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda **_: "spawn")
    report = Untidy().compile_report(rate=1.0)
    assert report[0] in on(report, "locals()")
