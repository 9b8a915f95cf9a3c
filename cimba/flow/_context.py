"""The builder: a model put together in Python, or read from a blueprint."""

import inspect
import logging
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from copy import copy
from typing import TYPE_CHECKING, Any, Self, TypeVar

import cimba
from cimba.flow import _config as config
from cimba.flow._checks import check, check_expression
from cimba.flow._console import console_sink
from cimba.flow._environment import DynamicRealtimeEnvironment, Sink
from cimba.flow._json_lines import replacing, stream_sink
from cimba.flow._mistakes import KeyPath, Mistake, require_known
from cimba.flow._resource import DynamicResource
from cimba.flow._sampling import Sampler
from cimba.flow._scalars import as_name, as_whole
from cimba.flow._simulation import BlueprintRun
from cimba.flow._statistics import Summary
from cimba.flow._yaml import YamlFile
from cimba.simpy.events import ProcessGenerator

if TYPE_CHECKING:
    from cimba._experiment.event_log import Log
    from cimba._experiment.experiment import Experiment

GivenFunction = TypeVar("GivenFunction", bound=Callable[..., Any])
Time = float | str
File = str | os.PathLike[str]

# The run under way in this thread, and whose it is: a context's, or in a replication that of any
# context with its sim_id. A task's function may refer to the context that planned the experiment,
# and a worker has only copies of that.
_running: ContextVar[tuple["SimulationContext | str", BlueprintRun]] = ContextVar("running")


def _caller() -> str:
    """The file and line from which this package was called."""
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_globals.get("__name__", "").startswith(("cimba.flow.", "contextlib")):
            return f"{frame.f_code.co_filename}:{line}"
    return "<unknown>"


