"""A flat map in kilometres around a gazetteer, on which shapes can be measured."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from geoloc_pipeline.geo.distance import EARTH_RADIUS_KM, from_unit, to_unit

Floats = NDArray[np.float64]
Shapes = NDArray[np.object_]


class Plane(NamedTuple):
    """The azimuthal equidistant projection about a point. Scale is off by under 0.5% within 1,000 km of it."""

    lat: float
    lon: float

    @classmethod
    def around(cls, places: pl.DataFrame) -> Self:
        """The plane about the middle of some rows with lat and lon."""
        return cls(*from_unit(to_unit(places.select("lat", "lon").to_numpy()).sum(axis=0)).tolist())

    def _axes(self) -> Floats:
        return to_unit([(0, self.lon + 90), (self.lat + 90, self.lon), (self.lat, self.lon)])

    def flat(self, points: ArrayLike) -> Floats:
        """(east, north) in km of (lat, lon) points."""
        local = to_unit(points) @ self._axes().T
        angle = np.arctan2(np.hypot(local[..., 0], local[..., 1]), local[..., 2])
        return np.asarray(local[..., :2] * (EARTH_RADIUS_KM / np.sinc(angle / np.pi))[..., None])

    def round(self, flat: ArrayLike) -> Floats:
        """(lat, lon) of (east, north) points."""
        radians = np.asarray(flat, dtype=np.float64) / EARTH_RADIUS_KM
        angle = np.linalg.norm(radians, axis=-1, keepdims=True)
        return from_unit(np.concatenate([radians * np.sinc(angle / np.pi), np.cos(angle)], axis=-1) @ self._axes())

    def points(self, rows: pl.DataFrame) -> Floats:
        """(east, north) of rows with lat and lon."""
        return self.flat(rows.select("lat", "lon").to_numpy())

    def shapes(self, geometry: pl.Series) -> Shapes:
        """Shapes on the plane, from WKB in degrees."""
        import shapely

        return np.asarray(shapely.transform(shapely.from_wkb(geometry.to_numpy()), lambda xy: self.flat(xy[:, ::-1])))
