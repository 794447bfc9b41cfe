"""Divergences between all pairs of rows, and the nearest rows."""

from typing import Any

from infogeo._checks import Argument, Array
from infogeo.divergences.alpha_beta import (
    ChiSquaredDivergence,
    ItakuraSaitoDivergence,
    KLDivergence,
    SquaredHellinger,
)
from infogeo.divergences.base import Divergence
from infogeo.divergences.renyi import BhattacharyyaDivergence
from infogeo.divergences.symmetric import (
    JeffreysDivergence,
    JensenShannonDivergence,
    TotalVariation,
)

NAMED: dict[str, Divergence] = {
    "kl": KLDivergence(),
    "itakura_saito": ItakuraSaitoDivergence(),
    "jensen_shannon": JensenShannonDivergence(),
    "jeffreys": JeffreysDivergence(),
    "bhattacharyya": BhattacharyyaDivergence(),
    "chi_squared": ChiSquaredDivergence(),
    "squared_hellinger": SquaredHellinger(),
    "total_variation": TotalVariation(),
}


def as_divergence(divergence: str | Divergence) -> Divergence:
    """The object that a name stands for."""
    if isinstance(divergence, Divergence):
        return divergence
    if isinstance(divergence, str) and divergence in NAMED:
        return NAMED[divergence]
    raise (ValueError if isinstance(divergence, str) else TypeError)(
        f"divergence is {divergence!r}, but must be one of {', '.join(map(repr, NAMED))}, "
        "or an object such as ig.AlphaDivergence(0.5)."
    )


def pairwise(
    X: Any,
    Y: Any = None,
    divergence: str | Divergence = "kl",
    *,
    argument: Argument = "second",
    normalize: bool = False,
) -> Array:
    """The matrix whose entry [i, j] is D(X[i], Y[j]).

    Every entry is within a relative 1e-10 (float32: 1e-4), those of nearly equal rows included.

    Parameters
    ----------
    X, Y : array_like or SciPy sparse
        Shapes (n, d) and (m, d); finite and non-negative. Y defaults to X.
    divergence : str or Divergence
        A function's name without ``_divergence``, such as ``"jensen_shannon"``, or an object,
        such as ``ig.AlphaDivergence(0.5)``.
    argument : {"second", "first"}
        The argument of D that the rows of Y take. With ``"first"``, [i, j] is D(Y[j], X[i]).
    normalize : bool
        First divide each row by its sum.

    Examples
    --------
    >>> ig.pairwise([[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0, 1]])
    array([[0.69314718,        inf],
           [0.        ,        inf]])
    """
    return as_divergence(divergence).pairwise(X, Y, argument=argument, normalize=normalize)


def nearest(
    X: Any,
    Y: Any,
    k: int = 1,
    divergence: str | Divergence = "kl",
    *,
    argument: Argument = "second",
    normalize: bool = False,
) -> tuple[Array, Array]:
    """For each row of X, the k rows of Y with the least D(X[i], Y[j]).

    The matrix of `pairwise`, whose arguments these are, is never held whole.

    Returns
    -------
    values, indices : ndarray
        Each of shape (n, k), nearest first; equal values come in the order of their indices.
        A neighbour at infinite divergence has the index -1.

    Examples
    --------
    >>> values, indices = ig.nearest([[0.5, 0.5]], [[1, 0], [0.9, 0.1], [0.4, 0.6]], k=3)
    >>> indices
    array([[ 2,  1, -1]])
    """
    return as_divergence(divergence).nearest(X, Y, k, argument=argument, normalize=normalize)
