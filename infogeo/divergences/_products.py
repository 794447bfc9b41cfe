"""Tiles by matrix product, for divergences that are flat.

For any positive row c, the three-point identity gives

    D(x, y) = D(x, c) + D(c, y) - sum(dD(x, c)/dc * dD(c, y)/dc / metric(c)).

With c amid the data, every part is of the size of a typical entry, and so only entries far
below that cancel. Those are recognised from a bound on the error, and computed directly.
"""

from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from infogeo._checks import Argument, Array
from infogeo.divergences._tiles import (
    FEW_COLUMNS,
    Problem,
    Side,
    Tiles,
    root_floor,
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
    divergence: Flat
    most_terms = 1 << 30

    def __init__(self, divergence: Flat, problem: Problem, dtype: type[np.floating[Any]]) -> None:
        super().__init__(divergence, dtype)
        # Keep the centre where its powers, and so the slopes, cannot underflow.
        degree = divergence.degree
        reach = 2.0 ** (0.6 * np.finfo(dtype).maxexp / max(abs(degree), abs(degree - 1), 1))
        self.centre = problem.typical_row().clip(1 / reach, reach).astype(dtype)
        self.tolerance = problem.tolerance
        self.threshold = rounding_error(len(self.centre), dtype) / problem.tolerance
        self.underflow = np.finfo(dtype).tiny * len(self.centre)
        self.sparse = problem.sparse
        self._zeros: dict[Argument, _Parts] = {}
        self.is_narrow = len(self.centre) <= FEW_COLUMNS and not self.sparse
        with np.errstate(all="ignore"):
            self.factorings = {argument: self._factoring(argument) for argument in _OTHER}

    def _factoring(self, argument: Argument) -> Any:
        kernel, weights = self.divergence._kernel, self.inverse_root_metric
        term, exchange = kernel.formulas[self.core], argument == "second"
        if (tilt := kernel.tilt(argument)) is not None:
            return self.core.Factoring(self.centre, -1 / weights, term, exchange, tilt=tilt)
        slope = self.divergence._slopes[_OTHER[argument]].formulas[self.core]
        return self.core.Factoring(self.centre, weights, term, exchange, slope)

    @cached_property
    def inverse_root_metric(self) -> Array:
        exponent = 1 - Fraction(self.divergence._kernel.degree, 2)
        centre = self.centre.astype(float)
        root = centre ** float(exponent)
        if residue := exponent - Fraction(float(exponent)):  # to lose no digit
            root *= centre ** float(residue)
        return np.asarray(root / self.divergence._curvature**0.5, self.dtype)

    def _at_zero(self, argument: Argument) -> _Parts:
        if argument not in self._zeros:
            self._zeros[argument] = self._parts(np.zeros((), self.dtype), self.centre, argument)
        return self._zeros[argument]

    def _parts(self, x: Array, centre: Array, argument: Argument) -> _Parts:
        pair = (x, centre) if argument == "first" else (centre, x)
        return _Parts(
            self.divergence._reduce(pair, (), False, False),
            self.divergence._gradient(pair, _OTHER[argument], (), self.single),
        )

    def prepare(self, rows: Any, argument: Argument) -> Side:
        with np.errstate(all="ignore"):  # whatever overflows is caught in the tile
            factor = self._sparse_factor if argument in self.sparse else self._dense_factor
            return Side(rows, factor(rows, argument))

    def _dense_factor(self, rows: Array, argument: Argument) -> _Factor:
        owed = 0
        fatal = bool(rows.min() == 0 and np.isinf(self._at_zero(argument).divergence).any())
        if fatal:
            # Such a zero is finitely far only from another zero, and then their term is 0.
            # Put the centre in its place, and cancel what the other row adds for its zero.
            zeros = rows == 0
            rows = np.where(zeros, self.centre, rows)
            owed = zeros @ np.nan_to_num(self._at_zero(_OTHER[argument]).divergence, posinf=0)
        matrix, squares, added = self.factorings[argument](rows)
        offsets, norms = added - owed, self._norms(squares)
        if self.sparse:  # the other factor leaves out what a row of zeros would have
            offsets -= matrix @ (self._at_zero(_OTHER[argument]).slopes * self.inverse_root_metric)
        return _Factor(
            self._laid_out(matrix, argument), self._margins(offsets, added + owed, norms), fatal
        )

    def _laid_out(self, matrix: Array, argument: Argument) -> Array:
        by_columns = self.sparse or (self.is_narrow and argument == "second")
        return np.asfortranarray(matrix) if by_columns else matrix

    def _sparse_factor(self, rows: Any, argument: Argument) -> _Factor:
        """Only what the non-zeros change, from a row of zeros."""
        zero, columns = self._at_zero(argument), rows.indices
        terms, slopes = self._parts(rows.data, self.centre[columns], argument)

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
        factors = x.matrix, y.matrix.T
        with np.errstate(all="ignore"):
            if self.sparse:
                out[...] = x.matrix @ y.matrix.T
            elif not self.is_narrow:
                np.matmul(*factors, out=out)
        doubts = self.core.complete_tile(
            out, x.margins, y.margins, factors if self.is_narrow else None
        )
        if x.has_fatal_zeros or y.has_fatal_zeros:
            shared = shared_support(first.rows, second.rows)
            if x.has_fatal_zeros:
                np.putmask(out, shared < support_sizes(second.rows), np.inf)
            if y.has_fatal_zeros:
                np.putmask(out, shared < support_sizes(first.rows)[:, None], np.inf)
        self.repair(first, second, out, doubts)


class Roots(Products):
    """For a multiple of the squared distance between roots, whose factors need no logarithms."""

    def _factoring(self, argument: Argument) -> Any:
        return self.core.Factoring(np.sqrt(self.centre), 2 * self.divergence._curvature**0.5)

    def _dense_factor(self, rows: Array, argument: Argument) -> _Factor:
        matrix, squares, _ = self.factorings[argument](rows)
        masses = squares + 4 * self.divergence._curvature * float(self.centre.sum())
        slack = root_floor(self.dtype, self.tolerance) / self.threshold * masses
        offsets = squares / 2
        return _Factor(matrix, self._margins(offsets, offsets + slack, self._norms(squares)), False)


class Sum(Tiles):
    """Tiles of a sum of divergences."""

    def __init__(self, divergence: Divergence, parts: list[Tiles]) -> None:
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
