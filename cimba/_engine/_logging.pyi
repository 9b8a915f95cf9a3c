"""Log lines from model code, behind flags that cost one test when they are off."""

from typing import Final, SupportsIndex, TypeVar, final

_Text = TypeVar("_Text")

LOGGER_FATAL: Final[int]
"""`LOGGER_FATAL` is bit 31. Its lines are marked "Fatal" and show the trial's seed."""
LOGGER_ERROR: Final[int]
"""`LOGGER_ERROR` is bit 30. Its lines are marked "Error" and show the trial's seed."""
LOGGER_WARNING: Final[int]
"""`LOGGER_WARNING` is bit 29. Its lines are marked "Warning" and show the trial's seed."""
LOGGER_INFO: Final[int]
"""`LOGGER_INFO` is bit 28. Its lines are not marked."""
SEVERITIES: Final[dict[int, str]]

@final
class Settings:
    flags: int

settings: Settings

def logger_flags_on(mask: int) -> None:
    """Turn on the flags of `sim.log_user` that are set in `mask`, for every later run.

    All flags start on.
    """

def logger_flags_off(mask: int) -> None:
    """Turn off the flags of `sim.log_user` that are set in `mask`, for every later run."""

def log_text(text: _Text) -> _Text:
    """Return `text` as it is. It is optional, since log calls take plain strings."""

def log_user(flags: int, text: object) -> None:
    """Print a line with the trial, the time, the process, the caller and `text`.

    It prints only if one of the bits of `flags` is on. All are, until `cimba.logger_flags_off`.
    """

def log_user_i64(flags: int, text: object, value: SupportsIndex) -> None:
    """As `log_user`, with the integer `value` after the text."""

def log_user_f64(flags: int, text: object, value: float) -> None:
    """As `log_user`, with the float `value` after the text."""
