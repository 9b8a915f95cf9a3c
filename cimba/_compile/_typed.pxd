# Numbers in C variables, for the typed form of a loop that `typed_loops.py` writes.
#
# Nothing here raises, or runs Python code. Whatever might differ from Python's result is "spoilt"
# instead: it is a NaN, as is all that is computed from it. The loop checks once for each statement,
# and hands a spoilt one over to its ordinary form.

from cpython.object cimport Py_LT, PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport NAN, ceil, fabs, floor, fmod
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from cimba._compile._attributes cimport Field, glance, place_of, place_to_write
from cimba._compile._containers cimport is_sequence
from cimba._compile._objects cimport Py_False, Py_SIZE, Py_True, is_list, items_of, replace
from cimba._compile._operators cimport (
    Add, Builtin, Div, FloorDiv, Mod, Mult, Pow, Sub, builtin_abs, builtin_ceil, builtin_floor,
    builtin_int, builtin_neg, is_real, library_pow, maps_float, ordered, square,
)
from cimba._compile._sites cimport Site
from cimba._engine._cpython cimport Py_REFCNT
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._rows cimport bits_of
from cimba._engine._values cimport (
    FLOAT, IN_DOUBLE, INT, NUMPY_FLOAT, NUMPY_INT, OBJECT, Value, assign, float_in, float_value,
    int_in, is_exact_float, kind_of, peek, pointer, rotated, small_int,
)


cdef enum:  # the bits of a Real's type; with none, it is an int
    IS_FLOAT = 1
    IS_NUMPY = 2
    IS_BOOL = 4
    OBJECTS = 8  # as the type of Elements


cdef struct Real:
    double value  # an integer is below 2 ** 53 in size
    int type


cdef struct Elements:
    # A borrowed view of a list, a tuple, or an array of one or two dimensions. Anything else is
    # one of no length.
    char* start
    Py_ssize_t length, stride
    Py_ssize_t columns, column_stride  # the former is negative unless it has two dimensions
    Py_ssize_t floats  # its length if it is a flat array of float64, the commonest case; else 0
    int type
    bint is_writable


cdef Real other_real(Value value) noexcept
cdef Elements other_table(Value value) noexcept
cdef PyObject* numpy_bool(bint flag) noexcept


cdef inline Real spoilt() noexcept:
    return Real(NAN, IS_FLOAT)


cdef inline bint is_spoilt(Real x) noexcept:
    return unlikely(x.value != x.value)


cdef inline bint fits_value(Real x) noexcept:
    # Only such a number is assigned, so that none has to be an object with an identity.
    return likely(rotated(x.value) & 7 == 0) and not is_spoilt(x)


cdef inline Real checked(double value, int type) noexcept:
    return Real(value, type) if likely(fabs(value) < 9007199254740992.0) else spoilt()


cdef inline Real real_of(Value value) noexcept:
    # The Value may be zero.
    if likely(kind_of(value) == FLOAT):
        return Real(float_in(value), IS_FLOAT)
    return checked(int_in(value), 0) if kind_of(value) == INT else other_real(value)


cdef inline Real real_in(PyObject* item) noexcept:
    if likely(is_exact_float(item)):
        return Real(float_value(item), IS_FLOAT)
    if item == Py_True or item == Py_False:
        return Real(item == Py_True, IS_BOOL)
    return real_of(peek(item))


cdef inline Value value_of(Real x) noexcept:
    # For one that fits.
    if likely(x.type & IS_FLOAT):
        return rotated(x.value) | (NUMPY_FLOAT if x.type & IS_NUMPY else FLOAT)
    if x.type & IS_BOOL:
        if x.type & IS_NUMPY:
            return <Value>numpy_bool(x.value != 0)
        return <Value>(Py_True if x.value else Py_False)
    return <Value><int64_t>x.value << 3 | (NUMPY_INT if x.type else INT)


cdef inline void put_back(Value* slot, Real x) noexcept:
    # One that does not fit is what the slot has held all along.
    if fits_value(x):
        assign(slot, value_of(x))


