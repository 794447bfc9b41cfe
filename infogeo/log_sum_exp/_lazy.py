"""Log-sum-exp and softmax of Dask arrays, from those of their blocks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from infogeo import _dask
from infogeo._checks import Array, Axis, gives_single, summed_axes
from infogeo.log_sum_exp import logsumexp, reduce_logs


def _dtype(*pairs: tuple[Any, Any]) -> Any:
    return np.float32 if gives_single(*pairs) else np.float64


def _total(arrays: list[Any], axes: tuple[int, ...]) -> Any:
    """In float64, whatever the input."""

    def part(x: Array, weights: Array | None = None) -> Array:
        return np.asarray(reduce_logs(x, weights, axes, True, False, False))

    return _dask.merged(_dask.each_slice(part, arrays, axes, np.float64), logsumexp, axes)


def log_total(x: Any, axis: Axis, weights: Any, keepdims: bool, plus: bool) -> Any:
    given = {"x": x} if weights is None else {"x": x, "weights": weights}
    arrays = _dask.broadcast(**given)
    axes, dtype = (
        summed_axes(axis, arrays[0].ndim),
        _dtype(*zip(given.values(), arrays, strict=True)),
    )

    def finish(total: Array) -> Array:
        return np.asarray(reduce_logs(total, None, (), True, False, plus), dtype)

    result = _dask.each_block(finish, [_total(arrays, axes)], dtype)
    return result if keepdims else result.squeeze(axes)


def on_slices(function: Callable[[Array], Array], x: Any, name: str, axis: Axis) -> Any:
    """A function that keeps the shape, and needs each slice whole."""
    x = _dask.as_lazy(x, name)
    whole = _dask.made_whole(x, summed_axes(axis, x.ndim))
    return _dask.each_block(function, [whole], _dtype((x, x)))


@np.errstate(all="ignore")
def _below(x: Array, peak: Array) -> Array:
    return np.where(x == np.inf, 0 * np.sign(peak), np.subtract(x, peak, dtype=np.float64))


def shares(function: Callable[[Array, Axis], Array], x: Any, axis: Axis, logarithm: bool) -> Any:
    """Softmax, or its logarithm. Where slices span blocks, x - logsumexp(x) would lose digits."""
    x = _dask.as_lazy(x, "x")
    axes, dtype = summed_axes(axis, x.ndim), _dtype((x, x))
    if _dask.is_whole(x, axes) or not x.size:
        return on_slices(lambda block: function(block, axes), x, "x", axes)
    gaps = _dask.each_block(_below, [x, x.max(axes, keepdims=True)], np.float64)

    @np.errstate(all="ignore")
    def finish(gaps: Array, total: Array) -> Array:
        return np.asarray(gaps - total if logarithm else np.exp(gaps - total), dtype)

    return _dask.each_block(finish, [gaps, _total([gaps], axes)], dtype)
