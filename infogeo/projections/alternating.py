"""Alternating minimisation of a function of two arguments, and the divergence between two sets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, check_functions, returned
from infogeo._differences import jacobian, safe_steps
from infogeo._iteration import Chart, Options, Report, Step, iterate, warn
from infogeo._matrices import solve_definite
from infogeo.manifolds.base import BregmanManifold
from infogeo.projections._space import Points
from infogeo.projections.bregman import check_sets, find_foot
from infogeo.projections.sets import Set

type Pair = tuple[Array, Array]


@dataclass(frozen=True)
class GradientStep:
    """A step down the gradient of one argument, of a length that lowers the objective.

    Parameters
    ----------
    gradient : callable, optional
        Of both arguments, giving the gradient in this one. The default is to take differences.
    metric : callable, optional
        Of this argument, giving the matrix that makes it the natural gradient.
    """

    gradient: Callable[[Array, Array], ArrayLike] | None = None
    metric: Callable[[Array], ArrayLike] | None = None

    def __post_init__(self) -> None:
        check_functions(gradient=self.gradient, metric=self.metric, optional=True)


@dataclass(frozen=True, kw_only=True)
class AlternatingResult(Report):
    """The residual estimates the distance left to go, relative to the size of the arguments."""

    first: Any
    second: Any
    objective: float


def _replaced(pair: Pair, which: int, value: Array) -> Pair:
    return (pair[0], value) if which else (value, pair[1])


def checked_like(result: Any, own: Array, name: str) -> Array:
    array = np.array(as_real(result, f"The result of {name}"), np.float64)
    if array.shape != own.shape or np.isnan(array).any():
        raise ValueError(f"{name} must give numbers of shape {own.shape}, but gave {array!r}.")
    return array


class _Descending:
    """Remembers the length that last worked."""

    def __init__(self, rule: GradientStep, objective: Callable[[Pair], float], which: int) -> None:
        self.rule, self.objective, self.which, self.length = rule, objective, which, 0.0

    def _gradient(self, pair: Pair) -> Array:
        own = pair[self.which]
        if self.rule.gradient:
            return checked_like(self.rule.gradient(*map(np.copy, pair)), own, "gradient").ravel()

        def values(rows: Array) -> Array:
            moved = (_replaced(pair, self.which, row.reshape(own.shape)) for row in rows)
            return np.array([self.objective(each) for each in moved])

        rows = own.reshape(1, -1)
        return jacobian(values, rows, safe_steps(values, rows), 5)[0]

    def __call__(self, pair: Pair) -> Array:
        own, here = pair[self.which], self.objective(pair)
        direction = gradient = self._gradient(pair)
        if self.rule.metric:
            metric = as_real(self.rule.metric(own.copy()), "The result of metric")
            if metric.size != own.size**2:
                raise ValueError(
                    f"metric must give {own.size} rows and columns, not {metric.shape}."
                )
            direction = solve_definite(metric.reshape(own.size, own.size), gradient)
        promise = gradient @ direction
        if not 0 <= promise < np.inf or here == np.inf:
            raise ValueError("The gradient must be finite, and the metric positive definite.")
        length = self.length or 1.0
        self.is_blocked = False
        for _ in range(200 if promise else 0):
            moved = own - length * direction.reshape(own.shape)
            fall = here - self.objective(_replaced(pair, self.which, moved))
            self.is_blocked |= fall == -np.inf
            # A fall that is lost in rounding says nothing of the length, so that is kept.
            unseen = max(length * promise, -fall) < 1e-13 * abs(here)
            if unseen and not self.length and length < 1e100:
                length *= 16
            elif unseen or fall >= length * promise / 4:
                self.length = length * (2 if not unseen and fall > 0.8 * length * promise else 1)
                return moved
            else:
                length = self.length = length / 2
        return own


@np.errstate(all="ignore")
def alternating_minimization(
    objective: Callable[[Array, Array], float],
    start: tuple[ArrayLike, ArrayLike],
    first: Callable[[Array], ArrayLike] | GradientStep,
    second: Callable[[Array], ArrayLike] | GradientStep,
    *,
    tol: float = 1e-9,
    accelerate: bool = True,
    **options: Unpack[Options],
) -> AlternatingResult:
    """Lower objective(z, w) in w, then in z, and so on. It never rises, beyond its rounding.

    Parameters
    ----------
    objective : callable
        Of two arrays. Outside its domain it may be inf or NaN, or raise ValueError.
    first, second : callable or GradientStep
        How to update z and w: a function of the other argument that gives the exact minimiser,
        or a gradient or natural-gradient step.
    accelerate : bool
        Try extrapolated points, and keep those that do no worse.

    Examples
    --------
    >>> X = np.outer([1, 2], [3, 4, 5])
    >>> found = ig.projections.alternating_minimization(
    ...     lambda u, v: np.sum((X - np.outer(u, v)) ** 2),
    ...     start=([1, 1], [1, 1, 1]),
    ...     first=lambda v: X @ v / (v @ v),
    ...     second=lambda u: u @ X / (u @ u),
    ... )
    >>> np.outer(found.first, found.second)
    array([[ 3.,  4.,  5.],
           [ 6.,  8., 10.]])
    """
    check_functions(objective=objective)
    if not isinstance(start, tuple | list | np.ndarray) or len(start) != 2:
        raise TypeError(f"start is {start!r}, but must be a pair of arrays.")
    z, w = (np.array(as_real(each, "start"), np.float64) for each in start)

    def value(pair: Pair) -> float:
        return float(returned(objective(*map(np.copy, pair)), "objective", ()))

    def guarded(pair: Pair) -> float:
        try:
            return float(np.nan_to_num(value(pair), nan=np.inf, posinf=np.inf))
        except ValueError:
            return np.inf

    def updater(rule: Any, which: int, name: str) -> Callable[[Pair], Array]:
        if isinstance(rule, GradientStep):
            if not np.isfinite(value((z, w))):
                raise ValueError(f"The objective is {value((z, w))} at start, but must be finite.")
            return _Descending(rule, guarded, which)
        if not callable(rule):
            raise TypeError(f"{name} is {rule!r}, but must be a function or a GradientStep.")
        return lambda pair: checked_like(rule(pair[1 - which].copy()), pair[which], name)

    updates = updater(first, 0, "first"), updater(second, 1, "second")

    def step(pair: Pair) -> Step[Pair]:
        for which in 1, 0:
            pair = _replaced(pair, which, updates[which](pair))
        if np.isnan(reached := value(pair)):
            raise ValueError("The objective is NaN after a step.")
        return Step(pair, reached)

    chart: Chart[Pair] = Chart(
        lambda pair: np.concatenate(pair, axis=None),
        lambda vector, _: (vector[: z.size].reshape(z.shape), vector[z.size :].reshape(w.shape)),
    )
    name = "alternating_minimization"
    run = iterate(step, (z, w), name=name, tol=tol, chart=chart, accelerate=accelerate, **options)
    least = float(run.report["history"][-1])
    if not np.isfinite(least):
        raise ValueError(f"The objective ends at {least}, but must be finite.")
    if run.report["converged"] and any(getattr(each, "is_blocked", False) for each in updates):
        warn(f"{name} is stuck at the edge of the domain, which a gradient step cannot follow.")
        run.report["converged"] = False
    return AlternatingResult(
        first=run.after[0][()], second=run.after[1][()], objective=least, **run.report
    )


@np.errstate(all="ignore")
def divergence_between(
    first: Set,
    second: Set,
    start: Any,
    *,
    manifold: BregmanManifold | None = None,
    tol: float = 1e-9,
    **options: Unpack[Options],
) -> AlternatingResult:
    """The least divergence from a point of one set to a point of another, by projecting in turn.

    `start` is one member of a family, and then the divergence is KL; or θ on a `manifold`, and
    then it is B. The minimum is local, even where each projection is unique.
    """
    check_sets(first=first, second=second)
    points = Points(start, manifold, "start")
    if points.theta.ndim > 1:
        raise ValueError("start must be a single point.")
    M = points.manifold

    def projector(onto: Set, argument: Any) -> Callable[[Array], Array]:
        side = points.side(argument)

        def nearest(theta: Array) -> Array:
            if not M.contains(theta):
                raise ValueError("A foot is on the edge of the manifold.")
            foot = find_foot(side, M.to_expectation(theta) if side.is_natural else theta, onto)
            return foot.x if side.is_natural else foot.y

        return nearest

    def divergence(z: Array, w: Array) -> float:
        return float(M.bregman_divergence(*((z, w) if points.side("first").is_natural else (w, z))))

    steps = projector(first, "first"), projector(second, "second")
    found = alternating_minimization(divergence, (points.theta,) * 2, *steps, tol=tol, **options)
    return replace(found, first=points.like(found.first), second=points.like(found.second))
