# cython: binding=True, boundscheck=True, wraparound=True
"""Events, processes and conditions."""

from cpython.object cimport PyObject_TypeCheck, PyTypeObject
from cpython.ref cimport Py_DECREF

from cimba._engine._cpython cimport take_exception

from ._calendar cimport URGENT_PRIORITY, push_after
from ._callbacks cimport is_compact, is_processed, listen, stop_listening
from ._capi cimport (
    PYGEN_NEXT,
    Py_EnterRecursiveCall,
    Py_LeaveRecursiveCall,
    PyGen_CheckExact,
    PyIter_Send,
    PyObject_CallMethodOneArg,
)
from ._record cimport (
    ACTIVE_PROCESS,
    BUILD_VALUE,
    CALLBACKS,
    CHECK,
    COUNT,
    DELAY,
    EVALUATE,
    EVENTS,
    GENERATOR,
    INTERRUPT,
    OK,
    OPERANDS,
    POPULATE_VALUE,
    PROCESS,
    PUBLIC_ACTIVE_PROCESS,
    REMOVE_CHECKS,
    RESUME,
    TARGET,
    construct,
    create,
    define_fields,
    define_initialiser,
    define_stock,
    inherits_only_stock,
    invoke,
    load_public,
    seal,
)

import linecache
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from ._record import Instance
from .exceptions import Interrupt

PENDING = NO_VALUE = object()

EventPriority = int
URGENT = URGENT_PRIORITY
NORMAL = NORMAL_PRIORITY


class Event(Instance):
    """Something that may happen. A process waits for it with `yield`, and gets its value.

    `env.event()` makes one, for your code to `succeed()` or `fail()`. It is *triggered* once it
    has a value and is scheduled, and *processed* once the environment has called its callbacks.
    `a | b` is an event for either of two, and `a & b` for both.

    - `env` is its environment.
    - `callbacks` lists the functions to call with it, and is None once it is processed.
    """

    def __init__(self, env):
        initialise_event(self, env)

    def __repr__(self):
        return f"<{self._desc()} object at {id(self):#x}>"

    def _desc(self):
        return f"{type(self).__name__}()"

    @property
    def triggered(self):
        """Whether the event has a value."""
        return not is_pending(self)

    @property
    def processed(self):
        """Whether the callbacks have been called."""
        return is_processed(self)

    @property
    def ok(self):
        """Whether the event succeeded. An AttributeError until it is triggered."""
        return load(self, OK)

    @property
    def defused(self):
        """Whether a failure has been handled. Assigning anything marks it so."""
        return hasattr(self, "_defused")

    @defused.setter
    def defused(self, value):
        self._defused = True

    @property
    def value(self):
        """The result, or the exception of a failure. An AttributeError until it is triggered."""
        if is_pending(self):
            raise AttributeError(f"Value of {self} is not yet available")
        return load(self, VALUE)

    def trigger(self, event):
        """Take on the outcome of `event`. Made to be one of its callbacks."""
        settle(self, load(event, OK), load(event, VALUE))

    def succeed(self, value=None):
        """Trigger the event with `value`, which those who wait for it get, and return it.

        Raises RuntimeError if it has been triggered already.
        """
        return succeed_natively(self, value)

    def fail(self, exception):
        """Trigger the event so that `exception` is raised in those who wait, and return it.

        If nobody handles it, `run()` raises it. Raises RuntimeError if the event has been triggered
        already, and TypeError if it is given something other than an exception.
        """
        require_pending(self)
        if not isinstance(exception, BaseException):
            raise TypeError(f"{exception} is not an exception.")
        settle(self, False, exception)
        return self

    def __and__(self, other):
        return combine(self, Condition.all_events, other)

    def __or__(self, other):
        return combine(self, Condition.any_events, other)


EventType = TypeVar("EventType", bound=Event)
EventCallback = Callable[[EventType], None]
EventCallbacks = list[EventCallback]
ProcessGenerator = Generator[Event, Any, Any]


cdef inline int require_pending(object event) except -1:
    if not is_pending(event):
        raise RuntimeError(f"{event} has already been triggered")
    return 0


cdef inline int settle(object event, object ok, object value) except -1:
    store(event, OK, ok)
    store(event, VALUE, value)
    return schedule_now(event)


cdef object succeed_natively(object event, object value):
    require_pending(event)
    settle(event, True, value)
    return event


cdef object copy_of(object failure):
    # Each receiver gets its own exception, so that their tracebacks do not mix.
    copy = type(failure)(*failure.args)
    copy.__cause__ = failure
    return copy


