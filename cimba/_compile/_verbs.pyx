"""The engine's commonest calls, as compiled code makes them."""

from cimba._engine._arguments cimport as_amount, as_integer, as_span, refuse_negative
from cimba._compile._attributes cimport special_method
from cimba._compile._frames cimport Routine, result_of
from cimba._compile._objects cimport boolean
from cimba._compile._untraced cimport *
from cimba._core cimport (
    FINISHED, INTERRUPT, INTERRUPTED, RESUME, SUCCEEDED, SUSPEND, WAITING, Process, outcome,
)
from cimba._engine._cpython cimport Py_NewRef
from cimba._entities cimport Condition
from cimba._engine._events cimport Event, add_timer, arm_timer
from cimba._engine._handles cimport find_process
from cimba._heap cimport Entry, table_find
from cimba._engine._hints cimport unlikely
from cimba._engine._logging cimport is_on
from cimba._engine._priorities cimport Priority, fine_of, priority_of
from cimba._engine._processes cimport is_record_of, record_of, remove_process, rerank, start_process
from cimba._engine._stocks cimport Stock
from cimba._engine._stores cimport take_at_once
from cimba._engine._values cimport (
    NUMPY_FLOAT, NUMPY_INT, OBJECT, assign, box, box_owned, from_float, keep_alive, park, peek,
)
from cimba._engine._work cimport start_plain_work
from cimba.random cimport Stream, convert_parameter, stream_named

from cimba._compile.protocols import refuse_context
from cimba._engine._stores import f2i, i2f


cdef inline Value kept(object new) except 0:
    return keep_alive(reference(<PyObject*>new))


cdef double convert(Value value, Role role) except? -1:
    if kind_of(value) == INT and (int_in(value) >= 0 or role != hold_delay):
        return int_in(value)
    if kind_of(value) == NUMPY_FLOAT and float_in(value) >= 0:
        return float_in(value)
    if role == hold_delay:
        return as_span(box(value), "delay")
    return convert_parameter(box(value), role == draw_length)


cdef int64_t convert_whole(Value value, str name, bint is_amount) except? -1:
    return as_amount(box(value), name) if is_amount else as_integer(box(value), name)


cdef double convert_span(Value value, str name) except -1:
    return as_span(box(value), name)


cdef inline int64_t integer_or(int64_t default, Value value, str name) except? -1:
    return integer(value, name) if value else default


cdef inline Priority priority_in(Value value) except *:
    if likely(value == 0 or kind_of(value) == INT):
        return Priority(int_in(value) if value else 0, NULL)
    return unusual_priority(box(value))


cdef Priority unusual_priority(object value) except *:
    fine = fine_of(value)
    kept(fine)
    return priority_of(value, fine)


cdef inline PyObject* process_for(Value handle) except NULL:
    # Borrowed. Whoever may run Python code, or drop the trial's references, counts its own.
    if likely(is_a(handle, Process)) and likely((<Process>pointer(handle)).trial is running):
        return pointer(handle)
    return numbered_process(handle)


cdef PyObject* numbered_process(Value handle) except NULL:
    cdef Entry* entry
    if likely(kind_of(handle) == INT or kind_of(handle) == NUMPY_INT):
        entry = table_find(&running.table, int_in(handle))
        if likely(entry != NULL and is_a(reference(entry.node.owner), Process)):
            if likely((<Process>entry.node.owner).number == int_in(handle)):
                return entry.node.owner
    return pointer(kept(find_process(box(handle))))


cdef Value verb_hold(double delay) except 0:
    if unlikely(not delay >= running.ample_delay):
        return hold_briefly(delay)
    running.begin_hold(delay)
    return waiting


cdef Value hold_briefly(double delay) except 0:
    if not delay >= 0:
        refuse_negative(delay, "delay")
    running.check_delay(delay)
    running.begin_hold(delay)
    return waiting


cdef Value verb_suspend() except 0:
    running.check_caller()
    running.begin_wait(SUSPEND)
    return waiting


cdef Value verb_spawn(Value process, Value env, Value priority) except 0:
    body = box(process)
    started = start_process(body, box(env) if env else None, box(priority) if priority else None)
    return reference(<PyObject*>started)


cdef Value verb_despawn(Value process) except 0:
    target = <Process>process_for(process)
    remove_process(target)
    return reference(Py_None)


