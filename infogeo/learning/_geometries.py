"""Coordinates where a centroid is a mean, and a divergence is linear up to a row's own term.

For a reference r amid the rows, D(x, c) = D(x, r) + D(r, c) - (x - r)·slope(c).
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from infogeo._arithmetic import minus
from infogeo._checks import Argument, Array, as_real, check_non_negative
from infogeo._variants import core
from infogeo.divergences._compiled import Flat, log_ratio
from infogeo.divergences._rows import read_sparse, some_rows
from infogeo.divergences.alpha_beta import BetaDivergence
from infogeo.divergences.matrices import NAMED
from infogeo.families.domains import NON_NEGATIVE, REAL, Interval
from infogeo.projections._space import Points

MANY_COLUMNS = 128  # from which a row fills the vectors by itself
_SQUARABLE = Interval("have squares that can be summed", -(2.0**480), 2.0**480)


class Frame(NamedTuple):
    """The rows are (X - origin)/2**exponent."""

    origin: Any = 0.0
    exponent: int = 0


class Geometry(ABC):
    rows: Any  # CSR; or dense and C-ordered, and then perhaps float32
    frame = Frame()

    @abstractmethod
    def slopes(self, centres: Array, reference: Array) -> Array: ...

    @abstractmethod
    def divergence(self, rows: Array, centres: Array) -> Array: ...

    @abstractmethod
    def presented(self, centres: Array) -> Any:
        """In the form in which the rows were given."""

    @cached_property
    def can_be_infinite(self) -> bool:
        return False

    def check(self) -> None:  # noqa: B027
        """Refuse the rows, if their check was put off and they fail it."""

    def as_given(self, values: Any, degree: int = 2) -> Any:
        """Divergences, or at degree 1 lengths, in the units of X. They may round to 0 or inf."""
        return np.ldexp(values, degree * self.frame.exponent) if self.frame.exponent else values

    def with_rows(self, rows: Any) -> Self:
        other = copy.copy(self)
        other.rows = rows
        return other

    def block(self, index: Any) -> Any:
        """Some rows, as they are stored."""
        return some_rows(self.rows, index)

    def dense(self, index: Array) -> Array:
        """Some rows, in float64."""
        if not isinstance(self.rows, np.ndarray):
            return core.batches.dense_rows(self.rows, np.ascontiguousarray(index, np.int64))
        return np.asarray(self.rows[index], np.float64)

    def own_terms(self, rows: Any, reference: Array, squares: Array) -> Array:
        """The rows' divergences from a reference, given their squared distances from it."""
        return self.misfits(rows, reference[None], np.zeros(rows.shape[0], np.intp))

    def misfits(self, rows: Any, centres: Array, labels: Array) -> Array:
        """The divergence of each of a block's rows from its own centre."""
        if isinstance(rows, np.ndarray):
            return self.divergence(rows, centres.take(labels, 0) if len(centres) > 1 else centres)
        # Only the non-zeros change what a row of zeros would have.
        counts, zero = np.diff(rows.indptr), np.zeros(1)
        met = centres.take(np.repeat(labels * rows.shape[1], counts) + rows.indices)[:, None]
        changes = self.divergence(rows.data[:, None], met) - self.divergence(zero, met)
        empty = self.divergence(zero, centres)[labels]
        result = empty.copy()
        result[counts > 0] += np.add.reduceat(changes, rows.indptr[:-1][counts > 0])
        cancelled = np.flatnonzero(~(result >= 1e-3 * empty))
        for few in np.array_split(cancelled, (len(cancelled) * rows.shape[1] >> 18) + 1):
            result[few] = self.divergence(core.batches.dense_rows(rows, few), centres[labels[few]])
        return result

    def tabulator(self, centres: Array, reference: Array) -> Callable[[Any], Array]:
        """From a block's rows to all the centres: by a product, but directly where it cancels."""
        slopes, least = self.slopes(centres, reference), 1e-3  # of its parts, to keep twelve digits
        forms = np.column_stack([np.zeros(len(slopes)), slopes])

        def margins(added: Array, squares: Array) -> Array:
            return np.array([added, least * added, np.sqrt(least * squares)])

        theirs = margins(self.divergence(reference, centres), np.vecdot(slopes, slopes))

        def table(rows: Any) -> Array:
            squares = np.empty(rows.shape[0])
            if not isinstance(rows, np.ndarray):
                values = scores(rows, slopes, -slopes @ reference).T.copy()
                squares = (np.sqrt((rows**2).sum(axis=1)) + np.linalg.norm(reference)) ** 2
            elif suits_core(rows, len(slopes)):
                values = core.batches.row_forms(rows, reference, forms, squares).T.copy()
            else:
                gaps = rows - reference
                values, squares = gaps @ slopes.T, core.batches.squared_gap.summed(gaps, 0)
            own = margins(self.own_terms(rows, reference, squares), squares)
            doubts = core.double.complete_tile(values, own, theirs)
            step = (1 << 18) // len(reference) + 1
            for start in range(0, len(doubts), step):
                i, j = doubts[start : start + step].T
                values[i, j] = self.misfits(rows[i], centres, j)
            return values

        return table


