"""The geodesic of any alpha-connection between two points of a Bregman manifold.

It satisfies (1 + tilt) g θ'' + (1 - tilt) η'' = 0, where a tilt of 1 is straight in θ. Its own
pace may vary by many orders of magnitude, so only the part across the path is asked of a chain,
whose points crowd where the metric changes. It starts as the shortest path, and is tilted by
degrees. Arrays have the axes (chain, point, coordinate).
"""

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from infogeo import _matrices
from infogeo._checks import Array
from infogeo.fisher_rao._relaxation import bends_of, energies_of, links_of, refined, spline_through
from infogeo.fisher_rao._tridiagonal import solve_tridiagonal
from infogeo.manifolds.potential import Potential

_MOST_LINKS = 16384
_NUDGE = 1e-3  # of a link
_FAILED = (
    "No geodesic of this alpha was found. It may leave the space, or nearly; or the points may be "
    "too far apart or too narrow for float64."
)


def _changes(metrics: Array) -> Array:
    """The squared relative change of the metric over each link."""
    roots = _matrices.cholesky(metrics)
    relative = _matrices.whiten(roots[:, 1:], _matrices.whiten(roots[:, :-1], links_of(metrics)).mT)
    return np.sum(relative**2, axis=(-2, -1))


class _Search:
    def __init__(self, potential: Potential, square: Array, widest: float) -> None:
        self.potential, self.square, self.widest = potential, square, widest

    def _expand(self, theta: Array) -> tuple[Array, Array, Array]:
        """η, the metric, and each link's width: its share of the length and the metric's change."""
        eta, metrics = self.potential.gradient(theta), self.potential.hessian(theta)
        shares = np.vecdot(links_of(theta), links_of(eta)) / self.square
        return eta, metrics, np.sqrt(100 * shares + _changes(metrics))

    def _misses(self, theta: Array, tilt: float) -> Array:
        eta, metrics, widths = self._expand(theta)
        inner, chords = metrics[:, 1:-1], theta[:, 2:] - theta[:, :-2]
        forward = _matrices.apply(inner, chords)
        turns = (1 + tilt) * _matrices.apply(inner, bends_of(theta)) + (1 - tilt) * bends_of(eta)
        along = np.vecdot(chords, turns) / np.vecdot(chords, forward)
        return turns + (links_of(np.log(widths)) - along)[..., None] * forward

    def _newton(self, theta: Array, tilt: float) -> tuple[Array, float]:
        """One chain's step, and its longest move in links."""
        count, dim = theta.shape[1] - 2, theta.shape[2]
        roots = _matrices.cholesky(self.potential.hessian(theta[0, 1:-1]))
        chords = _matrices.apply(roots.mT, theta[0, 2:] - theta[0, :-2])
        sizes = np.linalg.norm(chords, axis=-1)[:, None, None] / 2
        frames = _matrices.whiten(roots, np.eye(dim)) * sizes  # orthogonal, and a link long
        # A point affects only its neighbours, so every third one is nudged at once.
        points, nudges = np.arange(count), np.zeros((3, dim, count + 2, dim))
        nudges[points % 3, :, points + 1] = _NUDGE * frames
        nudges = nudges.reshape(3 * dim, -1, dim)
        chains = np.concatenate([theta, theta + nudges, theta - nudges])
        if not self.potential.contains(chains).all():
            return theta, np.inf
        misses = _matrices.apply(frames / sizes**2, self._misses(chains, tilt))
        up, down = misses[1:].reshape(2, 3, dim, count, dim)
        slopes = (up - down) / (2 * _NUDGE)
        below, diagonal, above = (slopes[(points + i) % 3, :, points].mT[None] for i in (-1, 0, 1))
        moves = solve_tridiagonal(below[:, 1:], diagonal, above[:, :-1], -misses[:1])
        step = np.pad(_matrices.apply(frames.mT, moves), [(0, 0), (1, 1), (0, 0)])
        return step, np.linalg.norm(moves, axis=-1).max()

    def settled(self, theta: Array, tilt: float, tolerance: float) -> Array | None:
        """The chain that Newton's method finds from this one, if it converges briskly."""
        last = np.inf
        for _ in range(12):
            step, move = self._newton(theta, tilt)
            if not move < last:
                return theta if move < 0.01 else None  # noise, or a failure
            theta, last = theta + step * min(1, theta.shape[1] / 16 / move), move
            if not self.potential.contains(theta).all():
                break
            if move < tolerance:
                return theta
        return None

    def respaced(self, theta: Array) -> Array:
        """Points at even widths along the polygon, in as many links as it needs."""
        for _ in range(8):
            places = np.append(0, np.cumsum(np.arcsinh(self._expand(theta)[2])))
            if not (links := places[-1] / self.widest) < _MOST_LINKS:
                raise ValueError(_FAILED)
            even = np.linspace(0, places[-1], int(links) + 1)
            theta = np.array([[np.interp(even, places, each) for each in theta[0].T]]).mT
        return theta

    def finer(self, theta: Array, tilt: float, tolerance: float) -> Array:
        places = np.arange(theta.shape[1])
        finer = make_interp_spline(places, theta, axis=1)(np.arange(2 * len(places) - 1) / 2)
        finer[:, ::2] = theta
        is_usable = finer.shape[1] <= _MOST_LINKS and self.potential.contains(finer).all()
        if not is_usable or (found := self.settled(finer, tilt, tolerance)) is None:
            raise ValueError(_FAILED)
        return found

    def tilted(self, theta: Array, tilt: float) -> Array:
        """From the shortest path, by strides that grow after a success and shrink otherwise."""
        reached, stride = 0.0, 0.0
        while True:
            goal = tilt if abs(stride) >= abs(tilt - reached) else reached + stride
            if (found := self.settled(theta, goal, 0.05)) is None:
                if abs(stride := (goal - reached) / 3) < 1e-5:
                    raise ValueError(_FAILED)
                continue
            is_coarse = self._expand(found)[2].max() > 1.5 * self.widest
            theta = self.finer(found, goal, 0.05) if is_coarse else found
            if goal == tilt:
                return theta
            reached, stride = goal, 1.5 * stride or np.copysign(0.5, tilt)

    def path(self, shortest: Array, tilt: float) -> BSpline:
        """Links are halved until two splines agree."""
        path, theta = None, self.finer(self.tilted(self.respaced(shortest), tilt), tilt, 1e-3)
        while True:
            coarse, theta, last = theta, self.finer(theta, tilt, 1e-3), path
            path, times = spline_through(coarse, theta), np.linspace(0, 1, theta.shape[1])
            gaps = self.potential._curvature(theta, path(times) - last(times)) if last else np.inf
            if np.max(gaps) < 1e-12 * self.square:
                return path


@np.errstate(all="ignore")
def alpha_path(potential: Potential, start: Array, end: Array, tilt: float) -> BSpline:
    """θ from 0 to 1, at no particular pace."""
    theta = np.array([[start, end]])
    line = make_interp_spline([0, 1], theta, 1, axis=1)
    if _changes(potential.hessian(line([0, 0.4, 1]))).max() < 1e-11:
        return line
    square = energies_of(theta, potential.gradient(theta))
    while theta.shape[1] <= 32:
        theta, square = refined(potential, theta, square)
    try:
        return _Search(potential, square, 0.5).path(theta, tilt)
    except ValueError:  # a coarse chain may leave the space where the path only comes near an edge
        return _Search(potential, square, 0.1).path(theta, tilt)
