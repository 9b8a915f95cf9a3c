# Python's operators and commonest built-ins, on Values. Each computes in C only where that gives
# exactly Python's result, and otherwise boxes its operands and asks Python.

from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE, PyObject
from libc.stdint cimport int64_t

from cimba._values cimport (
    FLOAT, INT, OBJECT, Value, assign, float_in, from_float, from_int, int_in, kind_of, likely,
    peek_if, pointer, reference, small_float, small_int, unlikely,
)


cdef extern from "Python.h":
    PyObject* Py_True
    PyObject* Py_False
    PyObject* Py_None
    bint is_tuple "PyTuple_CheckExact"(PyObject*) noexcept
    bint is_list "PyList_CheckExact"(PyObject*) noexcept
    Py_ssize_t Py_SIZE(PyObject*) noexcept
    PyObject* PyTuple_GET_ITEM(PyObject*, Py_ssize_t) noexcept
    PyObject* PyList_GET_ITEM(PyObject*, Py_ssize_t) noexcept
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
cdef Value apply_slowly(Builtin function, Value a) except 0
cdef Value comparison(int operator, Value a, Value b) except 0
cdef bint compare_slowly(int operator, Value a, Value b) except -1
cdef bint truth_slowly(Value value) except -1
cdef bint is_same_number(Value a, Value b) except -1
cdef bint contains(Value item, Value container) except -1
cdef Value extreme_slowly(int operator, Value a, Value b) except 0
cdef Value find_item(Value container, Value index) except 0
cdef Value get_cell(Value container, Value row, Value column) except 0
cdef int set_item(Value item, Value container, Value index) except -1
cdef Value pack(bint as_list, Value a, Value b, Value c, Value d, Value e, Value f) except 0
cdef Value new_dict(Value a, Value b, Value c, Value d, Value e, Value f) except 0  # key, value...
cdef Value new_slice(Value start, Value stop, Value step) except 0
# A loop owns three slots: a range's next, stop and step, or else an iterator.
cdef int start_any_range(Value* loop, Value a, Value b, Value c) except -1
cdef int start_loop(Value* loop, Value iterable) except -1
cdef bint iterate_once(Value* loop, Value* item) except -1


cdef inline bint both(int kind, Value a, Value b) noexcept:
    return ((a ^ kind) | (b ^ kind)) & 7 == 0


cdef inline bint compute(int operator, Value a, Value b, double* result) noexcept:
    # Whether the result is simply a float. `operator` is a constant, so most of this folds away.
    cdef int plain = operator & (IN_PLACE - 1)
    if plain > Div:
        return False
    cdef double x = float_in(a), y = float_in(b)
    if operator & HAS_SMALL_INT and kind_of(a) * kind_of(b) == INT * FLOAT:
        x = int_in(a) if kind_of(a) == INT else x
        y = int_in(b) if kind_of(b) == INT else y
    elif unlikely(not both(FLOAT, a, b)):
        return False
    if plain == Div:
        result[0] = x / y
        return likely(y != 0)
    result[0] = x + y if plain == Add else x - y if plain == Sub else x * y
    return True


