"""Records printed on the console."""

import json
import re
import sys

from cimba.flow._config import ConsoleEgress
from cimba.flow._environment import EventRecord, Sink
from cimba.flow._json_lines import json_sink

_TAGS = {"event": "[EVT]", "telemetry": "[TEL]"}
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]+")


def console_sink(console: ConsoleEgress, *, flush: bool) -> Sink:
    """A sink that prints JSON Lines to stdout, or a log to stderr."""
    if console.format == "log":
        return _log
    # A notebook's stdout takes only text.
    return json_sink(lambda line: print(_as_text(line), end="", flush=flush))


def _as_text(line: bytes) -> str:
    """JSON is read as UTF-8, so where stdout is not, as in a pipe on Windows, it is ASCII."""
    if line.isascii() or str(sys.stdout.encoding).lower() in ("utf-8", "none"):
        return line.decode()
    return _BEYOND_ASCII.sub(lambda text: json.dumps(text[0])[1:-1], line.decode())


def _log(record: EventRecord) -> None:
    fields = dict(record)
    print(f"{_TAGS[fields.pop('stream_type')]} {fields}", file=sys.stderr)
