"""Descent along the natural gradient, which is the same direction in any coordinates."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult
from scipy.sparse.linalg import LinearOperator, cg

from infogeo._checks import (
    Array,
    as_real,
    check_functions,
    positive_number,
    real_parameter,
    returned,
)
from infogeo._iteration import Options, Step, iterate
from infogeo.families import Distribution
from infogeo.families.domains import NON_NEGATIVE, finite_array
from infogeo.fisher_rao._charts import coordinates, members_at
from infogeo.manifolds.base import BregmanManifold

#: From a point and the gradient there, to a function from a step's length to where it ends.
Mover = Callable[[Array, Array], Callable[[float], Array]]


def as_scipy_result(x: Any, fun: float, report: dict[str, Any], **more: Any) -> Any:
    success = report["converged"]
    message = "The residual is within tol." if success else "It stopped before reaching tol."
    scipys = {"nit": report["n_iter"], "success": success, "status": int(not success)}
    result: Any = OptimizeResult()
    result.update({"x": x, "fun": fun, "message": message} | scipys | report | more)
    return result


def _mirror(manifold: BregmanManifold) -> Mover:
    """The natural gradient in η is the plain one in θ."""

    def mover(theta: Array, gradient: Array) -> Callable[[float], Array]:
        eta = manifold.to_expectation(theta)
        return lambda length: manifold.to_natural(eta - length * gradient)

    return mover


def _preconditioned(metric: Any, metric_times: Any, damping: float) -> Mover:
    def mover(x: Array, gradient: Array) -> Callable[[float], Array]:
        if metric_times:
            shape: Any = (len(x), len(x))
            product = LinearOperator(shape, lambda v: metric_times(x, v) + damping * v, dtype=float)
            direction: Array = cg(product, gradient, rtol=1e-8)[0]
        else:
            matrix = returned(metric(x), "metric", (len(x), len(x)))
            try:
                direction = np.linalg.solve(matrix + damping * np.eye(len(x)), gradient)
            except np.linalg.LinAlgError:
                direction = np.full(len(x), np.nan)
        if not direction @ gradient >= 0:
            raise ValueError(f"The metric at {x} is not positive definite. Add some damping.")
        return lambda length: x - length * direction

    return mover


@np.errstate(all="ignore")
def natural_gradient_descent(
    fun: Callable[[Any], float],
    x0: Any,
    jac: Callable[[Any], ArrayLike],
    *,
    manifold: BregmanManifold | None = None,
    metric: Callable[[Array], ArrayLike] | None = None,
    metric_times: Callable[[Array, Array], ArrayLike] | None = None,
    step: float = 1,
    damping: float = 0,
    tol: float = 1e-8,
    **options: Unpack[Options],
) -> Any:
    """Minimise `fun`, whose gradient is `jac`. It returns SciPy's OptimizeResult.

    Parameters
    ----------
    x0 : a member of a family, or a vector
        For a member, the functions take members, and the gradient is in natural coordinates.
        For a vector, give a `manifold` on which it is θ, or a `metric`, or `metric_times(x, v)`.
    step : float
        The longest step. It is halved until the point is in the domain and `fun` falls.
    damping : float
        Added to the metric's diagonal. Without it, on a manifold, this is mirror descent.
    tol : float
        On the natural gradient's length, or on its ratio to the greatest so far if that is below 1.

    Examples
    --------
    >>> x = np.array([1.0, 2, 6])
    >>> start = ig.families.Poisson(rate=50)
    >>> ig.learning.natural_gradient_descent(
    ...     lambda p: -p.logpdf(x).mean(), start, lambda p: -p.score(x).mean(axis=0)
    ... ).x.rate.round(8)
    np.float64(3.0)
    """
    check_functions(fun=fun, jac=jac)
    check_functions(metric=metric, metric_times=metric_times, optional=True)
    if not isinstance(manifold, BregmanManifold | None):
        raise TypeError(f"manifold is {manifold!r}, but must be one of infogeo.manifolds.")
    longest, is_member = positive_number(step, "step"), isinstance(x0, Distribution)
    NON_NEGATIVE.check(np.asarray(real_parameter(damping, "damping")), "damping")
    if is_member + sum(each is not None for each in (manifold, metric, metric_times)) != 1:
        raise TypeError("Give just one of: a member as x0, manifold, metric and metric_times.")
    start = finite_array(coordinates(x0._wide) if is_member else x0, "x0")
    if start.ndim != 1:
        raise ValueError("x0 must be one point.")
    calls = {"nfev": 0, "njev": 0}

    def point(x: Array) -> Any:
        if manifold and not manifold.contains(x):
            raise ValueError("The point is outside the manifold.")
        if is_member and not members_at(x0, x)._validity():
            raise ValueError("The point is outside the family.")
        return members_at(x0, x)._published(None) if is_member else x.copy()

    def value(x: Array) -> float:
        calls["nfev"] += 1
        return float(returned(fun(point(x)), "fun", ()))

    def slope(x: Array) -> Array:
        calls["njev"] += 1
        gradient = np.asarray(as_real(jac(point(x)), "jac"), np.float64)
        if gradient.shape != x.shape or not np.isfinite(gradient).all():
            raise ValueError(f"jac gave {gradient}, but must give {len(x)} finite numbers.")
        return gradient

    if is_member:
        manifold, metric = getattr(x0, "manifold", None), lambda x: members_at(x0, x)._fisher()
    if manifold and not damping:
        mover = _mirror(manifold)
    else:
        mover = _preconditioned(manifold.metric if manifold else metric, metric_times, damping)
    length, greatest = longest, 0.0

    def descend(state: tuple[Array, float, Array]) -> Step[tuple[Array, float, Array]]:
        nonlocal length, greatest
        x, here, gradient = state
        move, tried = mover(x, gradient), length
        noise = 1e-10 * max(abs(here), 1e-3 * abs(first))
        for _ in range(200):
            try:
                there = value(moved := move(length))
            except ValueError:
                length /= 2
                continue
            if not gradient.any() or (length > tried and slope(moved) @ (x - moved) < 0):
                return Step(state, here, 0)  # the minimum is within rounding
            if length >= tried and (moved == x).all():
                length *= 64
                continue
            fall = gradient @ (x - moved)
            norm = np.sqrt(abs(fall) / length)
            # Once rounding hides the fall, only the slope can tell whether the step was too long.
            is_hidden = max(norm**2 * tried, abs(there - here)) <= noise and length > tried / 1e6
            if -np.inf < there < here - max(fall, 0) / 10 or is_hidden:
                after, greatest = slope(moved), max(greatest, norm)
                residual = norm and norm / min(greatest, 1)
                if not is_hidden or residual <= tol or after @ (x - moved) >= -0.8 * abs(fall):
                    length = min(2 * length, longest)
                    return Step((moved, there, after), there, residual)
            length /= 2
        raise ValueError("No step lowers fun. Is jac its gradient?")

    if not np.isfinite(first := value(start)):
        raise ValueError(f"fun is {first} at x0.")
    name = "natural_gradient_descent"
    run = iterate(descend, (start, first, slope(start)), name=name, tol=tol, **options)
    x, least, gradient = run.after
    return as_scipy_result(point(x), least, run.report, jac=gradient, **calls)
