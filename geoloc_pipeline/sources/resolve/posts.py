"""Posts, each once and without the deleted ones, and the mentions in them."""

import numpy as np
import polars as pl

from geoloc_pipeline.lake.schemas.inputs import Posts, RawPosts
from geoloc_pipeline.progress import log
from geoloc_pipeline.sources.resolve.identities import AUTHORED, merged_ids, resolved, sightings, streamed

_SERVER = r"@[a-z0-9-]+(?:\.[a-z0-9-]+)+|[a-z0-9.-]*\.bsky\.social"
_NAME = rf"[0-9_\p{{Latin}}]+(?:{_SERVER})?"
"""A handle, with any Mastodon or Bluesky server. It ends where another script begins, space or not."""
MENTION = rf"[a-z0-9_]@[a-z0-9-]+\.(?:[a-z0-9-]+\.)*[a-z]{{2}}|@{_NAME}"
"""For lower-case text. The first branch takes up e-mail addresses, so that the second finds no handle in them."""
RETWEET = rf"(?-u:\b)rt:?\s*@{_NAME}"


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
    numbered = posts.with_row_index("_row")
    has_id = pl.col("post_id").is_not_null()
    unnamed = pl.when(~has_id).then(pl.col("created_at", "text"))
    keys = numbered.filter(has_id | pl.col("created_at").is_not_null()).select(
        "_row", key=pl.struct("user_id", "post_id", unnamed).hash()
    )
    found = streamed(keys)
    # Sorting finds the few repeated keys in a fraction of a hash table's memory.
    ordered = np.sort(found["key"].to_numpy())
    repeated = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    copies = found.filter(pl.col("key").is_in(repeated.implode())).filter(~pl.col("key").is_last_distinct())["_row"]
    return numbered.filter(~pl.col("_row").is_in(copies.implode())).drop("_row") if len(copies) else posts


def posts_and_mentions(raw_posts: pl.LazyFrame, roster: pl.DataFrame) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The posts of the roster's accounts, in the files' order, and whom they mention or repost."""
    seen = sightings(raw_posts)
    merged = merged_ids(seen)
    ours = pl.col("user_id").is_in(roster["user_id"].implode())
    events = live_events(raw_posts, merged).filter(ours)
    posts = distinct(events.filter(AUTHORED))
    accounts = seen.with_columns(pl.col("user_id").replace(merged)).filter(ours).select("user_id", "handle")
    accounts = pl.concat([accounts, roster.select("user_id", "handle")])
    links = pl.concat([_written(posts.filter(pl.col("event") != "collected"), accounts), _listed(events, accounts)])
    mentions = streamed(
        links.filter(pl.col("user_id") != pl.col("target"))
        .group_by("user_id", "target", "kind")
        .agg(pl.col("posts").sum())
        .sort("user_id", "target", "kind")
    )
    log.info("%s", resolved_share(mentions.lazy()))
    return posts.drop(set(RawPosts.column_names()) - set(Posts.column_names())), mentions


def _written(posts: pl.LazyFrame, accounts: pl.DataFrame) -> pl.LazyFrame:
    """Mentions and retweets that only the text shows."""
    text = pl.col("text")
    with_names = posts.filter(text.str.contains("@", literal=True)).select("user_id", text.str.to_lowercase())
    reposted = text.str.extract_all(RETWEET).list.eval(pl.element().str.replace("^[^@]*", ""))
    counts = pl.concat(
        streamed(
            with_names.select("user_id", name=names.list.unique())
            .explode("name")
            .filter(pl.col("name").str.starts_with("@"))
            .group_by("user_id", "name")
            .agg(posts=pl.len())
        ).with_columns(kind=pl.lit(kind))
        for kind, names in (("mention", text.str.extract_all(MENTION)), ("retweet", reposted))
    )
    rows = counts.lazy().with_columns(account=pl.col("name").str.strip_prefix("@"))
    rows = resolved(rows, "account", accounts, unknown=pl.col("name"))
    return rows.select("user_id", target="account", kind="kind", posts="posts")


def _listed(events: pl.LazyFrame, accounts: pl.DataFrame) -> pl.LazyFrame:
    """Mentions and reposts that a platform lists. An outsider goes by its handle, if any record gives one."""
    links = events.filter(pl.col("event").is_in(["mention", "retweet"]))
    links = streamed(links.select("user_id", "post_id", "target", "target_handle", kind="event")).lazy()
    handle = pl.col("target_handle").str.to_lowercase().min().over("target")
    links = resolved(
        links.with_columns(target_handle=handle), "target_handle", accounts, unknown="@" + pl.col("target_handle")
    )
    links = resolved(
        links, "target", accounts, unknown=pl.coalesce("target_handle", "@" + pl.col("target").str.to_lowercase())
    )
    return links.group_by("user_id", "target", "kind").agg(posts=pl.col("post_id").n_unique())


def resolved_share(mentions: pl.LazyFrame) -> str:
    """How many mentions name an account of the dataset. Few or none may mean that ids and handles do not match."""
    inside = ~pl.col("target").str.starts_with("@")
    counts = mentions.filter(kind="mention").select(all=pl.col("posts").sum(), inside=(pl.col("posts") * inside).sum())
    total, found = counts.collect().row(0)
    if not total:
        return "The posts mention no other account."
    advice = "" if found else " If a table names authors by numeric id, give it a `handle` column too."
    return f"{found:,} of {total:,} mentions ({found / total:.1%}) resolve to an account of the dataset.{advice}"
