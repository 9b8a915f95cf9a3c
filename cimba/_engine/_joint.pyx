"""Acquiring from several pools in one call: all of them, or any one."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject

from cimba._engine._arguments cimport as_amount, as_timeout
from cimba._core cimport (
    ACQUIRE_ALL, ACQUIRE_ANY, SUCCEEDED, TIMEOUT, WAITING, Line, Process, Request, Terms, Trial,
    Verb, active, outcome,
)
from cimba._heap cimport (
    heap_free, heap_insert, heap_move, heap_remove, heap_top, precedes, priority_at,
)
from cimba._engine._holdings cimport frees_a_holder
from cimba._engine._lines cimport NO_ITEM, Host, head_of, terms_of
from cimba._engine._values cimport Value, reference, retain

from collections.abc import Mapping, Set

from cimba._engine._errors import SimulationError


cdef inline bint is_chosen(object units, object choice) noexcept:
    return choice is True or choice is units


cdef inline bint can_claim(PyObject* claim) except -1:
    # As Joint.can_take(), for one that is in line.
    cdef PyObject* units = <PyObject*>(<Request>claim).facility
    cdef int64_t amount = (<Request>claim).amount
    if (<Units>units).rule is not None:
        return (<Units>units).rule.admits(amount, <Request>claim)
    if amount > (<Units>units).reach(True):
        return False
    cdef Node* head = heap_top(&(<Units>units).waiters.waiting)
    return head == NULL or not precedes(head, &(<Request>claim).place)


cdef int serve_all(dict pools) except -1:
    for units in pools:
        (<Units>units).serve()
    return 0


@cython.final
cdef class Party(Facility):
    def __dealloc__(self):
        heap_free(&self.members)

    cdef int serve(self) except -1:
        if self.members.size == 0:
            return 0
        cdef Joint former = self.leader, leader = <Joint>heap_top(&self.members).owner
        self.leader = leader
        cdef bint has_changed = former is not None and former is not leader
        if has_changed:
            former.place_claims(False)
        has_changed |= leader.place_claims(True)
        return serve_all(leader.amounts) if has_changed else 0

    cdef int remove(self, Joint joint) except -1:
        heap_remove(&self.members, &joint.place)
        joint.party = None
        if self.leader is joint:
            self.leader = None
        for units, _ in () if self.members.size else self.key:
            del (<Units>units).parties[self.key]
            (<Units>units).parties = (<Units>units).parties or None
        return 0


@cython.final
cdef class Joint(Claimant):
    cdef bint can_take(self, Units units, int64_t amount) except -1:
        if units.rule is not None:
            return units.rule.admits(amount, None)
        return self.outranks(&units.waiters) and amount <= units.reach(True)

    cdef tuple sought(self):
        return tuple(self.amounts)

    cdef int join_party(self) except -1:
        key = tuple([(each, amount) for each, amount in self.amounts.items()])
        cdef Units units = key[0][0]
        cdef Party party = None if units.parties is None else units.parties.get(key)
        if party is None:
            party = Party.__new__(Party)
            party.key = key
            for units in self.amounts:
                units.parties = units.parties or {}
                units.parties[key] = party
        cdef Node* place = &(<Request>self.claims[0]).place
        self.party, self.place.owner = party, <PyObject*>self
        self.place.priority, self.place.fine = place.priority, place.fine
        self.place.rank = place.rank
        return heap_insert(&party.members, &self.place)

    cdef bint place_claims(self, bint is_leader) except -1:
        cdef bint has_moved = False
        cdef PyObject* claim
        cdef PyObject* lacking = NULL
        cdef PyObject* units
        cdef Py_ssize_t index, shortages = 0
        cdef Line* line
        for index in range(len(self.claims)):
            claim = PyList_GET_ITEM(self.claims, index)
            if not (is_leader and can_claim(claim)):
                lacking, shortages = claim, shortages + 1
        for index in range(len(self.claims)):
            claim = PyList_GET_ITEM(self.claims, index)
            units = <PyObject*>(<Request>claim).facility
            stands_in_line = shortages == (claim == lacking)
            line = &(<Units>units).waiters if stands_in_line else &(<Units>units).aside
            if (<Request>claim).line != line:
                heap_remove(&(<Request>claim).line.waiting, &(<Request>claim).place)
                (<Request>claim).line = line
                heap_insert(&line.waiting, &(<Request>claim).place)
                has_moved = True
        self.call_next(&self.line, NULL if shortages else head_of(&self.line))
        return has_moved

    cdef object choice(self):
        for claim in self.claims:
            if can_claim(<PyObject*>claim) != self.takes_all:
                return None if self.takes_all else (<Request>claim).facility
        if not self.claims:
            for units, amount in self.amounts.items():
                if self.can_take(units, amount) != self.takes_all:
                    return None if self.takes_all else units
        return True if self.takes_all else None

    cdef int take(self, object choice) except -1:
        for units, amount in self.amounts.items():
            if is_chosen(units, choice):
                (<Units>units).gather(amount, False, True)
        return 0

    cdef int leave_lines(self, object choice) except -1:
        if self.party is not None:
            self.party.remove(self)
        return Claimant.leave_lines(self, choice)

    cdef int serve_hosts(self) except -1:
        return serve_all(self.amounts)

    cdef object result_for(self, object choice):
        return SUCCEEDED if self.takes_all else (SUCCEEDED, choice)

    cdef int serve_claim(self, Host host, Request claim) except -1:
        if self.party is None and can_claim(<PyObject*>claim):
            if not self.takes_all or (self.line.called == NULL and self.choice() is not None):
                self.call()
        return 0

    cdef int rerank_request(self, Request request) except -1:
        if self.party is not None:
            heap_move(&self.party.members, &self.place, 0, priority_at(&request.place))
        return Claimant.rerank_request(self, request)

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
            (<Units>units).lost_waiter |= frees_a_holder(request, expired)
        return self.leave_lines(None)


cdef dict amounts_in(object wanted, Verb verb, Terms terms):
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
        if (<Units>units).rule is not None:
            if verb == ACQUIRE_ALL and (<Units>units).rule.ranks_by_key():
                raise SimulationError(
                    f"{units.name} dispatches by a key, so acquire_all() could deadlock there. "
                    "Acquire it first, and then the rest"
                )
            (<Units>units).rule.check_terms(terms)
    cdef bint has_zero = 0 in amounts.values()
    if verb == ACQUIRE_ANY and (has_zero or not amounts):
        raise ValueError("acquire_any() needs at least one entity, and amounts above zero")
    return {units: amount for units, amount in amounts.items() if amount} if has_zero else amounts


cdef object acquire(Verb verb, object wanted, double timeout, bint reserves, priority, item):
    cdef Joint joint = Joint.__new__(Joint)
    joint.trial, joint.takes_all, joint.is_firm = active(), verb == ACQUIRE_ALL, reserves
    if priority is not None or item is not NO_ITEM:
        joint.terms = terms_of(priority, item, None, None)
    joint.amounts = amounts_in(wanted, verb, joint.terms)
    joint.trial.check_caller()
    cdef Process process = joint.trial.current
    if joint.terms is None or process is None:
        return begin(joint, verb, timeout)
    process.set_terms(joint.terms)
    try:
        return begin(joint, verb, timeout)
    finally:
        if not joint.claims:
            process.set_terms(None)


cdef object begin(Joint joint, Verb verb, double timeout):
    cdef Trial trial = joint.trial
    cdef Units units
    choice = joint.choice()
    if choice is not None or timeout == 0:
        joint.take(choice)
        for units in joint.amounts:
            units.serve()
            if is_chosen(units, choice):
                units.serve_at_once(&units.waiters)
            elif choice is None:
                units.refuse_at_once(&units.waiters)
                if not joint.takes_all:
                    break
        result = outcome(verb, TIMEOUT, True) if choice is None else joint.result_for(choice)
        return trial.done(result)
    joint.enqueue(&joint.line, verb, timeout)
    cdef bint yields = joint.takes_all and not joint.is_firm and len(joint.amounts) > 1
    for units, amount in joint.amounts.items():
        joint.add_claim(units, &units.aside if yields else &units.waiters, amount)
    if yields:
        joint.join_party()
    serve_all(joint.amounts)
    return WAITING


def acquire_all(amounts, *, timeout=None, reserve=False, priority=None):
    """Wait to take all of `{entity: amount}` at one instant, or one of each in a list.

    Gives a signal. The caller keeps its place in every line, and holds none of it meanwhile.
    Those behind it in a line pass it while it is short of another entity's units. With
    `reserve=True` nobody passes, so units stand idle for it, and it cannot be starved.
    `priority` is as in `Pool.acquire`.
    """
    return acquire(ACQUIRE_ALL, amounts, as_timeout(timeout), reserve, priority, NO_ITEM)


def acquire_any(entities, *, timeout=None, priority=None, item=NO_ITEM):
    """Wait for one unit of any entity in a list, or for any one of `{entity: amount}`.

    Gives (signal, entity). If several could serve, the earliest in the list does.
    The call counts once in `line.waits()`: in the line that serves it, and else in the first.
    `priority` and `item` are as in `Pool.acquire`.
    """
    return acquire(ACQUIRE_ANY, entities, as_timeout(timeout), False, priority, item)
