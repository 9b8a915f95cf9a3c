"""Interrupts a worker's main thread: when its parent asks, and when a trial's time is up."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

Handler = Callable[..., None]

if sys.platform == "win32":

    class Alarms:
        """Windows has no signals between processes, and only SIGINT ends a sleep.

        So a thread watches the clock and a flag that the parent shares, and raises SIGINT.
        """

        _POLL_SECONDS = 0.02

        def __init__(self, context: Any):
            self._is_asked = context.RawValue("b", False)
            self._deadline = math.inf

        def ask_to_stop(self, pid: int) -> None:
            self._is_asked.value = True

        def handle(self, stop: Handler, expire: Handler | None) -> None:
            self._stop, self._expire = stop, expire
            if signal.signal(signal.SIGINT, self._answer) != self._answer:
                threading.Thread(target=self._watch, daemon=True).start()

        def set_timer(self, seconds: float) -> None:
            self._deadline = time.monotonic() + seconds if seconds else math.inf

        def _watch(self) -> None:
            while True:
                time.sleep(self._POLL_SECONDS)
                if self._is_asked.value or time.monotonic() > self._deadline:
                    signal.raise_signal(signal.SIGINT)

        def _answer(self, *signal_and_frame: object) -> None:
            """It ignores a real Ctrl-C, since the parent decides what that does."""
            if self._is_asked.value:
                self._is_asked.value = False
                self._stop()
            elif self._expire and time.monotonic() > self._deadline:
                self._deadline = math.inf
                self._expire()

else:

    class Alarms:
        """The parent makes it, and calls `ask_to_stop`. The rest is the worker's."""

        def __init__(self, context: Any):
            pass

        def ask_to_stop(self, pid: int) -> None:
            os.kill(pid, signal.SIGUSR1)

        def handle(self, stop: Handler, expire: Handler | None) -> None:
            signal.signal(signal.SIGUSR1, stop)
            if expire:
                signal.signal(signal.SIGALRM, expire)

        def set_timer(self, seconds: float) -> None:
            """Zero cancels it."""
            signal.setitimer(signal.ITIMER_REAL, seconds)
