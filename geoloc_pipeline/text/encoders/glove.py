"""GloVe training (Pennington, Socher and Manning, 2014). gensim reads GloVe vectors but cannot make them."""

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

X_MAX = 10.0  # The authors' value for small corpora.
POWER = 0.75
LEARNING_RATE = 0.05


def cooccurrence(tokens: pl.DataFrame, size: int, window: int) -> sparse.coo_array:
    """How often two words stand near each other in a text, each time weighted by 1 / distance.

    tokens has a row per word of the corpus, in order, with the numbers of its text (`row`) and its word (`term`).
    """
    text, word = tokens["row"].to_numpy(), tokens["term"].to_numpy()
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for distance in range(1, window + 1):
        left = np.flatnonzero(text[distance:] == text[:-distance])
        weights = np.full(len(left), 1 / distance, np.float32)
        counts += sparse.csr_array((weights, (word[left], word[left + distance])), shape=(size, size))
    return (counts + counts.T).tocoo()


def train_glove(counts: sparse.coo_array, dimensions: int, epochs: int) -> NDArray[np.float32]:
    """A vector per word: the sum of its word and context vectors, fitted to the log counts by AdaGrad."""
    rng = np.random.default_rng(0)
    # Word and context side; the last column is the bias.
    weights = (rng.random((2, counts.shape[0], dimensions + 1), np.float32) - 0.5) / dimensions
    squares = np.ones_like(weights)
    for _ in range(epochs):
        order = rng.permutation(counts.nnz)
        _epoch(weights, squares, counts.row[order], counts.col[order], counts.data[order])
    return np.asarray(weights.sum(axis=0)[:, :-1])


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _epoch(
    weights: NDArray[np.float32],
    squares: NDArray[np.float32],
    rows: NDArray[np.int32],
    columns: NDArray[np.int32],
    counts: NDArray[np.float32],
) -> None:
    for entry in range(len(counts)):
        word, context = weights[0, rows[entry]], weights[1, columns[entry]]
        word_squares, context_squares = squares[0, rows[entry]], squares[1, columns[entry]]
        bias = len(word) - 1
        error = word[bias] + context[bias] - np.log(counts[entry])
        for k in range(bias):
            error += word[k] * context[k]
        step = np.float32(error * min(1.0, (counts[entry] / X_MAX) ** POWER))
        for k in range(bias + 1):
            word_gradient, context_gradient = (step * context[k], step * word[k]) if k < bias else (step, step)
            word[k] -= np.float32(LEARNING_RATE) * word_gradient / np.sqrt(word_squares[k])
            context[k] -= np.float32(LEARNING_RATE) * context_gradient / np.sqrt(context_squares[k])
            word_squares[k] += word_gradient**2
            context_squares[k] += context_gradient**2
