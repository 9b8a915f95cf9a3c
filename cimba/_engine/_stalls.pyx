"""Who waits for what at the end of a trial, who looks stuck, and which lines are long."""

from cpython.ref cimport PyObject
from libc.math cimport INFINITY

from cimba._engine._calendar cimport calendar_as_heap
from cimba._core cimport (
    ACQUIRE_ANY, GET, PUT, VERB_NAMES, WAIT_PROCESS, Line, RingLink, Process, Request, Trial,
)
from cimba._engine._deadlocks cimport (
    choosy_cycle, claims_of, deadlock, has_something_due, is_still, jam, mended_by,
    takers_by_serial, waiting_processes,
)
from cimba._entities cimport Buffer, Entity, Queue
from cimba._engine._equipment cimport Equipment, Upkeep
from cimba._heap cimport heap_owners
from cimba._engine._holdings cimport Units
from cimba._engine._lines cimport Host, LineLog
from cimba._engine._rosters cimport Unit
from cimba._engine._rows cimport RowReader, read_row, time_of
from cimba._engine._stats cimport History
from cimba._engine._stocks cimport Stock

from cimba._engine._timetables import Background


cdef int LONG = 10  # waiters, or units in stock
cdef int ROOMY = 100  # a smaller stock fills too soon to show a trend
# A line looks stuck if it has served nobody for this share of the trial, and for this many times
# its longest wait.
cdef double LEAST_SHARE_STUCK = 0.05
cdef double LEAST_TIMES_LONGEST = 3
cdef int FEWEST_RETRIES = 3  # waits that were given up, in a line whose waiters have timeouts
cdef double LONGEST_OUTAGE = 0.5  # as a share of the trial, if no repair is in sight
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
        some_hold |= mended_by(process) is not None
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


def troubles(Trial trial not None, list lines=None):
    """What may make the results of a trial that has ended misleading: `(stuck, long)`.

    `stuck` has (process name, call, entity name, how many, since when) for those who look as if
    they will never get units, tokens or room to put. `long` has (entity name, kind, length at the
    end, the mean length in each quarter, how often it changed, the share of the trial until then
    that those cover), all of the window. `lines` is what `long_lines` gave as that closed, if the
    trial went on.
    """
    trial.check_running()
    cdef list long = []
    cdef dict joined = {}
    cdef list waiting = waiting_processes(trial, joined) if trial.oldest != NULL else []
    for entity, kind, history in long_among(trial, waiting) if lines is None else lines:
        add_trend(trial, long, entity.name, kind, history)
    stuck = stuck_among(trial, waiting, joined) if waiting else ()
    return (stuck, tuple(long)) if stuck or long else UNTROUBLED


def long_lines(Trial trial not None):
    """The (entity, kind, history) of each line that is long now.

    The kind is "line", "put_line" or "get_line" for those who wait, and "level" for what a roomy
    Queue, Store or PQueue holds.
    """
    trial.check_running()
    return long_among(trial, waiting_processes(trial, {}))


cdef list long_among(Trial trial, list waiting):
    cdef list long = long_levels(trial)
    cdef set seen = set()
    cdef Process process
    cdef Request claim
    for process in waiting:
        for claim in claims_of(process):
            if claim.line.log != NULL and (<LineLog>claim.line.log).length.level >= LONG:
                if <object>claim.line.log not in seen:
                    seen.add(<object>claim.line.log)
                    kind = kind_of_line(process, claim)
                    long.append((claim.facility, kind, (<LineLog>claim.line.log).length))
    return long


cdef str kind_of_line(Process process, Request claim):
    if not isinstance(claim.facility, Buffer):
        return "line"
    return "put_line" if process.verb == PUT else "get_line"


cdef int add_trend(Trial trial, list long, str name, str kind, History history) except -1:
    quarters = history.quarters()
    if quarters is not None:
        length = <double>history.last_level() / history.scale
        share = (history.end() - history.created_at) / (history.end() - trial.started_at)
        long.append((name, kind, length, quarters, history.changes, share))
    return 0


cdef list long_levels(Trial trial):
    cdef list long = []
    cdef RingLink* link = trial.stocks.next
    cdef Buffer buffer
    while link != &trial.stocks:
        buffer = <Buffer>link.owner
        is_drawn_on = buffer.getters.passed or buffer.getters.log != NULL  # else it is a sink
        if buffer.limit >= ROOMY * buffer.record.scale and is_drawn_on:
            if buffer.record.level >= LONG * buffer.record.scale:
                long.append((buffer, "level", buffer.record))
        link = link.next
    return long


