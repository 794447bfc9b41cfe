"""Tiles of the pairwise matrix: what all ways of filling them share, and the direct way."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from infogeo._checks import Argument, Array
from infogeo._variants import core
from infogeo.divergences._rows import as_dense

if TYPE_CHECKING:
    from infogeo.divergences.base import Divergence

_BATCH = 1 << 17  # entries gathered at a time


class Problem(NamedTuple):
    """What a divergence needs to know, to choose how to fill its tiles."""

    shape: tuple[int, int, int]  # rows of the first argument, rows of the second, columns
    sparse: tuple[Argument, ...]  # the arguments whose blocks are CSR
    single: bool  # whether the rows are float32
    tolerance: float  # the relative error allowed in an entry
    typical_row: Callable[[], Array]  # a positive row amid the data

    @property
    def suits_products(self) -> bool:
        """Whether a matrix product would repay the cost of its factors, on dense rows."""
        n, m, d = self.shape
        return not self.sparse and min(n, m) >= 6 and n * m * d >= 1 << 19


class Side(NamedTuple):
    """A block of rows, dense or CSR, and what has been worked out from it once for all tiles."""

    rows: Any
    prepared: Any


class Tiles:
    """Fills tiles, each from a block of first arguments and a block of second ones."""

    #: The most terms in a tile. Ctrl-C is noticed between tiles.
    most_terms = 1 << 26

    def __init__(self, divergence: "Divergence", dtype: type[np.floating[Any]]) -> None:
        self.divergence, self.dtype = divergence, dtype
        self.single = dtype is np.float32
        self.core = core.single if self.single else core.double

    def prepare(self, rows: Any, argument: Argument) -> Side:
        raise NotImplementedError

    def fill(self, first: Side, second: Side, out: Array) -> None:
        raise NotImplementedError

    def all_pairs(self, first: Array, second: Array) -> Array:
        return self.divergence._pairs(*crossed(first, second), self.single)

    def repair(self, first: Side, second: Side, out: Array) -> None:
        """Compute directly the entries that are marked with NaN."""
        i, j = np.divmod(np.flatnonzero(np.isnan(out)), out.shape[1])
        dense = [isinstance(side.rows, np.ndarray) for side in (first, second)]
        if all(dense) and len(i) > out.size // 4:
            out[...] = self.all_pairs(first.rows, second.rows)
            return
        width = first.rows.shape[1]
        if not any(dense):
            width = support_sizes(first.rows).max() + support_sizes(second.rows).max()
        step = _BATCH // (width + 1) + 1
        for start in range(0, len(i), step):
            rows, columns = i[start : start + step], j[start : start + step]
            p, q = _aligned(first.rows[rows], second.rows[columns])
            out[rows, columns] = self.divergence._pairs(p, q, self.single)


class Direct(Tiles):
    """Every term of every entry: for divergences that do not factor, and for small problems."""

    def __init__(self, divergence: "Divergence", problem: Problem) -> None:
        super().__init__(divergence, np.float32 if problem.single else np.float64)

    def prepare(self, rows: Any, argument: Argument) -> Side:
        return Side(rows, None)

    def fill(self, first: Side, second: Side, out: Array) -> None:
        out[...] = self.all_pairs(first.rows, second.rows)


def crossed(first: Array, second: Array) -> tuple[Array, Array]:
    """Views that broadcast to every pair of rows, laid out to keep the vectors full."""
    if first.shape[1] < 64 and len(first) >= 8 and len(second) >= 32:
        second = np.asfortranarray(second)  # run along the rows of the tile instead
    return first[:, None], second[None]


def _aligned(p: Any, q: Any) -> tuple[Array, Array]:
    """Pairs of rows as dense arrays. Sparse ones lose the columns in which both are zero."""
    if isinstance(p, np.ndarray) or isinstance(q, np.ndarray):
        return as_dense(p), as_dense(q)
    both = p + 1j * q
    lengths = np.diff(both.indptr)
    packed = np.zeros((len(lengths), lengths.max()), complex)
    packed[np.arange(lengths.max()) < lengths[:, None]] = both.data
    return packed.real, packed.imag


def support_sizes(rows: Any) -> Array:
    """How many positive entries each row has."""
    dense = isinstance(rows, np.ndarray)
    return np.asarray(np.count_nonzero(rows, axis=1) if dense else np.diff(rows.indptr))


def shared_support(first: Any, second: Any) -> Array:
    """In how many columns both rows are positive, for every pair."""
    dtype = np.float32 if first.shape[1] < 1 << 24 else np.float64  # counts must be exact
    shared = (first > 0).astype(dtype) @ (second > 0).astype(dtype).T
    return as_dense(shared)


def rounding_error(terms: Any, dtype: type[np.floating[Any]]) -> Any:
    """The error of a sum of computed terms, relative to the sum of their magnitudes.

    Errors add up like a random walk, and BLAS adds a few hundred terms at a time; the
    constants leave room for rows whose errors all fall the same way.
    """
    return (32 + np.minimum(4 * np.sqrt(terms), 128) + terms / 1024) * np.finfo(dtype).eps / 2
