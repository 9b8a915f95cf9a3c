"""Notes what one object holds, tells whether that has changed, and puts it back."""

import gc
import io
import pickle
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Flag
from functools import cached_property
from inspect import getattr_static
from itertools import chain, repeat
from operator import is_
from types import CellType, FunctionType
from typing import Any

import numpy as np

from cimba._experiment.copies import reduced, set_state
from cimba._experiment.objects import ABSENT, slot_values, slots_of


class StateWatch:
    """`saved` lists what `target` held, and `label` names the variable through which it was found.

    A change is `quiet` if it is only a library's own bookkeeping.
    """

    __slots__ = ("label", "quiet", "saved", "target")

    def __init__(self, label: str, target: Any):
        self.label, self.target, self.quiet = label, target, False
        self.saved: list[Any] = self.read()

    @property
    def cost(self) -> int:
        """Of a look, in comparisons of two pointers."""
        return 20 + len(self.saved)

    def read(self) -> list[Any]:
        return list(self.target)

    def views(self) -> list[Iterable[Any]]:
        """Live ones, which list what `read` does; none if it has no such."""
        return []

    def changed(self) -> bool:
        now, saved = self.read(), self.saved
        return len(now) != len(saved) or not all(map(is_, now, saved))

    def culprits(self) -> Iterable[str]:
        """The variables to tell the user of, given that it has changed."""
        return () if self.quiet else (self.label,)

    def restore(self) -> Any:
        """Returns None, or else a new object that has to take the target's place."""
        raise NotImplementedError


class Members(StateWatch):
    """Of a list, a deque or a set."""

    __slots__ = ()

    def views(self) -> list[Iterable[Any]]:
        return [self.target]

    def restore(self) -> None:
        kind: Any = next(each for each in (list, deque, set) if isinstance(self.target, each))
        kind.clear(self.target)
        (kind.update if kind is set else kind.extend)(self.target, self.saved)


class Entries(StateWatch):
    """Of a dict: its keys, then its values."""

    __slots__ = ()

    def read(self) -> list[Any]:
        return [*self.target, *self.target.values()]

    def views(self) -> list[Iterable[Any]]:
        kind: Any = dict if isinstance(self.target, dict) else type(self.target)
        return [self.target, kind.values(self.target)]

    def entries(self) -> dict[Any, Any]:
        half = len(self.saved) // 2
        return dict(zip(self.saved[:half], self.saved[half:], strict=True))

    def differing(self) -> list[Any]:
        then, now = self.entries(), self.target
        keys = dict.fromkeys(chain(then, now))
        return [key for key in keys if then.get(key, ABSENT) is not now.get(key, ABSENT)]

    def restore(self) -> None:
        self.target.clear()
        for key, value in self.entries().items():
            self.target[key] = value


class OwnAttributes(Entries):
    """Of an object of the user's class, in which Python may note what it has worked out."""

    __slots__ = ("cls",)

    def __init__(self, label: str, target: dict[str, Any], cls: type):
        self.cls = cls
        super().__init__(label, target)

    def culprits(self) -> Iterable[str]:
        return () if all(map(self._is_noted, self.differing())) else super().culprits()

    def _is_noted(self, name: str) -> bool:
        if issubclass(self.cls, Flag) and name == "_inverted_":
            return True
        is_cached = isinstance(getattr_static(self.cls, name, None), cached_property)
        return is_cached and name not in self.entries()


class LibraryAttributes(Entries):
    """Of an object from a library, which may add attributes as it is read."""

    __slots__ = ()

    def culprits(self) -> Iterable[str]:
        return () if self.entries().keys().isdisjoint(self.differing()) else super().culprits()


class ClassAttributes(Entries):
    __slots__ = ("cls",)

    def __init__(self, cls: type):
        self.cls = cls
        super().__init__(cls.__name__, vars(cls))

    def differing(self) -> list[Any]:
        return [name for name in super().differing() if not is_bookkeeping(name)]

    def culprits(self) -> Iterable[str]:
        return [f"{self.label}.{name}" for name in self.differing()]

    def restore(self) -> None:
        then = self.entries()
        for name in self.differing():
            if name in then:
                type.__setattr__(self.cls, name, then[name])
            else:
                type.__delattr__(self.cls, name)
        self.saved = self.read()


def is_bookkeeping(name: str) -> bool:
    """Whether it names something that Python or cimba notes on a class."""
    return name.startswith(("_cimba", "_abc_")) or name in _NOTED_ON_CLASSES


