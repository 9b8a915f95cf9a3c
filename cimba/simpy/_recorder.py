"""Follows a program by wrapping methods of the classes, as its own patches might.

The wrappers are on requests, and not on the methods that a resource's subclass overrides. Objects
are known by their ids, since to keep one alive would change when its generators are closed.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from numbers import Real
from typing import Any, Self

from cimba._engine._logbook import Logbook
from cimba._experiment.event_log import Log
from cimba._log.format import Action, Clock

from ._naming import Namer
from ._watches import Watch, watch_for
from .core import Environment
from .events import Process
from .resources.base import BaseResource, Get, Put
from .resources.resource import Release

_STATE = frozenset(("_capacity", "_level", "items", "users"))  # programs assign to these


class _Trace:
    """The log of one environment."""

    def __init__(self, env: Environment):
        self.env, self.book, self.namer = weakref.ref(env), Logbook(), Namer()
        self.start = self.now = float(env.now)
        self.numbers: dict[int, int] = {}  # of the live processes that have started
        self.watches: dict[Watch, None] = {}  # of the live resources
        self.edited: dict[Watch, None] = {}  # at `now`, in ways that the log may lack

    def advance(self, env: Environment) -> None:
        if (now := float(env.now)) > self.now:
            if self.edited:
                self.settle()
            self.now = now

    def settle(self) -> None:
        edited, self.edited = self.edited, {}
        for watch in edited:
            watch.settle()
        self.namer.look_around()

    def settle_all(self, env: Environment) -> None:
        self.advance(env)
        self.edited.update(self.watches)
        self.settle()

    def log(self) -> Log:
        for number, name in self.namer.names().items():
            self.book.describe(number, {"name": name})
        return Log.unpacked(self.book.close(), Clock(self.start, self.start, self.now, self.now))


class Recording:
    """The record of a `with recording()` block, whose `logs()` are ready once that has ended."""

    _is_on = False

    def __init__(self) -> None:
        self._all: list[_Trace] = []
        self._logs: list[Log] | None = None
        self._traces: dict[int, _Trace] = {}
        self._watches: dict[int, tuple[Watch, _Trace]] = {}
        self._references: dict[int, weakref.ref[Any]] = {}
        self._has_ended = False

    def logs(self) -> list[Log]:
        """A log for each Environment in which something happened, in the order of their making."""
        if not self._has_ended:
            raise RuntimeError("the logs are ready once the `with` block has ended")
        if self._logs is None:
            self._logs = [log for each in self._all if len((log := each.log()).rows)]
        return self._logs

    @contextmanager
    def started(self) -> Iterator[Self]:
        if Recording._is_on:
            raise RuntimeError("another recording is under way")
        wrappers: list[tuple[type, str, Callable[..., Any]]] = [
            (Environment, "__init__", self._make_environment),
            (Environment, "run", self._run),
            (Process, "__init__", self._make_process),
            (Process, "_resume", self._resume),
            (BaseResource, "__init__", self._make_resource),
            (BaseResource, "__setattr__", self._assign),
            *((cls, "__init__", self._ask) for cls in (Put, Get)),
            *((cls, "succeed", self._grant) for cls in (Put, Get)),
            *((cls, "cancel", self._cancel) for cls in (Put, Get)),
        ]
        Recording._is_on = True
        try:
            with ExitStack() as stack:
                for cls, name, wrapper in wrappers:
                    stack.enter_context(_wrapped(cls, name, wrapper))
                yield self
        finally:
            Recording._is_on, self._has_ended = False, True
            for trace in list(self._traces.values()):
                if (env := trace.env()) is not None:
                    trace.settle_all(env)
            self._traces.clear()
            self._watches.clear()
            self._references.clear()

    def _forget_with(self, thing: object) -> None:
        # This comes before its generators are closed, which would look like leaving lines.
        def forget(_: object, key: int = id(thing)) -> None:
            self._references.pop(key, None)
            self._traces.pop(key, None)
            if watched := self._watches.pop(key, None):
                watched[1].watches.pop(watched[0], None)

        self._references[id(thing)] = weakref.ref(thing, forget)

    def _make_environment(self, original: Any, env: Environment, *more: Any, **named: Any) -> None:
        original(env, *more, **named)
        if not self._has_ended and isinstance(env._now, Real):
            self._all.append(trace := _Trace(env))
            self._traces[id(env)] = trace
            self._forget_with(env)

    def _run(self, original: Any, env: Environment, *more: Any, **named: Any) -> Any:
        if (trace := self._traces.get(id(env))) is None:
            return original(env, *more, **named)
        trace.settle_all(env)
        try:
            return original(env, *more, **named)
        finally:
            trace.settle_all(env)

    def _make_process(self, original: Any, process: Process, *more: Any, **named: Any) -> None:
        original(process, *more, **named)
        if (trace := self._traces.get(id(process.env))) is not None:
            trace.numbers.pop(id(process), None)  # an abandoned one may have had its address

    def _resume(self, original: Any, process: Process, event: Any) -> None:
        env = process.env
        if (trace := self._traces.get(id(env))) is None:
            original(process, event)
            return
        trace.advance(env)
        if id(process) not in trace.numbers:
            kind = getattr(process._generator, "__name__", type(process._generator).__name__)
            trace.numbers[id(process)] = trace.book.processes.add(kind, None)
            trace.book.write(trace.now, Action.START, trace.numbers[id(process)])
        original(process, event)
        if trace.edited:
            trace.settle()
        if process.triggered and (number := trace.numbers.pop(id(process), 0)):
            trace.book.write(trace.now, Action.END if process._ok else Action.STOP, number)

    def _make_resource(self, original: Any, resource: Any, *more: Any, **named: Any) -> None:
        original(resource, *more, **named)
        if (trace := self._traces.get(id(resource._env))) is not None:
            trace.advance(resource._env)
            watch = watch_for(resource, trace.book, lambda: trace.now)
            self._watches[id(resource)] = watch, trace
            trace.watches[watch] = trace.edited[watch] = None
            trace.namer.expect(resource, watch.number)
            self._forget_with(resource)

    def _assign(self, original: Any, resource: Any, name: str, value: Any) -> None:
        if name in _STATE and (watch := self._watch_of(resource)) is not None:
            self._watches[id(resource)][1].edited[watch] = None
        original(resource, name, value)

    def _watch_of(self, resource: Any) -> Watch | None:
        """It moves the log's clock on."""
        if (watched := self._watches.get(id(resource))) is None:
            return None
        watched[1].advance(resource._env)
        return watched[0]

    def _ask(self, original: Any, request: Any, resource: Any) -> None:
        if type(request) is Release or (watch := self._watch_of(resource)) is None:
            original(request, resource)  # a release never waits
            return
        trace = self._watches[id(resource)][1]
        watch.settle()
        watch.expect(id(request), trace.numbers.get(id(resource._env.active_process), 0))
        try:
            original(request, resource)
        except BaseException:
            watch.leave(id(request))
            raise
        watch.wait(id(request), Action.WAIT if isinstance(request, Get) else watch.put_wait)

    def _grant(self, original: Any, request: Any, value: Any = None) -> Any:
        result = original(request, value)
        resource = getattr(request, "resource", None)
        if (watch := self._watch_of(resource)) is not None:
            watch.grant(resource, request, value)
            if not watch.is_stock:
                self._watches[id(resource)][1].edited[watch] = None
        return result

    def _cancel(self, original: Any, request: Any) -> None:
        original(request)
        if not request.triggered and (watch := self._watch_of(request.resource)) is not None:
            watch.leave(id(request))


@contextmanager
def _wrapped(cls: type, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    own = vars(cls).get(name)

    def inherited(self: Any, *arguments: Any) -> Any:
        return getattr(super(cls, self), name)(*arguments)

    original = own or inherited

    @wraps(getattr(cls, name))
    def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, self, *arguments, **keywords)

    setattr(cls, name, method)
    try:
        yield
    finally:
        if vars(cls).get(name) is method:  # else the program's own patch is to stay
            delattr(cls, name) if own is None else setattr(cls, name, own)
