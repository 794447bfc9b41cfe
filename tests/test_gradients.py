import exact
import numpy as np
import pytest
from exact import mp
from numpy.testing import assert_allclose

import infogeo as ig

either_argument = pytest.mark.parametrize("argument", ["first", "second"])


def pairs(dtype):
    tiny, huge = float(np.finfo(dtype).smallest_subnormal) * 3, float(np.finfo(dtype).max) / 3
    plain = [(3, 0.2), (0.02, 7), (1, 1.4), (5, 5), (2, 2 + 2**-20), (2**30, 2**-25)]
    extreme = [(huge, 1), (1, huge), (tiny, 1), (1, tiny), (tiny, huge), (huge, tiny)]
    return np.array([*plain, *extreme, (tiny, 2 * tiny), (huge, 2 * huge)], dtype).T


def exact_slope(divergence, p, q, argument):
    """The derivatives of the definitions, which the next test confirms."""

    def box_cox(x, order):
        return (x**order - 1) / order if order else mp.log(x)

    free, fixed = (p, q) if argument == "first" else (q, p)
    match divergence:
        case ig.AlphaDivergence(alpha=alpha):
            sign = 1 if argument == "first" else -1
            return box_cox(free / fixed, -(1 + sign * mp.mpf(alpha)) / 2)
        case ig.BetaDivergence(beta=beta):
            beta = mp.mpf(beta)
            return q**beta * (box_cox(p / q, beta) if argument == "first" else 1 - p / q)
    return {
        ig.KLDivergence: mp.log(p / q) if argument == "first" else 1 - p / q,
        ig.ItakuraSaitoDivergence: 1 / q - 1 / p if argument == "first" else (q - p) / q**2,
        ig.JensenShannonDivergence: mp.log(2 * free / (p + q)) / 2,
        ig.JeffreysDivergence: mp.log(free / fixed) + 1 - fixed / free,
        ig.ChiSquaredDivergence: 2 * (p / q - 1) if argument == "first" else 1 - (p / q) ** 2,
        ig.SquaredHellinger: 1 - mp.sqrt(fixed / free),
        ig.TotalVariation: mp.sign(free - fixed) / 2,
    }[type(divergence)]


@either_argument
@pytest.mark.parametrize("divergence", exact.SUMS_OF_TERMS, ids=repr)
def test_exact_slope_is_a_derivative(divergence, argument):
    point = mp.mpf(3), mp.mpf(5)
    derivative = mp.diff(exact.term(divergence), point, (1, 0) if argument == "first" else (0, 1))
    assert mp.almosteq(exact_slope(divergence, *point, argument), derivative, 1e-30)


@pytest.mark.usefixtures("instruction_set")
@either_argument
@pytest.mark.parametrize(("dtype", "rtol"), [("f8", 1e-13), ("f4", 1e-5)])
@pytest.mark.parametrize("divergence", exact.SUMS_OF_TERMS, ids=repr)
def test_against_mpmath(divergence, dtype, rtol, argument):
    p, q = pairs(dtype)
    points = zip(exact.numbers(p), exact.numbers(q), strict=True)
    expected = [exact_slope(divergence, *point, argument) for point in points]
    singly = np.array([divergence.gradient(x, y, argument) for x, y in zip(p, q, strict=True)])
    for found in singly, divergence.gradient(p, q, argument):
        assert found.dtype == dtype
        exact.assert_close(found, expected, rtol)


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


def test_a_gradient_beyond_the_range_is_refused_rather_than_wrong():
    with pytest.raises(ValueError, match="overflows"):
        ig.ItakuraSaitoDivergence().gradient([1, 1], [1, 1e-200], "second", normalize=True)
    with pytest.raises(ValueError, match="leaves the range"):
        ig.FDivergence(lambda u: u * np.log(u), at_zero=0).gradient(1e-200, 1e200)


def test_jensen_shannon_at_the_ends_of_the_range(instruction_set):
    values = [5e-324, 3e-320, 1e-300, 1, 1 + 2**-52, 9e299, 1e300, 1.5e308, 1.7e308]
    p, q = (x.ravel() for x in np.meshgrid(values, values))
    pairs = zip(exact.numbers(p), exact.numbers(q), strict=True)
    expected = [mp.log(2 * x / (x + y)) / 2 for x, y in pairs]
    exact.assert_close(ig.JensenShannonDivergence().gradient(p, q), expected, 1e-15)
