import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

from geoloc_pipeline.geo.distance import EARTH_RADIUS_KM, from_unit, haversine_km, to_unit
from geoloc_pipeline.geo.homes import HomeSettings, cluster_homes


def checkins(where, user_id="a"):
    return pl.DataFrame(np.asarray(where, float).reshape(-1, 2), ["lat", "lon"], orient="row").with_columns(
        user_id=pl.lit(user_id)
    )


@given(
    st.integers(0, 10_000),
    st.sampled_from([(40, -74), (0, 180), (-89.99, 0)]),
    st.integers(1, 6),
    st.sampled_from([0.3, 1.0]),
)
def test_homes_equal_scikit_learns(seed, centre, min_samples, eps_km):
    rng = np.random.default_rng(seed)
    spots = from_unit(to_unit(centre) + rng.normal(0, 2e-4, (60, 3)))
    own = {name: checkins(rng.choice(spots, rng.integers(1, 90)), name).sort("lat", "lon") for name in "abc"}
    settings = HomeSettings(eps_km=eps_km, min_samples=min_samples, min_support=1)
    homes = cluster_homes(pl.concat(own.values()).sample(fraction=1, shuffle=True, seed=seed), settings)
    for name, points in own.items():
        where = points.select("lat", "lon").to_numpy()
        cluster = DBSCAN(eps_km / EARTH_RADIUS_KM, min_samples=min_samples, metric="haversine").fit_predict(
            np.radians(where)
        )
        home = homes.filter(user_id=name)
        assert len(home) == (cluster >= 0).any()
        for _, lat, lon, support, spread_km in home.rows():
            members = where[cluster == np.bincount(cluster[cluster >= 0]).argmax()]
            assert support == len(members)
            assert haversine_km((lat, lon), from_unit(to_unit(members).sum(axis=0))) < 1e-6
            assert spread_km == pytest.approx(haversine_km((lat, lon), members).mean(), abs=1e-6)


def test_a_cluster_across_the_antimeridian_has_its_centre_there():
    home = cluster_homes(checkins([(-17, 179.999), (-17, -179.999)] * 2 + [(10, 10)] * 3), HomeSettings())
    assert (abs(home["lon"][0]), home["support"][0]) == (pytest.approx(180), 4)


def test_a_crowd_of_identical_and_of_close_points_is_clustered():
    close = np.random.default_rng(0).normal((48, 11), 0.001, (100_000, 2))
    points = pl.concat([checkins([(40, -74)] * 200_000), checkins(close), checkins(close, "b")])
    homes = cluster_homes(points, HomeSettings(min_samples=5))
    assert homes["support"].to_list() == [200_000, 100_000]
    assert homes["spread_km"][0] == pytest.approx(0, abs=1e-6)


def test_a_holiday_geotag_is_no_home():
    points = checkins([(20, -156), (np.nan, 1)])
    assert cluster_homes(points, HomeSettings()).is_empty()
    assert cluster_homes(points, HomeSettings(min_support=1))["support"].to_list() == [1]
    assert cluster_homes(points.clear(), HomeSettings()).is_empty()
