# cython: binding=True, boundscheck=True, wraparound=True
"""The environment: the clock, and the loop that processes events."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF, Py_XDECREF, PyObject
from cpython.version cimport PY_VERSION_HEX
from libc.stdint cimport uint8_t

from cimba._engine._cpython cimport take_exception

from ._calendar cimport NO_EVENT, advance, next_time, push, reset_calendar
from ._callbacks cimport is_compact
from ._capi cimport (
    Py_TPFLAGS_HAVE_VECTORCALL,
    Py_TPFLAGS_IMMUTABLETYPE,
    Py_TPFLAGS_METHOD_DESCRIPTOR,
    Py_XSETREF,
    PyMethod_New,
    Type,
    keep,
)
from ._record cimport (
    ACTIVE_PROCESS,
    CALLBACKS,
    EVENT_IDS,
    NOW,
    OK,
    PUBLIC_ACTIVE_PROCESS,
    PUBLIC_NOW,
    QUEUE,
    SCHEDULE,
    STEP,
    VALUE,
    Record,
    assign,
    bound_native,
    construct,
    define_fields,
    define_stock,
    load,
    look_up,
    natives,
    prepare_for_calls,
    recycle,
    seal,
    slot_of,
    stock_method,
)
from ._recursion cimport count_depth_in
from .events cimport copy_of

# Programs import the marked names from here, as they can from SimPy's module.
from heapq import heappop, heappush  # no-cython-lint
from itertools import count  # no-cython-lint
from types import MethodType  # no-cython-lint
from typing import Generic, TypeVar, Union

from ._record import Instance
from .events import EventPriority, ProcessGenerator  # no-cython-lint
from .events import NORMAL, URGENT, AllOf, AnyOf, Event, Process, Timeout

Infinity = float("inf")
SimTime = Union[int, float]
T = TypeVar("T")

ctypedef PyObject* (*UncheckedNative)(object receiver, object event) noexcept


cdef class _ClassAsMethod:
    def __cinit__(self):
        self.vectorcall = <void*>call_bound_class

    def __get__(self, instance, owner):
        return self.cls if instance is None else PyMethod_New(self.cls, instance)

    def __call__(self, *arguments, **keywords):
        return self.cls(*arguments, **keywords)


class BoundClass(_ClassAsMethod, Generic[T]):
    """Makes a class act as a method: `instance.name(...)` is `cls(instance, ...)`."""

    def __init__(self, cls):
        self.cls = cls

    def __reduce__(self):
        return type(self), (self.cls,), vars(self)

    @staticmethod
    def bind_early(instance):
        """Store on `instance` the bound form of each BoundClass that its own class defines."""
        for name, attribute in list(vars(type(instance)).items()):
            if type(attribute) is BoundClass:
                setattr(instance, name, getattr(instance, name))


cdef object call_bound_class(object bound, PyObject** arguments, size_t flags, PyObject* keywords):
    cls = (<_ClassAsMethod>bound).cls
    return construct(cls, arguments, flags, keywords)


cdef int skip_binding_in_calls() except -1:
    # As for a function, `env.timeout(1)` then makes no bound method and no tuple.
    cdef _ClassAsMethod sample = BoundClass(None)
    cdef Type* cls = <Type*>BoundClass
    cls.tp_vectorcall_offset = <char*>&sample.vectorcall - <char*><PyObject*>sample
    cls.tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR
    # Only then are such calls specialised. Later versions would also skip __get__ on the class.
    if PY_VERSION_HEX < 0x030C0000:
        cls.tp_flags |= Py_TPFLAGS_IMMUTABLETYPE
    return 0


skip_binding_in_calls()


class EmptySchedule(Exception):
    """Raised by `Environment.step` when no event is left."""


class StopSimulation(Exception):
    """Ends `Environment.run`, which returns its argument."""

    @classmethod
    def callback(cls, event):
        """The callback by which `event` ends the run."""
        if event.ok:
            raise cls(event.value)
        raise event._value


class Environment(Instance):
    """A simulation's clock and scheduled events."""

    process = BoundClass(Process)
    timeout = BoundClass(Timeout)
    event = BoundClass(Event)
    all_of = BoundClass(AllOf)
    any_of = BoundClass(AnyOf)

    def __init__(self, initial_time=0):
        self._now = initial_time
        reset_calendar(self)
        self._active_proc = None
        prepare_for_calls(self)

    @property
    def now(self):
        """The simulated time."""
        return load(self, NOW)

    @property
    def active_process(self):
        """The process that is running, or None."""
        return load(self, ACTIVE_PROCESS)

    def schedule(self, event, priority=NORMAL, delay=0):
        """Have `event` processed after `delay`. At one time, the lower priority goes first."""
        push(self, event, priority, delay)

    def peek(self):
        """The time of the next event, or infinity if there is none."""
        return next_time(self, Infinity)

    def step(self):
        """Process the next event. Raises `EmptySchedule` if there is none."""
        if not process_next(self):
            raise EmptySchedule from None

    def run(self, until=None):
        """Run until a time, until an event (and return its value), or until no event is left."""
        if until is not None:
            if not isinstance(until, Event):
                until = schedule_stop(self, until)
            elif until.callbacks is None:
                return until.value
            until.callbacks.append(StopSimulation.callback)
        try:
            process_all(self)
        except StopSimulation as stop:
            return stop.args[0]
        except EmptySchedule:
            pass
        if until is not None:
            assert not until.triggered
            raise RuntimeError(
                f'No scheduled events left but "until" event was not triggered: {until}'
            ) from None


