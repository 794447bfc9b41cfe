"""Argument checks, and the messages that name what was wrong."""

import numbers
import operator
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike, NDArray

from infogeo._foreign import as_numpy
from infogeo._labels import PLAIN

type Array = NDArray[Any]
type Axis = int | tuple[int, ...] | None
type Argument = Literal["first", "second"]
# As with NumPy's own reductions, a result with no axes is a scalar rather than an array.
type Result = Any

SCALARS = frozenset({int, float, bool})


class OutsideDomain(ValueError):
    """The core met an entry that is negative or not finite. It does not know which."""


class Limits(NamedTuple):
    """What the core can check: that entries lie in a range, and perhaps that rows have a sum."""

    low: float
    high: float
    whole: bool = False  # only for a low of at least 0
    power: int = 0  # 1 or 2: these powers of each row sum to the total, give or take the slack
    total: float = 0
    slack: float = 0


class Screened:
    """An array that a kernel checks in the pass that reads it, or else raises `OutsideDomain`."""

    __slots__ = ("array", "limits")

    def __init__(self, array: Array, limits: Limits) -> None:
        self.array, self.limits = array, limits

    @property
    def size(self) -> int:
        return self.array.size

    def __getitem__(self, key: Any) -> Screened:
        return Screened(self.array[key], self.limits)


def as_real(value: ArrayLike, name: str) -> Array:
    """View `value` as an array of real numbers. Only objects, and misaligned ones, are copied."""
    array = np.asarray(value) if type(value) in PLAIN else as_numpy(value, name)
    if array.dtype.kind in "fiub":
        return array if array.flags.aligned else array.copy()
    if array.dtype.kind != "O":
        raise TypeError(f"{name} has dtype {array.dtype}, but real numbers are needed.")
    for index, item in np.ndenumerate(array):
        if not hasattr(item, "__float__") or isinstance(item, str | np.complexfloating):
            raise TypeError(f"{entry(name, index)} is {item!r}, but real numbers are needed.")
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} has an entry that is too large for float64.") from None


def gives_single(*pairs: tuple[object, Array]) -> bool:
    """Whether these (argument, array) pairs give float32. Python's scalars have no say."""
    single = False
    for given, array in pairs:
        if type(given) not in SCALARS:
            if array.dtype.char not in "fe":
                return False
            single = True
    return single


def real_parameter(value: float, name: str) -> float:
    if type(value) is float:
        return value
    if isinstance(value, numbers.Real):
        return float(as_real(value, name))
    array = as_numpy(value, name)
    if array.ndim or array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be one real number, not {value!r}.")
    return float(array)


def count(value: int, name: str, least: int = 1, most: int = 10**15) -> int:
    if type(value) is not int and (not hasattr(value, "__index__") or np.ndim(value)):
        raise TypeError(f"{name} is {value!r}, but must be one integer.")
    if operator.index(value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}.")
    if operator.index(value) > most:
        raise ValueError(f"{name} is {value}, but must be at most {most:,}.")
    return operator.index(value)


def check_choice(value: str, name: str, *choices: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be {' or '.join(map(repr, choices))}.")


def summed_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    try:
        return normalize_axis_tuple(axis, ndim)
    except (TypeError, ValueError, OverflowError) as error:
        raise (TypeError if isinstance(error, TypeError) else np.exceptions.AxisError)(
            f"axis is {axis!r}, but must be None, or different axes of the {ndim} that there are."
        ) from None


def entry(name: str, index: tuple[object, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def is_all(flags: Any) -> bool:
    """``np.all``, in a third of the time on a few flags."""
    flags = np.asarray(flags)
    return not flags.size or bool(flags.item(flags.argmin()))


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


def refuse_unless(valid: Any, x: Array, name: str, requirement: str) -> None:
    """Name the first element of a batch that is not valid."""
    if not is_all(valid):
        index = first_true(~np.asarray(valid))
        found = np.array2string(np.asarray(x[index]), separator=", ", threshold=8).replace("\n", "")
        raise ValueError(f"{entry(name, index)} is {found}, but must {requirement}.") from None


def non_negative(x: Array, name: str) -> Array:
    if x.min(initial=0) < 0:
        check_non_negative(**{name: x})
    return x


def batch_shape(x: Array, name: str, last: tuple[int, ...]) -> tuple[int, ...]:
    """The axes before the last ones, which must be these."""
    leading = x.ndim - len(last)
    if leading < 0 or x.shape[leading:] != last:
        wanted = ", ".join(["...", *map(str, last)])
        raise ValueError(f"{name} has shape {x.shape}, but must have shape ({wanted}).")
    return x.shape[:leading]


def common_shape(shapes: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    """``np.broadcast_shapes``, which is slow even where it has nothing to do."""
    distinct = set(shapes)
    distinct.discard(())
    return np.broadcast_shapes(*distinct) if len(distinct) > 1 else next(iter(distinct), ())


def broadcast_batches(batches: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    try:
        return common_shape(batches.values())
    except ValueError:
        named = ", ".join(f"{name} {shape}" for name, shape in batches.items())
        raise ValueError(f"The batch shapes do not broadcast together: {named}.") from None


def generator(rng: Any) -> np.random.Generator:  # quoted, because it is slow to import
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise TypeError(f"rng is {rng!r}, but must be a Generator, or a seed from 0 up.") from None


def positive_number(value: Any, name: str) -> float:
    if not 0 < (number := real_parameter(value, name)) < np.inf:
        raise ValueError(f"{name} is {number}, but must be positive and finite.")
    return number
