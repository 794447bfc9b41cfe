"""Bregman k-means and NMF."""

import argparse
import collections
import inspect
import re
import statistics
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import cluster, datasets, decomposition, metrics

import infogeo as ig
from infogeo import families as f
from infogeo.divergences.matrices import NAMED
from infogeo.learning import kmeans, nmf

DIVERGENCES = [
    ig.KLDivergence(),
    ig.ItakuraSaitoDivergence(),
    ig.SquaredHellinger(),
    ig.ChiSquaredDivergence(),
    *[ig.AlphaDivergence(alpha) for alpha in (1, 0.3, 2.5)],
    *[ig.BetaDivergence(beta) for beta in (-0.5, 1, 1.7)],
]
over_divergences = pytest.mark.parametrize("divergence", DIVERGENCES, ids=repr)


@over_divergences
@pytest.mark.parametrize("argument", ["first", "second"])
def test_the_result_is_a_fixed_point(divergence, argument, rng, instruction_set):
    X, weights = rng.lognormal(size=(300, 3)), rng.random(300)
    found = kmeans(X, 5, divergence, weights, argument=argument, rng=0, tol=0)
    matrix = ig.pairwise(X, found.centres, divergence, argument=argument)
    assert_array_equal(found.labels, matrix.argmin(axis=1))
    assert_array_equal(found.predict(X), found.labels)
    assert_allclose(found.divergences(X), matrix, atol=1e-12)
    assert_allclose(found.divergence, weights @ matrix.min(axis=1))
    assert (np.diff(found.history) < 1e-12).all()

    def own_cost(logs):
        return (weights * (found.labels == 0)) @ ig.pairwise(
            X, np.exp([logs]), divergence, argument=argument
        )[:, 0]

    assert_allclose(np.exp(optimize.minimize(own_cost, np.zeros(3)).x), found.centres[0], rtol=1e-4)
    for unit in 1e-9, 1e9:
        assert_array_equal(
            kmeans(unit * X, 5, divergence, weights, argument=argument, rng=0, tol=0).labels,
            found.labels,
        )


def test_zeros_do_not_swamp_faint_clusters(rng):
    X = rng.poisson(np.repeat([2, 20, 5000], [300, 30, 300]))[:, None]
    assert_allclose(np.sort(kmeans(X, 3, rng=0).centres[:, 0]), [2, 20, 5000], rtol=0.15)


def test_members_and_points_of_a_manifold(rng):
    p = f.Gamma(shape=rng.uniform(1, 9, 200), rate=rng.uniform(1, 3, 200))
    for argument in "first", "second":
        found = kmeans(p, 4, argument=argument, rng=0, tol=0)
        matrix = (
            p.pairwise_kl(found.centres) if argument == "second" else found.centres.pairwise_kl(p).T
        )
        assert_array_equal(found.labels, matrix.argmin(axis=1))
    same = kmeans(p.natural, 4, manifold=p.family.manifold, argument="first", rng=0, tol=0)
    assert_allclose(same.centres, found.centres.natural)


def test_a_photograph_is_quantised_as_well_as_scikit_learn_does():
    pixels = datasets.load_sample_image("flower.jpg")[::3, ::3].reshape(-1, 3)
    theirs = cluster.KMeans(16, random_state=0).fit(pixels)
    for offset in 0, 1e9:
        assert (
            2 * kmeans(pixels + offset, 16, "euclidean", rng=0).divergence < 1.02 * theirs.inertia_
        )


def word_counts():
    """Stretches of three modules of the standard library."""
    texts = [
        re.findall(r"[a-z]+", inspect.getsource(m).lower()) for m in (argparse, statistics, zipfile)
    ]
    pieces = [
        (i, collections.Counter(t[at : at + 300]))
        for i, t in enumerate(texts)
        for at in range(0, 4500, 300)
    ]
    words = sorted(set().union(*[counts for _, counts in pieces]))
    return np.array([[counts[word] for word in words] for _, counts in pieces]), [
        i for i, _ in pieces
    ]


def test_word_counts_with_zeros_dense_or_sparse():
    X, modules = word_counts()
    X = np.pad(X, [(0, 0), (0, 1)])
    found = kmeans(sparse.csr_array(X), 3, rng=0, n_init=8)
    assert metrics.adjusted_rand_score(modules, found.labels) > 0.7
    assert_array_equal(kmeans(X, 3, rng=0, n_init=8).labels, found.labels)
    assert_allclose(found.divergence, ig.kl_divergence(X, found.centres[found.labels]))
    # A word that no row had, and one that only another cluster had
    new = X.copy()
    new[:, -1] = 5
    new[np.arange(len(X)), np.argmax(found.centres[found.labels] == 0, axis=1)] += 1
    assert_array_equal(found.predict(sparse.coo_array(new)), found.labels)
    assert np.isfinite(found.divergences(new)).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("exponent", [-1000, -548, -500, 500, 515, 1015])
