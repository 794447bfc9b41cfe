"""Tiles by matrix product, for divergences that are flat.

For any positive row c, the three-point identity gives

    D(x, y) = D(x, c) + D(c, y) - sum(dD(x, c)/dc * dD(c, y)/dc / metric(c)).

With c amid the data, every part is of the size of a typical entry, and so only entries far
below that cancel. Those are recognised from a bound on the error, and computed directly.
"""

from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from infogeo._checks import Argument, Array
from infogeo.divergences._tiles import (
    Problem,
    Side,
    Tiles,
    rounding_error,
    shared_support,
    support_sizes,
)

if TYPE_CHECKING:
    from infogeo.divergences._compiled import Flat
    from infogeo.divergences.base import Divergence


class _Factor(NamedTuple):
    matrix: Array
    margins: Array  # offset, floor and norm, as the core's `complete_tile` takes them
    has_fatal_zeros: bool  # zeros against which any positive entry is infinitely far


class Products(Tiles):
    divergence: "Flat"

    def __init__(self, divergence: "Flat", problem: Problem, dtype: type[np.floating[Any]]) -> None:
        super().__init__(divergence, dtype)
        # Keep the centre where its powers, and so the slopes, cannot underflow.
        degree = divergence.degree
        reach = 2.0 ** (0.6 * np.finfo(dtype).maxexp / max(abs(degree), abs(degree - 1), 1))
        centre = problem.typical_row()
        centre[centre == 0] = centre[centre > 0].min(initial=reach)
        self.centre = np.clip(centre, 1 / reach, reach).astype(dtype)
        exponent = 1 - Fraction(divergence._kernel.degree, 2)
        parts = float(exponent), float(exponent - Fraction(float(exponent)))  # to lose no digit
        inverse_root = np.prod(self.centre.astype(float)[:, None] ** parts, axis=1)
        self.inverse_root_metric = (inverse_root / divergence._curvature**0.5).astype(dtype)
        self.threshold = rounding_error(len(centre), dtype) / problem.tolerance
        # The term of a zero against the centre, with the zero on either side.
        zero = np.zeros((), dtype)
        self.at_zero = {
            "first": divergence._reduce((zero, self.centre), (), False, False),
            "second": divergence._reduce((self.centre, zero), (), False, False),
        }

    def prepare(self, rows: Any, argument: Argument) -> Side:
        other: Argument = "second" if argument == "first" else "first"
        moved, owed = rows, 0
        fatal = bool(np.isinf(self.at_zero[argument]).any() and rows.min() == 0)
        if fatal:
            # Such a zero is finitely far only from another zero, and then their term is 0.
            # Put the centre in its place, and cancel what the other row adds for its zero.
            zeros = rows == 0
            moved = np.where(zeros, self.centre, rows)
            owed = zeros @ np.nan_to_num(self.at_zero[other], posinf=0)
        pair = (moved, self.centre) if argument == "first" else (self.centre, moved)
        offsets = self.divergence._reduce(pair, 1, False, False)
        matrix = self.divergence._gradient(*pair, other, (), self.single)
        tiny = np.finfo(self.dtype).tiny
        with np.errstate(all="ignore"):  # whatever overflows is caught in the tile
            matrix *= self.inverse_root_metric
            norms = np.sqrt(np.vecdot(matrix, matrix) + tiny * rows.shape[1])
            floors = self.threshold * (offsets + owed) + tiny * rows.shape[1]
            margins = np.array([offsets - owed, floors, self.threshold**0.5 * norms], self.dtype)
        return Side(rows, _Factor(matrix, margins, fatal))

    def fill(self, first: Side, second: Side, out: Array) -> None:
        x, y = first.prepared, second.prepared
        with np.errstate(all="ignore"):
            np.matmul(x.matrix, y.matrix.T, out=out)
        doubts = self.core.complete_tile(out, x.margins, y.margins)
        if x.has_fatal_zeros or y.has_fatal_zeros:
            shared = shared_support(first.rows, second.rows)
            if x.has_fatal_zeros:
                np.putmask(out, shared < support_sizes(second.rows), np.inf)
            if y.has_fatal_zeros:
                np.putmask(out, shared < support_sizes(first.rows)[:, None], np.inf)
        if doubts:
            self.repair(first, second, out)


class Sum(Tiles):
    """Tiles of a sum of divergences."""

    def __init__(self, divergence: "Divergence", parts: list[Tiles]) -> None:
        super().__init__(divergence, parts[0].dtype)
        self.parts = parts

    def prepare(self, rows: Any, argument: Argument) -> Side:
        return Side(rows, [part.prepare(rows, argument) for part in self.parts])

    def fill(self, first: Side, second: Side, out: Array) -> None:
        out[...] = 0
        addend = np.empty_like(out)
        for part, x, y in zip(self.parts, first.prepared, second.prepared, strict=True):
            part.fill(x, y, addend)
            with np.errstate(over="ignore"):
                out += addend
