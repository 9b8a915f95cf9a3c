# cython: nonecheck=True
"""The processes of a model: entities that arrive, and each one's turn at a task."""

cimport cython

from cimba.simpy._record cimport ACTIVE_PROCESS, NOW, load

import logging

from cimba.simpy import Interrupt
from cimba.simpy.resources.resource import Preempted

cdef Py_ssize_t MOST_INSTANT_TASKS = 100_000


@cython.final
cdef class Entity:
    """What flows through the tasks. `payload` is that of the latest task that it finished."""

    @property
    def key(self):
        """The name of its arrival and its number, as in "orders-1"."""
        return self.spell_key()

    cdef str spell_key(self):
        if self.spelled_key is None:
            self.spelled_key = f"{self.arrival}-{self.number}"
        return self.spelled_key

    def __repr__(self):
        return f"<Entity {self.key}>"


def arrive(env, str name not None, draw_gap, new_attributes, Task first not None):
    """A process that sends entities to the task `first`."""
    cdef FlowTally flow = env.stats.flows[name]
    cdef Entity entity
    cdef Py_ssize_t number = 0
    while True:
        yield env.timeout(draw_gap())
        number += 1
        entity = Entity.__new__(Entity)
        entity.arrival, entity.number, entity.flow = name, number, flow
        entity.attributes = new_attributes()
        flow.enter()
        first.launch(entity)


@cython.final
cdef class Task:
    """A task of a running model. Its functions take an instance's number and its entity."""

    def __cinit__(self, env, str name not None, dict entities not None, str place not None):
        self.env, self.name, self.entities, self.place = env, name, entities, place
        self.publish, self.sinks = env.publish_event, env.sinks
        self.tally = env.stats.tasks[name]
        self.live = {}

    def configure(
        self,
        config,
        *,
        path_id,
        draw,
        DynamicResource resource,
        priority,
        payload,
        route,
        Task after_abandoning,
    ):
        """Comes after creation, since tasks can lead to each other."""
        self.path_id, self.draw, self.resource = path_id, draw, resource
        self.priority, self.payload, self.route = priority, payload, route
        self.preempt, self.is_literal = config.preempt, not callable(config.payload)
        self.restarts = config.on_interrupt == "restart"
        self.abandons = config.on_interrupt == "abandon"
        self.after_abandoning = after_abandoning

    def interrupt(self, where, cause):
        """Interrupt the live instances whose entities satisfy `where`, and count them."""
        caller = self.env.active_process
        processes = [
            process
            for process, entity in self.live.items()
            if process is not caller and (where is None or where(entity))
        ]
        for process in processes:
            process.interrupt(cause)
        return len(processes)

    cdef int launch(self, Entity entity) except -1:
        if self.draw is None:
            self.env.process(pass_through(self, entity, self.instances))
        else:
            entity.instant_tasks = 0
            self.env.process(serve(self, entity, self.instances))
        self.instances += 1
        return 0

    cdef int announce(self, Entity entity, instance, str status, dict details=None) except -1:
        if self.sinks:
            value = {"path_id": self.path_id, "status": status}
            if details is not None:
                value.update(details)
            self.publish(entity.spell_key(), value, self.name, instance)
        return 0

    cdef int note_interrupt(self, Entity entity, instance, cause) except -1:
        self.tally.interrupt(isinstance(cause, Preempted))
        if not isinstance(cause, Preempted):
            return self.announce(entity, instance, "interrupted", {"cause": cause})
        winner = self.entities.get(cause.by)
        details = {
            "resource": cause.resource.name,
            "preempted_by": None if winner is None else winner.key,
            "usage_since": cause.usage_since,
        }
        return self.announce(entity, instance, "preempted", details)

    cdef bint build_payload(self, Entity entity, instance, list built) except -1:
        # Appends the payload to `built`, unless the task's function fails.
        try:
            built.append(self.payload(instance, entity))
        except Exception as error:
            if self.tally.failed == 0:
                message = "The task %r failed for %s. Its further failures are only counted."
                logging.getLogger("cimba.flow").exception(message, self.name, entity.key)
            self.tally.drop(instance, True)
            reason = f"{type(error).__name__}: {error}"
            self.announce(entity, instance, "failed", {"reason": reason})
            return False
        return True

    cdef int finish(self, Entity entity, instance, payload) except -1:
        entity.payload = payload
        self.tally.finish(instance, load(self.env, NOW))
        if self.sinks:
            if self.is_literal:  # a sink may change what it is given
                payload = self.payload(instance, entity)
            self.publish(entity.spell_key(), payload, self.name, instance)
        return 0

    cdef int move_on(self, Entity entity, Task successor) except -1:
        if successor is None:
            entity.flow.leave()
            return 0
        return successor.launch(entity)


def pass_through(Task task not None, Entity entity not None, instance):
    """An instance of a task with no service."""
    entity.instant_tasks += 1
    if entity.instant_tasks > MOST_INSTANT_TASKS:
        raise ValueError(
            f"{task.place}: {entity.key} has gone through {MOST_INSTANT_TASKS:,} tasks at time "
            f"{task.env.now:g}, in a loop where no task has a service"
        )
    cdef list built = []
    task.tally.enter(instance, load(task.env, NOW))
    task.tally.start(instance, load(task.env, NOW))
    if task.build_payload(entity, instance, built):
        task.finish(entity, instance, built[0])
        task.move_on(entity, None if task.route is None else task.route(entity))
    else:
        task.move_on(entity, None)
    yield from ()


def serve(Task task not None, Entity entity not None, instance):
    """An instance of a task with a service."""
    cdef DynamicResource resource = task.resource
    cdef list built = []
    cdef bint finished = False
    cdef Task successor = None
    env = task.env
    process = load(env, ACTIVE_PROCESS)
    task.live[process] = task.entities[process] = entity
    task.tally.enter(instance, load(env, NOW))
    priority = 0 if task.priority is None else task.priority(instance, entity)
    if resource is not None:
        task.announce(entity, instance, "queued")
    request = remaining = None
    while True:
        since = None
        try:
            if resource is not None:
                request = resource.request(priority, task.preempt)
                yield request
            if built:
                task.announce(entity, instance, "resumed")
            else:
                task.tally.start(instance, load(env, NOW))
                task.announce(entity, instance, "started")
                if not task.build_payload(entity, instance, built):
                    break
            if remaining is None or task.restarts:
                remaining = task.draw()
            since = load(env, NOW)
            if remaining > 0:
                yield env.timeout(remaining)
        except Interrupt as interrupt:
            if since is not None:
                remaining -= env.now - since
            task.note_interrupt(entity, instance, interrupt.cause)
            if task.abandons:
                task.tally.drop(instance, False)
                successor = task.after_abandoning
                break
            if resource is not None:
                resource.release(request)
        else:
            task.finish(entity, instance, built[0])
            finished = True
            break
    if resource is not None:
        resource.release(request)
    del task.live[process], task.entities[process]
    if finished and task.route is not None:
        successor = task.route(entity)
    task.move_on(entity, successor)
