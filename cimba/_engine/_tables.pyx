"""Tables of records, such as a row for each customer."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject, PyObject_GenericGetAttr, PyTypeObject
from libc.math cimport NAN, fabs

from cimba._engine._arguments cimport as_real
from cimba._engine._stats cimport current_window

from enum import Enum
from numbers import Integral

import numpy as np

from cimba._engine import _dates
from cimba._engine._errors import SimulationError, suggestion


cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags
        const char* ml_doc

    enum:
        METH_FASTCALL
        METH_KEYWORDS

    object PyDescr_NewMethod(PyTypeObject* cls, PyMethodDef* method)
    void PyType_Modified(PyTypeObject* cls)


cdef enum:
    FEW_LABELS = 8  # up to here, looking for the very object is quicker than hashing an Enum
    FEW_COLUMNS = 12  # likewise, for a name

cdef double LARGEST_EXACT = 2.0**53
cdef tuple SORT_NAMES = ("reals", "booleans", "integers", "reals", "labels")
# To ask whether a value is Integral takes several times as long as to add a row.
cdef dict SORTS_BY_TYPE = {
    **dict.fromkeys((bool, np.bool_), BOOLEANS),
    **dict.fromkeys(_dates.INTEGER_TYPES, INTEGERS),
    **dict.fromkeys((*_dates.REAL_TYPES, np.timedelta64), REALS),
}


@cython.final
cdef class Column:
    def __dealloc__(self):
        PyMem_Free(self.cells)

    cdef double encoded(self, object value) except? -1:
        cdef Py_ssize_t number
        cdef int overflow
        if type(value) is float and self.sort == REALS:
            return PyFloat_AS_DOUBLE(value)
        if self.sort == LABELS:
            for number in range(min(len(self.labels), FEW_LABELS)):
                if self.labels[number] is value:
                    return number
        elif type(value) is bool and self.sort != UNKNOWN:
            return value is True
        elif type(value) is int and self.sort >= INTEGERS:
            number = PyLong_AsLongLongAndOverflow(value, &overflow)
            if not overflow and fabs(number) < LARGEST_EXACT:
                return number
        return self.encoded_slowly(value)

    cdef double encoded_slowly(self, object value) except? -1:
        cdef double number
        cdef Sort sort = SORTS_BY_TYPE.get(type(value), UNKNOWN)
        if sort == UNKNOWN:
            if value is None:
                return NAN
            if isinstance(value, (str, Enum)):
                return self.number_of(value)
            sort = INTEGERS if isinstance(value, Integral) else REALS
        try:
            number = as_real(value, "a sample")
        except TypeError as error:
            raise TypeError(
                f"{self.title} holds numbers, strings, enums and booleans, not {value!r}"
            ) from error
        if number != number:
            return NAN
        if self.sort == LABELS:
            raise TypeError(f"{self.title} holds labels, so it cannot take the number {value!r}")
        if sort == INTEGERS and fabs(number) >= LARGEST_EXACT:
            raise ValueError(f"{self.title} cannot hold {value!r} exactly; give it as a string")
        self.sort = max(self.sort, sort)
        return number

    cdef double number_of(self, object label) except -1:
        if self.sort == UNKNOWN:
            self.sort, self.labels, self.numbers = LABELS, [], {}
        elif self.sort != LABELS:
            raise TypeError(f"{self.title} holds numbers, so it cannot take the label {label!r}")
        # Members of two IntEnums may be equal.
        key = label if type(label) is str else (type(label), label)
        number = self.numbers.setdefault(key, len(self.labels))
        if number == len(self.labels):
            self.labels.append(label)
        return number

    cdef object decoded(self, double cell):
        if self.sort == LABELS:
            return self.labels[<Py_ssize_t>cell]
        if self.sort == REALS:
            return cell
        return int(cell) if self.sort == INTEGERS else cell != 0

    cdef int make_room(self, Py_ssize_t used, Py_ssize_t room) except -1:
        # The new cells are left untouched, so their pages cost nothing until they are used.
        cells = <double*>PyMem_Realloc(self.cells, room * sizeof(double))
        if cells == NULL:
            raise MemoryError
        self.cells = cells
        cdef Py_ssize_t index
        for index in range(used):
            cells[index] = NAN
        return 0


@cython.final
cdef class Table:
    """Records with named columns, which hold numbers, strings, enums and booleans.

    A row counts if it is added in the measuring window, or in a collector. It may be completed
    later, in the cooldown too. `exp.table(name)` has every trial's rows, and
    `exp.summary("name.column")` their statistics. A trial fails if one table would have more rows
    than the experiment's `history_limit`.

    - `name` is the name of its field.
    - `key` is what identifies it in the results.

    ```python
    class Desk(sim.Model):
        visits: sim.Table

        @sim.process(copies=2)
        def visitor(self, number):
            row = self.visits.add(kind="urgent" if number else "routine")
            yield sim.hold(4 + number)
            row.stay = sim.now() - row.time


    exp = Desk().experiment(duration=10)
    exp.run()
    assert exp.table("visits")["stay"].tolist() == [4, 5]
    ```
    """

    def __cinit__(self, *, str name not None="table"):
        self.window, self.name, self.columns, self.listed = current_window(), name, {}, []
        self.window.entities_made += 1
        self.times = self.column("time")
        self.times.sort = REALS

    def __repr__(self):
        return f"<Table {self.name}>"

    def _file_as(self, str name not None, key):
        """Take the name of its place in the model, and the key of its result."""
        self.name, self.key = name, key
        for column in self.listed:
            (<Column>column).title = f"{name}.{(<Column>column).name}"

    cdef Column column(self, str name):
        cdef Column column = column_named(self, name)
        if column is None:
            if name.startswith("_"):
                raise AttributeError(f"a column's name cannot start with _, as {name!r} does")
            column = Column.__new__(Column)
            column.name, column.title = name, f"{self.name}.{name}"
            column.make_room(self.size, self.room)
            self.columns[name] = column
            self.listed.append(column)
        elif column is self.times:
            raise AttributeError(f"{column.title} is when the row was added; use another name")
        return column

    cdef int grow(self) except -1:
        if self.size >= self.window.row_limit and self.window.is_a_trials:
            raise SimulationError(
                f"{self.name} would have over {self.window.row_limit:,} rows; raise that with "
                "experiment(history_limit=...)"
            )
        room = 2 * self.room + 16
        room = min(room, self.window.row_limit) if self.window.is_a_trials else room
        for column in self.listed:
            (<Column>column).make_room(0, room)
        self.room = room
        return 0

    cdef Row start_row(self):
        cdef Row row = Row.__new__(Row)
        cdef Py_ssize_t index
        row._table = self
        # One from before the trial's start is kept for now, since there may be no warm-up.
        if self.window.is_open or self.window.has_ended or not self.window.has_started:
            if self.size == self.room:
                self.grow()
            row._index, self.size = self.size, self.size + 1
            for index in range(len(self.listed)):
                (<Column>PyList_GET_ITEM(self.listed, index)).cells[row._index] = NAN
            self.times.cells[row._index] = self.window.now if self.window.is_a_trials else NAN
        else:
            row._index, row._cells = -1, {self.times: self.window.now}
        return row

    cdef Py_ssize_t first_row(self) noexcept:
        cdef Py_ssize_t index = 0
        cdef double start = min(self.window.opened_at, self.window.now)
        while index < self.size and self.times.cells[index] < start:
            index += 1
        return index

    cdef object cells_of(self, Column column):
        if self.size == 0:
            return np.empty(0)
        return np.array(<double[: self.size]>column.cells)[self.first_row() :]

    def count(self):
        """How many rows it has so far, complete or not."""
        return self.size - self.first_row()

    def values(self, str column not None):
        """Return a new array of a column's values so far.

        It has NaN, or None for a label, where a row has no value. Raises KeyError if the table has
        rows but no such column.
        """
        cdef Column found = self.columns.get(column)
        if found is None:
            if self.count() == 0:
                return np.empty(0)
            hint = suggestion(column, self.columns)
            raise KeyError(f"{self.name} has no column {column!r}{hint}")
        cells = self.cells_of(found)
        if found.sort != LABELS:
            return cells
        labels = np.fromiter([*found.labels, None], object, len(found.labels) + 1)
        return labels[np.nan_to_num(cells, nan=-1).astype(np.intp)]

    def _stored(self):
        """By column: its sort, its cells, and its labels."""
        cdef Column column
        return {
            column.name: (SORT_NAMES[<int>column.sort], self.cells_of(column), column.labels)
            for column in self.listed
        }


cdef inline Column column_named(Table table, object name):
    # Or None. A name in the user's code is the very string that the column has.
    cdef Py_ssize_t index
    for index in range(min(len(table.listed), FEW_COLUMNS)):
        if (<Column>PyList_GET_ITEM(table.listed, index)).name is name:
            return <Column>PyList_GET_ITEM(table.listed, index)
    return table.columns.get(name)


cdef object add(Table table, PyObject** arguments, Py_ssize_t count, PyObject* keywords):
    # Written by hand, since gathering `**values` in a dict would double the time.
    if count:
        raise TypeError(f"add() takes each value by name, as in {table.name}.add(wait=2.5)")
    if keywords != NULL and keywords != <PyObject*>table.latest_names:
        table.latest_columns = [table.column(name) for name in <tuple>keywords]
        table.latest_names = <tuple>keywords
    cdef list columns = table.latest_columns
    cdef Row row = table.start_row()
    cdef Py_ssize_t index
    try:
        for index in range(0 if keywords == NULL else len(columns)):
            row._put(<Column>columns[index], <object>arguments[index])
    except BaseException:
        if row._index >= 0 and row._index == table.size - 1:
            table.size -= 1
        raise
    return row


cdef PyMethodDef ADD = PyMethodDef(
    "add",
    <void*>add,
    METH_FASTCALL | METH_KEYWORDS,
    "add($self, /, **values)\n--\n\n"
    "Start a row with these values, stamped with the `time`, and return it.\n\n"
    "Assigning an attribute of the row, as in `row.stay = 4.5`, fills in that column.",
)
(<dict>(<PyTypeObject*>Table).tp_dict)["add"] = PyDescr_NewMethod(<PyTypeObject*>Table, &ADD)
PyType_Modified(<PyTypeObject*>Table)


@cython.final
@cython.freelist(32)
@cython.no_gc
cdef class Row:
    """One row of a Table. Its columns are its attributes, and `time` is when it was added.

    Assign an attribute to fill in that column. Reading one that is not filled in raises
    AttributeError, and mixing numbers and labels in a column raises TypeError.
    """

    def __init__(self):
        raise TypeError("a row is made by a Table's add()")

    cdef int _put(self, Column column, object value) except -1:
        cdef double cell = column.encoded(value)
        if self._index >= 0:
            column.cells[self._index] = cell
        else:
            self._cells[column] = cell
        return 0

    def __setattr__(self, name, value):
        self._put(table_of(self).column(name), value)

    def __getattribute__(self, name):
        cdef Column column = column_named(table_of(self), name)
        cdef double cell = NAN
        if column is not None:
            cell = column.cells[self._index] if self._index >= 0 else self._cells.get(column, NAN)
        elif name.startswith("_"):
            return PyObject_GenericGetAttr(self, name)
        if cell != cell and column is not self._table.times:
            hint = suggestion(name, self._table.columns) if column is None else ""
            raise AttributeError(f"this row of {self._table.name} has no {name} yet{hint}")
        return column.decoded(cell)

    def __repr__(self):
        names = [name for name in table_of(self).columns if hasattr(self, name)]
        values = ", ".join([f"{name}={getattr(self, name)!r}" for name in names])
        return f"<Row of {self._table.name}: {values}>"


cdef inline Table table_of(Row row):
    if row._table is None:
        raise TypeError("a row is made by a Table's add()")
    return row._table
