"""Run a SimPy program on cimba.simpy, unchanged."""

import argparse
import runpy
import sys
from pathlib import Path

from . import install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m cimba.simpy", description=__doc__)
    parser.add_argument("-m", dest="is_module", action="store_true", help="PROGRAM is a module")
    parser.add_argument("command", metavar="PROGRAM", nargs=argparse.REMAINDER, help="and its args")
    options = parser.parse_args()
    if not options.command:
        parser.error("name the script to run")
    sys.argv = options.command
    program = sys.argv[0]
    if options.is_module:
        install()
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f"cannot open {program!r}: no such file")
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(program).resolve().parent)
    install()
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
