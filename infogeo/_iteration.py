"""The driver of every iteration: stopping, acceleration, history, progress and callbacks."""

import math
import os
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Never, TypedDict

import numpy as np

from infogeo._checks import Array, check_functions, count, is_all, tolerance
from infogeo._variants import core

_MEMORY = 12
_RIDGE = 1e-10 * np.eye(_MEMORY)
_ROUNDING = 16 * np.finfo(np.float64).eps


class ConvergenceWarning(UserWarning):
    """A solver stopped before it reached its tolerance."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """How a solver ended."""

    converged: bool
    n_iter: int
    #: What was compared with the tolerance. Each solver says what that is.
    residual: Any
    #: The objective after each iteration.
    history: Array


def exact_report() -> dict[str, Any]:
    """The fields of a `Report`, for an answer that needs no iteration."""
    return {"converged": True, "n_iter": 0, "residual": 0.0, "history": np.zeros(0)}


class Status(NamedTuple):
    """What a callback is given after each iteration. It may return True to stop the solver."""

    n_iter: int
    objective: float
    residual: float


class Options(TypedDict, total=False):
    """What every solver takes, beside its tolerance."""

    max_iter: int
    callback: Callable[[Status], Any] | None
    progress: bool


def check_options(options: Mapping[str, Any]) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        advice = " A function's seed is rng." if {"random_state", "seed"} & unknown else ""
        raise TypeError(
            f"{', '.join(unknown)} is neither an argument here, nor among the options max_iter, "
            f"callback and progress.{advice}"
        )
    count(options.get("max_iter", 1), "max_iter", most=10**18)
    check_functions(callback=options.get("callback"), optional=True)


class Step[State](NamedTuple):
    """One step from some state."""

    state: State
    #: To be minimised. It may be that of either state, as long as it is always the same one.
    objective: float
    #: If None, it is the relative distance left to go, estimated from how the steps shrink.
    residual: float | None = None
    #: The size of the objective's terms, if they may cancel.
    size: float = 0
    #: Whether the residual is this step's own gain, to which those of later steps must be added.
    is_gain: bool = False


class Chart[State](NamedTuple):
    """States as vectors, for extrapolation. Entries that are not finite are left alone."""

    to_vector: Callable[[State], Array]
    #: It is also given a state to take shapes from. It may return None outside the domain.
    from_vector: Callable[[Array, State], State | None]
    weights: Any = 1.0


ARRAYS: Chart[Array] = Chart(np.ravel, lambda vector, like: vector.reshape(like.shape))


class Run[State](NamedTuple):
    before: State  # the last state stepped from
    after: State
    report: dict[str, Any]  # the fields of a `Report`


def _products(rows: Array, vector: Array) -> Array:
    """BLAS would wake its own threads for these, which then spin against those of the step."""
    return core.batches.dot_rows(rows, vector)


def _norm(vector: Array) -> float:
    return math.sqrt(_products(vector[None], vector)[0])


class _Anderson:
    """Anderson's method: the combination of recent steps whose own step is the shortest."""

    def __init__(self, chart: Chart[Any]) -> None:
        self.chart, self.trust, self.scale = chart, 1.0, 0.0
        self.gains: deque[float] = deque([1.0], maxlen=_MEMORY)
        self.lefts: deque[float] = deque(maxlen=_MEMORY)
        #: Which entries are finite throughout the secants; or None, if the last step changed that.
        self.finite: bytes | None = None

    def record(self, before: Any, after: Any) -> None:
        start = np.ascontiguousarray(self.chart.to_vector(before), np.float64)
        self.end = end = np.ascontiguousarray(self.chart.to_vector(after), np.float64)
        flags = np.isfinite(end)
        if np.isfinite(start).tobytes() != (finite := flags.tobytes()):
            self.finite = None
            return
        if finite != self.finite:
            self.finite = finite
            self.secants = core.batches.Secants(len(end), self.chart.weights, _MEMORY)
        if not is_all(flags):
            start, end = np.where(flags, start, 0), np.where(flags, end, 0)
        if gain := self.secants.add(start, end):
            self.gains.append(gain)
        self.scale = max(self.scale, self.secants.size)

    def distance_left(self) -> float:
        """A slow iteration has far to go even when its steps are short.

        Each coordinate is judged in its own units, unless it is only noise about 0.
        """
        if self.finite is None:
            return np.inf
        overall = self.secants.length / max(self.scale, 1e-300)
        left = self.secants.left(max(self.gains), _ROUNDING)
        if not self.secants.count:
            return np.inf if left else overall
        self.lefts.append(left)
        stuck = len(self.lefts) == _MEMORY and min(self.lefts) > max(self.lefts[0] / 2, 1e-3)
        if not left or (stuck and overall < 1e-13):
            return min(overall, left)
        # One secant may be misled, as by a change in the length of a gradient step.
        return max(self.lefts[-3], self.lefts[-2], left) if len(self.lefts) > 2 else np.inf

    def _extrapolate(self, like: Any) -> Any:
        secants, n = self.secants, min(self.secants.count, _MEMORY)
        shares = np.linalg.solve(
            secants.gram[:n, :n] + _RIDGE[:n, :n], _products(secants.moves[:n], secants.move)
        )
        back = core.batches.sum_products(secants.points[:n], [shares[:, None]], (0,))[0]
        # A fixed point far behind is a saddle that the steps are slowly leaving, so flee it.
        scaled = self.chart.weights * back
        is_behind = _products(scaled[None], secants.move)[0] > 0
        is_saddle = is_behind and _norm(scaled) > 2 * secants.length
        return self.chart.from_vector(self.end + (1 if is_saddle else -1) * self.trust * back, like)

    def leap(
        self, step: Callable[[Any], Step[Any]], last: Step[Any]
    ) -> tuple[Any, Step[Any]] | None:
        """An extrapolated state and the step from it, if it is in the domain and does no worse."""
        if self.finite is None or not self.secants.count:
            return None
        ceiling = last.objective + _ROUNDING * max(abs(last.objective), last.size)
        with np.errstate(all="ignore"), suppress(ValueError, ArithmeticError):
            state = self._extrapolate(last.state)
            if state is not None and -np.inf < (taken := step(state)).objective <= ceiling:
                self.trust = min(2 * self.trust, 1)
                return state, taken
        self.trust = max(self.trust / 4, 1e-6)
        return None


