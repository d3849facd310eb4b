"""The sample's files, written once for each version of its settings and code."""

import hashlib
import math
import shutil
from pathlib import Path

import numpy as np
import polars as pl
from filelock import FileLock

from geoloc_pipeline.progress import log, track
from geoloc_pipeline.sources.sample import activity
from geoloc_pipeline.sources.sample.people import People, make_people
from geoloc_pipeline.sources.sample.settings import SampleSettings

MIN_FILES = 3
NEWS_CITIES, NEWS_ACCOUNTS = 5, 2000
TIME = "%Y-%m-%dT%H:%M:%SZ"


def ensure_sample(folder: Path, settings: SampleSettings) -> Path:
    """The folder, holding the sample of these settings and nothing else."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    version = hashlib.sha256(code + settings.model_dump_json().encode()).hexdigest()
    stamp = folder / ".version"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (stamp.is_file() and stamp.read_text() == version):
            # The stamp goes first and comes last, so that an interrupted sample is never taken for a whole one.
            stamp.unlink(missing_ok=True)
            if folder.exists():
                shutil.rmtree(folder)
            write_sample(folder, settings)
            stamp.write_text(version)
    return folder


def write_sample(folder: Path, settings: SampleSettings) -> None:
    """Write the raw files. Memory holds the accounts, and the posts of one file."""
    log.info("Generating a synthetic sample of %s accounts", f"{settings.accounts:,}")
    people = make_people(settings.accounts, np.random.default_rng([settings.seed, 0]))
    for name in ("posts", "friends", "checkins") if settings.friends else ("posts",):
        (folder / name).mkdir(parents=True)
    people.accounts.filter("listed").select("user_id", "lat", "lon").write_csv(folder / "homes.csv")
    files = math.ceil(settings.accounts * settings.posts_per_account / settings.posts_per_file)
    shares = np.array_split(np.arange(settings.accounts), np.clip(files, MIN_FILES, settings.accounts))
    for part, rows in enumerate(track(shares, "generating the sample")):
        rng, name = np.random.default_rng([settings.seed, 1, part]), f"part-{part:05}"
        _write_posts(
            activity.posts(people, rows, settings.posts_per_account, rng), folder / "posts" / name, settings.format
        )
        if settings.friends:
            for kind, frame in (
                ("friends", activity.friendships(people, rows, rng)),
                ("checkins", activity.checkins(people, rows, rng)),
            ):
                frame.write_csv(
                    folder / kind / f"{name}.txt", separator="\t", include_header=False, datetime_format=TIME
                )
    if settings.town:
        from geoloc_pipeline.sources.sample.town import write_town

        write_town(folder, settings.seed)
    if settings.news:
        from geoloc_pipeline.sources.sample.news import write_news

        write_news(folder, settings.seed, _news_readers(people))


def _write_posts(posts: pl.DataFrame, stem: Path, kind: str) -> None:
    if kind == "parquet":
        posts.write_parquet(stem.with_suffix(".parquet"), compression_level=1)
    elif kind == "jsonl":
        posts.write_ndjson(stem.with_suffix(".jsonl.zst"), compression="zstd", compression_level=1)
    else:
        posts.write_csv(stem.with_suffix(".csv.gz"), datetime_format=TIME, compression="gzip", compression_level=1)


def _news_readers(people: People) -> pl.DataFrame:
    readers = people.accounts.filter(pl.col("town") < NEWS_CITIES).head(NEWS_ACCOUNTS)
    towns = people.towns[readers["town"]]
    return readers.select(pl.col("user_id").cast(pl.String), towns["city_id"], towns["city"], "lat", "lon")
