"""Runs one trial of a model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from cimba._core import Trial
from cimba._engine._errors import DeadlockError, ModelError
from cimba._engine._logbook import Logbook
from cimba._engine._mistakes import explain, runs_models
from cimba._engine._stalls import long_lines, stalls, troubles
from cimba._experiment.attachments import LOG
from cimba._experiment.batch import FIGURES_NAME
from cimba._experiment.job import Captures, FailedTrial, Outcome, Refusal
from cimba._experiment.outputs import is_mapping
from cimba._experiment.outside import Outside
from cimba._model._scripts import Script
from cimba._model.bindings import Binding
from cimba._model.checks import check_attributes, check_values
from cimba._model.construction import Construction
from cimba._model.dating import switch_to
from cimba._model.fields import Kind
from cimba._model.harvest import (
    OUTPUT_KINDS,
    Returns,
    capture_history,
    captures_of,
    entity_figures,
    field_results,
    open_counts,
    params_seen,
    shares_of,
    tables_of,
)
from cimba._model.parts import Part, assign
from cimba._model.starting import callbacks_of
from cimba._model.traces import Traces, TraceSource
from cimba._model.world import World

if TYPE_CHECKING:
    from cimba._model._moulds import Mould
    from cimba._model.simulation import Simulation

LINE_NAMES = ("line", "put_line", "get_line")


class Underway:
    """What the running trial has come to so far."""

    world: Any = None
    returns: Returns | None = None
    made = 0, 0  # how many components and entities it began with
    labels: Mapping[str, str] = {}  # what processes are called at the end, by what at first

    def __init__(self, time: float | None = None):
        self.time = time
        self.attachments: Captures = {}  # which other trials may have too, so it is never edited
        self.scripts: list[Script] = []  # the model's, then those of components that it has made
        self.lines: list[Any] = []  # the long ones as the window closes; a cooldown may drain them

    def let_go(self) -> None:
        """Of the closed trial's objects, or its samples would wait for the garbage collector."""
        self.returns = None
        while self.scripts:
            self.scripts.pop().unbind()

    def attach(self, name: str, value: Any) -> None:
        self.attachments = {**self.attachments, name: value}


