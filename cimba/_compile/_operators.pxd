# Python's operators and commonest functions of numbers. Each computes in C only where that gives
# exactly Python's result, and otherwise boxes its operands and asks Python.
#
# Most take "numbers": a Value that may also be in a double, which then lies beside it. A result
# takes the place of the first operand's double. Once these are inlined, the C compiler joins the
# paths on which all are floats, and nothing is packed into a Value between two operators.

from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE
from libc.math cimport M_PI, cos, exp, fabs, isfinite, log, sin, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from cimba._compile._objects cimport Py_False, Py_None, Py_True, is_interned, is_text
from cimba._engine._hints cimport likely
from cimba._engine._values cimport (
    FLOAT, IN_DOUBLE, INT, NUMPY_FLOAT, NUMPY_INT, OBJECT, Value, float_in, from_int, int_in,
    is_in_double, kind_of, number, numeric, pointer, rotated, small_int,
)


cdef extern from *:
    """
    #ifdef __GLIBC__
    #define CIMBA_POW_IS_BOUNDED __GLIBC_PREREQ(2, 28)
    #else
    #define CIMBA_POW_IS_BOUNDED 0
    #endif
    """
    # Whether the C library's pow is known to be within 0.515 of the last place, for common floats.
    bint pow_is_bounded "CIMBA_POW_IS_BOUNDED"
    uint64_t ROOT_OF_TWO "0x16A09E667F3BCDULL"  # the least mantissa whose square has 106 bits


cdef enum Operator:  # named as in the ast module; OPERATORS follows this order
    Add, Sub, Mult, Div, FloorDiv, Mod, Pow, LShift, RShift, BitOr, BitXor, BitAnd, MatMult
    IN_PLACE = 16


cdef enum:
    UNDECIDED = 2


cdef enum Builtin:  # BUILTINS follows this order
    builtin_neg, builtin_pos, builtin_invert, builtin_abs, builtin_float, builtin_int
    builtin_floor, builtin_ceil, builtin_sqrt, builtin_exp, builtin_log, builtin_sin, builtin_cos
    builtin_radians


cdef Value operate(int operator, Value a, Value b, double first, double second) except 0
cdef Value power(int operator, Value a, Value b, double first, double second) except 0
cdef double library_pow(double base, double exponent) noexcept
cdef Value apply_slowly(Builtin function, Value a, double x) except 0
cdef Value comparison(int operator, Value a, Value b) except 0
cdef bint compare_slowly(int operator, Value a, Value b, double first, double second) except -1
# -1, 0 or 1, as a tuple would order two of its items; UNDECIDED unless Python's numbers settle it.
cdef int sign_between(Value a, Value b) noexcept
cdef bint truth_slowly(Value value) except -1
cdef bint is_same_number(Value a, Value b) except -1


cdef inline bint both(int kind, Value a, Value b) noexcept:
    return ((a ^ kind) | (b ^ kind)) & 7 == 0


cdef inline bint is_whole(Value value) noexcept:
    return kind_of(value) == INT or kind_of(value) == NUMPY_INT


cdef inline bint is_numpy(Value value) noexcept:
    return kind_of(value) == NUMPY_FLOAT or kind_of(value) == NUMPY_INT


cdef inline bint is_real(Value value) noexcept:
    # Whether it is a number that a double holds exactly.
    if is_whole(value):
        return -(1LL << 53) <= int_in(value) <= 1LL << 53
    return kind_of(value) == FLOAT or kind_of(value) == NUMPY_FLOAT


cdef inline double double_of(Value value) noexcept:
    return <double>int_in(value) if is_whole(value) else float_in(value)


cdef inline Value unboxed(Value value) noexcept:
    if kind_of(value) != OBJECT:
        return value
    if pointer(value) == Py_True or pointer(value) == Py_False:
        return small_int(pointer(value) == Py_True)
    return numeric(value)


cdef inline Value floats_kind(Value a, Value b, double* x, double* y) noexcept:
    # That of their sum, if one is in a double and the other is too, or is an int that now stands
    # in one. Otherwise zero.
    if is_in_double(a):
        if likely(is_in_double(b)):
            return a | b
        if kind_of(b) == INT and likely(is_real(b)):
            y[0] = int_in(b)
            return a
    elif is_in_double(b) and kind_of(a) == INT and likely(is_real(a)):
        x[0] = int_in(a)
        return b
    return 0


cdef inline bint is_unremarkable(double result) noexcept:
    # NumPy warns of overflow and NaN, and Python's power raises.
    return isfinite(result) and rotated(result) & 7 == 0


cdef inline bint is_short(Value whole) noexcept:
    return -(1 << 29) <= int_in(whole) < 1 << 29


cdef inline double square(double x) noexcept:
    # Python's x ** 2 calls pow, which gives x * x unless the exact product is within 1/64 of a
    # place of halfway between two floats. The low bits of the mantissa's square say where it is.
    cdef uint64_t mantissa = 0
    memcpy(&mantissa, &x, 8)
    mantissa = mantissa & ((1ULL << 52) - 1) | 1ULL << 52
    cdef uint64_t is_low = (mantissa - ROOT_OF_TWO) >> 63  # a branch could not be predicted
    cdef uint64_t fraction = mantissa * mantissa << (11 + is_low)
    if pow_is_bounded and likely((fraction + (1ULL << 58)) >> 59 != 16):
        return x * x
    return library_pow(fabs(x), 2)


