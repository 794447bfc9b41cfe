"""Bregman k-means."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._blocks import over_blocks
from infogeo._checks import Argument, Array, check_choice, count, generator
from infogeo._foreign import is_lazy
from infogeo._iteration import Options, Report, Step, iterate
from infogeo._labels import Labels, match_columns, match_labels, only
from infogeo.families.distribution import Distribution
from infogeo.families.domains import REAL
from infogeo.learning._geometries import (
    Euclidean,
    Frame,
    Geometry,
    OnManifold,
    Powers,
    is_single,
    suits_core,
)
from infogeo.learning._lloyd import LazyLloyd, Lloyd, block_rows
from infogeo.learning._rows import LazyRows, Rows, distinct, each_row, read_weights, sample_rows
from infogeo.learning._seeding import best_centres
from infogeo.manifolds.base import BregmanManifold
from infogeo.projections._space import Points


class _Recipe(NamedTuple):
    divergence: Any
    manifold: BregmanManifold | None
    argument: Argument

    def geometry(self, X: Any, frame: Frame | None = None) -> Geometry:
        if self.manifold is not None or isinstance(X, Distribution):
            return OnManifold(Points(X, self.manifold, "X"), self.argument)
        if isinstance(self.divergence, str) and self.divergence == "euclidean":
            return Euclidean(X, frame)
        return Powers(X, self.divergence, self.argument)

    def solver(self, X: Any, sample_weight: Any, k: int) -> tuple[Lloyd, Rows]:
        if not is_lazy(X):
            geometry = self.geometry(X)
            weights = read_weights(sample_weight, geometry.rows.shape[0])
            return Lloyd(geometry, weights, k), Rows(geometry.rows, weights)
        source = LazyRows(X, sample_weight)
        can_be_infinite = source.gather(lambda x, *_: self.geometry(x).can_be_infinite, any)
        geometry = self.geometry(source.spaced(200))
        geometry.can_be_infinite, frame = can_be_infinite, geometry.frame
        source.read = lambda x: self.geometry(x, frame).rows
        return LazyLloyd(geometry, source, k), source


@dataclass(frozen=True, kw_only=True)
class Clustering(Report):
    """The history is the mean divergence. The residual is the last step's relative gain."""

    #: The centroid of each cluster, in the form in which X was given.
    centres: Any
    #: The cluster of each row. For a Dask array they are lazy.
    labels: Array
    #: The weighted sum of the divergences between the rows and their centres. Out of the
    #: range of float64 it is 0 or inf, and the centres and labels are still right.
    divergence: float
    _is_direct: bool = field(repr=False)
    _is_blended: bool = field(repr=False)
    _rule: tuple[_Recipe, Frame, Array, Array] = field(repr=False)
    _labels: Labels = field(repr=False)

    def divergences(self, X: Any) -> Array:
        """Between each row and each centre, as they are compared to assign the row.

        Where zeros could make that infinite, the centres are blended with a trace of the
        grand mean, and features that no row had are left out.
        """
        match_columns(X, self)
        return each_row(self._bare()._table, X) if is_lazy(X) else self._table(X)

    @np.errstate(all="ignore")
    def _table(self, X: Any, as_distances: bool = False) -> Array:
        geometry, centres, mean = self._read(X)
        table = geometry.tabulator(centres, mean)
        seen = (mean != 0) | (not self._is_blended)
        result = np.empty((geometry.rows.shape[0], len(centres)), "f" if is_single(X) else "d")

        def work(block: slice) -> tuple[()]:
            rows = geometry.block(block)
            if not seen.all():
                rows = rows * seen if isinstance(rows, np.ndarray) else (rows * seen).tocsr()
            values = table(rows)
            if as_distances:  # which are in range where their squares may not be
                np.sqrt(np.add(values, values, out=values), out=values)
            result[block] = geometry.as_given(values, 1 if as_distances else 2)
            return ()

        over_blocks(work, len(result), block_rows(geometry, len(centres)) // 2)
        if not REAL.contains_all(result):
            geometry.check()
        return result

    @np.errstate(all="ignore")
    def predict(self, X: Any) -> Array:
        """The nearest centre to each row, by `divergences`."""
        match_columns(X, self)
        if is_lazy(X):
            return each_row(self._bare().predict, X)
        geometry, centres, mean = self._read(X)
        if not geometry.rows.shape[0]:
            return np.zeros(0, np.int64)
        lloyd = Lloyd(geometry, read_weights(None, geometry.rows.shape[0]), len(centres))
        lloyd.mean, lloyd.is_direct = mean, self._is_direct
        if not np.isfinite(lloyd.rank(centres)[0]).all():
            geometry.check()
        return lloyd.labels

    def _bare(self) -> Clustering:
        """All that workers need."""
        return replace(self, labels=np.zeros(0, np.int64))

    def _read(self, X: Any) -> tuple[Geometry, Array, Array]:
        recipe, frame, centres, mean = self._rule
        geometry = recipe.geometry(X, frame)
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
    X : array_like, SciPy sparse, Dask array, members of a family, or θ on a `manifold`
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
    k, attempts = count(n_clusters, "n_clusters"), count(n_init, "n_init")
    rng, recipe = generator(rng), _Recipe(divergence, manifold, argument)
    labels = match_labels("...o,...", X=X, sample_weight=sample_weight)
    lloyd, source = recipe.solver(X, sample_weight, k)
    geometry, weights = lloyd.geometry, lloyd.weights
    if k > (counted := np.count_nonzero(weights)):
        raise ValueError(f"n_clusters is {k}, but there are only {counted} observations.")

    rows, shares = sample_rows(source, max(3000, 80 * k), rng)
    kept, shares = distinct(rows, shares)
    sample = geometry.with_rows(rows[kept])
    if not suits_core(sample.rows, k):
        sample.rows = sample.rows.astype(np.float64, copy=False)
    start, _, scout = best_centres(sample, shares, k, attempts, rng)
    lloyd.is_direct, lloyd.unit, lloyd.dimness = scout.is_direct, scout.unit, scout.dimness
    if scout.blend:  # a heavy one frees the search from its start; now it need only keep all finite
        lloyd.blend = 0.01 * lloyd.dimness * weights.min(where=weights > 0, initial=np.inf)
    start = start + 0.01 * lloyd.dimness * (lloyd.mean - start)  # the sample may lack a feature
    lloyd.level = 0 if lloyd.is_direct else lloyd.spread()
    if not np.isfinite(lloyd.level):
        raise ValueError("The divergence of X from its mean overflows. Rescale X or its weights.")
    if len(kept) > 1 and (lloyd.level / lloyd.total or scout.spread() / scout.total) < 1e-307:
        raise ValueError("The divergence of X from its mean underflows. Rescale X or its weights.")

    def step(centres: Array) -> Step[Array]:
        taken = lloyd.step(centres)
        return taken._replace(objective=geometry.as_given(taken.objective))

    run = iterate(step, start, name="kmeans", tol=tol, **options)

    counts = lloyd.counts[:, None]
    centroids = np.where(counts > 0, lloyd.sums / counts, run.before)
    centres = geometry.presented(centroids)
    if is_single(X) and isinstance(centres, np.ndarray):
        centres = centres.astype(np.float32)
    found = Clustering(
        centres=centres,
        labels=np.zeros(0) if is_lazy(X) else lloyd.labels,
        divergence=float(geometry.as_given(lloyd.divergence(run.before, centroids))),
        _is_direct=lloyd.is_direct,
        _is_blended=bool(lloyd.blend) and isinstance(geometry, Powers),
        _rule=(recipe, geometry.frame, run.before, lloyd.mean),
        _labels=only(labels, "o"),
        **run.report,
    )
    return replace(found, labels=found.predict(X)) if is_lazy(X) else found
