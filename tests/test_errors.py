"""Bad input gets an error that names the cause."""

import exact
import numpy as np
import pytest
from scipy.sparse import csr_array

import infogeo as ig

EVERY_KIND = [*exact.NAMED, ig.AlphaDivergence(3), ig.BetaDivergence(0.5), ig.BetaDivergence(1)]
EVERY_KIND += [ig.RenyiDivergence(np.inf), ig.FDivergence(lambda u: (u - 1) ** 2)]


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("bad", [-0.5, -1e-40, np.nan, -np.nan, np.inf, -np.inf])
def test_one_bad_entry_anywhere_is_found(bad, dtype, rng):
    for divergence in EVERY_KIND:
        good = np.full((4, 1024), 2.0**-12, dtype)
        spoilt, (i, j) = good.copy(), rng.integers(good.shape)
        spoilt[i, j] = bad
        with pytest.raises(ValueError, match=rf"q\[{i}, {j}\] is {spoilt[i, j]!s}"):
            divergence(good, spoilt)
        with pytest.raises(ValueError, match=rf"p\[{i}, {j}\] is"):
            divergence(spoilt, 0, axis=0)
        with pytest.raises(ValueError, match=rf"p\[{i}, {j}\] is"):
            divergence.gradient(spoilt, good)


def test_an_error_on_another_thread_reaches_the_caller():
    p = np.ones(3_000_000)
    for place in range(0, p.size, 333_333):
        p[place] = -1
        with pytest.raises(ValueError, match=rf"p\[{place}\] is -1.0.*np.exp\(p\)"):
            ig.kl_divergence(p, 2)
        p[place] = 1


def test_negative_zero_is_zero():
    assert ig.kl_divergence([-0.0, -0.0], [2, 0]) == 2
    assert ig.kl_divergence(1, -0.0) == np.inf


def with_an_empty_row():
    p = np.ones((70_000, 2))
    p[50_000] = 0
    return p


ROWS = np.ones((2, 2))
MISUSE = [
    (lambda: ig.kl_divergence([1j], [1]), TypeError, "p has dtype complex128"),
    (lambda: ig.kl_divergence([1], ["1"]), TypeError, "q has dtype <U1"),
    (lambda: ig.kl_divergence([1, None], 1), TypeError, r"p\[1\] is None"),
    (lambda: ig.softmax(np.ma.masked_equal([0, 1], 0)), TypeError, "x has masked entries"),
    (lambda: ig.kl_divergence(csr_array(ROWS), 1), TypeError, "p is sparse"),
    (lambda: ig.kl_divergence([1, 2], [1, 2, 3]), ValueError, r"\(2,\) and \(3,\), do not"),
    (lambda: ig.kl_divergence(ROWS, ROWS, axis=2), np.exceptions.AxisError, "axis is 2, but"),
    (lambda: ig.kl_divergence(ROWS, ROWS, axis=(0, -2)), ValueError, "different axes"),
    (lambda: ig.kl_divergence(ROWS, ROWS, axis=0.5), TypeError, "axis is 0.5"),
    (
        lambda: ig.kl_divergence(np.broadcast_to(1, (2**40, 1)), np.broadcast_to(1, 2**40)),
        ValueError,
        "the limit is 1e18",
    ),
    (lambda: ig.kl_divergence([0, 0], [1, 1], normalize=True), ValueError, "p sums to 0.0, so"),
    (
        lambda: ig.kl_divergence(1, with_an_empty_row(), axis=1, normalize=True),
        ValueError,
        r"q\[50000, :\] sums to 0.0",
    ),
    (lambda: ig.alpha_divergence(1, 2, np.nan), ValueError, "alpha is nan"),
    (lambda: ig.beta_divergence(1, 2, 1e13), ValueError, "must lie within"),
    (lambda: ig.alpha_divergence(1, 2, [0, 1]), TypeError, "alpha must be one real number"),
    (lambda: ig.beta_divergence(1, 2, "1"), TypeError, "beta must be one real number"),
    (lambda: ig.beta_divergence(1, 2, 1, "sklearn"), ValueError, "'amari' or 'nmf'"),
    (lambda: ig.renyi_divergence(1, 1, -1), ValueError, "order is -1"),
    (lambda: ig.renyi_divergence([1, 0], [2, 1], 2), ValueError, "q sums to 3.0.*normalize=True"),
    (lambda: ig.bhattacharyya_divergence(ROWS / 4, ROWS / 2, 0), ValueError, r"p\[:, 0\] sums"),
    (lambda: ig.KLDivergence().gradient(1, 2, "left"), ValueError, "'first' or 'second'"),
    (lambda: ig.logsumexp([1, 2], weights=[1, -1]), ValueError, r"weights\[1\] is -1"),
    (lambda: ig.logit_plus([[0.5, 0.25], [0.5, 0.75]]), ValueError, r"eta\[1\] sums to 1.25"),
    (lambda: ig.logit_plus([0.5, -0.25]), ValueError, r"eta\[1\] is -0.25"),
    (lambda: ig.logit_plus([0.5, np.nan]), ValueError, r"eta\[1\] is nan"),
    (lambda: ig.softmax_plus(1.0), ValueError, "theta is a scalar"),
    (lambda: ig.pairwise([1, 2], ROWS), ValueError, r"X has shape \(2,\)"),
    (lambda: ig.pairwise(ROWS, np.ones((2, 3))), ValueError, "X has 2 columns and Y has 3"),
    (lambda: ig.pairwise(ROWS, -ROWS), ValueError, r"Y\[0, 0\] is -1"),
    (lambda: ig.pairwise(csr_array([[0, 0], [0, -2]]), ROWS), ValueError, r"X\[1, 1\] is -2"),
    (lambda: ig.pairwise(ROWS, ROWS, "euclid"), ValueError, "must be one of 'kl'"),
    (lambda: ig.pairwise(ROWS, ROWS, ig.KLDivergence), TypeError, "or an object such as"),
    (lambda: ig.pairwise(ROWS / 2, ROWS, "bhattacharyya"), ValueError, r"Y\[0, :\] sums to 2"),
    (lambda: ig.nearest(ROWS, ROWS, k=3), ValueError, "k is 3"),
    (lambda: ig.nearest(ROWS, ROWS, k=0), ValueError, "k is 0"),
    (lambda: ig.nearest(ROWS, ROWS, "kl"), ValueError, "k is 'kl'"),
    (lambda: ig.threads(0), ValueError, "n is 0"),
]


@pytest.mark.parametrize(("call", "error", "message"), MISUSE, ids=[row[2] for row in MISUSE])
def test_misuse(call, error, message):
    with pytest.raises(error, match=message):
        call()
