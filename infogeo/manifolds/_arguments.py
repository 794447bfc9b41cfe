"""Checking a manifold's arguments on the way in, and its results on the way out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import (
    Array,
    OutsideDomain,
    Result,
    as_real,
    check_non_negative,
    entry,
    first_true,
    gives_single,
    real_parameter,
)
from infogeo.manifolds.potential import Potential


def refuse_unless(valid: Any, x: Array, name: str, requirement: str) -> None:
    """Name the first element of a batch that is not valid."""
    if not np.all(valid):
        index = first_true(~np.asarray(valid))
        found = np.array2string(np.asarray(x[index]), separator=", ", threshold=8).replace("\n", "")
        raise ValueError(f"{entry(name, index)} is {found}, but must {requirement}.") from None


def non_negative(x: Array, name: str) -> Array:
    if x.min(initial=0) < 0:
        check_non_negative(**{name: x})
    return x


def tolerance(value: float, name: str) -> float:
    if not real_parameter(value, name) >= 0:
        raise ValueError(f"{name} is {value}, but must be at least 0.")
    return float(value)


def check_functions(*, optional: bool = False, **given: Any) -> None:
    for name, function in given.items():
        if not (callable(function) or (optional and function is None)):
            raise TypeError(f"{name} is {function!r}, but must be a function.")


def returned(result: Any, name: str, shape: tuple[int, ...]) -> Array:
    """What a user's function gave, which must be real numbers of this shape."""
    array = as_real(result, f"The result of {name}")
    if array.shape != shape:
        raise ValueError(f"{name} must return the shape {shape} here, but gave {array.shape}.")
    return np.asarray(array, np.float64)


def batch_shape(x: Array, name: str, last: tuple[int, ...]) -> tuple[int, ...]:
    """The axes before the last ones, which must be these."""
    leading = x.ndim - len(last)
    if leading < 0 or x.shape[leading:] != last:
        wanted = ", ".join(["...", *map(str, last)])
        raise ValueError(f"{name} has shape {x.shape}, but must have shape ({wanted}).")
    return x.shape[:leading]


def broadcast_batches(batches: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*batches.values())
    except ValueError:
        shapes = ", ".join(f"{name} {shape}" for name, shape in batches.items())
        raise ValueError(f"The batch shapes do not broadcast together: {shapes}.") from None


def confirm(potential: Potential, *points: Array) -> None:
    """For work that never asks the potential, and so would not trip over a point outside."""
    if not all(potential.surely_contains(x).all() for x in points):
        raise OutsideDomain


def compute(function: Callable[..., Array], **arguments: tuple[ArrayLike, Any]) -> Result:
    """Apply a function of float64 arrays to checked arguments, and return their precision.

    Each argument comes with what it is: a point of a `Potential`, or else finite numbers with a
    tuple of last axes.
    """
    given = {name: (value, as_real(value, name)) for name, (value, _) in arguments.items()}
    arrays = {name: np.asarray(array, np.float64) for name, (_, array) in given.items()}
    batches = {}
    with np.errstate(all="ignore"):
        for name, (_, kind) in arguments.items():
            x = arrays[name]
            last = (kind.dim,) if isinstance(kind, Potential) else kind
            batches[name] = batch_shape(x, name, last)
            if isinstance(kind, Potential):
                precision = given[name][1].dtype
                if precision.char in "fe":
                    x = arrays[name] = kind.onto_edge(x, float(np.finfo(precision).eps))
                refuse_unless(kind.contains(x), x, name, kind.requirement)
            else:
                refuse_unless(np.isfinite(x), x, name, "be finite")
        broadcast_batches(batches)

        try:
            result = np.asarray(function(*arrays.values()))
        except OutsideDomain:
            for name, (_, kind) in arguments.items():
                if isinstance(kind, Potential):
                    x = arrays[name]
                    refuse_unless(kind.surely_contains(x), x, name, kind.requirement)
            raise ValueError("A point on the way is too near the edge of the manifold.") from None
        if np.isnan(result).any():
            raise ValueError(
                f"{entry('result', first_true(np.isnan(result)))} is undefined: its point is on "
                "the edge of the manifold, or beyond the range of float64."
            )
        shared = any(np.may_share_memory(result, x) for x in arrays.values())
        dtype = np.float32 if gives_single(*given.values()) else np.float64
        return result.astype(dtype, copy=shared)[()]
