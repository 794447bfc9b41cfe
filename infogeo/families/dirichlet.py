"""The Dirichlet and beta families."""

from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from infogeo._arithmetic import has_nan
from infogeo._checks import Array
from infogeo._variants import core
from infogeo.families._dirichlet_kl import dirichlet_kl, others
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import (
    POSITIVE,
    SIMPLEX,
    SUMMABLE,
    UNIT_INTERVAL,
    FixedSum,
    Interval,
    total,
)
from infogeo.families.exponential import Moments, average, stacked
from infogeo.families.fields import Parameter, Size
from infogeo.families.gamma import trigamma
from infogeo.families.transformed import Transformed
from infogeo.log_sum_exp import logsumexp, softmax


def _log_shares(x: Array) -> Array:
    return -np.log1p(others(x) / x)


class Dirichlet(ClosedForm):
    """Probability vectors. t = log x, and θ = concentration - 1.

    Examples
    --------
    >>> ig.families.Dirichlet.fit([[0.25, 0.25, 0.5], [0.25, 0.625, 0.125]]).concentration.round(3)
    array([2.768, 4.103, 2.768])
    """

    concentration = Parameter(SUMMABLE, axes=1)
    dim = Size(least=2)
    support = SIMPLEX
    _interior = FixedSum("be positive and sum to 1", POSITIVE, 1)
    _requirements = "be above -1", "be the mean of log x, with sum(exp(eta)) below 1"
    _no_fit = "the observations are all equal, so the concentration would be infinite"

    @property
    def event_shape(self) -> Shape:
        return (self.dim,)

    @property
    def _dim(self) -> int:
        return self.dim

    def statistic(self, x: Array) -> Array:
        return np.log(x)

    def _natural(self) -> Array:
        return self.concentration - 1

    def _expectation(self) -> Array:
        return -core.batches.digamma_rise(self.concentration, others(self.concentration))

    def _from_natural(self, theta: Array) -> Self:
        return self._with(concentration=theta + 1)

    def _from_expectation(self, eta: Array) -> Self:
        deficit = -np.expm1(logsumexp(eta, -1))
        return self._with(concentration=core.batches.dirichlet_concentration(eta, deficit))

    def _cumulant(self) -> Array:
        return total(gammaln(self.concentration)) - gammaln(total(self.concentration))

    def _fisher_times(self, v: Array) -> Array:
        shared = trigamma(total(self.concentration)) * total(v)
        return trigamma(self.concentration) * v - shared[..., None]

    def _inverse_fisher_times(self, v: Array) -> Array:
        inverse = 1 / trigamma(self.concentration)
        slack = 1 / trigamma(total(self.concentration)) - total(inverse)
        return inverse * (v + (np.vecdot(inverse, v) / slack)[..., None])

    def _log_density_at_mean(self) -> Array:
        whole, stirling = total(self.concentration), core.batches.stirling
        return (
            stirling(whole) + (self.dim - 1) * np.log(whole) - stirling.summed(self.concentration)
        )

    @in_core
    def _logpdf(self, x: Array) -> Array:
        rate = total(self.concentration)[..., None]
        result = core.batches.gamma_logpdf.summed(x, self.concentration, rate, 0)
        result += self._log_density_at_mean()
        # In a corner, 0 times inf is 0.
        return np.fmax(result, -np.inf, out=result) if has_nan(result) else result

    def _entropy(self) -> Array:
        return (
            np.vecdot(self.concentration - 1, self._moments().spread) - self._log_density_at_mean()
        )

    def _kl(self, other: Self) -> Array:
        return dirichlet_kl(self.concentration, other.concentration)

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        return self._blend(other, a, b)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        size = (*shape, self.dim)
        if self.concentration.min(initial=1) >= 0.1:
            gammas = rng.standard_gamma(self.concentration, size)
            return POSITIVE.clip(gammas / total(gammas)[..., None])
        # Gammas of a small shape underflow, but their logarithms do not.
        logs = np.log(rng.standard_gamma(self.concentration + 1, size))
        most = self.concentration.max(axis=-1, keepdims=True)
        falls = rng.standard_exponential(size) * (most / self.concentration)
        return POSITIVE.clip(softmax(logs - (falls - falls.min(axis=-1, keepdims=True)) / most, -1))

    def _sigma_points(self) -> tuple[Array, Array]:
        """exp(η), with one entry at a time raised by so much that the weights sum to 1."""
        from scipy.optimize.elementwise import find_root

        eta, (mean, spread) = np.moveaxis(self._expectation(), -1, 0), self._moments()
        log_deficit = np.log(np.vecdot(mean, -np.expm1(-spread)))

        def weights(log_excess: Array, log_deficit: Array, *eta: Array) -> Array:
            log_raise = np.logaddexp(log_deficit, log_excess)
            return np.logaddexp(0, log_excess) / np.logaddexp(0, log_raise - np.array(eta))

        bracket = log_deficit - 40, 40 - eta.sum(axis=0)
        found: Any = find_root(
            lambda *a: weights(*a).sum(axis=0) - 1, bracket, args=(log_deficit, *eta)
        )
        raised = np.logaddexp(log_deficit, found.x)[..., None]
        chosen = np.eye(self.dim, dtype=bool).reshape(self.dim, *[1] * found.x.ndim, self.dim)
        logs = np.logaddexp(self._expectation(), np.where(chosen, raised, -np.inf))
        return softmax(logs, -1), weights(found.x, log_deficit, *eta)

    def _location(self, x: Array) -> Array:
        return x

    def _spread(self, locations: Array, mean: Array, shares: Array) -> Array:
        return average(locations, shares, mean, core.batches.burg)

    def _moments(self) -> Moments:
        whole, slope = total(self.concentration)[..., None], core.batches.digamma_rest
        return Moments(self.concentration / whole, slope(whole) - slope(self.concentration))

    def _from_moments(self, moments: Moments) -> Self:
        # For close observations the deficit is far below the rounding of η.
        deficit = np.vecdot(moments.mean, -np.expm1(-moments.spread))
        eta = _log_shares(moments.mean) - moments.spread
        return self._with(concentration=core.batches.dirichlet_concentration(eta, deficit))


