"""`pairwise` and `nearest`: one sweep over the tiles of the matrix, on threads."""

import operator
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from infogeo._blas import one_blas_thread
from infogeo._checks import Argument, Array, check_choice
from infogeo._threads import for_each
from infogeo.divergences._rows import Rows
from infogeo.divergences._tiles import Problem, Side

if TYPE_CHECKING:
    from infogeo.divergences.base import Divergence

_TILE_SIDE = 512
_TILE_WORK = 1 << 26  # terms in a tile, at most: Ctrl-C is noticed between tiles
_BLOCK_SIZE = 1 << 20  # entries in a block of dense rows, at most


def _cut(count: int, most: int) -> list[slice]:
    """Nearly equal pieces, in multiples of a vector."""
    pieces = max(-(-count // most), 1)
    step = max(-(-count // pieces), 1)
    step += -step % 16 if step > 64 else 0
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


class _Sweep:
    """The matrix D(first[i], second[j]), of which only a few tiles exist at a time."""

    def __init__(self, divergence: "Divergence", x: Rows, y: Rows, argument: Argument) -> None:
        check_choice(argument, "argument", "first", "second")
        if x.width != y.width:
            raise ValueError(f"X has {x.width} columns and Y has {y.width}, but they must agree.")
        self.transposed = argument == "first"
        self.first, self.second = first, second = (y, x) if self.transposed else (x, y)
        single = x.single and y.single
        self.dtype = np.float32 if single else np.float64
        # Rows that are mostly filled in go faster as dense blocks.
        overlap = x.density() * y.density()
        self.sparse = overlap < 0.02
        self.problem = Problem(
            shape=(first.count, second.count, x.width),
            sparse=self.sparse,
            single=single and x.divisors is None,
            tolerance=1e-4 if single else 1e-10,
            typical_row=lambda: x.typical() / 2 + y.typical() / 2,
        )
        self.tiles = divergence._tiles(self.problem)

        # Each block of the longer side is prepared when its turn comes; the other side is kept.
        self.streams_first = first.count > second.count
        streamed, kept = (first, second) if self.streams_first else (second, first)
        kept_rows = min(self._most_rows(kept), _TILE_SIDE)
        area = min(_TILE_SIDE**2, int(_TILE_WORK / max(x.width * (overlap if self.sparse else 1), 1)))
        streamed_rows = min(self._most_rows(streamed), area // max(min(kept.count, kept_rows), 1))
        self.kept_parts = _cut(kept.count, kept_rows)
        self.streamed_parts = _cut(streamed.count, max(streamed_rows, 1))

    def _most_rows(self, rows: Rows) -> int:
        entries = rows.width * (rows.density() if self.sparse else 1)
        return max(int(_BLOCK_SIZE / max(entries, 1)), 1)

    def _prepare(self, part: slice, is_first: bool) -> Side:
        rows = (self.first if is_first else self.second).block(part, self.tiles.dtype, self.sparse)
        return self.tiles.prepare(rows, "first" if is_first else "second")

    def run(self, visit: Callable[[slice, slice, Side, Side], None]) -> None:
        """Call ``visit(rows, columns, first_side, second_side)`` for every tile."""
        kept: dict[int, Side] = {}

        def keep(part: slice) -> None:
            kept[part.start] = self._prepare(part, not self.streams_first)

        def stream(part: slice) -> None:
            side = self._prepare(part, self.streams_first)
            for other in self.kept_parts:
                if self.streams_first:
                    visit(part, other, side, kept[other.start])
                else:
                    visit(other, part, kept[other.start], side)

        with one_blas_thread():
            for_each(keep, self.kept_parts)
            for_each(stream, self.streamed_parts)


def _sweep(divergence: "Divergence", X: Any, Y: Any, argument: Argument, normalize: bool) -> _Sweep:
    x = Rows(X, "X", normalize, divergence.needs_probabilities)
    y = x if Y is None or Y is X else Rows(Y, "Y", normalize, divergence.needs_probabilities)
    return _Sweep(divergence, x, y, argument)


def pairwise(divergence: "Divergence", X: Any, Y: Any, argument: Argument, normalize: bool) -> Array:
    sweep = _sweep(divergence, X, Y, argument, normalize)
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


def nearest(
    divergence: "Divergence", X: Any, Y: Any, k: int, argument: Argument, normalize: bool
) -> tuple[Array, Array]:
    sweep = _sweep(divergence, X, Y, argument, normalize)
    queries, candidates = sweep.problem.shape[1::-1] if sweep.transposed else sweep.problem.shape[:2]
    if not 1 <= operator.index(k) <= candidates:
        raise ValueError(f"k is {k}, but must be from 1 to the number of rows of Y, {candidates}.")
    values = np.full((queries, k), np.inf, sweep.tiles.dtype)
    indices = np.full((queries, k), -1, np.int64)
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
    order = np.lexsort((indices, values))
    with np.errstate(over="ignore"):
        values = np.take_along_axis(values, order, 1).astype(sweep.dtype, copy=False)
    return values, np.where(values < np.inf, np.take_along_axis(indices, order, 1), -1)
