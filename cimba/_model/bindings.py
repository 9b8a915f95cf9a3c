"""Checks a class's callbacks against its fields and their own signatures."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cimba._engine._errors import suggestion
from cimba._engine._priorities import checked_priority
from cimba._model.callbacks import CallbackRole, Purpose, is_struct, role_of
from cimba._model.fields import WITH_CALLBACK, Kind, names_around, resolve
from cimba._model.parts import Part
from cimba._model.structs import Struct

Callbacks = Mapping[str, tuple[Callable[..., Any], CallbackRole]]

_FIELD_KINDS = {
    Purpose.PROCESS: (Kind.PROCESSES, Kind.SPAWNABLE),
    Purpose.EVENT: (Kind.EVENT,),
    Purpose.PREDICATE: (Kind.PREDICATE,),
    Purpose.COLLECT: (),
}


class MarkedFunction(NamedTuple):
    function: Callable[..., Any]
    role: CallbackRole


class Binding(NamedTuple):
    name: str
    function: Callable[..., Any]
    role: CallbackRole
    field: str | None  # the attribute through which model code reaches it
    spawnable: bool = False
    takes_number: bool = False  # a process's copy index, or an event's data
    struct: type[Struct] | None = None
    takes_struct: bool = False


def bindings_of(part: Part, registered: Callbacks) -> list[Binding]:
    """The callbacks of a part's class in order of definition, then the `registered` ones."""
    bindings = [
        _bind(part, name, function, role)
        for name, (function, role) in {**_class_callbacks(part), **registered}.items()
    ]
    bound: dict[str, str] = {}
    for binding in bindings:
        if binding.field and bound.setdefault(binding.field, binding.name) != binding.name:
            raise part.error(
                binding.field, f"has two callbacks: {bound[binding.field]} and {binding.name}"
            )
    for name, kind in part.cls._cimba_kinds.items():
        if kind in WITH_CALLBACK and name not in bound:
            job = next(job.value for job, kinds in _FIELD_KINDS.items() if kind in kinds)
            raise part.error(name, f"has no callback; bind one with @sim.{job}(field={name!r})")
    return bindings


def _class_callbacks(part: Part) -> dict[str, MarkedFunction]:
    callbacks: dict[str, MarkedFunction] = {}
    for base in reversed(part.cls.__mro__):
        members = vars(base)
        is_ours = base is object or base.__module__.startswith("cimba._model.")  # so it has none
        for name in members.keys() & callbacks.keys() if is_ours else members:
            value = members[name]
            # An override keeps the role of the method that it replaces.
            role = role_of(value) or (callbacks[name].role if name in callbacks else None)
            if role is not None and inspect.isfunction(value):
                callbacks[name] = MarkedFunction(value, role)
            elif role_of(value) or _wraps_callback(value):
                raise part.error(name, "must be a plain method")
            else:
                callbacks.pop(name, None)
    for name, (function, role) in callbacks.items():
        if role.job is not Purpose.PROCESS:
            _refuse_generator(part, name, function, role)
    return {name: each for name, each in callbacks.items() if each.role.job is not Purpose.FUNCTION}


def _wraps_callback(value: Any) -> bool:
    inner = value.fget if isinstance(value, property) else None
    role = role_of(value.__func__ if isinstance(value, staticmethod | classmethod) else inner)
    return role is not None and role.job is not Purpose.FUNCTION


def _refuse_generator(
    part: Part, name: str, function: Callable[..., Any], role: CallbackRole
) -> None:
    if inspect.isgeneratorfunction(inspect.unwrap(function)):
        raise part.error(
            name, f"is marked @{role.job.value}, so it cannot wait: remove its `yield`"
        )


def _bind(part: Part, name: str, function: Callable[..., Any], role: CallbackRole) -> Binding:
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise part.error(name, "cannot be `async`; a process waits with `yield`")
    field = _field_for(part, name, role)
    extras = _extra_parameters(part, name, function)
    if role.job is Purpose.PROCESS:
        return _bind_process(part, name, function, role, field, extras)
    _refuse_generator(part, name, function, role)
    takes_data = role.job is Purpose.EVENT and bool(extras)
    _refuse_required(part, name, extras[takes_data:])
    return Binding(name, function, role, field, takes_number=takes_data)


def _field_for(part: Part, name: str, role: CallbackRole) -> str | None:
    kinds = _FIELD_KINDS[role.job]
    field = role.field or name
    if part.kind(field) in kinds:
        return field
    if part.kind(field) is not None:
        kind = part.cls._cimba_kinds[field]
        raise part.error(
            field, f"is a {kind and kind.value}, so it cannot be the @{role.job.value} {name}"
        )
    if role.field is not None:
        known = [each for each, kind in part.cls._cimba_kinds.items() if kind in kinds]
        raise part.error(
            name, f"names the field {field!r}, which is not declared{suggestion(field, known)}"
        )
    return name if role.spawnable or role.job in (Purpose.EVENT, Purpose.PREDICATE) else None


def _extra_parameters(
    part: Part, name: str, function: Callable[..., Any]
) -> list[inspect.Parameter]:
    """The positional parameters after `self`, or after `self, env`."""
    parameters = list(inspect.signature(function).parameters.values())
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    _refuse_required(part, name, [each for each in parameters if each.kind == each.KEYWORD_ONLY])
    leading = 1 if part.number == 0 else 2
    if len(positional) < leading and all(each.kind != each.VAR_POSITIONAL for each in parameters):
        raise part.error(name, f"must take {'the model' if leading == 1 else '(self, env)'}")
    return positional[leading:]


def _refuse_required(part: Part, name: str, parameters: list[inspect.Parameter]) -> None:
    for parameter in parameters:
        if parameter.default is parameter.empty:
            raise part.error(name, f"has a parameter, {parameter.name!r}, that nothing supplies")


def _bind_process(
    part: Part,
    name: str,
    function: Callable[..., Any],
    role: CallbackRole,
    field: str | None,
    extras: list[inspect.Parameter],
) -> Binding:
    spawnable = role.spawnable or (field is not None and part.kind(field) is Kind.SPAWNABLE)
    if spawnable and (role.copies != 1 or part.kind(field or "") is Kind.PROCESSES):
        raise part.error(name, "is spawnable, so it has no copies and no Processes field")
    try:
        checked_priority(role.priority)
    except (TypeError, ValueError, OverflowError) as error:
        raise part.error(name, f"has a bad priority: {error}") from None
    if role.struct is not None and not is_struct(role.struct):
        raise part.error(name, f"needs a subclass of sim.Struct, not {role.struct!r}")
    names = names_around(function.__module__)
    annotated: Any = resolve(role.last_annotation, names, part.describe(name)) if extras else None
    takes_struct = is_struct(annotated)
    if takes_struct and role.struct and not issubclass(role.struct, annotated):
        raise part.error(
            name, f"takes a {annotated.__name__}, but has struct={role.struct.__name__}"
        )
    rest = extras[:-1] if takes_struct else extras
    takes_index = bool(rest) and not spawnable
    if takes_index and not takes_struct and rest[0].default is not rest[0].empty:
        takes_index = role.copies != 1  # only if there are copies to tell apart
    # The Struct is passed by position, so no parameter before it can be left to its default.
    unsupplied = rest[takes_index:]
    if takes_struct:
        unsupplied = [each.replace(default=each.empty) for each in unsupplied]
    _refuse_required(part, name, unsupplied)
    struct = role.struct or (annotated if takes_struct else None)
    return Binding(name, function, role, field, spawnable, takes_index, struct, takes_struct)
