"""What this thread is in the middle of, which decides what making or reading a component means."""

import threading
from typing import Any


class _Ambient(threading.local):
    construction: Any = None  # the Construction that a new component joins
    body: Any = None  # the namespace of the model's or component's class that is being defined

    def __init__(self) -> None:
        self.reads: dict[tuple[int, str], Any] = {}  # made outside, and not yet followed by a use


ambient = _Ambient()
