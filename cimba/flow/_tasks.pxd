cimport cython

from ._resource cimport DynamicResource
from ._tallies cimport FlowTally, TaskTally


@cython.final
cdef class Entity:
    cdef readonly str arrival
    cdef Py_ssize_t number
    cdef str spelled_key  # None until it is asked for
    cdef readonly dict attributes
    cdef readonly object payload
    cdef FlowTally flow
    cdef Py_ssize_t instant_tasks  # tasks with no service, since the last one with one

    cdef str spell_key(self)


@cython.final
cdef class Task:
    cdef object env, publish
    cdef list sinks  # the environment's
    cdef dict entities  # the entity of every live instance of any task, by process
    cdef dict live  # the same, for this task alone, oldest first
    cdef str name, place
    cdef object path_id
    cdef DynamicResource resource  # or None
    cdef object draw, priority, payload, route  # functions; all but `payload` may be None
    cdef bint preempt, is_literal, restarts, abandons
    cdef Task after_abandoning
    cdef TaskTally tally
    cdef Py_ssize_t instances  # so far

    cdef int launch(self, Entity entity) except -1
    cdef int announce(self, Entity entity, instance, str status, dict details=*) except -1
    cdef int note_interrupt(self, Entity entity, instance, cause) except -1
    cdef bint build_payload(self, Entity entity, instance, list built) except -1
    cdef int finish(self, Entity entity, instance, payload) except -1
    cdef int move_on(self, Entity entity, Task successor) except -1
