"""Distributions of directions: von Mises-Fisher on a sphere, and von Mises on the circle."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.families._bessel import Cumulant, Radial
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import ANGLES, NON_NEGATIVE, SPHERE, total
from infogeo.families.exponential import Moments, average, stacked
from infogeo.families.fields import Parameter, Size
from infogeo.families.transformed import Transformed


def _polar(x: Array) -> tuple[Array, Array]:
    """Lengths and directions. That of a zero vector is the first axis."""
    most = np.abs(x).max(axis=-1, keepdims=True)
    scaled = np.where(most == 0, np.arange(x.shape[-1]) == 0, x / most)
    norm = np.sqrt(np.vecdot(scaled, scaled))
    return most[..., 0] * norm, scaled / norm[..., None]


def _across(direction: Array, x: Array) -> Array:
    """The part of x at right angles to the direction."""
    return x - np.einsum("...i,...i->...", x, direction)[..., None] * direction


class VonMisesFisher(ClosedForm):
    """Unit vectors, with a density against the sphere's area. t = x, θ = concentration * direction.

    Examples
    --------
    >>> x = np.pad([[0.6, 0.8], [0.6, -0.8]], [(0, 0), (0, 98)])
    >>> ig.families.VonMisesFisher.fit(x).concentration.round(8)
    np.float64(93.25531608)
    """

    direction = Parameter(SPHERE, axes=1)
    concentration = Parameter(NON_NEGATIVE)
    dim = Size(least=2)
    support = SPHERE
    _requirements = "be finite", "be shorter than 1"
    _no_fit = "the observations are all equal, so the concentration would be infinite"

    @property
    def event_shape(self) -> Shape:
        return (self.dim,)

    @property
    def _dim(self) -> int:
        return self.dim

    @property
    def _radial(self) -> Radial:
        return Radial(self.dim)

    @cached_property
    def _along(self) -> Cumulant:
        return self._radial.at(self.concentration)

    def statistic(self, x: Array) -> Array:
        return x

    def _natural(self) -> Array:
        return self.concentration[..., None] * self.direction

    def _expectation(self) -> Array:
        return self._along.length[..., None] * self.direction

    def _from_natural(self, theta: Array) -> Self:
        concentration, direction = _polar(theta)
        return self._with(direction=direction, concentration=concentration)

    def _from_expectation(self, eta: Array) -> Self:
        return self._from_moments(Moments(eta, 1 - np.vecdot(eta, eta)))

    def _cumulant(self) -> Array:
        return self._radial.log_area + self._along.value

    def _scaled(self, v: Array, power: int) -> Array:
        """A power of the Fisher matrix, whose axes are along and across the direction."""
        sideways = self._along.length / self.concentration
        sideways = np.where(self.concentration < 1e-100, 1 / self.dim, sideways)[..., None]
        along = (self._along.variance**power * np.vecdot(v, self.direction))[..., None]
        return sideways**power * _across(self.direction, v) + along * self.direction

    def _fisher_times(self, v: Array) -> Array:
        return self._scaled(v, 1)

    def _inverse_fisher_times(self, v: Array) -> Array:
        return self._scaled(v, -1)

    def _versine(self, x: Array) -> Array:
        """1 - cos of the angle between x and the direction."""
        return core.batches.squared_gap.summed(x, self.direction) / 2

    @in_core
    def _logpdf(self, x: Array) -> Array:
        fall = self.concentration[..., None] / -2
        result = core.batches.scaled_squared_gap.summed(x, self.direction, fall)
        result += self._radial.log_peak(self.concentration)
        return result

    def _entropy(self) -> Array:
        return self.concentration * self._along.shortfall - self._radial.log_peak(
            self.concentration
        )

    def _kl(self, other: Self) -> Array:
        return self._kl_at_angle(other, self._versine(other.direction))

    def _kl_at_angle(self, other: Self, versine: Array) -> Array:
        radial = self._radial.divergence(
            other.concentration[..., None], self.concentration[..., None]
        )
        return radial + other.concentration * self._along.length * versine

    def _sample_versines(self, shape: Shape, rng: np.random.Generator) -> Array:
        """Wood's rejection method, in terms of 1 - cos, which keeps its digits when it is small."""
        if self.dim == 3:  # where it is a truncated exponential
            kappa = np.maximum(self.concentration, 1e-100)
            return np.minimum(-np.log1p(rng.random(shape) * np.expm1(-2 * kappa)) / kappa, 2)
        half = (self.dim - 1) / 2
        concentration = np.broadcast_to(self.concentration, shape).ravel()
        versines, pending = np.empty(len(concentration)), np.arange(len(concentration))
        while len(pending):
            kappa = concentration[pending]
            b = half / 2 / (kappa / 2 + np.hypot(kappa, half) / 2)
            z, best = rng.beta(half, half, len(pending)), 2 * b / (1 + b)
            versines[pending] = trial = 2 * b * z / (1 - z + b * z)
            envelope = np.log((best + trial - best * trial) / (best * (2 - best)))
            score = kappa * (best - trial) + 2 * half * envelope
            pending = pending[score < -rng.standard_exponential(len(pending))]
        return versines.reshape(shape)

    def _turned(self, versines: Array, towards: Array) -> Array:
        sideways = _across(self.direction, towards)
        sines = np.sqrt(versines * (2 - versines) / core.batches.squared_gap.summed(sideways, 0))
        return (1 - versines)[..., None] * self.direction + sines[..., None] * sideways

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        towards = _across(self.direction, rng.standard_normal((*shape, self.dim)))
        return self._turned(self._sample_versines(shape, rng), towards)

    def _sigma_points(self) -> tuple[Array, Array]:
        furthest = np.abs(self.direction).argmin(axis=-1, keepdims=True) == np.arange(self.dim)
        towards = np.stack([-1.0 * furthest, furthest])
        return self._turned(self._along.shortfall, towards), np.full(2, 0.5)

    def _spread(self, locations: Array, mean: Array, shares: Array) -> Array:
        return total(average(locations, shares, mean, core.batches.squared_gap))

    def _moments(self) -> Moments:
        along = self[...]._along
        return Moments(self._expectation(), along.shortfall * (1 + along.length))

    def _from_moments(self, moments: Moments) -> Self:
        length, direction = _polar(moments.mean)
        concentration = self._radial.concentration(length, moments.spread / (1 + length))
        return self._with(direction=direction, concentration=concentration)


