"""Positive measures, whose flat coordinates are a function of each mass by itself."""

from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import times
from infogeo._checks import Array, Limits, Result, as_real, count, non_negative, refuse_unless
from infogeo._labels import match_labels
from infogeo._ranges import rows_within
from infogeo._variants import core
from infogeo.divergences._compiled import log_ratio, sum_kernel
from infogeo.divergences.alpha_beta import (
    AlphaDivergence,
    BetaDivergence,
    Convention,
    alpha_powers,
    amari_beta,
    box_cox_kernel,
)
from infogeo.divergences.base import Divergence
from infogeo.log_sum_exp import logsumexp
from infogeo.manifolds._arguments import compute
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import EPS, TINY, Potential, after_rounding, kl_from_logs

_box_cox_kernel = lru_cache(lambda order: box_cox_kernel(Fraction(order)))


def _box_cox(z: Array, order: float) -> Array:
    """(z**order - 1)/order, and log(z) at order 0."""
    return np.asarray(sum_kernel(_box_cox_kernel(order), (z, np.ones(())), (), False, False))


def _power_mean(z: Array, weights: Array, a: float) -> Array:
    """sum(weights * z**a)**(1/a) along axis -2, for weights that sum to 1."""
    z, weights = np.broadcast_arrays(z, weights[..., None])
    # Measure from the mass with the largest power, so that no power can overflow.
    extreme = np.max if a > 0 else np.min
    pivot = extreme(z, axis=-2, keepdims=True, where=weights > 0, initial=0 if a > 0 else np.inf)
    logs = np.where(weights > 0, log_ratio(z, np.where(pivot > 0, pivot, 1), "first"), 0)
    if a == 0:
        shift = np.sum(weights * logs, axis=-2)
    else:
        excess = np.sum(weights * np.expm1(a * logs), axis=-2)
        far = logsumexp(a * logs, -2, weights=weights)
        shift = np.where(excess > -0.5, np.log1p(excess), far) / a
    half = np.exp(shift / 2)  # the whole might leave the range, though the mean cannot
    return np.where(pivot[..., 0, :] > 0, pivot[..., 0, :] * half * half, 0)


def _stacked(z: Array, y: Array, t: Array) -> tuple[Array, Array]:
    """Two ends and their weights, as `_power_mean` takes them."""
    return np.stack(np.broadcast_arrays(z, y), axis=-2), np.stack([1 - t, t], axis=-1)


class Powers(Potential):
    """A potential in x = (z**own - 1)/own, whose gradient is (z**other - 1)/other.

    The alpha- and the beta-structure, and both their conjugates, are of this form. The potential
    vanishes at z = 1, so it is the divergence from there.
    """

    def __init__(
        self, dim: int, own: float, other: float, divergence: Divergence, reverse: bool
    ) -> None:
        self.dim, self.own, self.other = dim, own, other
        self.between_masses, self.reverse = divergence, reverse
        # The coordinate of the largest mass, or the last one short of an infinite mass
        largest = min(float(_box_cox(np.array(1e308), own)), np.finfo(float).max)
        if own < 0:
            largest = min(largest, float(2 * EPS - 1) / own)
        self.limits = Limits(float(-1 - 2 * EPS) / own if own > 0 else -np.inf, largest)
        edge = (
            f"at least {-1 / own:g}" if own > 0 else f"below {-1 / own:g}" if own else "below inf"
        )
        self.requirement = f"have entries {edge}, which stand for finite, non-negative masses"

    def coordinates(self, z: Array) -> Array:
        return _box_cox(z, self.own)

    def masses(self, x: Array) -> Array:
        logs = core.batches.box_cox_log(x, self.own)
        return np.exp(logs, out=logs)

    def contains(self, x: Array) -> Array:
        return rows_within(x, self.limits)

    def _divergence(self, z: Array, y: Any) -> Array:
        p, q = (y, z) if self.reverse else (z, y)
        return np.asarray(self.between_masses(p, q, axis=-1))

    def value(self, x: Array) -> Array:
        return self.estimate_divergence(x, np.zeros(self.dim))[0]

    def gradient(self, x: Array) -> Array:
        return core.batches.box_cox_change(x, self.own, self.other)

    def hessian_times(self, x: Array, v: Array) -> Array:
        return times(self.masses(x) ** (self.other - self.own), v)

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        first, second = self.masses(x), self.masses(y)
        degree = self.own + self.other
        sizes = second if abs(degree - 1) < 1e-9 else np.where(second > 0, second**degree, 0)
        if self.own == 0 and first.min(initial=1) < TINY:  # the coordinates are logarithms
            result = np.maximum(kl_from_logs(second, first, y, x), 0)
        else:
            result = self._divergence(first, second)
        return after_rounding(result, sizes @ np.ones(self.dim))

    def onto_edge(self, x: Array, eps: float) -> Array:
        return np.where(np.abs(self.own * x + 1) <= eps, -1 / self.own, x) if self.own > 0 else x

    def dual_geodesic(self, conjugate: Potential, x: Array, y: Array, t: Array) -> Array:
        return self.coordinates(
            _power_mean(*_stacked(self.masses(x), self.masses(y), t), self.other)
        )

    def dual_transport(self, conjugate: Potential, x: Array, y: Array, v: Array) -> Array:
        first, second = self.masses(x), self.masses(y)
        return times(np.where(first == second, 1, first / second) ** (self.other - self.own), v)


