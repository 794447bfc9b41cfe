"""The divergences as plain functions of arrays."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from numpy.typing import ArrayLike

from infogeo._checks import Array, Axis, Result, real_parameter
from infogeo.divergences.alpha_beta import (
    AlphaDivergence,
    BetaDivergence,
    ChiSquaredDivergence,
    Convention,
    ItakuraSaitoDivergence,
    KLDivergence,
    SquaredHellinger,
)
from infogeo.divergences.base import Divergence
from infogeo.divergences.csiszar import FDivergence
from infogeo.divergences.renyi import BhattacharyyaDivergence, RenyiDivergence
from infogeo.divergences.symmetric import (
    JeffreysDivergence,
    JensenShannonDivergence,
    TotalVariation,
)

# Building a divergence costs more than using it on a small array.
_kl = KLDivergence()
_itakura_saito = ItakuraSaitoDivergence()
_jensen_shannon = JensenShannonDivergence()
_jeffreys = JeffreysDivergence()
_bhattacharyya = BhattacharyyaDivergence()
_chi_squared = ChiSquaredDivergence()
_squared_hellinger = SquaredHellinger()
_total_variation = TotalVariation()
_remembered = lru_cache(lambda kind, *arguments: kind(*arguments))


def _made(kind: Any, *arguments: Any) -> Divergence:
    try:
        return _remembered(kind, *arguments)
    except TypeError:  # an argument is not hashable, or is wrong
        pass
    return kind(*arguments)


def kl_divergence(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Kullback-Leibler divergence KL(p‖q), ``sum(p * log(p/q) - p + q)``, in nats.

    Parameters
    ----------
    p, q : array_like
        Finite, non-negative arrays that broadcast together. They need not sum to 1. Where p is
        zero the term is q; where only q is zero it is infinite.
    axis : int or tuple of int, optional
        Axes to sum over. The default sums over all of them, and ``()`` gives the terms.
    keepdims : bool
        Keep the summed axes, with length one.
    normalize : bool
        First divide p and q by their sums over those axes.

    Returns
    -------
    scalar or ndarray
        float32 if both arrays are, and otherwise float64. Never negative.

    Examples
    --------
    >>> ig.kl_divergence([0.25, 0.75], [[0.5, 0.5], [0.25, 0.75], [1, 0]], axis=1)
    array([0.13081204, 0.        ,        inf])
    """
    return _kl._evaluate(p, q, axis, keepdims, normalize)


