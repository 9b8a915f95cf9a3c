# cython: wraparound=True, boundscheck=True
"""The uncommon cases of the operators in `_operators.pxd`."""

cimport numpy as np
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.object cimport PyObject_RichCompare
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc cimport math as libm

from cimba._core cimport Process
from cimba._cpython cimport raise_pending
from cimba._values cimport (
    NUMPY_FLOAT, NUMPY_INT, box, fits_int, is_a, keep_alive, numeric, park, peek, rotated,
)

import math
import operator as python

np.import_array()


cdef extern from "Python.h":
    PyObject* PyIter_Next(PyObject*)
    PyObject* PyErr_Occurred()
    void Py_XDECREF(PyObject*)


cdef tuple OPERATORS = tuple(
    getattr(python, f"__{prefix}{name}__", None)
    for prefix in ("", "i")
    for name in (
        "add sub mul truediv floordiv mod pow lshift rshift or xor and matmul - - -".split()
    )
)
cdef tuple BUILTINS = (
    python.neg, python.pos, python.invert, python.abs, float, int, len,
    math.floor, math.ceil, math.sqrt, math.exp, math.log, math.sin, math.cos, math.radians,
)


cdef inline bint is_whole(Value value) noexcept:
    return kind_of(value) == INT or kind_of(value) == NUMPY_INT


cdef inline bint is_numpy(Value value) noexcept:
    return kind_of(value) == NUMPY_FLOAT or kind_of(value) == NUMPY_INT


cdef inline bint is_real(Value value) noexcept:
    # Whether it is a number that a double holds exactly.
    if is_whole(value):
        return -(1LL << 53) <= int_in(value) <= 1LL << 53
    return kind_of(value) == FLOAT or kind_of(value) == NUMPY_FLOAT


cdef inline double real(Value value) noexcept:
    return <double>int_in(value) if is_whole(value) else float_in(value)


cdef inline Value unboxed(Value value) noexcept:
    if kind_of(value) != OBJECT:
        return value
    if pointer(value) == Py_True or pointer(value) == Py_False:
        return small_int(pointer(value) == Py_True)
    return numeric(value)


cdef inline Value on_integers(int operator, int64_t a, int64_t b, int kind) noexcept:
    # Zero if Python must decide.
    cdef int64_t result
    if operator == Add or operator == Sub:
        result = a + b if operator == Add else a - b
    elif operator == Mult and libm.fabs(<double>a * <double>b) < 1e18:
        result = a * b
    elif (operator == FloorDiv or operator == Mod) and b > 0:
        result = a % b + (b if a % b < 0 else 0)
        result = result if operator == Mod else (a - result) // b
    elif operator == BitAnd or operator == BitOr or operator == BitXor:
        result = a & b if operator == BitAnd else a | b if operator == BitOr else a ^ b
    else:
        return 0
    return <Value>result << 3 | kind if fits_int(result) else 0


cdef inline Value on_reals(int operator, double a, double b, int kind) noexcept:
    cdef double result
    if operator == Add or operator == Sub:
        result = a + b if operator == Add else a - b
    elif operator == Mult or (operator == Div and b != 0):
        result = a * b if operator == Mult else a / b
    elif operator == Mod and a > 0 and b > 0:
        result = libm.fmod(a, b)
    elif operator == Pow and kind == FLOAT and (a > 0 or (a < 0 and b == 2)):
        result = libm.pow(libm.fabs(a), b)
    else:
        return 0
    # Overflow and NaN raise or warn.
    return rotated(result) | kind if libm.isfinite(result) and rotated(result) & 7 == 0 else 0


cdef Value operate(int operator, Value a, Value b) except 0:
    cdef int plain = operator & ~IN_PLACE
    # The bitwise operators keep two bools a bool.
    cdef Value x = unboxed(a) if plain < BitOr else a, y = unboxed(b) if plain < BitOr else b
    cdef bint numpy = is_numpy(x) or is_numpy(y)
    cdef Value result = 0
    if is_whole(x) and is_whole(y) and plain != Div:
        result = on_integers(plain, int_in(x), int_in(y), NUMPY_INT if numpy else INT)
    elif is_real(x) and is_real(y):
        result = on_reals(plain, real(x), real(y), NUMPY_FLOAT if numpy else FLOAT)
    return result if result else park(OPERATORS[operator](box(a), box(b)))


