"""Read-only queries on the catalog, and their results as text."""

import csv
import json
import re
from itertools import chain
from typing import TextIO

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


def print_result(connection: duckdb.DuckDBPyConnection, query: str, style: str, out: TextIO) -> None:
    """Write a query's result as a table to read, as CSV, or as a JSON array, and close the connection."""
    try:
        with connection:
            if style == "table":
                if (result := connection.sql(query)) is not None:
                    result.show(max_rows=200, max_width=240, null_value="")
                return
            names = [column[0] for column in connection.execute(query).description or ()]
            rows = chain.from_iterable(iter(lambda: connection.fetchmany(BATCH_ROWS), []))
            if style == "csv":
                csv.writer(out, lineterminator="\n").writerows(map(_as_text, row) for row in chain([names], rows))
            else:
                out.write("[")
                for place, row in enumerate(rows):
                    record = json.dumps(dict(zip(names, row, strict=True)), default=str, ensure_ascii=False)
                    out.write(",\n" * bool(place) + record)
                out.write("]\n")
    except duckdb.Error as error:
        raise LakeError(str(error)) from None


def _as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe before it keeps it text."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
