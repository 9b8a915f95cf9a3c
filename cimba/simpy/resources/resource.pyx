# cython: binding=True, boundscheck=True, wraparound=True
"""Resources with a number of slots, which processes request and release."""

from .._lines cimport append_member, length_of, remove_member
from .._record cimport (
    CAPACITY,
    DO_GET,
    DO_PUT,
    KEY,
    NOW,
    PREEMPT,
    PRIORITY,
    PROC,
    PUBLIC_CAPACITY,
    PUBLIC_NOW,
    QUEUE_ALIAS,
    REQUEST,
    RESOURCE,
    RESOURCE_ENV,
    TIME,
    USAGE_SINCE,
    USERS,
    assign,
    define_fields,
    define_initialiser,
    define_stock,
    inherits_only_stock,
    load,
    load_public,
    seal,
    store,
)
from .._recursion cimport count_depth_in
from .._sorted_queue cimport key_of
from ..events cimport succeed
from .base cimport cancel, continue_get, continue_put, is_below, require_positive_capacity

from .._sorted_queue import SortedQueue
from ..core import BoundClass, Environment, SimTime  # no-cython-lint
from . import base


class Preempted:
    """The cause of the interrupt that a user gets when it loses its slot."""

    def __init__(self, by, usage_since, resource):
        self.by = by
        self.usage_since = usage_since
        self.resource = resource


class Request(base.Put):
    """A request for a slot. Leaving its `with` block releases the slot."""

    def __exit__(self, exc_type, exc_value, traceback):
        if inherits_only_stock(self):
            cancel(self)
        else:
            super().__exit__(exc_type, exc_value, traceback)
        # A generator that is being collected must not hand its slot to another.
        if exc_type is not GeneratorExit:
            load(self, RESOURCE).release(self)


class Release(base.Get):
    """Frees the slot that `request` holds, if any. It succeeds at once."""

    def __init__(self, resource, request):
        store(self, REQUEST, request)
        continue_get(RELEASE, self, resource)


class PriorityRequest(Request):
    """A request that waits in order of `key`: the lower `priority` first, then the earlier."""

    def __init__(self, resource, priority=0, preempt=True):
        store(self, PRIORITY, priority)
        store(self, PREEMPT, preempt)
        store(self, TIME, now_at(resource))
        assign(self, KEY, (load(self, PRIORITY), load(self, TIME), not load(self, PREEMPT)))
        continue_put(PRIORITY_REQUEST, self, resource)


class Resource(base.BaseResource):
    """Has `capacity` slots. Granted requests are in `users`, and waiting ones in `queue`."""

    request = BoundClass(Request)
    release = BoundClass(Release)

    def __init__(self, env, capacity=1):
        require_positive_capacity(capacity)
        super().__init__(env, capacity)
        self.users = []
        self.queue = self.put_queue

    @property
    def count(self):
        """The number of slots in use."""
        return length_of(self, USERS)

    def _do_put(self, event):
        grant(self, event)

    def _do_get(self, event):
        free_slot(self, event)


class PriorityResource(Resource):
    """A resource that serves the request with the lowest `priority` first."""

    PutQueue = SortedQueue
    GetQueue = list
    request = BoundClass(PriorityRequest)
    release = BoundClass(Release)

    def __init__(self, env, capacity=1):
        super().__init__(env, capacity)


class PreemptiveResource(PriorityResource):
    """A priority resource where a request can take the slot of a user with a greater `key`."""

    def _do_put(self, event):
        return preempt_or_grant(self, event)


cdef object RELEASE = Release, PRIORITY_REQUEST = PriorityRequest, PREEMPTIVE = PreemptiveResource


cdef inline object now_at(object resource):
    return load_public(load(resource, RESOURCE_ENV), PUBLIC_NOW, NOW)


cdef inline bint has_free_slot(object resource) except -1:
    return is_below(length_of(resource, USERS), load_public(resource, PUBLIC_CAPACITY, CAPACITY))


cdef object grant(object resource, object request):
    if has_free_slot(resource):
        append_member(resource, USERS, request)
        store(request, USAGE_SINCE, now_at(resource))
        succeed(request)


cdef object free_slot(object resource, object release):
    remove_member(resource, USERS, load(release, REQUEST), False)
    succeed(release)


cdef object preempt_or_grant(object resource, object request):
    if not has_free_slot(resource) and load(request, PREEMPT):
        victim = max(load(resource, USERS), key=key_of)
        if load(victim, KEY) > load(request, KEY):
            remove_member(resource, USERS, victim, True)
            load(victim, PROC).interrupt(
                Preempted(
                    by=load(request, PROC),
                    usage_since=load(victim, USAGE_SINCE),
                    resource=resource,
                )
            )
    if inherits_only_stock(resource):
        return grant(resource, request)
    return super(PREEMPTIVE, resource)._do_put(request)


define_fields(Request, {"usage_since": USAGE_SINCE}, {"usage_since": None})
define_fields(Release, {"request": REQUEST})
define_fields(PriorityRequest, {"priority": PRIORITY, "preempt": PREEMPT, "time": TIME, "key": KEY})
define_fields(Resource, {"users": USERS, "queue": QUEUE_ALIAS})
define_stock(Resource, "_do_put", DO_PUT, grant)
define_stock(Resource, "_do_get", DO_GET, free_slot)
define_stock(PreemptiveResource, "_do_put", DO_PUT, preempt_or_grant)
define_initialiser(Release)
define_initialiser(PriorityRequest)
count_depth_in(Preempted)
seal((Request, Release, PriorityRequest, Resource, PriorityResource, PreemptiveResource))
