# What the kinds of resource share. Each function takes any object, owns nothing and honours
# overrides, as `_record.pxd` describes.

cdef int initialise_put(object event, object resource) except -1
cdef int initialise_get(object event, object resource) except -1

# `super(cls, event).__init__(resource)`, for a class derived from Put and one from Get.
cdef int continue_put(object cls, object event, object resource) except -1
cdef int continue_get(object cls, object event, object resource) except -1

cdef int cancel(object event) except -1
cdef int require_positive_capacity(object capacity) except -1
cdef bint is_below(Py_ssize_t length, object capacity) except -1
