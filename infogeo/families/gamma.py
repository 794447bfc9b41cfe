"""The gamma family and its relatives on the positive numbers."""

from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from infogeo._checks import Array, positive_number
from infogeo._variants import core
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import NON_NEGATIVE, POSITIVE
from infogeo.families.exponential import (
    ExponentialFamily,
    Moments,
    average,
    centre,
    stacked,
    two_points,
)
from infogeo.families.fields import Fixed, Parameter
from infogeo.families.transformed import Transformed


def trigamma(x: Array) -> Array:
    return (1 + core.batches.trigamma_excess(x)) / x


class Gamma(ClosedForm):
    """The gamma distribution. t = (log x, x), and θ = (shape - 1, -rate).

    Examples
    --------
    >>> p = ig.families.Gamma(shape=[2, 3], rate=1)
    >>> p.kl_divergence(ig.families.Gamma(shape=3, rate=1))
    array([0.27036285, 0.        ])
    >>> ig.families.Gamma.from_expectation(p.expectation).shape.round(12)
    array([2., 3.])
    """

    shape = Parameter(POSITIVE)
    rate = Parameter(POSITIVE)
    support = NON_NEGATIVE
    _interior = POSITIVE
    _dim = 2
    _requirements = (
        "be (shape - 1, -rate), with a positive shape and rate",
        "be (E log x, E x), of which the first is less than the logarithm of the second",
    )
    _no_fit = "the observations are all equal, so the shape would be infinite"

    def statistic(self, x: Array) -> Array:
        return stacked(np.log(x), x)

    def _natural(self) -> Array:
        return stacked(self.shape - 1, -self.rate)

    def _expectation(self) -> Array:
        mean, spread = self._moments()
        return stacked(np.log(mean) - spread, mean)

    def _from_natural(self, theta: Array) -> Self:
        return self._with(shape=theta[..., 0] + 1, rate=-theta[..., 1])

    def _from_expectation(self, eta: Array) -> Self:
        return self._from_moments(Moments(eta[..., 1], np.log(eta[..., 1]) - eta[..., 0]))

    def _cumulant(self) -> Array:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def _fisher_times(self, v: Array) -> Array:
        first, second = v[..., 0], v[..., 1] / self.rate
        return stacked(
            trigamma(self.shape) * first + second, (first + self.shape * second) / self.rate
        )

    @in_core
    def _logpdf(self, x: Array) -> Array:
        rest = core.batches.stirling(self.shape) - np.log(self.rate)
        return core.batches.gamma_logpdf(x, self.shape, self.rate, rest, overwrite=True)

    def _entropy(self) -> Array:
        slope, log_mean = (
            core.batches.digamma_rest(self.shape),
            np.log(self.shape) - np.log(self.rate),
        )
        return core.batches.log_gamma_rest(self.shape) + (1 - self.shape) * slope + log_mean

    def _kl(self, other: Self) -> Array:
        return core.batches.gamma_kl(self.shape, self.rate, other.shape, other.rate)

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        return self._blend(other, a, b)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return POSITIVE.clip(rng.standard_gamma(self.shape, shape) / self.rate)

    def _sigma_points(self) -> tuple[Array, Array]:
        mean, spread = self._moments()
        return two_points(mean, spread)

    def _location(self, x: Array) -> Array:
        return x

    def _spread(self, locations: Array, mean: Array, shares: Array) -> Array:
        return average(locations, shares, mean, core.batches.burg)

    def _moments(self) -> Moments:
        full = self[...]
        return Moments(full.shape / full.rate, -core.batches.digamma_rest(full.shape))

    def _from_moments(self, moments: Moments) -> Self:
        shape = core.batches.wishart_least_shape(moments.spread, 1)  # a gamma is a 1 by 1 Wishart
        return self._with(shape=shape, rate=shape / moments.mean)


class InverseGamma(Transformed):
    """x whose reciprocal is a gamma, with the same `shape` and with `scale` as its rate."""

    shape = Parameter(POSITIVE)
    scale = Parameter(POSITIVE)
    support = POSITIVE
    _base_family = Gamma.family

    def _to_base(self) -> dict[str, Any]:
        return {"shape": self.shape, "rate": self.scale}

    def _from_base(self, base: Gamma) -> Self:
        return self._with(shape=base.shape, scale=base.rate)

    def _forward(self, x: Array) -> Array:
        return 1 / x

    def _backward(self, y: Array) -> Array:
        return POSITIVE.clip(1 / y)

    def _log_jacobian(self, x: Array) -> Array:
        return -2 * np.log(x)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        rest = core.batches.stirling(self.shape) + np.log(self.scale) - 2 * np.log(self.shape)
        return core.batches.inverse_gamma_logpdf(x, self.shape, self.scale, rest, overwrite=True)

    def _mean_log_jacobian(self) -> Array:
        return 2 * self._expectation()[..., 0]


