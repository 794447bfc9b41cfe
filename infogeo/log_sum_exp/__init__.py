"""Log-sum-exp, softmax, and the maps between the two coordinate systems of the simplex.

These follow IEEE rules rather than refuse input: ``-inf`` adds nothing, ``inf`` outweighs
everything finite, and NaN spreads to its own slice.
"""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import (
    Array,
    Axis,
    OutsideDomain,
    Result,
    as_real,
    check_non_negative,
    entry,
    first_true,
    gives_single,
)
from infogeo._foreign import is_lazy
from infogeo._labels import match_labels
from infogeo._variants import core


def _core_for(x: Array) -> Any:
    return core.single if x.dtype.char in "fe" else core.double


def _for_dask() -> Any:
    return import_module("infogeo.log_sum_exp._lazy")


def reduce_logs(
    x: Array, weights: Array | None, axis: Axis, keepdims: bool, single: bool, plus: bool
) -> Result:
    if weights is None:
        return _core_for(x).logsumexp(x, None, axis, keepdims, single, plus)
    try:  # always in float64, because x + log(weights) may cancel
        return core.double.logsumexp(x, weights, axis, keepdims, single, plus)
    except OutsideDomain:
        check_non_negative(weights=weights)
        raise


def _logsumexp(
    x: ArrayLike, axis: Axis, weights: ArrayLike | None, keepdims: bool, plus: bool
) -> Result:
    if type(x) is np.ndarray and weights is None:
        return reduce_logs(as_real(x, "x"), None, axis, keepdims, x.dtype.char in "fe", plus)
    match_labels("...,...", x=x, weights=weights)
    if is_lazy(x) or is_lazy(weights):
        return _for_dask().log_total(x, axis, weights, keepdims, plus)
    values = as_real(x, "x")
    if weights is None:
        return _logsumexp(values, axis, None, keepdims, plus)
    factors = as_real(weights, "weights")
    single = gives_single((x, values), (weights, factors))
    return reduce_logs(values, factors, axis, keepdims, single, plus)


def logsumexp(
    x: ArrayLike, axis: Axis = None, *, weights: ArrayLike | None = None, keepdims: bool = False
) -> Result:
    """``log(sum(weights * exp(x)))``, without overflow and exact when one entry dominates.

    Parameters
    ----------
    x : array_like
        Any real values. An empty slice gives ``-inf``.
    axis : int or tuple of int, optional
        Axes to sum over. The default sums over all of them.
    weights : array_like, optional
        Finite and non-negative, and broadcast against `x`. An entry of weight zero is left
        out, whatever its value.
    keepdims : bool
        Keep the summed axes, with length one.

    Examples
    --------
    >>> print(f"{ig.logsumexp([0, -50]):.12e}")
    1.928749847964e-22
    >>> ig.logsumexp([-900, 3], weights=[1, 0])
    np.float64(-900.0)
    """
    return _logsumexp(x, axis, weights, keepdims, False)


def logsumexp_plus(
    x: ArrayLike, axis: Axis = None, *, weights: ArrayLike | None = None, keepdims: bool = False
) -> Result:
    """LogSumExp+, ``log(1 + sum(weights * exp(x)))``: the potential of the simplex.

    The arguments are those of `logsumexp`. An empty slice gives 0.

    Examples
    --------
    >>> ig.logsumexp_plus([[0, 0, 0], [-np.inf, -np.inf, 0]], axis=1) / np.log(2)
    array([2., 1.])
    """
    return _logsumexp(x, axis, weights, keepdims, True)


def softmax(x: ArrayLike, axis: Axis = None) -> Result:
    """``exp(x) / sum(exp(x))`` over the given axes, by default all of them.

    Entries of ``inf`` share all the mass equally. A slice that is all ``-inf`` gives NaN.

    Examples
    --------
    >>> ig.softmax([[1000, 1000], [2, np.inf]], axis=1)
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    if is_lazy(x):
        return _for_dask().shares(softmax, x, axis, False)
    values = as_real(x, "x")
    return _core_for(values).softmax(values, axis, False, False)


def log_softmax(x: ArrayLike, axis: Axis = None) -> Result:
    """The logarithm of `softmax`, which keeps the digits of the largest entry.

    Examples
    --------
    >>> ig.log_softmax([0, -50])
    array([-1.92874985e-22, -5.00000000e+01])
    """
    if is_lazy(x):
        return _for_dask().shares(log_softmax, x, axis, True)
    values = as_real(x, "x")
    return _core_for(values).softmax(values, axis, False, True)


def _coordinates(value: ArrayLike, name: str) -> Array:
    array = as_real(value, name)
    if array.ndim == 0:
        raise ValueError(f"{name} is a scalar, but its last axis must hold the coordinates.")
    return array


def softmax_plus(theta: ArrayLike) -> Result:
    """Natural to expectation coordinates, ``exp(theta) / (1 + sum(exp(theta)))``.

    This is the gradient of `logsumexp_plus` along the last axis: the probabilities of all
    outcomes but the reference, whose natural parameter is 0.

    Examples
    --------
    >>> ig.softmax_plus(np.log([2, 5]))
    array([0.25 , 0.625])
    """
    if is_lazy(theta):
        return _for_dask().on_slices(softmax_plus, theta, "theta", -1)
    values = _coordinates(theta, "theta")
    return _core_for(values).softmax(values, -1, True, False)


def logit_plus(eta: ArrayLike) -> Result:
    """Expectation to natural coordinates, ``log(eta / (1 - sum(eta)))`` along the last axis.

    It inverts `softmax_plus`. Entries are non-negative and sum to at most 1, give or take
    rounding. A zero gives ``-inf``; if nothing is left for the reference, the others give ``inf``.

    Examples
    --------
    >>> np.exp(ig.logit_plus([0.25, 0.625, 0]))
    array([2., 5., 0.])
    """
    if is_lazy(eta):
        return _for_dask().on_slices(logit_plus, eta, "eta", -1)
    values = _coordinates(eta, "eta")
    try:
        return _core_for(values).logit_plus(values)
    except OutsideDomain:
        check_non_negative(eta=values)
        with np.errstate(over="ignore"):
            totals = values.sum(axis=-1, dtype=np.float64)
        index = first_true(totals == totals.max())
        raise ValueError(
            f"{entry('eta', index)} sums to {totals[index]}, but the probabilities of the "
            "outcomes other than the reference sum to at most 1."
        ) from None
