"""Blocks of memory that grow, and outlast their trials. `_memory.pxd` says why."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_FromStringAndSize as unfilled_bytes
from libc.string cimport memcpy

import numpy as np

cdef size_t WORTH_A_SPARE = 1 << 18, LARGE = 1 << 21
cdef size_t BLOCK = 1 << 26  # a large one leaps to this, since pages cost nothing until touched
cdef size_t MOST_KEPT = 1 << 27
cdef Py_ssize_t MOST_SPARES = 12  # Windows counts even what is untouched against its page file

cdef list spares = []
cdef size_t kept = 0  # the bytes that have been touched in those


@cython.final
@cython.no_gc
cdef class Memory:
    def __dealloc__(self):
        global kept
        if self.size == BLOCK and len(spares) < MOST_SPARES and kept + self.touched <= MOST_KEPT:
            spares.append((self.block, self.touched))
            kept += self.touched


cdef Memory new_memory(size_t wanted):
    global kept
    cdef Memory memory = Memory.__new__(Memory)
    cdef Py_buffer view
    if WORTH_A_SPARE <= wanted <= BLOCK and spares:
        memory.block, memory.touched = spares.pop()
        kept -= memory.touched
    elif wanted < LARGE:
        memory.block = unfilled_bytes(NULL, wanted)
    else:  # NumPy asks for huge pages: faulting in small ones is 5% of an M/M/1 job
        memory.block = np.empty(BLOCK if wanted <= BLOCK else 2 * wanted, np.uint8)
    PyObject_GetBuffer(memory.block, &view, PyBUF_WRITABLE)
    memory.start, memory.size = <char*>view.buf, view.len
    PyBuffer_Release(&view)
    return memory


cdef Memory enlarged(Memory old, size_t used, size_t wanted):
    cdef Memory memory = old if old is not None and wanted <= old.size else new_memory(wanted)
    if used and memory is not old:
        memcpy(memory.start, old.start, used)
    memory.touched = max(memory.touched, wanted)
    return memory
