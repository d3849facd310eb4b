"""The one reader of users' tables: delimited text, JSON, Parquet and workbooks, in batches of typed rows."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from geoloc_pipeline.errors import InputError, SettingsError
from geoloc_pipeline.sources.columns import Columns, check_unique, find_columns, missing_columns, reject, typed
from geoloc_pipeline.sources.delimited import BATCH_ROWS, dialect, split_rows
from geoloc_pipeline.sources.json_records import is_json, json_records, query
from geoloc_pipeline.sources.spec import Input
from geoloc_pipeline.sources.streams import UNDECODABLE, check_expansion, suffix, text_blocks

HEADER_ROWS = 30
"""The header may lie under this many rows of titles and notes."""
FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "xlsx"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
}
ARCHIVES = frozenset({".zip", ".tar", ".tgz", ".7z", ".rar", ".xz"})
NUMBER = r"-?\d+(?:\.\d+)?(?:[eE]-?\d+)?"


@dataclass(frozen=True)
class Headerless:
    """A published layout that has no header and no quoting."""

    first_line: str
    """A pattern for its first line that is not a # comment. Its group `sep`, if any, is the separator; else a tab."""
    names: tuple[str | None, ...]
    """Our name for each field. Further fields are ignored."""

    def separator(self, head: str) -> str | None:
        """The separator, if a file that starts with this text has the layout."""
        match = re.match(rf"(?:#.*\n|\n)*{self.first_line}", head)
        return match and match.groupdict().get("sep", "\t")


class Opened(NamedTuple):
    """A file whose format is known. Text comes with its first block, and with all its blocks, that one included."""

    format: str
    head: str
    blocks: Iterator[str]


def read_table(
    path: Path, spec: Input, columns: Columns, *, others: bool = False, headerless: Headerless | None = None
) -> Iterator[pl.DataFrame]:
    """A file's rows in batches: the expected columns, typed, then `line` and `reason`. There is always one batch.

    With `others`, the file's further columns are kept, as text. A file that lacks a header may have the given layout.
    """
    with naming(path):
        opened = open_table(path, spec)
        yield from table_rows(path, spec, columns, opened, others=() if others else None, headerless=headerless)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the errors of reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(path.name) else f"{path.name}: {error}") from None


def open_table(path: Path, spec: Input) -> Opened:
    """A file, with the format that the input, its name or its first characters give."""
    if suffix(path) in ARCHIVES and not spec.format:
        raise InputError("archives are not read. Unpack it; single files may stay compressed as .gz, .zst or .bz2.")
    kind = spec.format or FORMATS.get(suffix(path))
    if kind in ("parquet", "xlsx"):
        return Opened(kind, "", iter(()))
    blocks = text_blocks(path, spec.encoding)
    head = next(blocks, "")
    if head.startswith(UNDECODABLE):
        raise InputError(f'it is not {spec.encoding} text. Set `encoding`, such as "utf-16", or `format`.')
    return Opened(kind or ("json" if is_json(head) else "csv"), head, chain([head], blocks))


def table_rows(
    path: Path,
    spec: Input,
    columns: Columns,
    opened: Opened,
    *,
    others: Collection[str] | None = None,
    headerless: Headerless | None = None,
) -> Iterator[pl.DataFrame]:
    """As read_table, for an opened file. Further columns are kept if `others` lists the names that they may not take."""
    if unknown := sorted(spec.columns.keys() - columns.keys()):
        raise SettingsError(f"columns: this input has no {unknown[0]!r}; expected one of {', '.join(columns)}.")
    kind, head, blocks = opened
    if kind == "parquet":
        batches = _framed(_parquet(path), 1, columns, spec, others=others)
    elif kind == "xlsx":
        batches = _workbook(path, columns, spec, others=others)
    elif not head or head.isspace():
        batches = iter(())
    elif kind == "json":
        batches = json_cells(json_records(blocks), columns, spec, others=others)
    elif headerless and not spec.columns and (separator := headerless.separator(head)):
        batches = headerless_cells(blocks, separator, headerless)
    else:
        batches = _delimited(head, blocks, columns, spec, others=others)
    nothing = pl.DataFrame(schema={"line": pl.Int64, "reason": pl.String})
    for cells in chain([next(batches, nothing)], batches):
        yield typed(cells, columns, spec).select(*columns, pl.exclude(*columns))


