"""Shortest paths on any Bregman manifold, as the limit of chains of points.

A chain's energy is the sum of its links' Δθ·Δη. The least energy of N links, times N, is the
squared distance plus a series in 1/N². So links are halved, each chain is relaxed by Newton's
method, and the series is extrapolated until two estimates agree.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.integrate import tanhsinh
from scipy.interpolate import BSpline, make_interp_spline
from scipy.linalg import solve_banded

from infogeo._arithmetic import dot
from infogeo._cached import cached_property
from infogeo._checks import Array
from infogeo.fisher_rao._charts import coordinates
from infogeo.fisher_rao._paths import Paths, over
from infogeo.manifolds.potential import EPS

_MOST_LINKS = 2048
_CURVE_LINKS = 256
_FAILED = (
    "No geodesic was found to six digits. The members may be too far apart or too narrow for "
    "float64, or the shortest path may run along the edge of the family."
)


def _solve_chains(diagonal: Array, beside: Array, right: Array) -> Array:
    """The block-tridiagonal systems of all the chains, as one band."""
    chains, points, d = right.shape
    units = np.abs(np.einsum("...ii->...i", diagonal)) ** -0.5
    diagonal = diagonal * units[..., None] * units[..., None, :]
    beside = beside * units[:, :-1, :, None] * units[:, 1:, None, :]
    band, (i, j) = np.zeros((chains, points, d, 4 * d - 1)), np.indices((d, d))
    band[:, :, j, 2 * d - 1 + i - j] = diagonal
    band[:, 1:, j, d - 1 + i - j] = beside
    band[:, :-1, j, 3 * d - 1 + i - j] = beside.mT
    if not (np.isfinite(band).all() and np.isfinite(right).all()):
        raise ValueError(_FAILED)
    widths, band = (2 * d - 1,) * 2, band.reshape(-1, 4 * d - 1).T
    found = solve_banded(widths, band, (right * units).ravel(), check_finite=False)
    return units * found.reshape(right.shape)


def _energies(theta: Array, eta: Array) -> Array:
    return np.einsum("cpi,cpi->c", np.diff(theta, axis=1), np.diff(eta, axis=1))


class ChainPaths(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.potential = p.family.manifold.primal
        self.ends = np.stack([coordinates(p), coordinates(q)], axis=1)
        if not np.isfinite(self.ends).all():
            raise ValueError("A member is on the edge of its family, where θ is infinite.")
        #: By their number of links: all the pairs' chains, and which of them have been relaxed.
        self._chains: dict[int, tuple[Array, Array]] = {}

    def _newton(self, theta: Array, eta: Array) -> tuple[Array, Array]:
        """A step downhill for the inner points, and the rate at which it lowers the energy."""
        metrics, bends = self.potential.hessian(theta), -np.diff(theta, 2, axis=1)
        inner, links = metrics[:, 1:-1], metrics[:, :-1] + metrics[:, 1:]
        slopes = np.einsum("...ij,...j->...i", inner, bends) - np.diff(eta, 2, axis=1)
        # Far from the end, the plain Hessian in θ is indefinite. The covariant one is far better.
        bends -= np.linalg.solve(inner, slopes[..., None])[..., 0] / 2
        sizes = np.sqrt(np.abs(np.einsum("...i,...ij,...j", bends, inner, bends)))
        nudges = np.minimum(1e-6 / sizes, 1e-3)[..., None]
        change = inner - self.potential.hessian(theta[:, 1:-1] - nudges * bends)
        steps = _solve_chains(4 * inner + change / nudges[..., None], -links[:, 1:-1], slopes)
        if (uphill := np.einsum("cpi,cpi->c", steps, slopes) < 0).any():
            own = links[uphill]  # this matrix is always positive definite
            steps[uphill] = _solve_chains(own[:, :-1] + own[:, 1:], -own[:, 1:-1], slopes[uphill])
        return np.pad(-steps, [(0, 0), (1, 1), (0, 0)]), np.einsum("cpi,cpi->c", steps, slopes)

    def _relax(self, theta: Array) -> Array:
        """Move the inner points to the least energy, and return that."""
        eta = np.array(self.potential.gradient(theta))
        energies, pending = _energies(theta, eta), np.arange(len(theta))
        error = 8 * EPS + self.potential._gradient_error
        noise = error * np.einsum("cpi,cpi->c", np.abs(np.diff(theta, axis=1)), np.abs(eta[:, 1:]))
        is_coarse = theta.shape[1] <= 33  # and so only a start for finer chains
        for _ in range(20 if is_coarse else 300):
            steps, falls = self._newton(theta[pending], eta[pending])
            is_last = falls <= 1e-7 * energies[pending] + noise[pending]
            own = pending
            for _ in range(60):
                trial = theta[own] + steps
                inside = self.potential.contains(trial).all(axis=1)
                trial[~inside] = theta[own[~inside]]
                image = self.potential.gradient(trial)
                after = _energies(trial, image)
                good = inside & (after <= energies[own] - falls / 10 + noise[own])
                kept = own[good]
                theta[kept], eta[kept], energies[kept] = trial[good], image[good], after[good]
                own, steps, falls = own[~good], steps[~good] / 2, falls[~good] / 2
                if not len(own):
                    break
            if not len(pending := pending[~is_last]):
                return energies
        if not is_coarse:
            raise ValueError(_FAILED)
        energies[pending] = np.nan
        return energies

    def _refined(self, theta: Array) -> tuple[Array, Array]:
        """Chains of twice as many links, and their estimates of the squared distance."""
        finer = np.repeat(theta, 2, axis=1)[:, :-1].copy()
        # A link is cut nearer to the end where it is faster: exactly halved, if that goes as 1/θ.
        links = np.diff(theta, axis=1)
        a, b = (
            self.potential._curvature(ends, links) ** 0.25 for ends in (theta[:, :-1], theta[:, 1:])
        )
        finer[:, 1::2] += (
            np.clip(np.nan_to_num(b / (a + b), nan=0.5), 1e-6, 1 - 1e-6)[..., None] * links
        )
        return finer, self._relax(finer) * (finer.shape[1] - 1)

    def _keep(self, pairs: Array, theta: Array) -> None:
        """What the search for the lengths has found is a start for that for the curves."""
        chains, known = np.empty((len(self.ends), *theta.shape[1:])), np.zeros(len(self.ends), bool)
        chains[pairs], known[pairs] = theta, True
        self._chains[theta.shape[1] - 1] = chains, known

    def _speeds(self, t: Array, pairs: Array) -> Array:
        ends = self.ends[pairs.astype(int)]
        start, step = ends[..., 0, :], ends[..., 1, :] - ends[..., 0, :]
        return np.sqrt(dot(step, self.potential.hessian_times(start + t[..., None] * step, step)))

    @cached_property
    def _lengths(self) -> Array:
        # For the closest pairs Jeffreys' divergence is the square, and has more digits.
        lengths, pairs = np.sqrt(self.p._kl(self.q) + self.q._kl(self.p)), np.arange(len(self.ends))
        halfway = self._speeds(np.array(0.5), pairs)
        agrees = (np.abs(halfway - lengths) <= 1e-10 * lengths) | (halfway == 0)
        pairs = pairs[~(agrees & (lengths < 1e-4))]
        if not len(pairs):
            return lengths
        for end, members in enumerate([self.p[pairs], self.q[pairs]]):
            if not (members._kl(members._from_natural(self.ends[pairs, end])) < 1e-14).all():
                raise ValueError(_FAILED)  # θ has lost the member
        if self.potential.dim == 1:
            found = tanhsinh(self._speeds, 0, 1, args=(pairs,))
            if not (found.error <= 1e-6 * found.integral).all():
                raise ValueError(_FAILED)
            lengths[pairs] = found.integral
            return lengths
        theta, table = self.ends[pairs], [lengths[pairs] ** 2]
        while len(pairs):
            if (links := 2 * (theta.shape[1] - 1)) > _MOST_LINKS:
                raise ValueError(_FAILED)
            theta, square = self._refined(theta)
            self._keep(pairs, theta)
            before, table = table, [square]
            for order, coarser in enumerate(before[:3], 1):
                table.append(table[-1] + (table[-1] - coarser) / (4**order - 1))
            tolerance = 1e-8 if links < _CURVE_LINKS else 1e-6
            done = (np.abs(table[-1] - before[-1]) <= tolerance * square) & (links > 2)
            lengths[pairs[done]] = np.sqrt(table[-1][done])
            pairs, theta, table = pairs[~done], theta[~done], [each[~done] for each in table]
        return lengths

    def lengths(self) -> Array:
        return self._lengths

    def _extrapolated(self) -> Iterator[Array]:
        theta = self.ends
        while theta.shape[1] <= _MOST_LINKS:
            coarser = theta
            if (links := 2 * (coarser.shape[1] - 1)) not in self._chains:
                theta = self._refined(coarser)[0]
            else:
                theta, known = self._chains[links]
                if not known.all():
                    theta[~known] = self._refined(coarser[~known])[0]
            yield theta[:, ::2] + (theta[:, ::2] - coarser) / 3

    @cached_property
    def _spline(self) -> Any:
        """Of θ. It is accepted once its speed at both ends is the length."""
        lengths = self._lengths
        for theta in self._extrapolated():
            if theta.shape[1] > _CURVE_LINKS // 4:
                times = np.linspace(0, 1, theta.shape[1])
                spline = make_interp_spline(times, theta, 5, axis=1)
                v = spline([0, 1], 1)
                speeds = np.sqrt(dot(v, self.potential.hessian_times(self.ends, v)))
                if (np.abs(speeds.T - lengths) <= 1e-6 * lengths + 1e-10).all():
                    return spline
        raise ValueError(_FAILED)

    def at(self, pairs: Array, t: Array) -> Any:
        basis = BSpline.design_matrix(t, self._spline.t, 5)
        own = self._spline.c[basis.indices.reshape(-1, 6), pairs[:, None]]
        return self.p._from_natural(np.einsum("nb,nbi->ni", basis.data.reshape(-1, 6), own))

    def velocities(self) -> Array:
        v = self._spline(0, 1)
        speeds = np.sqrt(dot(v, self.potential.hessian_times(self.ends[:, 0], v)))
        return v * over(self._lengths, speeds)[:, None]
