# cython: binding=True
"""Follows a program through wrappers for methods of the classes, as its own patches might.

Two things are caught in C instead, since a patch there would make all of a run slow: that a process
is resumed, and that a resource's field is assigned.

The wrappers are on requests, and not on the methods that a resource's subclass overrides. Objects
are known by their ids, since to keep one alive would change when its generators are closed.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint8_t

from cimba._engine._actions cimport LOG_END, LOG_STOP
from cimba._log.scribe cimport Scribe, rows_in

from ._capi cimport Py_EnterRecursiveCall, Py_LeaveRecursiveCall, PyVectorcall_NARGS, type_of
from ._record cimport (
    ACTIVE_PROCESS,
    ENV,
    NOW,
    PUBLIC_ACTIVE_PROCESS,
    PUBLIC_NOW,
    RESOURCE,
    RESOURCE_ENV,
    RESUME,
    SUCCEED,
    Native,
    load,
    load_public,
    natives,
    stock_method,
)
from ._watches cimport Watch, address, watch_for
from .events cimport is_triggered, succeed_natively

import weakref
from numbers import Real

from ._naming import Namer
from .core import Environment
from .events import Event, Process
from .resources.base import BaseResource, Get, Put
from .resources.container import Container
from .resources.resource import PriorityRequest, Release, Request, Resource
from .resources.store import Store

ctypedef object (*Vectorcall)(object, PyObject**, size_t, PyObject*)
ctypedef int (*Setter)(object, object, PyObject*) except -1

# The fields that programs assign. All are of one class.
cdef object CAPACITY = vars(BaseResource)["_capacity"], LEVEL = vars(Container)["_level"]
cdef object ITEMS = vars(Store)["items"], USERS = vars(Resource)["users"]
cdef object RELEASE = Release, REQUEST = Request, PRIORITY_REQUEST = PriorityRequest
cdef object AN_EVENT = object.__new__(Event)  # to ask whether the program has patched its class

# The Tracer between its begin() and end(), and what it has replaced.
cdef Tracer active = None
cdef Setter plain_set
cdef Native plain_resume
cdef Vectorcall plain_call


@cython.final
cdef class EnvTrace:
    """The log of one environment. Its `place` is -1 until something has happened."""

    cdef readonly Scribe scribe
    cdef readonly object namer
    cdef readonly Py_ssize_t place
    cdef object env  # a weak reference
    cdef Tracer tracer
    cdef dict numbers  # of the live processes that have started, by id
    cdef dict watches  # of the live resources; these two are ordered sets
    cdef dict edited  # at the present time, in ways that the log may lack

    def __cinit__(self, env, Tracer tracer not None):
        self.env, self.tracer, self.place = weakref.ref(env), tracer, -1
        self.scribe, self.namer = Scribe(float(env.now)), Namer()
        self.numbers, self.watches, self.edited = {}, {}, {}

    cdef bint advance(self, env) except -1:
        # Whether it is still written.
        cdef double now = load_public(env, PUBLIC_NOW, NOW)
        if now > self.scribe.now:
            if self.edited:
                self.settle()
            self.begin()
            self.scribe.move_to(now)
        return self.scribe.is_writing

    cdef int begin(self) except -1:
        if self.place < 0 and rows_in(self.scribe.book):
            self.place = self.tracer.count
            self.tracer.count += 1
            self.scribe.most_rows = self.tracer.most_rows(self.place)
            if self.scribe.most_rows:
                self.tracer.kept.append(self)
        return 0

    cdef int settle(self) except -1:
        edited, self.edited = self.edited, {}
        for watch in edited:
            (<Watch>watch).settle()
        self.namer.look_around()
        return 0

    cdef int settle_all(self, env) except -1:
        if self.advance(env):
            self.edited.update(self.watches)
            self.settle()
        return self.begin()


@cython.final
@cython.internal
cdef class Watched:
    cdef Watch watch
    cdef EnvTrace trace


@cython.final
cdef class Tracer:
    """`most_rows` gives the size of the log at each place, in the order in which they begin.

    Of the `count` that have begun, `kept` has those whose size is not 0.
    """

    cdef readonly list kept
    cdef readonly Py_ssize_t count
    cdef object most_rows
    cdef dict traces, watched, references  # each by the id of a live object
    cdef uint8_t native  # the place of `resume` among the natives; 0 if the program has patched it
    cdef object resume
    # The latest that were found there. The pointers own nothing, and are NULL for none.
    cdef PyObject* latest_env
    cdef PyObject* latest_resource
    cdef EnvTrace latest_trace
    cdef Watched latest_watched

    def __cinit__(self, most_rows):
        self.most_rows, self.kept = most_rows, []
        self.traces, self.watched, self.references = {}, {}, {}

    def wrappers(self):
        """Each class and method to wrap, with what makes the wrapper from the original."""
        return [
            (Environment, "__init__", self._making_environment),
            (Environment, "run", self._running),
            (Process, "__init__", self._making_process),
            *([] if self.native else [(Process, "_resume", self._resuming)]),
            (BaseResource, "__init__", self._making_resource),
            *[(cls, "__init__", self._asking) for cls in (Put, Get)],
            *[(cls, "succeed", self._granting) for cls in (Put, Get)],
            *[(cls, "cancel", self._cancelling) for cls in (Put, Get)],
        ]

    def begin(self):
        global active, plain_set, plain_resume, plain_call
        if active is not None:
            raise RuntimeError("another recording is under way")
        active, plain_set = self, <Setter>setter_of(CAPACITY)[0]
        setter_of(CAPACITY)[0] = <void*>set_field
        self.native, self.resume = stock_method(object.__new__(Process), RESUME), Process._resume
        if self.native:
            plain_resume, natives[self.native] = natives[self.native], resume_natively
            plain_call = vectorcall_of(self.resume)[0]
            vectorcall_of(self.resume)[0] = call_resume

    def end(self):
        global active
        cdef EnvTrace trace
        active = None
        setter_of(CAPACITY)[0] = <void*>plain_set
        if self.native:
            natives[self.native], vectorcall_of(self.resume)[0] = plain_resume, plain_call
        for trace in list(self.traces.values()):
            env = trace.env()
            if env is not None:
                trace.settle_all(env)
        self.latest_env = self.latest_resource = NULL
        self.traces, self.watched, self.references = {}, {}, {}

    def _forget_with(self, thing):
        # This comes before its generators are closed, which would look like leaving lines.
        key = address(thing)

        def forget(_):
            cdef EnvTrace trace = self.traces.pop(key, None)
            cdef Watched watched = self.watched.pop(key, None)
            self.references.pop(key, None)
            self.latest_env = self.latest_resource = NULL
            if trace is not None:
                trace.begin()
            if watched is not None:
                watched.trace.watches.pop(watched.watch, None)

        self.references[key] = weakref.ref(thing, forget)

    cdef EnvTrace trace_of(self, env):
        # These two move the log's clock on, and give None unless it is being written.
        if <PyObject*>env != self.latest_env:
            self.latest_trace = self.traces.get(address(env))
            self.latest_env = <PyObject*>env if self.latest_trace is not None else NULL
        cdef EnvTrace trace = self.latest_trace
        return trace if trace is not None and trace.advance(env) else None

    cdef Watched watched_at(self, resource):
        if <PyObject*>resource != self.latest_resource:
            self.latest_watched = self.watched.get(address(resource))
            self.latest_resource = <PyObject*>resource if self.latest_watched is not None else NULL
        cdef Watched watched = self.latest_watched
        if watched is None or not watched.trace.advance(load(resource, RESOURCE_ENV)):
            return None
        return watched

    cdef int follow(self, process, event, original) except -1:
        # Resumes the process, natively if `original` is None.
        cdef EnvTrace trace = self.trace_of(load(process, ENV))
        key = address(process)
        if trace is not None and key not in trace.numbers:
            kind = getattr(process._generator, "__name__", type(process._generator).__name__)
            trace.numbers[key] = trace.scribe.arrive(kind, None)
        if original is None:
            plain_resume(process, event)
        else:
            original(process, event)
        if trace is not None and trace.edited:
            trace.settle()
        if trace is not None and is_triggered(process) and key in trace.numbers:
            trace.scribe.write(LOG_END if process._ok else LOG_STOP, trace.numbers.pop(key))
        return 0

    def _making_environment(self, cls, original):
        def wrapper(env, *more, **named):
            original(env, *more, **named)
            if active is self and isinstance(env._now, Real):
                self.latest_env = NULL  # it may be one that the program has reset so
                self.traces[address(env)] = EnvTrace(env, self)
                self._forget_with(env)

        return wrapper

    def _running(self, cls, original):
        def wrapper(env, *more, **named):
            cdef EnvTrace trace = self.traces.get(address(env))
            if trace is None:
                return original(env, *more, **named)
            trace.settle_all(env)
            try:
                return original(env, *more, **named)
            finally:
                trace.settle_all(env)

        return wrapper

    def _making_process(self, cls, original):
        def wrapper(process, *more, **named):
            original(process, *more, **named)
            cdef EnvTrace trace = self.traces.get(address(process.env))
            if trace is not None:
                trace.numbers.pop(address(process), None)  # an abandoned one may have had it

        return wrapper

    def _resuming(self, cls, original):
        def wrapper(process, event):
            self.follow(process, event, original)

        return wrapper

    def _making_resource(self, cls, original):
        def wrapper(resource, *more, **named):
            original(resource, *more, **named)
            cdef Watched watched = Watched()
            trace = watched.trace = self.trace_of(resource._env)
            if trace is not None:
                watch = watched.watch = watch_for(resource, trace.scribe)
                self.watched[address(resource)], self.latest_resource = watched, NULL
                trace.watches[watch] = trace.edited[watch] = None
                trace.namer.expect(resource, watch.number)
                self._forget_with(resource)

        return wrapper

    def _asking(self, cls, original):
        cdef bint is_put = cls is Put

        def wrapper(request, resource):
            # A release never waits.
            cdef Watched watched = None if type(request) is RELEASE else self.watched_at(resource)
            if watched is None:
                return original(request, resource)
            key, watch = address(request), watched.watch
            env = load(resource, RESOURCE_ENV)
            process = load_public(env, PUBLIC_ACTIVE_PROCESS, ACTIVE_PROCESS)
            cdef int32_t asker = watched.trace.numbers.get(address(process), 0)
            watch.settle()
            watch.expect(key, asker)
            try:
                original(request, resource)
            except BaseException:
                watch.leave(key)
                raise
            watch.queue(key, is_put)

        return wrapper

    def _granting(self, cls, original):
        cdef bint is_put = cls is Put

        def wrapper(request, value=None):
            if original is not None:
                result = original(request, value)
            elif is_usual(request) and stock_method(AN_EVENT, SUCCEED):
                result = succeed_natively(request, value)
            else:
                result = super(cls, request).succeed(value)
            resource = getattr(request, "resource", None)
            cdef Watched watched = self.watched_at(resource)
            if watched is not None:
                watched.watch.grant(resource, request, is_put, value)
                if not watched.watch.is_stock:
                    watched.trace.edited[watched.watch] = None
            return result

        return wrapper

    def _cancelling(self, cls, original):
        def wrapper(request):
            original(request)
            cdef Watched watched = None
            if not is_triggered(request):
                watched = self.watched_at(load(request, RESOURCE))
            if watched is not None:
                watched.watch.leave(address(request))

        return wrapper


cdef inline bint is_usual(request) noexcept:
    return type(request) is REQUEST or type(request) is RELEASE or type(request) is PRIORITY_REQUEST


cdef void** setter_of(field) noexcept:
    return <void**>&type_of(field).tp_descr_set


cdef Vectorcall* vectorcall_of(function) noexcept:
    return <Vectorcall*>(<char*><PyObject*>function + type_of(function).tp_vectorcall_offset)


cdef int set_field(field, instance, PyObject* value) except -1:
    cdef Watched watched
    if field is CAPACITY or field is LEVEL or field is ITEMS or field is USERS:
        watched = active.watched_at(instance)
        if watched is not None:
            watched.trace.edited[watched.watch] = None
    return plain_set(field, instance, value)


cdef object resume_natively(process, event):
    cdef Tracer tracer = active  # a reference, since the process may end the recording
    tracer.follow(process, event, None)


cdef object call_resume(function, PyObject** arguments, size_t count, PyObject* keywords):
    # It is called so when Python has seen it among an event's callbacks.
    if PyVectorcall_NARGS(count) != 2 or keywords != NULL:
        return plain_call(function, arguments, count, keywords)
    Py_EnterRecursiveCall("")
    try:
        return resume_natively(<object>arguments[0], <object>arguments[1])
    finally:
        Py_LeaveRecursiveCall()
