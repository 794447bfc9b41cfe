"""Tiles of the Jensen-Shannon divergence, with one logarithm for each term instead of two.

For any positive row c, JS(x, y) = KL(x, c)/2 + KL(y, c)/2 - KL((x + y)/2, c). As with matrix
products, c is amid the data, and entries that still cancel are computed directly.
"""

from typing import Any

import numpy as np

from infogeo._checks import Argument, Array
from infogeo.divergences._compiled import sum_kernel
from infogeo.divergences._kernel import KL, TOTAL_VARIATION
from infogeo.divergences._tiles import Problem, Side, Tiles, crossed, rounding_error
from infogeo.divergences.base import Divergence


class Midpoints(Tiles):
    def __init__(self, divergence: Divergence, problem: Problem) -> None:
        super().__init__(divergence, np.float32 if problem.single else np.float64)
        self.limits = np.finfo(self.dtype)
        self.centre = np.maximum(problem.typical_row(), self.limits.tiny).astype(self.dtype)
        self.tolerance = problem.tolerance

    def prepare(self, rows: Any, argument: Argument) -> Side:
        offsets = sum_kernel(KL, (rows, self.centre), 1, False, False) / 2
        # Rounding a midpoint moves its term by eps times its distance from the centre, or so.
        distances = sum_kernel(TOTAL_VARIATION, (rows, self.centre), 1, False, False)
        with np.errstate(all="ignore"):  # whatever overflows is caught in the tile
            errors = 2 * rounding_error(1, self.dtype) * offsets + self.limits.eps * distances
            floors = errors / self.tolerance + self.limits.tiny * rows.shape[1]
            margins = np.array([offsets, floors, np.zeros(len(rows))], self.dtype)
            return Side(rows, (rows / 2, margins))

    def fill(self, first: Side, second: Side, out: Array) -> None:
        (half_x, x_margins), (half_y, y_margins) = first.prepared, second.prepared
        half_x, half_y = crossed(half_x, half_y)
        out[...] = sum_kernel(KL, (half_y, self.centre, half_x), 2, False, self.single)
        self.repair(first, second, out, self.core.complete_tile(out, x_margins, y_margins))
