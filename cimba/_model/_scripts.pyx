"""Binds a trial's callbacks to its objects, starts them, and calls its collectors."""

cimport cython
from cpython.object cimport PyObject_GenericSetAttr as assign

from cimba._engine._events cimport Event
from cimba._engine._processes cimport Spawnable

from functools import partial

from cimba._model.callbacks import Purpose
from cimba._engine._processes import spawn


cdef extern from "Python.h":
    object PyMethod_New(object function, object instance)
    int remove "PyObject_GenericSetAttr"(object instance, object name, void* nothing) except -1


@cython.final
cdef class Cue:
    def __cinit__(self, callback, function):
        self.callback, self.function, self.label = callback, function, callback.label
        self.part, binding = callback
        self.job, self.field, self.is_models = binding.role.job, binding.field, not self.part.number
        self.spawnable, self.takes_number = binding.spawnable, binding.takes_number
        self.details = self.label, binding.role.priority, binding.struct, binding.takes_struct
        self.copies = callback.fixed_copies()

    cdef object bound(self, model):
        method = PyMethod_New(self.function, self.part.instance)
        return method if self.is_models else PyMethod_New(method, model)

    cdef int start(self, model) except -1:
        made = function = self.bound(model)
        cdef Py_ssize_t copies = self.callback.copies() if self.copies is None else self.copies
        if self.job is EVENT:
            made = Event(function, self.label, self.takes_number)
        elif self.job is PROCESS and self.takes_number and not self.spawnable:
            made = tuple([
                spawn(Spawnable(partial(function, i), *self.details)) for i in range(copies)
            ])
        elif self.job is PROCESS:
            made = Spawnable(function, *self.details)
            if not self.spawnable:
                made = tuple([spawn(made) for _ in range(copies)])
        if self.field is not None:
            assign(self.part.instance, self.field, made)
            self.made = made
        return 0


cdef object EVENT = Purpose.EVENT, PROCESS = Purpose.PROCESS, PREDICATE = Purpose.PREDICATE


def depth_of(Cue cue not None):
    return -cue.part.depth


@cython.final
cdef class Script:
    def __cinit__(self, callbacks=(), function_for=None):
        self.starts, self.collectors = [], []
        for callback in callbacks:
            cues = self.collectors if callback.binding.role.job is Purpose.COLLECT else self.starts
            cues.append(Cue(callback, function_for(callback.binding)))

    def extend(self, Script other not None):
        self.starts += other.starts
        self.collectors += other.collectors

    def start(self, model):
        for cue in self.starts:
            (<Cue>cue).start(model)

    def unbind(self):
        """Once the trial is closed, break the cycles between its objects and their callbacks."""
        cdef Cue cue
        for cue in self.starts:
            if type(cue.made) is Event:
                (<Event>cue.made).function = cue.function
            elif type(cue.made) is Spawnable:
                (<Spawnable>cue.made).function = cue.function
            elif cue.made is not None and cue.job is PREDICATE:
                if getattr(cue.part.instance, cue.field, None) is cue.made:
                    remove(cue.part.instance, cue.field, NULL)  # its class still has the method
            cue.made = None

    def labels(self):
        """The name that each callback started with, and the one that its place now gives it."""
        return [((<Cue>cue).label, (<Cue>cue).callback.label) for cue in self.starts]

    def collect(self, model, receive):
        """The innermost parts' first. `receive(part, value)` gets what one returns, if not None."""
        cues = sorted(self.collectors, key=depth_of) if self.collectors[1:] else self.collectors
        for cue in cues:
            returned = (<Cue>cue).bound(model)()
            if returned is not None:
                receive((<Cue>cue).part, returned)
