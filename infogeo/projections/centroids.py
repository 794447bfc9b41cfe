"""Centroids: the point with the least weighted mean divergence to some others."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import between, dot
from infogeo._checks import (
    Argument,
    Array,
    Result,
    check_choice,
    real_parameter,
    refuse_unless,
)
from infogeo._descent import Local, descend
from infogeo._iteration import (
    ARRAYS,
    Options,
    Report,
    Step,
    check_options,
    exact_report,
    iterate,
    warn,
)
from infogeo._labels import match_labels
from infogeo._matrices import symmetrized
from infogeo.families.categorical import Categorical
from infogeo.families.distribution import Distribution
from infogeo.families.exponential import ExponentialFamily
from infogeo.families.mixture import as_member, is_list_of_members
from infogeo.manifolds._domain import where_inside
from infogeo.manifolds.base import BregmanManifold, Flat
from infogeo.manifolds.potential import Potential
from infogeo.projections import _histograms
from infogeo.projections._space import Points, recentred
from infogeo.projections._weights import read_shares, weighted_mean

Kind = Literal["bregman", "kl", "jeffreys", "jensen", "jensen_shannon"]


@dataclass(frozen=True, kw_only=True)
class Centroid(Report):
    """A centroid, and how the search for it ended."""

    #: In the form in which the points were given.
    point: Any
    #: The weighted mean of its divergences to the points.
    divergence: Result


def _pooled(members: Any, shares: Array, argument: Argument) -> Any:
    """By pairs, in the family's own stable forms: neither θ nor η keeps digits far from 0."""
    if argument == "second" and isinstance(members, Categorical):
        return members._with(
            probabilities=(shares[..., None, :] @ members.probabilities)[..., 0, :]
        )
    members = members._flat(shares.shape)[np.arange(shares.size).reshape(shares.shape)]
    while (count := shares.shape[-1]) > 1:
        first, second = np.arange(0, count, 2), np.minimum(np.arange(1, count + 1, 2), count - 1)
        p, q = members[..., first], members[..., second]
        a, b = shares[..., first], shares[..., second] * (second != first)
        shares, mixed = a + b, (a > 0) & (b > 0)
        parts = np.where(mixed, np.stack([a, b]) / shares, 0.5)
        if argument == "first":
            joint = p._between(q, *parts)
        else:
            joint = p._from_moments(p._pool([p._moments(), q._moments()], parts))
        members = joint._where(mixed, p._where(a > 0, q))
        if not members._validity().all():
            raise ValueError("The members have no mass in common, so every divergence is infinite.")
    return members[..., 0]


def _sided(points: Points, shares: Array, argument: Argument) -> Array:
    """θ of the mean in the coordinates of the free argument's divergence."""
    side = points.side(argument)
    mean = weighted_mean(points.dual(side), shares)
    return np.asarray(points.manifold.to_natural(mean)) if side.is_natural else mean


class _Jeffreys:
    """Up to a constant, the mean is B(c : from_eta) + B(from_theta : c), with the two means."""

    def __init__(self, potential: Potential, from_eta: Array, from_theta: Array) -> None:
        self.potential, self.from_eta, self.from_theta = potential, from_eta, from_theta
        self.eta = potential.gradient(from_eta)

    def value(self, u: Array) -> tuple[Array, Array]:
        B = self.potential.divergence
        value = where_inside(
            self.potential, lambda c: B(c, self.from_eta) + B(self.from_theta, c), u
        )
        return value, 100 * value

    def expand(self, u: Array) -> Local:
        slope, metric = self.potential.gradient(u), self.potential.hessian(u)
        away = u - self.from_theta
        gradient = slope - self.eta + np.vecdot(metric, away[..., None, :])
        size = np.vecdot(np.abs(metric), (np.abs(u) + np.abs(away))[..., None, :])
        size += np.abs(slope) + np.abs(self.eta)
        third = (metric - self.potential.hessian(u - 1e-4 * away)) * 1e4
        return Local(gradient, size, [symmetrized(2 * metric + third), 2 * metric])


def _jeffreys(points: Points, shares: Array, **options: Unpack[Options]) -> Centroid:
    M = points.manifold
    usable = np.isfinite(points.theta).all(-1) & np.isfinite(points.eta).all(-1) | (shares == 0)
    each = np.broadcast_to(points.theta, (*usable.shape, M.dim))
    refuse_unless(usable, each, "points", "be off the manifold's edge, or have no weight")
    ends = (
        np.asarray(M.to_natural(weighted_mean(points.eta, shares))),
        weighted_mean(points.theta, shares),
    )
    theta, residual, found, report = descend(
        _Jeffreys(M.primal, *ends), np.mean(ends, axis=0), **options
    )
    if not found.all():
        warn(f"centroid stopped at a residual of {residual.max():.3g}.")
    weighted = np.where(shares[..., None] > 0, points.theta, theta[..., None, :])
    divergence = dot(shares, M.symmetrized_divergence(weighted, theta[..., None, :]))
    report |= {"residual": residual[()]}
    return Centroid(point=points.like(theta), divergence=points.number(divergence), **report)


