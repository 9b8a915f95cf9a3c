"""Copies the docstrings of the built package into its stubs, and makes docs/api.md of them.

Run `python docs/tools/reference.py` after changing a public docstring and rebuilding.
"""

import ast
import importlib
import inspect
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from public import (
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


def stub_files() -> dict[Path, str]:
    """The text that each stub with a public name should have."""
    docs: dict[str, dict[tuple[str, ...], str]] = {}
    for entry in all_entries():
        path = (entry.owner.__name__, entry.name) if entry.is_member else (entry.name,)
        for home in (
            constant_homes(entry) if entry.is_data and not entry.is_member else [entry.home]
        ):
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


def with_docstrings(module: str, docs: dict[tuple[str, ...], str]) -> str:
    tree = ast.parse(source_of(module).read_text(encoding="utf-8"))
    lines = source_of(module).read_text(encoding="utf-8").splitlines()
    edits = list(edits_in(tree, (), docs))
    for first, column, last, new in sorted(edits, reverse=True):
        kept = lines[first - 1][:column].rstrip() if first <= len(lines) else ""
        comment = lines[last - 1].partition("...")[2] if column else ""
        lines[first - 1 : last] = [kept + comment] * bool(kept) + new.splitlines()
    return "\n".join(lines) + "\n"


def edits_in(
    scope: ast.AST, path: tuple[str, ...], docs: dict[tuple[str, ...], str]
) -> Iterator[tuple[int, int, int, str]]:
    """Each gives the first line, the column and the last line of some text, and its replacement."""
    indent, opening = "    " * len(path), scope.body[0]
    if doc := docs.get(path):
        if isinstance(opening, ast.Expr):  # a docstring, or `...`
            yield opening.lineno, opening.col_offset, opening.end_lineno, literal(doc, indent)
        else:
            line = min(each.lineno for each in (opening, *getattr(opening, "decorator_list", ())))
            yield line, 0, line - 1, literal(doc, indent)
    for node, following in zip(scope.body, [*scope.body[1:], None], strict=True):
        inner = (*path, name_of(node)) if isinstance(node, Definition) else None
        if isinstance(node, ast.AnnAssign):
            if doc := docs.get(inner):
                last = following.end_lineno if isinstance(following, ast.Expr) else node.end_lineno
                yield node.end_lineno + 1, 0, last, literal(doc, indent)
        elif inner and not any(".setter" in ast.unparse(each) for each in node.decorator_list):
            yield from edits_in(node, inner, docs)


def literal(doc: str, indent: str) -> str:
    text = doc.replace("\\", "\\\\") + "\n" * ("\n" in doc or doc.endswith('"'))
    return textwrap.indent(f'"""{text}"""', indent)


# The page


def page() -> str:
    parts, shown = [OPENING], {}
    for module, entries in public_names().items():
        if module == "cimba":
            continue
        parts += [f"## {module}", own_doc(sys.modules[module])]
        for title, members in sections_of(module, entries).items():
            parts += [f"## {title}"] * bool(title)
            parts += [text for entry in members for text in described(entry, shown)]
        if module == "cimba.sim":
            parts += ["## cimba", own_doc(sys.modules["cimba"])]
            parts += [text for each in public_names()["cimba"] for text in described(each, shown)]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def sections_of(module: str, entries: list[Entry]) -> dict[str, list[Entry]]:
    entries = [entry for entry in entries if not entry.is_data]
    if module != "cimba.sim":
        is_late = inspect.isclass if module == "cimba.random" else lambda _: False
        return {"": sorted(entries, key=lambda each: (not each.is_importable, is_late(each.value)))}
    homes = [(title, home) for title, names in SECTIONS.items() for home in names.split()]
    order = {home: number for number, (_, home) in enumerate(homes)}

    def place(entry: Entry) -> tuple[int, str, int]:
        number = order.get(entry.home.rpartition(".")[2], len(homes))
        is_listed = number < len(homes) and entry.node
        return number, "" if is_listed else entry.name, entry.node.lineno if is_listed else 0

    sections: dict[str, list[Entry]] = {title: [] for title in SECTIONS}
    for entry in sorted(entries, key=place):
        sections[homes[min(place(entry)[0], len(homes) - 1)][0]].append(entry)
    return sections


def described(entry: Entry, shown: dict[tuple[str, str], str]) -> Iterator[str]:
    """`shown` has the heading under which each name and docstring have appeared already."""
    if entry.is_data:
        return
    prefix = entry.owner.__name__.removeprefix("cimba.")
    title = f"{prefix}.{entry.name}" if entry.is_importable else entry.name
    yield from (f"### {title}", call_of(entry), entry.doc)
    shown[entry.name, entry.doc] = entry.owner.__name__
    shared: dict[str, list[str]] = {}
    members = members_of(entry.value) if inspect.isclass(entry.value) else []
    for member in (each for each in members if not each.is_data):
        where = shown.setdefault((member.name, member.doc), title)
        if where == title:
            yield from (f"#### {entry.name}.{member.name}", call_of(member), member.doc)
        else:
            shared.setdefault(where, []).append(f"`{member.name}`")
    if shared:
        yield f"#### Other members of {entry.name}"
    for where, names in shared.items():
        link = f"[{where}](#{where.lower().replace('.', '')})"
        yield textwrap.fill(f"As in {link}: {', '.join(names)}.", 100)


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
