"""The parts that pages are made of, and their rendering. All text is escaped; only charts and maps are markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from markupsafe import Markup

from geoloc_pipeline.evaluation.bootstrap import Score
from geoloc_pipeline.reports.charts import templates

MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Cell:
    """A table's cell."""

    text: str
    note: str = ""
    """Small print under the text."""
    link: str = ""
    bar: Score | None = None
    """A value and its interval, from 0 to 1, to draw beside the text."""
    shade: float | None = None
    """How dark the background is, from 0 to 1."""
    marked: bool = False


Row = Sequence[Cell | str]


@dataclass(frozen=True)
class Table:
    """Rows under a header. The first `words` columns hold words, and the rest numbers."""

    kind: ClassVar[str] = "table"
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Row]
    words: int = 1
    wide: bool = False
    compact: bool = False
    """Small print stands beside its text, not under it."""
    folded: bool = False
    """Only the title shows until it is clicked."""

    def __bool__(self) -> bool:
        return bool(self.rows)


@dataclass(frozen=True)
class Figure:
    """A chart or a map."""

    kind: ClassVar[str] = "figure"
    title: str
    caption: str
    svg: Markup
    wide: bool = False

    def __bool__(self) -> bool:
        return bool(self.svg)


@dataclass(frozen=True)
class Fact:
    """One large figure, with what it means."""

    kind: ClassVar[str] = "fact"
    title: str
    figure: str
    caption: str


Block = Table | Figure | Fact


class Section:
    """Blocks under a heading. Empty blocks are left out, and a section with none is too."""

    def __init__(self, name: str, title: str, intro: str, blocks: Iterable[Block | None]) -> None:
        self.name, self.title, self.intro = name, title, intro
        self.blocks = [block for block in blocks if block]

    def __bool__(self) -> bool:
        return bool(self.blocks)


def render(
    title: str,
    subtitle: str,
    sections: Iterable[Section | None],
    *,
    synthetic: bool = False,
    footnotes: Sequence[str] = (),
) -> str:
    """A whole page, which needs no other file and runs no script."""
    shown = [section for section in sections if section]
    page = templates().get_template("page.html")
    return page.render(title=title, subtitle=subtitle, sections=shown, synthetic=synthetic, footnotes=footnotes)


def percent(share: float | None) -> str:
    """A share as text."""
    return MISSING if share is None else f"{share:.1%}"


def km(distance: float | None) -> str:
    """A distance as text, to about three digits."""
    if distance is None:
        return MISSING
    return f"{distance:,.{0 if distance >= 100 else 1 if distance >= 10 else 2}f}\N{NO-BREAK SPACE}km"


def counted(count: int, noun: str) -> str:
    """A count with its noun."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def interval(low: str, high: str) -> str:
    """Two formatted ends, with their unit once."""
    return "" if low in (MISSING, high) else f"{low.rstrip('%km').strip()} to {high}"


def share_cell(share: Score | None, *, bar: bool = False) -> Cell:
    """A share, over its interval."""
    if share is None or share.value is None:
        return Cell(MISSING)
    return Cell(percent(share.value), interval(percent(share.low), percent(share.high)), bar=share if bar else None)


def km_cell(distance: Score | None) -> Cell:
    """A distance, over its interval."""
    return Cell(km(distance.value), interval(km(distance.low), km(distance.high))) if distance else Cell(MISSING)
