"""Amari and Takeuchi's self-organising layer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, count, generator, positive_number
from infogeo._labels import Labels, match_labels, only
from infogeo.families.domains import SPHERE, UNIT_INTERVAL
from infogeo.learning._rows import check_columns


@dataclass(frozen=True, eq=False)
class Layer:
    """A unit fires on x where weights @ x exceeds its threshold."""

    weights: Array
    thresholds: Array
    _labels: Labels = field(default_factory=dict, repr=False)

    def fires(self, X: ArrayLike) -> Array:
        """For each row, whether each unit does."""
        match_labels("...o,o", **{"X": X, "the fit": self})
        check_columns(rows := as_real(X, "X"), self.weights.shape[1])
        return rows @ self.weights.T > self.thresholds


def self_organize(
    X: ArrayLike,
    units: int,
    selectivity: float = 0.7,
    *,
    rate: float = 0.005,
    steps: int = 5000,
    rng: Any = None,
) -> Layer:
    """Hebbian learning against a rising threshold, on rows of length 1 drawn at random.

    Each unit settles on a field of rows whose product with the field's mean exceeds `selectivity`.
    A selectivity nearer to 1 narrows the fields.
    """
    rows, rng = np.asarray(as_real(X, "X"), np.float64), generator(rng)
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"X has shape {rows.shape}, but must have a row for each observation.")
    SPHERE.check(rows, "X")
    UNIT_INTERVAL.check(np.asarray(positive_number(rate, "rate")), "rate")
    weights = rows[rng.integers(len(rows), size=count(units, "units"))]
    thresholds = np.full(len(weights), selectivity := positive_number(selectivity, "selectivity"))
    for x in rows[rng.integers(len(rows), size=count(steps, "steps"))]:
        fired = weights @ x > thresholds
        weights += rate * (np.outer(fired, x) - weights)
        thresholds += rate * (selectivity * fired - thresholds)
    return Layer(weights, thresholds, only(match_labels("no", X=X), "o"))
