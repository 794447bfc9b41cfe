"""Lloyd's step: assign each row to its nearest centre, and move each centre to their mean."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from infogeo._arithmetic import dot
from infogeo._blocks import add, over_blocks
from infogeo._checks import Array
from infogeo._iteration import Step
from infogeo._variants import core
from infogeo.divergences._rows import as_dense
from infogeo.learning._geometries import MANY_COLUMNS, Geometry, scores, suits_core
from infogeo.learning._rows import LazyRows

_CACHED = 1 << 16
_MANY_CENTRES = 24  # from which it pays to know which of them have moved


def block_rows(geometry: Geometry, k: int) -> int:
    rows = geometry.rows
    if isinstance(rows, np.ndarray) and suits_core(rows, k):  # which reads a few at a time
        return max(6 * _CACHED // rows.shape[1], 64)
    if isinstance(rows, np.ndarray):
        return max(2 * _CACHED // max(rows.shape[1], k // 4), 64)
    return max(8 * _CACHED // k, int(4 * k * rows.shape[1] * rows.shape[0] / max(rows.nnz, 1)), 64)


def linear_form(geometry: Geometry, centres: Array, reference: Array) -> tuple[Array, Array]:
    """Slopes and offsets that give D(x, reference) - D(x, centre)."""
    slopes = np.ascontiguousarray(geometry.slopes(centres, reference))
    return slopes, -geometry.divergence(reference, centres) - dot(slopes, reference)


def _best(rows: Any, slopes: Array, offsets: Array) -> tuple[Array, Array]:
    """The centre with the greatest score for each row, and the two greatest scores."""
    if isinstance(rows, np.ndarray) and rows.shape[1] < MANY_COLUMNS:
        return core.batches.best_centres(np.asarray(rows, np.float64), slopes, offsets)
    return core.batches.best_rows(scores(rows, slopes, offsets))


def _sums(rows: Any, weights: Array, labels: Array, k: int) -> tuple[Array, Array]:
    if isinstance(rows, np.ndarray):
        return core.batches.sum_by_label(rows, weights, labels, k)
    return core.batches.sparse_sum_by_label(rows, weights, labels, k)


class Lloyd:
    """Where zeros can make a divergence infinite, each centre also holds a little of the mean.

    That is the exact minimiser once `blend` times its divergence from the mean joins the objective.
    """

    def __init__(self, geometry: Geometry, weights: Array, k: int) -> None:
        self.geometry, self.weights, self.k, self.total = geometry, weights, k, weights.sum()
        #: Whether to compare divergences directly, because their linear forms would cancel.
        self.is_direct = False
        #: A typical row's divergence from its centre.
        self.unit = 1.0
        #: The size of a small row over that of the mean, if centres need blending; or 0.
        self.dimness = self.blend = 0.0
        #: What the gains are taken from, to give the objective.
        self.level = 0.0
        #: The slopes and offsets by which `labels` and `gains` were last found.
        self._known: tuple[Array, Array] | None = None
        #: The objectives at which empty clusters were refilled. Blending or rounding may undo that.
        self._restarts: set[float] = set()

    @cached_property
    def labels(self) -> Array:
        """As last assigned."""
        return np.zeros(len(self.weights), np.int64)

    @cached_property
    def gains(self) -> Array:
        """Those of each row's nearest centre and of the next, if there are many centres."""
        return np.empty((2, len(self.weights)))

    @cached_property
    def mean(self) -> Array:
        return self._sum() / self.total

    def _sum(self) -> Array:
        def work(block: slice) -> tuple[Array]:
            return (np.ascontiguousarray(self.weights[block]) @ self.geometry.block(block),)

        return over_blocks(work, len(self.weights), block_rows(self.geometry, 1))[0]

    def spread(self) -> float:
        """The rows' divergence from their mean."""
        labels = np.zeros(len(self.weights), np.int64)
        return float(dot(self.weights, misfits(self.geometry, self.mean[None], labels)))

    def _labeller(self, centres: Array) -> Callable[[Any, slice], Array]:
        """It labels a block's rows, and gives the gains of their nearest centres and of the next.

        A gain is D(row, mean) - D(row, centre); or if direct, the second term alone.
        """
        geometry, labels = self.geometry, self.labels
        slopes, offsets = forms = linear_form(geometry, centres, self.mean)

        def label(rows: Any, block: slice) -> Array:
            if self.is_direct:
                table = -np.array([geometry.divergence(as_dense(rows), c) for c in centres])
                labels[block], gains = core.batches.best_rows(table)
            else:
                labels[block], gains = _best(rows, slopes, offsets)
            return gains

        if self.is_direct or self.k < _MANY_CENTRES:
            return label
        known, self._known, kept = self._known, forms, self.gains
        moved = np.ones(self.k, bool)
        if known:
            moved = (slopes != known[0]).any(axis=1) | (offsets != known[1])
        pairs = zip(known or forms, forms, strict=True)
        rivals = [np.concatenate([old[moved], new[moved]]) for old, new in pairs]

        def relabel(rows: Any, block: slice) -> Array:
            """Only a row for which a centre that moved was or is among the best two can change."""
            gains, own = kept[:, block], labels[block]
            if 4 * moved.sum() > self.k:
                gains[...] = label(rows, block)
            elif moved.any():
                stale = np.flatnonzero(moved[own] | ~(_best(rows, *rivals)[1][0] < gains[1]))
                own[stale], gains[:, stale] = _best(rows[stale], slopes, offsets)
            return gains

        return relabel

    def rank(self, centres: Array) -> Array:
        """Label the rows, and give the gains of their nearest centres and of the next."""
        label, gains = self._labeller(centres), np.empty((2, len(self.weights)))

        def work(block: slice) -> tuple[()]:
            gains[:, block] = label(self.geometry.block(block), block)
            return ()

        over_blocks(work, len(self.weights), block_rows(self.geometry, self.k))
        return gains

    def assign(self, centres: Array) -> tuple[float, Array, Array]:
        """Label the rows. It gives their gain in all, and each cluster's weight and sum."""
        label = self._labeller(centres)

        def work(block: slice) -> tuple[float, Array, Array]:
            rows, weights = self.geometry.block(block), np.ascontiguousarray(self.weights[block])
            gain = core.batches.dot_rows(label(rows, block)[:1], weights)[0]
            return gain, *_sums(rows, weights, self.labels[block], self.k)

        return over_blocks(work, len(self.weights), block_rows(self.geometry, self.k))

    def worst(self, centres: Array, count: int) -> tuple[Array, Array]:
        """After `assign`: the greatest weighted misfits, and their rows."""
        terms = self.weights * misfits(self.geometry, centres, self.labels)
        order = np.argsort(-terms, kind="stable")[:count]
        return terms[order], self.geometry.dense(order)

    def divergence(self, centres: Array, centroids: Array) -> float:
        """From the rows to the centroids, after they were assigned by the centres."""
        return float(dot(self.weights, misfits(self.geometry, centroids, self.labels)))

    def blended(self, counts: Array, sums: Array) -> Array:
        return (sums + self.blend * self.mean) / (counts + self.blend)[:, None]

    def step(self, centres: Array) -> Step[Array]:
        gain, counts, sums = self.assign(centres)
        self.counts, self.sums, empty = counts, sums, counts == 0
        after = np.where(empty[:, None], centres, self.blended(counts, sums))
        moved: Any = dot(counts + self.blend, self.geometry.divergence(after, centres))
        prior = self.blend * self.geometry.divergence(self.mean, centres).sum() if self.blend else 0
        objective = (self.level + prior - gain) / self.total
        if empty.any() and objective not in self._restarts:
            self._restarts.add(objective)
            # They start again from the rows that are served worst.
            terms, worst = self.worst(centres, int(empty.sum()))
            # Where a cluster holds only repeats of a row, its centre is that row but for rounding.
            is_new = [not np.isclose(row, centres, 1e-12, 0).all(axis=1).any() for row in worst]
            worst = worst[(terms > 0) & is_new]
            after[np.flatnonzero(empty)[: len(worst)]] = self.seeded(worst, 0.01)
            moved = np.inf if len(worst) and not self.blend else moved
        return Step(after, objective, moved and moved / self.total / self.unit)

    def seeded(self, rows: Array, share: float = 1) -> Array:
        share *= self.dimness
        return (rows + share * self.mean) / (1 + share) if share else rows


