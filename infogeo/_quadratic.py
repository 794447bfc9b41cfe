"""The Newton step of a dual problem whose constraints are bounds on some moments."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from infogeo._checks import Array


def solve_with_ridge(matrix: Array, vector: Array) -> Array:
    """With the least ridge that works. Redundant constraints make the matrix singular."""
    for ridge in 10.0 ** np.arange(-13, 4, 2):
        try:
            return cho_solve(cho_factor(matrix + ridge * np.eye(len(matrix))), vector)
        except LinAlgError:
            continue
    raise LinAlgError("The curvature is not positive.")


def pressed(multipliers: Array, moments: Array, lower: Array, upper: Array) -> Array:
    """What each moment must be: the bound on which its multiplier presses, or anything allowed."""
    free = np.clip(moments, lower, upper)
    return np.where(multipliers > 0, lower, np.where(multipliers < 0, upper, free))


def bounded_step(
    curvature: Array, moments: Array, start: Array, lower: Array, upper: Array
) -> Array:
    """The multipliers at which moments + curvature @ (multipliers - start) are as `pressed` asks.

    The curvature's diagonal must be about 1. It is an active-set method: the constraints that are
    broken join the set, and one leaves when its multiplier reaches 0.
    """
    multipliers, equal = start.copy(), lower == upper
    for _ in range(10 * len(start) + 10):
        now = moments + curvature @ (multipliers - start)
        miss = pressed(multipliers, now, lower, upper) - now
        signs = np.where(equal, 0, np.sign(np.where(multipliers != 0, multipliers, miss)))
        active = equal | (signs != 0)
        while True:
            step = np.zeros(len(start))
            step[active] = solve_with_ridge(curvature[np.ix_(active, active)], miss[active])
            wrong = (multipliers == 0) & (signs * step < 0)
            if not wrong.any():
                break
            active &= ~wrong
        room = np.where(signs * step < 0, -multipliers / np.where(step == 0, 1, step), np.inf)
        size = min(room.min(), 1)
        multipliers = np.where(room <= size, 0, multipliers + size * step)
        now = moments + curvature @ (multipliers - start)
        if size == 1 and not ((multipliers == 0) & ~active & ((now < lower) | (now > upper))).any():
            break
        if not step.any():
            break
    return multipliers
