"""Makes a call through the generator that stands in for its target, if there is one."""

cimport cython
from cpython.cellobject cimport PyCell_Set
from cpython.function cimport PyFunction_Check
from cpython.method cimport PyMethod_Check, PyMethod_GET_FUNCTION, PyMethod_GET_SELF
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from libc.string cimport memcpy

from cimba._core cimport NOT_WAITING, WAITING, running
from cimba._engine._cpython cimport (
    METH_FASTCALL, METH_KEYWORDS, PyCFunction_NewEx, PyMethodDef, PyObject_Vectorcall,
    raise_pending,
)

from functools import partial
from types import BuiltinFunctionType, CellType, MethodDescriptorType

from cimba._engine._errors import SimulationError

cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define get_method _PyObject_GetMethod
    #else
    #define get_method(owner, name, found) (*(found) = PyObject_GetAttr(owner, name), 0)
    #endif
    """
    # Whether what it found is a function that has yet to be bound to `owner`.
    bint get_method(object owner, object name, PyObject** found)
    object PyMethod_New(object function, object self)

cdef enum:
    MOST_CACHED = 2000  # a closure may be made for every customer
    MOST_COPIED = 12


def waiting_token():
    return WAITING


@cython.final
cdef class Dispatcher:
    def __cinit__(self, find):
        self.find = find
        self.found = {}
        self.latest = CellType(object())

    cdef object stand_in(self, object function):
        if PyFunction_Check(function):
            twin = self.found.get(function, self)
            if twin is self:
                if len(self.found) > MOST_CACHED:
                    self.found.clear()
                twin = self.found[function] = self.find(function)
            return twin
        if type(function) is BuiltinFunctionType or isinstance(function, type):
            return None
        if type(function) is partial:
            twin = self.stand_in(function.func)
            return twin and partial(twin, *function.args, **function.keywords)
        if PyMethod_Check(function):
            twin = self.stand_in(<object>PyMethod_GET_FUNCTION(function))
            return twin and PyMethod_New(twin, <object>PyMethod_GET_SELF(function))
        method = getattr(function, "__call__", None)
        return self.stand_in(method) if PyMethod_Check(method) else None

    def caller(self):
        """A function `call(target, ...)`. What it returns is in `latest` if it is to be run."""
        return PyCFunction_NewEx(&call_definition, <PyObject*>self, None)

    def chooser(self):
        """A function that gives what to call for a target. A stand-in is also put in `latest`."""
        return PyCFunction_NewEx(&choose_definition, <PyObject*>self, None)

    def method_chooser(self):
        """Likewise for `(owner, name)`, but only a method has a stand-in, which is left unbound."""
        return PyCFunction_NewEx(&choose_method_definition, <PyObject*>self, None)


def wait_from(target):
    """Finishes a call of `target` that has given a wait."""
    return (yield WAITING) if is_compiled(target) else handed_back(target)


def pass_on():
    return (yield WAITING)


cdef bint is_compiled(object target) except -1:
    # Python code that hands back a wait has already run on past it. Left unyielded, the wait
    # fails the trial.
    while type(target) is partial:
        target = target.func
    return type(target) is BuiltinFunctionType or type(target) is MethodDescriptorType


cdef object handed_back(object target):
    if running is not None and running.current is not None and running.current.verb == NOT_WAITING:
        raise SimulationError(
            f"{target!r} gave a wait that is already over, as a cache of a function that waits "
            "would. Write `yield` before the call that waits, and keep none of its results"
        )
    return WAITING


cdef object call(Dispatcher self, PyObject** arguments, Py_ssize_t count, PyObject* keywords):
    # Written against the C API to forward the arguments without packing them.
    cdef PyObject* with_self[MOST_COPIED]
    if count == 0:
        raise TypeError("call() needs a function")
    target = <object>arguments[0]
    cdef bint is_method = keywords == NULL and count <= MOST_COPIED and PyMethod_Check(target)
    twin = self.stand_in(<object>PyMethod_GET_FUNCTION(target) if is_method else target)
    if twin is None:
        result = PyObject_Vectorcall(target, arguments + 1, count - 1, keywords)
        if result is not WAITING:
            return result
        if not is_compiled(target):
            return handed_back(target)
        result = pass_on()
    elif is_method:
        memcpy(with_self, arguments, count * sizeof(PyObject*))
        with_self[0] = PyMethod_GET_SELF(target)
        result = PyObject_Vectorcall(twin, with_self, count, NULL)
    else:
        result = PyObject_Vectorcall(twin, arguments + 1, count - 1, keywords)
    PyCell_Set(self.latest, <PyObject*>result)
    return result


cdef object choose(Dispatcher self, PyObject** arguments, Py_ssize_t count):
    if count != 1:
        raise TypeError("choose() takes one function")
    twin = self.stand_in(<object>arguments[0])
    if twin is None:
        return <object>arguments[0]
    PyCell_Set(self.latest, <PyObject*>twin)
    return twin


cdef object choose_method(Dispatcher self, PyObject** arguments, Py_ssize_t count):
    # Binding a method is a third of the time of a helper that only holds.
    cdef PyObject* pointer = NULL
    if count != 2 or type(<object>arguments[1]) is not str:
        raise TypeError("choose_method() takes an object and a name")
    owner, name = <object>arguments[0], <object>arguments[1]
    cdef bint is_unbound = get_method(owner, name, &pointer)
    if pointer == NULL:
        raise_pending()
    found = <object>pointer
    Py_XDECREF(pointer)
    if is_unbound:
        twin = self.stand_in(found)
    elif PyMethod_Check(found) and PyMethod_GET_SELF(found) == arguments[0]:
        twin = self.stand_in(<object>PyMethod_GET_FUNCTION(found))
    else:
        twin = None
    if twin is None:
        if not is_unbound:
            return found
        return PyMethod_New(found, owner) if PyFunction_Check(found) else getattr(owner, name)
    PyCell_Set(self.latest, <PyObject*>twin)
    return twin


cdef PyMethodDef choose_method_definition = PyMethodDef(
    "choose_method", <void*>choose_method, METH_FASTCALL, NULL
)
cdef PyMethodDef choose_definition = PyMethodDef("choose", <void*>choose, METH_FASTCALL, NULL)
cdef PyMethodDef call_definition = PyMethodDef(
    "call", <void*>call, METH_FASTCALL | METH_KEYWORDS, NULL
)
