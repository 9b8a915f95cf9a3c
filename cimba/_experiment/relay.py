"""Brings what workers print to the caller's `sys.stdout` and `sys.stderr`, in whole lines.

Each worker writes to files of its own. Unlike a shared pipe, that neither blocks a worker nor
breaks when one is killed.
"""

import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_ENCODING, _ERRORS = "utf-8", "backslashreplace"


def redirect_output(folder: str) -> None:
    for stream in ("stdout", "stderr"):
        path = Path(folder, f"{os.getpid()}.{stream}")
        file = path.open("a", buffering=1, encoding=_ENCODING, errors=_ERRORS, newline="")
        setattr(sys, stream, file)


@contextmanager
def forgiving_stdout() -> Iterator[None]:
    """What the terminal cannot encode is escaped, as it is on stderr."""
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper) or stream.encoding.lower() == _ENCODING:
        yield
        return
    errors = stream.errors
    stream.reconfigure(errors=_ERRORS)
    try:
        yield
    finally:
        stream.reconfigure(errors=errors)


class Relay:
    def __init__(self) -> None:
        # On Windows a file cannot be deleted while a program that a trial started has it open.
        self._directory = tempfile.TemporaryDirectory(prefix="cimba-", ignore_cleanup_errors=True)
        self.folder = self._directory.name
        self._forwarded: dict[Path, int] = {}

    def close(self) -> None:
        with self._directory:
            self.forward(last=True)

    def forward(self, last: bool = False) -> None:
        for path in Path(self.folder).iterdir():
            start, end = self._forwarded.get(path, 0), path.stat().st_size
            if start >= end:
                continue
            with path.open("rb") as file:
                file.seek(start)
                # Only as far as `end`, because a worker may write faster than we read.
                while start < end and (text := b"".join(file.readlines(1 << 20))):
                    whole = text if last else text[: text.rfind(b"\n") + 1]
                    start = self._forwarded[path] = start + len(whole)
                    if whole:
                        lines = whole.decode(_ENCODING, _ERRORS).removesuffix("\n") + "\n"
                        print(lines, end="", file=getattr(sys, path.suffix[1:]), flush=True)
                    if len(whole) < len(text):
                        break
