import numpy as np
import pytest
from exact import assert_close, mp, numbers
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import infogeo as ig

pytestmark = pytest.mark.usefixtures("instruction_set")
both_precisions = pytest.mark.parametrize(("dtype", "rtol"), [("f8", 1e-13), ("f4", 1e-5)])


@both_precisions
@pytest.mark.parametrize("width", [1, 2, 4, 10, 50])
@pytest.mark.parametrize("spread", [1, 15, 400])
def test_against_mpmath(spread, width, dtype, rtol, rng):
    x = rng.normal(0, spread, (20, width)).astype(dtype)
    with mp.workdps(1200 if spread > 100 else 120):
        powers = np.array([mp.exp(value) for value in numbers(x)]).reshape(x.shape)
        sums = powers.sum(axis=1, keepdims=True)
        logs = np.vectorize(mp.log)
        expected = logs(1 + sums[:, 0]), powers / sums, logs(powers / sums), powers / (1 + sums)
    for layout in x, np.asfortranarray(x):
        assert_close(ig.logsumexp_plus(layout, 1), expected[0], rtol)
        assert_close(ig.softmax(layout, 1), expected[1], rtol)
        assert_close(ig.log_softmax(layout, 1), expected[2], rtol)
        assert_close(ig.softmax_plus(layout), expected[3], rtol)


@both_precisions
@pytest.mark.parametrize("shape", [(400_000, 1), (200_000, 3), (3000, 700)], ids=str)
def test_a_maximum_that_keeps_rising(shape, dtype, rtol):
    step = 2.0**-17
    x = np.tile((np.arange(shape[0]) * step).astype(dtype)[:, None], shape[1])
    expected = mp.log(mp.expm1(shape[0] * step) / mp.expm1(step))
    assert_close(ig.logsumexp(x, axis=0), [expected] * shape[1], rtol / 10)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("shape", [(40, 3), (40, 100), (3, 5000), (2, 200_000)], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_non_finite_entries_stay_in_their_slice(order, shape, dtype, rng):
    for place in 0, shape[1] // 2, -1:
        x = np.asarray(rng.normal(size=shape), dtype, order)
        x[0, place], x[0, 1 if place != 1 else 0] = nan, inf
        x[1, [place, place - 1]] = inf
        sums, shares = ig.logsumexp(x, 1), ig.softmax(x, 1)
        assert_array_equal(sums[:2], [nan, inf])
        assert np.isnan(shares[0]).all()
        assert_array_equal(shares[1], np.isinf(x[1]) / 2)
        assert np.isfinite(sums[2:]).all()


def test_a_slice_with_no_mass():
    assert np.isnan(ig.softmax([-inf, -inf])).all()
    assert np.isnan(ig.log_softmax([-inf, -inf])).all()
    assert_array_equal(ig.softmax_plus([-inf, -inf]), [0, 0])
    assert_array_equal(ig.log_softmax([-inf, 3]), [-inf, 0])


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_weights_against_scipy(axis, rng):
    x, weights = rng.normal(5, 3, (70, 40)), rng.random(40) * rng.integers(2, size=(70, 40))
    assert_allclose(
        ig.logsumexp(x, axis, weights=weights), special.logsumexp(x, axis, weights), 1e-14
    )
    expected = np.logaddexp(0, special.logsumexp(x, axis, weights[0] + 1))
    assert_allclose(ig.logsumexp_plus(x, axis, weights=weights[0] + 1), expected, 1e-14)


def test_weights_at_the_extremes():
    assert ig.logsumexp([nan, inf, 2], weights=[0, 0, 1]) == 2
    assert ig.logsumexp([1, 2], weights=0) == -inf
    expected = mp.log(mp.mpf(1e-300) + mp.mpf(1e300) * mp.exp(-800))
    assert_close(ig.logsumexp([0, -800], weights=[1e-300, 1e300]), expected, 1e-14)
    assert ig.logsumexp(np.float32([1, 2]), weights=0.5).dtype == np.float32


@both_precisions
@pytest.mark.parametrize("width", [1, 3, 10, 60, 3000])
@pytest.mark.parametrize("reference", [0.5, 1e-2, 1e-5])
def test_logit_plus_when_little_is_left(reference, width, dtype, rtol, rng):
    eta = (rng.dirichlet(np.ones(width), 3) * (1 - reference) * [[1], [0.999999], [0.9]]).astype(
        dtype
    )
    rows = [(row, 1 - mp.fsum(row)) for row in map(numbers, eta)]
    expected = [[mp.log(x / left) for x in row] for row, left in rows]
    for layout in eta, np.asfortranarray(eta):
        assert_close(ig.logit_plus(layout), expected, rtol)


def test_the_two_maps_are_inverse(rng):
    theta = rng.normal(0, 2, (5, 400, 10))
    assert_allclose(ig.logit_plus(ig.softmax_plus(theta)), theta, atol=1e-11)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_the_boundary_of_the_simplex(dtype, rng):
    assert_array_equal(ig.logit_plus(np.array([0.5, 0, 0.5], dtype)), [inf, -inf, inf])
    assert_array_equal(ig.logit_plus(np.array([0, 0.5], dtype)), [-inf, 0])
    # These sum to 1 only up to rounding, and must not be refused.
    eta = ig.softmax_plus(rng.normal(60, 1, (5000, 7)).astype(dtype)).astype(dtype)
    assert (ig.logit_plus(eta) > (0 if dtype == "f2" else 5)).all()


def test_softmax_plus_is_the_gradient_of_logsumexp_plus(rng):
    theta, steps = rng.normal(size=5), 1e-6 * np.eye(5)
    rise = ig.logsumexp_plus(theta + steps, 1) - ig.logsumexp_plus(theta - steps, 1)
    assert_allclose(ig.softmax_plus(theta), rise / 2e-6, rtol=1e-7)
