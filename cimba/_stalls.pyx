"""Who waits for what at the end of a trial, who looks stuck, and which lines are long."""

from libc.stdint cimport INT64_MAX

from cimba._calendar cimport calendar_as_heap
from cimba._core cimport (
    ACQUIRE_ANY, PUT, VERB_NAMES, WAIT_PROCESS, Link, Process, Request, Trial,
)
from cimba._deadlocks cimport (
    claims_of, deadlock, has_something_due, is_still, jam, takers_by_serial, waiting_processes,
)
from cimba._entities cimport Buffer
from cimba._equipment cimport Upkeep
from cimba._heap cimport heap_owners
from cimba._holdings cimport Units
from cimba._lines cimport Host, LineLog
from cimba._rosters cimport Unit
from cimba._stats cimport History


cdef int LONG = 10  # waiters, or units in stock
# A line looks stuck if it has served nobody for this share of the trial, and for this many times
# its longest wait.
cdef double LEAST_SHARE_STUCK = 0.05
cdef double LEAST_TIMES_LONGEST = 3
cdef tuple UNTROUBLED = ((), ())


def stalls(Trial trial not None):
    """How many wait, by (process name, call, entity name, (holder name, units) pairs); and
    the report of a deadlock among them, or None.

    It raises if one of them still waits for an item that its `where` function now accepts.
    """
    trial.check_running()
    cdef dict counts = {}, holders = {}, joined = {}
    cdef list waiting = waiting_processes(trial, joined)
    cdef Process process
    cdef bint some_hold = False, some_put = False
    for process in waiting:
        some_hold |= process.holdings != NULL or process.verb == WAIT_PROCESS
        some_put |= process.verb == PUT
        for claim in claims_of(process) or [None]:
            facility = None if claim is None else (<Request>claim).facility
            if facility is not None:
                (<Host>facility).audit(claim)
            if facility not in holders:
                holders[facility] = holders_by_name(facility) if isinstance(facility, Units) else ()
            target = joined[facility] if process.verb == WAIT_PROCESS else facility
            name = "" if target is None else target.name or ""
            key = process.name, VERB_NAMES[<int>process.verb], name, holders[facility]
            counts[key] = counts.get(key, 0) + 1
    report = deadlock(trial, waiting, joined) if some_hold else None
    return counts, jam(trial, waiting, joined) if some_put and report is None else report


cdef tuple holders_by_name(Units units):
    cdef dict totals = {}
    for holder, amount in units.holders().items():
        totals[holder.name] = totals.get(holder.name, 0) + amount
    return tuple(totals.items())


def troubles(Trial trial not None):
    """What may make the results of a trial that has ended misleading: `(stuck, long)`.

    `stuck` has (process name, call, entity name, how many, since when) for those who look as if
    they will never get units, or room to put. `long` has (entity name, kind, length at the end,
    the mean length in each quarter of the window). The kind is "line", "put_line" or "get_line"
    for those who wait, and "level" for what an unbounded Queue, Store or PQueue holds.
    """
    trial.check_running()
    cdef list long = long_levels(trial), suspects = []
    cdef set seen = set()
    cdef Process process
    cdef Request claim
    for process in waiting_processes(trial, {}) if trial.oldest != NULL else ():
        claims = claims_of(process)
        for claim in claims:
            if claim.line.log != NULL and (<LineLog>claim.line.log).length.level >= LONG:
                if <object>claim.line.log not in seen:
                    seen.add(<object>claim.line.log)
                    kind = kind_of_line(process, claim)
                    add_trend(long, claim.facility.name, kind, (<LineLog>claim.line.log).length)
        if claims and (process.verb == PUT or isinstance((<Request>claims[0]).facility, Units)):
            if not has_something_due(process):
                suspects.append(process)
    stuck = stuck_among(trial, suspects) if suspects else ()
    return (stuck, tuple(long)) if stuck or long else UNTROUBLED


cdef str kind_of_line(Process process, Request claim):
    if not isinstance(claim.facility, Buffer):
        return "line"
    return "put_line" if process.verb == PUT else "get_line"


cdef int add_trend(list long, str name, str kind, History history) except -1:
    quarters = history.quarters()
    if quarters is not None:
        long.append((name, kind, <double>history.last_level() / history.scale, quarters))
    return 0


cdef list long_levels(Trial trial):
    cdef list long = []
    cdef Link* link = trial.stocks.next
    cdef Buffer buffer
    while link != &trial.stocks:
        buffer = <Buffer>link.owner
        is_drawn_on = buffer.getters.passed or buffer.getters.log != NULL  # else it is a sink
        if buffer.limit == INT64_MAX and is_drawn_on:
            if buffer.record.level >= LONG * buffer.record.scale:
                add_trend(long, buffer.name, "level", buffer.record)
        link = link.next
    return long


cdef tuple stuck_among(Trial trial, list suspects):
    cdef dict earliest = {}, found = {}
    cdef Process process
    cdef Request claim
    for process in suspects:
        for claim in claims_of(process):
            if claim.joined <= (<Request>earliest.get(claim.facility, claim)).joined:
                earliest[claim.facility] = claim
    cdef bint is_over = is_still(trial)
    cdef set halted = {each for each in earliest if is_over or has_halted(trial, earliest[each])}
    if halted and not is_over:
        drop_hopeful(trial, halted)
    for process in suspects if halted else ():
        entities = [(<Request>each).facility for each in claims_of(process)]
        blocked = [each for each in entities if each in halted]
        if blocked and (process.verb != ACQUIRE_ANY or blocked == entities):
            key = process.name, VERB_NAMES[<int>process.verb], blocked[0].name
            count, since = found.get(key, (0, trial.now))
            found[key] = count + 1, min(since, (<Request>claims_of(process)[0]).joined)
    return tuple([(*key, *figures) for key, figures in found.items()])


cdef bint has_halted(Trial trial, Request earliest) except -1:
    cdef LineLog log = <LineLog>earliest.line.log
    cdef double pause = trial.now - max(earliest.joined, log.served_at)
    if pause <= LEAST_SHARE_STUCK * (trial.now - trial.started_at):
        return False
    return pause > LEAST_TIMES_LONGEST * log.waits.longest


cdef int drop_hopeful(Trial trial, set halted) except -1:
    # Drops the entities that a shift or a repair will open, or that a busy process will relieve.
    for owner in heap_owners(calendar_as_heap(&trial.calendar)):
        if isinstance(owner, Upkeep) and (<Upkeep>owner).is_awaited():
            entity = (<Upkeep>owner).entity
            halted.discard(entity.pool if type(entity) is Unit else entity)
    cdef dict takers = takers_by_serial(trial)
    for entity in list(halted):
        is_units = isinstance(entity, Units)
        helpers = entity.holders() if is_units else takers.get((<Buffer>entity).serial, ())
        if any([has_something_due(each) for each in helpers]):
            halted.remove(entity)
    return 0
