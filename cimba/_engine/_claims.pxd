# Waiting in several entities' lines at once.

from libc.stdint cimport int64_t

from cimba._core cimport Line, Request, Terms
from cimba._engine._lines cimport Host, head_of


cdef class Claimant(Host):
    # The process waits in this private line, which gives it timeouts, turns and notices like any
    # other. Its places in the entities' lines are `claims`: requests whose item is this object.
    cdef Line line
    cdef list claims  # in the user's order; empty unless it waits
    cdef bint takes_all  # else it wants one of them, and counts in one line's waits
    cdef bint is_firm  # nobody may pass it, even where others overtake
    cdef Terms terms  # or None. It keeps alive the priority that the claims borrow

    cdef int serve_claim(self, Host host, Request claim) except -1  # which is next in line there
    cdef int accept(self, Host host, object item) except -1  # from a putter, at a capacity of 0
    cdef int add_claim(self, Host host, Line* line, int64_t amount) except -1  # it is in `line`
    cdef int leave_lines(self, object choice) except -1  # the host that served it, True, or None
    cdef int serve_hosts(self) except -1

    cdef inline int call(self) except -1:
        # A turn that comes to nothing is harmless.
        return self.call_next(&self.line, head_of(&self.line))
