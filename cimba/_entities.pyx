"""What all entities share, and the Queue and the Condition."""

cimport cython
from cpython.number cimport PyIndex_Check
from libc.math cimport INFINITY, NAN, fabs, llround
from libc.stdint cimport INT64_MAX

from cimba._engine._actions cimport LOG_CAPACITY, LOG_GET, LOG_PUT, LOG_SIGNAL
from cimba._engine._arguments cimport as_amount, as_integer, as_real, as_span, as_timeout
from cimba._core cimport (
    GET, MOST_SOURCES, SUCCEEDED, SUCCESS, WAIT_FOR, WAITING, WAITS, active, running, unlink,
)
from cimba._engine._cpython cimport Py_REFCNT
from cimba._heap cimport Node, heap_in_order, keep, priority_at
from cimba._engine._hints cimport likely
from cimba._engine._lines cimport LineLog, line_free, request_at, requests_in, unfinished_of
from cimba._engine._logbook cimport Logbook
from cimba._engine._priorities cimport sort_key
from cimba._engine._sketches cimport Sketch
from cimba._engine._stats cimport Waits, new_history, scaled
from cimba._engine._values cimport Value, keep_alive, parking, reference, retain, small_int, unpark

from cimba._engine import _reports
from cimba._engine._errors import SimulationError


cdef int64_t LEVELS_PER_UNIT = 1_000_000_000  # of a continuous amount
cdef int64_t LEAST_PARTS = 1_000_000  # no transfer may fall short by more than one part in this
cdef double FLOAT_ERROR = 2.0**-52
cdef Py_ssize_t SHORT_LINE = 16


@cython.final
cdef class WaitingLine:
    """The processes that wait at an entity, and the statistics of their waits.

    A Resource, Pool or Condition has a `line`. A Queue or Store has a `put_line` and a `get_line`,
    and a PQueue only the second. `len(line)` is its `length()`.
    """

    cdef list requests(self):
        (active() if self.owner is None else self.owner.trial).check_readable()
        requests = requests_in(self.line) + requests_in(self.sibling)
        if self.sibling != NULL:
            requests.sort(key=rank_of)
        return requests

    def __len__(self):
        return self.length()

    def length(self):
        """Return how many are waiting now."""
        return (<History>self.history()).level

    def waiters(self):
        """The handles of those in line, first to last."""
        return [<Process>(<Request>each).place.owner for each in self.requests()]

    def items(self):
        """What each waiter puts, or gave as `item=`, first to last; None for one that has none."""
        return [self.owner.item_of(each) for each in self.requests()]

    def ages(self):
        """How long each has been in line, first to last."""
        return [self.owner.trial.now - (<Request>each).joined for each in self.requests()]

    def amount(self):
        """The sum of the units, or of the amounts, that those in line still wait to have or put.

        At a Store, a PQueue or a Condition each waiter counts as 1.
        """
        requests = self.requests()
        return self.owner.amount_awaited(requests) if requests else 0

    def history(self):
        """The time-weighted history of the length."""
        if self.owner is None:
            raise TypeError("a line belongs to an entity, as in `pool.line`")
        cdef History history = (<LineLog>self.line.log).length
        if history.key is None and self.owner.key is not None:
            is_buffers = isinstance(self.owner, Buffer)
            puts = is_buffers and self.line == &(<Buffer>self.owner).putters
            name = "put_line" if puts else "get_line" if is_buffers else "line"
            history.key = f"{self.owner.key[0]}.{name}", self.owner.key[1]
        return history

    def mean_length(self):
        """Return the mean length over the window so far, weighted by time."""
        return self.history().mean()

    def waits(self):
        """Return the `Waits` of all the calls that were made in the window so far.

        A call that did not have to wait counts as 0, and one that is still waiting counts with its
        wait so far. Calls that gave up count too.
        """
        (active() if self.owner is None else self.owner.trial).check_readable()
        cdef Waits waits = Waits.__new__(Waits)
        if self.owner is None:
            return waits
        cdef LineLog log = <LineLog>self.line.log
        cdef Waits ended = log.waits
        waits.served, waits.gave_up, waits.longest = ended.served, ended.gave_up, ended.longest
        waits.first, waits.total, waits.squares = ended.first, ended.total, ended.squares
        waits.add(0, self.line.passed + self.line.refused)
        waits.served += self.line.passed
        waits.gave_up += self.line.refused
        unfinished = log.unfinished or unfinished_of(self.requests())
        log.unfinished = unfinished if log.length.level > SHORT_LINE else None
        unfinished.add_to(waits, self.owner.trial.now)
        return waits

    @property
    def lifo(self):
        """Whether the latest to arrive goes first, among equal priorities.

        You may assign it while the line is empty. At other times that raises SimulationError.
        """
        return self.owner is not None and self.line.lifo

    @lifo.setter
    def lifo(self, bint lifo):
        if self.length():
            raise SimulationError(f"{self.owner.name}'s line cannot change order while in use")
        self.line.lifo = lifo
        if self.sibling != NULL:
            self.sibling.lifo = lifo


