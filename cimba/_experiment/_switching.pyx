"""Changes the process's ambient state over to a live trial's and back, at each of its runs."""

cimport cython
from cpython.dict cimport PyDict_GetItem
from cpython.object cimport PyObject, PyTypeObject
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport uintptr_t

from threading import RLock


cdef class Exchange:
    """One piece of ambient state, and the version of it that is not in force."""

    cdef int swap(self) except -1:
        return 0


@cython.final
cdef class Call(Exchange):
    """`function()` swaps it."""

    cdef object function

    def __cinit__(self, function):
        self.function = function

    cdef int swap(self) except -1:
        self.function()
        return 0


@cython.final
cdef class Attribute(Exchange):
    """`on_change()` is called whenever the attribute gets another value."""

    cdef object owner, value, on_change
    cdef str name

    def __cinit__(self, owner, str name not None, value, on_change=None):
        self.owner, self.name, self.value, self.on_change = owner, name, value, on_change

    cdef int swap(self) except -1:
        former = getattr(self.owner, self.name)
        if former is not self.value:
            setattr(self.owner, self.name, self.value)
            self.value = former
            if self.on_change is not None:
                self.on_change()
        return 0


@cython.final
cdef class Contents(Exchange):
    """All the C fields that `base` gives two of its instances.

    Users hold methods that are bound to a global generator, so the object has to stay, and
    getstate() with setstate() takes fifty times as long as this. References change owners along
    with their fields. With `has_pointers`, a field that points into its own object stays.
    """

    cdef object first, second
    cdef Py_ssize_t words
    cdef list staying  # the numbers of those fields

    def __cinit__(self, first, second, type base not None, bint has_pointers):
        if not (isinstance(first, base) and isinstance(second, base)):
            raise TypeError(f"both objects must be of {base}")
        cdef size_t size = (<PyTypeObject*>base).tp_basicsize
        cdef Py_ssize_t i
        self.first, self.second, self.staying = first, second, []
        self.words = (size - sizeof(PyObject)) // sizeof(uintptr_t)
        for i in range(self.words if has_pointers else 0):
            if fields_of(first)[i] - <uintptr_t><PyObject*>first < size:
                self.staying.append(i)

    cdef int swap(self) except -1:
        cdef uintptr_t* ours = fields_of(self.first)
        cdef uintptr_t* theirs = fields_of(self.second)
        cdef Py_ssize_t i, words = self.words
        for i in range(words):
            ours[i], theirs[i] = theirs[i], ours[i]
        for i in self.staying:
            ours[i], theirs[i] = theirs[i], ours[i]
        return 0


cdef inline uintptr_t* fields_of(object instance) noexcept:
    return <uintptr_t*>(<PyObject*>instance + 1)


@cython.final
cdef class Glance:
    """Tells quickly whether any of some variables and objects may have changed.

    `variables` has (dict, name, value), with `absent` for no value; `sizes` has (dict, length);
    and `others` has functions that tell of a change.
    """

    cdef list variables, sizes, others
    cdef object absent

    def __cinit__(self, variables, sizes, others, absent):
        self.variables = [(<dict?>namespace, name, value) for namespace, name, value in variables]
        self.sizes = [(<dict?>namespace, <Py_ssize_t>size) for namespace, size in sizes]
        self.others, self.absent = list(others), absent

    cpdef bint sees_change(self) except -1:
        cdef PyObject* found
        for each in self.variables:
            found = PyDict_GetItem((<tuple>each)[0], (<tuple>each)[1])
            if (<PyObject*>self.absent if found == NULL else found) != <PyObject*>(<tuple>each)[2]:
                return True
        for each in self.sizes:
            if len(<dict>(<tuple>each)[0]) != <Py_ssize_t>(<tuple>each)[1]:
                return True
        for changed in self.others:
            if changed():
                return True
        return False


cdef class Turns:
    """Trials share the process's random generators and scheduler, so threads take turns."""

    cdef readonly object lock
    cdef public unsigned long holder  # the thread that is in a trial, or 0
    cdef public object occupant  # the paused trial's Switch whose changes are in the outside state

    def __cinit__(self):
        self.reset()

    def reset(self):
        self.lock, self.holder = RLock(), 0

    cpdef int vacate(self) except -1:
        """Have the outside state as the caller left it."""
        occupant, self.occupant = self.occupant, None
        if occupant is not None:
            occupant.withdraw()
        return 0


cdef class Switch:
    """`call()` runs a function with a live trial's ambient state in force.

    A subclass looks after the outside state. It is asked only when the `glance` sees a change, when
    it `is_watchful`, or when the trial is run from within another.
    """

    cdef Turns turns
    cdef public list exchanges
    cdef public Glance glance
    cdef public bint has_changes, is_watchful
    cdef readonly bint is_in_force

    def __init__(self, Turns turns not None, list exchanges not None, Glance glance not None):
        self.turns, self.exchanges, self.glance = turns, exchanges, glance

    def call(self, function, argument, trial=None):
        """`trial` is the running one meanwhile."""
        lock = self.turns.lock
        lock.acquire()
        cdef unsigned long outer = self.turns.holder
        try:
            if self.is_in_force:
                raise RuntimeError("a live trial cannot be run or closed by its own model")
            self.turns.holder = PyThread_get_thread_ident()
            self.enter(outer != 0)
            try:
                if trial is None:
                    return function(argument)
                trial.attach()
                try:
                    return function(argument)
                finally:
                    trial.detach()
            finally:
                self.leave(outer != 0)
        finally:
            self.turns.holder = outer
            lock.release()

    cdef int enter(self, bint is_nested) except -1:
        cdef bint is_displaced = self.has_changes and self.turns.occupant is not self
        if self.turns.occupant is not self:
            self.turns.vacate()
        if is_nested or is_displaced or self.is_watchful or self.glance.sees_change():
            self.before_run(is_displaced, is_nested)
        self.turns.occupant, self.is_in_force = None, True
        return self.swap()

    cdef int leave(self, bint is_nested) except -1:
        self.is_in_force = False
        self.swap()
        try:
            if is_nested or self.is_watchful or self.glance.sees_change():
                self.after_run(is_nested)
        finally:
            if self.has_changes:
                self.turns.occupant = self
                if is_nested:
                    self.turns.vacate()
        return 0

    cdef int swap(self) except -1:
        for exchange in self.exchanges:
            (<Exchange?>exchange).swap()
        return 0
