import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from geoloc_pipeline.graphs import neighbourhoods
from geoloc_pipeline.graphs.matrices import incidence
from geoloc_pipeline.graphs.ngd import NgdSettings, filter_links, z_cosine

HOMES = {"a": (30.27, -97.74), "b": (47.61, -122.33), "c": (41.85, -87.65)}


@given(st.integers(0, 1000), st.integers(1, 3), st.sampled_from([7, 10**6]))
def test_sparse_blocks_equal_the_dense_equations(seed, order, block):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((25, 25)) < 0.1, 1)
    dense = (upper | upper.T).astype(np.float32)
    graph, (a, b) = sparse.csr_array(dense), dense.nonzero()
    members = incidence(np.arange(15), rng.integers(4, size=15), (25, 4))
    hops = shortest_path(graph)
    counts = ((hops > 0) & (hops <= order)) @ members.toarray().astype(float)
    with np.errstate(invalid="ignore"):
        z = (counts - counts.mean(axis=1, keepdims=True)) / counts.std(axis=1, keepdims=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbourhoods, "BLOCK_VALUES", block)
        similarity = z_cosine(neighbourhoods.neighbourhood_counts(graph, members, order), a, b)
        assert (neighbourhoods.mutual_friends(graph) == (dense @ dense)[a, b]).all()
    np.testing.assert_allclose(similarity, (z[a] * z[b]).mean(axis=1), atol=1e-9)


@pytest.fixture
def towns():
    """Three cliques of six, and one link between the first two."""
    ids = [f"{town}{i}" for town in HOMES for i in range(6)]
    pairs = [(x, y) for x in ids for y in ids if x < y and x[0] == y[0]] + [("a0", "b0")]
    labels = pl.DataFrame([(x, "train", *HOMES[x[0]]) for x in ids], ["user_id", "split", "lat", "lon"], orient="row")
    return labels.select("user_id"), pl.DataFrame(pairs, ["user_id", "other_id"], orient="row"), labels


@pytest.mark.parametrize("level", ["state", "city"])
def test_the_link_between_towns_goes_unless_degrees_guard_it(towns, level):
    edges, homophily = filter_links(*towns, NgdSettings(level=level, order=1, guard_degree=5))
    assert edges.filter(~pl.col("kept")).select("user_id", "other_id").rows() == [("a0", "b0")]
    shares = homophily.filter(subset="known").select("graph", "links", "same_city").rows()
    assert shares == [("before", 46, 45 / 46), ("after", 45, 1), ("removed", 1, 0)]
    assert filter_links(*towns, NgdSettings(level=level, order=1, guard_degree=6))[0]["kept"].all()


def test_dev_homes_do_not_reach_the_filter(towns):
    roster, links, labels = towns
    dev = pl.DataFrame([("a0", "dev", 51.5, -0.1)], labels.columns, orient="row")
    seen, unseen = (
        filter_links(roster, links, part, NgdSettings())[0] for part in (pl.concat([dev, labels[1:]]), labels[1:])
    )
    assert seen.equals(unseen)
