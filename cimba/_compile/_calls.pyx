"""Calls from compiled code: of compiled functions, of classes, and of anything else."""

from cpython.ref cimport Py_XDECREF, Py_XINCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.version cimport PY_MINOR_VERSION

from cimba._compile._attributes cimport find_field, get_method
from cimba._compile._builtins cimport built_in_result
from cimba._compile._containers cimport fill_tuple
from cimba._compile._dataclasses cimport Initialiser, initialiser_of
from cimba._compile._frames cimport (
    MOST_ARGUMENTS, TO_ITERATE, TO_RUN, Linkage, PyFunction_GET_DEFAULTS, Routine, is_due, poll,
    received, result_of, run_to_end, waiting,
)
from cimba._compile._objects cimport (
    Class, Py_None, Py_SIZE, adopt, class_attribute, class_of, is_class, is_dict, is_function,
    is_list, is_text, is_tuple, items_of, new_reference,
)
from cimba._compile._sites cimport PyCell_GET, Site
from cimba._compile._untraced cimport *
from cimba._core cimport running
from cimba._engine._cpython cimport METH_FASTCALL, METH_KEYWORDS, Py_NewRef, PyMethodDef
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport (
    OBJECT, box, decref, incref, keep_alive, kind_of, park, peek, pointer, reference,
)

import builtins
from types import CellType, FunctionType, MethodDescriptorType

from cimba._compile import protocols as _protocols


cdef extern from "Python.h":
    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method

    ctypedef struct PyCFunctionObject:
        PyMethodDef* m_ml

    int METH_O, METH_NOARGS
    size_t PY_VECTORCALL_ARGUMENTS_OFFSET
    bint is_method "PyMethod_Check"(PyObject*)
    unsigned long Py_TPFLAGS_HEAPTYPE
    bint is_subclass "PyType_IsSubtype"(Class*, Class*)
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
cdef object method_type = MethodDescriptorType, built_ins = builtins


cdef Value call(PyObject* site, Value* end, Py_ssize_t count) except 0:
    cdef Value* values = end - count
    cdef Value result
    cdef PyObject* target = pointer(values[0])
    if likely(kind_of(values[0]) == OBJECT):
        if is_function(target):
            return invoke(site, <PyObject*>(<Site>site).linkage, target, values + 1, count - 1)
        if is_built_in(target):
            owner = PyCFunction_GET_SELF(target)
            if owner == <PyObject*>built_ins and (<Site>site).keywords is None:
                if result := built_in_result(target, values + 1, count - 1):
                    return result
            if suits(site, definition_of(target), count - 1):
                return call_c(site, definition_of(target), owner, values + 1, count - 1)
    return call_object(site, values, count)


cdef inline PyMethodDef* definition_of(PyObject* built_in) noexcept:
    return (<PyCFunctionObject*>built_in).m_ml


cdef Value call_object(PyObject* site, Value* values, Py_ssize_t count) except 0:
    held = box(values[0])
    cdef PyObject* target = <PyObject*>held
    cdef PyObject* linkage = <PyObject*>(<Site>site).linkage
    if is_method(target):
        values[0] = peek(PyMethod_GET_SELF(target))
        return invoke(site, linkage, PyMethod_GET_FUNCTION(target), values, count)
    if is_class(target):
        return construct(site, <Class*>target, values, count)
    return call_python(site, linkage, target, values + 1, count - 1)


cdef Value call_method(PyObject* site, Value* end, Py_ssize_t count) except 0:
    cdef Value* values = end - count
    cdef PyObject* owner = pointer(values[0])
    if likely(kind_of(values[0]) == OBJECT):
        if class_of(owner).tp_version_tag == (<Site>site).owners_version:
            return call_c(site, (<Site>site).definition, owner, values + 1, count - 1)
    cdef PyObject* method = get_method(&(<Site>site).method, values[0])
    if likely(method != NULL and is_function(method)):
        return invoke(site, <PyObject*>(<Site>site).linkage, method, values, count)
    return call_attribute(site, method, values, count)


