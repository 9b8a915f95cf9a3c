"""The trials of an experiment: their parameters and their seeds."""

import bisect
import copy
import itertools
import math
import operator
from collections.abc import (
    Callable,
    Iterable,
    Iterator,
    Mapping,
    MappingView,
    Sequence,
    Set,
    ValuesView,
)
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import whole_number
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.copies import snapshot
from cimba._experiment.objects import ATOMS, are_atoms
from cimba.random import fmix64, hwseed

Levels = dict[str, list[Any]]  # the values that each parameter takes
Seeding = Literal["independent", "common"]
# A list of keyword mappings, a mapping from names to them, or a DataFrame with one in each row.
Scenarios = Iterable[Any]
_SWEEPS = (Sequence, Iterator, Set, ValuesView)


def is_sweep(value: object) -> bool:
    """Whether a parameter's value lists several values. Text and named tuples are one value."""
    if type(value) in ATOMS or isinstance(value, str | bytes) or hasattr(value, "_fields"):
        return False
    return isinstance(value, _SWEEPS) or getattr(value, "ndim", 0) > 0


def plain(value: Any) -> Any:
    """Python's own form of a NumPy number, which is several times as fast in a model."""
    if type(value) in ATOMS or not isinstance(value, np.generic | np.ndarray):
        return value
    # A date in nanoseconds would become an integer.
    return value.item() if value.ndim == 0 and value.dtype.kind not in "mM" else value


def levels_of(name: str, value: Any) -> list[Any]:
    """The values that a parameter takes."""
    if not is_sweep(value):
        return [plain(value)]
    if isinstance(value, set | frozenset):
        raise TypeError(f"the values of {name} need an order: give a list, not a set")
    if hasattr(value, "columns"):
        raise TypeError(f"{name} is a table: give it as scenarios=, or in a list as one value")
    if hasattr(value, "ndim"):
        value = np.asarray(value)
        value = value.tolist() if value.ndim == 1 and value.dtype.kind in "biuf" else value
    levels = list(value)
    levels = levels if are_atoms(levels) else list(map(plain, levels))
    if not levels:
        raise ValueError(f"{name} has no values")
    return levels


def listed(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """With a list for each sweep that could not be read twice, or copied."""
    kinds: Any = Iterator, MappingView
    return {name: list(x) if isinstance(x, kinds) else x for name, x in keywords.items()}


def as_column(values: Sequence[Any]) -> NDArray[Any]:
    """An array of the values: numeric if that loses nothing, else of the objects themselves."""
    kinds = set(map(type, values))
    if kinds == {tuple} and values[0] and len(set(map(len, values))) == 1:
        items = as_column([item for value in values for item in value])
        if items.dtype != object:
            return items.reshape(len(values), -1, *items.shape[1:])
    if kinds <= {float, bool} or (
        kinds <= {int, float, bool}
        and all(-(2**63) <= value < 2**63 for value in values if type(value) is int)
    ):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def identity(value: Any) -> Any:
    """A key under which equal parameter values meet, whether or not they are hashable."""
    if type(value) is int or type(value) is str:
        return value
    if isinstance(value, np.ndarray):
        return identity(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(identity, value))
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, set):
        return frozenset(value)
    try:
        hash(value)
    except TypeError:
        return object, id(value)
    return value if value == value else math.nan


class Cross(NamedTuple):
    """One scenario. Its trials get `inputs`: some of the parameters, level for level."""

    levels: Levels  # as the results show them
    inputs: Levels  # it may have others too, with one value each, which the results do not show


LevelsFor = Callable[[Mapping[str, Any]], Cross]  # checks the keywords of one scenario


