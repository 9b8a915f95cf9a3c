"""Runs compiled functions. `_frames.pxd` describes the protocol."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_GivenExceptionMatches
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_CLEAR, Py_XDECREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from cimba._compile._sites cimport Site, find_method
from cimba._core cimport TIMEOUT, WAITING, close_body
from cimba._engine._cpython cimport (
    PYGEN_ERROR, PYGEN_RETURN, Py_NewRef, Py_REFCNT, PyEval_GetFrame, PyFrame_GetCode,
    PyGen_CheckExact, PyIter_Send, PyObject_Vectorcall, raise_pending, take_exception,
)
from cimba._engine._values cimport (
    OBJECT, box, keep_alive, park, parking, peek, pointer, reference, retain, small_int, unbind,
)

from functools import partial
from types import CellType, FunctionType

from cimba._engine import _mistakes
from cimba._compile import protocols as _protocols


cdef extern from "Python.h":
    bint PyExceptionClass_Check(PyObject*)
    bint is_function "PyFunction_Check"(PyObject*)
    bint is_method "PyMethod_Check"(PyObject*)
    PyObject* PyMethod_GET_FUNCTION(PyObject*)
    PyObject* PyMethod_GET_SELF(PyObject*)
    PyObject* PyFunction_GET_CODE(PyObject*)
    PyObject* PyFunction_GET_GLOBALS(PyObject*)
    PyObject* PyFunction_GET_CLOSURE(PyObject*)
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject*)
    PyObject* PyErr_GetHandledException()
    void PyErr_SetHandledException(PyObject*)
    void PyErr_Restore(PyObject* kind, PyObject* error, PyObject* traceback)


cdef extern from *:
    """
    PyAPI_FUNC(int) _PyObject_GetMethod(PyObject*, PyObject*, PyObject**);
    """
    # As getattr, but it returns 1 and a method's function rather than bind it. NULL if it raised.
    bint get_method "_PyObject_GetMethod"(object owner, object name, PyObject** found)


cdef enum:
    MOST_LEFT_PARKED = 8  # by a call; a recursion has no loop that would let go of them
    DEEPEST = 100  # deeper calls run as Python, which does not recurse on the C stack

cdef int depth = 0
cdef Value none = reference(<PyObject*>None)
waiting = reference(<PyObject*>WAITING)


cdef int poll() except -1:
    global ticks
    ticks = 1 << 15
    with nogil:
        pass
    return PyErr_CheckSignals()


cdef Value result_of(object result) except 0:
    cdef Value value = park(result)
    if running.ready == <PyObject*>result:
        running.ready = pointer(value)
    return value


@cython.final
cdef class Routine:
    """A Step, with the sites that it uses in one run."""

    def __cinit__(self, step, unit, tuple sites not None):
        self.step = <UncheckedStep>PyCapsule_GetPointer(step, "cimba step")
        self.sites, self.unit, self.namespace = sites, unit, unit.namespace
        self.positional_only, self.positional = unit.code.co_posonlyargcount, unit.code.co_argcount
        self.parameters = unit.code.co_varnames[: self.positional + unit.code.co_kwonlyargcount]
        self.size, self.waits, self.has_handlers = unit.size, unit.waits, unit.has_handlers
        self.code, self.fates = unit.code, unit.fates_by_state()

    def __dealloc__(self):
        cdef Activation* frame
        while self.spare != NULL:
            frame, self.spare = self.spare, self.spare.child
            PyMem_Free(frame)

    cdef Activation* activate(
        self, PyObject* function, Value* arguments, Py_ssize_t count, tuple keywords
    ) except? NULL:
        # NULL if the arguments do not fit, which the Python function can then explain.
        cdef Py_ssize_t i, given = count if keywords is None else count - len(keywords)
        if given > self.positional or depth > DEEPEST:
            return NULL
        cdef Activation* frame = self.spare
        if frame == NULL:
            frame = <Activation*>PyMem_Calloc(1, sizeof(Activation) + self.size * sizeof(Value))
            if frame == NULL:
                raise MemoryError
            frame.step = <void*>self.step
            frame.sites = items_of(<PyObject*>self.sites)
        else:
            self.spare, frame.child, frame.state = frame.child, NULL, 0
        frame.routine = Py_NewRef(self)
        cdef Value* slots = frame.slots
        for i in range(given):
            slots[i] = retain(arguments[i])
        cdef PyObject* closure = PyFunction_GET_CLOSURE(function)
        if closure != NULL:
            for i in range(len(<tuple>closure)):
                slots[len(self.parameters) + i] = retain(reference(items_of(closure)[i]))
        if given < len(self.parameters) or keywords is not None:
            if not self.bind_rest(<object>function, slots, arguments + given, keywords or ()):
                dispose(frame)
                return NULL
        return frame

    cdef bint bind_rest(self, object function, Value* slots, Value* named, tuple keywords) noexcept:
        cdef Py_ssize_t i, k, matched = 0
        for i in range(self.positional_only, len(self.parameters)):
            for k in range(len(keywords)):
                if keywords[k] is self.parameters[i] and slots[i] == 0:
                    slots[i] = retain(named[k])
                    matched += 1
        for i in range(len(self.parameters)):
            if slots[i] == 0:
                if i < self.positional:
                    defaults = function.__defaults__ or ()
                    k = i - self.positional + len(defaults)
                    default = defaults[k] if k >= 0 else self
                else:
                    default = (function.__kwdefaults__ or {}).get(self.parameters[i], self)
                if default is self:
                    return False
                slots[i] = retain(peek(<PyObject*>default))
        return matched == len(keywords)


cdef void clear_slots(Value* slots, Py_ssize_t count) noexcept:
    cdef Py_ssize_t i
    for i in range(count):
        unbind(slots + i)


cdef void dispose(Activation* frame) noexcept:
    cdef PyObject* routine = frame.routine
    if frame.child != NULL:
        dispose(frame.child)
    Py_CLEAR(frame.iterator)
    clear_slots(frame.slots, (<Routine>routine).size)
    frame.child, (<Routine>routine).spare = (<Routine>routine).spare, frame
    Py_XDECREF(routine)


cdef inline Value advance(Activation* frame, Value sent) noexcept:
    # Zero if it raised; it has then RETURNED too.
    global depth
    depth += 1
    cdef Value result = (<UncheckedStep>frame.step)(frame, sent)
    result = result or handle_error(frame)
    depth -= 1
    return result


cdef Value handle_error(Activation* frame) noexcept:
    cdef Value error, result = 0
    while result == 0:
        error = recover(frame)
        if error == 0:
            handling(frame, 0)
            break
        result = (<UncheckedStep>frame.step)(frame, error)
    return result


cdef Value recover(Activation* frame) noexcept:
    # Puts the user's line in the pending exception's traceback. If a handler covers that line,
    # moves there and returns the exception.
    error = take_exception()
    frame.state = RETURNED
    try:
        frame.state = (<Routine>frame.routine).unit.locate(error)
        if frame.state != RETURNED:
            return park(error)
        if (<Routine>frame.routine).waits and isinstance(error, StopIteration):
            cause, error = error, RuntimeError("generator raised StopIteration")
            error.__cause__ = error.__context__ = cause
    except BaseException as interruption:
        frame.state, error = RETURNED, interruption
    set_pending(error)
    return 0


cdef void set_pending(object error) noexcept:
    traceback = error.__traceback__
    cdef PyObject* owned = NULL if traceback is None else Py_NewRef(traceback)
    PyErr_Restore(Py_NewRef(type(error)), Py_NewRef(error), owned)


cdef Value reraise(Value error) except 0:
    set_pending(box(error))
    return 0


cdef bint catches(Value error, Value classes) except -1:
    if kind_of(classes) == OBJECT and PyExceptionClass_Check(pointer(classes)):
        return PyErr_GivenExceptionMatches(box(error), box(classes))
    return _protocols.catches(box(error), box(classes))


cdef void switch_handled(Activation* frame, Value error) noexcept:
    if frame.handled == 0:
        frame.outer_handled = PyErr_GetHandledException()
    frame.handled = error
    PyErr_SetHandledException(pointer(error) if error else frame.outer_handled)
    if error == 0:
        Py_CLEAR(frame.outer_handled)


cdef Value run_to_end(Activation* frame) noexcept:
    cdef Py_ssize_t parked = parking.size
    cdef Value result = advance(frame, none)
    dispose(frame)
    if result and parking.size > parked + MOST_LEFT_PARKED:
        retain(result)
        unpark(parked)
        if kind_of(result) == OBJECT:  # there is room for it, since more have just left
            parking.objects[parked], parking.size = pointer(result), parked + 1
    return result


@cython.final
cdef class Linkage:
    """How one kind of call finds its target's Routine, and what it does if there is none."""

    cdef object find  # a function -> its Routine, or None
    cdef object dispatch  # called as dispatch(target, ...) in place of the target; or None
    cdef object latest  # a cell that holds the dispatcher's result, if that is to be run

    def __cinit__(self, find, dispatch=None, latest=None):
        self.find, self.dispatch, self.latest = find, dispatch, latest


