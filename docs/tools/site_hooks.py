"""MkDocs hooks: draw each page's plots, and give the site the scripts that the pages link to."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

import examples
from mkdocs.structure.files import File, Files

SCRIPT_LINK = re.compile(r"\]\(((?:\.\./)*)\.\./(tutorial/[\w.]+)\)")
DRAWS = re.compile(r"\.plot\w*\(")


def on_files(files: Files, config: Any) -> Files:
    for page in files.documentation_pages():
        text = with_plots(page, files, config).replace("```python no-run\n", "```python\n")
        page.content_string = SCRIPT_LINK.sub(r"](\1\2)", text)
    for script in examples.TUTORIAL.glob("*.*"):
        files.append(File.generated(config, f"tutorial/{script.name}", abs_src_path=str(script)))
    return files


def with_plots(page: File, files: Files, config: Any) -> str:
    """The page's text, with each plot under the example that draws it."""
    text, path = page.content_string, PurePosixPath(page.src_uri)
    if not any(DRAWS.search(example.code) for example in examples.examples_of(text)):
        return text
    for example in reversed(examples.run(text, Path(path).stem, keep_plots=True)):
        images = ""
        for number, svg in enumerate(example.plots, 1):
            name = f"{path.stem}-{example.line}-{number}.svg"
            files.append(File.generated(config, str(path.with_name(name)), content=svg))
            images += f"\n\n{example.match['indent']}![Plot {number} of the code above]({name})"
        text = text[: example.match.end()] + images + text[example.match.end() :]
    return text
