"""Gives each live trial its own random generators, and its own changes to the outside state.

The outside state is looked at before and after each run, which tells who has changed it. What the
caller changes stands. A variable that the trial changes is the trial's from then on: it stays in
place between runs, and is put back whenever anything else takes a turn at the scheduler.
"""

import copy
import gc
from collections.abc import Iterable, Iterator
from typing import Any

from cimba._engine._errors import ModelError
from cimba._engine._evidence import Used, ledger
from cimba._engine._samplers import new_epoch
from cimba._experiment._switching import Attribute, Exchange, Glance, Switch
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.caches import cached_generators
from cimba._experiment.generators import SpareGenerators, seed_generators, turns
from cimba._experiment.objects import ABSENT
from cimba._experiment.outside import Outside, irreversible
from cimba._experiment.watches import (
    ArrayContents,
    ClassAttributes,
    Entries,
    Globals,
    Irreversible,
    Members,
    Pickled,
    StateWatch,
    is_bookkeeping,
)


class OneVariable(StateWatch):
    """One global, or one attribute of `cls`. The caller may change the one beside it."""

    __slots__ = ("cls", "name")

    def __init__(self, namespace: dict[str, Any], name: str, cls: type | None = None):
        self.name, self.cls = name, cls
        super().__init__(name if cls is None else f"{cls.__name__}.{name}", namespace)

    def read(self) -> list[Any]:
        return [self.target.get(self.name, ABSENT)]

    def restore(self) -> None:
        if not self.changed():
            return
        (value,) = self.saved
        if self.cls is None and value is ABSENT:
            del self.target[self.name]
        elif self.cls is None:
            self.target[self.name] = value
        elif value is ABSENT:
            type.__delattr__(self.cls, self.name)
        else:
            type.__setattr__(self.cls, self.name, value)


class ClassNames(StateWatch):
    """Which attributes a class has. Each has a OneVariable for its value."""

    __slots__ = ("cls",)

    def __init__(self, cls: type):
        self.cls = cls
        super().__init__(cls.__name__, gc.get_referents(vars(cls))[0])

    def variables(self, names: Iterable[str]) -> list[OneVariable]:
        return [
            OneVariable(self.target, name, self.cls) for name in names if not is_bookkeeping(name)
        ]

    def newcomers(self) -> list[OneVariable]:
        found = self.variables(self.target.keys() - self.saved)
        for each in found:
            each.saved = [ABSENT]
        return found


def _split(watch: StateWatch) -> list[StateWatch]:
    if isinstance(watch, Globals):
        return [OneVariable(watch.target, name) for name in watch.names]
    if isinstance(watch, ClassAttributes):
        names = ClassNames(watch.cls)
        return [names, *names.variables(names.saved)]
    return [watch]


def _as_now(watch: StateWatch) -> StateWatch:
    """A new watch on the same thing. Trials share watches, so none is ever brought up to date."""
    if isinstance(watch, Pickled):
        return Pickled(watch.label, watch.target, watch._is_apart)
    if isinstance(watch, ArrayContents):
        return ArrayContents(watch.label, watch.target)
    twin = copy.copy(watch)
    twin.saved = twin.read()
    return twin


def _is_reversible(watch: StateWatch) -> bool:
    """In place, so that nothing that holds the object has to change."""
    if isinstance(watch, Pickled):
        trial_run = copy.copy(watch)
        trial_run.target = watch._original()
        return trial_run.restore() is None
    return not isinstance(watch, Irreversible)


def _put_back(watches: Iterable[StateWatch]) -> None:
    for watch in watches:
        watch.restore()


def _glance_at(watches: list[StateWatch]) -> Glance:
    variables, sizes, lists, others = [], [], [], []
    for watch in watches:
        if isinstance(watch, OneVariable):
            variables.append((watch.target, watch.name, *watch.saved))
        elif isinstance(watch, ClassNames):
            sizes.append((watch.target, len(watch.saved)))
        elif isinstance(watch, Entries) and type(watch.target) is dict:
            entries = watch.entries()
            sizes.append((watch.target, len(entries)))
            variables += [(watch.target, key, value) for key, value in entries.items()]
        elif isinstance(watch, Members) and type(watch.target) is list:
            lists.append((watch.target, watch.saved))
        else:
            others.append(watch.changed)
    return Glance(variables, sizes, lists, others, ABSENT)


