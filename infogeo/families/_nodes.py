"""Points and weights on which some distributions may be integrated as if they were finite."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from infogeo._checks import Array
from infogeo.families.categorical import Categorical
from infogeo.families.domains import Domain, Interval
from infogeo.families.fields import Fixed, Parameter
from infogeo.log_sum_exp import logsumexp
from infogeo.manifolds.potential import kl_from_logs

_MOST_COUNTS = 10**7
_MOST_PANELS = 1 << 13
_NEGLIGIBLE = np.log(1e-20)
_SLACK = 1e-6  # in the total mass
_POWERS = 1 / (1 + np.exp(np.linspace(-8, 8, 33)))[:, None, None]
_GAUSS = np.polynomial.legendre.leggauss(16)
_USE_SAMPLES = "Pass samples= for a fixed Monte Carlo sample."


@dataclass(frozen=True, eq=False)
class Nodes:
    points: Array
    log_weights: Array
    log_masses: Array  # a row for each distribution, which sums to 1
    #: Each row, applied to the terms of a sum, should give much less than that sum. They pick out
    #: what lies at a truncated end, and what a panel of the quadrature fails to resolve.
    probes: Any = None

    def check(self, terms: Array) -> None:
        """The nodes suit the distributions, but need not suit every integral of them."""
        if self.probes is not None and terms.size:
            rows = terms.reshape(-1, terms.shape[-1])
            if (np.abs(self.probes @ rows.T).max(axis=0) > rows.sum(axis=-1)).any():
                raise ValueError(
                    "This integral lies where the components have almost no mass, so it cannot be "
                    "found on their nodes. It may be infinite."
                )


def _log_densities(members: list[Any], x: Array) -> Array:
    return np.array([member._logpdf(x) for member in members])


def _normalised(
    members: list[Any], points: Array, log_weights: Array, probes: Any, slack: float
) -> Nodes:
    logs = _log_densities(members, points) + log_weights
    totals = logsumexp(logs, -1)
    if not (np.abs(totals) < slack).all():
        raise ValueError(
            f"On the nodes found, the components have the masses {np.exp(totals)}: one is too "
            "narrow for float64, or has mass too near an edge of its support."
        )
    return Nodes(points, log_weights, logs - totals[:, None], probes)


def sampled(members: list[Any], size: int, seed: int) -> Nodes:
    """An equal number of draws from each, weighted as a sample of their even mixture."""
    rng, each = np.random.default_rng(seed), -(-size // len(members))
    points = np.concatenate([member._sample((each,), rng) for member in members]).astype(np.float64)
    log_weights = -logsumexp(_log_densities(members, points), 0) - np.log(each)
    return _normalised(members, points, log_weights, None, np.inf)


def exact(members: list[Any]) -> Nodes:
    """Every count that matters, or a quadrature rule."""
    support = members[0].support
    if members[0].event_shape or not isinstance(support, Interval):
        raise ValueError(f"Only components of one number are summed or integrated. {_USE_SAMPLES}")
    low, high = (-np.pi, np.pi) if support.periodic else (support.low, support.high)
    if support.whole and high < _MOST_COUNTS:
        return _normalised(members, np.arange(high + 1.0), np.zeros(int(high) + 1), None, _SLACK)
    rng = np.random.default_rng(0)
    marks, reaches = zip(*[_landmarks(member, low, high, rng) for member in members], strict=True)
    edges = np.unique(np.concatenate(marks))
    edges = edges[(edges >= np.min(reaches)) & (edges <= np.max(reaches))]
    truncated = np.array([edges[0] > low, edges[-1] < high])
    if support.whole:
        size = int(edges[-1] - edges[0]) + 1
        if size > _MOST_COUNTS:
            raise ValueError(f"The components spread over more than 1e7 counts. {_USE_SAMPLES}")
        probes = sparse.csr_array((1e12 * truncated, ([0, 1], [0, size - 1])), (2, size))
        return _normalised(members, edges[0] + np.arange(size), np.zeros(size), probes, _SLACK)

    starts, stops = map(np.sort, _refine(members, edges[:-1], edges[1:]))
    panels = len(starts)
    ends = sparse.csr_array((1e5 * truncated, ([0, 1], [0, panels - 1])), (2, panels))
    highest = 2e4 * np.polynomial.legendre.legvander(_GAUSS[0], 15)[:, -2:].T
    probes = sparse.vstack(
        [sparse.kron(ends, np.ones((1, 16))), sparse.kron(sparse.eye_array(panels), highest)], "csr"
    )
    points, log_weights = _rule(starts, stops)
    return _normalised(members, points.ravel(), log_weights.ravel(), probes, _SLACK)


def _landmarks(
    member: Any, low: float, high: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Some quantiles, and from them steps that double or halve; and where the mass runs out."""
    draws = np.quantile(member._sample((256,), rng), np.linspace(0, 1, 9))
    width, doubling = max(draws[6] - draws[2], member.support.whole), 2.0 ** np.arange(1000)
    marks = [draws[4] - width * doubling, draws, draws[4] + width * doubling]
    marks += [end + (draws[4] - end) / doubling for end in (low, high) if abs(end) < 1e300]
    x = np.unique(np.clip(np.concatenate(marks), low, high))
    x = np.unique(np.round(x)) if member.support.whole else x
    # Nearer than this to an edge, the nodes of a panel would round on to it.
    x = x if member.support.whole else x[(x == high) | (high - x > 2.0**-44 * abs(high))]
    if len(x) < 3:
        return x, x[[0, -1]]
    masses = member._logpdf(x) + np.log(np.gradient(x))
    matter = np.flatnonzero(np.isfinite(masses) & (masses > _NEGLIGIBLE))
    reach = x[max(matter[0] - 1, 0) : matter[-1] + 2] if len(matter) else draws
    return x, reach[[0, -1]]


