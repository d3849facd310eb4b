"""The folders of a lake, and the records of each dataset in it. Light to import: no table is opened here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from geoloc_pipeline.errors import LakeError
from geoloc_pipeline.lake import records
from geoloc_pipeline.lake.records import Head, Release, Version
from geoloc_pipeline.progress import log

FORMAT = 1


@dataclass(frozen=True)
class Lake:
    """A folder of datasets. A lake of a newer format is refused."""

    path: Path

    def __post_init__(self) -> None:
        marker = self.path / "format.json"
        if marker.exists() and (found := records.load(marker)["format"]) > FORMAT:
            raise LakeError(
                f"The lake in {self.path} has format {found}, and this release reads up to {FORMAT}. Upgrade geoloc."
            )

    @property
    def catalog(self) -> Path:
        """The DuckDB file of views."""
        return self.path / "lake.duckdb"

    def store(self, dataset: str) -> "Store":
        """One dataset's part of the lake, which need not exist yet."""
        return Store(self, dataset)

    def stores(self) -> list["Store"]:
        """Every dataset that has been written."""
        return [self.store(tables.parent.name) for tables in sorted(self.path.glob("*/tables"))]


@dataclass(frozen=True)
class Store:
    """A dataset's tables, their heads and versions, and its releases."""

    lake: Lake
    name: str

    @property
    def path(self) -> Path:
        """The dataset's folder."""
        return self.lake.path / self.name

    @property
    def report(self) -> Path:
        """The report on the published release."""
        return self.path / "report.html"

    def folder(self, table: str) -> Path:
        """A table's Delta folder."""
        return self.path / "tables" / table

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the dataset's one writer, waiting for any other. The lock dies with its process."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not (marker := self.lake.path / "format.json").exists():
            records.save(marker, {"format": FORMAT})
        lock = FileLock(self.path / ".lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("%s: waiting for another run to finish", self.name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def head_path(self, table: str) -> Path:
        """A head's record."""
        return self.path / "heads" / f"{table}.json"

    def head(self, table: str) -> Head | None:
        """Where a table stands, if it has been made."""
        path = self.head_path(table)
        return Head(**records.load(path)) if path.exists() else None

    def heads(self) -> dict[str, Head]:
        """The head of every table that has one."""
        return {path.stem: Head(**records.load(path)) for path in sorted(self.path.glob("heads/*.json"))}

    def move_head(self, table: str, head: Head) -> None:
        """Record where a table stands."""
        records.save(self.head_path(table), head)

    def version_path(self, table: str, number: int) -> Path:
        """A version's record."""
        return self.path / "versions" / table / f"{number:06}.json"

    def version(self, table: str, number: int) -> Version:
        """One stored version."""
        return Version(**records.load(self.version_path(table, number)))

    def latest(self, table: str) -> Version | None:
        """The version at a table's head."""
        head = self.head(table)
        return self.version(table, head.version) if head else None

    def versions(self) -> list[Version]:
        """Every stored version of every table."""
        return [Version(**records.load(path)) for path in sorted(self.path.glob("versions/*/*.json"))]

    def files(self, version: Version) -> list[Path]:
        """A version's Parquet files."""
        return [self.folder(version.table) / name for name in version.files]

    def release_path(self, number: int) -> Path:
        """A release's record."""
        return self.path / "releases" / f"{number:06}.json"

    def releases(self) -> list[Release]:
        """Every kept release, the oldest first."""
        return [Release(**records.load(path)) for path in sorted(self.path.glob("releases/*.json"))]

    def published(self) -> Release | None:
        """The release that users see."""
        newest = max(self.path.glob("releases/*.json"), default=None)
        return Release(**records.load(newest)) if newest else None
