"""The verbs that start, delay, wake and end processes."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.number cimport PyIndex_Check
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject

from cimba._engine._arguments cimport as_integer, as_span, as_timeout
from cimba._engine._calendar cimport calendar_move
from cimba._core cimport (
    CANCELLED, DECIDE, DOOMED, FINISHED, HANDOVER, INTERRUPT, INTERRUPTED, LIVE, NEW, PREEMPTED,
    RESUME, START, STOPPED, STOPPING, SUCCEEDED, SUCCESS, SUSPEND, TIMEOUT, WAITING, WAIT_PROCESS,
    Body, Decision, Facility, active, running,
)
from cimba._engine._cpython cimport (
    METH_FASTCALL, Py_NewRef, Py_REFCNT, PyCFunction_NewEx, PyGen_CheckExact, PyMemberDescrObject,
    PyMethodDef, new_object, recycled_float,
)
from cimba._engine._generators cimport is_suspended
from cimba._engine._handles cimport find_process
from cimba._heap cimport DETACHED, Entry, Node, heap_move, own_fine
from cimba._engine._hints cimport unlikely
from cimba._engine._lines cimport Gate
from cimba._engine._priorities cimport Fine, as_stated, fine_of, priority_of
from cimba._engine._shortcuts cimport Call, add_shortcut, is_one_float, sole_keyword
from cimba._engine._values cimport float_value

from collections.abc import Generator
from types import MemberDescriptorType

from cimba._engine import _mistakes
from cimba._engine._errors import SimulationError

# The C constants have these names too, so they cannot be assigned to directly.
globals().update(
    SUCCESS=<int>SUCCESS, PREEMPTED=<int>PREEMPTED, INTERRUPTED=<int>INTERRUPTED,
    STOPPED=<int>STOPPED, CANCELLED=<int>CANCELLED, TIMEOUT=<int>TIMEOUT,
)


cdef int DEEPEST_STOP = 500  # Python's own limit does not see all of the C stack that these use
cdef PyObject* latest_reading = NULL


cdef object read_clock(PyObject* module, PyObject** arguments, Py_ssize_t count):
    if unlikely(count):
        raise TypeError("now() takes no arguments")
    running.check_running()
    return recycled_float(&latest_reading, running.now)


# A `def` with no arguments gets a calling convention that CPython does not specialise, which
# costs 5% of an M/M/1 job.
cdef PyMethodDef now_definition = PyMethodDef(
    "now", <void*>read_clock, METH_FASTCALL, "now()\n--\n\nReturn the simulated time, as a float."
)
now = PyCFunction_NewEx(&now_definition, NULL, __name__)


def current():
    """Return the handle of the running process, or 0 in an event's callback or a collector."""
    running.check_running()
    if running.current is None:
        return 0
    return running.current


def hold(delay):
    """Wait for `delay` to pass: `yield sim.hold(delay)`.

    It gives SUCCESS, or the signal that cut the wait short. Even a delay of 0 lets other processes
    run, and an infinite one waits for ever. Raises ValueError if `delay` is negative or NaN.

    ```python
    class Kettle(sim.Model):
        @sim.process
        def boil(self):
            yield sim.hold(3)
            assert sim.now() == 3


    assert Kettle().experiment(duration=None).run() == 0
    ```
    """
    running.check_running()
    cdef double span = as_span(delay, "delay")
    running.check_delay(span)
    running.begin_hold(span)
    return WAITING


cdef object quick_hold(PyObject* module, PyObject** given, Py_ssize_t count, PyObject* names):
    if unlikely(not is_one_float(given, count, names) or running is None):
        return any_hold(module, given, count, names)
    if unlikely(not float_value(given[0]) >= running.ample_delay):
        return any_hold(module, given, count, names)
    running.begin_hold(float_value(given[0]))
    return WAITING


cdef Call any_hold = add_shortcut(hold, quick_hold)


def suspend():
    """Wait for a timer, a resume, an interrupt or a preemption, and give its signal."""
    running.check_running()
    running.check_caller()
    running.begin_wait(SUSPEND)
    return WAITING


