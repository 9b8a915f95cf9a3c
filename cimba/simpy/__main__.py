"""Run a SimPy program on cimba.simpy, unchanged."""

import argparse
import runpy
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from . import install


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if not options.command:
        parser.error("name the script to run")
    program = options.command[0]
    if not options.is_module and not Path(program).exists():
        parser.error(f"cannot open {program!r}: no such file")
    watching: AbstractContextManager[None] = nullcontext()
    if options.report is not None:
        from ._report import ProgramReport

        try:
            watching = ProgramReport(options, sys.argv[1:]).watching()
        except ValueError as error:
            parser.error(str(error))
    elif options.replay is not None or options.time_unit is not None:
        parser.error("--replay and --time-unit are for a --report")
    sys.argv = options.command
    if not options.is_module and not sys.flags.safe_path:
        sys.path[0] = str(Path(program).resolve().parent)
    install()
    with watching:
        if options.is_module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(program, run_name="__main__")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m cimba.simpy", description=__doc__)
    add = parser.add_argument
    add("-m", dest="is_module", action="store_true", help="PROGRAM is a module")
    add("--report", metavar="FILE", help="write a web page with statistics and a replay")
    add("--replay", metavar="N", type=int, help="the simulation to report on, if there are several")
    add("--time-unit", metavar="UNIT", help="what the program's clock counts, such as min")
    add("command", metavar="PROGRAM", nargs=argparse.REMAINDER, help="and its args")
    return parser


if __name__ == "__main__":
    main()
