"""Compiled functions as others see them: a process's body, and a function for C code to call."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_XDECREF

from cimba._compile._attributes cimport Field, glance, name_field
from cimba._compile._containers cimport new_tuple
from cimba._compile._dataclasses cimport divert_ordering
from cimba._compile._frames cimport (
    MOST_ARGUMENTS, RETURNED, TO_RUN, Activation, Linkage, Routine, UncheckedStep, dispose,
    handle_error, is_due, poll, run_to_end, set_pending,
)
from cimba._compile._objects cimport Class, Py_None, Py_SIZE, adopt, class_of, new_reference
from cimba._compile._sites cimport Site
from cimba._core cimport Body, Resumable, running
from cimba._engine._cpython cimport (
    METH_FASTCALL, METH_KEYWORDS, PYGEN_ERROR, PYGEN_NEXT, PYGEN_RETURN, Py_NewRef,
    PyCFunction_NewEx, PyGen_CheckExact, PyMethodDef, PyObject_Vectorcall, raise_pending,
)
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._unread cimport discarded_in
from cimba._engine._values cimport box, kind_of, park, parking, peek, pointer, reference, unpark

from types import FunctionType

from cimba._compile import dataclass_methods as _methods
from cimba._compile import protocols as _protocols

ctypedef PyObject* (*Vectorcall)(PyObject*, PyObject**, size_t, PyObject*) noexcept
ctypedef Py_ssize_t (*Hasher)(PyObject*) noexcept


cdef extern from "Python.h":
    ctypedef struct PyFunctionObject:
        void* vectorcall

    Py_ssize_t PyVectorcall_NARGS(size_t)
    PyObject* PyFunction_New(object code, object namespace)
    int PyFunction_SetClosure(PyObject* function, PyObject* cells) except -1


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
        count = len(routine.parameters) + routine.takes_rest + routine.takes_keywords
        for index, name in enumerate((*code.co_varnames[:count], *code.co_freevars)):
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


cdef Value body_of(Value made) except 0:
    return park(new_body(made)) if kind_of(made) == TO_RUN else made


cdef Frame new_body(Value made):
    cdef Frame body = Frame.__new__(Frame)
    body.frame = <Activation*>pointer(made - TO_RUN)
    body.resumable = <Resumable*>body.frame
    body.routine = <Routine>body.frame.routine
    return body


@cython.final
cdef class Shortcuts:
    """Leads C code, such as `sorted` or a dispatching line, to a model's compiled functions.

    Each trial diverts the C entry of these functions. It also diverts the hash of Enums and the
    ordering of dataclasses, which Python would work out in bytecode. A diversion that leads to no
    compiled code undoes itself.
    """

    cdef Linkage plain
    cdef list functions, enums, ordered

    def __cinit__(self, Linkage plain not None, functions, classes):
        self.plain = plain
        self.functions = [each for each in functions if type(each) is FunctionType]
        self.enums = [each for each in classes if _protocols.hashes_its_name(each)]
        self.ordered = [each for each in classes if _methods.ordering_fields(each)]

    cdef int begin_trial(self) except -1:
        running.routines = self.plain
        for function in self.functions:
            if (<PyFunctionObject*><PyObject*>function).vectorcall == <void*>run_bytecode:
                (<PyFunctionObject*><PyObject*>function).vectorcall = <void*>run_compiled
        for cls in self.enums:
            (<Class*><PyObject*>cls).tp_hash = <Hasher>hash_member
        for cls in self.ordered:
            divert_ordering(self.plain, cls)
        return 0


cdef object sample = _protocols.hashes_its_name
cdef Vectorcall run_bytecode = <Vectorcall>(<PyFunctionObject*><PyObject*>sample).vectorcall
cdef Hasher hash_in_python = (<Class*><PyObject*>_protocols.Enum).tp_hash
cdef Field members_name
name_field(&members_name, "_name_")


cdef inline bint is_in_trial() noexcept:
    return running is not None and running.thread == PyThread_get_thread_ident()


cdef Py_ssize_t hash_member(PyObject* member) except -1:
    if running is None or running.routines is None:
        class_of(member).tp_hash = hash_in_python
        return hash(<object>member)
    cdef Value name = glance(&members_name, reference(member))
    return hash(box(name) if name else (<object>member)._name_)


cdef PyObject* run_compiled(
    PyObject* function, PyObject** given, size_t count, PyObject* keywords
) except NULL:
    cdef Activation* frame = NULL
    if likely(is_in_trial() and running.routines is not None):
        frame = activation(running.routines, function, given, PyVectorcall_NARGS(count), keywords)
    if likely(frame != NULL):
        return hand_over(frame)
    # From Python 3.12 on, a diverted function that called itself would recurse on the C stack.
    (<PyFunctionObject*>function).vectorcall = <void*>run_bytecode
    return run_bytecode(function, given, count, keywords)


cdef inline Activation* activation(
    object linkage, PyObject* function, PyObject** given, Py_ssize_t count, PyObject* keywords
) except? NULL:
    cdef Value[MOST_ARGUMENTS] arguments
    cdef Py_ssize_t i
    count += 0 if keywords == NULL else Py_SIZE(keywords)
    if count > MOST_ARGUMENTS:
        return NULL
    if unlikely(is_due()):
        poll()
    for i in range(count):
        arguments[i] = peek(given[i])
    return (<Linkage>linkage).activate(function, arguments, count, keywords or Py_None)


cdef inline PyObject* hand_over(Activation* frame) except NULL:
    # Runs it, and does the reverse of result_of.
    cdef Py_ssize_t parked = parking.size
    cdef Value value = run_to_end(frame)
    cdef PyObject* result = new_reference(value) if value else NULL
    if running.ready == pointer(value):
        running.ready = result
    unpark(parked)
    return result


cdef Value new_function(PyObject* site, Value* end, Py_ssize_t cells) except 0:
    cdef Value made = adopt(PyFunction_New((<Site>site).subject, (<Site>site).namespace))
    if cells:
        PyFunction_SetClosure(pointer(made), pointer(new_tuple(end, cells)))
    (<PyFunctionObject*>pointer(made)).vectorcall = <void*>run_compiled
    return made


@cython.final
cdef class CompiledCallback:
    """A callback's compiled form, for Python to call. A process's gives a body to spawn."""

    cdef Linkage linkage
    cdef Shortcuts shortcuts
    cdef object function
    cdef object fallback  # does the same in Python

    def __cinit__(self, Linkage linkage not None, Shortcuts shortcuts not None, function, fallback):
        if type(function) is not FunctionType:
            raise TypeError(f"{function!r} is not a function")
        self.linkage, self.shortcuts = linkage, shortcuts
        self.function, self.fallback = function, fallback

    def caller(self):
        """A function that calls it."""
        return PyCFunction_NewEx(&entry_definition, <PyObject*>self, None)


cdef PyObject* call_entry(
    CompiledCallback self, PyObject** given, Py_ssize_t count, PyObject* keywords
) except NULL:
    cdef Activation* frame = NULL
    if is_in_trial():
        if unlikely(running.routines is None):
            self.shortcuts.begin_trial()
        frame = activation(self.linkage, <PyObject*>self.function, given, count, keywords)
    if frame == NULL:
        return Py_NewRef(PyObject_Vectorcall(self.fallback, given, count, keywords))
    if (<Routine>frame.routine).waits:
        return Py_NewRef(new_body(reference(<PyObject*>frame) | TO_RUN))
    return hand_over(frame)


cdef PyMethodDef entry_definition = PyMethodDef(
    "compiled", <void*>call_entry, METH_FASTCALL | METH_KEYWORDS, NULL
)