cdef inline int schedule_urgently(object env, object event) except -1:
    if stock_method(env, SCHEDULE):
        return push_now(env, event, URGENT_PRIORITY)
    look_up(env, SCHEDULE)(event, URGENT)
    return 0


class Timeout(Event):
    """An event that happens after `delay`, with that `value`: `yield env.timeout(5)`.

    It counts as triggered from the start. Raises ValueError if `delay` is negative.
    """

    def __init__(self, env, delay, value=None):
        initialise_timeout(self, env, delay, value)

    def _desc(self):
        value = "" if self._value is None else f", value={self._value}"
        return f"{type(self).__name__}({self._delay}{value})"


cdef inline int initialise_timeout(object timeout, object env, delay, value) except -1:
    if delay < 0:
        raise ValueError(f"Negative delay {delay}")
    initialise_event(timeout, env)
    store(timeout, VALUE, value)
    store(timeout, DELAY, delay)
    store(timeout, OK, True)
    if stock_method(env, SCHEDULE):
        return push_after(env, timeout, delay)
    look_up(env, SCHEDULE)(timeout, NORMAL, delay)
    return 0


cdef int initialise_plain_timeout(object timeout, PyObject** arguments) except -1:
    return initialise_timeout(timeout, <object>arguments[0], <object>arguments[1], None)


class Initialize(Event):
    """The event that starts `process`, ahead of the ordinary events that are due now."""

    def __init__(self, env, process):
        initialise_event(self, env)
        listen(self, process, RESUME)
        store(self, VALUE, None)
        store(self, OK, True)
        schedule_urgently(env, self)


class Interruption(Event):
    """The event that throws an `Interrupt` with that `cause` into its `process`."""

    def __init__(self, process, cause):
        env = load(process, ENV)
        initialise_event(self, env)
        listen(self, self, INTERRUPT)
        store(self, VALUE, Interrupt(cause))
        store(self, OK, False)
        self._defused = True
        if not is_pending(process):
            raise RuntimeError(f"{process} has terminated and cannot be interrupted.")
        if process is load_public(env, PUBLIC_ACTIVE_PROCESS, ACTIVE_PROCESS):
            raise RuntimeError("A process is not allowed to interrupt itself.")
        store(self, PROCESS, process)
        schedule_urgently(env, self)

    def _interrupt(self, event):
        deliver_interrupt(self, event)


cdef object deliver_interrupt(object interruption, object event):
    process = load(interruption, PROCESS)
    if not is_pending(process):
        return
    stop_listening(load(process, TARGET), process, RESUME, True)
    invoke(process, RESUME, interruption)


class Process(Event):
    """Runs a `generator` that yields events. `env.process(generator)` starts one.

    It is an event too, which happens when the generator ends. Its value is what that returns,
    and it fails if that raises. Raises ValueError if it is not given a generator.
    """

    def __init__(self, env, generator):
        if not PyGen_CheckExact(generator) and not hasattr(generator, "throw"):
            raise ValueError(f"{generator} is not a generator.")
        initialise_event(self, env)
        store(self, GENERATOR, generator)
        store(self, TARGET, create(Initialize, env, self))

    def _desc(self):
        return f"{type(self).__name__}({self.name})"

    @property
    def target(self):
        """The event that the process waits for, or None once it has ended."""
        return load(self, TARGET)

    @property
    def name(self):
        """The name of the generator."""
        return load(self, GENERATOR).__name__

    @property
    def is_alive(self):
        """Whether the generator has yet to end."""
        return is_pending(self)

    def interrupt(self, cause=None):
        """Raise `Interrupt(cause)` in the process, ahead of the ordinary events due now.

        The event that it was waiting for still happens, and it may yield that again. Raises
        RuntimeError if the process has ended, or is the caller.
        """
        create(Interruption, self, cause)

    def _resume(self, event):
        resume(self, event)


cdef object resume(object process, object event):
    cdef PyObject* yielded
    env = load(process, ENV)
    store(env, ACTIVE_PROCESS, process)
    while True:
        yielded = run_to_next_yield(process, event)
        if yielded == NULL:
            event = None
            break
        event = <object>yielded
        Py_DECREF(event)
        if is_compact(event) or must_wait_for(event, process):
            listen(event, process, RESUME)
            break
    store(process, TARGET, event)
    store(env, ACTIVE_PROCESS, None)


