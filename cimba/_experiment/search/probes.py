"""A search's job: trials whose designs are not known when the workers start.

Each trial carries its design's coordinates where an experiment's has a design point's number, and
gives back only the outputs that were asked for.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cimba._experiment.batch import FIGURES_NAME
from cimba._experiment.design import Cross, Design
from cimba._experiment.job import Captures, Outcome, Refusal, Subject, TrialFunction
from cimba._experiment.keys import item_name
from cimba._experiment.measures import holds_booleans, of_trials, rows_in_trial
from cimba._experiment.outside import Outside
from cimba._experiment.search.goals import Quantity
from cimba._experiment.search.space import Points

_FIRST_SEED = 2**31  # as a replication's number, beyond those of the experiment and its reruns


class ProbeDesign(Design):
    def __init__(self, design: Design, points: Points):
        vars(self).update(vars(design), seeding="common")
        self._points = points

    def inputs(self, point: Any) -> dict[str, Any]:
        return self._points.inputs(point)

    def objects(self) -> list[Any]:
        return super().objects() + self._points.objects()

    def trial_seed(self, point: Any, replication: int) -> int:
        return super().trial_seed(0, _FIRST_SEED + replication)


class ProbeSubject:
    """`planned` is how many replications the subject's own experiment has.

    `params` names the Params to report if a trial's `__init__` sets them.
    """

    per_trial_inputs: Sequence[str] = ()

    def __init__(
        self, subject: Subject, outputs: Sequence[Quantity], planned: int, params: Iterable[str]
    ):
        self.subject, self.outputs, self.planned = subject, outputs, planned
        self.params = frozenset(params)
        self.layout, self.packages = subject.layout, subject.packages

    @property
    def roots(self) -> list[Any]:
        return [*self.subject.roots, *(x.stat for x in self.outputs if callable(x.stat))]

    def levels_for(self, keywords: Mapping[str, Any]) -> Cross:
        return self.subject.levels_for(keywords)

    def trial_function(self, compile: bool, outside: Outside) -> TrialFunction:
        return _Probe(self, self.subject.trial_function(compile, outside))


class _Probe:
    """Its one result is "figures". It attaches a quantile's "rows", by the output's number.

    It lists the columns that are "incomplete" in some rows. If an output has no value, it attaches
    the "names" that the trial did have. "derived" has the Params that `__init__` set, and "shares"
    the numbers of the outputs that are a column of booleans, or a Status's share of the time.
    """

    def __init__(self, subject: ProbeSubject, function: TrialFunction):
        self._subject, self._function = subject, function

    def __call__(self, params: Mapping[str, Any], seed: int, index: int) -> Outcome:
        subject = self._subject
        outcome = self._function(params, seed, index % subject.planned)
        row, captures = outcome.results, outcome.captures
        figures: list[float] = []
        attached: Captures = {}
        if derived := {
            name: row[name] for name in row.keys() & subject.params if name not in params
        }:
            attached["derived"] = derived
        for number, output in enumerate(subject.outputs):
            try:
                figure = _number(row, output.name)
                rows = rows_in_trial(captures, output.name) if figure is None else None
            except TypeError as error:
                raise Refusal from error
            is_of_a_status = output.name.partition("[")[0] in captures.get("shares", ())
            if is_of_a_status or (rows is not None and holds_booleans(captures, output.name)):
                attached["shares"] = (*attached.get("shares", ()), number)
            if rows is not None and _lacks_rows(captures, output.name, len(rows)):
                attached.setdefault("incomplete", []).append(output.name)
            if rows is not None and output.is_pooled:
                attached.setdefault("rows", {})[number] = rows
            elif rows is not None:
                figure = of_trials([rows], output.name, output.stat, subject.layout).item()
            if figure is None and output.name.partition("[")[0] in captures.get("counts", ()):
                figure = 0.0
            if figure is None or figure != figure or (rows is not None and not len(rows)):
                attached["names"] = _names(row, captures)
            absent = 0.0 if is_of_a_status else math.nan  # it never had that label
            figures.append(absent if figure is None else float(figure))
        return Outcome({"figures": tuple(figures)}, attached, outcome.time)


def _lacks_rows(captures: Captures, name: str, present: int) -> bool:
    every = rows_in_trial(captures, name.partition(".")[0])
    return every is not None and len(every) > present


def _items(name: str, value: Any) -> dict[str, Any]:
    if type(value) not in (dict, tuple):
        return {name: value}
    pairs = value.items() if type(value) is dict else enumerate(value)
    return {item_name(name, key): each for key, each in pairs}


def _number(row: Mapping[str, Any], name: str) -> Any:
    """A result, or an item of one. None if there is none."""
    whole = name if name in row else name.partition("[")[0]
    if whole not in row:
        return None
    items = _items(whole, row[whole])
    if whole == name and name not in items:
        example = next(iter(items), f"{name}[0]")
        raise TypeError(f"{name} has several items; name one, such as {example!r}")
    return items.get(name)


def _names(row: Mapping[str, Any], captures: Captures) -> list[str]:
    names = [x for name, value in row.items() if name != FIGURES_NAME for x in _items(name, value)]
    for (table, _), stored in captures.get("tables", {}).items():
        names += [table, *(f"{table}.{column}" for column in stored)]
    return names
