"""Constructs a model again without working out its layout again, which is most of a tiny trial.

A mould is a World that was constructed with no `__init__` run. For each trial it is filled with
copies of its first objects, and the constructors run on those. If they leave the layout as it was,
the result is what a whole construction gives. If not, the trial is constructed as usual.
"""

cimport cython
from cpython.object cimport PyObject_GenericSetAttr as assign

from cimba._experiment.copies import Copier, is_immutable
from cimba._experiment.generators import GENERATOR_TYPES
from cimba._experiment.objects import ABSENT, ATOMS, instances, reachable_with_closures
from cimba._model.entities import Claim, is_as_declared, size_early
from cimba._model.fields import Kind
from cimba._model.holdings import held_in
from cimba._model.inputs import input_for
from cimba._model.templates import Template


cdef tuple LOOSE_KINDS = (None, Kind.CONST)
cdef object new_object = object.__new__
cdef object new_tuple = tuple.__new__


@cython.final
cdef class Casting:
    def __cinit__(self, part, set things):
        self.part, self.original, self.made = part, part.instance, part.made
        self.arguments, self.keywords = part.arguments, part.keywords
        attributes = part.attributes()
        self.attributes = [
            (name, value, None if is_immutable(value) else id(value) in things)
            for name, value in attributes.items()
        ]
        self.fixed = {name for name in attributes if part.kind(name) not in LOOSE_KINDS}
        self.fixed.update(part.held)
        self.containers = [name for name, held in part.held.items() if held[0].steps]

    cdef list layout(self):
        instance = self.part.instance
        cdef list layout = [getattr(instance, name) for name in self.fixed]
        for name in self.containers:
            container = getattr(instance, name)
            layout += [each.thing for each in held_in(container, set())]
            layout.extend(container)  # with the keys of a dict
        return layout

    cdef bint has_layout(self, list before) except -1:
        cdef list now = self.layout()
        cdef Py_ssize_t i
        if len(now) != len(before):
            return False
        for i in range(len(now)):
            if now[i] is not before[i]:
                return False
        return True

    cdef bint has_only_added_data(self, outside) except -1:
        for name, value in (<dict>self.part.attributes()).items():
            if name in self.fixed:
                continue
            if self.part.kit.kinds.get(name) not in LOOSE_KINDS:
                return False
            if type(value) in ATOMS or ((type(value) is list or type(value) is dict) and not value):
                continue
            hidden = reachable_with_closures([value], (Template,), outside)
            if held_in(value, set()) or instances(hidden, GENERATOR_TYPES):
                return False
        return True


@cython.final
cdef class Mould:
    def __cinit__(self, world, outside):
        construction = world.construction
        self.world, self.construction, self.outside = world, construction, outside
        self.names = set(construction.inputs)
        self.claims = list(construction.claims.values())
        things = {*construction.claims, *[id(part.instance) for part in construction.parts]}
        self.castings = [Casting(part, things) for part in construction.parts]
        self.initialised = [self.castings[part.number] for part in construction.deferred]
        self.counted = [
            (part, name, size, length)
            for part in construction.parts
            for name, (size, _, length) in part.counted.items()
            if type(size) is str
        ]
        self.layout, self.progress = world.layout(), construction.progress()
        cdef Casting casting
        for casting in self.castings:
            self.needs_copier |= any([is_thing is False for _, _, is_thing in casting.attributes])
        for casting in self.initialised:
            self.needs_copier |= bool(casting.arguments or casting.keywords)
        self.is_wired = bool(self.layout.wiring.guests)

    @staticmethod
    def suits(world):
        """Whether a copy of it is all that a trial needs."""
        construction = world.construction
        if construction.seeded or construction.assumptions or world.fields_of(Kind.TRACE):
            return False
        if not all([part.is_placed and part.is_named for part in construction.parts]):
            return False
        # The trials would share what a declaration holds, such as the objects of sim.units().
        if not all([is_immutable(claim.declaration) for claim in construction.claims.values()]):
            return False
        return all([is_immutable(x) for part in construction.deferred for x in part.pins.values()])

    def fill(self, trial, inputs, seed):
        """Make it this trial's world, with its entities started. False if it does not fit."""
        construction, world = self.construction, self.world
        if world.has_latecomers or len(construction.parts) != len(self.castings):
            return False
        construction.reopen(inputs, seed)
        twins = Copier(itself) if self.needs_copier else {}
        self.copy_objects(twins)
        assign((<Casting>self.castings[0]).part.instance, "seed", seed)
        if not self.give(inputs):
            return False
        cdef list declared = [each for each in construction.claims.values() if each[3] is not None]
        for claim in declared:
            size_early(claim)
        if self.initialised and not self.initialise(trial, twins):
            return False
        if self.needs_copier:
            twins.check_methods()
            if twins.generators:
                return False
        for part, name, size, length in self.counted:
            if part.size(name, size, "count") != length:
                return False
        world.take_layout(self.layout, twins)
        if self.is_wired or not all([is_as_declared(x) for x in declared]):
            world.start_entities()
        self.uses += 1
        return True

    cdef int copy_objects(self, twins) except -1:
        cdef dict claims = {}
        cdef Casting casting
        for old, part, name, declaration in self.claims:
            new = twins[id(old)] = type(old)()
            claims[id(new)] = new_tuple(Claim, (new, part, name, declaration))
        self.construction.claims = claims
        for casting in self.castings:
            casting.part.instance = twins[id(casting.original)] = new_object(type(casting.original))
        for casting in self.castings:
            instance = casting.part.instance
            for name, value, is_thing in casting.attributes:
                if is_thing is not None:
                    value = twins[id(value)] if is_thing else twins.copy(value)
                assign(instance, name, value)
            casting.part.made = {key: twins[id(old)] for key, old in casting.made.items()}
        return 0

    cdef bint give(self, inputs) except -1:
        if inputs is not self.inputs:
            if inputs.keys() != self.names:
                return False
            self.inputs, self.given = inputs, []
            for part in self.construction.parts:
                dues = self.construction.hints.dues.get(part.number, ())
                own = {due.name: input_for(inputs, due) for due in dues}
                own = own if part.number else {n: x for n, x in inputs.items() if part.kind(n)}
                own = {name: value for name, value in own.items() if value is not ABSENT}
                if own.keys() != part.swept or not all(map(is_immutable, own.values())):
                    return False
                part.pins = part.pins | own
                self.given += [(part, name, value) for name, value in own.items()]
        for part, name, value in self.given:
            assign(part.instance, name, value)
        return True

    cdef bint initialise(self, trial, twins) except -1:
        cdef Casting casting
        cdef list before = [casting.layout() for casting in self.castings]
        entities = trial.entities_made
        for casting in self.initialised:
            arguments, keywords = casting.arguments, casting.keywords
            if arguments or keywords:
                arguments, keywords = twins.copy(arguments), twins.copy(keywords)
            self.construction.run_init(casting.part, arguments, keywords)
        if trial.entities_made != entities or self.construction.progress() != self.progress:
            return False
        for casting, layout in zip(self.castings, before):
            if casting.part.lacking or not casting.has_layout(layout):
                return False
            if not casting.has_only_added_data(self.outside):
                return False
        return True


def itself(template):
    return template
