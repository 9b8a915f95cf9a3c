"""Finds processes that surely wait for each other at the end of a trial."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t

from cimba._engine._calendar cimport calendar_as_heap, calendar_top
from cimba._engine._claims cimport Claimant
from cimba._core cimport (
    INTERRUPT, LIVE, MOST_SOURCES, PUT, RESUME, SUSPEND, UNTIL_UP, WAIT_PROCESS, WORK, Request,
)
from cimba._entities cimport Buffer, WaitingLine
from cimba._engine._equipment cimport Equipment, Upkeep, Uptime
from cimba._heap cimport DETACHED, Entry, Node, heap_in_order, heap_owners, precedes
from cimba._engine._holdings cimport Units, Use
from cimba._engine._joint cimport Joint
from cimba._engine._lines cimport Gate, requests_in
from cimba._engine._rosters cimport Roster, Unit

from cimba._engine import _mistakes


cdef Py_ssize_t MOST_REPORTED = 20  # processes of a cycle


cdef list waiting_processes(Trial trial, dict joined):
    cdef list waiting = []
    cdef PyObject* each = trial.oldest
    while each != NULL:
        if (<Process>each).life == LIVE and (<Process>each).wake.position == DETACHED:
            is_stranded = (<Process>each).verb == SUSPEND and (<Process>each).timers == NULL
            if is_stranded or is_in_line(<Process>each):
                waiting.append(<Process>each)
        if (<Process>each).joiners is not None:
            joined[(<Process>each).joiners] = <Process>each
        each = (<Process>each).newer
    return waiting


cdef inline bint is_in_line(Process process) noexcept:
    return process.request is not None and process.request.line != NULL


cdef list claims_of(Process process):
    if not is_in_line(process):
        return []
    facility = process.request.facility
    return (<Claimant>facility).claims if isinstance(facility, Claimant) else [process.request]


cdef object mended_by(Process process):
    repair = None if process.errand is None else getattr(process.errand, "repair", None)
    return None if repair is None else repair.equipment


cdef inline object whole_of(object equipment):
    return equipment.pool if type(equipment) is Unit else equipment


cdef inline Equipment equipment_of(Request claim):
    # None if it waits for neither units nor the end of a failure.
    if type(claim.facility) is Uptime:
        return (<Uptime>claim.facility).equipment
    return <Equipment>claim.facility if isinstance(claim.facility, Units) else None


cdef inline bint is_due(Node* node) noexcept:
    return node.position != DETACHED and node.time != INFINITY


cdef bint has_something_due(Process process) noexcept:
    if process.timers != NULL or is_due(&process.wake):
        return True
    if process.verb == WORK and (<Use>process.errand).ends_at < INFINITY:  # as a repair may be
        return True
    return process.request is not None and is_due(&process.request.deadline)


cdef set notified_processes(Trial trial):
    cdef set notified = set()
    cdef Node* node = heap_in_order(calendar_as_heap(&trial.calendar))
    while node != NULL:
        if node.kind == RESUME or node.kind == INTERRUPT:
            notified.add(<Process>node.owner)
        node = node.later
    return notified


cdef bint may_be_freed(Process process, bint anything_pending):
    cdef Request claim
    if has_something_due(process) or not is_in_line(process):
        return True
    if process.verb == WAIT_PROCESS or mended_by(process) is not None:  # a repair never gives up
        return False
    for claim in claims_of(process):
        equipment = equipment_of(claim)
        if equipment is None or (anything_pending and equipment.lost_waiter):
            return True
    return False


cdef list equipment_in(Units units):
    return [units, *(<Roster>units.register).members] if units.register else [units]


cdef set dormant_pools(Trial trial, dict stuck):
    # Those that are set to evict only as they wear, and that nobody but the stuck can use.
    cdef set worn = set()
    cdef Entry* holding
    for process in stuck.values():
        holding = (<Process>process).holdings
        while holding != NULL:
            if (<Units>holding.payload).frees_holders:
                worn.add(<Units>holding.payload)
            holding = holding.next
    worn = {each for each in worn if only_wears(each, stuck)}
    for owner in heap_owners(calendar_as_heap(&trial.calendar)) if worn else ():
        if isinstance(owner, Upkeep):
            worn.discard(whole_of((<Upkeep>owner).entity))
    return worn


cdef bint only_wears(Units units, dict stuck) except -1:
    cdef list equipment = equipment_in(units)
    cdef int64_t declared = 0 if units.maximum == INT64_MAX else units.maximum
    return (
        units.record.level >= max(units.nominal, units.peak, declared)
        and any([(<Equipment>each).meters is not None for each in equipment])
        and not any([(<Equipment>each).faults for each in equipment])
        and all([(<Process>each).request in stuck for each in units.holders()])
    )


cdef inline bint evicts(Units units, set dormant) except -1:
    return units.frees_holders and units not in dormant


cdef bint may_evict(Process process, Request claim, set dormant) except -1:
    # Whether the holders in its way may yet be evicted. It may rob them after a repair or a shift.
    cdef Units units = <Units>claim.facility
    return evicts(units, dormant) or (claim.flag and units.can_rob(process.standing))


cdef bint may_be_helped(Process process, set broken, set dormant, bint anything_pending) except -1:
    # By an eviction, or by a repair. Those of the entities in `broken` are stuck.
    cdef Entry* holding = process.holdings
    if process.verb == WAIT_PROCESS:
        return False
    claims = claims_of(process)
    if not broken or not any([whole_of(equipment_of(each)) in broken for each in claims]):
        if process.verb == UNTIL_UP:
            return True
        return anything_pending and any([may_evict(process, each, dormant) for each in claims])
    while holding != NULL and not evicts(<Units>holding.payload, dormant):
        holding = holding.next
    return anything_pending and holding != NULL


cdef dict repairs_among(dict stuck):
    cdef dict repairs = {}
    for request, process in stuck.items():
        equipment = mended_by(process)
        if equipment is not None:
            repairs.setdefault(equipment, []).append(request)
    return repairs


cdef bint has_pending(Trial trial) except -1:
    cdef Node* top = calendar_top(&trial.calendar)
    return top != NULL and top.time < INFINITY and not (trial.ends_when_idle and trial.is_idle())


cdef bint is_still(Trial trial) except -1:
    if trial.was_cleared:
        return False
    if not has_pending(trial):
        return True
    # Shifts and breakdowns that nobody waits for may yet evict a holder.
    cdef PyObject* each = trial.oldest
    while each != NULL and (<Process>each).holdings == NULL:
        each = (<Process>each).newer
    return each == NULL and trial.is_idle()


cdef dict takers_by_serial(Trial trial):
    cdef dict takers = {}
    cdef PyObject* each = trial.oldest
    while each != NULL:
        for serial in (<Process>each).sources[:MOST_SOURCES]:
            if serial:
                takers.setdefault(serial, []).append(<Process>each)
        each = (<Process>each).newer
    return takers


cdef inline Request request_of(Node* node):
    # Its process's own request, which stands for the process: a handle is slow to hash.
    return (<Process>node.owner).request


cdef bint may_step_aside(Request claim) noexcept:
    return claim.item is not None and (<Joint>claim.item).party is not None


cdef bint is_choosy(Process process) noexcept:
    # It waits for units that pass its `where`, and may be holding others up.
    if process.terms is None or process.terms.where is None or not is_in_line(process):
        return False
    is_awaited = process.holdings != NULL or process.joiners is not None
    return is_awaited and isinstance(process.request.facility, Units)


cdef list units_that_suit(Process process):
    # None if that is unknown: a test may be meant for free units only.
    cdef Roster roster = <Roster>(<Units>process.request.facility).register
    try:
        return [each for each in roster.members if process.terms.where((<Unit>each).object)]
    except Exception:
        return None


@cython.final
cdef class Blockage:
    """The stuck processes that hold a pool's units or wait for them."""

    cdef dict holders
    cdef list claims  # those that nobody can pass, last to first
    cdef list passable  # the rest, first to last
    cdef Py_ssize_t exposed  # how many of those are known to have no firm claim ahead
    cdef bint is_draining  # its repair begins only when the holders have left
    cdef int64_t spare  # what there may come to be, without the holders' units
    cdef int64_t sound  # likewise with them. Neither counts units whose repairs are stuck
    cdef list unit_repairs  # those repairs
    cdef set dormant  # pools that will not evict
    cdef bint anything_pending
    cdef dict suited  # the Units that would do, for each claim whose `where` is taken as final

    def __cinit__(
        self, Units units not None, dict stuck not None, dict repairs not None,
        bint anything_pending, set dormant,
    ):
        self.anything_pending, self.unit_repairs = anything_pending, []
        self.dormant, self.suited = dormant, {}
        self.holders = {
            (<Process>holder).request: amount
            for holder, amount in units.holders().items() if (<Process>holder).request in stuck
        }
        self.claims = [
            claim for claim in requests_in(&units.waiters)[::-1]
            if units.rule is None and not (anything_pending and may_step_aside(claim))
        ]
        firm = set(self.claims)
        self.passable = [each for each in (<WaitingLine>units.line).requests() if each not in firm]
        self.is_draining = units.on_vacated is not None
        self.spare = units.nominal
        if anything_pending:
            declared = 0 if units.maximum == INT64_MAX else units.maximum
            self.spare = max(self.spare, units.peak, declared)
        for unit in (<Roster>units.register).members if repairs and units.register else ():
            if unit in repairs and (anything_pending or (<Unit>unit).nominal):
                self.spare -= 1
                self.unit_repairs += repairs[unit]
        self.sound = self.spare
        self.spare -= sum(self.holders.values())

    cdef list keepers(self, Request claim, dict stuck, dict repairs):
        # The stuck who keep the units that suit it, if too few others do; else None.
        cdef list keepers = []
        cdef Py_ssize_t others = 0
        cdef Unit unit
        for unit in self.suited[claim]:
            holder = None if unit.holding == NULL else request_of(&unit.holding.node)
            if holder is not None and holder in stuck:
                keepers.append(holder)
            elif unit in repairs:
                keepers += repairs[unit]
            else:
                others += 1
        return keepers if keepers and others < claim.amount else None

    cdef Request first_claim(self, dict stuck):
        while self.claims:
            claim = <Request>self.claims[len(self.claims) - 1]
            if request_of(&claim.place) in stuck:
                return claim
            self.claims.pop()
        return None

    cdef list passable_before(self, Request first, bint has_more):
        # Those of the other claims that no firm one is ahead of: all, or those that are newly so.
        cdef Py_ssize_t start = 0 if has_more else self.exposed
        while self.exposed < len(self.passable):
            claim = <Request>self.passable[self.exposed]
            if first is not None and precedes(&first.place, &claim.place):
                break
            self.exposed += 1
        return [request_of(&(<Request>each).place) for each in self.passable[start : self.exposed]]


