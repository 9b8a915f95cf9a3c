"""A model as an experiment sees it: a function of parameters and a seed."""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from cimba import _logging
from cimba._core import Trial
from cimba._errors import DeadlockError
from cimba._experiment.attachments import event_table
from cimba._experiment.batch import Captures
from cimba._experiment.design import plain
from cimba._experiment.reach import Reach
from cimba._mistakes import explain
from cimba._model.callbacks import Job
from cimba._model.entities import World
from cimba._model.fields import ENTITY_TYPES, Kind
from cimba._model.parts import Part
from cimba._model.plan import WINDOW_NAMES, Callback, Field, Plan
from cimba._model.source import restore_source, source_snapshot
from cimba._model.traces import TraceSource
from cimba._model.world import Builder
from cimba._stalls import stalls
from cimba._stats import Dataset

_RESULT_KINDS = (Kind.OUTPUT, Kind.STATE, Kind.FLOAT_STATE)


@dataclass(frozen=True)
class Window:
    start_time: float
    warmup: float
    duration: float | None
    cooldown: float
    history_limit: int
    instant_limit: int
    event_log: bool


class Simulation:
    def __init__(
        self,
        plan: Plan,
        window: Window,
        traces: Mapping[str, TraceSource],
        param_values: Callable[[], list[Any]],
    ):
        self.plan = plan
        self.window = window
        self.traces = traces
        self.param_values = param_values
        self.shapes: Mapping[str, tuple[int, ...]] = {
            field.flat: (len(field.owners),) if field.in_collection else ()
            for field in plan.fields_of(*_RESULT_KINDS)
        }
        self.outputs: Sequence[str] = [field.flat for field in plan.fields_of(Kind.OUTPUT)]
        self.datasets = _item_counts(plan.fields_of(Kind.DATASET))
        self.histories = _item_counts(
            plan.fields_of(*ENTITY_TYPES.keys() - {Kind.DATASET, Kind.CONDITION})
        )

    def trial_function(self, compile: bool) -> "ModelTrials":
        trials = ModelTrials(self, compile)
        trials.builder  # noqa: B018  # so that workers find the build ready
        return trials


def _item_counts(fields: list[Field]) -> Mapping[str, int | None]:
    counts: dict[str, int | None] = {}
    for field in fields:
        if field.kind is Kind.PQUEUES:  # a count that a parameter sets shows in the captures
            counts[field.flat] = sum(size for size in field.sizes if isinstance(size, int))
        else:
            counts[field.flat] = len(field.owners) if field.in_collection else None
    return counts


class ModelTrials:
    """Runs trials of a model, in whichever process it is sent to."""

    def __init__(self, simulation: Simulation, compile: bool):
        self._compiled_for = simulation.param_values() if compile else None
        self.time: float | None = None
        self.attachments: Captures = {}
        self._stalls_seen: dict[tuple[Any, ...], Captures] = {}
        self._plan = simulation.plan
        self._window = window = simulation.window
        self._traces = simulation.traces
        self._results = self._plan.fields_of(*_RESULT_KINDS)
        lengths = window.start_time, window.warmup, window.duration, window.cooldown
        self._settings = dict(zip(WINDOW_NAMES, lengths, strict=False))
        self._log_flags = _logging.settings.flags

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "builder"}
        return {**state, "source": source_snapshot()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_source(state.pop("source"))
        vars(self).update(state)

    @cached_property
    def builder(self) -> Builder:
        plan = self._plan
        translator = cache(lambda: import_module("cimba._model.yield_free").Translator(plan))

        def as_python(callback: Callback) -> Any:
            function = callback.binding.function
            is_process = callback.binding.role.job is Job.PROCESS
            is_plain = not inspect.isgeneratorfunction(function)
            return translator().body(function) if is_process and is_plain else function

        if self._compiled_for is None:
            return Builder(plan, [part.cls for part in plan.parts], as_python)
        from cimba._compile.program import Program

        program = Program(plan, self._compiled_for, translator())
        return Builder(plan, program.classes(), lambda each: program.entry(each, as_python))

    def reach(self, params: list[Any]) -> Reach:
        return Reach([*self._plan.roots, *params], {part.cls: None for part in self._plan.parts})

    def __call__(
        self, params: Mapping[str, Any], seed: int, index: int
    ) -> tuple[dict[str, Any], Captures]:
        window = self._window
        trial = Trial(
            index,
            seed,
            window.start_time,
            window.history_limit,
            window.instant_limit,
            window.event_log,
        )
        flags, _logging.settings.flags = _logging.settings.flags, self._log_flags
        log, self.attachments = trial.log, {}
        try:
            with trial:
                inputs = {**params, **self._trace_inputs(seed, index)} if self._traces else params
                world = self.builder.build(self._settings, seed, inputs)
                trial.run(window.warmup, window.duration, window.cooldown)
                waiting, deadlock = stalls(trial)
                self.attachments = self._stall_attachment(tuple(waiting.items()))
                if deadlock:
                    raise DeadlockError(deadlock)
                self.builder.collect(world)
                self.builder.check_attributes(world)
                results, captures = self._read_results(world), trial.captured and _captures(trial)
        except (AttributeError, TypeError) as error:
            explain(error)
            raise
        finally:
            self.time = trial.now
            _logging.settings.flags = flags
            if log is not None:
                self.attachments = {**self.attachments, "event log": event_table(log)}
        return results, {**captures, **self.attachments} if captures else self.attachments

    def _stall_attachment(self, waiting: tuple[Any, ...]) -> Captures:
        """Most trials end with the same few servers idle, and share one attachment."""
        if len(self._stalls_seen) > 1000:
            self._stalls_seen.clear()
        return self._stalls_seen.setdefault(waiting, {"stalls": waiting})

    def _trace_inputs(self, seed: int, index: int) -> dict[str, Any]:
        inputs = {}
        for name, source in self._traces.items():
            by_item = source.for_trial(seed, index)
            inputs[name] = by_item if self._plan.fields[name].in_collection else by_item[0]
        return inputs

    def _read_results(self, world: World) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for field in self._results:
            if field.in_collection:
                results[field.flat] = tuple(_result(world, field, part) for part in field.owners)
            else:
                results[field.flat] = _result(world, field, field.owners[0])
        return results


def _result(world: World, field: Field, owner: Part) -> int | float:
    value = getattr(world[owner.number], field.name)
    if type(value) is float or (type(value) is int and field.kind is Kind.STATE):
        return value
    value = plain(value)
    if field.kind is Kind.STATE and hasattr(value, "__index__"):
        return int(operator.index(value))
    if not (hasattr(value, "__float__") or hasattr(value, "__index__")) or hasattr(value, "shape"):
        hint = "; was a call's `()` left out?" if callable(value) else ""
        raise TypeError(
            f"the {field.kind.value} {field.flat} must be a number, not {value!r}{hint}"
        )
    return float(value)


def _captures(trial: Trial) -> Captures:
    return {
        each.key: each.values() if isinstance(each, Dataset) else each.table()
        for each in dict.fromkeys(trial.captured)
    }