cdef Value call_attribute(
    PyObject* site, PyObject* method, Value* values, Py_ssize_t count
) except 0:
    cdef Py_ssize_t i
    if method == NULL:
        for i in range(count):
            keep_alive(values[i])  # the lookup may run Python code
        values[0] = keep_alive(find_field(&(<Site>site).method, values[0]))
        return call(site, values + count, count)
    cdef Class* cls = class_of(pointer(values[0]))
    if type(<object>method) is method_type and cls.tp_dictoffset == 0:
        definition = (<PyMethodDescrObject*>method).d_method
        if is_subclass(cls, defining_class(method)) and suits(site, definition, count - 1):
            (<Site>site).definition, (<Site>site).owners_version = definition, cls.tp_version_tag
    return call_python(site, <PyObject*>(<Site>site).linkage, method, values, count)


cdef inline bint suits(PyObject* site, PyMethodDef* definition, Py_ssize_t count) noexcept:
    # Whether call_c can make this call.
    cdef int flags = definition.ml_flags
    if unlikely((<Site>site).linkage.dispatch is not None):
        return False
    if flags == METH_FASTCALL | METH_KEYWORDS or (<Site>site).keywords is not None:
        return flags == METH_FASTCALL | METH_KEYWORDS
    return flags == METH_FASTCALL or (count <= 1 and flags == (METH_O if count else METH_NOARGS))


cdef Value call_c(
    PyObject* site, PyMethodDef* definition, PyObject* owner, Value* arguments, Py_ssize_t count
) except 0:
    cdef PyObject* boxed[MOST_ARGUMENTS]
    cdef PyObject* names = <PyObject*>(<Site>site).keywords
    cdef PyObject* result
    cdef Py_ssize_t i
    boxed[0] = NULL
    for i in range(count):
        boxed[i] = new_reference(arguments[i])
    Py_XINCREF(owner)
    if not definition.ml_flags & METH_FASTCALL:
        result = (<OfOne>definition.ml_meth)(owner, boxed[0])
    elif not definition.ml_flags & METH_KEYWORDS:
        result = (<OfMany>definition.ml_meth)(owner, boxed, count)
    elif names == Py_None:
        result = (<WithNames>definition.ml_meth)(owner, boxed, count, NULL)
    else:
        result = (<WithNames>definition.ml_meth)(owner, boxed, count - Py_SIZE(names), names)
    Py_XDECREF(owner)
    for i in range(count):
        decref(boxed[i])
    return result_of(result)


cdef Value call_instead(PyObject* site, Value owner, Value a, Value b, Value c, Value d) except 0:
    cdef Value[5] values
    cdef Py_ssize_t count = 1
    values[0] = owner
    values[count], count = a, count + (a != 0)
    values[count], count = b, count + (b != 0)
    values[count], count = c, count + (c != 0)
    values[count], count = d, count + (d != 0)
    return call_method(site, &values[0] + count, count)


cdef Value invoke(
    PyObject* site, PyObject* linkage, PyObject* target, Value* arguments, Py_ssize_t count
) except 0:
    cdef PyObject* keywords = <PyObject*>(<Site>site).keywords
    cdef Activation* frame = NULL
    if likely(is_function(target)):
        frame = (<Linkage>linkage).activate(target, arguments, count, keywords)
    if frame == NULL:
        return call_python(site, linkage, target, arguments, count)
    if (<Routine>frame.routine).waits:
        return reference(<PyObject*>frame) | TO_RUN
    cdef Value result = not_a_wait(linkage, received(run_to_end(frame)))
    return result if likely(not is_due()) else after_polling(result)


cdef Value after_polling(Value result) except 0:
    # A recursion has no loop in which to hear Ctrl-C.
    poll()
    return result


cdef inline Value not_a_wait(PyObject* linkage, Value result) except 0:
    # A helper that hands back a wait has run on past it, so its caller must not wait in its place.
    if unlikely(result == waiting) and (<Linkage>linkage).latest is not None:
        running.refuse_call()
    return result


