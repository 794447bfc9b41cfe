"""What holds for every family: the laws, SciPy's densities, shapes and precision."""

import pickle

import numpy as np
import pytest
from catalogue import ALL, EXPONENTIAL, definite, over
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import infogeo as ig
from infogeo import families as f

NOT_IN_SCIPY = ["Independent", "Repeated", "Repeated vectors", "BhattacharyyaArc", "Mixture"]
DIVERGENCES = [
    "kl_divergence",
    "jeffreys_divergence",
    "squared_hellinger",
    "bhattacharyya_divergence",
]


@over(ALL)
def test_laws(make, rng):
    f.check_laws(make(rng, (6,)))


@over(ALL, without=NOT_IN_SCIPY)
def test_densities_and_entropies_are_scipys(make, rng, instruction_set):
    for p in make(rng, (3,)):
        frozen, x = p.to_scipy(), p.sample(20, rng)
        logpdf = getattr(frozen, "logpmf" if x.dtype.kind == "i" else "logpdf")
        assert_allclose(p.logpdf(x), [logpdf(each) for each in x], rtol=1e-12, atol=1e-13)
        assert_allclose(p.entropy(), frozen.entropy(), rtol=1e-9)


@over(ALL, without=NOT_IN_SCIPY)
def test_the_way_back_from_scipy(make, rng):
    p = make(rng, ())
    x = p.sample(5, rng)
    assert_allclose(f.from_scipy(p.to_scipy()).logpdf(x), p.logpdf(x), rtol=1e-12)


def test_scipy_arguments_in_any_form():
    assert f.Gamma.from_scipy(stats.gamma(a=[2, 3], scale=0.5)) == f.Gamma(shape=[2, 3], rate=2)
    assert f.from_scipy(stats.gamma(2, 0, 4)) == f.Gamma(shape=2, rate=0.25)
    assert f.from_scipy(stats.chi2(6)) == f.Gamma(shape=3, rate=0.5)
    assert f.from_scipy(stats.Normal(mu=1, sigma=3)) == f.Normal(mean=1, variance=9)
    assert f.from_scipy(stats.norm(0, np.array([5 * 10**9]))).variance == 2.5e19
    product = f.Independent(f.Normal(mean=1, variance=4), f.Poisson(rate=2))
    assert f.from_scipy(product.to_scipy()) == product


@pytest.mark.parametrize(
    "make", [m for m in ALL.values() if m(np.random.default_rng(0), ()).event_shape == ()]
)
def test_samples_have_the_density(make, rng):
    p = make(rng, ())
    x = np.sort(p.sample(5000, rng))
    if x.dtype.kind == "i":
        values, counts = np.unique(x, return_counts=True)
        found, expected = np.cumsum(counts) / len(x), np.cumsum(p.pdf(values))
    else:
        cuts = x[50::100]
        found = np.arange(len(cuts)) / 50
        expected = np.append(0, np.cumsum(integrate.tanhsinh(p.pdf, cuts[:-1], cuts[1:]).integral))
    assert np.abs(found - expected).max() < 0.03


@over(ALL)
def test_divergences_are_means_of_log_ratios(make, rng):
    p, q = make(rng, (2,))
    x = p.sample(20000, rng)
    logs = p.logpdf(x) - q.logpdf(x)

    def agrees(value, draws):
        assert abs(value - draws.mean()) < 5 * draws.std() / len(x) ** 0.5

    agrees(p.kl_divergence(q), logs)
    agrees(np.exp(-0.3 * p.renyi_divergence(q, 0.7)), np.exp(-0.3 * logs))
    agrees(1 - 0.21 * p.alpha_divergence(q, 0.7, "nmf"), np.exp(-0.3 * logs))
    agrees(1 - p.squared_hellinger(q) / 2, np.exp(-logs / 2))
    agrees(np.exp(-p.bhattacharyya_divergence(q)), np.exp(-logs / 2))
    assert p.jeffreys_divergence(q) == p.kl_divergence(q) + q.kl_divergence(p)


