"""A batch of members as a container: its parameters, their shapes and their precision."""

import inspect
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from infogeo._blocks import over_blocks
from infogeo._checks import (
    SCALARS,
    Array,
    Limits,
    Result,
    as_real,
    batch_shape,
    broadcast_batches,
    common_shape,
    entry,
    first_true,
    gives_single,
)
from infogeo._labels import PLAIN, UNLABELLED, Labels, match_labels, only
from infogeo._ranges import are_within
from infogeo.families.family import Family
from infogeo.families.fields import Fixed, Parameter, Size, frozen


def _restore(
    family: Family[Any], values: dict[str, Array], single: bool | None, labels: Labels
) -> Any:
    return family.kind._assemble(family, values)._published(single, labels)


@lru_cache(256)
def _sized(family: Family[Any], name: str, size: int) -> Family[Any]:
    """A family whose only structure is a size. It is made once, with its blank and its manifold."""
    return family(**{name: size})


def stretched(x: Any, shape: tuple[int, ...]) -> Array:
    """``np.broadcast_to``, which is slow even where it has nothing to do."""
    return x if type(x) is np.ndarray and x.shape == shape else np.broadcast_to(x, shape)


def by_rows(function: Callable[..., Array], cost: int, *arrays: Array) -> Array:
    """Apply a function of matrices to the rows of broadcast arrays, a few at a time, on threads.

    `cost` is how many temporary numbers it needs for a row.
    """
    batch = common_shape([x.shape[:-1] for x in arrays])
    rows = [stretched(x, batch + x.shape[-1:]).reshape(-1, x.shape[-1]) for x in arrays]

    def work(block: slice) -> list[Array]:
        return [function(*[x[block] for x in rows])]

    parts = over_blocks(work, len(rows[0]), (1 << 18) // cost + 1, lambda each: [*chain(*each)])
    whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return whole.reshape(batch + whole.shape[1:])


class Batch:
    """Holds float64 parameters, and remembers whether they were given in float32."""

    family: Family[Any]
    __signature__: ClassVar[inspect.Signature | None]
    _declared: ClassVar[dict[str, Parameter]] = {}
    _fixed: ClassVar[dict[str, Fixed[Any]]] = {}
    _sizes: ClassVar[list[str]] = []
    _values: dict[str, Array]
    _single: bool | None = None  # None: given as Python's scalars, which have no say
    #: Of the arguments: "o" is a parameter's own axis, and the others are the batch's.
    _labels: Labels = UNLABELLED

    def __init_subclass__(cls) -> None:
        names = dict.fromkeys(name for base in reversed(cls.__mro__) for name in vars(base))
        fields = {name: inspect.getattr_static(cls, name) for name in names}
        cls._declared = {n: f for n, f in fields.items() if isinstance(f, Parameter)}
        cls._fixed = {n: f for n, f in fields.items() if isinstance(f, Fixed)}
        cls._sizes = [n for n, f in fields.items() if isinstance(f, Size)]
        cls.family = Family(cls, {})
        cls.__signature__ = cls._signature() if cls.__init__ is Batch.__init__ else None

    def __init__(self, *positional: Any, **given: Any) -> None:
        kind = type(self)
        if positional:
            raise TypeError(f"Name the arguments, as in {kind._usage()}.")
        structure = {name: given.pop(name) for name in kind._fixed if name in given}
        if structure and len(given) == 1:
            match_labels(f"{kind._letters(structure)},...o", **structure, **given)
        self._take(kind.family(**structure) if structure else kind.family, given)

    @classmethod
    def _signature(cls) -> inspect.Signature:
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        optional = [n for n, f in cls._fixed.items() if f.optional or isinstance(f, Size)]
        needed = [keyword(n) for n in [*cls._fixed, *cls._declared] if n not in optional]
        return inspect.Signature(needed + [keyword(n, default=None) for n in optional])

    @classmethod
    def _usage(cls) -> str:
        needed = [p for p in cls._signature().parameters.values() if p.default is p.empty]
        return f"{cls.__name__}({', '.join(f'{p.name}=...' for p in needed)})"

    @classmethod
    def _read_structure(cls, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(cls._fixed, arguments, strict=False)) | named
        if len(arguments) > len(cls._fixed) or named.keys() - cls._fixed.keys():
            raise TypeError(f"{cls.__name__}.family can fix {', '.join(cls._fixed) or 'nothing'}.")
        given = {name: value for name, value in named.items() if value is not None}
        if len(given) > 1:
            match_labels(cls._letters(given), **given)
        return {name: cls._fixed[name].read(value, name) for name, value in given.items()}

    @classmethod
    def _letters(cls, structure: dict[str, Any]) -> str:
        letters = [
            "" if isinstance(v, Batch) else cls._fixed[n].letters for n, v in structure.items()
        ]
        return ",".join(letters)

    @classmethod
    def _with_size(cls, family: Family[Any], size: int) -> Family[Any]:
        """The family with its `Size` settled, if it has one that is open."""
        for name in cls._sizes:
            if name not in family.structure:
                family = family(**{name: size}) if family.structure else _sized(family, name, size)
        return family

    @classmethod
    def _assemble(cls, family: Family[Any], values: dict[str, Any]) -> Self:
        member = cls.__new__(cls)
        member.family, member._values = family, values
        return member

    @classmethod
    def _unchecked(cls, **values: Any) -> Self:
        return cls._assemble(cls.family, values)

    @np.errstate(all="ignore")
    def _take(self, family: Family[Any], given: dict[str, Any]) -> None:
        arrays = {name: as_real(value, name) for name, value in given.items()}
        for name, parameter in self._declared.items():
            if parameter.axes and name in arrays:
                if arrays[name].ndim < parameter.axes:
                    wanted = "vector" if parameter.axes == 1 else "matrix"
                    raise ValueError(
                        f"{name} has shape {arrays[name].shape}, but must be a {wanted}."
                    )
                family = self._with_size(family, arrays[name].shape[-1])
        if self._declared and arrays.keys() != self._declared.keys():
            raise TypeError(
                f"The arguments are {self._usage()}, but got {', '.join(given) or 'none'}."
            )
        self.family = family._blank.family
        parameters = self._parameters
        batches = {n: batch_shape(arrays[n], n, self._shape_of(n)) for n in parameters}
        self.batch_shape, self._values = broadcast_batches(batches), {}
        for name, parameter in parameters.items():
            domain = parameter.domain(self)
            domain.check(arrays[name], name)
            self._values[name] = frozen(domain.tidied(arrays[name]))
        types = set(map(type, given.values()))
        if not types <= PLAIN:
            letters = ["..." + "o" * parameters[name].axes for name in given]
            self._labels = match_labels(",".join(letters), **given)
        if not types <= SCALARS:
            self._single = gives_single(*[(given[name], arrays[name]) for name in given])

    # For the mathematics of a family

    def _check_structure(self) -> None:
        """Raise if the fixed values do not suit each other."""

    @property
    def _parameters(self) -> dict[str, Parameter]:
        return self._declared

    def _shape_of(self, name: str) -> tuple[int, ...]:
        """A parameter's own axes."""
        if not (axes := self._parameters[name].axes):
            return ()
        return tuple([getattr(self, name) for name in self._sizes]) * axes

    def _value(self, name: str) -> Array:
        value = np.asarray(self._values[name])
        if not self._single:
            return value[()]
        with np.errstate(over="ignore"):
            return value.astype(np.float32)[()]

    def _with(self, **values: Any) -> Self:
        """Other members of the same family, unchecked."""
        member = self._assemble(self.family, values)
        if self._labels:
            member._labels = only(self._labels, "o")
        return member

    @property
    def _wide(self) -> Self:
        """The same members, whose parameters read as float64, and whose batch has no labels."""
        return self._widened if self._single or self._labels else self

    @cached_property
    def _widened(self) -> Self:
        return self._with(**self._values)

    def _published(self, single: bool | None, labels: Labels | None = None) -> Self:
        """The same members for a user to hold, sharing no memory with the user's arrays."""
        member = self._with(**{name: frozen(value) for name, value in self._values.items()})
        member._single, member._labels = single, member._labels if labels is None else labels
        return member

    def _validity(self) -> Array:
        """Whether the parameters of each member lie in their domains."""
        valid = np.ones(self.batch_shape, bool)
        for name, parameter in self._parameters.items():
            domain, values = parameter.domain(self), np.asarray(self._values[name])
            if not domain.contains_all(values):
                inside = domain.contains(values)
                valid &= inside.all(axis=tuple(range(values.ndim - parameter.axes, inside.ndim)))
        return valid

    def _where(self, chosen: Array, others: Self) -> Self:
        """These members where chosen, and the others elsewhere."""
        return self._with(
            **{
                name: np.where(
                    chosen[..., *[None] * p.axes], self._values[name], others._values[name]
                )
                for name, p in self._parameters.items()
            }
        )

    def _flat(self, shape: tuple[int, ...]) -> Self:
        """The batch, broadcast to a shape and laid out along one axis."""
        owns = {name: self._shape_of(name) for name in self._parameters}
        return self._with(
            **{
                name: stretched(self._values[name], shape + own).reshape(-1, *own)
                for name, own in owns.items()
            }
        )

    def _is_single(self, *others: Any) -> bool:
        """Whether results are float32. The others are members or (argument, array) pairs."""
        votes = [self._single]
        for other in others:
            if isinstance(other, Batch):
                votes.append(other._single)
            elif type(other[0]) not in SCALARS and other[1].dtype.kind == "f":
                votes.append(gives_single(other))
        return True in votes and False not in votes

    def _result(
        self, values: Any, shape: tuple[int, ...], *others: Any, least: float = -np.inf
    ) -> Result:
        """For a user. It is refused if an overflow has left it NaN, or below the least possible."""
        values = np.asarray(values)
        if not are_within(values, Limits(least, np.inf)):
            place = entry("result", first_true(~(np.broadcast_to(values, shape) >= least)))
            raise ValueError(f"{place} is undefined: a parameter is too extreme for float64.")
        return self._in_precision(values, shape, *others)

    def _in_precision(self, values: Any, shape: tuple[int, ...], *others: Any) -> Result:
        dtype = np.float32 if self._is_single(*others) else np.float64
        values = np.asarray(values)
        if values.shape != shape or not values.flags.writeable:
            values = np.array(np.broadcast_to(values, shape))
        return values.astype(dtype, copy=False)[()]

    # As a container

    @cached_property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape to which the parameters broadcast, without their own axes."""
        arrays = [(np.asarray(self._values[name]), p.axes) for name, p in self._parameters.items()]
        return common_shape([x.shape[: x.ndim - axes] for x, axes in arrays])

    @property
    def parameters(self) -> dict[str, Array]:
        """The usual parameters, by name."""
        return {name: self._value(name) for name in self._parameters}

    def __getitem__(self, key: Any) -> Self:
        key = key if isinstance(key, tuple) else (key,)
        whole = key if any(part is ... for part in key) else (*key, ...)
        values = {}
        for name, parameter in self._parameters.items():
            full = stretched(self._values[name], self.batch_shape + self._shape_of(name))
            values[name] = full[*whole, *[slice(None)] * parameter.axes]
            values[name].flags.writeable = False
        member = self._with(**values)
        member._single = self._single
        return member

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError("A single member has no length.")
        return self.batch_shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Batch)
            and self.family == other.family
            and self.batch_shape == other.batch_shape
            and all(np.all(value == other._values[name]) for name, value in self._values.items())
        )

    def __hash__(self) -> int:
        return hash((self.family, self.batch_shape))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.family, self._values, self._single, self._labels)

    def __repr__(self) -> str:
        structure = self.family.structure.items()
        fields = {n: v for n, v in structure if not isinstance(self._fixed[n], Size)}
        parts = [f"{name}={_shown(value)}" for name, value in (fields | self.parameters).items()]
        return f"{type(self).__name__}({', '.join(parts)})"


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return " ".join(np.array2string(np.asarray(value), separator=", ", threshold=12).split())
    return repr(value)
