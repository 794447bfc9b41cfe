"""The negative entropy of a mixture as a potential: over nodes, or in closed form."""

from typing import Any

import numpy as np

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.families import _nodes
from infogeo.families._batch import by_rows
from infogeo.families.cauchy import Cauchy
from infogeo.families.domains import total
from infogeo.families.exponential import joined
from infogeo.log_sum_exp import logsumexp
from infogeo.manifolds.numerical import Given
from infogeo.manifolds.potential import EPS, dot, minus, throughout, times


def all_weights(theta: Array) -> Array:
    left = 1 - total(theta)[..., None]
    return joined(left * (np.abs(left) > 2 * EPS), theta)


class NegativeEntropy(Given):
    """A potential of all the weights but the first, with its derivatives."""

    requirement = "be weights that are non-negative and sum to at most 1"

    def __init__(self, dim: int, *functions: Any) -> None:
        def domain(theta: Array) -> Array:
            return throughout(all_weights(theta) >= 0)

        try:
            super().__init__(*functions, domain, dim, np.full(dim, 1 / (dim + 1)))  # type: ignore[call-arg]
        except ValueError:
            raise ValueError("A component is a mixture of the others, or too near one.") from None


class Sums:
    """The integrals of a mixture family, as sums over nodes. Weights come in rows."""

    def __init__(self, nodes: _nodes.Nodes) -> None:
        self.nodes, self.masses = nodes, np.exp(nodes.log_masses)

    def by_rows(self, function: Any, *weights: Array) -> Array:
        return by_rows(function, self.masses.size, *weights)

    def log_mixture(self, weights: Array) -> Array:
        return logsumexp(self.nodes.log_masses, -2, weights=weights[..., None])

    def value(self, theta: Array) -> Array:
        def work(weights: Array) -> Array:
            logs = self.log_mixture(weights)
            return dot(np.exp(logs), logs - self.nodes.log_weights)

        return self.by_rows(work, all_weights(theta))

    def gradient(self, theta: Array) -> Array:
        def work(weights: Array) -> Array:
            cross = dot(self.masses, (self.log_mixture(weights) - self.nodes.log_weights)[:, None])
            return minus(cross[:, 1:], cross[:, :1])

        return self.by_rows(work, all_weights(theta))

    def hessian(self, theta: Array) -> Array:
        def work(weights: Array) -> Array:
            roots = np.exp(self.nodes.log_masses - self.log_mixture(weights)[:, None] / 2)
            roots = np.nan_to_num(roots, nan=0, posinf=np.inf)
            gaps = roots[:, 1:] - roots[:, :1]
            return gaps @ gaps.mT

        return self.by_rows(work, all_weights(theta))

    def kl(self, first: Array, second: Array) -> Array:
        def work(first: Array, second: Array) -> Array:
            log_p, log_q = self.log_mixture(first), self.log_mixture(second)
            # Where the two are close, their gap is taken from that of the weights.
            top = np.exp(self.nodes.log_masses - self.nodes.log_masses.max(axis=0))
            excess = ((second - first) @ top) / (first @ top)
            close = np.exp(log_p) * core.batches.exp_rest(np.log1p(excess))
            far = times(np.exp(log_p), minus(log_p, log_q) - 1) + np.exp(log_q)
            far = np.where((log_q == -np.inf) & (log_p > -np.inf), np.inf, far)
            return np.where(np.abs(excess) < 0.5, close, far).sum(axis=-1)

        return self.by_rows(work, first, second)


class SummedEntropy(NegativeEntropy):
    def __init__(self, sums: Sums) -> None:
        self.sums = sums
        super().__init__(len(sums.masses) - 1, sums.value, sums.gradient, sums.hessian)

    def divergence(self, x: Array, y: Array) -> Array:
        return self.sums.kl(all_weights(x), all_weights(y))


class TwoCauchy:
    """The same integrals in closed form, for weight w on the second of two Cauchy components."""

    def __init__(self, first: Cauchy, second: Cauchy) -> None:
        self.chi = 2 * np.expm1(first._kl(second))
        self.entropies = first._entropy(), second._entropy()

    def _root(self, w: Array) -> Array:
        return np.sqrt(1 + 2 * self.chi * w * (1 - w))

    def _cross_entropies(self, w: Array) -> list[Array]:
        root = self._root(w)
        return [
            entropy + np.log((2 + self.chi) / (1 + own * self.chi + root))
            for entropy, own in zip(self.entropies, (1 - w, w), strict=True)
        ]

    def value(self, w: Array) -> Array:
        first, second = self._cross_entropies(w)
        return (-(1 - w) * first - w * second)[:, 0]

    def gradient(self, w: Array) -> Array:
        first, second = self._cross_entropies(w)
        return first - second

    def hessian(self, w: Array) -> Array:
        return (2 * self.chi / self._root(w) / (1 + self._root(w)))[..., None]
