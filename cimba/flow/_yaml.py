"""A YAML file as dicts, lists and text, with the line of every value.

Only the parser's events are used, so no tag can construct an object, and an alias is counted at
its expanded size without being expanded.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import yaml

from cimba.flow._mistakes import BlueprintError, KeyPath
from cimba.flow._scalars import UnevenList, Unquoted

MOST_BYTES = 1_000_000
MOST_LEVELS = 32
MOST_VALUES = 100_000  # these two, with aliases expanded
MOST_CHARACTERS = 10_000_000
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass
class _Node:
    value: Any
    line: int
    children: dict[str | int, tuple[int, "_Node"]] = field(default_factory=dict)  # with key lines
    levels: int = 0
    values: int = 1
    characters: int = 0


class YamlFile:
    """`content` is what the file holds."""

    def __init__(self, file: str | os.PathLike[str]) -> None:
        self.name = os.fspath(file)
        with open(file, "rb") as stream:
            data = stream.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise BlueprintError(f"{self.name}: the file is larger than {MOST_BYTES:,} bytes")
        try:
            self._root = _Composer(self.name, yaml.parse(data, yaml.SafeLoader)).document()
        except yaml.MarkedYAMLError as error:
            raise BlueprintError(f"{self.name}:{_syntax_problem(error, data)}") from None
        except yaml.reader.ReaderError as error:
            raise BlueprintError(f"{self.name}:{_text_problem(error, data)}") from None
        if self._root.value is None:
            raise BlueprintError(f"{self.name}:1: the file is empty")
        self.content = self._root.value

    def locate(self, path: KeyPath) -> str:
        """The file and line of the last key on `path` that exists."""
        line, node = self._root.line, self._root
        for key in path:
            if key not in node.children:
                break
            line, node = node.children[key]
        return f"{self.name}:{line}"


def _syntax_problem(error: yaml.MarkedYAMLError, data: bytes) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in str(error.problem):
        return f"{line}: a tab is not allowed here; use spaces"
    for number, text in list(enumerate(data.splitlines(), 1))[max(line - 2, 0) : line]:
        if re.search(r"(^ *|[:,-])\xa0", text.decode(errors="replace")):
            return f"{number}: a no-break space (U+00A0) is not allowed here; use a plain one"
    if error.context_mark and error.context_mark.line + 1 != line:
        return f"{line}: {error.problem}, {error.context} from line {error.context_mark.line + 1}"
    return f"{line}: {error.problem}"


def _text_problem(error: yaml.reader.ReaderError, data: bytes) -> str:
    if error.encoding == "unicode":  # its position is then in characters
        line = data.decode(errors="replace").count("\n", 0, error.position) + 1
        return f"{line}: the character U+{error.character:04X} is not allowed; is this UTF-8 text?"
    line = data.count(b"\n", 0, error.position) + 1
    return f"{line}: this is not UTF-8 text; save the file as UTF-8"


def _is_unevenly_spaced(items: list[Any]) -> bool:
    """Whether, within lines, a space follows some of a list's commas and not others."""
    gaps = [(before.end_mark, after.start_mark) for before, after in pairwise(items)]
    return len({end.column - start.column > 1 for start, end in gaps if start.line == end.line}) > 1


class _Composer:
    def __init__(self, name: str, events: Iterator[Any]) -> None:
        self._name = name
        self._events = events
        self._anchors: dict[str, _Node] = {}
        self._line = 1

    def document(self) -> _Node:
        root = _Node(None, 1)
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(self._next(), 0)
                if root.value is not None and node.value is not None:
                    raise self._refusal("a second document starts here", node.line)
                root = root if node.value is None else node
        return root

    def _refusal(self, cause: str, line: int | None = None) -> BlueprintError:
        return BlueprintError(f"{self._name}:{line or self._line}: {cause}")

    def _next(self) -> Any:
        try:
            event = next(self._events)
        except (ValueError, OverflowError):  # from chr(), which the scanner calls unchecked
            raise self._refusal("an escape here or just below is not a character") from None
        self._line = event.start_mark.line + 1
        return event

    def _node(self, event: Any, level: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(f"*{event.anchor} is not after the end of a &{event.anchor}")
            node = self._anchors[event.anchor]
            self._limit_levels(level + node.levels)
            return node
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._refusal(f"tags such as {event.tag!r:.60} are not supported here")
        self._limit_levels(level)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(level)
        else:
            node = self._mapping(level, event.flow_style)
        if event.anchor is not None:
            self._anchors[event.anchor] = node
        return node

    def _limit_levels(self, level: int) -> None:
        if level > MOST_LEVELS:
            raise self._refusal(f"values are nested more than {MOST_LEVELS} deep")

    def _scalar(self, event: Any) -> _Node:
        try:  # JSON writers escape a character beyond U+FFFF as two halves
            text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._refusal("an escape here is not a character") from None
        value: str | None = unicodedata.normalize("NFC", text)
        if event.style is None and event.tag is None:
            value = None if value in _NULLS else Unquoted(value)
        return _Node(value, self._line, characters=len(text))

    def _count(self, parent: _Node, child: _Node) -> None:
        parent.levels = max(parent.levels, child.levels + 1)
        parent.values += child.values
        parent.characters += child.characters
        if parent.values > MOST_VALUES or parent.characters > MOST_CHARACTERS:
            raise self._refusal(
                f"with its aliases expanded, the file has more than {MOST_VALUES:,} values "
                f"or {MOST_CHARACTERS:,} characters"
            )

    def _sequence(self, level: int) -> _Node:
        node, events = _Node([], self._line), []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            node.children[len(node.value)] = self._line, (item := self._node(event, level + 1))
            node.value.append(item.value)
            self._count(node, item)
            events.append(event)
        if _is_unevenly_spaced(events):
            node.value = UnevenList(node.value)
        return node

    def _mapping(self, level: int, in_braces: bool) -> _Node:
        node = _Node({}, self._line)
        while not isinstance(key_event := self._next(), yaml.MappingEndEvent):
            line, key = self._line, self._node(key_event, level + 1)
            if not isinstance(key.value, str):
                raise self._refusal("a key must be a name; quote it if it is null", line)
            if key.value in node.children:
                first = node.children[key.value][0]
                raise self._refusal(f"the key {key.value!r:.60} is already on line {first}", line)
            item = self._node(event := self._next(), level + 1)
            if in_braces and item.value is None and getattr(event, "value", None) == "":
                raise self._refusal(
                    f"{key.value!r:.60} has no value: within {{ }} a comma ends a value, so write "
                    "0.5 for 0,5, quote text that has a comma, and put a space after each colon",
                    line,
                )
            node.children[key.value] = line, item
            node.characters += key.characters
            self._count(node, item)
        node.children = self._merged(node.children)
        node.value = {str(key): item.value for key, (_, item) in node.children.items()}
        return node

    def _merged(
        self, own: dict[str | int, tuple[int, _Node]]
    ) -> dict[str | int, tuple[int, _Node]]:
        if not any(isinstance(key, Unquoted) and key == "<<" for key in own):
            return own
        line, merge = own.pop("<<")
        listed = isinstance(merge.value, list)
        inherited: dict[str | int, tuple[int, _Node]] = {}
        for source in [item for _, item in merge.children.values()] if listed else [merge]:
            if not isinstance(source.value, dict):
                raise self._refusal("<< takes a mapping or a list of mappings", line)
            inherited = source.children | inherited
        return inherited | own