class SimulationContext:
    """A flow model. The `add_` methods take the keys of a blueprint, and return the context.

    `sim_id` is the model's name, with which every path starts. `factor` is the real seconds that
    each simulated second takes, and 0 is full speed. Without a `random_seed`, each run draws one.
    Nothing is published or counted during the `warmup`. A wrong key or value raises BlueprintError,
    which names your line, either at once or when the model is run.

    ```python
    app = (
        flow.SimulationContext("Shop")
        .add_resource("till")
        .add_service("paying", "constant", value="1 min")
        .add_arrival("customers", "constant", value="5 min", spawn="pay")
    )


    @app.task(service_id="paying", resource_id="till")
    def pay(instance):
        return {"receipt": instance}


    assert app.run(until="1 h").tasks["pay"]["finished"] == 11
    ```
    """

    _most_log_rows = float("inf")  # the command lowers it for a report

    def __init__(
        self,
        sim_id: str,
        factor: float = 0.0,
        random_seed: int | None = None,
        *,
        warmup: Time | None = None,
        **keys: Any,
    ) -> None:
        self._warned: set[str] = set()
        self._document: YamlFile | None = None
        self._callers: dict[KeyPath, str] = {}
        self._processes: list[Callable[[Any], ProcessGenerator]] = []
        self._latest: BlueprintRun | None = None
        keys |= {"sim_id": sim_id, "factor": factor, "random_seed": random_seed, "warmup": warmup}
        self._model = config.Blueprint(
            simulation=self._part(config.SimulationConfig, keys, "simulation")
        )

    @classmethod
    def from_yaml(cls, file: File) -> Self:
        """Load and check a blueprint. Raises BlueprintError, which names the file and line."""
        document = YamlFile(file)
        model = config.validated(config.Blueprint, document.content, document.locate)
        context = cls(model.simulation.sim_id)
        context._model, context._document, context._callers = model, document, {}
        context._check(model.run.until)
        return context

    @property
    def blueprint(self) -> config.Blueprint:
        """The model's configuration objects, to be read."""
        return self._model

    def add_resource(
        self, name: str, current_cap: float = 1, max_cap: float | None = None, **keys: Any
    ) -> Self:
        """Add a resource with `current_cap` units, which a scenario may raise to `max_cap`.

        `queue` is "fifo", "lifo" or "priority". With the last, `preempt=True` lets a request evict
        a holder of a worse rank. Returns the context.
        """
        keys |= {"current_cap": current_cap, "max_cap": max_cap}
        return self._add("resources", name, config.ResourceConfig, keys)

    def add_service(self, name: str, dist: str, **keys: Any) -> Self:
        """Add a named distribution of the time that a task takes, and return the context.

        `dist` is its family, and the keywords are its parameters, as in `DistributionConfig`.
        """
        return self._add("services", name, config.DistributionConfig, {"dist": dist, **keys})

    def add_arrival(self, name: str, dist: str, **keys: Any) -> Self:
        """Add a source of entities, and return the context.

        `dist` and its parameters, as in `DistributionConfig`, give the gap before each entity.
        `spawn` names their first task, and `attributes` is a dict that is copied to each.
        """
        return self._add("arrivals", name, config.ArrivalConfig, {"dist": dist, **keys})

    def add_breakdown(
        self, resource: str, time_to_failure: Any, repair: Any, work: str = "interrupt"
    ) -> Self:
        """Make the named resource fail and be repaired at random, and return the context.

        The two distributions are mappings such as `{"dist": "constant", "value": 60}`, or
        DistributionConfig objects. With `work="interrupt"` a failure interrupts the holders, and
        with "finish" the repair waits for them.
        """
        resources, path = self._model.resources, ("resources", resource, "breakdown")
        with _refusing():
            require_known("resource", resource, resources)
            if resources[resource].breakdown is not None:
                raise Mistake("is already defined", *path)
        keys = {"time_to_failure": time_to_failure, "repair": repair, "work": work}
        breakdown = self._part(config.BreakdownConfig, keys, *path)
        resources[resource] = resources[resource].changed({"breakdown": breakdown})
        return self

    def add_step(
        self,
        at: Time,
        path: str | None = None,
        value: Any = None,
        interrupt: Mapping[str, Any] | None = None,
    ) -> Self:
        """Make something happen at the time `at`, and return the context.

        The step sets the parameter `path`, such as "Shop.resources.till.current_cap", to `value`.
        Or `interrupt` is a mapping of the arguments of `interrupt()`.
        """
        steps = self._model.scenario
        keys = {"at": at, "path": path, "value": value, "interrupt": interrupt}
        steps.append(self._part(config.Step, keys, "scenario", len(steps)))
        return self

    def add_egress(self, provider: config.ConsoleEgress, **keys: Any) -> Self:
        """Print the records of each `run`, as in `add_egress(ConsoleEgress(format="json"))`."""
        if not isinstance(provider, config.ConsoleEgress):
            raise TypeError(
                f"add_egress() takes a flow.ConsoleEgress(), not {provider!r:.80}; "
                "for a file or a function, give run() its events"
            )
        egress = self._model.egress
        keys |= {"type": "Console", "config": provider}
        egress.append(self._part(config.EgressConfig, keys, "egress", len(egress)))
        return self

    def with_stats(self, level: str = "basic", interval: Time = 10.0) -> Self:
        """Publish readings among the records, after each `interval` and at the end of a run.

        `level` is "none", "minimal", "basic", "typical" or "all". It does not change the summary.
        """
        stats = self._part(config.StatsConfig, {"level": level, "interval": interval}, "stats")
        self._model = self._model.model_copy(update={"stats": stats})
        return self

    def add_process(self, function: Callable[[Self], ProcessGenerator]) -> Self:
        """Start `function(context)` as a low-level process in each run, after the arrivals."""
        if not callable(function):
            raise TypeError(f"add_process() takes a generator function, not {function!r:.80}")
        self._processes.append(function)
        return self

    def task(
        self,
        service_id: str | None = None,
        resource_id: str | None = None,
        *,
        name: str | None = None,
        **keys: Any,
    ) -> Callable[[GivenFunction], GivenFunction]:
        """Decorate a function that returns the payload, as the task of its name.

        It is given the instance's number, and `entity` and `context` if it declares them.
        `priority` and `patience` may be functions of that number and the entity's attributes.
        """
        if callable(service_id):
            raise TypeError("write @app.task() with parentheses")
        with _refusing():
            for key in sorted({"service", "resource", "payload", "attributes"} & keys.keys()):
                raise Mistake(f"task() takes service_id, resource_id and a function, not {key}")

        def register(function: GivenFunction) -> GivenFunction:
            task = getattr(function, "__name__", "") if name is None else name
            with _refusing():
                _check_function(function, "tasks", task)
            parts = {"service": service_id, "resource": resource_id, "payload": function}
            self._add("tasks", task, config.TaskConfig, keys | parts)
            return function

        return register

    def run(
        self,
        until: Time | None = None,
        *,
        seed: int | None = None,
        events: File | Sink | None = None,
        egress: bool = True,
        event_log: bool = False,
    ) -> Summary:
        """Run the model afresh to the time `until`, and return its `Summary`.

        `until` and `seed` default to the model's own. `events` is a function to call with each
        record, or a JSON Lines file. The model's own `egress` gets the records too, unless that is
        turned off here. With `event_log`, the summary's `log` has all that happened, the warm-up
        too. Raises BlueprintError if the model is wrong or has no end.
        """
        end, factor = self._checked_end(until), self._model.simulation.factor
        consoles = self._model.egress if egress else []
        sinks = [console_sink(each.config, flush=factor > 0) for each in consoles]
        with ExitStack() as stack:
            if isinstance(events, str | os.PathLike):
                events = stream_sink(stack.enter_context(replacing(events)), flush=factor > 0)
            elif events is not None and not callable(events):
                raise TypeError(
                    "events takes a file's name, or a function such as records.append, "
                    f"not {events!r:.80}"
                )
            sinks += [] if events is None else [events]
            return self._run(self, end, self._seed(seed), factor, sinks, event_log)

    def log(self, until: Time | None = None, *, seed: int | None = None) -> "Log":
        """The event log of a fresh, unpaced run that publishes nothing.

        With the seed of an earlier run, or of a trial, it is the log of that one.
        """
        log = self._run(self, self._checked_end(until), self._seed(seed), 0.0, [], True).log
        assert log is not None
        return log

    def experiment(
        self, replications: int, until: Time | None = None, *, seed: int | None = None
    ) -> "Experiment":
        """Plan `replications` runs at full speed, and return the Experiment to `run()`.

        Its outputs are those of `Summary.readings()`. `until` and `seed` are as in `run()`.
        """
        trial = self.replication(until)
        return cimba.experiment(trial, replications=replications, seed=self._seed(seed))

    def replication(self, until: Time | None = None) -> Callable[[int], dict[str, float]]:
        """Return a function that takes a `seed`, runs the model and returns its readings.

        It runs the model as it is now, at full speed, to `until`. `experiment()` uses it.
        """
        end, context = self._checked_end(until), copy(self)
        context._model, context._processes = _snapshot(self._model), list(self._processes)
        context._model = context._model.model_copy(update={"stats": None})  # it has no sinks

        def trial(seed: int) -> dict[str, float]:
            return context._run(context._model.simulation.sim_id, end, seed, 0.0, []).readings()

        return trial

    @property
    def env(self) -> DynamicRealtimeEnvironment:
        """The environment of the present or latest run."""
        return self._simulation().env

    @property
    def sampler(self) -> Sampler:
        """The sampler of the present or latest run, which has its `seed`."""
        return self._simulation().sampler

    def get_resource(self, name: str) -> DynamicResource:
        """Return the `DynamicResource` of that name in the present or latest run.

        Raises RuntimeError before the first run, and ValueError for an unknown name.
        """
        resources = self._simulation().resources
        require_known("resource", name, resources)
        return resources[name]

    def interrupt(self, task: str, where: str | None = None, cause: Any = None) -> int:
        """Interrupt the live instances of `task` with `cause`, and return how many there were.

        `where` is an expression, such as "attr.rank > 1", that chooses among them.
        """
        keys = {"task": task, "where": where, "cause": cause}
        action = self._part(config.InterruptConfig, keys, "interrupt")
        with _refusing():
            require_known("task", task, self._model.tasks)
            check_expression(self._model, action.where)
        return self._simulation().interrupt(action, ("interrupt",))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}  # a run cannot be copied

    def _simulation(self) -> BlueprintRun:
        owner, simulation = _running.get((None, None))
        if owner not in (self, self._model.simulation.sim_id):
            simulation = self._latest
        if simulation is None:
            raise RuntimeError("the model has not been run yet")
        return simulation

    def _seed(self, seed: int | None) -> int | None:
        if seed is None:
            return self._model.simulation.random_seed
        with _refusing("seed"):
            return as_whole(seed)

    def _check(self, until: float | None) -> None:
        for warning in check(self._model, self._locate, until):
            if warning not in self._warned:
                self._warned.add(warning)
                logging.getLogger("cimba.flow").warning("%s", warning)

    def _checked_end(self, until: Time | None) -> float:
        end = self._part(config.RunConfig, {"until": until}, "run").until or self._model.run.until
        self._check(end)
        if end is None:
            raise config.refusal([Mistake("the run needs an end: give until")], self._locate)
        return end

    def _run(
        self,
        owner: Self | str,
        end: float,
        seed: int | None,
        factor: float,
        sinks: list[Sink],
        event_log: bool = False,
    ) -> Summary:
        log_rows = self._most_log_rows if event_log else 0
        simulation = BlueprintRun(self._model, self._locate, self, seed, factor, end, log_rows)
        self._latest = simulation
        simulation.env.sinks += sinks
        token = _running.set((owner, simulation))
        try:
            for function in self._processes:
                simulation.env.process(function(self))
            return simulation.run()
        finally:
            _running.reset(token)
            self._latest = simulation

    def _locate(self, path: KeyPath) -> str:
        for start in path[:3], path[:2], path[:1]:
            if start in self._callers:
                return self._callers[start]
        return _caller() if self._document is None else self._document.locate(path)

    def _part(
        self, kind: type[config.ConfigType], keys: Any, *path: str | int
    ) -> config.ConfigType:
        caller = _caller()
        part = config.validated(kind, keys, lambda _: caller, path)
        self._callers[path] = caller
        return part

    def _add(self, section: str, name: str, kind: type[config.Config], keys: Any) -> Self:
        parts = getattr(self._model, section)
        with _refusing():
            if as_name(name) in parts:
                raise Mistake("is already defined", section, name)
        parts[name] = self._part(kind, keys, section, name)
        return self


@contextmanager
def _refusing(*path: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise config.refusal([mistake], lambda _: _caller(), path) from None


def _snapshot(model: config.Blueprint) -> config.Blueprint:
    """A copy that later additions do not reach."""
    return model.model_copy(update={section: copy(parts) for section, parts in model})


def _check_function(function: Callable[..., Any], *path: str) -> None:
    if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise Mistake("a task's function returns its payload, and cannot wait", *path)
    signature = inspect.signature(function)
    try:
        signature.bind(0, **{n: None for n in ("entity", "context") if n in signature.parameters})
    except TypeError as error:
        cause = f"the function must take the instance number, then entity or context: {error}"
        raise Mistake(cause, *path) from None
