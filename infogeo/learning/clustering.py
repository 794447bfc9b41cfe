"""Bregman k-means."""

import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infogeo._blas import one_blas_thread
from infogeo._blocks import over_blocks
from infogeo._checks import Argument, Array, check_choice, count
from infogeo._iteration import Options, Report, Step, iterate
from infogeo._variants import core
from infogeo.families.distribution import Distribution
from infogeo.learning._data import distinct, read_weights, with_farthest
from infogeo.learning._geometries import Euclidean, Geometry, OnManifold, Powers
from infogeo.learning._seeding import draw_rows, seed
from infogeo.manifolds.base import BregmanManifold
from infogeo.manifolds.potential import dot
from infogeo.projections._space import Points

_CACHED = 1 << 16


def _block_rows(geometry: Geometry, k: int) -> int:
    rows = geometry.rows
    if isinstance(rows, np.ndarray):
        return max(2 * _CACHED // rows.shape[1], 64)
    return max(8 * _CACHED // k, int(4 * k * rows.shape[1] * rows.shape[0] / max(rows.nnz, 1)), 64)


def _linear(geometry: Geometry, centres: Array, reference: Array) -> tuple[Array, Array]:
    """Slopes and offsets that give D(x, reference) - D(x, centre)."""
    slopes = geometry.slopes(centres, reference)
    return slopes, -geometry.divergence(reference, centres) - dot(slopes, reference)


def _sums(rows: Any, weights: Array, labels: Array, k: int) -> Array:
    if isinstance(rows, np.ndarray):
        return core.batches.sum_by_label(rows, weights, labels, k)
    chooser = sparse.csr_array((weights, (labels, np.arange(len(labels)))), (k, len(labels)))
    return (chooser @ rows).toarray()


class _Lloyd:
    """Where zeros can make a divergence infinite, each centre also holds a little of the mean.

    That is the exact minimiser once `blend` times its divergence from the mean joins the objective.
    """

    def __init__(self, geometry: Geometry, weights: Array, k: int) -> None:
        self.geometry, self.weights, self.k, self.total = geometry, weights, k, weights.sum()
        self.labels, self.scores = np.zeros(len(weights), np.int64), np.empty(len(weights))
        self.mean = (
            _sums(geometry.rows, np.ascontiguousarray(weights), self.labels, 1)[0] / self.total
        )
        #: Whether to compare divergences directly, because their linear forms would cancel.
        self.is_direct = False
        #: A typical row's divergence from its centre.
        self.unit = 1.0
        #: The size of a small row over that of the mean, if centres need blending; or 0.
        self.dimness = self.blend = 0.0

    def gains(self, centres: Array, block: slice = slice(None)) -> Array:
        """For each centre, D(row, mean) - D(row, centre); or if direct, the second term alone."""
        if self.is_direct:
            rows = self.geometry.dense(block)
            return -np.array([self.geometry.divergence(rows, centre) for centre in centres])
        slopes, offsets = _linear(self.geometry, centres, self.mean)
        with one_blas_thread():
            return np.add((self.geometry.rows[block] @ slopes.T).T, offsets[:, None], order="C")

    def assign(self, centres: Array) -> tuple[float, Array, Array]:
        in_fours = np.minimum(np.arange(-(-self.k // 4) * 4), self.k - 1)
        slopes, offsets = (each[in_fours] for each in _linear(self.geometry, centres, self.mean))

        def work(block: slice) -> tuple[float, Array, Array]:
            rows, weights = self.geometry.rows[block], np.ascontiguousarray(self.weights[block])
            labels, scores = self.labels[block], self.scores[block]
            if isinstance(rows, np.ndarray) and not self.is_direct:
                core.batches.best_centres(rows, slopes, offsets, labels, scores)
            else:
                table = (
                    self.gains(centres, block).T if self.is_direct else rows @ slopes.T + offsets
                )
                labels[:], scores[:] = table.argmax(axis=1), table.max(axis=1)
            counts = np.bincount(labels, weights, self.k)
            return np.einsum("i,i", scores, weights), counts, _sums(rows, weights, labels, self.k)

        return over_blocks(work, len(self.weights), _block_rows(self.geometry, self.k))

    def blended(self, counts: Array, sums: Array) -> Array:
        return (sums + self.blend * self.mean) / (counts + self.blend)[:, None]

    def step(self, centres: Array) -> Step[Array]:
        gain, counts, sums = self.assign(centres)
        self.counts, self.sums, empty = counts, sums, counts == 0
        after = np.where(empty[:, None], centres, self.blended(counts, sums))
        moved: Any = dot(counts + self.blend, self.geometry.divergence(after, centres))
        if empty.any():  # they start again from the rows that are served worst
            misfit = self.weights * _misfit(self.geometry, centres, self.labels)
            worst = np.argsort(-misfit)[: empty.sum()]
            worst = worst[misfit[worst] > 1e-20 * misfit.sum()]
            after[np.flatnonzero(empty)[: len(worst)]] = self.seeded(worst, 0.01)
            moved = np.inf if len(worst) and not self.blend else moved
        prior = self.blend * self.geometry.divergence(self.mean, centres).sum() if self.blend else 0
        return Step(after, (prior - gain) / self.total, moved and moved / self.total / self.unit)

    def seeded(self, rows: Array, share: float = 1) -> Array:
        share *= self.dimness
        return (self.geometry.dense(rows) + share * self.mean) / (1 + share)


def _misfit(geometry: Geometry, centres: Array, labels: Array) -> Array:
    """Each row's divergence from its own centre, directly."""
    result = np.empty(len(labels))

    def work(block: slice) -> tuple[()]:
        result[block] = geometry.divergence(geometry.dense(block), centres[labels[block]])
        return ()

    over_blocks(work, len(labels), max(_CACHED // centres.shape[1], 1))
    return result


def best_centres(
    geometry: Geometry, weights: Array, k: int, attempts: int, rng: np.random.Generator
) -> tuple[Array, Array, _Lloyd]:
    """The centres and labels of the best of several runs from k-means++, and their solver."""
    lloyd = _Lloyd(geometry, weights, k)
    if geometry.can_be_infinite():
        sizes = np.sort(geometry.rows.sum(axis=1))
        small = sizes[sizes > 0][np.count_nonzero(sizes) // 100] if sizes.any() else 1
        lloyd.dimness = min(small / lloyd.mean.sum(), 1)
        lloyd.blend = 0.01 * lloyd.dimness * lloyd.total / k
    from_mean = _misfit(geometry, lloyd.mean[None], lloyd.labels)
    found = _search(lloyd, from_mean, attempts, rng)
    misfit = dot(weights, _misfit(geometry, *found))
    if 0 < misfit < 1e-10 * dot(weights, from_mean):
        lloyd.is_direct = True
        found = _search(lloyd, np.zeros(len(weights)), attempts, rng)
        misfit = dot(weights, _misfit(geometry, *found))
    lloyd.unit = float(misfit / lloyd.total)
    return *found, lloyd


def _search(
    lloyd: _Lloyd, from_mean: Array, attempts: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    geometry, weights, k = lloyd.geometry, lloyd.weights, lloyd.k

    def distances(rows: Array) -> Array:
        return from_mean - lloyd.gains(lloyd.seeded(rows))

    def settle(start: Array) -> tuple[float, Array, Array]:
        run = iterate(lloyd.step, start, name=None, tol=1e-3, max_iter=20)
        return run.report["history"][-1], run.after, lloyd.labels.copy()

    starts = [seed(distances, weights, k, rng)[0] for _ in range(attempts)]
    lloyd.unit = abs(np.average(distances(starts[0]).min(axis=0), weights=weights))
    best, failures = min(map(settle, map(lloyd.seeded, starts)), key=lambda run: run[0]), 0
    # Lloyd's steps cannot move a spare centre to a cluster that holds two. This can.
    while k > 2 and failures < 3:
        _, centres, labels = best
        table = from_mean - lloyd.gains(centres)
        misfit = np.maximum(table[labels, np.arange(len(labels))], 0)
        table[labels, np.arange(len(labels))] = np.inf
        needed = np.bincount(labels, weights * (table.min(axis=0) - misfit), k)
        worst = np.argsort(-np.bincount(labels, weights * misfit, k))[failures]
        needed[worst] = np.inf
        moved, rows = centres.copy(), draw_rows(weights * misfit * (labels == worst), 1, rng)
        moved[needed.argmin()] = 0.9 * centres[worst] + 0.1 * geometry.dense(rows)[0]
        trial = settle(moved)
        margin = 1e-3 * np.average(misfit, weights=weights) / k + 1e-12 * abs(best[0])
        best, failures = (trial, 0) if trial[0] < best[0] - margin else (best, failures + 1)
    return best[1:]


class _Recipe(NamedTuple):
    divergence: Any
    manifold: BregmanManifold | None
    argument: Argument

    def geometry(self, X: Any, origin: Any = None) -> Geometry:
        if self.manifold is not None or isinstance(X, Distribution):
            return OnManifold(Points(X, self.manifold, "X"), self.argument)
        if self.divergence == "euclidean":
            return Euclidean(X, origin)
        return Powers(X, self.divergence, self.argument)


@dataclass(frozen=True, kw_only=True)
class Clustering(Report):
    """The residual is the last step's gain, relative to the divergence."""

    #: The centroid of each cluster, in the form in which X was given.
    centres: Any
    labels: Array
    #: The weighted sum of the divergences between the rows and their centres.
    divergence: float
    _is_direct: bool = field(repr=False)
    _rule: tuple[_Recipe, Any, Array, Array] = field(repr=False)

    @np.errstate(all="ignore")
    def divergences(self, X: Any) -> Array:
        """Between each row and each centre, as they are compared to assign the row.

        Where zeros could make that infinite, the centres are blended with a trace of the
        grand mean, and features that no row had are left out.
        """
        geometry, centres, mean = self._read(X)
        seen = (mean != 0) | (not isinstance(geometry, Powers))
        result = np.empty((geometry.rows.shape[0], len(centres)))

        def work(block: slice) -> tuple[()]:
            result[block] = geometry.divergence((geometry.dense(block) * seen)[:, None], centres)
            return ()

        over_blocks(work, len(result), max(_CACHED // centres.size, 1))
        return result

    @np.errstate(all="ignore")
    def predict(self, X: Any) -> Array:
        """The nearest centre to each row, by `divergences`."""
        geometry, centres, mean = self._read(X)
        if not geometry.rows.shape[0]:
            return np.zeros(0, np.int64)
        lloyd = _Lloyd(geometry, np.broadcast_to(1.0, geometry.rows.shape[0]), len(centres))
        lloyd.mean, lloyd.is_direct = mean, self._is_direct
        lloyd.assign(centres)
        return lloyd.labels

    def _read(self, X: Any) -> tuple[Geometry, Array, Array]:
        recipe, origin, centres, mean = self._rule
        geometry = recipe.geometry(X, origin)
        if geometry.rows.shape[1] != len(mean):
            raise ValueError(
                f"X has {geometry.rows.shape[1]} columns, but the centres have {len(mean)}."
            )
        return geometry, centres, mean


@np.errstate(all="ignore")
def kmeans(
    X: Any,
    n_clusters: int,
    divergence: Any = "kl",
    sample_weight: ArrayLike | None = None,
    *,
    argument: Argument = "second",
    manifold: BregmanManifold | None = None,
    rng: Any = None,
    n_init: int = 2,
    tol: float = 1e-6,
    **options: Unpack[Options],
) -> Clustering:
    """Centres that make the weighted sum of each row's divergence to the nearest small.

    Parameters
    ----------
    X : array_like, SciPy sparse, members of a family, or θ on a `manifold`
        For the last two the divergence is KL, and the manifold's own.
    divergence : str or Divergence
        "euclidean", which is half the squared distance; or KL or any other alpha- or
        beta-divergence, as `pairwise` takes them.
    argument : {"second", "first"}
        The argument of the divergence that the centres take.
    n_init : int
        Starts to try on a sample of the rows. The best is run on all.

    Examples
    --------
    >>> found = ig.learning.kmeans([[9, 1, 0], [7, 1, 0], [0, 1, 5], [0, 3, 7]], 2, rng=0)
    >>> found.centres[found.predict([[1, 0, 9]])]
    array([[0., 2., 6.]])
    """
    check_choice(argument, "argument", "first", "second")
    k, attempts, rng = (
        count(n_clusters, "n_clusters"),
        count(n_init, "n_init"),
        np.random.default_rng(rng),
    )
    recipe = _Recipe(divergence, manifold, argument)
    geometry = recipe.geometry(X)
    weights = read_weights(sample_weight, geometry.rows.shape[0])
    if k > np.count_nonzero(weights):
        raise ValueError(
            f"n_clusters is {k}, but there are only {np.count_nonzero(weights)} observations."
        )

    lloyd, sample = _Lloyd(geometry, weights, k), copy.copy(geometry)
    rows, shares = with_farthest(geometry.rows, weights, max(3000, 200 * k), rng)
    if len(rows) * geometry.rows.shape[1] <= 1 << 21:
        kept, shares = distinct(geometry.dense(rows), shares)
        rows = rows[kept]
    sample.rows = geometry.rows[rows]
    start, _, scout = best_centres(sample, shares, k, attempts, rng)
    lloyd.is_direct, lloyd.unit, lloyd.dimness = scout.is_direct, scout.unit, scout.dimness
    # A heavy blend frees the search from its start. From here on it need only keep all finite.
    lloyd.blend = 0.01 * lloyd.dimness * weights[weights > 0].min() if scout.blend else 0
    start = start + 0.01 * lloyd.dimness * (lloyd.mean - start)  # the sample may lack a feature
    run = iterate(lloyd.step, start, name="kmeans", tol=tol, **options)

    counts = lloyd.counts[:, None]
    centroids = np.where(counts > 0, lloyd.sums / counts, run.before)
    centres = geometry.presented(centroids)
    if getattr(X, "dtype", None) == np.float32 and isinstance(centres, np.ndarray):
        centres = centres.astype(np.float32)
    return Clustering(
        centres=centres,
        labels=lloyd.labels,
        divergence=float(dot(weights, _misfit(geometry, centroids, lloyd.labels))),
        _is_direct=lloyd.is_direct,
        _rule=(recipe, getattr(geometry, "origin", None), run.before, lloyd.mean),
        **run.report,
    )
