"""Points and weights on which some distributions may be integrated as if they were finite."""

from typing import Any, NamedTuple

import numpy as np

from infogeo._checks import Array
from infogeo.families.domains import Interval
from infogeo.log_sum_exp import logsumexp

_MOST_COUNTS = 10**7
_MOST_PANELS = 1 << 13
_NEGLIGIBLE = np.log(1e-20)
_GAUSS = np.polynomial.legendre.leggauss(16)
_USE_SAMPLES = "Pass samples= for a fixed Monte Carlo sample."


class Nodes(NamedTuple):
    points: Array
    log_weights: Array
    log_masses: Array  # a row for each distribution, which sums to 1


def _log_densities(members: list[Any], x: Array) -> Array:
    return np.array([member._logpdf(x) for member in members])


def _normalised(members: list[Any], points: Array, log_weights: Array, exact: bool) -> Nodes:
    logs = _log_densities(members, points) + log_weights
    totals = logsumexp(logs, -1)
    if not (np.abs(totals) < (1e-6 if exact else np.inf)).all():
        raise ValueError(
            f"On the nodes found, the components have the masses {np.exp(totals)}: one is too "
            "narrow for float64, or has mass too near an edge of its support."
        )
    possible = logs.max(axis=0) > -np.inf
    return Nodes(points[possible], log_weights[possible], logs[:, possible] - totals[:, None])


def sampled(members: list[Any], size: int, seed: int) -> Nodes:
    """An equal number of draws from each, weighted as a sample of their even mixture."""
    rng, each = np.random.default_rng(seed), -(-size // len(members))
    points = np.concatenate([member._sample((each,), rng) for member in members]).astype(np.float64)
    return _normalised(
        members, points, -logsumexp(_log_densities(members, points), 0) - np.log(each), False
    )


def exact(members: list[Any]) -> Nodes:
    """Every count that matters, or a quadrature rule."""
    supports = [member.support for member in members]
    if members[0].event_shape or not all(isinstance(each, Interval) for each in supports):
        raise ValueError(f"Only components of one number are summed or integrated. {_USE_SAMPLES}")
    low, high = (-np.pi, np.pi) if supports[0].periodic else (supports[0].low, supports[0].high)
    rng = np.random.default_rng(0)
    edges = np.unique(np.concatenate([_landmarks(member, low, high, rng) for member in members]))
    if supports[0].whole:
        first, last = (
            (low, high) if high < _MOST_COUNTS else (np.floor(edges[0]), np.ceil(edges[-1]))
        )
        if last - first > _MOST_COUNTS:
            raise ValueError(f"The components spread over more than 1e7 counts. {_USE_SAMPLES}")
        points = np.arange(first, last + 1.0)
        return _normalised(members, points, np.zeros(len(points)), True)
    points, log_weights = _rule(*_refine(members, edges[:-1], edges[1:]))
    return _normalised(members, points.ravel(), log_weights.ravel(), True)


def _landmarks(member: Any, low: float, high: float, rng: np.random.Generator) -> Array:
    """Some quantiles, and from them steps that double or halve, until the mass runs out."""
    draws = np.quantile(member._sample((256,), rng), np.linspace(0, 1, 9))
    width, doubling = max(draws[6] - draws[2], member.support.whole), 2.0 ** np.arange(1000)
    marks = [draws[4] - width * doubling, draws, draws[4] + width * doubling]
    marks += [end + (draws[4] - end) / doubling for end in (low, high) if abs(end) < 1e300]
    x = np.unique(np.clip(np.concatenate(marks), low, high))
    x = np.unique(np.round(x)) if member.support.whole else x
    # Nearer than this to an edge, the nodes of a panel would round on to it.
    x = x if member.support.whole else x[(x == high) | (high - x > 2.0**-44 * abs(high))]
    if len(x) < 3:
        return x
    masses = member._logpdf(x) + np.log(np.gradient(x))
    matter = np.flatnonzero(np.isfinite(masses) & (masses > _NEGLIGIBLE))
    return x[max(matter[0] - 1, 0) : matter[-1] + 2] if len(matter) else draws


def _rule(starts: Array, stops: Array) -> tuple[Array, Array]:
    half = (stops - starts)[:, None] / 2
    return starts[:, None] + half * (1 + _GAUSS[0]), np.log(half * _GAUSS[1])


def _integrals(members: list[Any], starts: Array, stops: Array) -> Array:
    """On each panel, the log-mass of each member, and of the overlap of the two likeliest."""
    points, log_weights = _rule(starts, stops)
    logs = _log_densities(members, points)
    overlap = np.sort(logs, axis=0)[-2:].mean(axis=0, keepdims=True)
    return np.asarray(logsumexp(np.concatenate([logs, overlap]) + log_weights, -1))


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
