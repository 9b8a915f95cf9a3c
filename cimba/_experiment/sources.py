"""The source of code that came by pickle. Its file may have changed, or be on another machine."""

import linecache
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

_kept: dict[str, dict[str, None]] = defaultdict(dict)  # the texts, by file name


def keep_sources(texts: Mapping[str, str]) -> None:
    for filename, text in texts.items():
        _kept[filename][text] = None
        if text and not linecache.getlines(filename):  # a notebook's cell, say
            linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename


def sources_of(filename: str, namespace: dict[str, Any]) -> Iterator[str]:
    """Each text that code from that file may have been compiled from."""
    yield "".join(linecache.getlines(filename, namespace))
    yield from _kept.get(filename, ())
    linecache.checkcache(filename)  # the module may have been edited and reloaded
    yield "".join(linecache.getlines(filename, namespace))