def suits_core(rows: Array, k: int) -> bool:
    """Whether, for so many centres, BLAS would spend most of its time on copying these rows."""
    return rows.shape[1] >= MANY_COLUMNS and k <= 24


def scores(rows: Any, slopes: Array, offsets: Array) -> Array:
    """slopes @ row + offsets, in a column for each row."""
    if not isinstance(rows, np.ndarray):
        return core.batches.sparse_products(rows, slopes, offsets)
    if suits_core(rows, len(slopes)):
        forms = np.concatenate([offsets[:, None], slopes], axis=1)
        return core.batches.row_forms(rows, np.zeros(rows.shape[1]), forms)
    table = slopes @ rows.T
    table += offsets[:, None]
    return np.asarray(table)


def read_matrix(X: Any) -> Any:
    rows = read_sparse(X, "X") if hasattr(X, "tocsr") else as_real(X, "X")
    if rows.ndim != 2 or not rows.shape[1]:
        raise ValueError(
            f"X has shape {rows.shape}, but must be a matrix with a row for each observation. "
            "For one number each, pass np.reshape(X, (-1, 1))."
        )
    if isinstance(rows, np.ndarray):
        return np.ascontiguousarray(rows, np.float32 if rows.dtype == "f4" else np.float64)
    rows.indices, rows.indptr = np.int64(rows.indices), np.int64(rows.indptr)  # as the core reads
    return rows


def is_single(X: Any) -> bool:
    """Whether results for this array, or table, are float32."""
    dtypes = list(X.dtypes) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    return all(str(dtype).endswith(("float32", "float16")) for dtype in dtypes)


def entries(rows: Any) -> Array:
    return rows if isinstance(rows, np.ndarray) else rows.data


