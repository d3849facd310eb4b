import numpy as np
import polars as pl
import pytest

from geoloc_pipeline.geo.distance import haversine_km
from geoloc_pipeline.sources.sample.folder import ensure_sample
from geoloc_pipeline.sources.sample.settings import SampleSettings
from geoloc_pipeline.sources.sample.words import spelled

BARE = {"town": False, "news": False}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_settings_give_the_same_bytes_and_are_written_once(tmp_path):
    settings = SampleSettings(accounts=100)
    first, second = (ensure_sample(tmp_path / name, settings) for name in "ab")
    assert contents(first) == contents(second)
    written = (first / "homes.csv").stat().st_mtime_ns
    assert (ensure_sample(first, settings) / "homes.csv").stat().st_mtime_ns == written
    ensure_sample(first, SampleSettings(accounts=100, seed=1, friends=False, **BARE))
    assert (first / "homes.csv").read_bytes() != (second / "homes.csv").read_bytes()
    assert not (first / "friends").exists()


def test_every_format_holds_the_same_posts(input_tables):
    first, *others = (
        input_tables(preset="sample", settings={"sample": {"accounts": 60, "format": kind, **BARE}})["posts"]
        for kind in ("csv", "jsonl", "parquet")
    )
    assert all(first.equals(other) for other in others)


def test_numbers_are_spelled_apart():
    assert spelled(np.arange(300_000)).is_unique().all()


def test_the_sample_has_the_shape_of_real_data(input_tables):
    made = input_tables(
        preset="sample", settings={"sample": {"accounts": 2000, "posts_per_account": 85, "format": "parquet", **BARE}}
    )
    mentions = made["mentions"].filter(kind="mention")
    assert len(mentions) / 2000 == pytest.approx(7e6 / 450e3, rel=0.1)
    mentioners = mentions["target"].value_counts(sort=True)
    outside = pl.col("target").str.starts_with("@")
    assert min(mentioners.filter(side)["count"][0] for side in (outside, ~outside)) > 0.2 * 2000
    assert mentioners["count"].median() == 1
    linked = pl.concat([mentions["user_id"], mentions["target"], *made["friend_edges"]])
    assert 0.05 < 1 - made["roster"]["user_id"].is_in(linked.implode()).mean() < 0.12
    assert 0.1 < (made["splits"]["split"] == "target").mean() < 0.3

    words = made["posts"]["text"].str.split(" ").explode()
    words = words.filter(words.str.contains("^[a-z]+$"))
    assert 0.5 < np.log10(words.n_unique() / words.head(len(words) // 10).n_unique()) < 0.8

    homes = made["homes"].select("user_id", "lat", "lon")
    pairs = made["friend_edges"].join(homes, on="user_id").join(homes, left_on="other_id", right_on="user_id")
    assert (haversine_km(pairs.select("lat", "lon"), pairs.select("lat_right", "lon_right")) < 50).mean() > 0.5


def test_a_smaller_sample_leaves_no_rows_of_the_larger(make_project):
    toml = '[datasets.s]\npreset = "sample"\nmethods = []\n[datasets.s.settings.sample]\n'
    toml += "town = false\nnews = false\nfriends = false\n"
    project = make_project(toml + "accounts = 100\nposts_per_file = 400")
    project.run()
    project.write({"geoloc.toml": toml + "accounts = 50"})
    project.run()
    assert project.sql("SELECT count(DISTINCT file), count(DISTINCT user_id) FROM s.raw_posts").row(0) == (3, 50)
