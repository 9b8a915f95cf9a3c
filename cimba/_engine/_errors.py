"""The exceptions that cimba defines, and help in wording them."""

import os
from collections.abc import Iterable

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep  # a file under it is not the user's


class SimulationError(RuntimeError):
    """Model code broke a rule of the simulation while a trial ran. It is a RuntimeError.

    Releasing more units than the caller holds is an example. Only that trial fails.
    """


class DeadlockError(SimulationError):
    """Processes ended a trial waiting for each other, with nothing due to wake them.

    It is a SimulationError, whose message says who waits for what and who holds it.
    """


class ModelError(TypeError):
    """The model as a whole is wrong, so no trial can run. It is a TypeError.

    It is raised as the class is defined or by `experiment()`, or else by `run()` at the first trial
    that shows the mistake.
    """


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the end of a sentence about an unknown name: the nearest known one, if any."""
    import difflib

    known = list(known)
    for nearest in difflib.get_close_matches(name, known, n=1):
        return f"; did you mean {nearest!r}?"
    return f"; the choices are {', '.join(known[:20])}" if known else ""
