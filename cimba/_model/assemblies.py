"""Makes a trial's likes of some templates, which share among them what the templates shared."""

from typing import TYPE_CHECKING, Any

from cimba._engine._errors import ModelError
from cimba._experiment.copies import is_immutable
from cimba._experiment.digests import digest
from cimba._model.entries import Change, Pointer, Snapshot
from cimba._model.fleets import Provenance
from cimba._model.holdings import THINGS
from cimba._model.parts import Part, assign
from cimba._model.recipes import AttributePath

if TYPE_CHECKING:
    from cimba._model.construction import Construction

_DEEPEST = 30  # templates that each need the next; the rest are handed out before their `__init__`
_OPENING, _OPEN, _BUILDING, _BUILT = range(1, 5)


class Assembly:
    """Without a `maker`, the first entry is the model. It is then the last to be initialised."""

    def __init__(
        self,
        construction: "Construction",
        entries: list[Snapshot],
        origins: list[Provenance],
        maker: Part | None,
    ):
        self._construction = construction
        self._copier = construction.new_copier(origins, self._stand_in)
        self._entries = {entry.serial: entry for entry in entries}
        self._stages: dict[int, int] = {}
        self._late: list[tuple[Part, Change]] = []
        self._depth = 0
        self.parts: dict[int, Part] = {}
        self._order = [*entries[1:], *entries[:1]] if maker is None else entries
        for entry in entries:
            edits = [(each, self) for each in entry.changes if not each.address]
            part = self.parts[entry.serial] = construction.allocate(
                entry.cls, maker, entry.preset, edits
            )
            construction.origins.setdefault(entry.serial, []).append(part)
            maker = maker or part
            if entry.reads or entry.changes:
                for read in (*entry.reads, *(x for each in entry.changes for x in each.edit.reads)):
                    construction.assume(read, part)

    def build(self) -> None:
        for entry in self._order:
            self._build(entry)
        # All are copied first, since an address holds only until the container is replaced.
        values = [self.copy(change.edit.value) for _, change in self._late]
        for (part, change), value in zip(self._late, values, strict=True):
            check_basis(part, change, getattr(part.instance, change.name, None))
            assign(part.instance, change.name, value)
            part.pins = {name: x for name, x in part.pins.items() if name != change.name}
            self._construction.complete_fields(part)

    def copy(self, value: Any) -> Any:
        twin = self._copier.copy(value)
        if self._copier.generators:
            self._construction.seed_generators(self._copier.generators)
            self._copier.generators = []
        return twin

    def can_copy(self, needs: list[Pointer]) -> bool:
        return all(each.stray is not None or self._find(each) is not None for each in needs)

    def postpone(self, part: Part, change: Change) -> None:
        self._late.append((part, change))

    def _open(self, entry: Snapshot) -> None:
        if entry.serial not in self._stages:
            self._stages[entry.serial] = _OPENING
            part, construction = self.parts[entry.serial], self._construction
            for change in entry.changes:
                number = construction.hints.targets.get((part.number, change.address))
                if change.address and number is not None:
                    construction.awaited.setdefault(number, []).append((change, self))
            construction.open(part)
            self._stages[entry.serial] = _OPEN

    def _build(self, entry: Snapshot) -> bool:
        """Returns False if it has to wait for the `__init__` of one that is under way."""
        self._open(entry)
        if self._stages[entry.serial] != _OPEN:
            return True
        self._stages[entry.serial] = _BUILDING
        if entry.needs and not self.can_copy(entry.needs) and self._depth:
            self._stages[entry.serial] = _OPEN
            return False
        part, arguments, keywords = self.parts[entry.serial], entry.arguments, entry.keywords
        if not entry.is_shared:
            arguments = tuple(map(self.copy, arguments))
            keywords = {n: x if n in entry.preset else self.copy(x) for n, x in keywords.items()}
        self._construction.initialise(part, arguments, keywords)
        self._stages[entry.serial] = _BUILT
        for change in entry.changes:
            if change.address:
                self._check_target(part, change)
        return True

    def _check_target(self, top: Part, change: Change) -> None:
        construction = self._construction
        target = construction.part_of(construction.find(top, change.address))
        if change.beyond and construction.find(top, change.beyond) is not None:
            construction.refuse_later(_too_few(change))
        if target is None:
            construction.refuse_later(_missing(top, change))
        elif construction.is_draft or construction.is_settled:
            self.postpone(target, change)  # there is no second attempt
        elif construction.hints.targets.get((top.number, change.address)) != target.number:
            construction.learnt_targets[top.number, change.address] = target.number

    def _find(self, pointer: Pointer) -> Any:
        """None if it cannot be made yet."""
        entry, part = self._entries[pointer.serial], self.parts[pointer.serial]
        stage, address = self._stages.get(entry.serial, 0), pointer.address
        needs_init = not address or type(address[0]) is AttributePath
        if (
            stage < _BUILDING
            and self._depth < _DEEPEST
            and (needs_init or address[0] not in part.made)
        ):
            self._depth += 1
            try:
                self._open(entry)
                if needs_init and not self._build(entry):
                    return None
            finally:
                self._depth -= 1
        if address and needs_init and self._stages.get(entry.serial) != _BUILT:
            return None
        return self._construction.find(part, address)

    def _stand_in(self, thing: Any) -> Any:
        if type(thing) is not Pointer or thing.stray is not None:
            return thing.stray if type(thing) is Pointer else thing
        if (found := self._find(thing)) is None:
            name = self._entries[thing.serial].cls.__name__
            self._construction.refuse_later(
                ModelError(f"something that was taken from a {name} is not in this trial's {name}")
            )
        return found


def _too_few(change: Change) -> ModelError:
    return ModelError(
        f"{change.name} was edited in every item of a list, but this trial's list has more. To "
        f"set it in all, give it to experiment(), as in `items__{change.name}=...`"
        f"{change.edit.cited()}"
    )


def _missing(top: Part, change: Change) -> ModelError:
    return ModelError(
        f"{change.name} was edited in a component that {top.cls.__name__} does not have with "
        f"these parameters; set it where the component is made{change.edit.cited()}"
    )


def check_basis(part: Part, change: Change, made: Any) -> None:
    """An edit in place holds only if the trial's `__init__` made what the template's did."""
    if change.edit.was is not None and digest(made, vague=THINGS) != change.edit.was:
        raise part.error(
            change.name,
            "was changed from outside, but comes out differently in this trial, and the change "
            "cannot be made again. Make it in __init__",
        )


def needs_copy(change: Change) -> bool:
    return not is_immutable(change.edit.value)
