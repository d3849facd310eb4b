"""Homes from check-ins or geotagged posts: the centre of each account's largest DBSCAN cluster."""

import numpy as np
import polars as pl
from pydantic import Field

from geoloc_pipeline.geo.distance import chord, from_unit, haversine_km, to_unit
from geoloc_pipeline.settings import Settings


class HomeSettings(Settings):
    """How homes are derived from check-ins and geotagged posts."""

    eps_km: float = Field(1.0, gt=0, le=1000)
    """DBSCAN's radius: points this near each other are neighbours."""
    min_samples: int = Field(1, ge=1)
    """Points within that radius, itself included, that a point needs to extend a cluster."""
    min_support: int = Field(3, ge=1)
    """Points that the largest cluster needs to be a home, so that one holiday geotag is not."""


def cluster_homes(points: pl.DataFrame, settings: HomeSettings) -> pl.DataFrame:
    """From user_id, lat, lon to a row for each account with a home: user_id, lat, lon, support, spread_km.

    Of two clusters of one size, the one that begins further south wins. The order of the rows does not matter.
    """
    from geoloc_pipeline.geo.dbscan import largest_clusters

    ids = points["user_id"].drop_nulls().unique().sort()
    # Repeats of a point become its weight: thousands of check-ins at one venue cost no more than one.
    spots = (
        points.lazy()
        .filter(pl.col("lat").is_finite(), pl.col("lon").is_finite())
        .join(ids.to_frame().lazy().with_row_index("account"), on="user_id")
        .group_by("account", "lat", "lon")
        .len()
        .sort("account", "lat", "lon")
        .collect()
    )
    account, weight = (spots[name].to_numpy().astype(np.int64) for name in ("account", "len"))
    where = spots.select("lat", "lon").to_numpy().astype(np.float64, copy=False)
    vectors = np.ascontiguousarray(to_unit(where))
    starts = np.searchsorted(account, np.arange(len(ids) + 1))
    member = largest_clusters(vectors, weight, starts, chord(settings.eps_km), settings.min_samples)

    account, weight, where, vectors = account[member], weight[member], where[member], vectors[member]
    support = np.bincount(account, weight, len(ids))
    centres = from_unit(np.stack([np.bincount(account, weight * axis, len(ids)) for axis in vectors.T], axis=-1))
    spread = np.bincount(account, weight * haversine_km(where, centres[account]), len(ids)) / np.maximum(support, 1)
    homes = pl.DataFrame(
        {
            "user_id": ids,
            "lat": centres[:, 0],
            "lon": centres[:, 1],
            "support": support.astype(np.int32),
            "spread_km": spread,
        }
    )
    return homes.filter(pl.col("support") >= settings.min_support)
