"""Runs one trial of a model, and reads its results."""

import dis
import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from cimba._core import Trial
from cimba._errors import DeadlockError, ModelError
from cimba._experiment.attachments import event_table
from cimba._experiment.design import plain
from cimba._experiment.job import Captures, Refusal
from cimba._experiment.objects import are_atoms, nested_codes
from cimba._experiment.outside import Outside
from cimba._mistakes import cite, explain
from cimba._model.bindings import Binding
from cimba._model.callbacks import Job
from cimba._model.fields import INITIAL_VALUES, Kind
from cimba._model.parts import Part, assign
from cimba._model.reads import are_same
from cimba._model.starting import Callback, bound, callbacks_of, start
from cimba._model.traces import Traces, TraceSource
from cimba._model.world import Field, World
from cimba._stalls import stalls
from cimba._stats import Dataset

if TYPE_CHECKING:
    from cimba._model.simulation import Simulation


class ModelTrials:
    """`function_for` gives what to run for a callback, and `storage` the classes to make."""

    def __init__(
        self,
        simulation: "Simulation",
        outside: Outside,
        function_for: Callable[[Binding], Any],
        storage: Mapping[type, type],
    ):
        self.time: float | None = None
        self.attachments: Captures = {}
        self._simulation, self._outside = simulation, outside
        self._function_for, self._storage = function_for, storage
        self._outputs = set(simulation.layout.outputs or ())
        self._stalls_seen: dict[tuple[Any, ...], Captures] = {}

    def __call__(
        self, params: Mapping[str, Any], seed: int, index: int
    ) -> tuple[dict[str, Any], Captures]:
        simulation, window = self._simulation, self._simulation.window
        limits = window.history_limit, window.instant_limit, window.event_log
        new_trial = partial(Trial, index, seed, window.start_time, *limits)
        self.time, self.attachments = window.start_time, {}
        generators: dict[Any, Any] = {}
        try:
            if simulation.traces.sources:
                params = {**params, **simulation.traces.inputs(seed, index, generators)}
            run = partial(self._run, generators)
            return simulation.plan.in_world(
                run, new_trial, params, seed, self._outside, self._storage
            )
        except ModelError as error:
            raise Refusal from error
        except (AttributeError, TypeError) as error:
            explain(error)
            raise

    def _run(
        self, generators: dict[Any, Any], trial: Trial, world: World
    ) -> tuple[dict[str, Any], Captures]:
        window, log = self._simulation.window, trial.log
        started: list[tuple[Callback, str]] = []  # the collectors, and what processes made
        try:
            self._prepare(trial, world, generators)
            params = (
                params_seen(world, self._simulation.shown)
                if world.construction.has_run_init or self._simulation.plan.is_dynamic
                else {}
            )
            world.start = partial(self._start, world, started)
            world.start(world.parts)
            made = len(world.construction.parts), trial.entities_made
            trial.run(window.warmup, window.duration, window.cooldown)
            if made != (len(world.construction.parts), trial.entities_made):
                world.name_latecomers()
                world.renamed.update({id(label): (label, each.label) for each, label in started})
            waiting, deadlock = stalls(trial)
            self.attachments = self._stall_attachment(tuple(waiting.items()))
            if deadlock:
                raise DeadlockError(deadlock)
            collectors = [each for each, _ in started if each.binding.role.job is Job.COLLECT]
            for part, binding in sorted(collectors, key=lambda each: -each.part.depth):
                bound(self._function_for(binding), part, world.model.instance)()
            world.check_attributes(self._assignments)
            results = self._results(world) | params
        finally:
            self.time = trial.now
            if log is not None:
                self.attachments = {
                    **self.attachments,
                    "event log": event_table(log, world.renamed),
                }
        if trial.captured:
            return results, {**_captures(trial), **self.attachments}
        return results, self.attachments

    def _prepare(self, trial: Trial, world: World, generators: dict[Any, Any]) -> None:
        world.check_values()
        for field in world.fields.values():
            if field.kind is Kind.TRACE:
                for owner in field.owners:
                    if field.name not in owner.swept:
                        source = default_trace(
                            self._simulation.traces, field.flat, owner, field.name
                        )
                        assign(
                            owner.instance,
                            field.name,
                            source.for_trial(trial.seed, trial.index, generators),
                        )
        world.start_entities(world.fields)

    def _start(self, world: World, started: list[tuple[Callback, str]], parts: list[Part]) -> None:
        model = world.model.instance
        for callback in callbacks_of(parts, self._simulation.plan.registered):
            part, binding = callback
            label = callback.label
            if binding.role.job is not Job.COLLECT:
                start(callback, bound(self._function_for(binding), part, model), label)
            if binding.role.job is Job.COLLECT or not part.is_named:
                started.append((callback, label))

    def _stall_attachment(self, waiting: tuple[Any, ...]) -> Captures:
        """Most trials end with the same few servers idle, and share one attachment."""
        if len(self._stalls_seen) > 1000:
            self._stalls_seen.clear()
        return self._stalls_seen.setdefault(waiting, {"stalls": waiting})

    def _results(self, world: World) -> dict[str, Any]:
        results: dict[str, Any] = {}
        new_outputs = []
        for flat, field in world.fields.items():
            if field.kind in INITIAL_VALUES and flat[-1] != ".":
                results[flat] = _gathered(field, [_result(field, part) for part in field.owners])
                if field.kind is Kind.OUTPUT and flat not in self._outputs:
                    new_outputs.append(flat)
        if new_outputs:
            self.attachments = {**self.attachments, "outputs": tuple(new_outputs)}
        return results

    def _assignments(self, name: str) -> str:
        codes = dict.fromkeys(function.__code__ for function in self._outside.survey.functions)
        steps = (
            (x, step)
            for code in codes
            for x in nested_codes(code)
            for step in dis.get_instructions(x)
        )
        return "".join(
            f"\n{cite(code.co_filename, step.positions.lineno or code.co_firstlineno)}"
            for code, step in steps
            if step.opname == "STORE_ATTR" and step.argval == name and step.positions
        )


def default_trace(traces: Traces, flat: str, owner: Part, name: str) -> TraceSource:
    is_lasting = owner.is_as_preset(name) and not (owner.is_called and name in owner.preset)
    return traces.default(flat, getattr(owner.instance, name), is_lasting)


def _gathered(field: Field, values: list[Any]) -> Any:
    if not field.in_collection:
        return values[0]
    return tuple(values) if field.keyed is None else dict(zip(field.keyed, values, strict=True))


def params_seen(world: World, shown: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters whose values, as the trial starts, are not those that the design shows."""
    seen = {}
    for field in world.fields_of(Kind.PARAM):
        is_given = field.flat in world.construction.inputs
        if field.flat in shown and (field.in_collection or not is_given):
            values = [plain(getattr(owner.instance, field.name)) for owner in field.owners]
            if are_atoms(values) and (
                is_given or not are_same(_gathered(field, values), shown[field.flat])
            ):
                seen[field.flat] = _gathered(field, values)
    return seen


def _result(field: Field, owner: Part) -> int | float:
    value = getattr(owner.instance, field.name)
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