def test_squares_out_of_range(exponent, form, rng):
    truth = np.arange(60) % 3
    X = rng.normal(size=(60, 3)) + 20 * np.eye(3)[truth]
    scaled = form(np.ldexp(X, exponent))
    model = ig.estimators.BregmanKMeans(3, random_state=0).fit(scaled)
    means = np.array([X[model.labels_ == label].mean(axis=0) for label in range(3)])
    distances = np.linalg.norm(X[:, None] - means, axis=2)
    assert metrics.adjusted_rand_score(truth, model.labels_) == 1
    assert_array_equal(model.predict(scaled), model.labels_)
    assert_allclose(np.ldexp(model.cluster_centers_, -exponent), means, 0, 1e-13)
    assert_allclose(np.ldexp(model.transform(scaled), -exponent), distances, 1e-12)
    with np.errstate(all="ignore"):
        squares = np.ldexp(distances**2 / 2, 2 * exponent)
    assert_allclose(model.result_.divergences(scaled), squares, 1e-12, 1e-322)
    assert_allclose(model.result_.divergence, squares.min(axis=1).sum(), 1e-12, 1e-321)
    assert_allclose(model.result_.history[-1], squares.min(axis=1).mean(), 1e-9, 1e-321)


def test_powers_out_of_range_are_refused(rng):
    with pytest.raises(ValueError, match="overflows"):
        kmeans(1e200 * rng.random((60, 3)), 3, ig.BetaDivergence(1), rng=0)


def test_few_distinct_rows():
    found = kmeans([[1, 1], [1, 1], [2, 0], [2, 0]], 3, rng=0)
    assert found.divergence == 0
    assert np.isfinite(found.centres).all()


@over_divergences
@pytest.mark.parametrize("weighted", [False, True])
def test_nmf_never_rises_and_ends_where_the_gradient_vanishes(
    divergence, weighted, rng, instruction_set
):
    X, weights = rng.gamma(3, size=(12, 9)), rng.random((12, 9)) * (rng.random((12, 9)) < 0.9)
    found = nmf(X, 2, divergence, weights if weighted else None, rng=0, tol=1e-12, max_iter=20000)
    weights = weights if weighted else 1
    assert (np.diff(found.history) <= 1e-13 * found.history[1:]).all()
    assert_allclose(found.divergence, np.sum(weights * divergence(X, found.W @ found.H, axis=())))
    slopes = weights * divergence.gradient(X, found.W @ found.H, "second")
    assert_allclose(found.W * (slopes @ found.H.T), 0, atol=1e-5 * found.divergence)
    assert_allclose(found.H * (found.W.T @ slopes), 0, atol=1e-5 * found.divergence)
    if not weighted:
        assert_allclose(
            found.transform(X, tol=1e-13) @ found.H, found.W @ found.H, rtol=1e-3, atol=1e-9
        )


def test_known_nmf_traps():
    X = np.array([[1, 2], [3, 6]])
    found = nmf(1e-12 * X, 1, rng=0)
    assert_allclose(found.W @ found.H, 1e-12 * X)
    assert 0 <= nmf(sparse.csr_array(X.T), 1, "euclidean", rng=0).divergence < 1e-20
    assert not nmf(np.zeros((3, 3)), 2, rng=0).W.any()


@pytest.mark.parametrize(
    "divergence", ["kl", "euclidean", ig.BetaDivergence(-0.5), "squared_hellinger"]
)
def test_nmf_on_sparse_words_and_in_any_units(divergence):
    X = np.vstack([word_counts()[0], np.zeros(word_counts()[0].shape[1])])
    dense = nmf(X, 3, divergence, rng=0)
    assert_allclose(
        nmf(sparse.csc_array(X), 3, divergence, rng=0).divergence, dense.divergence, rtol=1e-6
    )
    for unit in 1e-9, 1e9:
        assert_array_equal(
            nmf(unit * X, 3, divergence, rng=0).W.argmax(axis=1), dense.W.argmax(axis=1)
        )


def test_sparse_nmf_never_forms_the_product(rng):
    X = sparse.random_array((100_000, 100_000), density=1e-5, rng=rng)
    assert nmf(X, 2, rng=0, tol=0.1).H.shape == (2, 100_000)