class Design:
    """The design points: scenario by scenario, each a cross of levels with the first slowest.

    `defaults` are shown for a scenario that has no levels for a parameter that others have.
    """

    def __init__(
        self,
        levels_for: LevelsFor,
        keywords: Mapping[str, Any],
        scenarios: Scenarios | None,
        replications: int,
        seed: int | None,
        seeding: Seeding,
        scenario_is_parameter: bool = False,
        defaults: Mapping[str, Any] | None = None,
        short_seeds: bool = False,
    ):
        if seeding not in ("independent", "common"):
            raise ValueError(f"seeding must be 'independent' or 'common', not {seeding!r}")
        self.seeding = seeding
        self.replications = whole_number(replications, "replications", 1)
        self.is_seed_drawn = seed is None
        self.reseed(hwseed() if seed is None else _checked_seed(seed))
        self._short_seeds = short_seeds
        self._scenario_is_parameter, self._defaults = scenario_is_parameter, defaults
        self._keywords = listed(keywords)
        self._labels: list[Any] = []
        self.crosses: list[Cross] = []
        self._add(levels_for, *_read_scenarios(scenarios, self._scenario_is_parameter))
        # For scenarios that are added later.
        self._keywords = {
            n: _snapshot(n, x) for n, x in self._keywords.items() if n in self.columns
        }

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self._root = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    def extended(
        self, levels_for: LevelsFor, replications: int, scenarios: Scenarios | None
    ) -> Self:
        """A design with these too. Every trial of this one has the same seed there."""
        design = copy.copy(self)
        design.replications += replications
        if scenarios is not None:
            labels, overrides = _read_scenarios(scenarios, self._scenario_is_parameter)
            if self._labels and not labels:
                raise TypeError("the scenarios so far have names, so give the new ones as a dict")
            if labels and not self._labels:
                count = len(self.crosses)
                design._labels = [f"base {i}" for i in range(count)] if count > 1 else ["base"]
            for label in set(labels).intersection(design._labels):
                raise ValueError(f"the experiment already has a scenario named {label!r}")
            design._add(levels_for, labels, overrides)
        return design

    def with_points(self, crosses: list[Cross]) -> Self:
        """A design with these checked scenarios in place of its own."""
        design = copy.copy(self)
        design._labels, design.crosses = [], []
        design._include([], crosses)
        return design

    def values(self, point: int) -> dict[str, Any]:
        """Its parameters, with a function's defaults for those that it was not given."""
        defaults = {name: x for name, x in (self._defaults or {}).items() if name != "seed"}
        return defaults | self.params(point)

    def check_keyword(self, levels_for: LevelsFor, name: str, value: Any) -> None:
        """Raises the subject's own error if it takes no such parameter."""
        levels_for({**self._keywords, name: [value]})

    def _add(self, levels_for: LevelsFor, labels: list[Any], rows: list[Mapping[str, Any]]) -> None:
        self._include(labels, [levels_for({**self._keywords, **row}) for row in rows])

    def _include(self, labels: list[Any], added: list[Cross]) -> None:
        _keep_snapshots([levels for cross in added for levels in cross])
        self._labels = self._labels + labels
        self.crosses = [Cross(dict(levels), inputs) for levels, inputs in self.crosses + added]
        if not self._labels and any(x.inputs.keys() - x.levels.keys() for x in self.crosses):
            self._labels = list(range(len(self.crosses)))  # or no column would tell them apart
        names = list(dict.fromkeys(name for cross in self.crosses for name in cross.levels))
        for (levels, _), name in itertools.product(self.crosses, names):
            if name not in levels:
                if self._defaults is not None and name not in self._defaults:
                    raise TypeError(f"a scenario leaves out {name}, which has no default")
                levels[name] = [(self._defaults or {}).get(name, math.nan)]
        if self._labels and "scenario" in names:
            raise TypeError(
                "named scenarios make a column 'scenario', but a parameter has that name"
            )
        given = {name for cross in self.crosses for name in cross.inputs}
        self._index([name for name in names if name in given and self._varies(name)])

    def _index(self, swept: Iterable[str]) -> None:
        self._sizes = [math.prod(map(len, cross.levels.values())) for cross in self.crosses]
        self._starts = [0, *itertools.accumulate(self._sizes)]
        self.points = self._starts[-1]
        label = ("scenario",) if self._labels else ()
        names = (name for cross in self.crosses for name in cross.levels)
        self.columns = dict.fromkeys((*label, *names))  # an ordered set
        self.swept = tuple(dict.fromkeys((*label, *swept)))

    def stored(self) -> dict[str, Any]:
        """What results need of it."""
        return {
            "seeding": self.seeding,
            "replications": self.replications,
            "seed": self.seed,
            "root": self._root,
            "short_seeds": self._short_seeds,
            "labels": self._labels,
            "levels": [cross.levels for cross in self.crosses],
            "swept": self.swept,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """A design that describes trials, but cannot run them."""
        design = object.__new__(cls)
        design.seeding, design.replications = stored["seeding"], stored["replications"]
        design.seed, design._root = stored["seed"], stored["root"]
        design._short_seeds, design._labels = stored["short_seeds"], stored["labels"]
        design.crosses = [Cross(levels, {}) for levels in stored["levels"]]
        design._index(stored["swept"])
        return design

    def __len__(self) -> int:
        return self.points * self.replications

    def _varies(self, name: str) -> bool:
        by_scenario = [cross.levels[name] for cross in self.crosses]
        return any(len(levels) > 1 for levels in by_scenario) or (
            len(by_scenario) > 1 and len({identity(levels[0]) for levels in by_scenario}) > 1
        )

    def objects(self) -> list[Any]:
        """The values that trials are given, other than numbers and text."""
        lists = (levels for cross in self.crosses for levels in cross.inputs.values())
        return list(
            ByIdentity((x, None) for levels in lists for x in levels if type(x) not in ATOMS)
        )

    def params(self, point: int) -> dict[str, Any]:
        """As the results show them."""
        cross, positions = self._positions(point)
        return {name: levels[positions[name]] for name, levels in cross.levels.items()}

    def inputs(self, point: int) -> dict[str, Any]:
        """What its trials are given."""
        cross, positions = self._positions(point)
        return {name: levels[positions.get(name, 0)] for name, levels in cross.inputs.items()}

    def _positions(self, point: int) -> tuple[Cross, dict[str, int]]:
        scenario = bisect.bisect(self._starts, point) - 1
        rest, stride = point - self._starts[scenario], self._sizes[scenario]
        positions = {}
        for name, levels in self.crosses[scenario].levels.items():
            stride //= len(levels)
            positions[name] = rest // stride % len(levels)
        return self.crosses[scenario], positions

    def trial_seed(self, point: int, replication: int) -> int:
        base = fmix64(self._root, 0 if self.seeding == "common" else point)
        if self._short_seeds:  # an odd step, since a hash would repeat within 32 bits
            return (base + replication * 0x9E3779B9) % 2**32
        return fmix64(base, replication)

    def planned(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The design point and the replication number of each trial."""
        return np.divmod(np.arange(len(self), dtype=np.int64), self.replications)

    def seeds(self, points: NDArray[Any], replications: NDArray[Any]) -> NDArray[np.uint64]:
        seeds = map(self.trial_seed, points.tolist(), replications.tolist())
        return np.fromiter(seeds, np.uint64, len(points))

    def point_column(self, name: str) -> NDArray[Any]:
        """The parameter's value, or the scenario's name, at each design point."""
        if self._labels and name == "scenario":
            return as_column(self._labels).repeat(self._sizes, axis=0)
        values: list[Any] = []
        positions: list[int] = []
        for (cross, _), size in zip(self.crosses, self._sizes, strict=True):
            start, levels = len(values), cross[name]
            values += levels
            if len(levels) == 1:
                positions += [start] * size
            else:
                stride = math.prod(map(len, list(cross.values())[list(cross).index(name) + 1 :]))
                positions += (start + np.arange(size) // stride % len(levels)).tolist()
        return as_column(values)[positions]

    def swept_columns(self) -> dict[str, NDArray[Any]]:
        return {name: self.point_column(name) for name in self.swept}

    def keys(self, names: Iterable[str]) -> list[tuple[Any, ...]]:
        """For each design point, a key that it shares with those that agree on `names`."""
        columns = [map(identity, self.point_column(name).tolist()) for name in names]
        return list(zip(*columns, strict=True)) if columns else [()] * self.points


def _keep_snapshots(crosses: list[Levels]) -> None:
    taken: ByIdentity[Any] = ByIdentity()
    for cross in crosses:
        for name, levels in cross.items():
            if not are_atoms(levels):
                for level in levels:
                    if level not in taken:
                        taken[level] = _snapshot(name, level)
                cross[name] = [taken[level] for level in levels]


def _snapshot(name: str, level: Any) -> Any:
    try:
        return snapshot(level)
    except Exception as error:
        raise TypeError(f"{name} cannot be copied for each trial: {error}") from error


def _read_scenarios(
    scenarios: Any, scenario_is_parameter: bool
) -> tuple[list[Any], list[Mapping[str, Any]]]:
    """The scenarios' names, if they have any, and the keywords of each."""
    if scenarios is None:
        return [], [{}]
    labels: list[Any] = []
    if hasattr(scenarios, "to_dict") and hasattr(scenarios, "columns"):
        labels = [] if scenarios.index.dtype.kind in "iu" else scenarios.index.tolist()
        cells = zip(scenarios.to_dict("records"), scenarios.notna().to_dict("records"), strict=True)
        scenarios = [{name: row[name] for name in row if filled[name]} for row, filled in cells]
    elif isinstance(scenarios, Mapping):
        labels, scenarios = list(scenarios), scenarios.values()
    rows = list(scenarios) if isinstance(scenarios, Iterable) else [scenarios]
    for row in rows:
        if not isinstance(row, Mapping):
            raise TypeError(f"a scenario must map parameter names to values, not be {row!r}")
    if not rows:
        raise ValueError("scenarios is empty")
    if not scenario_is_parameter and any("scenario" in row for row in rows):
        for number, row in enumerate(rows):
            if "scenario" not in row:
                raise ValueError(f"the other scenarios have names, but number {number} has none")
        labels = [plain(row["scenario"]) for row in rows]
        rows = [{name: row[name] for name in row if name != "scenario"} for row in rows]
    return labels, rows


def _checked_seed(seed: int) -> int:
    if not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be an integer or None, not {seed!r}")
    if seed < 0:
        raise ValueError(f"seed must be zero or more, not {seed!r}")
    return operator.index(seed)
