"""Bregman balls, bisectors and Voronoi cells. Each takes members, or θ on a manifold."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import between, dot, minus
from infogeo._blocks import over_blocks
from infogeo._checks import (
    Argument,
    Array,
    OutsideDomain,
    Result,
    as_real,
    broadcast_batches,
    refuse_unless,
    tolerance,
)
from infogeo._iteration import Options, Report, Step, iterate
from infogeo._labels import match_labels
from infogeo._quadratic import bounded_step
from infogeo._variants import core
from infogeo.families import Categorical
from infogeo.families._batch import by_rows
from infogeo.families.domains import NON_NEGATIVE
from infogeo.families.fields import frozen
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.measures import BetaMeasures
from infogeo.projections._feet import Foot
from infogeo.projections._space import Points, Side, recentred
from infogeo.projections.sets import HalfSpace, Set, unmoved

_CLEAR = 1e-7  # a lead, relative to its terms, that even numerical coordinates cannot be off by


class Ball(Set):
    """The points x within `radius` of a centre, with x as the given `argument` of the divergence.

    It can be projected on with that same argument free, for which it is convex.

    Examples
    --------
    >>> Poisson = ig.families.Poisson
    >>> ig.projections.Ball(Poisson(rate=1), 0.5, argument="first").contains(Poisson(rate=[2, 3]))
    array([ True, False])
    """

    def __init__(
        self,
        centre: Any,
        radius: ArrayLike,
        *,
        argument: Argument,
        manifold: BregmanManifold | None = None,
    ) -> None:
        self._centre, self.argument = Points(centre, manifold, "centre"), argument
        self._side = self._centre.side(argument)
        self.centre = self._centre.like(self._centre.theta)
        self.radius = frozen(as_real(radius, "radius"))[()]
        self._labels = match_labels("...o,...", centre=self._centre, radius=radius)
        NON_NEGATIVE.check(np.asarray(self.radius), "radius")
        broadcast_batches({"centre": self._centre.theta.shape[:-1], "radius": self.radius.shape})
        self._describe("natural" if self._side.is_natural else "expectation", self._side.own.dim)

    def contains(self, points: Any) -> Result:
        """Whether each point is in the ball."""
        return (
            _divergences(self._centre.alike(points, "points", True), self._centre, self.argument)
            <= self.radius
        )[()]

    def _check(self, side: Side) -> None:
        super()._check(side)
        if not side.is_own(self.coordinates):
            raise ValueError(
                "A ball is projected on only with its own divergence and free argument."
            )

    def _project(self, side: Side, y: Array, near: Array, **options: Unpack[Options]) -> Foot:
        """The foot is on the straight line to the centre, in the dual coordinates."""
        centre = self._centre.dual(side)

        with suppress(ValueError):  # equal potentials may be different objects
            apart = side.other.divergence(centre, y), self._side.other.divergence(centre, y)
            if not np.allclose(*apart, rtol=1e-6, atol=0):
                raise TypeError("The ball belongs to another manifold or family than the points.")

        def excess(t: Array) -> Array:
            at = unmoved(side, between(centre, y, t))
            reach = side.other.divergence(centre, np.where(at.found[..., None], at.y, centre))
            return np.where(at.found, reach - self.radius, np.inf)

        shape = np.broadcast_shapes(centre.shape[:-1], y.shape[:-1], np.shape(self.radius))
        # Bisecting the bits of t finds it to the last place, however small it is.
        low, high = np.zeros(shape, np.int64), np.full(shape, np.float64(1).view(np.int64))
        low = np.where(excess(np.ones(shape)) <= 0, high, low)
        while (high - low > 1).any():
            middle = np.asarray(low + (high - low) // 2)
            within = excess(middle.view(np.float64)) <= 0
            low, high = np.where(within, middle, low), np.where(within, high, middle)
        t = low.view(np.float64)
        foot, miss = unmoved(side, between(centre, y, t)), np.abs(excess(t))
        residual = np.where((t < 1 - 1e-15) & (miss > 0), miss / self.radius, 0)
        return foot._replace(residual=residual, found=foot.found & ((t > 0) | (self.radius == 0)))


def _divergences(points: Points, others: Points, argument: Argument) -> Array:
    """With the points as this argument."""
    first, second = (points, others) if argument == "first" else (others, points)
    if first.members is not None and second.members is not None:
        return np.asarray(first.members.kl_divergence(second.members))
    return np.asarray(first.manifold.bregman_divergence(first.theta, second.theta))


@np.errstate(all="ignore")
def bisector(
    first: Any, second: Any, *, argument: Argument, manifold: BregmanManifold | None = None
) -> HalfSpace:
    """The points x that are no further from `first` than from `second`, with x as that argument.

    The bisector itself is the `boundary` of this half-space.
    """
    near = Points(first, manifold, "first")
    far, side = near.alike(second, "second", True), near.side(argument)
    broadcast_batches({"first": near.theta.shape[:-1], "second": far.theta.shape[:-1]})
    normal = minus(far.dual(side), near.dual(side))
    bound = dot(normal, near.own(side)) + _divergences(near, far, argument)
    if not (np.isfinite(normal).all() and np.isfinite(bound).all() and normal.any(axis=-1).all()):
        raise ValueError("A bisector needs two different points, both off the manifold's edge.")
    half = HalfSpace(normal, bound, "natural" if side.is_natural else "expectation")
    half._labels = near._labels
    return half


@np.errstate(all="ignore")
def voronoi_cells(
    points: Any, sites: Any, *, argument: Argument, manifold: BregmanManifold | None = None
) -> Result:
    """For each point, as that argument, the nearest site's index: -1 if all are at infinity."""
    located = Points(points, manifold, "points")
    fixed = located.alike(sites, "sites")
    side = located.side(argument)
    if fixed.theta.ndim != 2 or not len(fixed.theta):
        raise ValueError("sites must be one or more points, along one batch axis.")
    own = _coordinates(located, side.is_natural)
    shape, own = own.shape[:-1], own.reshape(-1, located.manifold.dim)
    cells = _clear_cells(own, fixed, side)
    if not len(unclear := np.flatnonzero(cells < 0)):
        return cells.reshape(shape)[()]
    flat: Any = (
        located.theta.reshape(own.shape)
        if located.members is None
        else located.members._flat(shape)
    )

    def nearest(rows: Array) -> Array:
        if fixed.members is None:
            values = _divergences(located.alike(flat[rows], "points"), fixed, argument)
        elif argument == "first":
            values = flat[rows[:, 0]].pairwise_kl(fixed.members)
        else:
            values = fixed.members.pairwise_kl(flat[rows[:, 0]]).T
        best = values.argmin(axis=-1)
        return np.where(values[np.arange(len(best)), best] < np.inf, best, -1)

    cost = fixed.theta.size if fixed.members is None else len(fixed.theta) // 4 + 1
    cells[unclear] = by_rows(nearest, cost, unclear[:, None])
    return cells.reshape(shape)[()]


