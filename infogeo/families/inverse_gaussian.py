"""The inverse Gaussian family."""

from typing import Self

import numpy as np
from scipy.special import exp1

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import POSITIVE
from infogeo.families.exponential import Moments, average, stacked, two_points
from infogeo.families.fields import Parameter
from infogeo.families.normal import LOG_TWO_PI


def _scaled_exp1(z: Array) -> Array:
    """exp(z) E1(z), by its asymptotic series where the factors would leave the range."""
    series = np.polyval([720, -120, 24, -6, 2, -1, 1, 0], 1 / z)
    return np.where(z < 600, np.exp(z) * exp1(z), series)


class InverseGaussian(ClosedForm):
    """Wald's distribution. t = (x, 1/x), and θ = (-shape/(2 mean²), -shape/2)."""

    mean = Parameter(POSITIVE)
    shape = Parameter(POSITIVE)
    support = POSITIVE
    _dim = 2
    _requirements = "be negative", "be (E x, E 1/x), both positive, with a product above 1"
    _no_fit = "the observations are all equal, so the shape would be infinite"

    def statistic(self, x: Array) -> Array:
        return stacked(x, 1 / x)

    def log_carrier(self, x: Array) -> Array:
        return -(LOG_TWO_PI + 3 * np.log(x)) / 2

    def _natural(self) -> Array:
        return stacked(self.shape / self.mean / self.mean, self.shape) / -2

    def _expectation(self) -> Array:
        return stacked(self.mean, 1 / self.mean + 1 / self.shape)

    def _from_natural(self, theta: Array) -> Self:
        mean = np.sqrt(-theta[..., 1]) / np.sqrt(-theta[..., 0])
        return self._with(mean=mean, shape=-2 * theta[..., 1])

    def _from_expectation(self, eta: Array) -> Self:
        return self._from_moments(Moments(eta[..., 0], eta[..., 1] - 1 / eta[..., 0]))

    def _cumulant(self) -> Array:
        return -self.shape / self.mean - np.log(self.shape) / 2

    def _fisher_times(self, v: Array) -> Array:
        mean, shape = self.mean, self.shape
        along = (mean * v[..., 0] - v[..., 1] / mean) / shape
        return stacked(mean * mean * along, 2 * v[..., 1] / shape / shape - along)

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return core.batches.inverse_gaussian_logpdf(x, self.mean, self.shape)

    def _entropy(self) -> Array:
        mean_log = np.log(self.mean) - _scaled_exp1(2 * self.shape / self.mean)
        return (1 + LOG_TWO_PI - np.log(self.shape) + 3 * mean_log) / 2

    def _kl(self, other: Self) -> Array:
        return core.batches.inverse_gaussian_kl(self.mean, self.shape, other.mean, other.shape)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        # Of the two x with a given chi-squared deviation, mean * r and mean/r, choose one.
        half = rng.standard_normal(shape) ** 2 * (self.mean / self.shape / 2)
        r = 1 + half + np.sqrt(half) * np.sqrt(half + 2)
        return POSITIVE.clip(
            np.where(rng.random(shape) * (1 + r) < r, self.mean / r, self.mean * r)
        )

    def _sigma_points(self) -> tuple[Array, Array]:
        return two_points(self.mean, np.log1p(self.mean / self.shape) / 2)

    def _location(self, x: Array) -> Array:
        return x

    def _spread(self, locations: Array, mean: Array, shares: Array) -> Array:
        return average(locations, shares, mean, core.batches.inverse_gaussian_deviation)

    def _moments(self) -> Moments:
        full = self[...]
        return Moments(full.mean, 1 / full.shape)

    def _from_moments(self, moments: Moments) -> Self:
        return self._with(mean=moments.mean, shape=1 / moments.spread)