cdef Value verb_resume(Value process, Value signal) except 0:
    target = <Process>process_for(process)
    running.notify(target, RESUME, integer_or(SUCCESS, signal, "signal"), target.own_priority())
    return reference(Py_None)


cdef Value verb_interrupt(Value process, Value signal, Value priority) except 0:
    target = <Process>process_for(process)
    cdef int64_t number = integer_or(INTERRUPTED, signal, "signal")
    running.notify(target, INTERRUPT, number, priority_in(priority))
    return reference(Py_None)


cdef Value verb_set_priority(Value process, Value priority) except 0:
    target = <Process>process_for(process)
    rerank(target, priority_in(priority))
    return reference(Py_None)


cdef Value verb_timer_add(Value process, Value delay, Value signal) except 0:
    target = <Process>process_for(process)
    cdef double time = span(delay, "delay")
    return kept(add_timer(running, target, time, integer_or(TIMEOUT, signal, "signal")))


cdef Value verb_timer_add_unseen(Value process, Value delay, Value signal) except 0:
    target = <Process>process_for(process)
    cdef double time = span(delay, "delay")
    cdef int64_t number = integer_or(TIMEOUT, signal, "signal")
    if target.life == FINISHED:
        add_timer(running, target, time, number)  # it uses up a handle
    else:
        arm_timer(target, time, number)
    return reference(Py_None)


cdef Value verb_timers_clear(Value process) except 0:
    cdef PyObject* target = process_for(process)
    if (<Process>target).timers != NULL:
        running.clear_timers(<Process>target)
    return reference(Py_None)


cdef Value reinterpret(Value value, bint to_float) except 0:
    return park((i2f if to_float else f2i)(box(value)))


cdef Value view_struct(Value record_type, Value process) except 0:
    cdef PyObject* target = process_for(process)
    if unlikely(not is_record_of(pointer(record_type), <PyObject*>(<Process>target).record)):
        record_of(<type>pointer(record_type), <Process>target)
    return reference(<PyObject*>(<Process>target).record)


cdef bint is_logged(Value flags) except -1:
    return is_on(box(flags))


cdef Value open_context(Value* slot, Value manager) except 0:
    if is_units(manager):
        (<Units>pointer(manager)).open_block()
        assign(slot, manager)
        return manager
    owner = box(manager)
    enter, exit = special_method(owner, "__enter__"), special_method(owner, "__exit__")
    if enter is None or exit is None:
        refuse_context(owner)
    assign(slot, peek(<PyObject*>exit))
    return park(enter())


cdef bint close_context(Activation* frame, int line, Value exit, Value error) except -1:
    if is_units(exit):
        (<Units>pointer(exit)).close_block(error != 0, (<Routine>frame.routine).code, line)
        return False
    if error == 0:
        box(exit)(None, None, None)
        return False
    raised = box(error)
    return box(exit)(type(raised), raised, raised.__traceback__)


cdef Value verb_stream(Value name) except 0:
    return kept(stream_named(box(name)))


cdef Value method_draw(
    Draw which, PyObject* site, Value a, Value b, Value c, Value d, Value owner
) except 0:
    # It is given all of the distribution's parameters.
    if not is_a(owner, Stream):
        return call_instead(site, owner, a, b, c, d)
    cdef Stream stream = <Stream>pointer(owner)
    if which == draw_dice:
        return from_int(stream.draw_dice(integer(a, "min"), integer(b, "max")))
    cdef double w = real(a, role_in(which, 0)), x = real(b, role_in(which, 1)) if b else 0
    cdef double y = real(c, role_in(which, 2)) if c else 0
    cdef double z = real(d, role_in(which, 3)) if d else 0
    if which == draw_bernoulli:
        return boolean(stream.bernoulli(w))
    if which == draw_geometric or which == draw_poisson:
        return from_int(stream.geometric(w) if which == draw_geometric else stream.poisson(w))
    return from_float(draw_float(which, stream, w, x, y, z))


cdef inline Role role_in(Draw which, int place) noexcept:
    # As the methods of Stream convert their parameters.
    cdef bint is_length = which not in (
        draw_lognormal, draw_chi_squared, draw_f_dist, draw_bernoulli, draw_geometric, draw_poisson
    )
    if which in (draw_gamma, draw_weibull, draw_student_t, draw_pareto):
        is_length = place >= 1
    elif which == draw_beta:
        is_length = place >= 2
    elif which == draw_pert_mod:
        is_length = place < 3
    return draw_length if is_length else plain_number


