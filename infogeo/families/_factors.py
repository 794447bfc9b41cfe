"""What both kinds of product ask of their factors."""

from typing import Any

import numpy as np

from infogeo._checks import Array
from infogeo.families.exponential import ExponentialFamily
from infogeo.families.family import Family, as_family


def read_factor(given: Any, name: str) -> Family[Any]:
    family = as_family(given, name)
    if not issubclass(family.kind, ExponentialFamily):
        raise TypeError(f"{name} is {family}, but must be an exponential family.")
    return family


def check_members(members: tuple[Any, ...]) -> None:
    for member in members:
        if not isinstance(member, ExponentialFamily):
            raise TypeError(
                f"A factor is {member!r}, but must be a member of an exponential family."
            )


def coupled(weights: list[Array]) -> tuple[list[Array], Array]:
    """Few joint points with these marginal weights: which point of each factor, and the weights."""
    ends = [np.cumsum(w, axis=0) / w.sum(axis=0) for w in weights]
    cuts = np.sort(np.concatenate([end[:-1] for end in ends] + [ends[0][-1:] ** 0]), axis=0)
    joint = np.diff(cuts, axis=0, prepend=0)
    return [np.sum(end[:-1, None] < cuts, axis=0) for end in ends], joint


def points_of(member: Any) -> tuple[Array, Array]:
    return member._wide.sigma_points()


def chosen(points: Array, index: Array) -> Array:
    return np.take_along_axis(points, index[..., *[None] * (points.ndim - index.ndim)], 0)
