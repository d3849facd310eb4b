"""Rows in and out of a dataset's Delta tables."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from inspect import cleandoc
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import dataframely as dy
import polars as pl
from deltalake import CommitProperties, DeltaTable, Schema
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions
from polars.io.plugins import register_io_source

from geoloc_pipeline.errors import LakeError
from geoloc_pipeline.lake import records
from geoloc_pipeline.lake.hashing import RowHash
from geoloc_pipeline.lake.records import Release, Version
from geoloc_pipeline.lake.schemas.columns import Open
from geoloc_pipeline.lake.store import Store


class Part(NamedTuple):
    """A Parquet file in a table's folder. It belongs to the table once committed."""

    file: str
    content: str
    rows: int


def digest(*values: object) -> str:
    """A short hash of JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def conform(frame: pl.DataFrame | pl.LazyFrame, schema: type[dy.Schema]) -> pl.LazyFrame:
    """A frame with the schema's columns in its order and types. Nullable columns that it lacks are added."""
    present, declared = frame.collect_schema().names(), schema.columns()
    columns = [
        (pl.lit(None) if column.nullable and name not in present else pl.col(name)).cast(column.dtype).alias(name)
        for name, column in declared.items()
    ]
    others = [name for name in present if name not in declared] if issubclass(schema, Open) else []
    return frame.lazy().with_columns(columns).select(pl.selectors.by_name(*declared, *others))


def write_part(store: Store, table: str, rows: pl.LazyFrame) -> Part:
    """Stream rows to a new file. Polars writes it, not Delta, so that the rows keep their order."""
    path, schema, hashing = store.folder(table) / f"part-{uuid.uuid4().hex}.parquet", rows.collect_schema(), RowHash()
    # A reader decodes a whole group to get any of its rows, and a row of a sparse matrix is hundreds of values.
    group = 2**13 if any(dtype.is_nested() for dtype in schema.dtypes()) else 2**17
    try:
        hashing.of(rows).sink_parquet(path, compression_level=1, row_group_size=group, mkdir=True, sync_on_close="data")
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return _part(path, hashing, schema)


def write_batches(store: Store, table: str, batches: Iterable[pl.DataFrame]) -> Part:
    """As write_part, for one or more frames whose columns may differ. Each is written while the next is made."""
    runs: list[Path] = []
    try:
        for schema, run in groupby(batches, lambda batch: batch.schema):
            part = write_part(store, table, _lazily(run, schema))
            runs.append(store.folder(table) / part.file)
        if len(runs) > 1:
            return write_part(store, table, scan_files(runs))
        runs.clear()
        return part
    finally:
        for path in runs:
            path.unlink()


def _lazily(batches: Iterator[pl.DataFrame], schema: pl.Schema) -> pl.LazyFrame:
    """A frame that can be read once, whole."""
    return register_io_source(lambda *_: batches, schema=schema)


def stored_part(path: Path) -> Part:
    """A Parquet file, with a hash of its rows in their order."""
    stored, hashing = pl.scan_parquet(path, glob=False), RowHash()
    hashing.of(stored).select(pl.len()).collect(engine="streaming")
    return _part(path, hashing, stored.collect_schema())


def _part(path: Path, hashing: RowHash, schema: pl.Schema) -> Part:
    return Part(path.name, digest(hashing.total, hashing.rows, str(schema)), hashing.rows)


def described(schema: type[dy.Schema]) -> tuple[str, dict[str, str]]:
    """What a table holds, and what each of its columns does."""
    return cleandoc(schema.__doc__ or ""), {name: column.description or "" for name, column in schema.columns().items()}


def commit(
    store: Store,
    table: str,
    description: tuple[str, dict[str, str]],
    parts: Sequence[Part],
    run_id: str,
    inputs: Mapping[str, int],
) -> Version:
    """Make these files the table's content. The same rows as at its head keep that version."""
    folder, latest, (doc, columns) = store.folder(table), store.latest(table), description
    content, files = digest([part.content for part in parts]), [part.file for part in parts]
    if latest and (latest.content, latest.doc, latest.columns) == (content, doc, columns):
        for unused in set(files) - set(latest.files):
            (folder / unused).unlink()
        return latest
    number = _commit_to_delta(folder, files, CommitProperties(custom_metadata={"run_id": run_id}))
    rows = sum(part.rows for part in parts)
    version = Version(table, number, content, rows, files, run_id, records.now(), dict(inputs), doc, columns)
    records.save(store.version_path(table, number), version)
    return version


def write_table(
    store: Store, table: str, schema: type[dy.Schema], rows: pl.LazyFrame, run_id: str, inputs: Mapping[str, int]
) -> Version:
    """Store a table's rows as one file."""
    return commit(store, table, described(schema), [write_part(store, table, rows)], run_id, inputs)


def _commit_to_delta(folder: Path, files: list[str], properties: CommitProperties) -> int:
    columns = {name: _delta_type(dtype) for name, dtype in _union_schema([folder / file for file in files]).items()}
    schema = Schema.from_arrow(pl.DataFrame(schema=columns).to_arrow(compat_level=pl.CompatLevel.oldest()).schema)
    # No statistics: they would copy ids and coordinates into the log.
    stats = {file: (folder / file).stat() for file in files}
    added = [AddAction(file, s.st_size, {}, s.st_mtime_ns // 10**6, True, "{}") for file, s in stats.items()]
    if not any(folder.glob("_delta_log/*.json")):
        keep_log = {"delta.enableExpiredLogCleanup": "false"}
        create_table_with_add_actions(str(folder), schema, added, configuration=keep_log, commit_properties=properties)
        return 0
    delta = DeltaTable(folder)
    present = {Path(uri).name for uri in delta.file_uris()}
    if present.isdisjoint(files):
        delta.create_write_transaction([*added], "overwrite", schema, commit_properties=properties)
    else:
        changes: list[AddAction | RemoveAction] = [action for action in added if action.path not in present]
        changes += [RemoveAction(file, True, int(time.time() * 1000)) for file in present - set(files)]
        delta.create_write_transaction(changes, "append", schema, commit_properties=properties)
    delta.update_incremental()
    return delta.version()


def _delta_type(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.Array | pl.List):
        return pl.List(_delta_type(dtype.inner))  # type: ignore[arg-type]
    return pl.Int64() if dtype.is_unsigned_integer() else dtype


def _union_schema(files: Sequence[Path]) -> dict[str, pl.DataType]:
    return {name: dtype for file in files for name, dtype in pl.scan_parquet(file, glob=False).collect_schema().items()}


def scan_files(files: Sequence[Path]) -> pl.LazyFrame:
    """Rows of Parquet files in their order. Files of a raw table may differ in their undeclared columns."""
    return pl.scan_parquet(list(files), schema=_union_schema(files), missing_columns="insert", glob=False)


def scan(store: Store, version: Version) -> pl.LazyFrame:
    """A version's rows."""
    return scan_files(store.files(version))


class Published(Mapping[str, pl.LazyFrame]):
    """The tables of a dataset's published release, by name."""

    def __init__(self, store: Store) -> None:
        release = store.published()
        if release is None:
            raise LakeError(f"{store.name} has no release yet. Run `geoloc run {store.name}`.")
        self.store = store
        self.release: Release = release

    def __getitem__(self, table: str) -> pl.LazyFrame:
        return scan(self.store, self.store.version(table, self.release.tables[table]))

    def __iter__(self) -> Iterator[str]:
        return iter(self.release.tables)

    def __len__(self) -> int:
        return len(self.release.tables)
