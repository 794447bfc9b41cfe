"""Tiles by matrix product, for divergences that are flat.

For any positive row c, the three-point identity gives

    D(x, y) = D(x, c) + D(c, y) - sum(dD(x, c)/dc * dD(c, y)/dc / metric(c)).

With c amid the data, every part is of the size of a typical entry, and so only entries far
below that cancel. Those are recognised from a bound on the error, and computed directly.
"""

from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from infogeo._checks import Argument, Array, Axis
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


_OTHER: dict[Argument, Argument] = {"first": "second", "second": "first"}


class _Parts(NamedTuple):
    divergence: Array  # between some entries and the centre
    slopes: Array  # its derivatives in the centre


class _Factor(NamedTuple):
    matrix: Any
    margins: Array  # offset, floor and norm, as the core's `complete_tile` takes them
    has_fatal_zeros: bool  # zeros against which any positive entry is infinitely far


class Products(Tiles):
    divergence: "Flat"
    most_terms = 1 << 30

    def __init__(self, divergence: "Flat", problem: Problem, dtype: type[np.floating[Any]]) -> None:
        super().__init__(divergence, dtype)
        # Keep the centre where its powers, and so the slopes, cannot underflow.
        degree = divergence.degree
        reach = 2.0 ** (0.6 * np.finfo(dtype).maxexp / max(abs(degree), abs(degree - 1), 1))
        self.centre = np.clip(problem.typical_row(), 1 / reach, reach).astype(dtype)
        exponent = 1 - Fraction(divergence._kernel.degree, 2)
        parts = float(exponent), float(exponent - Fraction(float(exponent)))  # to lose no digit
        inverse_root = np.prod(self.centre.astype(float)[:, None] ** parts, axis=1)
        self.inverse_root_metric = (inverse_root / divergence._curvature**0.5).astype(dtype)
        self.threshold = rounding_error(len(self.centre), dtype) / problem.tolerance
        self.underflow = np.finfo(dtype).tiny * len(self.centre)
        self.sparse = problem.sparse
        self.at_zero = {
            argument: self._parts(np.zeros((), dtype), self.centre, argument, ())
            for argument in _OTHER
        }

    def _parts(self, x: Array, centre: Array, argument: Argument, axis: Axis) -> _Parts:
        pair = (x, centre) if argument == "first" else (centre, x)
        return _Parts(
            self.divergence._reduce(pair, axis, False, False),
            self.divergence._gradient(pair, _OTHER[argument], (), self.single),
        )

    def prepare(self, rows: Any, argument: Argument) -> Side:
        with np.errstate(all="ignore"):  # whatever overflows is caught in the tile
            factor = self._sparse_factor if argument in self.sparse else self._dense_factor
            return Side(rows, factor(rows, argument))

    def _dense_factor(self, rows: Array, argument: Argument) -> _Factor:
        own_zero, other_zero = self.at_zero[argument], self.at_zero[_OTHER[argument]]
        owed = 0
        fatal = bool(np.isinf(own_zero.divergence).any() and rows.min() == 0)
        if fatal:
            # Such a zero is finitely far only from another zero, and then their term is 0.
            # Put the centre in its place, and cancel what the other row adds for its zero.
            zeros = rows == 0
            rows = np.where(zeros, self.centre, rows)
            owed = zeros @ np.nan_to_num(other_zero.divergence, posinf=0)
        added, matrix = self._parts(rows, self.centre, argument, 1)
        matrix *= self.inverse_root_metric
        offsets, norms = added - owed, self._norms(np.vecdot(matrix, matrix))
        if self.sparse:  # the other factor leaves out what a row of zeros would have
            offsets -= matrix @ (other_zero.slopes * self.inverse_root_metric)
            matrix = np.asfortranarray(matrix)
        return _Factor(matrix, self._margins(offsets, added + owed, norms), fatal)

    def _sparse_factor(self, rows: Any, argument: Argument) -> _Factor:
        """Only what the non-zeros change, from a row of zeros."""
        zero, columns = self.at_zero[argument], rows.indices
        terms, slopes = self._parts(rows.data, self.centre[columns], argument, ())

        def like_rows(values: Array) -> Any:
            return type(rows)((values, columns, rows.indptr), rows.shape)

        changes = (slopes - zero.slopes[columns]) * self.inverse_root_metric[columns]
        added = like_rows(terms).sum(axis=1) + zero.divergence.sum()
        owed = like_rows(zero.divergence[columns]).sum(axis=1)
        norms = self._norms(like_rows(changes**2).sum(axis=1))
        norms += 2 * self._norms(np.sum((zero.slopes * self.inverse_root_metric) ** 2))
        return _Factor(like_rows(changes), self._margins(added - owed, added + owed, norms), False)

    def _norms(self, squares: Array) -> Array:
        return np.asarray(np.sqrt(squares + self.underflow))

    def _margins(self, offsets: Array, magnitudes: Array, norms: Array) -> Array:
        floors = self.threshold * magnitudes + self.underflow
        return np.array([offsets, floors, self.threshold**0.5 * norms], self.dtype)

    def fill(self, first: Side, second: Side, out: Array) -> None:
        x, y = first.prepared, second.prepared
        with np.errstate(all="ignore"):
            if self.sparse:
                out[...] = x.matrix @ y.matrix.T
            else:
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
        self.parts, self.most_terms = parts, parts[0].most_terms

    def prepare(self, rows: Any, argument: Argument) -> Side:
        return Side(rows, [part.prepare(rows, argument) for part in self.parts])

    def fill(self, first: Side, second: Side, out: Array) -> None:
        out[...] = 0
        addend = np.empty_like(out)
        for part, x, y in zip(self.parts, first.prepared, second.prepared, strict=True):
            part.fill(x, y, addend)
            with np.errstate(over="ignore"):
                out += addend
