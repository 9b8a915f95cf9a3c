"""Timers, scheduled events, and the verbs that act on the whole calendar."""

from collections.abc import Callable
from typing import Any, Self, SupportsFloat, SupportsIndex, final

from cimba._core import Callback, Handle
from cimba._engine._dates import Duration, Moment
from cimba._engine._priorities import Priority

@final
class EventHandle(Handle):
    """The handle of a scheduled event or of a timer.

    It converts to an integer, and `EventHandle(number)` turns that back into a handle.
    """
    def __init__(self, handle: SupportsIndex) -> None: ...
    def scheduled(self) -> int:
        """Return 1 if it is still pending, and otherwise 0."""
    def time(self) -> float:
        """Return the time at which it is due. Raises SimulationError unless it is pending."""
    def priority(self) -> Any:
        """Return its priority. Raises SimulationError unless it is pending."""
    def cancel(self) -> int:
        """Cancel it. Returns 1 if it was pending, else 0."""
    def reschedule(self, at: SupportsFloat | Moment) -> int:
        """Move it to the absolute time `at`. Returns 1 if it was pending, else 0.

        Raises ValueError if `at` has passed.
        """
    def reprioritize(self, priority: Priority) -> int:
        """Change its priority. Returns 1 if it was pending, else 0."""
    def wait_event(self, *, timeout: Duration | None = None) -> int:
        """Wait for it, and give SUCCESS once it has run.

        It gives CANCELLED if it is cancelled or was not pending, and TIMEOUT after `timeout`.
        """

@final
class Event(Callback):
    """A callback that can be scheduled any number of times. `@sim.event` makes one of a method.

    - `name` is the name of its field.
    - `function` is its callback.

    ```python
    class Shop(sim.Model):
        takings: sim.State

        @sim.event
        def sale(self, data):
            self.takings += data

        @sim.process
        def owner(self):
            self.sale.schedule(1.0, data=100).cancel()
            yield self.sale.schedule(2.0, data=30).wait_event()
            assert self.takings == 30


    assert Shop().experiment(duration=None).run() == 0
    ```
    """
    def __new__(
        cls, function: Callable[..., object], name: str = "event", takes_data: bool = False
    ) -> Self: ...
    @property
    def function(self) -> Callable[..., object]:
        """`function` is its callback."""
    @property
    def name(self) -> str:
        """`name` is the name of its field."""
    def schedule(
        self, delay: SupportsFloat | Duration, data: Any = 0, priority: Priority = 0
    ) -> EventHandle:
        """Run the callback after `delay`, and return an EventHandle.

        The callback gets `data`, if it takes that. `priority` ranks it among all else that is due
        at the same instant. Raises ValueError if `delay` is negative.
        """
    def schedule_at(
        self, at: SupportsFloat | Moment, data: Any = 0, priority: Priority = 0
    ) -> EventHandle:
        """As `schedule`, but at the absolute time `at`. Raises ValueError if that has passed."""

def schedule(
    event: Event,
    env: object,
    delay: SupportsFloat | Duration,
    data: Any = 0,
    priority: Priority = 0,
) -> EventHandle:
    """The same as `event.schedule(delay, data, priority)`. `env` is ignored."""

def schedule_at(
    event: Event, env: object, at: SupportsFloat | Moment, data: Any = 0, priority: Priority = 0
) -> EventHandle:
    """The same as `event.schedule_at(at, data, priority)`. `env` is ignored."""

def wait_event(handle: SupportsIndex, *, timeout: Duration | None = None) -> int:
    """Wait for an event or a timer, as `handle.wait_event()` does."""

def timer_add(
    process: SupportsIndex, delay: SupportsFloat | Duration, signal: int = ...
) -> EventHandle:
    """Set a timer that ends, after `delay`, whatever wait `process` is then in with `signal`.

    The default signal is TIMEOUT. Returns an EventHandle. The timer stays set from one call to the
    next, so cancel it once you no longer want it. An interrupt or a preemption cancels it too.

    In full, the call is `timer_add(process, delay, signal=...)`.
    """

def timer_set(
    process: SupportsIndex, delay: SupportsFloat | Duration, signal: int = ...
) -> EventHandle:
    """Cancel every timer of `process`, then set one as `timer_add` does, and return its handle.

    In full, the call is `timer_set(process, delay, signal=...)`.
    """

def timer_cancel(process: SupportsIndex, handle: SupportsIndex) -> int:
    """Cancel the timer of `process` that has this handle. Returns 1 if it was pending, else 0.

    Raises SimulationError if the handle is that of an event, or of another process's timer.
    """

def timers_clear(process: SupportsIndex) -> None:
    """Cancel every timer of `process`."""

def current_event() -> EventHandle:
    """Return the EventHandle of the event, or other entry of the calendar, that is running."""

def event_count() -> int:
    """Return how many entries the calendar has pending: events, timers, holds and wake-ups."""

def clear_events() -> None:
    """Cancel all pending events, timers, holds and wake-ups.

    The trial then ends as soon as the calendar is empty, and the collectors run.
    """

def end_trial() -> None:
    """End the trial as soon as the caller waits or returns. The collectors then run."""

def _keep_plain_heap() -> None: ...
