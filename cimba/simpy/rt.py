"""An environment that keeps pace with the wall clock."""

from time import monotonic, sleep

from .core import EmptySchedule, Environment, Infinity, SimTime


class RealtimeEnvironment(Environment):
    """An Environment that takes `factor` real seconds for each unit of simulated time.

    If `strict`, falling more than one unit behind raises RuntimeError.
    """

    def __init__(self, initial_time: SimTime = 0, factor: float = 1.0, strict: bool = True) -> None:
        Environment.__init__(self, initial_time)
        self.env_start = initial_time
        self.real_start = monotonic()
        self._factor = factor
        self._strict = strict

    @property
    def factor(self) -> float:
        """Seconds per unit of simulated time."""
        return self._factor

    @property
    def strict(self) -> bool:
        """Whether falling behind is an error."""
        return self._strict

    def sync(self) -> None:
        """Count real time from this moment, as after a slow set-up."""
        self.real_start = monotonic()

    def step(self) -> None:
        """Wait until the next event is due, then process it."""
        time = self.peek()
        if time is Infinity:
            raise EmptySchedule
        due = self.real_start + (time - self.env_start) * self.factor
        if self.strict and (lag := monotonic() - due) > self.factor:
            raise RuntimeError(f"Simulation too slow for real time ({lag:.3f}s).")
        while (wait := due - monotonic()) > 0:
            sleep(wait)
        Environment.step(self)
