"""Changes the process's ambient state over to a live trial's and back, at each of its runs."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject, PyTypeObject
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport uintptr_t
from libc.string cimport memcmp, memcpy

from threading import RLock


cdef enum:
    LARGEST_CONTENTS = 4000  # bytes; a Mersenne twister has 2500


cdef class Exchange:
    """One piece of ambient state, and the version of it that is not in force."""

    cdef int swap(self) except -1:
        return 0


@cython.final
cdef class ExchangeByCall(Exchange):
    """`function()` swaps it."""

    cdef object function

    def __cinit__(self, function):
        self.function = function

    cdef int swap(self) except -1:
        self.function()
        return 0


@cython.final
cdef class Attribute(Exchange):
    """One that is in the `__dict__` of its owner. `on_change()` follows each new value."""

    cdef dict namespace
    cdef object value, on_change
    cdef str name

    def __cinit__(self, owner, str name not None, value, on_change=None):
        self.namespace, self.name, self.value, self.on_change = vars(owner), name, value, on_change

    cdef int swap(self) except -1:
        former = self.namespace[self.name]
        if former is not self.value:
            self.namespace[self.name], self.value = self.value, former
            if self.on_change is not None:
                self.on_change()
        return 0


@cython.final
cdef class LocalAttribute(Exchange):
    """An attribute of a `threading.local`, which is None until it is set."""

    cdef object owner, value
    cdef str name
    cdef dict namespace  # the thread's, while the trial runs. Finding it is most of the cost

    def __cinit__(self, owner, str name not None, value):
        self.owner, self.name, self.value = owner, name, value

    cdef int swap(self) except -1:
        cdef dict namespace = self.owner.__dict__ if self.namespace is None else self.namespace
        self.namespace = namespace if self.namespace is None else None
        namespace[self.name], self.value = self.value, namespace.get(self.name)
        return 0


@cython.final
cdef class Contents(Exchange):
    """All the C fields that `base` gives two of its instances.

    Users hold methods that are bound to a global generator, so the object has to stay, and
    getstate() with setstate() takes fifty times as long as this. References change owners along
    with their fields. With `has_pointers`, a field that points into its own object stays.
    Without, the fields are plain numbers, and `second` gives only their first values.
    """

    cdef object first, second
    cdef size_t size
    cdef list staying  # the numbers of those fields
    cdef bint has_pointers, side
    cdef char[2][LARGEST_CONTENTS] numbers  # each side's, which saves a third copy

    def __cinit__(self, first, second, type base not None, bint has_pointers):
        if not (isinstance(first, base) and isinstance(second, base)):
            raise TypeError(f"both objects must be of {base}")
        cdef size_t size = (<PyTypeObject*>base).tp_basicsize
        cdef Py_ssize_t i
        self.first, self.second, self.staying = first, second, []
        self.size = size - sizeof(PyObject)
        if self.size > LARGEST_CONTENTS:
            raise TypeError(f"{base} is larger than cimba knows it to be")
        for i in range(<Py_ssize_t>(self.size // sizeof(uintptr_t)) if has_pointers else 0):
            if fields_of(first)[i] - <uintptr_t><PyObject*>first < size:
                self.staying.append(i)
        self.has_pointers = has_pointers
        memcpy(self.numbers[1], fields_of(second), self.size)

    cdef int swap(self) except -1:
        cdef uintptr_t* ours = fields_of(self.first)
        cdef uintptr_t* theirs = fields_of(self.second)
        cdef char[LARGEST_CONTENTS] spare
        cdef Py_ssize_t i
        if not self.has_pointers:
            memcpy(self.numbers[self.side], ours, self.size)
            self.side = not self.side
            memcpy(ours, self.numbers[self.side], self.size)
            return 0
        memcpy(spare, ours, self.size)
        memcpy(ours, theirs, self.size)
        memcpy(theirs, spare, self.size)
        for i in self.staying:
            ours[i], theirs[i] = theirs[i], ours[i]
        return 0


cdef inline uintptr_t* fields_of(object instance) noexcept:
    return <uintptr_t*>(<PyObject*>instance + 1)


@cython.final
cdef class Glance:
    """Tells quickly whether any of some variables and objects may have changed.

    `variables` has (dict, name, value), with `absent` for no value; `sizes` has (dict, length);
    `lists` has (list, a copy); and `others` has functions that tell of a change.
    """

    cdef list variables, sizes, lists, others
    cdef object absent

    def __cinit__(self, variables, sizes, lists, others, absent):
        self.variables = [(<dict?>namespace, name, value) for namespace, name, value in variables]
        self.sizes = [(<dict?>namespace, <Py_ssize_t>size) for namespace, size in sizes]
        self.lists = [(<list?>now, <list?>then) for now, then in lists]
        self.others, self.absent = list(others), absent

    cpdef bint sees_change(self) except -1:
        cdef PyObject* found
        for each in self.variables:
            found = PyDict_GetItemWithError((<tuple>each)[0], (<tuple>each)[1])
            if (<PyObject*>self.absent if found == NULL else found) != <PyObject*>(<tuple>each)[2]:
                return True
        for each in self.sizes:
            if len(<dict>(<tuple>each)[0]) != <Py_ssize_t>(<tuple>each)[1]:
                return True
        for each in self.lists:
            if not has_same_items(<list>(<tuple>each)[0], <list>(<tuple>each)[1]):
                return True
        for changed in self.others:
            if changed():
                return True
        return False


cdef bint has_same_items(list now, list then) noexcept:
    cdef size_t size = len(now) * sizeof(PyObject*)
    if len(now) != len(then) or size == 0:
        return len(now) == len(then)
    return memcmp(PySequence_Fast_ITEMS(now), PySequence_Fast_ITEMS(then), size) == 0


cdef class Turns:
    """Trials share the process's random generators and scheduler, so threads take turns."""

    cdef readonly object lock
    cdef object acquire, release  # its methods
    cdef public unsigned long holder  # the thread that is in a trial, or 0
    cdef public object occupant  # the paused trial's Switch whose changes are in the outside state

    def __cinit__(self):
        self.reset()

    def reset(self):
        self.lock, self.holder = RLock(), 0
        self.acquire, self.release = self.lock.acquire, self.lock.release

    cpdef int vacate(self) except -1:
        """Have the outside state as the caller left it."""
        occupant, self.occupant = self.occupant, None
        if occupant is not None:
            occupant.withdraw()
        return 0


