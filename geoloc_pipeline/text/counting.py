"""Which account uses which word, and how often. Posts are streamed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from geoloc_pipeline.graphs.matrices import nodes, to_rows
from geoloc_pipeline.parallel import in_threads, spread
from geoloc_pipeline.text.tokens import tokenised, words

T = TypeVar("T")

BATCH_POSTS = 2**19
"""A whole number of Parquet's row groups, which are decoded whole."""
BLOCK_ACCOUNTS = 8192
SLACK = 2**27
"""Batches' counts wait to be summed until they are this many more than twice the last sum's."""
MIN_ACCOUNTS = 2


def in_batches(work: Callable[[pl.DataFrame], T], posts: pl.LazyFrame, roster: pl.DataFrame) -> Iterator[T]:
    """What `work` gives for each batch of posts, which has their `text` and their author's `node`."""
    starts = range(0, posts.select(pl.len()).collect().item(), BATCH_POSTS)
    batches = [posts.select("user_id", "text").slice(start, BATCH_POSTS) for start in starts]
    return spread(partial(_on_batch, work, roster.select("user_id")), batches, "batches of posts")


def _on_batch(work: Callable[[pl.DataFrame], T], roster: pl.DataFrame, posts: pl.LazyFrame) -> T:
    batch = posts.collect()
    return work(batch.select("text", node=nodes(roster, batch["user_id"])).filter(pl.col("node") >= 0))


def regrouped(
    ids: NDArray[np.int32],
    starts: NDArray[np.integer],
    rows: NDArray[np.integer],
    shape: tuple[int, int],
    columns: NDArray[np.int32] | None = None,
    counts: NDArray[np.float32] | None = None,
) -> sparse.csr_array:
    """Count runs of ids: run r goes to row rows[r], and id i to column i or columns[i]. A place of -1 is nowhere.

    Each id counts once, unless `counts` says how often. The result is canonical: each row's columns are in order.
    """
    from geoloc_pipeline.text.loops import summed

    if ids.max(initial=-1) >= (shape[1] if columns is None else len(columns)) or rows.max(initial=-1) >= shape[0]:
        raise ValueError("An id or a row is out of range: the tables do not belong together.")
    sums, found, bounds = summed(
        ids,
        np.empty(0, np.float32) if counts is None else counts,
        starts.astype(np.int64, copy=False),
        rows.astype(np.int32),
        np.empty(0, np.int32) if columns is None else columns,
        *shape,
    )
    return sparse.csr_array((sums, found, bounds.astype(np.int32)), shape)


def added(parts: Sequence[sparse.csr_array], width: int) -> sparse.csr_array:
    """The sum of matrices of one height. Adding them two at a time would take their number squared."""
    height = parts[0].shape[0]
    starts = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]).cumsum()
    ids, counts = np.concatenate([part.indices for part in parts]), np.concatenate([part.data for part in parts])
    return regrouped(ids, starts, np.tile(np.arange(height), len(parts)), (height, width), counts=counts)


class _Counts(NamedTuple):
    """An accounts x words matrix, in blocks by their first account. An empty block may be missing."""

    words: pl.Series
    blocks: dict[int, sparse.csr_array]

    def size(self) -> int:
        """How many numbers it holds."""
        return sum(block.nnz + len(block.indptr) for block in self.blocks.values())


def _count_batch(accounts: int, batch: pl.DataFrame) -> _Counts:
    found, ids, starts = tokenised(batch["text"], words)
    counts = regrouped(ids, starts, batch["node"].to_numpy(), (accounts, len(found)))
    firsts = np.flatnonzero(np.bincount(batch["node"].to_numpy() // BLOCK_ACCOUNTS)) * BLOCK_ACCOUNTS
    return _Counts(found["term"], {first: counts[first : first + BLOCK_ACCOUNTS] for first in firsts.tolist()})


def _total(batches: list[_Counts], accounts: int) -> _Counts:
    """The sum, with each word once and in order, and no block missing. The batches are emptied as it grows."""
    met = pl.concat([pl.Series(dtype=pl.String), *(batch.words for batch in batches)])
    names = met.to_frame("user_id").lazy().unique().sort("user_id").collect(engine="streaming")
    offsets, columns = np.cumsum([0, *(len(batch.words) for batch in batches)]).tolist(), nodes(names, met)

    def total(first: int) -> sparse.csr_array:
        parts = [sparse.csr_array((min(BLOCK_ACCOUNTS, accounts - first), 0), dtype=np.float32)]
        for batch, offset in zip(batches, offsets, strict=False):
            if first in batch.blocks:
                parts.append(batch.blocks.pop(first))
                parts[-1].indices = columns[offset:].take(parts[-1].indices)
        return added(parts, len(names))

    firsts = range(0, accounts, BLOCK_ACCOUNTS)
    return _Counts(names.to_series(), dict(zip(firsts, in_threads(total, firsts), strict=True)))


def _counted(posts: pl.LazyFrame, roster: pl.DataFrame) -> _Counts:
    batches: list[_Counts] = []
    allowed = SLACK
    for batch in in_batches(partial(_count_batch, len(roster)), posts, roster):
        if allowed < 0:
            batches = [_total(batches, len(roster))]
            allowed = SLACK + 2 * batches[0].size()
        batches.append(batch)
        allowed -= batch.size()
    return _total(batches, len(roster))


def count_words(posts: pl.LazyFrame, roster: pl.DataFrame) -> tuple[pl.Series, sparse.csr_array]:
    """Every word, sorted, and the accounts x words matrix of counts."""
    names, blocks = _counted(posts, roster)
    return names, sparse.vstack(list(blocks.values()), format="csr")


def account_terms(posts: pl.LazyFrame, roster: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables `account_terms` and `terms`. A word of one account alone links it to nobody, and is dropped."""
    names, blocks = _counted(posts, roster)
    users = np.zeros(len(names), np.int32)
    for block in blocks.values():
        np.add.at(users, block.indices, np.int32(1))
    terms = pl.DataFrame({"term": names, "accounts": users}).with_columns(kept=pl.col("accounts") >= MIN_ACCOUNTS)
    columns = (
        terms.select(pl.col("kept").cum_sum().cast(pl.Int32) * pl.col("kept") - 1).to_series().to_numpy(writable=True)
    )

    def rows(first: int) -> pl.DataFrame:
        block = blocks.pop(first)
        kept = regrouped(block.indices, block.indptr, np.arange(block.shape[0]), block.shape, columns, block.data)
        return to_rows(roster.slice(first, BLOCK_ACCOUNTS), kept)

    return pl.concat(in_threads(rows, list(blocks))), terms.filter("kept").drop("kept")
