"""Records printed on the console."""

import sys

from cimba.flow._config import ConsoleEgress
from cimba.flow._environment import Record, Sink
from cimba.flow._json_lines import json_sink

_TAGS = {"event": "[EVT]", "telemetry": "[TEL]"}


def console_sink(console: ConsoleEgress, *, flush: bool) -> Sink:
    """A sink that prints JSON Lines to stdout, or a log to stderr."""
    if console.format == "log":
        return _log
    # A notebook's stdout takes only text.
    return json_sink(lambda line: print(line.decode(), end="", flush=flush))


def _log(record: Record) -> None:
    fields = dict(record)
    print(f"{_TAGS[fields.pop('stream_type')]} {fields}", file=sys.stderr)
