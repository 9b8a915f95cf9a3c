"""Log lines from model code, behind flags that cost one test when they are off."""

cimport cython

from cimba._engine._arguments cimport as_integer, as_real
from cimba._core cimport Trial, active

import sys

LOGGER_FATAL = 0x80000000
LOGGER_ERROR = 0x40000000
LOGGER_WARNING = 0x20000000
LOGGER_INFO = 0x10000000

SEVERITIES = {LOGGER_FATAL: "Fatal: ", LOGGER_ERROR: "Error: ", LOGGER_WARNING: "Warning: "}


@cython.final
cdef class Settings:
    pass


cdef Settings current = Settings()
current.flags = 0xFFFFFFFF
settings = current


def logger_flags_on(mask):
    """Turn on the flags of `sim.log_user` that are set in `mask`, for every later run.

    All flags start on.
    """
    current.flags |= <uint64_t>as_integer(mask, "mask")


def logger_flags_off(mask):
    """Turn off the flags of `sim.log_user` that are set in `mask`, for every later run."""
    current.flags &= ~<uint64_t>as_integer(mask, "mask")


def log_text(text):
    """Return `text` as it is. It is optional, since log calls take plain strings."""
    return text


cdef bint is_on(object flags) except -1:
    return <uint64_t>as_integer(flags, "flags") & current.flags != 0


cdef int write_line(object flags, str text) except -1:
    cdef Trial trial = active()
    caller = sys._getframe()  # compiled functions have no frame, so this is the user's
    for level, prefix in SEVERITIES.items():
        if int(flags) & level:
            text = f"{prefix}{text}, seed {trial.seed:#x}"
            break
    who = "dispatcher" if trial.current is None else trial.current.name
    source = f"{caller.f_code.co_name} ({caller.f_lineno})"
    sys.stdout.write(f"{trial.index}\t{trial.now:#10.5g}\t{who}\t{source}:  {text}\n")
    return 0


def log_user(flags, text):
    """Print a line with the trial, the time, the process, the caller and `text`.

    It prints only if one of the bits of `flags` is on. All are, until `cimba.logger_flags_off`.
    """
    if is_on(flags):
        write_line(flags, f"{text}")


def log_user_i64(flags, text, value):
    """As `log_user`, with the integer `value` after the text."""
    if is_on(flags):
        write_line(flags, f"{text} {as_integer(value, 'value')}")


def log_user_f64(flags, text, value):
    """As `log_user`, with the float `value` after the text."""
    if is_on(flags):
        write_line(flags, f"{text} {as_real(value, 'value'):f}")
