"""`pairwise` and `nearest`, against the direct sums that the other tests pin to mpmath."""

import tracemalloc

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import infogeo as ig
from infogeo.divergences.matrices import NAMED

ALL = [*exact.SUMS_OF_TERMS, *exact.RENYIS, ig.BhattacharyyaDivergence()]
FEW = [*exact.NAMED[:4], ig.AlphaDivergence(0.3), ig.BetaDivergence(0.5), ig.RenyiDivergence(0.3)]


def direct(divergence, X, Y, **options):
    return divergence(X[:, None].astype(float), Y[None].astype(float), axis=2, **options)


def rows(rng, kind, divergence, dtype, shape=(130, 70)):
    """Two sets of rows, some of them equal or nearly so."""
    reach = np.log(np.finfo(dtype).max)
    X, Y = {
        "flat": lambda: rng.gamma(1, size=(2, *shape)),
        "peaked": lambda: rng.gamma(0.2, size=(2, *shape)) + 1e-9,
        "alike": lambda: rng.uniform(1, 1.01, (2, *shape)),
        "constant": lambda: rng.uniform(1, 3, (2, shape[0], 1)) * np.ones(shape),
        "zeros": lambda: rng.gamma(1, size=(2, *shape)) * (rng.random((2, *shape)) > 0.01),
        "tiny": lambda: rng.gamma(1, size=(2, *shape)) * np.exp(-0.4 * reach),
        "huge": lambda: rng.gamma(1, size=(2, *shape)) * np.exp(0.4 * reach),
        "wild": lambda: np.exp(rng.uniform(-0.45 * reach, 0.45 * reach, (2, *shape))),
        "sparse": lambda: rng.gamma(1, size=(2, *shape)) * (rng.random((2, *shape)) < 0.06),
    }[kind]()
    if kind in ("zeros", "sparse"):
        X[:, 3] = Y[:, 3] = 0
        X[:, 5] = Y[:, 5] = 1
    gaps = np.append(0, np.logspace(-14, -0.5, 39))[:, None]
    Y[:40] = X[:40] * np.exp(gaps * rng.normal(size=(40, shape[1])))
    if divergence.needs_probabilities:
        X, Y = X / X.sum(1, keepdims=True), Y / Y.sum(1, keepdims=True)
    return X.astype(dtype), Y.astype(dtype)


@pytest.mark.parametrize(("dtype", "rtol"), [("f8", 1e-10), ("f4", 1e-4)])
@pytest.mark.parametrize("divergence", ALL, ids=repr)
def test_every_entry_is_accurate(divergence, dtype, rtol, rng):
    kinds = ["flat", "peaked", "alike", "constant", "zeros", "tiny", "huge", "wild"]
    dense, csr = np.asarray, sparse.csr_array
    for kind, wrap_x, wrap_y in [
        *[(kind, dense, dense) for kind in kinds],
        *[("sparse", *wraps) for wraps in [(csr, csr), (csr, dense), (dense, csr)]],
    ]:
        X, Y = rows(rng, kind, divergence, dtype)
        expected = divergence._pairs(X[:, None].astype(float), Y[None].astype(float), False)
        found = ig.pairwise(wrap_x(X), wrap_y(Y), divergence)
        assert found.dtype == dtype
        usable = (expected > 1e3 * np.finfo(dtype).tiny) | (expected == 0)
        assert (found >= 0).all()
        np.testing.assert_array_equal(found[expected == 0], 0)
        with np.errstate(over="ignore"):
            assert_allclose(found[usable], expected[usable].astype(dtype), rtol, err_msg=kind)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("argument", ["first", "second"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 1300), (1300, 20), (600, 700)])
@pytest.mark.parametrize("divergence", FEW, ids=repr)
def test_nearest_agrees_with_sorting(divergence, n, m, argument, rng):
    X, Y = rng.gamma(1, size=(n, 9)), rng.gamma(1, size=(m, 9))
    options = {"argument": argument, "normalize": True}
    matrix = direct(divergence, *((X, Y) if argument == "second" else (Y, X)), normalize=True)
    matrix = matrix if argument == "second" else matrix.T
    assert_allclose(ig.pairwise(X, Y, divergence, **options), matrix, rtol=1e-10)
    k = min(m, 7)
    values, indices = ig.nearest(X, Y, k, divergence, **options)
    assert_array_equal(indices, np.argsort(matrix)[:, :k])
    assert_allclose(values, np.sort(matrix)[:, :k], rtol=1e-10)


def test_against_scipy(rng):
    X, Y = rng.random((30, 12)), rng.random((50, 12))
    found = ig.pairwise(X, Y, "jensen_shannon", normalize=True)
    assert_allclose(found, cdist(X, Y, "jensenshannon") ** 2, rtol=1e-12)
    assert_allclose(2 * ig.pairwise(X, divergence="total_variation"), cdist(X, X, "cityblock"))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil"])
@pytest.mark.parametrize("density", [0.01, 0.3])
@pytest.mark.parametrize("divergence", FEW, ids=repr)
def test_sparse_against_sparse_and_dense(divergence, density, layout, rng):
    X = rng.integers(1, 9, (40, 300)) * (rng.random((40, 300)) < density)
    X[:, 0] = 1
    Y = X[::-1] + 0.5
    given = sparse.coo_matrix(X).asformat(layout)
    for (first, second), dense in [
        ((given, None), (X, X)),
        ((given, Y), (X, Y)),
        ((Y, given), (Y, X)),
    ]:
        expected = direct(divergence, *dense, normalize=True)
        assert_allclose(ig.pairwise(first, second, divergence, normalize=True), expected, 1e-10)


