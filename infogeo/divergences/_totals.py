"""The totals of slices: to normalise by, or to check that they are probabilities."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from infogeo._checks import (
    Array,
    Axis,
    OutsideDomain,
    Result,
    broadcast_batches,
    check_non_negative,
    entry,
    first_true,
    summed_axes,
)
from infogeo._variants import core
from infogeo.divergences._kernel import TOTAL

_SLAB = 1 << 15  # slices at a time, where each needs some temporary numbers


def totals(x: Array, name: str, axis: Axis, *, single: bool = False) -> Result:
    """Checked float64 sums that broadcast against `x`. `single` allows float32's error."""
    module = core.single if single else core.double
    try:
        return module.sum_terms(TOTAL.formulas[module], (x, x), axis, axis is not None, False)
    except OutsideDomain:
        check_non_negative(**{name: x})
        raise


def stretched(p: Array, q: Array, axis: Axis) -> tuple[Array, Array]:
    """Broadcast along the summed axes only, so that each argument has its own totals."""
    if p.shape == q.shape:
        return p, q
    if type(axis) is int and -p.ndim <= axis < p.ndim == q.ndim and p.shape[axis] == q.shape[axis]:
        return p, q
    shape = broadcast_batches({"p": p.shape, "q": q.shape})
    axes = summed_axes(axis, len(shape))

    def stretch(x: Array) -> Array:
        own = (1,) * (len(shape) - x.ndim) + x.shape
        return np.broadcast_to(x, [shape[a] if a in axes else n for a, n in enumerate(own)])

    return stretch(p), stretch(q)


def _refuse_unless(valid: Any, sums: Any, name: str, axis: Axis, advice: str) -> None:
    if valid if axis is None else valid.all():
        return
    index = first_true(~valid)
    axes = summed_axes(axis, len(index))
    place = entry(name, tuple(":" if a in axes else i for a, i in enumerate(index)))
    raise ValueError(f"{place} sums to {sums[index]}, {advice}")


def check_divisors(sums: Result, name: str, axis: Axis) -> None:
    _refuse_unless((sums > 0) & (sums < math.inf), sums, name, axis, "so it cannot be normalised.")


def check_probabilities(sums: Result, name: str, axis: Axis, dtype: np.dtype[Any]) -> None:
    # Half the digits of the type: rounding passes, however the entries were normalised.
    tolerance = {"e": 3e-2, "f": 3e-4}.get(dtype.char, 1.5e-8)
    advice = "but this divergence needs probabilities. Pass normalize=True to rescale it."
    _refuse_unless(abs(sums - 1) <= tolerance, sums, name, axis, advice)


def require_probabilities(p: Array, q: Array, axis: Axis) -> None:
    for name, x in zip("pq", stretched(p, q, axis), strict=True):
        check_probabilities(totals(x, name, axis, single=x.dtype.char == "f"), name, axis, x.dtype)


def divisors(p: Array, q: Array, axis: Axis) -> tuple[Array, Array]:
    """What to divide p and q by, to normalise them along the axes."""
    if isinstance(axis, tuple) and not axis and (p.ndim or q.ndim):
        raise ValueError("With axis=(), normalize would make every entry 1. Normalise them first.")
    result = []
    for name, x in zip("pq", stretched(p, q, axis), strict=True):
        sums = totals(x, name, axis)
        check_divisors(sums, name, axis)
        result.append(np.asarray(sums))
    return result[0], result[1]


def in_slabs(
    reduce: Callable[[Array, Array, bool], Result], p: Array, q: Array, axis: Axis, keepdims: bool
) -> Result:
    """``reduce(p, q, keepdims)``, applied to so few slices at a time that temporaries are small."""
    if axis is None or p.size * q.size <= _SLAB:
        return reduce(p, q, keepdims)
    shape = broadcast_batches({"p": p.shape, "q": q.shape})
    axes = summed_axes(axis, len(shape))
    kept = [1 if a in axes else n for a, n in enumerate(shape)]
    slices = math.prod(kept)
    if slices <= _SLAB:
        return reduce(p, q, keepdims)

    # Cut the longest axis until a slab is small enough.
    slab = kept.copy()
    while math.prod(slab) > _SLAB:
        longest = int(np.argmax(slab))
        slab[longest] = (slab[longest] + 1) // 2
    whole_p, whole_q = np.broadcast_arrays(p, q)
    result = None
    for corner in np.ndindex(*[-(-n // step) for n, step in zip(kept, slab, strict=True)]):
        part = tuple(
            slice(None) if a in axes else slice(i * step, (i + 1) * step)
            for a, (i, step) in enumerate(zip(corner, slab, strict=True))
        )
        try:
            values = reduce(whole_p[part], whole_q[part], True)
        except ValueError:
            return reduce(p, q, keepdims)  # fails again, with indices into the whole arguments
        if result is None:
            result = np.empty(kept, values.dtype)
        result[part] = values
    assert result is not None
    return result if keepdims else result.squeeze(axes)
