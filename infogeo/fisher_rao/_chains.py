"""Shortest paths on any Bregman manifold, as the limit of chains of points.

The least energy of N links, times N, is the squared distance plus a series in 1/N². So links are
halved, each chain is relaxed, and the series is extrapolated until two estimates agree.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.integrate import tanhsinh
from scipy.interpolate import BSpline

from infogeo._arithmetic import dot
from infogeo._checks import Array
from infogeo.fisher_rao._charts import coordinates
from infogeo.fisher_rao._paths import Paths, over
from infogeo.fisher_rao._relaxation import NO_GEODESIC, refined, spline_through

_MOST_LINKS = 2048
_CURVE_LINKS = 256


class ChainPaths(Paths):
    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        self.potential = p.family.manifold.primal
        self.ends = np.stack([coordinates(p), coordinates(q)], axis=1)
        if not np.isfinite(self.ends).all():
            raise ValueError("A member is on the edge of its family, where θ is infinite.")
        #: By their number of links: all the pairs' chains, and which of them have been relaxed.
        self._chains: dict[int, tuple[Array, Array]] = {}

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
                raise ValueError(NO_GEODESIC)  # θ has lost the member
        if self.potential.dim == 1:
            found = tanhsinh(self._speeds, 0, 1, args=(pairs,))
            if not (found.error <= 1e-6 * found.integral).all():
                raise ValueError(NO_GEODESIC)
            lengths[pairs] = found.integral
            return lengths
        theta, table = self.ends[pairs], [lengths[pairs] ** 2]
        while len(pairs):
            if (links := 2 * (theta.shape[1] - 1)) > _MOST_LINKS:
                raise ValueError(NO_GEODESIC)
            theta, square = refined(self.potential, theta, table[0])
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

    def _finer(self, theta: Array) -> Array:
        links, squares = 2 * (theta.shape[1] - 1), self._lengths**2
        if links not in self._chains:
            return refined(self.potential, theta, squares)[0]
        finer, known = self._chains[links]
        if not known.all():
            finer[~known] = refined(self.potential, theta[~known], squares[~known])[0]
        return finer

    @cached_property
    def _spline(self) -> Any:
        """Of θ. It is accepted once its speed at both ends is the length."""
        lengths, theta = self._lengths, self.ends
        while theta.shape[1] <= _MOST_LINKS:
            coarse, theta = theta, self._finer(theta)
            if coarse.shape[1] > _CURVE_LINKS // 4:
                spline = spline_through(coarse, theta)
                v = spline([0, 1], 1)
                speeds = np.sqrt(dot(v, self.potential.hessian_times(self.ends, v)))
                if (np.abs(speeds.T - lengths) <= 1e-6 * lengths + 1e-10).all():
                    return spline
        raise ValueError(NO_GEODESIC)

    def at(self, pairs: Array, t: Array) -> Any:
        basis = BSpline.design_matrix(t, self._spline.t, 5)
        own = self._spline.c[basis.indices.reshape(-1, 6), pairs[:, None]]
        return self.p._from_natural(np.einsum("nb,nbi->ni", basis.data.reshape(-1, 6), own))

    def velocities(self) -> Array:
        v = self._spline(0, 1)
        speeds = np.sqrt(dot(v, self.potential.hessian_times(self.ends[:, 0], v)))
        return v * over(self._lengths, speeds)[:, None]
