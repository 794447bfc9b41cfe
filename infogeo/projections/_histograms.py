"""Centroids of probability vectors, in which each entry depends on the others by one multiplier."""

from typing import Any, Unpack

import numpy as np
from scipy.special import expit, wrightomega

from infogeo._arithmetic import dot
from infogeo._checks import Array, first_true
from infogeo._iteration import Options, Step, iterate
from infogeo.divergences.functions import jeffreys_divergence, jensen_shannon_divergence
from infogeo.log_sum_exp import log_softmax, logsumexp
from infogeo.projections._weights import weighted_mean

Found = tuple[Array, Array, dict[str, Any]]  # the centroid, its mean divergence, and a report

_TOLERANCE = 1e-13


def jeffreys(p: Array, shares: Array, **options: Unpack[Options]) -> Found:
    """c = arithmetic/W(e arithmetic/geometric exp(λ)), with λ such that it sums to 1."""
    arithmetic, log_geometric = weighted_mean(p, shares), weighted_mean(np.log(p), shares)
    torn = (arithmetic > 0) & (log_geometric == -np.inf)
    if torn.any():
        raise ValueError(
            f"Outcome {first_true(torn)[-1]} is impossible for some points but not for others, so "
            "every Jeffreys divergence is infinite."
        )
    gaps = np.where(arithmetic > 0, np.log(arithmetic) - log_geometric, 0)

    def masses(shift: Array) -> tuple[Array, Array]:
        omega = wrightomega(1 + gaps + shift)
        return arithmetic / omega, omega

    def least(centre: Array) -> Array:
        return dot(shares, jeffreys_divergence(p, centre[..., None, :], axis=-1))

    def step(shift: Array) -> Step[Array]:
        centre, omega = masses(shift)
        total = centre.sum(axis=-1, keepdims=True)
        # The sum is convex and falls with λ, so from below Newton's method cannot overshoot.
        moved = shift + (total - 1) / np.sum(centre / (1 + omega), axis=-1, keepdims=True)
        return Step(moved, least(centre / total).sum(), np.abs(total - 1).max(initial=0))

    start = -np.vecdot(arithmetic, gaps)[..., None]
    run = iterate(step, start, name="centroid", tol=_TOLERANCE, **options)
    centre = masses(run.after)[0]
    centre /= centre.sum(axis=-1, keepdims=True)
    return centre, least(centre), run.report


def jensen_shannon(p: Array, shares: Array, **options: Unpack[Options]) -> Found:
    """Newton's method in log c, on mean(log(1 + p/c)) = λ for every entry that any point has."""
    log_p, start = np.log(p), np.log(weighted_mean(p, shares))
    present = start > -np.inf

    def least(logs: Array) -> Array:
        return dot(shares, jensen_shannon_divergence(p, np.exp(logs)[..., None, :], axis=-1))

    def step(logs: Array) -> Step[Array]:
        gaps = log_p - np.where(present, logs, 0)[..., None, :]
        height, slope = (
            weighted_mean(np.logaddexp(0, gaps), shares),
            weighted_mean(expit(gaps), shares),
        )
        pull = np.where(present, np.exp(logs) / slope, 0)
        level = np.vecdot(pull, height)[..., None] / pull.sum(axis=-1, keepdims=True)
        move = np.where(present, np.maximum((height - level) / slope, -1e300), 0)
        moved = log_softmax(logs + np.minimum(move, np.maximum(-logs / 2, 1)), -1)
        miss = np.where(present & (logs > -750), np.abs(height - level), 0)
        return Step(moved, least(logs).sum(), miss.max(initial=0))

    run = iterate(
        step,
        start - logsumexp(start, -1, keepdims=True),
        name="centroid",
        tol=_TOLERANCE,
        **options,
    )
    return np.exp(run.after), least(run.after), run.report
