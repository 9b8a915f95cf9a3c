# cython: binding=True, boundscheck=True, wraparound=True
"""Operations on a list in any form, which also decide when to pack it. See `_lines.pxd`."""

from cpython.object cimport Py_EQ, PyObject_RichCompareBool

from ._line_forms cimport (
    ABSENT,
    BACKLOG,
    DECLINED,
    HOLDERS,
    RANKING,
    REMOVED,
    ROLL,
    UNKNOWN,
    Form,
    Line,
    index_by_identity,
    pack,
)
from ._record cimport ITEMS, Record, load, look_up, slot_of
from ._sorted_queue cimport is_stock_queue, key_of

cdef enum:
    # About what packing and unpacking cost, in passes that read only the list. A record's lists
    # share the count, so it is prime: no cycle of operations always completes it on the same one.
    PACKING_COST = 1021
    VISITING_COST = 16  # of a pass that reads each member too


cdef int note_pass(object owner, Name name, Form form) except -1:
    # An operation went through the list, which `form` would have spared it.
    if slot_of(owner, name) == NULL or length_of(owner, name) < LONG:
        return 0
    cdef Record* record = <Record*>owner
    record.plain_operations += 1 if form == RANKING else VISITING_COST
    if record.plain_operations < PACKING_COST:
        return 0
    record.plain_operations -= PACKING_COST
    plain_line(owner, name)
    return pack(owner, name, form)


cdef object plain_line(object owner, Name name):
    line = load(owner, name)
    return look_up(owner, name) if isinstance(line, Line) else line


cdef Py_ssize_t any_length(object owner, Name name) except -1:
    line = load(owner, name)
    return (<Line>line).size if isinstance(line, Line) else len(line)


cdef object any_member_at(object owner, Name name, Py_ssize_t index):
    line = load(owner, name)
    if type(line) is list:
        return (<list>line)[index]
    if isinstance(line, Line):
        member = (<Line>line).at(index)
        return plain_line(owner, name)[index] if member is DECLINED else member
    return line[index]


cdef int any_append(object owner, Name name, object member) except -1:
    cdef bint sorts
    line = load(owner, name)
    if type(line) is list:
        (<list>line).append(member)
    elif not (isinstance(line, Line) and (<Line>line).append(member)):
        line = plain_line(owner, name)
        line.append(member)
        sorts = isinstance(line, list) and PyList_GET_SIZE(line) >= LONG and is_stock_queue(line)
        del line
        if sorts:
            note_pass(owner, name, RANKING)
    return 0


cdef object any_pop(object owner, Name name, Py_ssize_t index):
    pack(owner, name, BACKLOG)
    line = load(owner, name)
    if type(line) is list:
        return (<list>line).pop(index)
    member = (<Line>line).pop(index) if isinstance(line, Line) else DECLINED
    return plain_line(owner, name).pop(index) if member is DECLINED else member


cdef int remove_member(object owner, Name name, object member, bint required) except -1:
    # Removes the first equal member. Its absence is a ValueError if it is `required`.
    cdef Py_ssize_t index = UNKNOWN
    cdef bint was_indexed = False
    pack(owner, name, BACKLOG)
    line = load(owner, name)
    if isinstance(line, Line):
        was_indexed = (<Line>line).is_indexed
        index = (<Line>line).search(member)
    elif type(line) is list or is_stock_queue(line):
        index = index_by_identity(line, 0, member)
    cdef bint is_backlog = isinstance(line, Line) and not was_indexed
    del line
    if index == REMOVED:
        return 0
    if index == UNKNOWN and is_backlog:
        index = index_by_equality(owner, name, member)
    if index >= 0:
        pop_member(owner, name, index)
    elif required or index == UNKNOWN:
        remove_equal(plain_line(owner, name), member, required)
    # A store's filters go through its items by position, which a roll cannot do.
    if not (0 <= index < LONG or was_indexed or name == ITEMS):
        note_pass(owner, name, ROLL)
    return 0


cdef Py_ssize_t index_by_equality(object owner, Name name, object member) except -2:
    # By position, since `==` can do anything.
    cdef Py_ssize_t index = 0
    while index < length_of(owner, name):
        if PyObject_RichCompareBool(member_at(owner, name, index), member, Py_EQ):
            return index
        index += 1
    return ABSENT


cdef int remove_equal(object line, object member, bint required) except -1:
    try:
        line.remove(member)
    except ValueError:
        if required:
            raise
    return 0


cdef object greatest_member(object owner, Name name):
    # The first request with the greatest key.
    line = load(owner, name)
    member = (<Line>line).greatest() if isinstance(line, Line) else DECLINED
    del line
    if member is DECLINED:
        member = max(plain_line(owner, name), key=key_of)
        note_pass(owner, name, HOLDERS)
    return member
