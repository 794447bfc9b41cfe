"""Weighted rows, in memory or in Dask's blocks, and the samples that stand for them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infogeo._blocks import over_blocks
from infogeo._checks import Array, as_real
from infogeo._foreign import is_lazy
from infogeo._variants import core
from infogeo.families.accumulator import constant
from infogeo.families.domains import NON_NEGATIVE, REAL

_OUTERMOST = 100


def check_columns(X: Array, count: int) -> None:
    """For new rows, given to a fit."""
    if X.shape[-1:] != (count,):
        raise ValueError(f"X has shape {X.shape}, but the fit has {count} columns.")
    REAL.check(X, "X")


def in_memory(value: Any) -> Any:
    return value.compute() if is_lazy(value) else value


def each_row(function: Callable[[Any], Array], X: Any) -> Any:
    """Lazily, for a function that gives something for each row and can be called on none."""
    from infogeo import _dask

    X = _dask.in_rows(X, "X")
    sample = function(np.empty((0, *X.shape[1:]), X.dtype))
    shape = {"drop_axis": list(range(1, X.ndim)), "new_axis": list(range(1, sample.ndim))}
    chunks = X.chunks[0], *sample.shape[1:]
    return _dask.each_block(function, [X], sample.dtype, chunks=chunks, **shape)


def read_weights(sample_weight: ArrayLike | None, count: int) -> Array:
    if not count:
        raise ValueError("X has no observations.")
    if sample_weight is None:
        return constant(1, (count,))
    weights = np.asarray(as_real(sample_weight, "sample_weight"), np.float64)
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {count} observations."
        )
    NON_NEGATIVE.check(weights, "sample_weight")
    if not 0 < weights.sum() < np.inf:
        raise ValueError(
            f"sample_weight sums to {weights.sum()}, but must not be all zero or overflow."
        )
    return weights


class Rows:
    def __init__(self, x: Any, weights: Array) -> None:
        self.x, self.weights = x, weights

    def gather(self, work: Callable[[Any, Array, int], Any], merge: Callable[..., Any]) -> Any:
        """Merge what ``work(x, weights, index of the first row)`` makes of each part."""
        return work(self.x, self.weights, 0)

    def take(self, index: Array) -> Any:
        return self.x[index]

    def spaced(self, count: int) -> Any:
        """From `count` to twice as many rows, from all over."""
        return self.take(np.arange(0, len(self.weights), max(len(self.weights) // count, 1)))


class LazyRows(Rows):
    """The rows stay with the workers. Only the weights, if there are any, are also held here."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        from infogeo import _dask

        x = _dask.in_rows(X, "X")
        super().__init__(x, read_weights(in_memory(sample_weight), len(x)))
        self._blocks = _dask.Blocks(x, sample_weight)
        #: Applied to each part before any work.
        self.read: Callable[[Any], Any] = _unchanged

    def gather(self, work: Callable[[Any, Array, int], Any], merge: Callable[..., Any]) -> Any:
        read = self.read
        return self._blocks.gather(lambda x, *rest: work(read(x), *rest), merge)

    def take(self, index: Array) -> Any:
        wanted, places = np.unique(index, return_inverse=True)

        def own(x: Any, weights: Array, start: int) -> Any:
            return x[wanted[(wanted >= start) & (wanted < start + len(weights))] - start]

        return self.gather(own, _stacked)[places]


def _unchanged(x: Any) -> Any:
    return x.tocsr() if hasattr(x, "tocsr") else as_real(x, "X")


def _stacked(parts: list[Any]) -> Any:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def _subsample(weights: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    if weights.strides == (0,) and len(weights) > size:
        return np.sort(rng.choice(len(weights), size, replace=False)), np.ones(size)
    if np.count_nonzero(weights) <= size:
        return np.flatnonzero(weights), weights[weights > 0]
    drawn = rng.choice(len(weights), size, p=weights / weights.sum())
    index, counts = np.unique(drawn, return_counts=True)
    return index, counts.astype(np.float64)


def _outermost(parts: list[Array]) -> Array:
    """Of columns that hold a squared distance and an index. Ties go to the earlier."""
    found = np.hstack(parts)
    if found.shape[1] > _OUTERMOST:
        found = found[:, found[0] >= np.partition(found[0], -_OUTERMOST)[-_OUTERMOST]]
    return found[:, np.sort(np.argsort(-found[0], kind="stable")[:_OUTERMOST])]


def _farthest(rows: Rows, centre: Array) -> Array:
    def in_part(x: Array, weights: Array, start: int) -> Array:
        def in_block(block: slice) -> Array:
            flat = x[block].reshape(block.stop - block.start, -1)
            lengths = core.batches.squared_gap.summed(flat, centre.ravel())
            lengths = np.fmax(lengths * (weights[block] > 0), 0)
            return _outermost([np.stack([lengths, start + np.arange(block.start, block.stop)])])

        return over_blocks(in_block, len(x), (1 << 18) // centre.size + 1, _outermost)

    return rows.gather(in_part, _outermost)[1].astype(int)


def sample_rows(rows: Rows, size: int, rng: np.random.Generator) -> tuple[Any, Array]:
    """About `size` weighted rows; and the outermost, lest a small and distant cluster be missed."""
    weights = rows.weights
    index, shares = _subsample(weights, size, rng)
    x = rows.take(index)
    if len(weights) <= size or sparse.issparse(x):
        return x, shares
    far = _farthest(rows, np.nan_to_num(x[:: len(x) // 100 + 1]).mean(axis=0, dtype=np.float64))
    far = np.setdiff1d(far[weights[far] > 0], index)
    far_shares = weights[far] * shares.sum() / weights.sum()
    return np.concatenate([x, rows.take(far)]), np.append(shares, far_shares)


def distinct(x: Any, weights: Array) -> tuple[Array, Array]:
    """In an order of their own, so that neither repeats nor the order given can change a start."""
    is_dense = isinstance(x, np.ndarray)
    flat = x.reshape(len(x), -1) if is_dense else x
    mixers = np.sqrt(np.arange(2.0, flat.shape[1] + 2))
    # BLAS might round equal rows differently.
    keys = np.einsum("ij,j->i", flat, mixers) if is_dense else flat @ mixers
    order = np.argsort(keys, kind="stable")
    first = np.append(True, keys[order[1:]] != keys[order[:-1]])
    if len(ties := np.flatnonzero(~first)):
        first[ties] = (flat[order[ties]] != flat[order[ties - 1]]).sum(axis=1) > 0
    return order[first], np.add.reduceat(weights[order], np.flatnonzero(first))
