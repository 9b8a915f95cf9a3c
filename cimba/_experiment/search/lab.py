"""Runs the trials that a search asks for, round by round, on one set of workers."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from traceback import format_exc
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._dates import SPANS
from cimba._engine._errors import suggestion
from cimba._engine._series import ANY_NUMBER, SHARE, Floats, Range
from cimba._experiment.backlog import Backlog
from cimba._experiment.batch import Batch, TrialFailure
from cimba._experiment.design import Design
from cimba._experiment.digests import fingerprint
from cimba._experiment.job import Job, Subject, outside_of
from cimba._experiment.measures import of_trials
from cimba._experiment.running import Options, Run, check_files, under_way
from cimba._experiment.search.goals import Quantity
from cimba._experiment.search.probes import ProbeDesign, ProbeSubject
from cimba._experiment.search.space import Point, Points
from cimba._experiment.statistics import named_statistics, range_of

LEAST_BATCH_SECONDS = 0.003  # a round of quick trials is not worth cutting finer
TRIALS_TO_FIND_AN_OUTPUT = 20  # after which its name is taken for a mistake


class TrialKey(NamedTuple):
    point: Point
    replication: int  # which decides its seed


class Reading(NamedTuple):
    figures: Sequence[float]  # for the outputs that trials give
    rows: dict[int, Floats] | None = None  # of those that are quantiles
    failure: TrialFailure | None = None
    incomplete: Sequence[str] = ()  # the columns that some rows lack
    derived: dict[str, Any] | None = None  # the Params that `__init__` set
    shares: Sequence[int] = ()  # the outputs that lie between 0 and 1 by their nature


class Notebook(NamedTuple):
    """What an interrupted search had measured. It holds for a search with the same `heading`."""

    heading: Any
    readings: dict[TrialKey, Reading]


class Sample:
    """One design's trials, with consecutive seeds from `first`."""

    def __init__(self, point: Point, first: int):
        self.point, self.first = point, first
        self.values: Floats = np.empty((0, 0))  # by trial and output; NaN where it gave none
        self.failures = 0
        self.incomplete: set[str] = set()  # as in a Reading
        self.readings: list[Reading] = []

    def __len__(self) -> int:
        return len(self.values)


