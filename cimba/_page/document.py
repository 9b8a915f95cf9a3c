"""A page as one HTML file, which needs nothing else."""

import base64
import hashlib
import html
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2

import cimba
from cimba._page.content import Bar, Figure, Page, ReplayBlock, Title

_SOURCES = files("cimba._page")
_SOURCE_TYPES = ".py", ".yaml", ".yml"  # as when the report's own name is left out
# Each comes after those that it imports.
_MODULES = ("scene", "clock", "cards", "arrows", "stage", "journey", "player")


class Document:
    """A report. A notebook shows it inline, and `html` is its text."""

    def __init__(self, page: Page):
        has_replay = any(isinstance(x, ReplayBlock) for each in page.sections for x in each.blocks)
        script = _viewer() if has_replay else ""
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        template = _templates().get_template("page.html")
        text = template.render(page=page, script=script, digest=digest, version=cimba.__version__)
        self.title = page.title
        self.html = text.encode(errors="replace").decode()  # a name may hold a lone surrogate

    @property
    def size(self) -> int:
        """Of the file, in bytes."""
        return len(self.html.encode())

    def __repr__(self) -> str:
        return f"<Report {self.title!r}, {self.size / 1000:,.0f} kB>"

    def _repr_html_(self) -> str:
        """In a frame, so that the notebook and the report cannot restyle or script each other."""
        # Without a base of its own, a link to a section would load the notebook into the frame.
        framed = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            'style="width: 100%; height: 820px; border: 1px solid #d9dee3; background: white" '
            f'srcdoc="{html.escape(framed)}"></iframe>'
        )


def checked_path(report: str, *others: str | None) -> Path:
    """For the option --report, before the run. The program may then change its directory."""
    path = Path(report).resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"--report needs a file in a folder that exists, not {report!r}")
    if path in (Path(each).resolve() for each in others if each) or path.suffix in _SOURCE_TYPES:
        raise ValueError(f"the report would replace {report!r}; give a name such as report.html")
    return path


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cimba._page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["figure"] = lambda cell: isinstance(cell, Figure)
    templates.tests["bar"] = lambda cell: isinstance(cell, Bar)
    templates.tests["name"] = lambda cell: isinstance(cell, Title)
    return templates


@cache
def _viewer() -> str:
    """The modules as one, since a page that is a single file has nowhere to import them from."""
    sources = ((_SOURCES / "viewer" / f"{name}.js").read_text("utf-8") for name in _MODULES)
    return re.sub(r"(?m)^(import .*\n|export )", "", "\n".join(sources))
