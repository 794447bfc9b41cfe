"""Means over counts, from a few hundred values however widely the counts are spread."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from infogeo._arithmetic import dot
from infogeo._checks import Array
from infogeo.families._batch import by_rows

Function = Callable[..., Any]

_NODES = 256
_HEAD = 64


def bell(low: Array, high: Array) -> tuple[Array, Array]:
    """Nodes and weights for a smooth bell between two counts.

    Its sum over every k-th count, times k, is as good as the whole sum, as the trapezoid rule is.
    """
    stride = 2 ** np.maximum(np.ceil(np.log2((high - low) / (_NODES - 2))), 0)
    count = np.fmin(np.max((high - low) / stride, initial=0) + 2, _NODES)
    nodes = stride * (np.floor(low / stride) + np.arange(int(count)))
    return np.minimum(nodes, high), np.where(nodes <= high, stride, 0)


def skewed(high: Array) -> tuple[Array, Array]:
    """Nodes and weights for mass that starts at 0 and has a long tail, up to `high`.

    A smooth window hands over from the sum of the first counts to an integral in log(x).
    """
    span = np.log(np.maximum(high, _HEAD) / 8)
    steps = int(span.max(initial=0) / 0.04) + 2
    tail = 8 * np.exp(span * np.linspace(0, 1, steps))
    head = np.broadcast_to(np.arange(_HEAD), (len(tail), _HEAD))
    tail_weights = ndtr((tail - _HEAD / 2) / 2.8) * tail * span / (steps - 1)
    return np.hstack([head, tail]), np.hstack([ndtr((_HEAD / 2 - head) / 2.8), tail_weights])


def reach(mean: Array, variance: Array, tail: Array | float = 1) -> tuple[Array, Array]:
    """Counts outside which the mass is negligible. `tail` is the scale on which it decays."""
    width = 10 * np.sqrt(variance)
    return np.maximum(np.floor(mean - width - 30), 0), np.ceil(mean + width + 45 * tail)


def mean_surprise(rule: Function, logpdf: Function, other: Function, *parameters: Any) -> Array:
    """The mean of -other(x) under logpdf. Each function also gets the parameters, as columns."""

    def work(*columns: Array) -> Array:
        nodes, weights = rule(*columns)
        logs = logpdf(nodes, *columns)
        surprise = logs if other is logpdf else other(nodes, *columns)
        return 0 - dot(weights * np.exp(logs), surprise)

    return by_rows(work, 4 * _NODES, *[np.asarray(x)[..., None] for x in parameters])
