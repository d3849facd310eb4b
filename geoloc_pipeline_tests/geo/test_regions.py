import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geoloc_pipeline.errors import InputError
from geoloc_pipeline.geo.distance import from_unit, haversine_km, to_unit
from geoloc_pipeline.geo.regions import RegionSettings, nearest_region, regions

POINTS = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


@pytest.mark.parametrize(
    ("a", "b", "km"),
    [
        ((0, 0), (0, 1), 111.195),
        ((0, 179.5), (0, -179.5), 111.195),
        ((90, 0), (-90, 50), 20015.114),
        ((36.12, -86.67), (33.94, -118.40), 2886.448),
    ],
)
def test_worked_distances(a, b, km):
    assert haversine_km(a, b) == pytest.approx(km, abs=0.001)


@given(POINTS, POINTS, POINTS)
def test_distance_is_a_metric_and_unit_vectors_round_trip(a, b, c):
    assert haversine_km(a, b) == pytest.approx(haversine_km(b, a))
    assert haversine_km(a, c) <= haversine_km(a, b) + haversine_km(b, c) + 0.01
    assert haversine_km(from_unit(to_unit(a)), a) < 0.001


def labels(points, split="train"):
    return pl.DataFrame(np.asarray(points, float), ["lat", "lon"], orient="row").with_columns(split=pl.lit(split))


def test_a_region_across_the_antimeridian_is_one_small_region():
    jitter = np.random.default_rng(0).uniform(-0.5, 0.5, (40, 2))
    points = jitter + np.repeat([[-17, 180], [48, 2]], 20, axis=0)
    points[:, 1] = (points[:, 1] + 180) % 360 - 180
    found = regions(pl.concat([labels(points), labels([[0, 90]] * 30, "dev")]), RegionSettings(count=2))
    assert found["accounts"].to_list() == [20, 20]
    assert haversine_km(found.sort("lat").select("lat", "lon").to_numpy(), [[-17, 180], [48, 2]]).max() < 40
    hulls = shapely.from_wkt(found["hull"].to_list())
    assert shapely.area(hulls).max() < 1
    assert shapely.intersects_xy(hulls[nearest_region(labels(points), found)][20:], *points[20:, ::-1].T).all()


def test_there_are_no_more_regions_than_distinct_homes_and_small_ones_have_no_hull():
    found = regions(labels([[10, 10]] * 9 + [[20, 20]] * 2), RegionSettings(count=129)).sort("accounts")
    assert found.select("accounts", pl.col("hull").is_null()).rows() == [(2, True), (9, False)]


def test_too_few_homes_get_a_plain_message():
    with pytest.raises(InputError, match="Only 3 training accounts"):
        regions(labels([[1, 1]] * 3), RegionSettings())
