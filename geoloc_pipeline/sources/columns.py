"""The columns that an input expects: how they are found among a file's, typed, and rejected."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from geoloc_pipeline.errors import InputError
from geoloc_pipeline.sources.spec import Input
from geoloc_pipeline.sources.times import parse_times

MISSING = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-"]
"""How R, pandas, databases and people write a missing number or time."""


@dataclass(frozen=True)
class Column:
    """A column that an input expects. An `account` is an id that may be written with a leading @."""

    kind: Literal["id", "account", "text", "time", "number", "lat", "lon"]
    required: bool = False
    """The file must have it, and a row that leaves it empty is rejected."""
    synonyms: tuple[str, ...] = ()
    """Other names for it, the best first. Case, spaces and punctuation never matter."""


Columns = Mapping[str, Column]


def point(*, required: bool = False) -> dict[str, Column]:
    """The columns `lat` and `lon`."""
    return {
        "lat": Column("lat", required, ("latitude", "home_lat", "geo_lat")),
        "lon": Column("lon", required, ("longitude", "lng", "long", "home_lon", "geo_lon")),
    }


def reject(condition: pl.Expr, why: str) -> pl.Expr:
    """`reason`, set for the rows that meet the condition and had none."""
    return pl.coalesce("reason", pl.when(condition).then(pl.lit(why))).alias("reason")


def find_columns(names: Sequence[str | None], columns: Columns, spec: Input) -> dict[str, int]:
    """The position of each expected column that is among a file's names. The user's mapping comes first."""
    keys = [_key(name or "") for name in names]
    found: dict[str, int] = {}
    for name, theirs in spec.columns.items():
        if isinstance(theirs, int):
            found[name] = theirs - 1
        elif theirs and _key(theirs) in keys:
            found[name] = names.index(theirs) if theirs in names else keys.index(_key(theirs))
    for name, column in columns.items():
        free = [key for key in map(_key, (name, *column.synonyms)) if key in keys]
        free = [key for key in free if keys.index(key) not in found.values()]
        if name not in spec.columns and free:
            found[name] = keys.index(free[0])
    return found


def missing_columns(found: Mapping[str, int], columns: Columns, spec: Input) -> list[str]:
    """The columns that a file must have and lacks: required ones, mapped ones, and the other half of a point."""
    half = ("lat" in found) != ("lon" in found)
    return [
        name
        for name, column in columns.items()
        if name not in found and (column.required or spec.columns.get(name) or (half and name in ("lat", "lon")))
    ]


def check_unique(names: Sequence[str | None], found: Mapping[str, int], spec: Input) -> None:
    """Refuse a header in which two columns could be the same one of ours."""
    keys = [_key(name or "") for name in names]
    for name, position in found.items():
        if name not in spec.columns and keys.count(keys[position]) > 1:
            raise InputError(f"two columns are named {names[position]!r}. Rename one.")


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def typed(cells: pl.DataFrame, columns: Columns, spec: Input) -> pl.DataFrame:
    """Cells, with `line` and `reason`, made into their columns' kinds. A value that does not fit rejects its row."""
    rows = cells
    for name, column in columns.items():
        if name not in rows.columns:
            rows = rows.with_columns(pl.lit(None, dtype=_DTYPES.get(column.kind, pl.String)).alias(name))
            continue
        if column.kind == "time":
            rows = _with_time(rows, name, spec)
        elif column.kind in ("number", "lat", "lon"):
            rows = _with_number(rows, name, degrees=column.kind != "number")
        else:
            rows = _with_text(rows, name, column)
        if column.required:
            rows = rows.with_columns(reject(pl.col(name).is_null(), f"{name} is empty"))
    return check_points(rows) if "lat" in columns and "lon" in columns else rows


_DTYPES: dict[str, pl.DataType] = {
    "time": pl.Datetime("us", "UTC"),
    **dict.fromkeys(("number", "lat", "lon"), pl.Float64()),
}


def check_points(rows: pl.DataFrame) -> pl.DataFrame:
    """Reject the rows whose `lat` and `lon` are no place on Earth, and empty their coordinates."""
    lat, lon = pl.col("lat"), pl.col("lon")
    faults = {
        "only one of lat and lon is given": lat.is_null() != lon.is_null(),
        "the point is (0, 0), which stands for unknown": (lat == 0) & (lon == 0),
        "lat is out of range; lat and lon may be swapped": lat.abs().is_between(90, 180, "right") & (lon.abs() <= 90),
        "lat or lon is out of range": (lat.abs() > 90) | (lon.abs() > 180),
    }
    for why, fault in faults.items():
        rows = rows.with_columns(reject(fault, why))
    return rows.with_columns(pl.when(pl.col("reason").is_null()).then(pl.col("lat", "lon")))


def clean_text(text: pl.Expr) -> pl.Expr:
    """Text with its accents composed and no space around it; null if nothing is left."""
    cleaned = text.str.strip_chars().str.normalize("NFC")
    return pl.when(cleaned != "").then(cleaned)


def _with_text(rows: pl.DataFrame, name: str, column: Column) -> pl.DataFrame:
    value = pl.col(name)
    if column.kind == "text":
        return rows.with_columns(clean_text(value.cast(pl.String)))
    why = f"{name} was stored as a number and has lost digits; export it as text"
    if rows.schema[name].is_float():
        # A spreadsheet keeps 15 digits.
        rows = rows.with_columns(value.fill_nan(None)).with_columns(reject(value.abs() >= 1e15, why))
    value = value.cast(pl.String).str.strip_chars()
    rows = rows.with_columns(value.str.strip_prefix("@") if column.kind == "account" else value)
    value = pl.col(name)
    return rows.with_columns(
        reject(value.str.contains(r"^\d([.,]\d+)?[eE]\+\d+$|^\d\.\d+[eE]\d+$|^\d{17,}\.0$"), why),
        clean_text(pl.when(value.str.contains(r"^\d+\.0$")).then(value.str.strip_suffix(".0")).otherwise(value)),
    )


def _given(name: str) -> pl.Expr:
    return ~pl.col(name).cast(pl.String).str.strip_chars().str.to_lowercase().is_in(MISSING)


def _with_number(rows: pl.DataFrame, name: str, *, degrees: bool) -> pl.DataFrame:
    if rows.schema[name].is_numeric():
        return rows.with_columns(pl.col(name).cast(pl.Float64).fill_nan(None))
    # Degrees never reach a thousand, so their comma can only be a decimal one.
    spellings = {"\N{MINUS SIGN}": "-"} | ({",": ".", "°": ""} if degrees else {})
    number = pl.col(name).cast(pl.String).str.replace_many(spellings).str.strip_chars().cast(pl.Float64, strict=False)
    return _with_parsed(rows, rows.select(number.fill_nan(None)).to_series(), f"{name} is not a number")


def _with_time(rows: pl.DataFrame, name: str, spec: Input) -> pl.DataFrame:
    return _with_parsed(rows, parse_times(rows[name], spec), f"{name} is not a time that is known; set `date_format`")


def _with_parsed(rows: pl.DataFrame, parsed: pl.Series, why: str) -> pl.DataFrame:
    if parsed.null_count() > rows[parsed.name].null_count():
        rows = rows.with_columns(reject(pl.lit(parsed).is_null() & _given(parsed.name), why))
    return rows.with_columns(parsed)
