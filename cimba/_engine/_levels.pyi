"""A signed quantity, and its history."""

from typing import Any, Self, SupportsFloat, final

from cimba._engine._series import Floats
from cimba._engine._stats import Recorder

@final
class Level(Recorder):
    """A quantity that may be negative or fractional, such as net stock. Nobody waits at it.

    Declare it as `net: sim.Level`. It starts at 0, or at its declared `value`, and a value that is
    not finite raises ValueError. It has a History's statistics, which cover the window and weigh
    each value by how long it lasted.
    """
    def __new__(cls, value: SupportsFloat = 0, *, name: str = "level") -> Self: ...
    def _file_as(self, name: str, key: Any) -> None: ...
    def _begin_with(self, value: SupportsFloat) -> None: ...
    def set(self, value: SupportsFloat, /) -> None:
        """Give it this `value` from now on."""
    def add(self, amount: SupportsFloat, /) -> None:
        """Change it by `amount`, which may be negative."""
    def value(self) -> Any:  # an int, unless it has had a fraction
        """What it is now: an int, unless it has ever had a fraction."""
    def history(self) -> Self:
        """Return the Level itself, so that it can be read as an entity's history is."""
    def count(self) -> int:
        """The number of rows: one at the window's opening, one per change, one at its close."""
    def mean(self) -> float:
        """The mean, weighted by duration."""
    def std(self) -> float:
        """The population standard deviation, weighted by duration."""
    def min(self) -> float:
        """The least value in the window, however briefly it lasted."""
    def max(self) -> float:
        """The greatest value in the window, however briefly it lasted."""
    def quantile(self, q: float) -> float:
        """The smallest value whose cumulative duration reaches the fraction `q`."""
    def distribution(self) -> tuple[Floats, Floats]:
        """The values that lasted any time, ascending, and the total time at each."""
    def table(self) -> Floats:
        """The rows, as an array with the columns time, value and duration."""
    def values(self) -> Floats:
        """The value in each row."""
    def capture(self) -> None:
        """Keep the rows for `exp.history(name)` and `exp.series(name)`."""
