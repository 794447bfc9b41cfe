"""Normals whose covariance is a multiple of the identity, and the log-normal."""

import math
from typing import Any, Self

import numpy as np

from infogeo._arithmetic import dot
from infogeo._checks import Array, positive_number
from infogeo._variants import core
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import POSITIVE, REAL, total
from infogeo.families.exponential import (
    ExponentialFamily,
    Moments,
    average,
    even_moments,
    joined,
    stacked,
)
from infogeo.families.family import Family
from infogeo.families.fields import Fixed, Parameter, Size
from infogeo.families.transformed import Transformed

LOG_TWO_PI = math.log(2 * math.pi)


def axis_points(mean: Array, root: Array) -> tuple[Array, Array]:
    """The 2d sigma points of normals, from roots of their covariances that have the whole batch."""
    dim = root.shape[-1]
    columns = np.sqrt(dim) * np.moveaxis(root, -1, 0)
    return mean + np.concatenate([-columns, columns]), np.full(2 * dim, 0.5 / dim)


def centred_skew(p: Any, q: Any, a: Any, b: Any) -> Array:
    """Far from the origin, the mean between two others would be rounded. So move there first."""
    p, q = (each._with(**each._values | {"mean": each.mean - p.mean}) for each in (p, q))
    return ExponentialFamily._skew(p, q, a, b)


class IsotropicNormal(ClosedForm):
    """Independent normals of one variance. t = (x, |x|²), and θ = (mean, -1/2)/variance."""

    mean = Parameter(REAL, axes=1)
    variance = Parameter(POSITIVE)
    dim = Size()
    support = REAL
    _requirements = "end in a negative number", "have E|x|² above |E x|²"
    _no_fit = "the observations are all equal, so the variance would be 0"

    @classmethod
    def _settle_by_coordinates(cls, family: Family[Self], dim: int) -> Family[Self]:
        return cls._with_size(family, dim - 1)

    @property
    def event_shape(self) -> Shape:
        return (self.dim,)

    @property
    def _dim(self) -> int:
        return self.dim + 1

    def statistic(self, x: Array) -> Array:
        return joined(x, np.vecdot(x, x)[..., None])

    def _natural(self) -> Array:
        return joined(self.mean, np.array([-0.5])) / self.variance[..., None]

    def _expectation(self) -> Array:
        square = np.vecdot(self.mean, self.mean) + self.dim * self.variance
        return joined(self.mean, square[..., None])

    def _from_natural(self, theta: Array) -> Self:
        variance = -0.5 / theta[..., -1:]
        return self._with(mean=theta[..., :-1] * variance, variance=variance[..., 0])

    def _from_expectation(self, eta: Array) -> Self:
        mean = eta[..., :-1]
        return self._from_moments(Moments(mean, eta[..., -1] - np.vecdot(mean, mean)))

    def _cumulant(self) -> Array:
        square = np.vecdot(self.mean, self.mean / self.variance[..., None])
        return np.asarray(square + self.dim * (LOG_TWO_PI + np.log(self.variance))) / 2

    def _inverse_fisher_times(self, v: Array) -> Array:
        first, variance = v[..., :-1], self.variance[..., None]
        growth = (v[..., -1:] - 2 * dot(self.mean, first)[..., None]) / self.dim / variance
        return joined(first - growth * self.mean, growth / 2) / variance

    def _fisher_times(self, v: Array) -> Array:
        variance, last = self.variance[..., None], v[..., -1:]
        first = variance * (v[..., :-1] + 2 * self.mean * last)
        second = np.vecdot(self.mean, first)[..., None] + self.dim * variance * (variance * last)
        return joined(first, 2 * second)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.normal_logpdf.summed(x, self.mean, self.variance[..., None])

    def _entropy(self) -> Array:
        return self.dim / 2 * (1 + LOG_TWO_PI + np.log(self.variance))

    def _kl(self, other: Self) -> Array:
        variances = self.variance[..., None], other.variance[..., None]
        return core.batches.normal_kl.summed(self.mean, variances[0], other.mean, variances[1])

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        least = np.minimum(self.variance, other.variance)
        first, second = a * (least / self.variance), b * (least / other.variance)
        pull = first + second
        # Step from the end that pulls harder, which may be far narrower than the gap.
        start = np.where((first > second)[..., None], self.mean, other.mean)
        fraction = np.where(first > second, second, -first) / pull
        mean = start + fraction[..., None] * (other.mean - self.mean)
        return self._with(mean=mean, variance=least / pull)

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        return centred_skew(self, other, a, b)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((*shape, self.dim))
        return self.mean + np.sqrt(self.variance)[..., None] * noise

    def _sigma_points(self) -> tuple[Array, Array]:
        return axis_points(self.mean, np.sqrt(self.variance)[..., None, None] * np.eye(self.dim))

    def _summarise(self, x: Array, shares: Array) -> Moments:
        quick = even_moments(x, shares)
        return Moments(quick.mean, total(quick.spread)) if quick else self._combine(x, 0.0, shares)

    def _spread(self, locations: Array, mean: Array, shares: Array) -> Array:
        return total(average(locations, shares, mean, core.batches.squared_gap))

    def _moments(self) -> Moments:
        return Moments(self.mean, self.dim * self.variance)

    def _from_moments(self, moments: Moments) -> Self:
        return self._with(mean=moments.mean, variance=moments.spread / self.dim)


