"""Writing the reports."""

from pathlib import Path

from geoloc_pipeline.lake.records import replace_file
from geoloc_pipeline.lake.store import Store
from geoloc_pipeline.lake.tables import Published
from geoloc_pipeline.reports.charts import templates


def write_report(store: Store) -> Path:
    """Write the page on a dataset's published release, and the lake's index. Returns the page."""
    tables = Published(store)
    scores = tables["metrics"].filter(split="test", subset="all").collect().rows() if "metrics" in tables else []
    page = templates().get_template("report.html").render(name=store.name, release=tables.release, scores=scores)
    replace_file(store.report, page.encode())
    names = [other.name for other in store.lake.stores() if other.report.exists()]
    replace_file(store.lake.path / "index.html", templates().get_template("index.html").render(names=names).encode())
    return store.report