class Euclidean(Geometry):
    """Half the squared distance."""

    def __init__(self, X: Any, frame: Frame | None = None) -> None:
        """New rows for a fit come with its `frame`. They are checked if a score is not finite."""
        self.rows = read_matrix(X)
        origin, exponent = self.frame = frame or self._choose_frame()
        if isinstance(origin, np.ndarray):
            self.rows = self.rows - origin
        if exponent:
            self.check()
            self.rows = self.rows.astype(np.float64)
            np.ldexp(values := entries(self.rows), -exponent, out=values)
            if not _SQUARABLE.contains_all(values):
                raise ValueError("X is too large beside the rows that the centres were fitted to.")

    def _choose_frame(self) -> Frame:
        """Far from the origin, products would cancel. Far from 1, they would leave the range."""
        values, origin = entries(self.rows), 0.0
        if not values.size:
            return Frame()
        if is_huge := not _SQUARABLE.contains_all(values):
            self.check()
        some = np.asarray(values[:: max(len(values) // 200, 1)], np.float64)
        if some.ndim == 2 and (np.abs(some[0]) > 100 * np.ptp(some, axis=0)).any():
            origin = some[0].copy()
        if not is_huge and np.abs(some - origin).max() > 1 / _SQUARABLE.high:
            return Frame(origin)
        # The largest go to the top of the range, which leaves most room for the smallest.
        size = np.abs(values - origin, dtype=np.float64).max()
        if size == np.inf:
            origin, size = 0.0, np.abs(values).max()
        return Frame(origin, int(np.frexp(size)[1]) - 400 if size else 0)

    def check(self) -> None:
        REAL.check(entries(self.rows), "X" if isinstance(self.rows, np.ndarray) else "X.data")

    def own_terms(self, rows: Any, reference: Array, squares: Array) -> Array:
        is_exact = isinstance(rows, np.ndarray)
        return squares / 2 if is_exact else super().own_terms(rows, reference, squares)

    def slopes(self, centres: Array, reference: Array) -> Array:
        return centres - reference

    def divergence(self, rows: Array, centres: Array) -> Array:
        return core.batches.squared_gap.summed(rows, centres) / 2

    def presented(self, centres: Array) -> Array:
        return self.as_given(centres, 1) + self.frame.origin


class Powers(Geometry):
    """An alpha- or beta-divergence of masses, whose flat coordinates are two powers of them."""

    def __init__(self, X: Any, divergence: Any, argument: Argument) -> None:
        self.between: Any = read_flat(divergence)
        self.argument = argument
        self.degree = self.between.degree
        first = first_power(self.between)
        self.power = first if argument == "second" else self.degree - first
        masses = read_matrix(X)
        if not NON_NEGATIVE.contains_all(entries(masses)):
            check_non_negative(
                **{"X" if isinstance(masses, np.ndarray) else "X.data": entries(masses)}
            )
        self.has_zeros = not isinstance(masses, np.ndarray) or not masses.all()
        pair = (0.0, 1.0) if argument == "second" else (1.0, 0.0)
        if self.has_zeros and np.isinf(self.between(*pair)):
            raise ValueError(
                f"X has zeros, which under {self.between} are infinitely far from any positive "
                f"centre in the {argument} argument."
            )
        self.rows = masses
        if self.power != 1:
            masses = masses.astype(np.float64, copy=False)
            self.rows = masses**self.power if self.power else np.log(masses)

    @cached_property
    def can_be_infinite(self) -> bool:
        return self.has_zeros and self.degree <= self.power

    def presented(self, centres: Array) -> Array:
        if self.power == 1:
            return centres
        return centres ** (1 / self.power) if self.power else np.exp(centres)

    def slopes(self, centres: Array, reference: Array) -> Array:
        other, masses = self.degree - self.power, self.presented(reference)
        logs = log_ratio(self.presented(centres), masses, "first")
        gaps = np.expm1(other * logs) / other * masses**other if other else logs
        return np.where(masses > 0, self.between._curvature * gaps / (self.power or 1), 0)

    def divergence(self, rows: Array, centres: Array) -> Array:
        x, c = self.presented(rows), self.presented(centres)
        return np.asarray(self.between(*((x, c) if self.argument == "second" else (c, x)), axis=-1))


def read_flat(divergence: Any) -> Flat:
    named = {"euclidean": BetaDivergence(1)} | NAMED
    flat = {name: each for name, each in named.items() if isinstance(each, Flat)}
    found = flat.get(divergence) if isinstance(divergence, str) else divergence
    if not isinstance(found, Flat):
        raise ValueError(
            f"divergence is {divergence!r}, but must be one of {', '.join(map(repr, flat))}, "
            "or an alpha- or beta-divergence such as ig.BetaDivergence(0.5)."
        )
    return found


@lru_cache(64)
def first_power(divergence: Flat) -> float:
    """The power of its first argument in which a divergence is flat: 1 for beta, a for alpha."""
    slopes = [float(divergence.gradient(p, 1.0, "second")) for p in (2.0, 4.0)]
    return round(float(np.log2(slopes[1] / slopes[0] - 1)), 12)


class OnManifold(Geometry):
    def __init__(self, points: Points, argument: Argument) -> None:
        self.points, self.side = points, points.side("first" if argument == "second" else "second")
        self.rows = np.ascontiguousarray(points.own(self.side))
        if self.rows.ndim != 2:
            raise ValueError("X must have its points along one batch axis.")
        REAL.check(self.rows, "The coordinates of X")

    @cached_property
    def can_be_infinite(self) -> bool:
        return not np.isfinite(self.points.dual(self.side)).all()

    def slopes(self, centres: Array, reference: Array) -> Array:
        return minus(self.side.own.gradient(centres), self.side.own.gradient(reference))

    def divergence(self, rows: Array, centres: Array) -> Array:
        return self.side.own.divergence(rows, centres)

    def presented(self, centres: Array) -> Any:
        return self.points.like(
            centres if self.side.is_natural else self.side.own.gradient(centres)
        )
