"""Finds out whether a process reads a signal, and remembers those that it has not read."""

cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from libc.math cimport isnan

from cimba._engine._cpython cimport (
    PyEval_GetFrame, PyFrame_GetCode, PyFrame_GetLasti, PyFrameObject, PyGen_CheckExact,
    Py_NewRef,
)
from cimba._engine._generators cimport frame_of
from cimba._engine._hints cimport likely, unlikely

from importlib import import_module

from cimba._engine import _mistakes


cdef enum:
    SLOTS = 256

cdef struct KeptAnswer:  # it owns its objects, which are NULL at first
    PyObject* question
    PyObject* code
    int offset
    PyObject* found

# Hashing a code object would cost more than the wait, so answers are kept by its address.
cdef KeptAnswer[SLOTS] answers
cdef tuple AFTER_WAIT = ("cimba._engine._fates", "after_wait")
cdef tuple AFTER_REFUSAL = ("cimba._engine._fates", "after_refusal")
cdef tuple AFTER_RETURN = ("cimba._engine._fates", "after_return")
cdef tuple BLOCK_AT = ("cimba._engine._blocks", "block_at")
# The generators of `_dispatcher.pyx` that only hand a verb's signal to a body without `yield`.
cdef tuple RELAYS = ("pass_on", "wait_from")


cdef inline tuple answer(tuple question, object code, int offset):
    cdef size_t slot = ((<size_t><PyObject*>code >> 4) * 31 + <size_t>(offset >> 1)) % SLOTS
    cdef KeptAnswer* known = &answers[slot]
    if likely(known.code == <PyObject*>code and known.offset == offset):
        if likely(known.question == <PyObject*>question):
            return <tuple>known.found
    return work_out(known, question, code, offset)


cdef tuple work_out(KeptAnswer* known, tuple question, object code, int offset):
    module, name = question  # most models never need these modules
    found = getattr(import_module(module), name)(code, offset)
    cdef KeptAnswer old = known[0]
    known[0] = KeptAnswer(Py_NewRef(question), Py_NewRef(code), offset, Py_NewRef(found))
    Py_XDECREF(old.question)
    Py_XDECREF(old.code)
    Py_XDECREF(old.found)
    return <tuple>found


cdef inline tuple answer_for(tuple question, PyFrameObject* frame):
    if unlikely(frame == NULL):
        return None
    return answer(question, PyFrame_GetCode(frame), PyFrame_GetLasti(frame))


cdef tuple discarded_in(object generator, tuple if_returned):
    while PyGen_CheckExact(generator):
        frame = frame_of(generator)
        if unlikely(frame is None):
            return None
        fate, waits_in_helper = answer_for(AFTER_WAIT, <PyFrameObject*><PyObject*>frame)
        if fate is not True:
            if_returned = <tuple>fate
        if waits_in_helper is False:
            return if_returned
        generator = generator.gi_yieldfrom
    return if_returned if getattr(generator, "__qualname__", None) in RELAYS else None


cdef tuple refusal_here():
    cdef PyFrameObject* innermost = PyEval_GetFrame()
    found = answer_for(AFTER_REFUSAL, innermost)
    if found is None:
        return None
    fate, in_generator = found
    frame = <object><PyObject*>innermost
    while fate is True:
        from_generator, frame = in_generator, frame.f_back
        caller = NULL if frame is None else <PyFrameObject*><PyObject*>frame
        found = answer_for(AFTER_RETURN, caller)
        if found is None:
            return (True,) if from_generator else None
        fate, in_generator, is_delegated = found
        if is_delegated is not from_generator:  # something that we cannot see stands between them
            return (None,)
    return (fate,)


cdef tuple block_at(object code, int line):
    if code is None:
        return answer_for(BLOCK_AT, PyEval_GetFrame())
    return answer(BLOCK_AT, code, -line)


cdef tuple variables_at(object body, object code):
    if code is not None:
        return body.variables(code) if hasattr(body, "variables") else ({}, {})
    frame = <object><PyObject*>PyEval_GetFrame()
    return frame.f_locals, frame.f_globals


cdef object idle_block(tuple found, object entity, object body, object code):
    block, sound = found
    if entity.name in <set>sound or block.may_acquire(entity, *variables_at(body, code)):
        return None
    return _mistakes.block_without_acquire(entity.name, block.place)


cdef object lapsed_block(
    object entity, str process, dict lapses, double now, object stopped_body, object code, int line
):
    cdef Lapse lapse = lapses[entity]
    if lapse.harmless_at == now:
        del lapses[entity]
        return None
    if stopped_body is not None:  # it might have been about to ask
        found = block_at(code, line)
        if found is None or found[0].may_ask(entity, *variables_at(stopped_body, code)):
            return None
    return lapse.error(process, entity)


cdef object lapsed_end(str process, dict lapses, double now):
    for entity, lapse in lapses.items():
        if (<Lapse>lapse).harmless_at != now:
            return (<Lapse>lapse).error(process, entity)
    return None


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Lapse:
    cdef object error(self, str process, object entity):
        return _mistakes.unread_signal(process, entity.name, self.place, self.signal, self.is_loss)


cdef Lapse new_lapse(tuple place, int64_t signal, bint is_loss, double harmless_at):
    cdef Lapse lapse = Lapse.__new__(Lapse)
    lapse.place, lapse.signal = place, signal
    lapse.is_loss, lapse.harmless_at = is_loss, harmless_at
    return lapse


cdef int add_lapse(dict lapses, object entity, Lapse lapse) except -1:
    first = <Lapse>lapses.setdefault(entity, lapse)
    if isnan(lapse.harmless_at) and not isnan(first.harmless_at):
        lapses[entity] = lapse
    return 0


cdef int forget_lapse(dict lapses, object entity) except -1:
    # One signal may concern several entities, and asking any of them shows that it came.
    lapse = lapses.pop(entity, None)
    if lapse is not None and lapses:
        for other in [each for each, noted in lapses.items() if noted is lapse]:
            del lapses[other]
    return 0