def _coordinates(points: Points, is_natural: bool) -> Array:
    """Those of members stay infinite on an edge, where `Points` may stand in a finite θ."""
    if not is_natural:
        return points.eta
    return points.theta if points.members is None else np.asarray(points.members.natural)


@np.errstate(all="ignore")
def _clear_cells(own: Array, sites: Points, side: Side) -> Array:
    """The cells by the sites' linear forms; or -1, where rounding could change their order."""
    cells = np.full(len(own), -1)
    slopes = np.ascontiguousarray(_coordinates(sites, not side.is_natural))
    if not (len(own) and np.isfinite(slopes).all()):
        return cells
    try:
        offsets = -np.asarray(side.other.value(slopes))
    except OutsideDomain:  # rounding has put a site on the edge
        return cells
    steepest = np.sqrt(dot(slopes, slopes).max())
    # Rounding a site's coordinates moves its potential by so much, as for a very narrow normal.
    drift = np.nansum(np.abs(slopes * _coordinates(sites, side.is_natural)), axis=1)
    level = 1 + np.max(np.abs(offsets) + drift) + steepest

    def work(block: slice) -> tuple[()]:
        rows = np.ascontiguousarray(own[block])
        labels, (best, second) = core.batches.best_centres(rows, slopes, offsets)
        size = level + steepest * np.sqrt(core.batches.squared_gap.summed(rows, 0))
        cells[block] = np.where(best - second > _CLEAR * size, labels, -1)
        return ()

    blocks = len(own) * (slopes.size + 128) >> 23  # none, or an even number of equal ones
    over_blocks(work, len(own), len(own) // max(blocks + blocks % 2, 1) + 32)
    return cells


@dataclass(frozen=True, kw_only=True)
class EnclosingBall(Report):
    """The residual is the gap over the radius."""

    ball: Ball
    #: The radius exceeds the least possible by at most this.
    gap: float
    #: The certificate: the mean divergence to the centre under these weights, which is the radius
    #: less the gap, is the least that any centre has.
    weights: Array


@np.errstate(all="ignore")
def enclosing_ball(
    points: Any,
    *,
    argument: Argument,
    manifold: BregmanManifold | None = None,
    tol: float = 1e-10,
    **options: Unpack[Options],
) -> EnclosingBall:
    """The smallest `Ball` that holds some points, which take this argument of the divergence.

    Examples
    --------
    >>> corners, plane = [[0, 0], [2, 0], [1, 0.5]], ig.manifolds.Euclidean(2)
    >>> found = ig.projections.enclosing_ball(corners, argument="first", manifold=plane)
    >>> found.ball.centre.round(9), found.ball.radius.round(9)
    (array([1., 0.]), np.float64(0.5))
    """
    shifted, moved_back = recentred(points)
    located = Points(shifted, manifold, "points")
    side, tol = located.side(argument), tolerance(tol, "tol")
    x, potential = located.own(side), side.own
    is_histogram = isinstance(located.members, Categorical) and argument == "first"
    if is_histogram:  # with all its outcomes, any of which may be impossible
        x = shifted._wide.probabilities
        potential = BetaMeasures(x.shape[-1], 0).primal
    if x.ndim != 2 or not len(x):
        raise ValueError("points must be one or more, along one batch axis.")
    refuse_unless(np.isfinite(x).all(axis=-1), x, "The coordinates of points", "be finite")

    def centre_of(weights: Array) -> Array:
        heaviest = x[weights.argmax()]
        return heaviest + weights @ (x - heaviest)

    def step(weights: Array) -> Step[Array]:
        """Newton's method for the weights, among the points that have some and the furthest."""
        centre = centre_of(weights)
        reach = potential.divergence(x, centre)
        mean, radius = float(dot(weights, reach)), reach.max()
        if not radius < np.inf:
            raise ValueError("points are so far apart that the radius is beyond float64.")
        residual = 1 - mean / radius if radius else 0
        if residual <= tol:
            return Step(weights, -mean, residual)
        most = 2 * x.shape[1] + 8
        chosen = np.union1d(np.argsort(-weights)[:most], np.argsort(-reach)[:most])
        away = x[chosen] - centre
        # The weights sum to 1 by a penalty, whose multiplier at the solution is the mean.
        gram = dot(away[:, None], potential.hessian_times(centre, away)) + 100 * radius
        units = np.sqrt(np.diagonal(gram))
        current, slack = weights[chosen], (mean - reach[chosen]) / units
        slack += (gram - 100 * radius) @ current / units + 100 * radius * (
            current.sum() - 1
        ) / units
        bounds = np.zeros(len(chosen)), np.full(len(chosen), np.inf)
        goal = np.zeros(len(x))
        goal[chosen] = (
            bounded_step(gram / units / units[:, None], slack, current * units, *bounds) / units
        )
        for length in 2.0 ** -np.arange(40):
            trial = weights + length * (goal / goal.sum() - weights)
            used, middle = trial > 0, centre_of(trial)
            finite = np.isfinite(potential.gradient(middle)) | (x == middle).all(axis=0)
            if finite.all() and trial[used] @ potential.divergence(x[used], middle) >= mean * (
                1 - 1e-13
            ):
                return Step(trial, -mean, residual)
        return Step(weights, -mean, residual)

    run = iterate(step, np.full(len(x), 1 / len(x)), name="enclosing_ball", tol=tol, **options)
    centre = centre_of(run.before)
    if is_histogram:
        ball_centre = moved_back(shifted._with(probabilities=centre)._published(located.single))
    else:
        ball_centre = moved_back(
            located.like(centre if side.is_natural else potential.gradient(centre))
        )
    pair = located.alike(points, "points"), located.alike(ball_centre, "centre")
    radius = _divergences(*pair, argument).max()
    ball = Ball(ball_centre, radius, argument=argument, manifold=manifold)
    gap = max(float(radius + run.report["history"][-1]), 0)
    return EnclosingBall(ball=ball, gap=gap, weights=run.before, **run.report)
