"""Runs one trial of a model."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from cimba._core import Trial
from cimba._errors import DeadlockError, ModelError
from cimba._experiment.attachments import event_table
from cimba._experiment.job import Captures, Refusal
from cimba._experiment.outputs import is_mapping
from cimba._experiment.outside import Outside
from cimba._mistakes import explain
from cimba._model.bindings import Binding
from cimba._model.callbacks import Job
from cimba._model.checks import check_attributes, check_values
from cimba._model.fields import Kind
from cimba._model.harvest import OUTPUT_KINDS, Returns, captures_of, field_results, params_seen
from cimba._model.parts import Part, assign
from cimba._model.starting import Callback, bound, callbacks_of, start
from cimba._model.traces import Traces, TraceSource
from cimba._model.world import World
from cimba._stalls import stalls, troubles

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
        simulation, log = self._simulation, trial.log
        try:
            check_values(world)
            self._give_default_traces(trial, world, generators)
            world.start_entities()
            may_differ = world.construction.has_run_init or simulation.plan.is_dynamic
            params = params_seen(world, simulation.shown) if may_differ else {}
            collectors = self._simulate(trial, world)
            results, samples = self._collect(world, collectors)
        finally:
            self.time = trial.now
            if log is not None:
                self._attach("event log", event_table(log, world.renamed))
        if trial.captured or samples:
            return results | params, captures_of(trial) | samples | self.attachments
        return results | params, self.attachments

    def _give_default_traces(self, trial: Trial, world: World, generators: dict[Any, Any]) -> None:
        for field in world.fields.values():
            for owner in field.owners if field.kind is Kind.TRACE else ():
                if field.name not in owner.swept:
                    source = default_trace(self._simulation.traces, field.flat, owner, field.name)
                    trace = source.for_trial(trial.seed, trial.index, generators)
                    assign(owner.instance, field.name, trace)

    def _simulate(self, trial: Trial, world: World) -> list[Callback]:
        """Run it to its end, and return the collectors."""
        window = self._simulation.window
        started: list[tuple[Callback, str]] = []  # the collectors, and what processes made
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
        if any(found := troubles(trial)):
            self._attach("troubles", found)
        return [each for each, _ in started if each.binding.role.job is Job.COLLECT]

    def _collect(self, world: World, collectors: list[Callback]) -> tuple[dict[str, Any], Captures]:
        returns = Returns(world)
        for part, binding in sorted(collectors, key=lambda each: -each.part.depth):
            outputs = bound(self._function_for(binding), part, world.model.instance)()
            if outputs is not None and is_mapping(outputs):
                returns.add(part, outputs)
        check_attributes(world, self._outside.survey.functions)
        results = field_results(world)
        undeclared = (flat for flat in results if flat not in self._simulation.layout.items)
        new = [*(x for x in undeclared if world.fields[x].kind in OUTPUT_KINDS), *returns.numbers]
        if new:
            self._attach("outputs", tuple(new))
        return results | returns.numbers, returns.samples

    def _attach(self, name: str, value: Any) -> None:
        self.attachments = {**self.attachments, name: value}

    def _start(self, world: World, started: list[tuple[Callback, str]], parts: list[Part]) -> None:
        model = world.model.instance
        for callback in callbacks_of(world, parts, self._simulation.plan.registered):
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


def default_trace(traces: Traces, flat: str, owner: Part, name: str) -> TraceSource:
    is_lasting = owner.is_as_preset(name) and not (owner.is_called and name in owner.preset)
    return traces.default(flat, getattr(owner.instance, name), is_lasting)
