"""Fast discrete-event simulation. Models are written with `cimba.sim` and `cimba.random`."""

import importlib
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

__all__ = [
    "LOGGER_ERROR",
    "LOGGER_FATAL",
    "LOGGER_INFO",
    "LOGGER_WARNING",
    "Workers",
    "bootstrap",
    "experiment",
    "inputs",
    "load",
    "logger_flags_off",
    "logger_flags_on",
    "random",
    "sim",
]


def _check_that_it_can_run() -> None:
    if getattr(sys.flags, "gil", None) == 0:
        raise ImportError(
            "cimba needs the GIL, and this Python was told to run without it. Unset PYTHON_GIL, "
            "and leave out -X gil=0. Trials use all cores anyway, in worker processes"
        )
    core = os.path.join(__path__[0], "_core")
    is_built = any(os.path.exists(core + suffix) for suffix in EXTENSION_SUFFIXES)
    if not is_built and os.path.exists(core + ".pyx"):
        raise ImportError(
            f"Python found cimba's source in {__path__[0]}, which is not built for this Python. "
            "If you have installed cimba, start Python in another folder, since the source hides "
            "the installed package. To use the source itself, run `pip install -e .` in the clone"
        )


_check_that_it_can_run()

if TYPE_CHECKING:
    from cimba import bootstrap, inputs, random, sim
    from cimba._engine._logging import (
        LOGGER_ERROR,
        LOGGER_FATAL,
        LOGGER_INFO,
        LOGGER_WARNING,
        logger_flags_off,
        logger_flags_on,
    )
    from cimba._experiment.experiment import load
    from cimba._experiment.functions import experiment
    from cimba._experiment.workers import Workers
else:

    def __getattr__(name: str) -> Any:
        # On demand, so that `cimba.simpy` starts without NumPy.
        if name in ("bootstrap", "inputs", "random", "sim"):
            return importlib.import_module(f"cimba.{name}")
        homes = {"experiment": "functions", "load": "experiment", "Workers": "workers"}
        if name in homes:
            return getattr(importlib.import_module(f"cimba._experiment.{homes[name]}"), name)
        if name in __all__:
            return getattr(importlib.import_module("cimba._engine._logging"), name)
        raise AttributeError(f"module 'cimba' has no attribute {name!r}")
