"""Floors under the spreads of components, which keep one from collapsing on to a few points.

A floor is relative to the spacing of neighbouring observations. Their overall spread would not
do: that of two distant clusters says nothing of either's.
"""

from functools import singledispatch
from typing import Any

import numpy as np

from infogeo import _matrices
from infogeo._checks import Array
from infogeo.families import Independent, MultivariateNormal, Normal, Repeated
from infogeo.families.exponential import Moments

_ROWS = 48


def _low_value(values: Array, axis: int | None) -> Array:
    """The first decile of the positive ones, so that the narrowest cluster decides; or inf."""
    ordered = np.sort(np.where(values > 0, values, np.inf), axis=axis)
    rank = np.sum(ordered < np.inf, axis=0, keepdims=True) // 10
    return np.take_along_axis(ordered, rank, 0)[0]


@singledispatch
def _nearest_spreads(blank: Any, x: Array) -> Any:
    """For each observation, in any order, its least positive spread with another; or inf."""
    pairs = np.stack(np.broadcast_arrays(x[:, None], x))
    halves = np.full((2,) + (1,) * (pairs.ndim - 1 - len(blank.event_shape)), 0.5)
    spreads = blank._summarise(pairs, halves).spread
    return np.where(spreads > 0, spreads, np.inf).min(axis=1) if np.ndim(spreads) else 0.0


@_nearest_spreads.register
def _(blank: Normal, x: Array) -> Any:
    ordered, ends = np.sort(x, axis=0), np.full((1, *x.shape[1:]), np.inf)
    is_step = ordered[1:] > ordered[:-1]
    below = np.maximum.accumulate(np.concatenate([-ends, np.where(is_step, ordered[:-1], -np.inf)]))
    after = np.concatenate([np.where(is_step, ordered[1:], np.inf), ends])
    above = np.minimum.accumulate(after[::-1])[::-1]
    return (np.minimum(ordered - below, above - ordered) / 2) ** 2


@singledispatch
def spacing(blank: Any, x: Array) -> Any:
    """The spread that an observation in a dense part has with the nearest that differs from it."""
    few = x[np.unique(np.linspace(0, len(x) - 1, _ROWS).astype(int))]
    nearest = _nearest_spreads(blank, few)
    if not np.ndim(nearest):
        return 0.0
    typical = _low_value(nearest, 0)
    if np.isinf(typical).any():  # a column that is constant here borrows from the others
        shares = np.full((len(x),) + (1,) * (x.ndim - 1 - len(blank.event_shape)), 1 / len(x))
        overall = blank._summarise(x, shares).spread
        typical = np.where(np.isinf(typical) & (overall > 0), overall, typical)
        if np.isinf(typical).all() and 0 < np.fmax.reduce(np.abs(1.0 * x - x[0]), None) < 1e-150:
            raise ValueError("The variance of X underflows. Rescale X.")
        typical = np.where(
            np.isinf(typical), np.nan_to_num(_low_value(typical, None), posinf=1), typical
        )
    return typical


@spacing.register
def _(blank: MultivariateNormal, x: Array) -> Any:
    return spacing(Normal.family._blank, x)


@spacing.register
def _(blank: Repeated, x: Array) -> Any:
    return spacing(blank._copies, x)


@spacing.register
def _(blank: Independent, x: Array) -> Any:
    return [spacing(*own) for own in zip(blank._factors, blank._columns(x), strict=True)]


@singledispatch
def raised(blank: Any, moments: Any, spacings: Any, level: float) -> tuple[Any, Array]:
    """The moments of some components, with no spread below the floor; and which ones were."""
    low = np.asarray(moments.spread < level * spacings)
    flags: Any = low.reshape(len(low), -1).any(axis=1) if low.ndim else low
    return Moments(moments.mean, np.where(low, level * spacings, moments.spread)), flags


@raised.register
def _(blank: MultivariateNormal, moments: Any, spacings: Any, level: float) -> tuple[Any, Array]:
    # A direction must also keep enough of its coordinates' variance to outlast their rounding.
    units = np.sqrt(level * np.maximum(spacings, 1e-5 * _matrices.diagonal(moments.spread)))
    scaled = moments.spread / units[..., None] / units[..., None, :]
    usable = np.isfinite(scaled).all(axis=(-2, -1))
    low = usable & ~_matrices.is_root(_matrices.cholesky(scaled - np.eye(blank.dim)))
    if not low.any():
        return moments, low.reshape(len(low), -1).any(axis=1)
    values, bases = np.linalg.eigh(scaled[low])
    lift = (bases * np.maximum(1 - values, 0)[..., None, :]) @ bases.mT
    spread = moments.spread.copy()
    spread[low] += _matrices.symmetrized(lift * units[low][..., None] * units[low][..., None, :])
    return Moments(moments.mean, spread), low.reshape(len(low), -1).any(axis=1)


@raised.register
def _(blank: Repeated, moments: Any, spacings: Any, level: float) -> tuple[Any, Array]:
    return raised(blank._copies, moments, spacings, level)


@raised.register
def _(blank: Independent, moments: Any, spacings: Any, level: float) -> tuple[Any, Array]:
    each = [raised(*own, level) for own in zip(blank._factors, moments, spacings, strict=True)]
    return [own for own, _ in each], np.any(np.broadcast_arrays(*[low for _, low in each]), axis=0)
