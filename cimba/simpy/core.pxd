cdef class BoundClass:
    cdef public object cls
    cdef void* vectorcall  # set from creation; CPython calls it for `instance.name(...)`
    cdef dict __dict__
    cdef object __weakref__
