"""The Fréchet mean, in Rao's distance."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, tolerance
from infogeo._iteration import Options, Report, Step, iterate
from infogeo._labels import match_labels
from infogeo.fisher_rao._charts import check_members, coordinates, members_at
from infogeo.fisher_rao.rao import geodesic, velocities
from infogeo.projections._space import recentred
from infogeo.projections._weights import read_shares


@dataclass(frozen=True, kw_only=True)
class FrechetMean(Report):
    """The residual is the length of the mean logarithm, over the root of the `variance`."""

    point: Any
    #: The mean squared distance to the points.
    variance: float


@np.errstate(all="ignore")
def frechet_mean(
    points: Any, weights: ArrayLike | None = None, *, tol: float = 1e-6, **options: Unpack[Options]
) -> FrechetMean:
    """The member with the least mean squared distance to a batch that lies along one axis.

    Examples
    --------
    >>> ig.fisher_rao.frechet_mean(ig.families.Exponential(rate=[1, 100])).point.rate.round(4)
    np.float64(10.0)
    """
    check_members(points=points)
    match_labels("...,...", points=points, weights=weights)
    tol, shares = tolerance(tol, "tol"), read_shares(weights, points.batch_shape, "points")
    if shares.ndim != 1:
        raise ValueError("points and weights must lie along one axis.")
    wide, moved_back = recentred(points._wide[shares > 0])
    shares = shares[shares > 0]

    def measure(point: Any) -> tuple[Any, float, Array, float]:
        # On an edge that all the members share, the infinite coordinates stay as they are.
        logs = np.where(free, velocities(point, wide), 0)
        metric = np.where(free & free[:, None], point._fisher(), 0)
        if not (np.isfinite(logs).all() and np.isfinite(metric).all()):
            raise ValueError("points are so extreme that θ cannot hold their mean.")
        pull = shares @ logs
        return point, shares @ np.sum(logs @ metric * logs, axis=1), pull, pull @ metric @ pull

    def step(state: tuple[Any, float, Array, float]) -> Step[Any]:
        point, variance, pull, square = state
        if square <= tol * tol * variance:
            return Step(state, variance, np.sqrt(square / variance) if square else 0)
        for length in 2.0 ** -np.arange(30):
            moved = members_at(point, coordinates(point) + length * pull)
            if not moved._validity():
                continue
            # Near the end the variance changes by less than its error, but the pull does not.
            trial, is_near = measure(moved), square < 1e-4 * variance
            if trial[3] < 0.9 * square if is_near else trial[1] < variance - length * square / 2:
                return Step(trial, trial[1], np.sqrt(trial[3] / trial[1]))
        raise ValueError(f"The mean cannot be found to tol={tol:g}. Try a larger one.")

    # Means of pairs along geodesics come close, and leave any edge that they can.
    means, totals = wide, shares
    while len(totals) > 1:
        first, second = np.arange(0, len(totals), 2), np.arange(1, len(totals) + 1, 2) % len(totals)
        sums = totals[first] + totals[second]
        means, totals = geodesic(means[first], means[second], totals[second] / sums)._wide, sums
    free = np.isfinite(coordinates(start := means[0]))
    if not members_at(start, coordinates(start))._validity():
        raise ValueError("points all lie on an edge, or at an extreme, that θ cannot describe.")
    run = iterate(step, measure(start), name="frechet_mean", tol=tol, **options)
    point = moved_back(run.after[0])._published(points._single)
    return FrechetMean(point=point, variance=float(run.after[1]), **run.report)
