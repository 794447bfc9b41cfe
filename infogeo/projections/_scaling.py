"""Scaling a table to its margins, by e-projections on each in turn. It is raking and Sinkhorn."""

import math
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Unpack

import numpy as np

from infogeo._arithmetic import times
from infogeo._checks import Array, tolerance
from infogeo._iteration import Chart, Options, Run, Step, iterate
from infogeo._quadratic import solve_with_ridge
from infogeo._variants import core
from infogeo.log_sum_exp import logsumexp

# While factors stay below exp(_REACH) and sums above _FAINT, what underflows cannot matter.
_REACH = 200
_FAINT = 1e-174
_MOST_CURVATURE = 50_000_000  # numbers that a Newton step may hold


class Impossible(Exception):
    """No table with this one's zeros has these margins. It may name a margin and a cell."""


def _few(factors: list[Array]) -> list[Array]:
    """The same product in at most four factors, each as small as may be."""
    groups = factors[:4]
    for factor in factors[4:]:
        sizes = [np.broadcast(group, factor).size for group in groups]
        groups[sizes.index(min(sizes))] = groups[sizes.index(min(sizes))] * factor
    return groups


def _packed(parts: list[Array]) -> Array:
    """The first margin's logs follow from the others', so only those are unknowns."""
    return np.concatenate(parts[1:], axis=None)


def _unpacked(vector: Array, like: list[Array]) -> list[Array]:
    parts = [like[0]]
    for part in like[1:]:
        parts.append(vector[: part.size].reshape(part.shape))
        vector = vector[part.size :]
    return parts


