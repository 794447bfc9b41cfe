"""Whether arrays lie within `Limits`."""

import numpy as np

from infogeo._checks import Array, Limits, OutsideDomain, Screened
from infogeo._variants import core


def are_within(x: Array, limits: Limits) -> bool:
    """In one pass, without a temporary."""
    if 0 < x.size < 2000 and not (limits.whole or limits.power):  # the core is slower to start
        return bool(limits.low <= x.item(x.argmin()) and x.item(x.argmax()) <= limits.high)
    screen = core.batches.screen
    try:
        (screen.summed if limits.power else screen)(Screened(x, limits))
    except OutsideDomain:
        return False
    return True


def rows_within(x: Array, limits: Limits) -> Array:
    """Whether all the entries of each row lie in a range."""
    if are_within(x, limits):
        return np.ones(x.shape[:-1], bool)
    return np.asarray(((x >= limits.low) & (x <= limits.high)).all(axis=-1))
