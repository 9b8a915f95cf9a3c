# cython: nonecheck=True
"""The processes of a model: entities that arrive, and each one's turn at a task."""

cimport cython
from libc.math cimport INFINITY

from cimba.simpy._record cimport ACTIVE_PROCESS, NOW, load

import logging

from cimba.flow import _stalls
from cimba.simpy import Interrupt
from cimba.simpy.resources.resource import Preempted

cdef Py_ssize_t LAP = _stalls.LAP


@cython.final
cdef class Entity:
    """A customer or job that flows through the tasks. A task's function may take it as `entity`.

    `arrival` is the name of its source, and `attributes` its dict of values. `payload` is that of
    the latest task that it finished.
    """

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


def arrive(env, str name not None, draw_gap, new_attributes, Task first not None, str place):
    """A process that sends entities to the task `first`."""
    cdef FlowTally flow = env.stats.flows[name]
    cdef Entity entity
    cdef Py_ssize_t number = 0
    lap_start = env.now
    while True:
        yield env.timeout(draw_gap())
        number += 1
        if number % LAP == 0:
            lap_start = _stalls.check_progress(env, lap_start, place, "arrivals")
        entity = Entity.__new__(Entity)
        entity.arrival, entity.number, entity.flow = name, number, flow
        entity.attributes, entity.lap_start = new_attributes(), load(env, NOW)
        flow.enter()
        if first.recorder is not None:
            entity.log_number = first.recorder.arrive(name, entity.spell_key())
        first.launch(entity)


@cython.final
cdef class Task:
    """A task of a running model. Its functions take an instance's number and its entity."""

    def __cinit__(self, env, str name not None, dict entities not None, str place not None):
        self.env, self.name, self.entities, self.place = env, name, entities, place
        self.publish, self.sinks = env.publish_event, env.sinks
        self.tally = env.stats.tasks[name]
        self.live, self.recorder = {}, env._recorder

    def configure(
        self,
        config,
        *,
        path_id,
        draw,
        DynamicResource resource,
        priority,
        patience,
        balk,
        check_resolution,
        spells,
        payload,
        route,
        Task after_abandoning,
    ):
        """Comes after creation, since tasks can lead to each other."""
        self.path_id, self.draw, self.resource = path_id, draw, resource
        self.priority, self.payload, self.route = priority, payload, route
        self.patience, self.balk = patience, balk
        self.check_resolution, self.spells = check_resolution, spells
        self.preempt, self.is_literal = config.preempt, not callable(config.payload)
        self.restarts = config.on_interrupt == "restart"
        self.abandons = config.on_interrupt == "abandon"
        self.after_abandoning = after_abandoning
        if self.recorder is not None and draw is not None and resource is None:
            self.station = self.recorder.station(self.name, INFINITY)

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
        entity.lap_tasks += 1
        if entity.lap_tasks == LAP:
            who = f"{self.place}: {entity.key}"
            entity.lap_start = _stalls.check_progress(self.env, entity.lap_start, who, "tasks")
            entity.lap_tasks = 0
        if self.draw is None:
            self.env.process(pass_through(self, entity, self.instances))
        else:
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

    cdef int note_start(self, Entity entity, instance, bint again) except -1:
        if self.spells is not None:
            self.spells.start(instance, self.env.now)
        if self.station is not None:
            self.station.expect(instance, entity.log_number)
            self.station.acquire(instance)
        if again:
            self.tally.resume()
            return self.announce(entity, instance, "resumed")
        self.tally.start(instance, load(self.env, NOW))
        return self.announce(entity, instance, "started")

    cdef int note_interrupt(self, Entity entity, instance, cause) except -1:
        if self.spells is not None:
            self.spells.interrupt(instance, self.env.now)
        if self.station is not None:
            self.station.release(instance)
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

    cdef bint balks(self, Entity entity, instance) except -1:
        if self.balk is None or not self.balk(entity):
            return False
        self.tally.balk()
        if self.recorder is not None:
            self.resource.station.balk(entity.log_number)
        self.announce(entity, instance, "balked")
        self.move_on(entity, None, False)
        return True

    cdef object draw_time(self):
        time = self.draw()
        cdef double now = load(self.env, NOW)
        if now + <double>time == now and time > 0:
            self.check_resolution()
        return time

    cdef bint build_payload(self, Entity entity, instance, list built) except -1:
        # Appends the payload to `built`, unless the task's function fails.
        try:
            built.append(self.payload(instance, entity))
        except Exception as error:
            if not self.has_failed:
                self.has_failed = True
                message = "The task %r failed for %s. Its further failures are only counted."
                logging.getLogger("cimba.flow").exception(message, self.name, entity.key)
            self.tally.drop(instance, True)
            entity.flow.failed += 1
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

    cdef int move_on(self, Entity entity, Task successor, bint finished) except -1:
        if successor is None:
            entity.flow.finished += finished
            entity.flow.leave()
            if self.recorder is not None:
                self.recorder.depart(entity.log_number)
            return 0
        return successor.launch(entity)


def pass_through(Task task not None, Entity entity not None, instance):
    """An instance of a task with no service."""
    cdef list built = []
    task.tally.enter(instance, load(task.env, NOW))
    task.tally.start(instance, load(task.env, NOW))
    if task.build_payload(entity, instance, built):
        task.finish(entity, instance, built[0])
        task.move_on(entity, None if task.route is None else task.route(entity), True)
    else:
        task.move_on(entity, None, False)
    yield from ()


def serve(Task task not None, Entity entity not None, instance):
    """An instance of a task with a service."""
    cdef DynamicResource resource = task.resource
    cdef list built = []
    cdef bint finished = False
    cdef Task successor = None
    cdef double patience = INFINITY  # what is left of it
    if task.balks(entity, instance):
        return
    env = task.env
    process = load(env, ACTIVE_PROCESS)
    task.live[process] = task.entities[process] = entity
    task.tally.enter(instance, load(env, NOW))
    if task.spells is not None:
        task.spells.enter(instance, env.now)
    priority = 0 if task.priority is None else task.priority(instance, entity)
    if task.patience is not None:
        patience = task.patience(instance, entity)
    if resource is not None:
        task.announce(entity, instance, "queued")
    request = remaining = None
    while True:
        since = None
        try:
            if task.patience is not None:
                queued_at = env.now
                request = resource.request(priority, task.preempt)
                timer = env.event() if patience == INFINITY else env.timeout(patience)
                try:
                    yield request | timer
                finally:
                    patience = max(patience - (env.now - queued_at), 0.0)
                if not request.triggered:
                    task.tally.renege(instance)
                    task.announce(entity, instance, "reneged")
                    break
            elif resource is not None:
                request = resource.request(priority, task.preempt)
                yield request
            task.note_start(entity, instance, len(built) > 0)
            if not built and not task.build_payload(entity, instance, built):
                break
            if remaining is None or task.restarts:
                remaining = task.draw_time()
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
    elif task.station is not None:
        task.station.release(instance)
    del task.live[process], task.entities[process]
    if task.spells is not None:
        task.spells.end(instance, env.now, finished)
    if finished and task.route is not None:
        successor = task.route(entity)
    task.move_on(entity, successor, finished)
