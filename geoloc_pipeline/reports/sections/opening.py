"""What was placed, how accurately, and what was rejected."""

from collections.abc import Iterator, Mapping

import polars as pl

from geoloc_pipeline.evaluation.bootstrap import Score
from geoloc_pipeline.reports.page import Fact, Section, counted, interval, km, percent
from geoloc_pipeline.reports.results import Results


def opening(results: Results) -> Section:
    """The figures that a reader in a hurry needs."""
    facts = [*_accounts(results), *_documents(results)]
    if not facts:
        facts = [Fact("Placed", "Nothing yet", "This release holds no accounts or documents with a place.")]
    return Section("Summary", "", "", [*facts, *_rejected(results)])


def _accounts(results: Results) -> Iterator[Fact]:
    if not results.has("accounts"):
        return
    is_known, is_placed = pl.col("source").eq_missing("known"), pl.col("lat").is_not_null()
    counts = results.tables["accounts"].select(total=pl.len(), known=is_known.sum(), placed=is_placed.sum())
    total, known, placed = counts.collect().row(0)
    story = f"of {total:,}: {known:,} by a known home, {placed - known:,} inferred, {total - placed:,} left unplaced."
    yield Fact(
        "Accounts placed", f"{placed:,}", story if known < total else "All have a known home; none was inferred."
    )

    method = results.first_method("user_locations")
    if not (own := results.scores("users").get(method or "")):
        yield Fact("Accuracy for accounts", "Not measured", "This release scores no accounts against known homes.")
        return
    right = own[results.accuracy]
    yield Fact(
        f"Within {results.near_km:g} km",
        percent(right.value),
        f"of {counted(right.n, f'{results.split} account')} land this close to home, by {method}{_detail(right, own)}",
    )


def _documents(results: Results) -> Iterator[Fact]:
    if (method := results.document_method) is None or not results.has("document_locations"):
        return
    rows = results.tables["document_locations"].filter(method=method)
    total, placed = rows.select(pl.len(), pl.col("lat").count()).collect().row(0)
    yield Fact("Documents placed", f"{placed:,}", f"of {total:,}, by {method}; {total - placed:,} left unplaced.")

    if not (own := results.scores("documents", results.document_subset).get(method)):
        yield Fact("Accuracy for documents", "Not measured", "This release scores no documents against coordinates.")
        return
    right = own["within_1km"]
    story = f"of {counted(right.n, 'document')} land this close to their true place{_detail(right, own)}"
    yield Fact("Within 1 km", percent(right.value), story)


def _detail(right: Score, own: Mapping[str, Score]) -> str:
    ends = interval(percent(right.low), percent(right.high))
    return f" (95% interval {ends})" * bool(ends) + f". Median error {km(own['median_km'].value)}."


def _rejected(results: Results) -> Iterator[Fact]:
    if results.has("rejects"):
        inputs = results.tables["rejects"].group_by("input").len().sort("input").collect()
        story = ", ".join(f"{rows:,} in {name}" for name, rows in inputs.iter_rows())
        caption = f"{story}. The reasons are listed below." if story else "No row of the inputs was rejected."
        yield Fact("Rows rejected", f"{inputs['len'].sum():,}", caption)
