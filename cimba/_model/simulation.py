"""A model as an experiment sees it: a function of parameters and a seed."""

import operator
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from cimba import _logging
from cimba._core import Trial
from cimba._experiment.batch import Captures
from cimba._experiment.design import plain
from cimba._mistakes import suggest_attribute
from cimba._model.fields import ENTITY_TYPES, Kind
from cimba._model.plan import WINDOW_NAMES, Field, Plan, is_immutable
from cimba._model.traces import TraceSource
from cimba._model.world import World, assign
from cimba._model.yield_free import Translator
from cimba._stats import Dataset

_RESULT_KINDS = (Kind.OUTPUT, Kind.STATE, Kind.FLOAT_STATE)


@dataclass(frozen=True)
class Window:
    start_time: float
    warmup: float
    duration: float | None
    cooldown: float
    history_limit: int


class Simulation:
    def __init__(self, plan: Plan, window: Window, traces: Mapping[str, TraceSource]):
        self.plan = plan
        self.window = window
        self.traces = traces
        self.shapes = {
            field.flat: (len(field.owners),) if field.in_collection else ()
            for field in plan.fields_of(*_RESULT_KINDS)
        }
        self.outputs = [field.flat for field in plan.fields_of(Kind.OUTPUT)]
        self.datasets = _item_counts(plan.fields_of(Kind.DATASET))
        self.histories = _item_counts(plan.fields_of(*ENTITY_TYPES.keys() - {Kind.DATASET, Kind.CONDITION}))

    def trial_function(self) -> "ModelTrials":
        return ModelTrials(self)


def _item_counts(fields: list[Field]) -> dict[str, int | None]:
    counts: dict[str, int | None] = {}
    for field in fields:
        if field.kind is Kind.PQUEUES:  # a count that a parameter sets shows in the captures
            counts[field.flat] = sum(size for size in field.sizes if isinstance(size, int))
        else:
            counts[field.flat] = len(field.owners) if field.in_collection else None
    return counts


class ModelTrials:
    """Runs trials of a model, in whichever process it is sent to."""

    def __init__(self, simulation: Simulation):
        self.time: float | None = None
        self._plan = plan = simulation.plan
        self._window = simulation.window
        self._traces = [(plan.fields[name], source) for name, source in simulation.traces.items()]
        self._entities = plan.fields_of(*ENTITY_TYPES)
        self._results = plan.fields_of(*_RESULT_KINDS)
        self._log_flags = _logging.settings.flags
        self._translator = Translator(plan)

    def __call__(
        self, params: Mapping[str, Any], seed: int, index: int
    ) -> tuple[dict[str, Any], Captures]:
        window = self._window
        trial = Trial(index, seed, window.start_time, window.history_limit)
        flags, _logging.settings.flags = _logging.settings.flags, self._log_flags
        try:
            with trial:
                world = self._build(trial, params)
                trial.run(window.warmup, window.duration, window.cooldown)
                world.collect()
                world.check_attributes()
                return self._read_results(world), _captures(trial)
        except AttributeError as error:
            suggest_attribute(error)
            raise
        finally:
            self.time = trial.now
            _logging.settings.flags = flags

    def _build(self, trial: Trial, params: Mapping[str, Any]) -> World:
        window = self._window
        world = World(self._plan, trial)
        values = window.start_time, window.warmup, window.duration, window.cooldown, trial.seed
        for name, value in zip(WINDOW_NAMES, values, strict=True):
            assign(world.objects[0], name, value)
        for name, value in params.items():
            field = self._plan.fields[name]
            items = value if field.in_collection else (value,)
            world.write(field, [each if is_immutable(each) else deepcopy(each) for each in items])
        for field, source in self._traces:
            world.write(field, source.for_trial(trial.seed, trial.index))
        world.populate(self._entities, self._translator.body)
        return world

    def _read_results(self, world: World) -> dict[str, Any]:
        results = {}
        for field in self._results:
            values = [_as_result(field, value) for value in world.read(field)]
            results[field.flat] = tuple(values) if field.in_collection else values[0]
        return results


def _as_result(field: Field, value: Any) -> int | float:
    if type(value) is float:
        return value
    value = plain(value)
    if field.kind is Kind.STATE and hasattr(value, "__index__"):
        return int(operator.index(value))
    if not (hasattr(value, "__float__") or hasattr(value, "__index__")) or hasattr(value, "shape"):
        hint = "; was a call's `()` left out?" if callable(value) else ""
        raise TypeError(f"the {field.kind.value} {field.flat} must be a number, not {value!r}{hint}")
    return float(value)


def _captures(trial: Trial) -> Captures:
    return {
        each.key: each.values() if isinstance(each, Dataset) else each.table()
        for each in dict.fromkeys(trial.captured)
    }
