"""Starts the `cimba` command, which needs the `flow` extra."""

import gc
import sys


def main() -> int:
    try:
        from cimba.flow import _command
    except ModuleNotFoundError as error:
        print(error, file=sys.stderr)
        return 1
    # With Python's default, collecting takes half of a run whose queues are long.
    gc.set_threshold(100_000)
    return _command.main()


if __name__ == "__main__":
    sys.exit(main())
