"""What `python -m cimba.simpy --report` does around the program."""

import argparse
import shlex
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cimba._engine._dates import unit_of
from cimba._experiment.archive import write_atomically
from cimba._experiment.study import this_system
from cimba._page import program, replay
from cimba._page.document import Document, checked_path

from ._recorder import Recording, log_of
from ._tracing import Tracer


class ProgramReport:
    """Raises ValueError for a bad option, so that no long run is wasted on one."""

    def __init__(self, options: argparse.Namespace, arguments: Sequence[str]):
        script = options.command[0]
        self._path = checked_path(options.report, script)
        self._title = script if options.is_module else Path(script).name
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
        recording = Recording(self._most_rows)
        try:
            with recording.started():
                yield
        except BaseException as error:
            is_normal = isinstance(error, SystemExit) and not error.code
            failure = "" if is_normal else _told(error)
            if self._write(recording.tracer, failure[:300]) or not is_normal:
                raise
        else:
            if self._write(recording.tracer, ""):
                return
        sys.exit(1)

    def _most_rows(self, place: int) -> int:
        if place == self._run - 1 or place == 0:  # the first stands in for one that never comes
            return replay.MOST_ROWS
        return program.MOST_ROWS_OF_OTHERS if place < program.MOST_RUNS else 0

    def _write(self, tracer: Tracer, failure: str) -> bool:
        """Messages go to stderr, so that the program's output is as it always was."""
        traces, number = {each.place + 1: each for each in tracer.kept}, self._run
        if not traces:
            print("No report: no simulation ran in this process.", file=sys.stderr)
            return False
        if number not in traces:
            print(f"There is no simulation {number}, so the first is replayed.", file=sys.stderr)
            number = 1
        log = log_of(traces.pop(number), self._unit)
        others = ((each, log_of(trace, self._unit)) for each, trace in traces.items())
        about = program.ProgramFacts(
            self._title, self._command, this_system(), failure, tracer.count
        )
        page = program.program_page(about, number, log, others)
        try:
            write_atomically(self._path, Document(page).html.encode())
        except OSError as error:
            print(f"No report: {error}", file=sys.stderr)
            return False
        print(f"Wrote {self._path}", file=sys.stderr)
        if log.clock.run_end is not None:
            print(
                f"The run is too long to record whole. The figures go only to time "
                f"{log.clock.end:g} of {log.clock.run_end:g}.",
                file=sys.stderr,
            )
        return True


def _told(error: BaseException) -> str:
    """Its class and message, which for a SyntaxError do not come first."""
    lines = traceback.format_exception_only(error)
    return next((each for each in lines if not each.startswith(" ")), lines[0]).strip()
