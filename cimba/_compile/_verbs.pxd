# The engine's commonest calls, on Values and C numbers. An argument that was not given is zero.
# A method's `owner` may be of any class: if it is not ours, the call is an ordinary one.

from cpython.object cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from cimba._compile._calls cimport call_instead
from cimba._compile._frames cimport Activation, waiting
from cimba._compile._objects cimport Py_None
from cimba._compile._operators cimport double_of, is_real
from cimba._core cimport (
    ACQUIRE, DONE, GET, GET_ITEM, PREEMPT, PUT, SUCCESS, TAKE_ITEM, TIMEOUT, WAITS, Progress, Verb,
    running,
)
from cimba._entities cimport Entity, Queue
from cimba._engine._hints cimport likely
from cimba._engine._holdings cimport Units
from cimba._engine._pools cimport Pool, Resource
from cimba._engine._stats cimport Dataset
from cimba._engine._status cimport Status
from cimba._engine._stores cimport PQueue, Store
from cimba._engine._values cimport (
    FLOAT, FLOAT_BITS, INT, OBJECT, Value, float_in, from_int, int_in, is_a, is_in_double,
    keep_alive, kind_of, pointer, reference, small_int,
)
from cimba.random cimport main_stream


cdef enum Draw:
    # Those with float parameters and results,
    draw_uniform, draw_triangular, draw_normal, draw_lognormal, draw_gamma, draw_weibull
    draw_beta, draw_pert, draw_pert_mod, draw_logistic, draw_cauchy, draw_student_t, draw_pareto
    draw_rayleigh, draw_chi_squared, draw_f_dist, draw_exponential
    # and others.
    draw_bernoulli, draw_geometric, draw_poisson, draw_dice


cdef enum Role:  # of a real argument
    plain_number
    hold_delay
    draw_length  # a parameter that may be a timedelta


cdef double convert(Value value, Role role) except? -1
cdef int64_t convert_whole(Value value, str name, bint is_amount) except? -1
cdef double convert_span(Value value, str name) except -1
cdef Value reinterpret(Value value, bint to_float) except 0

cdef Value verb_stream(Value name) except 0
cdef Value verb_hold(double delay) except 0
cdef Value verb_suspend() except 0
cdef Value verb_spawn(Value process, Value env, Value priority) except 0
cdef Value verb_despawn(Value process) except 0
cdef Value verb_resume(Value process, Value signal) except 0
cdef Value verb_interrupt(Value process, Value signal, Value priority) except 0
cdef Value verb_set_priority(Value process, Value priority) except 0
cdef Value verb_timer_add(Value process, Value delay, Value signal) except 0
cdef Value verb_timer_add_unseen(Value process, Value delay, Value signal) except 0  # no handle
cdef Value verb_timers_clear(Value process) except 0
cdef Value view_struct(Value record_type, Value process) except 0
cdef bint is_logged(Value flags) except -1
# A `with` block. Its slot keeps the bound `__exit__`, or else the Resource or Pool itself.
cdef Value open_context(Value* slot, Value manager) except 0
# Returns whether to suppress the error.
cdef bint close_context(Activation* frame, int line, Value exit, Value error) except -1

# The owner comes last, so that no Python code need run between finding it and using it.
cdef Value method_draw(
    Draw which, PyObject* site, Value a, Value b, Value c, Value d, Value owner
) except 0
cdef Value method_signal(PyObject* site, Value owner) except 0
cdef Value method_schedule(
    PyObject* site, Value delay, Value data, Value priority, Value owner
) except 0
cdef Value method_cancel(PyObject* site, Value entry, Value owner) except 0
cdef Value method_position(PyObject* site, Value entry, Value owner) except 0
cdef Value method_wait_for(PyObject* site, Value predicate, Value timeout, Value owner) except 0
cdef Value method_work(PyObject* site, Value duration, Value owner) except 0
cdef Value put_in_order(Value item, Value priority, Value queue) except 0
cdef Value take_first(Verb verb, double timeout, Value stock) except 0


cdef inline int64_t integer(Value value, str name) except? -1:
    return int_in(value) if likely(kind_of(value) == INT) else convert_whole(value, name, False)


cdef inline int64_t units(Value amount) except -1:
    if amount == 0:
        return 1
    if likely(kind_of(amount) == INT and int_in(amount) >= 0):
        return int_in(amount)
    return convert_whole(amount, "amount", True)


cdef inline double span(Value value, str name) except -1:
    if likely(kind_of(value) == FLOAT and float_in(value) >= 0):
        return float_in(value)
    return convert_span(value, name)


cdef inline double patience(Value timeout) except -1:
    return INFINITY if timeout == 0 or pointer(timeout) == Py_None else span(timeout, "timeout")


cdef inline Value ready(Value result) noexcept:
    running.ready = pointer(result)
    return result


cdef inline Value signal_of(Progress progress) noexcept:
    if likely(progress == DONE):
        return ready(small_int(SUCCESS))
    return waiting if progress == WAITS else ready(small_int(TIMEOUT))


cdef inline Value verb_dice(Value low, Value high) except 0:
    return from_int(main_stream.draw_dice(integer(low, "min"), integer(high, "max")))


cdef inline double verb_now() noexcept:
    return running.now  # compiled code runs only in a trial


cdef inline Value verb_current() noexcept:
    return small_int(0) if running.current is None else reference(<PyObject*>running.current)


