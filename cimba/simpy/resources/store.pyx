# cython: binding=True, boundscheck=True, wraparound=True
"""Resources that hold objects."""

from cpython.ref cimport PyObject

from .._lines cimport append_member, length_of, pop_member, remove_member
from .._record cimport (
    CAPACITY,
    DO_GET,
    DO_PUT,
    FILTER,
    ITEM,
    ITEMS,
    SUCCEED,
    define_fields,
    define_initialiser,
    define_stock,
    invoke,
    load,
    seal,
    store as store_field,
)
from .._recursion cimport count_depth_in
from ..events cimport succeed
from .base cimport continue_get, continue_put, is_below, require_positive_capacity

from collections import namedtuple
from heapq import heappop, heappush

from ..core import BoundClass, Environment  # no-cython-lint
from . import base


class StorePut(base.Put):
    """A request to add `item`, granted once there is room."""

    def __init__(self, store, item):
        initialise_store_put(self, [<PyObject*>store, <PyObject*>item])


class StoreGet(base.Get):
    """A request for an item, which becomes its value."""


class FilterStoreGet(StoreGet):
    """A request for the first item that `filter` accepts."""

    def __init__(self, resource, filter=lambda item: True):
        store_field(self, FILTER, filter)
        continue_get(FILTER_STORE_GET, self, resource)


class Store(base.BaseResource):
    """Holds up to `capacity` objects in `items`, and gives out the oldest first."""

    put = BoundClass(StorePut)
    get = BoundClass(StoreGet)

    def __init__(self, env, capacity=float("inf")):
        require_positive_capacity(capacity)
        super().__init__(env, capacity)
        self.items = []

    def _do_put(self, event):
        return add_last(self, event)

    def _do_get(self, event):
        return take_first(self, event)


def _has_lower_priority(self, other):
    return self.priority < other.priority


PriorityItem = namedtuple("PriorityItem", ["priority", "item"], module=__name__)
PriorityItem.__doc__ = "An `item` that a PriorityStore orders by `priority` alone."
PriorityItem.__lt__ = _has_lower_priority
count_depth_in(PriorityItem)


class PriorityStore(Store):
    """A store that gives out its least item first. `items` is a heapq list."""

    def _do_put(self, event):
        return add_to_heap(self, event)

    def _do_get(self, event):
        return take_least(self, event)


class FilterStore(Store):
    """A store whose `get` takes a filter. A request that nothing matches holds up no other."""

    get = BoundClass(FilterStoreGet)

    def _do_get(self, event):
        return take_match(self, event)


cdef object STORE_PUT = StorePut, FILTER_STORE_GET = FilterStoreGet


cdef int initialise_store_put(object event, PyObject** arguments) except -1:
    store_field(event, ITEM, <object>arguments[1])
    return continue_put(STORE_PUT, event, <object>arguments[0])


cdef inline bint has_room(object store) except -1:
    return is_below(length_of(store, ITEMS), load(store, CAPACITY))


cdef inline bint has_items(object store) except -1:
    items = load(store, ITEMS)
    return len(<list>items) > 0 if type(items) is list else bool(items)


cdef object add_last(object store, object event):
    if has_room(store):
        append_member(store, ITEMS, load(event, ITEM))
        succeed(event)


cdef object take_first(object store, object event):
    if has_items(store):
        invoke(event, SUCCEED, pop_member(store, ITEMS, 0))


cdef object add_to_heap(object store, object event):
    if has_room(store):
        heappush(load(store, ITEMS), load(event, ITEM))
        succeed(event)


cdef object take_least(object store, object event):
    if has_items(store):
        invoke(event, SUCCEED, heappop(load(store, ITEMS)))


cdef object take_match(object store, object event):
    for item in load(store, ITEMS):
        if load(event, FILTER)(item):
            remove_member(store, ITEMS, item, True)
            invoke(event, SUCCEED, item)
            break
    return True


define_fields(StorePut, {"item": ITEM})
define_fields(FilterStoreGet, {"filter": FILTER})
define_fields(Store, {"items": ITEMS})
define_stock(Store, "_do_put", DO_PUT, add_last)
define_stock(Store, "_do_get", DO_GET, take_first)
define_stock(PriorityStore, "_do_put", DO_PUT, add_to_heap)
define_stock(PriorityStore, "_do_get", DO_GET, take_least)
define_stock(FilterStore, "_do_get", DO_GET, take_match)
define_initialiser(StorePut, 2, initialise_store_put)
define_initialiser(FilterStoreGet)
seal((StorePut, StoreGet, FilterStoreGet, Store, PriorityStore, FilterStore))
