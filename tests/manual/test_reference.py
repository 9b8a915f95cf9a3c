"""Every public name has a docstring, its examples run, and the stubs and the API page have it."""

import ast
import inspect
import pydoc
import re
import sys
from typing import Annotated

import pytest
from harness import ROOT

from cimba import sim

sys.path.append(str(ROOT / "docs/tools"))
import examples
import public
import reference

ENTRIES = public.all_entries()
STALE = "rebuild, and then run `python docs/tools/reference.py`"
WITH_EXAMPLES = {each.doc: each for each in ENTRIES if "```python" in each.doc}
FIELD_TYPES = [name for name in sim.__all__ if type(getattr(sim, name)) is type(sim.Param)]


def title_of(entry):
    return f"{entry.owner.__name__}.{entry.name}"


def test_every_public_name_and_member_has_a_docstring():
    assert [title_of(each) for each in ENTRIES if not each.is_data and not each.doc] == []


def test_every_attribute_and_constant_is_named_in_the_docstring_of_its_owner():
    def is_named(name, owners):
        return any(re.search(rf"`{name}\b", public.own_doc(each)) for each in owners)

    missing = [title_of(x) for x in ENTRIES if x.is_data and not x.is_member and not x.doc]
    for entry in (each for each in ENTRIES if not each.is_member and inspect.isclass(each.value)):
        missing += [
            f"{entry.name}.{member.name}"
            for member in public.members_of(entry.value)
            if member.is_data and not is_named(member.name, entry.value.__mro__)
        ]
    assert missing == []


def test_help_shows_how_to_call_every_function():
    def is_shown(entry):
        try:
            return bool(inspect.signature(entry.value))
        except ValueError:  # a compiled function has a default that Python cannot show
            return reference.call_of(entry) in " ".join(entry.doc.split())

    functions = [each for each in ENTRIES if inspect.isroutine(each.value) and not each.is_data]
    assert {title_of(x): reference.call_of(x) for x in functions if not is_shown(x)} == {}


def test_returned_objects_are_found():
    titles = set(map(title_of, ENTRIES))
    assert {"Report.to_pandas", "Log.journey", "Optimum.plot", "Recording.logs"} <= titles


@pytest.mark.parametrize("entry", WITH_EXAMPLES.values(), ids=title_of)
def test_example_runs_by_itself_and_prints_what_is_shown(entry, capsys):
    for example in examples.run(f"{reference.IMPORTS}\n{entry.doc}\n", "docstring"):
        assert example.is_shown_right(), example.printed
        assert example.shown is not None or not example.printed
    assert "trials failed" not in capsys.readouterr().err


def test_stubs_have_the_docstrings():
    def content(text):
        tree = ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = inspect.cleandoc(node.value).strip()
        return ast.dump(tree)

    stubs = reference.stub_files().items()
    stale = [x.name for x, text in stubs if content(text) != content(x.read_text(encoding="utf-8"))]
    assert stale == [], STALE


def test_api_page_has_the_docstrings():
    is_current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert is_current, STALE


@pytest.mark.parametrize("name", FIELD_TYPES)
def test_help_on_an_annotation_is_its_own(name):
    text = pydoc.plain(pydoc.render_doc(getattr(sim, name)))
    assert f"class {name}" in text and "Annotated" not in text


def test_annotations_declare_fields_however_they_are_written():
    class Spelt(sim.Model):
        plain: sim.Param = 1
        typed: sim.Param[int] = 2
        quoted: "sim.Param[str]" = "a"
        remarked: Annotated[sim.Param, "minutes"] = 4
        total: sim.State = sim.State(5)

    experiment = Spelt().experiment(plain=6, typed=7, quoted="b", remarked=8, duration=1)
    assert experiment.run() == 0
    names = "plain", "typed", "quoted", "remarked", "total"
    assert [experiment[name][0] for name in names] == [6, 7, "b", 8, 5]