def test_untidy_sparse_input_is_read_rightly_and_left_alone():
    X = sparse.csr_array(([1.0, 0, 2, 3], [7, 4, 7, 1], [0, 4, 4]), (2, 500))
    before = X.data.copy(), X.indices.copy()
    assert_allclose(ig.pairwise(X), direct(ig.KLDivergence(), X.toarray(), X.toarray()))
    assert_array_equal((X.data, X.indices), before)


def test_sparse_rows_are_never_made_dense(rng):
    columns = rng.choice(rng.integers(10**12, size=50), (700, 5))
    X = sparse.csr_array((np.ones(3500), columns.ravel(), np.arange(701) * 5), (700, 10**12))
    values, indices = ig.nearest(X, X, 1, "jensen_shannon")
    assert not values.any()
    assert (indices[:, 0] <= np.arange(700)).all()


def test_nearest_marks_infinite_neighbours_and_orders_ties():
    Y = np.tile([[1.0, 0], [1, 1]], (700, 1))
    values, indices = ig.nearest([[1, 1]], Y, k=702)
    assert_array_equal(indices[0], [*range(1, 1400, 2), -1, -1])
    assert_array_equal(values[0], [0] * 700 + [np.inf] * 2)


def test_nearest_never_holds_the_matrix(rng):
    X, Y = rng.random((1000, 4)), rng.random((30_000, 4))
    with ig.threads(2):
        tracemalloc.start()
        ig.nearest(X, Y, 3)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 30e6  # the matrix would take 240 MB


@pytest.mark.parametrize(("n", "m", "d"), [(0, 4, 3), (4, 0, 3), (4, 5, 0), (0, 0, 0)])
def test_empty(n, m, d):
    for wrap in np.asarray, sparse.csr_array:
        X, Y = wrap(np.ones((n, d))), wrap(np.ones((m, d)))
        assert_array_equal(ig.pairwise(X, Y), np.zeros((n, m)), strict=True)
        if m:
            assert ig.nearest(X, Y, 2)[1].shape == (n, 2)


def test_rows_of_zeros():
    X = np.zeros((200, 50))
    for wrap in np.asarray, sparse.csr_array:
        assert not ig.pairwise(wrap(X)).any()
        assert_allclose(ig.pairwise(wrap(X), X + 2), 100)


@pytest.mark.parametrize(
    ("dtype", "decimals", "rtol"), [("f8", 10, 1e-10), ("f4", 5, 1e-4), ("f2", 3, 1e-4)]
)
def test_renyi_on_rows_that_sum_to_one_only_roughly(dtype, decimals, rtol, rng):
    X = rng.dirichlet(np.full(12, 0.05), 300).round(decimals).astype(dtype)
    for divergence in ig.BhattacharyyaDivergence(), ig.RenyiDivergence(0), ig.RenyiDivergence(3):
        assert_allclose(ig.pairwise(X, X, divergence), divergence(X[:, None], X, axis=2), rtol)


@pytest.mark.parametrize(("dtype", "rtol"), [("f8", 1e-10), ("f4", 1e-4)])
@pytest.mark.parametrize("name", ["kl", "squared_hellinger", "bhattacharyya", "total_variation"])
@pytest.mark.parametrize(("shape", "m"), [((450, 3), 450), ((1400, 16), 41)])
def test_short_rows(name, dtype, rtol, shape, m, rng, instruction_set):
    divergence = NAMED[name]
    for kind in "flat", "peaked", "alike", "tiny", "huge":
        X, Y = rows(rng, kind, divergence, dtype, shape)
        X[50, 0] = Y[39, 1] = 0
        if divergence.needs_probabilities:
            X, Y = X / X.sum(1, keepdims=True), Y / Y.sum(1, keepdims=True)
        expected = divergence._pairs(X[:, None].astype(float), Y[None, :m].astype(float), False)
        found = ig.pairwise(X, Y[:m], name)
        assert_allclose(found, expected, rtol, 1e3 * np.finfo(dtype).tiny, err_msg=kind)


@pytest.mark.parametrize("stride", [1, 1 << 20])
@pytest.mark.parametrize("name", ["kl", "squared_hellinger"])
def test_sparse_columns_that_are_popular_or_far_apart(name, stride, rng, instruction_set):
    X = rng.gamma(1, size=(90, 400)) * (rng.random((90, 400)) < 0.03)
    X[:, 7], X[45:] = rng.gamma(1, size=90), X[:45] * rng.gamma(1, size=(45, 400))
    i, j = X.nonzero()
    given = sparse.csr_array((X[i, j], (i, j * stride)), (90, 400 * stride))
    assert_allclose(ig.pairwise(given, divergence=name), direct(NAMED[name], X, X), rtol=1e-10)


@pytest.mark.parametrize("name", ["squared_hellinger", "total_variation"])
def test_short_rows_at_the_ends_of_the_range(name, rng):
    X = rng.random((300, 3)) * rng.choice([0, 1e-320, 1e-300, 1, 1.7e308], (300, 1))
    X.flags.writeable = False
    assert_allclose(ig.pairwise(X, X, name), direct(NAMED[name], X, X), rtol=1e-10, atol=2e-323)
