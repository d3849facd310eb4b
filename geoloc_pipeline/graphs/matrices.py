"""Between tables keyed by account and matrices whose rows follow the roster."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

BLOCK_ROWS = 32_768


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


def to_rows(roster: pl.DataFrame, matrix: sparse.csr_array) -> pl.DataFrame:
    """A sparse matrix as a table with a list of `ids` and of `values` for each account, without a copy."""
    offsets = pa.array(matrix.indptr.astype(np.int64))
    arrays = {"ids": matrix.indices.astype(np.int32, copy=False), "values": matrix.data.astype(np.float32, copy=False)}
    lists = [pl.Series(name, pa.LargeListArray.from_arrays(offsets, pa.array(flat))) for name, flat in arrays.items()]
    return roster.select("user_id").with_columns(lists)


def row_blocks(rows: pl.DataFrame | pl.LazyFrame, width: int) -> Iterator[tuple[int, sparse.csr_array]]:
    """The sparse matrix that `to_rows` stored, a block of rows at a time, each with the number of its first."""
    for start in range(0, rows.lazy().select(pl.len()).collect().item(), BLOCK_ROWS):
        block = rows.lazy().select("ids", "values").slice(start, BLOCK_ROWS).collect()
        indptr = np.concatenate([[0], block["ids"].list.len().to_numpy().cumsum()]).astype(np.int32)
        ids, values = (column.explode(empty_as_null=False).to_numpy(writable=True) for column in block)
        yield start, sparse.csr_array((values, ids, indptr), (len(block), width))


def from_rows(rows: pl.DataFrame | pl.LazyFrame, width: int) -> sparse.csr_array:
    """That matrix whole. From a lazy frame it is filled block by block, so that memory holds it only once."""
    lengths = rows.lazy().select(pl.col("ids").list.len()).collect().to_series().to_numpy()
    indptr = np.concatenate([[0], lengths.cumsum(dtype=np.int64)])
    ids, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    for start, block in row_blocks(rows, width):
        ids[indptr[start] :][: block.nnz], values[indptr[start] :][: block.nnz] = block.indices, block.data
    return sparse.csr_array(
        (values, ids, indptr.astype(np.int32) if len(ids) < 2**31 else indptr), (len(lengths), width)
    )
