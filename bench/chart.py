"""Draws docs/speed.svg from the tables of ratios in docs/performance.md."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
SECTIONS = {
    "Beside SimPy": "Plain: times as fast as SimPy",
    "Compiled": "Compiled: times as fast as Cimba Python",
}


def ratios_in(section):
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    text = page.split(f"## {section}\n")[1].split("\n## ")[0]
    rows = re.findall(r"(?m)^\| ([^|*]+) \| ([\d.]+) \|", text)
    return {name: float(ratio) for name, ratio in rows}


def main():
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "cimba"})
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, (section, label) in zip(figure.subplots(1, 2), SECTIONS.items(), strict=True):
        ratios = ratios_in(section)
        axes.bar_label(axes.barh(list(ratios), list(ratios.values())), padding=3)
        axes.axvline(1, color="gray", linestyle="--")
        axes.set(xlabel=label, xlim=(0, 1.12 * max(ratios.values())))
        axes.invert_yaxis()
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None})
    return figure


if __name__ == "__main__":
    main()
