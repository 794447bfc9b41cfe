"""The Cauchy family, which is not exponential, but whose geometry is the hyperbolic plane's."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, gives_single
from infogeo._variants import core
from infogeo.families._batch import by_rows
from infogeo.families.accumulator import check_total, observations, refuse_runaway
from infogeo.families.bayes import as_shares
from infogeo.families.distribution import Distribution, Shape, in_core
from infogeo.families.domains import POSITIVE, REAL
from infogeo.families.exponential import average, stacked
from infogeo.families.family import Family
from infogeo.families.fields import Parameter
from infogeo.log_sum_exp import logsumexp

_MOST_NODES = 1 << 22


def _log_sinh(x: Array) -> Array:
    return x + np.log(-np.expm1(-2 * x) / 2)


def _log_overlap(distance: Array, a: float, b: float) -> Array:
    """log ∫ p**a q**b, from a column of hyperbolic distances.

    That is a Legendre function. In Mehler's integral for it, its difference from 1 is a product.
    """
    size = int(16 + 8 * np.sqrt(distance.max(initial=0) * max(abs(a), abs(b), 1)))
    if size > _MOST_NODES:
        raise ValueError(f"A power of {a} is too large for Cauchy members this far apart.")
    half_angles = (np.arange(size) + 0.5) * (np.pi / 4 / size)
    u = distance * np.cos(2 * half_angles)
    ends = _log_sinh(distance * np.cos(half_angles) ** 2) + _log_sinh(
        distance * np.sin(half_angles) ** 2
    )
    log_weights = np.log(distance * np.sin(2 * half_angles) / (2 * size)) - ends / 2
    log_gap = logsumexp(log_weights + _log_sinh(abs(a) * u / 2) + _log_sinh(abs(b) * u / 2), -1)
    if a * b < 0:
        result = np.logaddexp(0, log_gap + np.log(2))
    else:
        cosh = np.logaddexp((a - b) * u / 2, (b - a) * u / 2) - np.log(2)
        gap = 2 * np.exp(log_gap)
        result = np.where(gap < 0.5, np.log1p(-gap), logsumexp(log_weights + cosh, -1))
    return np.where(distance[:, 0] > 0, result, 0)


class Cauchy(Distribution):
    """The Cauchy distribution, which is not an exponential family.

    The score and the Fisher information are in (location, scale). Every divergence is symmetric.

    Examples
    --------
    >>> ig.families.Cauchy.fit([-1, 0, 1]).scale.round(8)
    np.float64(0.57735027)
    """

    location = Parameter(REAL)
    scale = Parameter(POSITIVE)
    support = REAL

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.cauchy_logpdf(x, self.location, self.scale)

    def _score(self, x: Array) -> Array:
        angle = 2 * np.arctan2(x - self.location, self.scale)
        return stacked(np.sin(angle), -np.cos(angle)) / self.scale[..., None]

    def _fisher(self) -> Array:
        return np.eye(2) / 2 / self.scale[..., None, None] / self.scale[..., None, None]

    def _entropy(self) -> Array:
        return np.log(4 * np.pi) + np.log(self.scale)

    def _kl(self, other: Self) -> Array:
        return core.batches.cauchy_kl(self.location, self.scale, other.location, other.scale)

    def _skew(self, other: Self, a: float, b: float) -> Array:
        kl = self._kl(other)[..., None]  # it is 2 log cosh(distance/2)
        distance = kl + 2 * np.log1p(np.sqrt(-np.expm1(-kl)))
        return 0 - by_rows(lambda rows: _log_overlap(rows, a, b), 256, distance)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.location + self.scale * rng.standard_cauchy(shape)

    @classmethod
    def _fit(cls, family: Family[Self], x: ArrayLike, weights: Any, prior: Any) -> Self:
        if prior is not None:
            family._offering("statistic", "conjugate prior")
        array = as_real(x, "x")
        data, weights = np.broadcast_arrays(*observations(family._blank, array, weights))
        weight, shares = as_shares(np.asarray(weights, np.float64))
        check_total(weight)
        fitted: Self = family._blank._with(**_balance(np.asarray(data, np.float64), shares))
        reason = "one value has half of the weight or more, so the scale would be 0"
        refuse_runaway(fitted._validity(), "Cauchy", reason)
        return fitted._published(gives_single((x, array)))


def _complex_average(z: Array, shares: Array) -> Array:
    return average(z[..., None].view(np.float64), shares).view(np.complex128)[..., 0]


def _balance(x: Array, shares: Array) -> dict[str, Array]:
    """Newton's method for the point of the hyperbolic plane from which the data look balanced.

    Seen from location + i scale, each observation is a direction, and the score is their mean.
    """

    def median(values: Array) -> Array:
        return np.quantile(values, 0.5, axis=0, weights=shares, method="inverted_cdf")

    origin = median(x)
    x = x - origin
    location, scale = np.zeros(origin.shape), median(np.abs(x))
    for _ in range(3000):  # enough to cross the range of float64
        directions = (x - location - 1j * scale) / (x - location + 1j * scale)
        first, second = (_complex_average(z, shares) for z in (directions, directions**2))
        curvature = 1 - np.abs(second) ** 2
        step = np.where(curvature > 1e-12, (first + first.conj() * second) / curvature, np.nan)
        length = np.abs(step)
        step = step / np.maximum(length / 0.3, 1)
        moved = 1j * scale * (1 + step) / (1 - step)
        location, scale = location + moved.real, moved.imag
        pending = length > 1e-9 + 1e-15 / curvature
        if not pending.any():
            break
    return {"location": origin + location, "scale": np.where(pending, np.nan, scale)}
