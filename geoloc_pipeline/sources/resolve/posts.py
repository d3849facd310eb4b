"""Posts, each once and without the deleted ones."""

import polars as pl

from geoloc_pipeline.lake.checking import repeated
from geoloc_pipeline.lake.schemas.inputs import Posts, RawPosts
from geoloc_pipeline.progress import log
from geoloc_pipeline.sources.resolve.identities import AUTHORED, merged_ids, sightings, streamed
from geoloc_pipeline.sources.resolve.mentions import mentions_in, resolved_share


def live_events(raw_posts: pl.LazyFrame, merged: dict[str, str]) -> pl.LazyFrame:
    """Raw rows under one name for each account, without what a deletion covers."""
    notices = streamed(
        raw_posts.filter(pl.col("event").is_in(["delete", "close", "ungeotag"])).select("event", "user_id", "post_id")
    )
    rows = raw_posts.with_columns(pl.col("user_id").replace(merged)) if merged else raw_posts
    if notices.is_empty():
        return rows

    def named(event: str, column: str) -> pl.Expr:
        return pl.col(column).is_in(notices.filter(event=event)[column].implode()).fill_null(value=False)

    rows = rows.filter(~named("delete", "post_id"), ~named("close", "user_id"))
    return rows.with_columns(pl.when(~named("ungeotag", "user_id")).then(pl.col("lat", "lon")))


def distinct(posts: pl.LazyFrame) -> pl.LazyFrame:
    """The last copy of each post. Copies share an author and an id or, lacking one, a time and a text.

    Only 64-bit hashes are held in memory. Posts with neither id nor time are all kept: people do repeat themselves.
    """
    has_id, has_time = pl.col("post_id").is_not_null(), pl.col("created_at").is_not_null()

    def some(condition: pl.Expr) -> bool:
        return not streamed(posts.filter(condition).select("user_id").head(1)).is_empty()

    by_text = some(pl.col("post_id").is_null() & has_time)  # Otherwise the text need not be read.
    unnamed = [pl.when(~has_id).then(pl.col("created_at", "text"))] if by_text else []
    if not (by_text or some(has_id)):
        return posts
    numbered = posts.with_row_index("_row")
    found = streamed(
        numbered.filter(has_id | has_time).select("_row", key=pl.struct("user_id", "post_id", *unnamed).hash())
    )
    twins = found.filter(pl.col("key").is_in(repeated(found["key"]).implode()))
    copies = twins.filter(~pl.col("key").is_last_distinct())["_row"]
    return numbered.filter(~pl.col("_row").is_in(copies.implode())).drop("_row") if len(copies) else posts


def posts_and_mentions(raw_posts: pl.LazyFrame, roster: pl.DataFrame) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The posts of the roster's accounts, in the files' order, and whom they mention or repost."""
    seen = sightings(raw_posts)
    merged = merged_ids(seen)
    ours = pl.col("user_id").is_in(roster["user_id"].implode())
    authors = seen.select(pl.col("user_id").replace(merged), "handle")
    accounts = authors.filter(ours)
    kept = ours if len(accounts) < len(authors) else pl.col("user_id").is_not_null()  # The second costs nothing.
    events = live_events(raw_posts, merged).filter(kept)
    posts = distinct(events.filter(AUTHORED))
    accounts = pl.concat([accounts, roster.select("user_id", "handle")])
    mentions = mentions_in(posts.filter(pl.col("event") != "collected"), events, accounts)
    log.info("%s", resolved_share(mentions.lazy()))
    return posts.drop(set(RawPosts.column_names()) - set(Posts.column_names())), mentions
