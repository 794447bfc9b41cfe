"""Divergences of Dask arrays: the same kernels on each block, and the blocks' sums merged."""

from typing import TYPE_CHECKING, Any

import dask.array as da
import numpy as np

from infogeo import _dask
from infogeo._checks import (
    Argument,
    Array,
    Axis,
    OutsideDomain,
    check_non_negative,
    gives_single,
    summed_axes,
)
from infogeo.divergences import _search
from infogeo.divergences._totals import check_divisors, check_probabilities, totals

if TYPE_CHECKING:
    from infogeo.divergences.base import Divergence

_TILE = 1 << 24  # entries in a block of a pairwise matrix, at most
_SUMS = np.dtype([("terms", np.float64), ("other", np.float64)])


def _pair(p: Any, q: Any) -> tuple[Any, Any, Any]:
    """Both in the same blocks, and the type of the result."""
    first, second = _dask.broadcast(p=p, q=q)
    return first, second, np.float32 if gives_single((p, first), (q, second)) else np.float64


def _totals(x: Any, name: str, axes: tuple[int, ...], normalize: bool) -> Any:
    """Of each slice, checked: to divide by, or as those of probabilities."""
    dtype = x.dtype

    def checked(sums: Array) -> Array:
        if normalize:
            check_divisors(sums, name, axes)
        else:
            check_probabilities(sums, name, axes, dtype)
        return sums

    parts = _dask.each_slice(lambda block: totals(block, name, axes), [x], axes, np.float64)
    return _dask.each_block(checked, [_dask.merged(parts, np.sum, axes)], np.float64)


def _across_blocks(
    divergence: Divergence, p: Any, q: Any, axes: tuple[int, ...], normalize: bool, dtype: Any
) -> Any:
    def part(p: Array, q: Array, *divisors: Array) -> Array:
        try:
            sums = divergence._partial_sums((p, q, *divisors), axes)
        except OutsideDomain:
            check_non_negative(p=p, q=q)
            raise
        return np.asarray(np.rec.fromarrays(sums, _SUMS))

    def merge(parts: Array, axis: Axis, keepdims: bool) -> Array:
        terms = parts["terms"].sum(axis, keepdims=True)
        other = divergence._merge_others(parts["other"], axis, keepdims=True)
        return np.asarray(np.rec.fromarrays([terms, other], _SUMS))

    def finish(sums: Array, *_: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(divergence._from_sums(sums["terms"], sums["other"]), dtype)

    checks = []
    if normalize or divergence.needs_probabilities:
        checks = [_totals(p, "p", axes, normalize), _totals(q, "q", axes, normalize)]
    parts = _dask.each_slice(part, [p, q, *(checks if normalize else [])], axes, _SUMS)
    return _dask.each_block(finish, [_dask.merged(parts, merge, axes), *checks], dtype)


def evaluate(
    divergence: Divergence, p: Any, q: Any, axis: Axis, keepdims: bool, normalize: bool
) -> Any:
    p, q, dtype = _pair(p, q)
    axes = summed_axes(axis, p.ndim)

    def whole(p: Array, q: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(divergence(p, q, axes, keepdims=True, normalize=normalize), dtype)

    if _dask.is_whole(p, axes):
        result = _dask.each_slice(whole, [p, q], axes, dtype)
    else:
        result = _across_blocks(divergence, p, q, axes, normalize, dtype)
    return result if keepdims else result.squeeze(axes)


def gradient(
    divergence: Divergence, p: Any, q: Any, argument: Argument, axis: Axis, normalize: bool
) -> Any:
    p, q, dtype = _pair(p, q)
    axes = summed_axes(axis, p.ndim) if normalize or divergence.needs_probabilities else ()
    p = _dask.made_whole(p, axes)

    def slopes(p: Array, q: Array) -> Array:
        with np.errstate(over="ignore"):
            found = divergence.gradient(p, q, argument, axis=axes, normalize=normalize)
            return np.asarray(found, dtype)

    return _dask.each_block(slopes, [p, q.rechunk(p.chunks)], dtype)


def _matrices(X: Any, Y: Any) -> tuple[Any, Any, Any]:
    x, y = _dask.in_rows(X, "X"), _dask.in_rows(X if Y is None else Y, "Y")
    _search.check_shapes(x.shape, y.shape)
    return x, y, np.float32 if gives_single((x, x), (y, y)) else np.float64


def _starts(rows: Any) -> Any:
    return da.from_array(np.cumsum([0, *rows.chunks[0][:-1]]), chunks=1)


def _each_tile(function: Any, x: Any, y: Any, dtype: Any, columns: Any) -> Any:
    """``function(rows of x, rows of y, the index of the first of those)``."""

    def tile(x: Any, y: Any, row: Array, column: Array) -> Array:
        return _dask.in_block([*row, *column], function, x[0], y[0], column[0])

    operands = x, "ik", y, "jk", _starts(x), "i", _starts(y), "j"
    chunks = {"i": x.chunks[0], "j": columns}
    meta = np.empty((0, 0), dtype)
    return da.blockwise(tile, "ij", *operands, align_arrays=False, adjust_chunks=chunks, meta=meta)


def _cut(rows: Any, most: int) -> Any:
    """Blocks are only divided, so that no rows move between workers."""
    sizes = [min(most, size - done) for size in rows.chunks[0] for done in range(0, size, most)]
    return rows.rechunk({0: tuple(sizes) or (0,)})


def pairwise(divergence: Divergence, X: Any, Y: Any, argument: Argument, normalize: bool) -> Any:
    x, y, dtype = _matrices(X, Y)
    y = _cut(y, _TILE // min(x.chunksize[0] + 1, int(_TILE**0.5)))
    x = _cut(x, _TILE // (y.chunksize[0] + 1) + 1)

    def tile(x: Any, y: Any, _: int) -> Array:
        return divergence.pairwise(x, y, argument=argument, normalize=normalize)

    return _each_tile(tile, x, y, dtype, y.chunks[0])


def nearest(
    divergence: Divergence, X: Any, Y: Any, k: int, argument: Argument, normalize: bool
) -> tuple[Any, Any]:
    x, y, dtype = _matrices(X, Y)
    _search.check_neighbours(k, y.shape[0])
    neighbour = np.dtype([("value", dtype), ("index", np.int64)])

    def tile(x: Any, y: Any, start: int) -> Array:
        most = min(k, y.shape[0])
        values, indices = divergence.nearest(x, y, most, argument=argument, normalize=normalize)
        indices[indices >= 0] += start
        return np.asarray(np.rec.fromarrays([values, indices], neighbour))

    def least(found: Array, axis: Axis, keepdims: bool) -> Array:
        order = np.lexsort((found["index"], found["value"]))
        return np.take_along_axis(found, order[:, :k], 1)

    tiles = _each_tile(tile, x, y, neighbour, tuple(min(k, size) for size in y.chunks[0]))
    best = da.reduction(tiles, least, least, 1, True, neighbour, output_size=k, meta=tiles._meta)
    return best["value"], best["index"]
