"""The minimisations behind a projection. The point is known by its dual coordinates, y."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Unpack

import numpy as np

from infogeo._arithmetic import dot, minus, times
from infogeo._checks import Array, broadcast_batches
from infogeo._descent import Local, Minimum, descend
from infogeo._differences import jacobian, safe_steps
from infogeo._iteration import Options
from infogeo._matrices import symmetrized
from infogeo._quadratic import bounded_step
from infogeo.manifolds._domain import stand_in, where_inside
from infogeo.manifolds.potential import EPS, Potential
from infogeo.projections._space import Side


class Foot(NamedTuple):
    x: Array
    y: Array
    residual: Array
    found: Array
    report: dict[str, Any]
    parameters: Array | None = None

    def where(self, chosen: Array, other: Foot) -> Foot:
        """This foot where chosen, and the other elsewhere."""
        return Foot(
            np.where(chosen[..., None], self.x, other.x),
            np.where(chosen[..., None], self.y, other.y),
            np.where(chosen, self.residual, other.residual),
            np.where(chosen, self.found, other.found),
            self.report if chosen.any() else other.report,
        )


def may_stop_short(options: Mapping[str, Any]) -> bool:
    """Whether the user limits the search. Then no second search may follow, nor a verdict."""
    return "max_iter" in options or "callback" in options


def gradient_where(potential: Potential, x: Array, usable: Array) -> Array:
    return potential.gradient(stand_in(x, usable)) if usable.any() else np.full(x.shape, np.nan)


def finite_part(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0)


def finite_size(x: Array) -> Array:
    return np.abs(finite_part(x))


def misses(normals: Array, values: Array, x: Array, before: Array) -> Array:
    """By how much x exceeds each constraint, relative to its terms.

    A value of 0 has no scale of its own, and borrows a little of the point's before it moved.
    """
    terms = times(normals, x[..., None, :])
    borrowed = (values == 0) * dot(np.abs(normals), finite_size(before)[..., None, :]) / 100
    excess = terms.sum(axis=-1) - values
    return np.where(
        excess == 0, 0, excess / (finite_size(terms).sum(axis=-1) + np.abs(values) + borrowed)
    )


def _metric_along(potential: Potential, x: Array, directions: Array) -> Array:
    """directions @ Hessian, with the directions along the axis before the last."""
    moved = np.moveaxis(np.broadcast_to(directions, x.shape[:-1] + directions.shape[-2:]), -2, 0)
    return np.moveaxis(potential.hessian_times(x, moved), 0, -2)


class Along:
    """Minimise potential(origin + u @ directions) - pull·u, which is convex.

    With a set's own directions, that is the projection itself. With its normals, in the dual
    coordinates, it is the problem for the multipliers.
    """

    def __init__(self, potential: Potential, origin: Array, directions: Array, pull: Array) -> None:
        self.potential, self.origin = potential, origin
        self.directions, self.pull = directions, pull
        batches = {
            "the points": origin.shape[:-1],
            "the set": np.broadcast_shapes(directions.shape[:-2], pull.shape[:-1]),
        }
        self.start = np.zeros((*broadcast_batches(batches), directions.shape[-2]))
        self.usable = np.isfinite(self.value(self.start)[0])

    def point(self, u: Array) -> Array:
        return self.origin + (u[..., None, :] @ self.directions)[..., 0, :]

    def _terms(self, u: Array) -> Array:
        moves = np.abs(u)[..., None, :] @ np.abs(self.directions)
        return finite_size(self.origin) + moves[..., 0, :]

    def value(self, u: Array) -> tuple[Array, Array]:
        height = where_inside(self.potential, self.potential.value, self.point(u))
        value = height - np.vecdot(self.pull, u)
        size = np.abs(height) + np.abs(self.pull * u).sum(axis=-1)
        return np.where(np.isnan(value), np.inf, value), size

    def expand(self, u: Array) -> Local:
        x = stand_in(self.point(u), self.usable)
        slope, bent = self.potential.gradient(x), _metric_along(self.potential, x, self.directions)
        terms, bent = times(self.directions, slope[..., None, :]), finite_part(bent)
        noise = 4 * EPS * np.vecdot(np.abs(bent), self._terms(u)[..., None, :])
        size = np.abs(terms).sum(-1) + np.abs(self.pull)
        return Local(terms.sum(-1) - self.pull, size, [bent @ self.directions.mT], noise)

    def solve(self, **options: Unpack[Options]) -> tuple[Array, Minimum]:
        """The point. Where it is a small difference of large terms, search on from there."""
        first = best = descend(self, self.start, **options)
        for _ in range(0 if may_stop_short(options) else 25):
            point = self.point(best.u)
            cancels = (self._terms(best.u) > 1e3 * np.abs(point)) & (point != self.origin)
            if not (cancels & self.usable[..., None]).any():
                break
            self.origin = point
            best = descend(self, self.start)
        return self.point(best.u), best._replace(report=first.report)


class Bounded(Along):
    """The problem for the multipliers, where some constraints are only upper bounds."""

    def __init__(
        self, potential: Potential, y: Array, normals: Array, values: Array, is_bound: Array
    ) -> None:
        self.is_bound = is_bound
        super().__init__(potential, y, normals, values)

    def value(self, u: Array) -> tuple[Array, Array]:
        value, size = super().value(u)
        return np.where(((u > 0) & self.is_bound).any(axis=-1), np.inf, value), size

    def expand(self, u: Array) -> Local:
        local, direction = super().expand(u), np.zeros(u.shape)
        lower = np.where(self.is_bound, -np.inf, 0)
        miss = np.where(self.is_bound & (u == 0), np.maximum(local.gradient, 0), local.gradient)
        for row in map(tuple, np.argwhere(np.abs(miss).max(axis=-1) > 0)):
            curvature, gradient = local.curvatures[0][row], local.gradient[row]
            units = np.sqrt(np.maximum(np.diagonal(curvature), 1e-300))
            scaled = curvature / units / units[:, None]
            goal = bounded_step(
                scaled, gradient / units, u[row] * units, lower, np.zeros(len(units))
            )
            direction[row] = goal / units - u[row]
        return local._replace(
            gradient=miss, step=(direction, -np.vecdot(local.gradient, direction))
        )


class OnModel:
    """Minimise the divergence over a model, which gives either coordinates from its parameters."""

    def __init__(
        self,
        side: Side,
        y: Array,
        is_own: bool,
        model: Callable[[Array], Array],
        tangents: Callable[[Array], Array] | None,
        steps: Array | None = None,
    ) -> None:
        self.y, self.is_own, self.model, self.given_tangents = y, is_own, model, tangents
        self.given_steps = steps
        self.potential = side.own if is_own else side.other

    def value(self, u: Array) -> tuple[Array, Array]:
        point = self.model(u)
        if not self.is_own:
            value = where_inside(
                self.potential, lambda z: self.potential.divergence(self.y, z), point
            )
            return value, 100 * value
        height, pull = where_inside(self.potential, self.potential.value, point), dot(self.y, point)
        value = height - pull
        return np.where(np.isfinite(value), value, np.inf), np.abs(height) + np.abs(pull)

    def _steps(self, u: Array) -> Array:
        """For differences: short enough for the model to be nearly quadratic."""

        def summary(rows: Array) -> Array:
            point = self.model(rows)
            return np.where(np.isinf(point), 0, point) @ np.linspace(1, 2, point.shape[-1])

        return safe_steps(summary, u.reshape(-1, u.shape[-1])).reshape(u.shape) / 2

    def _tangents(self, u: Array, steps: Array) -> Array:
        if self.given_tangents:
            return self.given_tangents(u)
        rows = u.reshape(-1, u.shape[-1])
        found = jacobian(self.model, rows, np.broadcast_to(steps, u.shape).reshape(rows.shape), 5)
        return np.nan_to_num(found, nan=0).reshape(*u.shape, -1)

    def _slope(self, u: Array, steps: Array) -> Local:
        point, tangents = self.model(u), self._tangents(u, steps)
        allowed = np.isfinite(where_inside(self.potential, self.potential.value, point))
        if not allowed.any():
            return Local(np.full(u.shape, np.nan), np.ones(u.shape), [tangents @ tangents.mT])
        point = stand_in(point, allowed)
        bent = _metric_along(self.potential, point, tangents)
        # How far the point is from y, and what a step along each tangent makes of that
        here, lever = (self.potential.gradient(point), tangents) if self.is_own else (point, bent)
        gradient = dot(lever, minus(here, self.y)[..., None, :])
        size = dot(np.abs(lever), (finite_size(here) + finite_size(self.y))[..., None, :])
        fisher = finite_part(bent) @ tangents.mT
        noise = 16 * EPS * np.vecdot(np.abs(fisher), (np.abs(u) + steps)[..., None, :])
        return Local(np.where(allowed[..., None], gradient, np.nan), size, [fisher], noise)

    def nudged(self, u: Array) -> Array:
        """A start that is not a stationary point, which might be a maximum."""
        moved = u + self._steps(u) * np.linspace(0.01, 0.02, u.shape[-1])
        return np.where(np.isfinite(self.value(moved)[0])[..., None], moved, u)

    def expand(self, u: Array) -> Local:
        steps = self._steps(u) if self.given_steps is None else self.given_steps
        local = self._slope(u, steps)
        # The model's own curvature, which Fisher's matrix leaves out, by a rough difference
        nudges = np.moveaxis(steps[..., None] * np.eye(u.shape[-1]) / 1e4, -2, 0)
        rises = [self._slope(u + nudge, steps).gradient - local.gradient for nudge in nudges]
        hessian = symmetrized(np.stack(rises, axis=-2) / steps[..., None] * 1e4)
        return local._replace(curvatures=[hessian, *local.curvatures])
