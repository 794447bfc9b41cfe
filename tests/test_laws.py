"""Theorems, on seeded random input that includes zeros."""

import copy
import pickle

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import infogeo as ig

ALL = [*exact.SUMS_OF_TERMS, *exact.RENYIS, ig.BhattacharyyaDivergence()]
MONOTONE = [d for d in ALL if d.needs_probabilities or d.degree == 1]


@pytest.fixture
def pair(rng):
    """200 pairs of distributions on 8 outcomes; in half of them some outcomes are impossible."""
    x = rng.gamma(0.7, size=(2, 200, 8))
    x[:, 100:, 1:] *= rng.random((2, 100, 7)) < 0.8
    return x / x.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize("divergence", ALL, ids=repr)
def test_zero_between_equals_and_positive_otherwise(divergence, pair):
    p, q = pair
    assert not divergence(p, p, axis=1).any()
    values = divergence(p, q, axis=1)
    assert (values >= 0).all() if divergence == ig.RenyiDivergence(0) else (values > 0).all()


@pytest.mark.parametrize("divergence", MONOTONE, ids=repr)
def test_a_channel_never_increases_an_f_divergence(divergence, pair, rng):
    before = divergence(*pair, axis=1)
    for channel in rng.dirichlet(np.full(5, 0.3), 8), np.eye(7)[[0, 1, 2, 3, 4, 5, 6, 6]]:
        assert (divergence(*(pair @ channel), axis=1) <= before * (1 + 1e-12) + 1e-15).all()


@pytest.mark.parametrize("divergence", MONOTONE, ids=repr)
def test_splitting_outcomes_in_proportion_loses_nothing(divergence, pair):
    split = np.concatenate([pair / 4, pair / 4, pair / 2], axis=-1)
    assert_allclose(divergence(*split, axis=1), divergence(*pair, axis=1), rtol=1e-12)


@pytest.mark.parametrize("alpha", [0, 1e-9, 0.3, 1 - 1e-9, 1, 3, 11])
def test_alpha_and_minus_alpha_are_dual(alpha, pair):
    p, q = pair
    dual = ig.alpha_divergence(q, p, -alpha, axis=1)
    assert_allclose(ig.alpha_divergence(p, q, alpha, axis=1), dual, rtol=2e-14)


@pytest.mark.parametrize("divergence", exact.SUMS_OF_TERMS, ids=repr)
@pytest.mark.parametrize("scale", [2.0**-20, 2.0**13])
def test_scaling(divergence, scale, pair):
    before = divergence(*pair, axis=1)
    chosen = (before < 1e100) | (pair == 0).any(axis=(0, 2)) & (divergence not in exact.STEEP)
    after = divergence(*(scale * pair), axis=1) / scale**divergence.degree
    assert_allclose(after[chosen], before[chosen], rtol=1e-12)


@pytest.mark.parametrize("divergence", [d for d in ALL if d.symmetric], ids=repr)
def test_symmetry(divergence, pair):
    assert_allclose(divergence(*pair, axis=1), divergence(*pair[::-1], axis=1), rtol=2e-14)


def test_members_of_the_families_have_their_own_names(pair):
    p, q = pair
    kl, itakura_saito = ig.kl_divergence(p, q, 1), ig.itakura_saito_divergence(p, q, 1)
    for found, expected in [
        (ig.alpha_divergence(p, q, -1, axis=1), kl),
        (ig.alpha_divergence(p, q, 1, "nmf", axis=1), kl),
        (ig.beta_divergence(p, q, 0, axis=1), kl),
        (ig.beta_divergence(p, q, 1, "nmf", axis=1), kl),
        (ig.renyi_divergence(p, q, 1, axis=1), kl),
        (ig.beta_divergence(p, q, -1, axis=1), itakura_saito),
        (ig.beta_divergence(p, q, 1, axis=1), np.sum((p - q) ** 2, axis=1) / 2),
        (ig.alpha_divergence(p, q, 0, axis=1), 2 * ig.squared_hellinger(p, q, 1)),
        (ig.alpha_divergence(p, q, -3, axis=1), ig.chi_squared_divergence(p, q, 1) / 2),
        (ig.jeffreys_divergence(p, q, 1), kl + ig.kl_divergence(q, p, 1)),
        (ig.renyi_divergence(p, q, 0.5, axis=1), 2 * ig.bhattacharyya_divergence(p, q, 1)),
    ]:
        assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("step", [1e-5, -1e-8, 1e-12, -1e-15])
def test_continuity_through_the_limits(step, pair):
    p, q = pair[:, :100]
    for function, limits in (ig.alpha_divergence, [-1, 1]), (ig.beta_divergence, [-1, 0]):
        for limit in limits:
            near, at = function(p, q, limit + step, axis=1), function(p, q, limit, axis=1)
            assert_allclose(near, at, rtol=30 * abs(step) + 1e-14)


def test_renyi_rises_with_its_order(pair):
    values = np.array([divergence(*pair, axis=1) for divergence in exact.RENYIS])
    assert (values[:-1] <= values[1:] * (1 + 1e-12)).all()


@pytest.mark.parametrize("divergence", ALL, ids=repr)
def test_objects_pickle_and_print(divergence, pair):
    before = divergence(*pair, axis=1)
    names = {**vars(ig), "inf": np.inf}
    for twin in (
        pickle.loads(pickle.dumps(divergence)),
        copy.deepcopy(divergence),
        eval(repr(divergence), names),
    ):
        assert twin == divergence
        assert_array_equal(twin(*pair, axis=1), before)


def test_known_values():
    p, q = [0.1, 0.2, 0.7], [0.5, 0.4, 0.1]
    assert_allclose(
        [ig.kl_divergence(p, q), ig.kl_divergence(q, p)], [1.06256387698, 0.88738681354], 1e-11
    )
