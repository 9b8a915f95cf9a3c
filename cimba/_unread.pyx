"""Finds out whether a process reads a signal, and remembers those that it has not read."""

from cpython.object cimport PyObject

from cimba._cpython cimport (
    PyEval_GetFrame, PyFrame_GetCode, PyFrame_GetLasti, PyFrameObject, PyGen_CheckExact,
)
from cimba._generators cimport frame_of

from importlib import import_module


cdef enum:
    SLOTS = 256

# Hashing a code object would cost more than the wait, so answers are kept by its address.
cdef list answers = [None] * SLOTS
cdef int[SLOTS] offsets
cdef tuple AFTER_WAIT = ("cimba._fates", "after_wait")
cdef tuple AFTER_REFUSAL = ("cimba._fates", "after_refusal")
cdef tuple LACKING_ACQUIRE = ("cimba._blocks", "lacking_acquire")
# The generators of `_model/_calls.pyx` that only hand a verb's signal to a body without `yield`.
cdef tuple RELAYS = ("pass_on", "wait_from")


cdef tuple answer(tuple question, object code, int offset):
    cdef size_t slot = ((<size_t><PyObject*>code >> 4) * 31 + <size_t>(offset >> 1)) % SLOTS
    known = <tuple>answers[slot]
    if known is None or known[0] is not code or known[1] is not question or offsets[slot] != offset:
        module, name = question  # most models never need these modules
        known = code, question, getattr(import_module(module), name)(code, offset)
        answers[slot], offsets[slot] = known, offset
    return <tuple>known[2]


cdef inline tuple answer_for(tuple question, PyFrameObject* frame):
    if frame == NULL:
        return None
    return answer(question, PyFrame_GetCode(frame), PyFrame_GetLasti(frame))


cdef tuple discarded_in(object generator, tuple if_returned):
    while PyGen_CheckExact(generator):
        frame = frame_of(generator)
        if frame is None:
            return None
        found = answer_for(AFTER_WAIT, <PyFrameObject*><PyObject*>frame)
        if found[0] is not True:
            if_returned = <tuple>found[0]
        if found[1] is False:
            return if_returned
        generator = generator.gi_yieldfrom
    return if_returned if getattr(generator, "__qualname__", None) in RELAYS else None


cdef tuple refusal_here():
    return answer_for(AFTER_REFUSAL, PyEval_GetFrame())


cdef tuple block_at(object code, int line):
    if code is None:
        return answer_for(LACKING_ACQUIRE, PyEval_GetFrame())
    return answer(LACKING_ACQUIRE, code, -line)


cdef dict with_lapse(dict lapses, tuple entities, tuple place, int64_t signal, bint is_loss):
    lapse = place, signal, is_loss
    lapses = {} if lapses is None else lapses
    for entity in entities:
        lapses.setdefault(entity, lapse)
    return lapses or None


cdef dict without_lapse(dict lapses, object entity):
    # One signal may concern several entities, and asking any of them shows that it came.
    lapse = lapses.pop(entity, None)
    if lapse is not None and lapses:
        lapses = {each: other for each, other in lapses.items() if other is not lapse}
    return lapses or None
