"""Datasets of samples, and time-weighted histories of entities' levels."""

from collections.abc import Hashable
from os import PathLike
from typing import Any, Self, SupportsFloat, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from cimba._engine._dates import Duration
from cimba._engine._logbook import Logbook

_Floats: TypeAlias = NDArray[np.float64]
_Path: TypeAlias = str | PathLike[str]

@disjoint_base
class Window:
    @property
    def log(self) -> Logbook | None: ...
    keeps_line_rows: bool
    @property
    def now(self) -> float: ...
    @property
    def captured(self) -> list[Any]: ...
    @property
    def entities_made(self) -> int: ...

@final
class Counter:
    """Counts what happens in the window, such as lost customers. Its total is reported.

    Declare it as `lost: sim.Counter`. What is added in `__init__`, in the warm-up, in the cooldown
    or in a collector is left out.

    - `name` is the name of its field.
    - `key` is what identifies it in the results.
    """

    key: Hashable
    """`key` is what identifies it in the results."""
    def __new__(cls, *, name: str = "counter") -> Self: ...
    @property
    def name(self) -> str:
        """`name` is the name of its field."""
    def _file_as(self, name: str, key: Hashable) -> None: ...
    def add(self, n: SupportsFloat = 1) -> None:
        """Count `n` more, if the window is open. `n` may be a fraction or a bool.

        Raises ValueError if `n` is negative or is not finite.
        """
    def count(self) -> Any:  # an int, unless a fraction was added
        """The sum so far: an int, unless a fraction was added."""
    def rate(self) -> float:
        """Return `count()` divided by the time for which the window has been open."""

@disjoint_base
class Recorder:
    key: Hashable
    """`key` is what identifies its capture in the results."""
    @property
    def name(self) -> str:
        """`name` is the name of its field."""
    def _file_as(self, name: str, key: Hashable) -> None: ...
    def median(self) -> float:
        """Return `quantile(0.5)`."""
    def stddev(self) -> float:
        """The same as `std()`."""
    def acf(self, lags: int = 20) -> _Floats:
        """Return an array of the autocorrelation of `values()` at lags 0 to `lags`.

        A history's rows are not weighted by their durations.
        """
    def pacf(self, lags: int = 20) -> _Floats:
        """Return an array of the partial autocorrelation of `values()`, as `acf` does."""
    def print(self) -> None:
        """Print the samples, or a history's rows."""
    def fivenum(self) -> None:
        """Print the minimum, the quartiles and the maximum."""
    def histogram(self, bins: int = 20, low: float = 0, high: float = 0) -> None:
        """Print a histogram with `bins` bins from `low` to `high`. Equal limits span the data."""
    def correlogram(self, lags: int = 20) -> None:
        """Print a chart of `acf(lags)`."""
    def pacf_correlogram(self, lags: int = 20) -> None:
        """Print a chart of `pacf(lags)`."""
    def print_file(self, path: _Path, append: int = 1) -> None:
        """Write what `print()` shows to the file `path`, with every digit of each number.

        It adds to the file, or with `append=0` replaces it.
        """
    def fivenum_file(self, path: _Path, append: int = 1) -> None:
        """Write what `fivenum()` shows to a file, as `print_file` does."""
    def histogram_file(
        self, path: _Path, append: int = 1, bins: int = 20, low: float = 0, high: float = 0
    ) -> None:
        """Write what `histogram()` shows to a file, as `print_file` does."""
    def correlogram_file(self, path: _Path, append: int = 1, lags: int = 20) -> None:
        """Write what `correlogram()` shows to the file `path`. `append=0` replaces the file."""
    def pacf_correlogram_file(self, path: _Path, append: int = 1, lags: int = 20) -> None:
        """Write what `pacf_correlogram()` shows to the file `path`. `append=0` replaces it."""

