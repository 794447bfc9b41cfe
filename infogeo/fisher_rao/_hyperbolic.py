"""Shortest paths of the families that are hyperbolic spaces."""

from typing import Any

import numpy as np

from infogeo._checks import Array
from infogeo.families.exponential import joined, stacked
from infogeo.fisher_rao._charts import coordinates
from infogeo.fisher_rao._paths import Paths, linear, norm, over, root_gap


def _sinh_share(t: Array, x: Array) -> Array:
    """sinh(t x)/sinh(x)"""
    return np.where(x > 0, np.exp((t - 1) * x) * np.expm1(-2 * t * x) / np.expm1(-2 * x), t)


class Arcs:
    """Geodesics of ds² = (|step|² + d height²)/height². `rises` are the heights' differences."""

    def __init__(self, steps: Array, heights: tuple[Array, Array], rises: Array) -> None:
        self.steps, self.heights, self.rises = steps, heights, rises
        chords = norm(steps, rises[:, None])
        self.spans = 2 * np.arcsinh(chords / 2 / np.sqrt(heights[0]) / np.sqrt(heights[1]))

    def at(self, pairs: Any, t: Array) -> tuple[Array, Array]:
        """The share of the step that has been taken, and the height."""
        a = _sinh_share(1 - t, self.spans[pairs]) / self.heights[0][pairs]
        b = _sinh_share(t, self.spans[pairs]) / self.heights[1][pairs]
        return b / (a + b), 1 / (a + b)

    def rates(self) -> tuple[Array, Array]:
        """At the start: that of the share of the step, and that of the height's logarithm."""
        pull = over(self.spans, np.sinh(self.spans), 1) / self.heights[1]
        return pull * self.heights[0], pull * self.rises + self.spans * np.tanh(self.spans / 2)


class IsotropicPaths(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.radius = np.sqrt(2 * p.mean.shape[-1])
        heights = np.sqrt(p.variance), np.sqrt(q.variance)
        rises = (q.variance - p.variance) / np.add(*heights)
        self.arcs = Arcs((q.mean - p.mean) / self.radius, heights, rises)

    def lengths(self) -> Array:
        return self.radius * self.arcs.spans

    def at(self, pairs: Array, t: Array) -> Any:
        share, height = self.arcs.at(pairs, t)
        mean = linear([self.p.mean, self.q.mean], pairs, share[:, None])
        return self.p._with(mean=mean, variance=height**2)

    def velocities(self) -> Array:
        share, climb = (rate[:, None] for rate in self.arcs.rates())
        first = share * (self.q.mean - self.p.mean) - 2 * climb * self.p.mean
        return joined(first, climb) / self.p.variance[:, None]


class InverseGaussianPaths(Paths):
    """It has the geometry of a normal of mean 2/√mean and variance 1/shape."""

    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.places, heights = [p.mean**-0.5, q.mean**-0.5], (p.shape**-0.5, q.shape**-0.5)
        steps = np.sqrt(2) * root_gap(q.mean, p.mean) * np.prod(self.places, 0)
        self.arcs = Arcs(steps[:, None], heights, root_gap(q.shape, p.shape) * np.prod(heights, 0))

    def lengths(self) -> Array:
        return np.sqrt(2) * self.arcs.spans

    def at(self, pairs: Array, t: Array) -> Any:
        share, height = self.arcs.at(pairs, t)
        return self.p._with(mean=linear(self.places, pairs, share) ** -2, shape=height**-2)

    def velocities(self) -> Array:
        share, climb = self.arcs.rates()
        growth = np.sqrt(8) * share * self.arcs.steps[:, 0] / self.places[0]
        return coordinates(self.p) * stacked(growth - 2 * climb, -2 * climb)


class CauchyPaths(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.arcs = Arcs((q.location - p.location)[:, None], (p.scale, q.scale), q.scale - p.scale)

    def lengths(self) -> Array:
        return self.arcs.spans / np.sqrt(2)

    def at(self, pairs: Array, t: Array) -> Any:
        share, height = self.arcs.at(pairs, t)
        location = linear([self.p.location, self.q.location], pairs, share)
        return self.p._with(location=location, scale=height)

    def velocities(self) -> Array:
        share, climb = self.arcs.rates()
        return stacked(share * self.arcs.steps[:, 0], climb * self.p.scale)
