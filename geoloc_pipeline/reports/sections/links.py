"""Whether NGSI's similarity tells local links from others."""

import numpy as np
import polars as pl

from geoloc_pipeline.geo.regions import MIN_GROUP
from geoloc_pipeline.reports.charts import Axis, line_chart
from geoloc_pipeline.reports.page import Figure, Section, Table, percent
from geoloc_pipeline.reports.results import Results

BINS = np.linspace(-1, 1, 21)
GRAPHS = {"before": "All", "after": "Kept by the filter", "removed": "Removed"}


def links(results: Results) -> Section:
    """k-NGD similarity within and between cities, and what the filter made of it."""
    intro = (
        "Links to far-away accounts mislead. To spot them, each link gets a similarity (k-NGD): 1 if the known homes "
        "around its two accounts are spread over the same places, and near 0 if not. Dissimilar links between "
        "well-linked accounts are removed."
    )
    blocks = [
        _similarity(results) if results.has("ngd_edges", "accounts") else None,
        _filtered(results.tables["homophily"].collect()) if results.has("homophily") else None,
    ]
    return Section("Links", "Which links are local", intro, blocks)


def _one_fit(rows: pl.LazyFrame) -> pl.LazyFrame:
    """The scored fit or, without one, the final."""
    return rows.filter(fit=rows.select(pl.col("fit").max()).collect().item() or "")


def _similarity(results: Results) -> Figure:
    homes = results.home_cities.lazy()
    edges = (
        _one_fit(results.tables["ngd_edges"])
        .drop_nulls("similarity")
        .join(homes, on="user_id")
        .join(homes, left_on="other_id", right_on="user_id")
        .select("similarity", same=pl.col("city_id") == pl.col("city_id_right"))
        .collect(engine="streaming")
    )
    groups = {name: edges.filter(same=same)["similarity"] for name, same in (("same city", True), ("other", False))}
    counts = {name: np.histogram(values, BINS)[0] for name, values in groups.items() if len(values) >= MIN_GROUP}
    start = min((int(found.nonzero()[0][0]) for found in counts.values()), default=0)
    steps = BINS[start:].repeat(2)[1:-1]
    lines = {
        f"{name} ({n.sum():,} links)": (steps, (100 * n / n.sum())[start:].repeat(2)) for name, n in counts.items()
    }
    caption = "Links between accounts with known homes. The further apart the two lines, the more the similarity tells."
    chart = line_chart(lines, Axis("k-NGD similarity"), Axis("% of the links"))
    return Figure("Similarity of links within a city and of others", caption, chart)


def _filtered(homophily: pl.DataFrame) -> Table:
    known = _one_fit(homophily.lazy()).filter(pl.col("links") >= MIN_GROUP, subset="known")
    rows = [
        (GRAPHS[row["graph"]], f"{row['links']:,}", percent(row["same_state"]), percent(row["same_city"]))
        for row in known.collect().to_dicts()
    ]
    caption = "Links whose two homes the fit knew. The filter helps if the links that it removes are seldom local."
    return Table("What the filter did", caption, ("Links", "Number", "Within a state", "Within a city"), rows)