def headerless_cells(blocks: Iterable[str], separator: str, layout: Headerless) -> Iterator[pl.DataFrame]:
    """The cells of a published layout."""
    found = {name: position for position, name in enumerate(layout.names) if name}
    for batch in split_rows(blocks, separator, quoted=False):
        cells = _filled(batch.select("line", "reason", **_fields(found)))
        yield cells.filter(~pl.col(next(iter(found))).str.starts_with("#"))


def _fields(positions: Mapping[str, int]) -> dict[str, pl.Expr]:
    return {name: pl.col("fields").list.get(position, null_on_oob=True) for name, position in positions.items()}


def _filled(cells: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that are empty."""
    said = pl.exclude("line").cast(pl.String).str.contains(r"\S")
    return cells.filter(pl.any_horizontal(said))


def _header(rows: Sequence[Sequence[str | None] | None], columns: Columns, spec: Input) -> tuple[int, dict[str, int]]:
    """Which of a file's first rows is its header, and where our columns are in it; -1 for columns by position."""
    by_position = any(isinstance(theirs, int) for theirs in spec.columns.values())
    candidates = [find_columns(row or (), columns, spec) for row in ([()] if by_position else rows or [()])]
    best = max(
        range(len(candidates)),
        key=lambda row: (not missing_columns(candidates[row], columns, spec), len(candidates[row])),
    )
    found = candidates[best]
    if missing := missing_columns(found, columns, spec):
        # A row in which nothing is recognised may be data, which messages never show.
        seen = (
            f" among {', '.join(str(name)[:30] for name in (rows[best] or ())[:30])}"
            if found and not by_position
            else ""
        )
        raise InputError(
            f"there is no column for {' or '.join(str(spec.columns.get(name) or name) for name in missing)}{seen}. "
            f'Name it with `columns = {{ {missing[0]} = "…" }}`, or give positions if there is no header'
            f"{'' if found else '; if the header is right, set `separator`'}."
        )
    if not by_position:
        check_unique(rows[best] or (), found, spec)
    return -1 if by_position else best, found


def _others(
    names: Sequence[str | None], found: Mapping[str, int], columns: Columns, others: Collection[str] | None
) -> dict[str, int]:
    """The positions of the further columns, under distinct names that SQL takes without quotes."""
    if others is None:
        return {}
    taken = {*columns, *others, "file", "line", "reason", "fields"}
    kept: dict[str, int] = {}
    for position, theirs in enumerate(names):
        name = re.sub(r"\W+", "_", theirs or "").strip("_").lower()
        if name and position not in found.values():
            while name in taken or name in kept:
                name += "_"
            kept[name] = position
    return kept


def _delimited(
    head: str, blocks: Iterable[str], columns: Columns, spec: Input, *, others: Collection[str] | None
) -> Iterator[pl.DataFrame]:
    separator, quoted = dialect(head, spec)
    batches = split_rows(blocks, separator, quoted=quoted)
    first = next(batches)
    rows = first["fields"].head(HEADER_ROWS + 1).to_list()
    at, found = _header(rows, columns, spec)
    names = rows[at] if at >= 0 else []
    positions = found | (_others(names, found, columns, others))
    fields, width = pl.col("fields"), len(names)
    for batch in chain([first.slice(at + 1)], batches):
        if names and (batch["fields"].list.len() != width).any():
            used = fields.list.join("").str.contains(r"\S")
            spilled = fields.list.slice(width).list.join("").str.contains(r"\S")
            short = used & (fields.list.len() <= max(found.values()))
            batch = batch.with_columns(reject(spilled, "more fields than the header has; a separator may lack quotes"))
            batch = batch.with_columns(reject(short, "fewer fields than the header has"))
        # Files that were joined end to end repeat their header.
        repeated = pl.all_horizontal(
            bool(names), *(pl.col(name).eq_missing(names[found[name]]) for name in found if names)
        )
        yield _filled(batch.select("line", "reason", **_fields(positions))).filter(~repeated)


def json_cells(
    records: Iterable[pl.DataFrame], columns: Columns, spec: Input, *, others: Collection[str] | None
) -> Iterator[pl.DataFrame]:
    """The cells of JSON objects. A mapped name with dots, such as `user.id`, reaches into nested ones."""
    further: dict[str, str] | None = None
    for batch in records:
        keys = query(batch, "json_keys(record)").explode().drop_nulls().unique(maintain_order=True).to_list()
        paths = {key: "/" + key.replace("~", "~0").replace("/", "~1") for key in keys}
        for theirs in spec.columns.values():
            if isinstance(theirs, str) and "." in theirs and theirs.split(".")[0] in keys:
                paths.setdefault(theirs, "/" + theirs.replace(".", "/"))
        names, pointers = list(paths), list(paths.values())
        found = find_columns(names, columns, spec)
        if further is None and keys:
            _header([names], columns, spec)
            further = {name: pointers[at] for name, at in _others(names, found, columns, others).items()}
        wanted = {name: pointers[found[name]] if name in found else "/\1" for name in columns} | (further or {})
        fields = query(batch, "json_extract_string(record, ?)", list(wanted.values()))
        yield batch.with_columns(fields=fields).select(
            "line", "reason", **_fields({name: at for at, name in enumerate(wanted)})
        )


def _framed(
    frames: Iterable[pl.DataFrame], line: int, columns: Columns, spec: Input, *, others: Collection[str] | None
) -> Iterator[pl.DataFrame]:
    """The cells of frames that come with names and types, whose first row has the given number."""
    for frame in frames:
        _, found = _header([frame.columns], columns, spec)
        if max(found.values()) >= frame.width:
            raise InputError(f"`columns` gives a position past the last column, {frame.width}.")
        further = _others(frame.columns, found, columns, others)
        cells = {name: _plain(frame.to_series(at)) for name, at in found.items()}
        cells |= {name: _plain(frame.to_series(at)).cast(pl.String) for name, at in further.items()}
        yield pl.DataFrame(cells).with_columns(line=pl.int_range(line, line + pl.len()), reason=pl.lit(None, pl.String))
        line += frame.height


def _plain(values: pl.Series) -> pl.Series:
    """Values that can be cast to text: nested ones become JSON, and bytes that are not text become hexadecimal."""
    if values.dtype == pl.Binary:
        try:
            return values.cast(pl.String)
        except pl.exceptions.PolarsError:
            return values.bin.encode("hex")
    if values.dtype.is_nested():
        text = values.to_frame("v").to_struct().struct.json_encode()
        return text.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    return values.dt.to_string() if values.dtype == pl.Duration else values


def _parquet(path: Path) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            yield from map(pl.DataFrame, file.iter_batches(BATCH_ROWS * 2))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"it cannot be read as Parquet: {error}") from None


def _workbook(path: Path, columns: Columns, spec: Input, *, others: Collection[str] | None) -> Iterator[pl.DataFrame]:
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as parts:
                check_expansion(path, sum(part.file_size for part in parts.infolist()))
        book, sheet = fastexcel.read_excel(path), spec.sheet or 0
        top = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=HEADER_ROWS + 1, dtypes="string").to_polars()
        if top.is_empty():
            return
        at, _ = _header(top.rows(), columns, spec)
        frame = book.load_sheet(
            sheet, header_row=at if at >= 0 else None, skip_rows=0, schema_sample_rows=None
        ).to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(f"it cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    yield from map(_filled, _framed([frame], at + 2, columns, spec, others=others))
