"""Copies the docstrings of the built package into its stubs, and makes docs/api.md of them.

Run `python docs/tools/reference.py` after changing a public docstring and rebuilding.
"""

import ast
import importlib
import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from public import (
    MODULES,
    ROOT,
    Definition,
    Entry,
    all_entries,
    members_of,
    name_of,
    own_doc,
    public_names,
    source_of,
    tree_of,
)

PAGE = ROOT / "docs/api.md"
IMPORTS = """\
```python
import cimba
import cimba.random as random
import cimba.sim as sim
from cimba import bootstrap, flow, inputs, simpy
```
"""
OPENING = f"""\
<!-- docs/tools/reference.py makes this page from the docstrings. Edit those. -->

# API

This page has every public name, with the text that `help()` and your editor show for it. Each
example runs by itself after these imports.

{IMPORTS}"""
# The sections of cimba.sim, each with the modules that define its names. The last takes the rest.
SECTIONS = {
    "Models": "model templates structs callbacks _errors",
    "Fields": "field_types fields traces",
    "Capacities, shifts and arrivals": "setups _timetables",
    "Processes": "_processes dating _core",
    "Events and timers": "_events",
    "Entities": "_pools _rosters _joint _entities _stores _any_store",
    "Statistics": "_stats _levels _status _tables",
    "Logging": "_logging",
    "Experiments and results": "experiment report",
}
MADE_BY_CIMBA = {
    *("cimba.inputs.Distribution", "cimba.inputs.Fit", "cimba.sim.Event", "cimba.sim.Experiment"),
    *("cimba.sim.LiveTrial", "cimba.sim.Unit"),
}


# The stubs

Docs = dict[tuple[str, ...], str]  # by a definition's path in its module, which is () for that


class Edit(NamedTuple):
    """Puts a docstring in place of some lines, which are counted from 0."""

    start: int
    stop: int
    docstring: str
    columns: slice | None = None  # of the body that it replaces, which may follow its `def`

    def applied_to(self, lines: list[str]) -> list[str]:
        heading = lines[self.start][: self.columns.start].rstrip() if self.columns else ""
        if not heading:
            return [self.docstring]
        return [heading + lines[self.start][self.columns.stop :], self.docstring]


def stub_files() -> dict[Path, str]:
    """The text that each stub with a public name should have."""
    docs: dict[str, Docs] = {}
    for entry in all_entries():
        path = (entry.owner.__name__, entry.name) if entry.is_member else (entry.name,)
        for home in homes_of(entry):
            docs.setdefault(home, {(): own_doc(importlib.import_module(home))})[path] = entry.doc
    return {
        source_of(module): with_docstrings(module, found)
        for module, found in docs.items()
        if source_of(module).suffix == ".pyi"
    }


def homes_of(entry: Entry) -> Iterator[str]:
    """A constant does not know its module, so the import of it is looked up."""
    if entry.is_member or not entry.is_data:
        yield entry.home
        return
    for node in tree_of(entry.home).body:
        if isinstance(node, ast.ImportFrom) and entry.name in (each.name for each in node.names):
            yield node.module


def with_docstrings(module: str, docs: Docs) -> str:
    lines = source_of(module).read_text(encoding="utf-8").splitlines()
    for edit in sorted(edits_in(tree_of(module), (), docs), reverse=True):
        lines[edit.start : edit.stop] = edit.applied_to(lines)
    return "\n".join(lines) + "\n"


def edits_in(scope: Any, path: tuple[str, ...], docs: Docs) -> Iterator[Edit]:
    indent, opening = "    " * len(path), scope.body[0]
    if doc := docs.get(path):
        if isinstance(opening, ast.Expr):  # a docstring, or `...`
            columns = slice(opening.col_offset, opening.end_col_offset)
            yield Edit(opening.lineno - 1, opening.end_lineno, literal(doc, indent), columns)
        else:
            line = min(each.lineno for each in (opening, *getattr(opening, "decorator_list", ())))
            yield Edit(line - 1, line - 1, literal(doc, indent))
    for node, following in zip(scope.body, [*scope.body[1:], None], strict=True):
        inner = (*path, name_of(node)) if isinstance(node, Definition) else None
        if isinstance(node, ast.AnnAssign):
            if doc := docs.get(inner):
                last = following if isinstance(following, ast.Expr) else node
                yield Edit(node.end_lineno, last.end_lineno, literal(doc, indent))
        elif inner and not any(".setter" in ast.unparse(each) for each in node.decorator_list):
            yield from edits_in(node, inner, docs)


def literal(doc: str, indent: str) -> str:
    is_short = "\n" not in doc and not doc.endswith('"')
    text = doc.replace("\\", "\\\\") + "\n" * (not is_short)
    return textwrap.indent(f'"""{text}"""', indent)


# The page

Places = dict[tuple[type, str], str]  # the heading that a member is shown under, by class and name