class Beta(Transformed):
    """x for which (x, 1 - x) is a Dirichlet with the concentration (a, b)."""

    a = Parameter(SUMMABLE)
    b = Parameter(SUMMABLE)
    support = UNIT_INTERVAL
    _interior = Interval("be above 0 and below 1", POSITIVE.low, np.nextafter(1, 0))
    _base_family = Dirichlet.family(dim=2)

    def _to_base(self) -> dict[str, Any]:
        return {"concentration": stacked(self.a, self.b)}

    def _from_base(self, base: Dirichlet) -> Self:
        return self._with(a=base.concentration[..., 0], b=base.concentration[..., 1])

    def _forward(self, x: Array) -> Array:
        return stacked(x, 1 - x)

    def _backward(self, y: Array) -> Array:
        return y[..., 0]

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        if min(self.a.min(initial=1), self.b.min(initial=1)) >= 0.1:
            return self._interior.clip(rng.beta(self.a, self.b, shape))
        return self._interior.clip(super()._sample(shape, rng))

    def statistic(self, x: Array) -> Array:
        return stacked(np.log(x), np.log1p(-x))

    @in_core
    def _logpdf(self, x: Array) -> Array:
        rest = core.batches.beta_rest(self.a, self.b)
        return core.batches.beta_logpdf(x, self.a, self.b, rest, overwrite=True)

    def _kl(self, other: Self) -> Array:
        result = core.batches.beta_kl(self.a, self.b, other.a, other.b)
        if has_nan(result):
            cancelled = np.isnan(result)
            p, q = (each._flat(result.shape)[cancelled.ravel()] for each in (self, other))
            result[cancelled] = p._base._kl(q._base)
        return result
