"""What a search is asked for: the outputs to watch, their limits, and the rules on designs."""

import inspect
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._errors import suggestion
from cimba._engine._series import Floats
from cimba._experiment.layout import Layout
from cimba._experiment.search.space import Point, Points
from cimba._experiment.statistics import named_statistics, quantile_level, statistic_name

_SIGNS = {"<=": 1, "<": 1, ">=": -1, ">": -1}


class _Params(Mapping[str, Any]):
    """All the parameters, as one argument. It adds the names that are read to `reads`."""

    def __init__(self, values: Mapping[str, Any], reads: set[str]):
        self._values, self._reads = values, reads

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            raise KeyError(self._lack_of(name))
        self._reads.add(name)
        return self._values[name]

    def __getattr__(self, name: str) -> Any:
        if name not in self._values:
            raise AttributeError(self._lack_of(name))
        return self[name]

    def _lack_of(self, name: str) -> str:
        return f"there is no parameter {name!r}{suggestion(str(name), self._values)}"

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    # Or a rule whose one argument is misspelt would allow every design, or none.
    def __eq__(self, other: object) -> bool:
        raise TypeError("all the parameters were compared with one value")

    def __bool__(self) -> bool:
        raise TypeError("all the parameters were taken as true or false")


class Formula:
    """A user's function of the parameters. It names those it wants, or takes all as one.

    `reads` has the names that it is known to use.
    """

    def __init__(self, function: Callable[..., Any], known: Mapping[str, Any]):
        self._function = function
        parameters = inspect.signature(function).parameters.values()
        needed = [x for x in parameters if x.default is x.empty and x.kind < x.VAR_KEYWORD]
        unknown = [each.name for each in needed if each.name not in known]
        if unknown and len(needed) > 1:
            raise _no_parameter(unknown[0], known)
        self._all_as = unknown[0] if unknown else None
        self.reads = {x.name for x in parameters if x.name in known and not unknown}
        takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self._names = list(known) if takes_all else list(self.reads)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        if self._all_as is None:
            return self._function(**{name: values[name] for name in self._names})
        try:
            return self._function(_Params(values, self.reads))
        except TypeError as error:
            if self.reads:
                raise
            raise _no_parameter(self._all_as, values) from error


def _no_parameter(name: str, known: Mapping[str, Any]) -> TypeError:
    return TypeError(f"a function takes {name!r}, which is no parameter{suggestion(name, known)}")


@dataclass(frozen=True)
class Quantity:
    """A number that each trial gives. One with a `formula` is known from the parameters alone."""

    name: str
    stat: Any = None
    formula: Callable[[Mapping[str, Any]], Any] | None = None

    @property
    def title(self) -> str:
        return self.name if self.stat is None else f"{self.name}_{statistic_name(self.stat)}"

    @property
    def is_pooled(self) -> bool:
        """Whether it is a quantile, which is taken of all replications' rows."""
        return quantile_level(self.stat) is not None


def read_output(given: Any, stat: Any, points: Points, example: Point, layout: Layout) -> Quantity:
    """From a name, a pair of a column and its statistic, or a function of the parameters."""
    if callable(given):
        name = getattr(given, "__name__", "")
        return Quantity(
            name if name.isidentifier() else "value", None, Formula(given, points.values(example))
        )
    is_pair = isinstance(given, tuple) and len(given) == 2
    name, stat = given if is_pair else (given, stat)
    if not isinstance(name, str):
        raise TypeError(f'an output is a name, or a pair like ("visits.stay", 0.95), not {given!r}')
    if "." not in name:
        if is_pair:
            raise ValueError(f'a statistic is for a column such as "visits.stay", not for {name}')
        is_parameter = name in points.params(example) or name in points.design.columns
        return Quantity(name, None, operator.itemgetter(name) if is_parameter else None)
    if list(named_statistics(stat, layout)) != [""]:
        raise ValueError('give one statistic for each output, as in ("visits.stay", (">", 4))')
    return Quantity(name, stat)


def check_stat_is_used(stat: Any, outputs: list[Quantity]) -> None:
    if stat is not None and not any(each.stat is stat for each in outputs):
        raise ValueError('stat= is for a column of a table, such as "visits.stay"')


