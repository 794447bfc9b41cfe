"""The normal with a full covariance matrix."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo import _matrices
from infogeo._arithmetic import throughout
from infogeo._checks import Array, is_all
from infogeo._matrices import pack, symmetrized, unpack
from infogeo._variants import core
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import POSITIVE_DEFINITE, REAL
from infogeo.families.exponential import Moments, average, centre, joined
from infogeo.families.family import Family
from infogeo.families.fields import Parameter, Size
from infogeo.families.normal import LOG_TWO_PI, axis_points, centred_skew

# A smaller share of a coordinate's variance, left once the others are known, is only rounding.
_SINGULAR = 1e-13


def _outer(x: Array, y: Array) -> Array:
    return x[..., :, None] * y[..., None, :]


class MultivariateNormal(ClosedForm):
    """The normal with a full covariance.

    t = (x, xxᵀ), and θ = (precision @ mean, -precision/2), with the matrices packed.

    Examples
    --------
    >>> p = ig.families.MultivariateNormal(mean=[0, 0], covariance=[[2, 1], [1, 2]])
    >>> p.logpdf([[0, 0], [1, 1]])
    array([-2.38718321, -2.72051654])
    """

    mean = Parameter(REAL, axes=1)
    covariance = Parameter(POSITIVE_DEFINITE, axes=2)
    dim = Size()
    support = REAL
    _requirements = (
        "end in a packed negative-definite matrix",
        "have a positive-definite E[xxᵀ] - E[x] E[x]ᵀ",
    )
    _no_fit = "the observations lie in a hyperplane, so the covariance would be singular"

    @classmethod
    def _settle_by_coordinates(cls, family: Family[Self], dim: int) -> Family[Self]:
        return cls._with_size(family, _matrices.unpacked_size(dim + 1) - 1)

    @property
    def event_shape(self) -> Shape:
        return (self.dim,)

    @property
    def _dim(self) -> int:
        return self.dim * (self.dim + 3) // 2

    @cached_property
    def _root(self) -> Array:
        return _matrices.cholesky(self.covariance)

    def _validity(self) -> Array:
        # Our own covariances are symmetric, and their roots are wanted anyway.
        return np.asarray(_matrices.is_root(self._root) & throughout(np.isfinite(self.mean)))

    def statistic(self, x: Array) -> Array:
        return joined(x, pack(_outer(x, x)))

    def _natural(self) -> Array:
        linear = _matrices.solve(self._root, self.mean[..., None])[..., 0]
        return joined(linear, pack(_matrices.inverse(self._root), -0.5))

    def _expectation(self) -> Array:
        return joined(self.mean, pack(self.covariance + _outer(self.mean, self.mean)))

    def _from_natural(self, theta: Array) -> Self:
        root = _matrices.cholesky(unpack(theta[..., self.dim :], -2))
        mean = _matrices.solve(root, theta[..., : self.dim, None])[..., 0]
        return self._with(mean=mean, covariance=symmetrized(_matrices.inverse(root)))

    def _from_expectation(self, eta: Array) -> Self:
        mean = eta[..., : self.dim]
        return self._with(mean=mean, covariance=unpack(eta[..., self.dim :]) - _outer(mean, mean))

    def _distance(self, x: Array) -> Array:
        """Mahalanobis's, squared."""
        return _matrices.mahalanobis(self._root, x, self.mean)

    @cached_property
    def _log_volume(self) -> Array:
        return self.dim * LOG_TWO_PI + _matrices.log_det(self._root)

    def _cumulant(self) -> Array:
        return (self._distance(np.zeros(self.dim)) + self._log_volume) / 2

    def _inverse_fisher_times(self, v: Array) -> Array:
        first, precision = v[..., : self.dim, None], np.linalg.inv(self.covariance)
        cross = first * self.mean[..., None, :]
        fall = precision @ (_matrices.unpack(v[..., self.dim :]) - cross - cross.mT) @ precision
        moved = precision @ first - fall @ self.mean[..., None]
        return joined(moved[..., 0], _matrices.pack(fall, 0.5))

    def _fisher_times(self, v: Array) -> Array:
        matrix = unpack(v[..., self.dim :])
        first = _matrices.apply(
            self.covariance, v[..., : self.dim] + 2 * _matrices.apply(matrix, self.mean)
        )
        second = symmetrized(_outer(first, self.mean)) + self.covariance @ matrix @ self.covariance
        return joined(first, 2 * pack(second))

    @in_core
    def _logpdf(self, x: Array) -> Array:
        result = self._distance(x)
        result += self._log_volume
        result *= -0.5
        return result

    def _entropy(self) -> Array:
        return (self.dim + self._log_volume) / 2

    def _kl(self, other: Self) -> Array:
        rough = _matrices.root_divergence(self._root, other._root)
        shapes = _matrices.refine_divergence(rough, self.covariance, other.covariance, other._root)
        return (shapes + other._distance(self.mean)) / 2

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        a, b = np.asarray(a)[..., None, None], np.asarray(b)[..., None, None]
        precision = a * _matrices.inverse(self._root) + b * _matrices.inverse(other._root)
        root = _matrices.cholesky(precision)
        pull = b * _matrices.solve(other._root, (other.mean - self.mean)[..., None])
        mean = self.mean + _matrices.solve(root, pull)[..., 0]
        return self._with(mean=mean, covariance=symmetrized(_matrices.inverse(root)))

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        return centred_skew(self, other, a, b)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.mean + _matrices.apply(self._root, rng.standard_normal((*shape, self.dim)))

    def _sigma_points(self) -> tuple[Array, Array]:
        return axis_points(self.mean, self._root)

    def _location(self, x: Array) -> Array:
        return x

    def _combine(self, means: Array, spreads: Any, shares: Array) -> Moments:
        mean = centre(means, shares)
        roots = np.sqrt(shares[:1] if shares.strides[0] == 0 else shares)[..., None]
        scaled = core.batches.scaled_gap(means, mean, roots)
        scaled = scaled.transpose(*range(1, scaled.ndim), 0)
        products = scaled @ scaled.mT
        if isinstance(spreads, np.ndarray):
            products += average(spreads, shares)
        return Moments(mean, POSITIVE_DEFINITE.tidied(products))

    def _moments(self) -> Moments:
        full = self[...]
        return Moments(full.mean, full.covariance)

    def _from_moments(self, moments: Moments) -> Self:
        member = self._with(mean=moments.mean, covariance=moments.spread)
        left = _matrices.diagonal(member._root) ** 2
        regular = throughout(left > _SINGULAR * _matrices.diagonal(moments.spread))
        if is_all(regular):
            return member
        covariance = np.where(regular[..., None, None], moments.spread, np.nan)
        return self._with(mean=moments.mean, covariance=covariance)
