"""The manual's examples run and print what it shows, and its links work."""

import ast
import re
import subprocess
import sys

import pytest
import yaml
from harness import ROOT, TUTORIAL

sys.path.append(str(ROOT / "docs/tools"))
import examples

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
WRITTEN = [page for page in PAGES if page.name != "api.md"]  # test_reference.py has that one


def read(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def block_of(text, language):
    """The first fenced block in that language."""
    return re.search(rf"(?ms)^```{language}\n(.*?)^```$", text)[1]


@pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, capsys):
    text = read(page)
    ran = examples.run(text, page.stem)
    assert len(ran) == len(re.findall(r"(?m)^ *```py(?!thon no-run$)", text))
    for example in ran:
        if not example.is_shown_right():
            hint = f"line {example.line}; `python docs/tools/examples.py {page}` updates the page"
            assert example.shown == examples.tidy(example.printed), hint
    # run() prints a failed trial and goes on, which only a page about failures may rely on.
    if not re.search(r"\.(errors|failures)\b", examples.script_of(ran)):
        assert "trials failed" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("took 3 s\nmean 1.5", True),
        ("took ... s\nmean 1.5", True),
        ("...\nmean 1.5", True),
        ("took ... s\nmean 1.6", False),
        ("took 3 s\nmean 1.", False),
        ("mean 1.5", False),
        ("", False),
    ],
)
def test_only_an_ellipsis_hides_a_difference(shown, is_right):
    page = (
        '```python\nprint("first")\n```\n\n'
        f'```python\nprint("took 3 s\\nmean 1.5")\n```\n\n```text\n{shown}\n```\n'
    )
    assert [each.is_shown_right() for each in examples.run(page, "page")] == [True, is_right]


def test_flow_page_shows_the_blueprint_and_what_it_prints():
    text, blueprint = read("flow.md"), TUTORIAL / "interruptions.yaml"
    assert yaml.safe_load(block_of(text, "yaml")) == yaml.safe_load(blueprint.read_bytes())
    command = [sys.executable, "-m", "cimba", "run", blueprint]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert block_of(text, "text") == examples.tidy(printed)


def test_study_page_shows_its_script_and_its_data():
    def statements(code):
        return [ast.dump(statement) for statement in ast.parse(code).body]

    text = read("study.md")
    _docstring, *script = statements((TUTORIAL / "study.py").read_text(encoding="utf-8"))
    assert statements(examples.script_of(examples.examples_of(text))) == script
    assert (TUTORIAL / "visits.csv").read_text(encoding="utf-8").startswith(block_of(text, "csv"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8").lower())
    return [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.is_file()
        assert not anchor or anchor in anchors_of(target)