cdef inline Value not_a_wait(PyObject* site, Value result) except 0:
    # A helper that hands back a wait has run on past it, so its caller must not wait in its place.
    if result == waiting and (<Linkage>(<Site>site).context).latest is not None:
        running.refuse_call()
    return result


cdef inline Value invoke(
    PyObject* site, PyObject* target, Value* arguments, Py_ssize_t count
) except 0:
    # The caller keeps the target alive.
    cdef Activation* frame
    cdef PyObject* routine
    if is_function(target):
        if PyFunction_GET_CODE(target) != <PyObject*>(<Site>site).code:
            (<Site>site).callee = (<Linkage>(<Site>site).context).find(<object>target)
            (<Site>site).code = <object>PyFunction_GET_CODE(target)
        routine = <PyObject*>(<Site>site).callee
        if routine != <PyObject*>None:
            if PyFunction_GET_GLOBALS(target) == <PyObject*>(<Routine>routine).namespace:
                tick()
                frame = (<Routine>routine).activate(target, arguments, count, (<Site>site).keywords)
                if frame != NULL and (<Routine>routine).waits:
                    return reference(<PyObject*>frame) | TO_RUN
                if frame != NULL:
                    return not_a_wait(site, run_to_end(frame))
    return call_python(<Site>site, <object>target, arguments, count)