cdef inline Value arithmetic(int operator, Value a, Value b) except 0:
    cdef int plain = operator & (IN_PLACE - 1)
    cdef double result = 0
    if plain <= Sub and both(INT, a, b):
        return from_int(int_in(a) + int_in(b) if plain == Add else int_in(a) - int_in(b))
    if (plain == FloorDiv or plain == Mod) and both(INT, a, b) and int_in(a) >= 0 < int_in(b):
        return small_int(int_in(a) % int_in(b) if plain == Mod else int_in(a) // int_in(b))
    if likely(compute(operator, a, b, &result)):
        return from_float(result)
    return operate(operator & ~HAS_SMALL_INT, a, b)


cdef inline bint is_sequence(Value value) noexcept:
    return kind_of(value) == OBJECT and (is_tuple(pointer(value)) or is_list(pointer(value)))


cdef inline Value apply(Builtin function, Value a) except 0:
    if function == builtin_len and is_sequence(a):
        return small_int(Py_SIZE(pointer(a)))
    if function == builtin_neg and kind_of(a) == FLOAT:
        return small_float(-float_in(a))
    return apply_slowly(function, a)


cdef inline double divided(double a, double b) except? -1:
    return a / b if likely(b != 0) else float_in(operate(Div, from_float(a), from_float(b)))


cdef inline Value get_item(Value container, Value index, bint unboxes) except 0:
    # The result lasts only until Python code runs, unless it is kept alive.
    cdef PyObject* sequence = pointer(container)
    if likely(kind_of(container) == OBJECT and kind_of(index) == INT):
        if is_tuple(sequence) and likely(<size_t>int_in(index) < <size_t>Py_SIZE(sequence)):
            return peek_if(unboxes, PyTuple_GET_ITEM(sequence, int_in(index)))
        if is_list(sequence) and likely(<size_t>int_in(index) < <size_t>Py_SIZE(sequence)):
            return peek_if(unboxes, PyList_GET_ITEM(sequence, int_in(index)))
    return find_item(container, index)


cdef inline bint is_tuple_of(Value value, Py_ssize_t length) noexcept:
    cdef PyObject* whole = pointer(value)
    return kind_of(value) == OBJECT and is_tuple(whole) and Py_SIZE(whole) == length


cdef inline Value tuple_item(Value value, Py_ssize_t index) noexcept:
    return peek_if(True, PyTuple_GET_ITEM(pointer(value), index))


cdef inline bint ordered(int operator, bint less, bint equal, bint greater) noexcept:
    if operator == Py_EQ or operator == Py_NE:
        return equal == (operator == Py_EQ)
    if operator == Py_LT or operator == Py_LE:
        return less | (equal & (operator == Py_LE))
    return greater | (equal & (operator == Py_GE))


cdef inline bint compare(int operator, Value a, Value b) except -1:
    if both(INT, a, b):
        return ordered(operator, <int64_t>a < <int64_t>b, a == b, <int64_t>a > <int64_t>b)
    if likely(both(FLOAT, a, b)):
        return ordered(
            operator,
            float_in(a) < float_in(b), float_in(a) == float_in(b), float_in(a) > float_in(b),
        )
    return compare_slowly(operator, a, b)


cdef inline Value extreme(int operator, Value a, Value b) except 0:
    # Py_LT for min, Py_GT for max.
    if both(INT, a, b) or both(FLOAT, a, b):
        return b if compare(operator, b, a) else a
    return extreme_slowly(operator, a, b)


cdef inline bint is_same(Value a, Value b) except -1:
    # One number may be unboxed on one side, and an object on the other.
    if a == b or pointer(b) == Py_None or both(OBJECT, a, b):
        return a == b
    return is_same_number(a, b)


cdef inline Value boolean(bint flag) noexcept:
    return reference(Py_True if flag else Py_False)


cdef inline bint truth(Value value) except -1:
    if pointer(value) == Py_True or pointer(value) == Py_False:
        return pointer(value) == Py_True
    return int_in(value) != 0 if kind_of(value) == INT else truth_slowly(value)


cdef inline int start_range(Value* loop, Value a, Value b, Value c) except -1:
    if unlikely(c != 0 or not both(INT, a, b or a)):
        return start_any_range(loop, a, b, c)
    assign(loop, a if b else small_int(0))
    assign(loop + 1, b or a)
    assign(loop + 2, small_int(1))
    return 0


cdef inline bint next_in(Value* loop, Value* item, bint is_range) except -1:
    # False at the end.
    if not is_range or unlikely(kind_of(loop[0]) != INT):
        return iterate_once(loop, item)
    cdef int64_t current = loop[0], stop = loop[1], step = loop[2]  # the tags keep their order
    item[0], loop[0] = current, current + step - INT
    return current < stop if likely(step > 0) else current > stop
