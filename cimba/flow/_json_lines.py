"""Events as JSON Lines."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import orjson

from cimba.flow._environment import Record, Sink

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY


def stream_sink(stream: BinaryIO, *, flush: bool) -> Sink:
    """A sink that writes JSON Lines to `stream`."""

    def write_at_once(line: bytes) -> None:
        stream.write(line)
        stream.flush()

    return json_sink(write_at_once if flush else stream.write)


def json_sink(write: Callable[[bytes], object]) -> Sink:
    """A sink that calls `write` with each record as a line of JSON."""

    def sink(record: Record) -> None:
        try:
            line = orjson.dumps(record, None, _OPTIONS)
        except TypeError as error:
            what = record.get("path_id")
            what = what or f"the event of {record['key']} in the task {record['task']!r}"
            raise ValueError(f"{what} cannot be written as JSON: {error}") from None
        write(line)

    return sink


@contextmanager
def replacing(file: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream that becomes `file` only if the block succeeds. A pipe or device is opened."""
    if os.path.exists(file) and not os.path.isfile(file):
        with open(file, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(file))
    try:
        if target.exists():
            target.open("ab").close()  # a rename would ignore that it is read-only
        scratch = TemporaryDirectory(prefix=".cimba-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None
    with scratch:
        draft = Path(scratch.name, target.name)
        with draft.open("wb", buffering=1 << 16) as stream:
            yield stream
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
