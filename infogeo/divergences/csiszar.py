"""The f-divergence of a user's generator."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from infogeo._checks import (
    Argument,
    Array,
    as_real,
    check_choice,
    check_functions,
    first_true,
    real_parameter,
)
from infogeo.divergences._numerical import numerical_slope
from infogeo.divergences.base import Divergence

# Difference rules of the eighth order
_FORWARD = np.array([-761 / 280, 8, -14, 56 / 3, -35 / 2, 56 / 5, -14 / 3, 8 / 7, -1 / 8])
_CENTRAL = np.array([1 / 280, -4 / 105, 1 / 5, -4 / 5, 0, 4 / 5, -1 / 5, 4 / 105, -1 / 280])


class FDivergence(Divergence):
    """The f-divergence of a convex NumPy function with f(1) = 0; see `f_divergence`."""

    def __init__(
        self,
        f: Callable[[Array], Array],
        ratio: Literal["p/q", "q/p"] = "p/q",
        *,
        at_zero: float | None = None,
        at_infinity: float | None = None,
    ) -> None:
        check_choice(ratio, "ratio", "p/q", "q/p")
        check_functions(f=f)
        self.f, self.ratio = f, ratio
        self.at_zero, self.at_infinity = (
            _limit(at_zero, "at_zero"),
            _limit(at_infinity, "at_infinity"),
        )
        with np.errstate(all="ignore"):
            self._linear_part = self._slope_at_one()

    def __repr__(self) -> str:
        return f"FDivergence({self.f!r}, {self.ratio!r})"

    def _generate(self, u: Array) -> Array:
        values = as_real(self.f(u), "The result of f")
        if values.shape != u.shape:
            raise ValueError(
                f"f must work entry by entry, but it turned shape {u.shape} into {values.shape}."
            )
        return values

    def _slope_at_one(self) -> float:
        """f'(1), or at a kink a slope between both sides, once f has passed for a generator."""
        steps = 2.0 ** -np.arange(1, 9)
        u = np.concatenate([1 - steps, [1], 1 + steps[::-1], [2, 4]])
        values = self._generate(u.copy())
        if not np.isfinite(values).all():
            raise ValueError(f"f({u[first_true(~np.isfinite(values))]}) is not finite.")
        noise = 1e-9 * np.abs(values).max()
        if abs(values[steps.size]) > noise:
            raise ValueError(f"f(1) is {values[steps.size]}, but a generator has f(1) = 0.")
        if (np.diff(np.diff(values) / np.diff(u)) < -256 * noise).any():
            raise ValueError("f is not convex, so it does not generate a divergence.")
        # Each one-sided rule shortens its step until it is clear of any kink nearby.
        rounding = 2000 * np.finfo(float).eps * np.abs(values).max()
        sides = [side for sign in (-1, 1) if (side := self._one_sided_slope(sign, rounding))]
        if not sides:
            raise ValueError("f is too rough near 1 for its slope there to be found.")
        step = max(step for _, step in sides)
        slope = np.mean([slope for slope, own_step in sides if own_step == step])
        # The central rule has less rounding error, and is taken wherever they confirm it.
        parts = _CENTRAL * self._generate(1 + step * np.arange(-4, 5)) / step
        is_level = abs(parts.sum()) <= np.finfo(float).eps * np.abs(parts).sum()
        central = 0.0 if is_level else float(parts.sum())
        return central if abs(central - slope) <= rounding / step else float(slope)

    def _one_sided_slope(self, sign: int, rounding: float) -> tuple[float, float] | None:
        def estimate(step: float) -> float:
            return float(_FORWARD @ self._generate(1 + sign * step * np.arange(9))) / (sign * step)

        for step in 2.0 ** -np.arange(9, 26, 4):
            if abs((slope := estimate(step)) - estimate(step / 2)) <= rounding / step:
                return slope, step
        return None

    def _ordered(self, p: Array, q: Array) -> tuple[Array, Array]:
        return (p, q) if self.ratio == "p/q" else (q, p)

    def _raw_term(self, p: Array, q: Array) -> Array:
        """The term with f's linear part still in it."""
        top, bottom = self._ordered(p, q)
        u = top / bottom
        if u.min(initial=1) > 1e-20 and u.max(initial=1) < 1e20:
            return np.asarray(bottom * self._generate(u))
        low, high = u == 0, np.isinf(u)
        values = bottom * self._generate(np.where(low | high | (p == q), 1.0, u))
        if low.any():
            at_zero = self._generate(np.zeros(1))[0] if self.at_zero is None else self.at_zero
            if np.isnan(at_zero):
                raise ValueError(
                    f"{self.ratio} is 0 somewhere, and f(0) is NaN. "
                    "Pass at_zero, the limit of f(u) as u falls to 0."
                )
            values[low] = bottom[low] * at_zero
        if high.any():
            if self.at_infinity is None:
                raise ValueError(
                    f"{self.ratio} is infinite somewhere. "
                    "Pass at_infinity, the limit of f(u)/u as u grows."
                )
            values[high] = top[high] * self.at_infinity
        overflowed = np.isinf(values) & (p > 0) & (q > 0) & ((u < 1e-20) | (u > 1e20))
        if overflowed.any():
            raise self._out_of_range(p, q, overflowed)
        return np.asarray(values)

    def _out_of_range(self, p: Array, q: Array, culprits: Array) -> ValueError:
        place = first_true(culprits)
        return ValueError(
            f"f({self.ratio}) leaves the range of float64 at p = {p[place]}, q = {q[place]}."
        )

    def term(self, p: Array, q: Array) -> Array:
        top, bottom = self._ordered(p, q)
        values = self._raw_term(p, q)
        if self._linear_part:
            gaps = np.subtract(top, bottom, dtype=values.dtype)
            gaps *= self._linear_part
            values -= gaps
        return values

    def slope(self, p: Array, q: Array, argument: Argument) -> Array:
        lost = (p > 0) & (q > 0) & (np.minimum(p, q) / np.maximum(p, q) < 1e-307)
        if lost.any():
            raise self._out_of_range(p, q, lost)
        # The linear part would swamp the change that a small entry makes, so it comes off last.
        slopes = numerical_slope(self._raw_term, p, q, argument, type(self).__name__)
        on_top = (argument == "first") == (self.ratio == "p/q")
        linear = self._linear_part if on_top else -self._linear_part
        return np.where((p == q) & (p > 0), 0.0, slopes - linear)


def _limit(value: float | None, name: str) -> float | None:
    if value is not None and not real_parameter(value, name) > -np.inf:
        raise ValueError(f"{name} is {value}, which is not a limit of a convex function.")
    return value