cdef inline PyObject* run_to_next_yield(object process, object event) except? NULL:
    # A new reference to what the generator yields, or NULL once the process has ended.
    cdef PyObject* result = NULL
    cdef bint ok = load(event, OK)
    if ok:
        value = load(event, VALUE)
    else:
        event._defused = True
        try:
            value = copy_of(load(event, VALUE))
        except BaseException as error:
            settle(process, False, error)
            return NULL
    generator = load(process, GENERATOR)
    if not (ok and PyGen_CheckExact(generator)):
        result = PyObject_CallMethodOneArg(generator, "send" if ok else "throw", value)
    elif PyIter_Send(generator, value, &result) != PYGEN_NEXT and result != NULL:
        value = <object>result
        Py_DECREF(value)
        settle(process, True, value)
        return NULL
    if result == NULL:
        end_with(process, take_exception())
    return result


cdef int end_with(object process, object exception) except -1:
    if isinstance(exception, StopIteration):
        return settle(process, True, exception.args[0] if exception.args else None)
    return settle(process, False, exception)


cdef bint must_wait_for(object event, object process) except -1:
    try:
        return not is_processed(event)
    except AttributeError:
        place = _describe_frame(process._generator.gi_frame)
        raise RuntimeError(f'\n{place}Invalid yield value "{event}"') from None


def _describe_frame(frame):
    code = frame.f_code
    line = linecache.getline(code.co_filename, frame.f_lineno).strip()
    return f'  File "{code.co_filename}", line {frame.f_lineno}, in {code.co_name}\n    {line}\n'


class ConditionValue(Instance):
    """The value of a condition, which maps each operand that has happened to its value.

    `events` lists those operands, in the order in which the condition was given them.
    """

    def __init__(self):
        store(self, EVENTS, [])

    def __getitem__(self, key):
        if not has_operand(self, key):
            raise KeyError(str(key))
        return load(key, VALUE)

    def __contains__(self, key):
        return has_operand(self, key)

    def __eq__(self, other):
        if isinstance(other, ConditionValue):
            return self.events == other.events
        return self.todict() == other if isinstance(other, dict) else NotImplemented

    def __repr__(self):
        return f"<ConditionValue {self.todict()}>"

    def __iter__(self):
        return self.keys()

    def keys(self):
        """Iterate over the operands that have happened."""
        return (event for event in self.events)

    def values(self):
        """Iterate over the values of the operands that have happened."""
        return (event._value for event in self.events)

    def items(self):
        """Iterate over `(event, value)` for the operands that have happened."""
        return ((event, event._value) for event in self.events)

    def todict(self):
        """Return a dict of each operand that has happened, and its value."""
        return {event: event._value for event in self.events}


cdef Py_ssize_t last_found = 0


cdef bint has_operand(object value, object event) except -1:
    # Programs look operands up in order, so the search starts where the last one ended.
    global last_found
    cdef Py_ssize_t step, size
    events = load(value, EVENTS)
    if type(events) is list:
        size = len(<list>events)
        for step in range(last_found, last_found + size):
            if (<list>events)[step % size] is event:
                last_found = step % size
                return True
    return event in events


class Condition(Event):
    """An event that happens once `evaluate(events, how_many_have_happened)` is true.

    Its value is a ConditionValue, and it fails if one of `events` does. Raises ValueError if
    they belong to different environments.
    """

    def __init__(self, env, evaluate, events):
        initialise_condition(self, env, evaluate, events)

    def _desc(self):
        return f"{type(self).__name__}({self._evaluate.__name__}, {self._events})"

    def _populate_value(self, value):
        populate_value(self, value)

    def _build_value(self, event):
        build_value(self, event)

    def _remove_check_callbacks(self):
        remove_checks(self)

    def _check(self, event):
        check(self, event)

    @staticmethod
    def all_events(events, count):
        """Whether every operand has been processed."""
        return len(events) == count

    @staticmethod
    def any_events(events, count):
        """Whether an operand has been processed, or there are none."""
        return count > 0 or len(events) == 0


class AllOf(Condition):
    """An event that happens once all of `events` have, or at once if there are none.

    Its value maps each of them to its value, and it fails if one of them does.
    """

    def __init__(self, env, events):
        if inherits_only_stock(self):
            initialise_condition(self, env, Condition.all_events, events)
        else:
            super(ALL_OF, self).__init__(env, Condition.all_events, events)


