"""The designs that `over=` describes, and the parameters that each of them gives a trial."""

import datetime
import enum
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cimba._engine._errors import suggestion
from cimba._engine._series import Floats
from cimba._experiment.copies import snapshot
from cimba._experiment.design import Cross, Design, as_column, identity, is_sweep, levels_of
from cimba._experiment.job import Subject
from cimba._experiment.keys import item_name, plain_key
from cimba._experiment.objects import ABSENT

# A coordinate for each axis: a real itself, or else the position of a value among its choices.
Point = tuple[Any, ...]
KNEE = 0.25  # the share of a positive axis beyond which its scale is logarithmic
_FORMS = "a range of integers, (low, high) for reals, or a list of categories"


class Points(Protocol):
    """The designs that a search may try."""

    @property
    def design(self) -> Design:
        """The experiment's."""

    def inputs(self, point: Point) -> dict[str, Any]:
        """What its trials are given."""

    def values(self, point: Point) -> dict[str, Any]:
        """All its parameters, as the user would write them."""

    def params(self, point: Point) -> dict[str, Any]:
        """Those that tell it from other designs."""

    def columns(self, points: Sequence[Point]) -> dict[str, NDArray[Any]]:
        """For a table with a row for each."""

    def objects(self) -> list[Any]:
        """Values that trials may be given, and that the experiment's design lacks."""


@dataclass(frozen=True)
class Axis:
    """One parameter, or the item of it that has `key`. Reals have no `choices`.

    One that `is_span` is a real in seconds, whose values are timedeltas.
    """

    name: str
    key: Any
    low: float
    high: float
    choices: Sequence[Any] | None = None
    is_span: bool = False

    @property
    def title(self) -> str:
        return self.name if self.key is None else item_name(self.name, self.key)

    @property
    def is_ordered(self) -> bool:
        return self.high > self.low and not isinstance(self.choices, list)

    def value(self, coordinate: Any) -> Any:
        return datetime.timedelta(seconds=coordinate) if self.is_span else self.number(coordinate)

    def number(self, coordinate: Any) -> Any:
        """Its value, but in seconds for a timedelta."""
        return coordinate if self.choices is None else self.choices[coordinate]

    def at(self, share: float) -> Any:
        """The coordinate that has so great a share of the axis below it."""
        if self.choices is None:
            return min(self.low + share * (self.high - self.low), self.high)
        return min(int(share * len(self.choices)), len(self.choices) - 1)

    def nearest(self, value: Any) -> Any:
        """The coordinate of that value, or of the closest; the middle if it is none of these."""
        if isinstance(self.choices, list):
            keys = list(map(identity, self.choices))
            return keys.index(identity(value)) if identity(value) in keys else 0
        if self.is_span:
            value = value.total_seconds() if isinstance(value, datetime.timedelta) else None
        if not isinstance(value, Real) or value != value:
            return self.at(0.5)
        if isinstance(self.choices, range):
            position = (float(value) - self.choices.start) / self.choices.step
            return round(min(max(position, 0), self.high))
        return min(max(float(value), self.low), self.high)


def _axis(name: str, key: Any, given: Any) -> Axis:
    title = name if key is None else item_name(name, key)
    if isinstance(given, tuple):
        is_span = all(isinstance(each, datetime.timedelta) for each in given)
        ends = [each.total_seconds() for each in given] if is_span else given
        if len(ends) != 2 or not all(type(x) is not bool and isinstance(x, Real) for x in ends):
            raise TypeError(f"over= gives {title} {given!r}, but takes {_FORMS}")
        low, high = map(float, ends)
        if not (low <= high and math.isfinite(high - low)):
            raise ValueError(f"{title} needs finite bounds with the lower first, not {given!r}")
        if low == high:
            return Axis(name, key, 0, 0, [given[0] if is_span else low])
        return Axis(name, key, low, high, None, is_span)
    if isinstance(given, enum.EnumType):
        given = list(given)
    if isinstance(given, range) and given:
        return Axis(name, key, 0, len(given) - 1, given if given.step > 0 else given[::-1])
    if not is_sweep(given):
        raise TypeError(f"over= gives {title} {given!r}, but takes {_FORMS}")
    distinct = {identity(each): each for each in levels_of(title, given)}
    return Axis(name, key, 0, len(distinct) - 1, list(map(snapshot, distinct.values())))


