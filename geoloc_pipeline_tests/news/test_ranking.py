from collections import Counter
from datetime import UTC, datetime, timedelta
from math import log

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoloc_pipeline.news import distinctness, ranking

# Two cities and three articles. The first article is in everyone's top pairs; the second in city 0's alone.
COUNTS = np.array([[3, 1, 0], [4, 0, 2]])


def test_equation_3():
    np.testing.assert_allclose(distinctness.inverse_news_universality(COUNTS), np.log([10 / 8, 10 / 2, 10 / 3]))


def test_equation_4():
    np.testing.assert_allclose(distinctness.news_frequency(COUNTS), [[3 / 4, 1 / 4, 0], [4 / 6, 0, 2 / 6]])


def test_equation_5():
    np.testing.assert_allclose(
        distinctness.news_distinctness(COUNTS), [[0.167, 0.402, 0], [0.149, 0, 0.401]], atol=1e-3
    )


def test_equation_6_lifts_the_local_article_over_the_universal_one():
    found = distinctness.universal_text_similarity(
        np.array([0.9, 0.6]), distinctness.news_distinctness(COUNTS)[0, :2], 5
    )
    np.testing.assert_allclose(found, [1.737, 2.612], atol=1e-3)


def frame(time, hours, vectors, **columns):
    times = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=float(hour)) for hour in hours]
    return pl.DataFrame({time: times, "vector": [row.astype("<f2").tobytes() for row in vectors], **columns})


def test_the_interval_runs_from_publication_to_its_last_moment():
    posts = frame("created_at", [-0.001, 0, 48, 48.001], np.ones((4, 2)), user_id=["a"] * 4, city=["X"] * 4)
    top, _ = ranking.rank(posts, frame("published_at", [0], np.ones((1, 2)), city=["X"]), 2, 10, 5)
    assert top.filter(ranking="similarity")["post"].to_list() == [1, 2]


@given(seed=st.integers(0, 1000), top_n=st.integers(1, 12), block=st.integers(1, 30), heap=st.integers(1, 100))
def test_blocks_give_what_pair_by_pair_gives(seed, top_n, block, heap):
    rng = np.random.default_rng(seed)
    # Cosines of these vectors are exact in any order of summing, and many are tied.
    ours, theirs = rng.choice([-0.5, 0.5], (25, 4)), rng.choice([-0.5, 0.5], (15, 4))
    posted, published = np.sort(rng.integers(0, 150, 25)), np.sort(rng.integers(0, 150, 15))
    account, news_city = rng.integers(0, 7, 25), rng.integers(0, 2, 15)
    city = account % 3
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"BLOCK_POSTS": block, "BLOCK_ARTICLES": block, "HEAP_PAIRS": heap}.items():
            patch.setattr(ranking, name, value)
        top, terms = ranking.rank(
            frame("created_at", posted, ours, user_id=account.astype(str), city=city.astype(str)),
            frame("published_at", published, theirs, city=news_city.astype(str)),
            *(2, top_n, 5),
        )

    pairs = [(p, n) for p in range(25) for n in range(15) if 0 <= posted[p] - published[n] <= 48]
    cosine = {(p, n): ours[p] @ theirs[n] for p, n in pairs}

    def best(among, value):
        return sorted(among, key=lambda pair: (-value[pair], pair))[:top_n]

    kept = [pair for user in range(7) for pair in best([(p, n) for p, n in pairs if account[p] == user], cosine)]
    in_city, of_city = Counter((city[p], n) for p, n in kept), Counter(city[p] for p, _ in kept)
    anywhere = Counter(n for _, n in kept)
    distinct = {(c, n): seen / of_city[c] * log(len(kept) / (1 + anywhere[n])) for (c, n), seen in in_city.items()}
    found = {(int(c), n): value for c, n, value in terms.select("post_city", "article", "distinctness").rows()}
    assert found == pytest.approx(distinct, abs=1e-6)

    universal = {(p, n): cosine[p, n] + 5 * distinct.get((city[p], n), 0) for p, n in pairs}
    for name, value in {"similarity": cosine, "distinctness": universal}.items():
        for c, d in np.ndindex(3, 2):
            rows = top.filter(ranking=name, post_city=str(c), news_city=str(d)).sort("rank")
            got = rows.select("post", "article").rows()
            assert got == best([(p, n) for p, n in pairs if (city[p], news_city[n]) == (c, d)], value)
            assert rows["similarity"].to_list() == pytest.approx([cosine[pair] for pair in got], abs=1e-5)
