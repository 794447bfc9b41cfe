"""The labels of pandas and xarray inputs, which must agree wherever entries meet by position."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

PLAIN = frozenset({np.ndarray, np.float64, float, int, bool, type(None)})


class Label(NamedTuple):
    """What is known of one axis. Either part may be None."""

    dimension: Hashable
    entries: Any  # a pandas Index


#: By the letter of an axis or, for one that broadcasts, by its place from the end.
type Labels = Mapping[str | int, Label]
UNLABELLED: Labels = {}


def _axes(value: Any) -> list[Label]:
    """The label of each axis, or nothing."""
    if type(value) in (list, tuple):
        if PLAIN.issuperset(map(type, value)):
            return []
        inner = next(filter(None, map(_axes, value)), [])
        return inner and [Label(None, None), *inner]
    if hasattr(value, "indexes") and hasattr(value, "dims"):
        return [Label(dimension, value.indexes.get(dimension)) for dimension in value.dims]
    return [Label(None, index) for index in value.axes] if hasattr(value, "iloc") else []


def only(labels: Labels, subscript: str) -> Labels:
    return {k: own for k, own in labels.items() if (k if type(k) is str else "...") in subscript}


def match_columns(X: Any, fit: Any) -> None:
    """Those of new rows, and those that a fit was made from."""
    match_labels("no,o", **{"X": X, "the fit": fit})


def _keyed(value: Any, subscript: str) -> list[tuple[str | int, Label]]:
    remembered = getattr(value, "__dict__", {}).get("_labels")  # as objects of ours have
    if isinstance(remembered, dict):
        return list(only(remembered, subscript).items())
    axes, (head, dots, tail) = _axes(value), subscript.partition("...")
    spare = len(axes) - len(head) - len(tail)
    keys = [*head, *range(-spare if dots else 0, 0), *tail]
    if len(keys) != len(axes):  # for the shape checks to name
        return []
    # The two dimensions of a square matrix cannot share a name.
    pairs = zip(keys, axes, strict=True)
    return [(k, own if keys.count(k) == 1 else Label(None, own.entries)) for k, own in pairs]


def check_labels(label: Label, name: str, states: Sequence[Any]) -> None:
    """An axis that runs over named states. Labels that only count them from 0 say nothing."""
    entries = list(states) if label.entries is None else list(label.entries)
    if entries not in (list(states), list(range(len(states)))):
        raise ValueError(
            f"{name} has the labels {entries}, but the states are {list(states)}. "
            "Reorder it, or pass .values to match by position."
        )


def check_states(value: Any, name: str, states: Iterable[Sequence[Any]]) -> None:
    for label, own in zip(_axes(value), states, strict=False):
        check_labels(label, name, own)


def _differ(a: Any, b: Any) -> bool:
    """Missing labels, which equal nothing, are alike."""
    same = [isinstance(each, bool | np.bool_) and each for each in (a == b, a == a, b == b)]
    return not same[0] and any(same[1:])


def joined_label(first: Label, second: Label, names: str) -> Label:
    if len({first.dimension, second.dimension} - {None}) > 1:
        raise ValueError(
            f"{names} would match the dimension {first.dimension!r} with {second.dimension!r}. "
            "Transpose, rename or broadcast them first, or pass .values to match by position."
        )
    fewer, more = sorted([first.entries, second.entries], key=lambda e: 0 if e is None else len(e))
    # An axis of length 1 is repeated, rather than matched.
    if fewer is not None and not (fewer.equals(more) or len(fewer) == 1 < len(more)):
        # `equals` also fails on equal labels whose types differ.
        pairs = enumerate(zip(first.entries, second.entries, strict=False))
        found = next(
            (f"{a!r} and {b!r} at position {i}" for i, (a, b) in pairs if _differ(a, b)), ""
        )
        if found or len(fewer) != len(more):
            found = found or f"{len(first.entries)} and {len(second.entries)} of them"
            raise ValueError(
                f"The labels of {names} disagree: there are {found}. "
                "Align them first, or pass .values to match by position."
            )
    return Label(second.dimension if first.dimension is None else first.dimension, more)


def match_labels(subscripts: str, /, **arguments: Any) -> Labels:
    """The labels of the arguments' axes, which are lettered as for ``np.einsum``.

    Axes with one letter, and those that broadcast together under "...", must be labelled alike.
    """
    if PLAIN.issuperset(map(type, arguments.values())):
        return UNLABELLED
    labels: dict[str | int, Label] = {}
    owners: dict[str | int, str] = {}
    for subscript, (name, value) in zip(subscripts.split(","), arguments.items(), strict=True):
        for key, label in _keyed(value, subscript):
            owner = owners.setdefault(key, name)
            names = f"the axes of {name}" if owner == name else f"{owner} and {name}"
            labels[key] = joined_label(labels[key], label, names) if key in labels else label
    return labels
