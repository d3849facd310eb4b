"""Placing one text, through the same code as a whole dataset."""

from typing import NamedTuple

import polars as pl

from geoloc_pipeline.documents.footprint.engine import place
from geoloc_pipeline.documents.footprint.model import Model
from geoloc_pipeline.documents.matching import find_mentions


class Located(NamedTuple):
    """Where a text is. The first three are None when it names no known place."""

    lat: float | None
    lon: float | None
    radius_km: float | None
    mentions: pl.DataFrame
    """start, end, text, name and candidates, as in place_mentions."""


def locate(text: str, places: pl.DataFrame, place_names: pl.DataFrame, footprint_model: pl.DataFrame) -> Located:
    """Place a text with footprint, given a dataset's tables of those names."""
    documents = pl.DataFrame({"document_id": [""], "text": [text.encode(errors="replace").decode()]})
    mentions = find_mentions(documents, place_names)
    found = place(documents, mentions, place_names, places, Model.load(footprint_model))
    return Located(found["lat"][0], found["lon"][0], found["radius_km"][0], mentions.drop("document_id"))
