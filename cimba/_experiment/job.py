"""All that a process needs in order to run any of an experiment's trials."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from cimba._engine import _logging
from cimba._experiment.design import Cross, Design
from cimba._experiment.generators import turn
from cimba._experiment.outside import Outside
from cimba._experiment.survey import code_in

if TYPE_CHECKING:
    from cimba._experiment.layout import Layout

# Raw data goes by its name, and its item's key if the name has several. A plain string is the
# key of an attachment, which may be any small value of plain data.
CaptureKey = tuple[str, Any] | str
Captures = dict[CaptureKey, Any]


class Outcome(NamedTuple):
    """What a trial gave. A result with several items is a tuple, or a dict by their keys."""

    results: dict[str, Any]
    captures: Captures
    time: float | None = None  # the simulated time at which it ended


class FailedTrial(Exception):
    """What is left of a trial that its `__cause__` has ended, at that simulated `time`."""

    def __init__(self, time: float | None, captures: Captures):
        self.time, self.captures = time, captures


class TrialFunction(Protocol):
    def __call__(self, params: Mapping[str, Any], seed: int, index: int) -> Outcome:
        """Any exception fails the trial. A FailedTrial also tells how far it got."""


class Subject(Protocol):
    """What an experiment is about."""

    layout: "Layout"
    per_trial_inputs: Sequence[str]  # those that have a row for each planned trial
    packages: frozenset[str]  # that count as the user's, even if they are installed

    @property
    def roots(self) -> list[Any]:
        """What its trials share, and from which the outside state is found."""

    def levels_for(self, keywords: Mapping[str, Any]) -> Cross:
        """Check the keywords of one scenario."""

    def trial_function(self, compile: bool, outside: Outside) -> TrialFunction:
        """Called for each run, in each of its processes."""


class Refusal(Exception):
    """Raised by a trial whose cause, an error in the model as a whole, is to end the run."""


def outside_of(subject: Subject, design: Design) -> Outside:
    with turn():  # or another thread's trial might be changing it
        return Outside([*subject.roots, *code_in(design.objects())], subject.packages)


class Job:
    """With `keeps_changes`, a trial's changes to the outside state are left in place."""

    def __init__(
        self,
        subject: Subject,
        design: Design,
        outside: Outside,
        compile: bool = False,
        time_limit: float | None = None,
        keeps_changes: bool = False,
    ):
        self.subject, self.design, self.outside = subject, design, outside
        self.compile, self.time_limit, self.keeps_changes = compile, time_limit, keeps_changes
        self.log_flags = _logging.settings.flags
        self.function = subject.trial_function(compile, outside)
        self.is_shared = False  # with workers, which may have other jobs too
        self.has_begun = False  # in this process
        self.least_seconds = 0.0  # that a batch should last there

    @cached_property
    def pickled(self) -> bytes:
        from cimba._experiment.shipping import packed

        try:
            cargo = self.subject, self.design, self.compile, self.time_limit, self.log_flags
            return packed(cargo, self.outside.survey)
        except Exception as error:
            raise TypeError(
                f"the model and its parameters cannot be sent to worker processes ({error}); "
                "make that object inside the trial, or use run(workers=1)"
            ) from error

    @classmethod
    def unpickled(cls, data: bytes) -> "Job":
        """It also gives this process the sender's outside state."""
        from cimba._experiment.shipping import unpacked

        with turn():
            try:
                subject, design, compile, time_limit, log_flags = unpacked(data)
            except Exception as error:
                raise RuntimeError(
                    f"a worker cannot load the model ({type(error).__name__}: {error}); "
                    "mend that, or use run(workers=1)"
                ) from error
            job = cls(subject, design, outside_of(subject, design), compile, time_limit)
        job.log_flags, job.is_shared = log_flags, True
        return job
