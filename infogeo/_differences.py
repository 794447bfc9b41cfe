"""Derivatives of a function of rows, by differences that stay inside its domain."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from infogeo._checks import Array

_EPS = np.finfo(np.float64).eps
# How far a second difference may be from quadratic: that of log(x) is, with a step of x/5.
_BENT = 0.015


def _along_axes(function: Callable[[Array], Array], x: Array, steps: Array) -> Array:
    """The function with each coordinate moved in turn. The moved one is axis 1 of the result."""
    rows, dim = x.shape
    if dim == 1:
        moved = x + steps
    else:
        moved = np.repeat(x, dim, axis=0)
        moved.reshape(rows, dim * dim)[:, :: dim + 1] += steps
    values = function(moved)
    return values.reshape(rows, dim, *values.shape[1:])


def second_differences(
    function: Callable[[Array], Array], x: Array, steps: Array, values: Array
) -> tuple[Array, Array]:
    """Along each coordinate, given the values at x; with a bound on their rounding error."""
    up, down = _along_axes(function, x, steps), _along_axes(function, x, -steps)
    return up + down - 2 * values[:, None], 64 * _EPS * (np.abs(up) + np.abs(down))


def safe_steps(function: Callable[[Array], Array], x: Array, most: Any = np.inf) -> Array:
    """For each coordinate, a long step over which the function is still nearly quadratic.

    That is at most a fifth of the distance to the nearest singularity, whatever the units.
    Steps are powers of two, so that adding them is nearly always exact.
    """
    octaves = np.log2(np.maximum(np.abs(x), 1))
    steps = np.minimum(np.exp2(np.floor(octaves)), most)
    pending, step, values = np.arange(len(x)), steps, function(x)
    while len(pending):
        bends = [second_differences(function, x, step / part, values) for part in (1, 2, 4)]
        (whole, noise), (half, _), (quarter, _) = bends
        # Asking at two scales keeps a step that has jumped a pole from passing by chance.
        settled = np.isfinite(whole) & (np.abs(whole - 4 * half) <= _BENT * np.abs(whole) + noise)
        settled &= np.abs(half - 4 * quarter) <= 0.3 * _BENT * np.abs(half) + noise
        settled |= x + step / 64 == x  # the very edge of the domain
        step = np.where(settled, step, np.where(np.isfinite(quarter), 0.5, 1 / 16) * step)
        steps[pending] = step
        left = np.flatnonzero(~settled.all(axis=1))
        pending, x, step, values = (each.take(left, axis=0) for each in (pending, x, step, values))
    return np.asarray(steps)


def jacobian(function: Callable[[Array], Array], x: Array, steps: Array, levels: int) -> Array:
    """Central differences, extrapolated to order 2 * levels. The derivative is along axis 1."""
    table = []
    for level in range(levels):
        step = steps / 2**level
        rise = _along_axes(function, x, step) - _along_axes(function, x, -step)
        table.append(rise / (2 * step).reshape(step.shape + (1,) * (rise.ndim - 2)))
    for order in range(1, levels):
        table = [b + (b - a) / (4**order - 1) for a, b in pairwise(table)]
    return np.asarray(table[0])
