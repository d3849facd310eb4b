"""Which homes each fit may see."""

import polars as pl

from geoloc_pipeline.settings import Settings


class FitSettings(Settings):
    """Which fits are made."""

    always_final: bool = False
    """Make the final fit even when there are no targets."""


def labels(homes: pl.DataFrame, splits: pl.DataFrame, settings: FitSettings) -> pl.DataFrame:
    """The scored fit, where there is something to train on and to score, and the final fit, where it is needed."""
    roles = set(splits["split"].unique())
    known = homes.select("user_id", "lat", "lon").join(splits.filter(pl.col("split") != "target"), on="user_id")
    is_scored = "train" in roles and bool(roles & {"dev", "test"})
    is_final = "target" in roles or settings.always_final or not is_scored
    scored = known.filter(pl.col("split") != "test", is_scored).with_columns(fit=pl.lit("scored"))
    final = known.filter(is_final).with_columns(split=pl.lit("train"), fit=pl.lit("final"))
    return pl.concat([scored.sort("user_id"), final.sort("user_id")])
