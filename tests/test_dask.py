"""On Dask arrays, every result is the one in memory."""

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import infogeo as ig
from infogeo import _dask, families, learning


class Plain(ig.Divergence):
    """Only on probabilities is its sum non-negative; that of a block need not be."""

    def term(self, p, q):
        return p * np.log(p / q)


DIVERGENCES = [
    ig.KLDivergence(),
    ig.JensenShannonDivergence(),
    ig.BetaDivergence(0.5),
    ig.BhattacharyyaDivergence(),
    *map(ig.RenyiDivergence, [0, 1, 3, 900, np.inf]),
    Plain(),
]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def workers():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def on_workers(workers, in_this_thread):
    with dask.config.set(scheduler=workers):
        yield


def assert_same(lazy, expected, rtol=1e-13):
    assert isinstance(lazy, da.Array)
    found = np.asarray(lazy.compute())
    assert lazy.shape == found.shape == np.shape(expected)
    assert lazy.dtype == found.dtype == expected.dtype
    assert_allclose(found, expected, rtol=rtol)


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 1)])
@pytest.mark.parametrize("divergence", DIVERGENCES, ids=lambda d: type(d).__name__)
def test_divergences(divergence, axis, rng):
    p, q = rng.random((2, 9, 10)) ** 4
    lazy = divergence(da.from_array(p, (4, 10)), da.from_array(q, (5, 10)), axis, normalize=True)
    assert_same(lazy, divergence(p, q, axis, normalize=True))
    p, q = (x / x.sum(axis, keepdims=True) for x in (p, q))
    lazy = divergence(da.from_array(p, (4, 3)), q, axis, keepdims=True)
    assert_same(lazy, divergence(p, q, axis, keepdims=True))


@pytest.mark.parametrize("order", [0, 0.5, 2, np.inf])
def test_renyi_of_close_disjoint_and_equal_arrays(order):
    p = np.array([[0.25, 0.75, 0, 0]] * 4)
    q = np.array([p[0], [0.25 + 1e-9, 0.75 - 1e-9, 0, 0], [0, 0, 0.5, 0.5], [1e-200, 0, 0, 1]])
    lazy = ig.renyi_divergence(da.from_array(p, (2, 1)), q, order, axis=1)
    assert_same(lazy, ig.renyi_divergence(p, q, order, axis=1))


@pytest.mark.parametrize("q", [2.0, np.float32(2), np.arange(1, 7), np.ones((3, 1, 1), "f")])
@pytest.mark.parametrize("axis", [None, (), -1])
def test_types_and_broadcasting(q, axis, rng):
    p = rng.random((5, 6), np.float32)
    lazy = ig.kl_divergence(da.from_array(p, 4), q, axis)
    assert_same(lazy, ig.kl_divergence(p, q, axis), 1e-6)


def test_nothing_is_computed_until_asked():
    x = da.ones((8, 4), chunks=(4, 2)).map_blocks(lambda _: 1 / 0, meta=np.empty((0, 0)))
    results = [ig.kl_divergence(x, x, normalize=True), ig.softmax(x), ig.logsumexp(x, 0)]
    results += [ig.pairwise(x), *ig.nearest(x, x), ig.KLDivergence().gradient(x, 1)]
    for result in results:
        with pytest.raises(ZeroDivisionError):
            result.compute()


def test_errors_say_where():
    p = np.ones((8, 4))
    p[5, 3] = -2
    lazy = da.from_array(p, (4, 2))
    with pytest.raises(ValueError, match=r"starts at \[4, 2\]: p\[1, 1\] is -2"):
        ig.kl_divergence(lazy, 1).compute()
    with pytest.raises(ValueError, match=r"starts at \[4\]: X\[1, 3\] is -2"):
        learning.kmeans(lazy.rechunk((4, 4)), 2)
    with pytest.raises(ValueError, match="needs probabilities"):
        ig.renyi_divergence(abs(lazy), abs(lazy), 2).compute()
    with pytest.raises(ValueError, match="not a divergence"):
        Plain()(abs(lazy), 3).compute()
    with pytest.raises(ValueError, match="unknown size"):
        ig.logsumexp(lazy[lazy > 0])
    with pytest.raises(TypeError, match=r"X.compute\(\)"):
        learning.nmf(lazy, 2)


