"""Convex potentials: the one ingredient of a dually flat manifold."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np

from infogeo._arithmetic import between, dot, minus, throughout, times
from infogeo._checks import Array
from infogeo.divergences.functions import kl_divergence

EPS = np.finfo(np.float64).eps
TINY = 1e-300  # a smaller mass may have lost digits to underflow


def kl_from_logs(p: Array, q: Array, log_p: Array, log_q: Array) -> Array:
    """KL along the last axis, where entries of q have underflowed but their logarithms have not."""
    impossible = (log_q == -np.inf) & (log_p > -np.inf)
    from_logs = np.where(impossible, np.inf, times(p, minus(log_p, log_q) - 1) + q)
    return np.asarray(np.where(q > TINY, kl_divergence(p, q, ()), from_logs).sum(axis=-1))


def after_rounding(divergence: Array, size: Any) -> tuple[Array, Array]:
    """An array divergence, with the error due to having rounded arguments of this total size."""
    return divergence, 16 * EPS * (np.sqrt(divergence) * np.sqrt(size) + EPS * size)


@cache
def _nodes(count: int) -> list[tuple[float, float]]:
    """Gauss-Legendre, for the integral of (1 - t) f(t) from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return list(zip((1 + nodes) / 2, weights * (1 - nodes) / 4, strict=True))


class Potential(ABC):
    """A strictly convex function of `dim` coordinates.

    Every method takes float64 arrays whose last axis holds the coordinates and whose leading
    axes broadcast. The manifold has checked them, and has turned floating-point warnings off.
    """

    dim: int
    #: What `contains` asks of a point, to end the sentence "a point must ...".
    requirement = "be finite"
    _gradient_error = 0.0  # relative, beyond rounding

    @abstractmethod
    def value(self, x: Array) -> Array:
        """The function at each point."""

    @abstractmethod
    def gradient(self, x: Array) -> Array:
        """The dual coordinates of each point."""

    @abstractmethod
    def hessian_times(self, x: Array, v: Array) -> Array:
        """The Hessian at x applied to v. It is often far cheaper than the matrix."""

    def hessian(self, x: Array) -> Array:
        """The metric at each point."""
        return self.hessian_times(x[..., None, :], np.eye(self.dim))

    def contains(self, x: Array) -> Array:
        """Whether each point lies in the domain, or on a boundary where limits exist."""
        return throughout(np.isfinite(x))

    def surely_contains(self, x: Array) -> Array:
        """The full answer, where that is so slow that `contains` is only a screen.

        The library's potentials of that kind raise `OutsideDomain` when they trip over a point.
        """
        return self.contains(x)

    def onto_edge(self, x: Array, eps: float) -> Array:
        """Move points that rounding at this precision has taken off an edge back on to it."""
        return x

    # The next two go by way of the gradient. Override them where that loses digits.

    def dual_geodesic(self, conjugate: Potential, x: Array, y: Array, t: Array) -> Array:
        """The point whose gradient is a fraction t, from 0 to 1, of the way from x's to y's."""
        return conjugate.gradient(between(self.gradient(x), self.gradient(y), t))

    def dual_transport(self, conjugate: Potential, x: Array, y: Array, v: Array) -> Array:
        """The vector at y that moves the gradient as v does at x."""
        return conjugate.hessian_times(self.gradient(y), self.hessian_times(x, v))

    def estimate_divergence(self, x: Array, y: Array) -> tuple[Array, Array]:
        """B(x : y) and a bound on its rounding error. Override it with a stabler form."""
        at_x, at_y, slope, step = self.value(x), self.value(y), self.gradient(y), minus(x, y)
        travel = dot(np.abs(step), np.abs(slope))
        rounding = 4 * EPS * (np.abs(at_x) + np.abs(at_y) + travel)
        return at_x - at_y - dot(step, slope), rounding + self._gradient_error * travel

    def divergence(self, x: Array, y: Array) -> Array:
        """The Bregman divergence B(x : y), which keeps its digits for nearby points."""
        estimate, error = self.estimate_divergence(x, y)
        result = np.array(estimate)
        if (result < -1e3 * error).any():
            raise ValueError(
                f"A divergence comes out as {result.min()}: between its points the potential is "
                "not convex, or does not have the gradient given. Is its domain too wide?"
            )
        doubtful = error > 1e-12 * result
        if doubtful.any():
            x, y = (point[doubtful] for point in np.broadcast_arrays(x, y))
            coarse, fine = (self._integrate_curvature(x, y, count) for count in (3, 6))
            slack = np.broadcast_to(error, result.shape)[doubtful]
            better = (np.abs(fine - coarse) <= slack) & (
                np.abs(fine - result[doubtful]) <= 16 * slack
            )
            result[doubtful] = np.where(better | (x == y).all(axis=-1), fine, result[doubtful])
        return np.asarray(np.maximum(result, 0))

    def _integrate_curvature(self, x: Array, y: Array, count: int) -> Array:
        """Taylor's remainder as an integral, in which nothing cancels."""
        step = minus(x, y)
        parts = [w * self._curvature(y + t * step, step) for t, w in _nodes(count)]
        return np.asarray(np.sum(parts, axis=0))

    def _curvature(self, x: Array, v: Array) -> Array:
        return dot(v, self.hessian_times(x, v))


