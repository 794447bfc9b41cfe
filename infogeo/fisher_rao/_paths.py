"""Shortest paths between two batches of members, pair by pair, where they have closed forms."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from infogeo._cached import cached_property
from infogeo._checks import Array
from infogeo.families.exponential import joined, stacked
from infogeo.fisher_rao._charts import coordinates


class Paths(ABC):
    """Both batches lie along one axis."""

    def __init__(self, p: Any, q: Any) -> None:
        self.p, self.q = p, q

    @abstractmethod
    def lengths(self) -> Array: ...

    @abstractmethod
    def at(self, pairs: Array, t: Array) -> Any:
        """For each i, the member a fraction t[i] of the way along the path numbered pairs[i]."""

    def velocities(self) -> Array:
        """At the start. This form is for a family of one parameter."""
        sign = np.sign(coordinates(self.q) - coordinates(self.p))
        return sign * self.lengths()[:, None] / np.sqrt(self.p._fisher()[..., 0])


def over(numerator: Array, denominator: Array, limit: float = 0) -> Array:
    return np.where(denominator == 0, limit, numerator / denominator)


def root_gap(a: Array, b: Array) -> Array:
    """√b - √a"""
    return over(b - a, np.sqrt(a) + np.sqrt(b))


def _between(ends: list[Array], pairs: Array, t: Array) -> Array:
    return (1 - t) * ends[0][pairs] + t * ends[1][pairs]


class PoissonPaths(Paths):
    def lengths(self) -> Array:
        return 2 * np.abs(root_gap(self.p.rate, self.q.rate))

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(rate=_between([self.p.rate**0.5, self.q.rate**0.5], pairs, t) ** 2)


def _log_gap(a: Array, b: Array) -> Array:
    low, high = np.sort([a, b], axis=0)
    return np.where(high > 2 * low, np.log(high) - np.log(low), np.log1p((high - low) / low))


class ExponentialPaths(Paths):
    def lengths(self) -> Array:
        return _log_gap(self.p.rate, self.q.rate)

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(rate=self.p.rate[pairs] ** (1 - t) * self.q.rate[pairs] ** t)


class WeibullPaths(Paths):
    """An exponential's, but in the scale, whose power overflows on ordinary members."""

    def lengths(self) -> Array:
        return self.p.shape * _log_gap(self.p.scale, self.q.scale)

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(scale=self.p.scale[pairs] ** (1 - t) * self.q.scale[pairs] ** t)


class NormalMeanPaths(Paths):
    def lengths(self) -> Array:
        return np.abs(self.q.mean - self.p.mean) / np.sqrt(self.p.variance)

    def at(self, pairs: Array, t: Array) -> Any:
        return self.p._with(mean=_between([self.p.mean, self.q.mean], pairs, t))


class NegativeBinomialPaths(Paths):
    def lengths(self) -> Array:
        a, b = self.p.probability, self.q.probability
        gap = over(np.abs(b - a), np.sqrt(1 - a) + np.sqrt(1 - b)) / np.sqrt(a) / np.sqrt(b)
        return 2 * np.sqrt(self.p.n) * np.arcsinh(gap)

    def at(self, pairs: Array, t: Array) -> Any:
        ends = [np.arcsinh(np.sqrt((1 - m.probability) / m.probability)) for m in (self.p, self.q)]
        return self.p._with(probability=np.cosh(_between(ends, pairs, t)) ** -2)


class SpherePaths(Paths):
    """The roots of probabilities lie on a sphere."""

    def masses(self, members: Any) -> Array:
        return members.probabilities

    def member(self, masses: Array) -> Any:
        return self.p._with(probabilities=masses)

    @cached_property
    def gaps(self) -> Array:
        return root_gap(self.masses(self.p), self.masses(self.q))

    @cached_property
    def angles(self) -> Array:
        return 2 * np.arcsin(np.linalg.norm(self.gaps, axis=-1, keepdims=True) / 2)

    def lengths(self) -> Array:
        return 2 * np.sqrt(self.p.n) * self.angles[:, 0]

    def at(self, pairs: Array, t: Array) -> Any:
        turns, ends = self.angles[pairs] / np.pi, [(1 - t[:, None], self.p), (t[:, None], self.q)]
        a, b = (s * np.sinc(s * turns) * np.sqrt(self.masses(m)[pairs]) for s, m in ends)
        return self.member((a + b) ** 2 / np.sum((a + b) ** 2, axis=-1, keepdims=True))

    def velocities(self) -> Array:
        rises = self.gaps / np.sqrt(self.masses(self.p))
        return 2 * (rises[:, 1:] - rises[:, :1]) / np.sinc(self.angles / np.pi)


