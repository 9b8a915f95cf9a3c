"""The trials that repeat an experiment with its inputs fitted to resampled data.

At each design point, the first trials resample all the data, and each has a seed of its own. They
give the interval. Then come groups that share their seeds: one that resamples nothing, and one for
each input alone. Their differences tell the inputs' parts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._evidence import Evidence, ledger
from cimba._engine._series import Floats
from cimba._experiment.design import Cross, Design
from cimba._experiment.job import Outcome, Subject, TrialFunction
from cimba._experiment.layout import Layout
from cimba._experiment.measures import of_trials, rows_in_trial
from cimba._experiment.outside import Outside

_FIRST_SEED = 2**30  # as a replication's number, beyond those of the experiment itself


@dataclass(frozen=True)
class Resample:
    """Which data a trial resamples, and how. It is the ledger's resampler."""

    seed: int
    number: int
    keys: tuple[int, ...]
    is_of_all: bool  # then also of an input that is so rarely used that the experiment missed it

    def __call__(self, evidence: Evidence) -> np.random.Generator | None:
        if evidence.key in self.keys or (self.is_of_all and not evidence.is_from_trial):
            return np.random.default_rng([self.seed, self.number, evidence.key])
        return None


class Scheme(NamedTuple):
    seed: int
    keys: tuple[int, ...]
    resamples: int
    replications: int  # of each

    @property
    def pairs(self) -> int:
        """In a group. Both trials of a pair have one resample."""
        return self.resamples // 2 if len(self.keys) > 1 else 0

    @property
    def size(self) -> int:
        return self.resamples * self.replications + 2 * self.pairs * (len(self.keys) + 1)

    def trial(self, place: int) -> tuple[int, Resample]:
        """The number of its seed, and its resample."""
        if place < (first := self.resamples * self.replications):
            return place, Resample(self.seed, place // self.replications, self.keys, True)
        group, number = divmod(place - first, 2 * self.pairs)
        keys = self.keys[group - 1 : group] if group else ()
        return first + number, Resample(self.seed, number // 2, keys, False)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """One design point's results: by resample and replication; by group, pair and trial."""
        first = self.resamples * self.replications
        groups = values[first:].reshape(len(self.keys) + 1, self.pairs, 2)
        return values[:first].reshape(self.resamples, -1), groups


class RerunDesign(Design):
    def __init__(self, design: Design, scheme: Scheme):
        vars(self).update(vars(design), replications=scheme.size)
        self._scheme = scheme

    def trial_seed(self, point: int, replication: int) -> int:
        return super().trial_seed(point, _FIRST_SEED + self._scheme.trial(replication)[0])


class RerunSubject:
    """`planned` is how many replications the subject's own experiment has."""

    layout = Layout()
    per_trial_inputs: Sequence[str] = ()

    def __init__(self, subject: Subject, scheme: Scheme, planned: int, outputs: Sequence[str]):
        self.subject, self.scheme, self.planned, self.outputs = subject, scheme, planned, outputs
        self.packages = subject.packages

    @property
    def roots(self) -> list[Any]:
        return self.subject.roots

    def levels_for(self, keywords: Mapping[str, Any]) -> Cross:
        return self.subject.levels_for(keywords)

    def trial_function(self, compile: bool, outside: Outside) -> TrialFunction:
        return _Rerun(self, self.subject.trial_function(compile, outside))


class _Rerun:
    def __init__(self, subject: RerunSubject, function: TrialFunction):
        self._subject, self._function = subject, function

    def __call__(self, params: Mapping[str, Any], seed: int, index: int) -> Outcome:
        subject, outer = self._subject, ledger.resampler
        point, place = divmod(index, subject.scheme.size)
        number, resample = subject.scheme.trial(place)
        ledger.resample_with(resample)
        try:
            outcome = self._function(
                params, seed, point * subject.planned + number % subject.planned
            )
        finally:
            ledger.resample_with(outer)
        row, captures = outcome.results, outcome.captures
        figures = {name: row[name] for name in subject.outputs if name in row}
        for name in subject.outputs:
            if name not in row and (rows := rows_in_trial(captures, name)) is not None:
                figures[name] = of_trials([rows], name, None, subject.layout).item()
        return Outcome(figures, {}, outcome.time)
