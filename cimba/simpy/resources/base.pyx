# cython: binding=True, boundscheck=True, wraparound=True
"""The base of all resources: two queues of requests, and the scans that serve them."""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.ref cimport PyObject

from .._callbacks cimport listen
from .._lines cimport append_member, length_of, member_at, pop_member, remove_member
from .._record cimport (
    ACTIVE_PROCESS,
    CANCEL,
    CAPACITY,
    DO_GET,
    DO_PUT,
    ENV,
    GET_QUEUE,
    PROC,
    PUBLIC_ACTIVE_PROCESS,
    PUBLIC_CAPACITY,
    PUT_QUEUE,
    RESOURCE,
    RESOURCE_ENV,
    TRIGGER_GET,
    TRIGGER_PUT,
    Name,
    define_fields,
    define_initialiser,
    define_stock,
    inherits_only_stock,
    invoke,
    load,
    load_public,
    look_up,
    prepare_for_calls,
    seal,
    stock_method,
    store,
)
from ..events cimport initialise_event, is_triggered

from typing import Generic, TypeVar

from .._record import Instance
from ..core import BoundClass, Environment  # no-cython-lint
from ..events import Event, Process  # no-cython-lint

ResourceType = TypeVar("ResourceType", bound="BaseResource")


class Put(Event, Generic[ResourceType]):
    """A request to put something into `resource`. Leaving its `with` block cancels it.

    `proc` is the process that made it.
    """

    def __init__(self, resource):
        initialise_put(self, resource)

    def __enter__(self):
        return self

    def __exit__(self, exc_type, exc_value, traceback):
        cancel(self)

    def cancel(self):
        """Leave the queue, unless the request has been granted."""
        withdraw_put(self, None)


class Get(Event, Generic[ResourceType]):
    """A request to get something from `resource`. Leaving its `with` block cancels it.

    `proc` is the process that made it.
    """

    def __init__(self, resource):
        initialise_get(self, resource)

    def __enter__(self):
        return self

    def __exit__(self, exc_type, exc_value, traceback):
        cancel(self)

    def cancel(self):
        """Leave the queue, unless the request has been granted."""
        withdraw_get(self, None)


PutType = TypeVar("PutType", bound=Put)
GetType = TypeVar("GetType", bound=Get)


class BaseResource(Instance, Generic[PutType, GetType]):
    """A resource whose subclass decides, in `_do_put` and `_do_get`, when to grant a request.

    Those two trigger the request if they can, and return true to be offered the next one.

    Requests that are not yet granted wait in `put_queue` and `get_queue`. A subclass may set
    `PutQueue` and `GetQueue` to other classes for those two lists.
    """

    PutQueue = list
    GetQueue = list
    put = BoundClass(Put)
    get = BoundClass(Get)

    def __init__(self, env, capacity):
        self._env = env
        self._capacity = capacity
        self.put_queue = self.PutQueue()
        self.get_queue = self.GetQueue()
        prepare_for_calls(self)

    @property
    def capacity(self):
        """The most that the resource holds."""
        return load(self, CAPACITY)

    def _do_put(self, event):
        raise NotImplementedError(self)

    def _do_get(self, event):
        raise NotImplementedError(self)

    def _trigger_put(self, get_event):
        scan_puts(self, get_event)

    def _trigger_get(self, put_event):
        scan_gets(self, put_event)


# The module's names may be rebound to subclasses, which super() must not see.
cdef object PUT = Put, GET = Get


cdef inline int enqueue(cls, event, resource, Name queue, Name scan, Name other_scan) except -1:
    env = load(resource, RESOURCE_ENV)
    if inherits_only_stock(event):
        initialise_event(event, env)
    else:
        super(cls, event).__init__(env)
    store(event, RESOURCE, resource)
    store(event, PROC, load_public(load(event, ENV), PUBLIC_ACTIVE_PROCESS, ACTIVE_PROCESS))
    append_member(resource, queue, event)
    listen(event, resource, other_scan)
    invoke(resource, scan, None)
    return 0


cdef int initialise_put(object event, object resource) except -1:
    return enqueue(PUT, event, resource, PUT_QUEUE, TRIGGER_PUT, TRIGGER_GET)


cdef int initialise_get(object event, object resource) except -1:
    return enqueue(GET, event, resource, GET_QUEUE, TRIGGER_GET, TRIGGER_PUT)


cdef int initialise_plain_put(object event, PyObject** arguments) except -1:
    return initialise_put(event, <object>arguments[0])


cdef int initialise_plain_get(object event, PyObject** arguments) except -1:
    return initialise_get(event, <object>arguments[0])


cdef int continue_put(object cls, object event, object resource) except -1:
    if inherits_only_stock(event):
        return initialise_put(event, resource)
    super(cls, event).__init__(resource)
    return 0


cdef int continue_get(object cls, object event, object resource) except -1:
    if inherits_only_stock(event):
        return initialise_get(event, resource)
    super(cls, event).__init__(resource)
    return 0


cdef inline int scan_queue(object resource, Name queue, Name attempt, str side) except -1:
    cdef Py_ssize_t index = 0
    while index < length_of(resource, queue):
        event = member_at(resource, queue, index)
        proceed = invoke(resource, attempt, event)
        if not is_triggered(event):
            index += 1
        else:
            served = pop_member(resource, queue, index)
            if served is not event and served != event:
                raise RuntimeError(f"{side} queue invariant violated")
        if not proceed:
            break
    return 0


cdef object scan_puts(object resource, object cause):
    scan_queue(resource, PUT_QUEUE, DO_PUT, "Put")


cdef object scan_gets(object resource, object cause):
    scan_queue(resource, GET_QUEUE, DO_GET, "Get")


cdef object withdraw_put(object event, object unused):
    if not is_triggered(event):
        remove_member(load(event, RESOURCE), PUT_QUEUE, event, True)


cdef object withdraw_get(object event, object unused):
    if not is_triggered(event):
        remove_member(load(event, RESOURCE), GET_QUEUE, event, True)


cdef int cancel(object event) except -1:
    if stock_method(event, CANCEL):
        invoke(event, CANCEL, None)
    else:
        look_up(event, CANCEL)()
    return 0


cdef int require_positive_capacity(object capacity) except -1:
    if capacity <= 0:
        raise ValueError('"capacity" must be > 0.')
    return 0


cdef bint is_below(Py_ssize_t length, object capacity) except -1:
    if type(capacity) is float:
        return length < PyFloat_AS_DOUBLE(capacity)
    return length < capacity


define_fields(Put, {"resource": RESOURCE, "proc": PROC})
define_fields(Get, {"resource": RESOURCE, "proc": PROC})
define_fields(
    BaseResource,
    {"_env": RESOURCE_ENV, "_capacity": CAPACITY, "put_queue": PUT_QUEUE, "get_queue": GET_QUEUE},
)
define_stock(Put, "cancel", CANCEL, withdraw_put)
define_stock(Get, "cancel", CANCEL, withdraw_get)
define_stock(BaseResource, "capacity", PUBLIC_CAPACITY)
define_stock(BaseResource, "_trigger_put", TRIGGER_PUT, scan_puts)
define_stock(BaseResource, "_trigger_get", TRIGGER_GET, scan_gets)
define_initialiser(Put, 1, initialise_plain_put)
define_initialiser(Get, 1, initialise_plain_get)
seal((Put, Get, BaseResource))
