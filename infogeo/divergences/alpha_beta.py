"""The alpha and beta families, and their members that have names of their own.

Inside this file indices are on the "nmf" scale, where 1 is KL(p‖q), and are exact fractions:
rounding an exponent such as b - 2 would cost digits on entries far from 1.
"""

from dataclasses import replace
from fractions import Fraction
from math import inf
from typing import Any, Literal

from infogeo._checks import check_choice, real_parameter
from infogeo.divergences._compiled import Flat
from infogeo.divergences._kernel import KL, LOG_RATIO, Exact, Kernel

type Convention = Literal["amari", "nmf"]

# Beyond this, a power of p/q has an exponent that float64 cannot count exactly.
LARGEST_INDEX = 1e12


def _over(x: Exact) -> float:
    """The limit of a term at zero: 1/x, or infinite if x is not positive."""
    return 1 / float(x) if x > 0 else inf


def _with_power(kernel: Kernel, order: Exact, divisor: Exact, degree: Exact = 1) -> Kernel:
    """Complete a kernel built on q**degree * ((p/q)**order - 1)/(order * divisor)."""
    if abs(float(order)) < 1e-30:  # as good as the limit, and safe to divide by
        order = Fraction(1e-30)
    return replace(kernel, scale=1 / float(order * divisor), order=order, degree=degree)


def _power_gap(at_zero_p: float, at_zero_q: float, at_zeros: float) -> Kernel:
    return Kernel("power_gap", at_zero_p, at_zero_q, at_zeros, signed_values=True)


def _alpha_kernel(a: Exact) -> Kernel:
    if a in (0, 1):
        return replace(KL, exchange=a == 0)
    if a > 0.5:
        return replace(_alpha_kernel(1 - a), exchange=True)
    return _with_power(Kernel("alpha", _over(a), _over(1 - a)), a, a - 1)


def box_cox_kernel(order: Exact, factor: Exact = 1) -> Kernel:
    """factor * ((p/q)**order - 1)/order; at order 0, where the factor must be 1, log(p/q)."""
    if order == 0:
        return replace(LOG_RATIO, at_zeros=inf)
    far = factor * _over(-order)
    kernel = _power_gap(-factor * _over(order), far, far)
    return _with_power(kernel, order, Fraction(1, factor), degree=0)


def _alpha_slopes(a: Exact, factor: Exact = 1) -> tuple[Kernel, Kernel]:
    return box_cox_kernel(a - 1, factor), replace(box_cox_kernel(-a, factor), exchange=True)


def _beta_kernel(b: Exact) -> Kernel:
    if b == 0:
        return Kernel("itakura_saito", inf, inf, degree=0)
    if b == 1:
        return KL
    if b == 2:
        return Kernel("squared_gap", 0.5, 0.5, scale=0.5, spread=3, degree=2)
    # The term is that of the alpha-divergence, and the weight is q**(b - 1).
    limits = _over(b), _over(b * (b - 1)) if b > 1 else inf
    if b > 0.5:
        return _with_power(Kernel("beta_above_half", *limits), 1 - b, -b, degree=b)
    return _with_power(Kernel("beta_below_half", *limits), b, b - 1, degree=b)


def _beta_slopes(b: Exact) -> tuple[Kernel, Kernel]:
    if b == 1:
        return _alpha_slopes(1)
    # (p**c - q**c)/c, and q**(c - 1) * (q - p)
    c = b - 1
    at_zeros = 0 if c > 0 else inf
    in_p = _power_gap(-_over(c), _over(c), at_zeros)
    in_q = _power_gap(1, 0 if c > 1 else -1 if c == 1 else -inf, at_zeros)
    return _with_power(in_p, c, 1, degree=c), _with_power(in_q, 1, -1, degree=c)


def _parameter(value: float, name: str, convention: Convention) -> float:
    check_choice(convention, "convention", "amari", "nmf")
    value = real_parameter(value, name)
    if not abs(value) <= LARGEST_INDEX:
        raise ValueError(f"{name} is {value}, but must lie within ±{LARGEST_INDEX:g}.")
    return value


def alpha_powers(alpha: float, convention: Convention) -> tuple[float, float]:
    """Those of p and of q in an alpha-divergence."""
    alpha = _parameter(alpha, "alpha", convention)
    return (alpha, 1 - alpha) if convention == "nmf" else ((1 - alpha) / 2, (1 + alpha) / 2)


def amari_beta(beta: float, convention: Convention) -> float:
    return _parameter(beta, "beta", convention) - (convention == "nmf")


class KLDivergence(Flat):
    """The Kullback-Leibler divergence KL(p‖q); see `kl_divergence`."""

    def __init__(self) -> None:
        super().__init__(KL, lambda: _alpha_slopes(1))


class AlphaDivergence(Flat):
    """The alpha-divergence; see `alpha_divergence`.

    On Amari's scale, the default, alpha = -1 is KL(p‖q). With ``convention="nmf"``, alpha = 1 is.
    """

    def __init__(self, alpha: float, convention: Convention = "amari") -> None:
        alpha = _parameter(alpha, "alpha", convention)
        self._given = alpha, convention
        a = Fraction(alpha) if convention == "nmf" else (1 - Fraction(alpha)) / 2
        super().__init__(_alpha_kernel(a), lambda: _alpha_slopes(a))

    @property
    def alpha(self) -> float:
        return self._given[0]

    @property
    def convention(self) -> Convention:
        return self._given[1]

    def _arguments(self) -> tuple[Any, ...]:
        return self._given


class BetaDivergence(Flat):
    """The beta-divergence; see `beta_divergence`.

    On Amari's scale, the default, beta = 0 is KL(p‖q). With ``convention="nmf"``, beta = 1 is.
    """

    def __init__(self, beta: float, convention: Convention = "amari") -> None:
        beta = _parameter(beta, "beta", convention)
        self._given = beta, convention
        b = Fraction(beta) + (convention == "amari")
        super().__init__(_beta_kernel(b), lambda: _beta_slopes(b))

    @property
    def beta(self) -> float:
        return self._given[0]

    @property
    def convention(self) -> Convention:
        return self._given[1]

    def _arguments(self) -> tuple[Any, ...]:
        return self._given


class ItakuraSaitoDivergence(Flat):
    """The Itakura-Saito divergence; see `itakura_saito_divergence`."""

    def __init__(self) -> None:
        super().__init__(_beta_kernel(0), lambda: _beta_slopes(0))


class ChiSquaredDivergence(Flat):
    """Pearson's chi-squared divergence; see `chi_squared_divergence`."""

    def __init__(self) -> None:
        kernel = Kernel("chi_squared", 1, inf, spread=2)
        super().__init__(kernel, lambda: _alpha_slopes(2, factor=2), curvature=2)


class SquaredHellinger(Flat):
    """The squared Hellinger distance; see `squared_hellinger`."""

    symmetric = True

    def __init__(self) -> None:
        kernel = Kernel("squared_hellinger", 1, 1, spread=2)
        half = Fraction(1, 2)
        super().__init__(kernel, lambda: _alpha_slopes(half, factor=half), curvature=0.5)
