"""Intersections of convex sets, by Dykstra's algorithm in its Bregman form."""

from contextlib import suppress
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from infogeo._arithmetic import dot, minus
from infogeo._checks import Array
from infogeo._descent import descend
from infogeo._iteration import ARRAYS, Options, Step, iterate
from infogeo._labels import match_labels
from infogeo.families.exponential import joined
from infogeo.manifolds.potential import EPS
from infogeo.projections._feet import Bounded, Foot, finite_size, may_stop_short, misses
from infogeo.projections._space import Side
from infogeo.projections.sets import FlatSet, HalfSpace, Set, unmoved

_TOLERANCE = 1e-11


class _Empty(Exception):
    """The argument says for which points of the batch a foot may still exist."""


class Intersection(Set):
    """The points in all of some affine sets, half-spaces and balls.

    They must be convex in the coordinates that make the projection unique.
    """

    def __init__(self, *sets: Set) -> None:
        if not sets or not all(isinstance(each, Set) for each in sets):
            raise TypeError(f"An intersection needs one or more sets, but got {sets!r}.")
        nested = [each.sets if isinstance(each, Intersection) else [each] for each in sets]
        self.sets: list[Set] = [each for group in nested for each in group]
        named = {f"set {number}": each for number, each in enumerate(sets)}
        self._labels = match_labels(",".join("o" * len(sets)), **named)
        self._describe(sets[0].coordinates, sets[0].dim)

    def _is_convex_for(self, side: Side) -> bool:
        return False  # running out of iterations proves nothing

    def _check(self, side: Side) -> None:
        for number, each in enumerate(self.sets):
            each._check(side)
            if not each._is_convex_for(side):
                raise ValueError(
                    f"Set {number} of the intersection is not convex in the coordinates of the "
                    "free argument. An e-projection needs m-flat sets; an m-projection, e-flat."
                )

    def _project(self, side: Side, y: Array, near: Array, **options: Unpack[Options]) -> Foot:
        feet = [each._project(side, y, y) for each in self.sets]
        found = np.all(np.broadcast_arrays(*[foot.found for foot in feet]), axis=0)
        if not found.all():
            raise _empty(found)
        y = np.broadcast_to(y, (*found.shape, self.dim))
        is_polyhedron = all(isinstance(each, FlatSet | HalfSpace) for each in self.sets)
        if not is_polyhedron or may_stop_short(options):
            return self._by_dykstra(side, y, **options)
        # Dykstra's sweeps crawl where faces are nearly parallel, and never prove a set empty.
        with suppress(ValueError):
            limits: Options = {"max_iter": 100}
            foot = self._by_dykstra(side, y, **(limits | options))
            if foot.found.all() and (self._misses(side, y, foot.x) < 1e-10).all():
                return foot
        problem = Bounded(side.other, y, *self._constraints)
        u, _, _, report = descend(problem, problem.start, **options)
        x = side.other.gradient(problem.point(u))
        residual = self._misses(side, y, x, u != 0)
        if not (residual < 1e-8).all():
            raise _empty(residual < 1e-8)
        return Foot(x, problem.point(u), residual, residual < 1e-8, report)

    def _by_dykstra(self, side: Side, y: Array, **options: Unpack[Options]) -> Foot:
        dykstra, start = _Dykstra(self.sets, side, y), np.zeros((len(self.sets), *y.shape))
        try:
            run = iterate(dykstra.sweep, start, name=None, tol=_TOLERANCE, chart=ARRAYS, **options)
        except _Empty as error:
            raise _empty(error.args[0]) from None
        settled = dykstra.residual <= _TOLERANCE
        return Foot(dykstra.foot.x, dykstra.foot.y, dykstra.residual, settled, run.report)

    @cached_property
    def _constraints(self) -> tuple[Array, Array, Array]:
        """A polyhedron's normals and values, and which of them are only bounds."""
        planes: list[Any] = [getattr(each, "boundary", each) for each in self.sets]
        batch = np.broadcast_shapes(*[plane.normals.shape[:-2] for plane in planes])
        normals = [
            np.broadcast_to(plane.normals, batch + plane.normals.shape[-2:]) for plane in planes
        ]
        is_bound = np.repeat(
            [isinstance(s, HalfSpace) for s in self.sets], [n.shape[-2] for n in normals]
        )
        return (
            np.concatenate(normals, axis=-2),
            joined(*[plane.values for plane in planes]),
            is_bound,
        )

    def _misses(self, side: Side, y: Array, x: Array, pressed: Any = False) -> Array:
        normals, values, is_bound = self._constraints
        excess = misses(normals, values, x, side.other.gradient(y))
        return np.max(
            np.where(is_bound & ~np.asarray(pressed), excess, np.abs(excess)), axis=-1, initial=0
        )


def _empty(found: Array) -> ValueError:
    where = f" for point {list(map(int, np.argwhere(~found)[0]))}" if found.shape else ""
    return ValueError(f"The sets have no point of the manifold in common{where}.")


class _Dykstra:
    """The state is the push that each set has given the point, in the dual coordinates."""

    def __init__(self, sets: list[Set], side: Side, y: Array) -> None:
        self.sets, self.side, self.y = sets, side, y
        self.start = unmoved(side, y)
        self.is_flat = np.array([isinstance(each, FlatSet) for each in sets])

    def sweep(self, before: Array) -> Step[Array]:
        first = foot = unmoved(self.side, self.y - before.sum(axis=0))
        pushes, moves, terms = before.copy(), [], []
        for number, each in enumerate(self.sets):
            last, foot = foot, each._project(self.side, foot.y + before[number], foot.y)
            if not (foot.found & last.found).all():
                raise ValueError("A step left the manifold: the sets may have no point in common.")
            change = minus(last.y, foot.y)
            pushes[number] += change
            moves.append(np.abs(dot(change, minus(last.x, foot.x))))
            terms.append(dot(pushes[number], foot.x))
        terms.append(self.side.other.value(foot.y))

        # The square of the moves is a symmetrised divergence, as is that of the whole way.
        moved = np.sum(moves, axis=0)
        whole = np.abs(dot(minus(self.y, foot.y), minus(self.start.x, foot.x)))
        rounding = dot(np.abs(foot.x), finite_size(foot.y))
        self.foot = foot
        self.residual = np.where(
            moved == 0, 0, np.sqrt(moved / (np.nan_to_num(whole, posinf=0) + rounding))
        )

        # If the point goes round in a circle while every push grows, no point is in all the sets.
        circling = np.abs(dot(minus(first.y, foot.y), minus(first.x, foot.x))) < 1e-10 * moved
        growing = (np.vecdot(pushes - before, pushes) > 0) | (pushes == before).all(axis=-1)
        growing = growing.T | self.is_flat
        empty = circling & growing.all(axis=-1).T & (self.residual > EPS**0.5)
        if empty.any():
            raise _Empty(~empty)
        return Step(pushes, np.sum(terms), self.residual.max(initial=0), np.abs(terms).sum())
