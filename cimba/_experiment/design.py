"""The trials of an experiment: their parameters and their seeds."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._arguments import whole_number
from cimba.random import fmix64, hwseed


def is_sweep(value: object) -> bool:
    """Whether a parameter's value lists several values. Text and named tuples are one value."""
    if isinstance(value, str | bytes) or hasattr(value, "_fields"):
        return False
    return isinstance(value, Sequence | Iterator | Set) or getattr(value, "ndim", 0) > 0


def plain(value: Any) -> Any:
    """Python's own form of a NumPy number, which is several times as fast in a model."""
    is_scalar = isinstance(value, np.generic | np.ndarray) and value.ndim == 0
    return value.item() if is_scalar else value


def levels_of(name: str, value: Any) -> list[Any]:
    """The values that a parameter takes."""
    if not is_sweep(value):
        return [plain(value)]
    if isinstance(value, set | frozenset):
        raise TypeError(f"the values of {name} need an order: give a list, not a set")
    levels = [plain(level) for level in (np.asarray(value) if hasattr(value, "ndim") else value)]
    if not levels:
        raise ValueError(f"{name} has no values")
    return levels


def as_column(values: Sequence[Any]) -> NDArray[Any]:
    """An array of the values: numeric if that loses nothing, else of the objects themselves."""
    kinds = set(map(type, values))
    if kinds == {tuple} and len(set(map(len, values))) == 1:
        items = as_column([item for value in values for item in value])
        if items.dtype != object:
            return items.reshape(len(values), -1, *items.shape[1:])
    if kinds <= {float, bool} or (
        kinds <= {int, float, bool}
        and all(-(2**63) <= value < 2**63 for value in values if type(value) is int)
    ):
        return np.array(values)
    return np.fromiter(values, object, len(values))


class Design:
    """Every combination of the parameters' levels, the first slowest, each replicated."""

    def __init__(self, levels: Mapping[str, list[Any]], replications: int, seed: int | None):
        self.levels = dict(levels)
        self.replications = whole_number(replications, "replications", 1)
        self.seed = hwseed() if seed is None else _checked_seed(seed)
        self.points = math.prod(map(len, self.levels.values()))
        self.swept = tuple(name for name, values in self.levels.items() if len(values) > 1)
        self._root = int(np.random.SeedSequence(self.seed).generate_state(1, np.uint64)[0])

    def __len__(self) -> int:
        return self.points * self.replications

    def params(self, trial: int) -> dict[str, Any]:
        params = {name: values[0] for name, values in self.levels.items()}
        point = trial // self.replications
        for name in reversed(self.swept):
            point, level = divmod(point, len(self.levels[name]))
            params[name] = self.levels[name][level]
        return params

    def trial_seed(self, trial: int) -> int:
        point, replication = divmod(trial, self.replications)
        return fmix64(fmix64(self._root, point), replication)

    def seeds(self) -> NDArray[np.uint64]:
        return np.fromiter(map(self.trial_seed, range(len(self))), np.uint64, len(self))

    def point_column(self, name: str) -> NDArray[Any]:
        """The parameter's value at each design point."""
        later = list(self.levels.values())[list(self.levels).index(name) + 1 :]
        stride = math.prod(map(len, later))
        values = self.levels[name]
        return as_column(values)[np.arange(self.points) // stride % len(values)]


def _checked_seed(seed: int) -> int:
    if not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be an integer or None, not {seed!r}")
    if seed < 0:
        raise ValueError(f"seed must be zero or more, not {seed!r}")
    return operator.index(seed)
