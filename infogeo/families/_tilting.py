"""Exponential tilting: the least reweighting of a finite set that gives features their means."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy import sparse

from infogeo._blocks import add, over_blocks, widest
from infogeo._checks import Array
from infogeo._iteration import Options, Run, Step, iterate
from infogeo._matrices import cholesky
from infogeo._quadratic import bounded_step, pressed
from infogeo._variants import core
from infogeo.log_sum_exp import logsumexp

_LARGE = 1 << 17  # products in one second moment, from which BLAS takes over
_BLOCK = 1 << 20  # numbers in a block of rows
_CACHED = 1 << 16  # and in one of which a copy is made
_SAMPLE = 1000  # rows for each feature, in a rough covariance
_EPS = np.finfo(np.float64).eps


class Unreachable(ValueError):
    """No distribution has these moments. The argument weighs the constraints that conflict."""


class Tilted(NamedTuple):
    theta: Array
    logs: Array  # of the probabilities, plus the level
    level: float
    mean: Array


class Tilting:
    """Distributions ∝ base * exp(features @ theta), on the rows of a dense or CSR matrix."""

    def __init__(self, features: Any, log_base: Array) -> None:
        self.is_sparse = not isinstance(features, np.ndarray)
        self.features: Any = features if self.is_sparse else np.ascontiguousarray(features)
        self.log_base = log_base - logsumexp(log_base)
        self.outcomes, self.dim = features.shape

    def solve(self, targets: Array) -> Array:
        """theta for each target, or NaN where that is not inside the features' convex hull."""
        low, high = self.extremes

        def if_settled(theta: Array, step_left: Array) -> Array:
            # On the hull's boundary the steps never shrink.
            return np.where(np.abs(step_left) @ (high - low)[:, None] < 1e-3, theta, np.nan)

        rows = targets.reshape(-1, self.dim)
        thetas = np.full(rows.shape, np.nan)
        pending = np.flatnonzero(((low < rows) & (rows < high)).all(axis=-1))
        if self.outcomes * self.dim**2 < _LARGE:  # then the core takes the batch side by side
            table, floor = (
                np.column_stack([self.features, self.log_base]),
                self.log_base.min() - 1e-9,
            )
            found = core.batches.tilt(rows[pending], high - low, floor, table=table)
            thetas[pending] = if_settled(found[:, 0], found[:, 1])
        for row in pending[np.isnan(thetas[pending, 0])]:
            with suppress(Unreachable):
                thetas[row] = if_settled(*Newton(self, rows[row], rows[row], 1e-12).polished())
        return thetas.reshape(targets.shape)

    # Passes over the rows

    def _map(
        self,
        work: Callable[[Any, slice], Any],
        merge: Callable[[list[Any]], Any],
        size: int = _BLOCK,
    ) -> Any:
        entries = self.features.nnz if self.is_sparse else self.features.size
        rows = max(int(size * self.outcomes / max(entries, 1)), 256)
        return over_blocks(
            lambda block: work(self.features[block], block), self.outcomes, rows, merge
        )

    @cached_property
    def _first_pass(self) -> tuple[Tilted, tuple[Array, Array]]:
        """The base, and the extremes of each block, which are found while it is in the cache."""
        found: list[tuple[Array, Array]] = []

        def visit(rows: Any) -> None:
            if self.is_sparse:
                found.append((rows.min(0).toarray().ravel(), rows.max(0).toarray().ravel()))
            else:
                found.append(core.batches.column_extremes(rows))

        return self.at(np.zeros(self.dim), visit), widest(found)

    @property
    def untilted(self) -> Tilted:
        return self._first_pass[0]

    @property
    def extremes(self) -> tuple[Array, Array]:
        """The least and the greatest value of each feature."""
        return self._first_pass[1]

    def at(self, theta: Array, visit: Callable[[Any], None] = lambda _: None) -> Tilted:
        logs = np.empty(self.outcomes)

        def work(rows: Any, block: slice) -> tuple[float, Array]:
            visit(rows)
            if not self.is_sparse:
                return core.batches.tilted_sums(rows, theta, self.log_base[block], logs[block])
            own = np.add(rows @ theta, self.log_base[block], out=logs[block])
            top = own.max()
            masses = np.exp(own - top)
            total = masses.sum()
            return top + np.log(total), (masses @ rows) / total

        def merge(parts: list[tuple[float, Array]]) -> tuple[float, Array]:
            levels = np.array([level for level, _ in parts])
            shares = np.exp(levels - levels.max())
            total = shares.sum()
            return levels.max() + np.log(total), shares @ [mean for _, mean in parts] / total

        return Tilted(theta, logs, *self._map(work, merge))

    def _deviations(self, point: Tilted, rows: Array, logs: Array) -> tuple[Array, Array]:
        """Each row less the mean, as a column, times the root of its mass. And those roots."""
        roots = np.exp((logs - point.level) / 2)
        order: Any = "C" if self.dim < 16 else "F"  # NumPy is slow on short runs
        scaled = np.subtract(rows.T, point.mean[:, None], order=order)
        scaled *= roots
        return scaled, roots

    def covariance(self, point: Tilted) -> Array:
        def work(rows: Any, block: slice) -> Array:
            if self.is_sparse:
                scaled = sparse.diags_array(np.exp((point.logs[block] - point.level) / 2)) @ rows
                return (scaled.T @ scaled).toarray()
            scaled, _ = self._deviations(point, rows, point.logs[block])
            return scaled @ scaled.T

        second = self._map(work, sum, _BLOCK if self.is_sparse else _CACHED)
        return second - np.outer(point.mean, point.mean) if self.is_sparse else second

    @np.errstate(all="ignore")  # the sample may have no mass
    def first_covariance(self) -> Array:
        """That of every so many rows, if they can stand for all: no feature may be rare."""
        start, every = self.untilted, self.outcomes // (_SAMPLE * self.dim)

        def work(rows: Array, block: slice) -> tuple[Array, ...]:
            skip = -block.start % every
            scaled, roots = self._deviations(
                start, rows[skip::every], start.logs[block][skip::every]
            )
            return scaled @ scaled.T, scaled @ roots, roots @ roots

        if every > 2 and not self.is_sparse:
            second, drift, mass = self._map(work, add, every * _CACHED)
            rough, count, (low, high) = second / mass, self.outcomes / every, self.extremes
            own = np.diagonal(cholesky(rough)) ** 2
            alike = (drift / mass) ** 2 < 1e-2 * np.diagonal(rough)
            if (alike & (own > 10 * (high - low) ** 2 / count)).all():
                return _without_noise(rough, count)
        return self.covariance(start)


