# How compiled functions run: their frames, waits and exceptions.
#
# A compiled function is a Step: it runs an Activation from its state until it returns or waits.
# It is sent the result of its last wait, or zero with an exception pending.

cimport cython
from cpython.object cimport PyObject

from cimba._compile._objects cimport Py_SIZE, adopt, items_of
from cimba._core cimport running
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport (
    Value, decref, incref, kind_of, parking, pointer, reference, retain, unbind, unpark,
)


cdef extern from "Python.h":
    PyObject* PyFunction_GET_CODE(PyObject*) noexcept
    PyObject* PyFunction_GET_CLOSURE(PyObject*) noexcept
    PyObject* PyFunction_GET_DEFAULTS(PyObject*) noexcept
    PyObject* PyFunction_GET_GLOBALS(PyObject*) noexcept


cdef extern from *:
    """
    #define cimba_label(state) cimba_state_##state:
    #define cimba_go_to(state) goto cimba_state_##state
    """
    # Cython has no goto, and a C compiler leaves most of a loop around a switch as it is.
    void label "cimba_label"(int state) noexcept
    void go_to "cimba_go_to"(int state) noexcept
    bint always "1"  # keeps Cython from dropping the labels that follow a `return`


cdef enum:
    RETURNED = -1  # Activation.state; a Step starts at 0
    MOST_ARGUMENTS = 32
    MOST_LEFT_PARKED = 8  # by a call; a recursion has no loop that would let go of them
    DEEPEST = 100  # deeper calls run as Python, which does not recurse on the C stack
    RECENT = 2048  # two busy functions that shared a place would each be looked up at every call
    # Two more kinds of Value, which only a call that may wait gives, and only to enter or spawn.
    TO_ITERATE = 6  # a parked generator
    TO_RUN = 7  # an owned Activation


cdef struct Activation:
    void* step  # these two are the scheduler's Resumable
    int state
    PyObject* routine  # owned, unless it is spare
    PyObject** sites  # the routine's
    Activation* child  # owned: the compiled helper that it waits in. Also links spare ones
    PyObject* iterator  # owned: the Python helper that it waits in
    Value handled  # what it has told Python that it is handling, while it runs; or zero
    PyObject* outer_handled  # owned: what Python was handling before that
    Value[1] slots  # owned, routine.size of them: parameters, free variables, then the rest


ctypedef Value (*Step)(Activation* frame, Value sent) except 0
ctypedef Value (*UncheckedStep)(Activation* frame, Value sent) noexcept


@cython.final
cdef class Routine:
    cdef UncheckedStep step
    cdef tuple sites
    cdef object unit  # what the translator knows about it
    cdef object namespace, code
    cdef tuple parameters  # those with names of their own, so without *args and **kwargs
    cdef Py_ssize_t positional_only, positional, size
    cdef Py_ssize_t arity  # so many arguments fill its first slots as they are; or -1
    cdef bint takes_rest, takes_keywords
    cdef bint waits  # a call gives its Activation to run, where a plain one runs it at once
    cdef bint has_handlers
    cdef list fates  # see Unit.fates_by_state
    cdef list origins, fragments  # the unit's
    cdef object shown  # its frame for tracebacks; None until there is one
    cdef Py_ssize_t first_line
    cdef Activation* spare  # owned: a chain of those that have returned

    cdef Activation* bind(
        self, PyObject* function, Value* arguments, Py_ssize_t count, tuple keywords
    ) except? NULL
    cdef bint bind_keywords(self, Value* slots, Value* named, tuple keywords) except -1
    cdef bint bind_defaults(self, PyObject* function, Value* slots) except -1


@cython.final
cdef class Linkage:
    # How one kind of call finds its target's Routine, and what it does if there is none.
    cdef object find  # a function -> its Routine, or None
    cdef dict found  # by the address of the code: that code, and its Routine or None
    cdef PyObject* codes[RECENT]  # these two are borrowed from `found`
    cdef PyObject* routines[RECENT]
    cdef object dispatch  # called as dispatch(target, ...) in place of the target; or None
    cdef object latest  # a cell that holds the dispatcher's result, if that is to be run
    cdef dict stand_ins  # for the methods of dataclasses; see `_dataclasses.pxd`

    cdef int look_up(self, PyObject* function, size_t place) except -1

    cdef inline Activation* activate(
        self, PyObject* function, Value* arguments, Py_ssize_t count, PyObject* keywords
    ) except? NULL:
        # NULL if it has to run as Python. That is also what explains arguments that do not fit.
        cdef PyObject* code = PyFunction_GET_CODE(function)
        cdef size_t i, place = (<size_t>code >> 4 ^ <size_t>code >> 15) % RECENT
        if unlikely(self.codes[place] != code):
            self.look_up(function, place)
        cdef PyObject* routine = self.routines[place]
        if routine == <PyObject*>None or unlikely(depth > DEEPEST):
            return NULL
        if unlikely(PyFunction_GET_GLOBALS(function) != <PyObject*>(<Routine>routine).namespace):
            return NULL
        cdef Activation* frame = (<Routine>routine).spare
        if count != (<Routine>routine).arity or keywords != <PyObject*>None or frame == NULL:
            return (<Routine>routine).bind(function, arguments, count, <tuple>keywords)
        (<Routine>routine).spare, frame.child, frame.state = frame.child, NULL, 0
        incref(routine)
        for i in range(<size_t>count):
            frame.slots[i] = retain(arguments[i])
        take_cells(frame.slots + count, function)
        return frame


