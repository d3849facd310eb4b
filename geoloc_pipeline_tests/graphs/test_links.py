import numpy as np
import polars as pl
import pytest

from geoloc_pipeline.graphs.links import judge, link_locality


def verdict(accounts, towns, local_share, seed=0, prefix=""):
    rng = np.random.default_rng(seed)
    town = np.arange(accounts) % towns
    ids = pl.Series("user_id", np.arange(accounts)).cast(pl.String)
    homes = ids.to_frame().with_columns(
        lat=40 + rng.normal(0, 0.1, accounts), lon=-120 + 5 * town + rng.normal(0, 0.1, accounts)
    )
    a, b = rng.integers(accounts, size=(2, 3 * accounts))
    b = np.where(rng.random(len(a)) < local_share, (b - town[b] + town[a]) % accounts, b)
    edges = (
        pl.DataFrame({"user_id": prefix + ids.gather(a), "other_id": prefix + ids.gather(b)}).filter(a != b).unique()
    )
    return judge(link_locality(edges, homes, ids.to_frame().with_columns(split=pl.lit("train"))))


def test_local_links_pass():
    passed, message = verdict(2000, 10, 0.3)
    assert passed
    assert "within 161 km" in message


@pytest.mark.parametrize("mismatch", [{"local_share": 0}, {"local_share": 1, "prefix": "u"}])
def test_renumbered_or_foreign_ids_fail_and_the_message_says_why(mismatch):
    passed, message = verdict(1000, 10, **mismatch)
    assert not passed
    assert "do not match" in message


def test_one_city_passes_though_its_links_are_random():
    assert verdict(3000, 1, 0)[0]


@pytest.mark.parametrize("accounts", [1, 10, 60, 150])
def test_small_datasets_with_weakly_local_links_do_not_fail_by_chance(accounts):
    assert all(verdict(accounts, 5, 0.25, seed)[0] for seed in range(8))
