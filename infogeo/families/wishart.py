"""The Wishart family."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from infogeo import _matrices
from infogeo._checks import Array
from infogeo._matrices import cholesky, log_det, pack, symmetrized, unpack
from infogeo._variants import core
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape
from infogeo.families.domains import POSITIVE, POSITIVE_DEFINITE, above, total
from infogeo.families.exponential import Moments, average, joined, two_points
from infogeo.families.family import Family
from infogeo.families.fields import Parameter, Size
from infogeo.families.gamma import trigamma
from infogeo.manifolds.potential import EPS


class Wishart(ClosedForm):
    """Positive-definite matrices of mean df * scale.

    t = (X packed, log det X), and θ = (-scale⁻¹/2 packed, (df - dim - 1)/2).
    """

    df = Parameter(lambda p: above(p.dim - 1))
    scale = Parameter(POSITIVE_DEFINITE, axes=2)
    dim = Size()
    support = POSITIVE_DEFINITE
    _requirements = (
        "be a packed negative-definite matrix and then a number above -1",
        "be a packed positive-definite matrix and then a number below its log det",
    )
    _no_fit = "the observations are all equal, so the degrees of freedom would be infinite"

    @classmethod
    def _settle_by_coordinates(cls, family: Family[Self], dim: int) -> Family[Self]:
        return cls._with_size(family, _matrices.unpacked_size(max(dim - 1, 0)))

    @property
    def event_shape(self) -> Shape:
        return self.dim, self.dim

    @property
    def _dim(self) -> int:
        return self.dim * (self.dim + 1) // 2 + 1

    @property
    def _lags(self) -> Array:
        """The multivariate gamma function is a product of Gamma(df/2 - lag)."""
        return np.arange(self.dim) / 2

    @property
    def _shapes(self) -> Array:
        return self.df[..., None] / 2 - self._lags

    @cached_property
    def _root(self) -> Array:
        return cholesky(self.scale)

    @property
    def _mean_root(self) -> Array:
        return np.sqrt(self.df)[..., None, None] * self._root

    def statistic(self, x: Array) -> Array:
        x = self._location(x)
        return joined(pack(x), log_det(cholesky(x))[..., None])

    def _natural(self) -> Array:
        return joined(-pack(_matrices.inverse(self._root)), self.df[..., None] - (self.dim + 1)) / 2

    def _expectation(self) -> Array:
        mean, spread = self._moments()
        return joined(pack(mean), (log_det(self._mean_root) - spread)[..., None])

    def _from_natural(self, theta: Array) -> Self:
        scale = symmetrized(_matrices.inverse(cholesky(unpack(-2 * theta[..., :-1]))))
        return self._with(df=2 * theta[..., -1] + (self.dim + 1), scale=scale)

    def _from_expectation(self, eta: Array) -> Self:
        mean = unpack(eta[..., :-1])
        return self._from_moments(Moments(mean, log_det(cholesky(mean)) - eta[..., -1]))

    def _cumulant(self) -> Array:
        powers = self.df / 2 * (self.dim * math.log(2) + log_det(self._root))
        return powers + total(gammaln(self._shapes) + self._lags * math.log(math.pi))

    def _fisher_times(self, v: Array) -> Array:
        matrix, last = unpack(v[..., :-1]), v[..., -1:]
        first = self.df[..., None] * pack(self.scale @ matrix @ self.scale) + last * pack(
            self.scale
        )
        along = np.vecdot(pack(self.scale), v[..., :-1])[..., None]
        return joined(2 * first, 2 * along + last * total(trigamma(self._shapes))[..., None])

    def _log_normaliser(self) -> Array:
        """What is left of the cumulant beside the log-det divergence from the mean."""
        shapes, half = self._shapes, self.df[..., None] / 2
        deviances = shapes * core.batches.exp_rest(np.log1p(self._lags / shapes))
        rests = core.batches.log_gamma_rest(shapes) + self._lags * np.log(np.pi / half)
        return total(rests + deviances)

    def _logpdf(self, x: Array) -> Array:
        root = cholesky(x)
        deviance = self.df / 2 * _matrices.root_divergence(root, self._mean_root)
        return -deviance - self._log_normaliser() - (self.dim + 1) / 2 * log_det(root)

    def _entropy(self) -> Array:
        spread = self._moments().spread
        mean_log_det = log_det(self._mean_root) - spread
        return self.df / 2 * spread + self._log_normaliser() + (self.dim + 1) / 2 * mean_log_det

    def _kl(self, other: Self) -> Array:
        rough = _matrices.root_divergence(self._mean_root, other._mean_root)
        excess = (self.df - other.df) / other.df
        means = _matrices.refine_divergence(rough, self.scale, other.scale, other._root, excess)
        halves = self.df[..., None] / 2, other.df[..., None] / 2
        return core.batches.wishart_shape_kl.summed(*halves, self._lags) + other.df / 2 * means

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        # Bartlett's decomposition
        factor = np.tril(rng.standard_normal(shape + self.event_shape), -1)
        squares = 2 * rng.standard_gamma(self._shapes, (*shape, self.dim))
        factor = self._root @ (factor + np.sqrt(squares)[..., None] * np.eye(self.dim))
        x = symmetrized(factor @ factor.mT)
        # Near the least df, rounding would leave some of them singular.
        diagonal = np.einsum("...ii->...i", x)
        diagonal[...] = POSITIVE.clip(diagonal * (1 + 2 * self.dim * EPS))
        return x

    def _sigma_points(self) -> tuple[Array, Array]:
        mean, spread = self._moments()
        return two_points(mean, spread[..., None, None] / self.dim)

    def _location(self, x: Array) -> Array:
        return POSITIVE_DEFINITE.tidied(x)

    def _spread(self, locations: Array, mean: Array, shares: Array) -> Array:
        root = cholesky(mean)
        rough = _matrices.root_divergence(cholesky(locations), root)
        return average(_matrices.refine_divergence(rough, locations, mean, root), shares)

    def _moments(self) -> Moments:
        full = self[...]
        spread = np.log1p(self._lags / full._shapes) - core.batches.digamma_rest(full._shapes)
        return Moments(full.df[..., None, None] * full.scale, total(spread))

    def _from_moments(self, moments: Moments) -> Self:
        df = 2 * core.batches.wishart_least_shape(moments.spread, self.dim) + (self.dim - 1)
        return self._with(df=df, scale=moments.mean / df[..., None, None])