cdef Value call_python(Site site, object target, Value* arguments, Py_ssize_t count) except 0:
    cdef PyObject* boxed[MOST_ARGUMENTS + 1]
    names = site.keywords
    cdef PyObject* keywords = NULL if names is None else <PyObject*>names
    cdef Py_ssize_t made = 0, given = count if keywords == NULL else count - len(site.keywords)
    cdef Linkage linkage = <Linkage>site.context
    boxed[0] = <PyObject*>target
    try:
        while made < count:
            boxed[made + 1] = Py_NewRef(box(arguments[made]))
            made += 1
        if linkage.dispatch is None:
            return result_of(PyObject_Vectorcall(target, boxed + 1, given, keywords))
        result = PyObject_Vectorcall(linkage.dispatch, boxed, given + 1, keywords)
    finally:
        while made:
            Py_XDECREF(boxed[made])
            made -= 1
    if linkage.latest is not None and result is linkage.latest.cell_contents:
        return park(result) | TO_ITERATE
    return not_a_wait(<PyObject*>site, result_of(result))


cdef inline Py_ssize_t gather(
    Value* arguments, Value a, Value b, Value c, Value d, Value e, Value f
) noexcept:
    cdef Py_ssize_t count = 0
    arguments[count], count = a, count + (a != 0)
    arguments[count], count = b, count + (b != 0)
    arguments[count], count = c, count + (c != 0)
    arguments[count], count = d, count + (d != 0)
    arguments[count], count = e, count + (e != 0)
    arguments[count] = f
    return count + (f != 0)


cdef Value call(
    PyObject* site, Value target, Value a, Value b, Value c, Value d, Value e, Value f
) except 0:
    cdef Value[MOST_ARGUMENTS] arguments
    cdef Py_ssize_t count = gather(&arguments[1], a, b, c, d, e, f)
    held = box(target)
    if is_method(<PyObject*>held):
        arguments[0] = peek(PyMethod_GET_SELF(<PyObject*>held))
        return invoke(site, PyMethod_GET_FUNCTION(<PyObject*>held), arguments, count + 1)
    return invoke(site, <PyObject*>held, &arguments[1], count)


cdef Value call_method(
    PyObject* site, Value owner, Value a, Value b, Value c, Value d, Value e, Value f
) except 0:
    cdef Value[MOST_ARGUMENTS] arguments
    cdef PyObject* method = find_method(site, owner)
    cdef Py_ssize_t i, count = 1 + gather(&arguments[1], a, b, c, d, e, f)
    cdef bint is_unbound = method != NULL
    arguments[0] = owner
    if is_unbound:
        held = <object>method
    else:
        for i in range(count):
            keep_alive(arguments[i])  # the lookup may run Python code
        is_unbound = get_method(box(owner), (<Site>site).subject, &method)
        if method == NULL:
            return 0
        held = <object>method
        Py_XDECREF(method)
    if is_unbound:
        return invoke(site, <PyObject*>held, arguments, count)
    return call(site, reference(<PyObject*>held), a, b, c, d, e, f)


