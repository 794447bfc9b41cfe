"""Coordinates on a family. Those of tangent vectors are θ, or Cauchy's location and scale."""

import math
from typing import Any

import numpy as np

from infogeo._checks import Array
from infogeo.families import Cauchy, Distribution
from infogeo.families.domains import FixedSum, PositiveDefinite, Sphere
from infogeo.families.exponential import stacked


def check_members(**given: Any) -> None:
    for name, members in given.items():
        if not isinstance(members, Distribution):
            raise TypeError(f"{name} must be members of a family, as Categorical(probabilities=p).")


def dimension(members: Any) -> int:
    return 2 if isinstance(members, Cauchy) else members.family.manifold.dim


def coordinates(members: Any) -> Array:
    if isinstance(members, Cauchy):
        return stacked(members.location, members.scale)
    return np.broadcast_to(members._natural(), (*members.batch_shape, members.manifold.dim))


def members_at(blank: Any, x: Array) -> Any:
    if isinstance(blank, Cauchy):
        return blank._with(location=x[..., 0], scale=x[..., 1])
    return blank._from_natural(x)


def usual_coordinates(members: Any) -> Array:
    """The free entries of each parameter in turn, for a batch along one axis."""
    parts = []
    for name, parameter in members._parameters.items():
        value, domain = members._values[name], parameter.domain(members)
        if isinstance(domain, PositiveDefinite):
            value = value[..., *np.triu_indices(value.shape[-1])]
        elif isinstance(domain, FixedSum):
            value = value[..., 1:]
        elif isinstance(domain, Sphere):
            raise ValueError(f"{name} is on a sphere, where its entries are not coordinates.")
        parts.append(value.reshape(len(value), math.prod(value.shape[1:])))
    return np.hstack(parts)


def from_usual(blank: Any, x: Array) -> Any:
    values = {}
    for name, parameter in blank._parameters.items():
        shape, domain = blank._shape_of(name), parameter.domain(blank)
        free = np.ones(shape, bool)
        if isinstance(domain, PositiveDefinite):
            free = np.triu(free)
        elif isinstance(domain, FixedSum):
            free[..., 0] = False
        value = np.zeros((len(x), *shape))
        value.reshape(len(x), -1)[:, free.ravel()], x = np.hsplit(x, [np.count_nonzero(free)])
        if isinstance(domain, PositiveDefinite):
            value += np.triu(value, 1).mT
        elif isinstance(domain, FixedSum):
            value[..., 0] = 1 - value.sum(axis=-1)
        values[name] = value
    return blank._with(**values)
