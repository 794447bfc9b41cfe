"""Small inputs on which the obvious formulas, and well-known libraries, go wrong."""

import numpy as np
import pytest
from exact import assert_close
from numpy import inf

import infogeo as ig

pytestmark = pytest.mark.usefixtures("instruction_set")

kl, js = ig.kl_divergence, ig.jensen_shannon_divergence
TRAPS = {
    "terms cancel": (kl, [3], [3.00000001], 1.6666666427047265e-17),
    "rounding goes negative": (kl, [7], [6.999999999], 7.142858325542764e-20),
    "negative under a root": (js, [0.3, 0.7], [0.300000002, 0.699999998], 2.3809523342599555e-18),
    "roots cancel": (ig.squared_hellinger, [2], [2.000000000001], 1.250222261334682e-25),
    "ratio overflows": (kl, [1e10], [1e-300], 7128013788281.542),
    "ratio underflows": (kl, [1e-300], [1e30], 1e30),
    "subnormal": (kl, [1], [1e-310], 712.8013788281542),
    "midpoint underflows": (js, [5e-324, 3], [0, 1], 0.26162407188227393),
    "midpoint overflows": (js, [1.5e308], [1e308], 2.5169391938361093e306),
    "powers overflow": (ig.beta_divergence, [1e103], [1.001e103], 3, "nmf", 5.003333333333588e302),
    "powers part": (ig.alpha_divergence, [1e-110], [1e-200], 3, "nmf", 1.666666666666667e69),
    "alpha near a limit": (ig.alpha_divergence, [2], [5], 1 + 1e-12, "nmf", 1.167418536251362),
    "beta near a limit": (ig.beta_divergence, [2], [5], 1e-12, "nmf", 0.31629073187456064),
    "0 log 0": (kl, [0, 0, 1], [0, 2, 1], 2),
    "0/0": (ig.beta_divergence, [0, 0], [0, 4], 0.5, "nmf", 4),
    "skipped zero": (ig.itakura_saito_divergence, [0, 1], [1, 1], inf),
    "epsilon drops": (ig.itakura_saito_divergence, [1e-9], [2e-9], 0.19314718055994531),
    "epsilon clips": (kl, [1], [1e-12], 26.63102111592955),
    "crude logarithm": (kl, [0.25, 0.75], [0.5, 0.5], 0.13081203594113697),
    "silent normalising": (kl, [1, 1], [3, 3], 1.8027754226637807),
    "log(1 + tiny)": (ig.logsumexp, [0, -50], 1.9287498479639178e-22),
    "log(1 + tiny), plus": (ig.logsumexp_plus, [-50, -51], 2.6382972641923883e-22),
    "largest log-softmax": (ig.log_softmax, [0, -50], [-1.9287498479639178e-22, -50]),
    "maximum of -inf": (ig.logsumexp, [-inf, -inf, -inf], -inf),
    "maximum of inf": (ig.logsumexp, [2, inf], inf),
    "softmax of inf": (ig.softmax, [2, inf], [0, 1]),
    "no maximum": (ig.logsumexp, [], -inf),
    "no maximum, plus": (ig.logsumexp_plus, [], 0),
    "weightless maximum": (lambda x: ig.logsumexp(x, weights=[1, 0]), [-900, 3], -900),
}


@pytest.mark.parametrize("name", TRAPS)
def test_trap(name):
    function, *arguments, expected = TRAPS[name]
    assert_close(function(*arguments), expected, 2e-14)


def test_negative_input_is_not_hidden():
    with pytest.raises(ValueError, match=r"p\[0\] is -1"):
        kl([-1], [1])


def test_maximum_cancels_against_the_logarithm():
    assert abs(ig.logsumexp([-0.5, -0.9327521295671886]) - 4.964190929818499e-18) < 2e-16


def test_float32_sum_down_columns_does_not_drift():
    p = np.ones((20_000_000, 2), np.float32)
    assert_close(kl(p, np.broadcast_to(np.float32(2), p.shape), axis=0), [6137056.39] * 2, 1e-6)


def test_sparse_rows_do_not_hide_an_infinity():
    from scipy.sparse import csr_array

    X, Y = csr_array(([1.0], ([0], [1])), (1, 99)), csr_array(([1.0, 1], ([0, 0], [0, 1])), (1, 99))
    assert ig.pairwise(X, Y, "itakura_saito")[0, 0] == inf
