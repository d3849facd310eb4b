"""Posts as words: which account uses which, and how often."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from geoloc_pipeline.graphs.matrices import incidence, nodes, to_rows
from geoloc_pipeline.parallel import spread

T = TypeVar("T")

BATCH_POSTS = 500_000
MIN_ACCOUNTS = 2
MAX_WORD = 40

NOISE = (
    r"(?:https?://|www\.)[!-~]+|@[0-9_\p{Latin}]+(?:[.@-][a-z0-9_]+)*|&#?[a-z0-9]+;|(?:^|[\s[:punct:]])rt(?:$|[\s:])"
)
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = rf"[{UNSPACED}]+|[\p{{L}}\p{{N}}--{UNSPACED}][\p{{L}}\p{{M}}\p{{N}}--{UNSPACED}\x{{fe0f}}\x{{20e3}}]*"


def words(texts: pl.Series) -> pl.DataFrame:
    """The words of texts, in order: `row` and `term`. URLs, handles, emoji and punctuation are left out.

    Scripts written without spaces give each pair of adjacent characters, which needs no dictionary.
    """
    cleaned = pl.col("term").str.normalize("NFKC").str.to_lowercase().str.replace_all(NOISE, " ")
    found = (
        texts.to_frame("term")
        .with_row_index("row")
        .with_columns(cleaned.str.replace_all("['\u2019]", "").str.extract_all(WORD))
        .explode("term", empty_as_null=False, keep_nulls=False)
    )
    unspaced = pl.col("term").str.contains(f"^[{UNSPACED}]")
    if found.select(unspaced.any()).item():
        pairs = pl.when(unspaced).then(pl.col("term").str.len_chars().clip(2) - 1).otherwise(1)
        found = (
            found.with_columns(at=pl.int_ranges(pairs))
            .explode("at")
            .select("row", pl.when(unspaced).then(pl.col("term").str.slice("at", 2)).otherwise("term"))
        )
    return found.filter(pl.col("term").str.len_chars() <= MAX_WORD)


class Pieces(NamedTuple):
    """Texts cut at spaces. Most pieces repeat, so patterns need run only once on each distinct one."""

    distinct: pl.Series
    ids: NDArray[np.int32]
    """Every piece of every text, in order, as a row of `distinct`."""
    starts: NDArray[np.int32]
    """Where each text's pieces start, and where the last one's end."""


def pieces(texts: pl.Series) -> Pieces:
    """The pieces of texts, none of which is null."""
    split = texts.str.split(" ")
    starts = np.concatenate([[0], split.list.len().to_numpy().cumsum()]).astype(np.int32)
    return Pieces(*_coded(split.explode(empty_as_null=False)), starts)


def in_batches(work: Callable[[pl.DataFrame], T], posts: pl.LazyFrame, roster: pl.DataFrame) -> Iterator[T]:
    """What `work` gives for each batch of posts, which has their `text` and their author's `node`."""
    starts = range(0, posts.select(pl.len()).collect().item(), BATCH_POSTS)
    batches = [posts.select("user_id", "text").slice(start, BATCH_POSTS) for start in starts]
    return spread(partial(_on_batch, work, roster.select("user_id")), batches, "batches of posts")


def _on_batch(work: Callable[[pl.DataFrame], T], roster: pl.DataFrame, posts: pl.LazyFrame) -> T:
    batch = posts.collect()
    return work(batch.select("text", node=nodes(roster, batch["user_id"])).filter(pl.col("node") >= 0))


def count_words(posts: pl.LazyFrame, roster: pl.DataFrame) -> tuple[pl.Series, sparse.csr_array]:
    """Every word, and the accounts x words matrix of counts. Posts are streamed."""
    dictionary = pl.Categories.random()
    numbered = pl.Series(dtype=pl.Categorical(dictionary))  # The numbers of words last while some series has this type.
    sums: list[sparse.csr_array] = []
    for names, counts in in_batches(partial(_count_batch, len(roster)), posts, roster):
        codes = names.cast(numbered.dtype).to_physical().to_numpy().astype(np.int32)
        shape = len(roster), codes.max(initial=-1) + 1
        sums.append(sparse.csr_array((counts.data, codes[counts.indices], counts.indptr), shape))
        # Adding matrices of like size keeps the work near linear.
        while len(sums) > 1 and sums[-2].nnz <= 2 * sums[-1].nnz:
            sums.append(_added(sums.pop(), sums.pop()))
    counts = sums.pop() if sums else sparse.csr_array((len(roster), 0), dtype=np.float32)
    while sums:
        counts = _added(counts, sums.pop())
    return dictionary.to_series().head(counts.shape[1]), counts


def _count_batch(accounts: int, batch: pl.DataFrame) -> tuple[pl.Series, sparse.csr_array]:
    distinct, ids, starts = pieces(batch["text"])
    by_post = sparse.csr_array((np.ones(len(ids), np.float32), ids, starts), (len(batch), len(distinct)))
    found = words(distinct)
    names, terms = _coded(found["term"])
    where = found["row"].to_numpy().astype(np.int32), terms
    by_piece = sparse.csr_array((np.ones(len(terms), np.float32), where), (len(distinct), len(names)))
    authors = incidence(batch["node"].to_numpy(), np.arange(len(batch)), (accounts, len(batch)))
    return names, (authors @ by_post) @ by_piece


def _coded(texts: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
    coded = texts.to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
    return pl.Series(coded.dictionary), coded.indices.to_numpy()


def _added(a: sparse.csr_array, b: sparse.csr_array) -> sparse.csr_array:
    for matrix in (a, b):
        matrix.resize(a.shape[0], max(a.shape[1], b.shape[1]))
    return a + b


def account_terms(posts: pl.LazyFrame, roster: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables `account_terms` and `terms`. A word of one account alone links it to nobody, and is dropped."""
    names, counts = count_words(posts, roster)
    users = np.zeros(len(names), np.int32)
    np.add.at(users, counts.indices, np.int32(1))
    terms = (
        pl.DataFrame({"term": names, "accounts": users})
        .with_row_index("code")
        .filter(pl.col("accounts") >= MIN_ACCOUNTS)
        .sort("term")
    )
    counts = counts[:, terms["code"].to_numpy()]
    counts.sort_indices()
    return to_rows(roster, counts), terms.drop("code")
