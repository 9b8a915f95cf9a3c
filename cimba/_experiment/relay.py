"""Brings what workers print to the caller's `sys.stdout`, whole lines at a time.

Each worker writes to a file of its own. Unlike a shared pipe, that neither blocks a worker nor
breaks when one is killed.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Self

_ENCODING, _ERRORS = "utf-8", "backslashreplace"


def redirect_stdout(folder: str) -> None:
    path = Path(folder, str(os.getpid()))
    sys.stdout = path.open("w", buffering=1, encoding=_ENCODING, errors=_ERRORS, newline="")


class Relay:
    def __enter__(self) -> Self:
        self._directory = tempfile.TemporaryDirectory(prefix="cimba-")
        self.folder = self._directory.name
        self._forwarded: dict[str, int] = {}
        return self

    def __exit__(self, *failure: object) -> None:
        with self._directory:
            self.forward(last=True)

    def forward(self, last: bool = False) -> None:
        for name in os.listdir(self.folder):
            with open(os.path.join(self.folder, name), "rb") as file:
                file.seek(self._forwarded.get(name, 0))
                unread = os.fstat(file.fileno()).st_size - file.tell()  # a worker may outrun us
                while unread > 0 and (lines := file.readlines(min(unread, 1 << 20))):
                    unread -= sum(map(len, lines))
                    if not (last or lines[-1].endswith(b"\n")):
                        file.seek(-len(lines.pop()), os.SEEK_CUR)
                        unread = 0
                    print(b"".join(lines).decode(_ENCODING, _ERRORS), end="", flush=True)
                self._forwarded[name] = file.tell()
