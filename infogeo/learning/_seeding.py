"""Where k-means starts: k-means++ under any divergence, and a search from there."""

from collections.abc import Callable

import numpy as np

from infogeo._checks import Array
from infogeo._iteration import iterate
from infogeo.learning._geometries import Geometry
from infogeo.learning._lloyd import Lloyd, misfits
from infogeo.manifolds.potential import dot


def draw_rows(masses: Array, count: int, rng: np.random.Generator) -> Array:
    sums = np.cumsum(masses)
    return np.minimum(np.searchsorted(sums, rng.random(count) * sums[-1], "right"), len(sums) - 1)


def seed(
    distances: Callable[[Array], Array], weights: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Rows to start from, and the nearest of them to each row.

    `distances` gives, for some rows as centres, the finite divergence of every row from each.
    A few candidates are drawn in proportion to what is left, and the best is kept.
    """
    chosen, trials = [int(draw_rows(weights, 1, rng)[0])], 2 + int(np.log(count) * 2)
    nearest, labels = distances(np.array(chosen))[0], np.zeros(len(weights), np.int64)
    for number in range(1, count):
        masses = weights * np.maximum(nearest, 0)
        masses[chosen] = 0
        candidates = draw_rows(masses if masses.any() else weights, trials, rng)
        options = np.minimum(distances(candidates), nearest)
        best = int(np.einsum("ij,j->i", options, weights).argmin())
        labels[options[best] < nearest] = labels[candidates[best]] = number
        chosen.append(int(candidates[best]))
        nearest = options[best]
    return np.array(chosen), labels


def best_centres(
    geometry: Geometry, weights: Array, k: int, attempts: int, rng: np.random.Generator
) -> tuple[Array, Array, Lloyd]:
    """The centres and labels of the best of several runs from k-means++, and their solver."""
    lloyd = Lloyd(geometry, weights, k)
    if geometry.can_be_infinite:
        sizes = np.sort(geometry.rows.sum(axis=1))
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


def _search(
    lloyd: Lloyd, from_mean: Array, attempts: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    geometry, weights, k = lloyd.geometry, lloyd.weights, lloyd.k

    def seeded(rows: Array) -> Array:
        return lloyd.seeded(geometry.dense(rows))

    def distances(rows: Array) -> Array:
        return from_mean - lloyd.gains(seeded(rows))

    def settle(start: Array) -> tuple[float, Array, Array]:
        run = iterate(lloyd.step, start, name=None, tol=1e-3, max_iter=20)
        return run.report["history"][-1], run.after, lloyd.labels.copy()

    starts = [seed(distances, weights, k, rng)[0] for _ in range(attempts)]
    lloyd.unit = abs(np.average(distances(starts[0]).min(axis=0), weights=weights))
    best, failures = min(map(settle, map(seeded, starts)), key=lambda run: run[0]), 0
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
