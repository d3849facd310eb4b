import numpy as np
import polars as pl

from geoloc_pipeline.graphs.deepwalk import DeepWalkSettings, deepwalk, random_walks, standardised
from geoloc_pipeline.graphs.matrices import adjacency

IDS = [f"{clique}{i}" for clique in "abc" for i in range(8)]
ROSTER = pl.DataFrame({"user_id": ["0", *IDS]})
LINKS = pl.DataFrame(
    [(x, y) for x in IDS for y in IDS if x < y and x[0] == y[0]], ["user_id", "other_id"], orient="row"
)


def test_walks_follow_links_and_start_everywhere():
    graph = adjacency(ROSTER, LINKS)
    walks = random_walks(graph, 10, np.random.default_rng(0))
    assert sorted(walks[:, 0]) == list(range(1, 25))
    assert graph.toarray()[walks[:, :-1], walks[:, 1:]].all()


def test_vectors_separate_communities_and_repeat_on_one_thread():
    settings = DeepWalkSettings(dimensions=16, workers=1)
    table = deepwalk(ROSTER, LINKS, settings)
    assert table.equals(deepwalk(ROSTER, LINKS, settings))
    vectors = standardised(ROSTER, table)
    assert not vectors[0].any()
    cosine, together = vectors[1:] @ vectors[1:].T, np.kron(np.eye(3), np.ones((8, 8))) > 0
    assert cosine[together].min() > cosine[~together].max()