_NOTED_ON_CLASSES = frozenset((
    *("__dict__", "__weakref__", "__slotnames__", "__doc__", "__module__", "__firstlineno__"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__", "__static_attributes__"),
    *("__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "__parameters__"),
    *("__abstractmethods__", "_value2member_map_", "_layout", "_is_protocol"),
))  # fmt: skip


_ABSENCES = repeat(ABSENT)


class Globals(StateWatch):
    """Some of the variables in a module's namespace."""

    __slots__ = ("names",)

    def __init__(self, namespace: dict[str, Any], names: list[str]):
        self.names = names
        super().__init__(str(namespace.get("__name__")), namespace)

    def read(self) -> list[Any]:
        return list(map(self.target.get, self.names, _ABSENCES))

    def culprits(self) -> Iterable[str]:
        pairs = zip(self.names, self.read(), self.saved, strict=True)
        return [name for name, now, then in pairs if now is not then]

    def restore(self) -> None:
        for name, value in zip(self.names, self.saved, strict=True):
            if value is ABSENT:
                self.target.pop(name, None)
            else:
                self.target[name] = value


class ClosureCell(StateWatch):
    __slots__ = ()
    target: CellType

    def read(self) -> list[Any]:
        return gc.get_referents(self.target)

    def restore(self) -> None:
        if self.saved:
            self.target.cell_contents = self.saved[0]
        else:
            del self.target.cell_contents


class Slots(StateWatch):
    __slots__ = ()

    def read(self) -> list[Any]:
        values = slot_values(self.target)
        return [values.get(name, ABSENT) for name in slots_of(type(self.target))]

    def restore(self) -> None:
        for slot, value in zip(slots_of(type(self.target)).values(), self.saved, strict=True):
            with suppress(AttributeError):
                slot.__delete__(self.target) if value is ABSENT else slot.__set__(
                    self.target, value
                )


class ArrayContents(StateWatch):
    __slots__ = ("values",)

    def __init__(self, label: str, target: np.ndarray[Any, Any]):
        super().__init__(label, target)
        self.values = target.copy()

    @property
    def cost(self) -> int:
        return 100 + self.values.nbytes // 50

    def read(self) -> list[Any]:
        return list(self.target.flat) if self.target.dtype == object else []

    def changed(self) -> bool:
        now, then = self.target, self.values
        if now.nbytes < 1 << 16 or now.shape != then.shape or now.dtype.kind not in "biuf":
            return bool(now.tobytes() != then.tobytes())
        bits = f"u{now.itemsize}" if now.itemsize <= 8 else now.dtype  # NaN equals itself so
        return not np.array_equal(np.asarray(now).view(bits), np.asarray(then).view(bits))

    def restore(self) -> None:
        self.target[...] = self.values


class BoundedCache(StateWatch):
    """Of a function with an `lru_cache`, whose entries can be dropped only all together."""

    __slots__ = ("misses",)

    def read(self) -> list[Any]:
        self.misses = self.target.cache_info().misses
        return []

    def changed(self) -> bool:
        return bool(self.target.cache_info().misses != self.misses)

    def restore(self) -> None:
        self.target.cache_clear()
        self.misses = 0


class ReadPosition(StateWatch):
    """Of a file that is open for reading."""

    __slots__ = ()

    def read(self) -> list[Any]:
        try:
            return [self.target.tell()]
        except (OSError, ValueError):  # it is being iterated over, or has been closed
            return []

    def changed(self) -> bool:
        return self.read() != self.saved

    def culprits(self) -> Iterable[str]:
        return ()

    def restore(self) -> None:
        if not self.target.closed:
            self.target.seek(*self.saved)


class Irreversible(StateWatch):
    """Of something that cannot be put back, such as a running generator."""

    __slots__ = ("progress",)

    def __init__(self, label: str, target: Any, progress: Callable[[Any], list[Any]]):
        self.progress = progress
        super().__init__(label, target)

    def read(self) -> list[Any]:
        return self.progress(self.target)

    def restore(self) -> Any:
        return ABSENT


class Pickled(StateWatch):
    """Of an object that only its library can take apart. `saved` has the user's objects in it.

    It raises if the object does not pickle.
    """

    __slots__ = ("_data", "_is_apart")

    def __init__(self, label: str, target: Any, is_apart: Callable[[Any], bool]):
        self._is_apart = is_apart
        self.label, self.target, self.quiet = label, target, False
        self._data, self.saved = self._dump()

    @property
    def cost(self) -> int:
        return 300 + len(self._data)

    def _dump(self) -> tuple[bytes, list[Any]]:
        file = io.BytesIO()
        pickler = _ApartPickler(file, self.target, self._is_apart)
        pickler.dump(self.target)
        return file.getvalue(), pickler.apart

    def _original(self) -> Any:
        return _ApartUnpickler(self._data, self.saved).load()

    def changed(self) -> bool:
        try:
            data, apart = self._dump()
        except Exception:  # it did pickle
            return True
        if len(apart) == len(self.saved) and all(map(is_, apart, self.saved)):
            if data == self._data:
                return False
            # Reading a DataFrame may rearrange it.
            if hasattr(self.target, "equals") and self.target.equals(self._original()):
                self._data = data
                return False
        return True

    def restore(self) -> Any:
        original = self._original()
        state = (*reduced(original), None)[2]
        if isinstance(original, bytearray) or hasattr(original, "typecode"):
            self.target[:] = original
        elif state is None or hasattr(original, "__next__"):  # its state may leave out its source
            self.target = original
            return original
        else:
            set_state(self.target, state)
        self._data, self.saved = self._dump()  # equal objects need not pickle alike
        return None


class _ApartPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, target: Any, is_apart: Callable[[Any], bool]):
        super().__init__(file)
        self.apart: list[Any] = []
        self._target, self._is_apart = target, is_apart

    def reducer_override(self, value: Any) -> Any:
        if value is self._target or value is _apart or not self._is_apart(value):
            return NotImplemented
        self.apart.append(value)
        return _apart, (len(self.apart) - 1,)


def _apart(index: int) -> None:
    """Stands, in a pickle, for an object that is kept outside it."""


class _ApartUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, apart: list[Any]):
        super().__init__(io.BytesIO(data))
        self._apart = apart

    def find_class(self, module: str, name: str) -> Any:
        found: FunctionType = super().find_class(module, name)
        return self._apart.__getitem__ if found is _apart else found
