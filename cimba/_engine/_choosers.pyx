"""Chooses whom a pool serves next, and with which of its units."""

cimport cython
from cpython.ref cimport PyObject

from cimba._engine._claims cimport Claimant
from cimba._core cimport (
    CALENDAR_TAG, EVENT, FAILED, PREEMPT, SUCCESS, WAITS, Progress, Terms, Trial, Verb,
)
from cimba._engine._cpython cimport PyGen_CheckExact
from cimba._heap cimport Entry, handle_of, heap_in_order, precedes, priority_at, table_find
from cimba._engine._holdings cimport is_below
from cimba._engine._lines cimport NO_ITEM, head_of, request_at
from cimba._engine._priorities cimport Priority, compare_priorities
from cimba._engine._rosters cimport Roster, Unit, units_of
from cimba._engine._values cimport small_int

from cimba._engine import _mistakes
from cimba._engine._errors import SimulationError


cdef Chooser chooser_of(Units pool):
    cdef Chooser chooser = <Chooser>pool.rule
    if chooser is None:
        pool.trial.check_caller()
        chooser = Chooser.__new__(Chooser)
        chooser.pool, chooser.has_robbers = pool, pool.is_awaited()
        pool.call_next(&pool.waiters, NULL)
        pool.trim_gathered(0)
        pool.rule = chooser
        pool.serve()
    return chooser


cdef inline bint is_particular(Terms terms) noexcept:
    return terms is not None and (terms.where is not None or terms.units is not None)


cdef list objects_of(list units):
    return [(<Unit>each).object for each in units]


cdef object passing(object where, list units):
    # It leaves only those in the list.
    cdef Py_ssize_t kept = 0
    for unit in units:
        verdict = where((<Unit>unit).object)
        if PyGen_CheckExact(verdict):
            raise SimulationError(f"the function {verdict.__name__} must not yield")
        if verdict:
            units[kept], kept = unit, kept + 1
    if kept < len(units):
        del units[kept:]
    return units


