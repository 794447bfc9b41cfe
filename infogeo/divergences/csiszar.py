"""The f-divergence of a user's generator."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from infogeo._checks import Array, as_real, check_choice, first_true, real_parameter
from infogeo.divergences.base import Divergence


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
        """f'(1), or at a kink the mean of both sides, once f has passed for a generator."""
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
        # One-sided rules of the eighth order, which stay on their own side of a kink. The central
        # rule has less rounding error, and is taken wherever they confirm it.
        k = np.arange(1, 9)
        forward = np.array([8, -14, 56 / 3, -35 / 2, 56 / 5, -14 / 3, 8 / 7, -1 / 8])
        central = np.array([4 / 5, -1 / 5, 4 / 105, -1 / 280, 0, 0, 0, 0])
        rises = self._generate(1 + k / 512) - self._generate(1 - k / 512)
        smooth, sided = 512 * float(central @ rises), 256 * float(forward @ rises)
        return smooth if abs(smooth - sided) <= noise / 100 else sided

    def term(self, p: Array, q: Array) -> Array:
        top, bottom = (p, q) if self.ratio == "p/q" else (q, p)
        u = top / bottom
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
        if np.isinf(values[(low | high) & (p > 0) & (q > 0)]).any():
            raise ValueError(f"{self.ratio} leaves the range of float64, so f cannot be applied.")
        return np.asarray(values - self._linear_part * (top - bottom))


def _limit(value: float | None, name: str) -> float | None:
    if value is not None and not real_parameter(value, name) > -np.inf:
        raise ValueError(f"{name} is {value}, which is not a limit of a convex function.")
    return value