def test_nmf_on_digits_beats_scikit_learn_and_fills_gaps(rng):
    X = datasets.load_digits().data
    theirs = decomposition.NMF(8, solver="mu", beta_loss=1, max_iter=1000, random_state=0).fit(X)
    assert nmf(X, 8, rng=0).divergence < 1.01 * theirs.reconstruction_err_**2 / 2
    hidden = rng.random(X.shape) < 0.2
    found = nmf(np.where(hidden, np.nan, X), 8, "euclidean", rng=0)
    assert np.mean((found.W @ found.H - X)[hidden] ** 2) < 0.7 * np.mean(
        (X.mean(axis=0) - X)[hidden] ** 2
    )


@pytest.mark.parametrize("function", [kmeans, nmf])
@pytest.mark.parametrize(
    ("X", "divergence", "message"),
    [
        ([[1, -1], [1, 1]], "kl", r"X\[0, 1\] is -1"),
        ([[1, np.inf], [1, 1]], "euclidean", r"X\[0, 1\] is inf"),
        ([[1, 0], [1, 1]], "itakura_saito", "X has zeros"),
        ([[1, 2], [1, 1]], "jensen_shannon", "must be one of .euclidean., .kl."),
        ([1, 2], "kl", "X has shape"),
        (np.zeros((0, 2)), "kl", "X has no"),
    ],
)
def test_bad_input(function, X, divergence, message):
    with pytest.raises(ValueError, match=message):
        function(X, 2, divergence)


@pytest.mark.parametrize("function", [kmeans, nmf])
def test_bad_sparse_input(function):
    X = sparse.csr_array(np.eye(3))
    with pytest.raises(TypeError, match="X has dtype complex"):
        function(X * (1 + 1j), 2)
    X.indices[1] = 3
    with pytest.raises(ValueError, match="< 3"):
        function(X, 2)