cdef Value apply_slowly(Builtin function, Value a) except 0:
    cdef double x = real(a)
    if function == builtin_len:
        return small_int(len(box(a)))
    if kind_of(a) == INT and (function == builtin_neg or function == builtin_abs):
        return from_int(-int_in(a) if function == builtin_neg or x < 0 else int_in(a))
    if kind_of(a) == FLOAT and (function == builtin_neg or function == builtin_abs):
        return from_float(-x if function == builtin_neg else libm.fabs(x))
    if function >= builtin_float and is_real(a) and libm.fabs(x) < 1e15:
        if function == builtin_float:
            return from_float(x)
        if function == builtin_int:
            return small_int(<int64_t>x)
        if function == builtin_floor or function == builtin_ceil:
            x = libm.floor(x) if function == builtin_floor else libm.ceil(x)
            return small_int(<int64_t>x)
        if function == builtin_sin or function == builtin_cos:
            return from_float(libm.sin(x) if function == builtin_sin else libm.cos(x))
        if function == builtin_radians:
            return from_float(x * (libm.M_PI / 180))
        if function == builtin_exp and x < 700:
            return from_float(libm.exp(x))
        if (function == builtin_sqrt or function == builtin_log) and x > 0:
            return from_float(libm.sqrt(x) if function == builtin_sqrt else libm.log(x))
    return park(BUILTINS[<int>function](box(a)))


cdef Value comparison(int operator, Value a, Value b) except 0:
    if INT <= kind_of(a) <= FLOAT and INT <= kind_of(b) <= FLOAT:
        return boolean(compare(operator, a, b))
    return park(PyObject_RichCompare(box(a), box(b), operator))


cdef bint compare_slowly(int operator, Value a, Value b) except -1:
    cdef Value x = unboxed(a), y = unboxed(b)
    if is_real(x) and is_real(y):
        return ordered(operator, real(x) < real(y), real(x) == real(y), real(x) > real(y))
    return PyObject_RichCompare(box(a), box(b), operator)


cdef bint truth_slowly(Value value) except -1:
    return real(value) != 0 if is_real(value) else bool(box(value))


cdef bint is_same_number(Value a, Value b) except -1:
    x, y = box(a), box(b)
    return type(x) is type(y) and (kind_of(a) != FLOAT or kind_of(b) != FLOAT) and x == y


cdef bint contains(Value item, Value container) except -1:
    return box(item) in box(container)


cdef Value extreme_slowly(int operator, Value a, Value b) except 0:
    keep_alive(a)
    keep_alive(b)
    return b if compare(operator, b, a) else a


cdef inline Py_ssize_t position(Value index, Py_ssize_t length) noexcept:
    # Negative if it is no plain index within `length`.
    index = numeric(index) if kind_of(index) == OBJECT else index
    cdef int64_t number = int_in(index) + (length if int_in(index) < 0 else 0)
    return number if is_whole(index) and number < length else -1


cdef inline char* element(Value container, int dimensions, Value row, Value column) noexcept:
    # The address of an element of a plain float64 or int64 array; else NULL.
    if not is_a(container, np.ndarray):
        return NULL
    cdef np.ndarray array = <np.ndarray>pointer(container)
    if np.PyArray_NDIM(array) != dimensions or not np.PyArray_ISBEHAVED_RO(array):
        return NULL
    if np.PyArray_TYPE(array) != np.NPY_FLOAT64 and np.PyArray_TYPE(array) != np.NPY_INT64:
        return NULL
    cdef Py_ssize_t i = position(row, np.PyArray_DIM(array, 0))
    cdef Py_ssize_t j = position(column, np.PyArray_DIM(array, 1)) if column else 0
    if i < 0 or j < 0:
        return NULL
    return <char*>(np.PyArray_GETPTR2(array, i, j) if column else np.PyArray_GETPTR1(array, i))


