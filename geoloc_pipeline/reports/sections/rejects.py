"""Why rows were rejected. File names can hold handles and reasons can quote values, so neither is shown as it is."""

import polars as pl

from geoloc_pipeline.reports.page import Section, Table
from geoloc_pipeline.reports.results import Results

SHOWN = 15
MAX_REASON = 160
VALUES = {r"(?s)(^|\s)'.*'": "${1}'…'", r"\S*(?:@|://)\S*|-?\d+[.,]\d+|\d{5,}": "…"}
"""Whatever is in single quotes, where readers put a row's value, and all that looks like a handle, id or coordinate."""


def rejects(results: Results) -> Section | None:
    """Rejected rows by input and reason."""
    if not results.has("rejects"):
        return None
    reason = pl.col("reason")
    for pattern, gap in VALUES.items():
        reason = reason.str.replace_all(pattern, gap)
    groups = (
        results.tables["rejects"]
        .group_by("input", "reason", "file")
        .len("rows")
        .group_by("input", reason.str.head(MAX_REASON))
        .agg(pl.col("rows").sum(), files=pl.col("file").n_unique())
        .sort("rows", "input", "reason", descending=[True, False, False])
        .collect()
    )
    rows = [(name, why, f"{count:,}", f"{files:,}") for name, why, count, files in groups.head(SHOWN).iter_rows()]
    rest = f"{groups['rows'][SHOWN:].sum():,} more rows have rarer reasons. " * (len(groups) > SHOWN)
    caption = rest + "Values and file names are withheld here. The table rejects gives each row's file and line."
    intro = (
        "These rows of the inputs could not be used as they were. If they are not a random few, results may be skewed."
    )
    table = Table("", caption, ("Input", "Reason", "Rows", "Files"), rows, words=2, wide=True)
    return Section("Rejects", "What was rejected", intro, [table])
