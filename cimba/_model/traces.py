"""Recorded data that a model replays."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cimba._experiment.design import is_sweep
from cimba._series import Floats


class Trace(np.ndarray[tuple[int], np.dtype[np.float64]]):
    """Declares a field of recorded data. `Trace(values)` is a read-only float64 array."""

    def __new__(cls, values: ArrayLike) -> Any:
        is_trace = type(values) is np.ndarray and values.dtype == np.float64 and values.ndim == 1
        if is_trace and not np.asarray(values).flags.writeable:
            return values
        return _frozen(values, "a trace")


def trace_rng(trial_seed: int, name: str) -> np.random.Generator:
    """The generator that the trace function `name` is given in the trial with that seed."""
    import hashlib

    tag = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "little")
    return np.random.default_rng([int(trial_seed), tag])


def _frozen(values: Any, what: str) -> Floats:
    try:
        if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.any(values.mask):
            raise ValueError("some of its values are masked")
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise ValueError(f"it holds {array.dtype.name} values")
        if array.dtype == object:  # astype would read None as NaN, and parse text
            array = np.array([+value for value in array.flat]).reshape(array.shape)
        array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{what} must be a sequence of numbers: {error}") from None
    if array.ndim != 1:
        raise ValueError(f"{what} must have one dimension, not {array.ndim}")
    # Backed by bytes, so that no trial can make it writeable again.
    return np.frombuffer(array.tobytes())


class TraceSource:
    """Gives each trial its data for one Trace field, for each item that has the field."""

    def __init__(self, name: str, by_item: list[Any], trials: int):
        self._name = name
        distinct = {id(value): value for value in by_item}
        checked = {key: self._checked(value, trials) for key, value in distinct.items()}
        self._sources = [checked[id(value)] for value in by_item]
        self._takes_index = [callable(each) and _takes_index(each) for each in self._sources]
        self.has_row_per_trial = any(not callable(s) and len(s) > 1 for s in self._sources)

    def _checked(self, value: Any, trials: int) -> Callable[..., Any] | list[Floats]:
        if callable(value):
            return value  # type: ignore[no-any-return]
        if not is_sweep(value) or isinstance(value, set | frozenset):
            raise TypeError(f"{self._name} must be an array or a function, not {value!r}")
        rows = np.asanyarray(value) if hasattr(value, "ndim") else list(value)
        if len(rows) == 0 or not is_sweep(rows[0]):
            return [_frozen(rows, self._name)]
        if len(rows) != trials:
            raise ValueError(f"{self._name} has {len(rows)} rows, but there are {trials} trials")
        return [_frozen(row, f"each row of {self._name}") for row in rows]

    def for_trial(self, seed: int, index: int) -> list[Floats]:
        generators: dict[str, np.random.Generator] = {}
        traces = []
        for source, takes_index in zip(self._sources, self._takes_index, strict=True):
            if callable(source):
                name = getattr(source, "trace_rng_name", self._name)
                if name not in generators:  # items draw in turn, or they would all be equal
                    generators[name] = trace_rng(seed, name)
                values = source(generators[name], *[index] * takes_index)
                traces.append(_frozen(values, f"what the function for {self._name} returns"))
            else:
                traces.append(source[index % len(source)])
                traces[-1].flags.writeable = False  # pickling drops the flag
        return traces


def _takes_index(function: Callable[..., Any]) -> bool:
    second = list(inspect.signature(function).parameters.values())[1:2]
    return any(
        each.kind <= each.POSITIONAL_OR_KEYWORD
        and (each.default is each.empty or each.name == "trial_index")
        for each in second
    )
