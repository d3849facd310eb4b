"""Reading accounts' inputs: GeoText beside a plain Python loop, and time and memory as the sample grows.

Usage: python benchmarks/inputs.py [ACCOUNTS]. The larger sample has that many accounts, of 85 posts each.
"""

import gzip
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import polars as pl
from harness import data, measure, print_table, scratch_project

from geoloc_pipeline.lake.tables import conform
from geoloc_pipeline.project import Dataset
from geoloc_pipeline.sources.spec import Folders
from geoloc_pipeline.steps import inputs
from geoloc_pipeline.steps.calling import compute
from geoloc_pipeline.steps.step import Source

POSTS_PER_ACCOUNT = 85
SAMPLE = """
[datasets.s]
preset = "sample"
methods = []
settings.sample = {{ accounts = {}, posts_per_account = {}, friends = false, town = false, news = false }}
"""
GENERATE = """
from geoloc_pipeline.project import load_project
from geoloc_pipeline.sources.spec import Folders
project = load_project()
project.datasets["s"].posts.files(Folders(project.root, project.root / ".fetched" / "s"))
"""


def our_tables(folder: Path) -> None:
    """The input steps, in memory."""
    made: dict[str, pl.LazyFrame] = {}
    for step in inputs.stages(Dataset(posts="user_info.*.gz", splits="splits/fold0.csv")):
        if isinstance(step, Source):
            batches = [
                conform(batch.with_columns(file=pl.lit(path.name)), step.schema)
                for path in step.spec.files(Folders(folder, folder))
                for batch in step.read(path, step.spec)
            ]
            made[f"raw_{step.name}"] = pl.concat(batches).collect().lazy()
        elif made.keys() >= set(step.tables(required=True)):
            made |= {name: rows.collect().lazy() for name, rows in compute(step, made).items()}


def plain_loop(folder: Path) -> None:
    """Posts and mention counts alone, with no check, cleaning or resolution."""
    posts, mentions = [], Counter()
    for path in folder.glob("user_info.*.gz"):
        with gzip.open(path, "rt", encoding="utf-8", errors="replace", newline="\n") as lines:
            for line in lines:
                user, _, _, texts = line.split("\t", 3)
                for text in texts.split(" ||| "):
                    posts.append((user, text))
                    for kind, pattern in (("mention", r"@(\w+)"), ("retweet", r"RT\s+@(\w+)")):
                        mentions.update((user, name.lower(), kind) for name in set(re.findall(pattern, text)))


def best_seconds(run: Callable[[Path], None], folder: Path) -> float:
    """The quickest of three runs, so that imports are left out."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        run(folder)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main() -> None:
    """Print both tables."""
    ours, plain = (best_seconds(run, data() / "geotext") for run in (our_tables, plain_loop))
    print_table(
        ["GeoText-3790, raw files to input tables (s)", "plain loop (s)", "ratio"], [[ours, plain, plain / ours]]
    )

    largest, rows = int(sys.argv[1]) if len(sys.argv) > 1 else 45_000, []
    for accounts in (largest // 10, largest):
        with scratch_project(SAMPLE.format(accounts, POSTS_PER_ACCOUNT)) as folder:
            generated = measure(["python", "-c", GENERATE], folder)
            read = measure(["geoloc", "run", "--select", '+key:"s/posts" or +key:"s/splits"'], folder)
        rows.append([f"{accounts * POSTS_PER_ACCOUNT:,}", *generated[:2], *read[:2]])
    rows.append(["growth", *(large / small for small, large in zip(rows[0][1:], rows[1][1:], strict=True))])
    print_table(["posts", "generate (s)", "peak GiB", "ingest and resolve (s)", "peak GiB"], rows)


if __name__ == "__main__":
    main()
