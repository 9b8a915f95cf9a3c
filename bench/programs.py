"""Runs source text in an interpreter of its own, to measure its time and memory."""

import subprocess
import sys
from pathlib import Path

# A program inherits the peak memory of whatever started it, and a forked child does not.
_PRELUDE = """
import os, resource, sys, time
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
def peak_megabytes(whose=resource.RUSAGE_SELF):
    return resource.getrusage(whose).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
"""


def numbers_printed_by(source):
    command = [sys.executable, "-c", _PRELUDE + source]
    return list(map(float, subprocess.check_output(command, cwd=Path(__file__).parent).split()))
