"""The small JSON records that tie Delta tables into releases. They are part of the lake's format."""

import json
import os
import uuid
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Version:
    """One stored state of a table: a commit of its Delta log."""

    table: str
    number: int
    content: str
    """Hash of the rows. It is also the Dagster data version."""
    rows: int
    files: list[str]
    """Parquet files, in the order of the rows."""
    run_id: str
    written_at: str
    inputs: dict[str, int]
    """The version of each table that it was made from."""
    doc: str
    columns: dict[str, str]
    """Description by column."""


@dataclass(frozen=True)
class Head:
    """Where a table stands after the last step that made it or found it fresh."""

    version: int
    key: str
    """Hash of all that the step depends on. The step is fresh while this holds."""
    inputs: dict[str, int]
    """As the version's, but kept current when new inputs give the same rows."""
    checks: dict[str, tuple[bool, str]] = field(default_factory=dict)
    """Whether each check passed, and what it found."""
    preview: str | None = None
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For a raw table, what is known of each source file."""

    def __post_init__(self) -> None:
        # A head equals itself after a trip through JSON, which has no tuples and takes no NumPy booleans.
        checks = {name: (bool(passed), message) for name, (passed, message) in self.checks.items()}
        object.__setattr__(self, "checks", checks)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(passed for passed, _ in self.checks.values())


@dataclass(frozen=True)
class Release:
    """One version of each of a dataset's tables, which belong together."""

    number: int
    published_at: str
    run_id: str
    tables: dict[str, int]
    synthetic: bool
    restores: int | None = None
    """The earlier release that this one republishes."""
    held: bool = False
    """Whether runs must leave it published."""


def now() -> str:
    """The time, as records hold it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def save(path: Path, record: Any) -> None:
    """Write a record or a dict, so that readers see the old one or the new one, whole."""
    replace_file(path, json.dumps(record if isinstance(record, dict) else asdict(record), indent=1).encode())


def load(path: Path) -> dict[str, Any]:
    """A record's fields."""
    return dict(json.loads(path.read_bytes()))


def replace_file(path: Path, data: bytes) -> None:
    """Write a file under a temporary name and rename it in."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