class Limit(NamedTuple):
    column: int  # among the goal's outputs
    comparison: str
    bound: float


class Goal:
    """The first of its `outputs` is the objective."""

    def __init__(
        self,
        minimize: Any,
        maximize: Any,
        subject_to: Any,
        stat: Any,
        points: Points,
        example: Point,
        layout: Layout,
    ):
        if (minimize is None) == (maximize is None):
            raise TypeError("give either minimize= or maximize=, with the name of an output")
        self.sign = 1 if maximize is None else -1
        self._points, known = points, points.values(example)
        asked = [minimize if maximize is None else maximize]
        self.limits: list[Limit] = []
        self._rules: list[Formula] = []
        for output, condition in _conditions(subject_to):
            if callable(condition):
                self._rules.append(Formula(condition, known))
                continue
            asked += [output] * (output not in asked)
            bound = layout.number(condition[1], f"the limit of {output}")
            self.limits.append(Limit(asked.index(output), condition[0], bound))
        self.outputs = [read_output(each, stat, points, example, layout) for each in asked]
        check_stat_is_used(stat, self.outputs)
        self._columns = [0, *(each.column for each in self.limits)]
        self._signs = np.array([self.sign, *(_SIGNS[each.comparison] for each in self.limits)])
        self._bounds = np.array([0.0, *map(_inclusive, self.limits)])

    @property
    def has_rules(self) -> bool:
        return bool(self._rules)

    def allows(self, point: Point) -> bool:
        if not self._rules:
            return True
        values = self._points.values(point)
        for rule in self._rules:
            if not isinstance(verdict := rule(values), bool | np.bool_):
                raise TypeError(
                    f"a function in subject_to= must give True or False, not {verdict!r}"
                )
            if not verdict:
                return False
        return True

    def check_derived(self, point: Point, derived: Mapping[str, Any]) -> None:
        """Rules are put before a model is constructed, so they cannot see what `__init__` sets."""
        for rule in self._rules:
            names = sorted(rule.reads & derived.keys())
            if names or not rule(self._points.values(point) | dict(derived)):
                name = (names or list(derived))[0]
                raise ValueError(
                    f"a function in subject_to= depends on {name}, which is not known until "
                    f"__init__ has set it; use the Params that it comes from, or give it a limit "
                    f'such as {{"{name}": ("<=", 10)}}'
                )

    def losses(self, values: Floats) -> Floats:
        """From outputs in the last axis: the objective to minimise, then each limit's excess."""
        losses: Floats = (values[..., self._columns] - self._bounds) * self._signs
        return losses

    def least_variances(self, values: Floats) -> Floats:
        """For each loss. A run of noes does not show that a yes is rarer than its limit."""
        is_binary = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
        is_binary &= [each.formula is None for each in self.outputs]
        floors: Floats = np.maximum(self._bounds * (1 - self._bounds), 0) * is_binary[self._columns]
        return floors

    def describe(self, limit: Limit) -> str:
        return f"{self.outputs[limit.column].title} {limit.comparison} {limit.bound:g}"


def _inclusive(limit: Limit) -> float:
    if "=" in limit.comparison:
        return limit.bound
    return math.nextafter(limit.bound, -math.inf * _SIGNS[limit.comparison])


def _conditions(subject_to: Any) -> Iterator[tuple[Any, Any]]:
    """Each output with its comparison and bound, and each rule."""
    if callable(subject_to):
        yield None, subject_to
    elif isinstance(subject_to, list | tuple):
        for each in subject_to:
            yield from _conditions(each)
    elif isinstance(subject_to, Mapping):
        for output, condition in subject_to.items():
            is_pair = isinstance(condition, tuple | list) and len(condition) == 2
            if not callable(condition) and not (is_pair and str(condition[0]) in _SIGNS):
                raise ValueError(
                    f'the limit of {output} must be like ("<=", 0.1) or (">=", 0.9), '
                    f"not {condition!r}"
                )
            yield output, condition
    elif subject_to is not None:
        raise TypeError(
            'subject_to= takes a dict such as {"wait": ("<=", 2)}, a function of the parameters, '
            f"or a list of those; not {subject_to!r}"
        )
