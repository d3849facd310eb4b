"""Delimited text as rows of fields. DuckDB finds the dialect, and the standard library reads quoted fields."""

import csv
import io
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import polars as pl

from geoloc_pipeline.sources.spec import Input
from geoloc_pipeline.sources.streams import MAX_LINE_CHARS, encoding_fault, numbered_lines

SNIFFED_CHARS = 1 << 16
BATCH_ROWS = 100_000
_SNIFF = "SELECT Delimiter, Quote FROM sniff_csv(?, all_varchar=true, header=false, ignore_errors=true, comment='')"


def dialect(head: str, spec: Input) -> tuple[str, bool]:
    """The separator of a file that starts with this text, and whether quotes enclose its fields."""
    separator, quoted = spec.separator, spec.quoted
    if separator is None or (quoted is None and separator == "\t"):
        import duckdb

        sample = head[: head.find("\n", SNIFFED_CHARS) + 1 or None]
        with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as db:
            copy = Path(folder, "head.csv")
            copy.write_text(sample, encoding="utf-8", newline="")
            try:
                [(found, quote)] = db.execute(_SNIFF, [str(copy)]).fetchall()
            except duckdb.InvalidInputException:
                found, quote = ",", '"'
        separator = separator or found
        if quoted is None and separator == "\t" and quote != '"' and '"' in sample:
            quoted = False
    return separator, quoted is not False


def split_rows(blocks: Iterable[str], separator: str, *, quoted: bool) -> Iterator[pl.DataFrame]:
    """Batches of `line`, `fields` (a list) and `reason`."""
    for batch in _unquoted(blocks, separator) if quoted else numbered_lines(blocks):
        broken = pl.when(pl.col("record").is_null()).then(pl.lit("a quote is not closed, or text follows it"))
        yield batch.select(
            "line",
            fields=pl.col("record").str.split("\0" if quoted else separator),
            reason=pl.coalesce(broken, encoding_fault()),
        )


def _unquoted(blocks: Iterable[str], separator: str) -> Iterator[pl.DataFrame]:
    """Records with their fields joined by NUL, which no block holds. Every line of a broken record is a null one."""
    csv.field_size_limit(MAX_LINE_CHARS)
    lines = chain.from_iterable(map(io.StringIO, blocks))
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=separator != " ")
    joined = map("\0".join, reader)
    while True:
        done = counted = reader.line_num
        records: list[str | None] = []
        while len(records) < BATCH_ROWS:
            start = len(records)
            try:
                records.extend(islice(joined, BATCH_ROWS - start))
                break
            except csv.Error:
                counted += sum(record.count("\n") + 1 for record in records[start:] if record is not None)
                records.extend([None] * (reader.line_num - counted))
                counted = reader.line_num
        if not records:
            return
        spans = pl.col("record").str.count_matches("\n", literal=True).fill_null(0).cast(pl.Int64) + 1
        yield (
            pl.Series("record", records, dtype=pl.String)
            .to_frame()
            .with_columns(line=done + 1 + spans.cum_sum() - spans)
        )