cdef Value call_python(
    PyObject* site, PyObject* linkage, PyObject* target, Value* arguments, Py_ssize_t count
) except 0:
    cdef PyObject* boxed[MOST_ARGUMENTS + 2]
    cdef PyObject* names = <PyObject*>(<Site>site).keywords
    cdef PyObject* dispatch = <PyObject*>(<Linkage>linkage).dispatch
    cdef PyObject* result
    cdef Py_ssize_t i
    cdef size_t given = count if names == Py_None else count - Py_SIZE(names)
    names = NULL if names == Py_None else names
    boxed[0] = target
    incref(target)
    for i in range(count):
        boxed[i + 1] = new_reference(arguments[i])
    if likely(dispatch == Py_None):
        result = vectorcall(target, boxed + 1, given | PY_VECTORCALL_ARGUMENTS_OFFSET, names)
    else:
        result = vectorcall(dispatch, boxed, given + 1, names)
    for i in range(count + 1):
        decref(boxed[i])
    cdef Value value = result_of(result)
    if (<Linkage>linkage).latest is not None:
        if result == PyCell_GET(<PyObject*>(<Linkage>linkage).latest):
            return value | TO_ITERATE
    return not_a_wait(linkage, value)


cdef Value construct(PyObject* site, Class* cls, Value* values, Py_ssize_t count) except 0:
    # Python would put the arguments in a tuple and a dict, and take them out again.
    cdef PyObject* plain = <PyObject*>running.routines
    cdef Py_ssize_t i
    if not cls.tp_flags & Py_TPFLAGS_HEAPTYPE:  # it is written in C
        return call_python(site, plain, <PyObject*>cls, values + 1, count - 1)
    for i in range(count):
        keep_alive(values[i])  # making an object may run the garbage collector
    if unlikely(cls.tp_version_tag != (<Site>site).class_version) or not cls.tp_version_tag:
        learn_class(<Site>site, cls, count - 1)
    if (<Site>site).makes_tuples:
        return fill_tuple(empty_tuple(cls, count - 1), values + 1)
    cdef PyObject* initialiser = (<Site>site).initialiser
    if initialiser == NULL:
        return call_python(site, plain, <PyObject*>cls, values + 1, count - 1)
    keep_alive(reference(initialiser))
    cdef Initialiser stand_in = <Initialiser>(<Site>site).stand_in
    cdef Value made = adopt(cls.tp_new(cls, <PyObject*>NOTHING, NULL))
    values[0] = made
    if stand_in is not None:
        if <PyObject*>stand_in.defaults == (PyFunction_GET_DEFAULTS(initialiser) or Py_None):
            stand_in.run(values)
            return made
    cdef Value result = invoke(site, plain, initialiser, values, count)
    if unlikely(pointer(result) != Py_None):
        raise TypeError(f"__init__() should return None, not {type(box(result)).__name__!r}")
    return made


cdef inline PyObject* empty_tuple(Class* cls, Py_ssize_t size) except NULL:
    cdef PyObject* made = allocate(cls, size)
    if PY_MINOR_VERSION >= 14:  # it keeps its hash before its items, and has none yet
        (<Py_ssize_t*>items_of(made) - 1)[0] = -1
    return made


cdef int learn_class(Site site, Class* cls, Py_ssize_t count) except -1:
    cdef PyObject* initialiser = class_attribute(cls, "__init__")
    site.class_version, site.initialiser, site.makes_tuples = cls.tp_version_tag, NULL, False
    if class_of(<PyObject*>cls).tp_call == (<Class*>type).tp_call and cls.tp_vectorcall == NULL:
        if cls.tp_new == (<Class*>object).tp_new and is_function(initialiser):
            stand_in = initialiser_of(<object>cls, <object>initialiser, count, site.keywords)
            site.initialiser, site.stand_in = initialiser, stand_in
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
    if is_plain:
        for name in <dict>named:
            is_plain &= is_text(<PyObject*>name)
    if not is_plain:
        given = [box(values[i]) for i in range(size)]
        values[0], size = park(_protocols.with_arguments(given, rest, named)), 1
        rest, named = (), {}
    for i in range(Py_SIZE(<PyObject*>rest)):
        values[size], size = keep_alive(peek(items_of(<PyObject*>rest)[i])), size + 1
    keywords = PyTuple_New(len(<dict>named)) if len(<dict>named) else None
    for i, (name, item) in enumerate((<dict>named).items()):
        PyTuple_SET_ITEM(keywords, i, <object>Py_NewRef(name))
        values[size], size = keep_alive(peek(<PyObject*>item)), size + 1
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
