"""What all the resamplers share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cimba._engine._series import Floats
from cimba.inputs._data import column, numbers


class Resampler:
    """Calls `draw(generator, *arguments)`. A Trace with a `trace_rng_name` uses that generator."""

    def __init__(self, name: str, draw: Callable[..., Floats], *arguments: Any):
        self.__name__, self._draw, self._arguments = f"bootstrap.{name}", draw, arguments

    def __call__(self, rng: np.random.Generator) -> Floats:
        if not isinstance(rng, np.random.Generator):
            raise TypeError(
                f"this takes a generator, such as numpy.random.default_rng(), not {rng!r}"
            )
        return self._draw(rng, *self._arguments)

    def __repr__(self) -> str:
        return f"<{self.__name__}>"


def series(data: Any, least: int = 1, what: str = "the data") -> Floats:
    """A copy that trials can share."""
    array = column(data, what)
    if array.dtype.kind == "m":
        raise TypeError(f"{what} holds timedeltas; divide them by the unit of the model's clock")
    if len(array) < least:
        raise ValueError(f"this needs at least {least} values, and {what} has {len(array)}")
    return np.frombuffer(numbers(array, what).tobytes())
