"""Names each resource after what holds it, by looking for the object itself among the variables."""

import sys
import weakref
from collections import Counter, deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from cimba._engine._logbook import name_of

from ._watches import attributes_of
from .events import Event

VariablePath = tuple[str, ...]  # as in ("wards[2]", "beds")

DEEPEST, MOST_FRAMES = 4, 8
LOOKS, LOOKS_FOR_EACH = 3000, 50  # a search is bounded, since a program may hold any amount of data
MOST_SEARCHES = 30  # for those from one line of code, which may make one for each customer
_NO_HOLDERS = (str, bytes, int, float, type(None), type, ModuleType, FunctionType, Event)


class _Nameless(NamedTuple):
    resource: "weakref.ref[Any]"
    number: int
    frames: list[FrameType]  # the program's, from the one that made it outwards
    site: Hashable


class Namer:
    """For the resources of one environment, which it knows by their numbers in the log."""

    def __init__(self) -> None:
        self._nameless: list[_Nameless] = []
        self._paths: dict[int, VariablePath] = {}
        self._made: Counter[Hashable] = Counter()  # these three are by site
        self._searches: Counter[Hashable] = Counter()
        self._latest: dict[Hashable, VariablePath] = {}

    def expect(self, resource: Any, number: int) -> None:
        """It is being constructed, so nothing holds it yet."""
        frames = list(islice(_program_frames(), MOST_FRAMES))
        while frames and _is_constructing(frames[0], resource):
            del frames[0]
        site = (frames[0].f_code, frames[0].f_lasti) if frames else None
        self._made[site] += 1
        self._paths[number] = self._latest.get(site, (type(resource).__name__,))
        if self._searches[site] < MOST_SEARCHES:
            self._nameless.append(_Nameless(weakref.ref(resource), number, frames, site))

    def look_around(self) -> None:
        if not self._nameless:
            return
        nameless, self._nameless = self._nameless, []
        self._searches.update({each.site for each in nameless})
        frames = dict.fromkeys(frame for each in nameless for frame in each.frames)
        found = _paths_to({id(each.resource()) for each in nameless}, list(frames))
        for each in nameless:
            if (resource := each.resource()) is None:
                continue
            if (own := name_of(resource)) is not None:
                self._paths[each.number] = (own,)
            elif paths := found.get(id(resource)):
                best = _best(paths, self._made[each.site] > 1)
                self._paths[each.number] = best
                self._latest[each.site] = (best[-1].partition("[")[0],)

    def names(self) -> dict[int, str]:
        """Each has as much of its path as tells it from the others, and else a number."""
        tails = Counter(path[-n:] for path in self._paths.values() for n in range(1, len(path) + 1))
        names = {}
        for number, path in self._paths.items():
            unique = (path[-n:] for n in range(1, len(path) + 1) if tails[path[-n:]] == 1)
            names[number] = ".".join(next(unique, path))
        counts, seen = Counter(names.values()), Counter[str]()
        for number, name in names.items():
            seen[name] += 1
            names[number] = name if counts[name] == 1 else f"{name} {seen[name]}"
        return names


def _program_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = str(frame.f_globals.get("__name__")).removeprefix("cimba.")
        if module.partition(".")[0] not in ("simpy", "runpy"):
            yield frame
        frame = frame.f_back


def _is_constructing(frame: FrameType, resource: Any) -> bool:
    return frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is resource


def _best(paths: list[VariablePath], is_one_of_many: bool) -> VariablePath:
    """A loop's variable holds the last of many, but the list that has them all names it better."""

    def rank(path: VariablePath) -> tuple[bool, bool, int]:
        return is_one_of_many and not any("[" in x for x in path), path[0] == "self", len(path)

    best = min(paths, key=rank)
    return best[1:] if best[0] == "self" and len(best) > 1 else best


def _paths_to(wanted: set[int], frames: list[FrameType]) -> dict[int, list[VariablePath]]:
    found: dict[int, list[VariablePath]] = {}
    spaces = [*(frame.f_locals for frame in frames), *(frame.f_globals for frame in frames[:1])]
    pending: deque[tuple[VariablePath, Any]] = deque(
        ((name,), value)
        for space in spaces
        for name, value in list(space.items())
        if name.isidentifier() and not name.startswith("__")
    )
    seen, left = set(), LOOKS + LOOKS_FOR_EACH * len(wanted)
    while pending:
        path, value = pending.popleft()
        if id(value) in wanted:
            found.setdefault(id(value), []).append(path)
        if left > 0 and not issubclass(type(value), _NO_HOLDERS):
            visit = id(value), path[0] == "self", any("[" in each for each in path)
            if visit not in seen and len(path) + "".join(path).count("[") < DEEPEST:
                seen.add(visit)
                pending.extend(contents := list(_contents(path, value, 50 + 2 * len(wanted))))
                left -= 1 + len(contents)
    return found


def _contents(path: VariablePath, holder: Any, most: int) -> Iterator[tuple[VariablePath, Any]]:
    """It asks only the built-in types, so none of the program's code runs."""
    cls = type(holder)
    base: Any = next((x for x in (dict, list, tuple, deque) if issubclass(cls, x)), None)
    if base is not None:
        pairs = dict.items(holder) if base is dict else enumerate(base.__iter__(holder))
        for key, value in islice(pairs, most):
            if not issubclass(type(value), _NO_HOLDERS):
                yield (*path[:-1], f"{path[-1]}[{_key_text(key)}]"), value
        return
    with suppress(AttributeError):
        for name, value in list(attributes_of(holder).items()):
            if not issubclass(type(value), _NO_HOLDERS) and name != "_queue":
                yield (*path, str(name)), value


def _key_text(key: Any) -> str:
    if type(key) is tuple:
        return ", ".join(map(_key_text, key))
    return name_of(key) or type(key).__name__
