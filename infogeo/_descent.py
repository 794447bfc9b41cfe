"""Newton's method with a line search, for a batch of small problems at once."""

from typing import Any, NamedTuple, Protocol, Unpack

import numpy as np

from infogeo._checks import Array
from infogeo._iteration import Options, Step, iterate
from infogeo._matrices import solve_definite

_SETTLED = 1e-13
_NOISY = 1e-7  # a residual this small that has stopped falling is the gradient's own noise


class Local(NamedTuple):
    gradient: Array
    #: The sum of the magnitudes of the terms of each entry of the gradient.
    size: Array
    #: Matrices to step by. The first that is positive definite is used.
    curvatures: list[Array]
    #: How much of the gradient may be due to the rounding of the point.
    noise: Any = 0
    #: A direction and the rate at which the value falls along it, in place of Newton's.
    step: tuple[Array, Array] | None = None


class Problem(Protocol):
    def value(self, u: Array) -> tuple[Array, Array]:
        """It is infinite outside the domain. With it comes the size of its terms."""

    def expand(self, u: Array) -> Local: ...


class Minimum(NamedTuple):
    u: Array
    #: For each problem, the gradient relative to its terms; inf where none was found.
    residual: Array
    found: Array
    report: dict[str, Any]


def _newton_step(local: Local) -> tuple[Array, Array]:
    direction = np.full(local.gradient.shape, np.nan)
    for curvature in local.curvatures:
        found = solve_definite(curvature, -local.gradient, ridge=1e-14)
        direction = np.where(np.isfinite(direction).all(axis=-1, keepdims=True), direction, found)
    return direction, -np.vecdot(local.gradient, direction)


class _Descent:
    def __init__(self, problem: Problem, start: Array) -> None:
        self.problem = problem
        self.value, self.size = problem.value(start)
        usable = np.isfinite(self.value)
        self.found = usable & (not start.shape[-1])  # there is nothing to choose
        self.going, self.residual = usable & ~self.found, np.where(self.found, 0, np.inf)
        self.promise, self.length = self.residual.copy(), np.ones(self.going.shape)

    def step(self, u: Array) -> Step[Array]:
        objective = float(np.sum(self.value, where=np.isfinite(self.value)))
        if self.going.any():
            u = self._advance(u)
        return Step(u, objective, float(np.max(self.residual, where=self.going, initial=0)))

    def _advance(self, u: Array) -> Array:
        local = self.problem.expand(u)
        excess = np.maximum(np.abs(local.gradient) - local.noise, 0)
        relative = np.where(excess == 0, 0, excess / local.size)
        residual = np.max(relative, axis=-1, initial=0)
        settled = (residual <= _SETTLED) | ((residual <= _NOISY) & (residual >= self.residual))
        self.residual = np.where(self.going, residual, self.residual)
        self.found |= self.going & settled
        direction, promise = local.step or _newton_step(local)
        # Down the tail of an exponential, Newton's steps never lengthen by themselves.
        slow = (promise > self.promise / 4) & (residual > 1e-3) & (self.length >= 1)
        self.length, self.promise = np.where(slow, 2 * self.length, 1), promise
        pending = self.going & np.isfinite(promise)
        self.going &= pending
        for attempt in range(60):
            if not pending.any():
                break
            trial = u + np.where(pending[..., None], self.length[..., None] * direction, 0)
            value, size = self.problem.value(trial)
            gain = np.minimum(self.length, 1) * promise / 8 - 1e-14 * self.size
            good = pending & (value <= self.value - gain)
            u = np.where(good[..., None], trial, u)
            self.value = np.where(good, value, self.value)
            self.size = np.where(good, size, self.size)
            pending &= ~good
            shorter = np.where(self.length > 1, 1, self.length / 2 ** (1 + attempt // 3))
            self.length = np.where(pending, shorter, self.length)
        self.found |= pending & (residual <= _NOISY)
        self.going &= ~pending & ~settled  # those have had one last step, for the last digits
        return u


def descend(problem: Problem, start: Array, **options: Unpack[Options]) -> Minimum:
    """A local minimum of each problem. It is for the caller to complain of those not found."""
    descent = _Descent(problem, start)
    limits: Options = {"max_iter": 200}
    run = iterate(descent.step, start, name=None, tol=0, **(limits | options))
    report = run.report | {"converged": bool(descent.found.all())}
    return Minimum(run.after, descent.residual, descent.found, report)
