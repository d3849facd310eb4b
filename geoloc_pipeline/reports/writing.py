"""Writing the reports."""

from pathlib import Path

from geoloc_pipeline.lake.store import Store


def write_report(store: Store) -> Path:
    """The report on a dataset's published release."""
    return store.report
