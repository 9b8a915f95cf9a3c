"""The time that something spends in each of its states."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.ref cimport PyObject
from libc.math cimport NAN

from cimba._engine._actions cimport LOG_STATUS
from cimba._engine._hints cimport unlikely
from cimba._engine._logbook cimport Logbook, name_of
from cimba._engine._stats cimport current_window
from cimba._engine._values cimport reference

cdef enum:
    FEW_LABELS = 8  # up to here, looking for the very object is quicker than hashing an Enum


class Shares(dict):
    def __missing__(self, label):
        return 0.0


@cython.final
cdef class Status:
    """What something is doing, such as "starved", "busy" or "blocked", and for how long in all.

    A label is any value that can be hashed. It is None until the first `set()`. Only the time in
    the measuring window counts.

    - `name` is the name of its field.
    - `key` is what identifies it in the results.
    """

    def __cinit__(self, *, str name not None="status"):
        self.window, self.name, self.labels, self.numbers = current_window(), name, [], {}
        self.window.entities_made += 1
        self.current, self.since = self.number_of(None), self.window.measured()
        if self.window.log is not None:
            fields, self.texts = {"name": name, "kind": "status", "made_at": self.window.now}, {}
            self.log_number = (<Logbook>self.window.log).describe(0, fields)

    def __dealloc__(self):
        PyMem_Free(self.spent)

    def __repr__(self):
        return f"<Status {self.name}>"

    def _file_as(self, str name not None, key):
        """Take the name of its place in the model, and the key of its result."""
        self.name, self.key = name, key
        if self.window.log is not None:
            (<Logbook>self.window.log).describe(self.log_number, {"name": name})

    cdef int write_row(self, Py_ssize_t number) except -1:
        if number == self.current:
            return 0
        if number not in self.texts:
            self.texts[number] = name_of(self.labels[number]) or str(self.labels[number])
        (<Logbook>self.window.log).add(self.window.now, LOG_STATUS, 0, self.log_number, -1, 0, 0)
        text = self.texts[number]
        return (<Logbook>self.window.log).set_item(reference(<PyObject*>text))

    cdef Py_ssize_t number_of(self, object label) except -1:
        try:
            number = self.numbers.get(label)
        except TypeError:
            raise TypeError(f"a label of {self.name} must be hashable, not {label!r}") from None
        if number is not None:
            return number
        if label != label:
            raise ValueError(f"a label of {self.name} must equal itself, and {label!r} does not")
        cdef Py_ssize_t count = len(self.labels)
        grown = <double*>PyMem_Realloc(self.spent, (count + 1) * sizeof(double))
        if grown == NULL:
            raise MemoryError
        self.spent, grown[count] = grown, 0
        self.labels.append(label)
        self.numbers[label] = count
        return count

    def set(self, label, /):
        """From now on it is in the state `label`."""
        self.change_to(label)

    cdef int change_to(self, object label) except -1:
        cdef Py_ssize_t number, few = min(len(self.labels), FEW_LABELS)
        for number in range(few):
            if self.labels[number] is label:
                break
        else:
            number = self.number_of(label)
        if unlikely(self.window.log is not None):
            self.write_row(number)
        cdef double now = self.window.measured()
        self.spent[self.current] += now - self.since
        self.current, self.since = number, now
        return 0

    def _begin_with(self, label):
        cdef Py_ssize_t number = self.number_of(label)
        if self.window.log is not None:
            self.write_row(number)
        self.current = number

    def label(self):
        """The state that it is in now."""
        return self.labels[self.current]

    def shares(self):
        """A dict of the share of the time so far that it has spent under each label.

        They add up to 1, or are NaN if no time has been measured. None is among them only if time
        passed under it. A label that has never been set has 0.
        """
        cdef list times = [time for time in self.spent[: len(self.labels)]]
        times[self.current] += self.window.measured() - self.since
        total = sum(times) or NAN
        pairs = zip(self.labels, times)
        return Shares({label: time / total for label, time in pairs if time or label is not None})

    def share(self, label):
        """One of `shares()`; 0 for a label that has never been set."""
        return self.shares()[label]