def alpha_divergence(
    p: ArrayLike,
    q: ArrayLike,
    alpha: float,
    convention: Convention = "amari",
    *,
    axis: Axis = None,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Alpha-divergence. On Amari's scale, the default, alpha = -1 is KL(p‖q) and 1 is KL(q‖p).

    With ``convention="nmf"``, `alpha` is Cichocki's ``a = (1 - alpha)/2``, and 1 is KL(p‖q).
    The value is ``sum(p**a * q**(1 - a) - a*p - (1 - a)*q) / (a*(a - 1))``, continued through
    a = 0 and a = 1. The other arguments are those of `kl_divergence`.

    Examples
    --------
    >>> print(f"{ig.alpha_divergence([1, 0], [0, 1], alpha=0):.6f}")
    4.000000
    """
    if type(alpha) is not float:
        alpha = real_parameter(alpha, "alpha")
    return _made(AlphaDivergence, alpha, convention)._evaluate(p, q, axis, keepdims, normalize)


def beta_divergence(
    p: ArrayLike,
    q: ArrayLike,
    beta: float,
    convention: Convention = "amari",
    *,
    axis: Axis = None,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Beta-divergence. On Amari's scale, the default, beta = 0 is KL(p‖q) and -1 is Itakura-Saito.

    With ``convention="nmf"``, `beta` is scikit-learn's ``b = beta + 1``, and 1 is KL(p‖q).
    The value is ``sum(p**b + (b - 1) * q**b - b * p * q**(b - 1)) / (b*(b - 1))``, continued
    through b = 0 and b = 1. The other arguments are those of `kl_divergence`.

    Examples
    --------
    >>> ig.beta_divergence([1, 5], [4, 1], beta=1)  # half the squared distance
    np.float64(12.5)
    """
    if type(beta) is not float:
        beta = real_parameter(beta, "beta")
    return _made(BetaDivergence, beta, convention)._evaluate(p, q, axis, keepdims, normalize)


def itakura_saito_divergence(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Itakura-Saito divergence, ``sum(p/q - log(p/q) - 1)``.

    A zero against a positive entry is infinite, and two zeros add nothing. The arguments are
    those of `kl_divergence`.

    Examples
    --------
    >>> print(f"{ig.itakura_saito_divergence(1e-9, 2e-9):.12f}")
    0.193147180560
    """
    return _itakura_saito._evaluate(p, q, axis, keepdims, normalize)


def jensen_shannon_divergence(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Jensen-Shannon divergence, ``(KL(p‖m) + KL(q‖m))/2`` with ``m = (p + q)/2``.

    It is always finite. SciPy's ``jensenshannon`` is its square root. The arguments are those
    of `kl_divergence`.

    Examples
    --------
    >>> ig.jensen_shannon_divergence([1, 0], [0, 1]) / np.log(2)
    np.float64(1.0)
    """
    return _jensen_shannon._evaluate(p, q, axis, keepdims, normalize)


def jeffreys_divergence(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Jeffreys divergence, ``sum((p - q) * log(p/q))``: the sum of both KLs, not their mean.

    The arguments are those of `kl_divergence`.

    Examples
    --------
    >>> ig.jeffreys_divergence([2, 1], [1, 2]) / np.log(2)
    np.float64(2.0)
    """
    return _jeffreys._evaluate(p, q, axis, keepdims, normalize)


def chi_squared_divergence(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Pearson's chi-squared divergence, ``sum((p - q)**2 / q)``: p is observed and q expected.

    The arguments are those of `kl_divergence`.

    Examples
    --------
    >>> ig.chi_squared_divergence([12, 4], [8, 8])
    np.float64(4.0)
    """
    return _chi_squared._evaluate(p, q, axis, keepdims, normalize)


def squared_hellinger(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Squared Hellinger distance, ``sum((sqrt(p) - sqrt(q))**2)``. Some texts halve it.

    The arguments are those of `kl_divergence`.

    Examples
    --------
    >>> ig.squared_hellinger([1, 0], [[1, 0], [0, 1]], axis=1)
    array([0., 2.])
    """
    return _squared_hellinger._evaluate(p, q, axis, keepdims, normalize)


def total_variation(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Total variation distance, ``sum(abs(p - q))/2``.

    The arguments are those of `kl_divergence`.

    Examples
    --------
    >>> ig.total_variation([0.5, 0.5], [0.25, 0.75])
    np.float64(0.25)
    """
    return _total_variation._evaluate(p, q, axis, keepdims, normalize)


def renyi_divergence(
    p: ArrayLike,
    q: ArrayLike,
    order: float,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Rényi divergence, ``log(sum(p**order * q**(1 - order))) / (order - 1)``.

    `order` runs from 0 to ``inf``, and 1 gives KL(p‖q). p and q must sum to 1 over the axes,
    unless `normalize` is set. The other arguments are those of `kl_divergence`.

    Examples
    --------
    >>> ig.renyi_divergence([0.5, 0.5], [0.125, 0.875], np.inf) / np.log(2)
    np.float64(2.0)
    """
    if type(order) is not float:
        order = real_parameter(order, "order")
    return _made(RenyiDivergence, order)._evaluate(p, q, axis, keepdims, normalize)


def bhattacharyya_divergence(
    p: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """Bhattacharyya divergence, ``-log(sum(sqrt(p * q)))``.

    p and q must sum to 1 over the axes, unless `normalize` is set. The arguments are those of
    `kl_divergence`.

    Examples
    --------
    >>> print(f"{ig.bhattacharyya_divergence([3, 1], [1, 3], normalize=True):.6f}")
    0.143841
    """
    return _bhattacharyya._evaluate(p, q, axis, keepdims, normalize)


def f_divergence(
    p: ArrayLike,
    q: ArrayLike,
    f: Callable[[Array], Array],
    ratio: Literal["p/q", "q/p"] = "p/q",
    *,
    at_zero: float | None = None,
    at_infinity: float | None = None,
    axis: Axis = None,
    keepdims: bool = False,
    normalize: bool = False,
) -> Result:
    """f-divergence, ``sum(q * f(p/q))``; with ``ratio="q/p"``, Amari's ``sum(p * f(q/p))``.

    f is never rescaled. Its linear part, ``f'(1) * (u - 1)``, is removed: that changes nothing
    on probabilities, and keeps the result non-negative on other arrays. Close pairs are only
    as accurate as f is near 1.

    Parameters
    ----------
    f : callable
        Convex, with f(1) = 0, and applied to whole arrays of ratios.
    at_zero : float, optional
        The limit of f(u) as u falls to 0. Needed if a ratio is 0 and f(0) is NaN.
    at_infinity : float, optional
        The limit of f(u)/u as u grows. Needed if a ratio is infinite.

    The other arguments are those of `kl_divergence`.

    Examples
    --------
    >>> kl = ig.f_divergence([0, 1], [0.5, 0.5], lambda u: u * np.log(u), at_zero=0)
    >>> print(f"{kl:.9f}")
    0.693147181
    """
    divergence = FDivergence(f, ratio, at_zero=at_zero, at_infinity=at_infinity)
    return divergence._evaluate(p, q, axis, keepdims, normalize)