def test_gradients(rng):
    p, q = rng.random((2, 6, 8))
    for settings in [{}, {"axis": 1, "normalize": True}, {"normalize": True}]:
        lazy = ig.KLDivergence().gradient(da.from_array(p, 3), q, "second", **settings)
        assert_same(lazy, ig.KLDivergence().gradient(p, q, "second", **settings))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("function", [ig.logsumexp, ig.logsumexp_plus, ig.softmax, ig.log_softmax])
def test_log_sum_exp(function, axis, rng):
    edges = [[0, -50, -np.inf, -60], [np.inf, 1, 2, np.inf], [-np.inf] * 4, [1, 2, 3, np.nan]]
    for x in [1e6 + rng.normal(size=(7, 4)), rng.random((7, 4), np.float32), np.array(edges)]:
        for chunks in [(3, 2), (3, 4)]:
            rtol = 200 * np.finfo(x.dtype).eps
            assert_same(function(da.from_array(x, chunks), axis), function(x, axis), rtol)


def test_weights_and_coordinates(rng):
    x, weights = rng.normal(size=(6, 5)), np.arange(5)
    lazy = da.from_array(x, 2)
    assert_same(ig.logsumexp(lazy, 1, weights=weights), ig.logsumexp(x, 1, weights=weights))
    assert_same(ig.softmax_plus(lazy), ig.softmax_plus(x))
    assert_same(ig.logit_plus(ig.softmax_plus(lazy)), x, 1e-11)


@pytest.mark.parametrize("argument", ["first", "second"])
def test_pairwise_and_nearest(argument, rng):
    X, Y = rng.poisson(2, (11, 4)) + 0.0, rng.poisson(2, (13, 4)) + 0.0
    Y[9] = Y[2]
    settings = {"divergence": "kl", "argument": argument}
    matrix, best = ig.pairwise(X, Y, **settings), ig.nearest(X, Y, 6, **settings)
    lazy_x, lazy_y = da.from_array(X, (4, 2)), da.from_array(Y, (5, 4))
    for x, y in [(lazy_x, Y), (X, lazy_y), (lazy_x, lazy_y), (lazy_x, sparse.csr_array(Y))]:
        assert_same(ig.pairwise(x, y, **settings), matrix, 1e-10)
        for found, expected in zip(ig.nearest(x, y, 6, **settings), best, strict=True):
            assert_same(found, expected, 1e-10)


def test_blocks_of_a_pairwise_matrix_stay_small():
    matrix = ig.pairwise(da.ones((40_000, 3), chunks=(20_000, 3)))
    assert np.prod(matrix.chunksize) <= 2**24 + 2**13


def test_xarray_around_dask_stays_lazy():
    p = xr.DataArray([[1.0, 2], [3, 4]], dims=["day", "word"])
    assert_same(ig.kl_divergence(p.chunk(1), p + 1, 1), ig.kl_divergence(p, p + 1, 1))
    with pytest.raises(ValueError, match="dimension"):
        ig.kl_divergence(p.chunk(1), p.T)


def clusters(rng, n=9000):
    return np.array([[2.0, 9, 30], [12, 3, 20], [20, 20, 4]])[rng.integers(3, size=n)]


def assert_same_fit(found, expected):
    assert found.n_iter == expected.n_iter
    assert_allclose(found.log_likelihood, expected.log_likelihood, rtol=1e-12)
    assert_allclose(found.mixture.weights, expected.mixture.weights, rtol=1e-9)
    assert_allclose(found.mixture.components.natural, expected.mixture.components.natural, 1e-8)


