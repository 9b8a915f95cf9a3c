"""What a template records, so that each trial can make its like."""

import itertools
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import IOBase
from typing import Any, NamedTuple

from cimba._engine._errors import ModelError
from cimba._engine._mistakes import cite
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.copies import copied, is_immutable
from cimba._experiment.digests import digest
from cimba._experiment.objects import dict_of, slot_values
from cimba._model.holdings import THINGS, Subscripts
from cimba._model.reads import Read, reads_behind


class AttributePath(NamedTuple):
    """Where something that an `__init__` made is once the outermost has returned."""

    hops: tuple[tuple[str, Subscripts], ...]  # an attribute, and the way through its containers


# From a template to something that was made with it. A path can only come first. Any other step
# is a key of `Part.made`.
Address = tuple[Any, ...]

_serials = itertools.count(time.time_ns())  # so that templates from other processes have others
LONGEST_ITERATOR = 1_000_000


class Edit(NamedTuple):
    value: Any
    reads: list[Read]
    place: tuple[str, int] | None
    was: str | None = None  # if it was changed in place: its digest before, with THINGS vague
    is_late: bool = False  # it belongs after `__init__`

    def cited(self) -> str:
        return f"\n{cite(*self.place)}" if self.place else ""


def identifying(value: Any) -> str:
    return digest(value, unique=THINGS)


class Argument:
    """A constructor's argument that could change: by that constructor, or by its caller later."""

    _recent: OrderedDict[int, "Argument"] = OrderedDict()  # components may share one

    def __init__(self, value: Any):
        self.value, self.original = value, copied(value, lambda template: template)
        self._digest = identifying(value)
        self._is_spent = False
        self._seconds = 0.0  # spent on finding it unchanged

    @classmethod
    def of(cls, value: Any, is_exact: bool) -> "Argument | None":
        """None if it cannot be copied, which `experiment()` will report."""
        known = cls._recent.get(id(value))
        if known is None or known._has_changed(is_exact):
            try:
                known = cls._recent[id(value)] = cls(value)
            except Exception:
                return None
            if len(cls._recent) > 16:
                cls._recent.popitem(last=False)
        return known

    @classmethod
    def forget(cls) -> None:
        cls._recent.clear()

    def _has_changed(self, is_exact: bool = True) -> bool:
        # A large table that a thousand components are given is not compared for each.
        if self._seconds > 0.2 and not is_exact:
            return False
        started = time.perf_counter()
        has_changed = identifying(self.value) != self._digest
        self._seconds += time.perf_counter() - started
        return has_changed

    def note_use(self, is_exact: bool) -> None:
        if self._has_changed(is_exact):
            self._is_spent, self._digest = True, identifying(self.value)

    def is_stale(self, verdicts: "Verdicts") -> bool:
        if self not in verdicts:
            verdicts[self] = self._has_changed()
        return verdicts[self]

    def for_trials(self, verdicts: "Verdicts") -> Any:
        return self.original if self._is_spent or self.is_stale(verdicts) else self.value


Verdicts = dict[Argument, bool]  # whether each has changed, which is slow to find out


def replayable(value: Any) -> Any:
    """An argument that each trial can be given. A generator's items are taken now."""
    if not isinstance(value, Iterator) or isinstance(value, IOBase):
        return value
    with suppress(Exception):
        copied(value, lambda template: template)
        return value
    items = list(itertools.islice(value, LONGEST_ITERATOR + 1))
    if len(items) > LONGEST_ITERATOR:
        raise ModelError(
            f"each trial runs __init__ again, so cannot be given {value!r}, which yields over "
            f"{LONGEST_ITERATOR:,} items; give the function that makes it"
        )
    return iter(items)


class Given(NamedTuple):
    """The arguments as a template's constructor got them, and the edits made since."""

    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    edits: dict[str, Edit]


class Loan(NamedTuple):
    """Two digests of a value that was handed out, as it was then."""

    exact: str
    vague: str  # to which all components and entities are alike


class Recipe:
    """A template that was made along with another has that as its `top`, and an `address` in it."""

    def __init__(self, template: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]):
        self.template, self.arguments, self.keywords = template, arguments, keywords
        self.serial = next(_serials)
        self.mutable_arguments: Mapping[Any, Argument] = ByIdentity()  # by the value
        self.reads: list[Read] = []  # that the arguments depend on
        self.edits: dict[str, Edit] = {}
        self.inherited: dict[str, Edit] = {}  # what its makers set, which they would set again
        self.registered: dict[str, Any] = {}  # a model's callbacks from outside its class
        self.top: Any = None
        self.address: Address = ()
        self.made: dict[Address, Any] = {}  # the templates whose top it is
        self.home: str | None = None  # the class that has it for a default
        self.known: frozenset[str] = frozenset()  # its attributes, before any edit
        self.derived: frozenset[str] = frozenset()  # those that an `__init__` set
        self.lacking: str | None = None  # the parameter for want of which `__init__` stopped
        self.lent: dict[str, Loan] = {}
        self.exposed: dict[str, Any] | None = None  # its attributes, if its `__dict__` was too

    @property
    def may_be_edited(self) -> bool:
        return bool(self.edits or self.lent) or self.exposed is not None

    def renew(self) -> None:
        self.serial, self.home = next(_serials), None

    def attributes(self) -> dict[str, Any]:
        return dict_of(self.template) | slot_values(self.template)

    def lend(self, name: str, value: Any) -> None:
        """Whoever has read the attribute may change it in place."""
        if name not in self.lent and name not in self.edits and not is_immutable(value):
            self.lent[name] = Loan(identifying(value), digest(value, vague=THINGS))

    def expose(self) -> None:
        """Whoever has its `__dict__` may assign anything there."""
        if self.exposed is None:
            self.exposed = self.attributes()

    def note_changes(self, takes_reads: bool = True) -> None:
        for name, value in self.attributes().items() if (exposed := self.exposed) else ():
            known = (
                self.edits[name].value if name in self.edits else (exposed or {}).get(name, self)
            )
            if value is not known and not name.startswith("_cimba"):
                self.lent.pop(name, None)
                self.edits[name] = Edit(value, reads_behind() if takes_reads else [], None)
        for name, loan in list(self.lent.items()):
            value = object.__getattribute__(self.template, name)
            if identifying(value) != loan.exact:
                reads = reads_behind() if takes_reads else []
                self.edits[name] = Edit(value, reads, None, loan.vague)
                del self.lent[name]

    def as_given(self, verdicts: Verdicts) -> Given:
        self.note_changes()
        edits, mutable = dict(self.edits), self.mutable_arguments
        for name, value in self.attributes().items() if mutable else ():
            if value in mutable and mutable[value].is_stale(verdicts):
                edits.setdefault(name, Edit(value, [], None, is_late=True))

        def given(value: Any) -> Any:
            return mutable[value].for_trials(verdicts) if value in mutable else value

        keywords = {name: given(value) for name, value in self.keywords.items()}
        return Given(tuple(map(given, self.arguments)), keywords, edits)

    def __getstate__(self) -> dict[str, Any]:
        forgotten: dict[str, Any] = {"mutable_arguments": ByIdentity(), "lent": {}, "exposed": None}
        return vars(self) | self.as_given({})._asdict() | forgotten


def recipe_of(template: Any) -> Recipe:
    recipe: Recipe = object.__getattribute__(template, "_cimba_recipe")
    return recipe