def page() -> str:
    sections = {}
    for module in (*(f"cimba.{name}" for name in MODULES), "cimba"):
        sections[module] = []
        sections |= sections_of(module, public_names()[module])
    shown = own_places([entry for entries in sections.values() for entry in entries])
    parts = [OPENING, "\n".join(f"{'  ' * (x in SECTIONS)}- {link_to(x)}" for x in sections)]
    for title, entries in sections.items():
        parts += [f"## {title}", "" if title in SECTIONS else own_doc(sys.modules[title])]
        parts += [text for entry in entries for text in described(entry, shown)]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def link_to(heading: str) -> str:
    return f"[{heading}](#{re.sub('[.,]', '', heading.lower()).replace(' ', '-')})"


def title_of(entry: Entry) -> str:
    prefix = entry.owner.__name__.removeprefix("cimba.")
    return f"{prefix}.{entry.name}" if entry.is_importable else entry.name


def own_places(entries: list[Entry]) -> Places:
    """A member is shown under its own class, unless its module has it as a function."""
    places: Places = {}
    for entry in entries:
        if hasattr(entry.value, "__self__"):
            places[type(entry.value.__self__), entry.name] = entry.owner.__name__
        for member in members_of(entry.value) if inspect.isclass(entry.value) else ():
            if member.owner is entry.value:
                places.setdefault((member.owner, member.name), title_of(entry))
    return places


def sections_of(module: str, entries: list[Entry]) -> dict[str, list[Entry]]:
    def line_of(entry: Entry) -> int:
        return entry.node.lineno if entry.node else 0

    entries = sorted((x for x in entries if not x.is_data), key=lambda x: (x.home, line_of(x)))
    if module == "cimba.random":
        return {module: sorted(entries, key=lambda each: inspect.isclass(each.value))}
    if module != "cimba.sim":
        return {module: sorted(entries, key=lambda x: (not x.is_importable, x.owner.__name__))}
    rest = {entry.name: entry for entry in entries}
    sections = {
        title: [
            rest.pop(entry.name)
            for home in homes.split()
            for entry in entries
            if entry.home.endswith(f".{home}")
        ]
        for title, homes in SECTIONS.items()
    }
    sections[list(SECTIONS)[-1]] += rest.values()
    return sections


def described(entry: Entry, shown: Places) -> Iterator[str]:
    title = title_of(entry)
    yield from (f"### {title}", heading_call(entry), entry.doc)
    shared: dict[str, list[str]] = {}
    members = members_of(entry.value) if inspect.isclass(entry.value) else []
    for member in (each for each in members if not each.is_data):
        where = shown.setdefault((member.owner, member.name), title)
        if where == title:
            yield from (f"#### {entry.name}.{member.name}", heading_call(member), member.doc)
        else:
            shared.setdefault(where, []).append(f"`{member.name}`")
    if shared:
        yield f"#### Other members of {entry.name}"
    for where, names in shared.items():
        yield textwrap.fill(f"As in {link_to(where)}: {', '.join(names)}.", 100)


def call_of(entry: Entry) -> str:
    """How it is called, without annotations. It is empty if users do not call it."""
    value = entry.value
    if not callable(value):
        return ""
    if inspect.isclass(value) and not entry.is_member:
        arguments = constructor_arguments(entry)
    elif isinstance(entry.node, ast.FunctionDef) and source_of(entry.home).suffix == ".pyi":
        arguments = written_arguments(entry.node)
    else:
        arguments = signature_arguments(value)
    return "" if arguments is None else f"`{entry.name}({arguments})`"


def heading_call(entry: Entry) -> str:
    """A docstring gives the call itself where `help()` cannot."""
    call = call_of(entry)
    return "" if call in " ".join(entry.doc.split()) else call


def constructor_arguments(entry: Entry) -> str | None:
    if entry.is_importable and f"{entry.owner.__name__}.{entry.name}" not in MADE_BY_CIMBA:
        for base in entry.value.__mro__:
            for name in ("__init__", "__new__") if base.__module__.startswith("cimba") else ():
                if isinstance(node := Entry(name, None, base).node, ast.FunctionDef):
                    return written_arguments(node)
    return None


def written_arguments(node: ast.FunctionDef) -> str:
    arguments = ast.parse(ast.unparse(node)).body[0].args
    for each in ast.walk(arguments):
        if isinstance(each, ast.arg):
            each.annotation = None
    return without_self(ast.unparse(arguments).split(", "))


def signature_arguments(function: object) -> str:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return without_self(str(inspect.Signature(bare))[1:-1].split(", "))


def without_self(arguments: list[str]) -> str:
    arguments = [each for each in arguments if not each.startswith("_")]
    while arguments[:1] in (["self"], ["cls"], ["/"]):
        del arguments[0]
    return ", ".join(arguments).removesuffix(", *").replace("'", '"')


def main() -> None:
    stubs = stub_files()
    for path, text in (stubs | {PAGE: page()}).items():
        path.write_text(text, encoding="utf-8", newline="\n")
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", *stubs], check=True)


if __name__ == "__main__":
    main()
