"""Sparse products that stay sparse."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse


def top_product(a: sparse.csr_array, b: sparse.csr_array, most: int) -> sparse.csr_array:
    """The largest entries of each row of a @ b. The rest of the product is never held."""
    from sparse_dot_topn import sp_matmul_topn

    if not (a.nnz and b.nnz):
        return sparse.csr_array((a.shape[0], b.shape[1]), dtype=np.float32)
    left, right = (sparse.csr_matrix(matrix, dtype=np.float32) for matrix in (a, b))
    return sparse.csr_array(sp_matmul_topn(left, right, most))


def scale_rows(matrix: sparse.csr_array, factors: ArrayLike) -> sparse.csr_array:
    """Each row times its factor. Rows times zero become empty."""
    return sparse.diags_array(np.asarray(factors, np.float32), format="csr") @ matrix


def shares(matrix: sparse.csr_array, doubt: float) -> sparse.csr_array:
    """Each row over its sum and `doubt`, so that a weak row sums to less than a strong one."""
    return scale_rows(matrix, 1 / (matrix.sum(axis=1) + doubt))


def top_votes(matrix: sparse.csr_array, most: int = 24) -> sparse.csr_array:
    """The largest entries of each row."""
    return top_product(matrix, sparse.eye_array(matrix.shape[1], dtype=np.float32, format="csr"), most)
