"""A hash of a table's rows, taken while they are written."""

import threading

import numpy as np
import polars as pl
import pyarrow as pa

ROW = "__row__"


class RowHash:
    """The sum of each value's hash, seeded by its column, times its row's. Batches may have any size and order."""

    def __init__(self) -> None:
        self.total, self.rows, self._lock = 0, 0, threading.Lock()

    def of(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The same rows. They are hashed as they stream by."""
        numbered = rows.with_row_index(ROW)
        whole = {"projection_pushdown": False, "predicate_pushdown": False, "slice_pushdown": False}
        return numbered.map_batches(self._add, streamable=True, **whole).drop(ROW)  # type: ignore[arg-type]

    def _add(self, batch: pl.DataFrame) -> pl.DataFrame:
        total, weights = 0, batch[ROW].hash().to_numpy() | np.uint64(1)
        for place, column in enumerate(batch.drop(ROW)):
            if column.null_count() < len(column):  # Nulls add nothing, and most columns of posts hold nothing else.
                present = weights[column.is_not_null().to_numpy()] if column.has_nulls() else weights
                total += int(_plain(column.drop_nulls()).hash(place).to_numpy() @ present)
        with self._lock:
            self.total, self.rows = (self.total + total) % 2**64, self.rows + len(batch)
        return batch


def _plain(column: pl.Series) -> pl.Series:
    """Lists of numbers as their bytes, which hash several times as fast."""
    if column.dtype not in (pl.List(pl.Int32), pl.List(pl.Float32)):
        return column
    lists = column.to_arrow()
    offsets, numbers = pl.Series(lists.offsets).to_numpy(), pl.Series(lists.flatten()).to_numpy()
    buffers = [None, pa.py_buffer((offsets - offsets[0]) * numbers.itemsize), pa.py_buffer(numbers)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(lists), buffers))
