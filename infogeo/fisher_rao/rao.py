"""Rao's distance: the length of the shortest path between members, in the Fisher metric.

Tangent vectors are in natural coordinates; for Cauchy, in location and scale.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo import _matrices
from infogeo._arithmetic import dot
from infogeo._blocks import over_blocks
from infogeo._checks import Array, OutsideDomain, Result, as_real, broadcast_batches
from infogeo._labels import match_labels
from infogeo.families import (
    Independent,
    IsotropicNormal,
    MultivariateNormal,
    Repeated,
)
from infogeo.families.domains import UNIT_INTERVAL
from infogeo.families.exponential import joined
from infogeo.families.transformed import Transformed
from infogeo.fisher_rao._charts import check_members, coordinates, dimension, members_at
from infogeo.fisher_rao._choice import cost_of_a_path, paths_between
from infogeo.fisher_rao._lift import NormalPaths, follow
from infogeo.fisher_rao.connections import Geometry
from infogeo.projections._space import recentred

_BLOCK = 1 << 16  # numbers
_TOO_FAR = "p and q are too far apart, or too extreme, for float64."
_ON_THE_EDGE = "p is on the edge of its family, or so extreme that θ is infinite."


@contextmanager
def _within_float64() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError, OutsideDomain:
        raise ValueError(_TOO_FAR) from None


def _by_blocks(work: Callable[[Any, Any, slice], Any], p: Any, q: Any) -> tuple[Any, list[Any]]:
    """The shape of all the pairs, and what `work` makes of each block of them, on threads."""
    check_members(p=p, q=q)
    shape = p._against(q, "q")
    first, second = p._flat(shape), q._flat(shape)

    def block(own: slice) -> tuple[list[Any]]:
        with _within_float64():
            return ([work(first[own], second[own], own)],)  # adding the blocks' lists joins them

    rows = max(_BLOCK // cost_of_a_path(p.family._blank), 1)
    return shape, over_blocks(block, math.prod(shape), rows)[0] if math.prod(shape) else []


@np.errstate(all="ignore")
def distance(p: Any, q: Any) -> Result:
    """The Fisher-Rao distance between members of one family, in batches that broadcast.

    Where there is no closed form it is right to six digits or more, or it raises ValueError.

    Examples
    --------
    >>> p, q = ig.families.Normal(mean=[0, 2], variance=[1, 0.25])
    >>> ig.fisher_rao.distance(p, q).round(10)
    np.float64(2.6124004675)
    """
    shape, parts = _by_blocks(lambda a, b, _: paths_between(a, b).lengths(), p, q)
    if not np.isfinite(lengths := np.concatenate([[], *parts])).all():
        raise ValueError(_TOO_FAR)
    return p._in_precision(lengths.reshape(shape), shape, q)


def pairwise(p: Any, q: Any = None) -> Result:
    """[i, j] is the distance from p[i] to q[j]; without q, to p[j]."""
    check_members(p=p, q=p if q is None else q)
    if any(len(each.batch_shape) != 1 for each in (p, p if q is None else q)):
        raise ValueError("pairwise takes batches that lie along one axis.")
    if q is not None:
        return distance(p[:, None], q)
    above = ~np.tri(len(p), dtype=bool)  # a mask is faster than arrays of indices
    rows, columns = np.broadcast_arrays(*np.indices(above.shape, sparse=True))
    found = distance(p[rows[above]], p[columns[above]])
    matrix = np.zeros(above.shape, found.dtype)
    matrix[above] = matrix.T[above] = found
    return matrix


@np.errstate(all="ignore")
def distance_bounds(p: MultivariateNormal, q: MultivariateNormal) -> tuple[Result, Result]:
    """Bounds on the distance of multivariate normals: Calvo and Oller's, and √Jeffreys."""
    if not isinstance(p, MultivariateNormal):
        raise TypeError("p must be multivariate normals, for distance_bounds.")
    shape = p._against(q, "q")
    with _within_float64():
        lower = NormalPaths(p._flat(shape), q._flat(shape)).lower_bounds().reshape(shape)
    upper = np.sqrt(p.jeffreys_divergence(q))
    return np.minimum(p._result(lower, shape, q), upper), upper