class AnyOf(Condition):
    """An event that happens once one of `events` has, or at once if there are none.

    Its value maps those that have happened to their values. It fails if one fails first.
    """

    def __init__(self, env, events):
        if inherits_only_stock(self):
            initialise_condition(self, env, Condition.any_events, events)
        else:
            super(ANY_OF, self).__init__(env, Condition.any_events, events)


# The module's names may be rebound to subclasses, which super() must not see.
cdef object CONDITION = Condition, ALL_OF = AllOf, ANY_OF = AnyOf


cdef object combine(object first, object evaluate, object second):
    cdef PyObject* arguments[3]
    env, operands = load(first, ENV), [first, second]
    arguments[:] = [<PyObject*>env, <PyObject*>evaluate, <PyObject*>operands]
    return construct(Condition, arguments, 3, NULL)


cdef int initialise_condition(object condition, object env, evaluate, events) except -1:
    if inherits_only_stock(condition):
        initialise_event(condition, env)
    else:
        super(CONDITION, condition).__init__(env)
    cdef tuple operands = tuple(events)
    store(condition, EVALUATE, evaluate)
    store(condition, OPERANDS, operands)
    store(condition, COUNT, 0)
    if not operands:
        invoke(condition, SUCCEED, ConditionValue())
        return 0
    env = load(condition, ENV)
    for event in operands:
        other = load(event, ENV)
        if other is not env and env != other:
            raise ValueError("It is not allowed to mix events from different environments")
    for event in operands:
        if is_processed(event):
            invoke(condition, CHECK, event)
        else:
            listen(event, condition, CHECK)
    return listen(condition, condition, BUILD_VALUE)


cdef object check(object condition, object event):
    if not is_pending(condition):
        return
    count = load(condition, COUNT) + 1
    store(condition, COUNT, count)
    if not load(event, OK):
        event._defused = True
        condition.fail(load(event, VALUE))
    elif load(condition, EVALUATE)(load(condition, OPERANDS), count):
        succeed(condition)


cdef object build_value(object condition, object event):
    detach(condition)
    if load(event, OK):
        value = construct(ConditionValue, NULL, 0, NULL)
        store(condition, VALUE, value)
        invoke(condition, POPULATE_VALUE, value)


cdef object populate_value(object condition, object value):
    Py_EnterRecursiveCall(" in nested conditions")
    try:
        for event in load(condition, OPERANDS):
            if is_condition(event):
                invoke(event, POPULATE_VALUE, value)
            elif is_processed(event):
                load(value, EVENTS).append(event)
    finally:
        Py_LeaveRecursiveCall()


cdef inline bint is_condition(object event) except -1:
    return PyObject_TypeCheck(event, <PyTypeObject*>CONDITION)


cdef int detach(object condition) except -1:
    if stock_method(condition, REMOVE_CHECKS):
        return remove_checks(condition)
    look_up(condition, REMOVE_CHECKS)()
    return 0


cdef int remove_checks(object condition) except -1:
    Py_EnterRecursiveCall(" in nested conditions")
    try:
        for event in load(condition, OPERANDS):
            stop_listening(event, condition, CHECK, False)
            if is_condition(event):
                detach(event)
    finally:
        Py_LeaveRecursiveCall()
    return 0


define_fields(
    Event, {"callbacks": CALLBACKS, "env": ENV, "_value": VALUE, "_ok": OK}, {"_value": PENDING}
)
define_fields(Timeout, {"_delay": DELAY})
define_fields(Interruption, {"process": PROCESS})
define_fields(Process, {"_generator": GENERATOR, "_target": TARGET})
define_fields(Condition, {"_evaluate": EVALUATE, "_events": OPERANDS, "_count": COUNT})
define_fields(ConditionValue, {"events": EVENTS})
define_stock(Event, "triggered", TRIGGERED)
define_stock(Event, "succeed", SUCCEED, succeed_natively)
define_stock(Interruption, "_interrupt", INTERRUPT, deliver_interrupt)
define_stock(Process, "_resume", RESUME, resume)
define_stock(Condition, "_check", CHECK, check)
define_stock(Condition, "_build_value", BUILD_VALUE, build_value)
define_stock(Condition, "_populate_value", POPULATE_VALUE, populate_value)
define_stock(Condition, "_remove_check_callbacks", REMOVE_CHECKS)
define_initialiser(Timeout, 2, initialise_plain_timeout)
for _cls in Event, Initialize, Interruption, Process, ConditionValue, Condition, AllOf, AnyOf:
    define_initialiser(_cls)
del _cls
seal((Event, Timeout, Initialize, Interruption, Process, ConditionValue, Condition, AllOf, AnyOf))
