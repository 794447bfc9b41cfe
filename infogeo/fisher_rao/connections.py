"""A metric with a pair of dual connections: geodesics, parallel transport and curvature."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_bvp, solve_ivp

from infogeo._checks import (
    Array,
    broadcast_batches,
    check_functions,
    real_parameter,
    returned,
)
from infogeo._differences import jacobian
from infogeo._matrices import symmetrized
from infogeo.families import Cauchy
from infogeo.families.domains import finite_array
from infogeo.families.family import as_family
from infogeo.fisher_rao._charts import dimension, members_at
from infogeo.fisher_rao._eguchi import Divergence, derivatives, lenient

type Field = Callable[[Array], Array]  # a function of rows

_MOST_EVALUATIONS = 5000


def _metric_steps(metric: Field, x: Array) -> Array:
    units = np.einsum("nii->ni", metric(x)) ** -0.5
    return np.exp2(np.floor(np.log2(np.minimum(units, np.maximum(np.abs(x), 1)) / 100)))


class Geometry:
    """A metric with two dual connections.

    Make one with `from_divergence`, `from_metric` or `of_family`.

    The last axis of an array holds coordinates, and leading axes are a batch. Derivatives are by
    differences, to about eight digits; curvature has about five.

    Examples
    --------
    >>> geometry = ig.fisher_rao.Geometry.of_family(ig.families.Normal)
    >>> geometry.sectional_curvature([0, -0.5], [1, 0], [0, 1]).round(5)
    np.float64(-0.5)
    """

    def __init__(self, metric: Field, connection: Field, dual_connection: Field) -> None:
        self._metric, self._connection, self._dual = metric, connection, dual_connection

    @classmethod
    def from_divergence(cls, divergence: Divergence) -> Self:
        """Eguchi's. ``divergence(x, y)`` takes two arrays of rows, and gives a number for each."""
        check_functions(divergence=divergence)
        forward = lenient(divergence)
        return cls(
            lambda x: symmetrized(derivatives(forward, x, 2)),
            lambda x: derivatives(forward, x, 3),
            lambda x: derivatives(lambda a, b: forward(b, a), x, 3),
        )

    @classmethod
    def from_metric(cls, metric: Field) -> Self:
        """With Levi-Civita's connection. ``metric(x)`` gives a matrix for each row."""
        check_functions(metric=metric)
        return cls._tilted(lambda x: returned(metric(x), "metric", (*x.shape, x.shape[1])), 0)

    @classmethod
    def of_family(cls, family: Any, alpha: float = 0) -> Self:
        """Amari's alpha-connection: 1 is e, -1 is m and 0 is Levi-Civita's.

        Coordinates are natural ones; for Cauchy, whose connections all agree, location and scale.
        """
        blank, alpha = as_family(family, "family")._blank, real_parameter(alpha, "alpha")

        def metric(x: Array) -> Array:
            if x.shape[1] != dimension(blank):
                raise ValueError(f"x has {x.shape[1]} coordinates, not {dimension(blank)}.")
            members = members_at(blank, x)
            if not members._validity().all():
                raise ValueError(f"A point is outside {blank.family}, or too near its edge.")
            return np.broadcast_to(members._fisher(), (*x.shape, x.shape[1]))

        if isinstance(blank, Cauchy):
            return cls._tilted(metric, 0)
        return cls._tilted(metric, alpha if blank.family.manifold.e_flat == "natural" else -alpha)

    @classmethod
    def _tilted(cls, metric: Field, alpha: float) -> Self:
        def connection(x: Array, tilt: float) -> Array:
            slopes = jacobian(metric, x, _metric_steps(metric, x), 3)
            return ((1 - tilt) * slopes + slopes.swapaxes(1, 2) - np.moveaxis(slopes, 1, 3)) / 2

        return cls(metric, lambda x: connection(x, alpha), lambda x: connection(x, -alpha))

    @property
    def dual(self) -> Self:
        """The same metric, with the connections exchanged."""
        return type(self)(self._metric, self._dual, self._connection)

    @np.errstate(all="ignore")
    def _at(self, field: Callable[..., Array], **given: ArrayLike) -> Array:
        arrays = [finite_array(value, name) for name, value in given.items()]
        for name, array in zip(given, arrays, strict=True):
            if not array.size or not array.ndim or array.shape[-1] != arrays[0].shape[-1]:
                raise ValueError(f"{name} has shape {array.shape}: its last axis is coordinates.")
        batch = broadcast_batches({n: a.shape[:-1] for n, a in zip(given, arrays, strict=True)})
        dim = arrays[0].shape[-1]
        try:
            found = field(*[np.broadcast_to(a, (*batch, dim)).reshape(-1, dim) for a in arrays])
        except np.linalg.LinAlgError:
            raise ValueError("The metric is singular at or near x.") from None
        if not np.isfinite(found).all():
            raise ValueError("The geometry is not finite at or near x.")
        return found.reshape((*batch, *found.shape[1:]))[()]

    def metric(self, x: ArrayLike) -> Array:
        """Its matrix at each point."""
        return self._at(self._metric, x=x)

    def connection(self, x: ArrayLike) -> Array:
        """[i, j, k] is Γ_ij,k: the product of ∇_i ∂_j with ∂_k."""
        return self._at(self._connection, x=x)

    def _symbols(self, x: Array) -> Array:
        """[i, j, k] is component k of ∇_i ∂_j."""
        return np.linalg.solve(self._metric(x)[:, None], self._connection(x).mT).mT

    def _curvature(self, x: Array) -> Array:
        symbols = self._symbols(x)
        half = jacobian(self._symbols, x, _metric_steps(self._metric, x), 3)
        half += np.einsum("njkm,niml->nijkl", symbols, symbols)
        return np.einsum("nijkm,nml->nijkl", half - half.swapaxes(1, 2), self._metric(x))

    def curvature(self, x: ArrayLike) -> Array:
        """[i, j, k, l] is the product of R(∂_i, ∂_j) ∂_k with ∂_l."""
        return self._at(self._curvature, x=x)

    def sectional_curvature(self, x: ArrayLike, u: ArrayLike, v: ArrayLike) -> Array:
        """Of the plane that two vectors span."""

        def of_planes(x: Array, u: Array, v: Array) -> Array:
            both = np.stack([u, v], axis=1)
            areas = np.linalg.det(both @ self._metric(x) @ both.mT)
            return np.einsum("nijkl,ni,nj,nk,nl->n", self._curvature(x), u, v, v, u) / areas

        return self._at(of_planes, x=x, u=u, v=v)

    def _flow(self, x: Array, *vectors: Array) -> Array:
        """The point and the vectors after unit time. The first vector is the velocity."""
        start, calls = np.stack([x, *vectors], axis=1), iter(range(_MOST_EVALUATIONS))
        units = 100 * _metric_steps(self._metric, x)[:, None]

        def rates(_: float, flat: Array) -> Array:
            state = flat.reshape(start.shape)
            if next(calls, None) is None:
                raise ArithmeticError
            try:
                symbols = self._symbols(state[:, 0])
            except ValueError:  # the solver will try a shorter step
                return np.full(flat.shape, np.nan)
            turns = np.einsum("nijk,ni,nvj->nvk", symbols, state[:, 1], state[:, 1:])
            return np.concatenate([state[:, 1:2], -turns], axis=1).ravel()

        floors = np.broadcast_to(1e-12 * units, start.shape).ravel()
        with suppress(ArithmeticError):
            found = solve_ivp(rates, (0, 1), start.ravel(), "DOP853", [1], rtol=1e-9, atol=floors)
            if found.success:
                return np.reshape(found.y, start.shape)
        raise ValueError(
            "The geodesic reaches the edge of the domain before unit time, or the metric is too "
            "ill-conditioned in these coordinates to follow it."
        )

    def geodesic(self, x: ArrayLike, v: ArrayLike) -> Array:
        """Where the geodesic that leaves x with velocity v is after unit time."""
        return self._at(lambda *rows: self._flow(*rows)[:, 0], x=x, v=v)

    def parallel_transport(self, x: ArrayLike, v: ArrayLike, w: ArrayLike) -> Array:
        """w, carried to the end of that geodesic."""
        return self._at(lambda *rows: self._flow(*rows)[:, 2], x=x, v=v, w=w)

    def _aim(self, x: Array, y: Array) -> Array:
        """The first velocity of a geodesic between two points, by collocation."""
        d, times = len(x), np.linspace(0, 1, 17)

        def rates(_: Array, state: Array) -> Array:
            symbols, v = self._symbols(state[:d].T.copy()), state[d:]
            return np.vstack([v, -np.einsum("nijk,in,jn->kn", symbols, v, v)])

        def misses(start: Array, end: Array) -> Array:
            return np.append(start[:d] - x, end[:d] - y)

        line = np.vstack([x[:, None] + np.outer(y - x, times), np.outer(y - x, np.ones(17))])
        with suppress(ValueError):
            found: Any = solve_bvp(rates, misses, times, line, tol=1e-6, max_nodes=2000)
            v = found.y[d:, 0]
            miss = self._flow(x[None], v[None])[0, 0] - y if found.success else np.nan * y
            first, last = self._metric(np.stack([x, y]))
            if miss @ last @ miss <= 1e-10 * (v @ first @ v):
                return v
        raise ValueError(f"No geodesic was found from {x} to {y}. Try nearer points.")

    def distance(self, x: ArrayLike, y: ArrayLike) -> Array:
        """The metric's own, pair by pair. Each geodesic is checked by following it again.

        For a family, `fisher_rao.distance` is far faster, and reaches further.
        """

        def lengths(x: Array, y: Array) -> Array:
            v = np.array(list(map(self.from_metric(self._metric)._aim, x, y, strict=True)))
            return np.sqrt(np.einsum("ni,nij,nj->n", v, self._metric(x), v))

        return self._at(lengths, x=x, y=y)
