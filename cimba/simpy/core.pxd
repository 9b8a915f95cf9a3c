# `cls` is owned and may be any object; every call goes through `construct`, which checks it.
cdef class BoundClass:
    cdef public object cls
    cdef void* vectorcall  # set from creation; CPython calls it for `instance.name(...)`
    cdef dict __dict__
    cdef object __weakref__
