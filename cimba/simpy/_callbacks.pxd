# An event's callbacks. Up to two of our own methods are noted in the event itself, and become
# a list of bound methods only if Python code asks for `callbacks`: see Record.compact.

from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from ._capi cimport Py_CLEAR, keep
from ._lines cimport append_member, length_of, remove_member
from ._record cimport (
    CALLBACKS,
    Name,
    Record,
    assign,
    expand_callbacks,
    load,
    look_up,
    slot_of,
    stock_method,
)


cdef inline bint is_compact(object event) noexcept:
    return slot_of(event, CALLBACKS) != NULL and (<Record*>event).compact


cdef inline int reset_callbacks(object event) except -1:
    cdef PyObject** slot = slot_of(event, CALLBACKS)
    if slot == NULL or slot[0] != NULL:
        return assign(event, CALLBACKS, [])
    (<Record*>event).compact = True
    return 0


cdef inline object listed(object event):
    # The event, made fit for the functions of `_lines.pxd`.
    if is_compact(event):
        expand_callbacks(<Record*>event)
    return event


cdef inline bint is_processed(object event) except -1:
    return not is_compact(event) and load(event, CALLBACKS) is None


cdef inline int listen(object event, object receiver, Name method) except -1:
    cdef Record* record = <Record*>event
    cdef uint8_t native = stock_method(receiver, method)
    cdef int position
    if native and is_compact(event) and not record.listeners[1]:
        position = record.listeners[0] != 0
        record.listeners[position] = native
        record.slots[position] = keep(receiver)
    else:
        append_member(listed(event), CALLBACKS, look_up(receiver, method))
    return 0


cdef inline int stop_listening(object event, object receiver, Name method, bint required) except -1:
    # Not to be listening is an error if it is `required`.
    cdef uint8_t native = stock_method(receiver, method)
    if native and is_compact(event):
        if drop_compact_listener(event, receiver, native) or not required:
            return 0
    if required or (not is_processed(event) and length_of(listed(event), CALLBACKS)):
        remove_member(listed(event), CALLBACKS, look_up(receiver, method), required)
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
