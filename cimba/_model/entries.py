"""A snapshot of some templates and values, in which pointers stand for the templates."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from cimba._engine._errors import ModelError
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.copies import BUILT_IN_METHODS, Copier, is_immutable
from cimba._experiment.objects import instances, reachable
from cimba._model.fields import Kind
from cimba._model.fleets import Provenance, origins_in
from cimba._model.frozen import Frozen
from cimba._model.holdings import Wire, item_at
from cimba._model.reads import Read
from cimba._model.recipes import Address, AttributePath, Edit, Recipe, Verdicts, recipe_of


class Pointer:
    """To the entry with that `serial`, or to what is made with it. Else a trial gets `stray`."""

    def __init__(self, stray: Any):
        self.stray = stray
        self.serial = self.position = -1
        self.address: Address = ()

    def __deepcopy__(self, memo: Any) -> Any:
        return memo.stand_in(self)

    def _cimba_essence(self) -> list[Any]:
        return [self.position, [each for each in self.address if type(each) is not int]]


class Change(NamedTuple):
    """An edit of an entry, or of what is at `address` in it."""

    address: Address
    name: str
    edit: Edit
    needs: list[Pointer]
    is_new: bool  # the template had no such attribute
    beyond: Address | None = None  # of the next item, if this edit was made to all of a list's

    def _cimba_essence(self) -> list[Any]:
        return [
            [each for each in self.address if type(each) is not int],
            self.name,
            self.edit.value,
        ]


class Snapshot(NamedTuple):
    serial: int
    cls: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    preset: dict[str, Any]  # those of the keywords that need no copy, and name a field
    is_shared: bool  # no argument needs a copy
    needs: list[Pointer]
    changes: list[Change]
    reads: list[Read]

    def _cimba_essence(self) -> list[Any]:
        return [self.cls, self.arguments, self.keywords, self.changes]


def presets(cls: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that are set before anything is made."""
    kinds = cls._cimba_kinds
    return {
        name: value
        for name, value in keywords.items()
        if kinds.get(name) is Kind.TRACE or (kinds.get(name) and is_immutable(value))
    }


def address_of(template: Any) -> tuple[int, Address]:
    recipe = recipe_of(template)
    return recipe_of(template if recipe.top is None else recipe.top).serial, recipe.address


def unbound(reads: Iterable[Read], **changes: Any) -> list[Read]:
    """With an address for each template."""
    reads = (each._replace(**changes) for each in reads)
    return [
        each._replace(subject=address_of(each.subject))
        if isinstance(each.subject, Frozen)
        else each
        for each in reads
    ]


