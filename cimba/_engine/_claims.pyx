"""What the calls that stand in several lines have in common."""

from cpython.ref cimport PyObject
from libc.math cimport NAN

from cimba._heap cimport heap_move, priority_at
from cimba._engine._lines cimport count_from, line_free


cdef class Claimant(Host):
    def __cinit__(self):
        self.claims = []

    def __dealloc__(self):
        line_free(&self.line)

    cdef int serve_claim(self, Host host, Request claim) except -1:
        return self.call()

    cdef int accept(self, Host host, object item) except -1:
        raise NotImplementedError

    cdef int serve_hosts(self) except -1:
        raise NotImplementedError

    cdef int add_claim(self, Host host, Line* line, int64_t amount) except -1:
        cdef Request claim = Request.__new__(Request)
        # The same rank in every line, so that two such calls agree on which of them is first.
        rank = self.trial.current.request.place.rank
        host.join(<PyObject*>claim, line, <PyObject*>self.trial.current, rank)
        if self.claims and not self.takes_all:  # until it is served, it counts in the first line
            count_from(claim, NAN)
        claim.amount, claim.item = amount, self
        self.claims.append(claim)
        return 0

    cdef int leave_lines(self, object choice) except -1:
        cdef Request claim
        claims, self.claims = self.claims, []
        for claim in claims:
            if claim.facility is choice:  # it counts where it is served
                since = (<Request>claims[0]).since
                count_from(claims[0], NAN)
                count_from(claim, since)
        for claim in claims:
            host = <Host>claim.facility
            host.leave(<PyObject*>claim, choice is True or choice is host)
        return self.serve_hosts()

    cdef int rerank_request(self, Request request) except -1:
        cdef Request claim
        for claim in self.claims:
            heap_move(&claim.line.waiting, &claim.place, 0, priority_at(&request.place))
        return self.serve_hosts()

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        return self.leave_lines(None)