cdef Value call_spread(PyObject* site, Value target, Value packed) except 0:
    given, named = <tuple>box(packed)
    values = (*given, *named.values())
    cdef Value[6] a = [0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i
    if len(values) > 6:
        (<Site>site).keywords = None
        return call(site, park(partial(box(target), *given, **named)), 0, 0, 0, 0, 0, 0)
    for i in range(len(values)):
        a[i] = peek(<PyObject*>values[i])
    (<Site>site).keywords = tuple(named) or None
    return call(site, target, a[0], a[1], a[2], a[3], a[4], a[5])


cdef Value fragment(Activation* frame, PyObject* site) except 0:
    # Its first argument is the one that stands for an unbound variable.
    function, arguments, cells = <tuple>(<Site>site).subject
    cdef Value* slots = frame.slots
    cdef Py_ssize_t slot
    if cells:
        closure = tuple([box(slots[slot]) if slot >= 0 else CellType() for slot in <tuple>cells])
        function = FunctionType(function, (<Site>site).context, None, None, closure)
    cdef Py_ssize_t i, count = len(<tuple>arguments)
    values = PyTuple_New(count + 1)
    PyTuple_SET_ITEM(values, 0, <object>Py_NewRef(<object>site))
    for i in range(count):
        slot = (<tuple>arguments)[i]
        value = box(slots[slot]) if slots[slot] else <object>site
        PyTuple_SET_ITEM(values, i + 1, <object>Py_NewRef(value))
    return result_of(PyObject_Vectorcall(function, items_of(<PyObject*>values), count + 1, NULL))


cdef int check_discarded(Activation* frame, int line, Value result) except -1:
    if result == waiting:
        return note_unyielded(frame, line)
    if Py_REFCNT(pointer(result)) == 1 and PyGen_CheckExact(<object>pointer(result)):
        filename = (<Routine>frame.routine).unit.code.co_filename
        running.report(_mistakes.discarded_helper(<object>pointer(result), filename, line))
    return 0


cdef int note_unyielded(Activation* frame, int line) except -1:
    if running.sites_to_note and running.site_code is not None:
        if running.site_code is not PyFrame_GetCode(PyEval_GetFrame()):
            return 0  # a function that this one called has begun the wait, and is noted
    running.site_code, running.site_offset = (<Routine>frame.routine).unit.code, -line
    return 0


cdef int judge_refusal(Activation* frame, int line, Value result) except -1:
    running.has_refused = False
    if line == 0:
        return 0
    if kind_of(result) == OBJECT and type(box(result)) is tuple and box(result):
        result = peek(items_of(pointer(result))[0])
    if result != small_int(TIMEOUT):
        return 0
    place = (<Routine>frame.routine).unit.code.co_filename, line
    if line < 0 and not (<Routine>frame.routine).waits:
        running.has_refused = True  # for the caller, which yields it
        return 0
    if line < 0:
        state, frame.state = frame.state, RETURNED  # so that only its callers have a say
        place = running.discarded_at()
        frame.state = state
    return 0 if place is None else running.abort(_mistakes.unread_timeout(place))


cdef Value enter(Activation* frame, Value result) except 0:
    if kind_of(result) == TO_RUN:
        frame.child = <Activation*>pointer(result - TO_RUN)
    elif kind_of(result) == TO_ITERATE:
        frame.iterator = Py_NewRef(<object>pointer(result - TO_ITERATE))
    else:
        return result
    return none


cdef Value enter_iterable(Activation* frame, Value iterable) except 0:
    if kind_of(iterable) != TO_RUN:
        iterable = park(iter(box(iterable))) | TO_ITERATE
    return enter(frame, iterable)


cdef bint is_ready(Value yielded) noexcept:
    # Whether the scheduler would send it straight back.
    if pointer(yielded) != running.ready or running.current.verb:
        return False
    running.ready = NULL
    return True


cdef Value delegate(Activation* frame, Value sent) except 0:
    cdef Activation* child = frame.child
    cdef Value result
    if child == NULL:
        return sent if frame.iterator == NULL else iterate(frame, sent)
    result = advance(child, sent)
    if child.state == RETURNED:
        frame.child = NULL
        dispose(child)
        if sent == 0 and result != 0:  # as with close(), the caller is stopped all the same
            raise GeneratorExit
    return result


cdef Value iterate(Activation* frame, Value sent) except 0:
    cdef PyObject* yielded
    iterator = <object>frame.iterator
    Py_CLEAR(frame.iterator)
    if sent == 0:  # only stopping a process throws
        try:
            raise_pending()
        except GeneratorExit:
            pass
        if hasattr(iterator, "throw"):
            close_body(running, iterator)
        raise GeneratorExit
    value = box(sent)
    while True:
        status = PyIter_Send(<PyObject*>iterator, <PyObject*>value, &yielded)
        if status == PYGEN_ERROR:
            return 0
        value = <object>yielded
        Py_XDECREF(yielded)
        if status == PYGEN_RETURN:
            return result_of(value)
        if not is_ready(reference(yielded)):
            frame.iterator = Py_NewRef(iterator)
            return keep_alive(reference(yielded))
