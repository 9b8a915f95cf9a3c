"""Runs compiled functions. `_frames.pxd` describes the protocol."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_GivenExceptionMatches
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_CLEAR, Py_XDECREF

from cimba._compile._containers cimport new_tuple
from cimba._compile._untraced cimport *
from cimba._core cimport TIMEOUT, WAITING, close_body
from cimba._engine._cpython cimport (
    PYGEN_ERROR, PYGEN_RETURN, Py_NewRef, Py_REFCNT, PyEval_GetFrame, PyException_SetTraceback,
    PyFrame_GetCode, PyFrameObject, PyGen_CheckExact, PyIter_Send, new_object, raise_pending,
    take_exception,
)
from cimba._engine._values cimport OBJECT, box, keep_alive, park, peek, small_int

from types import TracebackType

from cimba._compile import protocols as _protocols
from cimba._engine import _mistakes


cdef extern from "Python.h":
    ctypedef struct Traceback "PyTracebackObject":
        Traceback* tb_next
        PyFrameObject* tb_frame
        int tb_lasti, tb_lineno

    ctypedef struct Code "PyCodeObject":
        PyObject* co_filename

    PyObject* PyException_GetTraceback(object error)
    int CO_VARARGS, CO_VARKEYWORDS
    bint PyExceptionClass_Check(PyObject*)
    PyObject* PyObject_CallOneArg(object function, object argument)
    PyObject* PyErr_GetHandledException()
    void PyErr_SetHandledException(PyObject*)
    void PyErr_Restore(PyObject* kind, PyObject* error, PyObject* traceback)


cdef object traceback_type = TracebackType
cdef Value none = reference(<PyObject*>None)
waiting = reference(<PyObject*>WAITING)


cdef int poll() except -1:
    global ticks
    ticks = 1 << 15
    with nogil:
        pass
    return PyErr_CheckSignals()


@cython.final
cdef class Routine:
    """A Step, with the sites that it uses in one run."""

    def __cinit__(self, step, unit, tuple sites not None):
        self.step = <UncheckedStep>PyCapsule_GetPointer(step, "cimba step")
        self.sites, self.unit, self.namespace = sites, unit, unit.namespace
        self.code = code = unit.code
        self.positional_only, self.positional = code.co_posonlyargcount, code.co_argcount
        self.parameters = code.co_varnames[: self.positional + code.co_kwonlyargcount]
        self.takes_rest = bool(code.co_flags & CO_VARARGS)
        self.takes_keywords = bool(code.co_flags & CO_VARKEYWORDS)
        has_more = code.co_kwonlyargcount or self.takes_rest or self.takes_keywords
        self.arity = -1 if has_more else self.positional
        self.size, self.waits, self.has_handlers = unit.size, unit.waits, unit.has_handlers
        self.fates, self.origins = unit.fates_by_state(), unit.origins
        self.first_line, self.fragments = unit.first_line, unit.fragments

    def __dealloc__(self):
        cdef Activation* frame
        while self.spare != NULL:
            frame, self.spare = self.spare, self.spare.child
            PyMem_Free(frame)

    cdef Activation* bind(
        self, PyObject* function, Value* arguments, Py_ssize_t count, tuple keywords
    ) except? NULL:
        cdef Py_ssize_t i, given = count if keywords is None else count - len(keywords)
        cdef Py_ssize_t named = len(self.parameters)
        if given > self.positional and not self.takes_rest:
            return NULL
        cdef Activation* frame = self.spare
        if frame == NULL:
            frame = <Activation*>PyMem_Calloc(1, sizeof(Activation) + self.size * sizeof(Value))
            if frame == NULL:
                raise MemoryError
            frame.step, frame.routine = <void*>self.step, <PyObject*>self
            frame.sites = items_of(<PyObject*>self.sites)
        else:
            self.spare, frame.child, frame.state = frame.child, NULL, 0
        incref(frame.routine)
        cdef Value* slots = frame.slots
        for i in range(min(given, self.positional)):
            slots[i] = retain(arguments[i])
        take_cells(slots + named + self.takes_rest + self.takes_keywords, function)
        cdef bint fits = False
        try:
            if self.takes_rest or self.takes_keywords:  # making those may run the garbage collector
                for i in range(self.positional, count):
                    keep_alive(arguments[i])
            if self.takes_rest:
                i = max(given - self.positional, 0)
                slots[named] = retain(new_tuple(arguments + given, i))
            if self.takes_keywords:
                slots[named + self.takes_rest] = reference(Py_NewRef({}))
            if keywords is None or self.bind_keywords(slots, arguments + given, keywords):
                fits = min(given, self.positional) == named or self.bind_defaults(function, slots)
        finally:
            if not fits:
                retire(frame)
        return frame if fits else NULL

    cdef bint bind_keywords(self, Value* slots, Value* named, tuple keywords) except -1:
        cdef Py_ssize_t i, k, count = len(self.parameters)
        for k in range(len(keywords)):
            for i in range(self.positional_only, count):
                if keywords[k] is self.parameters[i]:
                    if slots[i]:
                        return False
                    slots[i] = retain(named[k])
                    break
            else:  # a name that was made at run time may be a parameter's all the same
                if not self.takes_keywords or keywords[k] in self.parameters:
                    return False
                (<dict>pointer(slots[count + self.takes_rest]))[keywords[k]] = box(named[k])
        return True

    cdef bint bind_defaults(self, PyObject* function, Value* slots) except -1:
        cdef PyObject* defaults = PyFunction_GET_DEFAULTS(function)
        cdef Py_ssize_t i, first = self.positional - (len(<tuple>defaults) if defaults else 0)
        for i in range(len(self.parameters)):
            if slots[i] == 0:
                if i < self.positional:
                    default = (<tuple>defaults)[i - first] if i >= first else self
                else:
                    named = (<object>function).__kwdefaults__ or {}
                    default = named.get(self.parameters[i], self)
                if default is self:
                    return False
                slots[i] = retain(peek(<PyObject*>default))
        return True


@cython.final
cdef class Linkage:
    def __cinit__(self, find, dispatch=None, latest=None):
        self.find, self.found, self.dispatch, self.latest = find, {}, dispatch, latest
        self.stand_ins = {}

    cdef int look_up(self, PyObject* function, size_t place) except -1:
        cdef PyObject* code = PyFunction_GET_CODE(function)
        cdef tuple pair = self.found.get(<size_t>code)
        if pair is None:
            routine = self.find(<object>function)
            pair = self.found.setdefault(<size_t>code, (<object>code, routine))
        self.codes[place], self.routines[place] = code, items_of(<PyObject*>pair)[1]
        return 0


cdef Value call_back(PyObject* function, Value argument) except 0:
    cdef PyObject* plain = <PyObject*>running.routines
    cdef Activation* frame = (<Linkage>plain).activate(function, &argument, 1, <PyObject*>None)
    if frame != NULL:
        return run_to_end(frame)
    return result_of(PyObject_CallOneArg(<object>function, box(argument)))


cdef void clear_slots(Value* slots, Py_ssize_t count) noexcept:
    cdef Py_ssize_t i
    for i in range(count):
        unbind(slots + i)


cdef void dispose(Activation* frame) noexcept:
    if frame.child != NULL:
        dispose(frame.child)
    Py_CLEAR(frame.iterator)
    retire(frame)


cdef void unpark_but(Value result, Py_ssize_t parked) noexcept:
    retain(result)
    unpark(parked)
    if kind_of(result) == OBJECT:  # there is room for it, since more have just left
        parking.objects[parked], parking.size = pointer(result), parked + 1


cdef Value handle_error(Activation* frame) noexcept:
    cdef Value error, result = 0
    cdef Py_ssize_t parked = parking.size
    while result == 0:
        error = recover(frame, parked)
        if error == 0:
            handling(frame, 0)
            break
        result = (<UncheckedStep>frame.step)(frame, error)
    return result


cdef Value recover(Activation* frame, Py_ssize_t parked) noexcept:
    # Puts the user's line in the pending exception's traceback. If a handler covers that line,
    # moves there and returns the exception.
    global raised_at
    routine = <Routine>frame.routine
    cdef Py_ssize_t place = raised_at - routine.first_line
    raised_at, frame.state = 0, RETURNED
    error = take_exception()
    unpark(parked)  # a step that starts at a handler leaves alone what it finds parked
    try:
        if not 0 <= place < len(routine.origins):
            raise SystemError("this version of Cython does not tell the line of an exception")
        origin = <tuple>routine.origins[place]
        line, handler, in_generator = <int>origin[0], <int>origin[1], origin[2] is True
        show_line(routine, error, line)
        if PyErr_GivenExceptionMatches(error, StopIteration):
            if in_generator or (routine.waits and handler == RETURNED):
                cause, error = error, RuntimeError("generator raised StopIteration")
                error.__cause__ = error.__context__ = cause
                show_line(routine, error, line if in_generator else 0)
        frame.state = handler
        if frame.state != RETURNED:
            return park(error)
    except BaseException as interruption:
        frame.state, error = RETURNED, interruption
    set_pending(error)
    return 0


cdef inline bint is_cython(str filename) except -1:
    return filename.endswith(".pyx") or filename.endswith(".pxd")


cdef int show_line(Routine routine, object error, int line) except -1:
    # In place of the engine's frames, unless it is 0 or a fragment's frame has it already.
    cdef Traceback* entry = <Traceback*>PyException_GetTraceback(error)
    Py_XDECREF(<PyObject*>entry)  # the error keeps it
    while entry != NULL and <PyObject*>entry != <PyObject*>None:
        code = PyFrame_GetCode(entry.tb_frame)
        if not is_cython(<str>(<Code*><PyObject*>code).co_filename):
            line = 0 if any([code is each for each in routine.fragments]) else line
            break
        entry = entry.tb_next
    rest = None if entry == NULL else <object><PyObject*>entry
    if line:
        routine.shown = routine.unit.frame if routine.shown is None else routine.shown
        rest = new_traceback(rest, routine.shown, line)
    return PyException_SetTraceback(error, rest)


cdef inline object new_traceback(object rest, object frame, int line):
    # Calling the class would be a fifth of the cost of an exception.
    made = new_object(traceback_type)
    cdef Traceback* entry = <Traceback*><PyObject*>made
    entry.tb_next = NULL if rest is None else <Traceback*>Py_NewRef(rest)
    entry.tb_frame, entry.tb_lasti, entry.tb_lineno = <PyFrameObject*>Py_NewRef(frame), -1, line
    return made


cdef Value throw(Value error, Value cause) except 0:
    if not isinstance(box(error), BaseException):
        if kind_of(error) != OBJECT or not PyExceptionClass_Check(pointer(error)):
            raise TypeError("exceptions must derive from BaseException")
    if cause:
        raise box(error) from box(cause)
    raise box(error)


cdef void set_pending(object error) noexcept:
    PyErr_Restore(Py_NewRef(type(error)), Py_NewRef(error), PyException_GetTraceback(error))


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
            return result_of(Py_NewRef(value))
        if not is_ready(reference(yielded)):
            frame.iterator = Py_NewRef(iterator)
            return keep_alive(reference(yielded))
