"""Resamplers that piece a series together from the data's own values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from cimba._engine._arguments import finite_number, whole_number
from cimba._engine._series import Floats
from cimba.bootstrap._resampler import Resampler, series


def iid(data: ArrayLike, length: int) -> Resampler:
    """Make a resampler that picks `length` values of `data` one by one, with replacement.

    It keeps no order, so it is for independent data.
    """
    return Resampler("iid", in_random_blocks, series(data), checked_length(length), 1.0)


def moving_block(data: ArrayLike, length: int, block: int) -> Resampler:
    """Make a resampler that joins runs of `block` neighbouring values until it has `length`.

    Each run lies within the data. Raises ValueError if `block` is longer than the data.
    """
    values, block = _with_block(data, block)
    starts = len(values) - block + 1
    return Resampler("moving_block", _in_blocks, values, checked_length(length), block, starts)


def circular_block(data: ArrayLike, length: int, block: int) -> Resampler:
    """Make a resampler as `moving_block` does, but whose runs may wrap round the data's end.

    Every value is then equally likely.
    """
    values, block = _with_block(data, block)
    starts = len(values)
    return Resampler("circular_block", _in_blocks, values, checked_length(length), block, starts)


def stationary(data: ArrayLike, length: int, mean_block: float) -> Resampler:
    """Make a resampler that joins runs of neighbouring values until it has `length`.

    The runs wrap round the data's end, and their lengths are geometric with the mean `mean_block`,
    which is at least 1. It suits most autocorrelated data.

    ```python
    class Shop(sim.Model):
        demand: sim.Trace

        @sim.collect
        def measure(self):
            return {"days": len(self.demand)}


    sales = [12, 15, 14, 20, 26, 25, 13, 11, 16, 15, 22, 27, 24, 12]
    exp = Shop().experiment(demand=bootstrap.stationary(sales, 30, 7), duration=30)
    exp.run()
    assert exp["days"][0] == 30
    ```
    """
    details = series(data), checked_length(length), finite_number(mean_block, "mean_block", 1)
    return Resampler("stationary", in_random_blocks, *details)


def joint(
    panel: Mapping[str, ArrayLike], length: int, *, name: str, mean_block: float
) -> dict[str, Resampler]:
    """A `stationary` resampler for each series of a dict or DataFrame, all picking the same rows.

    That keeps their correlation. Give them as `experiment(**joint(...))`. They share the
    generator "joint:<name>", so two panels need different names to be independent.
    """
    if not hasattr(panel, "items"):
        raise TypeError(f"panel must be a dict of series or a DataFrame, not {panel!r:.80}")
    if not isinstance(name, str) or not name:
        raise TypeError(f"name must be some text, not {name!r}")
    columns = {key: series(each, what=f"the series {key!r}") for key, each in panel.items()}
    if len(set((sizes := {key: len(each) for key, each in columns.items()}).values())) != 1:
        raise ValueError(f"panel must have series of one length, not {sizes}")
    resamplers = {key: stationary(each, length, mean_block) for key, each in columns.items()}
    for each in resamplers.values():
        vars(each)["trace_rng_name"] = f"joint:{name}"
    return resamplers


def intermittent(data: ArrayLike, length: int, *, jitter: bool = False) -> Resampler:
    """For demand that is often zero. Whether there is any follows a Markov chain.

    Sizes are picked from the data's. `jitter` adds a normal variate whose variance is the size,
    unless that would leave none, so that new sizes occur.
    """
    values = series(data, 2)
    if (values < 0).any() or not values.any():
        raise ValueError("the data must have some demand, and none that is negative")
    # Read as a ring, so that the chain has the data's share of zeros, and never sticks in a state.
    now, then = values > 0, np.roll(values, -1) > 0
    chances = tuple(float(then[now == x].mean()) if x in now else 1.0 for x in (False, True))
    details = series(values[now]), checked_length(length), float(now.mean()), chances, bool(jitter)
    return Resampler("intermittent", _now_and_then, *details)


def checked_length(length: int) -> int:
    return whole_number(length, "length", 1)


def _with_block(data: ArrayLike, block: int) -> tuple[Floats, int]:
    values, block = series(data), whole_number(block, "block", 1)
    if block > len(values):
        raise ValueError(f"block is {block}, but the data has only {len(values)} values")
    return values, block


def _in_blocks(rng: Generator, values: Floats, length: int, block: int, starts: int) -> Floats:
    rows = rng.integers(starts, size=(-(-length // block), 1)) + np.arange(block)
    return values.take(rows.ravel()[:length], mode="wrap")


def in_random_blocks(rng: Generator, values: Floats, length: int, mean_block: float) -> Floats:
    # A pair for each value, so that a longer series starts as a shorter one does.
    renewals, picks = rng.random((length, 2)).T
    places = np.arange(length)
    since = np.maximum.accumulate(np.where(renewals * mean_block < 1, places, 0))
    rows = (picks[since] * len(values)).astype(np.int64) + places - since
    picked: Floats = values[rows % len(values)]
    return picked


def _now_and_then(
    rng: Generator, sizes: Floats, length: int, share: float, chances: Any, jitter: bool
) -> Floats:
    occurs, chance = [], share
    for unit in rng.random(length).tolist():
        occurs.append(unit < chance)
        chance = chances[occurs[-1]]
    picked = rng.choice(sizes, length)
    if jitter:
        moved = rng.normal(picked, np.sqrt(picked))
        picked = np.where(moved > 0, moved, picked)
    return np.where(occurs, picked, 0.0)
