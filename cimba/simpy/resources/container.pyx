# cython: binding=True, boundscheck=True, wraparound=True
"""A resource that holds an amount of something."""

from .._record cimport (
    AMOUNT,
    CAPACITY,
    DO_GET,
    DO_PUT,
    LEVEL,
    define_fields,
    define_initialiser,
    define_stock,
    load,
    seal,
    store,
)
from ..events cimport succeed
from .base cimport continue_get, continue_put, require_positive_capacity

from typing import Union

from ..core import BoundClass, Environment  # no-cython-lint
from . import base

ContainerAmount = Union[int, float]


class ContainerPut(base.Put):
    """A request to add `amount`, which is granted once all of it fits.

    Raises ValueError unless `amount` is above 0.
    """

    def __init__(self, container, amount):
        set_amount(self, amount)
        continue_put(CONTAINER_PUT, self, container)


class ContainerGet(base.Get):
    """A request to take `amount`, which is granted once there is that much.

    Raises ValueError unless `amount` is above 0.
    """

    def __init__(self, container, amount):
        set_amount(self, amount)
        continue_get(CONTAINER_GET, self, container)


class Container(base.BaseResource):
    """Holds an amount of something, such as fuel: `init` at first, and at most `capacity`.

    Yield its `put(amount)` and `get(amount)`. By default it has no limit. Raises ValueError
    unless `capacity` is above 0 and `init` is from 0 to `capacity`.
    """

    put = BoundClass(ContainerPut)
    get = BoundClass(ContainerGet)

    def __init__(self, env, capacity=float("inf"), init=0):
        require_positive_capacity(capacity)
        if init < 0:
            raise ValueError('"init" must be >= 0.')
        if init > capacity:
            raise ValueError('"init" must be <= "capacity".')
        super().__init__(env, capacity)
        self._level = init

    @property
    def level(self):
        """The amount held."""
        return load(self, LEVEL)

    def _do_put(self, event):
        return fill(self, event)

    def _do_get(self, event):
        return drain(self, event)


cdef object CONTAINER_PUT = ContainerPut, CONTAINER_GET = ContainerGet


cdef int set_amount(object event, object amount) except -1:
    if amount <= 0:
        raise ValueError(f"amount(={amount}) must be > 0.")
    return store(event, AMOUNT, amount)


cdef object fill(object container, object event):
    level, amount = load(container, LEVEL), load(event, AMOUNT)
    if load(container, CAPACITY) - level >= amount:
        level += amount
        store(container, LEVEL, level)
        succeed(event)
        return True


cdef object drain(object container, object event):
    level, amount = load(container, LEVEL), load(event, AMOUNT)
    if level >= amount:
        level -= amount
        store(container, LEVEL, level)
        succeed(event)
        return True


define_fields(ContainerPut, {"amount": AMOUNT})
define_fields(ContainerGet, {"amount": AMOUNT})
define_fields(Container, {"_level": LEVEL})
define_stock(Container, "_do_put", DO_PUT, fill)
define_stock(Container, "_do_get", DO_GET, drain)
define_initialiser(ContainerPut)
define_initialiser(ContainerGet)
seal((ContainerPut, ContainerGet, Container))