cdef list repairs_awaited(Process process, Request claim, dict repairs):
    # The stuck repairs that it needs, whoever else leaves.
    equipment = equipment_of(claim)
    cdef list needed = [equipment] if type(equipment) is not Unit else [equipment, equipment.pool]
    if process.terms is not None and process.terms.units is not None:
        needed += process.terms.units
    if process.verb == UNTIL_UP and isinstance(equipment, Units):
        members = equipment_in(equipment)[1:]
        if all([each in repairs for each in members]):
            needed += members
    return [request for each in needed for request in repairs.get(each, ())]


cdef list obstacles_of(Process process, dict stuck, dict blockages, dict joined, dict repairs):
    # Groups of the stuck that `process` waits for. There are none if it can go on.
    cdef list obstacles = [], claims = claims_of(process)
    cdef Request claim
    facility = process.request.facility
    if process.verb == WAIT_PROCESS:
        target = (<Process>joined[facility]).request
        return [(target,)] if target in stuck else []
    for claim in claims:
        awaited = repairs_awaited(process, claim, repairs) if repairs else None
        if awaited:
            obstacles.append(awaited)
        if awaited or process.verb == UNTIL_UP:
            continue
        blockage = <Blockage>blockages[claim.facility]
        first = blockage.first_claim(stuck)
        if blockage.unit_repairs and claim.amount > blockage.sound:
            obstacles.append(blockage.unit_repairs)
        elif blockage.anything_pending and may_evict(process, claim, blockage.dormant):
            continue
        elif first is not None and precedes(&first.place, &claim.place):
            obstacles.append((request_of(&first.place),))
        elif claim.amount > blockage.spare or (blockage.is_draining and blockage.holders):
            holders, mending = blockage.holders, blockage.unit_repairs
            obstacles.append([*holders, *mending] if mending else holders)
        elif claim in blockage.suited and (keepers := blockage.keepers(claim, stuck, repairs)):
            obstacles.append(keepers)
    needs_one = type(facility) is Joint and not (<Joint>facility).takes_all
    return [] if needs_one and len(obstacles) < len(claims) else obstacles


