"""The manifolds of counts of trials, on which θ can hold what a probability near 1 cannot."""

import numpy as np

from infogeo._arithmetic import throughout, times
from infogeo._checks import Array
from infogeo._variants import core
from infogeo.divergences.functions import kl_divergence
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import Potential, after_rounding
from infogeo.manifolds.simplex import Simplex


class _Scaled(Potential):
    """height * F(x/width)."""

    def __init__(self, plain: Potential, height: float, width: float, requirement: str) -> None:
        self.plain, self.height, self.width = plain, height, width
        self.dim, self.requirement = plain.dim, requirement

    def contains(self, x: Array) -> Array:
        return self.plain.contains(x / self.width)

    def onto_edge(self, x: Array, eps: float) -> Array:
        moved = self.plain.onto_edge(x / self.width, eps)
        return np.where(moved == x / self.width, x, self.width * moved)

    def value(self, x: Array) -> Array:
        return self.height * self.plain.value(x / self.width)

    def gradient(self, x: Array) -> Array:
        return self.height / self.width * self.plain.gradient(x / self.width)

    def hessian_times(self, x: Array, v: Array) -> Array:
        return self.height / self.width**2 * self.plain.hessian_times(x / self.width, v)

    def divergence(self, x: Array, y: Array) -> Array:
        return self.height * self.plain.divergence(x / self.width, y / self.width)


def trials(n: int, outcomes: int) -> BregmanManifold:
    """The simplex, for the counts in n trials."""
    one = Simplex(outcomes)
    if n == 1:
        return one
    return BregmanManifold(
        _Scaled(one.primal, n, 1, one.primal.requirement),
        _Scaled(one.conjugate, n, n, f"be non-negative and sum to at most {n}"),
    )


class NegativeBinomialConjugate(Potential):
    dim, requirement = 1, "be non-negative and finite"

    def __init__(self, n: float) -> None:
        self.n = n

    def contains(self, x: Array) -> Array:
        return throughout((x >= 0) & (x < np.inf))

    def value(self, x: Array) -> Array:
        return (times(x, self.gradient(x)) - self.n * np.log1p(x / self.n))[..., 0]

    def gradient(self, x: Array) -> Array:
        return -np.log1p(self.n / x)

    def hessian_times(self, x: Array, v: Array) -> Array:
        return times(self.n / (self.n + x) / x, v)

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        first, second = x[..., 0], y[..., 0]
        growth = (self.n + first) / (self.n + second)
        failures = kl_divergence(first, second * growth, axis=())
        return after_rounding(failures + self.n * core.batches.burg(growth, 1), self.n + first)


class NegativeBinomialCumulant(Potential):
    dim, requirement = 1, "be negative"

    def __init__(self, n: float) -> None:
        self.n = n

    def contains(self, x: Array) -> Array:
        return throughout((x < 0) & (self.gradient(x) < np.inf))

    def value(self, x: Array) -> Array:
        return self.n * np.log1p(1 / np.expm1(-x[..., 0]))

    def gradient(self, x: Array) -> Array:
        return self.n / np.expm1(-x)

    def hessian_times(self, x: Array, v: Array) -> Array:
        return self.gradient(x) / -np.expm1(x) * v

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        conjugate = NegativeBinomialConjugate(self.n)
        return conjugate.estimate_divergence(self.gradient(y), self.gradient(x))
