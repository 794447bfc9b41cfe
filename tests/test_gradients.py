from functools import cache

import exact
import numpy as np
import pytest
from exact import mp
from numpy.testing import assert_allclose

import infogeo as ig

either_argument = pytest.mark.parametrize("argument", ["first", "second"])

PAIRS = [(3, 0.2), (0.02, 7), (1, 1.4), (5, 5), (2, 2 + 2**-20), (2**-40, 2**-41), (2**30, 2**-25)]


@cache
def exact_slopes(divergence, argument):
    term = exact.term(divergence)

    def slope(p, q):
        if p == q:
            return 0
        with mp.workdps(900 if divergence in exact.STEEP else 200):
            p, q, h = mp.mpf(p), mp.mpf(q), mp.mpf(10) ** -30
            if argument == "first":
                return (term(p * (1 + h), q) - term(p * (1 - h), q)) / (2 * h * p)
            return (term(p, q * (1 + h)) - term(p, q * (1 - h))) / (2 * h * q)

    return [slope(*map(float, np.float32(pair))) for pair in PAIRS]


@pytest.mark.usefixtures("instruction_set")
@either_argument
@pytest.mark.parametrize("divergence", exact.SUMS_OF_TERMS, ids=repr)
def test_against_mpmath(divergence, argument):
    for dtype, rtol in (np.float64, 1e-13), (np.float32, 1e-5):
        p, q = np.float32(PAIRS).T.astype(dtype)
        singly = np.array([divergence.gradient(x, y, argument) for x, y in zip(p, q, strict=True)])
        for found in singly, divergence.gradient(p, q, argument):
            assert found.dtype == dtype
            exact.assert_close(found, exact_slopes(divergence, argument), rtol)


@either_argument
@pytest.mark.parametrize(
    "divergence", [*exact.NAMED, *exact.ALPHAS[::3], *exact.BETAS[::2]], ids=repr
)
def test_at_zeros_it_is_the_limit_from_above(divergence, argument):
    term = exact.term(divergence)
    for free, fixed in (0, 3), (3, 0), (0, 0):
        p, q = (free, fixed) if argument == "first" else (fixed, free)
        found = divergence.gradient(p, q, argument)
        assert not np.isnan(found)
        if np.isinf(divergence(p, q)):
            continue

        def quotient(h, free=free, fixed=fixed):
            def value(x):
                pair = (x, mp.mpf(fixed)) if argument == "first" else (mp.mpf(fixed), x)
                return term(*pair) if x != fixed else 0

            return (value(free + h) - value(mp.mpf(free))) / h

        coarse, fine = quotient(mp.mpf(10) ** -40), quotient(mp.mpf(10) ** -80)
        if np.isinf(found):
            assert mp.isinf(fine) or abs(fine) > abs(coarse) * (1 + 1e-15)
            assert mp.sign(fine) == np.sign(found)
        else:
            assert_allclose(found, float(fine), rtol=1e-9, atol=1e-20)


@either_argument
@pytest.mark.parametrize(
    "divergence", [*exact.NAMED[:3], *exact.RENYIS, ig.BhattacharyyaDivergence()], ids=repr
)
def test_through_normalisation(divergence, argument, rng):
    pair = rng.uniform(0.5, 3, (2, 4, 5))
    if divergence == ig.RenyiDivergence(0):
        pair[0, :, 0] = 0
    direction = rng.normal(size=(4, 5)) * (pair[0] > 0)
    step = 1e-6 * np.array([direction * (argument == "first"), direction * (argument == "second")])
    rise = divergence(*(pair + step), 1, normalize=True) - divergence(
        *(pair - step), 1, normalize=True
    )
    gradient = divergence.gradient(*pair, argument, axis=1, normalize=True)
    assert_allclose(np.sum(gradient * direction, axis=1), rise / 2e-6, rtol=1e-6, atol=1e-16)


def test_it_has_the_broadcast_shape():
    assert ig.KLDivergence().gradient(np.ones((3, 1)), np.ones(4)).shape == (3, 4)


def test_an_infinite_divergence_has_no_gradient_on_the_simplex():
    for divergence in ig.KLDivergence(), ig.RenyiDivergence(2):
        for argument in "first", "second":
            with pytest.raises(ValueError, match="infinite"):
                divergence.gradient([1, 1], [1, 0], argument, normalize=True)
