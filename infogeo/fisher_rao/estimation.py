"""Fisher information, and the Cramér-Rao bound."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cubature

from infogeo._checks import (
    Array,
    Result,
    as_real,
    batch_shape,
    broadcast_batches,
    check_choice,
    check_functions,
    positive_number,
    returned,
)
from infogeo._differences import jacobian
from infogeo._labels import match_labels
from infogeo.families import Independent, Repeated
from infogeo.families.closed_form import ClosedForm
from infogeo.families.domains import REAL, finite_array
from infogeo.families.transformed import Transformed
from infogeo.fisher_rao._charts import from_usual, usual_coordinates
from infogeo.fisher_rao.connections import Geometry
from infogeo.fisher_rao.rao import check_members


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


class Estimate(NamedTuple):
    matrix: Array
    #: For each entry, from the differences and the quadrature; or one standard error.
    error: Array


def _products(logpdf: Callable[[Array, Array], Array], theta: Array, x: Array) -> Array:
    """For each observation, the square of the score by fine differences and by coarse ones."""

    def at(rows: Array) -> Array:
        return np.array([logpdf(x, row) for row in rows])

    steps, here = np.exp2(np.ceil(np.log2(np.maximum(np.abs(theta), 1)))), at(theta[None])[0]
    if not np.isfinite(here.max()):
        raise ValueError(f"logpdf gives {here.max()} at theta, where it must be a log-density.")
    matters = here >= here.max() - 40
    for _ in range(1000):
        changes = np.abs([at(theta + sign * np.diag(steps)) - here for sign in (1, -1)])
        good = (changes[..., matters] < 0.1 + 0.01 * np.abs(here[matters])).all(axis=(0, 2))
        # A step may have leapt a period or a bump. Then a far shorter one sees another slope.
        long, short = (
            jacobian(at, theta[None], steps[None] * s, 1)[0][:, matters] for s in (1, 1.37e-4)
        )
        noise = 1e-10 * (1 + np.abs(here[matters]).max()) / steps
        good &= np.abs(long - short).max(axis=1) <= 0.05 * np.abs(short).max(axis=1) + noise
        if good.all():
            break
        steps = np.where(good, steps, steps / 4)
        if (theta + steps == theta).any():
            raise ValueError("logpdf is not smooth in theta. Does the support depend on it?")
    scores = np.array([jacobian(at, theta[None], steps[None] / 4, n)[0].T for n in (3, 2)])
    scores[:, here == -np.inf] = 0
    return np.einsum("lni,lnj->nlij", scores, scores)


def _observations(given: ArrayLike, name: str, least: int) -> Array:
    x = as_real(given, name)
    if x.shape[:1] < (least,):
        raise ValueError(f"{name} has shape {x.shape}, but needs {least} or more along axis 0.")
    REAL.check(x, name)
    return x


@np.errstate(all="ignore")
def model_information(
    logpdf: Callable[[Array, Array], Array],
    theta: ArrayLike,
    *,
    outcomes: ArrayLike | None = None,
    interval: tuple[float, float] | None = None,
    sample: ArrayLike | None = None,
) -> Estimate:
    """The Fisher information of your own model, whose ``logpdf(x, theta)`` takes many x at once.

    Give one of: all the `outcomes`, to sum; the `interval` of a single number, to integrate; or a
    `sample` from the model at theta, to average. Outside the model, `logpdf` must give NaN.

    Examples
    --------
    >>> def logistic(x, theta):
    ...     return -2 * np.logaddexp((x - theta[0]) / 2, (theta[0] - x) / 2)
    >>> ig.fisher_rao.model_information(logistic, [1], interval=(-np.inf, np.inf)).matrix.round(8)
    array([[0.33333333]])
    """
    point = finite_array(theta, "theta").ravel()
    check_functions(logpdf=logpdf)
    if not point.size:
        raise ValueError("theta is empty.")
    if sum(each is not None for each in (outcomes, interval, sample)) != 1:
        raise TypeError("Give just one of outcomes, interval and sample.")

    def logs(x: Array, theta: Array) -> Array:
        return returned(logpdf(x, theta), "logpdf", (len(x),))

    def weighted(x: Array) -> Array:
        masses = np.exp(logs(x, point))[:, None]
        terms = masses * _products(logs, point, x).reshape(len(x), -1) if masses.any() else 0
        return np.hstack([masses, np.where(masses > 0, terms, np.zeros(2 * point.size**2))])

    def on_column(x: Array) -> Array:
        return weighted(x[:, 0])

    if sample is not None:
        products = _products(logs, point, _observations(sample, "sample", 2))
        both, mass = products.mean(axis=0), 1.0
        error = products[:, 0].std(axis=0, ddof=1) / np.sqrt(len(products))
    else:
        if outcomes is not None:
            sums = weighted(_observations(outcomes, "outcomes", 1)).sum(axis=0)
            errors = np.zeros(1 + point.size**2)
        else:
            limits = as_real(interval, "interval")[..., None] + 0.0  # type: ignore[arg-type]
            if limits.shape != (2, 1) or not limits[0] < limits[1]:
                raise ValueError(f"interval is {interval}, but must be a lower and an upper end.")
            settings: Any = {"rtol": 1e-9, "atol": 1e-12, "max_subdivisions": 200}
            found = cubature(on_column, *limits, **settings)
            sums, errors = found.estimate, found.error
        both, mass = sums[1:].reshape(2, point.size, -1), sums[0]
        error = errors[1 : 1 + point.size**2].reshape(point.size, -1)
    if not abs(mass - 1) < 1e-6:
        raise ValueError(
            f"The density has a total of {mass:.8g}, not 1. Either it is not normalised, or the "
            "outcomes or interval do not show where its mass is."
        )
    if not np.isfinite(both + error).all():
        raise ValueError("The score is not finite at theta.")
    return Estimate(both[0], error + np.abs(both[0] - both[1]) + abs(mass - 1) * np.abs(both[0]))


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
        *batch, _, column = np.argwhere(blind)[0]
        way = np.broadcast_to(vectors * units.mT, (*blind.shape[:-2], *matrix.shape[-2:]))
        direction = way[*batch, :, column] / np.abs(way[*batch, :, column]).max()
        raise ValueError(
            f"The information is singular along {direction}, to 11 digits, so nothing that changes "
            "that way has an unbiased estimator. Pass the jacobian of functions that do not."
        )
    kept = np.where(is_null, 0, parts / values[..., None, :])
    return _defined(kept @ parts.mT) / positive_number(n, "n")
