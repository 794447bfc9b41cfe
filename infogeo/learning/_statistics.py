"""The statistics of a block of rows, as a matrix: ones, and a row for each coordinate of t."""

from functools import cache

import numpy as np

from infogeo._checks import Array
from infogeo._matrices import pack
from infogeo._variants import core


class Statistics:
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def combined(self, coefficients: Array) -> Array:
        """coefficients @ matrix"""
        return coefficients @ self.matrix

    def summed(self, weights: Array) -> Array:
        """weights @ matrix.T"""
        return weights @ self.matrix.T


class Squares(Statistics):
    """Those of diagonal normals about a centre, which are never written out."""

    def __init__(self, rows: Array, centre: Array) -> None:
        self.rows, self.centre = rows, centre

    def combined(self, coefficients: Array) -> Array:
        return core.batches.diagonal_forms(
            self.rows, self.centre, np.ascontiguousarray(coefficients)
        )

    def summed(self, weights: Array) -> Array:
        return core.batches.diagonal_sums(self.rows, self.centre, np.ascontiguousarray(weights))


@cache
def _factors(dim: int) -> Array:
    """By which packing multiplies the products."""
    return np.append(np.ones(1 + dim), pack(np.ones((dim, dim))))


class Quadratics(Statistics):
    """Those of full normals about a centre, which are never written out."""

    def __init__(self, rows: Array, centre: Array) -> None:
        self.panels, self.size = core.batches.centred_columns(rows, centre), len(rows)
        self.factors = _factors(len(centre))

    def combined(self, coefficients: Array) -> Array:
        return core.batches.quadratic_forms(self.panels, coefficients * self.factors, self.size)

    def summed(self, weights: Array) -> Array:
        return (
            core.batches.quadratic_sums(self.panels, np.ascontiguousarray(weights)) * self.factors
        )
