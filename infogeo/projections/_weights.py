"""The weights of points that lie along the last batch axis."""

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import dot
from infogeo._checks import Array, as_real, batch_shape, broadcast_batches, refuse_unless
from infogeo.families.domains import NON_NEGATIVE


def read_shares(weights: ArrayLike | None, shape: tuple[int, ...], name: str) -> Array:
    """For points with this batch shape and name: weights that sum to 1."""
    if not shape or not shape[-1]:
        raise ValueError(f"{name} must have at least one point along its last batch axis.")
    given = np.asarray(
        np.ones(shape[-1]) if weights is None else as_real(weights, "weights"), float
    )
    batch = broadcast_batches(
        {name: shape[:-1], "weights": batch_shape(given, "weights", shape[-1:])}
    )
    NON_NEGATIVE.check(given, "weights")
    refuse_unless(given.any(axis=-1), given, "weights", "have a positive sum")
    given = given / given.max(axis=-1, keepdims=True)
    return np.broadcast_to(given / given.sum(axis=-1, keepdims=True), batch + shape[-1:])


def weighted_mean(x: Array, shares: Array) -> Array:
    """Of rows. An infinite entry does not count where it has no weight."""
    return dot(shares[..., None, :], x.mT)
