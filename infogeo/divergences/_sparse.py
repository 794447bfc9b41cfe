"""Tiles from sparse rows, for any sum of terms.

An entry is first charged its term against a zero. Only the columns that two rows share then
need correcting, so the work is that of a sparse matrix product.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from infogeo._checks import Argument, Array
from infogeo.divergences._rows import as_sparse
from infogeo.divergences._tiles import Problem, Side, Tiles, rounding_error, support_sizes, unknown

if TYPE_CHECKING:
    from infogeo.divergences.base import Divergence

_ENTRY = np.dtype([("column", "i8"), ("row", "i8"), ("value", "f8"), ("alone", "f8")])


class _Entries(NamedTuple):
    by_column: Array
    margins: Array  # offset, floor and norm, as the core's `complete_tile` takes them
    unbounded: Array  # how many entries of each row are infinitely far from a zero
    unmet: float  # the result if one of them meets a zero: inf, or NaN to compute it directly


class Overlaps(Tiles):
    def __init__(self, divergence: Divergence, problem: Problem) -> None:
        super().__init__(divergence, np.float64)
        self.tolerance = problem.tolerance
        self.formula = divergence._formula()

    def prepare(self, rows: Any, argument: Argument) -> Side:
        rows = as_sparse(rows)
        n, sizes = rows.shape[0], support_sizes(rows)
        owners = np.repeat(np.arange(n), sizes)
        pair = (rows.data, np.zeros(())) if argument == "first" else (np.zeros(()), rows.data)
        try:
            alone, unmet = self.core.sum_terms(self.formula, pair, (), False, False), np.inf
        except ValueError:  # a user's term may be undefined at a zero that never meets it
            alone, unmet = np.full(rows.nnz, np.inf), np.nan
        if rows.shape[1] <= 1 << 16:  # NumPy sorts such short keys by their digits
            order = np.argsort(rows.indices.astype(np.uint16), kind="stable")
        else:
            order = np.argsort(rows.indices)
        entries = np.empty(len(order), _ENTRY)
        for field, values in zip(
            _ENTRY.names or (), (rows.indices, owners, rows.data, alone), strict=True
        ):
            entries[field] = values.take(order)
        infinite = np.isinf(alone)
        alone[infinite] = 0
        # The corrections are added one after another, so allow for the worst case.
        error = rounding_error(1, np.float64) + sizes * np.finfo(float).eps
        with np.errstate(over="ignore"):
            floors = error / self.tolerance * np.bincount(owners, np.abs(alone), n)
        margins = np.array([np.bincount(owners, alone, n), floors, np.zeros(n)], float)
        return Side(
            rows, _Entries(entries, margins, np.bincount(owners[infinite], minlength=n), unmet)
        )

    def fill(self, first: Side, second: Side, out: Array) -> None:
        x, y = first.prepared, second.prepared
        out[...] = 0
        met = np.zeros(out.shape) if x.unbounded.any() or y.unbounded.any() else None
        self.core.add_overlaps(self.formula, x.by_column, y.by_column, out, met)
        doubts = self.core.complete_tile(out, x.margins, y.margins)
        if met is not None:
            np.putmask(out, met < x.unbounded[:, None] + y.unbounded, x.unmet + y.unmet)
        self.repair(first, second, out, unknown(out) if np.isnan(x.unmet + y.unmet) else doubts)
