"""Turns what happens at each kind of resource into rows of a log.

A grant is written as its kind of resource would carry it out. A subclass may do otherwise, and a
program may edit a resource by hand, so `settle()` then writes whatever makes the log agree with it.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t

from cimba._engine._actions cimport LOG_CANCEL, LOG_GET, LOG_PUT, LOG_WAIT, LOG_WAIT_TO_PUT

from ._record cimport CAPACITY, PUBLIC_CAPACITY, Record, load_public

import weakref
from collections import Counter

from ._record import Instance
from .resources.container import Container
from .resources.resource import Resource
from .resources.store import PriorityItem, Store


cdef class Watch(Station):
    """Of a resource of the program's own kind, only the waits are known."""

    def __init__(self, resource, Scribe scribe, str kind):
        Station.__init__(self, scribe, type(resource).__name__, kind, real(resource._capacity))
        self.resource = weakref.ref(resource)
        self.is_stock = type(resource).__module__.removeprefix("cimba.").startswith("simpy.")
        self.put_wait = LOG_WAIT if kind == "resource" else LOG_WAIT_TO_PUT

    cdef int settle(self) except -1:
        resource = self.resource()
        if resource is None or not self.scribe.is_writing:
            return 0
        if self.asking and len(self.asking) > len(resource.put_queue) + len(resource.get_queue):
            queued = {*map(id, resource.put_queue), *map(id, resource.get_queue)}
            for key in [each for each in self.asking if each not in queued]:
                self.leave(key)
        try:
            self.resize(real(load_public(resource, PUBLIC_CAPACITY, CAPACITY)))
            self.settle_contents(resource)
        except AttributeError:  # its constructor has yet to finish
            pass
        return 0

    cdef int settle_contents(self, resource) except -1:
        return 0

    cdef int queue(self, key, bint is_put) except -1:
        cdef int action = self.put_wait if is_put else LOG_WAIT
        if action == LOG_WAIT:
            self.requests += 1
            self.fields["requests"] = self.requests
        return self.wait(key, action)

    cdef int grant(self, resource, request, bint is_put, value) except -1:
        return self.serve(address(request))


@cython.final
@cython.internal
cdef class ResourceWatch(Watch):
    cdef int grant(self, resource, request, bint is_put, value) except -1:
        if not is_put:
            self.serve(address(request))
            if len(self.holding) > len(resource.users):
                self.release(address(getattr(request, "request", None)))
            return 0
        if len(self.holding) >= len(resource.users):
            victims = self.gone(resource)
            self.doom(victims)
            for key in victims:
                self.release(key)
        return self.acquire(address(request))

    cdef int settle_contents(self, resource) except -1:
        if len(self.holding) > len(resource.users):
            for key in self.gone(resource):
                self.release(key)
        return 0

    cdef list gone(self, resource):
        users = set(map(id, resource.users))
        return [key for key in self.holding if key not in users]


@cython.final
@cython.internal
cdef class ContainerWatch(Watch):
    cdef object level  # as the log has it; None until that is known

    cdef int grant(self, resource, request, bint is_put, value) except -1:
        cdef int32_t process = self.serve(address(request))
        if self.level is None:
            return 0
        amount = getattr(request, "amount", 0)
        self.level = self.level + amount if is_put else self.level - amount
        return self.write(LOG_PUT if is_put else LOG_GET, process, real(amount))

    cdef int settle_contents(self, resource) except -1:
        before, self.level = self.level, resource.level
        if before is None:
            self.fields["level"] = real(self.level)
        elif self.level != before:
            action = LOG_PUT if self.level > before else LOG_GET
            self.write(action, 0, real(abs(self.level - before)))
        return 0


@cython.final
@cython.internal
cdef class StoreWatch(Watch):
    cdef dict items  # how many of each key the log has in it
    cdef Py_ssize_t count

    def __cinit__(self):
        self.items = {}

    cdef int grant(self, resource, request, bint is_put, value) except -1:
        cdef int32_t process = self.serve(address(request))
        if is_put:
            return self.move(LOG_PUT, process, self.key_of(getattr(request, "item", None)))
        key = self.key_of(value)
        if key in self.items:
            return self.move(LOG_GET, process, key)
        # It gives a batch, say, or the items were replaced by hand.
        return self.agree_with(resource, LOG_GET, process)

    cdef int settle_contents(self, resource) except -1:
        return self.agree_with(resource, LOG_CANCEL, 0) if self.count != len(resource.items) else 0

    cdef object key_of(self, item):
        return self.scribe.book.key_of(item.item if type(item) is PriorityItem else item)

    cdef int agree_with(self, resource, int removal, int32_t process) except -1:
        logged, items = Counter(self.items), Counter([self.key_of(x) for x in resource.items])
        for key in (logged - items).elements():
            self.move(removal, process, key)
        for key in (items - logged).elements():
            self.move(LOG_PUT, 0, key)
        return 0

    cdef int move(self, int action, int32_t process, key) except -1:
        cdef Py_ssize_t change = 1 if action == LOG_PUT else -1
        cdef Py_ssize_t count = <Py_ssize_t>self.items.get(key, 0) + change
        self.count += change
        if count:
            self.items[key] = count
        else:
            del self.items[key]
        self.scribe.book.write_item(self.scribe.now, action, process, self.number, key)
        return 0


cdef double real(number) except? -1:
    # SimPy asks only that amounts can be compared and added.
    try:
        return float(number)
    except (TypeError, ValueError, OverflowError):
        return NAN


cdef Watch watch_for(resource, Scribe scribe):
    if isinstance(resource, Resource):
        return ResourceWatch(resource, scribe, "resource")
    if isinstance(resource, Container):
        return ContainerWatch(resource, scribe, "container")
    if isinstance(resource, Store):
        return StoreWatch(resource, scribe, "store")
    return Watch(resource, scribe, "condition")


def attributes_of(holder):
    """Its `__dict__`. To ask an environment or a resource for that would slow it for good."""
    if not issubclass(type(holder), Instance):
        return object.__getattribute__(holder, "__dict__")
    cdef PyObject* attributes = (<Record*>holder).attributes
    return {} if attributes == NULL else <object>attributes
