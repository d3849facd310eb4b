"""What MGFGCN's baselines share: the bag of words, the one graph, and which accounts have evidence."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from geoloc_pipeline.graphs.matrices import adjacency, from_rows
from geoloc_pipeline.settings import Settings


class BagSettings(Settings):
    """The TF-IDF of hier_lr, mlp4geo, mixnet and gcn, whose words are not chosen by how much they say of a place."""

    words: int = Field(50_000, ge=1)
    """Size of the vocabulary: the base forms that most training accounts use."""


def feature_matrix(features: pl.DataFrame) -> sparse.csr_array:
    """Accounts x words. Every word of a vocabulary is some account's, so the highest id gives the width."""
    return from_rows(features, features.select(pl.col("ids").list.max().max().fill_null(0)).item() + 1)


def one_graph(roster: pl.DataFrame, mention_edges: pl.DataFrame, retweet_edges: pl.DataFrame) -> sparse.csr_array:
    """The union of the two graphs: the baselines take a retweet for a mention."""
    return adjacency(roster, pl.concat([mention_edges, retweet_edges]))


def has_words(words: sparse.csr_array) -> NDArray[np.bool_]:
    """Whether each row holds anything."""
    return np.asarray(np.diff(words.indptr) > 0)


def within_links(marked: NDArray[np.bool_], graph: sparse.csr_array, links: int) -> NDArray[np.bool_]:
    """The accounts that are marked, or no more than so many links from one that is."""
    for _ in range(links):
        marked = marked | (graph @ marked > 0)
    return marked


def answers(roster: pl.DataFrame, training: NDArray[np.integer], places: NDArray[np.float64]) -> pl.DataFrame:
    """Predictions from a point, or NaN, for each account of the roster, without the training accounts' rows."""
    placed = roster.select("user_id", lat=pl.Series(places[:, 0]), lon=pl.Series(places[:, 1])).fill_nan(None)
    return placed[np.setdiff1d(np.arange(len(roster)), training)]
