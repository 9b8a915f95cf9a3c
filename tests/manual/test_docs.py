"""The manual's examples run, its links lead somewhere, and its API page is complete."""

import re
import runpy

import pytest
from harness import ROOT

import cimba
from cimba import random, sim

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^( *)```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
API = (ROOT / "docs/api.md").read_text(encoding="utf-8")
CLASSES = [
    name
    for name in sim.__all__
    if isinstance(getattr(sim, name), type)
    and not issubclass(getattr(sim, name), Exception | sim.Trace)
]


def script_of(text):
    """The page's examples as one script, each on the lines that it has in the page."""
    script = ""
    for match in EXAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, match.start(2)) - script.count("\n"))
        script += re.sub(f"(?m)^{match[1]}", "", match[2])
    return script


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    text = page.read_text(encoding="utf-8")
    assert len(EXAMPLE.findall(text)) == len(re.findall(r"(?m)^ *```py", text))
    script = tmp_path / f"{page.stem}_examples.py"
    script.write_text(script_of(text), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    # run() prints a failed trial and goes on, which only a page about failures may rely on.
    if not re.search(r"\.(errors|failures)\b", script_of(text)):
        assert "trials failed" not in capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = (page.parent / file if file else page).read_text(encoding="utf-8")
        headings = re.findall(r"(?m)^#+ (.*)", target.lower())
        anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors


def names_in(text):
    """The names that start a code span, or follow a dot in one: not those of arguments."""
    spans = " ".join(f"`{span}" for span in re.findall(r"`([^`\n]+)`", text))
    return set(re.findall(r"(?:`@?(?:yield |= )?|\.)(\w+)", spans))


@pytest.mark.parametrize("module", [cimba, sim, random], ids=lambda module: module.__name__)
def test_api_page_has_every_public_name(module):
    assert set(module.__all__) - {"sim", "random"} - names_in(API) == set()


@pytest.mark.parametrize("name", CLASSES)
def test_api_page_has_every_member_in_the_section_of_its_class(name):
    cls = getattr(sim, name)
    titles = [name, "Every entity"] if name == "Condition" or hasattr(cls, "report") else [name]
    sections = [
        section
        for section in re.split(r"(?m)^#+ ", API)
        if any(re.search(rf"\b{title}\b", section.partition("\n")[0]) for title in titles)
        or f"`{name}`" in section
    ]
    members = {*dir(cls), *getattr(cls, "__dataclass_fields__", ())}
    public = {member for member in members if not member.startswith("_")}
    assert public - names_in("\n".join(sections)) == set()