def _without_noise(covariance: Array, count: float) -> Array:
    """Its diagonal, if a sample of this size would show such correlations where there are none."""
    variances = np.diagonal(covariance)
    scores = count * (covariance / variances * (covariance / variances).T - np.eye(len(variances)))
    return np.diag(variances) if scores.max() < 30 and scores.mean() < 1.2 else covariance


class Newton:
    """Minimises the level less the multipliers' pull on their bounds, for one set of bounds.

    A covariance costs several passes, so it is kept, with BFGS updates, for as long as it serves.
    """

    def __init__(self, tilting: Tilting, lower: Array, upper: Array, tol: float) -> None:
        self.tilting, self.lower, self.upper, self.tol = tilting, lower, upper, tol
        self.radius, self.last_residual, self.age = 4.0, np.inf, 0

    def run(self, name: str | None, **options: Unpack[Options]) -> Run[Tilted]:
        self.curvature = self.tilting.first_covariance()
        return iterate(self.step, self.tilting.untilted, name=name, tol=self.tol, **options)

    def polished(self) -> tuple[Array, Array]:
        """theta after one more exact step, and that step."""
        point = self.run(name=None).before
        self.refresh(point)
        theta = self.proposal(point)
        return theta, theta - point.theta

    def refresh(self, point: Tilted) -> None:
        self.curvature, self.age = self.tilting.covariance(point), 0

    def _pull(self, theta: Array) -> float:
        """The least that theta·mean can be within the bounds."""
        return float(theta @ pressed(theta, np.zeros(len(theta)), self.lower, self.upper))

    def _units(self, point: Tilted) -> Array:
        low, high = self.tilting.extremes
        miss = pressed(point.theta, point.mean, self.lower, self.upper) - point.mean
        spread = np.hypot(np.sqrt(np.maximum(np.diagonal(self.curvature), 0)), miss)
        return np.where(high > low, np.maximum(spread, 1e-140 * (high - low)), 1)

    def proposal(self, point: Tilted) -> Array:
        units = self._units(point)
        curvature = self.curvature / units / units[:, None]
        lower, upper = (self.lower - point.mean) / units, (self.upper - point.mean) / units
        return (
            bounded_step(curvature, np.zeros(len(units)), point.theta * units, lower, upper) / units
        )

    def _residual(self, point: Tilted) -> float:
        miss = np.abs(pressed(point.theta, point.mean, self.lower, self.upper) - point.mean)
        beyond_rounding = np.maximum(miss - 8 * _EPS * np.abs(point.mean), 0)
        return float(np.max(beyond_rounding / self._units(point)))

    def step(self, point: Tilted) -> Step[Tilted]:
        objective, residual = point.level - self._pull(point.theta), self._residual(point)
        if residual <= self.tol:
            return Step(point, objective, residual)
        cheap = self.tilting.outcomes * self.tilting.dim**2 < 64 * _LARGE
        stalled = residual > self.last_residual / 2
        if self.age and (cheap or stalled):
            self.refresh(point)
        direction = self.proposal(point) - point.theta
        if stalled:
            self._refuse_if_separating(direction, point)
            self._refuse_if_separating(point.theta, point)
        after = self._search(point, direction, objective)
        self._update(after.theta - point.theta, after.mean - point.mean)
        self.last_residual = residual
        return Step(after, objective, residual)

    def _search(self, point: Tilted, direction: Array, objective: float) -> Tilted:
        gain = (
            self._pull(point.theta + direction) - self._pull(point.theta) - direction @ point.mean
        )
        rounding = 64 * _EPS * (1 + abs(point.level) + np.abs(point.theta) @ np.abs(point.mean))
        size = self.radius / max(gain, self.radius)  # promise no more than a few nats at first
        for _ in range(100):
            after = self.tilting.at(point.theta + size * direction)
            if after.level - self._pull(after.theta) <= objective - size * gain / 8 + rounding:
                self.radius = max(4 * size * gain, 4)
                return after
            size /= 4
        return point

    def _update(self, step: Array, change: Array) -> None:
        expected = self.curvature @ step
        if step @ change > 0 and step @ expected > 0:
            self.curvature += np.outer(change, change / (step @ change))
            self.curvature -= np.outer(expected, expected / (step @ expected))
        self.age += 1

    def _refuse_if_separating(self, direction: Array, point: Tilted) -> None:
        """If every outcome falls short of the bounds along some direction, so does every mean."""
        direction = np.where(
            np.isfinite(pressed(direction, point.mean, self.lower, self.upper)), direction, 0
        )
        low, high = self.tilting.extremes
        weights = np.abs(direction) * (high - low)
        slack = 64 * _EPS * (np.abs(direction) @ np.maximum(np.abs(low), np.abs(high)))
        slack += self.tol / 4 * (np.abs(direction) @ self._units(point))
        features, bound = self.tilting.features, self._pull(direction) - slack
        # A few rows will usually show that it does not.
        if all((rows @ direction).max() < bound for rows in (features[:1000], features)):
            raise Unreachable(weights)
