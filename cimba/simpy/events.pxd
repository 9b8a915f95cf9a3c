# What environments and resources need of events. Each function takes any object, owns nothing
# and honours overrides, as `_record.pxd` describes.

from cpython.ref cimport PyObject

from ._calendar cimport NORMAL_PRIORITY, push_now
from ._callbacks cimport reset_callbacks
from ._record cimport (
    ENV,
    SCHEDULE,
    SUCCEED,
    TRIGGERED,
    VALUE,
    is_direct,
    load,
    look_up,
    slot_of,
    stock_method,
    store,
)

cdef object NO_VALUE  # events.PENDING

cdef object succeed_natively(object event, object value)
cdef object copy_of(object failure)


cdef inline int initialise_event(object event, object env) except -1:
    store(event, ENV, env)
    return reset_callbacks(event)


cdef inline bint is_pending(object event) except -1:
    cdef PyObject** slot = slot_of(event, VALUE)
    if slot != NULL:
        return slot[0] == NULL or slot[0] == <PyObject*>NO_VALUE
    return look_up(event, VALUE) is NO_VALUE


cdef inline bint is_triggered(object event) except -1:
    if is_direct(event, TRIGGERED):
        return not is_pending(event)
    return look_up(event, TRIGGERED)


cdef inline int succeed(object event) except -1:
    if stock_method(event, SUCCEED):
        succeed_natively(event, None)
    else:
        look_up(event, SUCCEED)()
    return 0


cdef inline int schedule_now(object event) except -1:
    env = load(event, ENV)
    if stock_method(env, SCHEDULE):
        return push_now(env, event, NORMAL_PRIORITY)
    look_up(env, SCHEDULE)(event)
    return 0
