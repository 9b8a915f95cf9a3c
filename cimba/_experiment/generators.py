"""Lends the process's random generators to trials, and gives them back as they were."""

import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from cimba.random import _main_stream, _restore_streams, _save_streams, _seed_twister, fmix64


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
def borrowed_generators() -> Iterator[None]:
    with _turns.lock:
        holder, _turns.holder = _turns.holder, threading.get_ident()
        ours, standard = _save_streams(), random.getstate()
        numpy_bits, numpy_state = get_bit_generator(), np.random.get_state(legacy=False)
        try:
            yield
        finally:
            _restore_streams(ours)
            random.setstate(standard)
            set_bit_generator(numpy_bits)
            np.random.set_state(numpy_state)
            _turns.holder = holder


_twister = np.random.MT19937(0)


def seed_generators(seed: int) -> None:
    _main_stream().seed(seed)
    random.seed(fmix64(seed, 1))
    _seed_twister(_twister, fmix64(seed, 2))
    set_bit_generator(_twister)  # which also drops a cached normal draw
