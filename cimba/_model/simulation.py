"""A model as an experiment sees it: a function of parameters and a seed."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cimba._engine._dates import PROVISIONAL, Dates
from cimba._experiment.design import Cross, Design, Seeding, listed
from cimba._experiment.generators import turn
from cimba._experiment.keys import item_name
from cimba._experiment.layout import Layout
from cimba._experiment.outside import Outside
from cimba._experiment.survey import code_in
from cimba._model.bindings import Binding
from cimba._model.callbacks import Purpose
from cimba._model.checks import check_plain_classes
from cimba._model.fields import WITH_HISTORY, Kind
from cimba._model.harvest import OUTPUT_KINDS, RESULT_KINDS
from cimba._model.levels import Matcher
from cimba._model.live import LiveModelTrials
from cimba._model.logged_trials import LoggedTrials, LogLimit
from cimba._model.plan import WINDOW_NAMES, Plan
from cimba._model.reads import are_same
from cimba._model.traces import OwnTrace, TraceSource
from cimba._model.trials import ModelTrials, default_trace
from cimba._model.world import World

if TYPE_CHECKING:
    from cimba._reader.code import ModelCode
    from cimba._reader.twins import Twins

MOST_FUNCTIONS = 1000  # that are remembered; an `__init__` may register new ones in each trial


@dataclass(frozen=True)
class TrialSettings:
    start_time: float = 0.0
    warmup: float = 0.0
    duration: float | None = 1.0
    cooldown: float = 0.0
    history_limit: int = 0
    instant_limit: int = 1
    event_log: bool = False


class Simulation:
    is_logged = False  # whatever its window says, and with no other difference
    log_limit = LogLimit()  # if it is so

    def __init__(self, model: Any, window: TrialSettings, dates: Dates | None = PROVISIONAL):
        self.window = window
        times = window.start_time, window.warmup, window.duration, window.cooldown
        settings = dict(zip(WINDOW_NAMES, times, strict=False))
        with turn():  # which takes a live trial's changes out of the classes
            self.plan = Plan(model, settings, dates)
        self.packages = self.plan.packages
        self.layout = Layout()
        self.per_trial_inputs: Sequence[str] = ()
        self.wanted: str | None = None  # a history that every trial is to capture
        # The design's parameters, each with the one default that it shows for it; else with None.
        self.shown: dict[str, Any] = {}
        self._matcher = Matcher(self.plan)
        self.traces = self._matcher.traces
        self._first: dict[str, Any] = {}  # the inputs of the first design point
        self._values: list[Any] = []  # the objects among all of them
        self._bodies: dict[bool, Bodies] = {}  # the latest, plain and compiled

    def _cimba_essence(self) -> list[Any]:
        return [self.plan, self.window, self.traces]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bodies": {}}

    @property
    def name(self) -> str:
        return str(self.plan.entries[0].cls.__name__)

    def entity_paths(self, inputs: Callable[[], dict[str, Any]]) -> dict[str, str]:
        """Such as families[3].tools[5].unit for families__tools__unit_47, at a design point."""
        with self.plan.probing():
            return _entity_paths(self.plan.probe(inputs))

    @cached_property
    def roots(self) -> list[Any]:
        return [*self.plan.roots(), *code_in(x.function for x in self.traces.all_sources())]

    def design(
        self,
        keywords: Mapping[str, Any],
        scenarios: Any,
        replications: int,
        seed: int | None,
        seeding: Seeding,
    ) -> Design:
        worlds: list[World] = []
        samples: list[tuple[World, Cross]] = []  # of the scenarios that may differ in their traces

        def levels_for(given: Mapping[str, Any]) -> Cross:
            cross = self._cross(given, keywords)
            if not samples or self.traces.differ:
                samples.append((self._matcher.worlds[0], cross))
            worlds.extend(self._matcher.worlds if len(worlds) < 100 else ())
            return cross

        keywords, kinds = listed(keywords), self.plan.entries[0].cls._cimba_kinds
        with self.plan.probing():
            design = Design(
                levels_for, keywords, scenarios, replications, seed, seeding, "scenario" in kinds
            )
            self.plan.check(worlds[0])
        self._first = {n: x for n, x in design.inputs(0).items() if type(x) is not OwnTrace}
        self._values = design.objects()
        self.layout = _layout(worlds, self.window.start_time)
        if dates := self.plan.dates:
            self.layout = replace(self.layout, start_date=dates.start, time_unit=dates.unit)
        self._samples = samples
        self._matcher.forget_worlds()
        return design

    def levels_for(self, keywords: Mapping[str, Any]) -> Cross:
        try:
            with self.plan.probing():
                cross = self._cross(keywords, {})
            if self.traces.differ:
                self._check_sources(self._matcher.worlds[0], cross)
        finally:
            self._matcher.forget_worlds()
        return cross

    def _cross(self, given: Mapping[str, Any], keywords: Mapping[str, Any]) -> Cross:
        """`given` has the experiment's `keywords`, but for those that the scenario overrides."""
        own = {name for name in given if name not in keywords or given[name] is not keywords[name]}
        self._matcher.traces = scenario = self.traces.without(own)
        try:
            cross = self._matcher.cross(given)
        finally:
            self._matcher.traces = self.traces
        for field in (x for world in self._matcher.worlds for x in world.fields_of(Kind.TRACE)):
            if field.flat in keywords:
                self.traces.add(field.flat, keywords[field.flat], field.keys())
            if field.flat in own:
                cross.inputs[field.flat] = [OwnTrace(scenario.sources[field.flat])]
                self.traces.differ = True
        for flat, (default, *_) in cross.levels.items():
            if flat in cross.inputs:
                self.shown.setdefault(flat, None)
            else:
                self.shown[flat] = (
                    None
                    if flat in self.shown and not are_same(self.shown[flat], default)
                    else default
                )
        return cross

    def check_traces(self, trials: int) -> None:
        for world, cross in vars(self).pop("_samples"):
            for source in self._check_sources(world, cross):
                source.check_rows(trials)
        sources = self.traces.all_sources()
        for source in sources:
            source.check_rows(trials)
        self.per_trial_inputs = [each.name for each in sources if len(each.rows) > 1]

    def _check_sources(self, world: World, cross: Cross) -> list[TraceSource]:
        """Every Trace of the scenario must have one. Returns those that are defaults."""
        sources = self.traces.sources_for({name: x[0] for name, x in cross.inputs.items()})
        defaults = []
        for field in world.fields_of(Kind.TRACE):
            keys, given = field.keys() or (None,), sources.get(field.flat, {})
            for key in given.keys() - keys if not self.plan.is_dynamic else ():
                raise IndexError(f"{field.flat} has no item {key!r}")
            for key, owner in zip(keys, field.owners, strict=False):
                if key not in given and not hasattr(owner.instance, field.name):
                    where = owner.describe(field.name)
                    raise TypeError(f"{where} has no default, so give {field.flat}=...")
                if key not in given:
                    defaults.append(default_trace(self.traces, field.flat, owner, field.name))
        return defaults

    def capturing(self, name: str) -> "Simulation":
        """The same, but its trials also capture that history."""
        twin = copy.copy(self)
        twin.wanted, twin._bodies = name, {}
        return twin

    def logging(self) -> "Simulation":
        """The same, but its trials keep event logs."""
        twin = copy.copy(self)
        twin.is_logged, twin._bodies = True, {}
        return twin

    @contextmanager
    def cutting_logs(self, most_rows: int) -> Iterator[None]:
        """Meanwhile, a log from `logging()` ends soon after so many rows."""
        self.log_limit = LogLimit(most_rows, will_do=True)
        try:
            yield
        finally:
            del self.log_limit

    def trial_function(self, compile: bool, outside: Outside) -> ModelTrials:
        trials = LoggedTrials if self.is_logged else ModelTrials
        return trials(self, outside, self._bodies_for(compile, outside).function_for)

    def live_functions(self, compile: bool, outside: Outside) -> Callable[[Any], LiveModelTrials]:
        """Makes what starts live trials, one at a time, from its own view of the outside state."""
        bodies = self._bodies_for(compile, outside)
        return lambda own: LiveModelTrials(self, own, bodies.function_for)

    def _bodies_for(self, compile: bool, outside: Outside) -> "Bodies":
        if compile not in self._bodies or not self._bodies[compile].suit(outside):
            self._bodies[compile] = Bodies(self, outside, compile)
        return self._bodies[compile]

    def code_and_twins(self, outside: Outside | None = None) -> "tuple[ModelCode, Twins]":
        from cimba._reader.code import ModelCode
        from cimba._reader.twins import Twins

        def sample() -> World | None:
            with self.plan.probing(), suppress(Exception if self.shown else ()):  # type: ignore[arg-type]
                return self.plan.probe(lambda: self._first)
            return None

        if outside is None:
            sample()  # which finds the classes that `__init__` makes
            outside = Outside([*self.roots, *code_in(self._values)], self.packages)
        code = ModelCode(self.plan, outside.survey, sample, self._values)
        return code, Twins(code)


