"""Minimum beta-divergence estimation, which gives little weight to unlikely observations."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, gives_single
from infogeo._iteration import Options, Report, Step, exact_report, iterate
from infogeo._labels import match_labels, only
from infogeo._matrices import solve_definite
from infogeo.divergences.alpha_beta import Convention, amari_beta
from infogeo.families import MultivariateNormal, Normal, _nodes
from infogeo.families.exponential import Moments
from infogeo.families.family import as_family
from infogeo.fisher_rao._charts import coordinates, members_at
from infogeo.learning._rows import read_weights


@dataclass(frozen=True, kw_only=True)
class RobustFit(Report):
    """The residual is the length of the last step, in the Fisher metric."""

    member: Any
    #: What each observation counted for: its density over the greatest, to the power beta.
    influence: Array


class _Objective:
    """∫ p**(1 + beta)/(1 + beta) - mean(p(x)**beta)/beta, in units of the start's density."""

    def __init__(self, x: Array, shares: Array, beta: float, start: Any) -> None:
        self.x, self.shares, self.beta = x, shares, beta
        logs = start._logpdf(x)
        self.unit = float(np.median(logs[np.isfinite(logs)]))

    def powers(self, member: Any, x: Array) -> Array:
        return np.exp(self.beta * (member._logpdf(x) - self.unit))

    def _from(self, integral: float, powers: Array) -> float:
        return float((integral - 1) / (1 + self.beta) - self.shares @ (powers - 1) / self.beta)

    def of_normal(self, member: Any) -> tuple[float, Any]:
        """The objective, and a function from the length of a step to the member that it reaches."""
        dim, powers = np.size(member.mean), self.powers(member, self.x)
        integral = float(self.powers(member, member.mean)) * (1 + self.beta) ** (-dim / 2)
        masses = self.shares * powers
        moments = member._summarise(self.x, masses / masses.sum())
        # The weights narrow the spread by a known amount, which is put back.
        owed = integral * self.beta / (1 + self.beta) / masses.sum()
        own = member._moments()

        def moved(length: float) -> Any:
            spread = (
                moments.spread / (1 - owed) if owed < 0.75 else moments.spread + owed * own.spread
            )
            return member._from_moments(
                Moments(
                    *[
                        a + length * (b - a)
                        for a, b in zip(own, (moments.mean, spread), strict=True)
                    ]
                )
            )

        return self._from(integral, powers), moved

    def by_quadrature(self, member: Any) -> tuple[float, Any]:
        nodes, powers = _nodes.exact([member]), self.powers(member, self.x)
        terms = np.nan_to_num(np.exp(nodes.log_masses[0]) * self.powers(member, nodes.points))
        try:
            nodes.check(terms)
        except ValueError:
            raise ValueError(
                f"Near {member} the integral of p**{1 + self.beta:g} is infinite, or too near an "
                "edge of the support to find. Try a smaller beta."
            ) from None
        scores, masses = member._score(nodes.points[terms > 0]), self.shares * powers
        pull = masses[masses > 0] @ member._score(self.x[masses > 0]) - terms[terms > 0] @ scores
        step = solve_definite((scores.T * terms[terms > 0]) @ scores, pull)

        def moved(length: float) -> Any:
            return members_at(member, coordinates(member) + length * step)

        return self._from(terms.sum(), powers), moved


def _central_fit(family: Any, x: Array, weights: Array) -> Any:
    """A start that outliers cannot move: refit, a few times, the three quarters that fit best."""
    rows = x.reshape(len(x), -1)

    def quantile(values: Array, level: float) -> Array:
        return np.quantile(values, level, axis=0, weights=weights, method="inverted_cdf")

    gaps = np.abs(rows - quantile(rows, 0.5))
    misfit, member = np.sum((gaps / np.maximum(quantile(gaps, 0.75), 1e-150)) ** 2, axis=1), None
    # For counts the others keep a trace, so that none is impossible, but from no great distance.
    trace, reach = 1e-3 * weights * family.support.whole, 1000 + 10 * quantile(gaps, 0.75)
    near = np.minimum(x, quantile(rows, 0.5) + reach) if trace.any() else x
    for _ in range(3):
        kept = weights * (misfit <= quantile(misfit, 0.75))
        try:
            member = family.fit(near, kept + trace)._wide
        except ValueError:
            break
        misfit = -member._logpdf(x)
    return member or family.fit(x, weights)._wide


@np.errstate(all="ignore")
def robust_fit(
    x: ArrayLike,
    family: Any,
    beta: float = 0.5,
    sample_weight: ArrayLike | None = None,
    *,
    convention: Convention = "amari",
    tol: float = 1e-9,
    **options: Unpack[Options],
) -> RobustFit:
    """The member nearest the data in beta-divergence. On Amari's scale, 0 is maximum likelihood.

    With ``convention="nmf"``, 1 is. A larger beta resists more outliers, and is less efficient.
    The family is one of single numbers, or the multivariate normal.

    Examples
    --------
    >>> ig.learning.robust_fit([9, 10, 10, 11, 1e6], ig.families.Normal).member.mean.round(6)
    np.float64(10.0)
    """
    power = amari_beta(beta, convention)
    if not 0 <= power <= 10:
        raise ValueError(f"beta is {beta}, but on Amari's scale must be from 0 to 10.")
    given = as_real(x, "x")
    family = as_family(family, "family")._for_data(given)
    is_normal, blank = family.kind in (Normal, MultivariateNormal), family._blank
    if (blank.event_shape and not is_normal) or given.ndim != 1 + len(blank.event_shape):
        raise ValueError(
            "robust_fit takes one number for each observation, or a row for a multivariate normal."
        )
    letters = "n" + "o" * len(blank.event_shape)
    labels = only(match_labels(f"{letters},n", x=x, sample_weight=sample_weight), "o")
    data = np.asarray(blank._data(given), np.float64)
    weights, single = read_weights(sample_weight, len(given)), gives_single((x, given))
    if power == 0:
        member = family.fit(data, sample_weight)._published(single, labels)
        return RobustFit(
            member=member,
            influence=np.ones(len(data)),
            **exact_report(),
        )

    start = _central_fit(family, data, weights)
    objective = _Objective(data, weights / weights.sum(), power, start)
    expand = objective.of_normal if is_normal else objective.by_quadrature

    def step(state: tuple[Any, float, Any]) -> Step[tuple[Any, float, Any]]:
        member, here, moved = state
        if blank.support.whole and member._logpdf(data).max() == 0:  # it is sure of one value
            return Step(state, here, 0)
        for length in 2.0 ** -np.arange(40):
            trial = moved(length)
            try:
                there = expand(trial) if trial._validity().all() else (np.inf, None)
            except ValueError:
                continue
            if there[0] <= here + 1e-13 * (1 / power + abs(here)):
                return Step(
                    (trial, *there), there[0], float(np.sqrt(2 * trial._kl(member))) / length
                )
        raise ValueError("The fit collapses on to a few equal observations. Try a smaller beta.")

    run = iterate(step, (start, *expand(start)), name="robust_fit", tol=tol, **options)
    logs = run.after[0]._logpdf(data)
    counted = np.exp(power * (logs - logs.max()))
    return RobustFit(
        member=run.after[0]._published(single, labels), influence=counted, **run.report
    )
