"""An index of items, or of those who wait for them, by value."""

cimport cython
from cpython.object cimport PyTypeObject

from cimba._core cimport Handle
from cimba._heap cimport priority_at
from cimba._engine._lines cimport requests_in
from cimba._engine._priorities cimport sort_key

from enum import Enum
from heapq import heappop, heappush

import numpy as np


cdef frozenset PLAIN = frozenset([int, float, bool, str, bytes, np.int64, np.int32, np.float64])
lasting_hashes = {Enum.__hash__}  # the methods that never change their answer; others add theirs


cdef inline bint compares_as(object cls, type base) noexcept:
    cdef PyTypeObject* mine = <PyTypeObject*>cls
    cdef PyTypeObject* other = <PyTypeObject*>base
    return mine.tp_richcompare == other.tp_richcompare and mine.tp_hash == other.tp_hash


cdef bint is_key(object value) except -1:
    cls = type(value)
    if cls in PLAIN or compares_as(cls, object) or isinstance(value, Handle):
        return True
    if compares_as(cls, tuple):
        return all([type(each) is not cls and is_key(each) for each in value])
    return cls.__eq__ is object.__eq__ and cls.__hash__ in lasting_hashes


cdef Index new_index(Py_ssize_t members):
    cdef Index index = Index.__new__(Index)
    index.heaps, index.room = {}, 3 * members + 64
    return index


@cython.final
cdef class Index:
    cdef bint add(self, object value, tuple entry) except -1:
        if is_key(value):
            heappush(self.heaps.setdefault(value, []), entry)
        else:
            self.is_partial = True
        self.room -= 1
        return self.room > 0

    cdef tuple first(self, object key):
        heap = self.heaps.get(key)
        return heap[0] if heap else None

    cdef int drop_first(self, object key) except -1:
        heappop(self.heaps[key])
        return 0


cdef Wishes wishes_in(Line* line):
    cdef Wishes wishes = Wishes.__new__(Wishes)
    wishes.line, wishes.index = line, new_index(line.waiting.size)
    wishes.hopeful, wishes.current = [], {}
    for request in requests_in(line):
        wishes.add(request)
    for item in wishes.index.heaps:
        wishes.offer(item)
    return wishes


@cython.final
cdef class Wishes:
    cdef bint add(self, Request request) except -1:
        self.index.is_partial |= request.flag  # a predicate may want anything
        wish = sort_key(priority_at(&request.place)), request.place.rank, request, request.item
        return self.index.add(request.item, wish)

    cdef tuple first_for(self, object item):
        cdef Request request
        while (wish := self.index.first(item)) is not None:
            request = wish[2]
            if request.line == self.line and request.place.rank == wish[1]:
                return wish
            self.index.drop_first(item)
        return None

    cdef int offer(self, object item) except -1:
        self.index.is_partial |= not is_key(item)
        wish = None if self.index.is_partial else self.first_for(item)
        if wish is not None and self.current.get(item) is not wish:
            self.current[item] = wish
            heappush(self.hopeful, wish)
        return 0

    cdef Request first_hopeful(self):
        while self.hopeful:
            wish = self.hopeful[0]
            if self.current.get(wish[3]) is not wish:
                heappop(self.hopeful)
            elif self.first_for(wish[3]) is wish:
                return wish[2]
            else:
                self.disappoint()
                self.offer(wish[3])
        return None

    cdef int disappoint(self) except -1:
        del self.current[heappop(self.hopeful)[3]]
        return 0
