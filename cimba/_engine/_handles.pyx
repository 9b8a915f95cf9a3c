"""Looks up the handles that users pass to verbs."""

from cpython.number cimport PyIndex_Check, PyNumber_Index

from cimba._core cimport FINISHED, PROCESS_TAG, Handle, running
from cimba._heap cimport TAG_SHIFT, Entry, table_find, table_issued

from cimba._engine._errors import SimulationError


cdef object unknown(object handle, str what):
    return SimulationError(f"{handle!r} is not the handle of {what} in this trial")


cdef Process find_process(object handle):
    running.check_running()
    if type(handle) is Process:
        (<Process>handle).trial.check_running()
        return <Process>handle
    cdef int64_t number = entry_number(handle, PROCESS_TAG, "a process")
    cdef Entry* entry = table_find(&running.table, number)
    if entry != NULL:
        if type(<object>entry.node.owner) is not Process:
            raise unknown(handle, "a process")
        return <Process>entry.node.owner
    cdef Process process = Process.__new__(Process)  # it has finished and been freed
    process.trial, process.number, process.life = running, number, FINISHED
    return process


cdef int64_t entry_number(object handle, Tag tag, str what) except -1:
    cdef int64_t number = 0
    if isinstance(handle, Handle):
        (<Handle>handle).trial.check_running()
        number = (<Handle>handle).number
    elif PyIndex_Check(handle) and 0 < PyNumber_Index(handle) < 2**53:
        number = PyNumber_Index(handle)
    running.check_running()
    if number >> TAG_SHIFT != tag or not table_issued(&running.table, number):
        raise unknown(handle, what)
    return number
