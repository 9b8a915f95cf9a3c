# Attributes, as compiled code reaches them. Each place in the code remembers the way to its
# attribute for the class that it last saw, and takes that way while the class is unchanged.

from cpython.object cimport PyObject

from cimba._compile._layouts cimport keys_of, values_of
from cimba._compile._objects cimport class_of, overwrite
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport (
    FLOAT, INT, OBJECT, Value, decref, float_value, incref, int_in, is_exact_int, kind_of, number,
    peek, peek_if, pointer, real_number,
)


cdef enum Way:
    BY_ASKING  # Python
    IN_SLOT
    IN_INSTANCE  # among its values, or in its dict; or else it is what the class has
    IN_TUPLE  # a named one
    BY_GETTER
    IN_CLASS  # the owner is itself a class


cdef struct Field:
    # `name_field` prepares one. It either reads or writes, and owns nothing but `name`.
    unsigned int direct  # the version of a class whose instances have it at `index`
    bint is_in_values  # `index` counts among those; else it counts words from the object's start
    Py_ssize_t index  # negative if it has no place among the values
    unsigned int unhidden  # that of a class that has it as a method, and has no such shared key
    unsigned int known  # the version of the class that the rest is for
    Way way
    PyObject* name  # interned
    PyObject* key  # the name under which an instance has it
    PyObject* found  # what the class has by that name, or its getter; or NULL
    bint is_method, is_constant  # `found` is a function to bind; or it is no descriptor
    Py_ssize_t keys  # how many shared keys the class had
    Py_ssize_t hint  # where an instance's dict had it
    unsigned int owner_version  # IN_CLASS: that of the class which has `found`
    unsigned int strangers  # how often it has met a class that nothing was remembered of


cdef PyObject* small_ints[257]

cdef int name_field(Field* field, str name) except -1
# What these and get_field give is borrowed.
cdef Value find_field(Field* field, Value owner) except 0
cdef Value glance(Field* field, Value owner) noexcept  # zero where finding it might run Python code
cdef PyObject** place_to_write(Field* field, Value owner) noexcept  # as place_of, but it learns
cdef PyObject* find_method(Field* field, Value owner) except? NULL
cdef int store_field(Value new, double beside, Field* field, Value owner) except -1
cdef object special_method(object owner, str name)  # bound, as Python finds it; or None


cdef inline PyObject** place_of(Field* field, Value owner) noexcept:
    # NULL unless it is known to be there, and has a value.
    cdef PyObject* instance = pointer(owner)
    if unlikely(kind_of(owner) != OBJECT or class_of(instance).tp_version_tag != field.direct):
        return NULL
    cdef PyObject** start = <PyObject**>instance
    if likely(field.is_in_values):
        start = values_of(instance)
    return start + field.index if likely(start != NULL and start[field.index] != NULL) else NULL


cdef inline PyObject* get_method(Field* field, Value owner) except? NULL:
    # The function to bind; NULL unless the class has one that the instance does not hide.
    cdef PyObject* instance = pointer(owner)
    if likely(kind_of(owner) == OBJECT and class_of(instance).tp_version_tag == field.unhidden):
        if likely(values_of(instance) != NULL and keys_of(instance).count == field.keys):
            return field.found
    return find_method(field, owner)


cdef inline Value get_field(Field* field, Value owner, bint unboxes) except 0:
    cdef PyObject** place = place_of(field, owner)
    return peek_if(unboxes, place[0]) if likely(place != NULL) else find_field(field, owner)


cdef inline Value get_number(Field* field, Value owner, double* beside) except 0:
    # For arithmetic. A float that no Value holds stays one object.
    cdef PyObject** place = place_of(field, owner)
    if unlikely(place == NULL):
        return number(find_field(field, owner), beside)
    cdef Value value = peek(place[0])
    return real_number(float_value(place[0]), beside) if kind_of(value) == FLOAT else value


cdef inline bint swap_small_int(PyObject** place, Value new) noexcept:
    cdef PyObject* old = place[0]
    if kind_of(new) != INT or not 0 <= int_in(new) <= 256 or not is_exact_int(old):
        return False
    place[0] = small_ints[int_in(new)]
    incref(place[0])
    decref(old)
    return True


cdef inline int set_field(Value new, double* beside, Field* field, Value owner) except -1:
    cdef PyObject** place = place_of(field, owner)
    if likely(place != NULL) and (overwrite(place[0], new, beside) or swap_small_int(place, new)):
        return 0
    return store_field(new, beside[0], field, owner)
