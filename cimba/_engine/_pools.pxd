# The two entities whose units are acquired. `_holdings.pxd` has what they share.

cimport cython

from cimba._engine._holdings cimport Units


cdef class Servers(Units):
    pass


@cython.final
cdef class Resource(Servers):
    pass


@cython.final
cdef class Pool(Servers):
    pass
