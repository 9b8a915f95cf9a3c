"""Who waits for what at the end of a trial, and whether that is a deadlock."""

from cpython.mem cimport PyMem_Free
from cpython.ref cimport PyObject
from libc.math cimport INFINITY

from cimba._core cimport (
    INTERRUPT, LIVE, RESUME, SUSPEND, VERB_NAMES, WAIT_PROCESS, Process, Request, Trial,
)
from cimba._heap cimport DETACHED, Node, heap_sorted
from cimba._joint cimport Joint
from cimba._pools cimport Units

from cimba import _mistakes


cdef list waiting_processes(Trial trial):
    # Those in a line, and those that are suspended with no timer to wake them.
    cdef list waiting = []
    cdef PyObject* each = trial.oldest
    while each != NULL:
        if (<Process>each).life == LIVE and (<Process>each).wake.position == DETACHED:
            is_stranded = (<Process>each).verb == SUSPEND and (<Process>each).timers == NULL
            if is_stranded or is_in_line(<Process>each):
                waiting.append(<Process>each)
        each = (<Process>each).newer
    return waiting


cdef inline bint is_in_line(Process process) noexcept:
    return process.request is not None and process.request.line != NULL


cdef list claims_of(Process process):
    if not is_in_line(process):
        return []
    facility = process.request.facility
    return (<Joint>facility).claims if type(facility) is Joint else [process.request]


cdef dict joined_processes(Trial trial):
    # By the gate in which their joiners wait.
    cdef dict joined = {}
    cdef PyObject* each = trial.oldest
    while each != NULL:
        if (<Process>each).joiners is not None:
            joined[(<Process>each).joiners] = <Process>each
        each = (<Process>each).newer
    return joined


def stalls(Trial trial not None):
    """How many wait, by (process name, call, entity name, (holder name, units) pairs); and
    the report of a deadlock among them, or None.
    """
    trial.check_running()
    cdef list waiting = waiting_processes(trial)
    cdef dict counts = {}, holders = {}, joined = None
    cdef Process process
    cdef bint some_hold = False
    for process in waiting:
        some_hold |= process.holdings != NULL or process.verb == WAIT_PROCESS
        if process.verb == WAIT_PROCESS and joined is None:
            joined = joined_processes(trial)
        for claim in claims_of(process) or [None]:
            facility = None if claim is None else (<Request>claim).facility
            if facility not in holders:
                holders[facility] = holders_by_name(facility) if isinstance(facility, Units) else ()
            target = joined[facility] if process.verb == WAIT_PROCESS else facility
            name = "" if target is None else target.name or ""
            key = process.name, VERB_NAMES[<int>process.verb], name, holders[facility]
            counts[key] = counts.get(key, 0) + 1
    is_possible = some_hold and len(waiting) > 1
    return counts, deadlock(trial, waiting, joined or {}) if is_possible else None


cdef tuple holders_by_name(Units units):
    cdef dict totals = {}
    for holder, amount in units.holders().items():
        totals[holder.name] = totals.get(holder.name, 0) + amount
    return tuple(totals.items())


cdef set notified_processes(Trial trial):
    cdef set notified = set()
    cdef Node** nodes = heap_sorted(&trial.calendar)
    cdef Node* node
    try:
        for node in nodes[: trial.calendar.size]:
            if node.kind == RESUME or node.kind == INTERRUPT:
                notified.add(<Process>node.owner)
    finally:
        PyMem_Free(nodes)
    return notified


cdef bint may_be_freed(Process process, bint anything_pending):
    if process.timers != NULL or not is_in_line(process):
        return True
    if process.request.deadline.position != DETACHED and process.request.deadline.time != INFINITY:
        return True
    if process.verb == WAIT_PROCESS:
        return False
    for claim in claims_of(process):
        units = (<Request>claim).facility
        if not isinstance(units, Units) or (anything_pending and (<Units>units).frees_holders):
            return True
    return False


cdef str deadlock(Trial trial, list waiting, dict joined):
    # Assume that whoever can go on will release everything, and see who is left.
    cdef bint pending = trial.calendar.size > 0
    cdef dict blockers = {each: [] for each in waiting if not may_be_freed(each, pending)}
    if len(blockers) > 1:
        for process in notified_processes(trial):
            blockers.pop(process, None)
    cdef Py_ssize_t count = 0
    while len(blockers) > 1 and len(blockers) != count:
        count = len(blockers)
        blockers = still_blocked(blockers, joined)
    if len(blockers) < 2:
        return None
    import graphlib

    try:
        graphlib.TopologicalSorter(blockers).prepare()
    except graphlib.CycleError as error:
        return report(error.args[1][::-1])
    return None


cdef dict still_blocked(dict stuck, dict joined):
    # Those of `stuck` that cannot go on unless another does, with those others.
    cdef dict blocked = {}, holders = {}, totals = {}, last_in_line = {}
    cdef Process process
    cdef Request claim
    cdef Units units
    for process in sorted(stuck, key=place_in_line):
        if process.verb == WAIT_PROCESS:
            if joined[process.request.facility] in stuck:
                blocked[process] = [joined[process.request.facility]]
            continue
        obstacles = []
        claims = claims_of(process)
        for claim in claims:
            units = <Units>claim.facility
            if units not in holders:
                holders[units] = {each: n for each, n in units.holders().items() if each in stuck}
                totals[units] = sum(holders[units].values())
            if units in last_in_line:
                obstacles.append([last_in_line[units]])
            elif claim.amount > max(units.peak, units.nominal) - totals[units]:
                obstacles.append([each for each in holders[units] if each is not process])
        facility = process.request.facility
        needs_one = type(facility) is Joint and not (<Joint>facility).takes_all
        if len(obstacles) >= (len(claims) if needs_one else 1):
            blocked[process] = [each for obstacle in obstacles for each in obstacle]
            for claim in claims:
                last_in_line[claim.facility] = process
    return blocked


def place_in_line(Process process not None):
    return (~process.priority, process.request.place.rank) if is_in_line(process) else ()


cdef str report(list cycle):
    lines = ["these processes wait for each other, and nothing is due to wake them:"]
    cdef Process process
    for process, other in zip(cycle, cycle[1:]):
        if process.verb == WAIT_PROCESS:
            lines.append(f"{process.name} waits for {other.name} to end")
        else:
            pools = [(<Request>claim).facility for claim in claims_of(process)]
            held = " and ".join([each.name for each in pools if each.held(other)])
            behind = f"{' and '.join([each.name for each in pools])}, behind {other.name}"
            what = f"{held}, held by {other.name}" if held else behind
            lines.append(f"{process.name} waits for {what}")
        lines.append(_mistakes.cite(*_mistakes.position(process.body)))
    return "\n".join(lines)