def _jensen(
    points: Points, shares: Array, flat: Flat, skew: float, **options: Unpack[Options]
) -> Centroid:
    """By the concave-convex procedure: the gradient at c is the mean of those part way to c."""
    is_natural = points.manifold._is_natural(flat)
    M, x = (points.manifold, points.theta) if is_natural else (points.manifold.dual, points.eta)

    def step(centre: Array) -> Step[Array]:
        gaps = M.jensen_divergence(x, centre[..., None, :], skew)
        slopes = M.primal.gradient(between(x, centre[..., None, :], np.array(skew)))
        return Step(
            np.asarray(M.to_natural(weighted_mean(slopes, shares))), dot(shares, gaps).sum()
        )

    run = iterate(
        step, weighted_mean(x, shares), name="centroid", tol=1e-11, chart=ARRAYS, **options
    )
    theta = run.after if is_natural else np.asarray(M.to_expectation(run.after))
    divergence = dot(shares, M.jensen_divergence(x, run.after[..., None, :], skew))
    return Centroid(point=points.like(theta), divergence=points.number(divergence), **run.report)


@np.errstate(all="ignore")
def centroid(
    points: Any,
    weights: ArrayLike | None = None,
    divergence: Kind = "bregman",
    *,
    argument: Argument = "second",
    manifold: BregmanManifold | None = None,
    flat: Flat = "natural",
    skew: float = 0.5,
    **options: Unpack[Options],
) -> Centroid:
    """The point c with the least weighted mean divergence to some points.

    Parameters
    ----------
    points : probability vectors, members of a family, or θ on a `manifold`
        They run along the last batch axis, as `weights` does. Earlier axes are separate problems.
    divergence : str
        "bregman", which for distributions is "kl", with c as the given `argument`; "jeffreys", the
        sum of both orders; "jensen", the gap of the potential of the `flat` coordinates, with the
        weight `skew` on c; or, for probability vectors, "jensen_shannon".

    Examples
    --------
    >>> p, q = [0.1, 0.2, 0.7], [0.5, 0.4, 0.1]
    >>> ig.projections.centroid([p, q], divergence="jensen_shannon").point.round(7)
    array([0.2958147, 0.3253744, 0.3788109])
    >>> ig.projections.centroid(ig.families.Normal(mean=[-1, 1], variance=1)).point
    Normal(mean=0., variance=2.)
    """
    check_choice(divergence, "divergence", "bregman", "kl", "jeffreys", "jensen", "jensen_shannon")
    check_choice(argument, "argument", "first", "second")
    check_choice(flat, "flat", "natural", "expectation", "e", "m")
    if not 0 < real_parameter(skew, "skew") < 1:
        raise ValueError(f"skew is {skew}, but must be above 0 and below 1.")
    given = points if manifold is not None else as_member(points, "points")
    check_options(options)
    match_labels("...o,...", points=given, weights=weights)
    by_outcome = isinstance(given, Categorical) and divergence != "jensen"
    moved_back: Any
    given, moved_back = (given, lambda point: point) if by_outcome else recentred(given)
    located = Points(given, manifold, "points")
    shares, members = read_shares(weights, located.theta.shape[:-1], "points"), located.members

    if isinstance(members, Categorical) and divergence in ("jeffreys", "jensen_shannon"):
        solve = _histograms.jeffreys if divergence == "jeffreys" else _histograms.jensen_shannon
        masses, least, report = solve(members.probabilities, shares, **options)
        point = members._with(probabilities=masses)._published(located.single)
        found = Centroid(point=point, divergence=located.number(least), **report)
    elif divergence == "jensen_shannon":
        raise ValueError("jensen_shannon is for probability vectors. Try 'jensen' with flat='m'.")
    elif divergence == "jeffreys":
        found = _jeffreys(located, shares, **options)
    elif divergence == "jensen":
        found = _jensen(located, shares, flat, skew, **options)
    elif isinstance(members, ExponentialFamily):
        point = _pooled(members, shares, argument)
        p, q = (point[..., None], members) if argument == "first" else (members, point[..., None])
        least = located.number(dot(shares, p._kl(q)))
        found = Centroid(point=point._published(located.single), divergence=least, **exact_report())
    else:
        theta = _sided(located, shares, argument)
        least = located.number(dot(shares, located.divergence_from(theta[..., None, :], argument)))
        found = Centroid(point=located.like(theta), divergence=least, **exact_report())

    if manifold is None and not (isinstance(points, Distribution) or is_list_of_members(points)):
        return replace(found, point=moved_back(found.point).probabilities)
    return replace(found, point=moved_back(found.point))