class LazyLloyd(Lloyd):
    """Each pass is that of a `Lloyd` for each of Dask's blocks, which keeps no labels."""

    def __init__(self, geometry: Geometry, source: LazyRows, k: int) -> None:
        super().__init__(geometry, source.weights, k)
        self.source = source

    def _gather(
        self, work: Callable[[Lloyd], Any], merge: Callable[..., Any] = add, mean: Any = None
    ) -> Any:
        geometry, k, is_direct = self.geometry, self.k, self.is_direct

        def in_part(rows: Any, weights: Array, _: int) -> Any:
            part = Lloyd(geometry.with_rows(rows), weights, k)
            part.mean, part.is_direct = mean, is_direct
            return work(part)

        return self.source.gather(in_part, merge)

    def _sum(self) -> Array:
        return self._gather(lambda part: (part._sum(),))[0]

    def spread(self) -> float:
        return self._gather(Lloyd.spread, sum, self.mean)

    def assign(self, centres: Array) -> tuple[float, Array, Array]:
        return self._gather(lambda part: part.assign(centres), mean=self.mean)

    def worst(self, centres: Array, count: int) -> tuple[Array, Array]:
        def work(part: Lloyd) -> tuple[Array, Array]:
            part.assign(centres)
            return part.worst(centres, count)

        def merge(parts: list[Any]) -> tuple[Array, Array]:
            terms, rows = map(np.concatenate, zip(*parts, strict=True))
            order = np.argsort(-terms, kind="stable")[:count]
            return terms[order], rows[order]

        return self._gather(work, merge, self.mean)

    def divergence(self, centres: Array, centroids: Array) -> float:
        def work(part: Lloyd) -> float:
            part.assign(centres)
            return part.divergence(centres, centroids)

        return self._gather(work, sum, self.mean)


def misfits(geometry: Geometry, centres: Array, labels: Array) -> Array:
    """Each row's divergence from its own centre, directly."""
    result = np.empty(len(labels))

    def work(block: slice) -> tuple[()]:
        result[block] = geometry.misfits(geometry.block(block), centres, labels[block])
        return ()

    over_blocks(work, len(labels), block_rows(geometry, len(centres)))
    return result
