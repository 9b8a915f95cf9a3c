"""A progress bar for runs that last, where somebody can see it."""

import sys
import time
from importlib.util import find_spec
from typing import Any

QUIET_SECONDS = 1.0


class ProgressBar:
    def __init__(self, wanted: bool):
        self._in_notebook = wanted and _in_notebook()
        self._visible = self._in_notebook or (wanted and _on_terminal())
        self._started = time.monotonic()
        self._bar: Any = None

    def show(self, finished: int, total: int | None, failed: int) -> None:
        if self._bar is None:
            if not self._visible or time.monotonic() - self._started < QUIET_SECONDS:
                return
            self._bar = self._bar_class()(total=total, initial=finished, unit="trial", miniters=0)
        self._bar.total = total
        self._bar.set_postfix_str(f"{failed} failed" if failed else "", refresh=False)
        self._bar.update(finished - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _bar_class(self) -> Any:
        import threading

        from tqdm import notebook, std

        base = notebook.tqdm if self._in_notebook and find_spec("ipywidgets") else std.tqdm
        # tqdm's monitor thread would outlive the run and make later forks unsafe, and its
        # default lock would fix the program's start method.
        return type("Bar", (base,), {"monitor_interval": 0, "_lock": threading.RLock()})


def _on_terminal() -> bool:
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
