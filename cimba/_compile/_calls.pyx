"""Calls from compiled code: of compiled functions, of classes, and of anything else."""

from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from cimba._compile._attributes cimport find_field, find_method
from cimba._compile._containers cimport fill_tuple
from cimba._compile._frames cimport (
    MOST_ARGUMENTS, TO_ITERATE, TO_RUN, Linkage, Routine, is_due, poll, received, result_of,
    run_to_end, waiting,
)
from cimba._compile._objects cimport (
    Class, Py_None, Py_SIZE, adopt, class_attribute, class_of, is_class, is_dict, is_function,
    is_list, is_text, is_tuple, items_of, new_reference,
)
from cimba._compile._sites cimport Site
from cimba._core cimport running
from cimba._engine._cpython cimport METH_FASTCALL, METH_KEYWORDS, Py_NewRef, PyMethodDef
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport (
    OBJECT, box, decref, incref, keep_alive, kind_of, park, peek, pointer, reference,
)

from types import CellType, FunctionType

from cimba._compile import protocols as _protocols


cdef extern from "Python.h":
    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method

    ctypedef struct PyCFunctionObject:
        PyMethodDef* m_ml

    Class PyMethodDescr_Type
    int METH_O, METH_NOARGS
    bint is_method "PyMethod_Check"(PyObject*)
    bint is_built_in "PyCFunction_CheckExact"(PyObject*)
    PyObject* PyMethod_GET_FUNCTION(PyObject*)
    PyObject* PyMethod_GET_SELF(PyObject*)
    PyObject* PyCFunction_GET_SELF(PyObject*)
    Class* defining_class "PyDescr_TYPE"(PyObject*)
    PyObject* allocate "PyType_GenericAlloc"(Class*, Py_ssize_t items) except NULL
    PyObject* vectorcall "PyObject_Vectorcall"(PyObject*, PyObject**, size_t count, PyObject* names)


ctypedef PyObject* (*OfOne)(PyObject*, PyObject*) noexcept
ctypedef PyObject* (*OfMany)(PyObject*, PyObject**, Py_ssize_t) noexcept
ctypedef PyObject* (*WithNames)(PyObject*, PyObject**, Py_ssize_t, PyObject*) noexcept

cdef tuple NOTHING = ()


cdef Value call(PyObject* site, Value* end, Py_ssize_t count) except 0:
    cdef Value* values = end - count
    cdef PyObject* target = pointer(values[0])
    if unlikely(kind_of(values[0]) != OBJECT):
        target = pointer(keep_alive(reference(new_reference(values[0]))))
        decref(target)
    if is_method(target):
        values[0] = peek(PyMethod_GET_SELF(target))
        return invoke(site, (<Site>site).linkage, PyMethod_GET_FUNCTION(target), values, count)
    if is_class(target):
        return construct(site, <Class*>target, values, count)
    return invoke(site, (<Site>site).linkage, target, values + 1, count - 1)


cdef Value call_method(PyObject* site, Value* end, Py_ssize_t count) except 0:
    cdef Value* values = end - count
    cdef PyObject* method = find_method(&(<Site>site).method, values[0])
    if likely(method != NULL):
        return invoke(site, (<Site>site).linkage, method, values, count)
    cdef Py_ssize_t i
    for i in range(count):
        keep_alive(values[i])  # the lookup may run Python code
    values[0] = keep_alive(find_field(&(<Site>site).method, values[0]))
    return call(site, end, count)


cdef Value call_instead(PyObject* site, Value owner, Value a, Value b, Value c, Value d) except 0:
    cdef Value[5] values
    cdef Py_ssize_t count = 1
    values[0] = owner
    values[count], count = a, count + (a != 0)
    values[count], count = b, count + (b != 0)
    values[count], count = c, count + (c != 0)
    values[count], count = d, count + (d != 0)
    return call_method(site, &values[0] + count, count)


cdef inline Value invoke(
    PyObject* site, Linkage linkage, PyObject* target, Value* arguments, Py_ssize_t count
) except 0:
    cdef PyObject* keywords = <PyObject*>(<Site>site).keywords
    cdef Activation* frame = NULL
    if is_function(target):
        frame = linkage.activate(target, arguments, count, keywords)
    if frame == NULL:
        return call_python(linkage, target, arguments, count, keywords)
    if (<Routine>frame.routine).waits:
        return reference(<PyObject*>frame) | TO_RUN
    cdef Value result = not_a_wait(linkage, received(run_to_end(frame)))
    return result if likely(not is_due()) else after_polling(result)


cdef Value after_polling(Value result) except 0:
    # A recursion has no loop in which to hear Ctrl-C.
    poll()
    return result


cdef inline Value not_a_wait(Linkage linkage, Value result) except 0:
    # A helper that hands back a wait has run on past it, so its caller must not wait in its place.
    if unlikely(result == waiting) and linkage.latest is not None:
        running.refuse_call()
    return result


cdef Value call_python(
    Linkage linkage, PyObject* target, Value* arguments, Py_ssize_t count, PyObject* keywords
) except 0:
    cdef PyObject* boxed[MOST_ARGUMENTS + 2]
    cdef PyObject* names = NULL if keywords == Py_None else keywords
    cdef PyObject* result = NULL
    cdef Py_ssize_t i, given = count if names == NULL else count - Py_SIZE(names)
    boxed[0] = target
    incref(target)
    for i in range(count):
        boxed[i + 1] = new_reference(arguments[i])
    if likely(linkage.dispatch is None):
        result = call_directly(target, boxed + 1, given, names)
    else:
        result = vectorcall(<PyObject*>linkage.dispatch, boxed, given + 1, names)
    for i in range(count + 1):
        decref(boxed[i])
    cdef Value value = result_of(result)
    if unlikely(linkage.latest is not None) and result == <PyObject*>linkage.latest.cell_contents:
        return value | TO_ITERATE
    return not_a_wait(linkage, value)


