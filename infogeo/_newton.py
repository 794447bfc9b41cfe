"""Damped Newton, for many convex problems at once."""

from typing import NamedTuple, Protocol

import numpy as np

from infogeo._checks import Array

_EPS = np.finfo(np.float64).eps
_MOST_ITERATIONS = 400  # far from the answer, Newton gains about one nat each time
_MOST_RETREATS = 40


class Expansion(NamedTuple):
    gradient: Array
    hessian: Array
    reach: Array  # for each coordinate, how far the function is nearly quadratic


class Convex(Protocol):
    """A convex function of rows, which is infinite outside its domain."""

    def values(self, x: Array) -> Array: ...

    def expand(self, x: Array) -> Expansion: ...


def solve(matrices: Array, vectors: Array) -> Array:
    """Solve symmetric systems, in any units. One that is not positive definite gives NaN."""
    units = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    scaled = matrices / units[..., None] / units[..., None, :]
    usable = np.isfinite(scaled).all(axis=(-2, -1))[..., None, None]
    values, bases = np.linalg.eigh(np.where(usable, scaled, 0))
    parts = ((vectors / units)[..., None, :] @ bases)[..., 0, :]
    parts = parts / np.where(values > 0, values, np.nan)
    return np.asarray((bases @ parts[..., None])[..., 0] / units)


def match_gradient(function: Convex, targets: Array, start: Array) -> Array:
    """The rows x at which the gradient equals `targets`, or NaN where there is none.

    It minimises function(x) - targets·x, and never leaves the domain.
    """
    x = np.array(np.broadcast_to(start, targets.shape))
    origin = x.copy()  # of the latest step
    solution = np.full(targets.shape, np.nan)
    previous, retreats = np.full(len(x), np.inf), np.zeros(len(x), int)
    active = np.arange(len(x))
    for _ in range(_MOST_ITERATIONS):
        here, wanted = x[active], targets[active]
        gradient, hessian, reach = function.expand(here)
        step = solve(hessian, wanted - gradient)
        length = np.max(np.abs(step) / reach, axis=1)
        # Short steps shrink quadratically, until the noise of the gradient stops them.
        done = (length < 1e-9) | ((length < 1e-4) & (length > previous[active] / 2))
        solution[active[done]] = here[done] + step[done]
        previous[active] = length

        far = ~done & (length > 0.5 / x.shape[1])
        step[far] *= _step_size(function, here[far], step[far], gradient[far], wanted[far])
        # A step may land where the function is flat to the last digit, or beyond a pole.
        lost = np.asarray(~np.isfinite(step).all(axis=1))
        retreats[active[lost]] += 1
        origin[active[~lost]] = here[~lost]
        x[active] = np.where(lost[:, None], origin[active] / 2 + here / 2, here + step)
        active = active[~done & (retreats[active] <= _MOST_RETREATS)]
        if not len(active):
            break
    return solution


def _step_size(function: Convex, x: Array, step: Array, gradient: Array, targets: Array) -> Array:
    """A fraction of each step that makes progress, as a column; NaN if none does."""
    sizes = np.ones(len(x))
    here, slope, pull = function.values(x), np.vecdot(gradient, step), np.vecdot(targets, step)
    pending = np.flatnonzero(np.isfinite(slope) & np.isfinite(pull))
    sizes[np.setdiff1d(np.arange(len(x)), pending)] = np.nan
    while len(pending):
        size, start = sizes[pending], x[pending]
        move = size[:, None] * step[pending]
        rise = function.values(start + move) - here[pending]
        halfway = function.values(start + move / 2) - here[pending]
        tangent, gain = size * slope[pending], size * pull[pending]
        slack = 64 * _EPS * (np.abs(here[pending]) + np.abs(gain)) + 1e-7 * np.abs(tangent)
        good = rise - gain <= (tangent - gain) / 8 + slack
        # A formula may be finite again beyond a pole, but it will not look convex across one.
        good &= (tangent / 2 - slack <= halfway) & (halfway <= rise / 2 + slack)
        stuck = (start + move == start).all(axis=1)
        sizes[pending] = np.where(stuck, np.nan, np.where(good, size, size / 2))
        pending = pending[~good & ~stuck]
    return sizes[:, None]
