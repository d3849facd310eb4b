"""Read-only queries on the catalog, and their results as text."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import duckdb

from geoloc_pipeline.errors import LakeError
from geoloc_pipeline.lake.catalog import refresh_catalog
from geoloc_pipeline.lake.store import Lake

BATCH_ROWS = 10_000
FORMULA = re.compile(r"[=+\-@\t\r]")


def connect(lake: Lake) -> duckdb.DuckDBPyConnection:
    """A read-only connection to the lake as it is published now, with times in UTC."""
    if not lake.stores():
        raise LakeError(f"The lake in {lake.path} is empty. Run `geoloc run` first.")
    refresh_catalog(lake)
    # Attached, since DuckDB would hand a process that still has the old file open that same old catalog.
    connection = duckdb.connect()
    connection.execute("ATTACH '" + str(lake.catalog).replace("'", "''") + "' AS lake (READ_ONLY); USE lake")
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def print_query(lake: Lake, query: str, style: str, out: TextIO) -> None:
    """Write a query's result as a table to read, as CSV, or as a JSON array."""
    try:
        with connect(lake) as connection:
            result = connection.sql(query)
            if result is None:
                return
            if style == "table":
                result.show(max_rows=200, max_width=240, null_value="")
            elif style == "csv":
                writer = csv.writer(out, lineterminator="\n")
                writer.writerow(result.columns)
                writer.writerows(map(_as_text, row) for row in _rows(result))
            else:
                out.write("[")
                for place, row in enumerate(_rows(result)):
                    record = json.dumps(dict(zip(result.columns, row, strict=True)), default=str, ensure_ascii=False)
                    out.write(",\n" * bool(place) + record)
                out.write("]\n")
    except duckdb.Error as error:
        raise LakeError(str(error)) from None


def _rows(result: duckdb.DuckDBPyRelation) -> Iterator[Sequence[Any]]:
    while batch := result.fetchmany(BATCH_ROWS):
        yield from batch


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe before it keeps it text."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
