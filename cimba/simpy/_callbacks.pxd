# An event's callbacks. Up to two of our own methods are noted in the event itself, and become
# a list of bound methods only if Python code asks for `callbacks`: see Record.compact.

from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from ._capi cimport Py_CLEAR, keep
from ._record cimport CALLBACKS, Name, Record, assign, look_up, slot_of, stock_method


cdef inline bint is_compact(object event) noexcept:
    return slot_of(event, CALLBACKS) != NULL and (<Record*>event).compact


cdef inline int reset_callbacks(object event) except -1:
    cdef PyObject** slot = slot_of(event, CALLBACKS)
    if slot == NULL or slot[0] != NULL:
        return assign(event, CALLBACKS, [])
    (<Record*>event).compact = True
    return 0


cdef inline object callbacks_of(object event):
    cdef PyObject** slot = slot_of(event, CALLBACKS)
    if slot == NULL or slot[0] == NULL or (<Record*>event).compact:
        return look_up(event, CALLBACKS)
    return <object>slot[0]


cdef inline bint is_processed(object event) except -1:
    return not is_compact(event) and callbacks_of(event) is None


cdef inline int listen(object event, object receiver, Name method) except -1:
    cdef Record* record = <Record*>event
    cdef uint8_t native = stock_method(receiver, method)
    cdef int position
    if native and is_compact(event) and not record.listeners[1]:
        position = record.listeners[0] != 0
        record.listeners[position] = native
        record.slots[position] = keep(receiver)
    else:
        callbacks_of(event).append(look_up(receiver, method))
    return 0


cdef inline bint drop_compact_listener(object event, object receiver, uint8_t native) noexcept:
    # `event` must be compact. The caller's reference keeps `receiver` alive.
    cdef Record* record = <Record*>event
    cdef PyObject* dropped
    if record.listeners[0] == native and record.slots[0] == <PyObject*>receiver:
        dropped = record.slots[0]
        record.listeners[0], record.slots[0] = record.listeners[1], record.slots[1]
    elif record.listeners[1] == native and record.slots[1] == <PyObject*>receiver:
        dropped = record.slots[1]
    else:
        return False
    record.listeners[1], record.slots[1] = 0, NULL
    Py_CLEAR(dropped)
    return True
