"""Argument checks, and the messages that name what was wrong."""

import numbers
import operator
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from infogeo._foreign import as_numpy

Array: TypeAlias = NDArray[Any]
Axis: TypeAlias = int | tuple[int, ...] | None
Argument: TypeAlias = Literal["first", "second"]
# As with NumPy's own reductions, a result with no axes is a scalar rather than an array.
Result: TypeAlias = Any


class OutsideDomain(ValueError):
    """The core met an entry that is negative or not finite. It does not know which."""


def as_real(value: ArrayLike, name: str) -> Array:
    """View `value` as an array of real numbers. Only objects are converted."""
    array = value if type(value) is np.ndarray else as_numpy(value, name)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind != "O":
        raise TypeError(f"{name} has dtype {array.dtype}, but real numbers are needed.")
    for index, item in np.ndenumerate(array):
        if not hasattr(item, "__float__") or isinstance(item, str | np.complexfloating):
            raise TypeError(f"{entry(name, index)} is {item!r}, but real numbers are needed.")
    return array.astype(np.float64)


def gives_single(*pairs: tuple[object, Array]) -> bool:
    """Whether these (argument, array) pairs give float32. Python's scalars have no say."""
    typed = [array for given, array in pairs if type(given) not in (int, float, bool)]
    return bool(typed) and all(array.dtype.char in "fe" for array in typed)


def real_parameter(value: float, name: str) -> float:
    if not isinstance(value, numbers.Real):
        array = as_numpy(value, name)
        if array.ndim or array.dtype.kind not in "fiu":
            raise TypeError(f"{name} must be one real number, not {value!r}.")
    return float(value)


def count(value: int, name: str, least: int = 1) -> int:
    if not hasattr(value, "__index__") or np.ndim(value):
        raise TypeError(f"{name} is {value!r}, but must be one integer.")
    if operator.index(value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}.")
    return operator.index(value)


def check_choice(value: str, name: str, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be {' or '.join(map(repr, choices))}.")


def entry(name: str, index: tuple[object, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def first_true(flags: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(flags), np.shape(flags))))


def _invalid_entries(array: Array) -> Iterator[tuple[int, ...]]:
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    done = 0
    block: Any
    for block in np.nditer(array, flags, order="C", buffersize=1 << 16):
        valid = (block >= 0) & (block <= np.finfo(np.float64).max)
        for place in np.flatnonzero(~valid):
            yield tuple(map(int, np.unravel_index(done + place, array.shape)))
        done += block.size


def invalid_entry(name: str, index: tuple[int, ...], value: float) -> ValueError:
    found = f"{entry(name, index)} is {value!s}, but"
    if not value < 0:
        return ValueError(f"{found} only finite values are allowed.")
    return ValueError(
        f"{found} only non-negative values are allowed. "
        f"If {name} holds logarithms, pass np.exp({name})."
    )


def check_non_negative(**arrays: Array) -> None:
    """Name the first negative or non-finite entry. Slow: call it once the core has seen one."""
    for name, array in arrays.items():
        for index in _invalid_entries(array):
            raise invalid_entry(name, index, array[index]) from None
