"""Acquiring from several pools in one call: all of them, or any one."""

cimport cython
from cpython.ref cimport PyObject

from cimba._arguments cimport as_amount, as_timeout
from cimba._core cimport (
    ACQUIRE_ALL, ACQUIRE_ANY, SUCCEEDED, TIMEOUT, WAITING, Process, Trial, Verb, active, outcome,
)
from cimba._heap cimport heap_move, heap_top
from cimba._lines cimport head_of, line_free
from cimba._pools cimport frees_a_holder
from cimba._values cimport Value, reference, retain

from collections.abc import Mapping, Set

from cimba._errors import SimulationError


cdef inline bint is_chosen(object units, object choice) noexcept:
    return choice is True or choice is units


@cython.final
cdef class Joint(Host):
    def __dealloc__(self):
        line_free(&self.line)

    cdef bint can_take(self, Units units, int64_t amount, Request claim) noexcept:
        if claim is None:
            return self.outranks(&units.waiters) and amount <= units.reach(True)
        return heap_top(&units.waiters.waiting) == &claim.place and amount <= units.reach(True)

    cdef object choice(self):
        cdef Py_ssize_t index = 0
        for units, amount in self.amounts.items():
            claim = self.claims[index] if self.claims else None
            if self.can_take(units, amount, claim) != self.takes_all:
                return None if self.takes_all else units
            index += 1
        return True if self.takes_all else None

    cdef int take(self, object choice) except -1:
        for units, amount in self.amounts.items():
            if is_chosen(units, choice):
                (<Units>units).gather(amount, False, True)
        return 0

    cdef int leave_lines(self, object choice) except -1:
        claims, self.claims = self.claims, []
        for claim in claims:
            pool = <Units>(<Request>claim).facility
            pool.leave(<PyObject*>claim, is_chosen(pool, choice))
        for units in self.amounts:
            (<Units>units).serve()
        return 0

    cdef object result_for(self, object choice):
        return SUCCEEDED if self.takes_all else (SUCCEEDED, choice)

    cdef int serve(self) except -1:
        cdef PyObject* process = head_of(&self.line)
        cdef Request claim
        if process == NULL or not self.claims:
            return 0
        cdef int64_t priority = (<Process>process).priority
        if (<Request>self.claims[0]).place.priority != priority:
            for claim in self.claims:
                heap_move(&claim.line.waiting, &claim.place, 0, priority)
            for units in self.amounts:
                (<Units>units).serve()
        return self.call_next(&self.line, NULL if self.choice() is None else process)

    cdef Value take_turn(self) except 0:
        choice = self.choice()
        result = WAITING
        if choice is not None:  # else it has been overtaken in one of the lines
            self.take(choice)
            self.leave(<PyObject*>self.trial.current.request, True)
            self.leave_lines(choice)
            result = self.result_for(choice)
        return retain(reference(<PyObject*>result))

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        for units in self.amounts:
            (<Units>units).frees_holders |= frees_a_holder(request, expired)
        return self.leave_lines(None)


cdef dict amounts_in(object wanted, Verb verb):
    cdef dict amounts = {}
    cdef bint is_listed = type(wanted) is list or type(wanted) is tuple  # quicker than an ABC
    if not is_listed and type(wanted) is not dict:
        if isinstance(wanted, Set):
            raise TypeError("give the entities in a list or a dict, whose order is always the same")
        is_listed = not isinstance(wanted, Mapping)
    for units in wanted:
        if not isinstance(units, Units):
            raise TypeError(f"only a Resource or a Pool can be acquired, not {units!r}")
        if is_listed:
            amounts[units] = amounts.get(units, 0) + 1 if verb == ACQUIRE_ALL else 1
        else:
            amounts[units] = as_amount(wanted[units], "amount")
    for units, amount in amounts.items():
        (<Units>units).check_request(amount)
        if verb == ACQUIRE_ALL and (<Units>units).waiters.lifo:
            raise SimulationError(f"{units.name} is LIFO, so acquire_all() could deadlock there")
    cdef bint has_zero = 0 in amounts.values()
    if verb == ACQUIRE_ANY and (has_zero or not amounts):
        raise ValueError("acquire_any() needs at least one entity, and amounts above zero")
    return {units: amount for units, amount in amounts.items() if amount} if has_zero else amounts


cdef object acquire(Verb verb, object wanted, double timeout):
    cdef Joint joint = Joint.__new__(Joint)
    cdef Trial trial = active()
    cdef Units units
    cdef Request claim
    joint.trial, joint.takes_all, joint.claims = trial, verb == ACQUIRE_ALL, []
    joint.amounts = amounts_in(wanted, verb)
    trial.check_caller()
    choice = joint.choice()
    if choice is not None or timeout == 0:
        joint.take(choice)
        for units in joint.amounts:
            units.serve()
            if choice is None:
                units.refuse_at_once(&units.waiters)
            elif is_chosen(units, choice):
                units.serve_at_once(&units.waiters)
        result = outcome(verb, TIMEOUT, True) if choice is None else joint.result_for(choice)
        return trial.done(result)
    joint.enqueue(&joint.line, verb, timeout)
    # The same rank in every line, so that two such calls agree on which of them is first.
    rank = trial.current.request.place.rank
    for units, amount in joint.amounts.items():
        claim = Request.__new__(Request)
        units.join(<PyObject*>claim, &units.waiters, <PyObject*>trial.current, rank)
        claim.amount, claim.item = amount, joint
        joint.claims.append(claim)
    for units in joint.amounts:
        units.serve()
    return WAITING


def acquire_all(amounts, *, timeout=None):
    """Wait to take all of `{entity: amount}` at one instant, or one of each in a list.

    Gives a signal. The caller keeps its place in every line, and holds none of it meanwhile.
    """
    return acquire(ACQUIRE_ALL, amounts, as_timeout(timeout))


def acquire_any(entities, *, timeout=None):
    """Wait for one unit of any entity in a list, or for any one of `{entity: amount}`.

    Gives (signal, entity). If several could serve, the earliest in the list does.
    """
    return acquire(ACQUIRE_ANY, entities, as_timeout(timeout))