cdef inline PyObject* call_directly(
    PyObject* target, PyObject** arguments, Py_ssize_t count, PyObject* names
) noexcept:
    # Most functions that are written in C need nothing between us and them.
    cdef PyMethodDef* definition
    cdef PyObject* owner
    cdef Py_ssize_t first = 0
    if is_built_in(target):
        definition, owner = (<PyCFunctionObject*>target).m_ml, PyCFunction_GET_SELF(target)
    elif (
        class_of(target) == &PyMethodDescr_Type
        and count
        and class_of(arguments[0]) == defining_class(target)
    ):
        definition, owner, first = (<PyMethodDescrObject*>target).d_method, arguments[0], 1
    else:
        return vectorcall(target, arguments, count, names)
    if definition.ml_flags == METH_FASTCALL | METH_KEYWORDS:
        return (<WithNames>definition.ml_meth)(owner, arguments + first, count - first, names)
    if names == NULL:
        if definition.ml_flags == METH_O and count == first + 1:
            return (<OfOne>definition.ml_meth)(owner, arguments[first])
        if definition.ml_flags == METH_NOARGS and count == first:
            return (<OfOne>definition.ml_meth)(owner, NULL)
        if definition.ml_flags == METH_FASTCALL:
            return (<OfMany>definition.ml_meth)(owner, arguments + first, count - first)
    return vectorcall(target, arguments, count, names)


cdef Value construct(PyObject* site, Class* cls, Value* values, Py_ssize_t count) except 0:
    # Python would put the arguments in a tuple and a dict, and take them out again.
    cdef PyObject* plain = <PyObject*>running.routines
    cdef Py_ssize_t i
    for i in range(count):
        keep_alive(values[i])  # making an object may run the garbage collector
    if unlikely(cls.tp_version_tag != (<Site>site).class_version) or not cls.tp_version_tag:
        learn_class(<Site>site, cls, count - 1)
    if (<Site>site).makes_tuples:
        return fill_tuple(allocate(cls, count - 1), values + 1)
    cdef PyObject* initialiser = (<Site>site).initialiser
    if initialiser == NULL:
        keywords = (<Site>site).keywords
        return call_python(<Linkage>plain, <PyObject*>cls, values + 1, count - 1, <PyObject*>keywords)
    keep_alive(reference(initialiser))
    cdef Value made = adopt(cls.tp_new(cls, <PyObject*>NOTHING, NULL))
    values[0] = made
    cdef Value result = invoke(site, <Linkage>plain, initialiser, values, count)
    if unlikely(pointer(result) != Py_None):
        raise TypeError(f"__init__() should return None, not {type(box(result)).__name__!r}")
    return made


cdef int learn_class(Site site, Class* cls, Py_ssize_t count) except -1:
    cdef PyObject* initialiser = class_attribute(cls, "__init__")
    site.class_version, site.initialiser, site.makes_tuples = cls.tp_version_tag, NULL, False
    if class_of(<PyObject*>cls).tp_call == (<Class*>type).tp_call and cls.tp_vectorcall == NULL:
        if cls.tp_new == (<Class*>object).tp_new and is_function(initialiser):
            site.initialiser = initialiser
        elif issubclass(<object>cls, tuple):
            site.makes_tuples = _protocols.takes_its_items(<object>cls, count, site.keywords or ())
    return 0


cdef Value call_spread(PyObject* site, Value* end, Py_ssize_t count) except 0:
    cdef Value[MOST_ARGUMENTS] values
    cdef Py_ssize_t i, size = count - 2
    rest, named = box((end - 2)[0]), box((end - 1)[0])
    is_plain = (is_tuple(<PyObject*>rest) or is_list(<PyObject*>rest)) and is_dict(<PyObject*>named)
    is_plain = is_plain and size + len(rest) + len(named) <= MOST_ARGUMENTS
    for i in range(size):
        values[i] = (end - count)[i]
    if not is_plain or not all([is_text(<PyObject*>name) for name in <dict>named]):
        given = [box(values[i]) for i in range(size)]
        values[0], size = park(_protocols.with_arguments(given, rest, named)), 1
        rest, named = (), {}
    for item in rest:
        values[size], size = keep_alive(peek(<PyObject*>item)), size + 1
    for item in (<dict>named).values():
        values[size], size = keep_alive(peek(<PyObject*>item)), size + 1
    keywords = tuple(named) if named else None
    keep_alive(reference(<PyObject*>keywords))  # the call may come back to this site
    (<Site>site).keywords, (<Site>site).class_version = keywords, 0
    return call(site, &values[0] + size, size)


cdef Value fragment(Activation* frame, PyObject* site) except 0:
    # Its first argument is the one that stands for an unbound variable.
    function, arguments, cells = (<Site>site).subject
    cdef Value* slots = frame.slots
    cdef Py_ssize_t slot
    if cells:
        closure = tuple([box(slots[slot]) if slot >= 0 else CellType() for slot in <tuple>cells])
        function = FunctionType(function, (<Site>site).namespace, None, None, closure)
    cdef Py_ssize_t i, count = len(<tuple>arguments)
    values = PyTuple_New(count + 1)
    PyTuple_SET_ITEM(values, 0, <object>Py_NewRef(<object>site))
    for i in range(count):
        slot = (<tuple>arguments)[i]
        value = box(slots[slot]) if slots[slot] else <object>site
        PyTuple_SET_ITEM(values, i + 1, <object>Py_NewRef(value))
    return result_of(vectorcall(<PyObject*>function, items_of(<PyObject*>values), count + 1, NULL))
