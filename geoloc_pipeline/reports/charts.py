"""Small charts as SVG text. A plotting library would take longer to import than a small dataset takes to run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
DASHES = ("", "6 3", "2 2")
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 460, 52, 446, 12, 232
LEGEND_COLUMNS = 3


@cache
def templates() -> Environment:
    """The report's templates. Every value is escaped."""
    loader = PackageLoader("geoloc_pipeline.reports")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@dataclass(frozen=True)
class Axis:
    """An axis's title and scale. A `share` runs from 0 to 100%; `names` label the positions 0, 1, 2 and so on."""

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
            return np.asarray(np.interp(at, [marks[0] - margin, marks[-1] + margin], [start, end]).round(1))

        return (lambda v: pixels(scale(v))), list(zip(pixels(marks).tolist(), labels, strict=True))


def _round_steps(low: float, high: float) -> NDArray[np.float64]:
    rough = (high - low or abs(high) or 1) / 5
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough][0]
    first = np.floor(low / step)
    return np.asarray(np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step)


def line_chart(series: Mapping[str, tuple[ArrayLike, ArrayLike]], x: Axis, y: Axis, *, dots: bool = False) -> Markup:
    """A line through each named pair of x and y values. Missing values are skipped; with none, there is no chart."""
    pairs = {name: np.column_stack(pair).astype(float) for name, pair in series.items()}
    pairs = {name: pair[np.isfinite(pair).all(axis=1)] for name, pair in pairs.items()}
    if not any(map(len, pairs.values())):
        return Markup()
    everything = np.concatenate(list(pairs.values()))
    (to_x, x_ticks), (to_y, y_ticks) = x.fitted(everything[:, 0], LEFT, RIGHT), y.fitted(everything[:, 1], BOTTOM, TOP)
    lines = [
        {
            "name": name,
            "points": list(zip(to_x(pair[:, 0]).tolist(), to_y(pair[:, 1]).tolist(), strict=True)),
            "colour": COLOURS[place % len(COLOURS)],
            "dash": DASHES[place // len(COLOURS) % len(DASHES)],
            "legend": (LEFT + place % LEGEND_COLUMNS * 134, BOTTOM + 54 + place // LEGEND_COLUMNS * 17),
        }
        for place, (name, pair) in enumerate(pairs.items())
    ]
    height = lines[-1]["legend"][1] + 10 if len(lines) > 1 else BOTTOM + 44  # type: ignore[index, operator]
    frame = {"width": WIDTH, "height": height, "left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    chart = templates().get_template("chart.svg")
    return Markup(chart.render(frame, x=x, y=y, x_ticks=x_ticks, y_ticks=y_ticks, lines=lines, dots=dots))
