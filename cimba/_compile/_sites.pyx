"""The lookups behind `_sites.pxd`."""

cimport cython
from cpython.cellobject cimport PyCell_New, PyCell_Set
from cpython.dict cimport PyDict_GetItem
from libc.limits cimport UINT_MAX

from cimba._compile._attributes cimport name_field
from cimba._engine._values cimport OBJECT, assign, box, kind_of

import builtins

cdef dict builtin_names = vars(builtins)


@cython.final
cdef class Site:
    def __cinit__(self, subject, namespace, Linkage linkage=None, tuple keywords=None):
        self.subject, self.value = subject, peek(<PyObject*>subject)
        self.namespace, self.version = namespace, <uint64_t>-1
        self.credit, self.owners_version = 20, UINT_MAX
        self.linkage, self.keywords = linkage, keywords or None
        if linkage is not None and type(subject) is str:
            name_field(&self.method, subject)


cdef Value unbound(PyObject* site, bint is_free) except 0:
    name = (<Site>site).subject
    problem = f"variable {name!r} where it is not associated with a value"
    if is_free:
        raise NameError(f"cannot access free {problem} in enclosing scope", name=name)
    raise UnboundLocalError(f"cannot access local {problem}")


cdef Value find_global(PyObject* site) except 0:
    cdef Value value = glance_global(site)
    if value == 0:
        name = (<Site>site).subject
        raise NameError(f"name {name!r} is not defined", name=name)
    return value


cdef Value glance_global(PyObject* site) noexcept:
    cdef uint64_t version = dict_version(<PyObject*>(<Site>site).namespace)
    cdef uint64_t builtins_version = dict_version(<PyObject*>builtin_names)
    if version == (<Site>site).version:
        if not (<Site>site).builtins_version or (<Site>site).builtins_version == builtins_version:
            return (<Site>site).value
    cdef PyObject* found = PyDict_GetItem((<Site>site).namespace, (<Site>site).subject)
    if found == NULL:
        found = PyDict_GetItem(builtin_names, (<Site>site).subject)
    else:
        builtins_version = 0
    if found == NULL:
        return 0
    (<Site>site).value = peek(found)
    if version:
        (<Site>site).version, (<Site>site).builtins_version = version, builtins_version
        (<Site>site).number = None if kind_of((<Site>site).value) == OBJECT else <object>found
    return (<Site>site).value


cdef int set_global(Value value, PyObject* site) except -1:
    (<Site>site).namespace[(<Site>site).subject] = box(value)
    return 0


cdef int set_shared(Value value, Value cell) except -1:
    boxed = box(value)
    return PyCell_Set(<object>pointer(cell), <PyObject*>boxed)


cdef int share(Value* slot) except -1:
    cell = PyCell_New(NULL)
    if slot[0]:
        set_shared(slot[0], reference(<PyObject*>cell))
    assign(slot, reference(<PyObject*>cell))
    return 0