@pytest.mark.parametrize("case", ["normal", "far", "missing", "counts", "outcomes", "weighted"])
def test_mixtures(case, rng):
    x, family, weights = rng.normal(clusters(rng)), families.MultivariateNormal, None
    if case == "far":
        x[::2] += 1e7
    elif case == "missing":
        x[:5000, 1] = x[::7, 2] = np.nan
    elif case == "counts":
        x, family = rng.poisson(clusters(rng)), families.Poisson
    elif case == "outcomes":
        x, family = (np.sort(clusters(rng), axis=0) // 5).astype(int), families.Categorical
    elif case == "weighted":
        weights = rng.integers(3, size=len(x))
    lazy = da.from_array(x, ((2500, 0, 2500, 4000), (2, 1)))
    expected = learning.fit_mixture(x, family, 3, weights, rng=0)
    found = learning.fit_mixture(lazy, family, 3, weights, rng=0)
    assert_same_fit(found, expected)
    for method in ["logpdf", "posteriors", "predict", "impute"]:
        assert_same(getattr(found.mixture, method)(lazy), getattr(found.mixture, method)(x), 1e-9)
    assert_allclose(found.mixture.bic(lazy, weights), expected.mixture.bic(x, weights))


def test_harmony(rng):
    x = rng.poisson(clusters(rng, 3000))
    found = learning.harmony_mixture(da.from_array(x, 1500), families.Poisson, 5, rng=0)
    assert_same_fit(found, learning.harmony_mixture(x, families.Poisson, 5, rng=0))


def assert_same_clusters(found, expected):
    assert_same(found.labels, expected.labels)
    assert_allclose(found.centres, expected.centres, rtol=1e-11)
    assert_allclose(found.divergence, expected.divergence, rtol=1e-11, atol=1e-20)


@pytest.mark.parametrize("case", ["kl", "euclidean", "squared_hellinger", "sparse", "repeats"])
def test_kmeans(case, rng):
    x = rng.poisson(clusters(rng)) + 1e9 * (case == "euclidean")
    if case == "repeats":  # which leaves a cluster empty
        x = clusters(rng)
    weights, lazy = rng.random(len(x)), da.from_array(x, (2500, 3))
    if case == "sparse":
        x, lazy = sparse.csr_array(x), lazy.map_blocks(sparse.csr_array, dtype=float)
    name = "kl" if case in ("sparse", "repeats") else case
    found = learning.kmeans(lazy, 4, name, da.from_array(weights, 4000), rng=0)
    assert_same_clusters(found, learning.kmeans(x, 4, name, weights, rng=0))
    assert_same(found.divergences(lazy), found.divergences(x))


def test_on_worker_processes(on_workers, rng):
    x = rng.poisson(clusters(rng)) + 0.0
    lazy = da.from_array(x, (450, 3)).persist()
    assert_same(ig.kl_divergence(lazy, x[0] + 1), ig.kl_divergence(x, x[0] + 1))
    lazy_renyi = ig.renyi_divergence(lazy, 1, 2, axis=0, normalize=True)
    assert_same(lazy_renyi, ig.renyi_divergence(x, 1, 2, axis=0, normalize=True))
    assert_same(ig.logsumexp(lazy, 0), ig.logsumexp(x, 0))
    assert_same(ig.pairwise(lazy, x[:5]), ig.pairwise(x, x[:5]), 1e-10)
    assert_array_equal(ig.nearest(x[:5] + 0.1, lazy)[1].compute(), ig.nearest(x[:5] + 0.1, x)[1])
    for family in [families.Poisson, families.MultivariateNormal]:
        fits = [learning.fit_mixture(each, family, 3, rng=0) for each in (lazy, x)]
        assert_same_fit(*fits)
    assert_same_clusters(learning.kmeans(lazy, 3, rng=0), learning.kmeans(x, 3, rng=0))


def test_empty_blocks_and_masks(rng):
    x = rng.random((4, 2))
    lazy = da.from_array(x, ((2, 0, 2), (1, 0, 1)))
    assert_same(ig.softmax(lazy, 0), ig.softmax(x, 0))
    assert_same(
        ig.kl_divergence(da.from_array(x[:1], ((0, 1), 2)), x, 1), ig.kl_divergence(x[:1], x, 1)
    )
    with pytest.raises(TypeError, match="masked"):
        ig.logsumexp(da.ma.masked_greater(lazy, 0.5))


def test_a_function_reaches_the_workers_with_its_arrays_aligned(on_workers):
    held = [np.ones(n) for n in range(1, 9)]
    blocks = _dask.Blocks(da.ones((4, 2), chunks=(2, 2)), None)
    assert blocks.gather(lambda *_: all(each.flags.aligned for each in held), all)
    inside = _dask.each_block(lambda x: x * all(a.flags.aligned for a in held), [da.ones(2)], float)
    assert inside.compute().all()
