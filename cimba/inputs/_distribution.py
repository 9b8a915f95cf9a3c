"""Distribution, and the two kinds that are put together from parts."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

import numpy as np

from cimba._engine._arguments import finite_number
from cimba._engine._evidence import Estimate, ledger
from cimba._engine._samplers import Sampler
from cimba._experiment.design import is_sweep, plain
from cimba._experiment.objects import ATOMS
from cimba._experiment.survey import Sealed
from cimba.inputs._calls import BRIEF, USUAL, WHOLE, Call, Pairs, frozen
from cimba.inputs._laws import Finite, Law, Mixed, fixed

T = TypeVar("T")
LEAST_CHANCE = 1e-9  # of a truncation; a random number has too few digits for less


class Distribution(Sampler, Sealed):
    """A distribution, which never changes. `sample(stream=None)` draws, and so does calling it.

    A draw is the quantile of one random number, so streams stay in step whatever the parameters
    or the family. Distributions are equal if the same call made them, and print as that call.

    Make one with `fit`, or with a family such as `gamma`. You can keep it in a global or a Param,
    sweep a list of them, and give it to `work()` or `breakdowns()` in place of a time.
    """

    # With a __dict__, CPython would take half as long again to call `sample`.
    __slots__ = ("__weakref__", "_call", "_estimate", "_held", "_known", "_law", "_parts")
    _call: Call
    _law: Law
    _parts: "tuple[Distribution, ...]"  # those among the arguments that rest on data
    _estimate: Estimate | None  # of a Distribution, if it rests on data of its own
    _held: tuple[Any, ...]
    _known: dict[str, Any]  # what has been worked out

    def __init__(self, call: Call, law: Law, parts: Iterable[Any] = ()):
        from_data = (x for x in parts if isinstance(x, Distribution) and (x._parts or x._estimate))
        self._set(
            _call=call, _law=law, _parts=tuple(from_data), _estimate=None, _held=(), _known={}
        )

    def mean(self) -> float:
        """Return the mean. It is infinite or NaN if the tails are too heavy for one."""
        return self._current()._law.moments[0]

    def sd(self) -> float:
        """Return the standard deviation."""
        return math.sqrt(self._current()._law.moments[1])

    def quantile(self, q: Any) -> Any:
        """Return the least value whose `cdf` is at least `q`. An array gives an array.

        Raises ValueError unless `q` is from 0 to 1.
        """
        levels = _numbers(q, "q")
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must be between 0 and 1, such as 0.95, not {q!r}")
        law = self._current()._law
        values = plain(np.asarray(law.quantile(levels), np.float64))
        return int(values) if law.is_whole and not levels.ndim and math.isfinite(values) else values

    def cdf(self, x: Any) -> Any:
        """The probability of a draw of at most `x`. An array gives an array."""
        return plain(np.asarray(self._current()._law.cdf(_numbers(x, "x"))))

    def truncated(self, low: float | None = None, high: float | None = None) -> "Distribution":
        """Return the distribution of the draws from `low` to `high`, both included.

        None means no bound. Raises ValueError if the bounds are out of order, or if less than a
        billionth of the draws lie between them.
        """
        least = -math.inf if low is None else float(_numbers(low, "low"))
        most = math.inf if high is None else float(_numbers(high, "high"))
        if least > most:
            raise ValueError(f"low and high must be in order, not {low!r} and {high!r}")
        law, chance = self._law.between(least, most)
        if not chance >= LEAST_CHANCE:
            raise ValueError(
                f"{self.__name__} lies between {least:g} and {most:g} with a probability of "
                f"{chance:.2g}, which is too little to draw from"
            )
        call = Call(".truncated", Distribution.truncated, (self, plain(low), plain(high)))
        return Distribution(call, law, [self])

    @property
    def code(self) -> str:
        """The Python that makes it. Unlike `repr`, it leaves out none of a long list."""
        return self._call.text(WHOLE)

    @property
    def __name__(self) -> str:
        """As tables and plots show it."""
        return self._call.text(BRIEF)

    def __repr__(self) -> str:
        return self._call.text(USUAL)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Distribution) and self._cimba_essence() == other._cimba_essence()

    def __hash__(self) -> int:
        return self._once("hash", lambda: hash(self._call))

    def __reduce__(self) -> Any:
        return Call.made, (self._call,)

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError("a distribution cannot be changed; make another")

    __delattr__ = __setattr__

    def _set(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def _once(self, name: str, work_out: Callable[[], T]) -> T:
        if name not in self._known:
            self._known[name] = work_out()
        value: T = self._known[name]
        return value

    def _cimba_essence(self) -> list[Any]:
        return [self._call.name, self._call.arguments, self._call.keywords]

    def _cimba_code(self) -> Iterable[Any]:
        return self._held

    def _current(self) -> "Distribution":
        """Itself, unless the running trial has resampled some data that it rests on."""
        if self._estimate is not None:
            return self._estimate.current() or self
        if all([part._current() is part for part in self._parts]):  # noqa: C419, each is noted
            return self
        if self._known.get("resampler") != ledger.resampler:
            twin = self._call.made(lambda x: x._current() if isinstance(x, Distribution) else x)
            self._known.update(twin=twin, resampler=ledger.resampler)
        current: Distribution = self._known["twin"]
        return current

    def _drawing(self) -> tuple[Any, ...]:
        return *self._current()._law.drawing, not (self._parts or self._estimate)


class Choice(Distribution):
    """The distribution of the labels of `{label: weight}`, which may be a pandas Series.

    The weights need not sum to 1. Raises ValueError if one is negative, or all are 0.

    ```python
    acuity = inputs.Choice({"minor": 7, "major": 3})
    assert acuity.sample() in ("minor", "major")
    ```
    """

    __slots__ = ()

    def __init__(self, weights: Mapping[Any, float]):
        if not hasattr(weights, "items"):
            raise TypeError(f"Choice takes {{label: weight}}, not {weights!r:.80}")
        items = list(weights.items())
        pairs = Pairs(tuple(plain(x) for x, _ in items), _weights([x for _, x in items]))
        super().__init__(Call("inputs.Choice", Choice, (pairs,)), Finite(*pairs))
        self._set(_held=held_among(pairs.labels))


class Mixture(Distribution):
    """The distribution of a draw from one of `parts`, which is picked by `weights`.

    A part is a distribution or a number, and the weights need not sum to 1. Raises ValueError
    unless there is a weight for each part, with none negative and one above 0.
    """

    __slots__ = ()

    def __init__(self, parts: Iterable[Distribution | float], weights: Iterable[float]):
        if not is_sweep(parts) or not is_sweep(weights):
            raise TypeError("Mixture takes a list of distributions and a list of their weights")
        parts, weights = frozen(parts), _weights(weights)
        if len(parts) != len(weights):
            raise ValueError(f"there are {len(parts)} parts but {len(weights)} weights")
        laws = [x._law if isinstance(x, Distribution) else _number_law(x) for x in parts]
        super().__init__(
            Call("inputs.Mixture", Mixture, (parts, weights)), Mixed(laws, weights), parts
        )


def held_among(labels: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(each for each in labels if type(each) not in ATOMS)


def _number_law(value: float) -> Law:
    finite_number(value, "a part that is no distribution")
    return fixed(value)


def _weights(values: Iterable[float]) -> tuple[float, ...]:
    weights = tuple(map(plain, values))
    if not 0 < sum(finite_number(each, "a weight", 0) for each in weights) < math.inf:
        raise ValueError("at least one weight must be above zero")
    return weights


def _numbers(values: Any, name: str) -> Any:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be a number, not {values!r:.80}")
    if np.isnan(array).any():
        raise ValueError(f"{name} must not be NaN")
    return array.astype(np.float64)