class Lab:
    """It never runs more than `budget` trials. Trials run only within `open()`."""

    def __init__(
        self,
        subject: Subject,
        design: Design,
        points: Points,
        outputs: Sequence[Quantity],
        budget: int,
        options: Options,
    ):
        if options.checkpoint is not None:
            raise TypeError("a search takes no checkpoint")
        self.points, self.outputs, self.budget = points, outputs, budget
        self.expected: int | None = budget  # trials in all, for the progress bar
        self.random = np.random.default_rng([design.seed, 1])
        self.spent = 0
        self.errors: list[TrialFailure] = []
        self.has_noise = False  # whether two trials of one design have differed
        self.check_derived: Callable[[Point, dict[str, Any]], None] = lambda point, derived: None
        self._asked = [each for each in outputs if each.formula is None]
        self._subject = ProbeSubject(subject, self._asked, design.replications, design.columns)
        self._design, self._options = ProbeDesign(design, points), options
        outside = outside_of(self._subject, self._design)
        self._job = Job(self._subject, self._design, outside, options.compile, options.time_limit)
        check_files(self._job, options, budget)
        self._heading = points, self._asked, options.time_limit, fingerprint(outside.survey)
        self._is_pooled = any(each.is_pooled for each in outputs)
        self._readings: dict[TrialKey, Reading] = {}
        self._sent: dict[int, TrialKey] = {}
        self._backlog = Backlog(np.empty((0, 3), np.int32), self._receive)
        self._seeds_taken = 0
        self._incomplete: set[str] = set()
        self._shares: set[int] = set()  # as in a Reading
        self._unseen = {each.name for each in self._asked}
        self._names: dict[str, None] = {}  # that trials have had
        self._run: Run

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def notebook(self) -> Notebook:
        return Notebook(self._heading, self._readings)

    @contextmanager
    def open(self, earlier: Notebook | None) -> Iterator[None]:
        """The trials that `earlier` has are not run again."""
        if earlier is not None and earlier.heading == self._heading:
            self._readings = earlier.readings
        with under_way(self._job, self._options, self.budget, self._receive) as self._run:
            yield
        self._check_names(1)

    def new_seeds(self, count: int) -> int:
        """The first of so many replications that nothing has used."""
        self._seeds_taken += count
        return self._seeds_taken - count

    def sample(self, points: Iterable[Point], count: int) -> list[Sample]:
        """Run each on the same new seeds. A point that is repeated shares its Sample."""
        first, points = self.new_seeds(count), list(points)
        samples = {point: Sample(point, first) for point in points}
        self.fill(samples.values(), count)
        return [samples[point] for point in points]

    def fill(self, samples: Iterable[Sample], count: int) -> None:
        """Run trials until each has `count`."""
        wanted = {
            sample: [TrialKey(sample.point, sample.first + n) for n in range(len(sample), count)]
            for sample in samples
            if len(sample) < count
        }
        trials = list(dict.fromkeys(trial for each in wanted.values() for trial in each))
        assert len(trials) <= self.left
        self._measure(trials)
        for sample, own in wanted.items():
            self._extend(sample, [self._readings[trial] for trial in own])
        self.errors += filter(None, (self._readings[trial].failure for trial in trials))
        if self._is_pooled:  # the rows of a whole search might not fit in memory
            self._readings.clear()
        self._check_names(TRIALS_TO_FIND_AN_OUTPUT)

    def _measure(self, trials: list[TrialKey]) -> None:
        planned, backlog = self._subject.planned, self._backlog
        # A trial's number also tells the worker which of the planned replications it stands for.
        self._sent = {
            serial * planned + trial.replication % planned: trial
            for serial, trial in enumerate(trials, self.spent)
            if trial not in self._readings
        }
        if len(self._sent) < len(trials):
            self._unseen.clear()
        rows = np.empty((len(self._sent), 3), object)
        for row, (number, trial) in zip(rows, self._sent.items(), strict=True):
            row[0], row[1], row[2] = number, *trial
        backlog.put_back(rows)
        backlog.unsettled = len(rows)
        self.spent += len(trials) - len(rows)
        while backlog.unsettled:
            self._run.step(backlog)
            self._run.progress.show(self.spent, self.expected, len(self.errors))

    def _receive(self, batch: Batch) -> None:
        batch.least_seconds = max(batch.least_seconds, LEAST_BATCH_SECONDS)
        self.spent += len(batch.succeeded) + len(batch.failures)
        for chunk in batch.chunks:
            for number, figures in zip(chunk.trials.tolist(), chunk.values.tolist(), strict=True):
                attached = batch.captures.get(number, {})
                self._readings[self._sent[number]] = Reading(
                    figures,
                    attached.get("rows"),
                    incomplete=attached.get("incomplete", ()),
                    derived=attached.get("derived"),
                    shares=attached.get("shares", ()),
                )
                if self._unseen:
                    self._names |= dict.fromkeys(attached.get("names", self._unseen))
                    self._unseen -= self._names.keys()
        for number, (time, traceback) in batch.failures.items():
            trial = self._sent[number]
            params, seed = self.points.params(trial.point), self._design.trial_seed(*trial)
            failure = TrialFailure(number // self._subject.planned, params, seed, time, traceback)
            self._readings[trial] = Reading([math.nan] * len(self._asked), None, failure)

    def _check_names(self, least_trials: int) -> None:
        if self.spent - len(self.errors) >= least_trials:
            for name in sorted(self._unseen):
                raise KeyError(f"there is no result named {name!r}{suggestion(name, self._names)}")

    def _extend(self, sample: Sample, readings: list[Reading]) -> None:
        sample.failures += sum(each.failure is not None for each in readings)
        sample.incomplete.update(name for each in readings for name in each.incomplete)
        self._incomplete |= sample.incomplete
        self._shares.update(number for each in readings for number in each.shares)
        values = np.empty((len(readings), len(self.outputs)))
        given = [n for n, each in enumerate(self.outputs) if each.formula is None]
        values[:, given] = [each.figures for each in readings]
        if derived := next((each.derived for each in readings if each.derived), None):
            self.check_derived(sample.point, derived)
        for column, output in enumerate(self.outputs):
            if output.formula is not None:
                values[:, column] = self._worked_out(output, sample, readings)
        values = np.concatenate([sample.values, values]) if len(sample) else values
        if self._is_pooled:
            sample.readings += readings
            for number, output in enumerate(self._asked):
                if output.is_pooled:
                    rows = [(x.rows or {}).get(number, np.empty(0)) for x in sample.readings]
                    layout = self._subject.layout
                    values[:, given[number]] = of_trials(rows, output.name, output.stat, layout)
        sample.values = values
        if not self.has_noise:
            self.has_noise = bool((np.fmax.reduce(values) > np.fmin.reduce(values)).any())

    def _worked_out(self, output: Quantity, sample: Sample, readings: list[Reading]) -> list[float]:
        """A function of the Params, for each trial. One with no value there fails that design."""
        assert output.formula is not None
        formula, given = output.formula, self.points.values(sample.point)

        def figure(values: dict[str, Any]) -> float:
            try:
                value = formula(values)
            except (ArithmeticError, ValueError):
                params = self.points.params(sample.point)
                seed = self._design.trial_seed(sample.point, sample.first + len(sample))
                self.errors.append(TrialFailure(self.spent - 1, params, seed, None, format_exc()))
                return math.nan
            if isinstance(value, SPANS):
                return self._subject.layout.number(value, output.name)
            if isinstance(value, str) or not hasattr(value, "__float__"):
                raise TypeError(f"an output must be a number, but {output.name} is {value!r}")
            return float(value)

        usual = figure(given) if any(not (x.failure or x.derived) for x in readings) else math.nan
        return [
            math.nan if x.failure else figure(given | x.derived) if x.derived else usual
            for x in readings
        ]

    def ranges(self, samples: Sequence[Sample]) -> list[Range]:
        """For each output, the values that its mean can have at those designs."""
        readings = [each for sample in samples for each in sample.readings]
        ranges = [ANY_NUMBER] * len(self.outputs)
        columns = (n for n, each in enumerate(self.outputs) if each.formula is None)
        for number, (column, output) in enumerate(zip(columns, self._asked, strict=True)):
            if "." in output.name:
                (statistic,) = named_statistics(output.stat, self._subject.layout).values()
                rows = np.concatenate([[], *((x.rows or {}).get(number, ()) for x in readings)])
                ranges[column] = range_of(statistic, rows, number in self._shares)
            elif number in self._shares and not any(
                (x.values[:, column] > 1).any() for x in samples
            ):
                ranges[column] = SHARE
        return ranges

    def remark(self, chosen: Sample | None = None) -> str:
        """On failures, and on rows that were left out: of the `chosen` design, or of any."""
        remark = ""
        if names := sorted(self._incomplete if chosen is None else chosen.incomplete):
            remark += (
                f" Some rows never got their {' or '.join(names)}, and are left out. They may be "
                "the longest; a longer cooldown lets more of them end."
            )
        if self.errors:
            cause = self.errors[0].traceback.strip().rpartition("\n")[2]
            remark += f" {len(self.errors):,} trials failed, the first with {cause!r}; see errors."
            if "whole number" in cause or "integer" in cause:
                remark += (
                    " In over=, (low, high) means reals; write range(low, high + 1) for integers."
                )
        return remark

    def nothing_worked(self) -> RuntimeError:
        names = ", ".join(each.title for each in self.outputs)
        cause = f"\n{self.errors[0]}" if self.errors else " They were NaN or infinite."
        return RuntimeError(f"no design gave values of {names} in {self.spent:,} trials.{cause}")
