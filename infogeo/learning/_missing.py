"""Observations with entries missing, as NaN: what some members make of the rest.

Data have a batch axis of length 1 after the rows, against which the members' axis broadcasts.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from infogeo import _matrices
from infogeo._checks import Array
from infogeo._variants import core
from infogeo.families import (
    Categorical,
    Independent,
    IsotropicNormal,
    MultivariateNormal,
    Repeated,
    VonMises,
)
from infogeo.families.bayes import as_shares
from infogeo.families.normal import LOG_TWO_PI


class View(NamedTuple):
    logpdf: Array  # of what was observed
    #: From shares of the rows, the moments, with each member's own in place of what is missing.
    summarise: Callable[[Array], Any]
    #: From posteriors, which have as many axes as the logpdf, a guess at every entry.
    guess: Callable[[Array], Array]


def _absent(members: Any, x: Array) -> Array:
    axes = tuple(range(-len(members.event_shape), 0))
    absent = np.asarray(np.isnan(x).any(axis=axes))
    if (absent != np.isnan(x).all(axis=axes)).any():
        raise ValueError(f"An observation of {members.family} can only be missing as a whole.")
    return absent


@singledispatch
def filled(blank: Any, x: Array, rng: np.random.Generator) -> Array:
    """With values drawn from other rows where some are missing, for checks and first guesses."""
    whole = isinstance(blank, MultivariateNormal | IsotropicNormal)
    absent = np.isnan(x) if whole else _absent(blank, x)
    x = x.copy()
    for column in np.ndindex(absent.shape[1:]):
        own, gaps = x[:, *column], absent[:, *column]
        if gaps.all():
            raise ValueError("A column of X has no observed value.")
        own[gaps] = own[rng.choice(np.flatnonzero(~gaps), np.count_nonzero(gaps))]
    return x


@filled.register
def _(blank: Repeated, x: Array, rng: np.random.Generator) -> Array:
    return filled(blank._copies, x, rng)


@filled.register
def _(blank: Independent, x: Array, rng: np.random.Generator) -> Array:
    return blank._rows(
        [filled(*own, rng) for own in zip(blank._factors, blank._columns(x), strict=True)]
    )


def _mixed(values: Array, posteriors: Array) -> Array:
    return np.sum(posteriors[..., *[None] * (values.ndim - posteriors.ndim)] * values, axis=1)


def _typical(members: Any, posteriors: Array) -> Array:
    """The mean; but the likeliest outcome, and the mean direction."""
    if isinstance(members, Categorical):
        return _mixed(members[None].probabilities, posteriors).argmax(axis=-1)
    if isinstance(members, VonMises):
        return members._backward(_mixed(members[None].expectation, posteriors))
    if not members.event_shape:
        return _mixed(np.asarray(members[None].to_scipy().mean()), posteriors)
    return _mixed(members[None]._moments().mean, posteriors)


@singledispatch
def view(members: Any, x: Array) -> View:
    absent, x = _absent(members, x), np.nan_to_num(x)

    def summarise(shares: Array) -> Any:
        seen, own = as_shares(shares * ~absent)
        unseen = np.sum(shares * absent, axis=0)
        parts = [members._summarise(x, own), members._moments()]
        return members._pool(parts, as_shares(np.stack([seen, unseen]))[1])

    return View(np.where(absent, 0, members._logpdf(x)), summarise, lambda p: _typical(members, p))


@view.register
def _(members: Repeated, x: Array) -> View:
    copies = view(members._copies, x)
    return View(
        copies.logpdf.sum(axis=-1),
        lambda shares: copies.summarise(shares[..., None]),
        lambda posteriors: copies.guess(posteriors[..., None]),
    )


@view.register
def _(members: Independent, x: Array) -> View:
    factors = [view(*own) for own in zip(members._factors, members._columns(x), strict=True)]
    return View(
        np.sum([each.logpdf for each in factors], axis=0),
        lambda shares: [each.summarise(shares) for each in factors],
        lambda posteriors: members._rows([each.guess(posteriors) for each in factors]),
    )


@view.register
def _(members: IsotropicNormal, x: Array) -> View:
    absent = np.isnan(x)
    logs = core.batches.normal_logpdf(x, members.mean, members.variance[..., None])
    means, unseen = np.where(absent, members.mean, x), absent.sum(axis=-1) * members.variance
    return View(
        np.where(absent, 0, logs).sum(axis=-1),
        lambda shares: members._combine(means, unseen, shares),
        lambda posteriors: _mixed(means, posteriors),
    )


@view.register
def _(members: MultivariateNormal, x: Array) -> View:
    seen, covariance = ~np.isnan(x), members.covariance
    # With the identity in place of what is missing, the root is that of the observed block.
    both = seen[..., :, None] & seen[..., None, :]
    root = _matrices.cholesky(np.where(both, covariance, np.eye(members.dim)))
    whitened = _matrices.whiten(root, np.where(seen, x - members.mean, 0)[..., None])
    reach = _matrices.whiten(root, seen[..., :, None] * covariance)
    means = np.where(seen, x, members.mean + (reach.mT @ whitened)[..., 0])

    def summarise(shares: Array) -> Any:
        neither = ~seen[..., :, None] & ~seen[..., None, :]
        return members._combine(means, neither * (covariance - reach.mT @ reach), shares)

    volume = seen.sum(axis=-1) * LOG_TWO_PI + _matrices.log_det(root)
    logpdf = -(np.sum(whitened**2, axis=(-2, -1)) + volume) / 2
    return View(logpdf, summarise, lambda posteriors: _mixed(means, posteriors))
