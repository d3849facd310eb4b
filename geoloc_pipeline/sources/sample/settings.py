"""The size and parts of the sample."""

from typing import Literal

from pydantic import Field

from geoloc_pipeline.settings import Settings


class SampleSettings(Settings):
    """The synthetic data of the `sample` preset. It shows speed and plumbing, never accuracy."""

    accounts: int = Field(default=1500, ge=50, le=10_000_000)
    """How many accounts there are. Twitter-US has 450,000."""
    posts_per_account: int = Field(default=20, ge=1, le=1000)
    """Their mean number of posts. Twitter-US has 85."""
    posts_per_file: int = Field(default=500_000, ge=100, le=2_000_000)
    """About how many posts go in one file, which bounds the generator's memory."""
    format: Literal["csv", "jsonl", "parquet"] = "csv"
    """How posts are written: CSV in gzip, JSON Lines in zstd, or Parquet."""
    seed: int = Field(default=0, ge=0)
    """The same seed gives the same bytes."""
    friends: bool = True
    """Whether there are friendships and check-ins."""
    town: bool = True
    """Whether there is a town: a gazetteer, and documents to place in it."""
    news: bool = True
    """Whether there are news articles, and posts that react to them."""