def rank_of(Request request not None):
    return sort_key(priority_at(&request.place)), request.place.rank


cdef class Named(Host):
    def __cinit__(self, *arguments, str name=None, **options):
        if running is None:
            raise SimulationError(
                f"no trial is running: make a {type(self).__name__} in __init__ or in a process, "
                f"or declare it as in `name: sim.{type(self).__name__}`"
            )
        self.trial = running
        self.name = name or type(self).__name__.lower()
        self.created_at = self.trial.now
        self.trial.entities_made += 1
        self.serial = self.trial.entities_made

    def __hash__(self):
        return self.serial  # not its address, so that a set of entities has one order in every run

    def __repr__(self):
        return f"<{type(self).__name__} {self.name}>"

    def _file_as(self, str name not None, key):
        """Take the name of its place in the model, and the key of its history's capture."""
        self.take_name(name, key)

    @cython.final
    cdef int take_name(self, str name, object key) except -1:
        self.name, self.key = name, key
        if self.trial.log is not None:  # so that it has those that are never used, and in order
            self.enter_log()
            (<Logbook>self.trial.log).describe(self.log_number, {"name": name})
        return 0

    cdef dict description(self):
        return {"name": self.name, "kind": "condition", "made_at": self.created_at}

    cdef int enter_log(self) except -1:
        if self.log_number == 0:
            self.log_number = (<Logbook>self.trial.log).describe(0, self.description())
        return 0

    cdef int update_log(self) except -1:
        if self.log_number and not self.log_unit and self.trial.log is not None:
            (<Logbook>self.trial.log).describe(self.log_number, self.description())
        return 0

    cdef int open_log(self, Line* line) except -1:
        self.trial.check_readable()
        cdef LineLog log = LineLog.__new__(LineLog)
        log.length, log.waits = new_history(f"{self.name} (line)"), Waits.__new__(Waits)
        log.length.window, log.length.created_at = self.trial, self.created_at
        log.length.drops_rows = not self.trial.keeps_line_rows
        log.waits.sketch = Sketch.__new__(Sketch)
        line.log = keep(log)
        return 0

    cdef WaitingLine view(self, Line* line, Line* sibling):
        if line.log == NULL:
            self.open_log(line)
        cdef WaitingLine view = WaitingLine.__new__(WaitingLine)
        view.owner, view.line, view.sibling = self, line, sibling
        return view

    cdef object amount_awaited(self, list requests):
        return len(requests)

    cdef object item_of(self, Request request):
        return None


