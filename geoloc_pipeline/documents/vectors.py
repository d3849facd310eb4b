"""Stored vectors of documents and of places' names."""

import polars as pl

from geoloc_pipeline.text.encoders.store import embed
from geoloc_pipeline.text.encoders.transformer import TransformerEncoder


def encode(rows: pl.DataFrame, column: str, model: str, max_tokens: int, previous: pl.DataFrame | None) -> pl.DataFrame:
    """The vectors of a column's texts. Those that were stored before are not computed again."""
    return embed(rows[column], TransformerEncoder(model, max_tokens), previous)