cdef list let_go(Process process, dict stuck, dict blockages):
    # Supposes that it goes on and releases everything. Returns those whom that may help.
    cdef Gate joiners = <Gate>process.joiners
    cdef list helped = [] if joiners is None else requests_in(&joiners.line)
    cdef list pools = [(<Request>claim).facility for claim in claims_of(process)]
    cdef Entry* holding = process.holdings
    cdef Blockage blockage
    del stuck[process.request]
    while holding != NULL:
        pools.append(<object>holding.payload)
        holding = holding.next
    for units in pools:
        blockage = blockages.get(units)
        if blockage is not None:
            freed = blockage.holders.pop(process.request, 0)
            blockage.spare += freed
            first = blockage.first_claim(stuck)
            helped += [] if first is None else [request_of(&first.place)]
            helped += blockage.passable_before(first, freed)
    return helped


cdef bint holds_up_its_repair(Process process) noexcept:
    if not isinstance(process.request.facility, Units):
        return False
    cdef Units units = <Units>process.request.facility
    return units.on_vacated is not None and units.holding_of(<PyObject*>process) != NULL


cdef dict whittle(dict stuck, dict joined, dict repairs, set dormant, dict suited, bint pending):
    # Drops from `stuck` whoever can go on without those repairs. Returns the pools' Blockages.
    cdef dict blockages = {}
    cdef set broken = {whole_of(each) for each in repairs}
    cdef Process process
    for process in list(stuck.values()):
        if may_be_helped(process, broken, dormant, pending):
            del stuck[process.request]
    for process in stuck.values():
        for claim in claims_of(process):
            units = (<Request>claim).facility
            if isinstance(units, Units) and units not in blockages:
                blockages[units] = Blockage(units, stuck, repairs, pending, dormant)
            if suited.get(claim) is not None:
                roster, blockage = <Roster>(<Units>units).register, <Blockage>blockages[units]
                if roster.is_named or len(roster.members) >= blockage.sound:  # or more may come
                    blockage.suited[claim] = suited[claim]
    cdef list to_try = list(stuck)
    while to_try:
        process = stuck.get(to_try.pop())
        if process is not None and not obstacles_of(process, stuck, blockages, joined, repairs):
            to_try += let_go(process, stuck, blockages)
    return blockages