cdef class Entity(Named):
    """Something with a level, whose history is recorded through the measuring window."""

    def __cinit__(self, capacity=None, *, name=None, maximum=None):
        self.record = new_history(self.name)
        self._resize(capacity, maximum)

    cdef int64_t as_levels(self, object amount, str name) except -1:
        return as_amount(amount, name)

    cdef dict description(self):
        capacity = self.as_capacity(self.nominal)
        return Named.description(self) | {"kind": "container", "capacity": capacity}

    cdef double unused_area(self) noexcept:
        return 0

    @cython.final
    cdef object in_units(self, int64_t levels):
        if self.record.scale == 1:
            return levels
        return <double>levels / self.record.scale

    @cython.final
    cdef int check_size(self, int64_t levels) except -1:
        # Once its capacity has varied, it may come to have enough.
        varies = self.record.excess is not None or self.maximum != INT64_MAX
        what, bound = ("maximum", self.maximum) if varies else ("capacity", self.nominal)
        if levels > bound:
            size, amount = self.in_units(bound), self.in_units(levels)
            raise ValueError(f"{self.name} has a {what} of {size}, so {amount} is too many")
        return 0

    cdef int change_capacity(self, object capacity) except -1:
        self.trial.check_caller()
        name = f"the capacity of {self.name}"
        cdef int64_t levels = INT64_MAX if capacity == INFINITY else self.as_levels(capacity, name)
        if levels > self.maximum:
            most = self.maximum // self.record.scale
            raise ValueError(f"{name} has a maximum of {most}, not {capacity}")
        (<History>self.capacity_history()).change_to(levels)
        self.note(LOG_CAPACITY, self.as_capacity(levels))
        self.nominal = self.limit = levels
        self.record.set_bound(levels)
        return 0

    def _file_as(self, str name not None, key):
        self.take_name(name, key)
        self.record.name, self.record.key = name, key

    def _resize(self, capacity, maximum):
        """Take the bounds that it would have been made with. Wiring may bring them only later."""
        self.nominal = self.maximum = INT64_MAX
        if maximum is not None:
            self.maximum = self.nominal = as_bound(maximum, f"the maximum of {self.name}")
        if capacity is not None:
            self.nominal = as_bound(capacity, f"the capacity of {self.name}")
        if self.nominal > self.maximum:
            raise ValueError(f"the capacity of {self.name} is above its maximum, {maximum}")
        self.limit = self.nominal
        self.update_log()

    def _start_at(self, capacity):
        """Have a capacity that will vary, before anything else happens."""
        name = f"the capacity of {self.name}"
        self.nominal = INT64_MAX if capacity == INFINITY else self.as_levels(capacity, name)
        self.update_log()
        self.change_capacity(capacity)

    def capacity(self):
        """Return the most that it can hold now, or `2**63 - 1` if it has no bound."""
        is_whole = self.record.scale == 1 or self.nominal == INT64_MAX
        return self.nominal if is_whole else <double>self.nominal / self.record.scale

    def set_capacity(self, capacity, preempt=False):
        """Change the capacity. What a fall leaves no room for stays until it is taken.

        Raises ValueError above the declared maximum, or with `preempt=True`, which is for a
        Resource or a Pool. A PQueue has no capacity, and raises TypeError.
        """
        if preempt:
            raise ValueError(f"nobody holds what is in {self.name}, so there is nobody to preempt")
        self.change_capacity(capacity)
        self.serve()

    def history(self):
        """Return the History of its level: the units in use, or the amount or items in it."""
        return self.record

    def capacity_history(self):
        """Return the History of its capacity."""
        if self.capacities is None:
            self.trial.check_readable()
            self.capacities = self.record.sibling("capacity", self.nominal)
            self.capacities.window = self.trial
        if self.capacities.key is None and self.key is not None:
            self.capacities.key = f"{self.key[0]}.capacity", self.key[1]
        return self.capacities

    def utilization(self):
        """Return the time in use over the time on duty, both summed over the units, in the window.

        Overtime does not count, nor do units that a waiting request has only gathered. It is NaN if
        the capacity had no bound, or was always 0.
        """
        cdef History capacities = self.capacity_history()
        if capacities.total() == 0 or capacities._was_unbounded():
            return NAN
        used = self.record.total() - self.unused_area() - self.overtime() * self.record.scale
        return max(0.0, used) / capacities.total()

    def overtime(self):
        """The time spent above the capacity, summed over the units that were."""
        return 0.0 if self.record.excess is None else self.record.excess.total() / self.record.scale

    def report(self):
        """Print a summary and a histogram of the level."""
        _reports.show(_reports.entity_report(self))

    def report_file(self, path, append=1):
        """Write what `report()` prints to the file `path`, with every digit of each number.

        It adds to the file, or with `append=0` replaces it.
        """
        _reports.save(path, append, _reports.entity_report(self, True))


