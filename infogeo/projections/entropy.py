"""Maximum entropy, or least KL from a prior, under bounds on moments."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from infogeo._checks import (
    Array,
    Result,
    as_real,
    entry,
    first_true,
    gives_single,
    refuse_unless,
    tolerance,
)
from infogeo._iteration import Options, Report
from infogeo._labels import match_labels
from infogeo.divergences.functions import kl_divergence
from infogeo.families._tilting import Newton, Tilting, Unreachable
from infogeo.families.domains import NON_NEGATIVE, REAL
from infogeo.log_sum_exp import softmax
from infogeo.manifolds.potential import EPS

_MOST_CONSTRAINTS = 10_000
_OUTSIDE = "The targets are outside the convex hull of the features"


@dataclass(frozen=True, kw_only=True)
class MaximumEntropyResult(Report):
    """The residual is the largest miss of a moment, in standard deviations of its feature."""

    probabilities: Array
    #: The probabilities are ∝ prior * exp(features @ multipliers). A multiplier is positive on a
    #: lower bound, negative on an upper one, 0 between them, and infinite where its target is the
    #: feature's own extreme. If constraints are redundant, these are one choice among many.
    multipliers: Array
    #: KL(probabilities‖prior).
    divergence: Result


def _read_features(given: Any) -> Any:
    if hasattr(given, "tocsr"):
        as_real(np.empty(0, given.dtype), "features")
        features: Any = sparse.csr_array(given, dtype=np.float64, copy=True)
        features.sum_duplicates()
    else:
        features = np.asarray(as_real(given, "features"), np.float64)
        features = features[:, None] if features.ndim == 1 else features
    if features.ndim != 2 or 0 in features.shape:
        raise ValueError(
            f"features has shape {features.shape}, but must be (outcomes, constraints)."
        )
    if features.shape[1] > _MOST_CONSTRAINTS:
        raise ValueError(f"features has {features.shape[1]} columns, but the limit is 10,000.")
    return features


def _read_bounds(targets: Any, lower: Any, upper: Any, count: int) -> list[Array]:
    if (targets is None) == (lower is None and upper is None):
        raise TypeError("Give either targets, or lower and upper, which may be equal in places.")
    given = [("lower", lower, -np.inf), ("upper", upper, np.inf)]
    bounds = []
    for name, value, missing in given if targets is None else [("targets", targets, 0)] * 2:
        bound = np.asarray(as_real(missing if value is None else value, name), np.float64)
        if bound.shape not in ((), (count,)):
            raise ValueError(f"{name} has shape {bound.shape}, but there are {count} features.")
        REAL.check(np.where(bound == missing, 0, bound), name)
        bounds.append(np.broadcast_to(bound, count))
    if (bounds[0] > bounds[1]).any():
        (j,) = first_true(bounds[0] > bounds[1])
        raise ValueError(
            f"lower[{j}] is {bounds[0][j]}, which is above upper[{j}], {bounds[1][j]}."
        )
    return bounds


def _read_prior(prior: ArrayLike | None, outcomes: int) -> Array:
    if prior is None:
        return np.full(outcomes, 1 / outcomes)
    weights = np.asarray(as_real(prior, "prior"), np.float64)
    if weights.shape != (outcomes,):
        raise ValueError(f"prior has shape {weights.shape}, but there are {outcomes} outcomes.")
    NON_NEGATIVE.check(weights, "prior")
    if not weights.any():
        raise ValueError("prior is all zeros.")
    weights = weights / weights.max()
    return weights / weights.sum()


def _refuse_non_finite(features: Any) -> None:
    if isinstance(features, np.ndarray):
        REAL.check(features, "features")
    elif not np.isfinite(features.data).all():
        entries = features.tocoo()
        place = np.argmin(np.isfinite(entries.data))
        index = entry("features", (entries.row[place], entries.col[place]))
        raise ValueError(f"{index} is {entries.data[place]}, but must be finite.")


def _varies(low: Array, high: Array) -> Array:
    """By more than its rounding, as a column that sums some shares does not."""
    return high - low > 16 * EPS * np.abs(high)


def _centred(tilting: Tilting, lower: Array, upper: Array) -> tuple[Tilting, Array, Array]:
    """Without constraints on constants, and without offsets, which would cost digits."""
    low, high = tilting.extremes
    varies, features = _varies(low, high), tilting.features
    extreme = varies & ~((high - low > 1e-140) & (high - low < 1e140))
    refuse_unless(~extreme, high - low, "The range of features", "be from 1e-140 to 1e140")
    offsets = np.where(np.abs(low) > 100 * (high - low), low, 0) * (varies | tilting.is_sparse)
    if offsets.any():
        if tilting.is_sparse:  # such a column has no zeros
            features = features.copy()
            features.data -= offsets[features.indices]
        tilting = Tilting(features if tilting.is_sparse else features - offsets, tilting.log_base)
    return (
        tilting,
        np.where(varies, lower - offsets, -np.inf),
        np.where(varies, upper - offsets, np.inf),
    )


def _narrow(features: Any, prior: Array, lower: Array, upper: Array, eps: Any) -> Any:
    """Keep the outcomes that remain possible where a bound is a feature's own extreme.

    Returns their tilting, their indices, and the multipliers that this makes infinite.
    """
    rows, infinite = np.flatnonzero(prior > 0), np.zeros(len(lower))
    while True:
        tilting = Tilting(
            features[rows] if len(rows) < len(prior) else features, np.log(prior[rows])
        )
        low, high = tilting.extremes
        if len(rows) < len(prior) or not (np.isfinite(low) & np.isfinite(high)).all():
            _refuse_non_finite(features)
        above, below = lower - high, low - upper
        outside = (above > 16 * eps * np.abs(high)) | (below > 16 * eps * np.abs(low))
        if outside.any():
            (j,) = first_true(outside)
            raise ValueError(
                f"{_OUTSIDE}: on the outcomes that are possible, feature {j} runs from {low[j]} to "
                f"{high[j]}, so its mean cannot be {lower[j] if above[j] > 0 else upper[j]}."
            )
        sides = (1.0 * (above >= 0) - (below >= 0)) * _varies(low, high)
        if not sides.any():
            return tilting, rows, infinite
        edges = np.flatnonzero(sides)
        columns = tilting.features[:, edges]
        columns = columns.toarray() if tilting.is_sparse else columns
        rows = rows[(columns == np.where(sides > 0, high, low)[edges]).all(axis=1)]
        infinite[edges] = sides[edges] * np.inf
        if not len(rows):
            raise ValueError(
                f"{_OUTSIDE}: no outcome is extreme in all the features {edges.tolist()}."
            )


@np.errstate(all="ignore")
def maximum_entropy(
    features: Any,
    targets: ArrayLike | None = None,
    *,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    tol: float | None = None,
    **options: Unpack[Options],
) -> MaximumEntropyResult:
    """The distribution nearest to a prior, in KL(p‖prior), that gives some features their means.

    Parameters
    ----------
    features : array_like or SciPy sparse
        Shape (outcomes, constraints), with at most 10,000 constraints. They may be redundant.
    targets : array_like
        The mean of each feature. On the boundary of the features' hull, the result is the limit.
    lower, upper : array_like
        Bounds on the means, in place of targets. They may be infinite, or equal.
    prior : array_like, optional
        Non-negative weights, of any sum. The default is uniform, which maximises the entropy.
    tol : float, optional
        On the residual. The default is 1e-10, or 1e-5 for float32 targets.

    Examples
    --------
    >>> ig.projections.maximum_entropy([1, 2, 3, 4, 5, 6], 4.5).probabilities.round(4)
    array([0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475])
    """
    matrix = _read_features(features)
    given = {"targets": targets, "lower": lower, "upper": upper, "prior": prior}
    match_labels(f"{'no' if matrix.shape[1] > 1 else 'n...'},o,o,o,n", features=features, **given)
    bounds = _read_bounds(targets, lower, upper, matrix.shape[1])
    base = _read_prior(prior, matrix.shape[0])
    rough = gives_single(*[(x, as_real(x, "")) for x in (targets, lower, upper) if x is not None])
    tilting, rows, infinite = _narrow(
        matrix, base, bounds[0], bounds[1], np.finfo("f" if rough else "d").eps
    )

    tol = (1e-5 if rough else 1e-10) if tol is None else tolerance(tol, "tol")
    try:
        run = Newton(*_centred(tilting, *bounds), tol).run("maximum_entropy", **options)
    except Unreachable as error:
        (weights,) = error.args
        conflicting = np.flatnonzero(weights > 1e-3 * weights.max())
        raise ValueError(
            f"{_OUTSIDE}: no distribution meets the constraints "
            f"{np.array2string(conflicting, separator=', ', threshold=20)} together."
        ) from None

    probabilities = np.zeros(len(base))
    probabilities[rows] = softmax(run.before.logs)
    dtype = np.float32 if getattr(features, "dtype", None) == np.float32 else np.float64
    return MaximumEntropyResult(
        probabilities=probabilities.astype(dtype, copy=False),
        multipliers=(run.before.theta + infinite).astype(dtype),
        divergence=dtype(kl_divergence(probabilities, base)),
        **run.report,
    )