cdef inline Real compute(int operator, Real a, Real b) noexcept:
    cdef int type = (a.type | b.type) & (IS_FLOAT | IS_NUMPY)
    cdef double x = a.value, y = b.value
    cdef int64_t rest
    if unlikely(a.type & b.type & IS_BOOL):  # NumPy's do not add up
        return spoilt()
    if operator == Add or operator == Sub:
        return checked(x + y if operator == Add else x - y, type)
    if operator == Mult:
        return checked(x * y if likely(type & IS_FLOAT) else x * y + 0.0, type)  # no int is -0
    if operator == Div:
        return checked(x / y, type | IS_FLOAT)
    if unlikely((a.type | b.type) & IS_BOOL):
        return spoilt()
    if operator == Pow:
        if y == 2 and b.type == 0:
            return in_range(x, square(x) if likely(type & IS_FLOAT) else x * x, type)
        is_plain = type & IS_FLOAT and x > 0 and y == y
        return in_range(x, library_pow(x, y), type) if is_plain else spoilt()
    if type & IS_FLOAT or not y > 0:
        return checked(fmod(x, y), type) if operator == Mod and x > 0 and y > 0 else spoilt()
    rest = <int64_t>x % <int64_t>y
    rest += <int64_t>y if rest < 0 else 0
    return Real(rest if operator == Mod else (<int64_t>x - rest) // <int64_t>y, type)


cdef inline Real in_range(double base, double power, int type) noexcept:
    # Beyond it, `square` has no bound on the error, and Python may raise.
    is_usual = likely(1e-19 < power) and likely(power < 9007199254740992.0)
    return Real(power, type) if is_usual or base == 0 else spoilt()


cdef inline Real transform(Builtin function, Real a) noexcept:
    cdef double x = a.value
    if unlikely(a.type & IS_BOOL) and function != builtin_int:
        return spoilt()
    if function == builtin_int or function == builtin_floor or function == builtin_ceil:
        rounds_down = x > 0 if function == builtin_int else function == builtin_floor
        return checked((floor(x) if rounds_down else ceil(x)) + 0.0, 0)
    if function == builtin_neg and not a.type & IS_FLOAT:
        return Real(0.0 - x, a.type)
    if unlikely(not maps_float(function, &x)):
        return spoilt()
    return Real(x, a.type if function <= builtin_abs else IS_FLOAT)


cdef inline Real relation(int operator, Real a, Real b) noexcept:
    if is_spoilt(a) or is_spoilt(b):
        return spoilt()
    holds = ordered(operator, a.value < b.value, a.value == b.value, a.value > b.value)
    return Real(holds, IS_BOOL | (a.type | b.type) & IS_NUMPY)


cdef inline Real negation(Real a) noexcept:
    return a if is_spoilt(a) else Real(a.value == 0, IS_BOOL)


cdef inline Real choice(Real test, Real a, Real b) noexcept:
    return test if is_spoilt(test) else a if test.value != 0 else b


cdef inline Real conjunction(Real a, Real b) noexcept:
    return choice(a, b, a)


cdef inline Real disjunction(Real a, Real b) noexcept:
    return choice(a, a, b)


cdef inline Real utmost(int operator, Real a, Real b) noexcept:
    # Py_LT for min, Py_GT for max.
    if is_spoilt(b):
        return b
    # By masks, since a C compiler would branch, and that could not be predicted.
    cdef uint64_t x = bits_of(a.value), y = bits_of(b.value)
    cdef uint64_t mask = -<uint64_t>(b.value < a.value if operator == Py_LT else b.value > a.value)
    x ^= (x ^ y) & mask
    memcpy(&a.value, &x, 8)
    return Real(a.value, a.type ^ (a.type ^ b.type) & <int>mask)


cdef inline Elements table_of(Value value) noexcept:
    if value and is_sequence(value):
        return Elements(
            <char*>items_of(pointer(value)), Py_SIZE(pointer(value)), sizeof(PyObject*), -1, 0, 0,
            OBJECTS, is_list(pointer(value)),
        )
    return other_table(value)


cdef inline Py_ssize_t index_of(Real x) noexcept:
    # Out of every range unless it is an integer. A spoilt one is a float.
    return PY_SSIZE_T_MAX if unlikely(x.type & (IS_FLOAT | IS_BOOL)) else <Py_ssize_t>x.value


cdef inline char* address_in(Elements table, Py_ssize_t index) noexcept:
    if unlikely(<size_t>index >= <size_t>table.length):
        if not -table.length <= index < 0:
            return NULL
        index += table.length
    return table.start + index * table.stride


cdef inline Real element_of(Elements table, Py_ssize_t index) noexcept:
    if <size_t>index < <size_t>table.floats:
        return Real((<double*>(table.start + index * table.stride))[0], IS_NUMPY | IS_FLOAT)
    cdef char* address = address_in(table, index)
    if unlikely(address == NULL) or unlikely(table.columns >= 0):
        return spoilt()
    if table.type == IS_NUMPY | IS_FLOAT:
        return Real((<double*>address)[0], IS_NUMPY | IS_FLOAT)
    if table.type == OBJECTS:
        return real_in((<PyObject**>address)[0])
    if table.type == IS_NUMPY:
        return checked((<int64_t*>address)[0], IS_NUMPY)
    return Real(address[0] != 0, IS_NUMPY | IS_BOOL)


cdef inline Value object_in(Elements table, Py_ssize_t index) noexcept:
    cdef char* address = address_in(table, index)
    return peek((<PyObject**>address)[0]) if address != NULL and table.type == OBJECTS else 0


cdef inline Elements row_of(Elements table, Py_ssize_t index, bint is_array) noexcept:
    # `is_array`: it is indexed as only an array can be.
    cdef char* address = address_in(table, index)
    if address != NULL and table.columns >= 0:
        floats = table.columns if table.type == IS_NUMPY | IS_FLOAT else 0
        return Elements(
            address, table.columns, table.column_stride, -1, 0, floats, table.type,
            table.is_writable,
        )
    return table_of(0 if is_array else object_in(table, index))


cdef inline Value attribute_of(Field* field, Value owner) noexcept:
    if owner == 0:
        return 0
    cdef PyObject** place = place_of(field, owner)
    return peek(place[0]) if likely(place != NULL) else glance(field, owner)


cdef inline bint put_object(PyObject** place, Real x) except -1:
    # Only a number is replaced, since freeing anything else might run Python code.
    if place == NULL or is_spoilt(real_in(place[0])):
        return False
    replace(place, IN_DOUBLE if x.type == IS_FLOAT else value_of(x), &x.value)
    return True


cdef inline bint put_attribute(Real x, Field* field, Value owner) except -1:
    # This and the next return False, having done nothing, if it takes Python.
    if owner == 0 or not fits_value(x):
        return False
    return put_object(place_of(field, owner) or place_to_write(field, owner), x)


cdef inline bint put_element(Real x, Elements table, Py_ssize_t index) except -1:
    cdef char* address = address_in(table, index)
    if address == NULL or table.columns >= 0 or not table.is_writable or not fits_value(x):
        return False
    if table.type == OBJECTS:
        return put_object(<PyObject**>address, x)
    if table.type & IS_FLOAT:
        (<double*>address)[0] = x.value
    elif table.type == IS_NUMPY and not x.type & IS_FLOAT:
        (<int64_t*>address)[0] = <int64_t>x.value
    elif x.type & IS_BOOL:
        address[0] = x.value != 0
    else:
        return False
    return True


cdef inline bint rebind(Value* slot, Value value) noexcept:
    if value == 0 or (slot[0] and kind_of(slot[0]) == OBJECT and Py_REFCNT(pointer(slot[0])) == 1):
        return False
    assign(slot, value)
    return True


cdef inline bint is_exact_range(Value* loop) noexcept:
    return kind_of(loop[0]) == INT and is_real(loop[0]) and is_real(loop[1])


cdef inline bint is_worth_entering(PyObject* site) noexcept:
    # A loop earns credit by its rounds, and pays for each entry. One in debt waits a while.
    (<Site>site).credit += (<Site>site).credit < 0
    return (<Site>site).credit >= 0


cdef inline void settle(PyObject* site, Py_ssize_t rounds) noexcept:
    cdef Py_ssize_t credit = min((<Site>site).credit + rounds - 3, 100)
    (<Site>site).credit = credit if credit >= 0 else -100
