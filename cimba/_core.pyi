"""The scheduler: it runs a trial's calendar and drives its processes' generators."""

from collections.abc import Callable
from typing import Any, Self, SupportsIndex, final

from typing_extensions import disjoint_base

from cimba._engine._stats import Window

class Waiting: ...

@disjoint_base
class Facility:
    @property
    def name(self) -> str: ...

@disjoint_base
class Errand: ...

@final
class Request: ...

@final
class Terms: ...

@disjoint_base
class Handle:
    def __index__(self) -> int: ...
    def __lt__(self, other: SupportsIndex, /) -> bool: ...
    def __le__(self, other: SupportsIndex, /) -> bool: ...
    def __gt__(self, other: SupportsIndex, /) -> bool: ...
    def __ge__(self, other: SupportsIndex, /) -> bool: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

@disjoint_base
class Body: ...

@final
class Process(Handle):
    """The handle of a process, as `spawn()` and `current()` give it.

    Every handle converts to a nonzero integer, and calls accept either form.

    - `name` is what logs, stalls and errors call the process while it lives.
    """
    @property
    def name(self) -> str:
        """`name` is what logs, stalls and errors call the process while it lives."""

@disjoint_base
class Callback: ...

@final
class Decision:
    """What a process asks with `sim.decide(observation)`, as `trial.run()` gives it to you.

    Call `answer(choice)`, and then run the trial again.

    - `observation` is what the process passed.
    - `time` is when it asked.
    - `is_answered` tells whether `answer()` has been called.
    """
    @property
    def observation(self) -> Any:
        """`observation` is what the process passed."""
    @property
    def time(self) -> float:
        """`time` is when it asked."""
    @property
    def is_answered(self) -> bool:
        """`is_answered` tells whether `answer()` has been called."""
    def answer(self, choice: Any) -> None:
        """Make `choice` the value of the process's `sim.decide()`. The next `run()` delivers it.

        Raises RuntimeError if the decision has an answer already, or its trial is closed.
        """

@final
class Trial(Window):
    is_stepped: bool
    def __new__(
        cls,
        index: int,
        seed: int,
        start_time: float,
        row_limit: int,
        instant_limit: int,
        keeps_log: bool,
    ) -> Self: ...
    @property
    def index(self) -> int: ...
    @property
    def seed(self) -> int: ...
    @property
    def decision(self) -> Decision | None: ...
    def attach(self) -> None: ...
    def detach(self) -> None: ...
    def begin(
        self,
        warmup: float,
        duration: float | None,
        cooldown: float,
        before_cooldown: Callable[[], object] | None = None,
    ) -> None: ...
    def proceed(self, until: float) -> bool: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
    def run(
        self,
        warmup: float,
        duration: float | None,
        cooldown: float,
        before_cooldown: Callable[[], object] | None = None,
    ) -> None: ...
