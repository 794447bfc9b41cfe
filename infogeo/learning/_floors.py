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
def spacing(blank: Any, x: Array) -> Any:
    """The spread that an observation in a dense part has with the nearest that differs from it."""
    few = x[np.unique(np.linspace(0, len(x) - 1, _ROWS).astype(int))]
    pairs = np.stack(np.broadcast_arrays(few[:, None], few))
    halves = np.full((2,) + (1,) * (pairs.ndim - 1 - len(blank.event_shape)), 0.5)
    spreads = blank._summarise(pairs, halves).spread
    if not np.ndim(spreads):
        return 0.0
    typical = _low_value(np.where(spreads > 0, spreads, np.inf).min(axis=1), 0)
    if np.isinf(typical).any():  # a column that is constant here borrows from the others
        overall = blank._summarise(x, np.full((len(x), *halves.shape[3:]), 1 / len(x))).spread
        typical = np.where(np.isinf(typical) & (overall > 0), overall, typical)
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
