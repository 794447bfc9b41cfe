"""Every divergence against mpmath, on every instruction set."""

import json
from functools import cache
from pathlib import Path

import exact
import numpy as np
import pytest

import infogeo as ig

pytestmark = pytest.mark.usefixtures("instruction_set")

LINES = (Path(__file__).parent / "cases" / "divergences.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
FUNCTIONS = {
    "kl": ig.kl_divergence,
    "alpha": lambda p, q, alpha: ig.alpha_divergence(p, q, alpha, "nmf"),
    "beta": lambda p, q, beta: ig.beta_divergence(p, q, beta, "nmf"),
    "itakura_saito": ig.itakura_saito_divergence,
    "squared_hellinger": ig.squared_hellinger,
    "jensen_shannon": ig.jensen_shannon_divergence,
}


def tolerance(regime, dtype):
    easy = regime.startswith(("ordinary", "probability", "moderate", "close", "few", "mixed"))
    return 1e-5 if dtype == "float32" else 2e-14 if easy else 1e-12


def buried(values, filler, place):
    array = filler.copy()
    array[place : place + len(values)] = values
    return array


@pytest.mark.parametrize("name", FUNCTIONS)
def test_stored_cases_alone_and_inside_a_long_array(name, rng):
    for case in (case for case in CASES if case["function"] == name):
        p, q = (np.array(case[key], case["dtype"]) for key in "pq")
        filler, place = rng.uniform(0.5, 2, 2500).astype(p.dtype), rng.integers(2490)
        for pair in (p, q), (buried(p, filler, place), buried(q, filler, place)):
            found = FUNCTIONS[name](*pair, **case["params"])
            assert found.dtype == p.dtype
            exact.assert_close(found, case["expected"], tolerance(case["regime"], case["dtype"]))


@pytest.mark.parametrize("name", ["logsumexp", "logsumexp_plus"])
def test_stored_log_sum_exp_cases_in_every_layout(name, rng):
    function = getattr(ig, name)
    for case in (case for case in CASES if case["function"] == name):
        x = np.array([float(value) for value in case["x"]], case["dtype"])
        long = buried(x, np.full(2500, -np.inf, x.dtype), rng.integers(2490))
        results = [function(x), function(long)]
        for row in x, long:
            rows = np.tile(row, (40, 1))
            results += [*function(rows, 1), *function(np.asfortranarray(rows), 1)]
        expected = [float(case["expected"])] * len(results)
        if case["regime"] == "lse_cancelling":
            error = 4 * np.finfo(x.dtype).eps * max(abs(x.max()), 1)
            np.testing.assert_allclose(results, expected, rtol=0, atol=error)
        else:
            exact.assert_close(results, expected, tolerance(case["regime"][4:], case["dtype"]))


def draw(regime, dtype, n=48):
    rng = np.random.default_rng([len(regime), *regime.encode()])
    limits = np.finfo(dtype)
    top, bottom = np.log(float(limits.max)), np.log(float(limits.smallest_subnormal))

    def between(low, high):
        return np.exp(rng.uniform(low, high, n))

    def near(x, least, most):
        return x * np.exp(rng.choice([-1, 1], n) * between(np.log(least), np.log(most)))

    ordinary, anywhere = between(-4.6, 4.6), between(bottom, top - 1)
    p, q = {
        "ordinary": lambda: (ordinary, between(-4.6, 4.6)),
        "moderate_gap": lambda: (ordinary, near(ordinary, 0.1, 1.6)),
        "close": lambda: (ordinary, near(ordinary, limits.eps, 0.1)),
        "wide": lambda: (between(-top / 10, top / 10), between(-top / 10, top / 10)),
        "wider": lambda: (between(-top / 2, top / 2), between(-top / 2, top / 2)),
        "any_scale": lambda: (anywhere, near(anywhere, limits.eps, 0.9)),
        "extreme_ratio": lambda: (anywhere, between(bottom, top - 1)),
        "subnormal": lambda: (between(bottom, bottom + 40), between(bottom, bottom + 40)),
        "near_max": lambda: (between(top - 1, top - 1e-6), between(top - 1, top - 1e-6)),
        "zeros": lambda: (
            ordinary * rng.integers(2, size=n),
            ordinary[::-1] * rng.integers(2, size=n),
        ),
        "zeros_at_any_scale": lambda: (
            anywhere * (np.arange(n) % 2),
            anywhere * (np.arange(n) % 2 == 0),
        ),
    }[regime]()
    return p.astype(dtype), q.astype(dtype)


REGIMES = ["ordinary", "moderate_gap", "close", "wide", "wider", "any_scale", "extreme_ratio"]
REGIMES += ["subnormal", "near_max", "zeros", "zeros_at_any_scale"]


@cache
def fresh_case(divergence, regime, dtype):
    p, q = draw(regime, dtype)
    return p, q, exact.terms(divergence, p, q)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("divergence", exact.SUMS_OF_TERMS, ids=repr)
def test_fresh_terms(divergence, dtype):
    for regime in REGIMES:
        p, q, expected = fresh_case(divergence, regime, dtype)
        rtol = tolerance("steep" if divergence in exact.STEEP else regime, dtype)
        # One at a time, each pair takes the cheapest path that it may; together, the dearest.
        singly = np.array([divergence(x, y) for x, y in zip(p, q, strict=True)])
        for found in singly, divergence(p, q, axis=()):
            assert not np.signbit(found).any()
            exact.assert_close(found, expected, rtol)


def probabilities(rng, regime, dtype):
    """A pair that sums to 1 exactly, in multiples of a power of two."""
    whole = 2 ** np.finfo(dtype).nmant
    p, q = rng.multinomial(whole, rng.dirichlet(np.full(6, 0.1 if regime == "far" else 3), 2))
    if regime == "close":
        q = p + np.array([3, -1, -2, 5, 0, -5]) * 2 ** rng.integers(8)
    if regime == "zeros":
        p[:2] = 0, p[:2].sum()
    return (p / whole).astype(dtype), (q / whole).astype(dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("divergence", exact.RENYIS, ids=repr)
def test_renyi(divergence, dtype, rng):
    pairs = [
        probabilities(rng, regime, dtype) for regime in ["ordinary", "close", "far", "zeros"] * 4
    ]
    for p, q in np.array(pairs).transpose(1, 0, 2), np.array(pairs).transpose(1, 0, 2)[::-1]:
        expected = [exact.renyi(x, y, divergence.order) for x, y in zip(p, q, strict=True)]
        expected = [value if abs(value) > 1e-100 else 0 for value in expected]
        rtol = tolerance("renyi", dtype)
        exact.assert_close(divergence(p, q, axis=1), expected, rtol)
        exact.assert_close([divergence(x, y) for x, y in zip(p, q, strict=True)], expected, rtol)


def test_renyi_and_bhattacharyya_of_nearly_disjoint_rows():
    p, q = [1, 1e-300, 0], [0, 1e-200, 1]
    exact.assert_close(ig.bhattacharyya_divergence(p, q), exact.renyi(p, q, 0.5) / 2, 1e-14)
    p, q = [1, 1e-300], [1e-300, 1]
    exact.assert_close(ig.renyi_divergence(p, q, 9), exact.renyi(p, q, 9), 1e-14)
    assert ig.bhattacharyya_divergence([1, 0], [0, 1]) == np.inf


@pytest.mark.parametrize("index", [1e-40, -1e-200, 1e4, -1e8, 1e12])
def test_alpha_at_the_ends_of_its_range(index):
    p, q = [1, 1 + 2e-13, 3, 0.5, 1e-300], [1 + 1e-13, 1, 0.5, 3, 1e300]
    divergence = ig.AlphaDivergence(index, "nmf")
    with exact.mp.workdps(400):
        exact.assert_close(divergence(p, q, axis=()), exact.terms(divergence, p, q), 1e-12)


@pytest.mark.parametrize("shape", [(3_000_000, 1), (1_000_000, 3), (3000, 1100)])
def test_long_sums_do_not_drift(shape):
    p, q = np.full(shape, 0.1), np.full(shape, 0.7)
    expected = shape[0] * exact.terms(ig.KLDivergence(), 0.1, 0.7)[0]
    exact.assert_close(ig.kl_divergence(p, q, axis=0), [expected] * shape[1], 3e-15)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_terms_that_underflow_are_never_negative(dtype, rng):
    limits, n = np.finfo(dtype), 100_000
    p = np.geomspace(1, float(limits.smallest_subnormal), n)
    q = p * (1 + rng.choice([-1, 1], n) * 10 ** rng.uniform(np.log10(limits.eps), -0.1, n))
    for divergence in exact.SUMS_OF_TERMS:
        terms = divergence(p.astype(dtype), q.astype(dtype), axis=())
        assert not (np.signbit(terms) | np.isnan(terms)).any(), divergence
