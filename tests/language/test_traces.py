"""Replaying recorded data."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from harness import failure, run

import cimba.sim as sim


class Replay(sim.Model):
    gaps: sim.Trace
    total: sim.Output
    ended: sim.Output

    @sim.process
    def replay(self):
        gaps = sim.Trace(self.gaps)
        assert (gaps.dtype, gaps.flags.writeable) == (np.float64, False)
        for gap in gaps:
            yield sim.hold(gap)
        self.total = sim.now()

    @sim.collect
    def measure(self):
        self.ended = sim.now()


@pytest.mark.parametrize(
    ("gaps", "totals"),
    [
        ([1, 2], [3, 3]),
        ([], [0, 0]),
        (np.arange(6)[::2], [6, 6]),
        (pd.Series([1.5, 2.0], index=[7, 3]), [3.5, 3.5]),
        ([[1], [2, 3]], [1, 5]),
        ([[], pd.Series([4])], [0, 4]),
        (np.array([[1, 2], [3, 4]]), [3, 7]),
        (lambda rng, index: [index, 1], [1, 2]),
    ],
)
def test_sources_of_data(gaps, totals):
    exp = run(Replay, gaps=gaps, replications=2, duration=50)
    assert exp["total"].tolist() == totals
    assert exp["ended"].tolist() == [50, 50]


@pytest.mark.parametrize("name", ["gaps", "shared"])
def test_a_function_draws_from_the_documented_generator(name):
    def draw(rng):
        return rng.random(1)

    if name != "gaps":
        draw.trace_rng_name = name
    exp = run(Replay, gaps=draw, replications=3)
    tag = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "little")
    expected = [np.random.default_rng([int(seed), tag]).random() for seed in exp["seed"]]
    assert exp["total"].tolist() == expected
    assert [sim.trace_rng(seed, name).random() for seed in exp["seed"]] == expected


def test_the_data_is_copied_and_left_writeable():
    gaps = np.ones(2)
    exp = Replay().experiment(duration=None, gaps=gaps)
    gaps[:] = 5
    assert (exp.run(), exp["total"][0]) == (0, 2)


@pytest.mark.parametrize(
    "gaps",
    [
        3,
        "12",
        ["1"],
        [1, None],
        [1j],
        {1, 2},
        [[1], [2], [3]],
        np.ones((2, 2, 2)),
        np.ma.array([1, 2], mask=[0, 1]),
        pd.Series(pd.to_timedelta([1], "s")),
    ],
)
def test_bad_data_is_refused_by_name(gaps):
    with pytest.raises((TypeError, ValueError), match="gaps"):
        Replay().experiment(duration=1, replications=2, gaps=gaps)


def test_a_function_that_returns_nothing_fails_its_trial():
    assert "the function for gaps" in failure(Replay, gaps=lambda rng: None)


def test_each_item_of_a_collection_has_its_own_data():
    class Source(sim.Component):
        gaps: sim.Trace
        first: sim.Output

        @sim.collect
        def measure(self, env):
            self.first = self.gaps[0]

    class Sources(sim.Model):
        sources: list[Source] = [Source(gaps=[1]), Source(gaps=[2])]

    assert run(Sources, sources__gaps={1: [5]})["sources__first"].tolist() == [[1, 5]]
    assert len(set(run(Sources, sources__gaps=lambda rng: rng.random(1))["sources__first"][0])) == 2