def decide(observation=None, policy=None):
    """Ask for a decision, and give the choice: `choice = yield sim.decide(observation)`.

    In a trial from `exp.start()`, the run pauses and hands `observation` to the caller, whose
    answer is the choice. In any other, the choice is `policy(observation)`. That function may look
    at the model and draw, but not wait. No time passes, and no other process runs meanwhile.

    Raises SimulationError if there is neither a caller nor a `policy`.
    """
    running.check_running()
    if policy is not None and not callable(policy):
        raise TypeError(f"policy must be a function of the observation, not {policy!r}")
    running.check_caller()
    if policy is None and not running.is_stepped and running.current is not None:
        running.abort(SimulationError(
            "sim.decide() has nobody to answer it. Step the trial with exp.start(), or give a "
            "function for exp.run() to ask, as in sim.decide(observation, policy=choose)"
        ))
    running.begin_wait(DECIDE)
    if running.halted:  # the trial is ending
        return WAITING
    cdef Decision decision = Decision.__new__(Decision)
    decision.asker, decision.time = running.current, running.now
    decision.observation, decision.policy = observation, policy
    running.decision, running.halted = decision, True
    return WAITING


def resume(process, signal=SUCCESS):
    """End the wait of `process`, whose `yield` then gives `signal`. Its timers stay set.

    It takes effect after the caller waits, and is dropped if `process` has finished or has not
    started. The default signal, SUCCESS, ends only a `hold` or a `suspend`.
    """
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    trial.notify(target, RESUME, as_integer(signal, "signal"), target.own_priority())


def interrupt(process, signal=INTERRUPTED, priority=0):
    """End the wait of `process`, whose `yield` then gives `signal`, and cancel its timers.

    The default is INTERRUPTED, and nothing is raised in the process. It takes effect after the
    caller waits, and `priority` ranks it among all else that is due at this instant. It is dropped
    if `process` has finished or has not started.

    ```python
    class Office(sim.Model):
        def worker(self):
            signal = yield sim.hold(8)
            assert (signal, sim.now()) == (sim.INTERRUPTED, 3)

        @sim.process
        def drill(self):
            worker = sim.spawn(self.worker())
            yield sim.hold(3)
            sim.interrupt(worker)


    assert Office().experiment(duration=None).run() == 0
    ```
    """
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    fine = fine_of(priority)
    trial.notify(target, INTERRUPT, as_integer(signal, "signal"), priority_of(priority, fine))


def stop(process, value=0):
    """End `process` now. Its `finally` blocks run, and it gives back the units that it holds.

    Returns SUCCESS, or STOPPED if it had ended already. A process may stop itself, and then the
    call does not return. `value` is ignored.
    """
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    trial.check_caller()
    return trial.done(stop_process(trial, target))


cdef int stop_process(Trial trial, Process process) except? -1:
    # Returns the signal that the verb does. The caller owns a reference to `process`.
    trial.check_thread()
    cdef Process caller = trial.current
    trial.is_clear = False
    if process.executing:
        if process.life != LIVE:
            return STOPPED
        process.life = DOOMED
    elif process.life == FINISHED:
        return STOPPED
    elif trial.stopping == DEEPEST_STOP:
        raise RecursionError(f"`finally` blocks stop one another over {DEEPEST_STOP} deep")
    else:
        trial.stopping += 1
        try:
            trial.unwind(process)
        finally:
            trial.stopping -= 1
    if caller is not None and caller.life == DOOMED:
        caller.life = STOPPING
        raise GeneratorExit
    return SUCCESS


def despawn(process):
    """Stop `process`, as `stop` does, and free its Struct.

    You need it only to free the Struct of a process whose handle was turned into an integer.
    """
    remove_process(find_process(process))


cdef int remove_process(Process process) except -1:
    running.check_caller()
    try:
        stop_process(running, process)
    finally:
        process.record = None
        if process.life == FINISHED:
            process.forget_number()
    return 0


