"""Block-tridiagonal systems, as Newton's method makes of a chain of points."""

from functools import cache

import numpy as np
from scipy.linalg.lapack import dgbsv

from infogeo._checks import Array


@cache
def _places(size: int) -> tuple[Array, Array]:
    """For the entries of a diagonal block, their columns and their rows in LAPACK's band."""
    rows, columns = np.indices((size, size))
    return columns, 4 * size - 2 + rows - columns


def solve_tridiagonal(below: Array, diagonal: Array, above: Array, right: Array) -> Array:
    """Several systems, as one band. `right` has the axes (system, block, entry)."""
    systems, blocks, size = right.shape
    band, (columns, rows) = np.zeros((systems, blocks, size, 6 * size - 2)), _places(size)
    band[:, :-1, columns, rows + size] = below
    band[:, :, columns, rows] = diagonal
    band[:, 1:, columns, rows - size] = above
    width, band = 2 * size - 1, band.reshape(-1, 6 * size - 2).T
    *_, found, singular = dgbsv(width, width, band, right.reshape(-1, 1), overwrite_ab=True)
    return np.full(right.shape, np.nan) if singular else found.reshape(right.shape)
