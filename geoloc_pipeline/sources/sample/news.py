"""The sample's dated news, and posts that react to it. Everything in it is made up."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

SETTINGS = {
    "reactions": {"encoders": ["word2vec"]},
    "encoders": {"word2vec": {"dimensions": 32, "epochs": 5}},
}
"""An encoder that needs no download, and is quick to train."""

START, DAYS = datetime(2024, 3, 1, tzinfo=UTC), 58
STORIES_PER_CITY = 24
REACTIONS_PER_ACCOUNT = 2
STRAY_SHARE = 0.05

SUBJECTS = ("bridge", "library", "warehouse", "school", "stadium", "market", "depot", "bakery", "museum", "harbour")
EVENTS = ("closes", "reopens", "floods", "expands", "moves", "burns", "loses power", "wins prize", "cuts hours")
CAUSES = ("storm", "inspection", "vote", "strike", "lawsuit", "festival", "audit", "protest", "merger", "donation")
NATIONAL = ("solar eclipse dazzles millions", "phone outage silences networks", "lottery jackpot breaks record")
OPENINGS = ("Just heard", "Cannot believe it", "Wow", "Did you see this", "Big news", "Everyone is talking about it")
CLOSINGS = ("", " #local", " \N{FACE WITH OPEN MOUTH}", ", what a week", ", stay tuned", " #news #today")
STEMS = ("Alder", "Bram", "Cinder", "Dun", "Elder", "Fen", "Gorse", "Hazel", "Ivy", "Juniper", "Kestrel", "Lark")
ENDINGS = ("brook", "crest", "dale", "ford", "gate", "holm", "mere", "wick")
DISTRICTS_PER_CITY = 4


def write_news(folder: Path, seed: int, accounts: pl.DataFrame) -> None:
    """Write news.jsonl and posts/reactions.csv for these accounts (user_id, city_id) and their cities."""
    rng = np.random.default_rng(seed)
    cities = accounts["city_id"].unique().sort()
    stories = _stories(cities, rng)
    body = pl.format("{}, officials said. More details are expected this week.", "title")
    # Ids, since a city's name alone may be ambiguous.
    stories.select(
        "article_id", "published_at", "title", text=body, city=pl.col("city_id").cast(pl.String)
    ).write_ndjson(folder / "news.jsonl")

    authors = accounts.sort("user_id")[np.repeat(np.arange(len(accounts)), REACTIONS_PER_ACCOUNT)]
    count, home = len(authors), cities.search_sorted(authors["city_id"]).to_numpy()
    followed = np.where(rng.random(count) < STRAY_SHARE, rng.integers(len(cities), size=count), home)
    story = followed * STORIES_PER_CITY + rng.integers(STORIES_PER_CITY, size=count)
    national = len(cities) * STORIES_PER_CITY + rng.integers(len(NATIONAL), size=count)
    about = stories[np.where(rng.random(count) < STRAY_SHARE, national, story)]
    (folder / "posts").mkdir(exist_ok=True)
    about.select(
        authors["user_id"],
        text=pl.format("{}: {}{}", _drawn(OPENINGS, count, rng), "title", _drawn(CLOSINGS, count, rng)),
        created_at=pl.col("published_at") + pl.duration(minutes=pl.lit(rng.integers(5, 36 * 60, count))),
    ).write_csv(folder / "posts" / "reactions.csv")


def _stories(cities: pl.Series, rng: np.random.Generator) -> pl.DataFrame:
    """Each city's stories, set in districts of its own, and then a few that interest everyone."""
    districts = pl.Series(rng.permutation([stem + ending for stem in STEMS for ending in ENDINGS]))
    city = np.repeat(np.arange(len(cities)), STORIES_PER_CITY)
    district = districts[
        (city * DISTRICTS_PER_CITY + rng.integers(DISTRICTS_PER_CITY, size=len(city))) % len(districts)
    ]
    subject, event, cause = (_drawn(part, len(city), rng) for part in (SUBJECTS, EVENTS, CAUSES))
    local = district + " " + subject + " " + event + " after " + cause
    titles = pl.concat([local, "Nationwide " + pl.Series(NATIONAL)])
    return pl.DataFrame(
        {
            "city_id": cities[np.concatenate([city, rng.integers(len(cities), size=len(NATIONAL))])],
            "title": titles,
            "minute": rng.integers(DAYS * 24 * 60, size=len(titles)),
        }
    ).with_columns(
        article_id=pl.format("story-{}", pl.int_range(pl.len())), published_at=START + pl.duration(minutes="minute")
    )


def _drawn(options: tuple[str, ...], count: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(options)[rng.integers(len(options), size=count)]
