# The verbs that act on processes.

cimport cython
from cpython.object cimport PyObject, PyTypeObject

from cimba._core cimport Process, Trial
from cimba._engine._priorities cimport Priority


@cython.final
cdef class StructRecipe:
    # How to make a Struct: a subclass of the user's class, with a slot for each field.
    cdef object storage
    cdef tuple initial  # the slots' values
    cdef Py_ssize_t* offsets  # owned: their places in the object

    cdef object blank(self)


@cython.final
cdef class Spawnable:
    # A process that a model declares, bound to one trial's objects.
    cdef readonly object function  # makes the body; it is given the Struct, if takes_record
    cdef StructRecipe layout  # of its Struct, or None
    cdef bint takes_record
    cdef object priority
    cdef str label

    cdef Process start(self, Trial trial, Priority priority)


cdef Process start_process(object process, object env, object priority)
cdef int remove_process(Process process) except -1
cdef int rerank(Process process, Priority priority) except -1
cdef object record_of(type record_type, Process process)


cdef inline bint is_record_of(PyObject* record_type, PyObject* record) noexcept:
    # The usual case, which spares a search of the bases.
    return <PyObject*>(<PyTypeObject*>record.ob_type).tp_base == record_type
