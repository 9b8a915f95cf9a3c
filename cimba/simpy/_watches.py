"""Turns what happens at each kind of resource into rows of a log.

A grant is written as its kind of resource would carry it out. A subclass may do otherwise, and a
program may edit a resource by hand, so `settle()` then writes whatever makes the log agree with it.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

from cimba._engine._logbook import Logbook
from cimba._log.format import Action, EntityKind
from cimba._log.stations import Station

from .resources.base import Put
from .resources.container import Container
from .resources.resource import Resource
from .resources.store import PriorityItem, Store


class Watch(Station):
    """Of a resource of the program's own kind, only the waits are known."""

    kind: ClassVar[EntityKind] = "condition"
    put_wait: ClassVar[Action] = Action.WAIT_TO_PUT

    def __init__(self, resource: Any, book: Logbook, now: Callable[[], float]):
        super().__init__(book, now, type(resource).__name__, self.kind, _real(resource._capacity))
        self._resource = weakref.ref(resource)
        self.is_stock = type(resource).__module__.removeprefix("cimba.").startswith("simpy.")

    def settle(self) -> None:
        if (resource := self._resource()) is None:
            return
        if self.asking and len(self.asking) > len(resource.put_queue) + len(resource.get_queue):
            queued = {*map(id, resource.put_queue), *map(id, resource.get_queue)}
            for key in [key for key in self.asking if key not in queued]:
                self.leave(key)
        try:
            self.resize(_real(resource.capacity))
            self.settle_contents(resource)
        except AttributeError:  # its constructor has yet to finish
            pass

    def settle_contents(self, resource: Any) -> None:
        pass

    def grant(self, resource: Any, request: Any, value: Any) -> None:
        self.serve(id(request))

    def served_process(self, request: Any) -> int:
        served = self.serve(id(request))
        return 0 if served is None else served.process


class _ResourceWatch(Watch):
    kind, put_wait = "resource", Action.WAIT

    def grant(self, resource: Any, request: Any, value: Any) -> None:
        if not isinstance(request, Put):
            self.serve(id(request))
            if len(self.holding) > len(resource.users):
                self.release(id(getattr(request, "request", None)))
            return
        if len(self.holding) >= len(resource.users):
            self.doom(victims := self._gone(resource))
            for key in victims:
                self.release(key)
        self.acquire(id(request))

    def settle_contents(self, resource: Any) -> None:
        if len(self.holding) > len(resource.users):
            for key in self._gone(resource):
                self.release(key)

    def _gone(self, resource: Any) -> list[Hashable]:
        users = set(map(id, resource.users))
        return [key for key in self.holding if key not in users]


class _ContainerWatch(Watch):
    kind = "container"
    _level: Any = None  # as the log has it, once that is known

    def grant(self, resource: Any, request: Any, value: Any) -> None:
        process, amount = self.served_process(request), getattr(request, "amount", 0)
        if self._level is not None:
            is_put = isinstance(request, Put)
            self._level = self._level + amount if is_put else self._level - amount
            self.write(Action.PUT if is_put else Action.GET, process, _real(amount))

    def settle_contents(self, resource: Any) -> None:
        before, self._level = self._level, resource.level
        if before is None:
            self.book.describe(self.number, {"level": _real(self._level)})
        elif self._level != before:
            action = Action.PUT if self._level > before else Action.GET
            self.write(action, 0, _real(abs(self._level - before)))


class _StoreWatch(Watch):
    kind = "store"

    def __init__(self, resource: Any, book: Logbook, now: Callable[[], float]):
        super().__init__(resource, book, now)
        self._items: Counter[Any] = Counter()  # as the log has them, by key
        self._count = 0

    def grant(self, resource: Any, request: Any, value: Any) -> None:
        process = self.served_process(request)
        if isinstance(request, Put):
            self._move(Action.PUT, process, self._key_of(getattr(request, "item", None)))
        elif (key := self._key_of(value)) in self._items:
            self._move(Action.GET, process, key)
        else:  # it gives a batch, say, or the items were replaced by hand
            self._agree_with(resource, Action.GET, process)

    def settle_contents(self, resource: Any) -> None:
        if self._count != len(resource.items):
            self._agree_with(resource, Action.CANCEL, 0)

    def _key_of(self, item: Any) -> Any:
        return self.book.key_of(item.item if type(item) is PriorityItem else item)

    def _agree_with(self, resource: Any, removal: Action, process: int) -> None:
        items = Counter(map(self._key_of, resource.items))
        gone, come = self._items - items, items - self._items
        for key in gone.elements():
            self._move(removal, process, key)
        for key in come.elements():
            self._move(Action.PUT, 0, key)

    def _move(self, action: Action, process: int, key: Any) -> None:
        change = 1 if action == Action.PUT else -1
        self._count += change
        self._items[key] += change
        if not self._items[key]:
            del self._items[key]
        self.book.write_item(self.now(), action, process, self.number, key)


def _real(number: Any) -> float:
    """SimPy asks only that amounts can be compared and added."""
    try:
        return float(number)
    except (TypeError, ValueError, OverflowError):
        return float("nan")


def watch_for(resource: Any, book: Logbook, now: Callable[[], float]) -> Watch:
    watches = {Resource: _ResourceWatch, Container: _ContainerWatch, Store: _StoreWatch}
    cls = next((watches[base] for base in watches if isinstance(resource, base)), Watch)
    return cls(resource, book, now)
