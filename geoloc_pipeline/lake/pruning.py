"""Deleting old releases, and the files that only they need. Callers hold the dataset's lock."""

import shutil
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from deltalake import DeltaTable

from geoloc_pipeline.lake.store import Store


def prune(store: Store, keep: int, spare_days: float) -> tuple[int, int]:
    """Keep the newest releases, those superseded lately, and work in progress. Returns releases and bytes deleted."""
    size, releases = _size(store), store.releases()
    since = datetime.now(UTC) - timedelta(days=spare_days)
    superseded = list(pairwise(releases))[: max(len(releases) - keep, 0)]
    dropped = [old for old, new in superseded if not spare_days or datetime.fromisoformat(new.published_at) <= since]
    for release in dropped:
        store.release_path(release.number).unlink()

    needed: dict[str, set[int]] = defaultdict(set)
    for release in store.releases():
        for table, number in release.tables.items():
            needed[table].add(number)
    for table, head in store.heads().items():
        # A table that later releases left out is of a method no longer listed. Raw rows may exist nowhere else.
        newer = not releases or store.version(table, head.version).written_at >= releases[-1].published_at
        if table in needed or newer or head.parts:
            needed[table].add(head.version)
        else:
            store.head_path(table).unlink()
    for folder in store.path.glob("tables/*"):
        keep_only(store, folder.name, needed[folder.name])
    for spool in store.path.glob(".batches*"):  # Left by a killed run.
        shutil.rmtree(spool)
    return len(dropped), max(size - _size(store), 0)


def keep_only(store: Store, table: str, numbers: set[int]) -> None:
    """Delete a table's other versions, and any file that a killed run wrote but never committed."""
    for record in store.version_path(table, 0).parent.glob("*.json"):
        if int(record.stem) not in numbers:
            record.unlink()
    if not numbers:
        shutil.rmtree(store.folder(table))
        return
    delta = DeltaTable(store.folder(table))
    if delta.version() not in numbers:  # Delta always keeps its own latest version.
        delta.restore(max(numbers))
    delta.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True, keep_versions=sorted(numbers))


def _size(store: Store) -> int:
    return sum(path.stat().st_size for path in store.path.rglob("*") if path.is_file())
