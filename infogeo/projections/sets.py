"""Sets to project on. Each says in which coordinates it is described, and none holds a manifold."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr

from infogeo._arithmetic import dot
from infogeo._checks import (
    Array,
    as_real,
    batch_shape,
    broadcast_batches,
    check_choice,
    check_functions,
    refuse_unless,
)
from infogeo._descent import descend
from infogeo._iteration import Options
from infogeo._labels import match_labels
from infogeo._matrices import diagonal
from infogeo.families.domains import finite_array
from infogeo.families.fields import frozen
from infogeo.manifolds._domain import inside, where_inside
from infogeo.projections._feet import Along, Foot, OnModel, gradient_where, may_stop_short, misses
from infogeo.projections._space import Coordinates, Side

_MOST_DENSE = 2000  # coordinates, for which a basis of the whole space is affordable


def _finite(given: ArrayLike, name: str, axes: int, may_be_empty: bool = False) -> Array:
    array = frozen(finite_array(given, name))
    if not may_be_empty and array.shape[-1:] == (0,):
        raise ValueError(f"{name} has shape {array.shape}, which holds no coordinates.")
    return array[(None,) * (axes - array.ndim)]


def _basis(matrix: Array) -> Array:
    """Combinations of the rows that span them and are far from parallel, whatever their units."""
    columns = np.maximum(np.abs(matrix).max(axis=0, initial=0), 1e-300)
    rows = np.maximum(np.abs(matrix / columns).max(axis=1), 1e-300)
    triangle, order = qr((matrix / columns / rows[:, None]).T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(np.diagonal(triangle)) > 1e-12)
    chosen = np.eye(len(matrix))[order[:rank]]
    if rank and abs(triangle[rank - 1, rank - 1]) < 1e-2:
        return np.linalg.solve(triangle[:rank, :rank].T, chosen / rows)
    return chosen


def _complement(rows: Array) -> Array:
    """Rows at right angles to some independent ones, and with them a basis."""
    return np.linalg.qr(rows.mT, mode="complete")[0].mT[..., rows.shape[-2] :, :]


class Set(ABC):
    """Part of a manifold."""

    coordinates: Coordinates
    #: Whether a failure to find the foot proves that there is none.
    _is_convex = True

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self.dim} {self.coordinates} coordinates>"

    def _describe(self, coordinates: Coordinates, dim: int) -> None:
        check_choice(coordinates, "coordinates", "natural", "expectation", "e", "m", "masses")
        self.coordinates, self.dim = coordinates, dim

    def _is_convex_for(self, side: Side) -> bool:
        return self._is_convex and side.is_own(self.coordinates)

    def _check(self, side: Side) -> None:
        if self.dim != side.own.dim:
            raise ValueError(
                f"The set has {self.dim} coordinates, but the points have {side.own.dim}."
            )

    @abstractmethod
    def _project(self, side: Side, y: Array, near: Array, **options: Unpack[Options]) -> Foot:
        """The foot from y. `near` differs from y by a normal of the set, and is on the manifold."""


class FlatSet(Set):
    """Both normals @ x == values and x == origin + u @ directions."""

    normals: Array
    values: Array
    origin: Array
    directions: Array

    def _miss(self, x: Array, before: Array) -> Array:
        return np.abs(misses(self.normals, self.values, x, before)).max(axis=-1, initial=0)

    def _by_multipliers(self, side: Side, y: Array, **options: Unpack[Options]) -> Foot:
        """The geodesic is exactly normal to the set. Its end is on it, as far as y can tell."""
        problem = Along(side.other, y, self.normals, self.values)
        moved, best = problem.solve(**options)
        x, before = (
            gradient_where(side.other, each, problem.usable)
            for each in (moved, np.broadcast_to(y, moved.shape))
        )
        residual = self._miss(x, before)
        residual = np.where(problem.usable & (residual < np.inf), residual, np.inf)
        noisy = best.found & (best.residual > 1e-12)  # a numerical potential
        return Foot(
            x, moved, residual, (residual < 1e-10) | (noisy & (residual < 1e-7)), best.report
        )

    def _from_within(self, side: Side, y: Array, origin: Array, **options: Unpack[Options]) -> Foot:
        """The end is exactly on the set."""
        problem = Along(side.own, origin, self.directions, dot(self.directions, y[..., None, :]))
        x, best = problem.solve(**options)
        return Foot(
            x, gradient_where(side.own, x, problem.usable), best.residual, best.found, best.report
        )

    def _project(self, side: Side, y: Array, near: Array, **options: Unpack[Options]) -> Foot:
        if not side.is_own(self.coordinates):
            return self._project_across(side, y, **options)
        # One way needs the point, and the other its origin, to be off the manifold's edge.
        if isinstance(self, Span):
            within = self._from_within(side, near, self.origin, **options)
            if within.found.all() or self.dim > _MOST_DENSE:
                return within
        foot = self._by_multipliers(side, near, **options)
        cut_short = may_stop_short(options) and np.isfinite(foot.residual).all()
        if (foot.residual < 1e-13).all() or self.dim > _MOST_DENSE or cut_short:
            return foot
        miss = self.values - np.vecdot(self.normals, foot.x[..., None, :])
        rough = foot.x + (np.linalg.pinv(self.normals) @ miss[..., None])[..., 0]
        usable = np.isfinite(where_inside(side.own, side.own.value, rough))[..., None]
        for origin in np.where(usable, rough, self.origin), self.origin:
            within = self._from_within(side, near, origin, **options)
            off = self._miss(within.x, origin)
            foot = foot.where(~(within.found & (off < 1e-10)) | (foot.residual < 1e-13), within)
            if foot.found.all():
                break
        return foot

    def _project_across(self, side: Side, y: Array, **options: Unpack[Options]) -> Foot:
        """The set is flat in the wrong coordinates. Start from the projection that it does suit."""
        opposite = Side(side.other, side.own, side.manifold, not side.is_natural)
        x = side.other.gradient(y)
        start = self._project(opposite, x, x)
        origin = np.where(start.found[..., None], start.x, self.origin)

        def tangents(u: Array) -> Array:
            return np.broadcast_to(self.directions, (*u.shape, self.dim))

        line = Along(side.other, origin, self.directions, np.zeros(self.directions.shape[-2]))
        if not line.usable.all():
            return start._replace(found=line.usable, residual=np.where(line.usable, 0, np.inf))
        steps = 0.1 / np.sqrt(diagonal(line.expand(line.start).curvatures[0]))
        problem = OnModel(side, y, False, line.point, tangents, steps)
        u, residual, found, report = descend(problem, line.start, **options)
        moved = line.point(u)
        return Foot(
            gradient_where(side.other, moved, np.isfinite(residual)), moved, residual, found, report
        )


class Affine(FlatSet):
    """The points whose coordinates satisfy ``matrix @ coordinates == values``.

    `values` may be a batch. Constraints may be redundant, if they agree.

    Examples
    --------
    >>> unit_mean = ig.projections.Affine([[0, 1]], [1], "expectation")
    >>> ig.projections.e_projection(ig.families.Gamma(shape=3, rate=1), unit_mean).point
    Gamma(shape=3., rate=3.)
    """

    def __init__(self, matrix: ArrayLike, values: ArrayLike, coordinates: Coordinates) -> None:
        normals, targets = _finite(matrix, "matrix", 2), _finite(values, "values", 1, True)
        letters = "...mo,...m" if np.ndim(matrix) > 1 else "o,"
        self._labels = match_labels(letters, matrix=matrix, values=values)
        batch = batch_shape(targets, "values", normals.shape[-2:-1])
        broadcast_batches({"matrix": normals.shape[:-2], "values": batch})
        self._describe(coordinates, normals.shape[-1])
        self.normals, self.values = normals, targets
        if normals.ndim == 2:
            basis = _basis(normals)
            self.normals, self.values = basis @ normals, targets @ basis.T
        if self.normals.shape != normals.shape:
            columns = np.maximum(np.abs(normals).max(axis=0), 1e-300)
            shares = np.linalg.lstsq((self.normals / columns).T, (normals / columns).T)[0]
            sizes = np.abs(shares) + 1e-5 * np.abs(shares).max(axis=0, initial=0)
            agree = np.abs(self.values @ shares - targets) <= 1e-9 * np.abs(self.values) @ sizes
            refuse_unless(
                agree, targets, "values", "agree with the other constraints, which imply it"
            )

    @cached_property
    def origin(self) -> Array:  # type: ignore[override]
        return (np.linalg.pinv(self.normals) @ self.values[..., None])[..., 0]

    @cached_property
    def directions(self) -> Array:  # type: ignore[override]
        return _complement(self.normals)


class Span(FlatSet):
    """The points whose coordinates are ``origin + u @ directions``, for any u.

    Examples
    --------
    >>> independent = ig.projections.Span([0, 0, 0], [[1, 0, 1], [0, 1, 1]], "natural")
    >>> table = ig.families.Categorical(probabilities=[0.5, 0, 0.25, 0.25])
    >>> ig.projections.m_projection(table, independent).point
    Categorical(probabilities=[0.375, 0.125, 0.375, 0.125])
    """

    def __init__(self, origin: ArrayLike, directions: ArrayLike, coordinates: Coordinates) -> None:
        self.origin, given = _finite(origin, "origin", 1), _finite(directions, "directions", 2)
        letters = "...o,mo" if np.ndim(directions) > 1 else "...o,o"
        self._labels = match_labels(letters, origin=origin, directions=directions)
        if given.ndim > 2 or given.shape[1] != self.origin.shape[-1]:
            raise ValueError(
                f"directions has shape {given.shape}, but needs rows like the origin's."
            )
        self._describe(coordinates, given.shape[1])
        self.directions = _basis(given) @ given

    @cached_property
    def normals(self) -> Array:  # type: ignore[override]
        return _complement(self.directions)

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        return self.origin @ self.normals.T


def unmoved(side: Side, y: Array) -> Foot:
    """The point itself, as its own foot where it is on the manifold."""
    usable = inside(side.other, y)
    report = {"converged": True, "n_iter": 0, "history": np.zeros(0)}
    return Foot(gradient_where(side.other, y, usable), y, np.zeros(usable.shape), usable, report)


class HalfSpace(Set):
    """The points whose coordinates satisfy ``normal @ coordinates <= bound``, or a batch."""

    def __init__(self, normal: ArrayLike, bound: ArrayLike, coordinates: Coordinates) -> None:
        self.normal, self.bound = _finite(normal, "normal", 1), _finite(bound, "bound", 0, True)
        self._labels = match_labels("...o,...", normal=normal, bound=bound)
        refuse_unless(self.normal.any(axis=-1), self.normal, "normal", "not be zero")
        broadcast_batches({"normal": self.normal.shape[:-1], "bound": self.bound.shape})
        self._describe(coordinates, self.normal.shape[-1])
        #: The hyperplane on which the bound is met.
        self.boundary = Affine(self.normal[..., None, :], self.bound[..., None], coordinates)

    def _project(self, side: Side, y: Array, near: Array, **options: Unpack[Options]) -> Foot:
        itself = unmoved(side, y)
        within = itself.found & (
            dot(self.normal, itself.x if side.is_own(self.coordinates) else y) <= self.bound
        )
        if within.all():
            return itself.where(within, itself)  # broadcast against a batch of sets
        return self.boundary._project(side, y, near, **options).where(~within, itself)


class Curved(Set):
    """A model whose coordinates are a smooth function of some parameters.

    Parameters
    ----------
    function : callable
        From rows of parameters, shape (n, k), to rows of coordinates, shape (n, dim).
    start : array_like
        The parameters to search from, or a batch of them. The foot is a local minimum.
    jacobian : callable, optional
        The derivatives, shape (n, dim, k). The default is to take differences.

    Examples
    --------
    >>> def as_wide_as_far(u):  # N(u, u²)
    ...     return np.hstack([u, 2 * u**2])
    >>> model = ig.projections.Curved(as_wide_as_far, [1], "expectation")
    >>> ig.projections.m_projection(ig.families.Normal(mean=1, variance=5), model).parameters
    array([2.])
    """

    _is_convex = False

    def __init__(
        self,
        function: Callable[[Array], ArrayLike],
        start: ArrayLike,
        coordinates: Coordinates,
        jacobian: Callable[[Array], ArrayLike] | None = None,
    ) -> None:
        self.function, self.jacobian, self.start = function, jacobian, _finite(start, "start", 1)
        check_functions(function=function)
        check_functions(jacobian=jacobian, optional=True)
        with np.errstate(all="ignore"):
            rows = function(self.start.reshape(-1, self.start.shape[-1]).copy())
        self._describe(
            coordinates, np.atleast_1d(as_real(rows, "The result of function")).shape[-1]
        )

    def _call(self, name: str, u: Array, *shape: int) -> Array:
        rows = u.reshape(-1, u.shape[-1])
        result: Any = as_real(getattr(self, name)(rows.copy()), f"The result of {name}")
        if result.shape != (len(rows), *shape):
            raise ValueError(
                f"{name} must turn parameters of shape {rows.shape} into shape "
                f"{(len(rows), *shape)}, but returned {result.shape}."
            )
        return np.asarray(result, np.float64).reshape(u.shape[:-1] + shape)

    def _point(self, u: Array) -> Array:
        return self._call("function", u, self.dim)

    def _tangents(self, u: Array) -> Array:
        return self._call("jacobian", u, self.dim, u.shape[-1]).mT

    def _project(self, side: Side, y: Array, near: Array, **options: Unpack[Options]) -> Foot:
        is_own = side.is_own(self.coordinates)
        problem = OnModel(side, y, is_own, self._point, self._tangents if self.jacobian else None)
        batch = broadcast_batches({"the points": y.shape[:-1], "start": self.start.shape[:-1]})
        start = np.broadcast_to(self.start, batch + self.start.shape[-1:])
        usable = np.isfinite(problem.value(start)[0])
        refuse_unless(
            usable, start, "start", "give a point of the manifold, at a finite divergence"
        )
        u, residual, found, report = descend(problem, problem.nudged(start), **options)
        pair = self._point(u), problem.potential.gradient(self._point(u))
        return Foot(pair[not is_own], pair[is_own], residual, found, report, u)
