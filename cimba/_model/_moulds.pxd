# A model's layout, kept for the trials to come.

cimport cython


@cython.final
cdef class Casting:
    # What a part has before its `__init__`. It owns the original objects, which no trial sees, and
    # so keeps their ids their own. Each trial's objects take their places in `part`.
    cdef object part, original
    cdef dict made
    cdef object arguments, keywords
    cdef list attributes  # (name, value, None if it is shared, else whether it has a twin made)
    cdef set fixed  # the attributes on which the layout depends
    cdef list containers  # those of them that hold their entities or components in one

    cdef list layout(self)
    cdef bint has_layout(self, list before) except -1
    cdef bint has_only_added_data(self, outside) except -1


@cython.final
cdef class Mould:
    # It must not be filled again once `fill` has failed.
    cdef readonly object world
    cdef readonly Py_ssize_t uses
    cdef object construction
    cdef object outside  # the ids of the objects that are no part of a trial
    cdef list castings, initialised, claims
    cdef list counted  # the lists whose length is given by a name
    cdef object layout, progress  # as the world and the construction first gave them
    cdef set names  # of the inputs that it is for
    cdef object inputs  # the latest
    cdef list given  # what they give to each part
    cdef bint needs_copier, is_wired

    cdef int copy_objects(self, twins) except -1
    cdef bint give(self, inputs) except -1
    cdef bint initialise(self, trial, twins) except -1