class Bodies:
    """What to run for each callback. For a process, that is a function that returns a generator."""

    def __init__(self, simulation: Simulation, outside: Outside, compile: bool):
        check_plain_classes(outside.survey.classes)
        self._simulation, self._outside = simulation, outside
        self._functions: dict[tuple[Any, Purpose], Callable[..., Any]] = {}
        self._program: Any = None
        if compile:
            from cimba._compile.program import Program

            self._program = Program(*self._readers)

    def suit(self, outside: Outside) -> bool:
        """Whether they can serve another run."""
        return outside is self._outside and (self._program is None or self._program.is_current())

    @cached_property
    def _readers(self) -> "tuple[ModelCode, Twins]":
        return self._simulation.code_and_twins(self._outside)

    def function_for(self, binding: Binding) -> Callable[..., Any]:
        key = binding.function, binding.role.job
        if key not in self._functions:
            if len(self._functions) > MOST_FUNCTIONS:
                self._functions.clear()
            program, as_python = self._program, self._as_python
            self._functions[key] = (
                program.entry(binding, as_python) if program else as_python(binding)
            )
        return self._functions[key]

    def _as_python(self, binding: Binding) -> Any:
        is_plain = not inspect.isgeneratorfunction(binding.function)
        is_process = binding.role.job is Purpose.PROCESS
        return (
            self._readers[1].body(binding.function) if is_process and is_plain else binding.function
        )


