"""KL between Dirichlets: that between independent gammas, less that between their totals."""

import numpy as np
from scipy.special import polygamma

from infogeo._checks import Array
from infogeo._variants import core
from infogeo.families.domains import total

_ROOTS, _HEIGHTS = np.polynomial.legendre.leggauss(4)
_NODES, _WEIGHTS = (1 + _ROOTS) / 2, _HEIGHTS / 2  # from 0 to 1


def others(x: Array) -> Array:
    """For each entry, the sum of the others in its row, however small that is beside it."""
    whole = total(x)[..., None]
    most = x > 0.75 * whole
    return np.where(most, total(np.where(most, 0, x))[..., None], whole - x)


def dirichlet_kl(first: Array, second: Array) -> Array:
    a, b, gap = total(first), total(second), core.batches.difference.summed(second, first)
    operands = first, a[..., None], second, b[..., None], gap[..., None]
    shared = core.batches.rest_divergence(b, a, gap)
    result = core.batches.dirichlet_kl_term.summed(*operands)
    result -= shared
    shared *= 1e-3
    cancelled = result < shared
    if cancelled.any():
        rows = [np.broadcast_to(x, result.shape + x.shape[-1:])[cancelled] for x in operands]
        result[cancelled] = _dominated_kl(*rows)
    return result


def _dominated_kl(first: Array, a: Array, second: Array, b: Array, gap: Array) -> Array:
    """Where one entry has nearly all of both totals, so that its term and theirs cancel."""
    minor = first < a / 2
    terms = np.where(minor, core.batches.dirichlet_kl_term(first, a, second, b, gap), 0)
    # The largest entry's own deviance is from a gap that is minus the sum of the others'.
    close = 2 * np.abs(gap) < b
    gaps = np.where(close, second - first - first * (gap / a), second - first * (b / a))
    largest = second.max(axis=-1)
    deviance = largest * core.batches.exp_rest(np.log1p(total(minor * gaps) / largest))
    majors = [total(~minor * x)[:, None] for x in (first, second)]
    minors = [total(minor * x)[:, None] for x in (first, second - first)]
    return total(terms) + deviance - _added_by_minority(*majors, *minors)


def _added_by_minority(a: Array, b: Array, minor: Array, minor_gap: Array) -> Array:
    """What `rest_divergence` gains as the minor entries grow from nothing, by its derivative."""
    x, y = a + minor * _NODES, b + (minor + minor_gap) * _NODES
    gap = (b - a) + minor_gap * _NODES
    both = core.batches.rest_divergence(y, x, gap) + core.batches.rest_divergence(x, y, -gap)
    rise = np.where(gap == 0, 0, both / gap)  # of rest'
    # That less its first-order part, which for a short gap is Taylor's remainder
    between = x[..., None] + gap[..., None] * _NODES
    remainder = gap * gap * (_third_derivative(between) @ (_WEIGHTS * (1 - _NODES)))
    direct = rise - gap * core.batches.trigamma_excess(x) / x
    return (minor_gap * rise + minor * np.where(np.abs(gap) < x / 50, remainder, direct)) @ _WEIGHTS


def _third_derivative(x: Array) -> Array:
    """Of log Gamma(x) - x log(x)."""
    series = np.polyval([-1 / 6, 0, 1 / 6, 0, -1 / 2, -1, 0, 0, 0], 1 / x)
    return np.where(x < 100, polygamma(2, x) + 1 / (x * x), series)
