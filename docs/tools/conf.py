"""Sphinx's settings for the manual. The pages are plain Markdown, so the site's extras are here."""

import base64
import re
import sys
from pathlib import Path

from pygments.lexers import TextLexer
from sphinx.application import Sphinx

sys.path.append(str(Path(__file__).parent))
import examples

NAVIGATION = {
    "Start here": "tutorial study simpy porting",
    "Build a model": "concepts recipes models events priorities operations dispatching dates "
    "tables inputs",
    "Run a study": "experiments results searching report running",
    "Check a model": "diagnosis event-log live",
    "Make it faster": "compiling performance",
    "Reference": "api flow differences architecture",
}
DRAWS = re.compile(r"\.plot\w*\(")

project = "cimba"
extensions = ["myst_parser"]
myst_heading_anchors = 4
smartquotes = False
html_theme = "furo"
html_title = "cimba"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", complete_page)


def complete_page(app: Sphinx, name: str, source: list[str]) -> None:
    source[0] = with_plots(source[0], name)
    if name == app.config.root_doc:
        for caption, pages in NAVIGATION.items():
            entries = "\n".join(pages.split())
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def with_plots(text: str, name: str) -> str:
    """The page's text, with each plot under the example that draws it."""
    if not any(DRAWS.search(example.code) for example in examples.examples_of(text)):
        return text
    for example in reversed(examples.run(text, name, keep_plots=True)):
        images = "".join(f"\n\n{example.match['indent']}{image_of(svg)}" for svg in example.plots)
        text = text[: example.match.end()] + images + text[example.match.end() :]
    return text


def image_of(svg: str) -> str:
    data = base64.b64encode(svg.encode()).decode()
    return f'<img alt="A plot from the code above" src="data:image/svg+xml;base64,{data}">'
