"""The engine's commonest calls, as compiled code makes them."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from cimba._arguments cimport as_amount, as_integer, as_span, as_timeout
from cimba._compile._frames cimport call_method, result_of, waiting
from cimba._compile._operators cimport Py_None, boolean
from cimba._core cimport (
    ACQUIRE, GET, GET_ITEM, PREEMPT, PUT, SUCCESS, TAKE_ITEM, Process, Verb, running,
)
from cimba._entities cimport Queue
from cimba._logging cimport is_on
from cimba._pools cimport Pool, Resource, Units
from cimba._processes cimport record_of, start_process
from cimba._stats cimport Dataset
from cimba._stores cimport ANYTHING, PQueue, Stock, Store
from cimba._values cimport (
    FLOAT, FLOAT_BITS, INT, OBJECT, box, float_in, from_float, from_int, int_in, keep_alive,
    kind_of, park, peek, pointer, reference, release, small_int,
)
from cimba.random cimport Stream, main_stream

from cimba._stores import f2i, i2f


cdef inline bint is_a(Value owner, type cls) noexcept:
    return kind_of(owner) == OBJECT and <PyObject*>pointer(owner).ob_type == <PyObject*>cls


cdef inline double parameter(Value value) except? -1:
    if kind_of(value) == FLOAT:
        return float_in(value)
    return <double>int_in(value) if kind_of(value) == INT else <double>box(value)


cdef inline double span(Value value, str name) except -1:
    if kind_of(value) == FLOAT and float_in(value) >= 0:
        return float_in(value)
    return as_span(box(value), name)


cdef inline double patience(Value timeout) except -1:
    if timeout == 0 or pointer(timeout) == Py_None:
        return INFINITY
    return span(timeout, "timeout")


cdef inline int64_t units(Value amount) except -1:
    if amount == 0:
        return 1
    if kind_of(amount) == INT and int_in(amount) >= 0:
        return int_in(amount)
    return as_amount(box(amount), "amount")


cdef inline Value ready(Value result) noexcept:
    running.ready = pointer(result)
    return result


cdef Value verb_now() except 0:
    running.check_running()
    return from_float(running.now)


cdef Value verb_current() except 0:
    running.check_running()
    return small_int(0) if running.current is None else reference(<PyObject*>running.current)


cdef Value verb_hold(Value delay) except 0:
    running.begin_hold(span(delay, "delay"))
    return waiting


cdef Value verb_spawn(Value process, Value env, Value priority) except 0:
    body = box(process)
    return park(start_process(body, box(env) if env else None, box(priority) if priority else None))


cdef Value verb_f2i(Value value) except 0:
    return value - FLOAT + FLOAT_BITS if kind_of(value) == FLOAT else park(f2i(box(value)))


cdef Value verb_i2f(Value value) except 0:
    return value - FLOAT_BITS + FLOAT if kind_of(value) == FLOAT_BITS else park(i2f(box(value)))


cdef Value verb_exponential(Value mean) except 0:
    return from_float(main_stream.draw_exponential(parameter(mean) if mean else 1))


cdef Value view_struct(Value record_type, Value process) except 0:
    running.check_running()
    return park(record_of(<type>pointer(record_type), running.find_process(box(process))))


cdef bint is_logged(Value flags) except -1:
    return is_on(box(flags))


cdef Value draw(
    Distribution which, PyObject* site, Value owner, Value a, Value b, Value c, Value d
) except 0:
    if owner and not is_a(owner, Stream):
        return call_method(site, owner, a, b, c, d, 0, 0)
    cdef Stream stream = <Stream>pointer(owner) if owner else main_stream
    if which == draw_dice:
        return from_int(stream.dice(box(a), box(b)))
    # A parameter with a default has 0 if it is a location, else 1.
    cdef bint from_zero = which == draw_uniform or which == draw_normal
    cdef double w = parameter(a) if a else not from_zero
    cdef double x = parameter(b) if b else which != draw_student_t
    cdef double y = parameter(c) if c else which == draw_student_t
    cdef double z = parameter(d) if d else 1
    if which == draw_bernoulli:
        return boolean(stream.bernoulli(w))
    if which == draw_geometric or which == draw_poisson:
        return from_int(stream.geometric(w) if which == draw_geometric else stream.poisson(w))
    return from_float(draw_float(which, stream, w, x, y, z))


cdef inline double draw_float(
    Distribution which, Stream stream, double w, double x, double y, double z
) except? -1:
    if which == draw_exponential:
        return stream.draw_exponential(w)
    elif which == draw_uniform:
        return stream.uniform(w, x)
    elif which == draw_triangular:
        return stream.triangular(w, x, y)
    elif which == draw_normal:
        return stream.normal(w, x)
    elif which == draw_lognormal:
        return stream.lognormal(w, x)
    elif which == draw_gamma:
        return stream.gamma(w, x)
    elif which == draw_weibull:
        return stream.weibull(w, x)
    elif which == draw_beta:
        return stream.beta(w, x, y, z)
    elif which == draw_pert:
        return stream.pert(w, x, y)
    elif which == draw_pert_mod:
        return stream.pert_mod(w, x, y, z)
    elif which == draw_logistic:
        return stream.logistic(w, x)
    elif which == draw_cauchy:
        return stream.cauchy(w, x)
    elif which == draw_student_t:
        return stream.student_t(w, x, y)
    elif which == draw_pareto:
        return stream.pareto(w, x)
    elif which == draw_rayleigh:
        return stream.rayleigh(w)
    elif which == draw_chi_squared:
        return stream.chi_squared(w)
    return stream.f_dist(w, x)


cdef Value method_put(
    PyObject* site, Value owner, Value item, Value priority, Value timeout
) except 0:
    if is_a(owner, Store) and item and not priority:
        if not timeout and (<Store>pointer(owner)).put_at_once(item):
            return ready(small_int(SUCCESS))
        return result_of((<Store>pointer(owner)).deposit(box(item), patience(timeout)))
    if is_a(owner, Queue) and not priority:
        return result_of((<Queue>pointer(owner)).transfer(PUT, units(item), patience(timeout)))
    if is_a(owner, PQueue) and item and not timeout:
        rank = as_integer(box(priority), "priority") if priority else 0
        return ready(park((<PQueue>pointer(owner)).insert(box(item), rank)))
    return call_method(site, owner, item, priority, timeout, 0, 0, 0)


cdef inline Value take_first(Value owner, Verb verb, Value timeout) except 0:
    return result_of((<Stock>pointer(owner)).fetch(verb, ANYTHING, None, patience(timeout)))


cdef Value method_get(PyObject* site, Value owner, Value amount, Value timeout) except 0:
    if is_a(owner, Queue):
        return result_of((<Queue>pointer(owner)).transfer(GET, units(amount), patience(timeout)))
    if (is_a(owner, Store) or is_a(owner, PQueue)) and not amount:
        return take_first(owner, GET_ITEM, timeout)
    return call_method(site, owner, amount, timeout, 0, 0, 0, 0)


cdef Value method_take(PyObject* site, Value owner, Value timeout) except 0:
    cdef Value item
    if is_a(owner, Store) and not timeout:
        item = (<Store>pointer(owner)).take_at_once()
        if item and kind_of(item) == OBJECT:
            taken = <object>pointer(item)
            release(item)
            item = park(taken)
        if item:
            return ready(item)
    if is_a(owner, Store) or is_a(owner, PQueue):
        return take_first(owner, TAKE_ITEM, timeout)
    return call_method(site, owner, timeout, 0, 0, 0, 0, 0)


cdef inline bint counts_units(Value owner, Value amount) noexcept:
    return is_a(owner, Pool) or (is_a(owner, Resource) and not amount)


cdef inline Value request(
    Verb verb, PyObject* site, Value owner, Value amount, Value timeout
) except 0:
    if counts_units(owner, amount):
        return result_of((<Units>pointer(owner)).request(verb, units(amount), patience(timeout)))
    return call_method(site, owner, amount, timeout, 0, 0, 0, 0)


cdef Value method_acquire(PyObject* site, Value owner, Value amount, Value timeout) except 0:
    return request(ACQUIRE, site, owner, amount, timeout)


cdef Value method_preempt(PyObject* site, Value owner, Value amount, Value timeout) except 0:
    return request(PREEMPT, site, owner, amount, timeout)


cdef Value method_release(PyObject* site, Value owner, Value amount) except 0:
    if counts_units(owner, amount):
        (<Units>pointer(owner)).give_back(units(amount))
        return reference(Py_None)
    return call_method(site, owner, amount, 0, 0, 0, 0, 0)


cdef Value method_add(PyObject* site, Value owner, Value sample) except 0:
    if is_a(owner, Dataset) and (kind_of(sample) == FLOAT or kind_of(sample) == INT):
        (<Dataset>pointer(owner)).append(parameter(sample))
        return reference(Py_None)
    return call_method(site, owner, sample, 0, 0, 0, 0, 0)


cdef Value method_held(PyObject* site, Value owner, Value process) except 0:
    if counts_units(owner, 0) and process == reference(<PyObject*>running.current):
        if running.current is not None and (<Units>pointer(owner)).trial is running:
            return from_int((<Units>pointer(owner)).held_by(pointer(process)))
    return call_method(site, owner, process, 0, 0, 0, 0, 0)


cdef Value method_available(PyObject* site, Value owner) except 0:
    if counts_units(owner, 0):
        return from_int((<Units>pointer(owner)).free_units())
    return call_method(site, owner, 0, 0, 0, 0, 0, 0)


cdef Value method_length(PyObject* site, Value owner) except 0:
    if is_a(owner, Store) or is_a(owner, PQueue):
        return small_int((<Stock>pointer(owner)).record.level)
    return call_method(site, owner, 0, 0, 0, 0, 0, 0)