cdef inline Value arithmetic(int operator, Value a, Value b, double* x, double* y) except 0:
    # `operator` is a constant, so most of this folds away.
    cdef int plain = operator & (IN_PLACE - 1)
    cdef Value kind = floats_kind(a, b, x, y) if plain <= Div else 0
    cdef double result
    if kind and (plain != Div or likely(y[0] != 0)):
        if plain <= Sub:
            result = x[0] + y[0] if plain == Add else x[0] - y[0]
        else:
            result = x[0] * y[0] if plain == Mult else x[0] / y[0]
        if likely(kind == IN_DOUBLE) or likely(is_unremarkable(result)):
            x[0] = result
            return kind
    elif likely(both(INT, a, b)):
        if plain <= Sub:
            return from_int(int_in(a) + int_in(b) if plain == Add else int_in(a) - int_in(b))
        if plain == Mult and likely(is_short(a) and is_short(b)):
            return small_int(int_in(a) * int_in(b))
        if plain == Div and likely(is_short(a) and is_short(b) and int_in(b) != 0):
            x[0] = <double>int_in(a) / <double>int_in(b)
            return IN_DOUBLE
        if (plain == FloorDiv or plain == Mod) and int_in(a) >= 0 < int_in(b):
            return small_int(int_in(a) % int_in(b) if plain == Mod else int_in(a) // int_in(b))
    if plain == Pow:
        if is_in_double(a) and b == small_int(2):
            result = square(x[0])
            if likely(is_unremarkable(result)):
                x[0] = result
                return a
        return number(power(operator, a, b, x[0], y[0]), x)
    return number(operate(operator, a, b, x[0], y[0]), x)


cdef inline bint maps_float(Builtin function, double* x) noexcept:
    # Whether the function simply gives a float for this one, which it then replaces.
    if function == builtin_neg or function == builtin_abs:
        x[0] = -x[0] if function == builtin_neg else fabs(x[0])
    elif function == builtin_radians:
        x[0] *= M_PI / 180
    elif (function == builtin_sin or function == builtin_cos) and likely(isfinite(x[0])):
        x[0] = sin(x[0]) if function == builtin_sin else cos(x[0])
    elif (function == builtin_sqrt or function == builtin_log) and likely(x[0] > 0):
        x[0] = sqrt(x[0]) if function == builtin_sqrt else log(x[0])
    elif function == builtin_exp and likely(x[0] < 700):
        x[0] = exp(x[0])
    else:
        return function == builtin_float
    return True


cdef inline Value apply(Builtin function, Value a, double* x) except 0:
    if is_in_double(a) and maps_float(function, x):
        return a if function <= builtin_abs else IN_DOUBLE
    if function == builtin_neg and kind_of(a) == INT:
        return from_int(-int_in(a))
    return number(apply_slowly(function, a, x[0]), x)


cdef inline bint ordered(int operator, bint less, bint equal, bint greater) noexcept:
    if operator == Py_EQ or operator == Py_NE:
        return equal == (operator == Py_EQ)
    if operator == Py_LT or operator == Py_LE:
        return less | (equal & (operator == Py_LE))
    return greater | (equal & (operator == Py_GE))


cdef inline bint compare(int operator, Value a, Value b, double* x, double* y) except -1:
    if both(INT, a, b):
        return ordered(operator, <int64_t>a < <int64_t>b, a == b, <int64_t>a > <int64_t>b)
    if floats_kind(a, b, x, y):
        return ordered(operator, x[0] < y[0], x[0] == y[0], x[0] > y[0])
    return compare_slowly(operator, a, b, x[0], y[0])


cdef inline bint compare_values(int operator, Value a, Value b) except -1:
    cdef double x = 0, y = 0
    return compare(operator, number(a, &x), number(b, &y), &x, &y)


cdef inline bint compare_text(int operator, Value a, Value interned) except -1:
    # Py_EQ or Py_NE.
    if kind_of(a) == OBJECT and likely(is_text(pointer(a)) and is_interned(pointer(a))):
        return (a == interned) == (operator == Py_EQ)
    return compare_slowly(operator, a, interned, 0, 0)


cdef inline Value extreme(int operator, Value a, Value b, double* x, double* y) except 0:
    # Py_LT for min, Py_GT for max. The caller keeps both alive.
    if not compare(operator, b, a, y, x):
        return a
    x[0] = y[0]
    return b


cdef inline bint is_same(Value a, Value b) except -1:
    # One number may be unboxed on one side, and an object on the other.
    if a == b or pointer(b) == Py_None or both(OBJECT, a, b):
        return a == b
    return is_same_number(a, b)


cdef inline bint truth(Value value) except -1:
    if pointer(value) == Py_True or pointer(value) == Py_False:
        return pointer(value) == Py_True
    if kind_of(value) == INT:
        return int_in(value) != 0
    return pointer(value) != Py_None and truth_slowly(value)
