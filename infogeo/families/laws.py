"""The identities that hold in every family, as a check for one of your own."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, as_real, batch_shape, tolerance
from infogeo.families.distribution import Distribution
from infogeo.families.exponential import ExponentialFamily
from infogeo.families.flat import DuallyFlat
from infogeo.manifolds import laws

_DRAWS = 4000


def _laws(p: Any, x: Array) -> Iterator[tuple[str, list[Array]]]:
    """Each law, with terms that sum to zero and have the members along axis 0."""
    family, q = p.family, p[np.roll(np.arange(len(p)), 1)]
    M, theta, eta, other = family.manifold, p.natural, p.expectation, q.natural
    yield "expectation is the gradient of the potential", [eta, -M.to_expectation(theta)]
    yield "from_natural inverts natural", [family.from_natural(theta).expectation, -eta]
    yield (
        "from_expectation inverts expectation",
        [family.from_expectation(eta).natural, -other, other - theta],
    )
    yield "the Fisher information is the metric", [p.fisher_information(), -M.metric(theta)]
    if not isinstance(p, ExponentialFamily):
        yield "KL is Bregman's", [p.kl_divergence(q), -M.bregman_divergence(theta, other)]
        return
    yield "KL is Bregman's, reversed", [p.kl_divergence(q), -M.bregman_divergence(other, theta)]
    jensen = M.jensen_divergence(theta, other, 0.75)
    yield "Rényi's divergence is Jensen's gap", [0.75 * p.renyi_divergence(q, 0.25), -jensen]

    x = x[:, None]
    linear = np.moveaxis(theta * family.statistic(x), -1, 0)
    terms = [-p.logpdf(x), *linear, -M.potential(theta), family.log_carrier(x)]
    yield "the density is exponential", [term.T for term in np.broadcast_arrays(*terms)]


def _sampling_laws(p: Any, rng: np.random.Generator) -> Iterator[tuple[str, Array]]:
    """Each law, with draws whose mean along axis 0 is zero."""
    x = p.sample(_DRAWS, rng)
    yield "samples have a mean score of 0", p.score(x)
    q = p[np.roll(np.arange(len(p)), 1)]
    if not isinstance(p, ExponentialFamily):
        yield "KL is the mean log-ratio", p.logpdf(x) - q.logpdf(x) - p.kl_divergence(q)
    try:
        yield "the entropy is the mean of -logpdf", p.logpdf(x) + p.entropy()
    except NotImplementedError:
        return


@np.errstate(all="ignore")
def check_laws(members: Distribution, x: ArrayLike | None = None, rtol: float = 1e-6) -> None:
    """Raise AssertionError, naming the law and the member, if the family breaks a law.

    `members` is a batch of at least four distinct members away from the family's edges. The laws
    are those of its manifold, and those that tie the members to it. The density is tried on some
    observations `x`. Without them the family must be able to sample, and then that is tried too.

    Examples
    --------
    >>> ig.families.check_laws(ig.families.Gamma(shape=[1, 2, 3, 4], rate=[2, 1, 4, 3]))
    """
    if not isinstance(members, Distribution) or len(members.batch_shape) != 1:
        raise TypeError("members must be a batch, with one axis, from a family.")
    p, rng, rtol = members._wide, np.random.default_rng(0), tolerance(rtol, "rtol")
    data = None if x is None else as_real(x, "x")
    if data is not None and len(batch_shape(data, "x", p.event_shape)) != 1:
        raise ValueError(f"x has shape {data.shape}, but must have observations along axis 0 only.")
    if isinstance(p, DuallyFlat):
        laws.check_laws(p.family.manifold, p.natural, rtol)
        laws.require(_laws(p, p.sample(rng=rng) if data is None else data), "members", rtol)
    for law, draws in _sampling_laws(p, rng) if x is None or not isinstance(p, DuallyFlat) else ():
        deviations = np.abs(draws.mean(axis=0)) / (draws.std(axis=0) / np.sqrt(_DRAWS) + rtol)
        if (deviations > 6).any():
            raise AssertionError(f"The law fails by {deviations.max():.1f} standard errors: {law}.")
