# Python's operators and commonest built-ins, on Values. Each computes in C only where that gives
# exactly Python's result, and otherwise boxes its operands and asks Python.

from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE, PyObject
from libc.stdint cimport int64_t

from cimba._values cimport (
    FLOAT, INT, Value, float_in, from_float, from_int, int_in, kind_of, pointer, reference,
)


cdef extern from "Python.h":
    PyObject* Py_True
    PyObject* Py_False
    PyObject* Py_None


cdef enum Operator:  # named as in the ast module; OPERATORS follows this order
    Add, Sub, Mult, Div, FloorDiv, Mod, Pow, LShift, RShift, BitOr, BitXor, BitAnd, MatMult
    IN_PLACE = 16


cdef enum Builtin:  # BUILTINS follows this order
    builtin_neg, builtin_pos, builtin_invert, builtin_abs, builtin_float, builtin_int, builtin_len
    builtin_floor, builtin_ceil, builtin_sqrt, builtin_exp, builtin_log, builtin_sin, builtin_cos


cdef Value operate(int operator, Value a, Value b) except 0
cdef Value apply(Builtin function, Value a) except 0
cdef Value comparison(int operator, Value a, Value b) except 0
cdef bint compare_slowly(int operator, Value a, Value b) except -1
cdef bint truth_slowly(Value value) except -1
cdef bint contains(Value item, Value container) except -1
cdef Value extreme(int operator, Value a, Value b) except 0  # Py_LT for min, Py_GT for max
cdef Value get_item(Value container, Value index) except 0
cdef Value get_cell(Value container, Value row, Value column) except 0
cdef int set_item(Value item, Value container, Value index) except -1
cdef Value pack(bint as_list, Value a, Value b, Value c, Value d, Value e, Value f) except 0
cdef bint is_tuple_of(Value value, Py_ssize_t length) noexcept
cdef Value tuple_item(Value value, Py_ssize_t index) noexcept
# A loop owns three slots: a range's next, stop and step, or else an iterator.
cdef int start_range(Value* loop, Value a, Value b, Value c) except -1
cdef int start_loop(Value* loop, Value iterable) except -1
cdef Value next_slowly(Value* loop) except? 0


cdef inline bint both(int kind, Value a, Value b) noexcept:
    return ((a ^ kind) | (b ^ kind)) & 7 == 0


cdef inline Value arithmetic(int operator, Value a, Value b) except 0:
    # `operator` is a constant, so all but its own cases fold away.
    cdef int plain = operator & ~IN_PLACE
    if both(FLOAT, a, b):
        if plain == Add:
            return from_float(float_in(a) + float_in(b))
        if plain == Sub:
            return from_float(float_in(a) - float_in(b))
        if plain == Mult:
            return from_float(float_in(a) * float_in(b))
        if plain == Div and float_in(b) != 0:
            return from_float(float_in(a) / float_in(b))
    elif plain <= Sub and both(INT, a, b):
        return from_int(int_in(a) + int_in(b) if plain == Add else int_in(a) - int_in(b))
    return operate(operator, a, b)


cdef inline bint ordered(int operator, bint less, bint equal, bint greater) noexcept:
    if operator == Py_EQ or operator == Py_NE:
        return equal == (operator == Py_EQ)
    if operator == Py_LT or operator == Py_LE:
        return less | (equal & (operator == Py_LE))
    return greater | (equal & (operator == Py_GE))


cdef inline bint compare(int operator, Value a, Value b) except -1:
    if both(INT, a, b):
        return ordered(operator, <int64_t>a < <int64_t>b, a == b, <int64_t>a > <int64_t>b)
    if both(FLOAT, a, b):
        return ordered(
            operator,
            float_in(a) < float_in(b), float_in(a) == float_in(b), float_in(a) > float_in(b),
        )
    return compare_slowly(operator, a, b)


cdef inline bint is_same(Value a, Value b) noexcept:
    return a == b


cdef inline Value boolean(bint flag) noexcept:
    return reference(Py_True if flag else Py_False)


cdef inline bint truth(Value value) except -1:
    if pointer(value) == Py_True or pointer(value) == Py_False:
        return pointer(value) == Py_True
    return int_in(value) != 0 if kind_of(value) == INT else truth_slowly(value)


cdef inline Value next_in(Value* loop) except? 0:
    # Zero at the end.
    cdef Value value = loop[0]
    if kind_of(value) != INT:
        return next_slowly(loop)
    if int_in(value) >= int_in(loop[1]) if int_in(loop[2]) > 0 else int_in(value) <= int_in(loop[1]):
        return 0
    loop[0] = value + loop[2] - INT
    return value