class ModelTrials:
    """`function_for` gives what to run for a callback."""

    def __init__(
        self,
        simulation: "Simulation",
        outside: Outside,
        function_for: Callable[[Binding], Any],
    ):
        self._simulation, self._outside = simulation, outside
        self._function_for = function_for
        self._stalls_seen: dict[tuple[Any, ...], Captures] = {}
        window = simulation.window
        self._limits = (
            window.start_time,
            window.history_limit,
            window.instant_limit,
            window.event_log or simulation.is_logged,
        )
        self._declared = {*simulation.layout.items, FIGURES_NAME}
        # Keeping a line's rows takes time, so it is done only where they could be captured.
        names = outside.survey.names
        self._keeps_line_rows = "capture" in names and not names.isdisjoint(LINE_NAMES)
        self._keeps_line_rows |= str(simulation.wanted).endswith("line") or window.event_log
        self._underway = Underway()
        self._mould: Mould | None = None
        # A mould is made after so many whole constructions, which doubles while none is of use.
        self._patience = self._wait = 2
        self._script = Script()  # the mould's
        self._params: tuple[Any, dict[str, Any]] = None, {}  # its latest inputs, and what they show

    def _new_trial(self, index: int, seed: int) -> Trial:
        trial = Trial(index, seed, *self._limits)
        if self._keeps_line_rows:
            trial.keeps_line_rows = True
        return trial

    @runs_models
    def __call__(self, params: Mapping[str, Any], seed: int, index: int) -> Outcome:
        self._underway = Underway(self._simulation.window.start_time)
        outer = switch_to(self._simulation.plan.dates)
        try:
            if self._mould is not None and (
                outcome := self._moulded(self._mould, params, seed, index)
            ):
                return outcome
            return self._constructed(params, seed, index)
        except ModelError as error:
            raise Refusal from error
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if isinstance(error, AttributeError | TypeError):
                explain(error)
            raise FailedTrial(self._underway.time, self._underway.attachments) from error
        finally:
            switch_to(outer)
            self._underway.let_go()

    def _moulded(
        self, mould: "Mould", params: Mapping[str, Any], seed: int, index: int
    ) -> Outcome | None:
        world = mould.world
        with self._new_trial(index, seed) as trial, world.construction:
            try:
                fits = mould.fill(trial, params, seed)
            except Exception:  # a whole construction will raise it again
                fits = False
            if fits:
                if self._params[0] is not params:
                    self._params = params, self._params_seen(world)
                return self._run(trial, world, self._script, self._params[1])
        self._mould = None
        world.construction.close()
        self._patience = self._wait = 1 if mould.uses > 2 else 2 * self._patience
        self._outside.restore_unremarked()
        self._outside.seed(seed)
        return None

    def _constructed(self, params: Mapping[str, Any], seed: int, index: int) -> Outcome:
        traces = self._simulation.traces
        generators: dict[Any, Any] = {}
        used: list[Any] = []
        if traces.sources or traces.differ:
            params = traces.inputs(params, seed, index, generators)
        elif self._wait <= 0:
            self._make_mould(params)
            self._outside.seed(seed)
        self._wait -= 1

        def run(trial: Trial, world: World) -> Outcome:
            used.append(world.construction)
            check_values(world)
            self._give_default_traces(trial, world, generators)
            world.start_entities()
            return self._run(
                trial, world, self._script_of(world, world.parts), self._params_seen(world)
            )

        new_trial = partial(self._new_trial, index, seed)
        try:
            return self._simulation.plan.in_world(run, new_trial, params, seed, self._outside)
        finally:
            while used:
                self._discard(used.pop())

    def _discard(self, construction: Construction) -> None:
        construction.close()

    def _make_mould(self, params: Mapping[str, Any]) -> None:
        self._patience = self._wait = 2 * self._patience
        with suppress(ModelError):
            if mould := self._simulation.plan.mould(params, self._outside):
                check_values(mould.world)
                self._script = self._script_of(mould.world, mould.world.parts)
                self._mould, self._params = mould, (None, {})

    def _params_seen(self, world: World) -> dict[str, Any]:
        may_differ = world.construction.has_run_init or self._simulation.plan.is_dynamic
        return params_seen(world, self._simulation.shown) if may_differ else {}

    def _give_default_traces(self, trial: Trial, world: World, generators: dict[Any, Any]) -> None:
        for field in world.fields.values():
            for owner in field.owners if field.kind is Kind.TRACE else ():
                if field.name not in owner.swept:
                    source = default_trace(self._simulation.traces, field.flat, owner, field.name)
                    trace = source.for_trial(trial.seed, trial.index, generators)
                    assign(owner.instance, field.name, trace)

    def _script_of(self, world: World, parts: list[Part]) -> Script:
        callbacks = callbacks_of(world, parts, self._simulation.plan.registered)
        return Script(callbacks, self._function_for)

    def _run(self, trial: Trial, world: World, script: Script, params: dict[str, Any]) -> Outcome:
        log, underway = trial.log, self._underway
        try:
            self._simulate(trial, world, script).collect(world.model.instance, self._receive)
            check_attributes(world, self._outside.survey.functions)
            results = field_results(world)
            self._add_records(world, results)
        finally:
            underway.time, underway.world = trial.now, None
            if log is not None:
                self._underway.attach(LOG, self._packed_log(log, trial.now))
        captures = captures_of(trial) if trial.captured else {}
        if underway.returns or not results.keys() <= self._declared:
            self._add_undeclared(world, results, captures)
        attached = underway.attachments
        return Outcome(results | params, captures | attached if captures else attached, trial.now)

    def _packed_log(self, log: Logbook, end: float) -> dict[str, Any]:
        window, packed = self._simulation.window, log.close()
        opens = min(window.start_time + window.warmup, end)
        closes = end if window.duration is None else min(opens + window.duration, end)
        clock = {"start": window.start_time, "opens": opens, "closes": closes, "end": end}
        kinds = packed["processes"]["kinds"]
        kinds[:] = [self._underway.labels.get(kind, kind) for kind in kinds]
        return packed | {"clock": clock}

    def _begin(self, trial: Trial, world: World, script: Script) -> None:
        window, underway = self._simulation.window, self._underway
        underway.world, underway.scripts = world, [script]
        world.start = self._start_latecomers
        script.start(world.model.instance)
        underway.made = len(world.construction.parts), trial.entities_made
        lines = underway.lines
        trial.begin(
            window.warmup, window.duration, window.cooldown, lambda: lines.append(long_lines(trial))
        )

    def _simulate(self, trial: Trial, world: World, script: Script) -> Script:
        """Run it to its end. Returns the script, with that of any components that it made."""
        underway = self._underway
        if not trial.is_stepped:  # or its caller has taken it to its end
            self._begin(trial, world, script)
            trial.proceed(inf)
        if underway.made != (len(world.construction.parts), trial.entities_made):
            world.name_latecomers()
            script = Script()
            for each in underway.scripts:
                script.extend(each)
            underway.labels = dict(script.labels())
        waiting, deadlock = stalls(trial)
        underway.attachments = self._stall_attachment(tuple(waiting.items()))
        if deadlock:
            raise DeadlockError(deadlock)
        if world.has_latecomers and (counts := open_counts(world)):
            self._underway.attach("counts", counts)
        lines, underway.lines = underway.lines, []
        if any(found := troubles(trial, *lines)):
            self._underway.attach("troubles", found)
        return script

    def _start_latecomers(self, world: World, parts: list[Part]) -> None:
        self._underway.scripts.append(script := self._script_of(world, parts))
        script.start(world.model.instance)

    def _add_records(self, world: World, results: dict[str, Any]) -> None:
        results[FIGURES_NAME] = entity_figures(world)
        if world.fields_of(Kind.STATUS, Kind.TABLE):
            results.update(shares := shares_of(world))
            self._underway.attach("shares", tuple(shares))
            self._underway.attach("tables", tables_of(world))
        if self._simulation.wanted is not None:
            capture_history(world, self._simulation.wanted)

    def _receive(self, part: Part, returned: Any) -> None:
        if is_mapping(returned):
            underway = self._underway
            underway.returns = underway.returns or Returns(underway.world)
            underway.returns.add(part, returned)

    def _add_undeclared(self, world: World, results: dict[str, Any], captures: Captures) -> None:
        underway, declared = self._underway, self._simulation.layout.items
        returns = underway.returns or Returns(world)
        new = [field.flat for field in world.fields_of(*OUTPUT_KINDS) if field.flat not in declared]
        self._underway.attach("outputs", (*new, *returns.numbers))
        results.update(returns.numbers)
        captures.update(returns.samples)
        for attachment, names in returns.zero_filled.items():
            if names:
                self._underway.attach(
                    attachment, (*underway.attachments.get(attachment, ()), *names)
                )
        if returns.tables:
            self._underway.attach("tables", underway.attachments.get("tables", {}) | returns.tables)

    def _stall_attachment(self, waiting: tuple[Any, ...]) -> Captures:
        """Most trials end with the same few servers idle, and share one attachment."""
        if len(self._stalls_seen) > 1000:
            self._stalls_seen.clear()
        return self._stalls_seen.setdefault(waiting, {"stalls": waiting})


def default_trace(traces: Traces, flat: str, owner: Part, name: str) -> TraceSource:
    is_lasting = owner.is_as_preset(name) and not (owner.is_called and name in owner.preset)
    return traces.default(flat, getattr(owner.instance, name), is_lasting)
