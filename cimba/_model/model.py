"""Model: the class that users subclass."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import whole_number
from cimba._engine._dates import Duration, Moment
from cimba._engine._errors import ModelError
from cimba._experiment.design import Scenarios, Seeding
from cimba._experiment.experiment import Experiment
from cimba._model import callbacks
from cimba._model.ambient import ambient
from cimba._model.callbacks import F, role_of
from cimba._model.dating import read_length, read_start
from cimba._model.fields import Kind
from cimba._model.graph import ProcessDAG
from cimba._model.plan import WINDOW_NAMES, Plan
from cimba._model.recipes import recipe_of
from cimba._model.simulation import Simulation, TrialSettings
from cimba._model.templates import Template

if TYPE_CHECKING:
    from cimba._compile.report import CompileReport


class Model(Template):
    """A simulated world. Declare its fields as annotations, and its callbacks as methods.

    The instance that you make is a template. Each trial makes its own: it sets the parameters,
    applies the template's edits, and runs `__init__` with copies of the template's arguments.
    `name` is the class's name by default. Other keywords set the defaults of Params, and constants;
    an unknown one raises ModelError.

    In a trial, from `__init__` on, `seed` is the trial's seed, and `start_time`, `warmup_s`,
    `duration_s` and `cooldown_s` describe its window.

    Besides `Param` and the other annotations, a field may be annotated with an entity such as
    `Pool`, a statistic such as `Dataset`, an `Event`, a Component class, or a `list[X]` or
    `dict[K, X]` of components or entities. `Pool(3)`, `Dataset()` and their like make one in
    `__init__` or in a process. Type checkers see each field as what it is inside a trial.

    ```python
    class Clinic(sim.Model):
        doctors: sim.Param = 2
        wait: sim.Output
        staff: sim.Pool = sim.capacity("doctors")

        @sim.process
        def arrivals(self):
            while True:
                yield sim.hold(random.exponential(10))
                sim.spawn(self.patient())

        def patient(self):
            yield self.staff.work(random.gamma(2, 7))

        @sim.collect
        def measure(self):
            self.wait = self.staff.line.waits().mean()


    exp = Clinic().experiment(doctors=[2, 3], duration=10_000, replications=10, seed=1)
    exp.run()
    two, three = exp.summary()["wait"]
    assert three < two
    ```
    """

    if TYPE_CHECKING:
        start_time: float
        warmup_s: float
        duration_s: float
        cooldown_s: float
        seed: int

    @classmethod
    def _cimba_declared(cls, templates: list[Any]) -> None:
        super()._cimba_declared(templates)
        if cls.__module__ == __name__:
            return
        arguments = list(inspect.signature(Model.experiment).parameters)[1:-1]
        arguments.remove("time_unit")  # a field of that name goes first
        for name in (*arguments, *WINDOW_NAMES, "experiment"):
            is_overwritten = name in WINDOW_NAMES and name in vars(cls)
            if cls._cimba_kinds.get(name) is not None or is_overwritten:
                raise ModelError(
                    f"{cls.__name__}.{name} cannot be a field: experiment() uses that name"
                )

    def __init__(self, name: str | None = None, **values: Any):
        super().__init__(**values)
        if name is not None or not hasattr(self, "name"):
            self.name = name or type(self).__name__

    def experiment(
        self,
        *,
        duration: Duration | None,
        replications: int = 1,
        warmup: Duration = 0.0,
        cooldown: Duration = 0.0,
        start_time: Moment = 0.0,
        time_unit: Any = None,
        seed: int | None = None,
        seeding: Seeding = "independent",
        scenarios: Scenarios | None = None,
        history_limit: int = 4_000_000,
        instant_limit: int = 10_000_000,
        event_log: bool = False,
        **fields: Any,
    ) -> Experiment:
        """Plan `replications` trials at every combination of the parameters' values.

        It returns an Experiment, which has no results until you call its `run()`.

        - `duration` is the length of the window that statistics cover. It follows the `warmup`, and
          a `cooldown` after it lets the last customers finish. With `duration=None`, a trial runs
          until nothing is left to happen, and may have no cooldown.
        - `time_unit`, such as "min", is what the clock counts. With it, lengths of time may be
          timedeltas, and `start_time` a date, at which the clock reads 0; without a date, the trial
          starts on a Monday. A number as `start_time` is the clock's first reading.
        - `seed` decides every trial's seed. Without it one is drawn, and kept as `exp.seed`. With
          `seeding="common"`, a replication has the same seed at every design point.
        - `scenarios` is a dict of named dicts, a list of dicts or a DataFrame. Each sets some
          parameters, and takes the rest from the keywords.
        - `history_limit` is the most raw rows that an entity or a Table keeps, and `instant_limit`
          the most events at one time.
        - With `event_log`, every trial keeps its `exp.log()`, which is otherwise made by running
          that trial again.
        - Other keywords give a Param its value or a sequence of values to sweep, or a Trace its
          data. A component's field is named by its path, as in `lathe__minutes`.

        Raises ModelError if the model is wrong, and TypeError or ValueError if an argument is.
        """
        if time_unit is not None and _has_input(type(self), "time_unit"):
            fields["time_unit"], time_unit = time_unit, None
        start, dates = read_start(start_time, time_unit)
        window = TrialSettings(
            start,
            read_length(warmup, "warmup", dates),
            None if duration is None else read_length(duration, "duration", dates),
            read_length(cooldown, "cooldown", dates),
            whole_number(history_limit, "history_limit", 0),
            whole_number(instant_limit, "instant_limit", 1),
            bool(event_log),
        )
        if duration is None and window.cooldown:
            raise ValueError("a trial with duration=None runs until it is idle, so has no cooldown")
        simulation = Simulation(self, window, dates)
        design = simulation.design(fields, scenarios, replications, seed, seeding)
        simulation.check_traces(len(design))
        return Experiment(simulation, design)

    def trial_seeds(
        self,
        *,
        seed: int,
        replications: int = 1,
        seeding: Seeding = "independent",
        scenarios: Scenarios | None = None,
        **params: Any,
    ) -> NDArray[np.uint64]:
        """Return an array of each trial's seed in the experiment that has these arguments.

        They mean what they do in `experiment()`, but `seed` is required. Nothing is run.
        """
        if seed is None:
            raise TypeError("trial_seeds() needs the experiment's seed; exp.seed has a drawn one")
        design = Simulation(self, TrialSettings()).design(
            params, scenarios, replications, seed, seeding
        )
        return design.seeds(*design.planned())

    def process_dag(self) -> ProcessDAG:
        """Return a `ProcessDAG` of which processes use which fields, read from their source."""
        from cimba._reader.process_graph import infer_graph

        return infer_graph(Plan(self))

    def compile_report(self, **keywords: Any) -> "CompileReport":
        """Where the model's time goes, line by line, and what would make each line faster.

        It runs the first design point of `experiment(**keywords)` for about a second, in another
        process. Without a `duration`, the trial runs until that second is up. It builds nothing,
        and drops what the model prints, logs or writes with `open()`.

            print(Clinic().compile_report(doctors=4))

        The report is a tuple, with the costliest line first. Each item has a `filename`, a `line`,
        a `share` of the processor time, and a `reason` that says what would help. If no trial can
        be timed, the report says why, and lists what `run(compile=True)` leaves to Python, each
        with a `share` of None. Given keywords, it raises what `experiment()` raises for them.
        """
        from cimba._compile.report import report_on

        return report_on(self, keywords)

    if not TYPE_CHECKING:  # a model's own methods may take these four names

        def process(self, function=None, /, **options):
            """Add a function that is written outside the class as a process: `@model.process`.

            It takes the options of `sim.process`, and the function takes the model as `self`.
            """
            return self._register(callbacks.process(**options), function)

        def event(self, function=None, /, **options):
            """Add a function from outside the class as an event's callback, as `sim.event` does."""
            return self._register(callbacks.event(**options), function)

        def predicate(self, function=None, /, **options):
            """Add a function from outside the class as a test, as `sim.predicate` does."""
            return self._register(callbacks.predicate(**options), function)

        def collect(self, function, /):
            """Add a function from outside the class as a collector, as `sim.collect` does."""
            return self._register(callbacks.collect, function)

    else:
        process: Any
        event: Any
        predicate: Any
        collect: Any

    def _register(self, mark: Callable[[F], F], function: F | None) -> Any:
        def register(function: F) -> F:
            role = role_of(mark(function))
            assert role is not None
            name, construction = function.__name__, ambient.construction
            is_in_init = construction is not None and construction.part_of(self)
            registered = construction.registered if is_in_init else recipe_of(self).registered
            if name == "<lambda>":
                name = f"lambda_{len(registered)}"
            registered[name] = function, role
            return function

        return register if function is None else register(function)


def _has_input(cls: Any, name: str) -> bool:
    return cls._cimba_kinds.get(name) in (Kind.PARAM, Kind.TRACE)
