"""Starts every trial from the outside state as it was at `run()`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from itertools import chain
from operator import is_
from typing import Any

from cimba._engine._errors import ModelError
from cimba._experiment.caches import cached_generators
from cimba._experiment.generators import borrowed_generators, reseed, seed_generators
from cimba._experiment.objects import ABSENT
from cimba._experiment.survey import Survey
from cimba._experiment.watches import BoundedCache, Entries, StateWatch

# What is looked at after every trial, in the units of `StateWatch.cost`: about 30 microseconds.
_ALWAYS_AFFORDABLE = 2000
_BOUNDARY = (ABSENT,)


class Outside:
    """The outside state in this process, and how it was when this was made.

    Large data is `heavy`: the runner looks at it only now and then, until it is seen to change.
    """

    def __init__(self, roots: Iterable[Any], packages: frozenset[str]):
        self.survey = Survey(roots, packages)
        self.changed: dict[str, None] = {}  # the variables that trials have changed
        self.heavy: list[StateWatch] = []
        self._light: list[StateWatch] = []
        self._holders: dict[StateWatch, list[tuple[StateWatch, int]]] = {}
        self._adopted: list[Any] = []  # cached functions
        self._codes = [function.__code__ for function in self.survey.functions]
        total = 0
        for watch in sorted(self.survey.watches, key=lambda each: each.cost):
            total += watch.cost
            (self._light if total <= _ALWAYS_AFFORDABLE else self.heavy).append(watch)
        self._gather()

    def _gather(self) -> None:
        """So that most of the light watches can be looked at in one pass."""
        views = [watch.views() for watch in self._light]
        self._views = [each for own in views if own for each in (*own, _BOUNDARY)]
        self._viewed = list(chain.from_iterable(self._views))
        self._unviewed = [watch for watch, own in zip(self._light, views, strict=True) if not own]

    def _light_may_have_changed(self) -> bool:
        now = list(chain.from_iterable(self._views))
        if len(now) != len(self._viewed) or not all(map(is_, now, self._viewed)):
            return True
        for watch in self._unviewed:  # noqa: SIM110
            if watch.changed():
                return True
        return False

    def is_unchanged(self) -> bool:
        codes = [function.__code__ for function in self.survey.functions]  # a notebook reloads so
        if codes != self._codes or self._light_may_have_changed():
            return False
        return not any(watch.changed() for watch in self.heavy)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """The generators are the trials', and are given back as they were."""
        with borrowed_generators([x for group in self.survey.generators.values() for x in group]):
            yield

    def seed(self, seed: int) -> None:
        seed_generators(seed)
        if self.survey.generators:
            self.seed_own(seed)

    def seed_own(self, seed: int) -> None:
        """The generators that are part of it."""
        for label, generators in self.survey.generators.items():
            reseed(generators, seed ^ _tag(label))

    def restore(self) -> None:
        """Undo what a trial has done to all but the heavy data."""
        if self._light_may_have_changed():
            self._undo([each for each in self._light if each.changed()])
            self._viewed = list(chain.from_iterable(self._views))

    def restore_heavy(self) -> None:
        """Likewise for the heavy data, of which what has changed is heavy no more."""
        changed = [watch for watch in self.heavy if watch.changed()]
        if changed:
            self.heavy = list({*self.heavy}.difference(changed))
            self._light += changed
            self._undo(changed)
            self._gather()

    def restore_unremarked(self) -> None:
        """Undo all changes, whoever made them."""
        remarked = dict(self.changed)
        self.restore()
        self.restore_heavy()
        self.changed = remarked

    def adopt_generators(self) -> bool:
        """Count the generators that a trial has left in functions' caches as there all along.

        Returns whether there were any. That trial drew from them unseeded, so it must run again.
        """
        count = len(self._adopted)
        for label, function in self.survey.caches:
            for name, generator in cached_generators(label, function).items():
                if id(generator) not in self.survey.seen:
                    self.survey.seen[id(generator)] = generator
                    self.survey.generators[name] = [generator]
                    self._adopted.append(function)
                    self._keep_in_cache(label, generator)
        return len(self._adopted) > count

    def _keep_in_cache(self, label: str, generator: Any) -> None:
        for watch in self.survey.watches:
            if watch.label == label and type(watch) is BoundedCache:
                watch.read()
            elif watch.label == label and type(watch) is Entries:
                kept = watch.entries() | {k: x for k, x in watch.target.items() if x is generator}
                watch.saved = [*kept, *kept.values()]

    def release_generators(self) -> None:
        """At the end of a run, take the adopted generators out of their caches."""
        for function in self._adopted:
            function.cache_clear()

    def _undo(self, changed: list[StateWatch]) -> None:
        for watch in changed:
            self.changed.update(dict.fromkeys(watch.culprits()))
        stuck = [watch.label for watch in changed if not self._put_back(watch)]
        for label in stuck:
            raise irreversible(label)

    def _put_back(self, watch: StateWatch) -> bool:
        old, new = watch.target, watch.restore()
        if new is None or new is ABSENT:
            return new is None
        if watch not in self._holders:
            places = ((each, enumerate(each.saved)) for each in self.survey.watches)
            self._holders[watch] = [(each, i) for each, held in places for i, x in held if x is old]
        for holder, index in self._holders[watch]:
            holder.saved[index] = new
            holder.restore()
        return bool(self._holders[watch])


def irreversible(label: str) -> ModelError:
    return ModelError(
        f"a trial advanced {label}, which cannot be put back for the next trial; make it "
        "inside the trial, as in the model's __init__"
    )


def _tag(label: str) -> int:
    return int.from_bytes(blake2b(label.encode(), digest_size=8).digest())
