# The engine's commonest calls, on Values and C numbers. An argument that was not given is zero.
# A method's `owner` may be of any class: if it is not ours, the call is an ordinary one.

from cpython.object cimport PyObject

from cimba._compile._frames cimport call_method
from cimba._compile._operators cimport HAS_SMALL_INT, compute, operate
from cimba._core cimport running
from cimba._entities cimport Entity, Queue
from cimba._pools cimport Pool, Resource, Units
from cimba._stores cimport PQueue, Store
from cimba._values cimport (
    FLOAT, FLOAT_BITS, INT, Value, float_in, from_int, is_a, kind_of, likely, pointer, reference,
    small_int,
)


cdef enum Distribution:
    # Those with float parameters and results,
    draw_uniform, draw_triangular, draw_normal, draw_lognormal, draw_gamma, draw_weibull
    draw_beta, draw_pert, draw_pert_mod, draw_logistic, draw_cauchy, draw_student_t, draw_pareto
    draw_rayleigh, draw_chi_squared, draw_f_dist, draw_exponential
    # and others.
    draw_bernoulli, draw_geometric, draw_poisson, draw_dice


cdef double convert(Value value, bint is_delay) except? -1
cdef Value reinterpret(Value value, bint to_float) except 0

cdef double verb_exponential(double mean) except -1
cdef double verb_draw(Distribution which, double w, double x, double y, double z) except? -1
cdef Value verb_bernoulli(double p) except 0
cdef Value verb_dice(Value low, Value high) except 0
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

# The owner comes last, so that no Python code need run between finding it and using it.
cdef Value method_draw(
    Distribution which, PyObject* site, Value a, Value b, Value c, Value d, Value owner
) except 0
cdef Value method_put(
    PyObject* site, Value item, Value priority, Value timeout, Value owner
) except 0
cdef Value method_get(PyObject* site, Value amount, Value timeout, Value owner) except 0
cdef Value method_take(PyObject* site, Value timeout, Value owner) except 0
cdef Value method_acquire(PyObject* site, Value amount, Value timeout, Value owner) except 0
cdef Value method_preempt(PyObject* site, Value amount, Value timeout, Value owner) except 0
cdef Value method_release(PyObject* site, Value amount, Value owner) except 0
cdef Value method_wait_for(PyObject* site, Value predicate, Value timeout, Value owner) except 0
cdef Value method_signal(PyObject* site, Value owner) except 0
cdef Value method_add(PyObject* site, Value sample, Value owner) except 0
cdef Value method_held(PyObject* site, Value process, Value owner) except 0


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


cdef inline Value method_available(PyObject* site, Value owner) except 0:
    if likely(is_units(owner)):
        return from_int((<Units>pointer(owner)).free_units())
    return call_method(site, owner, 0, 0, 0, 0, 0, 0)


cdef inline Value level_of(PyObject* site, Value owner, bint is_ours) except 0:
    if likely(is_ours):
        return from_int((<Entity>pointer(owner)).record.level)
    return call_method(site, owner, 0, 0, 0, 0, 0, 0)


cdef inline Value method_length(PyObject* site, Value owner) except 0:
    return level_of(site, owner, is_a(owner, Store) or is_a(owner, PQueue))


cdef inline Value method_level(PyObject* site, Value owner) except 0:
    return level_of(site, owner, is_counted(owner, 0))


cdef inline Value method_in_use(PyObject* site, Value owner) except 0:
    return level_of(site, owner, is_units(owner))


cdef inline double real(Value value, bint is_delay) except? -1:
    return float_in(value) if likely(kind_of(value) == FLOAT) else convert(value, is_delay)


cdef inline double real_arithmetic(int operator, Value a, Value b, bint is_delay) except? -1:
    cdef double result = 0
    if likely(compute(operator, a, b, &result)):
        return result
    return real(operate(operator & ~HAS_SMALL_INT, a, b), is_delay)


cdef inline Value verb_f2i(Value value) except 0:
    return value - FLOAT + FLOAT_BITS if kind_of(value) == FLOAT else reinterpret(value, False)


cdef inline Value verb_i2f(Value value) except 0:
    return value - FLOAT_BITS + FLOAT if kind_of(value) == FLOAT_BITS else reinterpret(value, True)
