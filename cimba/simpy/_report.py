"""What `python -m cimba.simpy --report` does around the program."""

import argparse
import shlex
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cimba._engine._dates import unit_of
from cimba._experiment.archive import write_atomically
from cimba._experiment.study import this_system
from cimba._log.format import Record
from cimba._page.document import Document, checked_path
from cimba._page.program import program_page

from ._recording import recording


class ProgramReport:
    """Raises ValueError for a bad option, so that no long run is wasted on one."""

    def __init__(self, options: argparse.Namespace, arguments: Sequence[str]):
        program = options.command[0]
        self._path = checked_path(options.report, program)
        self._title = program if options.is_module else Path(program).name
        self._command = f"python -m cimba.simpy {shlex.join(arguments)}"
        self._unit = (
            None if options.time_unit is None else unit_of(options.time_unit, "--time-unit")
        )
        self._run = 1 if options.replay is None else options.replay
        if self._run < 1:
            raise ValueError("--replay counts the program's simulations from 1")

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A program that fails still gets its report, and keeps its own exit status."""
        try:
            with recording() as recorded:
                yield
        except BaseException as error:
            is_normal = isinstance(error, SystemExit) and not error.code
            failure = "" if is_normal else traceback.format_exception_only(error)[0].strip()
            if self._write(recorded.logs(), failure[:300]) or not is_normal:
                raise
        else:
            if self._write(recorded.logs(), ""):
                return
        sys.exit(1)

    def _write(self, logs: Sequence[Record], failure: str) -> bool:
        """Messages go to stderr, so that the program's output is as it always was."""
        if not logs:
            print("No report: no simulation ran in this process.", file=sys.stderr)
            return False
        if self._run > len(logs):
            print(f"There is no simulation {self._run}, so the last is replayed.", file=sys.stderr)
        logs = [replace(each, clock=replace(each.clock, time_unit=self._unit)) for each in logs]
        chosen = min(self._run, len(logs)) - 1
        page = program_page(self._title, logs, chosen, self._command, this_system(), failure)
        try:
            write_atomically(self._path, Document(page).html.encode())
        except OSError as error:
            print(f"No report: {error}", file=sys.stderr)
            return False
        print(f"Wrote {self._path}", file=sys.stderr)
        return True
