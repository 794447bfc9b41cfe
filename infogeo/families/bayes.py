"""Conjugate priors, ∝ exp(total·θ - count F(θ)), and their posteriors and modes.

They are densities of θ, so their mode is the posterior mean of η. Where a change of variables
makes one a member of a family, such as a beta for a Bernoulli, it is given as that member.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, Result, as_real, broadcast_batches
from infogeo._labels import match_labels
from infogeo._variants import core
from infogeo.families.domains import POSITIVE
from infogeo.families.fields import frozen

if TYPE_CHECKING:
    from infogeo.families.family import Family


@dataclass(frozen=True, eq=False)
class ConjugatePrior:
    """The prior of an exponential family that is worth `count` observations from its `mode`.

    Examples
    --------
    >>> Gamma = ig.families.Gamma
    >>> prior = ig.families.ConjugatePrior(Gamma(shape=1, rate=0.5), count=1)
    >>> Gamma.fit([2, 2, 2], prior=prior)  # without the prior, the shape would be infinite
    Gamma(shape=3.62312479, rate=1.81156239)
    """

    mode: Any
    count: Any

    def __post_init__(self) -> None:
        if not hasattr(self.mode, "_moments") or isinstance(self.mode, type):
            raise TypeError(
                f"mode is {self.mode!r}, but must be a member of an exponential family."
            )
        match_labels("...,...", mode=self.mode, count=self.count)
        count = frozen(as_real(self.count, "count"))
        POSITIVE.check(count, "count")
        broadcast_batches({"mode": self.mode.batch_shape, "count": count.shape})
        object.__setattr__(self, "count", count[()])

    @property
    def total(self) -> Result:
        """The sum of the statistics of the observations that the prior is worth."""
        return self.count[..., None] * self.mode.expectation

    def log_ratio(self, member: Any) -> Result:
        """The log-density at a member's θ, less that at the mode."""
        return -self.count * self.mode.kl_divergence(member)


def as_shares(weights: Array) -> tuple[Array, Array]:
    """The sum along axis 0, and each weight's share of it."""
    # NumPy keeps rounding from piling up only along an axis that is contiguous.
    is_dense = weights.flags.f_contiguous
    total = weights.sum(axis=0) if is_dense else core.batches.difference.averaged(weights, 0, 1)
    return total, weights / np.where(total > 0, total, 1)


def pool(blank: Any, parts: list[tuple[Array, Any]]) -> tuple[Array, Any]:
    """One (weight, summary) from several."""
    if len(parts) == 1:
        return parts[0]
    total, shares = as_shares(np.stack(np.broadcast_arrays(*[weight for weight, _ in parts])))
    return np.asarray(total), blank._pool([moments for _, moments in parts], shares)


def sized_by(family: "Family[Any]", prior: Any) -> "Family[Any]":
    """The family, with any open size settled by a prior."""
    if isinstance(prior, ConjugatePrior):
        if not family._admits(prior.mode.family):
            raise TypeError(f"The prior is for {prior.mode.family}, not for {family}.")
        return prior.mode.family
    shape = getattr(prior, "event_shape", None)
    return (
        family.kind._with_size(family, shape[0]) if isinstance(shape, tuple) and shape else family
    )


def family_under(family: "Family[Any]", prior: Any) -> "Family[Any]":
    """The same, once the prior is known to be one for it."""
    family = sized_by(family, prior)
    if isinstance(prior, ConjugatePrior):
        return family
    flat = family._offering("statistic", "conjugate prior")._flat_prior()
    if flat is None or type(prior) is not type(flat) or prior.family != flat.family:
        choices = "a ConjugatePrior" + ("" if flat is None else f" or a member of {flat.family}")
        raise TypeError(f"prior is {prior!r}, but for {family} must be {choices}.")
    return family


def _proper(member: Any, single: bool | None, complaint: str) -> Any:
    if not member._validity().all():
        raise ValueError(complaint)
    return member._published(single)


def update(blank: Any, prior: Any, weight: Array, moments: Any) -> Any:
    complaint = "The posterior is beyond the range of float64."
    if not isinstance(prior, ConjugatePrior):
        broadcast_batches({"prior": prior.batch_shape, "data": weight.shape})
        return _proper(
            blank._posterior(prior._wide, moments.mean, weight), prior._single, complaint
        )
    shape = broadcast_batches(
        {
            "prior": np.broadcast_shapes(prior.mode.batch_shape, prior.count.shape),
            "data": weight.shape,
        }
    )
    mode = prior.mode._wide[(None,) * (len(shape) - len(prior.mode.batch_shape))]
    before = np.broadcast_to(prior.count, shape), mode._moments()
    count, pooled = pool(blank, [before, (weight, moments)])
    return ConjugatePrior(
        _proper(blank._from_moments(pooled), prior.mode._single, complaint), count
    )


@np.errstate(all="ignore")
def conjugate_prior(family: "Family[Any]", total: ArrayLike, count: ArrayLike) -> Any:
    match_labels("...o,...", total=total, count=count)
    weight = frozen(as_real(count, "count"))
    POSITIVE.check(weight, "count")
    sums = np.atleast_1d(as_real(total, "total"))
    broadcast_batches({"total": sums.shape[:-1], "count": weight.shape})
    centre = family._from_coordinates(
        sums / weight[..., None], "(total/count)", "_from_expectation"
    )
    flat = centre.family._offering("statistic", "conjugate prior")._flat_prior()
    if flat is None:
        return ConjugatePrior(centre, weight)
    prior = centre._posterior(flat, centre._moments().mean, weight)
    return _proper(
        prior, False, "With total/count on the edge of the family, the prior is improper."
    )


@np.errstate(all="ignore")
def mode(family: "Family[Any]", prior: Any) -> Any:
    if isinstance(prior, ConjugatePrior):
        return prior.mode
    complaint = f"As a density of θ, {prior!r} has no mode among the members of {family}."
    return _proper(family._blank._mode(prior._wide), prior._single, complaint)
