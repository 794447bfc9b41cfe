"""Bregman projections of either kind, and their statistical names."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from infogeo._checks import Argument, Array, Result, entry, first_true, refuse_unless
from infogeo._iteration import Options, Report, check_options, warn
from infogeo.manifolds.base import BregmanManifold
from infogeo.projections._feet import Foot, may_stop_short
from infogeo.projections._space import Points, Side
from infogeo.projections.sets import Set


@dataclass(frozen=True, kw_only=True)
class Projection(Report):
    """The residual, one for each point, says how far the geodesic is from meeting the set squarely.

    It is the largest inner product of the geodesic with a direction of the set, or miss of a
    constraint, relative to the size of its terms. For an intersection it is the relative move of
    the last sweep.
    """

    #: The foot, in the form in which the points were given.
    point: Any
    divergence: Result
    #: Those of the foot, on a `Curved` model.
    parameters: Array | None = None


def check_sets(**given: Any) -> None:
    for name, each in given.items():
        if not isinstance(each, Set):
            raise TypeError(
                f"{name} is {each!r}, but must be a set, such as projections.Affine(...)."
            )


def find_foot(side: Side, y: Array, onto: Set, **options: Unpack[Options]) -> Foot:
    """Raises where there is no foot, and warns where the search stopped short."""
    check_sets(onto=onto)
    check_options(options)
    onto._check(side)
    foot = onto._project(side, y, y, **options)
    if foot.found.all():
        return foot
    place = first_true(~foot.found)
    which = f" for {entry('point', place)}" if place else ""
    hopeless = onto._is_convex_for(side) and not may_stop_short(options)
    if hopeless or not np.isfinite(foot.residual).all():
        raise ValueError(
            f"No foot was found{which}: the set misses the manifold, or is at an infinite "
            "divergence from the point, or the foot is too near an edge for float64."
        )
    warn(f"The projection stopped{which} at a residual of {foot.residual[place]:.3g}.")
    return foot


def report_of(foot: Foot) -> dict[str, Any]:
    return foot.report | {"converged": bool(foot.found.all()), "residual": foot.residual[()]}


@np.errstate(all="ignore")
def _project(
    points: Points, onto: Set, argument: Argument, **options: Unpack[Options]
) -> Projection:
    side = points.side(argument)
    points.match_set(onto)
    foot = find_foot(side, points.dual(side), onto, **options)
    theta = foot.x if side.is_natural else foot.y
    divergence = points.divergence_from(theta, argument)
    refuse_unless(divergence < np.inf, divergence, "The least divergence from the set", "be finite")
    return Projection(
        point=points.like(theta),
        divergence=points.number(divergence),
        parameters=foot.parameters,
        **report_of(foot),
    )


def project(
    point: Any,
    onto: Set,
    *,
    argument: Argument,
    manifold: BregmanManifold | None = None,
    **options: Unpack[Options],
) -> Projection:
    """The point of a set that is nearest in divergence, as the first or the second argument.

    Parameters
    ----------
    point : members of a family, or θ
        It may be a batch. Between members the divergence is KL; on a manifold it is B(θ1 : θ2).
    argument : {"first", "second"}
        The argument that ranges over the set. The foot is unique if the set is convex in θ for
        B's first argument, or in η for its second. Otherwise it is a local minimum.

    Examples
    --------
    >>> plane = ig.manifolds.Euclidean(2)
    >>> below = ig.projections.HalfSpace([1, 1], 1, "natural")
    >>> ig.projections.project([[3, 0], [0, 0]], below, argument="first", manifold=plane).point
    array([[ 2., -1.],
           [ 0.,  0.]])
    """
    return _project(Points(point, manifold, "point"), onto, argument, **options)


def e_projection(
    point: Any, onto: Set, *, manifold: BregmanManifold | None = None, **options: Unpack[Options]
) -> Projection:
    """The x in the set with the least KL(x‖point), as in maximum entropy. See `project`.

    It travels along an e-geodesic, and is unique on a set that is m-flat or m-convex.
    """
    points = Points(point, manifold, "point")
    return _project(points, onto, points.argument_of("e"), **options)


def m_projection(
    point: Any, onto: Set, *, manifold: BregmanManifold | None = None, **options: Unpack[Options]
) -> Projection:
    """The x in the set with the least KL(point‖x), as in maximum likelihood. See `project`.

    It travels along an m-geodesic, and is unique on a set that is e-flat or e-convex.
    """
    points = Points(point, manifold, "point")
    return _project(points, onto, points.argument_of("m"), **options)