def _entity_paths(world: World) -> dict[str, str]:
    paths = {}
    for field in (each for each in world.fields.values() if each.is_named and each.entities):
        counts, seen = Counter(field.owners), Counter[Any]()
        keys = field.keys() or [None]
        for key, owner, entity in zip(keys, field.owners, field.entities, strict=False):
            path = f"{owner.path}.{field.name}".lstrip(".")
            if counts[owner] > 1 or (field.in_collection and not owner.steps):
                own_key = key[len(owner.steps) :] if type(key) is tuple else key
                path = item_name(path, seen[owner] if field.keyed is None else own_key)
            seen[owner] += 1
            if entity.name in (field.flat, f"{field.flat}_{key}", item_name(field.flat, key)):
                paths[entity.name] = path
    return paths


def _layout(worlds: list[World], start_time: float) -> Layout:
    def items(*kinds: Kind, only_collections: bool = False) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for field in (each for world in worlds for each in world.fields_of(*kinds)):
            if (keys := field.keys()) is not None:
                found[field.flat] = tuple(dict.fromkeys((*found.get(field.flat, ()), *keys)))
            elif not only_collections:
                found[field.flat] = None
        return found

    results = items(*RESULT_KINDS) | items(Kind.PARAM, only_collections=True)
    outputs = list(items(*OUTPUT_KINDS))
    return Layout(results, outputs, items(Kind.DATASET), items(*WITH_HISTORY), start_time)