cdef object schedule_stop(object env, object until):
    time = until
    if not isinstance(until, int):
        time = <object>float(until)
    if time <= env.now:
        raise ValueError(f"until ({time}) must be greater than the current simulation time")
    stop = Event(env)
    stop._ok = True
    stop._value = None
    env.schedule(stop, URGENT, time - env.now)
    return stop


cdef int process_all(object env) except -1:
    cdef uint8_t steps = 0
    while True:
        if not stock_method(env, STEP):
            look_up(env, STEP)()
        elif not process_next(env):
            return 0
        steps += 1
        if steps == 0:  # callbacks that run no bytecode would never notice Ctrl-C
            PyErr_CheckSignals()


cdef inline bint process_next(object env) except -1:
    event = advance(env)
    if event is NO_EVENT:
        return False
    if is_compact(event):
        call_compact_callbacks(env, event)
    else:
        call_listed_callbacks(env, event)
    if not load(event, OK) and not hasattr(event, "_defused"):
        raise copy_of(load(event, VALUE))
    cdef PyObject* finished = keep(event)
    event = None
    recycle(finished)
    return True


cdef inline int call_compact_callbacks(object env, object event) except -1:
    cdef Record* record = <Record*>event
    cdef uint8_t first = record.listeners[0], second = record.listeners[1]
    first_receiver = adopt(record.slots[0])
    second_receiver = adopt(record.slots[1])
    record.compact = record.listeners[0] = record.listeners[1] = 0
    record.slots[0], record.slots[1] = keep(None), NULL
    # A try block here would cost 3% of an M/M/1 run.
    if first and call_native(first, first_receiver, event) < 0:
        return raise_from_callback(env, event, second, second_receiver)
    if second and call_native(second, second_receiver, event) < 0:
        return raise_from_callback(env, event, 0, None)
    return 0


cdef inline int call_native(uint8_t native, object receiver, object event) noexcept:
    # -1, with the exception left pending, if it raises.
    cdef PyObject* result = (<UncheckedNative>natives[native])(receiver, event)
    Py_XDECREF(result)
    return -1 if result == NULL else 0


cdef int raise_from_callback(object env, object event, uint8_t uncalled, receiver) except -1:
    exception = take_exception()
    if isinstance(exception, StopSimulation):
        postpone(env, event, [bound_native(uncalled, receiver)] if uncalled else [])
    raise exception


cdef inline object adopt(PyObject* reference):
    if reference == NULL:
        return None
    adopted = <object>reference
    Py_DECREF(adopted)
    return adopted


cdef int call_listed_callbacks(object env, object event) except -1:
    cdef Py_ssize_t called = 0
    callbacks = load(event, CALLBACKS)
    cdef PyObject** slot = slot_of(event, CALLBACKS)
    if slot != NULL:
        Py_XSETREF(slot[0], keep(None))
    else:
        assign(event, CALLBACKS, None)
    try:
        for callback in callbacks:
            called += 1
            callback(event)
    except StopSimulation:
        postpone(env, event, callbacks[called:])
        raise
    return 0


cdef int postpone(object env, object event, object uncalled) except -1:
    # The next run starts by finishing the event at which this one stops.
    event.callbacks = uncalled
    env.schedule(event, -1)
    return 0


define_fields(
    Environment, {"_now": NOW, "_active_proc": ACTIVE_PROCESS, "_queue": QUEUE, "_eid": EVENT_IDS}
)
define_stock(Environment, "now", PUBLIC_NOW)
define_stock(Environment, "active_process", PUBLIC_ACTIVE_PROCESS)
define_stock(Environment, "schedule", SCHEDULE)
define_stock(Environment, "step", STEP)
seal((Environment,))
count_depth_in(BoundClass)
count_depth_in(StopSimulation)
