"""What a page holds. All text is plain, and the templates escape it.

A block's `kind` names the macro in templates/blocks.html that shows it. Places on a chart are
percentages of its width or height.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, TypeAlias


class Figure(NamedTuple):
    """A number as it is shown, and its interval if it has one: "± 2", or "(0 to 3)"."""

    text: str
    margin: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.margin}".rstrip()


class Bar(NamedTuple):
    """A figure beside a bar of the time in use and the time down."""

    figure: Figure
    busy: float
    down: float


class Title(NamedTuple):
    text: str
    remark: str = ""
    badge: str = ""


TableCell: TypeAlias = str | Title | Figure | Bar


@dataclass
class PageTable:
    """Its rows after the first `shown` are folded away."""

    kind: ClassVar[str] = "table"
    headings: Sequence[str]
    rows: Sequence[Sequence[TableCell]]
    title: str = ""
    shown: int = 15


class Tick(NamedTuple):
    place: float
    text: str


class Whisker(NamedTuple):
    low: float
    mean: float
    high: float


class IntervalRow(NamedTuple):
    label: str
    figure: Figure
    places: Whisker | None
    verdict: str = ""
    is_faint: bool = False


@dataclass
class Intervals:
    kind: ClassVar[str] = "intervals"
    title: Title
    rows: Sequence[IntervalRow]
    ticks: Sequence[Tick]
    zero: float | None = None


class PlotLine(NamedTuple):
    label: str
    path: str  # for SVG
    band: str = ""
    is_limit: bool = False


@dataclass
class Plot:
    kind: ClassVar[str] = "plot"
    title: Title
    lines: Sequence[PlotLine]
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    description: str  # for those who cannot see it
    x_label: str = ""


@dataclass
class Gallery:
    kind: ClassVar[str] = "gallery"
    charts: Sequence[Intervals | Plot]


@dataclass
class Facts:
    kind: ClassVar[str] = "facts"
    facts: dict[str, str]


@dataclass
class Text:
    kind: ClassVar[str] = "text"
    text: str
    is_note: bool = False


@dataclass
class Listing:
    kind: ClassVar[str] = "code"
    text: str


@dataclass
class Fold:
    kind: ClassVar[str] = "fold"
    title: str
    blocks: Sequence["Block"]


class Card(NamedTuple):
    """A station in the replay. The viewer puts the units and the customers in it."""

    title: Title
    column: int
    row: int
    order: int  # where the cards follow each other, as on a narrow screen


@dataclass
class ReplayBlock:
    kind: ClassVar[str] = "replay"
    cards: Sequence[Card]
    is_grid: bool  # the cards are in rows, and show their arrows only when pointed at
    is_dense: bool  # and they are small
    legend: dict[str, str]  # by the class of the mark
    crowd: str  # an SVG path of how many wait, over the time of the slider
    ticks: Sequence[Tick]
    scene: dict[str, object]  # as viewer/scene.js describes
    columns: str  # likewise


Block: TypeAlias = PageTable | Gallery | Facts | Text | Listing | Fold | ReplayBlock


@dataclass
class Section:
    anchor: str
    title: str
    blocks: list[Block]


class Tile(NamedTuple):
    label: str
    figure: Figure
    remark: str = ""


@dataclass
class Page:
    title: str
    lead: str
    warnings: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def add(self, anchor: str, title: str, blocks: Sequence[Block]) -> None:
        """A section with nothing to show is left out."""
        if blocks:
            self.sections.append(Section(anchor, title, list(blocks)))
