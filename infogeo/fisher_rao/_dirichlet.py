"""Shortest paths between Dirichlets, as polynomials in the logarithms of the concentrations.

With u = log(a) and h = a² ψ'(a), the metric is Σ h du² less the same term for the total: a surface
in Minkowski's space. Its curvature is negative (Le Brigant, Preston and Puechmorel, 2021), so the
energy of a path is convex. Newton's method finds its least, and the degree is doubled until two
energies agree. Arrays have the axes (pair, coordinate, node), and the total is the last coordinate.
"""

from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import roots_jacobi

from infogeo import _matrices
from infogeo._checks import Array
from infogeo._variants import core
from infogeo.divergences._compiled import log_ratio
from infogeo.fisher_rao._chains import ChainPaths
from infogeo.fisher_rao._paths import Paths
from infogeo.manifolds.potential import EPS

_DEGREES = 10, 20, 40, 80
_SETTLED = 1e-7  # of the energy. The next step, or the next degree, leaves about its square.
_TRACED = 1e-11  # the same for curves, which have half the digits of their energy
_FEW = 4  # coordinates, for which the whole Hessian is the quicker to solve
_NUDGES = np.exp([0, 1e-5, -1e-5]).reshape(3, 1, 1, 1)


class _Rule(NamedTuple):
    """Lobatto's nodes, from 0 to 1. The matrices multiply a row of values at them."""

    times: Array
    weights: Array
    to_series: Array
    to_rates: Array
    to_finer: Array


def _nodes(degree: int) -> Array:
    return np.concatenate([[-1], roots_jacobi(degree - 1, 1, 1)[0], [1]])


@cache
def _rule(degree: int) -> _Rule:
    nodes = _nodes(degree)
    to_series = np.linalg.inv(legendre.legvander(nodes, degree).T)
    rates = legendre.legval(nodes, legendre.legder(to_series.T, scl=2))
    finer = legendre.legval(_nodes(2 * degree), to_series.T)
    return _Rule((1 + nodes) / 2, to_series[:, 0], to_series, rates, finer)


def _solve_whole(
    right: Array, blocks: Array, shared: Array, masses: Array, shares: Array, bends: Array
) -> Array:
    """The Hessian has a block for each coordinate, and two terms of low rank for the total."""
    hessian = (shared * masses) @ shared.mT
    parts = hessian.reshape(shares.shape + shares.shape[1:])
    np.einsum("pimin->pimn", parts)[...] += blocks
    np.einsum("pinjn->pijn", parts)[...] += (bends * shares)[:, :, None] * shares[:, None]
    return _matrices.solve(_matrices.cholesky(hessian), right)


def _solve_by_blocks(
    right: Array, blocks: Array, shared: Array, masses: Array, shares: Array, bends: Array
) -> Array:
    """The same by Woodbury's identity, whose cost is linear in the number of coordinates."""
    at_nodes = (shares[..., None] * np.eye(shares.shape[-1])).reshape(*right.shape[:2], -1)
    columns = np.concatenate([shared, at_nodes, right], axis=-1)
    solved = _matrices.solve(_matrices.cholesky(blocks), columns.reshape(*shares.shape, -1))
    solved = solved.reshape(columns.shape)
    small = np.concatenate([masses, bends], axis=-1).mT * (columns[..., :-1].mT @ solved)
    taken = np.linalg.solve(np.eye(small.shape[1]) + small[..., :-1], small[..., -1:])
    return solved[..., -1:] - solved[..., :-1] @ taken


