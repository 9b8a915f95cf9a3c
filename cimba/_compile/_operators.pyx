# cython: wraparound=True, boundscheck=True
"""The uncommon cases of the operators in `_operators.pxd`."""

from cpython.number cimport PyNumber_Add, PyNumber_Multiply, PyNumber_Subtract
from cpython.object cimport PyObject, PyObject_RichCompare
from libc cimport math as libm

from cimba._compile._objects cimport (
    Class, Py_SIZE, boolean, class_of, is_list, is_text, is_tuple, items_of,
)
from cimba._compile._untraced cimport *
from cimba._engine._values cimport as_value, box, fits_int, from_float, park, peek, rotated

import math
import operator as python

cdef tuple OPERATORS = tuple(
    getattr(python, f"__{prefix}{name}__", None)
    for prefix in ("", "i")
    for name in (
        "add sub mul truediv floordiv mod pow lshift rshift or xor and matmul - - -".split()
    )
)
cdef tuple BUILTINS = (
    python.neg, python.pos, python.invert, python.abs, float, int,
    math.floor, math.ceil, math.sqrt, math.exp, math.log, math.sin, math.cos, math.radians,
)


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
    elif operator == FloorDiv and b > 0 and 0 < libm.fabs(a) < 1e12 * b:
        result = libm.fmod(a, b)  # Python divides what is left, which is all but a whole multiple
        result = libm.rint((a - result) / b) - (result < 0) + 0.0
    else:
        return 0
    return rotated(result) | kind if is_unremarkable(result) else 0


cdef Value operate(int operator, Value a, Value b, double first, double second) except 0:
    a, b = as_value(a, &first), as_value(b, &second)
    cdef int plain = operator & ~IN_PLACE
    # The bitwise operators keep two bools a bool.
    cdef Value x = unboxed(a) if plain < BitOr else a, y = unboxed(b) if plain < BitOr else b
    cdef bint numpy = is_numpy(x) or is_numpy(y)
    cdef Value result = 0
    if is_whole(x) and is_whole(y) and plain != Div:
        result = on_integers(plain, int_in(x), int_in(y), NUMPY_INT if numpy else INT)
    elif is_real(x) and is_real(y):
        result = on_reals(plain, double_of(x), double_of(y), NUMPY_FLOAT if numpy else FLOAT)
    return result if result else park(on_objects(operator, box(a), box(b)))


cdef inline object on_objects(int operator, object a, object b):
    # Cython's own operators differ from Python's in the sign of a zero, and in their errors.
    if operator == Add or operator == Sub:
        return PyNumber_Add(a, b) if operator == Add else PyNumber_Subtract(a, b)
    return PyNumber_Multiply(a, b) if operator == Mult else OPERATORS[operator](a, b)


cdef double library_pow(double base, double exponent) noexcept:
    # Out of line, since for a constant 2 a C compiler multiplies, and that may round differently.
    return libm.pow(base, exponent)


cdef Value power(int operator, Value a, Value b, double first, double second) except 0:
    if kind_of(a) == INT and b == small_int(2) and is_short(a):
        return small_int(int_in(a) * int_in(a))
    cdef Value kind = floats_kind(a, b, &first, &second)
    cdef double result
    if kind and (first > 0 or (first < 0 and second == 2)):
        result = libm.pow(libm.fabs(first), second)
        if is_unremarkable(result):
            return as_value(kind, &result)
    return operate(operator, a, b, first, second)


cdef Value apply_slowly(Builtin function, Value a, double x) except 0:
    a = as_value(a, &x)
    x = double_of(a)
    if kind_of(a) == INT and (function == builtin_neg or function == builtin_abs):
        return from_int(-int_in(a) if function == builtin_neg or x < 0 else int_in(a))
    if function >= builtin_float and is_real(a) and libm.fabs(x) < 1e15:
        if function == builtin_int:
            return small_int(<int64_t>x)
        if function == builtin_floor or function == builtin_ceil:
            x = libm.floor(x) if function == builtin_floor else libm.ceil(x)
            return small_int(<int64_t>x)
        if maps_float(function, &x):
            return from_float(x)
    return park(BUILTINS[<int>function](box(a)))


cdef Value comparison(int operator, Value a, Value b) except 0:
    if INT <= kind_of(a) <= FLOAT and INT <= kind_of(b) <= FLOAT:
        return boolean(compare_values(operator, a, b))
    return park(PyObject_RichCompare(box(a), box(b), operator))


cdef inline bint is_only_itself(PyObject* value) noexcept:
    # As an Enum's member is, and an instance of any class that does not say what is equal.
    cdef void* usual = (<Class*>object).tp_richcompare
    return value == Py_None or class_of(value).tp_richcompare == usual


cdef inline int sign_of_numbers(Value a, Value b) noexcept:
    if a == b:
        return 0
    if not (is_real(a) and is_real(b)) or is_numpy(a) or is_numpy(b):
        return UNDECIDED
    return (double_of(a) > double_of(b)) - (double_of(a) < double_of(b))


cdef int sign_between(Value a, Value b) noexcept:
    if not (both(OBJECT, a, b) and is_tuple(pointer(a)) and is_tuple(pointer(b))):
        return sign_of_numbers(a, b)
    cdef Py_ssize_t i
    cdef int sign
    for i in range(min(Py_SIZE(pointer(a)), Py_SIZE(pointer(b)))):
        sign = sign_of_numbers(peek(items_of(pointer(a))[i]), peek(items_of(pointer(b))[i]))
        if sign:
            return sign
    return 0 if Py_SIZE(pointer(a)) == Py_SIZE(pointer(b)) else UNDECIDED


cdef bint compare_slowly(int operator, Value a, Value b, double first, double second) except -1:
    a, b = as_value(a, &first), as_value(b, &second)
    if (operator == Py_EQ or operator == Py_NE) and both(OBJECT, a, b):
        if is_text(pointer(a)) and is_text(pointer(b)):
            return (a == b or <str>pointer(a) == <str>pointer(b)) == (operator == Py_EQ)
        if is_only_itself(pointer(a)) and is_only_itself(pointer(b)):
            return (a == b) == (operator == Py_EQ)
    elif both(OBJECT, a, b) and is_tuple(pointer(a)) and is_tuple(pointer(b)):
        sign = sign_between(a, b)  # the keys of dispatching rules are mostly tuples of numbers
        if sign != UNDECIDED:
            return ordered(operator, sign < 0, sign == 0, sign > 0)
    cdef Value x = unboxed(a), y = unboxed(b)
    if is_real(x) and is_real(y):
        first, second = double_of(x), double_of(y)
        return ordered(operator, first < second, first == second, first > second)
    return PyObject_RichCompare(box(a), box(b), operator)


cdef bint truth_slowly(Value value) except -1:
    if kind_of(value) == OBJECT and (is_list(pointer(value)) or is_tuple(pointer(value))):
        return Py_SIZE(pointer(value)) != 0
    return double_of(value) != 0 if is_real(value) else bool(box(value))


cdef bint is_same_number(Value a, Value b) except -1:
    x, y = box(a), box(b)
    return type(x) is type(y) and (kind_of(a) != FLOAT or kind_of(b) != FLOAT) and x == y
