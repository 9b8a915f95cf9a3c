"""The exceptions that cimba defines, and help in wording them."""

import os
from collections.abc import Iterable

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep  # a file under it is not the user's


class SimulationError(RuntimeError):
    """Model code broke a rule of the simulation while a trial ran."""


class DeadlockError(SimulationError):
    """Processes ended a trial waiting for each other, with nothing due to wake them."""


class ModelError(TypeError):
    """A model's declaration is wrong, so no trial can run."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the end of a sentence about an unknown name: the nearest known one, if any."""
    import difflib

    known = list(known)
    for nearest in difflib.get_close_matches(name, known, n=1):
        return f"; did you mean {nearest!r}?"
    return f"; the choices are {', '.join(known[:20])}" if known else ""
