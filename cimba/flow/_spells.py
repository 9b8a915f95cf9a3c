"""How long a task's instances wait and are served, summed over their interruptions."""

from array import array
from bisect import bisect_left, insort
from dataclasses import dataclass


class Totals:
    """Durations, each of which may still grow. Percentiles take memory for every one."""

    def __init__(self, with_percentiles: bool) -> None:
        self._count, self._sum, self._longest = 0, 0.0, 0.0
        self._ordered = array("d") if with_percentiles else None

    def add(self, duration: float, in_place_of: float | None = None) -> None:
        self._count += in_place_of is None
        self._sum += duration - (in_place_of or 0.0)
        self._longest = max(self._longest, duration)
        if self._ordered is not None:
            if in_place_of is not None:
                del self._ordered[bisect_left(self._ordered, in_place_of)]
            insort(self._ordered, duration)

    def readings(self, prefix: str) -> dict[str, float]:
        """Figures such as `wait_mean`, or none while there is no duration."""
        if not self._count:
            return {}
        readings = {f"{prefix}_mean": self._sum / self._count, f"{prefix}_max": self._longest}
        if ordered := self._ordered:
            for percent in 50, 95, 99:
                index, hundredths = divmod((self._count - 1) * percent, 100)
                below, above = ordered[index], ordered[index + (hundredths > 0)]
                readings[f"{prefix}_p{percent}"] = below + (above - below) * hundredths / 100
        return readings


@dataclass(slots=True)
class _Progress:
    since: float  # when its present spell began
    is_served: bool = False
    waited: float = 0.0
    served: float = 0.0
    counted_in: Totals | None = None  # where its wait is, from its first start


class TaskTimes:
    """A wait counts from the first start, and grows at each later one. A service counts
    when the instance finishes.
    """

    def __init__(self, with_percentiles: bool) -> None:
        self._with_percentiles = with_percentiles
        self._instances: dict[int, _Progress] = {}
        self.reset()

    def reset(self) -> None:
        """Forget the durations so far, but not the instances that are under way."""
        self._waits, self._services = Totals(self._with_percentiles), Totals(self._with_percentiles)

    def enter(self, number: int, now: float) -> None:
        self._instances[number] = _Progress(now)

    def start(self, number: int, now: float) -> None:
        instance = self._instances[number]
        waited = instance.waited + (now - instance.since)
        if instance.counted_in is None:
            instance.counted_in = self._waits
            self._waits.add(waited)
        else:
            instance.counted_in.add(waited, in_place_of=instance.waited)
        instance.waited, instance.since, instance.is_served = waited, now, True

    def interrupt(self, number: int, now: float) -> None:
        instance = self._instances[number]
        if instance.is_served:
            instance.served += now - instance.since
            instance.since, instance.is_served = now, False

    def end(self, number: int, now: float, finished: bool) -> None:
        instance = self._instances.pop(number)
        if finished:
            self._services.add(instance.served + (now - instance.since))

    def readings(self) -> dict[str, float]:
        return self._waits.readings("wait") | self._services.readings("service")