def _axes(over: Any) -> Iterator[Axis]:
    if not isinstance(over, Mapping) or not over:
        raise TypeError(f"over= must map each parameter to {_FORMS}, not be {over!r}")
    for name, given in over.items():
        if isinstance(given, Mapping) and given:
            yield from (_axis(name, plain_key(key), each) for key, each in given.items())
        else:
            yield _axis(name, None, given)


class Space:
    """The parameters that it does not vary are as at the experiment's design point `base`."""

    def __init__(self, over: Any, subject: Subject, design: Design, base: int = 0):
        self.axes = list(_axes(over))
        self.names, self.design = list(over), design
        self._inputs, self._values = design.inputs(base), design.values(base)
        # The keys of each parameter that belongs to the items of a collection.
        self._items = {n: keys for n in over if (keys := subject.layout.items.get(n)) is not None}
        for axis in self.axes:
            if axis.name not in self._values:
                design.check_keyword(subject.levels_for, axis.name, axis.value(axis.at(0.5)))
        self.start = self.nearest(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self._essence() == other._essence()

    def _essence(self) -> Any:
        return [
            replace(x, choices=identity(x.choices)) if type(x.choices) is list else x
            for x in self.axes
        ]

    def check_others_are_fixed(self, design: Design) -> None:
        """A sweep of a parameter that is not varied here would leave its value open."""
        others = [name for name in design.swept if name not in (*self.names, "scenario")]
        unshown = {name for cross in design.crosses for name in cross.inputs} - {*design.columns}
        if open_names := others + sorted(unshown) * (design.points > 1):
            raise ValueError(
                f"the experiment has several values of {', '.join(open_names)}; "
                "give it one, or put that parameter in over="
            )

    def nearest(self, values: Mapping[str, Any]) -> Point:
        return tuple(axis.nearest(self.given(axis, values)) for axis in self.axes)

    def given(self, axis: Axis, values: Mapping[str, Any] | None = None) -> Any:
        """Its value in the experiment; ABSENT if that has none, or its items differ."""
        value = (self._values if values is None else values).get(axis.name, ABSENT)
        if value is ABSENT or (axis.key is None and axis.name not in self._items):
            return value
        items = self._by_key(axis.name, value)
        if axis.key is None:
            is_even = len(set(map(identity, items.values()))) == 1
            return next(iter(items.values())) if is_even else ABSENT
        if axis.key not in items:
            hint = suggestion(str(axis.key), map(str, items))
            raise KeyError(f"{axis.name} has no item {axis.key!r}{hint}")
        return items[axis.key]

    def _by_key(self, name: str, value: Any) -> dict[Any, Any]:
        if isinstance(value, Mapping):
            return {plain_key(key): each for key, each in value.items()}
        if name in self._items:
            every = value if is_sweep(value) else itertools.repeat(value)
            return dict(zip(self._items[name], every, strict=False))
        if not is_sweep(value):
            raise TypeError(f"over= gives {name} a dict by item, but its value is {value!r}")
        return dict(enumerate(value))

    def params(self, point: Point) -> dict[str, Any]:
        """A coordinate that is None leaves the experiment's value."""
        params: dict[str, Any] = {}
        edits: dict[str, dict[Any, Any]] = {}
        for axis, coordinate in zip(self.axes, point, strict=True):
            if coordinate is not None and axis.key is None:
                params[axis.name] = axis.value(coordinate)
            elif coordinate is not None:
                edits.setdefault(axis.name, {})[axis.key] = axis.value(coordinate)
        return params | {name: self._edited(name, each) for name, each in edits.items()}

    def _edited(self, name: str, edits: dict[Any, Any]) -> Any:
        whole = self._values.get(name, edits)
        if isinstance(whole, Mapping):
            return {key: edits.get(plain_key(key), each) for key, each in whole.items()}
        items = self._by_key(name, whole) | edits
        if name in self._items:
            return items
        make: Any = np.array if isinstance(whole, np.ndarray) else type(whole)
        return make(list(items.values()))

    def values(self, point: Point) -> dict[str, Any]:
        return self._values | self.params(point)

    def inputs(self, point: Point) -> dict[str, Any]:
        params = self.params(point)
        for name in self._items.keys() & params.keys():
            is_by_item = any(axis.name == name and axis.key is not None for axis in self.axes)
            params[name] = params[name] if is_by_item else {...: params[name]}
        return self._inputs | params

    def scenario(self, point: Point) -> Cross:
        shown = self.values(point)
        for name in self._items:
            shown[name] = tuple(self._by_key(name, shown[name]).values())
        inputs = self.inputs(point)
        return Cross({n: [x] for n, x in shown.items()}, {n: [x] for n, x in inputs.items()})

    def columns(self, points: Sequence[Point]) -> dict[str, NDArray[Any]]:
        return {
            axis.title: as_column([axis.value(point[place]) for point in points])
            for place, axis in enumerate(self.axes)
        }

    def objects(self) -> list[Any]:
        return [x for axis in self.axes if isinstance(axis.choices, list) for x in axis.choices]

    @property
    def size(self) -> float:
        """How many designs it has."""
        return math.prod(math.inf if x.choices is None else x.high + 1.0 for x in self.axes)

    def all_points(self) -> Iterator[Point]:
        return itertools.product(*(range(int(axis.high) + 1) for axis in self.axes))

    def at(self, shares: Floats) -> Point:
        """Uniform `shares` give a uniform design."""
        return tuple(axis.at(x) for axis, x in zip(self.axes, shares.tolist(), strict=True))


class Cube:
    """A space's ordered axes, each scaled to run from 0 to 1. A `place` is a vector in it.

    With `only_reals`, its integers count as categories.
    """

    def __init__(self, space: Space, only_reals: bool = False):
        varied = {n: axis for n, axis in enumerate(space.axes) if axis.high > axis.low}
        self.ordered = [
            n for n, x in varied.items() if x.is_ordered and not (only_reals and x.choices)
        ]
        self.unordered = [n for n in varied if n not in self.ordered]
        axes = [space.axes[n] for n in self.ordered]
        self._low, self._high = np.array([(x.low, x.high) for x in axes], float).reshape(-1, 2).T
        self._is_whole = [axis.choices is not None for axis in axes]
        self.steps: Floats = self._is_whole / (self._high - self._low)  # 0 for reals
        ends = np.array([(x.number(x.at(0)), x.number(x.at(1))) for x in axes], float).reshape(
            -1, 2
        )
        zero = -ends[:, 0] / (ends[:, 1] - ends[:, 0])
        # A positive real tends to act by its ratios, so its small values get more of the axis.
        is_bent = (zero <= 0) & (self.steps == 0)
        self._bend = np.where(is_bent, 1 / (KNEE - np.minimum(zero, 0)), 1e-30)
        self.zero = self._bent(zero)  # where each value would be 0

    def _bent(self, shares: Floats) -> Floats:
        return np.log1p(self._bend * shares) / np.log1p(self._bend)

    def __len__(self) -> int:
        return len(self.ordered)

    def place(self, point: Point) -> Floats:
        coordinates = np.array([point[n] for n in self.ordered], float)
        return self._bent((coordinates - self._low) / (self._high - self._low))

    def point(self, place: Floats, like: Point) -> Point:
        """The closest design that has the categories of `like`."""
        shares = np.expm1(place.clip(0, 1) * np.log1p(self._bend)) / self._bend
        exact = np.minimum(self._low + shares * (self._high - self._low), self._high)
        coordinates, inside = list(like), np.where(place < 1, exact, self._high)
        for n, x, is_whole in zip(self.ordered, inside.tolist(), self._is_whole, strict=True):
            coordinates[n] = round(x) if is_whole else x
        return tuple(coordinates)

    def categories(self, point: Point) -> Point:
        return tuple(point[n] for n in self.unordered)


@dataclass(frozen=True)
class Listed:
    """An experiment's own design points. A point's one coordinate is its number."""

    design: Design

    def inputs(self, point: Point) -> dict[str, Any]:
        return self.design.inputs(point[0])

    def values(self, point: Point) -> dict[str, Any]:
        return self.design.values(point[0])

    def params(self, point: Point) -> dict[str, Any]:
        return {n: x for n, x in self.design.params(point[0]).items() if n in self.design.swept}

    def columns(self, points: Sequence[Point]) -> dict[str, NDArray[Any]]:
        rows = [point[0] for point in points]
        return {name: column[rows] for name, column in self.design.swept_columns().items()}

    def objects(self) -> list[Any]:
        return []