@pytest.mark.parametrize("name", ["euclidean", "kl", "squared_hellinger"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_divergences_to_centres_keep_their_digits_when_small(name, form, rng):
    X = rng.gamma(0.3, size=(60, 40)) * (rng.random((60, 40)) < 0.5) * np.geomspace(1, 1e4, 40)
    found = kmeans(form(X), 4, name, rng=0)
    between = ig.BetaDivergence(1) if name == "euclidean" else NAMED[name]
    centres = found.centres + 1e-300
    near = centres * (1 + 1e-3 * rng.random(centres.shape))
    expected = between(X, found.centres[found.labels])
    assert_allclose(found.divergence, expected, 1e-12)
    if name != "kl":  # whose centres are blended
        rows = np.vstack([X, near])
        assert_allclose(found.divergences(form(rows)), between(rows[:, None], centres, 2), 1e-10)


def test_more_clusters_than_distinct_rows_whose_means_are_rounded(rng):
    X = rng.random((3, 4))[rng.integers(3, size=5000)]
    assert kmeans(X, 5, "kl", rng.random(5000), rng=0).divergence < 1e-20


@pytest.mark.parametrize("seed", range(6))
def test_clusters_that_cannot_be_kept_filled_are_left_empty(seed):
    rng = np.random.default_rng(seed)
    faint = rng.gamma(3, size=(200, 1)) * (rng.random((200, 1)) < 0.1)
    assert kmeans(faint, 25, "kl", rng=0, max_iter=100).divergence < 1e-3 * faint.sum()
    twins = np.repeat(rng.random((5, 20)), 2, axis=0) * (1 + 1e-9 * rng.random((10, 20)))
    assert kmeans(twins, 10, "euclidean", rng=0, max_iter=100).divergence < 1e-16


def test_least_squares_nmf_is_as_good_as_scikit_learns_and_ends_on_an_exact_fit(rng):
    X = datasets.load_digits().data
    theirs = decomposition.NMF(8, max_iter=1000, random_state=0).fit(X)
    found = nmf(X, 8, "euclidean", rng=0)
    assert found.divergence < 1.01 * theirs.reconstruction_err_**2 / 2
    best = [optimize.nnls(found.H.T, row)[0] for row in X[:20]]
    assert_allclose(found.transform(X[:20]), best, 1e-5, 1e-4)
    assert nmf(rng.random((99, 2)), 2, "euclidean", rng=0).divergence < 1e-9


def test_columns_whose_coordinates_average_to_zero_count():
    found = kmeans([[1, 2], [1, 2], [8, 0.5], [8, 0.5]], 2, argument="first", rng=0)
    assert_allclose(found.divergences([[1, 2]]), ig.pairwise(found.centres, [[1, 2]]).T, atol=1e-20)
    found = kmeans([[1, 0], [2, 0], [8, 0], [9, 0]], 2, ig.BetaDivergence(1), rng=0)
    assert_allclose(found.divergences([[1, 50]]).min(), 1250.125)
    assert_allclose(4 * found.history[-1], found.divergence)


@pytest.mark.parametrize("offset", [1e2, 1e6, 1e9])
@pytest.mark.parametrize("is_even", [True, False])
def test_least_squares_nmf_sees_past_an_offset(offset, is_even, rng):
    level = 1 if is_even else np.outer(rng.uniform(0.5, 1, 100), rng.uniform(0.5, 1, 40))
    X = rng.random((100, 3)) @ rng.random((3, 40)) + 0.01 * rng.random((100, 40)) + offset * level
    least = np.sum(np.linalg.svd(X, compute_uv=False)[4:] ** 2) / 2
    assert nmf(X, 4, "euclidean", rng=0).divergence < 1.1 * least


@pytest.mark.parametrize("offset", [0, 1e6, 1e9])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_least_squares_transform_sees_past_an_offset(offset, form, rng):
    X = rng.random((100, 3)) @ rng.random((3, 40)) + 0.01 * rng.random((100, 40))
    X += offset * rng.random((100, 1))
    found = nmf(X, 4, "euclidean", rng=0)
    least = sum(optimize.nnls(found.H.T, row)[1] ** 2 for row in X)
    assert np.sum((found.transform(form(X)) @ found.H - X) ** 2) < 1.001 * least


@pytest.mark.parametrize("beta", [0, 0.5, 0.95, 1.7])
@pytest.mark.parametrize(("shape", "rank"), [((70, 33), 5), ((24, 131), 1), ((300, 1000), 8)])
def test_weights_of_one_change_no_step_of_nmf(beta, shape, rank, rng, instruction_set):
    X, divergence = rng.gamma(2, size=shape), ig.BetaDivergence(beta, "nmf")
    plain, weighted = (
        nmf(X, rank, divergence, weights, rng=0, callback=lambda status: status.n_iter == 3)
        for weights in (None, [[1]])
    )
    assert_allclose(plain.history, weighted.history, 1e-11)
    assert_allclose(plain.W, weighted.W, 1e-11)
    assert_allclose(plain.H, weighted.H, 1e-11)


@pytest.mark.parametrize("name", ["euclidean", "kl"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(("columns", "k"), [(3, 70), (131, 6), (131, 30)])
def test_long_rows_and_many_centres(name, form, columns, k, rng, instruction_set):
    X = rng.gamma(3, size=(403, 2)) @ rng.random((2, columns)) + rng.random((403, columns))
    X = X.astype(np.float32).astype(float)
    found = kmeans(form(X), k, name, rng=0, tol=0)
    centres = np.array([X[found.labels == label].mean(axis=0) for label in range(k)])
    between = ig.BetaDivergence(1) if name == "euclidean" else NAMED[name]
    matrix = between(X[:, None], centres, 2)
    assert_allclose(found.centres, centres, 1e-6 if form is np.float32 else 1e-12)
    assert_allclose(found.divergence, matrix[np.arange(len(X)), found.labels].sum(), 1e-11)
    assert_array_equal(found.predict(form(X)), found.labels)
    if name == "euclidean" or form is not sparse.csr_array:  # or else the centres are blended
        assert_array_equal(found.labels, matrix.argmin(axis=1))
        rtol = 1e-6 if form is np.float32 else 1e-10
        assert_allclose(found.divergences(form(X)), matrix, rtol, 1e-25)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("columns", "k"), [(3, 1), (3, 30), (131, 3)])
def test_new_rows_are_checked(bad, form, columns, k, rng):
    X = rng.normal(size=(50, columns))
    X[:, 1] = 0  # so that no centre has a slope there
    found = kmeans(X, k, "euclidean", rng=0)
    X[37, 1] = bad
    for method in found.predict, found.divergences:
        with pytest.raises(ValueError, match=rf"X.*\] is {bad}"):
            method(form(X))


def test_nmf_leaves_a_plateau(rng):
    X = rng.random((60, 3)) @ rng.random((3, 20)) + 30
    assert nmf(X, 4, "euclidean", rng=0).divergence < 0.2 * nmf(X, 1, "euclidean").divergence


def test_rows_far_larger_than_a_rescaled_fit_are_refused(rng):
    X = rng.normal(size=(20, 2))
    found = kmeans(1e-200 * X, 2, "euclidean", rng=0)
    for unit in 1e-100, 1:
        with pytest.raises(ValueError, match="too large beside"):
            found.divergences(unit * X)
