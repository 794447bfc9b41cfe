"""Where k-means starts: k-means++ under any divergence, and a search from there."""

from collections.abc import Callable

import numpy as np

from infogeo._arithmetic import dot
from infogeo._blas import one_blas_thread
from infogeo._blocks import over_blocks
from infogeo._checks import Array
from infogeo._iteration import iterate
from infogeo._variants import core
from infogeo.divergences._rows import as_dense
from infogeo.learning._geometries import Geometry, scores
from infogeo.learning._lloyd import Lloyd, block_rows, linear_form, misfits


def seed(
    distances: Callable[[Array], Array],
    weights: Array,
    count: int,
    rng: np.random.Generator,
    attempts: int = 1,
) -> tuple[Array, Array, Array]:
    """For each attempt: rows to start from, the nearest of them to each row, and its divergence.

    `distances` gives, for some rows as centres, the finite divergence of every row from each.
    A few candidates are drawn in proportion to what is left, and the best is kept. The attempts
    go abreast, to share the passes over the rows.
    """
    weights = np.ascontiguousarray(weights)
    draw, trials = core.batches.draw_rows, 2 + int(np.log(count) * 2)
    firsts, others = np.hsplit(rng.random((attempts, 1 + (count - 1) * trials)), [1])
    chosen = np.empty((attempts, count), np.intp)
    chosen[:, 0] = draw(weights, np.ones(len(weights)), firsts[:, 0])
    nearest = np.array(distances(chosen[:, 0]), order="C")
    labels, free = np.zeros(nearest.shape, np.int64), np.tile(weights, (attempts, 1))
    for number, uniforms in enumerate(others.reshape(attempts, -1, trials).swapaxes(0, 1), 1):
        free[np.arange(attempts), chosen[:, number - 1]] = 0
        candidates = np.array([*map(draw, free, nearest, uniforms, strict=True)])
        tables = np.ascontiguousarray(distances(candidates.ravel())).reshape(attempts, trials, -1)
        for own, table in enumerate(tables):
            best = core.batches.adopt_best(table, weights, nearest[own], labels[own], number)
            chosen[own, number] = row = candidates[own, best]
            labels[own, row] = number
    return chosen, labels, nearest


def best_centres(
    geometry: Geometry, weights: Array, k: int, attempts: int, rng: np.random.Generator
) -> tuple[Array, Array, Lloyd]:
    """The centres and labels of the best of several runs from k-means++, and their solver."""
    lloyd = Lloyd(geometry, weights, k)
    if geometry.can_be_infinite:
        sizes = np.sort(geometry.rows.sum(axis=1, dtype=np.float64))
        small = sizes[sizes > 0][np.count_nonzero(sizes) // 100] if sizes.any() else 1
        lloyd.dimness = min(small / lloyd.mean.sum(), 1)
        lloyd.blend = 0.01 * lloyd.dimness * lloyd.total / k
    from_mean = misfits(geometry, lloyd.mean[None], lloyd.labels)
    found = _search(lloyd, from_mean, attempts, rng)
    misfit = dot(weights, misfits(geometry, *found))
    if 0 < misfit < 1e-10 * dot(weights, from_mean):
        lloyd.is_direct = True
        found = _search(lloyd, np.zeros(len(weights)), attempts, rng)
        misfit = dot(weights, misfits(geometry, *found))
    lloyd.unit = float(misfit / lloyd.total)
    return *found, lloyd


def _from_seeds(lloyd: Lloyd, from_mean: Array) -> Callable[[Array], Array]:
    """The divergence of every row from each of a few, as seeds."""
    geometry, columns = lloyd.geometry, lloyd.geometry.rows.T
    if is_short := isinstance(columns, np.ndarray) and len(columns) < 64:
        columns = np.vstack([np.negative(columns, order="C"), -np.ones(len(from_mean)), from_mean])

    def distances(rows: Array) -> Array:
        seeds = lloyd.seeded(geometry.dense(rows))
        if lloyd.is_direct:
            return np.array([geometry.divergence(as_dense(geometry.rows), s) for s in seeds])
        slopes, offsets = linear_form(geometry, seeds, lloyd.mean)
        if is_short:  # one product does it all
            forms = np.ones((len(rows), len(columns)))
            forms[:, :-2], forms[:, -2] = slopes, offsets
            return np.asarray(forms @ columns)
        table = np.empty((len(rows), len(from_mean)))

        def work(block: slice) -> tuple[()]:
            table[:, block] = from_mean[block] - scores(geometry.block(block), slopes, offsets)
            return ()

        over_blocks(work, len(from_mean), block_rows(geometry, len(rows)))
        return table

    return distances


def _search(
    lloyd: Lloyd, from_mean: Array, attempts: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    geometry, weights, k = lloyd.geometry, lloyd.weights, lloyd.k

    def settle(start: Array) -> tuple[float, Array, Array]:
        run = iterate(lloyd.step, start, name=None, tol=1e-3, max_iter=20)
        return run.report["history"][-1], run.after, lloyd.labels.copy()

    distances = _from_seeds(lloyd, from_mean)
    with one_blas_thread():
        starts = [seed(distances, weights, k, rng, min(left, 2)) for left in range(attempts, 0, -2)]
    lloyd.unit = abs(weights @ starts[0][2][0]) / lloyd.total
    seeds = (lloyd.seeded(geometry.dense(rows)) for chosen, *_ in starts for rows in chosen)
    best, failures = min(map(settle, seeds), key=lambda run: run[0]), 0
    # Lloyd's steps cannot move a spare centre to a cluster that holds two. This can.
    while k > 2 and failures < 3:
        if not failures:
            gains, seconds = lloyd.rank(centres := best[1])
            labels, misfit = lloyd.labels.copy(), np.maximum(from_mean - gains, 0)
            losses = np.bincount(labels, weights * (gains - seconds), k)
        needed = losses.copy()
        worst = np.argsort(-np.bincount(labels, weights * misfit, k))[failures]
        needed[worst] = np.inf
        rows = core.batches.draw_rows(weights * (labels == worst), misfit, rng.random(1))
        moved = centres.copy()
        moved[needed.argmin()] = 0.9 * centres[worst] + 0.1 * geometry.dense(rows)[0]
        trial = settle(moved)
        margin = 1e-3 * (misfit @ weights) / lloyd.total / k + 1e-12 * abs(best[0])
        best, failures = (trial, 0) if trial[0] < best[0] - margin else (best, failures + 1)
    return best[1:]
