# Any allocation can start the garbage collector, and so run a finalizer that schedules an event
# or cancels a request. Code that allocates while a structure is half changed pauses it.

cdef extern from "Python.h":
    bint pause_collector "PyGC_Disable"()  # returns whether it was running
    bint PyGC_Enable()


cdef inline void resume_collector(bint was_collecting) noexcept:
    if was_collecting:
        PyGC_Enable()
