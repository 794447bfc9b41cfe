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


class _Entries(NamedTuple):
    entries: Any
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
        pair = (rows.data, np.zeros(())) if argument == "first" else (np.zeros(()), rows.data)
        try:
            alone, unmet = self.core.sum_terms(self.formula, pair, (), False, False), np.inf
        except ValueError:  # a user's term may be undefined at a zero that never meets it
            alone, unmet = np.full(rows.nnz, np.inf), np.nan
        entries = self.core.Entries(rows, alone, argument == "second")
        offsets, sizes, unbounded = entries.sums
        # The corrections are added one after another, so allow for the worst case.
        error = rounding_error(1, np.float64) + support_sizes(rows) * np.finfo(float).eps
        with np.errstate(over="ignore"):
            margins = np.array([offsets, error / self.tolerance * sizes, np.zeros(len(sizes))])
        return Side(rows, _Entries(entries, margins, unbounded, unmet))

    def fill(self, first: Side, second: Side, out: Array) -> None:
        x, y = first.prepared, second.prepared
        out[...] = 0
        met = np.zeros(out.shape) if x.unbounded.any() or y.unbounded.any() else None
        self.core.add_overlaps(self.formula, x.entries, y.entries, out, met)
        doubts = self.core.complete_tile(out, x.margins, y.margins)
        if met is not None:
            np.putmask(out, met < x.unbounded[:, None] + y.unbounded, x.unmet + y.unmet)
        self.repair(first, second, out, unknown(out) if np.isnan(x.unmet + y.unmet) else doubts)
