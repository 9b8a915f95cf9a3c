"""Random times, from a stream for each name."""

import logging
import secrets
import zlib
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from cimba.flow._config import DistributionConfig
from cimba.flow._families import draws_of
from cimba.flow._registry import LiveConfig
from cimba.flow._scalars import as_whole

_BLOCK = 256  # a call into NumPy costs as much as a third of a task


class _Stream:
    """Draws ahead in blocks, and yet gives what single draws would, whatever changes."""

    def __init__(self, generator: Generator, live: LiveConfig) -> None:
        self._generator = generator
        self._live = live
        self._draws = draws_of(live.config)
        self._state = generator.bit_generator.state  # before the block
        self._ahead: list[float] = []  # the next is last
        live.watchers.append(self._take_back)

    def draw(self) -> float:
        if not self._ahead:
            self._state = self._generator.bit_generator.state
            self._ahead = self._draws(self._generator, _BLOCK)[::-1].tolist()
        return self._ahead.pop()

    def _take_back(self) -> None:
        if self._ahead:
            self._generator.bit_generator.state = self._state
            self._draws(self._generator, _BLOCK - len(self._ahead))
            self._ahead = []
        self._draws = draws_of(self._live.config)


class Sampler:
    """Draws times. What a stream gives depends only on the seed and on the stream's name.

    Without a `seed` it draws one, which it keeps as its `seed`.
    """

    def __init__(self, *, seed: int | None = None) -> None:
        self.seed = secrets.randbits(32) if seed is None else as_whole(seed)
        if seed is None:
            logging.getLogger("cimba.flow").info("Drew the random seed %d", self.seed)
        self._generators: dict[str, Generator] = {}
        self._streams: dict[LiveConfig, _Stream] = {}
        self._owners: dict[str, LiveConfig] = {}
        self._names: dict[int, str] = {}  # the first with each checksum

    def generator(self, name: str) -> Generator:
        """Return the NumPy generator of a stream of your own, which is the same for one `name`."""
        if name not in self._generators:
            self._generators[name] = self._new_generator(name)
        return self._generators[name]

    def sample(self, config: LiveConfig | DistributionConfig) -> float:
        """Draw one time from what `env.registry.get_config` gives, or from a DistributionConfig.

        The first has a stream of its own, and all of the second kind share the stream "default".
        """
        if isinstance(config, DistributionConfig):
            return float(draws_of(config)(self.generator("default"), 1)[0])
        return self.source(config)()

    def source(self, live: LiveConfig) -> Callable[[], float]:
        """Return a function of no arguments that does `sample(live)`, for a registry's config."""
        if not isinstance(live, LiveConfig) or live not in self._streams:
            if not isinstance(getattr(live, "config", None), DistributionConfig):
                raise TypeError(f"expected a distribution, not {live!r:.80}")
            if self._owners.setdefault(live.stream, live) is not live:
                raise ValueError(f"two models have a {live.stream}; give each its own Sampler")
            self._streams[live] = _Stream(self._new_generator(live.stream), live)
        return self._streams[live].draw

    def _new_generator(self, name: str) -> Generator:
        key = [zlib.crc32(name.encode())]
        if self._names.setdefault(key[0], name) != name:  # or the two would draw the same
            key += name.encode()
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
