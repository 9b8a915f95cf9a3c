# What starts with a trial, or with a component that a process makes.

cimport cython


@cython.final
cdef class Cue:
    # One callback of one part. It reads the part's instance anew, so it serves a mould's trials.
    cdef object callback, part, job
    cdef object function  # unbound; for a process, it returns a generator
    cdef object label, field
    cdef tuple details  # of a Spawnable
    cdef object copies  # None if each trial has to work them out
    cdef object made  # what it has put in its field, until the trial is closed
    cdef bint is_models, spawnable, takes_number

    cdef object bound(self, model)
    cdef int start(self, model) except -1


@cython.final
cdef class Script:
    cdef list starts, collectors  # of Cues
