"""Events as JSON Lines."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import BinaryIO

import orjson

from cimba._experiment.files import draft_of
from cimba.flow._environment import EventRecord, Sink

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY


def stream_sink(stream: BinaryIO, *, flush: bool) -> Sink:
    """A sink that writes JSON Lines to `stream`."""

    def write_at_once(line: bytes) -> None:
        stream.write(line)
        stream.flush()

    return json_sink(write_at_once if flush else stream.write)


def json_sink(write: Callable[[bytes], object]) -> Sink:
    """A sink that calls `write` with each record as a line of JSON."""

    def sink(record: EventRecord) -> None:
        try:
            line = orjson.dumps(record, None, _OPTIONS)
        except TypeError as error:
            what = record.get("path_id")
            what = what or f"the event of {record['key']} in the task {record['task']!r}"
            raise ValueError(f"{what} cannot be written as JSON: {error}") from None
        write(line)

    return sink


def replacing(file: str | os.PathLike[str]) -> AbstractContextManager[BinaryIO]:
    """A stream that becomes `file` only if the block succeeds. A pipe or device is opened."""
    if os.path.isfile(file):
        open(file, "ab").close()  # a rename would ignore that it is read-only
    elif os.path.exists(file):
        return open(file, "wb")
    return draft_of(file)
