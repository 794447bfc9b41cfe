"""Batches of symmetric matrices, by way of their Cholesky factors, which are called roots here."""

import math
from contextlib import nullcontext
from functools import cache

import numpy as np

from infogeo._blas import one_blas_thread
from infogeo._checks import Array
from infogeo._variants import core

_LARGE = 25  # rows, from which LAPACK factorises faster than the core
_NEEDLESSLY_THREADED = range(64, 512)  # rows at which BLAS's threads gain little, and then spin


@cache
def _packing(size: int) -> tuple[Array, Array, Array]:
    """Where each coordinate lies in a flat matrix, its factor, and the coordinate of each entry."""
    rows, columns = np.triu_indices(size)
    places = np.empty((size, size), np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows * size + columns, np.where(rows == columns, 1, np.sqrt(2)), places


def pack(matrices: Array, scale: float = 1) -> Array:
    """The upper triangle, with the off-diagonals times √2, so that dot products are traces."""
    size = matrices.shape[-1]
    entries, factors, _ = _packing(size)
    return matrices.reshape(*matrices.shape[:-2], size**2).take(entries, -1) * (scale * factors)


def unpacked_size(coordinates: int) -> int:
    return math.isqrt(2 * coordinates)


def unpack(x: Array, scale: float = 1) -> Array:
    _, factors, places = _packing(unpacked_size(x.shape[-1]))
    return np.asarray((x / (factors / scale)).take(places, axis=-1))


def diagonal(matrices: Array) -> Array:
    return matrices.diagonal(0, -2, -1)


def apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", matrices, vectors, optimize=matrices.ndim == 2)


def symmetrized(matrices: Array) -> Array:
    return np.asarray(matrices / 2 + matrices.mT / 2)


def cholesky(matrices: Array) -> Array:
    """Lower roots. That of a matrix which is not positive definite ends in NaN."""
    if matrices.shape[-1] < _LARGE:
        return core.batches.cholesky(matrices)
    try:
        with one_blas_thread() if matrices.shape[-1] in _NEEDLESSLY_THREADED else nullcontext():
            return np.asarray(np.linalg.cholesky(np.asarray(matrices, np.float64)))
    except np.linalg.LinAlgError:  # NumPy does not say which one failed
        if matrices.ndim == 2:
            return np.full(matrices.shape, np.nan)
        return np.array([cholesky(each) for each in matrices])


def is_root(roots: Array) -> Array:
    return np.asarray(np.isfinite(diagonal(roots) @ np.ones(roots.shape[-1])))


def log_det(roots: Array) -> Array:
    return np.asarray(np.log(diagonal(roots)) @ np.full(roots.shape[-1], 2.0))


def whiten(roots: Array, columns: Array) -> Array:
    """root⁻¹ @ columns."""
    return core.batches.whiten(roots, columns)


def solve(roots: Array, columns: Array) -> Array:
    """matrix⁻¹ @ columns."""
    return core.batches.solve(roots, columns)


def solve_definite(matrices: Array, vectors: Array, ridge: float = 0) -> Array:
    """Solve symmetric systems, in any units. One that is not positive definite gives NaN.

    The ridge is added once the diagonal is 1.
    """
    units = np.sqrt(np.maximum(np.abs(diagonal(matrices)), 1e-300, dtype=np.float64))
    scaled = matrices / units[..., None] / units[..., None, :]
    roots = cholesky(scaled + ridge * np.eye(units.shape[-1]))
    return solve(roots, (vectors / units)[..., None])[..., 0] / units


def inverse(roots: Array) -> Array:
    """matrix⁻¹, symmetric up to rounding."""
    return solve(roots, np.eye(roots.shape[-1]))


def mahalanobis(roots: Array, x: Array, y: Array) -> Array:
    """|root⁻¹ @ (x - y)|²."""
    if roots.ndim == 2:
        return core.batches.distance_by_one_root(x, y, table=roots)
    return core.batches.whitened_distance(roots, x[..., None], y[..., None])


def root_divergence(first: Array, second: Array) -> Array:
    """tr(Q⁻¹P) - log det(Q⁻¹P) - size, from the roots of P and Q, as non-negative terms."""
    p, q = diagonal(first), diagonal(second)
    return core.batches.whitened_distance(second, first, second) + 2 * core.batches.burg.summed(
        p, q
    )


def refine_divergence(
    divergence: Array, first: Array, second: Array, second_root: Array, excess: Array | float = 0
) -> Array:
    """Redo those of `root_divergence` that the rounding of the roots has spoilt.

    They are taken from the difference of the matrices, (1 + excess) * first - second.
    """
    close = (divergence < 1e-5) & (np.abs(excess) < 0.5)
    if not close.any():
        return divergence

    def chosen(matrices: Array) -> Array:
        return np.broadcast_to(matrices, close.shape + first.shape[-2:])[close]

    root, first = chosen(second_root), chosen(first)
    second, excess = chosen(second), np.broadcast_to(excess, close.shape)[close, None, None]
    gap = (first - second) + excess * first
    gap = whiten(root, whiten(root, gap).mT)
    # The series of x - log(1 + x), whose x is below 0.005 here
    series = np.zeros(gap.shape)
    for power in range(8, 1, -1):
        series = np.eye(gap.shape[-1]) / power - gap @ series
    refined = np.array(divergence)
    refined[close] = np.einsum("nij,nij->n", gap, gap @ series)
    return refined
