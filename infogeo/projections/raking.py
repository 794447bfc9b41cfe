"""Raking, or iterative proportional fitting, of a table to some of its margins."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Unpack

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from infogeo._checks import Array, Result, as_real, entry, first_true
from infogeo._iteration import Options, Report
from infogeo._labels import match_labels
from infogeo.divergences.functions import kl_divergence
from infogeo.families.domains import NON_NEGATIVE
from infogeo.projections._scaling import Impossible, Scaling, default_tolerance


@dataclass(frozen=True, kw_only=True)
class RakeResult(Report):
    """The residual bounds the relative error of every entry of every margin."""

    table: Array
    #: KL(result‖the table given).
    divergence: Result


def _read_margin(key: Any, given: ArrayLike, shape: tuple[int, ...]) -> Array:
    """With all the table's axes."""
    name = f"margins[{key!r}]"
    try:
        axes = normalize_axis_tuple(key, len(shape))
    except TypeError, ValueError, OverflowError:
        raise ValueError(
            f"margins has the key {key!r}, but needs distinct axes from 0 to {len(shape) - 1}."
        ) from None
    margin = as_real(given, name)
    wanted = tuple(shape[axis] for axis in axes)
    if margin.shape != wanted:
        raise ValueError(
            f"{name} has shape {margin.shape}, but those axes have the lengths {wanted}."
        )
    NON_NEGATIVE.check(margin, name)
    kept = [length if axis in axes else 1 for axis, length in enumerate(shape)]
    return margin.transpose(np.argsort(axes).tolist()).reshape(kept)


def _match_labels(table: ArrayLike, margins: Mapping[Any, ArrayLike], ndim: int) -> None:
    axes = [range(ndim), *[normalize_axis_tuple(key, ndim) for key in margins]]
    letters = ",".join("".join(chr(ord("A") + axis) for axis in own) for own in axes)
    match_labels(letters, table=table, **{f"margins[{k!r}]": sums for k, sums in margins.items()})


def _cell(flags: Array) -> str:
    index = first_true(flags)
    return entry(
        "table", tuple(i if n > 1 else ":" for i, n in zip(index, flags.shape, strict=True))
    )


def _refuse_disagreement(margins: dict[Any, Array], tol: float) -> None:
    for (key, first), (other, second) in combinations(margins.items(), 2):
        lengths = zip(first.shape, second.shape, strict=True)
        apart = tuple(axis for axis, (m, n) in enumerate(lengths) if m != n)
        a, b = first.sum(apart, keepdims=True), second.sum(apart, keepdims=True)
        differ = np.abs(a - b) > max(tol / 4, 1e-14) * np.maximum(a, b)
        if differ.any():
            raise ValueError(
                f"The margins disagree: margins[{key!r}] makes {_cell(differ)} sum to "
                f"{a[first_true(differ)]}, but margins[{other!r}] to {b[first_true(differ)]}."
            )


@np.errstate(all="ignore")
def rake(
    table: ArrayLike,
    margins: Mapping[Any, ArrayLike],
    *,
    tol: float | None = None,
    **options: Unpack[Options],
) -> RakeResult:
    """The table nearest to a given one, in KL(result‖table), that has some margins.

    Zeros stay zeros. If the margins can be met only with more zeros, the result is that limit.

    Parameters
    ----------
    table : array_like
        Non-negative, with any number of axes.
    margins : dict
        For an axis or a tuple of axes, the sums over all the others, with its axes in that order.
    tol : float, optional
        On the residual. The default is 1e-10, or 1e-5 for float32 margins.

    Examples
    --------
    >>> ig.projections.rake([[1, 1], [0, 1]], {0: [3, 1], 1: [2, 2]}).table.round(8)
    array([[2., 1.],
           [0., 1.]])
    """
    given = as_real(table, "table")
    if not given.ndim or not given.size:
        raise ValueError(f"table has shape {given.shape}, but must have an axis and a cell.")
    NON_NEGATIVE.check(given, "table")
    if not isinstance(margins, Mapping) or not margins:
        raise TypeError("margins must be a dict from axes to sums, such as {(0,): row_sums}.")
    read = {key: _read_margin(key, margin, given.shape) for key, margin in margins.items()}
    _match_labels(table, margins, given.ndim)
    tol = default_tolerance(tol, read.values())
    read = {key: margin.astype(np.float64) for key, margin in read.items()}
    _refuse_disagreement(read, tol)
    read = dict(sorted(read.items(), key=lambda item: -item[1].size))
    totals = [margin.sum() for margin in read.values()]
    if not 0 < totals[0] < np.inf:
        raise ValueError(f"The margins sum to {totals[0]}, but must have a positive, finite total.")

    targets = [margin / total for margin, total in zip(read.values(), totals, strict=True)]
    base = np.ascontiguousarray(given, np.float64)
    scaling = Scaling(base.shape, targets, lambda: np.log(base), base)
    try:
        run = scaling.run(scaling.start(), "rake", tol, **options)
    except Impossible as error:
        raise ValueError(_explain(list(read), *error.args)) from None
    raked = scaling.table(run.after, totals[0])
    dtype = np.float32 if given.dtype.char in "fe" else np.float64
    divergence = dtype(kl_divergence(raked, given))
    return RakeResult(table=raked.astype(dtype, copy=False), divergence=divergence, **run.report)


def _explain(keys: list[Any], margin: int = 0, empty: Array | None = None) -> str:
    if empty is None:
        return (
            "No table meets all the margins together and is zero where this one is, although "
            "each pair of margins agrees."
        )
    return (
        f"margins[{keys[margin]!r}] needs {_cell(empty)} to be positive, but those cells are all "
        "zero, in the table or by a zero in another margin."
    )
