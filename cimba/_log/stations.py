"""Writes the rows of one resource, for the front ends whose processes wait on request objects."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from cimba._engine._logbook import Logbook
from cimba._log.format import NO_UNIT, Action, EntityKind


@dataclass(slots=True)
class _Request:
    process: int
    ticket: int | None = None  # while it waits
    ending: Action = Action.RELEASE


class Station:
    """A request is known by any key. It is expected, may wait, and is served or leaves.

    One that has acquired is known until its release. A call about an unknown one does nothing.
    """

    def __init__(
        self, book: Logbook, now: Callable[[], float], name: str, kind: EntityKind, capacity: float
    ):
        self.book, self.now, self.capacity = book, now, capacity
        fields = {"name": name, "kind": kind, "capacity": float(capacity), "made_at": now()}
        self.number = book.describe(0, fields)
        self.asking: dict[Hashable, _Request] = {}
        self.holding: dict[Hashable, _Request] = {}
        self._waiters: set[int] = set()  # the processes that have a wait with the ticket NO_UNIT
        self._tickets = 0

    def write(self, action: Action, process: int = 0, amount: float = 0, unit: int = -1) -> None:
        self.book.write(self.now(), action, process, self.number, amount, unit)

    def expect(self, key: Hashable, process: int) -> None:
        self.asking[key] = _Request(process)

    def wait(self, key: Hashable, action: Action = Action.WAIT) -> None:
        """Unless it has been served at once."""
        if (request := self.asking.get(key)) is not None:
            request.ticket = NO_UNIT
            if request.process in self._waiters:
                request.ticket = self._tickets = self._tickets + 1
            self._waiters.add(request.process)
            self.write(action, request.process, 0, request.ticket)

    def serve(self, key: Hashable, action: Action = Action.SERVED) -> _Request | None:
        request = self.asking.pop(key, None)
        if request is not None and request.ticket is not None:
            if request.ticket == NO_UNIT:
                self._waiters.remove(request.process)
            self.write(action, request.process, 0, request.ticket)
        return request

    def leave(self, key: Hashable) -> None:
        self.serve(key, Action.LEAVE)

    def balk(self, process: int) -> None:
        self.write(Action.BALK, process)

    def acquire(self, key: Hashable) -> None:
        if (request := self.serve(key)) is not None:
            self.holding[key] = request
            self.write(Action.ACQUIRE, request.process, 1)

    def doom(self, keys: Iterable[Hashable]) -> None:
        """These holders are being thrown out, so their releases are preemptions."""
        for key in keys:
            self.holding[key].ending = Action.PREEMPTED

    def release(self, key: Hashable) -> None:
        if (request := self.holding.pop(key, None)) is not None:
            self.write(request.ending, request.process, 1)

    def resize(self, capacity: float) -> None:
        if capacity != self.capacity:
            self.capacity = capacity
            self.write(Action.CAPACITY, 0, capacity)

    def fail(self) -> None:
        self.write(Action.FAIL)

    def repair(self) -> None:
        self.write(Action.REPAIR)
