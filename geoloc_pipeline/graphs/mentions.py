"""The mention and retweet graphs (MGFGCN, section 4.1)."""

import numpy as np
import polars as pl
from pydantic import Field
from scipy import sparse

from geoloc_pipeline.graphs.matrices import nodes
from geoloc_pipeline.settings import Settings


class GraphSettings(Settings):
    """Which accounts the mention and retweet graphs link."""

    celebrity: int = Field(5, ge=1)
    """The paper's lambda: a handle outside the dataset that more accounts than this name links none of them."""
    co_mention: bool = True
    """Link accounts that name the same outside handle."""
    two_hop: bool = True
    """Link accounts that share a neighbour inside the dataset."""
    hub: int = Field(30, ge=1)
    """An account with more neighbours than this keeps its own links, but does not link them to each other."""


def named(roster: pl.DataFrame, mentions: pl.DataFrame) -> tuple[sparse.csr_array, sparse.csr_array]:
    """In how many posts each account names each other account, and each outside handle."""
    source, target = nodes(roster, mentions["user_id"]), nodes(roster, mentions["target"])
    inside, posts = target >= 0, mentions["posts"].to_numpy().astype(np.float32)
    outsiders = mentions["target"].filter(~inside)
    handle = nodes(outsiders.unique(maintain_order=True).to_frame("user_id"), outsiders)
    return (
        sparse.csr_array((posts[inside], (source[inside], target[inside])), (len(roster), len(roster))),
        sparse.csr_array((posts[~inside], (source[~inside], handle)), (len(roster), handle.max(initial=-1) + 1)),
    )


def edges(roster: pl.DataFrame, mentions: pl.DataFrame, kind: str, settings: GraphSettings) -> pl.DataFrame:
    """Accounts linked by mentions of one kind: directly, or through a neighbour that is no celebrity or hub."""
    inside, outside = (posts.sign() for posts in named(roster, mentions.filter(kind=kind)))
    links = direct = inside.maximum(inside.T)
    for wanted, shared, most in (
        (settings.co_mention, outside, settings.celebrity),
        (settings.two_hop, direct, settings.hub),
    ):
        if wanted:
            through = shared[:, np.flatnonzero(shared.sum(axis=0) <= most)]
            links = links + through @ through.T
    links.sort_indices()
    pairs = sparse.triu(links, 1, format="coo")
    return pl.DataFrame(
        {"user_id": roster["user_id"].gather(pairs.row), "other_id": roster["user_id"].gather(pairs.col)}
    )
