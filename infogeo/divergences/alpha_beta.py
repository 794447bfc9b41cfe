"""The alpha and beta families, and their members that have names of their own.

Inside this file indices are on the "nmf" scale, where 1 is KL(p‖q). An index comes with its
complement, 1 - index, because whichever is near zero has to be known to full precision.
"""

from dataclasses import replace
from math import inf
from typing import Any, Literal, TypeAlias

from infogeo._checks import check_choice, real_parameter
from infogeo.divergences._compiled import Flat
from infogeo.divergences._kernel import LOG_RATIO, Kernel

Convention: TypeAlias = Literal["amari", "nmf"]

# Beyond this, a power of p/q has an exponent that float64 cannot count exactly.
LARGEST_INDEX = 1e12

_KL = Kernel("kl", 1, inf)


def _over(x: float) -> float:
    """The limit of a term at zero: 1/x, or infinite if x is not positive."""
    return 1 / x if x > 0 else inf


def _power_kernel(name: str, order: float, divisor: float, *limits: float, **rest: Any) -> Kernel:
    """A kernel built on ((p/q)**order - 1)/(order * divisor)."""
    order = order if abs(order) > 1e-30 else 1e-30  # as good as the limit, and safe to divide by
    spread = 1 + 2 * max(-order, order - 1, 0)
    return replace(Kernel(name, *limits, **rest), scale=1 / (order * divisor), order=order, spread=spread)  # type: ignore[arg-type]


def _slope_kernel(order: float, divisor: float, degree: float, *limits: float) -> Kernel:
    """q**degree * ((p/q)**order - 1)/(order * divisor)."""
    return _power_kernel("power_gap", order, divisor, *limits, power=degree - 1, degree=degree)


def _alpha_kernel(a: float, complement: float) -> Kernel:
    if a > complement:
        return replace(_alpha_kernel(complement, a), exchange=True) if complement else _KL
    if a == 0:
        return replace(_KL, exchange=True)
    return _power_kernel("alpha", a, -complement, _over(a), _over(complement))


def _alpha_slopes(a: float, complement: float, factor: float = 1) -> tuple[Kernel, Kernel]:
    def slope(other: float) -> Kernel:
        """In p, given the index of q: ((p/q)**-other - 1)/-other."""
        if other == 0:
            return replace(LOG_RATIO, at_zeros=inf)
        far = factor * _over(other)
        return _slope_kernel(-other, 1 / factor, 0, -factor * _over(-other), far, far)

    return slope(complement), replace(slope(a), exchange=True)


def _beta_kernel(b: float, complement: float) -> Kernel:
    if b == 0:
        return Kernel("itakura_saito", inf, inf, degree=0)
    if complement == 0:
        return _KL
    if b == 2:
        return Kernel("squared_gap", 0.5, 0.5, scale=0.5, spread=3, degree=2)
    # The term is that of the alpha-divergence, and the weight is q**(b - 1).
    limits = _over(b), _over(-complement) / b if complement < 0 else inf
    weight = {"power": -complement, "degree": b}
    if b > complement:
        return _power_kernel("beta_above_half", complement, -b, *limits, **weight)
    return _power_kernel("beta_below_half", b, -complement, *limits, **weight)


def _beta_slopes(b: float, complement: float) -> tuple[Kernel, Kernel]:
    if complement == 0:
        return _alpha_slopes(1, 0)
    c = -complement
    at_zeros = 0 if c > 0 else inf
    # (p**c - q**c)/c, and q**(c - 1) * (q - p).
    in_p = _slope_kernel(c, 1, c, -_over(c), _over(c), at_zeros)
    in_q = _slope_kernel(1, -1, c, 1, 0 if c > 1 else -1 if c == 1 else -inf, at_zeros)
    return in_p, in_q


def _parameter(value: float, name: str, convention: Convention) -> float:
    check_choice(convention, "convention", "amari", "nmf")
    value = real_parameter(value, name)
    if not abs(value) <= LARGEST_INDEX:
        raise ValueError(f"{name} is {value}, but must lie within ±{LARGEST_INDEX:g}.")
    return value


class KLDivergence(Flat):
    """The Kullback-Leibler divergence KL(p‖q); see `kl_divergence`."""

    def __init__(self) -> None:
        super().__init__(_KL, _alpha_slopes(1, 0))


class AlphaDivergence(Flat):
    """The alpha-divergence; see `alpha_divergence`.

    On Amari's scale, the default, alpha = -1 is KL(p‖q). With ``convention="nmf"``, alpha = 1 is.
    """

    def __init__(self, alpha: float, convention: Convention = "amari") -> None:
        alpha = _parameter(alpha, "alpha", convention)
        self._given = alpha, convention
        index = (alpha, 1 - alpha) if convention == "nmf" else ((1 - alpha) / 2, (1 + alpha) / 2)
        super().__init__(_alpha_kernel(*index), _alpha_slopes(*index))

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
        index = (beta, 1 - beta) if convention == "nmf" else (1 + beta, -beta)
        super().__init__(_beta_kernel(*index), _beta_slopes(*index))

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
        super().__init__(_beta_kernel(0, 1), _beta_slopes(0, 1))


class ChiSquaredDivergence(Flat):
    """Pearson's chi-squared divergence; see `chi_squared_divergence`."""

    def __init__(self) -> None:
        kernel = Kernel("chi_squared", 1, inf, spread=2)
        super().__init__(kernel, _alpha_slopes(2, -1, factor=2), curvature=2)


class SquaredHellinger(Flat):
    """The squared Hellinger distance; see `squared_hellinger`."""

    symmetric = True

    def __init__(self) -> None:
        kernel = Kernel("squared_hellinger", 1, 1, spread=2)
        super().__init__(kernel, _alpha_slopes(0.5, 0.5, factor=0.5), curvature=0.5)
