"""`pairwise` and `nearest`: one sweep over the tiles of the matrix, on threads."""

import math
import numbers
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from infogeo._blas import one_blas_thread
from infogeo._checks import Argument, Array, as_real
from infogeo._threads import run_steps
from infogeo._variants import core
from infogeo.divergences._rows import Rows, check_matrix, typical_row
from infogeo.divergences._tiles import Problem, Side, crossed, is_small

if TYPE_CHECKING:
    from infogeo.divergences.base import Divergence

_TILE_SIDE = 512
_BLOCK_SIZE = 1 << 21  # entries in a block of rows, at most


def check_shapes(x: tuple[int, ...], y: tuple[int, ...]) -> None:
    check_matrix(x, "X")
    check_matrix(y, "Y")
    if x[1] != y[1]:
        raise ValueError(f"X has {x[1]} columns and Y has {y[1]}, but they must agree.")


def check_neighbours(k: int, candidates: int) -> None:
    if not (isinstance(k, numbers.Integral) and not isinstance(k, bool) and 1 <= k <= candidates):
        raise ValueError(
            f"k is {k!r}, but must be from 1 to the number of rows of Y, {candidates}."
        )


def _cut(count: int, most: float) -> list[slice]:
    """Nearly equal pieces, in multiples of a vector."""
    pieces = max(math.ceil(count / max(most, 1)), 1)
    step = max(math.ceil(count / pieces), 1)
    step += -step % 16 if step > 64 else 0
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


class _Sweep:
    """The matrix D(first[i], second[j]), of which only a few tiles exist at a time."""

    def __init__(self, divergence: Divergence, x: Rows, y: Rows, argument: Argument) -> None:
        self.transposed = argument == "first"
        self.first, self.second = first, second = (y, x) if self.transposed else (x, y)
        single = x.single and y.single
        self.dtype = np.float32 if single else np.float64
        sides: dict[Argument, Rows] = {"first": first, "second": second}
        self.problem = Problem(
            shape=(first.count, second.count, x.width),
            sparse=tuple(name for name, rows in sides.items() if rows.sparse),
            single=single and x.divisors is None,
            tolerance=1e-4 if single else 1e-10,
            typical_row=lambda: typical_row(x, y),
        )
        self.tiles = divergence._tiles(self.problem)

        # Each block of the longer side is prepared when its turn comes; the other side is kept.
        self.streams_first = first.count > second.count
        streamed, kept = (first, second) if self.streams_first else (second, first)
        kept_rows = min(_BLOCK_SIZE / (kept.entries + 1), _TILE_SIDE, kept.count)
        terms = x.entries * y.entries / max(x.width, 1) + 1  # in one entry of the matrix
        area = min(_TILE_SIDE**2, self.tiles.most_terms / terms)
        # Leave even shares for several threads, unless the whole job is small.
        work = streamed.count * (terms + 32) * (kept.count + 8)
        share = math.ceil(streamed.count / (1 if work < 2**23 else 2 if work < 2**26 else 4))
        streamed_rows = min(_BLOCK_SIZE / (streamed.entries + 1), area / max(kept_rows, 1), share)
        self.kept_parts = _cut(kept.count, kept_rows)
        self.streamed_parts = _cut(streamed.count, streamed_rows)

    def _prepare(self, part: slice, is_first: bool) -> Side:
        rows = (self.first if is_first else self.second).block(part, self.tiles.dtype)
        return self.tiles.prepare(rows, "first" if is_first else "second")

    def run(self, visit: Callable[[slice, slice, Side, Side], None]) -> None:
        """Call ``visit(rows, columns, first_side, second_side)`` for every tile."""
        kept: dict[int, Side] = {}

        def keep(part: slice) -> Iterator[None]:
            kept[part.start] = self._prepare(part, not self.streams_first)
            yield

        def stream(part: slice) -> Iterator[None]:
            side = self._prepare(part, self.streams_first)
            for other in self.kept_parts:
                if self.streams_first:
                    visit(part, other, side, kept[other.start])
                else:
                    visit(other, part, kept[other.start], side)
                yield

        with one_blas_thread():
            run_steps(map(keep, self.kept_parts))
            run_steps(map(stream, self.streamed_parts))


