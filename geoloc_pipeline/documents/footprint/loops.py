"""The compiled loops over sites and shapes. Distances are km on the plane, kept as one of BINS steps."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

BINS = 128
NEAR_KM, STEPS_PER_E = 0.03, 14.0
BIN_KM = NEAR_KM * np.expm1(np.arange(BINS) / STEPS_PER_E)
GRID = 11
"""Points a side of the grid on which a sharp answer is refined."""

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.int64]
Bins = NDArray[np.uint8]


class Outlines(NamedTuple):
    """The shapes behind each name, as straight segments. A point is a segment of no length."""

    segments: Floats
    """x and y of both ends, and 1 for the edge of a polygon, whose inside is on its left."""
    starts: Indices
    """Where each name's segments start, and where the last one's end."""


@njit(cache=True, fastmath=True)
def _measure(segments: Floats, x: Floats, y: Floats, size: Floats) -> Bins:
    """How far cells lie from the nearest of some shapes. Inside a polygon is no distance."""
    nearest, winding = np.full(len(x), 1e18), np.zeros(len(x))
    for s in range(len(segments)):
        x0, y0, y1, edge = segments[s, 0], segments[s, 1], segments[s, 3], segments[s, 4]
        dx, dy = segments[s, 2] - x0, y1 - y0
        inverse = 1 / max(dx * dx + dy * dy, 1e-12)
        for i in range(len(x)):
            px, py = x[i] - x0, y[i] - y0
            along = min(max((px * dx + py * dy) * inverse, 0.0), 1.0)
            nearest[i] = min(nearest[i], (px - along * dx) ** 2 + (py - along * dy) ** 2)
            left = dx * py > dy * px
            winding[i] += edge * (((y0 <= y[i]) & (y[i] < y1) & left) - ((y1 <= y[i]) & (y[i] < y0) & ~left))
    bins = np.empty(len(x), np.uint8)
    for i in range(len(x)):
        km = 0.0 if winding[i] else max(np.sqrt(nearest[i]) - 0.35 * size[i], 0.0)
        bins[i] = min(int(np.log(1 + km / NEAR_KM) * STEPS_PER_E + 0.5), BINS - 1)
    return bins


@njit(cache=True)
def distances(outlines: Outlines, x: Floats, y: Floats, size: Floats) -> Bins:
    """Names x sites."""
    bins = np.empty((len(outlines.starts) - 1, len(x)), np.uint8)
    for name in range(len(bins)):
        row = _measure(outlines.segments[outlines.starts[name] : outlines.starts[name + 1]], x, y, size)
        for site in range(len(x)):
            bins[name, site] = row[site]
    return bins


@njit(cache=True)
def add_evidence(scores: Singles, rows: Indices, names: Indices, curves: Singles, bins: Bins) -> None:
    """Add each clue's curve, read at every site's distance from its name, to its row of scores."""
    for clue in range(len(rows)):
        score, curve, steps = scores[rows[clue]], curves[clue], bins[names[clue]]
        for site in range(len(steps)):
            score[site] += curve[steps[site]]


@njit(cache=True)
def by_distance(beliefs: Singles, rows: Indices, names: Indices, bins: Bins) -> Singles:
    """For pairs of a row of beliefs and a name, the belief that lies at each distance from the name."""
    mass = np.zeros((len(names), BINS), np.float32)
    for pair in range(len(names)):
        belief, steps = beliefs[rows[pair]], bins[names[pair]]
        for site in range(len(steps)):
            mass[pair, steps[site]] += belief[site]
    return mass


@njit(cache=True, fastmath=True, error_model="numpy")
def _median(weight: Floats, x: Floats, y: Floats, size: Floats) -> tuple[float, float]:
    """The point of least expected distance, by Weiszfeld's iteration."""
    at_x = at_y = total = 0.0
    for i in range(len(x)):
        at_x, at_y, total = at_x + weight[i] * x[i], at_y + weight[i] * y[i], total + weight[i]
    at_x, at_y = at_x / total, at_y / total
    for _ in range(40):
        sum_x = sum_y = pulls = 0.0
        for i in range(len(x)):
            pull = weight[i] / np.sqrt((x[i] - at_x) ** 2 + (y[i] - at_y) ** 2 + size[i] ** 2 / 6)
            sum_x, sum_y, pulls = sum_x + pull * x[i], sum_y + pull * y[i], pulls + pull
        moved = abs(sum_x / pulls - at_x) + abs(sum_y / pulls - at_y)
        at_x, at_y = sum_x / pulls, sum_y / pulls
        if moved < 0.003:
            break
    return at_x, at_y


@njit(cache=True, fastmath=True)
def _radius(weight: Floats, x: Floats, y: Floats, size: Floats, at_x: float, at_y: float, held: float) -> float:
    """The radius about a point that holds so much of the weight."""
    km, low, high, total = np.empty(len(x)), 0.0, 0.0, 0.0
    for i in range(len(x)):
        km[i] = np.sqrt((x[i] - at_x) ** 2 + (y[i] - at_y) ** 2 + size[i] ** 2 / 4)
        high, total = max(high, km[i]), total + weight[i]
    while high - low > 0.02 * high:
        middle, inside = (low + high) / 2, 0.0
        for i in range(len(x)):
            inside += weight[i] * (km[i] <= middle)
        low, high = (low, middle) if inside >= held * total else (middle, high)
    return high


@njit(cache=True)
def _refine(
    outlines: Outlines, names: Indices, curves: Singles, at_x: float, at_y: float, km: float
) -> tuple[float, float, float]:
    """The median again, and the radius that holds half the belief, on a fine grid over a square about a point."""
    step, count = 2 * km / GRID, GRID * GRID
    x, y, size, score = np.empty(count), np.empty(count), np.full(count, step), np.zeros(count)
    for i in range(count):
        x[i], y[i] = at_x + (i // GRID - GRID // 2) * step, at_y + (i % GRID - GRID // 2) * step
    for clue, name in enumerate(names):
        steps = _measure(outlines.segments[outlines.starts[name] : outlines.starts[name + 1]], x, y, size)
        for i in range(count):
            score[i] += curves[clue, steps[i]]
    top = max(score)
    for i in range(count):
        score[i] = np.exp(score[i] - top)
    at_x, at_y = _median(score, x, y, size)
    return at_x, at_y, _radius(score, x, y, size, at_x, at_y, 0.5)


@njit(cache=True)
def answers(
    beliefs: Floats, sites: Floats, outlines: Outlines, starts: Indices, names: Indices, curves: Singles, held: float
) -> Floats:
    """x, y and radius for each row of beliefs, whose clues begin at `starts`. Sites holds x, y and size as rows.

    Where the belief lies in a few cells, the shapes themselves settle the point, however coarse those cells are.
    """
    found = np.empty((len(beliefs), 3))
    for row in range(len(beliefs)):
        clues = slice(starts[row], starts[row + 1])
        x, y = _median(beliefs[row], sites[0], sites[1], sites[2])
        radius = _radius(beliefs[row], sites[0], sites[1], sites[2], x, y, held)
        core = _radius(beliefs[row], sites[0], sites[1], sites[2], x, y, 0.5)
        cell = sites[2, np.argmax(beliefs[row])]
        window = core + cell
        while core < 1.5 * cell and cell > NEAR_KM:
            x, y, core = _refine(outlines, names[clues], curves[clues], x, y, window)
            cell, window = 2 * window / GRID, min(core + 2 * window / GRID, window / 2)
        found[row, 0], found[row, 1], found[row, 2] = x, y, radius
    return found