class Gatherer:
    """`is_own` tells which templates get an entry. Trials resolve the others."""

    def __init__(self, is_own: Callable[[Recipe], bool]):
        self.strays: list[Any] = []
        self._is_own = is_own
        self._copier = Copier(self._pointer_to)
        self._pointers: ByIdentity[Pointer] = ByIdentity()
        self._tops: dict[int, Recipe] = {}  # by serial
        self._unread: list[Recipe] = []
        self._needs: ByIdentity[list[Pointer]] = ByIdentity()  # by copy
        self._verdicts: Verdicts = {}

    def include(self, template: Any) -> None:
        recipe = recipe_of(template)
        if recipe.serial not in self._tops:
            self._tops[recipe.serial] = recipe
            self._unread.append(recipe)

    def copies(self, owner: str, values: Mapping[str, Any]) -> dict[str, Any]:
        # A built-in method follows its object only if that is copied first.
        copies = {}
        for name in sorted(values, key=lambda name: type(values[name]) in BUILT_IN_METHODS):
            try:
                copies[name] = self._copier.copy(values[name])
                self._copier.check_methods()
            except Exception as error:
                raise ModelError(
                    f"{owner}{name} cannot be copied for each trial: {error}"
                ) from error
        return {name: copies[name] for name in values}

    def origins(self) -> list[Provenance]:
        """Of all that it has copied."""
        return [each for each in origins_in(self._copier) if type(each.copy) is not Pointer]

    def entries(self) -> list[Snapshot]:
        """In the order in which the templates were made."""
        entries = []
        while self._unread or self._promote():
            entries.append(self._entry(self._unread.pop()))
        entries.sort(key=lambda entry: entry.serial)
        positions = {entry.serial: position for position, entry in enumerate(entries)}
        for pointer in self._pointers.values():
            is_wire = type(pointer.stray) is Wire
            serial, address = self._place_of(pointer.stray._owner if is_wire else pointer.stray)
            if serial in self._tops:
                pointer.address = (*address, *pointer.stray._address) if is_wire else address
                pointer.serial, pointer.position, pointer.stray = serial, positions[serial], None
            else:
                self.strays.append(pointer.stray)
        return entries

    def _place_of(self, template: Any) -> tuple[int, Address]:
        recipe = recipe_of(template)
        if recipe.serial in self._tops or recipe.top is None:
            return recipe.serial, ()
        if recipe_of(recipe.top).serial in self._tops:
            return address_of(template)
        for length in range(1, len(recipe.address)):  # one of its makers may have been promoted
            maker = recipe_of(recipe.top).made.get(recipe.address[:length])
            if maker is not None and recipe_of(maker).serial in self._tops:
                return recipe_of(maker).serial, recipe.address[length:]
        return address_of(template)

    def _promote(self) -> bool:
        """Include a component that was taken from a template that has no entry."""
        templates = instances((each.stray for each in self._pointers.values()), Frozen)
        for template in sorted(templates, key=lambda each: len(recipe_of(each).address)):
            top = recipe_of(template).top
            is_own = top is not None and self._is_own(recipe_of(top))
            if is_own and self._place_of(template)[0] not in self._tops:
                self.include(template)
        return bool(self._unread)

    def _pointer_to(self, thing: Any) -> Pointer:
        if (
            isinstance(thing, Frozen)
            and recipe_of(thing).top is None
            and self._is_own(recipe_of(thing))
        ):
            self.include(thing)
        return self._pointers.setdefault(thing, Pointer(thing))

    def _needed_by(self, values: Iterable[Any]) -> list[Pointer]:
        needs = []
        for value in values:
            if type(value) is Pointer:
                needs.append(value)
            elif not is_immutable(value):
                if value not in self._needs:
                    self._needs[value] = instances(reachable([value], (Pointer,)), Pointer)
                needs += self._needs[value]
        return needs

    def _entry(self, recipe: Recipe) -> Snapshot:
        cls = recipe.template.__class__
        arguments, keywords, edits = recipe.as_given(self._verdicts)
        preset = presets(cls, keywords)
        given = {f"argument {n + 1}": each for n, each in enumerate(arguments)}
        arguments = tuple(self.copies(f"{cls.__name__}()'s ", given).values())
        keywords = self.copies(f"{cls.__name__}.", keywords)
        preset = {name: keywords[name] for name in preset}
        values = [*arguments, *(keywords[name] for name in keywords if name not in preset)]
        changes = self._changes(recipe, (), recipe.inherited | edits)
        for address, made in _made_with(recipe).items():
            changes += self._changes(made, address, made.as_given(self._verdicts).edits)
        changes = _with_ends(changes, recipe)
        is_shared, needs = all(map(is_immutable, values)), self._needed_by(values)
        details = is_shared, needs, changes, unbound(recipe.reads)
        return Snapshot(recipe.serial, cls, arguments, keywords, preset, *details)

    def _changes(self, recipe: Recipe, address: Address, edits: dict[str, Edit]) -> list[Change]:
        if not edits or (type((*address, None)[0]) is AttributePath and not _is_attached(recipe)):
            return []
        cls = type(recipe.template)
        values = self.copies(f"{cls.__name__}.", {name: x.value for name, x in edits.items()})
        return [
            Change(
                address,
                name,
                edit._replace(value=values[name], reads=unbound(edit.reads, target=name)),
                self._needed_by([values[name]]),
                name not in recipe.known and name not in cls._cimba_kinds,
            )
            for name, edit in edits.items()
        ]


def _with_ends(changes: list[Change], recipe: Recipe) -> list[Change]:
    edited = {(each.address, each.name) for each in changes}

    def marked(change: Change) -> Change:
        index = _item(change.address)[0]
        beyond = _item(change.address, index + 1)[1]
        if index < 1 or recipe.top is not None or beyond in recipe.made:
            return change
        is_all = all((_item(change.address, i)[1], change.name) in edited for i in range(index))
        return change._replace(beyond=beyond) if is_all else change

    return list(map(marked, changes))


def _item(address: Address, index: int = 0) -> tuple[int, Address]:
    """The position in a list of what is at the address, or -1; and the address of item `index`."""
    last = address[-1] if address else None
    if type(last) is AttributePath and last.hops and type((None, *last.hops[-1][1])[-1]) is int:
        name, steps = last.hops[-1]
        return steps[-1], (AttributePath((*last.hops[:-1], (name, (*steps[:-1], index)))),)
    if type(last) is tuple and type(last[1]) is int:
        return last[1], (*address[:-1], (last[0], index))
    return -1, address


def _made_with(recipe: Recipe) -> dict[Address, Recipe]:
    """Those that may have been edited, by their addresses in it."""
    base = recipe.address
    made = recipe.made if recipe.top is None else recipe_of(recipe.top).made
    within = (address for address in made if address[: len(base)] == base and address != base)
    recipes = {address[len(base) :]: recipe_of(made[address]) for address in within}
    return {address: each for address, each in recipes.items() if each.may_be_edited}


def _is_attached(recipe: Recipe) -> bool:
    """Whether no edit has put another component in place of it, or of one on the way to it."""
    thing = recipe.top
    for name, steps in recipe.address[0].hops:
        if not isinstance(thing, Frozen):
            return False
        edit = recipe_of(thing).edits.get(name)
        if edit is not None and edit.was is not None:
            return True  # the edited container is put in place only afterwards
        thing = item_at(recipe_of(thing).attributes().get(name), steps)
    return thing is recipe_of(recipe.top).made.get(recipe.address[:1])
