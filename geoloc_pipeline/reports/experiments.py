"""The page on the experiments: a plot and a table for each."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from geoloc_pipeline.lake.records import replace_file
from geoloc_pipeline.lake.store import Store
from geoloc_pipeline.lake.tables import Published
from geoloc_pipeline.reports.charts import Axis, line_chart
from geoloc_pipeline.reports.page import Cell, Figure, Section, Table, counted, render

AXIS_CHARACTERS = 62
"""Names that would not fit side by side are replaced by their numbers in the table."""
LOG_SPAN = 100
FIGURES = ("mean", "sd", "difference", "low", "high")
DISTANCES = ("mean_km", "median_km", "mae_km", "rmse_km")
METHOD = (
    "Scores are means over folds and seeds, with their standard deviation. A change is against the first row, or in a "
    "sweep against the variant's first value. Its 95% interval and p come from a t-test paired by dataset and seed, "
    "not corrected for the number of comparisons. Every metric is in the table experiments.summary."
)


def write_experiments(store: Store) -> Path:
    """Write the page on the published results, and return it."""
    published = Published(store)
    summary, results = published["summary"].collect(), published["results"].collect()
    sections = [_section(design, summary, results) for design in published["designs"].collect().iter_rows(named=True)]
    replace_file(store.report, render("Experiments", METHOD, sections).encode())
    return store.report


def _section(design: dict[str, Any], summary: pl.DataFrame, results: pl.DataFrame) -> Section | None:
    rows = summary.filter(**{key: design[key] for key in ("experiment", "split", "subset", "metric")})
    if rows.is_empty():
        return None
    name, own = design["experiment"], results.filter(experiment=design["experiment"])
    scale, title = (1, design["metric"]) if design["metric"] in DISTANCES else (100, f"{design['metric']}, %")
    rows = rows.with_columns(pl.col(FIGURES) * scale)
    caption = [
        f"{own.n_unique(['position', 'dataset', 'repeat'])} of {counted(design['trials'], 'trial')}.",
        f"Split {design['split']}, subset {design['subset']}. The axis is cut to the range of the means.",
        *["Synthetic data: its accuracy means nothing."] * design["synthetic"],
        *["Verdicts are model-labelled, except for your marks."] * ("news" in own["task"]),
    ]
    header = [design["sweep"] or "Variant", "Trials", title, "Change", "p"]
    several = rows["variant"].n_unique() > 1
    tables = [
        Table(datasets, "", header, [_cells(row, several) for row in group.iter_rows(named=True)])
        for (datasets,), group in rows.group_by("datasets", maintain_order=True)
    ]
    figure = Figure(title, " ".join(caption), _chart(rows, design["sweep"], title))
    return Section(name, name, design["about"], [figure, *tables])


def _cells(row: dict[str, Any], several: bool) -> list[Cell | str]:
    """A row of the summary. Its variant is named unless it is the only one of a sweep."""
    swept, tested = row["swept"], row["p"] is not None
    return [
        row["variant"] if swept is None else f"{row['variant']}, {swept}" if several else swept,
        str(row["trials"]),
        Cell(f"{row['mean']:.2f}", "" if row["sd"] is None else f"± {row['sd']:.2f}"),
        Cell(
            "" if row["difference"] is None else f"{row['difference']:+.2f}",
            f"{row['low']:+.2f} to {row['high']:+.2f}" if tested else "",
        ),
        "" if not tested else "<0.001" if row["p"] < 0.001 else f"{row['p']:.3f}",
    ]


def _chart(rows: pl.DataFrame, sweep: str | None, title: str) -> Markup:
    """A line over the swept values for each variant, or one over the variants; and so for each dataset kept apart."""
    labels = rows.sort("position")["swept" if sweep else "variant"].unique(maintain_order=True)
    numbers = labels.cast(pl.Float64, strict=False)
    if sweep and not numbers.has_nulls():
        at, low, high = numbers.to_list(), min(numbers), max(numbers)
        x = Axis(sweep, log=low > 0 and high >= LOG_SPAN * low)
    else:
        at, fits = list(range(len(labels))), max(map(len, labels)) * len(labels) <= AXIS_CHARACTERS
        names = tuple(labels) if fits else tuple(str(place + 1) for place in at)
        x = Axis((sweep or "variant") + ("" if fits else ", in the table's order"), names=names)
    parts = [name for name in ("datasets", "variant")[: 2 if sweep else 1] if rows[name].n_unique() > 1]
    placed = rows.with_columns(
        x=pl.col(labels.name).replace_strict(labels, at), line=pl.concat_str(parts or [pl.lit(title)], separator=" ")
    )
    lines = placed.group_by("line", maintain_order=True).agg(pl.col("x", "mean").sort_by("x"))
    return line_chart({name: (xs, ys) for name, xs, ys in lines.iter_rows()}, x, Axis(title), dots=True)