@over(ALL)
def test_alpha_and_renyi_pass_through_kl(make, rng):
    p, q = make(rng, (2,))
    for step in -1e-11, 0, 1e-11:
        assert_allclose(p.alpha_divergence(q, -1 + step), p.kl_divergence(q), rtol=1e-7)
        assert_allclose(p.alpha_divergence(q, 1 + step), q.kl_divergence(p), rtol=1e-7)
        assert_allclose(p.renyi_divergence(q, 1 + step), p.kl_divergence(q), rtol=1e-7)
    assert p.renyi_divergence(q, 0) == 0


@over(ALL)
def test_a_member_is_at_no_distance_from_itself(make, rng, instruction_set):
    p = make(rng, (20,))
    for name in DIVERGENCES:
        assert_array_equal(getattr(p, name)(p), 0)
    assert_array_equal(p.renyi_divergence(p, 7), 0)


@over(ALL)
def test_batches_broadcast_like_their_members(make, rng):
    p, q = make(rng, (2, 1)), make(rng, (3,))
    x = q.sample(4, rng)
    assert x.shape == (4, 3, *q.event_shape)
    for name in DIVERGENCES:
        each = [[getattr(a[0], name)(b) for b in q] for a in p]
        assert_allclose(getattr(p, name)(q), each, rtol=1e-11)
    assert_allclose(p.pairwise_kl(q), p.kl_divergence(q)[:, None], rtol=1e-10)
    for name in "logpdf", "score":
        each = [[[getattr(a[0], name)(one) for one in row] for a in p] for row in x]
        assert_allclose(getattr(p, name)(x[:, None]), each, rtol=1e-11, atol=1e-13)
    for name in "entropy", "fisher_information":
        assert_allclose(getattr(q, name)(), [getattr(b, name)() for b in q], rtol=1e-11, atol=1e-14)


@over(ALL)
def test_empty_batches(make, rng):
    p = make(rng, (3,))[:0]
    assert p.entropy().shape == p.kl_divergence(p).shape == p.squared_hellinger(p).shape == (0,)
    assert p.logpdf(p.sample(2, rng)).shape == (2, 0)
    assert p.pairwise_kl().shape == (0, 0)
    assert make(rng, ()).sample(0, rng).shape == (0, *p.event_shape)


@over(ALL)
def test_parameters_broadcast_against_each_other(make, rng):
    p = make(rng, (3,))
    for name in p.parameters:
        mixed = p.family.member(**(p[0].parameters | {name: p.parameters[name]}))
        full, x = p.family.member(**mixed[...].parameters), p.sample(rng=rng)
        for method, arguments in [("logpdf", [x]), ("entropy", []), ("squared_hellinger", [p])]:
            assert_allclose(getattr(mixed, method)(*arguments), getattr(full, method)(*arguments))
        assert_allclose(mixed.fisher_information(), full.fisher_information())
        assert mixed.sample(2, rng).shape == (2, 3, *p.event_shape)


@over(ALL)
def test_the_score_has_the_fisher_information_as_its_covariance(make, rng):
    p = make(rng, ())
    scores = p.score(p.sample(20000, rng))
    products = scores[:, :, None] * scores[:, None]
    error = products.std(axis=0) / len(scores) ** 0.5
    assert (np.abs(products.mean(axis=0) - p.fisher_information()) <= 6 * error + 1e-12).all()


@over(EXPONENTIAL)
def test_kl_without_the_cumulant(make, rng):
    p, q = make(rng, (3,)), make(rng, (2, 1))
    points, weights = p.sigma_points()
    assert_allclose(weights.sum(axis=0), 1)
    assert weights.min() >= 0
    mean = np.sum(weights[..., None] * p.family.statistic(points), axis=0)
    assert_allclose(mean, p.expectation, rtol=1e-9, atol=1e-12)
    assert_allclose(p.cumulant_free_kl(q), p.kl_divergence(q), rtol=1e-8)
    assert_allclose(p.cumulant_free_kl(q, at=p[0].sample(rng=rng)), p.kl_divergence(q), rtol=1e-8)


