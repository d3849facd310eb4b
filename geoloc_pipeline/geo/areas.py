"""Reverse geocoding to the user's own polygons."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike


def containing(points: ArrayLike, areas: pl.DataFrame) -> pl.Series:
    """The name of the area that holds each (lat, lon), or null. Where areas overlap, the smallest wins.

    areas has a name and a geometry, as WKB in longitude and latitude.
    """
    import shapely

    points = np.asarray(points, dtype=np.float64).reshape(-1, 2)
    shapes = shapely.from_wkb(areas["geometry"].to_numpy())
    given = np.flatnonzero(np.isfinite(points).all(axis=1))
    # The tree holds the points, so that each polygon is prepared once.
    area, point = shapely.STRtree(shapely.points(points[given, ::-1])).query(shapes, predicate="intersects")
    hits = pl.DataFrame({"row": given[point], "size": shapely.area(shapes)[area], "area": areas["name"].gather(area)})
    best = hits.sort("size", "area").unique("row", keep="first")
    rows = pl.DataFrame({"row": np.arange(len(points))})
    return rows.join(best, on="row", how="left", maintain_order="left")["area"]
