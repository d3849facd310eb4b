"""What a report costs: on GeoText, and on the sample's release repeated up to 450,000 accounts and a million documents.

Run from the repository's root, with GEOLOC_DATA set: python benchmarks/reports.py
"""

from pathlib import Path

import polars as pl
from harness import data, measure, print_table, scratch_project

from geoloc_pipeline.lake import releases, tables
from geoloc_pipeline.lake.store import Lake, Store

PROJECT = """
[datasets.geotext]
preset = "geotext"
posts = "$GEOLOC_DATA/geotext/user_info.*.gz"
splits = "$GEOLOC_DATA/geotext/splits/fold0.csv"

[datasets.sample]
preset = "sample"
"""
# A new process that has loaded what every run loads, so that the report pays for its own imports.
TIMED = """
import sys, time, pathlib, geoloc_pipeline.defs.assets
from geoloc_pipeline.lake.store import Lake
from geoloc_pipeline.reports.writing import write_report
store = Lake(pathlib.Path("data_lake")).store(sys.argv[1])
store.report.unlink(missing_ok=True)
(store.lake.path / "index.html").unlink(missing_ok=True)
for _ in range(2):
    start = time.process_time()
    write_report(store)
    print(time.process_time() - start)
"""
REPEATED = {
    "accounts": ("accounts", "roster", "homes", "user_locations", "friend_edges"),
    "documents": ("document_locations", "document_points"),
}
IDS = pl.selectors.by_name("user_id", "other_id", "document_id", require_all=False)


def repeated(sample: Store, kind: str, size: int) -> str:
    """Publish a dataset that holds the sample's accounts or documents many times over. Returns its name."""
    source, store = tables.Published(sample), sample.lake.store(f"{kind}_{size}")
    copies = pl.LazyFrame({"copy": range(size // source[kind].select(pl.len()).collect().item())})
    numbers = {}
    for table, rows in source.items():
        if table in REPEATED[kind]:
            rows = copies.join(rows, how="cross").with_columns(IDS + "_" + pl.col("copy").cast(pl.String)).drop("copy")
        numbers[table] = tables.commit(store, table, ("", {}), [tables.write_part(store, table, rows)], "", {}).number
    releases.publish(store, numbers, "", synthetic=True)
    return store.name


def cost(root: Path, name: str) -> tuple[str, float, str, int, float]:
    """A row of the table."""
    timed = measure(["python", "-c", TIMED, name], root)
    first, again = map(float, timed.output.split()[-2:])
    return (
        name,
        first,
        f"{again:.3f}",
        Lake(root / "data_lake").store(name).report.stat().st_size // 1000,
        timed.peak_gib,
    )


if __name__ == "__main__":
    data()
    with scratch_project(PROJECT) as root:
        measure(["geoloc", "run"], root)
        rows = [cost(root, "geotext"), cost(root, "sample")]
        sample = Lake(root / "data_lake").store("sample")
        sizes = [("accounts", 45_000), ("accounts", 450_000), ("documents", 100_000), ("documents", 1_000_000)]
        rows += [cost(root, repeated(sample, kind, size)) for kind, size in sizes]
        print_table(("Release", "CPU seconds", "Unchanged", "Page, kB", "Peak GiB"), rows)
