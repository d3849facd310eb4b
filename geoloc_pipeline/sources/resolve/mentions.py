"""Whom posts mention or repost."""

import polars as pl
from scipy import sparse

from geoloc_pipeline.sources.resolve.identities import resolved, streamed

KINDS = pl.Series("kind", ["mention", "retweet"])
_SERVER = r"@[a-z0-9-]+(?:\.[a-z0-9-]+)+|[a-z0-9.-]*\.bsky\.social"
_NAME = rf"[0-9_\p{{Latin}}]+(?:{_SERVER})?"
"""A handle, with any Mastodon or Bluesky server. It ends where another script begins, space or not."""
_REPOST = r"(?-u:\b)rt:?\s*"
MENTION = rf"(?:{_REPOST})?@{_NAME}|[a-z0-9_]@[a-z0-9-]+\.(?:[a-z0-9-]+\.)*[a-z]{{2}}"
"""For lower-case text. The second branch takes up e-mail addresses, so that the first finds no handle in them."""


def mentions_in(posts: pl.LazyFrame, events: pl.LazyFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    """The table `mentions`, from the text of posts and from what a platform lists among the events."""
    authors = accounts["user_id"].unique().sort()
    author = pl.col("user_id").cast(pl.Enum(authors)).to_physical()
    names, written = _written(posts, author)
    named = resolved(names.lazy(), "target", accounts, unknown="@" + pl.col("target")).collect()["target"]
    listed = streamed(_listed(events, accounts).with_columns(author, repost=pl.col("kind") == "retweet"))

    # From here on all is numbers, in the order of the names, which sums and sorts several times as fast as text.
    met = pl.concat([named, listed["target"], authors]).to_frame("name")
    targets = met.to_series().unique().sort()
    numbers = targets.to_frame().with_row_index().lazy()
    number = streamed(met.lazy().join(numbers, on="name", how="left", maintain_order="left"))["index"]
    links = [
        written.with_columns(target=number.gather(written["target"])),
        listed.with_columns(target=number.slice(len(named), len(listed))).select(written.columns),
    ]
    others = pl.concat(links, how="vertical_relaxed").filter(
        pl.col("target") != pl.lit(number.tail(len(authors))).gather("user_id")
    )
    user, target, repost, times = (column.cast(pl.Int32).to_numpy() for column in others)
    counts = sparse.csr_array((times, (user, 2 * target + repost)), (len(authors), 2 * len(targets))).tocoo()
    columns = authors.gather(counts.row), targets.gather(counts.col // 2).alias("target"), KINDS.gather(counts.col % 2)
    return pl.DataFrame([*columns, pl.Series("posts", counts.data)])


def _written(posts: pl.LazyFrame, author: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The handles that texts show, and a row for each time that a post mentions one, and again if it reposts it."""
    text, found, dictionary = pl.col("text"), pl.col("found"), pl.Categories.random()
    occurrences = streamed(
        posts.filter(text.str.contains("@", literal=True))
        .select(author, found=text.str.to_lowercase().str.extract_all(MENTION))
        .with_row_index("post")
        .explode("found", empty_as_null=False)
        .with_columns(repost=found.str.starts_with("rt"))
        .filter(pl.col("repost") | found.str.starts_with("@"))
        .with_columns(found.str.splitn("@", 2).struct[1].alias("found").cast(pl.Categorical(dictionary)))
    )
    names = dictionary.to_series()  # Read while some column has its type, since it is emptied when none does.
    occurrences = occurrences.with_columns(target=found.to_physical())
    # A post counts once for a handle. Most name only one, and need no search for repeats.
    post = pl.col("post")
    several = post.eq_missing(post.shift(1)) | post.eq_missing(post.shift(-1))
    kinds = []
    for repost, rows in ((False, occurrences), (True, occurrences.filter("repost"))):
        alone, together = rows.filter(~several), rows.filter(several).unique(["post", "target"])
        kinds += [part.select("user_id", "target", repost=repost, posts=1) for part in (alone, together)]
    return names.to_frame("target"), pl.concat(kinds)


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
