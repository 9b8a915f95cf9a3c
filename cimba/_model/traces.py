"""Recorded data that a model replays."""

import inspect
from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cimba._engine._series import Floats
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.design import is_sweep
from cimba._experiment.keys import plain_key
from cimba._experiment.survey import Sealed, code_in


class Trace(np.ndarray[tuple[int], np.dtype[np.float64]]):
    """Declares a field of recorded data, which is a read-only float64 array inside a trial.

    Give the data to `experiment()` under the field's name. It is one array for all trials, an array
    with a row for each trial, or a function that makes an array from a NumPy generator, such as
    those of `cimba.bootstrap`. `Trace(values)` gives `values` as such an array.

    ```python
    class Replay(sim.Model):
        gaps: sim.Trace
        ended: sim.Output

        @sim.process
        def arrivals(self):
            for gap in self.gaps:
                yield sim.hold(gap)
            self.ended = sim.now()


    exp = Replay().experiment(gaps=[1.0, 0.5, 2.0], duration=None)
    exp.run()
    assert exp["ended"][0] == 3.5
    ```
    """

    def __new__(cls, values: ArrayLike) -> Any:
        is_trace = type(values) is np.ndarray and values.dtype == np.float64 and values.ndim == 1
        if is_trace and not np.asarray(values).flags.writeable:
            return values
        return _frozen(values, "a trace")


def trace_rng(trial_seed: int, name: str) -> np.random.Generator:
    """Return the NumPy generator that the function of the Trace `name` gets in one trial.

    `trial_seed` is that trial's seed, from `exp["seed"]`. Use it to make the trial's data again.
    """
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
    """Gives each trial its data for one Trace field, or for one item's."""

    def __init__(self, name: str, value: Any):
        self.name = name
        self.function: Callable[..., Any] | None = None
        self.rows: list[Floats] = []  # one for all trials, or one for each
        self.has_rows = False
        if callable(value):
            self.function, self._takes_index = value, _takes_index(value)
            return
        if not is_sweep(value) or isinstance(value, set | frozenset):
            raise TypeError(f"{name} must be an array or a function, not {value!r}")
        rows = np.asanyarray(value) if hasattr(value, "ndim") else list(value)
        self.has_rows = len(rows) > 0 and is_sweep(rows[0])
        if self.has_rows:
            self.rows = [_frozen(row, f"each row of {name}") for row in rows]
        else:
            self.rows = [_frozen(rows, name)]

    def check_rows(self, trials: int) -> None:
        if self.has_rows and len(self.rows) != trials:
            raise ValueError(
                f"{self.name} has {len(self.rows)} rows, but there are {trials} trials"
            )

    def for_trial(self, seed: int, index: int, generators: dict[Any, Any]) -> Floats:
        """`generators` are the trial's so far. Items draw in turn, or they would all be equal."""
        if self.function is None:
            row = self.rows[index % len(self.rows)]
            row.flags.writeable = False  # pickling drops the flag
            return row
        name = getattr(self.function, "trace_rng_name", self.name)
        if (self.name, name) not in generators:
            generators[self.name, name] = trace_rng(seed, name)
        values = self.function(generators[self.name, name], *[index] * self._takes_index)
        return _frozen(values, f"what the function for {self.name} returns")


class OwnTrace(Sealed):
    """A scenario's sources for one Trace field, by item. The design has it as an input."""

    def __init__(self, by_item: dict[Any, TraceSource]):
        for each in by_item.values():
            if each.has_rows:
                raise ValueError(f"in a scenario, {each.name} must be one array or a function")
        self.by_item = by_item

    def _cimba_code(self) -> list[Any]:
        return code_in(each.function for each in self.by_item.values())


class Traces:
    """The sources that the keywords of `experiment()` give, by flat name and then by item."""

    differ = False  # some scenario has an OwnTrace

    def __init__(self) -> None:
        self.sources: dict[str, dict[Any, TraceSource]] = {}  # the key is None outside collections
        self._defaults: ByIdentity[TraceSource] = ByIdentity()

    def _cimba_essence(self) -> list[Any]:
        return [self.sources]

    def add(self, flat: str, value: Any, keys: tuple[Any, ...] | None) -> None:
        known = self.sources.setdefault(flat, {})
        if keys is not None and isinstance(value, Mapping):
            if not known:
                known.update({plain_key(key): TraceSource(flat, x) for key, x in value.items()})
        else:
            source = next(iter(known.values()), None) or TraceSource(flat, value)
            known.update(dict.fromkeys((None,) if keys is None else keys, source))

    def without(self, names: Container[str]) -> "Traces":
        others = Traces()
        others.sources = {flat: dict(x) for flat, x in self.sources.items() if flat not in names}
        return others

    def all_sources(self) -> list[TraceSource]:
        given = [each for by_item in self.sources.values() for each in by_item.values()]
        return [*given, *self._defaults.values()]

    def sources_for(self, params: Mapping[str, Any]) -> dict[str, dict[Any, TraceSource]]:
        own = {flat: each.by_item for flat, each in params.items() if type(each) is OwnTrace}
        return self.sources | own

    def inputs(
        self, params: Mapping[str, Any], seed: int, index: int, generators: dict[Any, Any]
    ) -> dict[str, Any]:
        """A design point's inputs, with the data for a trial's Traces."""
        inputs = dict(params)
        for flat, by_item in self.sources_for(params).items():
            data = {key: each.for_trial(seed, index, generators) for key, each in by_item.items()}
            inputs[flat] = data.get(None, data)
        return inputs

    def default(self, flat: str, value: Any, is_lasting: bool) -> TraceSource:
        """The source that an instance was given. One that `is_lasting` is read only once."""
        source: TraceSource | None = self._defaults.get(value)
        if source is None or source.name != flat:
            source = TraceSource(flat, value)
            if is_lasting:
                self._defaults[value] = source
        return source


def _takes_index(function: Callable[..., Any]) -> bool:
    second = list(inspect.signature(function).parameters.values())[1:2]
    return any(
        each.kind <= each.POSITIONAL_OR_KEYWORD
        and (each.default is each.empty or each.name == "trial_index")
        for each in second
    )
