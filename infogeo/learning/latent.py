"""EM for a model of your own, and Amari's geometric em."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, Result, check_functions, returned
from infogeo._iteration import ARRAYS, Options, Report, Step, iterate
from infogeo.families.domains import finite_array
from infogeo.projections.alternating import AlternatingResult, checked_like, divergence_between
from infogeo.projections.sets import Set


@dataclass(frozen=True, kw_only=True)
class EMResult(Report):
    """The residual estimates the distance left to go, relative to the size of the parameters.

    The history is minus the log-likelihood, or is empty if none was given.
    """

    parameters: Result


@np.errstate(all="ignore")
def em(
    e_step: Callable[[Array], Any],
    m_step: Callable[[Any], ArrayLike],
    start: ArrayLike,
    log_likelihood: Callable[[Array], float] | None = None,
    *,
    tol: float = 1e-9,
    accelerate: bool = True,
    **options: Unpack[Options],
) -> EMResult:
    """Iterate ``m_step(e_step(parameters))`` on an array of parameters.

    Given the `log_likelihood`, it also tries extrapolated points, and keeps those that do no
    worse. Outside the model that function must raise ValueError, or return NaN or -inf.

    Examples
    --------
    Dempster, Laird and Rubin's linkage counts, of which the first is split unseen:

    >>> found = ig.learning.em(
    ...     e_step=lambda t: 125 * t / (2 + t),
    ...     m_step=lambda split: (split + 34) / (split + 18 + 20 + 34),
    ...     start=0.5,
    ... )
    >>> found.parameters.round(8)
    np.float64(0.6268215)
    """

    def step(parameters: Array) -> Step[Array]:
        objective = 0.0
        if log_likelihood:
            objective = -float(returned(log_likelihood(parameters.copy()), "log_likelihood", ()))
        if not math.isfinite(objective):
            raise ValueError(f"The log-likelihood is {-objective} at {parameters}.")
        return Step(
            checked_like(m_step(e_step(parameters.copy())), parameters, "m_step"), objective
        )

    check_functions(e_step=e_step, m_step=m_step)
    check_functions(log_likelihood=log_likelihood, optional=True)
    first, leaps = finite_array(start, "start").copy(), accelerate and bool(log_likelihood)
    run = iterate(step, first, name="em", tol=tol, chart=ARRAYS, accelerate=leaps, **options)
    report = run.report if log_likelihood else run.report | {"history": np.zeros(0)}
    return EMResult(parameters=run.after[()], **report)


def geometric_em(
    data: Set, model: Set, start: Any, *, tol: float = 1e-9, **options: Unpack[Options]
) -> AlternatingResult:
    """Amari's em: e-project on the members that agree with the data, and m-project on the model.

    The fitted member is the result's `second`. It differs from EM where the hidden statistics are
    not linear in the visible ones, since the e-projection keeps their θ and not their mean.

    Examples
    --------
    Of two draws from N(μ, μ²) only the mean, 1, is seen. EM reaches the maximum-likelihood √3 - 1:

    >>> from infogeo.projections import Affine, Curved
    >>> model = Curved(lambda mu: np.hstack([mu, 2 * mu**2]), [0.5], "expectation")
    >>> start = ig.families.Normal(mean=0.5, variance=0.25)
    >>> ig.learning.geometric_em(Affine([1, 0], 1, "m"), model, start).second.mean.round(7)
    np.float64(1.0)
    >>> found = ig.learning.em(lambda mu: 1 + mu**2 / 2, lambda s: (0.25 + s) ** 0.5 - 0.5, 0.5)
    >>> found.parameters.round(7)
    np.float64(0.7320508)
    """
    return divergence_between(data, model, start, tol=tol, **options)