cdef str deadlock(Trial trial, list waiting, dict joined):
    # While anything is pending, it may change what a `where` says.
    cycle = cycle_of_waits(trial, waiting, joined, not has_pending(trial))
    return report(cycle) if cycle else None


cdef list choosy_cycle(Trial trial, list waiting, dict joined):
    if not any([is_choosy(each) for each in waiting]):
        return []
    return cycle_of_waits(trial, waiting, joined, True)[1:]


cdef list cycle_of_waits(Trial trial, list waiting, dict joined, bint trusts_where):
    # Assume that whoever can go on will release everything, and see who is left.
    cdef bint pending = has_pending(trial)
    cdef Process process
    cdef dict stuck = {}, graph = {}
    for process in waiting:
        if not may_be_freed(process, pending):
            stuck[process.request] = process
    for process in notified_processes(trial) if stuck else ():
        stuck.pop(process.request, None)
    cdef dict suited = {}, repairs = None, blockages = None
    cdef set dormant = None
    for request, process in stuck.items() if trusts_where else ():
        if is_choosy(process):
            suited[request] = units_that_suit(process)
    # When some can go on, their repairs or their releases may help others.
    while repairs != repairs_among(stuck) or dormant != dormant_pools(trial, stuck):
        repairs, dormant = repairs_among(stuck), dormant_pools(trial, stuck)
        blockages = whittle(stuck, joined, repairs, dormant, suited, pending)
    for request, process in stuck.items():
        obstacles = obstacles_of(process, stuck, blockages, joined, repairs)
        graph[request] = [each for group in obstacles for each in group if each is not request]
        if not graph[request] and holds_up_its_repair(process):
            graph[request] = [request]
        elif mended_by(process) is not None and any([request in group for group in obstacles]):
            graph[request].append(request)  # its crew needs it
    return [stuck[each] for each in cycle_in(graph)] if graph else []


