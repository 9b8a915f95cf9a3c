"""Puts a Tracer's wrappers on the classes for a while, and makes logs of what it wrote."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, Self

from cimba._experiment.event_log import Log

from ._tracing import EnvTrace, Tracer


class Recording:
    """The record of a `with recording()` block, whose `logs()` are ready once that has ended."""

    def __init__(self, most_rows: Callable[[int], float] = lambda place: math.inf):
        self.tracer = Tracer(most_rows)
        self._logs: list[Log] | None = None
        self._has_ended = False

    def logs(self) -> list[Log]:
        """A log for each Environment in which something happened, in the order of their starts."""
        if not self._has_ended:
            raise RuntimeError("the logs are ready once the `with` block has ended")
        if self._logs is None:
            self._logs = list(map(log_of, self.tracer.kept))
        return self._logs

    @contextmanager
    def started(self) -> Iterator[Self]:
        self.tracer.begin()
        try:
            with ExitStack() as stack:
                for cls, name, wrap in self.tracer.wrappers():
                    stack.enter_context(_wrapped(cls, name, wrap))
                yield self
        finally:
            self._has_ended = True
            self.tracer.end()


def log_of(trace: EnvTrace, time_unit: float | None = None) -> Log:
    """This uses the trace up."""
    book = trace.scribe.book
    for number, name in trace.namer.names().items():
        book.describe(number, {"name": name})
    return Log.unpacked(book.close(), trace.scribe.span(time_unit=time_unit))


@contextmanager
def _wrapped(cls: type, name: str, wrap: Callable[[type, Any], Any]) -> Iterator[None]:
    own = vars(cls).get(name)
    method = wraps(getattr(cls, name))(wrap(cls, own))
    setattr(cls, name, method)
    try:
        yield
    finally:
        if vars(cls).get(name) is method:  # else the program's own patch is to stay
            delattr(cls, name) if own is None else setattr(cls, name, own)