@final
class Dataset(Recorder):
    """Samples, such as each customer's wait. Statistics of no samples are NaN.

    Declare it as `waits: sim.Dataset`. It is emptied when the warm-up ends, and goes on recording
    through the cooldown. The samples are dropped with the trial, unless a collector calls
    `capture()`. Outside a trial, `Dataset()` simply keeps all that it is given.

    - `name` is the name of its field.
    - `key` is what identifies its capture in the results.

    ```python
    waits = sim.Dataset()
    for minutes in (2, 4, 9):
        waits.add(minutes)
    assert (waits.count(), waits.mean(), waits.median()) == (3, 5, 4)
    ```
    """
    def __init__(self, *, name: str = "dataset") -> None: ...
    def add(self, value: SupportsFloat | Duration) -> None:
        """Record one sample. Raises ValueError if it is NaN."""
    def count(self) -> int:
        """Return the number of samples."""
    def mean(self) -> float:
        """Return the arithmetic mean of the samples."""
    def min(self) -> float:
        """Return the least sample."""
    def max(self) -> float:
        """Return the greatest sample."""
    def std(self) -> float:
        """The standard deviation, with divisor n - 1; 0 for one sample."""
    def quantile(self, q: float) -> float:
        """Return the quantile at `q`, from 0 to 1, interpolated as by `numpy.quantile`."""
    def values(self) -> _Floats:
        """A copy of the samples, in the order that they were added."""
    def table(self) -> _Floats:
        """The samples, as an array with one column."""
    def distribution(self) -> tuple[_Floats, NDArray[np.int64]]:
        """The distinct samples, ascending, and how often each occurs."""
    def capture(self) -> None:
        """Keep the samples for `exp.dataset(name)`. Call it in a collector.

        Raises SimulationError unless an attribute of the model or of a component holds this.
        """

@final
class History(Recorder):
    """An entity's level through the window, as rows of time, value and duration.

    An entity's `history()` gives one. Each value counts for as long as it lasted. Its statistics
    are exact however long the trial runs, but it keeps at most the experiment's `history_limit` of
    rows. Past that, calls that need the rows raise SimulationError.

    - `name` is the name of its entity.
    - `key` is what identifies its capture in the results.
    """
    def count(self) -> int:
        """The number of rows: one at the window's opening, one per change, one at its close."""
    def mean(self) -> float:
        """The mean, weighted by duration."""
    def min(self) -> float:
        """The least value in the window, however briefly it lasted."""
    def max(self) -> float:
        """The greatest value in the window, however briefly it lasted."""
    def std(self) -> float:
        """The population standard deviation, weighted by duration."""
    def quantile(self, q: float) -> float:
        """The smallest value whose cumulative duration reaches the fraction `q`."""
    def distribution(self) -> tuple[_Floats, _Floats]:
        """The values that lasted any time, ascending, and the total time at each."""
    def table(self) -> _Floats:
        """The rows, as an array with the columns time, value and duration."""
    def values(self) -> _Floats:
        """The value in each row."""
    def capture(self) -> None:
        """Keep the rows for `exp.history(name)`. Call it in a collector."""

@final
class Waits:
    """The waits in one line, as `line.waits()` gives them. Statistics of no waits are NaN.

    - `served` counts the calls that succeeded.
    - `gave_up` counts those that timed out, or were ended in another way.
    - `waiting` counts those that are still in line.
    """
    @property
    def served(self) -> int:
        """`served` counts the calls that succeeded."""
    @property
    def gave_up(self) -> int:
        """`gave_up` counts those that timed out, or were ended in another way."""
    @property
    def waiting(self) -> int:
        """`waiting` counts those that are still in line."""
    def count(self) -> int:
        """Return how many waits there are: `served`, `gave_up` and `waiting` together."""
    def mean(self) -> float:
        """Return the mean wait, of all that `count()` counts."""
    def std(self) -> float:
        """The standard deviation, with divisor n - 1; 0 for one wait."""
    def max(self) -> float:
        """Return the longest wait."""
