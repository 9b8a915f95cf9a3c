"""Runs the examples of a manual page, and keeps what each one prints and draws.

The `python` blocks of a page run in order, as one script. A block that opens with `python no-run`
is left out. A `text` block that comes straight after an example is what that example prints, and
`...` there stands for any text.

`python docs/tools/examples.py PAGE...` writes the real outputs over those that are wrong.
"""

import contextlib
import io
import os
import re
import runpy
import shutil
import sys
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import matplotlib
from matplotlib import pyplot

TUTORIAL = Path(__file__).parents[2] / "tutorial"
EXAMPLE = re.compile(
    r"^(?P<indent> *)```python\n(?P<code>(?s:.*?))^ *```$"
    r"(?:\n+ *```text\n(?P<shown>(?s:.*?))^ *```$)?",
    re.MULTILINE,
)


@dataclass
class Example:
    """One `python` block, and once it has run, its output and its plots as SVG."""

    match: re.Match[str]
    printed: str = ""
    plots: list[str] = field(default_factory=list)

    @property
    def code(self) -> str:
        return textwrap.dedent(self.match["code"])

    @property
    def line(self) -> int:
        """The page's line on which the code starts."""
        return self.match.string.count("\n", 0, self.match.start("code")) + 1

    @property
    def shown(self) -> str | None:
        return self.match["shown"] and textwrap.dedent(self.match["shown"])

    def is_shown_right(self) -> bool:
        return self.shown is None or agrees(self.shown, self.printed)


def tidy(output: str) -> str:
    return "".join(f"{line.rstrip()}\n" for line in output.strip("\n").splitlines())


def agrees(shown: str, printed: str) -> bool:
    pattern = ".*".join(map(re.escape, tidy(shown).split("...")))
    return re.fullmatch(pattern, tidy(printed), re.DOTALL) is not None


def examples_of(text: str) -> list[Example]:
    return [Example(match) for match in EXAMPLE.finditer(text)]


def script_of(examples: list[Example], after_each: str = "") -> str:
    """The examples as one script, each on the lines that it has in the page."""
    script = ""
    for example in examples:
        script += "\n" * (example.line - 1 - script.count("\n")) + f"{example.code}{after_each}\n"
    return script


def run(text: str, name: str, *, keep_plots: bool = False) -> list[Example]:
    """Run a page's examples in a new folder that has the tutorial's data files."""
    examples, output = examples_of(text), io.StringIO()
    remaining = iter(examples)

    def end_example() -> None:
        example = next(remaining)
        example.printed = output.getvalue()
        output.seek(0)
        output.truncate()
        if keep_plots:
            example.plots = [svg_of(number) for number in pyplot.get_fignums()]
        pyplot.close("all")

    matplotlib.use("agg")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(output),
        mock.patch.dict(os.environ, COLUMNS="100"),  # tables fit themselves to the terminal
    ):
        for data in TUTORIAL.glob("*.csv"):
            shutil.copy(data, folder)
        script = Path(folder, f"{name}_examples.py")
        script.write_text(script_of(examples, "_end_example()"), encoding="utf-8")
        runpy.run_path(str(script), {"_end_example": end_example}, "__main__")
    return examples


def svg_of(figure_number: int) -> str:
    drawing = io.StringIO()
    pyplot.figure(figure_number).savefig(drawing, format="svg")
    return drawing.getvalue()


def refresh(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    for example in reversed(run(text, page.stem)):
        if not example.is_shown_right():
            start, end = example.match.span("shown")
            real = textwrap.indent(tidy(example.printed), example.match["indent"])
            text = text[:start] + real + text[end:]
    page.write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        refresh(Path(argument))
