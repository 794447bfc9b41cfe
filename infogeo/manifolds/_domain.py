"""Evaluating a potential on a batch in which some points may lie outside its domain."""

from collections.abc import Callable

import numpy as np

from infogeo._checks import Array, OutsideDomain
from infogeo.manifolds.potential import Potential


def inside(potential: Potential, x: Array) -> Array:
    """Whether each point is in the domain, at no more cost than it takes to know."""
    return np.asarray(potential.surely_contains(x) & ~np.isnan(x).any(axis=-1))


def where_inside(potential: Potential, function: Callable[[Array], Array], x: Array) -> Array:
    """The function of each point, or inf for one outside the domain."""
    allowed = np.asarray(potential.contains(x))
    for _ in range(2):
        if not allowed.any():
            break
        try:
            values = function(stand_in(x, allowed))
            return np.where(allowed & ~np.isnan(values), values, np.inf)
        except OutsideDomain:
            allowed = inside(potential, x)
    return np.full(allowed.shape, np.inf)


def stand_in(x: Array, usable: Array) -> Array:
    """Rows that are not usable borrow one that is, so that the whole batch can be evaluated."""
    return x if usable.all() or not usable.any() else np.where(usable[..., None], x, x[usable][0])