cdef list suspects_among(Trial trial, list waiting):
    # Those who wait for an empty Queue are mostly idle servers. They may be waiting for tokens
    # only if parts lie stranded meanwhile.
    cdef list suspects = [], getters = []
    cdef Process process
    for process in waiting:
        claims = claims_of(process)
        entity = (<Request>claims[0]).facility if claims else None
        if process.verb == GET and type(entity) is Queue:
            if (<Queue>entity).getters.passed or served_at(&(<Queue>entity).getters) > -INFINITY:
                getters.append(process)
        elif isinstance(entity, Units) or process.verb == PUT and isinstance(entity, Buffer):
            suspects.append(process)
    return suspects + getters if getters and has_stranded_parts(trial) else suspects


cdef bint has_stranded_parts(Trial trial) except -1:
    # Whether items have long lain in a store at which takers used to wait, and none is coming.
    cdef RingLink* link = trial.stocks.next
    cdef Buffer buffer
    while link != &trial.stocks:
        buffer, link = <Buffer>link.owner, link.next
        if isinstance(buffer, Stock) and buffer.record.level and buffer.getters.log != NULL:
            if is_long_ago(trial, last_drawn_on(trial, buffer), <LineLog>buffer.getters.log):
                takers = takers_by_serial(trial).get(buffer.serial, ())
                if all([(<Process>each).verb in (GET, PUT) for each in takers]):
                    return True
    return False


cdef inline double served_at(Line* line) noexcept:
    return -INFINITY if line.log == NULL else (<LineLog>line.log).served_at


cdef double last_active(Trial trial, Entity entity) except? -1:
    # When its level last changed, or it last served a waiter.
    cdef History record = entity.record
    if not record.catch_up() or record.outlived:
        return trial.now
    cdef double time = record.end() - record.lately() if record.changes > 1 else entity.created_at
    if isinstance(entity, Units):
        return max(time, served_at(&(<Units>entity).waiters))
    return max(time, served_at(&(<Buffer>entity).putters), served_at(&(<Buffer>entity).getters))


cdef double last_drawn_on(Trial trial, Buffer buffer) except? -1:
    # When it was last taken from, or was empty. A backlog that only grows is no sign of life.
    cdef History record = buffer.record
    if not record.catch_up() or record.outlived or record.has_lost_rows or record.drops_rows:
        return last_active(trial, buffer)
    cdef RowReader row = RowReader(record.words, 0, 0)
    cdef double time = -INFINITY
    while row.next < record.cursor:
        before = row.level
        read_row(&row)
        if row.level < before or before == 0:
            time = time_of(&row)
    return max(time, served_at(&buffer.putters), served_at(&buffer.getters))


cdef bint is_long_ago(Trial trial, double time, LineLog log) noexcept:
    cdef double least = LEAST_SHARE_STUCK * (trial.now - trial.started_at)
    return trial.now - time > max(least, LEAST_TIMES_LONGEST * log.waits.longest)


cdef double waiting_since(Trial trial, Process process, Request claim) except? -1:
    # One that times out may be trying again and again, so its own wait says little.
    if not has_something_due(process):
        return claim.joined
    entity = <Entity>claim.facility
    if (<LineLog>claim.line.log).waits.gave_up < FEWEST_RETRIES:
        return INFINITY
    if isinstance(entity, Units) and not entity.record.level:  # it is closed, not jammed
        return INFINITY
    return last_active(trial, entity)


cdef tuple stuck_among(Trial trial, list waiting, dict joined):
    cdef dict found = {}
    cdef Request claim
    cdef dict claims = halted_claims(trial, suspects_among(trial, waiting))
    # Their lines may well be serving others, who want other units.
    for process in choosy_cycle(trial, waiting, joined):
        claim = claims_of(process)[0]
        if isinstance(claim.facility, Units):
            if is_long_ago(trial, claim.joined, <LineLog>claim.line.log):
                claims.setdefault(process, claim)
    for process, claim in claims.items():
        since = waiting_since(trial, process, claim)
        if since < INFINITY:
            key = process.name, VERB_NAMES[<int>(<Process>process).verb], claim.facility.name
            count, earliest = found.get(key, (0, trial.now))
            found[key] = count + 1, min(since, earliest)
    return tuple([(*key, *figures) for key, figures in found.items()])