def _as_matrices(X: Any, Y: Any) -> tuple[Any, Any]:
    """Each as an array, unless it is sparse."""
    x = X if hasattr(X, "tocsr") else as_real(X, "X")
    return x, x if Y is None or Y is X else Y if hasattr(Y, "tocsr") else as_real(Y, "Y")


def _read(divergence: Divergence, X: Any, Y: Any, normalize: bool) -> tuple[Rows, Rows]:
    x = Rows(X, "X", normalize, divergence.needs_probabilities)
    y = x if Y is X else Rows(Y, "Y", normalize, divergence.needs_probabilities)
    check_shapes(x.matrix.shape, y.matrix.shape)
    return x, y


def _if_small(
    divergence: Divergence, X: Any, Y: Any, argument: Argument, normalize: bool
) -> Array | None:
    """The whole matrix as one reduction, where planning tiles would cost more than computing it."""
    if not (type(X) is type(Y) is np.ndarray and X.ndim == Y.ndim == 2):
        return None
    if X.shape[1] != Y.shape[1] or not (X.size and Y.size and is_small(len(X), *Y.shape)):
        return None
    x, y = crossed(X, Y)
    first, second = (x, y) if argument == "second" else (y, x)
    try:
        return np.asarray(divergence._evaluate(first, second, 2, False, normalize))
    except ValueError:
        return None  # the sweep names the entry, in X or Y


def pairwise(divergence: Divergence, X: Any, Y: Any, argument: Argument, normalize: bool) -> Array:
    X, Y = _as_matrices(X, Y)
    if (whole := _if_small(divergence, X, Y, argument, normalize)) is not None:
        return whole
    x, y = _read(divergence, X, Y, normalize)
    sweep = _Sweep(divergence, x, y, argument)
    matrix = np.empty(sweep.problem.shape[:2], sweep.dtype)

    def visit(rows: slice, columns: slice, first: Side, second: Side) -> None:
        out = matrix[rows, columns]
        tile = out if sweep.tiles.dtype is sweep.dtype else np.empty(out.shape, sweep.tiles.dtype)
        sweep.tiles.fill(first, second, tile)
        if tile is not out:
            with np.errstate(over="ignore"):
                out[...] = tile

    sweep.run(visit)
    return matrix.T if sweep.transposed else matrix


def _empty_heaps(queries: int, k: int, dtype: Any) -> tuple[Array, Array]:
    return np.full((queries, k), np.inf, dtype), np.full((queries, k), -1, np.int64)


def nearest(
    divergence: Divergence, X: Any, Y: Any, k: int, argument: Argument, normalize: bool
) -> tuple[Array, Array]:
    X, Y = _as_matrices(X, Y)
    if (whole := _if_small(divergence, X, Y, argument, normalize)) is not None:
        check_neighbours(k, len(Y))
        module = core.single if whole.dtype == np.float32 else core.double
        heaps = _empty_heaps(len(X), k, whole.dtype)
        module.keep_least(np.ascontiguousarray(whole), False, 0, *heaps)
        module.sort_heaps(*heaps)
        return heaps
    x, y = _read(divergence, X, Y, normalize)
    check_neighbours(k, y.count)
    sweep = _Sweep(divergence, x, y, argument)
    values, indices = _empty_heaps(x.count, k, sweep.tiles.dtype)
    locks: dict[int, threading.Lock] = {}

    def visit(rows: slice, columns: slice, first: Side, second: Side) -> None:
        tile = np.empty((first.rows.shape[0], second.rows.shape[0]), sweep.tiles.dtype)
        sweep.tiles.fill(first, second, tile)
        asking, offered = (columns, rows) if sweep.transposed else (rows, columns)
        # Ties go to the lower index, so the order in which tiles arrive does not matter.
        with locks.setdefault(asking.start, threading.Lock()):
            sweep.tiles.core.keep_least(
                tile, sweep.transposed, offered.start, values[asking], indices[asking]
            )

    sweep.run(visit)
    sweep.tiles.core.sort_heaps(values, indices)
    with np.errstate(over="ignore"):
        values = values.astype(sweep.dtype, copy=False)
    indices[values == np.inf] = -1  # those that overflow only now, in float32
    return values, indices