cdef inline bint is_units(Value owner) noexcept:
    return is_a(owner, Pool) or is_a(owner, Resource)


cdef inline bint is_counted(Value owner, Value amount) noexcept:
    # Whether it is a Queue of whole numbers, and is to stay one.
    is_whole = amount == 0 or kind_of(amount) == INT
    return is_a(owner, Queue) and is_whole and (<Queue>pointer(owner)).record.scale == 1


cdef inline bint is_stock(Value owner) noexcept:
    return is_a(owner, Store) or is_a(owner, PQueue)


cdef inline Value method_put(
    PyObject* site, Value item, Value priority, Value timeout, Value owner
) except 0:
    if item and not priority and is_a(owner, Store):
        return signal_of((<Store>pointer(owner)).deposit(item, patience(timeout)))
    if not priority and is_counted(owner, item):
        return signal_of((<Queue>pointer(owner)).transfer(PUT, units(item), patience(timeout)))
    if item and not timeout and is_a(owner, PQueue):
        return put_in_order(item, priority, owner)
    return call_instead(site, owner, item, priority, timeout, 0)


cdef inline Value method_get(PyObject* site, Value amount, Value timeout, Value owner) except 0:
    if is_counted(owner, amount):
        return signal_of((<Queue>pointer(owner)).transfer(GET, units(amount), patience(timeout)))
    if not amount and is_stock(owner):
        return take_first(GET_ITEM, patience(timeout), owner)
    return call_instead(site, owner, amount, timeout, 0, 0)


cdef inline Value method_take(PyObject* site, Value timeout, Value owner) except 0:
    if likely(is_stock(owner)):
        return take_first(TAKE_ITEM, patience(timeout), owner)
    return call_instead(site, owner, timeout, 0, 0, 0)


cdef inline bint counts_units(Value owner, Value amount) noexcept:
    return likely((not amount and is_a(owner, Resource)) or is_a(owner, Pool))


cdef inline Value method_request(
    Verb verb, PyObject* site, Value amount, Value timeout, Value owner
) except 0:
    if counts_units(owner, amount):
        return signal_of((<Units>pointer(owner)).request(verb, units(amount), patience(timeout)))
    return call_instead(site, owner, amount, timeout, 0, 0)


cdef inline Value method_acquire(PyObject* site, Value amount, Value timeout, Value owner) except 0:
    return method_request(ACQUIRE, site, amount, timeout, owner)


cdef inline Value method_preempt(PyObject* site, Value amount, Value timeout, Value owner) except 0:
    return method_request(PREEMPT, site, amount, timeout, owner)


cdef inline Value method_release(PyObject* site, Value amount, Value owner) except 0:
    if counts_units(owner, amount):
        (<Units>pointer(owner)).give_back(units(amount))
        return reference(Py_None)
    return call_instead(site, owner, amount, 0, 0, 0)


cdef inline Value method_held(PyObject* site, Value process, Value owner) except 0:
    if likely(is_units(owner) and process == reference(<PyObject*>running.current)):
        if likely((<Units>pointer(owner)).trial.is_clear):
            return from_int((<Units>pointer(owner)).tell_held(pointer(process)))
    return call_instead(site, owner, process, 0, 0, 0)


cdef inline Value method_add(PyObject* site, Value sample, Value owner) except 0:
    if likely(is_a(owner, Dataset) and is_real(sample)):
        (<Dataset>pointer(owner)).append(double_of(sample))
        return reference(Py_None)
    return call_instead(site, owner, sample, 0, 0, 0)


cdef inline Value method_set(PyObject* site, Value label, Value owner) except 0:
    if likely(is_a(owner, Status) and kind_of(label) == OBJECT):
        (<Status>pointer(keep_alive(owner))).change_to(<object>pointer(label))
        return reference(Py_None)
    return call_instead(site, owner, label, 0, 0, 0)


cdef inline Value method_available(PyObject* site, Value owner) except 0:
    if likely(is_units(owner)):
        return from_int((<Units>pointer(owner)).room())
    return call_instead(site, owner, 0, 0, 0, 0)


cdef inline Value level_of(PyObject* site, Value owner, bint is_ours) except 0:
    if likely(is_ours):
        return from_int((<Entity>pointer(owner)).record.level)
    return call_instead(site, owner, 0, 0, 0, 0)


cdef inline Value method_length(PyObject* site, Value owner) except 0:
    return level_of(site, owner, is_stock(owner))


cdef inline Value method_level(PyObject* site, Value owner) except 0:
    return level_of(site, owner, is_counted(owner, 0))


cdef inline Value method_in_use(PyObject* site, Value owner) except 0:
    return level_of(site, owner, is_units(owner))


cdef inline double real(Value value, Role role) except? -1:
    return float_in(value) if likely(kind_of(value) == FLOAT) else convert(value, role)


cdef inline double real_argument(Value given, double* beside, Role role) except? -1:
    return beside[0] if likely(is_in_double(given)) else convert(given, role)


cdef inline Value verb_f2i(Value value) except 0:
    return value - FLOAT + FLOAT_BITS if kind_of(value) == FLOAT else reinterpret(value, False)


cdef inline Value verb_i2f(Value value) except 0:
    return value - FLOAT_BITS + FLOAT if kind_of(value) == FLOAT_BITS else reinterpret(value, True)
