"""The statistics that every trial gives of each of its entities."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport NAN
from libc.stdint cimport INT64_MAX

from cimba._core cimport Line, Request
from cimba._entities cimport Buffer, Entity, Named, WaitingLine
from cimba._engine._equipment cimport Equipment
from cimba._engine._lines cimport LineLog
from cimba._engine._sketches cimport Sketch
from cimba._engine._stats cimport Waits

FIGURES = (
    "utilization", "availability", "level", "line", "wait", "wait_median", "wait_p95", "waiting"
)

cdef enum:
    UTILIZATION, AVAILABILITY, LEVEL, LINE, WAIT, MEDIAN, P95, WAITING, ROW


def figures_of(list entities not None):
    """The name of each row, and the rows of FIGURES as doubles. NaN is for what does not apply.

    A Queue's or a Store's line is of those who get. Those who put have a row if it is bounded.
    """
    cdef list names = []
    for entity in entities:
        names.append(entity.name)
        if may_block(entity):
            names.append(f"{entity.name}.put_line")
    data = PyBytes_FromStringAndSize(NULL, len(names) * ROW * sizeof(double))
    cdef double* row = <double*>PyBytes_AS_STRING(data)
    cdef Py_ssize_t index
    for index in range(len(names) * ROW):
        row[index] = NAN
    for entity in entities:
        describe(entity, row)
        row += ROW
        if may_block(entity):
            describe_line(entity, &(<Buffer>entity).putters, "put_line", row)
            row += ROW
    return tuple(names), data


cdef bint is_bounded(Entity entity) noexcept:
    return entity.nominal != INT64_MAX or entity.capacities is not None


cdef bint may_block(entity) noexcept:
    return isinstance(entity, Buffer) and is_bounded(<Entity>entity)


cdef int describe(entity, double* row) except -1:
    if not isinstance(entity, Named):
        row[LEVEL] = entity.mean()
        return 0
    if isinstance(entity, Entity):
        row[LEVEL] = (<Entity>entity).record.average()
        if is_bounded(<Entity>entity):
            row[UTILIZATION] = entity.utilization()
    if isinstance(entity, Equipment):
        row[AVAILABILITY] = entity.availability()
    if isinstance(entity, Buffer):
        return describe_line(entity, &(<Buffer>entity).getters, "get_line", row)
    return describe_line(entity, NULL, "line", row)


cdef int describe_line(entity, Line* line, str name, double* row) except -1:
    if line != NULL and line.log == NULL:  # nobody has had to wait, as in many a small trial
        row[LINE] = row[WAITING] = 0
        if line.passed or line.refused:
            row[WAIT] = row[MEDIAN] = row[P95] = 0
        return 0
    cdef WaitingLine view = getattr(entity, name)
    cdef LineLog log = <LineLog>view.line.log
    cdef Waits waits = view.waits()
    cdef Sketch sketch = log.waits.sketch
    cdef double wait
    if waits.waiting:
        sketch = sketch.copy()
        for request in view.requests():
            wait = view.owner.trial.now - (<Request>request).since  # NaN if it does not count
            if wait > 0:
                sketch.add(wait, 1)
    cdef Py_ssize_t count = waits.served + waits.gave_up + waits.waiting
    row[LINE], row[WAITING] = log.length.average(), waits.waiting
    row[WAIT] = waits.mean()
    row[MEDIAN], row[P95] = sketch.quantile(0.5, count), sketch.quantile(0.95, count)
    return 0
