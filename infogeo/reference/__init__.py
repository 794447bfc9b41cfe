"""The textbook formulas in plain NumPy, under the same names as the compiled functions.

They are the baseline of the benchmarks and a second opinion in the tests. They take zeros by
their limits, but check nothing, and fail where the formulas do: near p = q, near the limits of
alpha and beta, at the ends of the range and at infinite x. Nothing falls back on them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Axis = int | tuple[int, ...] | None

_quiet = np.errstate(all="ignore")


def _floats(x: ArrayLike) -> Array:
    array = np.asarray(x)
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def _pair(p: ArrayLike, q: ArrayLike, axis: Axis, normalize: bool) -> tuple[Array, Array]:
    p, q = _floats(p), _floats(q)
    if not normalize:
        return p, q
    p, q = np.broadcast_arrays(p, q)
    return p / p.sum(axis, keepdims=True), q / q.sum(axis, keepdims=True)


@_quiet
def _sum(
    term: Callable[[Array, Array], Any],
    p: ArrayLike,
    q: ArrayLike,
    at_zero_p: float,
    at_zero_q: float,
    degree: float = 1,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    normalize: bool = False,
) -> Any:
    """Sum the terms, given their limits at (0, 1) and (1, 0). Only zeros cost extra passes."""
    p, q = _pair(p, q, axis, normalize)
    terms = term(p, q)
    total = np.add.reduce(terms, axis, keepdims=keepdims)
    if not np.isnan(total).any():
        return total
    terms = np.where(p == 0, at_zero_p * q**degree, terms)
    terms = np.where(q == 0, at_zero_q * p**degree, terms)
    return np.add.reduce(np.where(p == q, 0, terms), axis, keepdims=keepdims)


def _log(temporary: Any) -> Any:
    """The logarithm, in place. NumPy reuses temporaries by itself in operators, but not here."""
    return np.log(temporary, out=temporary if temporary.ndim else None)


def _over(x: float) -> float:
    return 1 / x if x > 0 else np.inf


def kl_divergence(p: ArrayLike, q: ArrayLike, axis: Axis = None, **options: bool) -> Any:
    """The textbook `infogeo.kl_divergence`."""
    return _sum(lambda p, q: _log(p / q) * p - p + q, p, q, 1, np.inf, axis=axis, **options)


def alpha_divergence(
    p: ArrayLike, q: ArrayLike, alpha: float, convention: str = "amari", **options: Any
) -> Any:
    """The textbook `infogeo.alpha_divergence`."""
    a = float({"amari": (1 - alpha) / 2, "nmf": alpha}[convention])
    if a in (0, 1):
        return kl_divergence(p, q, **options) if a else kl_divergence(q, p, **options)

    def term(p: Array, q: Array) -> Any:
        return (((p / q) ** a - (1 - a)) * q - a * p) / (a * (a - 1))

    return _sum(term, p, q, _over(a), _over(1 - a), **options)


def beta_divergence(
    p: ArrayLike, q: ArrayLike, beta: float, convention: str = "amari", **options: Any
) -> Any:
    """The textbook `infogeo.beta_divergence`."""
    b = float({"amari": beta + 1, "nmf": beta}[convention])
    if b in (0, 1):
        return kl_divergence(p, q, **options) if b else itakura_saito_divergence(p, q, **options)

    def term(p: Array, q: Array) -> Any:
        return (p**b + q ** (b - 1) * ((b - 1) * q - b * p)) / (b * (b - 1))

    return _sum(term, p, q, _over(b), _over(b - 1) / abs(b), b, **options)


def itakura_saito_divergence(p: ArrayLike, q: ArrayLike, axis: Axis = None, **options: bool) -> Any:
    """The textbook `infogeo.itakura_saito_divergence`."""

    def term(p: Array, q: Array) -> Any:
        ratio = p / q
        return ratio - np.log(ratio) - 1

    return _sum(term, p, q, np.inf, np.inf, axis=axis, **options)


def jensen_shannon_divergence(
    p: ArrayLike, q: ArrayLike, axis: Axis = None, **options: bool
) -> Any:
    """The textbook `infogeo.jensen_shannon_divergence`."""

    def term(p: Array, q: Array) -> Any:
        middle = (p + q) / 2
        return (_log(p / middle) * p + _log(q / middle) * q) / 2

    limit = float(np.log(2) / 2)
    return _sum(term, p, q, limit, limit, axis=axis, **options)


def jeffreys_divergence(p: ArrayLike, q: ArrayLike, axis: Axis = None, **options: bool) -> Any:
    """The textbook `infogeo.jeffreys_divergence`."""
    return _sum(lambda p, q: (p - q) * _log(p / q), p, q, np.inf, np.inf, axis=axis, **options)


def chi_squared_divergence(p: ArrayLike, q: ArrayLike, axis: Axis = None, **options: bool) -> Any:
    """The textbook `infogeo.chi_squared_divergence`."""
    return _sum(lambda p, q: (p - q) ** 2 / q, p, q, 1, np.inf, axis=axis, **options)


def squared_hellinger(p: ArrayLike, q: ArrayLike, axis: Axis = None, **options: bool) -> Any:
    """The textbook `infogeo.squared_hellinger`."""
    return _sum(lambda p, q: (np.sqrt(p) - np.sqrt(q)) ** 2, p, q, 1, 1, axis=axis, **options)


def total_variation(p: ArrayLike, q: ArrayLike, axis: Axis = None, **options: bool) -> Any:
    """The textbook `infogeo.total_variation`."""
    return _sum(lambda p, q: np.abs(p - q), p, q, 1, 1, axis=axis, **options) / 2


@_quiet
def renyi_divergence(
    p: ArrayLike,
    q: ArrayLike,
    order: float,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    normalize: bool = False,
) -> Any:
    """The textbook `infogeo.renyi_divergence`."""
    p, q = _pair(p, q, axis, normalize)
    if order == 1:
        return kl_divergence(p, q, axis, keepdims=keepdims)
    if order == np.inf:
        return np.log(np.maximum.reduce(np.where(p > 0, p / q, 0), axis, keepdims=keepdims))
    terms = np.where(p > 0, p * (p / q) ** (order - 1), 0)
    return np.log(np.add.reduce(terms, axis, keepdims=keepdims)) / (order - 1)


@_quiet
def bhattacharyya_divergence(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Any:
    """The textbook `infogeo.bhattacharyya_divergence`."""
    p, q = _pair(p, q, axis, normalize)
    return -np.log(np.add.reduce(np.sqrt(p * q), axis, keepdims=keepdims))


def f_divergence(
    p: ArrayLike,
    q: ArrayLike,
    f: Callable[[Array], Array],
    ratio: str = "p/q",
    *,
    at_zero: float = np.nan,
    at_infinity: float = np.nan,
    **options: Any,
) -> Any:
    """The textbook `infogeo.f_divergence`."""
    p, q = {"p/q": (p, q), "q/p": (q, p)}[ratio]
    step = 2.0**-17
    slope = float(np.diff(f(np.array([1 - step, 1 + step])))[0] / (2 * step))

    def term(p: Array, q: Array) -> Any:
        return q * f(p / q) - slope * (p - q)

    return _sum(term, p, q, at_zero + slope, at_infinity - slope, **options)


def _shifted(x: Array, axis: Axis, least: float = -np.inf) -> tuple[Array, Array]:
    peak = np.max(x, axis, keepdims=True, initial=least)
    peak = np.where(np.isfinite(peak), peak, 0)
    return np.asarray(x - peak), peak


@_quiet
def logsumexp(
    x: ArrayLike, axis: Axis = None, *, weights: ArrayLike | None = None, keepdims: bool = False
) -> Any:
    """The textbook `infogeo.logsumexp`."""
    x = _floats(x) if weights is None else _floats(x) + np.log(_floats(weights))
    shifted, peak = _shifted(x, axis)
    result = np.log(np.sum(np.exp(shifted, out=shifted), axis, keepdims=True)) + peak
    return result if keepdims else np.squeeze(result, axis)[()]


def logsumexp_plus(x: ArrayLike, axis: Axis = None, **options: Any) -> Any:
    """The textbook `infogeo.logsumexp_plus`."""
    return np.logaddexp(0, logsumexp(x, axis, **options))


@_quiet
def softmax(x: ArrayLike, axis: Axis = None) -> Any:
    """The textbook `infogeo.softmax`."""
    shifted, _ = _shifted(_floats(x), axis)
    result = np.exp(shifted, out=shifted)
    result /= result.sum(axis, keepdims=True)
    return result


@_quiet
def log_softmax(x: ArrayLike, axis: Axis = None) -> Any:
    """The textbook `infogeo.log_softmax`."""
    shifted, _ = _shifted(_floats(x), axis)
    shifted -= np.log(np.exp(shifted).sum(axis, keepdims=True))
    return shifted


@_quiet
def softmax_plus(theta: ArrayLike) -> Any:
    """The textbook `infogeo.softmax_plus`."""
    shifted, peak = _shifted(_floats(theta), -1, least=0)
    result = np.exp(shifted, out=shifted)
    result /= np.exp(-peak) + result.sum(-1, keepdims=True)
    return result


@_quiet
def logit_plus(eta: ArrayLike) -> Any:
    """The textbook `infogeo.logit_plus`."""
    eta = _floats(eta)
    odds = eta / (1 - eta.sum(-1, keepdims=True))
    return np.log(odds, out=odds)


@_quiet
def pairwise(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    divergence: str | Callable[..., Any] = "kl",
    *,
    argument: str = "second",
    normalize: bool = False,
) -> Any:
    """Dense rows only. `divergence` is a name, or a function of (p, q, axis=)."""
    X, Y = _floats(X), _floats(X if Y is None else Y)
    if normalize:
        X, Y = X / X.sum(1, keepdims=True), Y / Y.sum(1, keepdims=True)
    if argument == "first":
        return pairwise(Y, X, divergence).T
    if divergence == "kl" and X.all() and Y.all():
        matrix = X @ -np.log(Y).T
        matrix += np.sum(X * np.log(X) - X, axis=1, keepdims=True)
        matrix += Y.sum(axis=1)
        return matrix
    if isinstance(divergence, str):
        divergence = globals().get(f"{divergence}_divergence") or globals()[divergence]
    assert callable(divergence)
    return np.array([divergence(row, Y, axis=1) for row in X]).reshape(len(X), len(Y))


def nearest(
    X: ArrayLike,
    Y: ArrayLike,
    k: int = 1,
    divergence: str | Callable[..., Any] = "kl",
    **options: Any,
) -> tuple[Array, Array]:
    """The textbook `infogeo.nearest`."""
    matrix = pairwise(X, Y, divergence, **options)
    indices = np.argpartition(matrix, k - 1, axis=1)[:, :k]
    values = np.take_along_axis(matrix, indices, 1)
    order = np.lexsort((indices, values))
    values, indices = np.take_along_axis(values, order, 1), np.take_along_axis(indices, order, 1)
    return values, np.where(values < np.inf, indices, -1)
