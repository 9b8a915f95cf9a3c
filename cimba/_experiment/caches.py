"""Looks into the caches of `functools.cache` and `lru_cache`."""

import gc
from functools import cache
from typing import Any

from cimba._experiment.generators import GENERATOR_TYPES

CACHED_FUNCTION = type(cache(len))


def cache_entries(function: Any) -> dict[Any, Any]:
    """The dict in which a function with an unbounded cache keeps its results."""
    own = vars(function)
    entries: dict[Any, Any] = next(
        each for each in gc.get_referents(function) if type(each) is dict and each is not own
    )
    return entries


def cached_items(function: Any) -> list[tuple[Any, Any]]:
    entries = cache_entries(function)
    if function.cache_parameters()["maxsize"] is None:
        return list(entries.items())
    # It shows the garbage collector each entry's key, result and type, before anything else.
    held = gc.get_referents(function)
    first = next((i for i, each in enumerate(held) if any(each is key for key in entries)), 0)
    return list(zip(held[first::3], held[first + 1 :: 3], strict=False))[: len(entries)]


def cached_generators(label: str, function: Any) -> dict[str, Any]:
    """The results that are random generators, by labels that are the same in any process."""
    items = cached_items(function)
    return {f"{label} at {key!r}": x for key, x in items if isinstance(x, GENERATOR_TYPES)}
