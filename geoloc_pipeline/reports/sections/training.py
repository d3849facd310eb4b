"""How each network's training went."""

from collections.abc import Iterator

import polars as pl

from geoloc_pipeline.reports.page import Figure, Section
from geoloc_pipeline.reports.previews import curve_chart
from geoloc_pipeline.reports.results import Results

CHECKS = {"dev_score": "score", "masked_km": "error on held-out places, km"}


def training(results: Results) -> Section:
    """The loss and the held-out score of every method that keeps a curve."""
    intro = (
        "An epoch is one pass over the training data. The loss should fall and level off. Held-out data, which is "
        "not learned from, picks the epoch to keep. The scored fit is the one measured above; a final fit also "
        "learns from the dev and test homes, and places the accounts that have none."
    )
    curves = [table for table in results.tables if table.endswith("_curve")]
    figures = [figure for table in curves for figure in _figures(table.removesuffix("_curve"), results.tables[table])]
    return Section("Training", "How training went", intro, figures)


def _figures(method: str, rows: pl.LazyFrame) -> Iterator[Figure]:
    curve = rows.collect()
    run = curve.columns[0]
    kept = ", ".join(f"{epoch} ({name})" for name, epoch in curve.filter("chosen").select(run, "epoch").iter_rows())
    yield Figure(f"{method}: training loss", f"Epoch kept: {kept}." * bool(kept), curve_chart(curve, "loss", "loss"))
    for column in CHECKS.keys() & curve.columns:
        better = "Higher is better." if column == "dev_score" else "Lower is better."
        yield Figure(f"{method}: on held-out data", better, curve_chart(curve, column, CHECKS[column]))