@over(ALL)
def test_float32_in_float32_out(make, rng):
    wide = make(rng, (3,))
    p = wide.family.member(**{name: np.float32(x) for name, x in wide.parameters.items()})
    x = p.sample(2, rng)
    assert all(value.dtype == "f4" for value in p.parameters.values())
    assert x.dtype == "f4" or x.dtype.kind == "i"
    results = p.logpdf(x), p.entropy(), p.kl_divergence(p[::-1]), p.squared_hellinger(p[0])
    assert all(result.dtype == "f4" for result in results)
    assert_allclose(results[2], wide.kl_divergence(wide[::-1]), rtol=1e-4, atol=1e-6)
    assert p.kl_divergence(wide).dtype == "f8"


def test_python_scalars_have_no_say_in_the_precision():
    assert f.Normal(mean=0, variance=1).logpdf(np.float32([1, 2])).dtype == "f4"
    assert f.Normal(mean=[0], variance=1).logpdf(np.float32([1, 2])).dtype == "f8"
    assert f.Normal(mean=np.float32([0]), variance=1).logpdf(1.5).dtype == "f4"


@over(ALL)
def test_members_and_families_pickle(make, rng):
    p = make(rng, (2,))
    before = p.kl_divergence(p[::-1])
    copy, family = pickle.loads(pickle.dumps((p, p.family)))
    assert copy == p
    assert family == p.family
    assert_array_equal(copy.kl_divergence(p[::-1]), before)
    assert type(p).__name__ in repr(p)


@over(EXPONENTIAL)
def test_manifolds_pickle(make, rng):
    p = make(rng, (2,))
    assert_allclose(
        pickle.loads(pickle.dumps(p.family.manifold)).to_expectation(p.natural), p.expectation
    )


def test_parameters_are_kept_as_given_and_cannot_change():
    shape = np.array([2.0, 3.0])
    p = f.Gamma(shape=shape, rate=1e-300)
    shape[0] = -1
    assert (p.shape.tolist(), p.rate, p.batch_shape) == ([2, 3], 1e-300, (2,))
    with pytest.raises(ValueError, match="read-only"):
        p.shape[0] = -1
    with pytest.raises(AttributeError, match="cannot be changed"):
        p.rate = 2
    eta = np.array([[1.0], [2.0]])
    q = f.Poisson.from_expectation(eta)
    eta[0] = -1
    assert q.rate[0] == 1
    assert not np.shares_memory(q.expectation, q.rate)


@over(ALL, without=["Mixture", "BhattacharyyaArc"])
def test_any_number_of_threads_gives_the_same_bits(make, rng):
    p, q = make(rng, (30000,)), make(rng, ())
    x = p.sample(rng=rng)
    results = []
    for count in 1, 2:
        with ig.threads(count):
            results.append([p.logpdf(x), p.kl_divergence(q), *p.family.fit(x).parameters.values()])
    for first, second in zip(*results, strict=True):
        assert_array_equal(first, second)
    assert_allclose(results[0][0][-5:], p[-5:].logpdf(x[-5:]), rtol=1e-12)


@pytest.mark.parametrize("dim", [1, 24, 25, 60])
def test_small_and_large_matrices_agree_with_scipy(dim, rng):
    p = f.MultivariateNormal(mean=rng.normal(size=(2, dim)), covariance=definite(rng, (2,), dim))
    x = p.sample(9, rng)
    assert_allclose(p.logpdf(x)[:, 1], p[1].to_scipy().logpdf(x[:, 1]))
    assert_allclose(p.kl_divergence(p[::-1]), p.cumulant_free_kl(p[::-1]))
    assert_allclose(f.MultivariateNormal.from_natural(p.natural).mean, p.mean)
    with pytest.raises(ValueError, match=r"covariance\[1\]"):
        f.MultivariateNormal(mean=np.zeros(dim), covariance=[np.eye(dim), -np.eye(dim)])


