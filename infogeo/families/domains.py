"""Sets of values, as data: the domains of parameters and the supports of families."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from infogeo import _matrices
from infogeo._arithmetic import throughout
from infogeo._checks import Array, Limits, as_real, refuse_unless
from infogeo._ranges import are_within
from infogeo._variants import core
from infogeo.manifolds.potential import EPS

_LARGEST = float(np.finfo(np.float64).max)
_SMALLEST = float(np.finfo(np.float64).smallest_subnormal)


def _tolerance(x: Array) -> float:
    """Half the digits of the type: rounding passes, however the entries were normalised."""
    return {"e": 3e-2, "f": 3e-4}.get(x.dtype.char, 1.5e-8)


def _has_total(sums: Array, limits: Limits) -> Array:
    return np.asarray((sums >= limits.total - limits.slack) & (sums <= limits.total + limits.slack))


class Domain(ABC):
    """A set of numbers, or of arrays that fill the last axes."""

    #: What `contains` asks of a value, to end the sentence "a value must ...".
    requirement: str

    @abstractmethod
    def contains(self, x: Array) -> Array:
        """Whether each value belongs."""

    @property
    def outline(self) -> object:
        """What is equal between domains that differ only in their edges."""
        return self.requirement

    def limits(self, x: Array) -> Limits | None:
        """What the core must ask of x, if it can check this domain."""
        return None

    def contains_all(self, x: Array) -> bool:
        limits = self.limits(x)
        return are_within(x, limits) if limits else bool(self.contains(x).all())

    def tidied(self, x: Array) -> Array:
        """Values that belong, in the one form that the mathematics expects."""
        return x

    def check(self, x: Array, name: str, reason: str = "") -> None:
        """Name the first value that does not belong."""
        if not self.contains_all(x):
            refuse_unless(self.contains(x), x, name, self.requirement + reason)


@dataclass(frozen=True)
class Interval(Domain):
    """The finite numbers from `low` to `high`, ends included; or the non-negative whole ones."""

    requirement: str
    low: float = -_LARGEST
    high: float = _LARGEST
    whole: bool = False
    periodic: bool = False  # densities repeat every 2π

    @property
    def outline(self) -> object:
        return 0 if self.low == _SMALLEST else self.low, self.high, self.whole, self.periodic

    @cached_property
    def _limits(self) -> Limits:
        return Limits(float(max(self.low, -_LARGEST)), float(min(self.high, _LARGEST)), self.whole)

    def limits(self, x: Array) -> Limits:
        # Integers are whole already.
        return self._limits if x.dtype.kind == "f" else Limits(*self._limits[:2])

    def contains(self, x: Array) -> Array:
        x = np.asarray(x, np.float64)
        inside = (x >= self._limits.low) & (x <= self._limits.high)
        return np.asarray(inside & (np.floor(x) == x) if self.whole else inside)

    def contains_all(self, x: Array) -> bool:
        if x.ndim:
            return are_within(x, self.limits(x))
        number, limits = float(x), self._limits  # Python is quicker on one number
        return limits.low <= number <= limits.high and (not self.whole or number.is_integer())

    def clip(self, x: Array) -> Array:
        """Bring back what has overflowed or underflowed."""
        return x.clip(self.low, self.high)


@lru_cache
def integers_up_to(high: int) -> Interval:
    return Interval(f"be an integer from 0 to {high}", 0, high, whole=True)


def above(low: float) -> Interval:
    return Interval(f"be finite and above {low}", np.nextafter(low, np.inf))


REAL = Interval("be finite")
MODERATE = Interval("be within ±1e150, so that its square is finite", -1e150, 1e150)
ANGLES = Interval("be a finite angle", periodic=True)
POSITIVE = Interval("be positive and finite", _SMALLEST)
SUMMABLE = Interval("be positive, and at most 1e300", _SMALLEST, 1e300)
NON_NEGATIVE = Interval("be non-negative and finite", 0)
UNIT_INTERVAL = Interval("be from 0 to 1", 0, 1)
COUNTS = Interval("be a non-negative integer", 0, whole=True)


@dataclass(frozen=True)
class FixedSum(Domain):
    """Vectors with entries in an interval and a given sum."""

    requirement: str
    entries: Interval
    total: float

    def limits(self, x: Array) -> Limits:
        slack = 0 if self.entries.whole else _tolerance(x)
        return Limits(*self.entries.limits(x)[:3], 1, self.total, slack)

    def contains(self, x: Array) -> Array:
        return throughout(self.entries.contains(x)) & _has_total(total(x), self.limits(x))


class Sphere(Domain):
    requirement = "have length 1"

    def limits(self, x: Array) -> Limits:
        return Limits(-_LARGEST, _LARGEST, False, 2, 1, 2 * _tolerance(x))

    def contains(self, x: Array) -> Array:
        return _has_total(core.batches.squared_gap.summed(x, 0), self.limits(x))


class PositiveDefinite(Domain):
    requirement = "be symmetric and positive definite"

    def tidied(self, x: Array) -> Array:
        equal = x == x.mT
        return x if equal.all() else np.where(equal, x, _matrices.symmetrized(x))

    def contains(self, x: Array) -> Array:
        definite = _matrices.is_root(_matrices.cholesky(x))
        if (x == x.mT).all():
            return definite
        units = np.sqrt(np.abs(_matrices.diagonal(x), dtype=np.float64))
        skew = np.abs(np.subtract(x, x.mT, dtype=np.float64))
        fits = skew <= _tolerance(x) * units[..., None] * units[..., None, :]
        return np.asarray(definite & fits.all(axis=(-2, -1)))


def total(x: Array) -> Array:
    """The float64 sum along the last axis, at which NumPy is slow when that is short."""
    return np.asarray(core.batches.difference.summed(x, 0))


def with_first(others: Array) -> Array:
    """Probabilities, from all but the first. What is left for that may be only their rounding."""
    left = 1 - total(others)[..., None]
    return np.concatenate([np.where(np.abs(left) <= 2 * EPS, 0, left), others], axis=-1)


SIMPLEX = FixedSum("be non-negative and sum to 1", NON_NEGATIVE, 1)
SPHERE = Sphere()
POSITIVE_DEFINITE = PositiveDefinite()


def finite_array(value: ArrayLike, name: str) -> Array:
    """In float64. It may share memory with the argument."""
    array = np.asarray(as_real(value, name), np.float64)
    REAL.check(array, name)
    return array