cdef str jam(Trial trial, list waiting, dict joined):
    # Anybody might take from a full buffer, so that is certain only if nothing at all is due.
    if not is_still(trial):
        return None
    cdef dict graph = {}, takers = takers_by_serial(trial)
    cdef Process process
    for process in waiting:
        if process.verb == WAIT_PROCESS:
            graph[process.request] = [(<Process>joined[process.request.facility]).request]
            continue
        for claim in claims_of(process):
            entity = (<Request>claim).facility
            if process.verb == PUT:
                graph.setdefault(process.request, []).append(entity)
                if entity not in graph:
                    graph[entity] = requests_of(takers.get((<Buffer>entity).serial, ()))
            elif isinstance(entity, Units) and not (<Units>entity).holding_of(<PyObject*>process):
                graph.setdefault(process.request, []).append(entity)
                if entity not in graph:
                    graph[entity] = requests_of(entity.holders())
    requests = [each for each in cycle_in(graph)[1:] if type(each) is Request]
    cycle = [<Process>(<Request>each).place.owner for each in requests]
    has_put = any([(<Process>each).verb == PUT for each in cycle])
    return report(cycle + cycle[:1]) if has_put else None


cdef list requests_of(object processes):
    return [(<Process>each).request for each in processes]


cdef list cycle_in(dict graph):
    # It ends as it begins, and each member waits for the next. It is empty if there is none.
    import graphlib

    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


cdef str report(list cycle):
    lines = ["these processes wait for each other, and nothing is due to wake them:"]
    cdef Process process
    for process, other in zip(cycle[:MOST_REPORTED], cycle[1:]):
        if process.verb == WAIT_PROCESS:
            lines.append(f"{process.name} waits for {other.name} to end")
        elif process.verb == PUT:
            full = process.request.facility.name
            lines.append(f"{process.name} waits for room in {full}, which {other.name} empties")
        elif whole_of(mended_by(other)) in [whole_of(equipment_of(x)) for x in claims_of(process)]:
            down = mended_by(other)
            if down is whole_of(down) or process.verb == UNTIL_UP:
                lines.append(f"{process.name} waits for {down.name}, which is down")
            else:
                lines.append(f"{process.name} waits for {down.pool.name}, with {down.name} down")
        else:
            pools = [(<Request>claim).facility for claim in claims_of(process)]
            held = " and ".join([each.name for each in pools if each.held(other)])
            behind = f"{' and '.join([each.name for each in pools])}, behind {other.name}"
            what = f"{held}, held by {other.name}" if held else behind
            lines.append(f"{process.name} waits for {what}")
        if mended_by(process) is None:  # a repair has no line in the model
            lines.append(_mistakes.cite(*_mistakes.position(process.body)))
    if len(cycle) - 1 > MOST_REPORTED:
        lines.append(f"and {len(cycle) - 1 - MOST_REPORTED:,} more")
    return "\n".join(lines)
