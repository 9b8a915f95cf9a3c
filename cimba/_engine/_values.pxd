# A Value is a Python object in one word, with no allocation if it is a common number. Compiled
# models compute with them, and stores hold them. Zero is no Value: an error, or nothing.
#
# A Value that points at an object is borrowed unless its holder says otherwise. A new object is
# "parked": a stack keeps it alive until whoever started the compiled code calls unpark().

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from cimba._engine._cpython cimport compact_value, is_compact
from cimba._engine._hints cimport likely, unlikely

ctypedef uint64_t Value


cdef extern from "Python.h":
    void incref "Py_INCREF"(PyObject*) noexcept
    void decref "Py_DECREF"(PyObject*) noexcept
    bint is_exact_float "PyFloat_CheckExact"(PyObject*) noexcept
    bint is_exact_int "PyLong_CheckExact"(PyObject*) noexcept
    double float_value "PyFloat_AS_DOUBLE"(PyObject*) noexcept


cdef enum:  # the low three bits; objects are aligned to eight bytes
    OBJECT = 0
    INT = 1  # 61 bits
    FLOAT = 2  # zero, infinite, or about 1e-19 to 1e19 in size; other floats are objects
    NUMPY_FLOAT = 3  # a numpy.float64, likewise
    FLOAT_BITS = 4  # the int that has the bits of such a float
    NUMPY_INT = 5  # a numpy.int64, in 61 bits
    # Two whole words, in arithmetic only: a FLOAT or a NUMPY_FLOAT that is in a C double beside it.
    IN_DOUBLE = 6
    NUMPY_IN_DOUBLE = 7


cdef struct Parking:
    PyObject** objects  # objects[:size] are owned
    Py_ssize_t size, allocated


cdef Parking parking

cdef int grow_parking() except -1
cdef void unpark_to(Py_ssize_t size) noexcept
cdef object box_number(Value value)
cdef Value park(object new) except 0  # its Value, parked if it needs to be
cdef Value numeric(Value value) noexcept  # with NumPy's scalar objects unboxed


cdef inline int kind_of(Value value) noexcept:
    return value & 7


cdef inline PyObject* pointer(Value value) noexcept:
    return <PyObject*><uintptr_t>value


cdef inline Value reference(PyObject* target) noexcept:
    return <uintptr_t>target


cdef inline bint fits_int(int64_t number) noexcept:
    return (<uint64_t>number + (1ULL << 60)) >> 61 == 0


cdef inline Value small_int(int64_t number) noexcept:
    return <uint64_t>number << 3 | INT


cdef inline int64_t int_in(Value value) noexcept:
    return <int64_t>value >> 3


cdef inline uint64_t rotated(double number) noexcept:
    # Brings to the low bits three bits of the exponent that are zero in all common floats.
    cdef uint64_t bits = 0
    memcpy(&bits, &number, 8)
    bits += 1ULL << 58
    return bits << 5 | bits >> 59


cdef inline double float_in(Value value) noexcept:
    cdef double number = 0
    value &= ~7ULL
    value = (value >> 5 | value << 59) - (1ULL << 58)
    memcpy(&number, &value, 8)
    return number


cdef inline Value small_float(double number) noexcept:
    return rotated(number) | FLOAT


cdef Value park_float(double number) except 0
cdef Value park_int(int64_t number) except 0


cdef inline Value from_float(double number) except 0:
    # A NaN becomes an object, because containers tell NaNs apart by identity.
    cdef uint64_t bits = rotated(number)
    if unlikely(bits & 7 != 0) or unlikely(number != number):
        return park_float(number)
    return bits | FLOAT


cdef inline Value from_int(int64_t number) except 0:
    return small_int(number) if likely(fits_int(number)) else park_int(number)


cdef inline Value real_number(double real, double* beside) noexcept:
    beside[0] = real
    return IN_DOUBLE


cdef inline bint is_in_double(Value number) noexcept:
    return number | 1 == NUMPY_IN_DOUBLE


cdef inline Value number(Value value, double* beside) noexcept:
    if kind_of(value) | 1 != NUMPY_FLOAT:
        return value
    beside[0] = float_in(value)
    return IN_DOUBLE | value & 1


cdef inline Value as_value(Value number, double* beside) except 0:
    if number == IN_DOUBLE:
        return from_float(beside[0])
    return rotated(beside[0]) | NUMPY_FLOAT if unlikely(number == NUMPY_IN_DOUBLE) else number


cdef inline Value peek_int(PyObject* target) noexcept:
    if is_exact_int(target) and likely(is_compact(target)):
        return small_int(compact_value(target))
    return reference(target)


cdef inline Value peek(PyObject* target) noexcept:
    # A NaN stays an object, because containers tell NaNs apart by identity.
    if not is_exact_float(target):
        return peek_int(target)
    cdef uint64_t bits = rotated(float_value(target))
    if likely(bits & 7 == 0) and likely(float_value(target) == float_value(target)):
        return bits | FLOAT
    return reference(target)


cdef inline Value peek_if(bint unboxes, PyObject* target) noexcept:
    # A number may stay an object. That is quicker for what is unlikely to be one.
    return peek(target) if unboxes else reference(target)


cdef inline bint is_a(Value value, type cls) noexcept:
    return kind_of(value) == OBJECT and <PyObject*>pointer(value).ob_type == <PyObject*>cls


cdef inline Value retain(Value value) noexcept:
    if kind_of(value) == OBJECT:
        incref(pointer(value))
    return value


cdef inline void release(Value value) noexcept:
    if kind_of(value) == OBJECT and value:
        decref(pointer(value))


cdef inline Value keep_alive(Value value) except 0:
    if kind_of(value) == OBJECT:
        if unlikely(parking.size == parking.allocated):
            grow_parking()
        parking.objects[parking.size] = pointer(retain(value))
        parking.size += 1
    return value


cdef inline void unpark(Py_ssize_t size) noexcept:
    if unlikely(parking.size > size):
        unpark_to(size)


cdef inline object box(Value value):
    if kind_of(value) == OBJECT:
        return <object>pointer(value)
    return box_number(value)


cdef inline object box_owned(Value value):
    # The caller's reference passes to the result.
    boxed = box(value)
    release(value)
    return boxed


cdef inline void assign(Value* slot, Value value) noexcept:
    # A slot owns its Value.
    cdef Value old = slot[0]
    slot[0] = retain(value)
    release(old)


cdef inline void unbind(Value* slot) noexcept:
    cdef Value old = slot[0]
    slot[0] = 0
    release(old)
