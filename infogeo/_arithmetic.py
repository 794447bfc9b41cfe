"""Arithmetic on the edge of a manifold, where zero times infinity is zero."""

import numpy as np

from infogeo._checks import Array, is_all


def throughout(flags: Array) -> Array:
    """flags.all(axis=-1), which is slow on short rows unless it is asked of all at once."""
    return np.ones(flags.shape[:-1], bool) if is_all(flags) else np.asarray(flags.all(axis=-1))


def has_nan(x: Array) -> bool:
    """Without a temporary: argmin stops at the first NaN."""
    return bool(x.size) and bool((least := x.flat[x.argmin()]) != least)


def times(a: Array, b: Array) -> Array:
    """a * b, where zero times infinity is zero."""
    product = np.asarray(a * b)
    return np.where((a == 0) | (b == 0), 0.0, product) if has_nan(product) else product


def dot(a: Array, b: Array) -> Array:
    """Along the last axis, where zero times infinity is zero."""
    result = np.asarray(np.vecdot(a, b))
    return np.asarray(times(a, b).sum(axis=-1)) if has_nan(result) else result


def minus(a: Array, b: Array) -> Array:
    """a - b, where equal infinities are no distance apart."""
    return np.where(a == b, 0.0, a - b)


def between(start: Array, end: Array, t: Array) -> Array:
    """The point a fraction t along each segment, which keeps an infinite end infinite."""
    return np.where(start == end, start, times(1 - t[..., None], start) + times(t[..., None], end))