class BinomialPaths(SpherePaths):
    def masses(self, members: Any) -> Array:
        return stacked(1 - members.probability, members.probability)

    def member(self, masses: Array) -> Any:
        return self.p._with(probability=masses[:, 1])

    @cached_property
    def gaps(self) -> Array:
        step = np.outer(self.q.probability - self.p.probability, [-1, 1])
        return over(step, np.sqrt(self.masses(self.p)) + np.sqrt(self.masses(self.q)))


def _sinh_share(t: Array, x: Array) -> Array:
    """sinh(t x)/sinh(x)"""
    return np.where(x > 0, np.exp((t - 1) * x) * np.expm1(-2 * t * x) / np.expm1(-2 * x), t)


class _HalfSpace(Paths):
    """Hyperbolic space, with ds² = (|step|² + d height²)/height²."""

    steps: Array
    heights: tuple[Array, Array]
    rises: Array

    @cached_property
    def spans(self) -> Array:
        chords = np.hypot.reduce(joined(self.steps, self.rises[:, None]), axis=-1)
        return 2 * np.arcsinh(chords / 2 / np.sqrt(self.heights[0]) / np.sqrt(self.heights[1]))

    def _moved(self, pairs: Array, t: Array) -> tuple[Array, Array]:
        """The share of the step that has been taken, and the height."""
        ends = zip([1 - t, t], self.heights, strict=True)
        a, b = (_sinh_share(s, self.spans[pairs]) / height[pairs] for s, height in ends)
        return b / (a + b), 1 / (a + b)

    def _rates(self) -> tuple[Array, Array]:
        """At the start: that of the share of the step, and that of the height's logarithm."""
        pull = over(self.spans, np.sinh(self.spans), 1) / self.heights[1]
        return pull * self.heights[0], pull * self.rises + self.spans * np.tanh(self.spans / 2)


class IsotropicPaths(_HalfSpace):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.radius = np.sqrt(2 * p.mean.shape[-1])
        self.steps, self.rises = (q.mean - p.mean) / self.radius, root_gap(p.variance, q.variance)
        self.heights = np.sqrt(p.variance), np.sqrt(q.variance)

    def lengths(self) -> Array:
        return self.radius * self.spans

    def at(self, pairs: Array, t: Array) -> Any:
        share, height = self._moved(pairs, t)
        mean = _between([self.p.mean, self.q.mean], pairs, share[:, None])
        return self.p._with(mean=mean, variance=height**2)

    def velocities(self) -> Array:
        share, climb = (rate[:, None] for rate in self._rates())
        first = share * (self.q.mean - self.p.mean) - 2 * climb * self.p.mean
        return joined(first, climb) / self.p.variance[:, None]


class InverseGaussianPaths(_HalfSpace):
    """It has the geometry of a normal of mean 2/√mean and variance 1/shape."""

    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.places, self.heights = [p.mean**-0.5, q.mean**-0.5], (p.shape**-0.5, q.shape**-0.5)
        self.steps = (np.sqrt(2) * root_gap(q.mean, p.mean) * np.prod(self.places, 0))[:, None]
        self.rises = root_gap(q.shape, p.shape) * np.prod(self.heights, 0)

    def lengths(self) -> Array:
        return np.sqrt(2) * self.spans

    def at(self, pairs: Array, t: Array) -> Any:
        share, height = self._moved(pairs, t)
        return self.p._with(mean=_between(self.places, pairs, share) ** -2, shape=height**-2)

    def velocities(self) -> Array:
        share, climb = self._rates()
        growth = np.sqrt(8) * share * self.steps[:, 0] / self.places[0]
        return coordinates(self.p) * stacked(growth - 2 * climb, -2 * climb)


class CauchyPaths(_HalfSpace):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.steps, self.rises = (q.location - p.location)[:, None], q.scale - p.scale
        self.heights = p.scale, q.scale

    def lengths(self) -> Array:
        return self.spans / np.sqrt(2)

    def at(self, pairs: Array, t: Array) -> Any:
        share, height = self._moved(pairs, t)
        location = _between([self.p.location, self.q.location], pairs, share)
        return self.p._with(location=location, scale=height)

    def velocities(self) -> Array:
        share, climb = self._rates()
        return stacked(share * self.steps[:, 0], climb * self.p.scale)
