"""Whether stored rows keep to their schema, found without holding them."""

import dataframely as dy
import numpy as np
import polars as pl


def repeated(keys: pl.Series) -> pl.Series:
    """The numbers that occur more than once. Sorting finds them in a fraction of a hash table's time and memory."""
    ordered = np.sort(keys.to_numpy())
    return pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])


def broken_rules(rows: pl.LazyFrame, schema: type[dy.Schema]) -> dict[str, int]:
    """How many rows break each rule that any does.

    Each rule is a query of its own, which Parquet's statistics answer for most columns without reading them.
    """
    faults = {
        f"{name}|{rule}": pl.col(name).is_null() if rule == "nullability" else ~holds
        for name, column in schema.columns().items()
        for rule, holds in column.validation_rules(pl.col(name)).items()
    }
    breaking = {rule: rows.filter(fault) for rule, fault in faults.items()}
    if key := schema.primary_key():
        hashed = pl.struct(key).hash()
        if len(suspects := repeated(rows.select(hashed).collect(engine="streaming").to_series())):
            alike = rows.filter(hashed.is_in(suspects.implode()))
            breaking["primary_key"] = alike.filter(pl.struct(key).is_duplicated())
    counts = {rule: found.select(pl.len()).collect(engine="streaming").item() for rule, found in breaking.items()}
    return {rule: count for rule, count in counts.items() if count}
