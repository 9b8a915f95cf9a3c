"""Random times, from a stream for each name."""

import logging
import math
import secrets
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from cimba.flow._config import DistributionConfig
from cimba.flow._registry import LiveConfig
from cimba.flow._scalars import as_whole

SHORTEST_TIME = 1e-5
_BLOCK = 256  # a call into NumPy costs as much as a third of a task


def _lognormal(generator: Generator, mean: float, std: float, size: int) -> Any:
    if std == 0:
        return np.full(size, mean)
    mu = math.log(mean**2 / math.sqrt(std**2 + mean**2))
    return generator.lognormal(mu, math.sqrt(math.log(1 + std**2 / mean**2)), size)


_FAMILIES: dict[str, Callable[[Generator, Any, int], Any]] = {
    "constant": lambda g, c, size: np.full(size, c.value),
    "exponential": lambda g, c, size: g.exponential(1 / c.rate, size),
    "uniform": lambda g, c, size: g.uniform(c.low, c.high, size),
    "triangular": lambda g, c, size: g.triangular(c.low, c.mode, c.high, size),
    "normal": lambda g, c, size: g.normal(c.mean, c.std or 0.0, size),
    "lognormal": lambda g, c, size: _lognormal(g, c.mean, c.std or 0.0, size),
    "gamma": lambda g, c, size: g.gamma(c.shape, c.scale, size),
    "weibull": lambda g, c, size: g.weibull(c.shape, size) * c.scale,
}


def _times(generator: Generator, config: DistributionConfig, size: int) -> list[float]:
    with np.errstate(over="ignore"):
        times = _FAMILIES[config.dist](generator, config, size)
    return list(np.maximum(times, SHORTEST_TIME).tolist())


class _Stream:
    """Draws ahead in blocks, and yet gives what single draws would, whatever changes."""

    def __init__(self, generator: Generator, live: LiveConfig) -> None:
        self._generator = generator
        self._live = live
        self._config = live.config
        self._state = generator.bit_generator.state  # before the block
        self._ahead: list[float] = []  # the next is last
        live.watchers.append(self._take_back)

    def draw(self) -> float:
        if not self._ahead:
            self._config, self._state = self._live.config, self._generator.bit_generator.state
            self._ahead = _times(self._generator, self._config, _BLOCK)[::-1]
        return self._ahead.pop()

    def _take_back(self) -> None:
        if self._ahead:
            self._generator.bit_generator.state = self._state
            _times(self._generator, self._config, _BLOCK - len(self._ahead))
            self._ahead = []


class Sampler:
    """Draws times. What a stream gives depends only on the seed and on the stream's name."""

    def __init__(self, *, seed: int | None = None) -> None:
        self.seed = secrets.randbits(32) if seed is None else as_whole(seed)
        if seed is None:
            logging.getLogger("cimba.flow").info("Drew the random seed %d", self.seed)
        self._generators: dict[str, Generator] = {}
        self._streams: dict[LiveConfig, _Stream] = {}
        self._owners: dict[str, LiveConfig] = {}
        self._names: dict[int, str] = {}  # the first with each checksum

    def generator(self, name: str) -> Generator:
        """The NumPy generator of a stream of your own."""
        if name not in self._generators:
            self._generators[name] = self._new_generator(name)
        return self._generators[name]

    def sample(self, config: LiveConfig | DistributionConfig) -> float:
        """One time. Distributions that are not from a registry share the stream "default"."""
        if isinstance(config, DistributionConfig):
            return _times(self.generator("default"), config, 1)[0]
        return self.source(config)()

    def source(self, live: LiveConfig) -> Callable[[], float]:
        """A function that does `sample(live)`."""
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
