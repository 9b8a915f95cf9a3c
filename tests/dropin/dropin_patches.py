"""Subclasses and patches for the random programs. Each notes its calls in the trace."""

from types import MethodType

METHODS = """step schedule peek put get request release cancel succeed fail interrupt _do_put
_do_get _trigger_put _trigger_get _resume _check _build_value _populate_value
_remove_check_callbacks""".split()  # noqa: SIM905
FIELDS = """_now _queue _eid _active_proc env callbacks _ok _delay _target _count _env _capacity
_level items users put_queue get_queue""".split()  # noqa: SIM905


def some_methods(program, owner):
    names = [name for name in METHODS if hasattr(owner, name)]
    return program.rng.sample(names, min(len(names), 3))


def with_attributes(program, base):
    class Custom(base):
        time = key = "unrelated"

        def __init__(self, *args):
            self.label = "set first"
            super().__init__(*args)

    return Custom


def with_overrides(program, base):
    def override(name):
        def method(self, *args, **keywords):
            program.note(name, len(args), keywords)
            return getattr(super(custom, self), name)(*args, **keywords)

        return method

    custom = type("Custom", (base,), {name: override(name) for name in some_methods(program, base)})
    return custom


def field_property(name):
    def read(self):
        return getattr(self, f"kept{name}")

    return property(read, lambda self, value: setattr(self, f"kept{name}", value))


def with_fields_as_properties(program, base):
    names = program.rng.sample(FIELDS, 6)
    return type("Custom", (base,), {name: field_property(name) for name in names})


def with_class_defaults(program, base):
    return type("Custom", (base,), dict.fromkeys(program.rng.sample(FIELDS, 6)))


def with_mixin(program, base):
    first, second = program.rng.sample(FIELDS, 2)
    mixin = type("Mixin", (), {first: field_property(first), second: None})
    return type("Custom", program.rng.choice([(mixin, base), (base, mixin)]), {})


def with_assignment_hook(program, base):
    class Custom(base):
        def __setattr__(self, name, value):
            if name in ("_now", "_level", "_value", "_ok", "_target"):
                program.note(name, type(value).__name__)
            super().__setattr__(name, value)

    return Custom


def with_other_capacity(program, base):
    return type("Custom", (base,), {"capacity": property(lambda self: self._capacity + 1)})


def with_second_base(program, base):
    simpy = program.simpy
    other = simpy.Store if issubclass(base, (simpy.Event, simpy.Environment)) else simpy.Timeout
    if issubclass(base, simpy.resources.base.BaseResource):
        return type("Custom", (base, other), {"__repr__": object.__repr__})
    return type("Custom", (other, base), {"__init__": base.__init__, "__repr__": base.__repr__})


def wrap_methods(program, instance):
    def wrap(name, method):
        def wrapper(self, *args, **keywords):
            program.note(name, len(args), keywords)
            return method.__func__(self, *args, **keywords)

        return MethodType(wrapper, method.__self__)

    for name in some_methods(program, instance):
        setattr(instance, name, wrap(name, getattr(instance, name)))


def use_dictionary(program, instance):
    attributes = vars(instance)
    for name in "_capacity", "_now", "_ok", "_level":
        program.note(name, attributes.get(name))
    if "_capacity" in attributes:
        attributes["_capacity"] += 1


def change_class(program, instance):
    subclass = program.rng.choice([with_overrides, with_assignment_hook, with_other_capacity])
    cls = subclass(program, type(instance))
    for name in {"put", "get", "request", "release"} & set(vars(cls)):
        delattr(cls, name)  # SimPy has bound these to the instance already, and we have not
    instance.__class__ = cls


SUBCLASSES = [
    with_attributes,
    with_overrides,
    with_overrides,
    with_fields_as_properties,
    with_class_defaults,
    with_mixin,
    with_assignment_hook,
    with_other_capacity,
    with_second_base,
]
PATCHES = [wrap_methods, use_dictionary, change_class]