@cython.final
cdef class Chooser(Rule):
    cdef int check_terms(self, Terms terms) except -1:
        if self.key is not None and (terms is None or terms.item is NO_ITEM and not terms.resumes):
            raise TypeError(
                f"{self.pool.name} dispatches by a key, so each request needs an item= to rank"
            )
        return 0

    cdef bint ranks_by_key(self) noexcept:
        return self.key is not None

    cdef list suitable(self, list units, Process process):
        cdef Terms terms = process.terms
        if terms.units is not None:
            return [each for each in units if each in terms.units]
        if terms.where is None:
            return units
        return self.pool.look(passing, terms.where, units, process)

    cdef list suitable_free(self, Process process, int64_t amount):
        cdef Roster roster = <Roster>self.pool.register
        cdef Terms terms = process.terms
        cdef list suited = self.suitable(roster.free_units(), process)
        if len(suited) < amount:
            terms.refused_at = roster.changes
        elif terms.refused_at:
            if sum([(<Unit>each).freed_at <= terms.refused_at for each in suited]) >= amount:
                self.pool.trial.abort(_mistakes.changed_verdict(self.pool.name, process.body, True))
        return suited

    cdef int audit(self, Request request) except -1:
        cdef Process process = <Process>request.place.owner
        if process.terms is not None and process.terms.refused_at:
            self.suitable_free(process, request.amount)
        return 0

    cdef bint fits(self, Process process, int64_t amount, bint robs, bint is_next) except -1:
        cdef Units pool = self.pool
        cdef Roster roster = <Roster>pool.register
        cdef Terms terms = process.terms
        cdef int64_t room = pool.reach(is_next), gain
        cdef list suited = None, victims = None, fit = None
        robs = robs and pool.can_rob(process.standing)
        self.is_able = False
        if pool.faults or (room < amount and not robs):
            return False
        if is_particular(terms) or (terms is not None and terms.key is not None):
            roster.extend()
            if terms.refused_at == roster.changes and not robs:
                return False
            suited = self.suitable_free(process, amount) if is_next else []
        cdef Node* node = heap_in_order(&pool.holdings) if robs else NULL
        cdef bint lacks_suited = suited is not None and len(suited) < amount
        while (room < amount or lacks_suited) and node != NULL and is_below(node, process.standing):
            gain = (<Entry*>node).value
            if roster is not None:
                fit = [each for each in units_of(<Entry*>node) if (<Unit>each).is_fit()]
                gain = len(fit)
                fit = [] if suited is None else self.suitable(fit, process)
            if gain and (fit or not lacks_suited):
                victims, room = [*(victims or ()), <Process>node.owner], room + gain
                suited = None if suited is None else suited + fit
                lacks_suited = lacks_suited and len(suited) < amount
            node = node.later
        self.suited, self.victims = suited, victims
        self.is_able = room >= amount and not lacks_suited
        return self.is_able

    cdef bint stands(self, Request request) except -1:
        cdef Process process = <Process>request.place.owner
        if self.fits(process, request.amount, request.flag, True):
            return True
        if request.item is not None and (<Claimant>request.item).is_firm:
            return True
        return not self.overtakes and not is_particular(process.terms)

    cdef bint is_next(self, Node* place) except -1:
        cdef Node* other = heap_in_order(&self.pool.waiters.waiting)
        while other != NULL:
            if place != NULL:
                if not precedes(other, place):
                    break
            elif self.key is not None:  # an equal's key may be the less
                if compare_priorities(self.pool.trial.current.standing, priority_at(other)) > 0:
                    break
            elif self.pool.goes_before(other, &self.pool.waiters):
                break
            if self.stands(<Request>request_at(other)):
                return False
            other = other.later
        return True

    cdef list in_order(self, list equals):
        cdef list resuming = [], others = [], items = []
        cdef Terms terms
        for request in equals:
            terms = (<Process>(<Request>request).place.owner).terms
            if terms.resumes:
                resuming.append(request)
            else:
                others.append(request)
                items.append(terms.item)
        asker = <Process>(<Request>equals[0]).place.owner
        return resuming + [others[index] for index in self.pool.sorted_by(self.key, items, asker)]

    cdef Request first_standing(self):
        cdef Node* place = heap_in_order(&self.pool.waiters.waiting)
        cdef Priority level
        cdef list equals
        while place != NULL and self.key is None:
            if self.stands(<Request>request_at(place)):
                return <Request>request_at(place)
            place = place.later
        while place != NULL:
            level, equals = priority_at(place), []
            while place != NULL and compare_priorities(level, priority_at(place)) == 0:
                equals.append(<Request>request_at(place))
                place = place.later
            for request in self.in_order(equals):
                if self.stands(request):
                    return request
        return None

    cdef bint admits(self, int64_t amount, Request claim) except -1:
        if amount > self.pool.room():
            return False
        if claim is None:
            return self.is_next(NULL)
        return self.is_next(&claim.place) if self.key is None else self.first_standing() is claim

    cdef int grant(self, int64_t amount) except -1:
        cdef Units pool = self.pool
        cdef Process process = pool.trial.current
        cdef list suited = self.suited, victims = self.victims
        self.suited = self.victims = None
        if suited is not None and process.terms.key is not None:
            if amount == 1:
                suited[0] = suited[pool.first_by(process.terms.key, objects_of(suited), process)]
            else:
                order = pool.sorted_by(process.terms.key, objects_of(suited), process)
                suited = [suited[index] for index in order]
        for victim in victims or ():
            pool.change_use(-pool.evict(pool.holding_of(<PyObject*>victim), True))
        if suited is not None:
            (<Roster>pool.register).picked = suited
        pool.gather(amount, False, True)
        return 0

    cdef Progress contend(self, Verb verb, int64_t amount, double timeout) except FAILED:
        cdef Units pool = self.pool
        cdef Process process = pool.trial.current
        cdef bint robs = verb == PREEMPT
        self.check_terms(process.terms)
        if self.fits(process, amount, robs, pool.room() > 0 and self.is_next(NULL)):
            self.grant(amount)
            pool.serve_if_awaited()
            return pool.serve_at_once(&pool.waiters)
        if timeout == 0:
            return pool.refuse_at_once(&pool.waiters)
        pool.enqueue(&pool.waiters, verb, timeout)
        process.request.amount, process.request.flag = amount, robs and not pool.is_single
        self.has_robbers |= process.request.flag
        pool.serve_head()
        return WAITS

    cdef int serve(self) except -1:
        cdef Trial trial = self.pool.trial
        if not (self.pool.room() or self.has_robbers):
            return 0
        cdef Entry* entry = table_find(&trial.table, self.decision) if self.decision else NULL
        priority = (<Process>head_of(&self.pool.waiters)).own_priority()
        if entry != NULL:
            if compare_priorities(priority, priority_at(&entry.node)) <= 0:
                return 0
            trial.cancel_entry(entry)
        self.decision = handle_of(trial.add_entry(EVENT, self, trial.now, priority), CALENDAR_TAG)
        return 0

    cdef int fire(self, object data) except -1:
        cdef Units pool = self.pool
        cdef Request request = self.first_standing()
        if request is None or not self.is_able:
            pool.trial.rank_when_idle += 1  # a shift that leads only to this has helped nobody
            return 0
        if request.item is not None:
            return (<Claimant>request.item).serve_claim(pool, request)
        pool.trial.current, pool.trial.firing = <Process>request.place.owner, 0
        self.grant(request.amount)
        pool.leave(<PyObject*>request, True)
        pool.serve_if_awaited()
        return pool.trial.resume(small_int(SUCCESS))
