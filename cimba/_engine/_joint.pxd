# Waiting in several pools' lines at once.

cimport cython
from libc.stdint cimport int64_t

from cimba._engine._claims cimport Claimant
from cimba._core cimport Facility
from cimba._heap cimport Heap, Node
from cimba._engine._holdings cimport Units


cdef class Joint


@cython.final
cdef class Party(Facility):
    # The calls of acquire_all() that ask for the same units, and let others pass. The first of
    # them stands in a pool's line only while it lacks nothing at the other pools. The rest could
    # not go before it, so their claims all stay aside, and a long line costs no time.
    # It is in the `parties` of each of its pools for as long as it has members.
    cdef tuple key  # (pool, amount) pairs
    cdef Heap members  # of Joint.place; each node borrows its Joint
    cdef Joint leader  # the one whose claims may be in line; or None

    cdef int remove(self, Joint joint) except -1


@cython.final
cdef class Joint(Claimant):
    cdef dict amounts  # by pool, in the user's order
    cdef Party party  # None unless it waits and lets others pass
    cdef Node place  # in that

    cdef object choice(self)  # what it can take now: a pool, True for all, or None
    cdef bint can_take(self, Units units, int64_t amount) except -1  # before it is in line
    cdef int join_party(self) except -1
    cdef bint place_claims(self, bint is_leader) except -1  # returns whether any has moved
    cdef int take(self, object choice) except -1
    cdef object result_for(self, object choice)
