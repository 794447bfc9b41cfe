"""The negative entropy of a mixture as a potential, from sums over nodes or in closed form."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from infogeo import _matrices
from infogeo._arithmetic import dot, minus, throughout, times
from infogeo._checks import Array, OutsideDomain
from infogeo._descent import Local, descend
from infogeo._matrices import solve_definite
from infogeo._variants import core
from infogeo.families._batch import by_rows
from infogeo.families._nodes import Nodes
from infogeo.families.cauchy import Cauchy
from infogeo.families.domains import with_first
from infogeo.families.exponential import joined, stacked
from infogeo.log_sum_exp import logsumexp, softmax
from infogeo.manifolds.potential import Potential


class NegativeEntropy(Potential):
    """Of all the weights but the first. What a subclass supplies takes them all."""

    requirement = "be weights that are non-negative and sum to at most 1"

    @abstractmethod
    def mean_logs(self, weights: Array) -> Array:
        """The mean log-density of the mixture, under each component."""

    @abstractmethod
    def metric(self, weights: Array) -> Array: ...

    @abstractmethod
    def kl(self, first: Array, second: Array) -> Array: ...

    def check_convex(self) -> None:
        even = self.metric(np.full(self.dim + 1, 1 / (self.dim + 1)))
        own = _matrices.diagonal(_matrices.cholesky(even)) ** 2
        if not (own > np.maximum(1e-10 * np.diagonal(even), 1e-20)).all():
            raise ValueError("A component is a mixture of the others, or too near one.")

    def slopes(self, weights: Array) -> Array:
        logs = self.mean_logs(weights)
        return minus(logs[..., 1:], logs[..., :1])

    def contains(self, x: Array) -> Array:
        return throughout(with_first(x) >= 0)

    def value(self, x: Array) -> Array:
        return dot(with_first(x), self.mean_logs(with_first(x)))

    def gradient(self, x: Array) -> Array:
        return self.slopes(with_first(x))

    def hessian(self, x: Array) -> Array:
        return self.metric(with_first(x))

    def hessian_times(self, x: Array, v: Array) -> Array:
        return dot(self.hessian(x), v[..., None, :])


class Summed(NegativeEntropy):
    def __init__(self, nodes: Nodes) -> None:
        self.nodes, self.masses, self.dim = (
            nodes,
            np.exp(nodes.log_masses),
            len(nodes.log_masses) - 1,
        )
        self.top = nodes.log_masses.max(axis=0)
        self.relative = np.exp(minus(nodes.log_masses, self.top))

    def by_rows(self, function: Callable[..., Array], *weights: Array) -> Array:
        return by_rows(function, self.masses.size, *weights)

    def log_mixture(self, weights: Array) -> Array:
        relative = weights @ self.relative
        if relative.min(initial=1) > 1e-290:
            return np.log(relative) + self.top
        return logsumexp(self.nodes.log_masses, -2, weights=weights[..., None])

    def mean_logs(self, weights: Array) -> Array:
        def work(weights: Array) -> Array:
            return dot(self.masses, (self.log_mixture(weights) - self.nodes.log_weights)[:, None])

        return self.by_rows(work, weights)

    def metric(self, weights: Array) -> Array:
        def work(weights: Array) -> Array:
            roots = np.exp(self.nodes.log_masses - self.log_mixture(weights)[:, None] / 2)
            roots = np.nan_to_num(roots, nan=0, posinf=np.inf)
            self.nodes.check(roots[weights == 0] ** 2)
            gaps = roots[:, 1:] - roots[:, :1]
            return gaps @ gaps.mT

        return self.by_rows(work, weights)

    def kl(self, first: Array, second: Array) -> Array:
        def work(first: Array, second: Array) -> Array:
            log_p, log_q = self.log_mixture(first), self.log_mixture(second)
            # Where the two are close, their gap is taken from that of the weights.
            excess = ((second - first) @ self.relative) / (first @ self.relative)
            close = np.exp(log_p) * core.batches.exp_rest(np.log1p(excess))
            far = times(np.exp(log_p), minus(log_p, log_q) - 1) + np.exp(log_q)
            far = np.where((log_q == -np.inf) & (log_p > -np.inf), np.inf, far)
            terms = np.where(np.abs(excess) < 0.5, close, far)
            self.nodes.check(terms[~throughout(second > 0)])  # otherwise the ratio is bounded
            return terms.sum(axis=-1)

        return self.by_rows(work, first, second)

    def divergence(self, x: Array, y: Array) -> Array:
        return self.kl(with_first(x), with_first(y))


class TwoCauchy(NegativeEntropy):
    dim = 1

    def __init__(self, first: Cauchy, second: Cauchy) -> None:
        self.chi = 2 * np.expm1(first._kl(second))
        self.entropies = stacked(first._entropy(), second._entropy())

    def _root(self, weights: Array) -> Array:
        return np.sqrt(1 + 2 * self.chi * weights[..., :1] * weights[..., 1:])

    def mean_logs(self, weights: Array) -> Array:
        return (
            np.log((1 + weights * self.chi + self._root(weights)) / (2 + self.chi)) - self.entropies
        )

    def metric(self, weights: Array) -> Array:
        return (2 * self.chi / self._root(weights) / (1 + self._root(weights)))[..., None]

    def kl(self, first: Array, second: Array) -> Array:
        # The metric is symmetric in the two weights, so the one with more digits may stand for θ.
        flip = second[..., :1] < second[..., 1:]
        return self.divergence(*[np.where(flip, w[..., :1], w[..., 1:]) for w in (first, second)])


class _Matching:
    """Minimise F - η·θ in the logarithms of the weights, so that none can reach 0."""

    def __init__(self, primal: NegativeEntropy, eta: Array) -> None:
        self.primal, self.pull = primal, joined(np.zeros(1), eta)

    def value(self, u: Array) -> tuple[Array, Array]:
        weights = softmax(u, -1)
        logs = self.primal.mean_logs(np.fmax(weights, 1e-300))
        value = np.where(throughout(weights > 1e-300), dot(weights, logs - self.pull), np.inf)
        return value, dot(weights, np.abs(logs) + np.abs(self.pull))

    def expand(self, u: Array) -> Local:
        weights = softmax(u, -1)
        logs = self.primal.mean_logs(weights)
        slopes, sizes = logs - self.pull, np.abs(logs) + np.abs(self.pull)
        gradient = weights * (slopes - dot(weights, slopes)[..., None])
        outer, eye = weights[..., None] * weights[..., None, :], np.eye(u.shape[-1])
        moves = (weights[..., None] * eye - outer)[..., 1:]
        curvature = (
            moves @ self.primal.metric(weights) @ moves.mT
            + outer
            + np.abs(gradient)[..., None] * eye
        )
        return Local(gradient, weights * (sizes + dot(weights, sizes)[..., None]), [curvature])


class Conjugate(Potential):
    requirement = "be the gradient of the negative entropy at some positive weights"

    def __init__(self, primal: NegativeEntropy) -> None:
        self.primal, self.dim = primal, primal.dim

    def weights(self, eta: Array) -> Array:
        """NaN where there are none."""
        best = descend(_Matching(self.primal, eta), np.zeros((*eta.shape[:-1], self.dim + 1)))
        return np.where(best.found[..., None], softmax(best.u, -1), np.nan)

    def surely_contains(self, x: Array) -> Array:
        return np.isfinite(self.weights(x)[..., 0])

    def _invert(self, x: Array) -> Array:
        weights = self.weights(x)
        if np.isnan(weights).any():
            raise OutsideDomain
        return weights

    def gradient(self, x: Array) -> Array:
        return self._invert(x)[..., 1:]

    def value(self, x: Array) -> Array:
        return -self.primal.mean_logs(self._invert(x))[..., 0]

    def hessian_times(self, x: Array, v: Array) -> Array:
        return solve_definite(self.primal.metric(self._invert(x)), v)

    def divergence(self, x: Array, y: Array) -> Array:
        return self.primal.kl(self._invert(y), self._invert(x))
