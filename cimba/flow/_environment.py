"""The environment of a flow model: SimPy's, with parameters, statistics and events."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from cimba.flow._registry import Registry
from cimba.flow._scalars import as_finite
from cimba.flow._statistics import Statistics
from cimba.simpy import Environment, RealtimeEnvironment
from cimba.simpy.events import URGENT

if TYPE_CHECKING:
    from cimba.flow._recorder import FlowRecorder

EventRecord = dict[str, Any]
Sink = Callable[[EventRecord], object]

_MILLISECONDS = [f".{count:03}+00:00" for count in range(1000)]
_SECONDS = [f"{count // 60:02}:{count % 60:02}" for count in range(3600)]


class DynamicRealtimeEnvironment(RealtimeEnvironment):
    """A SimPy environment for low-level processes, with parameters, statistics and records.

    It takes `factor` real seconds for each simulated second, or with 0 runs at full speed. The
    timestamps of records count from `logical_start_time`, which is the present by default. Every
    function in the list `sinks` is given each published record. `registry` is its `Registry` of
    parameters, and `stats` its `Statistics`.
    """

    step = Environment.step  # the compiled loop runs only while this is not overridden

    def __init__(self, *, factor: float = 0.0, logical_start_time: datetime | None = None) -> None:
        if as_finite(factor) < 0:
            raise ValueError(f"factor must be 0 or more, not {factor}")
        super().__init__(0.0, as_finite(factor), strict=False)
        if self.factor:
            self.step = partial(RealtimeEnvironment.step, self)  # type: ignore[method-assign]
        self.registry = Registry()
        self.stats = Statistics(self)
        self.sinks: list[Sink] = []
        self._recorder: FlowRecorder | None = None  # of the event log
        self._warmup = 0.0  # nothing is published before it
        self._end = 0.0  # of the run, where that is known beforehand
        start = (logical_start_time or datetime.now(UTC)).astimezone(UTC)
        self._stamps = _Stamps(start, self.registry)

    def publish_event(
        self, key: str, value: Any, task: str | None = None, instance: int | None = None
    ) -> None:
        """Give the sinks a record of `value` at the present time, unless that is in the warm-up.

        `key` says whom it is about, and `task` and `instance` are copied into the record.
        """
        sinks, now = self.sinks, self._now
        if not sinks or now < self._warmup:
            return
        stamps = self._stamps
        if now != stamps.now:
            stamps.move_to(now)
        record = {
            "stream_type": "event",
            "sim_ts": stamps.sim_ts,
            "timestamp": stamps.timestamp,
            "key": key,
            "task": task,
            "instance": instance,
            "value": value,
        }
        for sink in sinks:
            sink(record)

    def publish_telemetry(self, path_id: str, value: Any) -> None:
        """Give the sinks a record of the reading named `path_id` at the present time."""
        if self._now < self._warmup:
            return
        stamps = self._stamps
        if self._now != stamps.now:
            stamps.move_to(self._now)
        record = {
            "stream_type": "telemetry",
            "sim_ts": stamps.sim_ts,
            "timestamp": stamps.timestamp,
            "path_id": path_id,
            "value": value,
        }
        for sink in self.sinks:
            sink(record)

    def _call_at(self, time: float, function: Callable[[], None]) -> None:
        """Call `function` at `time`, ahead of the ordinary events of that instant."""
        event = self.event()
        event._ok, event._value = True, None
        event.callbacks.append(lambda _: function())
        self.schedule(event, URGENT, time - self._now)


class _Stamps:
    """The times in a record. Formatting a datetime for each would take as long as a task."""

    def __init__(self, start: datetime, registry: Registry) -> None:
        self._registry = registry
        self._first_hour = start.replace(minute=0, second=0, microsecond=0)
        self._offset = (start - self._first_hour) // timedelta(milliseconds=1)
        self._hour = -1
        self._prefix = ""
        self.move_to(0.0)

    def move_to(self, now: float) -> None:
        self.now = now
        rounded = round(now, 3)
        self.sim_ts = now if self._registry.has_short_times else rounded
        try:
            seconds, milliseconds = divmod(self._offset + int(rounded * 1000 + 0.5), 1000)
            hour, seconds = divmod(seconds, 3600)
            if hour != self._hour:
                self._prefix = (self._first_hour + timedelta(hours=hour)).isoformat()[:14]
                self._hour = hour
        except OverflowError:  # past the year 9999
            self.timestamp: str | None = None
        else:
            self.timestamp = f"{self._prefix}{_SECONDS[seconds]}{_MILLISECONDS[milliseconds]}"
