"""Shortest paths between multivariate normals, by Kobayashi's lift to matrices of size 2d + 1.

The lift of the far end is free up to a skew matrix. The path is that of the shortest lift.
"""

from functools import cached_property
from typing import Any

import numpy as np

from infogeo import _matrices
from infogeo._arithmetic import dot
from infogeo._checks import Array
from infogeo.families.exponential import joined
from infogeo.fisher_rao._paths import Paths

_LONGEST = 14  # eigenvalue of a logarithm, beyond which the precision at the end would cancel


def _finite(matrices: Array) -> Array:
    """For singular values. Given an infinity, LAPACK would print complaints."""
    if not np.isfinite(matrices).all():
        raise np.linalg.LinAlgError
    return matrices


def _arrival(p: Any, frames: Array, change: Array, shift: Array) -> Any:
    """From the top rows of the lift less the identity."""
    spread = frames @ np.linalg.inv(np.eye(p.dim) + change)
    covariance = _matrices.symmetrized(spread @ frames.mT)
    return p._with(mean=p.mean + _matrices.apply(spread, shift), covariance=covariance)


def follow(p: Any, v: Array) -> Any:
    """The exponential map, along one batch axis; or None if a path is too long for this form."""
    d, frames = p.dim, np.linalg.cholesky(p.covariance)
    precision = _matrices.unpack(v[:, d:], -2)
    shift = _matrices.apply(frames.mT, v[:, :d] - _matrices.apply(precision, p.mean))
    lower = np.zeros((len(v), 2 * d + 1, 2 * d + 1))  # eigh reads only that triangle
    lower[:, :d, :d] = frames.mT @ precision @ frames
    lower[:, d, :d], lower[:, -d:, d], lower[:, -d:, -d:] = shift, -shift, -lower[:, :d, :d]
    if not np.isfinite(lower).all():
        return None
    logs, vectors = np.linalg.eigh(lower)
    if logs.max(initial=0) > _LONGEST:
        return None
    # All are used, since those near 0 need not come in mirrored pairs.
    rows = (vectors[:, :d] * np.expm1(logs)[:, None]) @ vectors[:, : d + 1].mT
    return _arrival(p, frames, rows[..., :d], rows[..., d])


