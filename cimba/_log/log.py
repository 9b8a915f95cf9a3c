"""A log, as users and the report read it."""

from cimba._log.format import Record


class Log(Record):
    """All that happened in one run."""