def wait_process(process, *, timeout=None):
    """Wait for `process` to end, which it may have done already.

    It gives SUCCESS, STOPPED if `process` is stopped meanwhile, or TIMEOUT after `timeout`. Raises
    SimulationError if a process waits for itself.
    """
    cdef Trial trial = active()
    cdef double patience = as_timeout(timeout)
    cdef Process target = find_process(process)
    trial.check_caller()
    if target.life == FINISHED:
        return trial.done(SUCCEEDED)
    if patience == 0:
        trial.check_refusal()
        return trial.done(TIMEOUT)
    if target is trial.current:
        raise SimulationError("a process cannot wait for itself to end")
    if target.joiners is None:
        target.joiners = Gate.__new__(Gate)
        target.joiners.trial = trial
    (<Gate>target.joiners).enqueue(&(<Gate>target.joiners).line, WAIT_PROCESS, patience)
    return WAITING


def status(process):
    """Return 0 if `process` has not started, 1 if it is live, and 2 if it has finished."""
    life = find_process(process).life
    return 0 if life == NEW else 2 if life == FINISHED else 1


def priority(process):
    """Return the priority of `process`."""
    return as_stated(find_process(process).own_priority())


def set_priority(process, priority):
    """Change the priority of `process`, with that of its hold, timers, place and holdings.

    A request that was made with a `priority=` of its own keeps it, and so does what that holds.
    """
    fine = fine_of(priority)
    rerank(find_process(process), priority_of(priority, fine))


cdef inline int move(Node* node, Priority priority) except -1:
    node.fine = priority.fine
    if node.position != DETACHED:
        calendar_move(&running.calendar, node, node.time, priority.whole)
    return 0


cdef int rerank(Process process, Priority priority) except -1:
    if running.searching:
        running.refuse_call()
    if priority.whole == process.priority and priority.fine == process.wake.fine:
        return 0
    _former = process.fine  # which nodes borrow until they have moved
    process.priority = priority.whole
    process.fine = None if priority.fine == NULL else <Fine>priority.fine
    cdef bint is_placed = process.wake.kind == START or process.wake.kind == HANDOVER
    move(&process.wake, Priority(process.wake.priority, priority.fine) if is_placed else priority)
    process.set_terms(process.terms)
    cdef Entry* entry = process.timers
    while entry != NULL:
        own_fine(entry, priority.fine)
        move(&entry.node, priority)
        entry = entry.next
    cdef bint is_in_line = process.request is not None and process.request.line != NULL
    if is_in_line:
        move(&process.request.deadline, priority)
        heap_move(&process.request.line.waiting, &process.request.place, 0, process.standing)
    entry = process.holdings
    while entry != NULL:
        (<Facility>entry.payload).rerank_holding(entry)
        entry = entry.next
    if is_in_line:
        facility = process.request.facility
        facility.rerank_request(process.request)
    return 0


@cython.final
cdef class StructRecipe:
    """How to make the Struct of a process."""

    def __cinit__(self, storage, dict initial not None):
        object.__new__(storage)  # refuses a class that new_object could not make
        self.storage = storage
        self.initial = tuple(initial.values())
        self.offsets = <Py_ssize_t*>PyMem_Calloc(len(initial), sizeof(Py_ssize_t))
        if self.offsets == NULL:
            raise MemoryError
        for i, name in enumerate(initial):
            slot = vars(storage)[name]
            if type(slot) is not MemberDescriptorType or slot.__objclass__ is not storage:
                raise TypeError("every field needs a slot")
            self.offsets[i] = (<PyMemberDescrObject*><PyObject*>slot).d_member.offset

    def __dealloc__(self):
        PyMem_Free(self.offsets)

    def __reduce__(self):
        return type(None), ()  # a class that is pickled by value makes its layout anew

    cdef object blank(self):
        record = new_object(self.storage)
        cdef char* start = <char*><PyObject*>record
        cdef Py_ssize_t i
        for i in range(len(self.initial)):
            (<PyObject**>(start + self.offsets[i]))[0] = Py_NewRef(self.initial[i])
        return record


cdef StructRecipe layout_of(object record_type):
    return record_type._layout or record_type._make_layout()


