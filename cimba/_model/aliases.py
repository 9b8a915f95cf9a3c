"""Gives a pinned value to the argument that `__init__` sets its attribute from.

With `self.size = n`, or `self.size = spec["n"]`, all else that comes from that argument then
follows too. The source is found by trying it: the next attempt gives it the pin, and keeps it if
the attribute comes out so.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from numbers import Real
from typing import Any

from cimba._model.fields import Kind
from cimba._model.holdings import THINGS
from cimba._model.lessons import Alias, Lessons
from cimba._model.parts import Part
from cimba._model.pins import holds
from cimba._model.reads import are_same

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
MOST_ITEMS = 100  # in an argument that is taken for a record of settings
_signature = lru_cache(maxsize=256)(inspect.signature)


def _bound(init: Callable[..., None], given: Arguments) -> inspect.BoundArguments:
    bound = _signature(init).bind_partial(None, *given[0], **given[1])
    bound.apply_defaults()
    return bound


def with_values(
    init: Callable[..., None], given: Arguments, values: Mapping[str, Any]
) -> tuple[Arguments, set[str]]:
    """The arguments of an `__init__`, with these values for those that have their names."""
    parameters = _signature(init).parameters
    starred = inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL
    names = {name for name in values.keys() & parameters if parameters[name].kind not in starred}
    if not names:
        return given, names
    bound = _bound(init, given)
    bound.arguments.update({name: values[name] for name in names})
    return (bound.args[1:], bound.kwargs), names


def with_aliases(part: Part, lessons: Lessons, given: Arguments, undo: ExitStack) -> Arguments:
    """An argument that others may share is changed in place, until `undo` closes."""
    bound = _bound(part.cls.__init__, given)
    for name, pin in part.pins.items():
        if alias := lessons.hints.aliases.get((part.number, name)):
            old = bound.arguments[alias.argument]
            new = pin if alias.key is None else _with_item(old, alias.key, pin, undo)
            bound.arguments[alias.argument] = new
    return bound.args[1:], bound.kwargs


def _is_row(record: Any) -> bool:
    """Of a DataFrame."""
    return hasattr(type(record), "to_dict") and getattr(record, "ndim", 0) == 1


def _items(record: Any) -> Mapping[Any, Any]:
    if isinstance(record, dict):
        return record
    if hasattr(record, "_asdict"):
        return dict(record._asdict())
    if _is_row(record):
        return dict(record.items())
    is_data = not isinstance(record, THINGS) and not callable(record)
    return getattr(record, "__dict__", {}) if is_data else {}


def _with_item(record: Any, key: Any, value: Any, undo: ExitStack) -> Any:
    if isinstance(record, tuple):
        return record._replace(**{key: value})  # type: ignore[attr-defined]
    if _is_row(record):
        record = record.astype(object)
        record[key] = value
    else:
        items: Any = _items(record)
        undo.callback(items.__setitem__, key, items[key])
        items[key] = value
    return record


def learn_aliases(part: Part, lessons: Lessons, given: Arguments, by_name: set[str]) -> bool:
    """Returns whether there is one to try, or to drop. `by_name` have had their pins already."""
    aliases, has_learnt = lessons.hints.aliases, False
    for name, attempt in part.attempts.items():
        pin, alias = part.pins[name], aliases.get((part.number, name))
        follows = are_same(attempt, pin, THINGS)
        if name in by_name and not follows and isinstance(attempt, Real):
            raise part.error(
                name,
                f"is {pin!r} in this trial, but given that as its argument {name}, __init__ "
                f"makes it {attempt!r}; give the argument another name",
            )
        if alias is None:
            untried = (
                each
                for each in (() if follows else _candidates(part, name, given))
                if (part.number, name, each[:2]) not in lessons.rejected
                and each.argument not in by_name
            )
            if alias := next(untried, None):
                aliases[part.number, name], has_learnt = alias, True
        elif not follows or any(holds(pin, getattr(part.instance, n, None)) for n in alias.rivals):
            lessons.rejected.add((part.number, name, aliases.pop((part.number, name))[:2]))
            has_learnt = True
    return has_learnt


def _candidates(part: Part, name: str, given: Arguments) -> Iterator[Alias]:
    """A source with another name is the attribute's only if no other attribute is set from it."""
    value, places = part.attempts[name], []
    for argument, each in list(_bound(part.cls.__init__, given).arguments.items())[1:]:
        items = _items(each) if len(_items(each)) <= MOST_ITEMS else {}
        places += [(argument, None)] * holds(each, value)
        places += [(argument, key) for key, item in items.items() if holds(item, value)]
    yield from (Alias(argument, key, ()) for argument, key in places if (key or argument) == name)
    if part.kind(name) is Kind.PARAM:
        others = part.attributes().items()
        rivals = tuple(other for other, x in others if other not in part.pins and holds(x, value))
        yield from (Alias(argument, key, rivals) for argument, key in places)
