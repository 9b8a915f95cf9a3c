# `cls` is owned and may be any object; every call goes through `construct`, which checks it.
cdef class _ClassAsMethod:
    cdef public object cls
    cdef void* vectorcall  # set from creation; CPython calls it for `instance.name(...)`
