"""Resamplers for Traces. Each takes a series, and gives a function that draws one like it.

That function takes a NumPy generator and returns `length` floats. Given to `experiment()` as a
Trace's data, it is called once for each trial.

`data` is a list, an array or a pandas Series of numbers. Missing values, too few values and an
argument that is out of range raise ValueError.
"""

from cimba.bootstrap._blocks import (
    circular_block,
    iid,
    intermittent,
    joint,
    moving_block,
    stationary,
)
from cimba.bootstrap._residuals import residual, sieve, wild

__all__ = [
    "circular_block",
    "iid",
    "intermittent",
    "joint",
    "moving_block",
    "residual",
    "sieve",
    "stationary",
    "wild",
]
