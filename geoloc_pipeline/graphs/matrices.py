"""Between tables keyed by account and matrices whose rows follow the roster."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse


def nodes(roster: pl.DataFrame, ids: pl.Series) -> NDArray[np.int32]:
    """Each id's row in the roster, or -1 for an id that is not there."""
    rows = roster.select("user_id", node=pl.int_range(pl.len(), dtype=pl.Int32))
    found = ids.to_frame("user_id").join(rows, on="user_id", how="left", maintain_order="left")
    return found["node"].fill_null(-1).to_numpy(writable=True)


def incidence(rows: NDArray[np.integer], cols: NDArray[np.integer], shape: tuple[int, int]) -> sparse.csr_array:
    """A matrix with a one at each (row, column) pair, however often the pair is given."""
    where = rows.astype(np.int32, copy=False), cols.astype(np.int32, copy=False)
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), where), shape=shape)
    matrix.data[:] = 1
    return matrix


def adjacency(roster: pl.DataFrame, edges: pl.DataFrame) -> sparse.csr_array:
    """The symmetric 0/1 matrix of an edge table, without self-loops."""
    a, b = nodes(roster, edges["user_id"]), nodes(roster, edges["other_id"])
    return incidence(np.concatenate([a, b]), np.concatenate([b, a]), (len(roster), len(roster)))
