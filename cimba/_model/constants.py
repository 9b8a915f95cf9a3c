"""Copies the templates' mutable values once, to share just what a trial's objects will."""

from collections import ChainMap, Counter, defaultdict
from types import BuiltinFunctionType
from typing import Any, NamedTuple

from cimba._errors import ModelError
from cimba._experiment.copies import Memo, copied, new_memo, shared_by
from cimba._model.parts import Part, Tree
from cimba._model.templates import Template, Wire


class Mutable(NamedTuple):
    part: Part
    name: str
    value: Any
    is_default: bool  # the class gave it, and not the instance


class _Scope(ChainMap[int, Any]):
    """A memo that refuses the components that a trial would miss."""

    def __init__(self, owner: "Snapshots", *memos: Memo):
        super().__init__(*memos)
        self._owner = owner

    def get(self, key: int, default: Any = None) -> Any:
        for memo in self.maps:
            if key in memo:
                return memo[key]
        return self._owner.kept(key, default)

    def __setitem__(self, key: int, copy: Any) -> None:
        if isinstance(copy, Template):
            raise ValueError(
                f"it holds a {type(copy).__name__} that is not a component of this model, and "
                "would never run; give each component a field, or a place in a flat list"
            )
        self.maps[0][key] = copy


class Snapshots:
    """Each part has its own copy of its class's defaults. What instances were given stays shared.

    `values` lists a part's number, a name and a value. Templates and their wires are not copied.
    """

    def __init__(self, tree: Tree, mutables: list[Mutable]):
        self._tree = tree
        self._kept: dict[int, tuple[Part, Any]] = {
            id(each): (part, each)
            for part in (tree.parts if mutables else ())
            for each in (part.template, *vars(part.template).values())
            if each is part.template or (type(each) is Wire and each.owner is part.template)
        }
        self.hold_templates = False
        self.values: list[tuple[int, str, Any]] = []
        self._defaults: dict[Part, Memo] = defaultdict(dict)
        self._given: dict[Part, Memo] = defaultdict(dict)
        self._globals = new_memo()
        self._scopes: list[_Scope] = []  # deepcopy uses their ids as keys, so those must last
        # A built-in method follows its object only if that is copied first.
        mutables = sorted(mutables, key=lambda each: type(each.value) is BuiltinFunctionType)
        for each in mutables:
            if each.is_default:
                self._copy(each, self._defaults[each.part])
        self._copy_given([each for each in mutables if not each.is_default])
        memos = (*self._defaults.values(), *self._given.values())
        try:
            self.shared = shared_by(memos)
        except TypeError as error:
            raise ModelError(f"{tree.root.cls.__name__} cannot be copied: {error}") from None

    def kept(self, key: int, default: Any) -> Any:
        if key not in self._kept:
            return default
        part, value = self._kept[key]
        if self._tree.is_repeated(part.template):
            raise ValueError(
                f"it holds a {part.cls.__name__} that is in several places, such as "
                f"{part.path}; point at it with a sim.Ref or sim.Refs field"
            )
        self.hold_templates = True
        return value

    def _copy_given(self, mutables: list[Mutable]) -> None:
        """An instance may have been given a default: of a class around it, or of a lone part."""
        counts = Counter(key for memo in self._defaults.values() for key in memo)
        lone = {k: m[k] for m in self._defaults.values() for k in m if counts[k] == 1}
        homes = {each.part: self._tree.sole_place_within(each.part) for each in mutables}
        for each in sorted(mutables, key=lambda each: homes[each.part].depth):
            given = (self._given[part] for part in homes[each.part].lineage())
            defaults = (self._defaults[part] for part in each.part.lineage())
            self._copy(each, *given, *defaults, lone)

    def _copy(self, mutable: Mutable, *memos: Memo) -> None:
        part, name, value, _ = mutable
        scope: Any = _Scope(self, *memos, self._globals)
        self._scopes.append(scope)
        try:
            self.values.append((part.number, name, copied(value, scope)))
        except Exception as error:
            raise part.error(name, f"cannot be copied for each trial: {error}") from error
