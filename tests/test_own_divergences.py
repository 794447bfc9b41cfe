"""A user's subclass, and a user's generator."""

import itertools
import pickle

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import kl_div, xlogy

import infogeo as ig


class OwnKL(ig.Divergence):
    def term(self, p, q):
        return kl_div(p, q)


def with_term(function):
    return type("Own", (ig.Divergence,), {"term": lambda self, p, q: function(p, q)})()


@pytest.mark.parametrize(
    ("axis", "normalize"), [((), False), *itertools.product([None, 0, 1], [False, True])]
)
def test_a_subclass_inherits_reductions(axis, normalize, rng):
    p, q = rng.uniform(0.1, 1, (3000, 100)), rng.uniform(2, 3, 100)
    found = pickle.loads(pickle.dumps(OwnKL()))(p, q, axis, normalize=normalize)
    assert_allclose(found, ig.kl_divergence(p, q, axis, normalize=normalize), rtol=1e-12)


def test_a_subclass_inherits_pairwise_and_nearest(rng):
    X, Y = rng.random((2, 50, 400)) * (rng.random((2, 50, 400)) < 0.05)
    own = with_term(lambda p, q: (np.sqrt(p) - np.sqrt(q)) ** 2)
    expected = ig.pairwise(X, Y, "squared_hellinger")
    assert_allclose(own.pairwise(X, Y), expected, rtol=1e-10)
    assert_allclose(ig.pairwise(csr_array(X), csr_array(Y), own), expected, rtol=1e-10)
    assert_array_equal(own.nearest(X, Y, 3)[1], np.argsort(expected)[:, :3])


def test_the_term_sees_only_small_checked_blocks():
    sizes = []
    own = with_term(lambda p, q: sizes.append(p.size) or abs(p - q))
    assert own(np.ones(500_000, np.float32), 3).dtype == np.float32
    assert sum(sizes) == 500_000
    assert max(sizes) <= 2**16


@pytest.mark.parametrize("argument", ["first", "second"])
def test_a_subclass_inherits_its_gradient(argument, rng):
    p, q = np.exp(rng.uniform(-4, 4, (2, 2000)))
    q[:20] = p[:20] * (1 + np.logspace(-15, -1, 20))
    expected = ig.KLDivergence().gradient(p, q, argument)
    assert_allclose(OwnKL().gradient(p, q, argument), expected, rtol=1e-6, atol=1e-9)


def test_numerical_gradients_at_zeros_and_kinks():
    square, absolute = with_term(lambda p, q: (p - q) ** 2), with_term(lambda p, q: abs(p - q))
    assert_allclose(square.gradient([0, 1e-30, 0, 2], [3, 3, 0, 0]), [-6, -6, 0, 4], atol=1e-9)
    assert_allclose(absolute.gradient([1.001, 0.95, 1], 1), [1, -1, 0], rtol=1e-6)


@pytest.mark.parametrize("p", [0, 1e-14])
def test_a_gradient_out_of_numerical_reach_is_refused(p):
    with pytest.raises(ValueError, match="cannot be differentiated numerically"):
        OwnKL().gradient(p, 1)


def test_a_subclass_can_give_its_slope():
    class Exact(OwnKL):
        def slope(self, p, q, argument):
            return np.log(p / q) if argument == "first" else 1 - p / q

    assert_array_equal(Exact().gradient([0, 2], 2), [-inf, 0])


def test_rounding_in_a_term_does_not_make_it_negative():
    assert kl_div(7, 6.999999999) < 0
    assert OwnKL()(7, 6.999999999) == 0