def test_members_on_the_edge(instruction_set):
    zero, two = f.Poisson(rate=0), f.Poisson(rate=2)
    assert zero.natural == -np.inf
    assert f.Poisson.from_natural(zero.natural) == zero
    assert zero.logpdf([0, 1]).tolist() == [0, -np.inf]
    assert (zero.entropy(), zero.kl_divergence(two), two.kl_divergence(zero)) == (0, 2, np.inf)
    assert_allclose(two.renyi_divergence(zero, 0.25), 2 / 3)
    assert_allclose(zero.renyi_divergence(two, 0), 2)
    assert two.renyi_divergence(zero, 2) == np.inf

    ends = f.Binomial(n=3, probability=[0, 1])
    assert ends.natural.tolist() == [[-np.inf], [np.inf]]
    assert ends.family.from_natural(ends.natural) == ends
    assert ends.logpdf([[0], [3]]).tolist() == [[0, -np.inf], [-np.inf, 0]]
    assert ends.entropy().tolist() == ends.fisher_information().ravel().tolist() == [0, 0]
    assert ends.squared_hellinger(ends[0]).tolist() == [0, 2]
    sure = f.Geometric(probability=1)
    assert (sure.logpdf(0), sure.logpdf(1), sure.entropy(), sure.sample()) == (0, -np.inf, 0, 0)

    uniform = f.VonMisesFisher(direction=[0, 0, 1], concentration=0)
    assert_allclose(uniform.logpdf([1, 0, 0]), -np.log(4 * np.pi))
    assert_allclose(uniform.fisher_information(), np.eye(3) / 3)
    assert f.VonMises.fit([0, np.pi]).concentration < 1e-15


@pytest.mark.parametrize("order", [0, 0.3, 2])
def test_categoricals_with_zeros_match_the_array_divergences(order, rng):
    rows = rng.random((2, 200, 4)) * (rng.random((2, 200, 4)) < 0.6)
    rows[..., 1] += rows.sum(axis=-1) == 0
    rows /= rows.sum(axis=-1, keepdims=True)
    p, q = f.Categorical(probabilities=rows)
    assert_allclose(
        p.renyi_divergence(q, order), ig.renyi_divergence(*rows, order, axis=-1), atol=1e-14
    )
    assert_allclose(
        p.alpha_divergence(q, order, "nmf"),
        ig.alpha_divergence(*rows, order, "nmf", axis=-1),
        atol=1e-14,
    )
    assert_allclose(
        f.Categorical.from_expectation(p.expectation).probabilities, rows[0], atol=1e-15
    )
    assert (p.logpdf(p.sample(50, rng)) > -np.inf).all()


def test_densities_on_the_edge_of_the_support(instruction_set):
    shapes = [0.5, 1, 2]
    assert_allclose(f.Gamma(shape=shapes, rate=3).logpdf(0), [np.inf, np.log(3), -np.inf])
    assert_allclose(f.Beta(a=shapes, b=3).logpdf(0), [np.inf, np.log(3), -np.inf])
    assert_allclose(f.Beta(a=3, b=shapes).logpdf(1), [np.inf, np.log(3), -np.inf])
    found = [f.Weibull(shape=shape, scale=1 / 3).logpdf(0) for shape in shapes]
    assert_allclose(found, [np.inf, np.log(3), -np.inf])
    assert_allclose(f.Dirichlet(concentration=[1, 1, 1]).logpdf([0, 0, 1]), np.log(2))


def test_renyi_beyond_one_is_infinite_where_the_integral_diverges():
    p, q = f.Normal(mean=0, variance=[1.9, 2, 3]), f.Normal(mean=0, variance=1)
    assert_allclose(p.renyi_divergence(q, 2), [-np.log(1.9 * 0.1) / 2, np.inf, np.inf])
    assert p.alpha_divergence(q, 2, "nmf")[2] == q.alpha_divergence(p, -1, "nmf")[2] == np.inf


def test_small_dirichlets_sample_the_vertices(rng):
    x = f.Dirichlet(concentration=[0.002, 0.002]).sample(20000, rng)
    assert_allclose(x.sum(axis=-1), 1)
    assert_allclose(
        np.mean(np.abs(x[:, 0] - 0.5) < 0.49), 1 - 2 * stats.beta.cdf(0.01, 0.002, 0.002), atol=3e-3
    )


def test_concentrated_samples_keep_their_spread(rng):
    angles = f.VonMises(mean=0, concentration=1e20).sample(5000, rng)
    assert_allclose(angles.std(), 1e-10, rtol=0.05)
    x = f.InverseGaussian(mean=1e12, shape=1e-6).sample(5000, rng)
    assert_allclose(np.mean(1 / x), 1e6, rtol=0.1)
