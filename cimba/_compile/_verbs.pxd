# The engine's commonest calls, on Values. An argument that was not given is zero.
# A method's `owner` may be of any class: if it is not ours, the call is an ordinary one.

from cpython.object cimport PyObject

from cimba._values cimport Value


cdef enum Distribution:  # those whose parameters are all floats
    draw_uniform, draw_triangular, draw_normal, draw_lognormal, draw_gamma, draw_weibull
    draw_beta, draw_pert, draw_pert_mod, draw_logistic, draw_cauchy, draw_student_t, draw_pareto
    draw_rayleigh, draw_chi_squared, draw_f_dist, draw_bernoulli, draw_geometric, draw_poisson
    draw_exponential, draw_dice


cdef Value verb_now() except 0
cdef Value verb_current() except 0
cdef Value verb_hold(Value delay) except 0
cdef Value verb_spawn(Value process, Value env, Value priority) except 0
cdef Value verb_f2i(Value value) except 0
cdef Value verb_i2f(Value value) except 0
cdef Value verb_exponential(Value mean) except 0
cdef Value view_struct(Value record_type, Value process) except 0
cdef bint is_logged(Value flags) except -1

# From the main stream if `owner` is zero.
cdef Value draw(
    Distribution which, PyObject* site, Value owner, Value a, Value b, Value c, Value d
) except 0

cdef Value method_put(
    PyObject* site, Value owner, Value item, Value priority, Value timeout
) except 0
cdef Value method_get(PyObject* site, Value owner, Value amount, Value timeout) except 0
cdef Value method_take(PyObject* site, Value owner, Value timeout) except 0
cdef Value method_acquire(PyObject* site, Value owner, Value amount, Value timeout) except 0
cdef Value method_preempt(PyObject* site, Value owner, Value amount, Value timeout) except 0
cdef Value method_release(PyObject* site, Value owner, Value amount) except 0
cdef Value method_add(PyObject* site, Value owner, Value sample) except 0
cdef Value method_held(PyObject* site, Value owner, Value process) except 0
cdef Value method_available(PyObject* site, Value owner) except 0
cdef Value method_length(PyObject* site, Value owner) except 0