@pytest.mark.parametrize(
    ("term", "error", "message"),
    [
        (lambda p, q: p * np.log(p / q), ValueError, "NaN at p = 0.0, q = 2.0"),
        (lambda p, q: xlogy(p, p / q), ValueError, "not a divergence"),
        (lambda p, q: np.sum(p - q), ValueError, "one value for each pair"),
        (lambda p, q: 1j * p, TypeError, "complex"),
        (lambda p, q: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_faulty_term_is_reported(term, error, message):
    with pytest.raises(error, match=message):
        with_term(term)(np.tile([0, 1], 300_000), 2)


def test_a_compiled_term_cannot_be_overridden_in_vain():
    with pytest.raises(TypeError, match=r"Subclass ig\.Divergence"):
        type("Twice", (ig.KLDivergence,), {"term": lambda self, p, q: 2 * kl_div(p, q)})


GENERATORS = [
    (lambda u: u * np.log(u), 0, inf, ig.kl_divergence),
    (lambda u: -np.log(u), inf, 0, lambda p, q, axis: ig.kl_divergence(q, p, axis)),
    (lambda u: u**2 - 1, -1, inf, ig.chi_squared_divergence),
    (lambda u: 2 - 2 * np.sqrt(u), 2, 0, ig.squared_hellinger),
    (lambda u: np.abs(u - 1) / 2, 0.5, 0.5, ig.total_variation),
    (lambda u: np.maximum(u - 1, 0), 0, 1, ig.total_variation),
]


@pytest.mark.parametrize(("f", "at_zero", "at_infinity", "named"), GENERATORS)
def test_generators_give_the_named_divergences(f, at_zero, at_infinity, named, rng):
    p, q = rng.gamma(1, size=(2, 100, 5)) * (rng.random((2, 100, 5)) < 0.9)
    options = {"at_zero": at_zero, "at_infinity": at_infinity, "axis": 1}
    assert_allclose(ig.f_divergence(p, q, f, **options), named(p, q, 1), rtol=1e-11)
    assert_allclose(ig.f_divergence(q, p, f, "q/p", **options), named(p, q, 1), rtol=1e-11)


@pytest.mark.parametrize(
    ("f", "p", "q", "message"),
    [
        (lambda u: u**2, 1, 2, r"f\(1\) is 1"),
        (np.log, 1, 2, "not convex"),
        (lambda u: 0.0, 1, 2, "entry by entry"),
        (lambda u: u * np.log(u), 0, 2, "Pass at_zero"),
        (lambda u: u * np.log(u), 1, 0, "Pass at_infinity"),
        (lambda u: -np.log(u), 1e-300, 1e300, "leaves the range"),
        (lambda u: (u - 1) ** 2, 1, 1e-200, "leaves the range"),
    ],
)
def test_a_faulty_generator_is_reported(f, p, q, message):
    with pytest.raises(ValueError, match=message):
        ig.f_divergence(p, q, f)


@pytest.mark.parametrize("kink", [1.001, 1.01, 1.015, 1 + 1e-5, 1.3])
def test_a_kink_near_one_is_not_taken_for_a_linear_part(kink):
    hockey_stick = ig.FDivergence(lambda u: np.maximum(u - kink, 0))
    assert_allclose(hockey_stick([3, 1], 2, axis=()), [3 - 2 * kink, 0], rtol=1e-12)
    assert_allclose(hockey_stick.gradient([0.2, 0.8], 0.5), [0, 1], atol=1e-9)


def test_the_term_of_a_generator_takes_integers():
    p, q = np.array([1, 2, 5], np.uint8), np.array([2, 1, 5], np.uint8)
    assert_allclose(ig.FDivergence(lambda u: xlogy(u, u)).term(p, q), kl_div(p, q), 1e-6)


def test_a_generator_that_is_smooth_on_one_side_only():
    assert ig.f_divergence(0.5, 1, lambda u: np.maximum(u - 1, 0) ** 1.5) == 0


@pytest.mark.parametrize("argument", ["first", "second"])
@pytest.mark.parametrize("ratio", ["p/q", "q/p"])
def test_the_gradient_of_an_f_divergence_on_peaked_distributions(ratio, argument, rng):
    p, q = rng.dirichlet(np.full(3000, 0.3), 2)
    found = ig.FDivergence(lambda u: u * np.log(u), ratio).gradient(p, q, argument)
    known = ig.AlphaDivergence(-1 if ratio == "p/q" else 1)
    assert_allclose(found, known.gradient(p, q, argument), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("gap", [1e-15, -1e-11, 1e-9, -1e-4])
def test_a_numerical_gradient_stays_on_its_side_of_a_kink(gap):
    absolute = with_term(lambda p, q: abs(p - q))
    assert_allclose(absolute.gradient(1 + gap, 1, "second"), -np.sign(gap), rtol=1e-9)


def test_a_large_row_does_not_excuse_a_negative_one():
    with pytest.raises(ValueError, match="not a divergence"):
        with_term(lambda p, q: p * np.log(p / q))([[1], [1e7]], [[2], [1e7]], axis=1)


def test_sparse_rows_ask_only_for_limits_that_occur():
    own, X, Y = ig.FDivergence(lambda u: u * np.log(u), at_zero=0), np.eye(2, 30), np.ones((3, 30))
    assert_allclose(own.pairwise(csr_array(X), Y), ig.pairwise(X, Y), rtol=1e-10)
    with pytest.raises(ValueError, match="Pass at_infinity"):
        own.pairwise(Y, csr_array(X))


class OnProbabilities(OwnKL):
    needs_probabilities = True


def test_a_subclass_can_ask_for_probabilities():
    for method in OnProbabilities(), OnProbabilities().gradient:
        with pytest.raises(ValueError, match="needs probabilities"):
            method([1, 2], [3, 4])


class Labelled(ig.AlphaDivergence):
    def __init__(self, label):
        super().__init__(0.5)
        self.label = label


def test_a_subclass_of_a_built_in_divergence_pickles():
    twin = pickle.loads(pickle.dumps(Labelled("half")))
    assert (twin.label, twin(1, 2)) == ("half", ig.alpha_divergence(1, 2, 0.5))
