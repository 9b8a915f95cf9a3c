# Reads who waits for whom from a running trial, and changes nothing in it.

from cimba._core cimport Process, Trial


# Those in a line, and those that are suspended with no timer to wake them. It files in `joined`
# the processes that others wait for, by the gate in which they do.
cdef list waiting_processes(Trial trial, dict joined)
cdef list claims_of(Process process)  # its requests in entities' lines, or in a gate's
cdef object mended_by(Process process)  # the Equipment whose repair it is, or None
cdef bint has_something_due(Process process) noexcept
cdef bint is_still(Trial trial) except -1  # nothing that is due can ever wake a process
cdef dict takers_by_serial(Trial trial)  # the live processes that have taken from each Buffer

# Each gives the report of a cycle, or None: one of units and ends, and one through a full Buffer.
cdef str deadlock(Trial trial, list waiting, dict joined)
cdef str jam(Trial trial, list waiting, dict joined)
# The processes of a cycle that stands unless some `where` comes to accept other units.
cdef list choosy_cycle(Trial trial, list waiting, dict joined)
