"""What a family declares: parameters, which vary over a batch, and structure, which is fixed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from infogeo._checks import Array, count, real_parameter
from infogeo.families.domains import Domain, Interval


class _Field:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, member: Any, value: Any) -> None:
        raise AttributeError(f"{self.name} cannot be changed. Make a new member instead.")


class Parameter(_Field):
    """A parameter in a domain, with `axes` last axes of its own, before which comes the batch.

    The domain may be a function of the member, if it depends on the family's structure.
    """

    def __init__(self, domain: Domain | Callable[[Any], Domain], axes: int = 0) -> None:
        self._domain, self.axes = domain, axes

    def domain(self, member: Any) -> Domain:
        return self._domain(member) if callable(self._domain) else self._domain

    def bound(self, blank: Any, more_axes: int = 0) -> Parameter:
        """The same parameter, as one of a product of which `blank`'s family is a factor."""
        return Parameter(self.domain(blank), self.axes + more_axes)

    def __get__(self, member: Any, owner: type | None = None) -> Array:
        return self if member is None else member._value(self.name)  # type: ignore[return-value]


class Fixed[T](_Field):
    """Structure that all members share. ``read(value, name)`` checks and converts it.

    `letters` names its axes, for the check of pandas' labels: "o" is that of the parameters.
    """

    def __init__(
        self, read: Callable[[Any, str], T], *, optional: bool = False, letters: str = ""
    ) -> None:
        self.read, self.optional, self.letters = read, optional, letters

    def __get__(self, member: Any, owner: type | None = None) -> T:
        return self if member is None else member.family.structure.get(self.name)  # type: ignore[return-value]


class Size(Fixed[int]):
    """The length of the parameters' own axes. Parameters, coordinates or data can settle it."""

    def __init__(self, least: int = 1) -> None:
        super().__init__(partial(count, least=least))


def number_of_trials(value: Any, name: str) -> int:
    number = real_parameter(value, name)
    Interval("be an integer from 1 to 2**53", 1, 2**53, whole=True).check(np.asarray(number), name)
    return int(number)


def frozen(values: Any) -> Array:
    """A private float64 copy that cannot be written to."""
    array = np.array(values, np.float64, order="C")
    array.setflags(write=False)
    return array
