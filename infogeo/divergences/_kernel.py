"""Handles on the compiled formulas, which exist once for each build of the core."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

type Exact = Fraction | int

_BREGMAN = "kl", "itakura_saito", "squared_gap", "beta_below_half", "beta_above_half"
_TILTS = dict.fromkeys(_BREGMAN, 0.0) | {"chi_squared": 0.5}


class _Formulas(dict[Any, Any]):
    def __init__(self, parameters: dict[str, Any]) -> None:
        self.parameters = parameters

    def __missing__(self, module: Any) -> Any:
        return self.setdefault(module, module.Formula(**self.parameters))


@dataclass(frozen=True)
class Kernel:
    """A formula of ``_core/formulas.pxi``, term(p, q) * weight(q), with its parameters."""

    name: str
    at_zero_p: float  # the term at (0, 1); at (0, q) it is q times as much
    at_zero_q: float  # the term at (1, 0)
    at_zeros: float = 0  # the term at (0, 0)
    scale: float = 1
    order: Exact = 0  # the power of p/q in the term
    spread: float = 1  # intermediate values, bar (p/q)**order, reach this power of the entries
    degree: Exact = 1  # of homogeneity; a weight is q**(degree - 1)
    exchange: bool = False  # whether to exchange p and q first
    signed_values: bool = False  # whether results may be negative

    @cached_property
    def formulas(self) -> dict[Any, Any]:
        """The core's object for this formula, by module."""
        return _Formulas({name: getattr(self, name) for name in self.__dataclass_fields__})

    def tilt(self, argument: str) -> float | None:
        """The t for which, with x as this argument, the slope in the other, c, needs no powers.

        It is then -metric(c) * (x - c + t * term). None if there is no such t, or that cancels.
        """
        if (argument == "first") != self.exchange:
            return _TILTS.get(self.name)
        return -float(self.order) if self.name == "alpha" and -2 <= self.order < 0 else None

    @cached_property
    def suits_single(self) -> bool:
        """Whether float32 arithmetic is accurate enough: large powers multiply its error."""
        constants = [self.scale, self.at_zero_p, self.at_zero_q]
        moderate = all(abs(c) < 1e6 or math.isinf(c) for c in constants)
        return moderate and max(abs(float(self.order)), abs(float(self.degree) - 1)) <= 6


KL = Kernel("kl", 1, math.inf)
TOTAL_VARIATION = Kernel("absolute_gap", 0.5, 0.5, scale=0.5)
# The sum of an array, checked on the way: pass it as both arguments.
TOTAL = Kernel("first_argument", 0, 1)
# log(p/q), and 0 at (0, 0).
LOG_RATIO = Kernel("log_quotient", -math.inf, math.inf, signed_values=True)
