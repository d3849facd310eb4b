"""Speed and memory of the ranking of pairs, on random vectors: python benchmarks/news.py."""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from math import log
from pathlib import Path

import numpy as np
import polars as pl
from harness import measure, print_table

from geoloc_pipeline.news.articles import placed
from geoloc_pipeline.news.pairs import ranked_pairs
from geoloc_pipeline.news.ranking import rank
from geoloc_pipeline.text.encoders.store import as_matrix, embed, vectors_of

START = datetime(2020, 1, 1, tzinfo=UTC)
CITIES, DIMENSIONS, INTERVAL_DAYS, TOP_N, K = 5, 384, 2, 100, 5


class RandomEncoder:
    """Vectors of MiniLM's length that cost nothing to make."""

    rng = np.random.default_rng(0)

    def fingerprint(self) -> str:
        """A constant."""
        return "random"

    def encode(self, texts: pl.Series) -> np.ndarray:
        """A random row per text."""
        return self.rng.standard_normal((len(texts), DIMENSIONS), np.float32)


def corpus(posts: int, articles: int, accounts: int, days: int) -> dict[str, pl.DataFrame]:
    """The tables that the ranking step reads."""
    rng, number = np.random.default_rng(0), pl.int_range(pl.len())

    def dated(count: int, column: str) -> pl.DataFrame:
        seconds = pl.DataFrame({"at": np.sort(rng.integers(days * 86_400, size=count))})
        return seconds.select((START + pl.duration(seconds="at")).alias(column))

    news_posts = dated(posts, "created_at").with_columns(
        post_key=number,
        user_id=pl.Series(rng.integers(accounts, size=posts)).cast(pl.String),
        text=pl.format("post {} " + "word " * 25, number),
    )
    audience = news_posts.select(pl.col("user_id").unique().sort()).with_columns(city=(number % CITIES).cast(pl.String))
    news = dated(articles, "published_at").with_columns(
        article_key=number,
        city_id=number % CITIES,
        city=(number % CITIES).cast(pl.String),
        title=pl.format("article {}", number),
        text=pl.lit("word " * 200),
    )
    vectors = embed(pl.concat([news_posts["text"], placed(news)["content"]]), RandomEncoder())
    return {"news_posts": news_posts, "news_audience": audience, "articles": news, "vectors": vectors}


def pair_by_pair(posts: pl.DataFrame, articles: pl.DataFrame) -> tuple[set[tuple[str, int, int]], int]:
    """Both rankings with a call to gensim for each pair in the interval, and the number of those pairs."""
    from gensim.models import KeyedVectors

    ours, theirs, published = as_matrix(posts["vector"]), as_matrix(articles["vector"]), articles["published_at"]
    firsts = published.search_sorted(posts["created_at"] - timedelta(days=INTERVAL_DAYS), "left")
    lasts, news_city = published.search_sorted(posts["created_at"], "right"), articles["city"].to_list()
    by_account, by_cities = defaultdict(list), defaultdict(list)
    for post, (account, city) in enumerate(posts.select("user_id", "city").rows()):
        for article in range(firsts[post], lasts[post]):
            cosine = float(KeyedVectors.cosine_similarities(ours[post], theirs[article : article + 1])[0])
            by_account[account, city].append((cosine, post, article))
            by_cities[city, news_city[article]].append((cosine, post, article))
    counts = defaultdict(Counter)
    for (_, city), pairs in by_account.items():
        counts[city].update(article for _, _, article in nlargest(TOP_N, pairs))
    overall, found = sum(counts.values(), Counter()), set()
    for (city, _), pairs in by_cities.items():
        here, everywhere = counts[city].total(), overall.total()
        bonus = Counter({n: K * seen / here * log(everywhere / (1 + overall[n])) for n, seen in counts[city].items()})
        universal = [(cosine + bonus[article], post, article) for cosine, post, article in pairs]
        for ranking, scored in {"similarity": pairs, "distinctness": universal}.items():
            found |= {(ranking, post, article) for _, post, article in nlargest(TOP_N, scored)}
    return found, sum(map(len, by_cities.values()))


def speed() -> list[list[object]]:
    """Both ways on the same stored vectors, with imports and compilation left out of each."""
    tables = corpus(10_000, 5_000, 1_000, 100)
    posts = tables["news_posts"].join(tables["news_audience"], on="user_id", maintain_order="left")
    posts = posts.with_columns(vectors_of(posts["text"], tables["vectors"]))
    articles = placed(tables["articles"])
    articles = articles.with_columns(vectors_of(articles["content"], tables["vectors"]))
    rank(posts.head(100), articles, INTERVAL_DAYS, TOP_N, K)
    pair_by_pair(posts.head(100), articles)
    start = time.perf_counter()
    top, _ = rank(posts, articles, INTERVAL_DAYS, TOP_N, K)
    middle = time.perf_counter()
    expected, pairs = pair_by_pair(posts, articles)
    ratio = (time.perf_counter() - middle) / (middle - start)
    same = len(expected & set(top.select("ranking", "post", "article").rows()))
    return [
        [f"Ranking {pairs:,} pairs, against gensim pair by pair", f"{ratio:.0f} times faster", "20"],
        ["Top pairs that the two have in common", f"{same:,} of {len(expected):,}", "all"],
    ]


def memory() -> list[list[object]]:
    """The ranking step in a process of its own, reading its tables from disk as it does from the lake."""
    with tempfile.TemporaryDirectory() as folder:
        measure(["python", __file__, "write", folder])
        run = measure(["python", __file__, "rank", folder])
    what = "Ranking 1,000,000 posts of 300,000 accounts against 50,000 articles of one year"
    return [[what, f"{run.peak_gib:.2f} GiB at peak, {run.seconds:.0f} s", "4 GiB"]]


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder]:
            for name, table in corpus(1_000_000, 50_000, 300_000, 365).items():
                table.write_parquet(Path(folder, name), compression="lz4")
        case ["rank", folder]:
            read = [pl.read_parquet(Path(folder, name)) for name in ("news_posts", "news_audience", "articles")]
            ranked_pairs(*read, {"random": pl.scan_parquet(Path(folder, "vectors"))}, INTERVAL_DAYS, TOP_N, K)
        case _:
            peak = memory()  # First, as a child's peak starts from its parent's size.
            print_table(["What", "Measured", "Target"], speed() + peak)
