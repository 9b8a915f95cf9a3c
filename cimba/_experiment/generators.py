"""Lends the process's random generators to trials, and gives them back as they were."""

import _random
import os
import pickle
import random
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from cimba._experiment._positions import (
    OtherStreams,
    restore_streams,
    save_streams,
    seed_twister,
    take_spare_normal,
)
from cimba._experiment._switching import Attribute, Contents, Exchange, ExchangeByCall, Turns
from cimba.random import _main_stream, fmix64

# The objects behind the functions of `random` and `numpy.random`.
GLOBAL_GENERATORS = (vars(random)["_inst"], vars(np.random.mtrand)["_rand"])
GENERATOR_TYPES = (
    random.Random,
    np.random.Generator,
    np.random.BitGenerator,
    np.random.RandomState,
    np.random.SeedSequence,
)


turns = Turns()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=turns.reset)


def in_trial() -> bool:
    return turns.holder == threading.get_ident()


@contextmanager
def turn() -> Iterator[None]:
    """The sole use of the scheduler, and of the outside state without any live trial's changes."""
    with turns.lock:
        turns.vacate()
        holder, turns.holder = turns.holder, threading.get_ident()
        try:
            yield
        finally:
            turns.holder = holder


@contextmanager
def borrowed_generators(others: Collection[Any] = ()) -> Iterator[None]:
    with turn():
        ours, standard = save_streams(), random.getstate()
        numpy_bits = get_bit_generator()
        numpy_state = _numpy_state_to_restore(numpy_bits)
        undoings = [_undoing(each) for each in _sources(others)] if others else []
        try:
            yield
        finally:
            for undo in undoings:
                undo()
            restore_streams(ours)
            random.setstate(standard)
            set_bit_generator(numpy_bits)
            if numpy_state is not None:
                np.random.set_state(numpy_state)


def _numpy_state_to_restore(bits: Any) -> Any:
    """Trials draw from other bits, so as a rule only a spare normal would be lost."""
    if type(bits) is not np.random.MT19937 or bits is _twister:
        return np.random.get_state(legacy=False)
    if (spare := take_spare_normal(bits, np.random.standard_normal)) is None:
        return None
    return {**bits.state, "has_gauss": 1, "gauss": spare}


def _sources(generators: Iterable[Any]) -> list[Any]:
    """What holds the state of each, once. The global ones, and the system's, are left out."""
    sources = {id(x): x for x in (getattr(each, "bit_generator", each) for each in generators)}
    owned = [getattr(each, "_bit_generator", None) for each in sources.values()]
    owned += [getattr(each, "seed_seq", None) for each in [*sources.values(), *owned]]
    for each in (*owned, *GLOBAL_GENERATORS, _twister):
        sources.pop(id(each), None)
    return [each for each in sources.values() if not isinstance(each, random.SystemRandom)]


def _undoing(source: Any) -> Callable[[], object]:
    if isinstance(source, np.random.SeedSequence):
        return partial(np.random.SeedSequence.__init__, source, **source.state)
    if isinstance(source, np.random.RandomState):
        bits, state = source._bit_generator, source.get_state(legacy=False)
        return partial(_reset_legacy, source, bits, state)
    return partial(source.__setstate__, source.__getstate__())


def _reset_legacy(source: np.random.RandomState, bits: Any, state: Any) -> None:
    np.random.RandomState.__init__(source, bits)
    source.set_state(state)


_twister = np.random.MT19937(0)


def seed_generators(seed: int, twister: np.random.MT19937 = _twister) -> None:
    _main_stream().seed(seed)
    random.seed(fmix64(seed, 1))
    seed_twister(twister, fmix64(seed, 2))
    set_bit_generator(twister)  # which also drops a cached normal draw


class SpareGenerators:
    """A live trial's own state for the global generators, and for `others`. Slow to make."""

    def __init__(self, others: Iterable[Any]):
        self.twister = np.random.MT19937(0)
        standard, legacy = GLOBAL_GENERATORS
        self._exchanges = [
            *_standard_exchanges(standard),
            Contents(legacy, np.random.RandomState(self.twister), np.random.RandomState, True),
        ]
        for source in _sources(others):
            is_standard = type(source) is random.Random
            self._exchanges += _standard_exchanges(source) if is_standard else [_exchange(source)]

    def exchanges(self) -> list[Exchange]:
        """For one trial, which seeds the generators once these are in force."""
        return [ExchangeByCall(OtherStreams().swap), *self._exchanges]


def _standard_exchanges(source: random.Random) -> list[Exchange]:
    twin = _random.Random(0)
    return [Contents(source, twin, _random.Random, False), Attribute(source, "gauss_next", None)]


def _exchange(source: Any) -> Exchange:
    put_other = _undoing(source)

    def swap() -> None:
        nonlocal put_other
        put, put_other = put_other, _undoing(source)
        put()

    return ExchangeByCall(swap)


def reseed(generators: Iterable[Any], seed: int) -> None:
    """Give each generator a different stream, which the seed and its position decide."""
    for number, source in enumerate(_sources(generators)):
        own_seed = fmix64(fmix64(seed, 3), number)
        if isinstance(source, random.Random):
            source.seed(own_seed)
        elif isinstance(source, np.random.RandomState):
            if isinstance(bits := source._bit_generator, np.random.MT19937):
                source.seed(divmod(own_seed, 2**32))
            else:  # seed() refuses any other
                np.random.RandomState.__init__(source, type(bits)(own_seed))
        else:  # setting its state would leave the seed that its spawn() uses
            type(source).__init__(source, own_seed)


def global_draws() -> object:
    """Something that changes with each draw from a global generator."""
    return _main_state(), random.getstate(), pickle.dumps(np.random.get_state(legacy=False))


def next_draws() -> object:
    """Likewise and much sooner, for generators whose state is no longer needed: it draws."""
    return _main_state(), random.random(), np.random.random()


def _main_state() -> object:
    _, _, state, _, spare, _, spare_normals = save_streams()[0]
    return state["state"]["state"].tobytes(), spare, spare_normals


def global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]