@np.errstate(all="ignore")
def geodesic(p: Any, q: Any, t: ArrayLike) -> Any:
    """The members a fraction t of the way from p to q, at constant speed. All three broadcast.

    Examples
    --------
    >>> ig.fisher_rao.geodesic(*ig.families.Poisson(rate=[1, 9]), [0, 0.5, 1])
    Poisson(rate=[1., 4., 9.])
    """
    check_members(p=p, q=q)
    times, batch = np.asarray(as_real(t, "t"), np.float64), p._against(q, "q")
    UNIT_INTERVAL.check(times, "t")
    match_labels("...,...,...", p=p, q=q, t=t)
    shape = broadcast_batches({"the members": batch, "t": times.shape})
    numbers = np.arange(math.prod(batch)).reshape(batch)
    pairs, times = (np.broadcast_to(each, shape).ravel() for each in (numbers, times))
    order = np.argsort(pairs, kind="stable")
    in_order = pairs[order]
    values = {name: np.empty(shape + p._shape_of(name)) for name in p._values}

    def work(a: Any, b: Any, block: slice) -> None:
        paths, step = paths_between(a, b), _BLOCK // dimension(p) + 1
        first, last = np.searchsorted(in_order, [block.start, block.stop])
        # A few paths may have many points, whose temporaries would not stay in the cache.
        for start in range(first, last, step):
            own = order[start : min(start + step, last)]
            part = paths.at(pairs[own] - block.start, times[own])
            for name, whole in values.items():
                whole.reshape(-1, *p._shape_of(name))[own] = part._values[name]

    if len(pairs):
        _by_blocks(work, p, q)
    found = p._with(**values)
    if not found._validity().all():
        raise ValueError(_TOO_FAR)
    return found._published(p._is_single(q))


def velocities(p: Any, q: Any) -> Array:
    """`log_map` in float64, which lets the infinite coordinates of an edge through."""
    shape, parts = _by_blocks(lambda a, b, _: paths_between(a, b).velocities(), p, q)
    return np.vstack([np.zeros((0, dimension(p))), *parts]).reshape(*shape, dimension(p))


@np.errstate(all="ignore")
def log_map(p: Any, q: Any) -> Result:
    """The velocity at p of the geodesic that reaches q in unit time."""
    if not np.isfinite(found := velocities(p, q)).all():
        raise ValueError(_ON_THE_EDGE)
    return p._result(found, found.shape, q)


@np.errstate(all="ignore")
def exp_map(p: Any, v: ArrayLike) -> Any:
    """Where the geodesic that leaves p with velocity v is after unit time."""
    check_members(p=p)
    match_labels("...,...c", p=p, v=v)
    velocity = np.asarray(as_real(v, "v"), np.float64)
    if velocity.shape[-1:] != (dimension(p),):
        raise ValueError(
            f"v has shape {velocity.shape}, but must end in {dimension(p)} coordinates."
        )
    broadcast_batches({"p": p.batch_shape, "v": velocity.shape[:-1]})
    if not np.isfinite(coordinates(p._wide)).all():
        raise ValueError(_ON_THE_EDGE)
    return _followed(p._wide, velocity)._published(p._single)


def _followed(p: Any, v: Array) -> Any:
    """Normals are moved to the origin first, since θ is ill-conditioned far from it."""
    if isinstance(p, Transformed):
        return p._from_base(_followed(p._base, v))
    if isinstance(p, Repeated):
        return p._of(_followed(p._copies, p._by_copy(v)))
    if isinstance(p, Independent):
        return p._of(list(map(_followed, p._factors, p._coordinates(v), strict=True)))
    if isinstance(p, MultivariateNormal):
        shape = np.broadcast_shapes(p.batch_shape, v.shape[:-1])
        rows = np.broadcast_to(v, shape + v.shape[-1:]).reshape(-1, v.shape[-1])
        if (end := follow(p._flat(shape), rows)) is not None:
            return end[np.arange(len(rows)).reshape(shape)]
    geometry = Geometry.of_family(p.family)
    if not isinstance(p, IsotropicNormal | MultivariateNormal):
        return members_at(p, geometry.geodesic(coordinates(p), v))
    first, second = np.split(v, [p.mean.shape[-1]], axis=-1)
    is_full = isinstance(p, MultivariateNormal)
    pull = dot(_matrices.unpack(second), p.mean[..., None, :]) if is_full else second * p.mean
    moved, moved_back = recentred(p[..., None])
    end = geometry.geodesic(coordinates(moved[..., 0]), joined(first + 2 * pull, second))
    return moved_back(members_at(p, end))