class Beta(Powers):
    """The potential of the beta-structure, in the masses themselves rather than in z - 1."""

    def __init__(self, dim: int, beta: float, divergence: Divergence) -> None:
        super().__init__(dim, 1, beta, divergence, reverse=False)
        self.limits = Limits(0, np.finfo(float).max)
        self.requirement = "be finite and non-negative"

    def coordinates(self, z: Array) -> Array:
        return z

    def masses(self, x: Array) -> Array:
        return x

    def gradient(self, x: Array) -> Array:
        return _box_cox(x, self.other)

    def onto_edge(self, x: Array, eps: float) -> Array:
        return x

    def value(self, x: Array) -> Array:
        return self._divergence(x, 1)

    def divergence(self, x: Array, y: Array) -> Array:
        return self._divergence(x, y)


class BetaConjugate(Powers):
    def __init__(self, dim: int, beta: float, divergence: Divergence) -> None:
        super().__init__(dim, beta, 1, divergence, reverse=True)

    def value(self, x: Array) -> Array:
        return np.asarray(_box_cox(self.masses(x), self.own + 1).sum(axis=-1))

    def gradient(self, x: Array) -> Array:
        return self.masses(x)


class _Measures(BregmanManifold):
    primal: Powers

    def from_measure(self, z: ArrayLike) -> Result:
        """θ from the masses."""
        return compute(lambda z: self.primal.coordinates(non_negative(z, "z")), z=(z, (self.dim,)))

    def to_measure(self, theta: ArrayLike) -> Result:
        """The masses from θ."""
        return compute(self.primal.masses, theta=(theta, self.primal))


class BetaMeasures(_Measures):
    """Positive measures with the beta-structure. On Amari's scale, the default, 0 is KL.

    θ is the vector of masses z, which is the m-flat system, and η = (z**beta - 1)/beta.
    B(θ1 : θ2) is the beta-divergence of z1 and z2. With ``convention="nmf"``, 1 is KL.
    """

    def __init__(self, dim: int, beta: float, convention: Convention = "amari") -> None:
        dim, self.divergence = count(dim, "dim"), BetaDivergence(beta, convention)
        beta = amari_beta(beta, convention)
        potentials = Beta(dim, beta, self.divergence), BetaConjugate(dim, beta, self.divergence)
        super().__init__(*potentials, e_flat="expectation")


class AlphaMeasures(_Measures):
    """Positive measures with the alpha-structure. On Amari's scale, the default, -1 is KL.

    θ is the alpha-representation (z**a - 1)/a of the masses z, with a = (1 - alpha)/2, and η is
    that for -alpha. B(θ1 : θ2) is the alpha-divergence of z1 and z2. With ``convention="nmf"``,
    `alpha` is a itself, and 1 is KL. The system nearer to log(z) counts as e-flat.

    Examples
    --------
    >>> harmonic = ig.manifolds.AlphaMeasures(2, alpha=3)
    >>> harmonic.mean([[1, 2], [3, 2]])
    array([1.5, 2. ])
    """

    def __init__(self, dim: int, alpha: float, convention: Convention = "amari") -> None:
        dim, self.divergence = count(dim, "dim"), AlphaDivergence(alpha, convention)
        a, b = alpha_powers(alpha, convention)
        super().__init__(
            Powers(dim, a, b, self.divergence, reverse=False),
            Powers(dim, b, a, self.divergence, reverse=True),
            "natural" if a <= b else "expectation",
        )

    def mean(
        self, z: ArrayLike, weights: ArrayLike | None = None, *, normalize: bool = False
    ) -> Result:
        """The alpha-mean of the measures along axis -2, which minimises sum(weights * D(z, mean)).

        It is the arithmetic mean at alpha = -1, the geometric at 1 and the harmonic at 3.
        `normalize` rescales it to the minimiser among probabilities: alpha-integration.
        """
        shape = np.shape(as_real(z, "z"))
        if len(shape) < 2 or shape[-2] == 0:
            raise ValueError(f"z has shape {shape}, but must have at least one measure in a row.")

        def average(z: Array, weights: Array) -> Array:
            greatest = non_negative(weights, "weights").max(axis=-1, keepdims=True)
            refuse_unless(greatest[..., 0] > 0, weights, "weights", "have a positive sum")
            shares = weights / greatest
            return self._alpha_mean(
                non_negative(z, "z"), shares / shares.sum(-1)[..., None], normalize
            )

        even = np.ones(shape[-2], np.float32) if weights is None else as_real(weights, "weights")
        match_labels("...no,...n", z=z, weights=weights)
        return compute(average, z=(z, (shape[-2], self.dim)), weights=(even, (shape[-2],)))

    def interpolate(
        self, z: ArrayLike, y: ArrayLike, t: ArrayLike, *, normalize: bool = False
    ) -> Result:
        """The masses a fraction t, from 0 to 1, along the alpha-geodesic from z to y.

        Unlike `geodesic` it does not pass through θ, which cannot tell small masses apart.
        `normalize` gives the alpha-geodesic of the simplex, on which t is affine only at ±1.
        """

        def travel(z: Array, y: Array, t: Array) -> Array:
            refuse_unless((t >= 0) & (t <= 1), t, "t", "be from 0 to 1")
            return self._alpha_mean(
                *_stacked(non_negative(z, "z"), non_negative(y, "y"), t), normalize
            )

        return compute(travel, z=(z, (self.dim,)), y=(y, (self.dim,)), t=(t, ()))

    def _alpha_mean(self, z: Array, weights: Array, normalize: bool) -> Array:
        mean = _power_mean(z, weights, self.primal.own)
        if not normalize:
            return mean
        total = mean.sum(axis=-1)
        refuse_unless(total > 0, mean, "mean", "have some mass, to be normalised")
        return np.asarray(mean / total[..., None])
