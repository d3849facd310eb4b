"""The top pairs of posts and articles, by blocked matrix products. All pairs are never in memory at once."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geoloc_pipeline.news import distinctness as equations
from geoloc_pipeline.news.top import Floats, Ints, RunningTop
from geoloc_pipeline.progress import track
from geoloc_pipeline.text.encoders.store import as_matrix, unit

BLOCK_POSTS = 512
BLOCK_ARTICLES = 4096
HEAP_PAIRS = 20_000_000
"""Accounts are ranked in as many rounds as keep their heaps under this many pairs, of 12 bytes each."""


def rank(
    posts: pl.DataFrame, articles: pl.DataFrame, interval_days: float, top_n: int, k: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The top pairs of each pair of cities under both rankings, and the distinctness of the articles.

    posts has user_id, city, created_at and vector; articles has city, published_at and vector. Each is in order of time
    and not empty. In the results, `post` and `article` are their row numbers.
    """
    pairs = _Pairs(posts, articles, interval_days)
    post_cities, post_city = _numbered(posts["city"])
    news_cities, news_city = _numbered(articles["city"])
    counts = _top_counts(pairs, _numbered(posts["user_id"])[1], post_city, top_n)
    distinctness = equations.news_distinctness(counts).astype(np.float32)

    groups = len(post_cities) * len(news_cities)
    tops = {"similarity": RunningTop(groups, top_n), "distinctness": RunningTop(groups, top_n)}
    rows = np.column_stack([post_city * len(news_cities), np.arange(len(posts)) * len(articles)])
    columns = np.column_stack([news_city, np.arange(len(articles))])
    for i, j, similarity, spans in pairs.blocks(np.arange(len(posts)), "Ranking the pairs of each city"):
        universal = equations.universal_text_similarity(similarity, distinctness[post_city[i], j], k)
        tops["similarity"].offer(similarity, spans, rows[i], columns[j])
        tops["distinctness"].offer(universal.astype(np.float32, copy=False), spans, rows[i], columns[j])

    ranked = []
    for ranking, top in tops.items():
        _, number, value = top.kept(np.arange(groups))
        post, article = np.divmod(number, len(articles))
        bonus = k * distinctness[post_city[post], article]
        cosine = value - bonus if ranking == "distinctness" else value
        found = {"post": post, "article": article, "value": value, "similarity": cosine}
        ranked.append(
            pl.DataFrame(found | {"universal_similarity": cosine + bonus})
            .with_columns(post_city=posts["city"][post], news_city=articles["city"][article], ranking=pl.lit(ranking))
            .sort("value", "post", "article", descending=[True, False, False])
            .with_columns(rank=pl.int_range(1, pl.len() + 1).over("post_city", "news_city"))
            .drop("value")
        )
    city, article = np.nonzero(counts)
    terms = {
        "post_city": post_cities[city],
        "article": article,
        "frequency": equations.news_frequency(counts)[city, article],
        "inverse_universality": equations.inverse_news_universality(counts)[article],
        "distinctness": distinctness[city, article],
    }
    return pl.concat(ranked), pl.DataFrame(terms)


class _Pairs:
    """The pairs within the interval. Articles are in order of time, so those of one post are a run of them."""

    def __init__(self, posts: pl.DataFrame, articles: pl.DataFrame, interval_days: float) -> None:
        times, published = posts["created_at"], articles["published_at"]
        first = published.search_sorted(times - timedelta(days=interval_days), "left")
        self.spans = np.column_stack([first, published.search_sorted(times, "right")]).astype(np.int64)
        self.posts, self.articles = posts["vector"], unit(as_matrix(articles["vector"]))

    def blocks(self, posts: Ints, label: str) -> Iterator[tuple[Ints, slice, Floats, Ints]]:
        """Some of these posts, some articles, their cosines, and the columns that are in each post's interval."""
        for start in track(range(0, len(posts), BLOCK_POSTS), label):
            rows = posts[start : start + BLOCK_POSTS]
            vectors, spans = unit(as_matrix(self.posts.gather(rows))), self.spans[rows]
            for first in range(spans[0, 0], spans[-1, 1], BLOCK_ARTICLES):
                columns = slice(first, min(first + BLOCK_ARTICLES, spans[-1, 1]))
                yield rows, columns, vectors @ self.articles[columns].T, spans - first


def _top_counts(pairs: _Pairs, account: Ints, city: Ints, top_n: int) -> NDArray[np.int64]:
    """Cities x articles: how often each article is among the top pairs of a city's accounts."""
    articles, accounts = len(pairs.articles), account.max() + 1
    counts = np.zeros((city.max() + 1) * articles, np.int64)
    columns = np.column_stack([np.zeros(articles, np.int64), np.arange(articles)])
    size = max(1, HEAP_PAIRS // top_n)
    rows = np.column_stack([account % size, np.arange(len(account)) * articles])
    for first in range(0, accounts, size):
        top = RunningTop(min(size, accounts - first), top_n)
        theirs = np.flatnonzero((account >= first) & (account < first + size))
        for i, j, similarity, spans in pairs.blocks(theirs, "Ranking the pairs of each account"):
            top.offer(similarity, spans, rows[i], columns[j])
        for groups in np.array_split(np.arange(len(top.sizes)), 10):
            post, article = np.divmod(top.kept(groups)[1], articles)
            counts += np.bincount(city[post] * articles + article, minlength=len(counts))
    return counts.reshape(-1, articles)


def _numbered(values: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct values in order, and each value's place among them."""
    return values.unique().sort(), values.rank("dense").cast(pl.Int64).to_numpy() - 1
