from collections.abc import Callable
from fractions import Fraction
from typing import Any

from numpy.typing import ArrayLike

from infogeo._checks import Array, Axis, Result

class Formula:
    def __init__(
        self,
        name: str,
        at_zero_p: float,
        at_zero_q: float,
        at_zeros: float = 0,
        scale: float = 1,
        order: Fraction | int = 0,
        degree: Fraction | int = 1,
        spread: float = 1,
        exchange: bool = False,
        signed_values: bool = False,
    ) -> None: ...

class PythonFormula(Formula):
    def __init__(self, function: Callable[[Array, Array], ArrayLike]) -> None: ...

def sum_terms(
    formula: Formula, arrays: tuple[Array, ...], axis: Axis, keepdims: bool, single: bool
) -> Result: ...
def sum_with_totals(
    formula: Formula, p: object, q: object
) -> tuple[float, float, float] | None: ...
def logsumexp(
    x: Array, weights: Array | None, axis: Axis, keepdims: bool, single: bool, plus: bool
) -> Result: ...
def log_moment(arrays: tuple[Array, ...], order: float, axis: Axis, keepdims: bool) -> Result: ...
def softmax(x: Array, axis: Axis, plus: bool, logarithm: bool) -> Array: ...
def logit_plus(eta: Array) -> Array: ...

class Factoring:
    def __init__(
        self,
        centre: Array,
        weights: Array | float,
        term: Formula | None = None,
        exchange: bool = False,
        slope: Formula | None = None,
        tilt: float = 0,
    ) -> None: ...
    def __call__(self, rows: Array) -> tuple[Array, Array, Array]: ...

def complete_tile(
    cross: Array,
    first: Array,
    second: Array,
    factors: tuple[Array, Array] | None = None,
    power: int = 0,
) -> Array: ...
def log_tile(
    values: Array,
    first: Array,
    second: Array,
    scale: float,
    factor: float,
    small: float,
    least: float,
) -> Array: ...
def align_rows(first: Any, second: Any, places: Array, width: int) -> Array: ...

class Entries:
    sums: Array
    def __init__(self, rows: Any, alone: Array, by_column: bool) -> None: ...

def add_overlaps(
    formula: Formula, first: Entries, second: Entries, cross: Array, infinities: Array | None
) -> None: ...
def keep_least(
    divergences: Array, transposed: bool, first_index: int, values: Array, indices: Array
) -> None: ...
def sort_heaps(values: Array, indices: Array) -> None: ...
