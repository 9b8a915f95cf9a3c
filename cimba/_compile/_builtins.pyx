"""The common cases of some of Python's built-in functions."""

from cpython.version cimport PY_MINOR_VERSION
from libc.math cimport fabs, rint
from libc.stdint cimport int64_t

from cimba._compile._containers cimport is_sequence
from cimba._compile._objects cimport Py_SIZE, is_tuple, items_of
from cimba._compile._operators cimport UNDECIDED, is_unremarkable, sign_between
from cimba._compile._untraced cimport *
from cimba._engine._values cimport (
    FLOAT, INT, OBJECT, fits_int, float_in, from_float, int_in, keep_alive, kind_of, peek, pointer,
    small_float, small_int,
)

import builtins

cdef object least = builtins.min, greatest = builtins.max
cdef object total = builtins.sum, nearest = builtins.round
cdef double[12] TENS = [1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11]


cdef Value built_in_result(PyObject* function, Value* arguments, Py_ssize_t count) except? 0:
    if function == <PyObject*>least or function == <PyObject*>greatest:
        return extreme(-1 if function == <PyObject*>least else 1, arguments, count)
    if function == <PyObject*>total and count == 1 and is_sequence(arguments[0]):
        return summed(items_of(pointer(arguments[0])), Py_SIZE(pointer(arguments[0])))
    if function == <PyObject*>nearest and 1 <= count <= 2 and kind_of(arguments[0]) == FLOAT:
        return rounded(float_in(arguments[0]), arguments[1] if count == 2 else 0)
    return 0


cdef inline Value extreme(int wanted_sign, Value* arguments, Py_ssize_t count) except? 0:
    cdef PyObject** items = NULL
    cdef Value item, best = 0
    cdef Py_ssize_t i
    cdef int sign
    if count == 1:
        if not is_sequence(arguments[0]):
            return 0
        items, count = items_of(pointer(arguments[0])), Py_SIZE(pointer(arguments[0]))
    for i in range(count):
        item = arguments[i] if items == NULL else peek(items[i])
        if kind_of(item) == OBJECT and not is_tuple(pointer(item)):
            return 0
        sign = sign_between(item, best) if best else wanted_sign
        if sign == UNDECIDED:
            return 0
        best = item if sign == wanted_sign else best
    return keep_alive(best) if best else 0


cdef inline Value summed(PyObject** items, Py_ssize_t count) noexcept:
    # How Python adds an int to floats depends on its version, so the items must be of one kind.
    cdef int kind = kind_of(peek(items[0])) if count else INT
    cdef Value item
    cdef int64_t whole = 0
    cdef double real = 0, lost = 0, term, grown
    cdef Py_ssize_t i
    for i in range(count):
        item = peek(items[i])
        if kind_of(item) != kind or kind == OBJECT or not fits_int(whole):
            return 0
        if kind == INT:
            whole += int_in(item)
            continue
        term = float_in(item)
        grown = real + term
        if PY_MINOR_VERSION >= 12:  # it compensates for rounding, by Neumaier's method
            lost += (real - grown) + term if fabs(real) >= fabs(term) else (term - grown) + real
        real = grown
    if kind == INT:
        return small_int(whole) if fits_int(whole) else 0
    return small_float(real + lost) if is_unremarkable(real + lost) else 0


cdef inline Value rounded(double number, Value places) except? 0:
    if places == 0:
        return small_int(<int64_t>rint(number)) if fabs(number) < 1e15 else 0
    if kind_of(places) != INT or not 0 <= int_in(places) < 12:
        return 0
    # Python rounds the exact decimal. The product is within 1e-4 of that, so it tells the digits
    # unless it is near a tie; and a quotient of two exact numbers is the float nearest to them.
    cdef double scaled = number * TENS[int_in(places)], digits = rint(scaled)
    if not (fabs(scaled) < 1e12 and fabs(scaled - digits) < 0.499):
        return 0
    return from_float(digits / TENS[int_in(places)])
