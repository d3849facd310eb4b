"""Small charts as SVG text. A plotting library would take longer to import than a small dataset takes to run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
DASHES = ("", "6 3", "2 2")
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 460, 62, 446, 12, 232
LETTER, LINE = 7, 15
"""About how wide a letter is, and how high a line."""
MAX_POINTS = 300


@cache
def templates() -> Environment:
    """The report's templates. Every value is escaped."""
    loader = PackageLoader("geoloc_pipeline.reports")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@dataclass(frozen=True)
class Axis:
    """An axis's title and scale. A `share` runs from 0 to 100%; `names` label the positions 0, 1, 2 and so on.

    A name may have a second line.
    """

    title: str
    log: bool = False
    share: bool = False
    names: tuple[str, ...] = ()

    def fitted(
        self, values: NDArray[np.float64], start: float, end: float
    ) -> tuple[Callable[[ArrayLike], NDArray[np.float64]], list[tuple[float, str]]]:
        """A function from values to pixels, and the ticks."""
        scale = (lambda v: np.log10(np.maximum(v, 1e-9))) if self.log else np.asarray
        low, high = scale(values).min(), scale(values).max()
        if self.names:
            marks, labels = np.arange(len(self.names), dtype=float), list(self.names)
        elif self.share:
            marks = np.linspace(0, 1, 6)
            labels = [f"{mark:.0%}" for mark in marks]
        elif self.log:
            marks = np.arange(np.floor(low), max(np.ceil(high), np.floor(low) + 1) + 1)
            labels = [f"{10**mark:,g}" for mark in marks]
        else:
            marks = _round_steps(low, high)
            labels = [f"{round(mark, 9) + 0:,g}" for mark in marks]
        margin = 0.4 if self.names else 0

        def pixels(at: ArrayLike) -> NDArray[np.float64]:
            ends = [marks[0] - margin, marks[-1] + margin]
            return np.asarray(np.interp(np.asarray(at, float), ends, [start, end]).round(1))

        return (lambda v: pixels(scale(v))), list(zip(pixels(marks).tolist(), labels, strict=True))


def _round_steps(low: float, high: float) -> NDArray[np.float64]:
    rough = (high - low or abs(high) or 1) / 5
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough][0]
    first = np.floor(low / step)
    return np.asarray(np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step)


def line_chart(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    x: Axis,
    y: Axis,
    *,
    dots: bool = False,
    diagonal: bool = False,
    whiskers: Sequence[tuple[float, float | None, float | None]] = (),
) -> Markup:
    """A line through each named pair of x and y values. Missing values are skipped; with none, there is no chart.

    `whiskers` are intervals of the first line: x, low and high. `diagonal` draws a guide from corner to corner.
    """
    pairs = {name: np.column_stack(pair).astype(float) for name, pair in series.items()}
    pairs = {name: pair[np.isfinite(pair).all(axis=1)] for name, pair in pairs.items()}
    if not any(map(len, pairs.values())):
        return Markup()
    everything = np.concatenate(list(pairs.values()))
    (to_x, x_ticks), (to_y, y_ticks) = x.fitted(everything[:, 0], LEFT, RIGHT), y.fitted(everything[:, 1], BOTTOM, TOP)
    title_at = BOTTOM + 35 + LINE * any("\n" in name for name in x.names)
    lines, left, row = [], LEFT, title_at + 22
    for place, (name, pair) in enumerate(pairs.items()):
        if not len(pair):
            continue
        if left > LEFT and left + 21 + LETTER * len(name) > WIDTH:
            left, row = LEFT, row + LINE + 2
        kept = pair[np.linspace(0, len(pair) - 1, min(len(pair), MAX_POINTS)).round().astype(int)]
        points = list(zip(to_x(kept[:, 0]).tolist(), to_y(kept[:, 1]).tolist(), strict=True))
        style = {"colour": COLOURS[place % len(COLOURS)], "dash": DASHES[place // len(COLOURS) % len(DASHES)]}
        lines.append({"name": name, "points": points, "legend": (left, row), **style})
        left += 38 + LETTER * len(name)
    bars = [(to_x(at), *to_y(np.array(ends, float))) for at, *ends in whiskers]
    legend = len(pairs) > 1
    frame = {"width": WIDTH, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM, "title_at": title_at}
    axes = {"x": x, "y": y, "x_ticks": x_ticks, "y_ticks": y_ticks, "height": (row if legend else title_at) + 9}
    chart = templates().get_template("chart.svg")
    return Markup(chart.render(frame | axes, lines=lines, legend=legend, dots=dots, diagonal=diagonal, whiskers=bars))
