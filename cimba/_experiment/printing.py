"""Lays out a table's cells as text that fits the terminal."""

import shutil
import textwrap
from collections.abc import Container

Texts = dict[str, list[str]]  # by heading
MOST_ROWS = 60  # a longer table is shown by its two ends
MOST_BLOCKS = 6
USUAL_WIDTH = 100  # where there is no terminal


def tabulated(cells: Texts, style: str = "simple") -> str:
    from tabulate import tabulate  # which escapes HTML

    alignment = ["right"] * len(cells) if any(cells.values()) else None
    return str(tabulate(cells, "keys", style, disable_numparse=True, colalign=alignment))


def fitted(cells: Texts, leading: list[str], caption: str, uncut: Container[str] = ()) -> str:
    """A table that is too wide is turned on its side, or else cut into blocks of columns.

    Each block repeats the `leading` columns.
    """
    width = max(40, shutil.get_terminal_size((USUAL_WIDTH, 24)).columns)
    if _width(cells) > width:
        cells, remark = _without_counts(cells)
        caption += remark
    tables = [cells]
    if _width(cells) > width:
        cells = _shortened(cells, width // 2 - 4, uncut)
        leading = [each for each in leading if each in cells]
        turned = _turned(cells, leading) if len(cells) > 1 else cells
        is_fit = _width(turned) <= width and len(turned) < len(cells)
        tables = [turned] if is_fit else _blocks(cells, leading, width)
    if len(tables) > MOST_BLOCKS:
        more = sum(len(each.keys() - leading) for each in tables[MOST_BLOCKS:])
        tables, caption = tables[:MOST_BLOCKS], f"{more} more columns are not shown. {caption}"
    text = "\n\n".join(map(tabulated, tables))
    return f"{text}\n{textwrap.fill(caption.strip(), width)}".rstrip()


def _width(cells: Texts) -> int:
    return sum(max([len(name) + 2, *map(len, column)]) + 2 for name, column in cells.items()) - 2


def _without_counts(cells: Texts) -> tuple[Texts, str]:
    """If every figure has as many trials behind it, a sentence can say so."""
    figures = {name.partition("[")[0] for name in cells}
    names = {name for name in cells if name.endswith("_n") and name[:-2] in figures}
    if len(counts := {each for name in names for each in cells[name]} - {"..."}) != 1:
        return cells, ""
    kept = {name: column for name, column in cells.items() if name not in names}
    return kept, "" if counts == {"1"} else f" Each figure is from {counts.pop()} trials."


def _shortened(cells: Texts, most: int, uncut: Container[str]) -> Texts:
    def cut(text: str, mark: str = "") -> str:
        end = (most - 3 - len(mark)) // 2
        return text if len(text) <= most else f"{text[:end]}.{mark}..{text[-end:]}"

    shortened: Texts = {}
    for number, (name, column) in enumerate(cells.items()):
        heading = cut(name) if cut(name) not in shortened else cut(name, str(number))
        shortened[heading] = column if name in uncut else list(map(cut, column))
    return shortened


def _turned(cells: Texts, leading: list[str]) -> Texts:
    """The fewest leading columns that tell the rows apart become its headings."""
    rows = [[name, *column] for name, column in cells.items()]
    headings = ["", *(f"row {number}" for number in range(len(rows[0]) - 1))]
    for count in range(1, min(len(leading) + 1, len(rows))):
        if len(set(joined := list(map(", ".join, zip(*rows[:count], strict=True))))) == len(joined):
            headings, rows = joined, rows[count:]
            break
    if len(rows) > MOST_ROWS:
        half = MOST_ROWS // 2
        rows = [
            *rows[:half],
            [f"{len(rows) - MOST_ROWS} more", *["..."] * (len(rows[0]) - 1)],
            *rows[-half:],
        ]
    columns = zip(*rows, strict=True)
    return dict(zip(headings, map(list, columns), strict=True))


def _blocks(cells: Texts, leading: list[str], width: int) -> list[Texts]:
    start = {name: cells[name] for name in leading}
    blocks = [dict(start) if _width(start) <= width else {}]
    for name in leading[::-1]:  # later blocks need only enough of them to tell the rows apart
        others = {each: column for each, column in start.items() if each != name}
        if len(set(zip(*others.values(), strict=True))) == len(cells[name]):
            start = others
    start = start if _width(start) <= width // 2 else {}
    for name, column in cells.items():
        if name not in blocks[0]:
            if _width(blocks[-1] | {name: column}) > width:
                blocks.append(dict(start))
            blocks[-1][name] = column
    return blocks