cdef int64_t as_bound(object value, str name) except -1:
    if isinstance(value, tuple) and hasattr(value, "misfit"):
        raise TypeError(f"{name} must be a number. {value.advice()}")
    cdef int64_t bound = INT64_MAX if value == INFINITY else as_integer(value, name)
    if bound < 0:
        raise ValueError(f"{name} must be zero or more, not {value!r}")
    return bound


cdef class Buffer(Entity):
    """What a Queue, a Store and a PQueue have in common."""

    def __cinit__(self, *arguments, **options):
        cdef RingLink* head = &self.trial.stocks
        self.link = RingLink(head.previous, head, <PyObject*>self)
        head.previous.next = &self.link
        head.previous = &self.link

    def __dealloc__(self):
        unlink(&self.link)
        line_free(&self.putters)
        line_free(&self.getters)

    @cython.final
    cdef void add_source(self, Process process) noexcept:
        cdef uint32_t carried = self.serial
        cdef int index
        for index in range(MOST_SOURCES):
            process.sources[index], carried = carried, process.sources[index]
            if carried == self.serial:
                break


cdef Progress refuse(Queue queue, Line* line) except FAILED:
    if queue.trial.current is not None and queue.trial.current.request is not None:
        queue.trial.current.request.moved = 0
    return queue.refuse_at_once(line)


cdef inline bint may_deal(Line* line) noexcept:
    return line.waiting.size and not (<Process>head_of(line)).request.flag


