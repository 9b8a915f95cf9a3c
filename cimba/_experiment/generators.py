"""Lends the process's random generators to trials, and gives them back as they were."""

import os
import random
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from cimba.random import _main_stream, _restore_streams, _save_streams, _seed_twister, fmix64

# The objects behind the functions of `random` and `numpy.random`.
GLOBAL_GENERATORS = (vars(random)["_inst"], vars(np.random.mtrand)["_rand"])
GENERATOR_TYPES = (
    random.Random,
    np.random.Generator,
    np.random.BitGenerator,
    np.random.RandomState,
)


class _Turns:
    """Trials share the process's random generators and scheduler, so threads take turns."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.holder: int | None = None


_turns = _Turns()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_turns.reset)


def in_trial() -> bool:
    return _turns.holder == threading.get_ident()


@contextmanager
def borrowed_generators(others: Iterable[Any] = ()) -> Iterator[None]:
    with _turns.lock:
        holder, _turns.holder = _turns.holder, threading.get_ident()
        ours, standard = _save_streams(), random.getstate()
        numpy_bits, numpy_state = get_bit_generator(), np.random.get_state(legacy=False)
        states = [(each, each.__getstate__()) for each in map(_source_of, others)]
        try:
            yield
        finally:
            for each, state in states:
                each.__setstate__(state)
            _restore_streams(ours)
            random.setstate(standard)
            set_bit_generator(numpy_bits)
            np.random.set_state(numpy_state)
            _turns.holder = holder


def _source_of(generator: Any) -> Any:
    return getattr(generator, "bit_generator", generator)


_twister = np.random.MT19937(0)


def seed_generators(seed: int) -> None:
    _main_stream().seed(seed)
    random.seed(fmix64(seed, 1))
    _seed_twister(_twister, fmix64(seed, 2))
    set_bit_generator(_twister)  # which also drops a cached normal draw


def reseed(generators: Iterable[Any], seed: int) -> None:
    """Give each of a trial's own generators a different stream, which its seed decides."""
    for number, generator in enumerate(generators):
        own_seed = fmix64(fmix64(seed, 3), number)
        if isinstance(generator, random.Random):
            generator.seed(own_seed)
        elif isinstance(generator, np.random.RandomState):
            if isinstance(bits := generator._bit_generator, np.random.MT19937):
                generator.seed(divmod(own_seed, 2**32))
            else:  # seed() refuses any other
                np.random.RandomState.__init__(generator, type(bits)(own_seed))
        else:  # setting its state would leave the seed that its spawn() uses
            bits = _source_of(generator)
            type(bits).__init__(bits, own_seed)


def seed_by_name(generators: Mapping[str, Any], seed: int) -> None:
    for name, generator in generators.items():
        reseed([generator], seed ^ int.from_bytes(blake2b(name.encode(), digest_size=8).digest()))


def global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]
