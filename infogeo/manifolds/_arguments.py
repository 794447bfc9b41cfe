"""Checking a manifold's arguments on the way in, and its results on the way out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import has_nan
from infogeo._checks import (
    Array,
    OutsideDomain,
    Result,
    as_real,
    batch_shape,
    broadcast_batches,
    entry,
    first_true,
    gives_single,
    refuse_unless,
)
from infogeo._labels import PLAIN, match_labels
from infogeo.manifolds.potential import Potential


def confirm(potential: Potential, *points: Array) -> None:
    """For work that never asks the potential, and so would not trip over a point outside."""
    if not all(potential.surely_contains(x).all() for x in points):
        raise OutsideDomain


def compute(function: Callable[..., Array], **arguments: tuple[ArrayLike, Any]) -> Result:
    """Apply a function of float64 arrays to checked arguments, and return their precision.

    Each argument comes with what it is: a point of a `Potential`, or else finite numbers with a
    tuple of last axes.
    """
    if not PLAIN.issuperset([type(value) for value, _ in arguments.values()]):
        kinds = [kind for _, kind in arguments.values()]
        letters = ["..." + ("o" if isinstance(k, Potential) else "no"[2 - len(k) :]) for k in kinds]
        match_labels(",".join(letters), **{name: pair[0] for name, pair in arguments.items()})
    given = {name: (value, as_real(value, name)) for name, (value, _) in arguments.items()}
    arrays = {name: np.asarray(array, np.float64) for name, (_, array) in given.items()}
    batches = {}
    with np.errstate(all="ignore"):
        for name, (_, kind) in arguments.items():
            x = arrays[name]
            last = (kind.dim,) if isinstance(kind, Potential) else kind
            batches[name] = batch_shape(x, name, last)
            if isinstance(kind, Potential):
                precision = given[name][1].dtype
                if precision.char in "fe":
                    x = arrays[name] = kind.onto_edge(x, float(np.finfo(precision).eps))
                refuse_unless(kind.contains(x), x, name, kind.requirement)
            else:
                refuse_unless(np.isfinite(x), x, name, "be finite")
        broadcast_batches(batches)

        try:
            result = np.asarray(function(*arrays.values()))
        except OutsideDomain:
            for name, (_, kind) in arguments.items():
                if isinstance(kind, Potential):
                    x = arrays[name]
                    refuse_unless(kind.surely_contains(x), x, name, kind.requirement)
            raise ValueError("A point on the way is too near the edge of the manifold.") from None
        if has_nan(result):
            raise ValueError(
                f"{entry('result', first_true(np.isnan(result)))} is undefined: its point is on "
                "the edge of the manifold, or beyond the range of float64."
            )
        shared = any(np.may_share_memory(result, x) for x in arrays.values())
        dtype = np.float32 if gives_single(*given.values()) else np.float64
        return result.astype(dtype, copy=shared)[()]
