"""Chains of points of the least energy, which is the sum of their links' Δθ·Δη.

Arrays have the axes (chain, point, coordinate).
"""

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from infogeo import _matrices
from infogeo._checks import Array
from infogeo.fisher_rao._tridiagonal import solve_tridiagonal
from infogeo.manifolds.potential import EPS, Potential

NO_GEODESIC = (
    "No geodesic was found to six digits. The members may be too far apart or too narrow for "
    "float64, or the shortest path may run along the edge of the family."
)


def links_of(x: Array) -> Array:
    return x[:, 1:] - x[:, :-1]


def bends_of(x: Array) -> Array:
    return links_of(links_of(x))


def _total(a: Array, b: Array) -> Array:
    """For each chain, the sum of the products."""
    return np.einsum("cpi,cpi->c", a, b)


def energies_of(theta: Array, eta: Array) -> Array:
    return _total(links_of(theta), links_of(eta))


def _solve(diagonal: Array, beside: Array, right: Array) -> Array:
    """Symmetric block-tridiagonal systems, in any units."""
    units = np.abs(_matrices.diagonal(diagonal)) ** -0.5
    diagonal = diagonal * units[..., None] * units[..., None, :]
    beside = beside * units[:, :-1, :, None] * units[:, 1:, None, :]
    found = units * solve_tridiagonal(beside.mT, diagonal, beside, right * units)
    if not np.isfinite(found).all():
        raise ValueError(NO_GEODESIC)
    return found


def _newton(potential: Potential, theta: Array, eta: Array) -> tuple[Array, Array]:
    """A step downhill for the inner points, and the rate at which it lowers the energy."""
    metrics, bends = potential.hessian(theta), -bends_of(theta)
    inner, links = metrics[:, 1:-1], metrics[:, :-1] + metrics[:, 1:]
    slopes = _matrices.apply(inner, bends) - bends_of(eta)
    # Far from the end, the plain Hessian in θ is indefinite. The covariant one is far better.
    bends -= _matrices.solve(_matrices.cholesky(inner), slopes[..., None])[..., 0] / 2
    sizes = np.sqrt(np.abs(np.einsum("...i,...ij,...j", bends, inner, bends)))
    nudges = np.minimum(1e-6 / sizes, 1e-3)[..., None]
    change = inner - potential.hessian(theta[:, 1:-1] - nudges * bends)
    steps = _solve(4 * inner + change / nudges[..., None], -links[:, 1:-1], slopes)
    if (uphill := _total(steps, slopes) < 0).any():
        own = links[uphill]  # this matrix is always positive definite
        steps[uphill] = _solve(own[:, :-1] + own[:, 1:], -own[:, 1:-1], slopes[uphill])
    return -steps, _total(steps, slopes)


def _descend(
    potential: Potential, theta: Array, steps: Array, falls: Array, most: Array, tries: int = 60
) -> tuple[Array, Array]:
    """θ and η after as much of each step as takes the energy well below `most`."""
    trial = theta.copy()
    trial[:, 1:-1] += steps if tries else 0
    inside = potential.contains(trial).all(axis=1)
    trial[~inside] = theta[~inside]
    eta = np.array(potential.gradient(trial))
    bad = ~(inside & (energies_of(trial, eta) <= most - falls / 10))
    if tries and bad.any():
        shorter = steps[bad] / 2, falls[bad] / 2
        trial[bad], eta[bad] = _descend(potential, theta[bad], *shorter, most[bad], tries - 1)
    return trial, eta


def _relax(potential: Potential, theta: Array) -> Array:
    """Move the inner points to the least energy, and return that."""
    eta, links = np.array(potential.gradient(theta)), theta.shape[1] - 1
    energies, pending = energies_of(theta, eta), np.arange(len(theta))
    error = 8 * EPS + potential._gradient_error
    noise = error * _total(np.abs(links_of(theta)), np.abs(eta[:, 1:]))
    # The last step leaves the square of this, and coarse chains count for little in the end.
    tolerance = max(links**-4, 1e-7)
    is_coarse = links <= 32  # and so only a start for finer chains
    for _ in range(20 if is_coarse else 300):
        own, before, slack = theta[pending], energies[pending], noise[pending]
        steps, falls = _newton(potential, own, eta[pending])
        moved = _descend(potential, own, steps, falls, before + slack)
        (theta[pending], eta[pending]), energies[pending] = moved, energies_of(*moved)
        if not len(pending := pending[~(falls <= tolerance * before + slack)]):
            return energies
    if not is_coarse:
        raise ValueError(NO_GEODESIC)
    energies[pending] = np.nan
    return energies


def _cubic_midpoints(theta: Array) -> Array:
    bends = bends_of(theta)
    first, last = 2 * bends[:, :1] - bends[:, 1:2], 2 * bends[:, -1:] - bends[:, -2:-1]
    bends = np.concatenate([first, bends, last], axis=1)
    return theta[:, :-1] + links_of(theta) / 2 - (bends[:, 1:] + bends[:, :-1]) / 16


def _straight_midpoints(potential: Potential, theta: Array) -> Array:
    """A link is cut nearer to the end where it is faster: exactly halved, if that goes as 1/θ."""
    links = links_of(theta)
    a, b = potential._curvature(np.array([theta[:, :-1], theta[:, 1:]]), links) ** 0.25
    shares = np.where(np.isnan(shares := b / (a + b)), 0.5, shares).clip(1e-6, 1 - 1e-6)
    return theta[:, :-1] + shares[..., None] * links


def halved(potential: Potential, theta: Array, squares: Array) -> Array:
    """Chains of twice as many links. `squares` are roughly their squared lengths."""
    finer, links = np.repeat(theta, 2, axis=1)[:, :-1].copy(), theta.shape[1] - 1
    is_smooth = (squares < links**2 / 4) & (links >= 4)
    if is_smooth.any():
        finer[:, 1::2] = _cubic_midpoints(theta)
        is_smooth &= potential.contains(finer[:, 1::2]).all(axis=1)
    if not is_smooth.all():
        finer[~is_smooth, 1::2] = _straight_midpoints(potential, theta[~is_smooth])
    return finer


def refined(potential: Potential, theta: Array, squares: Array) -> tuple[Array, Array]:
    """The chains halved and relaxed, and their better estimates of the squared distance."""
    finer = halved(potential, theta, squares)
    return finer, _relax(potential, finer) * (finer.shape[1] - 1)


def spline_through(coarse: Array, fine: Array) -> BSpline:
    """θ from 0 to 1, without the error in 1/links² that shows between chains and their halves."""
    theta = fine[:, ::2] + (fine[:, ::2] - coarse) / 3
    return make_interp_spline(np.linspace(0, 1, theta.shape[1]), theta, 5, axis=1)