cdef inline bint holds_floats(Value array) noexcept:
    return np.PyArray_TYPE(<np.ndarray>pointer(array)) == np.NPY_FLOAT64


cdef inline Value read_element(Value array, char* address) noexcept:
    if address == NULL:
        return 0
    cdef Value bits = rotated((<double*>address)[0])
    if holds_floats(array):
        return 0 if bits & 7 else bits | NUMPY_FLOAT
    return (<Value*>address)[0] << 3 | NUMPY_INT if fits_int((<int64_t*>address)[0]) else 0


cdef Value find_item(Value container, Value index) except 0:
    cdef PyObject* sequence = pointer(container)
    cdef Py_ssize_t place
    if is_sequence(container):
        place = position(index, Py_SIZE(sequence))
        if place >= 0:
            return keep_alive(peek(items_of(sequence)[place]))
    cdef Value item = read_element(container, element(container, 1, index, 0))
    return item if item else park(box(container)[box(index)])


cdef Value get_cell(Value container, Value row, Value column) except 0:
    cdef Value item = read_element(container, element(container, 2, row, column))
    return item if item else park(box(container)[box(row), box(column)])


cdef int set_item(Value item, Value container, Value index) except -1:
    cdef char* address = element(container, 1, index, 0)
    if address != NULL and np.PyArray_ISWRITEABLE(<np.ndarray>pointer(container)):
        if holds_floats(container):
            if is_real(item):
                (<double*>address)[0] = real(item)
                return 0
        elif is_whole(item):
            (<int64_t*>address)[0] = int_in(item)
            return 0
        elif is_a(item, Process):
            (<int64_t*>address)[0] = (<Process>pointer(item)).as_integer()
            return 0
    box(container)[box(index)] = box(item)
    return 0


cdef Value pack(bint as_list, Value a, Value b, Value c, Value d, Value e, Value f) except 0:
    cdef Value[7] values = [a, b, c, d, e, f, 0]
    cdef Py_ssize_t i, count = 0
    while values[count]:
        keep_alive(values[count])  # making the container may run the garbage collector
        count += 1
    packed = PyList_New(count) if as_list else PyTuple_New(count)
    for i in range(count):
        item = box(values[i])
        Py_INCREF(item)
        if as_list:
            PyList_SET_ITEM(packed, i, item)
        else:
            PyTuple_SET_ITEM(packed, i, item)
    return park(packed)


cdef Value new_dict(Value a, Value b, Value c, Value d, Value e, Value f) except 0:
    cdef dict made = {}
    if a:
        made[box(a)] = box(b)
    if c:
        made[box(c)] = box(d)
    if e:
        made[box(e)] = box(f)
    return park(made)


cdef Value new_slice(Value start, Value stop, Value step) except 0:
    return park(slice(box(start), box(stop), box(step)))


cdef int start_any_range(Value* loop, Value a, Value b, Value c) except -1:
    cdef Value[3] bounds = [a if b else small_int(0), b if b else a, c if c else small_int(1)]
    cdef int i
    for i in range(3):
        bounds[i] = unboxed(bounds[i])
        if not (is_whole(bounds[i]) and is_real(bounds[i])) or bounds[2] >> 3 == 0:
            return start_loop(loop, park(range(*box(pack(False, a, b, c, 0, 0, 0)))))
    for i in range(3):
        assign(loop + i, small_int(int_in(bounds[i])))
    return 0


cdef int start_loop(Value* loop, Value iterable) except -1:
    iterator = iter(box(iterable))
    assign(loop, reference(<PyObject*>iterator))
    return 0


cdef bint iterate_once(Value* loop, Value* item) except -1:
    cdef PyObject* given = PyIter_Next(pointer(loop[0]))
    if given == NULL:
        return raise_pending() if PyErr_Occurred() else False
    found = <object>given
    Py_XDECREF(given)
    item[0] = park(found)
    return True