def _newton(starts: Array, logs: Array, rule: _Rule) -> tuple[Array, Array, Array, Array]:
    """A step for the inner nodes; the energy, its fall along that step, and its rounding."""
    pairs, dim, nodes = logs.shape
    a, v = starts * np.exp(logs), logs @ rule.to_rates
    whole = a.sum(axis=1, keepdims=True)
    shares = a / whole
    growth = (shares * v).sum(axis=1, keepdims=True)
    drifts = v - growth
    a, v = np.concatenate([a, whole], axis=1), np.concatenate([v, growth], axis=1)
    rest, up, down = (nudged := _NUDGES * a) * core.batches.trigamma_excess(nudged)  # h - a
    h, signs = a + rest, np.array([[1]] * dim + [[-1]])
    weights, slopes = signs * rule.weights, (a + (up - down) / 2e-5) / (2 * h)  # of log(√h)
    terms = weights * rest * v * v
    energies = terms.sum(axis=(1, 2)) + (a[:, :-1] * drifts**2).sum(axis=1) @ rule.weights

    # How each inner node changes the velocities, in the flat space: [pair, coordinate, node, at].
    eye = np.eye(nodes)[1:-1]
    own = rule.to_rates[1:-1] + eye * (slopes * v)[:, :, None]
    shared = shares[:, :, None] * (own[:, -1:] + eye * drifts[:, :, None])
    shared, own = shared.reshape(pairs, -1, nodes), own[:, :-1]
    masses, bends = (weights * h)[:, :, None], signs * a * (1 - slopes)
    gradient = np.vecdot(own, masses[:, :-1] * v[:, :-1, None]).reshape(pairs, -1)
    gradient += np.vecdot(shared, masses[:, -1] * v[:, -1:])

    # The Hessian is the flat space's, and the bending of the surface times the pull off it.
    pull = (bends * v * v).sum(axis=1) / (signs * a * rest / h).sum(axis=1)
    bends *= (rule.weights * pull)[:, None]
    blocks = (own * masses[:, :-1]) @ own.mT
    np.einsum("pinn->pin", blocks)[...] += bends[:, :-1, 1:-1]
    solve = _solve_whole if dim <= _FEW else _solve_by_blocks
    of_total = shared, masses[:, -1], shares[..., 1:-1], bends[:, -1:, 1:-1]
    steps = solve(-gradient[..., None], blocks, *of_total)[..., 0]
    rounding = 4 * EPS * np.abs(terms).sum(axis=(1, 2))
    return steps.reshape(pairs, dim, -1), energies, -np.vecdot(steps, gradient), rounding


def _relax(starts: Array, logs: Array, rule: _Rule) -> Array:
    """Move the inner nodes to the least energy, and return that; or NaN, if it is not found."""
    least, pending = np.full(len(logs), np.nan), np.arange(len(logs))
    for _ in range(12):
        steps, energies, falls, rounding = _newton(starts[pending], logs[pending], rule)
        logs[pending, :, 1:-1] += steps / np.hypot(1, np.abs(steps).max(1, keepdims=True) / 2)
        done = np.abs(falls) + rounding <= _SETTLED * energies
        least[pending[done]] = (energies - falls)[done]
        if not len(pending := pending[~done & np.isfinite(falls)]):
            break
    return least


class DirichletPaths(Paths):
    """Between extreme members a path bends too sharply for a polynomial. Chains follow those."""

    def _fit(self, tolerance: float) -> tuple[Array, Array, Array]:
        """The lengths, Legendre's series of log(a/start), and the pairs that are too sharp."""
        starts = self.p.concentration[..., None]
        gaps = log_ratio(self.q.concentration, self.p.concentration, "first")
        logs, pairs = gaps[..., None] * _rule(_DEGREES[0]).times, np.arange(len(gaps))
        squares, series = np.full(len(gaps), np.nan), np.zeros((*gaps.shape, _DEGREES[-1] + 1))
        for degree in _DEGREES:
            rule, before = _rule(degree), squares[pairs]
            squares[pairs] = found = _relax(starts[pairs], logs, rule)
            series[pairs, :, : degree + 1] = logs @ rule.to_series
            rough = ~(np.abs(found - before) <= tolerance * found)
            pairs, logs = pairs[rough], logs[rough] @ rule.to_finer
            if not len(pairs):
                break
        return np.sqrt(squares), series, pairs

    def _chains(self, pairs: Array) -> Paths:
        return ChainPaths(self.p[pairs], self.q[pairs])

    def lengths(self) -> Array:
        lengths, _, sharp = self._fit(_SETTLED)
        if len(sharp):
            lengths[sharp] = self._chains(sharp).lengths()
        return lengths

    @cached_property
    def _curves(self) -> tuple[Array, Array, Any]:
        _, series, sharp = self._fit(_TRACED)
        return series, sharp, self._chains(sharp) if len(sharp) else None

    def at(self, pairs: Array, t: Array) -> Any:
        series, sharp, chains = self._curves
        logs = _matrices.apply(series[pairs], legendre.legvander(2 * t - 1, _DEGREES[-1]))
        found = self.p.concentration[pairs] * np.exp(logs)
        if (own := np.isin(pairs, sharp)).any():
            found[own] = chains.at(sharp.searchsorted(pairs[own]), t[own]).concentration
        return self.p._with(concentration=found)

    def velocities(self) -> Array:
        series, sharp, chains = self._curves
        found = self.p.concentration * legendre.legval(-1, legendre.legder(series.T, scl=2)).T
        if len(sharp):
            found[sharp] = chains.velocities()
        return found