class Exponential(ClosedForm):
    """Waiting times. t = x, and θ = -rate. The conjugate prior is a gamma on the rate."""

    rate = Parameter(POSITIVE)
    support = NON_NEGATIVE
    _dim = 1
    _requirements = "be negative", "be positive"
    _no_fit = "the observations are all 0, so the rate would be infinite"

    def statistic(self, x: Array) -> Array:
        return x[..., None]

    def _natural(self) -> Array:
        return -self.rate[..., None]

    def _expectation(self) -> Array:
        return 1 / self.rate[..., None]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(rate=-theta[..., 0])

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(rate=1 / eta[..., 0])

    def _cumulant(self) -> Array:
        return -np.log(self.rate)

    def _fisher_times(self, v: Array) -> Array:
        return v / self.rate[..., None] / self.rate[..., None]

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.exponential_logpdf(x, self.rate)

    def _kl(self, other: Self) -> Array:
        return core.batches.burg(other.rate, self.rate)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return rng.standard_exponential(shape) / self.rate

    def _sigma_points(self) -> tuple[Array, Array]:
        return 1 / self.rate[None], np.ones(1)

    def _flat_prior(self) -> Gamma:
        return Gamma._unchecked(shape=1.0, rate=0.0)

    def _posterior(self, prior: Gamma, mean: Array, count: Array) -> Gamma:
        return prior._with(shape=prior.shape + count, rate=prior.rate + count * mean[..., 0])

    def _mode(self, prior: Gamma) -> Self:
        return self._with(rate=(prior.shape - 1) / prior.rate)


class Weibull(Transformed):
    """x for which x**shape is exponential, at the rate scale**-shape. The `shape` is fixed."""

    scale = Parameter(POSITIVE)
    shape = Fixed(positive_number)
    support = NON_NEGATIVE
    _base_family = Exponential.family

    def _to_base(self) -> dict[str, Any]:
        return {"rate": self.scale**-self.shape}

    def _from_base(self, base: Exponential) -> Self:
        return self._with(scale=base.rate ** (-1 / self.shape))

    def _forward(self, x: Array) -> Array:
        return x**self.shape

    def _backward(self, y: Array) -> Array:
        return y ** (1 / self.shape)

    def _log_jacobian(self, x: Array) -> Array:
        return np.log(self.shape * x ** (self.shape - 1))

    # A high power overflows on ordinary data, so the rest works with ratios to the scale.

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.weibull_logpdf(x, self.shape, self.scale)

    def _entropy(self) -> Array:
        return np.euler_gamma * (1 - 1 / self.shape) + np.log(self.scale / self.shape) + 1

    def _kl(self, other: Self) -> Array:
        return core.batches.weibull_kl(self.scale, other.scale, self.shape)

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        least = np.minimum(self.scale, other.scale)
        rate = a * self._forward(least / self.scale) + b * self._forward(least / other.scale)
        return self._with(scale=least / self._backward(np.where(rate > 0, rate, np.nan)))

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        return ExponentialFamily._skew(self, other, a, b)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.scale * rng.weibull(self.shape, shape)

    def _sigma_points(self) -> tuple[Array, Array]:
        return self.scale[None], np.ones(1)

    def _summarise(self, x: Array, shares: Array) -> Moments:
        x = np.where(shares > 0, x, 0)
        most = x.max(axis=0)
        ratios = x / np.where(most > 0, most, 1)
        return Moments(most * self._backward(centre(self._forward(ratios), shares)))

    def _pool(self, parts: list[Moments], shares: Array) -> Moments:
        return self._summarise(np.stack(np.broadcast_arrays(*[p.mean for p in parts])), shares)

    def _moments(self) -> Moments:
        return Moments(self.scale)

    def _from_moments(self, moments: Moments) -> Self:
        return self._with(scale=moments.mean)

    def _flat_prior(self) -> Gamma:
        return self._base._flat_prior()

    def _posterior(self, prior: Gamma, mean: Array, count: Array) -> Gamma:
        return self._base._posterior(prior, self._forward(mean)[..., None], count)

    def _mode(self, prior: Gamma) -> Self:
        return self._from_base(self._base._mode(prior))