class Baseline:
    """The outside state that an experiment's live trials start from."""

    def __init__(self, outside: Outside):
        self.outside = outside
        # Large data too is looked at in every run, since only that tells who has changed it.
        watches = [each for x in outside.survey.watches for each in _split(x)]
        # An iterator cannot be wound back, so each trial has a copy wherever it is kept.
        iterators = [x for x in watches if isinstance(x, Pickled) and hasattr(x.target, "__next__")]
        places = (x for x in watches if not isinstance(x, ArrayContents | Pickled | Irreversible))
        self._holders = [x for x in places if any(_holds(x, each) for each in iterators)]
        self._iterators = [
            each for each in iterators if any(_holds(x, each) for x in self._holders)
        ]
        self.watches = [x for x in watches if x not in self._holders and x not in self._iterators]
        self.glance = _glance_at(self.watches)

    def is_current(self) -> bool:
        return self.outside.is_unchanged()

    def with_new_iterators(self) -> Iterator[StateWatch]:
        """What holds the iterators, as it would be with copies of them."""
        copies = ByIdentity((each.target, each._original()) for each in self._iterators)
        for holder in map(copy.copy, self._holders):
            holder.saved = [copies.get(each, each) for each in holder.saved]
            yield holder


def _holds(holder: StateWatch, held: StateWatch) -> bool:
    return any(each is held.target for each in holder.saved)


class OwnState(Switch):
    """The ambient state of one live trial at a time. To its model, it stands for the Outside."""

    def __init__(self, baseline: Baseline):
        super().__init__(turns, [], baseline.glance)
        self.survey, self._baseline = baseline.outside.survey, baseline
        generators = (each for group in self.survey.generators.values() for each in group)
        self._generators = SpareGenerators(generators)
        self._used: Used = {}
        self.changed: dict[str, None] = {}  # the variables that the trial has changed
        self._unchanged: list[StateWatch] = []  # what it has not changed, as last seen
        self._callers: list[
            StateWatch
        ] = []  # the rest as the caller had it, while the trial's is in
        self._trials: list[
            StateWatch
        ] = []  # the rest as the trial has it, while the caller's is in

    def reset(self, exchanges: list[Exchange]) -> None:
        """For another trial, whose model has that ambient state besides."""
        baseline, self._used, self.changed = self._baseline, {}, {}
        used = Attribute(ledger, "used", self._used)
        self.exchanges = [*self._generators.exchanges(), used, *exchanges]
        self._unchanged, self.glance = baseline.watches, baseline.glance
        self._callers, self._trials = [], list(baseline.with_new_iterators())
        self.has_changes = bool(self._trials)
        new_epoch()

    def release(self) -> None:
        """Let go of all that a closed trial had."""
        self.exchanges, self._trials, self.has_changes = [], [], False

    def seed(self, seed: int) -> None:
        seed_generators(seed, self._generators.twister)
        self._baseline.outside.seed_own(seed)

    def restore_unremarked(self) -> None:
        """Undo a construction that has to be repeated."""
        self._claim_changes()
        _put_back(self._callers)
        _put_back(self._baseline.with_new_iterators())

    def withdraw(self) -> None:
        callers, self._callers = self._callers, []
        self._trials = [_as_now(each) for each in callers]
        _put_back(callers)

    def before_run(self, is_displaced: bool, is_nested: bool) -> None:
        if self.glance.sees_change():
            self._go_on_watching(self._take_changed())
        if is_displaced:
            trials, self._trials = self._trials, []
            self._callers = [_as_now(each) for each in trials]
            _put_back(trials)
        if is_nested:  # so that each of the two trials notes the fitted inputs that it uses
            new_epoch()

    def after_run(self, is_nested: bool) -> None:
        if is_nested:
            new_epoch()
            if ledger.used is not None:
                ledger.used.update(self._used)
        self._claim_changes()

    def _go_on_watching(self, changed: list[StateWatch]) -> None:
        self._unchanged = [*self._unchanged, *map(_as_now, changed)]
        self.glance = _glance_at(self._unchanged)

    def _take_changed(self) -> list[StateWatch]:
        """Those that have changed, which leave the list. The glance is then out of date."""
        kept: list[StateWatch] = []
        changed: list[StateWatch] = []
        for watch in self._unchanged:
            if not watch.changed():
                kept.append(watch)
            elif isinstance(watch, ClassNames):
                kept.append(_as_now(watch))
                changed += watch.newcomers()
            else:
                changed.append(watch)
        self._unchanged = kept
        return changed

    def _claim_changes(self) -> None:
        changed: list[StateWatch] = []
        if self.glance.sees_change():
            changed = self._take_changed()
            self.glance = _glance_at(self._unchanged)
        stuck = [each for each in changed if not _is_reversible(each)]
        for watch in (each for each in changed if each not in stuck):
            self._callers.append(watch)
            self.changed.update(dict.fromkeys(watch.culprits()))
        self.has_changes = bool(self._callers)
        for watch in stuck:
            raise irreversible(watch.label)
        self._check_caches()

    def _check_caches(self) -> None:
        """`exp.run()` repeats a trial that drew from an unseeded generator, but we cannot."""
        for label, function in self.survey.caches:
            for name, generator in cached_generators(label, function).items():
                if id(generator) not in self.survey.seen:
                    raise ModelError(
                        f"a live trial made a random generator in {name}, where no seed reaches "
                        "it; call that function before start(), or use cimba.random.stream()"
                    )
