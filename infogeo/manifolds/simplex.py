"""Distributions on finitely many outcomes."""

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import dot, minus, throughout, times
from infogeo._checks import Array, Result, count, non_negative, refuse_unless
from infogeo.divergences._compiled import log_ratio
from infogeo.divergences._totals import check_probabilities
from infogeo.divergences.functions import kl_divergence
from infogeo.log_sum_exp import log_softmax, logit_plus, logsumexp_plus, softmax, softmax_plus
from infogeo.manifolds._arguments import compute
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import EPS, TINY, Potential, after_rounding, kl_from_logs


def _with_reference(first: ArrayLike, others: Array) -> Array:
    joined = np.empty((*others.shape[:-1], others.shape[-1] + 1))
    joined[..., 0], joined[..., 1:] = first, others
    return joined


def _probabilities(theta: Array) -> Array:
    return np.asarray(softmax(_with_reference(0, theta), -1))


def _log_probabilities(theta: Array) -> Array:
    return np.asarray(log_softmax(_with_reference(0, theta), -1))


def scores(p: Array, v: Array) -> Array:
    """How fast each log-probability changes along v."""
    # Measured from the likeliest outcome, v loses nothing when that has nearly all the mass.
    p, moves = np.broadcast_arrays(p, _with_reference(0, v))
    moves = moves - np.take_along_axis(moves, p.argmax(axis=-1, keepdims=True), axis=-1)
    return np.asarray(moves - dot(p, moves)[..., None])


def _minor_mass(p: Array) -> Array:
    """About the mass beside the likeliest outcome, whose own rounding hardly moves a divergence."""
    return np.asarray(2 * np.vecdot(p, 1 - p))


class LogSumExpPlus(Potential):
    requirement = "be finite, or -inf for an impossible outcome"

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def contains(self, x: Array) -> Array:
        return throughout(x < np.inf)

    def value(self, x: Array) -> Array:
        return np.asarray(logsumexp_plus(x, -1))

    def gradient(self, x: Array) -> Array:
        return np.asarray(softmax_plus(x))

    def hessian_times(self, x: Array, v: Array) -> Array:
        p = _probabilities(x)
        return np.asarray(p * scores(p, v))[..., 1:]

    # Expectation coordinates cannot hold a reference of tiny probability, but logarithms can.

    def dual_geodesic(self, conjugate: Potential, x: Array, y: Array, t: Array) -> Array:
        shares = np.log(1 - t)[..., None], np.log(t)[..., None]
        logs = np.logaddexp(_log_probabilities(x) + shares[0], _log_probabilities(y) + shares[1])
        return np.asarray(logs[..., 1:] - logs[..., :1])

    def dual_transport(self, conjugate: Potential, x: Array, y: Array, v: Array) -> Array:
        ratios = np.exp(minus(_log_probabilities(x), _log_probabilities(y)))
        moved = times(ratios, scores(_probabilities(x), v))
        return np.asarray(moved[..., 1:] - moved[..., :1])

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        p, q = _probabilities(y), _probabilities(x)
        if q.min(initial=1) > TINY:
            result = kl_divergence(p, q, -1)
        else:
            result = kl_from_logs(p, q, _log_probabilities(y), _log_probabilities(x))
        # Each probability is as uncertain as its logarithm is large.
        logs = np.maximum(y, -750)
        return after_rounding(np.asarray(result), _minor_mass(p) * (1 + np.vecdot(logs, logs) / 64))


class NegativeEntropy(Potential):
    requirement = "be non-negative and sum to at most 1"

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def contains(self, x: Array) -> Array:
        return np.asarray(throughout(x >= 0) & (x @ np.ones(self.dim) <= 1 + 4 * EPS))

    def _log_reference(self, x: Array) -> Array:
        """log(1 - sum(x)), by way of the kernel in which that difference does not cancel."""
        logs = -logsumexp_plus(logit_plus(x), -1)
        return np.where(logs < np.log(EPS), -np.inf, logs)  # less is only the rounding of x

    def onto_edge(self, x: Array, eps: float) -> Array:
        totals = x.sum(axis=-1, keepdims=True)
        return np.where((totals > 1) & (totals < 1 + 4 * eps), x / totals, x)

    def value(self, x: Array) -> Array:
        log_reference = self._log_reference(x)
        return np.asarray(dot(x, np.log(x)) + times(np.exp(log_reference), log_reference))

    def gradient(self, x: Array) -> Array:
        return np.asarray(logit_plus(x))

    def hessian_times(self, x: Array, v: Array) -> Array:
        shared = times(v.sum(axis=-1), np.exp(-self._log_reference(x)))
        return np.asarray(times(v, 1 / x) + shared[..., None])

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        p, q = (_with_reference(np.exp(self._log_reference(z)), z) for z in (x, y))
        return after_rounding(np.asarray(kl_divergence(p, q, -1)), _minor_mass(p))


class Simplex(BregmanManifold):
    """Distributions on `outcomes` outcomes, of which outcome 0 is the reference.

    θ is log(p/p[0]) and η is p, both without outcome 0. The potential is LogSumExp+, and
    B(θ1 : θ2) is KL(p2‖p1). Any outcome but the reference may be impossible, with θ = -inf.

    Examples
    --------
    >>> M = ig.manifolds.Simplex(outcomes=3)
    >>> M.to_expectation(M.from_probabilities([0.25, 0, 0.75]))
    array([0.  , 0.75])
    """

    def __init__(self, outcomes: int) -> None:
        self.outcomes = count(outcomes, "outcomes", least=2)
        super().__init__(LogSumExpPlus(self.outcomes - 1), NegativeEntropy(self.outcomes - 1))

    def probabilities(self, theta: ArrayLike) -> Result:
        """The probabilities of all the outcomes, the reference first."""
        return compute(_probabilities, theta=(theta, self.primal))

    def from_probabilities(self, p: ArrayLike) -> Result:
        """θ from the probabilities of all the outcomes. That of the reference must be positive."""

        def natural(rows: Array) -> Array:
            non_negative(rows, "p")
            check_probabilities(rows.sum(axis=-1, keepdims=True), "p", -1, np.asarray(p).dtype)
            refuse_unless(rows[..., 0] > 0, rows, "p", "give outcome 0, the reference, some mass")
            return np.asarray(log_ratio(rows[..., 1:], rows[..., :1], "first"))

        return compute(natural, p=(p, (self.outcomes,)))
