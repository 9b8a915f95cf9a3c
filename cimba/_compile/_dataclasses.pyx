"""Stand-ins for the methods that `dataclass` writes. `_dataclasses.pxd` describes them."""

cimport cython
from cpython.dict cimport PyDict_GetItem
from cpython.object cimport Py_EQ, Py_NE, PyObject_GenericSetAttr

from cimba._compile._attributes cimport glance, store_field
from cimba._compile._calls cimport call, call_method
from cimba._compile._objects cimport Class, class_attribute, class_of
from cimba._compile._operators cimport UNDECIDED, ordered, sign_between
from cimba._compile._untraced cimport *
from cimba._core cimport running
from cimba._engine._values cimport box, keep_alive, number, peek, reference

from cimba._compile import dataclass_methods as _methods

ctypedef object (*Comparer)(PyObject*, PyObject*, int)


@cython.final
cdef class Assigner:
    cdef Site site  # its `method` is the field, and it calls the factory
    cdef Py_ssize_t argument
    cdef object factory, default

    def __cinit__(self, assignment, Linkage plain):
        name, self.argument, self.factory, self.default = assignment
        self.site = Site(name, None, plain)

    cdef inline Value value_from(self, Value* values) except 0:
        if self.argument:
            return values[self.argument]
        cdef Value own = peek(<PyObject*>(self.default if self.factory is None else self.factory))
        return own if self.factory is None else keep_alive(call(<PyObject*>self.site, &own + 1, 1))


@cython.final
cdef class Initialiser:
    def __cinit__(self, initialisation, Linkage plain):
        self.assignments = tuple([Assigner(each, plain) for each in initialisation.assignments])
        self.is_frozen, self.defaults = initialisation.is_frozen, initialisation.defaults
        if initialisation.calls_post_init:
            self.post_init = Site("__post_init__", None, plain)

    cdef int run(self, Value* values) except -1:
        cdef Value value, made = values[0]
        cdef double beside = 0
        for each in self.assignments:
            value = (<Assigner>each).value_from(values)
            if self.is_frozen:
                PyObject_GenericSetAttr(box(made), (<Assigner>each).site.subject, box(value))
            else:
                value = number(value, &beside)
                store_field(value, beside, &(<Assigner>each).site.method, made)
        if self.post_init is not None:
            call_method(<PyObject*>self.post_init, &made + 1, 1)
        return 0


cdef Initialiser initialiser_of(object cls, object function, Py_ssize_t count, tuple keywords):
    if class_attribute(<Class*><PyObject*>cls, "__dataclass_fields__") == NULL:
        return None
    cdef Linkage plain = running.routines
    key = function, count, keywords
    if key not in plain.stand_ins:
        found = _methods.initialisation(cls, count, keywords or ())
        plain.stand_ins[key] = found and Initialiser(found, plain)
    return plain.stand_ins[key]


class _Ordered:
    def __lt__(self, other):
        return NotImplemented


cdef Comparer compare_in_python = <Comparer>(<Class*><PyObject*>_Ordered).tp_richcompare


cdef int divert_ordering(Linkage plain, object cls) except -1:
    # Python puts its own back whenever one of the class's comparisons is replaced.
    if (<Class*><PyObject*>cls).tp_richcompare == <void*>compare_fields and cls in plain.stand_ins:
        return 0
    if names := _methods.ordering_fields(cls):
        plain.stand_ins[cls] = tuple([Site(name, None, plain) for name in names])
        (<Class*><PyObject*>cls).tp_richcompare = <void*>compare_fields
    return 0


cdef object compare_fields(PyObject* a, PyObject* b, int operator):
    cdef PyObject* sites = NULL
    cdef int sign = 0
    if running is not None and running.routines is not None:
        sites = PyDict_GetItem((<Linkage>running.routines).stand_ins, <object>a.ob_type)
    if sites == NULL:
        class_of(a).tp_richcompare = <void*>compare_in_python
    elif class_of(a) == class_of(b) and operator != Py_EQ and operator != Py_NE:
        for site in <tuple>sites:  # to the end, since Python reads every field
            first = glance(&(<Site>site).method, reference(a))
            second = glance(&(<Site>site).method, reference(b))
            sign = (sign or sign_between(first, second)) if first and second else UNDECIDED
    if sign == UNDECIDED or sign == 0:
        return compare_in_python(a, b, operator)
    return ordered(operator, sign < 0, False, sign > 0)
