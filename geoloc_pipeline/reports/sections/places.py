"""Where the accounts are."""

import numpy as np
import polars as pl

from geoloc_pipeline.evaluation.bootstrap import Score
from geoloc_pipeline.geo.regions import MIN_GROUP, points
from geoloc_pipeline.reports import maps
from geoloc_pipeline.reports.page import Cell, Figure, Row, Section, Table, counted, interval
from geoloc_pipeline.reports.results import Results

LISTED, LABELLED, DRAWN = 10, 32, 1200
CITIES_KM = 400
"""A map narrower than this shows cities, and not metros."""
LEAST_KM = 120
RADII = (3, 44)
PLURALS = {"city": "cities", "metro": "metro areas", "state": "states"}


def places(results: Results) -> Section | None:
    """A map and the largest places."""
    if not results.has("place_counts"):
        return None
    placed = results.tables["place_counts"].filter(level="metro").drop_nulls("place")
    total = placed.select(pl.col("expected").sum()).collect().item()
    metros, cities = (results.places.filter(level=level) for level in ("metro", "city"))
    level = "city" if len(cities) and _view(metros).km < CITIES_KM else "metro"
    shown, states = results.places.filter(level=level), results.places.filter(level="state")
    intro = (
        "Counts add known homes to the inferred ones. Where the method gives probabilities, each account is shared "
        "among the places where it may live, and the count has a 95% interval. A metro area is a city with its suburbs."
    )
    blocks = [_map(shown, level, total), _largest(shown, level), _largest(states, "state"), _areas(results)]
    return Section("Places", "Where the accounts are", intro, blocks)


def _view(shown: pl.DataFrame) -> maps.View:
    return maps.View.around(points(shown), shown["expected"].to_numpy(), LEAST_KM)


def _map(shown: pl.DataFrame, level: str, total: float) -> Figure | None:
    if shown.is_empty():
        return None
    view = _view(shown)
    drawn = shown.filter(view.place(points(shown))[1]).head(DRAWN)
    xy, counts, names = view.place(points(drawn))[0], drawn["expected"].to_numpy(), drawn["place"].to_list()
    radii = np.maximum(RADII[1] * np.sqrt(counts / counts.max(initial=1)), RADII[0]) * (0.6 if view.span > 180 else 1)
    tips = [f"{name}: {count:,.0f}" for name, count in zip(names, counts, strict=True)]
    named = maps.labels(view, xy[:LABELLED], radii[:LABELLED], names[:LABELLED])
    caption = f"A circle's area is its number of accounts, from {counts.min():,.0f} to {counts.max():,.0f}."
    if rest := round(total - counts.sum()):
        caption += f" Not drawn: {counted(rest, 'account')} in small places or beyond the map's edge."
    title = f"Accounts in {PLURALS[level]}"
    return Figure("", caption, maps.draw(view, title, [maps.land(view), maps.bubbles(xy, radii, tips), named]), True)


def _largest(shown: pl.DataFrame, level: str) -> Table:
    top = shown.head(LISTED).to_dicts()
    most = max((place["high"] or place["expected"] for place in top), default=1)
    inferred = any(place["expected"] > place["known"] for place in top)
    rows: list[Row] = []
    for place in top:
        value, low, high = place["expected"], place["low"], place["high"]
        uncertain = low is not None and round(low) < round(high)
        bar = Score(value / most, low / most, high / most, 0) if uncertain else Score(value / most, None, None, 0)
        within = ", ".join(filter(None, [place["state"] if level != "state" else None, place["country"]]))
        count = Cell(f"{value:,.0f}", interval(f"{low:,.0f}", f"{high:,.0f}") if uncertain else "", bar=bar)
        rows.append((Cell(place["place"], within), count, *[f"{place['known']:,}"] * inferred))
    header = ("Place", "Accounts", *["Known homes"] * inferred)
    return Table(f"Largest {PLURALS[level]}", "", header, rows, compact=not inferred)


def _areas(results: Results) -> Table | None:
    if not results.has("accounts", "areas"):
        return None
    counts = (
        results.tables["accounts"]
        .drop_nulls("area")
        .group_by("area")
        .agg(accounts=pl.len(), known=(pl.col("source") == "known").sum())
        .filter(pl.col("accounts") >= MIN_GROUP)
        .sort("accounts", "area", descending=[True, False])
    )
    rows = [(area, f"{count:,}", f"{known:,}") for area, count, known in counts.head(LISTED).collect().iter_rows()]
    caption = "Each inferred account counts once, at its best guess."
    return Table("Largest of your own areas", caption, ("Area", "Accounts", "Known homes"), rows)
