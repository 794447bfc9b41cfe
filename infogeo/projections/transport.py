"""Entropic optimal transport: raking exp(-cost/regularization) to two marginals."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._blocks import column_extremes
from infogeo._checks import Array, Result, as_real, positive_number, refuse_unless
from infogeo._iteration import Options, Report
from infogeo._labels import match_labels
from infogeo._variants import core
from infogeo.families.domains import NON_NEGATIVE, REAL
from infogeo.projections import _annealing
from infogeo.projections._scaling import Impossible, Scaling, default_tolerance


@dataclass(frozen=True, kw_only=True)
class SinkhornResult(Report):
    """The residual bounds the relative error of every entry of either marginal."""

    plan: Array
    #: sum(plan * cost), without the entropy.
    cost: Result
    #: f and g, where plan = exp((f[:, None] + g - cost)/regularization). Zero mass has -inf.
    potentials: tuple[Array, Array]


def _read_marginal(given: ArrayLike | None, name: str, length: int) -> Array:
    marginal = np.full(length, 1 / length) if given is None else as_real(given, name)
    if marginal.shape != (length,):
        raise ValueError(f"{name} has shape {marginal.shape}, but the cost needs ({length},).")
    NON_NEGATIVE.check(marginal, name)
    return marginal


def _finite_part(costs: Array) -> tuple[Array, float, float]:
    """The costs, with the least in place of any that is infinite; that least; and the greatest."""
    low, high = column_extremes(costs)
    least, most = float(low.min()), float(high.max())
    if not np.isfinite([least, most]).all():
        refuse_unless(costs > -np.inf, costs, "cost", "be finite, or inf to forbid a pair")
        least = min(float(costs.min()), np.finfo(float).max)
        costs = np.where(costs < np.inf, costs, least)
        most = float(costs.max())
    REAL.check(np.asarray(most - least), "The range of cost")
    return costs, least, most


@np.errstate(all="ignore")
def sinkhorn(
    a: ArrayLike | None,
    b: ArrayLike | None,
    cost: ArrayLike,
    regularization: float,
    *,
    tol: float | None = None,
    **options: Unpack[Options],
) -> SinkhornResult:
    """The plan with marginals a and b that minimises sum(plan * cost) - regularization * entropy.

    It is stable at any regularisation: nothing that matters underflows.

    Parameters
    ----------
    a, b : array_like or None
        Non-negative, with equal sums. None is uniform, with a sum of 1.
    cost : array_like
        Shape (len(a), len(b)). An infinite cost forbids its pair.
    tol : float, optional
        On the residual. The default is 1e-10, or 1e-5 for float32 marginals.

    Examples
    --------
    >>> ig.projections.sinkhorn([0, 1], [0.5, 0.5], [[1, 2], [2, 1]], 0.001).cost.round(12)
    np.float64(1.5)
    """
    match_labels("i,j,ij", a=a, b=b, cost=cost)
    costs = as_real(cost, "cost")
    if costs.ndim != 2 or not costs.size:
        raise ValueError(f"cost has shape {costs.shape}, but must be a matrix.")
    regularization = positive_number(regularization, "regularization")
    marginals = _read_marginal(a, "a", costs.shape[0]), _read_marginal(b, "b", costs.shape[1])
    tol = default_tolerance(tol, marginals)
    total, other = (marginal.sum(dtype=np.float64) for marginal in marginals)
    if not (0 < total < np.inf and abs(total - other) <= max(tol / 4, 1e-14) * total):
        raise ValueError(
            f"a sums to {total} and b to {other}, but the sums must be equal and positive."
        )
    dtype = np.float32 if costs.dtype.char in "fe" else np.float64
    costs = np.ascontiguousarray(costs, np.float64)
    allowed, least, most = _finite_part(costs)

    longer_first = slice(None, None, 1 if costs.shape[0] >= costs.shape[1] else -1)
    targets = [marginals[0][:, None] / total, marginals[1][None] / other][longer_first]
    try:
        if most - least > _annealing.EASY * regularization:
            plan, potentials, report = _annealing.solve(
                costs, targets, regularization, total, tol, **options
            )
        else:
            kernel = core.batches.gibbs(costs, least, regularization)
            scaling = Scaling(costs.shape, targets, lambda: np.log(kernel), kernel)
            _, logs, report = scaling.run(scaling.start(), "sinkhorn", tol, **options)
            plan = scaling.table(logs, total, overwrite=True)
            potentials = [regularization * logs[0] + least, regularization * logs[1]]
    except Impossible as error:
        raise ValueError(_explain("ab"[longer_first], *error.args)) from None

    f, g = (each.ravel() for each in potentials[longer_first])
    return SinkhornResult(
        plan=plan.astype(dtype, copy=False),
        cost=dtype(core.batches.sum_products(plan, [allowed], (1,)).sum()),
        potentials=((f + regularization * np.log(total)).astype(dtype), g.astype(dtype)),
        **report,
    )


def _explain(names: str, margin: int = 0, empty: Array | None = None) -> str:
    if empty is None:
        return "No plan has these marginals without using a pair whose cost is infinite."
    place = f"{names[margin]}[{empty.argmax()}]"
    return f"{place} has mass, but its cost is infinite with all that has mass on the other side."
