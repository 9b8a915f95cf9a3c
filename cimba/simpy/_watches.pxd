# A Watch does not keep its resource alive, and knows a request by its address.

from cpython.ref cimport PyObject

from cimba._log.scribe cimport Scribe
from cimba._log.stations cimport Station


cdef class Watch(Station):
    cdef object resource  # a weak reference
    cdef bint is_stock  # its class is one of ours, so a grant does what is written for it
    cdef int put_wait  # the action with which a put joins its line
    cdef Py_ssize_t requests  # to acquire or to get, so far

    cdef int settle(self) except -1
    cdef int settle_contents(self, resource) except -1
    cdef int queue(self, key, bint is_put) except -1  # once the request has been made
    cdef int grant(self, resource, request, bint is_put, value) except -1


cdef Watch watch_for(resource, Scribe scribe)


cdef inline object address(thing):
    return <size_t><PyObject*>thing
