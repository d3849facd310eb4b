"""Markdown that the Dagster UI shows beside an asset. Aggregates only."""

import base64
import re

import numpy as np
import polars as pl
from markupsafe import Markup

from geoloc_pipeline.geo.regions import MIN_GROUP
from geoloc_pipeline.reports.charts import Axis, line_chart


def markdown_table(frame: pl.DataFrame) -> str:
    """A frame as a Markdown table, in which text stays text."""
    rows = [frame.columns, *frame.rows()]
    head, *body = ("| " + " | ".join(map(_cell, row)) + " |" for row in rows)
    return "\n".join([head, "|---" * frame.width + "|", *body])


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,.3f}" if isinstance(value, float) else f"{value:,}"
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(value or "").split()))


def image(svg: Markup) -> str:
    """A chart as a Markdown image."""
    return f"![chart](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})" if svg else ""


def curve_chart(curve: pl.DataFrame, column: str, title: str) -> Markup:
    """One column of a training curve, a line for each fit or task, as its first column has them."""
    kind = curve.columns[0]
    runs = curve.partition_by(kind, as_dict=True)
    lines = {f"{run} {kind}": (rows["epoch"], rows[column]) for (run,), rows in runs.items()}
    return line_chart(lines, Axis("epoch"), Axis(title))


def curve_preview(curve: pl.DataFrame) -> str:
    """Training loss and the score on dev."""
    return "\n\n".join(
        [image(curve_chart(curve, "loss", "training loss")), image(curve_chart(curve, "dev_score", "dev score"))]
    )


def splits_preview(splits: pl.DataFrame) -> str:
    """Accounts in each split."""
    return markdown_table(splits.group_by("split").len("accounts").sort("split"))


def regions_preview(regions: pl.DataFrame) -> str:
    """The sizes of the regions."""
    fits = regions.sort("accounts", descending=True).partition_by("fit", as_dict=True)
    lines = {f"{fit} fit": (np.arange(len(rows)) + 1, rows["accounts"]) for (fit,), rows in sorted(fits.items())}
    return image(line_chart(lines, Axis("regions, the largest first"), Axis("training accounts", log=True)))


def degrees_preview(edges: pl.LazyFrame) -> str:
    """How many accounts have how many links."""
    ends = pl.concat(edges.select(end=pl.col(column).hash()) for column in ("user_id", "other_id"))
    degrees = np.unique(ends.collect(engine="streaming")["end"].to_numpy(), return_counts=True)[1]
    links, accounts = np.unique(degrees, return_counts=True)
    at_least = {"accounts": (links, accounts[::-1].cumsum()[::-1])}
    return image(line_chart(at_least, Axis("links", log=True), Axis("accounts with at least as many", log=True)))


def accounts_preview(accounts: pl.DataFrame) -> str:
    """The metros with most accounts."""
    known = pl.col("source") == "known"
    metros = (
        accounts.drop_nulls("metro")
        .group_by("metro", "country")
        .agg(accounts=pl.len(), known=known.sum(), inferred=(~known).sum())
        .filter(pl.col("accounts") >= MIN_GROUP)
    )
    return markdown_table(metros.sort("accounts", "metro", descending=[True, False]).head(15))


def metrics_preview(metrics: pl.DataFrame) -> str:
    """Each method's scores on all test items."""
    headline = metrics.filter(split="test", subset="all").partition_by("task")
    return "\n\n".join(markdown_table(task.pivot("metric", index="method", values="value")) for task in headline)