class NormalPaths(Paths):
    """In the frames' coordinates the start is standard, and the end has independent entries."""

    def __init__(self, p: Any, q: Any) -> None:
        super().__init__(p, q)
        roots = np.linalg.cholesky(p.covariance)
        relative = np.linalg.solve(roots, np.linalg.cholesky(q.covariance))
        turns, self.deviations, _ = np.linalg.svd(_finite(relative))
        self.frames, self.dim = roots @ turns, p.mean.shape[-1]
        self.means = _matrices.apply(
            turns.mT, np.linalg.solve(roots, (q.mean - p.mean)[..., None])[..., 0]
        )
        self.upper = np.triu_indices(self.dim, 1)
        sizes = np.sqrt(1 + self.deviations**2 + self.means**2)
        self.units = sizes[:, self.upper[0]] * sizes[:, self.upper[1]]

    def _spectrum(self, pairs: Any, skews: Array) -> tuple[Array, Array]:
        """The d greatest eigenvalues of the lift's logarithm, and their vectors."""
        d, mean, deviation = self.dim, self.means[pairs], self.deviations[pairs, None]
        lift, corner = np.zeros((len(mean), 2 * d + 1, 2 * d + 1)), np.zeros((len(mean), d, d))
        corner[:, *self.upper] = skews * self.units[pairs]
        lift[:, :d, :d], lift[:, d, :d], lift[:, d, d] = np.eye(d), mean, 1
        lift[:, -d:, :d] = corner - corner.mT - mean[:, :, None] * mean[:, None] / 2
        lift[:, -d:, d], lift[:, -d:, -d:] = -mean, np.eye(d) * deviation
        lift[:, :, :d] /= deviation
        vectors, values, _ = np.linalg.svd(_finite(lift))
        return 2 * np.log(values[:, :d]), vectors[:, :, :d]

    def _measure(self, pairs: Array, skews: Array) -> tuple[Array, Array, Array]:
        """The squared length, its gradient, and the logarithm's corner, which should vanish."""
        logs, vectors = self._spectrum(pairs, skews)
        half = (vectors[:, -self.dim :] * logs[:, None]) @ vectors[:, : self.dim].mT
        corner = (half - half.mT)[:, *self.upper]
        return dot(logs, logs) / 2, 2 * corner * self.units[pairs], corner

    @cached_property
    def shortest(self) -> tuple[Array, Array]:
        """BFGS on all the pairs at once, each with its own step."""
        pairs, skews = np.arange(len(self.means)), np.zeros(self.units.shape)
        squares, slopes, corners = self._measure(pairs, skews)
        inverses = np.tile(np.eye(skews.shape[1]), (len(pairs), 1, 1))
        lengths = np.ones(len(pairs))
        for _ in range(3000):
            moves = -lengths[pairs, None] * _matrices.apply(inverses[pairs], slopes[pairs])
            falls = -dot(moves, slopes[pairs])
            goes_on = (falls > 1e-18 * squares[pairs] + 1e-30) & (lengths[pairs] > 1e-12)
            pairs, moves, falls = pairs[goes_on], moves[goes_on], falls[goes_on]
            if not len(pairs):
                break
            trial = self._measure(pairs, skews[pairs] + moves)
            # Where rounding hides the fall, a smaller gradient is the sign of progress.
            flatter = dot(trial[1], trial[1]) < dot(slopes[pairs], slopes[pairs])
            slack = np.where(flatter & (falls < 1e-10 * squares[pairs]), 1e-12 * squares[pairs], 0)
            good = trial[0] < squares[pairs] - 1e-4 * falls + slack
            lengths[pairs] = np.where(good, 1, lengths[pairs] / 4)
            own, s = pairs[good], moves[good]
            y = trial[1][good] - slopes[own]
            bends = dot(s, y)[:, None]
            scaled, image = np.where(bends > 0, s / bends, 0), _matrices.apply(inverses[own], y)
            left = (bends + dot(y, image)[:, None]) * scaled / 2 - image
            update = left[:, :, None] * scaled[:, None]
            inverses[own] += update + update.mT
            lengths[own] = np.where(bends[:, 0] > 0, 1, 4)
            skews[own] += s
            squares[own], slopes[own], corners[own] = (each[good] for each in trial)
        if not (dot(corners, corners) <= 1e-9 * squares + 1e-26).all():
            raise ValueError("Two of the normals are too far apart for a geodesic in float64.")
        return self._spectrum(slice(None), skews)

    def lengths(self) -> Array:
        # For the closest pairs Jeffreys' divergence is the square, and has more digits.
        jeffreys, logs = self.p._kl(self.q) + self.q._kl(self.p), self.shortest[0]
        return np.sqrt(np.where(jeffreys < 1e-10, jeffreys, dot(logs, logs) / 2))

    def _top_rows(self, pairs: Any, rising: Array, falling: Array) -> tuple[Array, Array]:
        """Two blocks of a function of the logarithm, from its values at each ± eigenvalue."""
        d, vectors = self.dim, self.shortest[1][pairs]
        first, middle, last = vectors[:, :d], vectors[:, d], vectors[:, -d:]
        up, down = first * rising[:, None], last * falling[:, None]
        return up @ first.mT + down @ last.mT, _matrices.apply(up + down, middle)

    @cached_property
    def _reversed(self) -> NormalPaths:
        return NormalPaths(self.q, self.p)

    def at(self, pairs: Array, t: Array) -> Any:
        # Far along a long path the precision would cancel, so that part comes from the other end.
        is_late = (t > 0.5) & (t * self.shortest[0][pairs, 0] > _LONGEST)
        found = self._from_start(pairs, np.where(is_late, 0, t))
        if is_late.any():
            back = self._reversed._from_start(pairs, np.where(is_late, 1 - t, 0))
            return back._where(is_late, found)
        return found

    def _from_start(self, pairs: Array, t: Array) -> Any:
        logs = t[:, None] * self.shortest[0][pairs]
        rows = self._top_rows(pairs, np.expm1(logs), np.expm1(-logs))
        return _arrival(self.p[pairs], self.frames[pairs], *rows)

    def velocities(self) -> Array:
        change, shift = self._top_rows(slice(None), self.shortest[0], -self.shortest[0])
        back = np.linalg.inv(self.frames)
        precision = back.mT @ change @ back
        first = _matrices.apply(back.mT, shift) + _matrices.apply(precision, self.p.mean)
        return joined(first, _matrices.pack(precision, -0.5))

    def lower_bounds(self) -> Array:
        """Calvo and Oller's, from an embedding in the positive definite matrices."""
        d = self.dim
        roots = np.tile(np.eye(d + 1), (len(self.means), 1, 1))
        roots[:, :d, :d], roots[:, :d, d] = np.eye(d) * self.deviations[:, None], self.means
        return np.sqrt(2) * np.linalg.norm(np.log(np.linalg.svdvals(_finite(roots))), axis=-1)
