"""Derivatives of a convex function of rows, by differences that stay inside its domain."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from infogeo._checks import Array

_EPS = np.finfo(np.float64).eps


def _along_axes(function: Callable[[Array], Array], x: Array, steps: Array) -> Array:
    """The function with each coordinate moved in turn. The moved one is axis 1 of the result."""
    rows, dim = x.shape
    moved = np.repeat(x, dim, axis=0)
    moved.reshape(rows, dim * dim)[:, :: dim + 1] += steps
    values = function(moved)
    return values.reshape(rows, dim, *values.shape[1:])


def safe_steps(function: Callable[[Array], Array], x: Array) -> Array:
    """For each coordinate, a long step over which the function is still nearly quadratic.

    That is about a fifth of the distance to the nearest singularity, whatever the units.
    Steps are powers of two, so that adding them is nearly always exact.
    """
    steps = np.exp2(np.floor(np.log2(np.maximum(np.abs(x), 1))))
    centre = function(x)[:, None]
    pending = np.arange(len(x))

    def bend(step: Array) -> tuple[Array, Array]:
        up, down = (_along_axes(function, x[pending], s) for s in (step, -step))
        return up + down - 2 * centre[pending], 64 * _EPS * (np.abs(up) + np.abs(down))

    while len(pending):
        step = steps[pending]
        (whole, noise), (half, _), (quarter, _) = bend(step), bend(step / 2), bend(step / 4)
        # Asking at two scales keeps a step that has jumped a pole from passing by chance.
        settled = np.isfinite(whole) & (np.abs(whole - 4 * half) <= 0.02 * whole + noise)
        settled &= np.abs(half - 4 * quarter) <= 0.006 * half + noise
        settled |= x[pending] + step / 64 == x[pending]  # the very edge of the domain
        steps[pending] = np.where(settled, step, step / 4)
        pending = pending[~settled.all(axis=1)]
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