@cython.final
cdef class Queue(Buffer):
    """An amount of one thing, such as stock or fuel, that processes put and get.

    Declare it as `stock: sim.Queue`, with `= 100` for a capacity, or make it with `Queue(100)` in
    `__init__` or in a process. It starts empty. It counts whole numbers until it is first given a
    fraction, and is continuous from then on. Amounts move bit by bit, so they may exceed the
    capacity. With a capacity of 0, they pass straight from those who put to those who get.

    - `name` is the name of its field.

    ```python
    class Depot(sim.Model):
        stock: sim.Queue

        @sim.process
        def supplier(self):
            while True:
                yield sim.hold(1)
                yield self.stock.put(4)

        @sim.process
        def order(self):
            yield self.stock.get(10)
            assert (sim.now(), self.stock.level()) == (3, 2)


    assert Depot().experiment(duration=5).run() == 0
    ```
    """

    cdef int64_t as_levels(self, object amount, str name) except -1:
        if self.record.scale == 1:
            if PyIndex_Check(amount) or as_real(amount, name) % 1 == 0:
                return as_amount(amount, name)
        cdef double units = as_span(amount, name)
        if units >= INT64_MAX // LEVELS_PER_UNIT:
            raise ValueError(f"{name} must be at most 9e9 in a continuous queue, not {amount!r}")
        self.trial.check_caller()
        if self.record.scale == 1:
            self.become_continuous()
        cdef double exact = units * LEVELS_PER_UNIT
        cdef int64_t levels = llround(exact)
        self.doubt += fabs(exact - levels) + exact * FLOAT_ERROR
        return levels

    cdef int64_t slack(self, int64_t amount) noexcept:
        # The amount itself may be a sum of floats, and so be a few of their steps out.
        if self.record.scale == 1:
            return 0
        return min(amount // LEAST_PARTS, llround(self.doubt + 16 * FLOAT_ERROR * amount))

    cdef int become_continuous(self) except -1:
        cdef Request request
        requests = requests_in(&self.putters) + requests_in(&self.getters)
        cdef History capacities = self.capacities
        self.record.catch_up()
        sizes = [self.record.level, self.record.high, self.nominal, self.maximum]
        sizes += [request.amount for request in requests]
        sizes += [capacities.high] if capacities is not None and capacities.catch_up() else []
        if any([INT64_MAX // LEVELS_PER_UNIT < size < INT64_MAX for size in sizes]):
            raise ValueError(f"{self.name} has had amounts above 9e9, so it cannot take fractions")
        for request in requests:
            request.amount = scaled(request.amount, LEVELS_PER_UNIT)
            request.moved = scaled(request.moved, LEVELS_PER_UNIT)
        self.limit = self.nominal = scaled(self.nominal, LEVELS_PER_UNIT)
        self.maximum = scaled(self.maximum, LEVELS_PER_UNIT)
        self.record.rescale(LEVELS_PER_UNIT)
        return 0 if capacities is None else capacities.rescale(LEVELS_PER_UNIT)

    cdef object amount_awaited(self, list requests):
        left = sum([(<Request>each).amount - (<Request>each).moved for each in requests])
        return left if self.record.scale == 1 else left / <object>self.record.scale

    cdef int64_t on_offer(self, Line* line, int64_t enough) noexcept:
        # What those in a line have yet to move, counted no further than `enough`.
        cdef Node* place = heap_in_order(&line.waiting)
        cdef int64_t total = 0
        cdef PyObject* request
        while place != NULL and total < enough and not (<Request>request_at(place)).flag:
            request, place = request_at(place), place.later
            total += min(enough - total, (<Request>request).amount - (<Request>request).moved)
        return total

    cdef int64_t pass_through(self, Verb verb, int64_t amount) except -1:
        # Moves up to `amount` to or from those who wait to do the opposite. Returns how much.
        cdef Line* line = &self.getters if verb == PUT else &self.putters
        cdef int64_t part, moved = 0
        cdef Process other
        while moved < amount and may_deal(line):
            other = <Process>head_of(line)
            part = min(amount - moved, other.request.amount - other.request.moved)
            moved, other.request.moved = moved + part, other.request.moved + part
            self.note_move(<PyObject*>other, GET if verb == PUT else PUT, part)
            if verb == PUT:
                self.add_source(other)
            if other.request.amount - other.request.moved <= self.slack(other.request.amount):
                self.complete(<PyObject*>other, SUCCEEDED)
        return moved

    cdef int note_move(self, PyObject* process, Verb verb, int64_t amount) except -1:
        cdef Action action = LOG_PUT if verb == PUT else LOG_GET
        return self.trial.note(process, <PyObject*>self, action, <double>amount / self.record.scale)

    cdef int pair_off(self) except -1:
        cdef Process putter
        cdef int64_t part
        while may_deal(&self.putters) and may_deal(&self.getters):
            putter = <Process>head_of(&self.putters)
            part = self.pass_through(PUT, putter.request.amount - putter.request.moved)
            putter.request.moved += part
            self.note_move(<PyObject*>putter, PUT, part)
            if putter.request.amount - putter.request.moved <= self.slack(putter.request.amount):
                self.complete(<PyObject*>putter, SUCCEEDED)
        return 0

    cdef int serve(self) except -1:
        if unlikely(self.is_direct()):
            self.pair_off()
        if self.getters.waiting.size:
            self.call_first(&self.getters, GET)
        if self.putters.waiting.size:
            self.call_first(&self.putters, PUT)
        return 0

    cdef PyObject* first_able(self, Line* line, Verb verb) noexcept:
        cdef Node* place = heap_in_order(&line.waiting)
        while place != NULL:
            request = request_at(place)
            if not (<Request>request).flag or self.has_room_for(verb, (<Request>request).amount):
                return place.owner
            place = place.later if self.overtakes else NULL
        return NULL

    cdef Progress go_ahead(self, Verb verb, int64_t amount) except FAILED:
        self.move(verb, min(amount, self.room_for(verb)))
        self.serve()
        return self.serve_at_once(&self.putters if verb == PUT else &self.getters)

    cdef Progress transfer_whole(self, Verb verb, int64_t amount, double timeout) except FAILED:
        self.trial.check_caller()
        self.check_size(amount)
        self.has_had_whole = True
        cdef Line* line = &self.putters if verb == PUT else &self.getters
        cdef bint is_next = self.outranks(line) or (self.overtakes and line.called == NULL)
        if amount == 0 or (is_next and self.has_room_for(verb, amount)):
            return self.go_ahead(verb, amount)
        if timeout == 0:
            return refuse(self, line)
        self.enqueue(line, verb, timeout)
        self.trial.current.request.amount, self.trial.current.request.flag = amount, True
        self.serve()
        return WAITS

    cdef Progress transfer(self, Verb verb, int64_t amount, double timeout) except FAILED:
        self.trial.check_caller()
        cdef Line* line = &self.putters if verb == PUT else &self.getters
        cdef int64_t room = self.room_for(verb) if self.outranks(line) else 0
        if amount > room and (likely(self.record.scale == 1) or amount - room > self.slack(amount)):
            return self.await_room(verb, amount, room, timeout)
        self.move(verb, min(amount, room))
        if self.getters.waiting.size | self.putters.waiting.size:
            self.serve()
        return self.serve_at_once(line)

    cdef Progress await_room(
        self, Verb verb, int64_t amount, int64_t room, double timeout
    ) except FAILED:
        cdef Line* line = &self.putters if verb == PUT else &self.getters
        if verb == PUT and self.limit == INT64_MAX and self.record.scale != 1:
            raise OverflowError(f"the continuous level of {self.name} would pass 9e9")
        if unlikely(self.overtakes) and line.called == NULL and self.has_room_for(verb, amount):
            return self.go_ahead(verb, amount)
        cdef int64_t passing = 0
        if unlikely(self.is_direct()):
            passing = self.on_offer(&self.getters if verb == PUT else &self.putters, amount)
            if verb != PUT:
                self.note_taker()
            if amount - passing <= self.slack(amount):
                self.note_move(<PyObject*>self.trial.current, verb, self.pass_through(verb, amount))
                return self.serve_at_once(line)
        if timeout == 0:
            return refuse(self, line)
        self.enqueue(line, verb, timeout)
        self.trial.current.request.flag = False
        self.trial.current.request.amount, self.trial.current.request.moved = amount, room + passing
        self.move(verb, room)
        if unlikely(passing):
            self.note_move(<PyObject*>self.trial.current, verb, self.pass_through(verb, passing))
        self.serve()
        return WAITS

    cdef Value take_turn(self) except 0:
        cdef Request request = self.trial.current.request
        cdef Verb verb = self.trial.current.verb
        cdef int64_t amount = min(request.amount - request.moved, self.room_for(verb))
        self.move(verb, amount)
        request.moved += amount
        cdef bint is_done = request.amount - request.moved <= self.slack(request.amount)
        if is_done:
            self.leave(<PyObject*>request, True)
        self.serve()  # which may hand it the rest, and then wakes it
        return small_int(SUCCESS) if is_done else retain(reference(<PyObject*>WAITING))

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        cdef Verb reverse = GET if (<Process>request.place.owner).verb == PUT else PUT
        cdef int64_t undone = min(request.moved, self.room_for(reverse)) if expired else 0
        if undone:  # not by move(), for a putter who takes its own back is no taker
            self.record.change_by(undone if reverse == PUT else -undone)
            self.note_move(<PyObject*>self.trial.current, reverse, undone)
        request.moved -= undone
        return self.serve()

    def put(self, amount=1, *, timeout=None, bint whole=False):
        """Add `amount`, waiting for space. Gives a signal.

        It adds what fits as space comes free; with `whole=True`, all at one instant or nothing.

        A call that times out is undone as far as it can be, and one that is interrupted is not;
        `moved()` tells how much stays done. With `whole=True`, an amount above a fixed capacity
        raises ValueError.
        """
        cdef int64_t levels = self.as_levels(amount, "amount")
        if unlikely(whole):
            return self.trial.signal_for(self.transfer_whole(PUT, levels, as_timeout(timeout)))
        return self.trial.signal_for(self.transfer(PUT, levels, as_timeout(timeout)))

    def get(self, amount=1, *, timeout=None, bint whole=False):
        """Remove `amount`, waiting for it to arrive. Gives a signal.

        It removes what there is as that arrives; with `whole=True`, all at one instant or nothing.

        A call that times out is undone as far as it can be, and one that is interrupted is not;
        `moved()` tells how much stays done. With `whole=True`, an amount above a fixed capacity
        raises ValueError.
        """
        cdef int64_t levels = self.as_levels(amount, "amount")
        if unlikely(whole):
            return self.trial.signal_for(self.transfer_whole(GET, levels, as_timeout(timeout)))
        return self.trial.signal_for(self.transfer(GET, levels, as_timeout(timeout)))

    def _allow_overtaking(self):
        self.overtakes = True

    def moved(self):
        """After a `put` or `get` that did not succeed, how much of it stays done."""
        process = active().current
        has_waited = process is not None and process.request is not None
        return self.in_units(process.request.moved if has_waited else 0)

    def level(self):
        """Return the amount in it now: an int, or a float once it is continuous."""
        return self.in_units(self.record.level)

    def space(self):
        """Return how much more it has room for now."""
        return self.in_units(self.room())

    def mean_level(self):
        """Return the mean level over the window so far, weighted by time."""
        return self.record.average()

    @property
    def put_line(self):
        """The WaitingLine of those who wait to put."""
        return self.view(&self.putters, NULL)

    @property
    def get_line(self):
        """The WaitingLine of those who wait to get."""
        return self.view(&self.getters, NULL)


@cython.final
cdef class Condition(Named):
    """A place where processes wait, each until a `signal()` finds its own test true.

    Whoever changes something that a test depends on calls `signal()`.

    - `name` is the name of its field.

    ```python
    class Lock(sim.Model):
        level: sim.State
        changed: sim.Condition

        @sim.process
        def pump(self):
            for _ in range(5):
                yield sim.hold(2)
                self.level += 1
                self.changed.signal()

        @sim.process
        def gate(self):
            while self.level < 3:
                yield self.changed.wait_for(lambda: self.level >= 3)
            assert sim.now() == 6


    assert Lock().experiment(duration=None).run() == 0
    ```
    """

    def __cinit__(self, *, name=None):
        pass

    def __dealloc__(self):
        line_free(&self.waiters)

    def wait_for(self, predicate, *, timeout=None):
        """Wait for a `signal()` at which `predicate()` is true. Gives a signal.

        It waits even if the test passes now, and the test may have stopped passing by the time that
        the process runs, so call it in a loop. With `timeout=0` it only tries the test. The test
        may not wait, or change a line or a store.
        """
        return self.trial.signal_for(self.await_signal(predicate, as_timeout(timeout)))

    cdef Progress await_signal(self, object predicate, double timeout) except FAILED:
        self.trial.check_caller()
        if not callable(predicate):
            raise TypeError(f"wait_for() needs a function to call at signals, not {predicate!r}")
        if timeout == 0:
            if self.test(predicate, ()):
                return self.serve_at_once(&self.waiters)
            return self.refuse_at_once(&self.waiters)
        self.enqueue(&self.waiters, WAIT_FOR, timeout)
        self.trial.current.request.item = predicate
        return WAITS

    @property
    def line(self):
        """The WaitingLine of those who wait here."""
        return self.view(&self.waiters, NULL)

    def signal(self):
        """Wake every waiter whose predicate is true, and return how many there were."""
        return self.wake_passing()

    cdef Py_ssize_t wake_passing(self) except -1:
        self.trial.check_caller()
        cdef Py_ssize_t woken = 0, parked = parking.size
        cdef Node* place
        cdef Node* later = heap_in_order(&self.waiters.waiting)
        while later != NULL:
            place, later = later, later.later
            predicate = <PyObject*>(<Request>request_at(place)).item
            if self.test(<object>predicate, ()):
                if Py_REFCNT(predicate) == 1:  # freeing it might run code that changes the line
                    keep_alive(reference(predicate))
                self.wake(place.owner, SUCCESS)
                woken += 1
        unpark(parked)
        self.note(LOG_SIGNAL, woken)
        return woken