class Normal(Transformed):
    """The normal, by its variance. t = (x, x²), and θ = (mean, -1/2)/variance.

    Examples
    --------
    >>> p = ig.families.Normal.fit(1e9 + np.array([-1, 0, 1]))
    >>> p.variance
    np.float64(0.6666666666666666)
    """

    mean = Parameter(REAL)
    variance = Parameter(POSITIVE)
    support = REAL
    _base_family = IsotropicNormal.family(dim=1)

    def _to_base(self) -> dict[str, Any]:
        return {"mean": self.mean[..., None], "variance": self.variance}

    def _from_base(self, base: IsotropicNormal) -> Self:
        return self._with(mean=base.mean[..., 0], variance=base.variance)

    def _forward(self, x: Array) -> Array:
        return x[..., None]

    def _backward(self, y: Array) -> Array:
        return y[..., 0]

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.normal_logpdf(x, self.mean, self.variance)

    def _kl(self, other: Self) -> Array:
        return core.batches.normal_kl(self.mean, self.variance, other.mean, other.variance)

    # The base would go through NumPy's loops once for each row of one number.

    def _natural(self) -> Array:
        return stacked(self.mean / self.variance, -0.5 / self.variance)

    def _expectation(self) -> Array:
        return stacked(self.mean, self.mean**2 + self.variance)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.mean + np.sqrt(self.variance) * rng.standard_normal(shape)


class LogNormal(Transformed):
    """x whose logarithm is normal, with the mean `mean_log` and the variance `variance_log`."""

    mean_log = Parameter(REAL)
    variance_log = Parameter(POSITIVE)
    support = POSITIVE
    _base_family = Normal.family

    def _to_base(self) -> dict[str, Any]:
        return {"mean": self.mean_log, "variance": self.variance_log}

    def _from_base(self, base: Normal) -> Self:
        return self._with(mean_log=base.mean, variance_log=base.variance)

    def _forward(self, x: Array) -> Array:
        return np.log(x)

    def _backward(self, y: Array) -> Array:
        return POSITIVE.clip(np.exp(y))

    def _log_jacobian(self, x: Array) -> Array:
        return -np.log(x)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.log_normal_logpdf(x, self.mean_log, self.variance_log)

    def _mean_log_jacobian(self) -> Array:
        return -self.mean_log


class NormalMean(ClosedForm):
    """Normals of a known `variance`. t = x, θ = mean/variance, and the prior is normal."""

    mean = Parameter(REAL)
    variance = Fixed(positive_number)
    support = REAL
    _dim = 1
    _requirements = "be finite", "be finite"

    @property
    def _normal(self) -> Normal:
        return Normal._unchecked(mean=self.mean, variance=self.variance)

    def statistic(self, x: Array) -> Array:
        return x[..., None]

    def log_carrier(self, x: Array) -> Array:
        return core.batches.normal_logpdf(x, 0, self.variance)

    def _natural(self) -> Array:
        return self.mean[..., None] / self.variance

    def _expectation(self) -> Array:
        return self.mean[..., None]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(mean=theta[..., 0] * self.variance)

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(mean=eta[..., 0])

    def _cumulant(self) -> Array:
        return self.mean * (self.mean / self.variance) / 2

    def _fisher_times(self, v: Array) -> Array:
        return np.full_like(self._expectation(), self.variance) * v

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return self._normal._logpdf(x)

    def _entropy(self) -> Array:
        return self._normal._entropy()

    def _kl(self, other: Self) -> Array:
        return self._normal._kl(other._normal)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._normal._sample(shape, rng)

    def _sigma_points(self) -> tuple[Array, Array]:
        return self.mean[None], np.ones(1)

    def _flat_prior(self) -> Normal:
        return Normal._unchecked(mean=0.0, variance=np.inf)

    def _posterior(self, prior: Normal, mean: Array, count: Array) -> Normal:
        before = self.variance / prior.variance  # the observations that the prior is worth
        blend = (before * prior.mean + count * mean[..., 0]) / (before + count)
        return prior._with(mean=blend, variance=self.variance / (before + count))

    def _mode(self, prior: Normal) -> Self:
        return self._with(mean=np.broadcast_to(prior.mean, prior.batch_shape))