cdef class Switch:
    """`call()` runs a function with a live trial's ambient state in force.

    A subclass looks after the outside state. It is asked only when the `glance` sees a change,
    or when the trial is run from within another.
    """

    cdef Turns turns
    cdef list _exchanges
    cdef public Glance glance
    cdef public bint has_changes
    cdef readonly bint is_in_force

    def __init__(self, Turns turns not None, list exchanges not None, Glance glance not None):
        self.turns, self.exchanges, self.glance = turns, exchanges, glance

    @property
    def exchanges(self):
        return list(self._exchanges)

    @exchanges.setter
    def exchanges(self, exchanges):
        self._exchanges = [<Exchange?>each for each in exchanges]

    def call(self, function, argument, trial=None):
        """`trial` is the running one meanwhile."""
        release = self.turns.release
        self.turns.acquire()
        cdef unsigned long outer = self.turns.holder
        try:
            if self.is_in_force:
                raise RuntimeError("a live trial cannot be run or closed by its own model")
            self.turns.holder = PyThread_get_thread_ident()
            self.prepare(outer != 0)
            try:
                self.swap()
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
            release()

    cdef int prepare(self, bint is_nested) except -1:
        cdef bint is_displaced = self.has_changes and self.turns.occupant is not self
        if self.turns.occupant is not self:
            self.turns.vacate()
        if is_nested or is_displaced or self.glance.sees_change():
            self.before_run(is_displaced, is_nested)
        self.turns.occupant, self.is_in_force = None, True
        return 0

    cdef int leave(self, bint is_nested) except -1:
        self.is_in_force = False
        try:
            self.swap()
            if is_nested or self.glance.sees_change():
                self.after_run(is_nested)
        finally:
            if self.has_changes:
                self.turns.occupant = self
                if is_nested:
                    self.turns.vacate()
        return 0

    cdef int swap(self) except -1:
        # Ctrl-C in one that is written in Python must not leave the others as they were.
        cdef Py_ssize_t done = 0
        interruption = None
        while done < len(self._exchanges):
            try:  # which costs as much as a swap, so it is outside their loop
                while done < len(self._exchanges):
                    done += 1
                    (<Exchange>self._exchanges[done - 1]).swap()
            except BaseException as error:
                interruption = error
        if interruption is not None:
            raise interruption
        return 0