def _rule(starts: Array, stops: Array) -> tuple[Array, Array]:
    half = (stops - starts)[:, None] / 2
    return starts[:, None] + half * (1 + _GAUSS[0]), np.log(half * _GAUSS[1])


def _integrals(members: list[Any], starts: Array, stops: Array) -> Array:
    """On each panel, the log-mass of each member, and of geometric means of the two likeliest."""
    points, log_weights = _rule(starts, stops)
    logs = _log_densities(members, points)
    first, second = logs[[0, -1]] if len(logs) <= 2 else np.sort(logs, axis=0)[-2:]
    means = _POWERS * first + (1 - _POWERS) * second
    return np.asarray(logsumexp(np.concatenate([logs, means]) + log_weights, -1))


def _refine(members: list[Any], starts: Array, stops: Array) -> tuple[Array, Array]:
    """Halve panels until that changes no integral."""
    while len(starts) < _MOST_PANELS:
        middles = starts / 2 + stops / 2
        whole = _integrals(members, starts, stops)
        halves = np.logaddexp(
            _integrals(members, starts, middles), _integrals(members, middles, stops)
        )
        totals = logsumexp(halves, -1)[:, None]
        rough = (np.abs(np.exp(whole - totals) - np.exp(halves - totals)) > 1e-14).any(axis=0)
        rough &= stops - starts > 2.0**-42 * np.abs(middles) + 1e-300
        if not rough.any():
            break
        starts = np.concatenate([starts, middles[rough]])
        stops = np.concatenate([np.where(rough, middles, stops), stops[rough]])
    return starts, stops


class _Logarithms(Domain):
    requirement = "be the logarithm of a probability"

    def contains(self, x: Array) -> Array:
        return x < np.inf


class OnNodes(Categorical):
    """The masses of distributions on some nodes, which may be too small for float64."""

    logs = Parameter(_Logarithms(), axes=1)
    nodes: Fixed[Nodes] = Fixed(lambda nodes, _: nodes)

    @classmethod
    def of(cls, nodes: Nodes, logs: Array) -> Self:
        return cls.family(outcomes=logs.shape[-1], nodes=nodes)._blank._from_logs(logs)

    @cached_property
    def probabilities(self) -> Array:  # type: ignore[override]
        return np.exp(self.logs)

    @property
    def _logs(self) -> Array:
        return self.logs

    def _from_logs(self, logs: Array) -> Self:
        return self._with(logs=logs)

    def _kl(self, other: Self) -> Array:
        return kl_from_logs(self.probabilities, other.probabilities, self.logs, other.logs)

    def _skew(self, other: Self, a: Any, b: Any) -> Array:
        self.nodes.check(self._between(other, a, b).probabilities)
        return super()._skew(other, a, b)
