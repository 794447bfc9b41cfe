"""Exponential families: everything from a statistic, a carrier and a manifold."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import dot, minus
from infogeo._checks import Array, Result, as_real, broadcast_batches
from infogeo._variants import core
from infogeo.families import bayes
from infogeo.families.distribution import Shape
from infogeo.families.domains import Domain
from infogeo.families.family import Family
from infogeo.families.fields import Parameter
from infogeo.families.flat import DuallyFlat
from infogeo.manifolds.potential import Potential


class Moments(NamedTuple):
    """A summary of weighted data, centred so that nothing cancels."""

    mean: Any  # of `_location`
    spread: Any = 0.0  # `_spread` about that


def average(values: Array, shares: Array, about: Any = 0.0, formula: Any = None) -> Array:
    """Along axis 0, with shares that lack the values' last axes. A share of 0 hides any value.

    It is of ``values - about``, or of another of the core's formulas of the two, with no temporary.
    """
    missing = values.ndim - shares.ndim
    if missing > 0:
        shares = shares.reshape(shares.shape + (1,) * missing)
    elif missing:
        values = values[:, *[None] * -missing]
    return (formula or core.batches.difference).averaged(values, about, shares)


def even_moments(values: Array, shares: Array) -> Moments | None:
    """Means and variances, mostly in one pass, if the shares are equal and squares are in range."""
    if shares.strides[0] or not shares.size == len(values) > 1:
        return None
    found = core.batches.even_moments(np.ascontiguousarray(values, "d").reshape(len(values), -1))
    return None if found is None else Moments(*found.reshape(2, *values.shape[1:]))


def centre(values: Array, shares: Array) -> Array:
    """The average, corrected for its rounding: that of equal values is exactly their value."""
    if quick := even_moments(values, shares):
        return quick.mean
    mean = average(values, shares)
    mean += average(values, shares, mean)
    return mean


def stacked(*columns: Any) -> Array:
    result = np.empty((*np.broadcast(*columns).shape, len(columns)), np.result_type(*columns))
    for place, column in enumerate(columns):
        result[..., place] = column
    return result


def joined(*parts: Array) -> Array:
    """Side by side along the last axis, with the others broadcast."""
    if len(batches := {part.shape[:-1] for part in parts}) == 1:
        return np.concatenate(parts, -1)
    batch = np.broadcast_shapes(*batches)
    return np.concatenate([np.broadcast_to(part, batch + part.shape[-1:]) for part in parts], -1)


def two_points(mean: Array, spread: Array) -> tuple[Array, Array]:
    """Equal weights either side of the mean, whose geometric mean is mean * exp(-spread)."""
    above = 1 + np.sqrt(-np.expm1(-2 * spread))
    return mean * np.stack([np.exp(-2 * spread) / above, above]), np.full(2, 0.5)


class _Points(Domain):
    def __init__(self, potential: Potential) -> None:
        self.requirement, self.potential = potential.requirement, potential

    def contains(self, x: Array) -> Array:
        return self.potential.surely_contains(np.asarray(x, np.float64))


class ExponentialFamily(DuallyFlat):
    """Densities exp(θ·t(x) - F(θ) + k(x)).

    A subclass gives its `support`, its `manifold`, whose potential is F, `statistic`, and
    `log_carrier` unless that is 0. Its one parameter is then `theta`. For usual parameters,
    declare each as a `Parameter`, and define `_natural` and `_from_natural`. Every other method
    with an underscore is a formula through θ and η, which may be overridden by a stabler one.
    """

    #: Why a fit has no finite answer, when it has none.
    _no_fit: ClassVar[str] = "the mean statistic is on the edge of those that members have"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not cls._declared and cls._parameters is ExponentialFamily._parameters:
            cls._declared = {"theta": Parameter(lambda p: _Points(p.manifold.primal), axes=1)}
            cls.__signature__ = cls.__signature__ and cls._signature()

    @property
    def theta(self) -> Array:
        """The natural coordinates, as `natural` gives them."""
        return self._value("theta") if "theta" in self._values else self.natural

    def _shape_of(self, name: str) -> Shape:
        return (self.family.manifold.dim,) if name == "theta" else super()._shape_of(name)

    @abstractmethod
    def statistic(self, x: Array) -> Array:
        """t(x), with its coordinates along a new last axis."""

    def log_carrier(self, x: Array) -> Array:
        """k(x)."""
        return np.zeros(x.shape[: x.ndim - len(self.event_shape)])

    def _checked_statistic(self, x: Array) -> Array:
        statistic = np.asarray(self.statistic(x))
        shape = (*x.shape[: x.ndim - len(self.event_shape)], self.family.manifold.dim)
        if statistic.shape != shape:
            raise ValueError(f"statistic must give the shape {shape}, but gave {statistic.shape}.")
        return statistic

    def _natural(self) -> Array:
        return self._values["theta"]

    def _from_natural(self, theta: Array) -> Self:
        return self._with(theta=theta)

    # Densities and divergences

    def _cumulant(self) -> Array:
        return self.manifold.primal.value(self._natural())

    def _logpdf(self, x: Array) -> Array:
        linear = dot(self._natural(), self._checked_statistic(x))
        return np.asarray(linear - self._cumulant() + self.log_carrier(x))

    def _score(self, x: Array) -> Array:
        return self._checked_statistic(x) - self._expectation()

    def _entropy(self) -> Array:
        if type(self).log_carrier is not ExponentialFamily.log_carrier:
            return super()._entropy()  # it would need the mean of the carrier
        return np.asarray(self._cumulant() - dot(self._natural(), self._expectation()))

    def _kl(self, other: Self) -> Array:
        return self.manifold.primal.divergence(other._natural(), self._natural())

    def _between(self, other: Self, a: Any, b: Any) -> Self:
        """The members ∝ p**a q**b, where a + b = 1 and neither is 0. They may not exist."""
        p, q = self._natural(), other._natural()
        blend = np.asarray(a)[..., None] * p + np.asarray(b)[..., None] * q
        return self._from_natural(np.where(p == q, p, blend))

    def _blend(self, other: Self, a: Any, b: Any) -> Self:
        """`_between`, where θ is affine in the parameters but would round small ones away."""
        values = {}
        for name, parameter in self._parameters.items():
            shares = [np.asarray(each)[..., *[None] * parameter.axes] for each in (a, b)]
            values[name] = shares[0] * self._values[name] + shares[1] * other._values[name]
        return self._with(**values)

    def _split(self, other: Self, a: Any, b: Any) -> tuple[Self, Array, Array]:
        """The members between, and their KL to either end, which is inf if they do not exist."""
        middle = self._between(other, a, b)
        exists, equal = middle._validity(), self._kl(other) == 0
        middle = middle._where(exists & ~equal, self)
        to_first, to_second = (np.where(exists, middle._kl(end), np.inf) for end in (self, other))
        return middle, to_first, to_second

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        # The middle minimises this sum, so its own rounding hardly shows. Where a power is so
        # small that it would, an end does better.
        _, to_first, to_second = self._split(other, a, b)
        at_end = np.where(np.abs(a) < np.abs(b), a * other._kl(self), b * self._kl(other))
        least = np.minimum(a * to_first + b * to_second, at_end)
        finite = np.isfinite(to_first) & np.isfinite(to_second)
        return np.where(finite, least, np.copysign(np.inf, a * b))

    def _variance_of_log_ratio(self, p: Self, q: Self) -> Array:
        """Under members between p and q."""
        step = np.nan_to_num(q._natural() - p._natural(), posinf=0, neginf=0)
        return dot(step, self._fisher_times(step))

    # Fitting. A summary is opaque to all but these methods.

    @property
    def _interior(self) -> Domain:
        """The part of the support on which the statistic is finite. A fit checks only this."""
        return self.support

    def _location(self, x: Array) -> Array:
        return self._checked_statistic(x)

    def _spread(self, locations: Array, mean: Array, shares: Array) -> Array | None:
        """The average of a Bregman divergence, if the family needs one. Those of parts add up."""
        return None

    def _combine(self, means: Array, spreads: Any, shares: Array) -> Moments:
        mean = centre(means, shares)
        between = self._spread(means, mean, shares)
        if between is None:
            return Moments(mean)
        is_pooled = isinstance(spreads, np.ndarray)
        return Moments(mean, between + average(spreads, shares) if is_pooled else between)

    def _summarise(self, x: Array, shares: Array) -> Any:
        return self._combine(self._location(x), 0.0, shares)

    def _pool(self, parts: list[Any], shares: Array) -> Any:
        """Of summaries whose batches broadcast, one of them to the full number of axes."""
        means, spreads = (np.stack(np.broadcast_arrays(*f)) for f in zip(*parts, strict=True))
        return self._combine(means, spreads, shares)

    def _moments(self) -> Any:
        """The summary of the members themselves."""
        return Moments(self._expectation())

    def _from_moments(self, moments: Any) -> Self:
        return self._from_expectation(moments.mean)

    def _reason_for_no_fit(self, fitted: Self, place: Shape) -> str:
        return self._no_fit

    @classmethod
    def _fit(cls, family: Family[Self], x: ArrayLike, weights: Any, prior: Any) -> Self:
        if prior is not None:
            family = bayes.sized_by(family, prior)._for_data(as_real(x, "x"))
        return family.accumulator().add(x, weights).finish(prior)

    # Conjugate priors that are members of a family. See bayes.py.

    def _flat_prior(self) -> Any:
        """The improper member that is uniform in θ, or None if there is no such family."""
        return None

    def _posterior(self, prior: Any, mean: Array, count: Array) -> Any:
        raise NotImplementedError

    def _mode(self, prior: Any) -> Self:
        raise NotImplementedError

    # KL without the cumulant

    def _sigma_points(self) -> tuple[Array, Array]:
        raise NotImplementedError(f"{type(self).__name__} must define _sigma_points().")

    @np.errstate(all="ignore")
    def sigma_points(self) -> tuple[Result, Result]:
        """A few points of the support, with weights, over which the statistic averages to η.

        Both run along axis 0. KL(self‖q) is the weighted mean of log(self/q) over the points.
        """
        points, weights = self._wide[...]._sigma_points()
        shape = (len(points), *self.batch_shape)
        weights = np.reshape(weights, np.shape(weights) + (1,) * (len(shape) - np.ndim(weights)))
        return self._result(points, shape + self.event_shape), self._result(weights, shape)

    @np.errstate(all="ignore")
    def cumulant_free_kl(self, other: Self, at: ArrayLike | None = None) -> Result:
        """KL(self‖other) from the densities at one point of the support, or at the sigma points.

        It never uses F, but it cancels for nearby members, as `kl_divergence` does not.
        """
        shape = self._against(other)
        p, q = self._wide, other._wide
        if at is None:
            points, weights = p[(None,) * (len(shape) - len(p.batch_shape))].sigma_points()
            # The second term only makes up for the rounding of the points.
            step = np.nan_to_num(q._natural() - p._natural(), posinf=0, neginf=0)
            values = average(minus(p._logpdf(points), q._logpdf(points)), weights)
            values = values + dot(step, average(p._score(points), weights))
        else:
            x = as_real(at, "at")
            shape = broadcast_batches({"the pairs": shape, "at": p._against_data(x, "at")})
            x = np.asarray(x, np.float64)
            values = (
                p._logpdf(x) - q._logpdf(x) + dot(minus(q._natural(), p._natural()), p._score(x))
            )
        if np.isnan(values).any():
            raise ValueError("A density is zero or infinite at the point used. Try another as at=.")
        return self._result(np.maximum(values, 0), shape, other)
