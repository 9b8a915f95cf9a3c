"""The source of code that came by pickle. Its file may have changed, or be on another machine."""

import ast
import linecache
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cimba._engine._mistakes import first_line, parsed

_kept: dict[str, dict[str, None]] = defaultdict(dict)  # the texts, by file name


def excerpt(filename: str, wanted: Collection[int]) -> str:
    """The file, blank but for its imports and the outermost statements with the `wanted` lines.

    The rest of a script, such as a password, is no business of whoever gets a saved study.
    """
    lines = linecache.getlines(filename)
    kept = ["\n"] * len(lines)
    for node in parsed(filename).body:
        span = range(first_line(node), (node.end_lineno or 0) + 1)
        if isinstance(node, ast.Import | ast.ImportFrom) or any(each in span for each in wanted):
            kept[span.start - 1 : span.stop - 1] = lines[span.start - 1 : span.stop - 1]
    return "".join(kept)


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
