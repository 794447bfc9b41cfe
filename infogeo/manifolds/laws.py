"""The identities that hold on every dually flat manifold, as a check for one of your own."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, first_true, tolerance
from infogeo._differences import jacobian
from infogeo.manifolds.base import BregmanManifold


def _laws(M: BregmanManifold, theta: Array) -> Iterator[tuple[str, list[Array]]]:
    """Each law, with terms that sum to zero."""
    a, b, c, d = (np.roll(theta, -shift, axis=0) for shift in range(4))
    F, B, eta = M.potential, M.bregman_divergence, M.to_expectation
    u, v = b - a, c - a

    # Derivatives are tried in the middle of the chord from a to b, which is well inside.
    def along(t: Array) -> Array:
        return np.asarray(a + (0.5 + t) * u)

    zero, step = np.zeros((len(a), 1)), np.full((len(a), 1), 1 / 32)
    slope = jacobian(lambda t: F(along(t)), zero, step, 4)[:, 0]
    yield "the gradient is that of the potential", [slope, *-(eta(along(zero)) * u).T]
    bend = jacobian(lambda t: eta(along(t)), zero, step, 4)[:, 0]
    metric = M.metric(along(zero))
    yield "the metric is the Hessian", [bend, *-np.moveaxis(metric * u[:, None], -1, 0)]
    yield "to_natural inverts to_expectation", [M.to_natural(eta(a)), -b, u]
    yield "Legendre's identity", [F(a), M.dual_potential(eta(a)), *-(a * eta(a)).T]
    product = M.metric(a)[..., None] * M.dual_metric(eta(a))[:, None]
    identity = np.broadcast_to(np.eye(M.dim), metric.shape)
    units = np.sqrt(np.diagonal(metric, axis1=1, axis2=2))
    one = units[..., None] / units[:, None]  # what a 1 would be, off the diagonal
    yield "Crouzeix's identity", [*np.moveaxis(product, 2, 0), one - identity, -one]

    yield "the divergence is Bregman's", [B(b, a), -F(b), F(a), *(u * eta(a)).T]
    yield "the divergence is dual", [B(a, b), -M.dual.bregman_divergence(eta(b), eta(a))]
    yield "the Fenchel-Young form", [B(a, b), -M.fenchel_young_divergence(a, eta(b))]
    yield "three points", [B(a, b), B(b, c), -B(a, c), np.vecdot(u, eta(c) - eta(b))]
    four = [B(a, c), B(b, d), -B(a, d), -B(b, c), np.vecdot(u, eta(d) - eta(c))]
    yield "four points", four
    yield "the symmetrised form", [M.symmetrized_divergence(a, b), np.vecdot(u, eta(a) - eta(b))]
    jensen = [M.jensen_divergence(a, b, 0.25), -0.75 * F(a), -0.25 * F(b), F(a + u / 4)]
    yield "Jensen's gap", jensen
    middle = eta(M.geodesic(a, b, 0.5, "expectation"))
    yield "dual geodesics are straight in eta", [2 * middle, -eta(a), -eta(b)]
    carried = M.parallel_transport(a, d, u), M.parallel_transport(a, d, v, "expectation")
    size = np.sqrt(M.inner_product(a, u, u) * M.inner_product(a, v, v))
    kept = [M.inner_product(d, *carried), size - M.inner_product(a, u, v), -size]
    yield "dual transports keep inner products", kept


@np.errstate(all="ignore")
def check_laws(manifold: BregmanManifold, theta: ArrayLike, rtol: float = 1e-6) -> None:
    """Raise AssertionError, naming the law and the point, if the manifold breaks a law.

    `theta` holds at least four distinct points inside the manifold, one in each row. The terms of
    each law must cancel to within `rtol` of their magnitudes.

    Examples
    --------
    >>> theta = np.random.default_rng(0).normal(size=(20, 2))
    >>> ig.manifolds.check_laws(ig.manifolds.Simplex(outcomes=3), theta)
    """
    if not isinstance(manifold, BregmanManifold):
        raise TypeError(f"manifold is {manifold!r}, but must be a BregmanManifold.")
    points = np.asarray(as_real(theta, "theta"), np.float64)
    if points.ndim != 2 or len(points) < 4:
        raise ValueError(f"theta has shape {points.shape}, but must have four rows or more.")
    require(_laws(manifold, points), "theta", tolerance(rtol, "rtol"))


def require(laws: Iterator[tuple[str, list[Array]]], name: str, rtol: float) -> None:
    for law, terms in laws:
        error, size = np.abs(np.sum(terms, axis=0)), np.sum(np.abs(terms), axis=0)
        size = size + size.mean(axis=0) / 100  # some terms are zero at some points
        broken = ~(error <= rtol * size)
        if broken.any():
            place = first_true(broken)
            raise AssertionError(
                f"The law fails near {name}[{place[0]}], by {error[place]:.3g} in "
                f"{size[place]:.3g}: {law}."
            )
