"""The verbs that start, delay, wake and end processes."""

from collections.abc import Callable, Generator
from typing import Any, Final, Self, SupportsFloat, SupportsIndex, final

from cimba._core import Process
from cimba._engine._dates import Duration
from cimba._engine._priorities import Priority

SUCCESS: Final[int]
"""`SUCCESS` (0) means that the call did what you asked."""
PREEMPTED: Final[int]
"""`PREEMPTED` (-1) means that the process lost a Resource or its units of a Pool."""
INTERRUPTED: Final[int]
"""`INTERRUPTED` (-2) means that `interrupt()` was called with no other signal."""
STOPPED: Final[int]
"""`STOPPED` (-3) means that the process that it waited for was stopped meanwhile."""
CANCELLED: Final[int]
"""`CANCELLED` (-4) means that the event that it waited for was cancelled, or was not pending."""
TIMEOUT: Final[int]
"""`TIMEOUT` (-5) means that the `timeout` ran out, or that a timer with no other signal fired."""

def now() -> float:
    """Return the simulated time, as a float."""

def current() -> Process:
    """Return the handle of the running process, or 0 in an event's callback or a collector."""

def hold(delay: SupportsFloat | Duration) -> int:
    """Wait for `delay` to pass: `yield sim.hold(delay)`.

    It gives SUCCESS, or the signal that cut the wait short. Even a delay of 0 lets other processes
    run, and an infinite one waits for ever. Raises ValueError if `delay` is negative or NaN.

    ```python
    class Kettle(sim.Model):
        @sim.process
        def boil(self):
            yield sim.hold(3)
            assert sim.now() == 3


    assert Kettle().experiment(duration=None).run() == 0
    ```
    """

def suspend() -> int:
    """Wait for a timer, a resume, an interrupt or a preemption, and give its signal."""

def decide(observation: Any = None, policy: Callable[[Any], Any] | None = None) -> Any:
    """Ask for a decision, and give the choice: `choice = yield sim.decide(observation)`.

    In a trial from `exp.start()`, the run pauses and hands `observation` to the caller, whose
    answer is the choice. In any other, the choice is `policy(observation)`. That function may look
    at the model and draw, but not wait. No time passes, and no other process runs meanwhile.

    Raises SimulationError if there is neither a caller nor a `policy`.
    """

def resume(process: SupportsIndex, signal: int = ...) -> None:
    """End the wait of `process`, whose `yield` then gives `signal`. Its timers stay set.

    It takes effect after the caller waits, and is dropped if `process` has finished or has not
    started. The default signal, SUCCESS, ends only a `hold` or a `suspend`.
    """

def interrupt(process: SupportsIndex, signal: int = ..., priority: Priority = 0) -> None:
    """End the wait of `process`, whose `yield` then gives `signal`, and cancel its timers.

    The default is INTERRUPTED, and nothing is raised in the process. It takes effect after the
    caller waits, and `priority` ranks it among all else that is due at this instant. It is dropped
    if `process` has finished or has not started.

    ```python
    class Office(sim.Model):
        def worker(self):
            signal = yield sim.hold(8)
            assert (signal, sim.now()) == (sim.INTERRUPTED, 3)

        @sim.process
        def drill(self):
            worker = sim.spawn(self.worker())
            yield sim.hold(3)
            sim.interrupt(worker)


    assert Office().experiment(duration=None).run() == 0
    ```
    """

def stop(process: SupportsIndex, value: object = 0) -> int:
    """End `process` now. Its `finally` blocks run, and it gives back the units that it holds.

    Returns SUCCESS, or STOPPED if it had ended already. A process may stop itself, and then the
    call does not return. `value` is ignored.
    """

def despawn(process: SupportsIndex) -> None:
    """Stop `process`, as `stop` does, and free its Struct.

    You need it only to free the Struct of a process whose handle was turned into an integer.
    """

def wait_process(process: SupportsIndex, *, timeout: Duration | None = None) -> int:
    """Wait for `process` to end, which it may have done already.

    It gives SUCCESS, STOPPED if `process` is stopped meanwhile, or TIMEOUT after `timeout`. Raises
    SimulationError if a process waits for itself.
    """

def status(process: SupportsIndex) -> int:
    """Return 0 if `process` has not started, 1 if it is live, and 2 if it has finished."""

def priority(process: SupportsIndex) -> Any:
    """Return the priority of `process`."""

def set_priority(process: SupportsIndex, priority: Priority) -> None:
    """Change the priority of `process`, with that of its hold, timers, place and holdings.

    A request that was made with a `priority=` of its own keeps it, and so does what that holds.
    """

def spawn(
    process: Generator[Any, Any, Any] | Callable[..., Any] | Spawnable,
    env: object = None,
    priority: Priority | None = None,
    *,
    name: str | None = None,
) -> Process:
    """Start a process once the caller waits, and return its handle.

    Give it a generator, as in `spawn(self.customer(), priority=0)`. Or give it a method that is
    marked `@sim.process(spawnable=True)` and the model, as in `spawn(self.customer, self)`. The
    default `priority` is that method's, or else 0. `name` is what logs, stalls and errors call the
    process, in place of its function's name. Raises TypeError if `process` is neither.

    ```python
    class Shop(sim.Model):
        served: sim.Counter

        @sim.process
        def door(self):
            for number in range(3):
                sim.spawn(self.customer(minutes=5), name=f"customer {number}")
                yield sim.hold(1)

        def customer(self, minutes):
            yield sim.hold(minutes)
            self.served.add()


    exp = Shop().experiment(duration=None)
    exp.run()
    assert exp["served"][0] == 3
    ```
    """

def view_struct(record_type: type, process: SupportsIndex, /) -> Any: ...

@final
class StructRecipe:
    def __new__(cls, storage: type, initial: dict[str, Any]) -> Self: ...

@final
class Spawnable:
    def __new__(
        cls,
        function: Callable[..., Any],
        label: str,
        priority: Priority,
        record_type: type | None,
        takes_record: bool,
    ) -> Self: ...
    @property
    def function(self) -> Callable[..., Any]: ...
