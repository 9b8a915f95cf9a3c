"""Replaces a file all at once, and reads one that may be replaced."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

T = TypeVar("T")

# Windows neither replaces a file that is open, as in a virus scanner, nor opens one meanwhile.
PATIENCE_SECONDS = 2.0 if sys.platform == "win32" else 0.0


@contextmanager
def draft_of(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream that becomes the file if the block succeeds. Otherwise the old file stays."""
    target = Path(os.path.realpath(path))
    # Beside the target, so that on Windows it inherits the access list that a new file would.
    draft = target.with_name(f".cimba-{os.urandom(6).hex()}.part")
    try:
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        opener = partial(os.open, mode=0o666 if mode is None else mode)
        with open(draft, "xb", buffering=1 << 16, opener=opener) as stream:
            yield stream
        if mode is not None:
            draft.chmod(mode)  # whatever the umask
        _patiently(partial(os.replace, draft, target))
    except OSError as error:
        if str(error.filename) not in (str(draft), str(target)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def contents_of(path: str | os.PathLike[str]) -> bytes:
    """Another process may be replacing the file."""
    return _patiently(Path(path).read_bytes)


def _patiently(action: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()