@cython.final
cdef class Spawnable:
    """A declared process, which `sim.spawn` can start any number of times."""

    def __cinit__(self, function, str label, priority, record_type, bint takes_record):
        self.function = function
        self.label = label
        self.priority = priority
        self.layout = None if record_type is None else layout_of(record_type)
        self.takes_record = takes_record

    def __repr__(self):
        return f"<Spawnable {self.label}>"

    cdef Process start(self, Trial trial, Priority priority):
        record = None if self.layout is None else self.layout.blank()
        body = self.function(record) if self.takes_record else self.function()
        cdef Process process = trial.add_process(body, priority)
        process.label = self.label
        process.record = record
        return process


def spawn(process, env=None, priority=None, *, name=None):
    """Start a process once the caller waits, and return its handle.

    Give it a generator, as in `spawn(self.customer(), priority=0)`. Or give it a method that is
    marked `@sim.process(spawnable=True)` and the model, as in `spawn(self.customer, self)`. The
    default `priority` is that method's, or else 0. `name` is what logs, stalls and errors call the
    process, in place of its function's name. Raises TypeError if `process` is neither.

    ```python
    class Shop(sim.Model):
        served: sim.Counter

        @sim.process
        def door(self):
            for number in range(3):
                sim.spawn(self.customer(minutes=5), name=f"customer {number}")
                yield sim.hold(1)

        def customer(self, minutes):
            yield sim.hold(minutes)
            self.served.add()


    exp = Shop().experiment(duration=None)
    exp.run()
    assert exp["served"][0] == 3
    ```
    """
    if name is None:
        return start_process(process, env, priority)
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {name!r}")
    started = start_process(process, env, priority)
    started.label, started.is_named = str(name), True
    return started


cdef object quick_spawn(PyObject* module, PyObject** given, Py_ssize_t count, PyObject* names):
    priority = sole_keyword(given, count, names, <PyObject*>"priority", <PyObject*>None)
    if unlikely(count != 1 or priority == NULL):
        return any_spawn(module, given, count, names)
    return start_process(<object>given[0], None, <object>priority)


cdef Call any_spawn = add_shortcut(spawn, quick_spawn)


cdef Process start_process(object process, object env, object priority):
    cdef Trial trial = active()
    cdef Priority rank = Priority(0, NULL)
    if env is not None and priority is None:
        if PyIndex_Check(env) or isinstance(env, (float, tuple)):
            priority = env
    if priority is None and type(process) is Spawnable:
        priority = (<Spawnable>process).priority
    if priority is not None:
        fine = fine_of(priority)
        rank = priority_of(priority, fine)
    if type(process) is Spawnable:
        return (<Spawnable>process).start(trial, rank)
    if not (PyGen_CheckExact(process) or isinstance(process, (Body, Generator))):
        raise TypeError(
            f"spawn() needs a generator or a spawnable process, not {process!r}. Write "
            "spawn(self.customer()): a function without `yield` runs at once unless that call is "
            "spawn()'s whole argument"
        )
    if PyGen_CheckExact(process) and (Py_REFCNT(<PyObject*>process) > 2 or is_suspended(process)):
        _mistakes.check_unstarted(process)  # too slow for a generator that was made for this call
    return trial.add_process(process, rank)


cdef object record_of(type record_type, Process process):
    if process.record is None:
        if process.life == FINISHED:
            raise SimulationError(
                f"stale handle: the process has finished, and has no {record_type.__name__} "
                "(despawn frees it)"
            )
        process.record = layout_of(record_type).blank()
    elif not PyObject_TypeCheck(process.record, <PyTypeObject*>record_type):
        raise TypeError(
            f"process {process.name} has a {type(process.record).__name__}, "
            f"not a {record_type.__name__}"
        )
    return process.record


@cython.binding(True)
def view_struct(record_type, process, /):
    """The Struct of `process`. A live process that has none is given one."""
    if not isinstance(record_type, type):
        raise TypeError(f"{record_type!r} is not a Struct class")
    return record_of(<type>record_type, find_process(process))
