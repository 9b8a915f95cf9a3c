"""Compiled functions as others see them: a process's body, and a callback for Python to call."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_XDECREF, PyObject

from cimba._compile._frames cimport (
    MOST_ARGUMENTS, RETURNED, TO_RUN, Activation, Routine, UncheckedStep, dispose, handle_error,
    received, run_to_end, set_pending, tick,
)
from cimba._core cimport Body, Resumable, running
from cimba._engine._cpython cimport (
    METH_FASTCALL, METH_KEYWORDS, PYGEN_ERROR, PYGEN_NEXT, PYGEN_RETURN, Py_NewRef,
    PyCFunction_NewEx, PyGen_CheckExact, PyMethodDef, PyObject_Vectorcall, raise_pending,
)
from cimba._engine._unread cimport discarded_in
from cimba._engine._values cimport box, kind_of, park, parking, peek, pointer, reference, unpark

from types import FunctionType


@cython.final
@cython.no_gc
cdef class Frame(Body):
    """The compiled body of a process. Only the scheduler sees it."""

    cdef Activation* frame  # owned; NULL once it has returned
    cdef Routine routine

    def __dealloc__(self):
        if self.frame != NULL:
            dispose(self.frame)

    cdef int complete(self, Value result, PyObject** yielded) noexcept:
        result = result or handle_error(self.frame)
        cdef int status = PYGEN_NEXT
        yielded[0] = NULL if result == 0 else new_reference(result)
        if self.frame.state == RETURNED:
            frame, self.frame = self.frame, NULL
            dispose(frame)
            status = PYGEN_RETURN
        return PYGEN_ERROR if yielded[0] == NULL else status

    cdef tuple discarded_at(self):
        cdef Activation* frame = self.frame
        cdef PyObject* place = <PyObject*>None
        cdef PyObject* fate
        while frame != NULL and frame.state != RETURNED:
            fate = PyList_GET_ITEM((<Routine>frame.routine).fates, frame.state)
            if <object>fate is not True:
                place = fate
            if frame.iterator != NULL:
                return discarded_in(<object>frame.iterator, <tuple>place)
            frame = frame.child
        return <tuple>place

    def throw(self, error):
        cdef PyObject* yielded
        if self.frame == NULL or self.frame.state == 0 or not self.has_handlers():
            raise error
        cdef Py_ssize_t parked = parking.size
        set_pending(error())
        status = self.complete((<UncheckedStep>self.frame.step)(self.frame, 0), &yielded)
        unpark(parked)
        if status == PYGEN_ERROR:
            raise_pending()
        value = <object>yielded
        Py_XDECREF(yielded)
        if status == PYGEN_RETURN:
            raise StopIteration
        return value

    cdef bint has_handlers(self) noexcept:
        cdef Activation* frame = self.frame
        while frame != NULL:
            if (<Routine>frame.routine).has_handlers or frame.iterator != NULL:
                return True
            frame = frame.child
        return False

    @property
    def __name__(self):
        return self.routine.unit.code.co_name

    @property
    def gi_code(self):
        return self.routine.unit.code

    def variables(self, code):
        """The parameters and free variables of `code`, and its globals, if it is innermost."""
        cdef Activation* frame = self.frame
        while frame != NULL and frame.child != NULL:
            frame = frame.child
        if frame == NULL or (<Routine>frame.routine).code is not code:
            return {}, {}
        routine = <Routine>frame.routine
        known = {}
        for index, name in enumerate((*routine.parameters, *routine.code.co_freevars)):
            if frame.slots[index]:
                known[name] = box(frame.slots[index])
        return known, routine.namespace

    @property
    def paused_at(self):
        """The file and line at which it waits, or the Python generator in which it does."""
        cdef Activation* frame = self.frame
        if frame == NULL:
            return None
        while frame.child != NULL:
            frame = frame.child
        if frame.iterator != NULL and PyGen_CheckExact(<object>frame.iterator):
            return <object>frame.iterator
        unit = (<Routine>frame.routine).unit
        return unit.code.co_filename, unit.waits_at.get(frame.state, unit.code.co_firstlineno)


cdef PyObject* new_reference(Value value) except NULL:
    return Py_NewRef(box(value))


cdef Value body_of(Value made) except 0:
    return park(new_body(made)) if kind_of(made) == TO_RUN else made


cdef Frame new_body(Value made):
    cdef Frame body = Frame.__new__(Frame)
    body.frame = <Activation*>pointer(made - TO_RUN)
    body.resumable = <Resumable*>body.frame
    body.routine = <Routine>body.frame.routine
    return body


@cython.final
cdef class Entry:
    """A callback's compiled form, for Python to call. A process's gives a body to spawn."""

    cdef Routine routine
    cdef object function
    cdef object fallback  # does the same in Python

    def __cinit__(self, Routine routine not None, function, fallback):
        if type(function) is not FunctionType:
            raise TypeError(f"{function!r} is not a function")
        self.routine, self.function, self.fallback = routine, function, fallback

    def caller(self):
        """A function that calls it."""
        return PyCFunction_NewEx(&entry_definition, <PyObject*>self, None)


cdef object hand_over(Value value):
    # The reverse of result_of.
    result = box(value)
    if running.ready == pointer(value):
        running.ready = <PyObject*>result
    return result


cdef object call_entry(Entry self, PyObject** given, Py_ssize_t count, PyObject* keywords):
    cdef Value[MOST_ARGUMENTS] arguments
    cdef Activation* frame = NULL
    cdef Py_ssize_t i, parked = parking.size
    if running is not None and running.thread == PyThread_get_thread_ident():
        if count <= MOST_ARGUMENTS and keywords == NULL:
            tick()
            for i in range(count):
                arguments[i] = peek(given[i])
            frame = self.routine.activate(<PyObject*>self.function, arguments, count, None)
    if frame == NULL:
        return PyObject_Vectorcall(self.fallback, given, count, keywords)
    if self.routine.waits:
        return new_body(reference(<PyObject*>frame) | TO_RUN)
    try:
        return hand_over(received(run_to_end(frame)))
    finally:
        unpark(parked)


cdef PyMethodDef entry_definition = PyMethodDef(
    "compiled", <void*>call_entry, METH_FASTCALL | METH_KEYWORDS, NULL
)
