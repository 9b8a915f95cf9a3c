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
    cdef Py_ssize_t lap_tasks  # launched since `lap_start`, to notice a loop that takes no time
    cdef double lap_start
    cdef readonly Py_ssize_t log_number  # 0 unless the run keeps an event log

    cdef str spell_key(self)


@cython.final
cdef class Task:
    cdef object env, publish
    cdef list sinks  # the environment's
    cdef dict entities  # the entity of every live instance of any task, by process
    cdef dict live  # the same, for this task alone, oldest first
    cdef str name, place
    cdef object path_id
    cdef object recorder  # the environment's, or None
    cdef object station  # in the event log, if there is one and it has a service but no resource
    cdef DynamicResource resource  # or None
    cdef object draw, priority, payload, route  # functions; all but `payload` may be None
    cdef object patience, balk  # functions, or None; only with a resource
    cdef object check_resolution  # raises if the clock swallows the service's mean; with `draw`
    cdef object spells  # told of every instance that does not balk; None unless `stats` needs it
    cdef bint preempt, is_literal, restarts, abandons
    cdef bint has_failed  # its function has raised in this run, and that has been logged
    cdef Task after_abandoning
    cdef TaskTally tally
    cdef Py_ssize_t instances  # so far

    cdef int launch(self, Entity entity) except -1
    cdef int announce(self, Entity entity, instance, str status, dict details=*) except -1
    cdef int note_start(self, Entity entity, instance, bint again) except -1
    cdef int note_interrupt(self, Entity entity, instance, cause) except -1
    cdef bint balks(self, Entity entity, instance) except -1  # if so, the entity has left
    cdef object draw_time(self)
    cdef bint build_payload(self, Entity entity, instance, list built) except -1
    cdef int finish(self, Entity entity, instance, payload) except -1
    cdef int move_on(self, Entity entity, Task successor, bint finished) except -1