class VonMises(Transformed):
    """Angles x, in radians, for which (cos x, sin x) is a von Mises-Fisher."""

    mean = Parameter(ANGLES)
    concentration = Parameter(NON_NEGATIVE)
    support = ANGLES
    _base_family = VonMisesFisher.family(dim=2)

    def _to_base(self) -> dict[str, Any]:
        return {"direction": self._forward(self.mean), "concentration": self.concentration}

    def _from_base(self, base: VonMisesFisher) -> Self:
        return self._with(mean=self._backward(base.direction), concentration=base.concentration)

    def _forward(self, x: Array) -> Array:
        return stacked(np.cos(x), np.sin(x))

    def _backward(self, y: Array) -> Array:
        return np.arctan2(y[..., 1], y[..., 0])

    @in_core
    def _logpdf(self, x: Array) -> Array:
        peak = Radial(2).log_peak(self.concentration)
        return core.batches.von_mises_logpdf(x, self.mean, self.concentration, peak, overwrite=True)

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        if self.concentration.max(initial=0) > 1e4:  # NumPy's angles would lose digits
            return super()._sample(shape, rng)
        return rng.vonmises(self.mean, self.concentration, shape)

    def _kl(self, other: Self) -> Array:
        first, second = (
            self._base_family._blank._with(concentration=p.concentration) for p in (self, other)
        )
        return first._kl_at_angle(second, core.batches.versine(self.mean, other.mean))

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        # Turned so that one mean is 0, the directions keep the digits of a small angle.
        halves = [core.batches.versine(self.mean + turn, other.mean) / 2 for turn in (0, np.pi)]
        angle = 2 * np.arctan2(*np.sqrt(halves))
        p, q = (
            self._with(mean=m, concentration=x.concentration)
            for m, x in [(0.0, self), (angle, other)]
        )
        return p._base._skew(q._base, a, b)