class DirectSum(Potential):
    """The sum of several potentials, each of its own stretch of the coordinates."""

    def __init__(self, parts: list[Potential]) -> None:
        ends = np.cumsum([part.dim for part in parts])
        self.parts = [(f, slice(end - f.dim, end)) for f, end in zip(parts, ends, strict=True)]
        self.dim = int(ends[-1])
        self.requirement = "have parts that, in turn, " + "; ".join(f.requirement for f in parts)

    def _each(self, method: str, *points: Array) -> list[Array]:
        return [getattr(f, method)(*[x[..., own] for x in points]) for f, own in self.parts]

    def value(self, x: Array) -> Array:
        return np.asarray(np.sum(self._each("value", x), axis=0))

    def gradient(self, x: Array) -> Array:
        return np.concatenate(self._each("gradient", x), axis=-1)

    def hessian_times(self, x: Array, v: Array) -> Array:
        return np.concatenate(self._each("hessian_times", x, v), axis=-1)

    def contains(self, x: Array) -> Array:
        return np.asarray(np.all(self._each("contains", x), axis=0))

    def surely_contains(self, x: Array) -> Array:
        return np.asarray(np.all(self._each("surely_contains", x), axis=0))

    def onto_edge(self, x: Array, eps: float) -> Array:
        return np.concatenate([f.onto_edge(x[..., own], eps) for f, own in self.parts], axis=-1)

    def dual_geodesic(self, conjugate: Any, x: Array, y: Array, t: Array) -> Array:
        pairs = zip(self.parts, conjugate.parts, strict=True)
        parts = [f.dual_geodesic(g, x[..., own], y[..., own], t) for (f, own), (g, _) in pairs]
        return np.concatenate(parts, axis=-1)

    def dual_transport(self, conjugate: Any, x: Array, y: Array, v: Array) -> Array:
        pairs = zip(self.parts, conjugate.parts, strict=True)
        parts = [
            f.dual_transport(g, *[z[..., own] for z in (x, y, v)]) for (f, own), (g, _) in pairs
        ]
        return np.concatenate(parts, axis=-1)

    def divergence(self, x: Array, y: Array) -> Array:
        return np.asarray(np.sum(self._each("divergence", x, y), axis=0))


class Copies(Potential):
    """The sum of one potential over several consecutive stretches of the coordinates."""

    def __init__(self, one: Potential, copies: int) -> None:
        self.one, self.copies, self.dim = one, copies, copies * one.dim
        self.requirement = (
            f"have {'parts' if one.dim > 1 else 'entries'} that each {one.requirement}"
        )

    def _split(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-1], self.copies, self.one.dim)

    def _join(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-2], self.dim)

    def value(self, x: Array) -> Array:
        return np.asarray(self.one.value(self._split(x)).sum(axis=-1))

    def gradient(self, x: Array) -> Array:
        return self._join(self.one.gradient(self._split(x)))

    def hessian_times(self, x: Array, v: Array) -> Array:
        return self._join(self.one.hessian_times(self._split(x), self._split(v)))

    def contains(self, x: Array) -> Array:
        return np.asarray(self.one.contains(self._split(x)).all(axis=-1))

    def surely_contains(self, x: Array) -> Array:
        return np.asarray(self.one.surely_contains(self._split(x)).all(axis=-1))

    def onto_edge(self, x: Array, eps: float) -> Array:
        return self._join(self.one.onto_edge(self._split(x), eps))

    def divergence(self, x: Array, y: Array) -> Array:
        return np.asarray(self.one.divergence(self._split(x), self._split(y)).sum(axis=-1))
