"""The defaults in a model's class, and the sizes of the entities that it declares."""

cimport cython

from cimba._entities cimport Entity


@cython.final
cdef class Default:
    def __cinit__(self, value, name, on_read):
        self.value, self.name, self.on_read = value, name, on_read

    def __get__(self, instance, owner):
        if instance is None and self.on_read is not None:
            self.on_read(owner, self.name, self.value)
        return self.value

    def __reduce__(self):
        return Default, (self.value, self.name, self.on_read)


def resize(Entity entity not None, capacity, maximum):
    """Give it the bounds that it would have been made with. Wiring may bring them only later."""
    cdef Entity like = type(entity)(capacity, name=entity.name, maximum=maximum)
    entity.nominal, entity.limit, entity.maximum = like.nominal, like.limit, like.maximum
