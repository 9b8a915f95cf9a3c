"""The defaults in a model's class."""

cimport cython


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
