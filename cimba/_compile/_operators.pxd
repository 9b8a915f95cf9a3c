# Python's operators and commonest built-ins, on Values. Each computes in C only where that gives
# exactly Python's result, and otherwise boxes its operands and asks Python.

from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE, PyObject
from libc.stdint cimport int64_t

from cimba._values cimport (
    FLOAT, INT, OBJECT, Value, float_in, from_float, from_int, int_in, kind_of, peek, pointer,
    reference, small_float,
)


cdef extern from "Python.h":
    PyObject* Py_True
    PyObject* Py_False
    PyObject* Py_None
    bint is_tuple "PyTuple_CheckExact"(PyObject*) noexcept
    bint is_list "PyList_CheckExact"(PyObject*) noexcept
    Py_ssize_t Py_SIZE(PyObject*) noexcept
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject*) noexcept


cdef enum Operator:  # named as in the ast module; OPERATORS follows this order
    Add, Sub, Mult, Div, FloorDiv, Mod, Pow, LShift, RShift, BitOr, BitXor, BitAnd, MatMult
    IN_PLACE = 16
    HAS_SMALL_INT = 32  # an operand is a literal one


cdef enum Builtin:  # BUILTINS follows this order
    builtin_neg, builtin_pos, builtin_invert, builtin_abs, builtin_float, builtin_int, builtin_len
    builtin_floor, builtin_ceil, builtin_sqrt, builtin_exp, builtin_log, builtin_sin, builtin_cos
    builtin_radians


cdef Value operate(int operator, Value a, Value b) except 0
cdef Value apply(Builtin function, Value a) except 0
cdef Value comparison(int operator, Value a, Value b) except 0
cdef bint compare_slowly(int operator, Value a, Value b) except -1
cdef bint truth_slowly(Value value) except -1
cdef bint contains(Value item, Value container) except -1
cdef Value extreme(int operator, Value a, Value b) except 0  # Py_LT for min, Py_GT for max
cdef Value find_item(Value container, Value index) except 0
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


cdef inline bint compute(int operator, Value a, Value b, double* result) noexcept:
    # Whether the result is simply a float. `operator` is a constant, so most of this folds away.
    cdef int plain = operator & (IN_PLACE - 1)
    if operator & HAS_SMALL_INT and kind_of(a) * kind_of(b) == INT * FLOAT:
        a = small_float(int_in(a)) if kind_of(a) == INT else a
        b = small_float(int_in(b)) if kind_of(b) == INT else b
    if plain > Div or not both(FLOAT, a, b):
        return False
    cdef double x = float_in(a), y = float_in(b)
    if plain == Div and y == 0:
        return False
    result[0] = x + y if plain == Add else x - y if plain == Sub else x * y if plain == Mult else x / y
    return True


cdef inline Value arithmetic(int operator, Value a, Value b) except 0:
    cdef int plain = operator & (IN_PLACE - 1)
    cdef double result = 0
    if plain <= Sub and both(INT, a, b):
        return from_int(int_in(a) + int_in(b) if plain == Add else int_in(a) - int_in(b))
    if compute(operator, a, b, &result):
        return from_float(result)
    return operate(operator & ~HAS_SMALL_INT, a, b)


cdef inline double divided(double a, double b) except? -1:
    return a / b if b != 0 else float_in(operate(Div, from_float(a), from_float(b)))


cdef inline Value get_item(Value container, Value index) except 0:
    # The result lasts only until Python code runs, unless it is kept alive.
    cdef PyObject* sequence = pointer(container)
    if kind_of(container) == OBJECT and kind_of(index) == INT:
        if (is_tuple(sequence) or is_list(sequence)) and 0 <= int_in(index) < Py_SIZE(sequence):
            return peek(items_of(sequence)[int_in(index)])
    return find_item(container, index)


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