cdef dict halted_claims(Trial trial, list suspects):
    # By process, its request in a line that has stopped moving.
    cdef dict halts = {}, found = {}  # for each entity, since when it has served nobody
    cdef bint is_over = suspects and is_still(trial)
    cdef Process process
    cdef Request claim
    for process in suspects:
        for claim in claims_of(process):
            since = served_at(claim.line)
            if is_over or is_long_ago(trial, since, <LineLog>claim.line.log):  # the rest costs more
                since = max(since, waiting_since(trial, process, claim))
            if is_over or is_long_ago(trial, since, <LineLog>claim.line.log):
                halts[claim.facility] = min(since, halts.get(claim.facility, since))
    cdef set halted = set(halts)
    if halted and not is_over:
        drop_hopeful(trial, halted, reopening(trial, suspects))
    for process in suspects if halted else ():
        claims = claims_of(process)
        blocked = [each for each in claims if (<Request>each).facility in halted]
        if blocked and (process.verb != ACQUIRE_ANY or blocked == claims):
            found[process] = blocked[0]
    return found


cdef set reopening(Trial trial, list suspects):
    # The awaited entities that a shift or a repair will open, or that the model itself may.
    cdef set hopeful = set(), closed = set()
    cdef Request claim
    for process in suspects:
        for claim in claims_of(process):
            if isinstance(claim.facility, Units) and (<Units>claim.facility).limit == 0:
                closed.add(claim.facility)
    cdef set names = names_in_use(trial) if closed else None
    for units in closed:
        if not units.is_down():
            is_planned = "set_capacity" in names
        else:  # an event or a helper may hold the repair, so a short outage is trusted
            outage = trial.now - last_active(trial, units)
            is_short = outage < LONGEST_OUTAGE * (trial.now - trial.started_at)
            is_planned = is_short or "repair" in names
        if is_planned:
            hopeful.add(units)
    for owner in heap_owners(calendar_as_heap(&trial.calendar)):
        if isinstance(owner, Upkeep) and (<Upkeep>owner).is_awaited():
            entity = (<Upkeep>owner).entity
            is_broken = isinstance(entity, Equipment) and (<Equipment>entity).clock_faults
            if not (is_broken and isinstance(owner, Background)):  # a shift mends nothing
                hopeful.add(entity.pool if type(entity) is Unit else entity)
    return hopeful


cdef set names_in_use(Trial trial):
    # The attributes that the live processes name, with the helpers in which they wait.
    cdef set codes = set()
    cdef PyObject* each = trial.oldest
    while each != NULL:
        body = (<Process>each).body
        while hasattr(body, "gi_code"):
            codes.add(body.gi_code)
            body = getattr(body, "gi_yieldfrom", None)
        each = (<Process>each).newer
    # A body without `yield` has the names of the methods that it calls among its constants.
    return {name for code in codes for name in code.co_names + code.co_consts}


cdef int drop_hopeful(Trial trial, set halted, set hopeful) except -1:
    # Drops those, and the entities that a process which will go on is likely to relieve.
    cdef dict takers = takers_by_serial(trial)
    cdef dict dependants = {}  # by what their helpers wait for; under None, if that is not known
    halted -= hopeful
    cdef list pending = list(halted)
    while pending:
        entity = pending.pop()
        if entity not in halted:
            continue
        helpers = helpers_of(entity, takers)
        if hopeful if helpers is None else any_goes_on(helpers, halted, hopeful):
            halted.remove(entity)
            hopeful.add(entity)
            pending += [*dependants.pop(entity, ()), *dependants.pop(None, ())]
        elif helpers is None:
            dependants.setdefault(None, []).append(entity)
        else:
            for claim in [each for process in helpers for each in claims_of(process)]:
                dependants.setdefault((<Request>claim).facility, []).append(entity)
    return 0


cdef object helpers_of(Entity entity, dict takers):
    if isinstance(entity, Units):
        return entity.holders()
    if type(entity) is Queue and (<Queue>entity).getters.waiting.size:
        return None  # nobody knows who gives the tokens back
    return takers.get((<Buffer>entity).serial, ())


cdef bint any_goes_on(object processes, set halted, set hopeful) except -1:
    cdef Process process
    cdef Request claim
    for process in processes:
        is_retrying = False
        for claim in claims_of(process):
            if claim.facility in hopeful:
                return True
            if claim.facility in halted:
                is_retrying |= (<LineLog>claim.line.log).waits.gave_up >= FEWEST_RETRIES
        if has_something_due(process) and not is_retrying:
            return True
    return False