cdef inline double draw_float(
    Draw which, Stream stream, double w, double x, double y, double z
) except? -1:
    if which == draw_exponential:
        return stream.draw_exponential(w)
    elif which == draw_uniform:
        return stream.draw_uniform(w, x)
    elif which == draw_triangular:
        return stream.draw_triangular(w, x, y)
    elif which == draw_normal:
        return stream.draw_normal(w, x)
    elif which == draw_lognormal:
        return stream.draw_lognormal(w, x)
    elif which == draw_gamma:
        return stream.draw_gamma(w, x)
    elif which == draw_weibull:
        return stream.draw_weibull(w, x)
    elif which == draw_beta:
        return stream.draw_beta(w, x, y, z)
    elif which == draw_pert:
        return stream.draw_pert(w, x, y)
    elif which == draw_pert_mod:
        return stream.draw_pert_mod(w, x, y, z)
    elif which == draw_logistic:
        return stream.draw_logistic(w, x)
    elif which == draw_cauchy:
        return stream.draw_cauchy(w, x)
    elif which == draw_student_t:
        return stream.draw_student_t(w, x, y)
    elif which == draw_pareto:
        return stream.draw_pareto(w, x)
    elif which == draw_rayleigh:
        return stream.draw_rayleigh(w)
    elif which == draw_chi_squared:
        return stream.chi_squared(w)
    return stream.f_dist(w, x)


cdef Value put_in_order(Value item, Value priority, Value queue) except 0:
    cdef Priority rank = priority_in(priority)
    return ready(kept((<PQueue>pointer(queue)).insert(box(item), rank)))


cdef Value take_first(Verb verb, double timeout, Value stock) except 0:
    cdef Value item = 0
    if not take_at_once(pointer(stock), &item):
        if likely((<Stock>pointer(stock)).await_first(verb, timeout) == WAITS):
            return waiting
        return ready(park(outcome(verb, TIMEOUT, True)))
    if verb == GET_ITEM:
        item = kept((SUCCEEDED, box_owned(item)))
    elif kind_of(item) == OBJECT:
        item = park(box_owned(item))
    (<Stock>pointer(stock)).serve_if_awaited()
    return ready(item)


cdef Value method_schedule(
    PyObject* site, Value delay, Value data, Value priority, Value owner
) except 0:
    if not is_a(owner, Event):
        return call_instead(site, owner, delay, data, priority, 0)
    event, payload = <Event>pointer(owner), box(data or small_int(0))
    cdef double time = event.time_after(span(delay, "delay"))
    return kept(event.add(time, payload, priority_in(priority)))


cdef Value method_work(PyObject* site, Value duration, Value owner) except 0:
    if unlikely(not (is_units(owner) and kind_of(duration) == FLOAT and float_in(duration) >= 0)):
        return call_instead(site, owner, duration, 0, 0, 0)
    result = start_plain_work(<Units>pointer(owner), float_in(duration))
    return waiting if likely(result is WAITING) else result_of(Py_NewRef(result))


cdef Value method_cancel(PyObject* site, Value entry, Value owner) except 0:
    if is_a(owner, PQueue):
        queue = <PQueue>pointer(owner)  # the item's finalizer might drop the last reference
        return small_int(queue.withdraw_entry(box(entry)))
    return call_instead(site, owner, entry, 0, 0, 0)


cdef Value method_position(PyObject* site, Value entry, Value owner) except 0:
    if is_a(owner, PQueue):
        queue = <PQueue>pointer(owner)
        return small_int(queue.place_of(box(entry)))
    return call_instead(site, owner, entry, 0, 0, 0)


cdef Value method_wait_for(PyObject* site, Value predicate, Value timeout, Value owner) except 0:
    if is_a(owner, Condition):
        condition = <Condition>pointer(owner)
        return signal_of(condition.await_signal(box(predicate), patience(timeout)))
    return call_instead(site, owner, predicate, timeout, 0, 0)


cdef Value method_signal(PyObject* site, Value owner) except 0:
    if is_a(owner, Condition):
        condition = <Condition>pointer(owner)  # its predicates might drop the last reference
        return small_int(condition.wake_passing())
    return call_instead(site, owner, 0, 0, 0, 0)
