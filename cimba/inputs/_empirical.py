"""The distribution of the data itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._evidence import Estimate, evidence_of
from cimba._engine._series import Floats
from cimba._experiment.digests import digest
from cimba.inputs._calls import Call
from cimba.inputs._data import TimeUnit, column, durations, flags, title_of
from cimba.inputs._distribution import Distribution, held_among
from cimba.inputs._laws import Finite, Law

MOST_UNKNOWN = 0.1  # the share of censored times that may be left with no ended one above them


class Empirical(Distribution):
    """One of the data's values, each as likely as the next. They may be numbers or labels.

    Timedeltas are counted in `unit`, such as "minutes". `censored` is True for each time that has
    not ended. Its share goes to the longer ones, by Kaplan and Meier's rule, and what is left over
    goes to the longest value, or is refused if it is over a tenth. No draw lies beyond
    the data.
    """

    __slots__ = ()

    def __init__(self, data: Any, *, censored: Any = None, unit: TimeUnit = None):
        array = column(data, "the data", takes_censored=True)
        unended = flags(censored, data, len(array))
        if array.dtype.kind in "fmM" or unit is not None or unended.any():
            array = durations(array, "the data", unit)
        if unended.all():
            raise ValueError("every value is censored, so nothing is known of how they end")
        labels, codes = _coded(array)
        keywords = (("censored", tuple(unended.tolist())),) * bool(unended.any())
        call = Call("inputs.Empirical", Empirical, (tuple(array.tolist()),), keywords)
        super().__init__(call, _law_of(labels, codes, unended))
        if unended.any() and (unknown := _lasting(codes, unended)[-1]) > MOST_UNKNOWN:
            raise ValueError(
                f"about {unknown:.0%} of these times outlast the longest that ended, so the data "
                "alone would understate them; inputs.fit(data, censored=...) estimates that tail"
            )

        def refit(generator: np.random.Generator) -> Distribution:
            rows = generator.integers(len(codes), size=len(codes))
            return Distribution(call, _law_of(labels, codes[rows], unended[rows]))

        is_numeric = array.dtype.kind in "biuf"
        content = array if is_numeric else np.r_[codes, list(digest(labels).encode())]
        title = title_of(data) or self.__name__
        evidence = evidence_of([content, unended], len(array), title, unit)
        self._set(_estimate=Estimate(evidence, None, refit), _held=held_among(labels))

    def __reduce__(self) -> Any:
        assert self._estimate is not None
        return *super().__reduce__(), self._estimate.evidence

    def __setstate__(self, evidence: Any) -> None:
        assert self._estimate is not None
        self._estimate.evidence = evidence


def observed(values: NDArray[Any], unended: NDArray[np.bool_]) -> Law:
    """An Empirical's law, however much of its tail is unknown."""
    return _law_of(*_coded(values), unended)


def _coded(array: NDArray[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct values, in order if they have one, and the position of each row's."""
    if array.dtype != object:
        labels, codes = np.unique(array, return_inverse=True)
        return labels.tolist(), codes
    try:
        distinct = list(dict.fromkeys(array))
    except TypeError as error:
        raise TypeError(f"the data must be one column of numbers or labels: {error}") from None
    if set(map(type, distinct)) == {str}:
        distinct.sort()
    elif any(isinstance(x, str) for x in distinct) and any(type(x) is float for x in distinct):
        text = next(each for each in distinct if isinstance(each, str))
        raise TypeError(f"the data mixes numbers with text, such as {text!r:.80}")
    places = {label: place for place, label in enumerate(distinct)}
    return distinct, np.array([places[each] for each in array])


def _law_of(labels: Sequence[Any], codes: NDArray[np.intp], unended: NDArray[np.bool_]) -> Law:
    counts = np.bincount(codes, minlength=len(labels))
    if not unended.any():
        return Finite(labels, counts)
    lasting = _lasting(codes, unended, len(labels))
    lasting[codes.max() :] = 0
    return Finite(labels, -np.diff(lasting, prepend=1))


def _lasting(codes: NDArray[np.intp], unended: NDArray[np.bool_], size: int = 0) -> Floats:
    """The share of the times that outlast each distinct value."""
    counts = np.bincount(codes, minlength=size)
    at_risk = counts[::-1].cumsum()[::-1]
    ended = np.bincount(codes[~unended], minlength=len(counts))
    return np.cumprod(1 - ended / np.maximum(at_risk, 1))
