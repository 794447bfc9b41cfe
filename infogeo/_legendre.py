"""Inverting the gradients of convex functions that are known only by their values.

Unlike those of `_descent`, steps here are bounded by the distance to a singularity and judged by
their length, and a row that is finished is dropped, since its derivatives are dear.
"""

from typing import NamedTuple, Protocol

import numpy as np

from infogeo._checks import Array
from infogeo._matrices import solve_definite

_EPS = np.finfo(np.float64).eps

# Steps are measured in reaches. A reach is at most a fifth of the way to a singularity, so the
# longest step cannot cross one, even where the formula is finite again on the other side. That of
# x log(x) is a quarter, and a round number of them would end within rounding of the edge.
_LONGEST = 3.7
_CONVERGED = 1e-9
_NOISY = 1e-4  # a step this short that has stopped shrinking is the gradient's noise
_RECEDING = 1e8  # a step that has grown by this factor chases a point that does not exist
_MOST_ITERATIONS = 2000  # enough to cross the range of float64


class Expansion(NamedTuple):
    gradient: Array
    hessian: Array
    reach: Array  # for each coordinate, how far the function is nearly quadratic


class Convex(Protocol):
    """A convex function of rows, which is infinite outside its domain."""

    def values(self, x: Array) -> Array: ...

    def expand(self, x: Array, most_reach: Array) -> Expansion: ...


def match_gradient(function: Convex, targets: Array, start: Array) -> Array:
    """The rows x at which the gradient equals `targets`, or NaN where none is found.

    It minimises function(x) - targets·x, and never leaves the domain.
    """
    solution = np.full(targets.shape, np.nan)
    rows = np.arange(len(targets))
    x = np.array(np.broadcast_to(start, targets.shape))
    reach = np.full(x.shape, np.inf)
    previous = shortest = np.full(len(x), np.inf)
    largest = np.zeros(x.shape)
    for _ in range(_MOST_ITERATIONS):
        gradient, hessian, reach = function.expand(x, 2 * reach)
        step = solve_definite(hessian, targets - gradient)
        # Where the curvature vanishes at the answer, as for x**4, the reach shrinks with the step.
        largest = np.maximum(largest, np.abs(x))
        vanishing = (targets == 0) & (np.abs(step) <= _EPS * largest) & (np.abs(gradient) < _EPS)
        length = np.max(np.where(vanishing, 0, np.abs(step) / reach), axis=1)
        done = (length < _CONVERGED) | ((length < _NOISY) & (length > previous / 2))
        solution[rows[done]] = x[done] + step[done]

        step *= np.minimum(_LONGEST / length, 1)[:, None]
        x = _descend(function, x, step, targets, gradient)
        previous, shortest = length, np.minimum(shortest, length)
        going = ~done & (length <= _RECEDING * shortest) & np.isfinite(x).all(axis=1)
        if not going.any():
            break
        rows, x, targets, reach, largest, previous, shortest = (
            each[going] for each in (rows, x, targets, reach, largest, previous, shortest)
        )
    return solution


def _descend(function: Convex, x: Array, step: Array, targets: Array, gradient: Array) -> Array:
    """x plus as much of each step as makes progress, or NaN if no part of it does."""
    moved = np.full(x.shape, np.nan)
    here, slope, pull = function.values(x), np.vecdot(gradient, step), np.vecdot(targets, step)
    pending = np.flatnonzero(np.isfinite(slope))
    for size in 2.0 ** -np.arange(30):
        trial = x[pending] + size * step[pending]
        there, gain = function.values(trial), size * pull[pending]
        promised = gain - size * slope[pending]
        rounding = 1e-9 * (np.abs(here[pending]) + np.abs(gain))
        good = gain - (there - here[pending]) >= promised / 8 - rounding
        moved[pending[good]] = trial[good]
        pending = pending[~good]
        if not len(pending):
            break
    return moved