class Scaling:
    """The table is exp(log_base + one term for each margin). The terms are called logs here.

    Parameters
    ----------
    targets : list of arrays
        Each sums to 1 and has all the table's axes, with a length of 1 where it sums. The
        largest should come first.
    log_base : callable
        Makes the logarithm of the table. It is called only if `base` will not do.
    base : array, optional
        The table itself, where that is within range.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        targets: list[Array],
        log_base: Callable[[], Array],
        base: Array | None,
    ) -> None:
        self.targets, self.log_base, self.base = targets, log_base, base
        self.all_targets = np.concatenate(targets, axis=None)
        self.log_targets = [np.log(target) for target in targets]
        self.unwanted = [target == 0 for target in targets]
        self.axes = [tuple(a for a, n in enumerate(shape) if t.shape[a] != n) for t in targets]
        self.anchors = [np.zeros(target.shape) for target in targets]  # the logs inside `base`
        self.sweeps, self.residual_before, self.radius = 0, np.inf, 8.0
        # One pass serves the margins that keep the first axis, and the one after them.
        keeping = len(list(takewhile(lambda axes: 0 not in axes, self.axes[:-1])))
        has_slabs = shape[0] > 1 and shape[0] > min(math.prod(shape) >> 18, 15)  # for all threads
        self.leading = 1 + keeping if has_slabs and len(targets) <= 5 else 1
        # Newton's method joins in once the sweeps have cost as much as a few of its steps.
        first, rest = targets[0].size, sum(target.size for target in targets[1:])
        affordable = rest * (first + rest) <= _MOST_CURVATURE
        cost = rest * rest * (first + rest) / math.prod(shape) / 10
        self.patience = 50 + min(cost, 500) if affordable else math.inf

    def start(self) -> list[Array]:
        return [np.where(target > 0, 0, -np.inf) for target in self.targets]

    def run(
        self, start: list[Array], name: str | None, tol: float, **options: Unpack[Options]
    ) -> Run[list[Array]]:
        def from_vector(vector: Array, like: list[Array]) -> list[Array] | None:
            # Where there is no solution, leaps would soon reach logs too large to change.
            wild = (np.abs(vector - _packed(like)) > _REACH).any()
            return None if wild or self.sweeps >= self.patience else _unpacked(vector, like)

        chart = None
        if len(start) > 1:
            weights = np.sqrt(_packed(self.targets))
            chart = Chart(_packed, from_vector, weights)
        return iterate(self.sweep, start, name=name, tol=tol, chart=chart, **options)

    def table(self, logs: list[Array], total: float, overwrite: bool = False) -> Array:
        """If it may overwrite the base, this must be the last call."""
        factors = [np.exp(own - anchor) for own, anchor in zip(logs, self.anchors, strict=True)]
        if not 1e-50 < total < 1e50:  # it might take a factor out of range
            return total * self.table(logs, 1, overwrite)
        factors = _few([total * factors[0], *factors[1:]])
        return core.batches.sum_products(self.base, factors, (), overwrite)

    def _exponents(self, logs: list[Array]) -> Array:
        return self.log_base() + sum(logs)

    def _in_reach(self, shifts: list[Array]) -> bool:
        return self.base is not None and sum(max(shift.max(), 0) for shift in shifts) < _REACH

    def _from_sums(self, sums: Array, k: int) -> Array | None:
        """The shift of margin k from its anchor, unless its sums are out of range."""
        np.copyto(sums, 1, where=self.unwanted[k])
        if not (sums.min() > _FAINT and sums.max() < 1 / _FAINT):
            return None
        return self.log_targets[k] - np.log(sums, out=sums)

    def _project_leading(self, logs: list[Array]) -> list[Array]:
        """The logs that make the first margins right in turn: as many as one pass can give."""
        shifts = [own - anchor for own, anchor in zip(logs, self.anchors, strict=True)]
        found: list[Array] = []
        if self.leading > 1 and self._in_reach(shifts[1:]):
            factors = [np.empty_like(logs[0]), *map(np.exp, shifts[1:])]
            passed = core.batches.scale_in_turn(self.base, factors, self.targets[: self.leading])
            for k, sums in enumerate(passed):
                is_safe = not k or self._in_reach(shifts[:k] + shifts[k + 1 :])
                if not is_safe or (shift := self._from_sums(sums, k)) is None:
                    break
                shifts[k] = shift
                found.append(self.anchors[k] + shift)
        return found or [self._project(logs, 0)]

    def _project(self, logs: list[Array], k: int) -> Array:
        """The logs of margin k that make it right, given the others."""
        wanted, others = ~self.unwanted[k], [j for j in range(len(logs)) if j != k]
        shifts = [logs[j] - self.anchors[j] for j in others]
        if self._in_reach(shifts):
            factors = _few([np.exp(shift, out=shift) for shift in shifts])
            sums = core.batches.sum_products(self.base, factors, self.axes[k])
            if (shift := self._from_sums(sums, k)) is not None:
                return self.anchors[k] + shift

        # Otherwise work in logarithms, and take them into a new base.
        exponents = self._exponents([logs[j] for j in others])
        log_sums = logsumexp(exponents, self.axes[k], keepdims=True)
        if (empty := wanted & (log_sums == -np.inf)).any():
            raise Impossible(k, empty)
        own = np.where(wanted, self.log_targets[k] - log_sums, -np.inf)
        # A share of each target stays in its factor, so that tiny targets do not underflow.
        shares = [np.where(t > 0, np.log(t) / len(logs), 0) for t in self.targets]
        anchors = [
            x - share for x, share in zip([*logs[:k], own, *logs[k + 1 :]], shares, strict=True)
        ]
        exponents += anchors[k] - sum(shares[j] for j in others)
        self.base = core.batches.flushed_exp(exponents)
        self.anchors = [np.where(anchor > -np.inf, anchor, 0) for anchor in anchors]
        return own

    def _objective(self, logs: list[Array]) -> tuple[float, float]:
        """The dual objective where the first margin is right, and the size of its terms."""
        terms = times(self.all_targets, np.concatenate(logs, axis=None))
        return -terms.sum(), 1 + np.abs(terms, out=terms).sum()

    def _settle_first(self, logs: list[Array]) -> tuple[list[Array], float, float]:
        logs = [self._project(logs, 0), *logs[1:]]
        return logs, *self._objective(logs)

    def _joint(self, table: Array, k: int, j: int) -> Array:
        """The mass that each cell of margin k shares with each cell of margin j."""
        sums = table.sum(tuple(set(self.axes[k]) & set(self.axes[j])), keepdims=True)
        cells = [np.arange(t.size).reshape(t.shape) for t in (self.targets[k], self.targets[j])]
        joint = np.zeros((cells[0].size, cells[1].size))
        joint[*cells] = sums
        return joint

    def _newton(self, logs: list[Array]) -> list[Array]:
        """Sweeps crawl where the table nearly falls into blocks, or tends to more zeros."""
        logs, objective, size = self._settle_first(logs)
        table, rest = self.table(logs, 1), range(1, len(logs))
        second = np.block([[self._joint(table, k, j) for j in rest] for k in rest])
        first = np.hstack([self._joint(table, 0, j) for j in rest])
        targets, reached = _packed(self.targets), np.diagonal(second)
        miss, units = targets - reached, np.sqrt(np.maximum(np.maximum(targets, reached), 1e-300))
        first /= np.sqrt(np.maximum(self.targets[0].reshape(-1, 1), 1e-300)) * units
        curvature = second / units / units[:, None] - first.T @ first
        # This much damping keeps any log from moving by much more than the radius.
        np.einsum("ii->i", curvature)[:] += np.abs(miss / units / units).max() / self.radius
        step = solve_with_ridge(curvature, miss / units) / units
        for length in 4.0 ** -np.arange(6):
            trial, there, _ = self._settle_first(_unpacked(_packed(logs) + length * step, logs))
            if there <= objective - length * (miss @ step) / 8 + 2e-15 * size:
                self.radius = min(max(4 * length**2 * self.radius, 1), 1e6)
                return trial
        self.radius = 1
        return logs

    def sweep(self, before: list[Array]) -> Step[list[Array]]:
        if self.sweeps >= self.patience:
            before = self._newton(before)
        logs = self._project_leading(before)
        objective, size = self._objective([logs[0], *before[1:]])
        for k in range(len(logs), len(before)):
            logs.append(self._project([*logs, *before[k:]], k))
        changes = [np.where(self.unwanted[k], 0, logs[k] - before[k]) for k in range(1, len(logs))]
        # No margin has moved by more than this since it was made right.
        residual = np.expm1(sum(np.abs(change).max() for change in changes))
        self.sweeps += 1
        if self.sweeps >= 16 and self.sweeps.bit_count() == 1:
            if residual > self.residual_before / 8:
                self.refuse_if_separating(changes)
                self.refuse_if_separating([np.where(x > -np.inf, x, 0) for x in logs[1:]])
            self.residual_before = residual
        return Step(logs, objective, residual, size)

    def refuse_if_separating(self, direction: list[Array]) -> None:
        """Farkas's lemma: the margins fix the mean of these terms above what any table allows."""
        possible = self._exponents(self.start()) > -np.inf
        terms = np.broadcast_to(sum(direction), possible.shape)
        most = np.max(terms, self.axes[0], keepdims=True, where=possible, initial=-1e300)
        fixed = sum(np.vdot(t, x) for t, x in zip(self.targets[1:], direction, strict=True))
        slack = 1e-12 * sum(np.abs(x).max() for x in direction)
        if fixed > np.vdot(self.targets[0], most) + slack:
            raise Impossible


def default_tolerance(tol: float | None, arrays: Iterable[Array]) -> float:
    """Margins in float32 agree with each other only so far."""
    if tol is not None:
        return tolerance(tol, "tol")
    return 1e-5 if any(x.dtype.char in "fe" for x in arrays) else 1e-10
