"""The Fisher information of a user's model, from its log-density."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cubature

from infogeo._checks import (
    Array,
    as_real,
    check_functions,
    returned,
)
from infogeo._differences import jacobian
from infogeo.families.domains import REAL, finite_array


class Estimate(NamedTuple):
    matrix: Array
    #: For each entry, from the differences and the quadrature; or one standard error.
    error: Array


def _products(logpdf: Callable[[Array, Array], Array], theta: Array, x: Array) -> Array:
    """For each observation, the square of the score by fine differences and by coarse ones."""

    def at(rows: Array) -> Array:
        return np.array([logpdf(x, row) for row in rows])

    steps, here = np.exp2(np.ceil(np.log2(np.maximum(np.abs(theta), 1)))), at(theta[None])[0]
    if not np.isfinite(here.max()):
        raise ValueError(f"logpdf gives {here.max()} at theta, where it must be a log-density.")
    matters = here >= here.max() - 40
    for _ in range(1000):
        changes = np.abs([at(theta + sign * np.diag(steps)) - here for sign in (1, -1)])
        good = (changes[..., matters] < 0.1 + 0.01 * np.abs(here[matters])).all(axis=(0, 2))
        # A step may have leapt a period or a bump. Then a far shorter one sees another slope.
        long, short = (
            jacobian(at, theta[None], steps[None] * s, 1)[0][:, matters] for s in (1, 1.37e-4)
        )
        noise = 1e-10 * (1 + np.abs(here[matters]).max()) / steps
        good &= np.abs(long - short).max(axis=1) <= 0.05 * np.abs(short).max(axis=1) + noise
        if good.all():
            break
        steps = np.where(good, steps, steps / 4)
        if (theta + steps == theta).any():
            raise ValueError("logpdf is not smooth in theta. Does the support depend on it?")
    scores = np.array([jacobian(at, theta[None], steps[None] / 4, n)[0].T for n in (3, 2)])
    scores[:, here == -np.inf] = 0
    return np.einsum("lni,lnj->nlij", scores, scores)


def _observations(given: ArrayLike, name: str, least: int) -> Array:
    x = as_real(given, name)
    if x.shape[:1] < (least,):
        raise ValueError(f"{name} has shape {x.shape}, but needs {least} or more along axis 0.")
    REAL.check(x, name)
    return x


@np.errstate(all="ignore")
def model_information(
    logpdf: Callable[[Array, Array], Array],
    theta: ArrayLike,
    *,
    outcomes: ArrayLike | None = None,
    interval: tuple[float, float] | None = None,
    sample: ArrayLike | None = None,
) -> Estimate:
    """The Fisher information of your own model, whose ``logpdf(x, theta)`` takes many x at once.

    Give one of: all the `outcomes`, to sum; the `interval` of a single number, to integrate; or a
    `sample` from the model at theta, to average. Outside the model, `logpdf` must give NaN.

    Examples
    --------
    >>> def logistic(x, theta):
    ...     return -2 * np.logaddexp((x - theta[0]) / 2, (theta[0] - x) / 2)
    >>> ig.fisher_rao.model_information(logistic, [1], interval=(-np.inf, np.inf)).matrix.round(8)
    array([[0.33333333]])
    """
    point = finite_array(theta, "theta").ravel()
    check_functions(logpdf=logpdf)
    if not point.size:
        raise ValueError("theta is empty.")
    if sum(each is not None for each in (outcomes, interval, sample)) != 1:
        raise TypeError("Give just one of outcomes, interval and sample.")

    def logs(x: Array, theta: Array) -> Array:
        return returned(logpdf(x, theta), "logpdf", (len(x),))

    def weighted(x: Array) -> Array:
        masses = np.exp(logs(x, point))[:, None]
        terms = masses * _products(logs, point, x).reshape(len(x), -1) if masses.any() else 0
        return np.hstack([masses, np.where(masses > 0, terms, np.zeros(2 * point.size**2))])

    def on_column(x: Array) -> Array:
        return weighted(x[:, 0])

    if sample is not None:
        products = _products(logs, point, _observations(sample, "sample", 2))
        both, mass = products.mean(axis=0), 1.0
        error = products[:, 0].std(axis=0, ddof=1) / np.sqrt(len(products))
    else:
        if outcomes is not None:
            sums = weighted(_observations(outcomes, "outcomes", 1)).sum(axis=0)
            errors = np.zeros(1 + point.size**2)
        else:
            limits = as_real(interval, "interval")[..., None] + 0.0  # type: ignore[arg-type]
            if limits.shape != (2, 1) or not limits[0] < limits[1]:
                raise ValueError(f"interval is {interval}, but must be a lower and an upper end.")
            settings: Any = {"rtol": 1e-9, "atol": 1e-12, "max_subdivisions": 200}
            found = cubature(on_column, *limits, **settings)
            sums, errors = found.estimate, found.error
        both, mass = sums[1:].reshape(2, point.size, -1), sums[0]
        error = errors[1 : 1 + point.size**2].reshape(point.size, -1)
    if not abs(mass - 1) < 1e-6:
        raise ValueError(
            f"The density has a total of {mass:.8g}, not 1. Either it is not normalised, or the "
            "outcomes or interval do not show where its mass is."
        )
    if not np.isfinite(both + error).all():
        raise ValueError("The score is not finite at theta.")
    return Estimate(both[0], error + np.abs(both[0] - both[1]) + abs(mass - 1) * np.abs(both[0]))
