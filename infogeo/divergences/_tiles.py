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
FEW_COLUMNS = 16  # up to which the core multiplies faster than BLAS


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
        return not self.sparse and min(self.shape[:2]) >= 6 and not is_small(*self.shape)


def is_small(n: int, m: int, d: int) -> bool:
    """Whether all the terms cost less than preparing for tiles. A sum costs as much as a few."""
    return d == 0 or n * m * (d + 8) <= 3 << 16


class Side(NamedTuple):
    """A block of rows, dense or CSR, and what has been worked out from it once for all tiles."""

    rows: Any
    prepared: Any


class Tiles:
    """Fills tiles, each from a block of first arguments and a block of second ones."""

    #: The most terms in a tile. Ctrl-C is noticed between tiles.
    most_terms = 1 << 26

    def __init__(self, divergence: Divergence, dtype: type[np.floating[Any]]) -> None:
        self.divergence, self.dtype = divergence, dtype
        self.single = dtype is np.float32
        self.core = core.single if self.single else core.double

    def prepare(self, rows: Any, argument: Argument) -> Side:
        raise NotImplementedError

    def fill(self, first: Side, second: Side, out: Array) -> None:
        raise NotImplementedError

    def all_pairs(self, first: Array, second: Array) -> Array:
        return self.divergence._pairs(*crossed(first, second), self.single)

    def repair(self, first: Side, second: Side, out: Array, doubts: Array) -> None:
        """Compute directly the entries that are still NaN, among some (row, column) pairs."""
        x, y = first.rows, second.rows
        doubts = doubts.compress(np.isnan(out[*doubts.T]), axis=0) if len(doubts) else doubts
        if not len(doubts):
            return
        dense = isinstance(x, np.ndarray), isinstance(y, np.ndarray)
        if all(dense) and len(doubts) > out.size // 4:
            out[...] = self.all_pairs(x, y)
            return
        width = x.shape[1] if any(dense) else support_sizes(x).max() + support_sizes(y).max()
        step = _BATCH // (width + 1) + 1
        for start in range(0, len(doubts), step):
            places = doubts[start : start + step]
            if any(dense):
                p, q = _taken(x, places[:, 0]), _taken(y, places[:, 1])
            else:
                p, q = self.core.align_rows(x, y, places, width)
            out[*places.T] = self.divergence._pairs(p, q, self.single)


class Direct(Tiles):
    """Every term of every entry: for divergences that do not factor, and for small problems."""

    def __init__(self, divergence: Divergence, problem: Problem) -> None:
        super().__init__(divergence, np.float32 if problem.single else np.float64)

    def prepare(self, rows: Any, argument: Argument) -> Side:
        return Side(rows, None)

    def fill(self, first: Side, second: Side, out: Array) -> None:
        out[...] = self.all_pairs(first.rows, second.rows)


class Gaps(Tiles):
    """A multiple of sum(|x**(1/power) - y**(1/power)|**power), for a power of 1 or 2.

    For short rows, whose sums stay in registers. Only the rounding of roots can cancel.
    """

    def __init__(
        self, divergence: Divergence, problem: Problem, power: int, multiple: float
    ) -> None:
        super().__init__(divergence, np.float32 if problem.single else np.float64)
        self.power, self.multiple, width = power, multiple, problem.shape[2]
        self.floor = multiple * root_floor(self.dtype, problem.tolerance)
        self.underflow = np.finfo(self.dtype).tiny * width
        self.roots = self.core.Factoring(np.zeros(width), 1)

    def prepare(self, rows: Any, argument: Argument) -> Side:
        matrix, margins = rows, np.zeros((3, len(rows)), self.dtype)
        margins[2] = self.multiple
        if self.power == 2:
            matrix, masses, _ = self.roots(rows)
            margins[1] = self.floor * masses + self.underflow
        matrix = np.require(matrix if argument == "first" else matrix.T, requirements=["C", "W"])
        return Side(rows, (matrix, margins))

    def fill(self, first: Side, second: Side, out: Array) -> None:
        factors, margins = zip(first.prepared, second.prepared, strict=True)
        self.repair(first, second, out, self.core.complete_tile(out, *margins, factors, self.power))


def crossed(first: Array, second: Array) -> tuple[Array, Array]:
    """Views that broadcast to every pair of rows, laid out to keep the vectors full."""
    if first.shape[1] < 64 and len(first) >= 8 and len(second) >= 32:
        second = np.asfortranarray(second)  # run along the rows of the tile instead
    return first[:, None], second[None]


def _taken(rows: Any, index: Array) -> Array:
    return rows.take(index, axis=0) if isinstance(rows, np.ndarray) else as_dense(rows[index])


def unknown(tile: Array) -> Array:
    """The places of its NaNs, as `repair` takes them."""
    return np.ascontiguousarray(np.argwhere(np.isnan(tile)), np.int32)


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


def root_floor(dtype: type[np.floating[Any]], tolerance: float) -> float:
    """The least squared distance between roots that survives their rounding, per unit of mass.

    Rounding moves the distance by eps times their length.
    """
    return 8 * (float(np.finfo(dtype).eps) / tolerance) ** 2
