"""The Fisher information of a family, and the Cramér-Rao bound."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import (
    Array,
    Result,
    batch_shape,
    broadcast_batches,
    check_choice,
    positive_number,
)
from infogeo._labels import match_labels
from infogeo.families import Independent, Repeated
from infogeo.families.closed_form import ClosedForm
from infogeo.families.domains import finite_array
from infogeo.families.transformed import Transformed
from infogeo.fisher_rao._charts import check_members, from_usual, usual_coordinates
from infogeo.fisher_rao.connections import Geometry


def _inverse_information(p: Any) -> Array:
    """From the members' own parameters where it can be, since η may have lost their digits."""
    if isinstance(p, Transformed):
        return _inverse_information(p._base)
    if isinstance(p, Repeated | Independent):
        parts = (
            p._factors if isinstance(p, Independent) else [p._copies[..., i] for i in range(p.dim)]
        )
        blocks = [_inverse_information(part) for part in parts]
        ends = np.cumsum([block.shape[-1] for block in blocks])
        found = np.zeros((*p.batch_shape, ends[-1], ends[-1]))
        for end, block in zip(ends, blocks, strict=True):
            found[..., end - block.shape[-1] : end, end - block.shape[-1] : end] = block
        return found
    if isinstance(p, ClosedForm):
        return p[..., None]._inverse_fisher_times(np.eye(p.manifold.dim))
    return p.family.manifold.dual_metric(p.expectation)


@np.errstate(all="ignore")
def information(p: Any, coordinates: Literal["natural", "expectation", "usual"]) -> Result:
    """The Fisher information of one observation, a matrix for each member.

    The "usual" coordinates are the entries of `p.parameters` in turn, without the first of any
    probabilities or what is below a diagonal. There it is found by differences, to eight digits.

    Examples
    --------
    >>> ig.fisher_rao.information(ig.families.Normal(mean=1e9, variance=2), "usual").round(8) + 0
    array([[0.5  , 0.   ],
           [0.   , 0.125]])
    """
    check_choice(coordinates, "coordinates", "natural", "expectation", "usual")
    check_members(p=p)
    if coordinates == "natural":
        return p.fisher_information()
    if coordinates == "expectation":
        found = _inverse_information(p._wide)
        return p._result(found, p.batch_shape + found.shape[-2:])
    blank, flat = p.family._blank, p._flat(p.batch_shape)

    def kl(x: Array, y: Array) -> Array:
        a, b = from_usual(blank, x), from_usual(blank, y)
        valid, values = a._validity() & b._validity(), np.full(len(x), np.nan)
        values[valid] = a[valid]._kl(b[valid])
        return values

    found = Geometry.from_divergence(kl).metric(usual_coordinates(flat))
    return p._result(found.reshape(shape := p.batch_shape + found.shape[1:]), shape)


def _square(information: ArrayLike) -> Array:
    matrix = finite_array(information, "information")
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise ValueError(f"information has shape {matrix.shape}, but must be square.")
    return matrix


def _defined(result: Array) -> Array:
    if np.isnan(result).any():
        raise ValueError("The product of jacobian and information is beyond the range of float64.")
    return result


@np.errstate(all="ignore")
def reparameterize(information: ArrayLike, jacobian: ArrayLike) -> Array:
    """The information in new coordinates, where jacobian[i, j] is ∂ old[i]/∂ new[j]."""
    match_labels("...oo,...on", information=information, jacobian=jacobian)
    matrix, slopes = _square(information), finite_array(jacobian, "jacobian")
    batch = batch_shape(slopes, "jacobian", matrix.shape[-1:] + (slopes.shape[-1:] or (1,)))
    broadcast_batches({"information": matrix.shape[:-2], "jacobian": batch})
    return _defined(slopes.mT @ matrix @ slopes)


@np.errstate(all="ignore")
def cramer_rao_bound(
    information: ArrayLike, n: float = 1, jacobian: ArrayLike | None = None
) -> Array:
    """The least covariance of an unbiased estimator from n observations.

    It is of the parameters, or of functions of them whose gradients are the rows of `jacobian`.
    If the information is singular, that is finite only for functions that the data can tell.

    Examples
    --------
    >>> ig.fisher_rao.cramer_rao_bound([[1, 1], [1, 1]], 10, jacobian=[[1, 1]]).round(9)
    array([[0.1]])
    """
    match_labels("...oo,...no", information=information, jacobian=jacobian)
    matrix = _square(information)
    rows = np.eye(matrix.shape[-1]) if jacobian is None else finite_array(jacobian, "jacobian")
    if rows.shape[-1:] != matrix.shape[-1:]:
        raise ValueError(f"jacobian has shape {rows.shape}, but needs a column for each parameter.")
    broadcast_batches({"information": matrix.shape[:-2], "jacobian": rows.shape[:-2]})
    sizes = np.abs(np.einsum("...ii->...i", matrix))
    units = np.where(sizes > 0, sizes**-0.5, 1)[..., None, :]
    scaled = matrix * units * units.mT
    values, vectors = np.linalg.eigh(scaled)
    if (values < -1e-7).any() or (np.abs(scaled - scaled.mT) > 1e-7).any():
        raise ValueError("information must be symmetric, with no negative eigenvalue.")
    parts, is_null = np.atleast_2d(rows) * units @ vectors, values[..., None, :] < 1e-11
    blind = is_null & (np.abs(parts) > 1e-6 * np.linalg.norm(parts, axis=-1, keepdims=True))
    if blind.any():
        place = np.argwhere(blind)[0]
        way = np.broadcast_to(vectors * units.mT, (*blind.shape[:-2], *matrix.shape[-2:]))
        direction = way[tuple(place[:-2])][:, place[-1]]
        direction = direction / np.abs(direction).max()
        raise ValueError(
            f"The information is singular along {direction}, to 11 digits, so nothing that changes "
            "that way has an unbiased estimator. Pass the jacobian of functions that do not."
        )
    kept = np.where(is_null, 0, parts / values[..., None, :])
    return _defined(kept @ parts.mT) / positive_number(n, "n")