cdef Value waiting  # the WAITING token
cdef int ticks  # until signals and other threads get a turn
cdef int raised_at  # the generated line of the latest exception, until handle_error() takes it
cdef int depth  # of compiled calls on the C stack

cdef int poll() except -1
cdef Value call_back(PyObject* function, Value argument) except 0  # compiled, if it has a Routine
cdef int check_discarded(Activation* frame, int line, Value result) except -1
cdef int note_unyielded(Activation* frame, int line) except -1
cdef int judge_refusal(Activation* frame, int line, Value result) except -1

# These two take what a call gave, and return what to send to delegate() first.
cdef Value enter(Activation* frame, Value result) except 0
cdef Value enter_iterable(Activation* frame, Value iterable) except 0
cdef Value delegate(Activation* frame, Value sent) except 0
cdef bint is_ready(Value yielded) noexcept

cdef void dispose(Activation* frame) noexcept
cdef void clear_slots(Value* slots, Py_ssize_t count) noexcept
cdef void unpark_but(Value result, Py_ssize_t parked) noexcept

cdef Value handle_error(Activation* frame) noexcept  # as a step, once one has raised
cdef void set_pending(object error) noexcept
cdef void switch_handled(Activation* frame, Value error) noexcept
cdef Value throw(Value error, Value cause) except 0  # as `raise`; the cause may be zero
cdef Value reraise(Value error) except 0
cdef bint catches(Value error, Value classes) except -1


cdef inline void take_cells(Value* slots, PyObject* function) noexcept:
    cdef PyObject* closure = PyFunction_GET_CLOSURE(function)
    cdef Py_ssize_t i
    for i in range(0 if likely(closure == NULL) else Py_SIZE(closure)):
        slots[i] = retain(reference(items_of(closure)[i]))


cdef inline Value advance(Activation* frame, Value sent) noexcept:
    # Zero if it raised; it has then RETURNED too.
    global depth
    depth += 1
    cdef Value result = (<UncheckedStep>frame.step)(frame, sent)
    if unlikely(result == 0):
        result = handle_error(frame)
    depth -= 1
    return result


cdef inline void retire(Activation* frame) noexcept:
    # One that waits in no helper.
    cdef PyObject* routine = frame.routine
    cdef Py_ssize_t i
    for i in range((<Routine>routine).size):
        unbind(frame.slots + i)
    frame.child, (<Routine>routine).spare = (<Routine>routine).spare, frame
    decref(routine)


cdef inline Value run_to_end(Activation* frame) noexcept:
    # And retire it. Zero if it raised.
    cdef Py_ssize_t parked = parking.size
    cdef Value result = advance(frame, reference(<PyObject*>None))
    retire(frame)
    if unlikely(parking.size > parked + MOST_LEFT_PARKED) and result:
        unpark_but(result, parked)
    return result


cdef inline Value result_of(PyObject* owned) except 0:
    # As `adopt`, for what a verb may have given.
    cdef Value value = adopt(owned)
    if running.ready == owned:
        running.ready = pointer(value)
    return value


cdef inline Value received(Value sent) except 0:
    return sent


cdef inline bint must_yield(Activation* frame, Value delegated) noexcept:
    return delegated == waiting or frame.child != NULL or frame.iterator != NULL


cdef inline Value unyielded(Activation* frame, int line, Value result) except 0:
    if unlikely(result == waiting):
        note_unyielded(frame, line)
    return result


cdef inline Value timed(Activation* frame, int line, Value result) except 0:
    # The result of a call with `timeout=`. `line` is as `Expressions.timed` gives it.
    if unlikely(running.has_refused):
        judge_refusal(frame, line, result)
    return result


cdef inline int discard(Activation* frame, int line, Value result) except -1:
    if likely(kind_of(result) or pointer(result) == <PyObject*>None):
        return 0
    return check_discarded(frame, line, result)


cdef inline void handling(Activation* frame, Value error) noexcept:
    if frame.handled != error:
        switch_handled(frame, error)


cdef inline bint is_due() noexcept:
    # Whether it is time to poll().
    global ticks
    ticks -= 1
    return ticks < 0


cdef inline int count_rounds(Py_ssize_t rounds) except -1:
    global ticks
    ticks -= rounds
    return poll() if unlikely(ticks < 0) else 0


cdef inline int next_round(Py_ssize_t parked) except -1:
    unpark(parked)
    return count_rounds(1)