def iterate[State](
    step: Callable[[State], Step[State]],
    start: State,
    *,
    name: str | None,
    tol: float,
    chart: Chart[State] | None = None,
    accelerate: bool = True,
    max_iter: int = 1000,
    callback: Callable[[Status], Any] | None = None,
    progress: bool = False,
    **unknown: Never,
) -> Run[State]:
    """Step until the residual is at most `tol`. If it stops short it warns, unless it has no name.

    With a chart, it tries an extrapolated state before each plain step, and keeps it unless the
    objective rises. Plain steps are always kept, so they need not be monotone, and they may change
    the size of the state.
    """
    check_options({"max_iter": max_iter, "callback": callback, **unknown})
    tol = tolerance(tol, "tol")
    anderson, residual = None, np.inf
    history: list[float] = []
    state, taken = start, step(start)
    with _Bar(name if progress else None) as bar:
        while True:
            # While the residual falls fast, extrapolating would cost more than it gains.
            if (
                chart
                and not anderson
                and (taken.is_gain or taken.residual is None or taken.residual > residual / 5)
            ):
                anderson = _Anderson(chart)
            if anderson:
                anderson.record(state, taken.state)
            if taken.residual is not None:
                residual = float(taken.residual)
                residual *= max(anderson.gains) if taken.is_gain and anderson else 1
            elif anderson:
                residual = anderson.distance_left()
            history.append(float(taken.objective))
            status = Status(len(history), history[-1], residual)
            bar.show(status)
            stopped = bool(callback and callback(status))
            if residual <= tol or stopped or len(history) == max_iter:
                break
            leap = anderson.leap(step, taken) if anderson and accelerate else None
            state, taken = leap or (taken.state, step(taken.state))

    converged = bool(residual <= tol)
    if name and not (converged or stopped):
        warn(
            f"{name} stopped after {len(history)} iterations at a residual of {residual:.3g}, "
            f"above tol={tol:g}."
        )
    report = {"converged": converged, "n_iter": len(history), "residual": status.residual}
    return Run(state, taken.state, report | {"history": np.array(history)})


def warn(message: str) -> None:
    """Point at the user's line."""
    ours = os.path.dirname(__file__) + os.sep, np.__path__[0] + os.sep
    warnings.warn(message, ConvergenceWarning, skip_file_prefixes=ours)


class _Bar:
    def __init__(self, name: str | None) -> None:
        self.bar = None
        if name:
            from tqdm.auto import tqdm

            self.bar = tqdm(desc=name)

    def __enter__(self) -> _Bar:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def show(self, status: Status) -> None:
        if self.bar is not None:
            self.bar.set_postfix(
                objective=status.objective, residual=status.residual, refresh=False
            )
            self.bar.update()
