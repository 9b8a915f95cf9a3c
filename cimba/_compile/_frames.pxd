# How compiled functions run: calls, waits and exceptions.
#
# A compiled function is a Step: it runs an Activation from its state until it returns or waits.
# It is sent the result of its last wait, or zero with an exception pending.

cimport cython
from cpython.object cimport PyObject

from cimba._core cimport running
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport Value, kind_of, pointer, unpark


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
    MOST_ARGUMENTS = 8
    # Two more kinds of Value, which only a call that may wait gives, and only to enter or spawn.
    TO_ITERATE = 6  # a parked generator
    TO_RUN = 7  # an owned Activation


cdef struct Activation:
    void* step  # these two are the scheduler's Resumable
    int state
    PyObject* routine  # owned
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
    cdef tuple parameters
    cdef Py_ssize_t positional_only, positional, size
    cdef bint waits  # a call gives its Activation to run, where a plain one runs it at once
    cdef bint has_handlers
    cdef list fates  # see Unit.fates_by_state
    cdef Activation* spare  # owned: a chain of those that have returned

    cdef Activation* activate(
        self, PyObject* function, Value* arguments, Py_ssize_t count, tuple keywords
    ) except? NULL
    cdef bint bind_rest(self, object function, Value* slots, Value* named, tuple keywords) noexcept


cdef Value waiting  # the WAITING token
cdef int ticks  # until signals and other threads get a turn

cdef int poll() except -1
cdef Value result_of(object result) except 0  # parks what a verb may have given

# Zeros among a call's arguments are skipped.
cdef Value call(
    PyObject* site, Value target, Value a, Value b, Value c, Value d, Value e, Value f
) except 0
cdef Value call_method(
    PyObject* site, Value owner, Value a, Value b, Value c, Value d, Value e, Value f
) except 0
cdef Value call_spread(PyObject* site, Value target, Value packed) except 0  # (args, kwargs)
cdef Value fragment(Activation* frame, PyObject* site) except 0
cdef int check_discarded(Activation* frame, int line, Value result) except -1
cdef int note_unyielded(Activation* frame, int line) except -1
cdef int judge_refusal(Activation* frame, int line, Value result) except -1

# These two take what a call gave, and return what to send to delegate() first.
cdef Value enter(Activation* frame, Value result) except 0
cdef Value enter_iterable(Activation* frame, Value iterable) except 0
cdef Value delegate(Activation* frame, Value sent) except 0
cdef bint is_ready(Value yielded) noexcept

cdef Value run_to_end(Activation* frame) noexcept  # and dispose of it; zero if it raised
cdef void dispose(Activation* frame) noexcept
cdef void clear_slots(Value* slots, Py_ssize_t count) noexcept

cdef Value handle_error(Activation* frame) noexcept  # as a step, once one has raised
cdef void set_pending(object error) noexcept
cdef void switch_handled(Activation* frame, Value error) noexcept
cdef Value reraise(Value error) except 0
cdef bint catches(Value error, Value classes) except -1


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


cdef inline int tick() except -1:
    global ticks
    ticks -= 1
    return poll() if unlikely(ticks < 0) else 0


cdef inline int next_round(Py_ssize_t parked) except -1:
    unpark(parked)
    return tick()
