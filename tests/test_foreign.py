"""pandas and xarray inputs, whose labels must agree; and tensors that must not be converted."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import infogeo as ig
from infogeo import estimators, fisher_rao, graphical, learning, manifolds, plot, projections
from infogeo import families as f

rng = np.random.default_rng(0)
WORDS, DAYS = ["tea", "milk", "jam"], [f"day {i}" for i in range(12)]
TABLE = pd.DataFrame(rng.dirichlet([9, 9, 9], 12), DAYS, WORDS)
ROW, COLUMN = TABLE.iloc[0], TABLE["tea"]
NOISE = rng.random(TABLE.shape)
SQUARE = TABLE.T @ TABLE
CATEGORICAL, NORMAL = f.Categorical(probabilities=ROW), f.DiagonalNormal.fit(TABLE)


def rain():
    return graphical.FactorGraph({"word": WORDS})


#: Each is given `ROW` or, for `BY_DAY`, `COLUMN`: in the right order, and then in another.
BY_WORD = {
    "kl": lambda x: ig.kl_divergence(ROW, x),
    "broadcast": lambda x: ig.renyi_divergence(TABLE, x, 2, axis=1),
    "gradient": lambda x: ig.KLDivergence().gradient(x, TABLE),
    "logsumexp": lambda x: ig.logsumexp(TABLE, 1, weights=x),
    "pairwise": lambda x: ig.pairwise(TABLE, x.to_frame().T),
    "nearest": lambda x: ig.nearest([x], TABLE),
    "list": lambda x: projections.centroid([ROW, x]),
    "chernoff": lambda x: ig.chernoff_information(TABLE.iloc[1], x),
    "manifold": lambda x: manifolds.Euclidean(3).bregman_divergence(TABLE, x),
    "parameters": lambda x: f.Gamma(shape=ROW, rate=x),
    "covariance": lambda x: f.MultivariateNormal(mean=x, covariance=SQUARE),
    "features": lambda x: f.FiniteFeatures(features=TABLE**2, theta=x),
    "members": lambda x: CATEGORICAL.kl_divergence(f.Categorical(probabilities=x)),
    "batches": lambda x: f.Poisson(rate=ROW).kl_divergence(f.Poisson(rate=x)),
    "rao": lambda x: fisher_rao.distance(CATEGORICAL, f.Categorical(probabilities=x)),
    "logpdf": lambda x: pickle.loads(pickle.dumps(NORMAL)).logpdf(x),
    "separate fits": lambda x: f.Gamma.fit(TABLE).logpdf(x),
    "accumulator": lambda x: f.Dirichlet.family.accumulator().add(TABLE).add([x]),
    "prior": lambda x: f.Multinomial.fit(
        TABLE.gt(0).astype(int), prior=f.Dirichlet(concentration=x)
    ),
    "mixture": lambda x: learning.fit_mixture(TABLE, f.Gamma, 1).mixture.predict([x]),
    "online": lambda x: learning.OnlineMixture(f.Normal, 1).update(TABLE).update([x]),
    "kmeans": lambda x: learning.kmeans(TABLE, 2, rng=0).predict([x]),
    "nmf": lambda x: learning.nmf(TABLE, 1, rng=0).transform([x]),
    "machine": lambda x: learning.ying_yang(TABLE, learning.LinearGaussian(1), rng=0).denoise([x]),
    "robust": lambda x: learning.robust_fit(TABLE + NOISE, f.MultivariateNormal, 0).member.pdf(x),
    "components": lambda x: learning.fit_mixture(TABLE, f.Gamma, 2, rng=0).mixture.components.pdf(
        x
    ),
    "diagonal": lambda x: f.DiagonalNormal(mean=ROW, variance=1).logpdf(x),
    "factors": lambda x: f.Independent(f.Poisson(rate=ROW), f.Poisson(rate=x)),
    "worth": lambda x: f.ConjugatePrior(f.Poisson(rate=ROW), x),
    "derived": lambda x: projections.centroid(
        f.Categorical(probabilities=TABLE)
    ).point.kl_divergence(f.Categorical(probabilities=x)),
    "ball": lambda x: projections.e_projection(
        CATEGORICAL, projections.Ball(f.Categorical(probabilities=x), 0.1, argument="first")
    ),
    "coordinates": lambda x: projections.e_projection(
        CATEGORICAL, projections.Affine(x.drop("tea"), 0.2, "m")
    ),
    "late in a list": lambda x: ig.pairwise([ROW.values, ROW, x]),
    "code": lambda x: graphical.decode_ldpc(TABLE.gt(0), x),
    "picture": lambda x: plot.geodesic(TABLE.iloc[1], x, ax=Figure().subplots()),
    "corners": lambda x: plot.points(x, ax=plot.simplex(labels=WORDS, ax=Figure().subplots())),
    "rake": lambda x: projections.rake(TABLE, {1: x}),
    "sinkhorn": lambda x: projections.sinkhorn(None, x, TABLE, 1),
    "entropy": lambda x: projections.maximum_entropy(TABLE, x / 100 + TABLE.mean().values * 0.99),
    "set": lambda x: projections.alpha_projection(ROW, projections.Affine(x, 1, "masses"), 0),
    "bound": lambda x: fisher_rao.cramer_rao_bound(SQUARE, jacobian=[x]),
    "spins": lambda x: graphical.SpinModel.from_matrix(x, SQUARE * (1 - np.eye(3))),
    "table": lambda x: rain().add_factor(["word"], x),
    "evidence": lambda x: graphical.exact(rain(), {"word": x}),
}
BY_DAY = {
    "fit": lambda x: f.Dirichlet.fit(TABLE, x),
    "members": lambda x: learning.kmeans(f.Categorical(probabilities=TABLE), 2, sample_weight=x),
    "cauchy": lambda x: f.Cauchy.fit(TABLE["jam"], x),
    "mixture": lambda x: learning.fit_mixture(TABLE, f.Normal, 1, x),
    "kmeans": lambda x: learning.kmeans(TABLE, 2, "kl", x),
    "robust": lambda x: learning.robust_fit(TABLE["jam"], f.Normal, 0.1, x),
    "estimator": lambda x: estimators.MixtureModel().fit(TABLE[WORDS[1:]], sample_weight=x),
    "classifier": lambda x: estimators.NaturalGradientClassifier((), tol=1).fit(TABLE, x > 0.3),
    "centroid": lambda x: projections.centroid(TABLE, x),
    "alpha mean": lambda x: manifolds.AlphaMeasures(3, 0).mean(TABLE, x),
    "frechet": lambda x: fisher_rao.frechet_mean(f.Poisson(rate=TABLE["jam"]), x),
    "prior": lambda x: projections.maximum_entropy(TABLE, TABLE.mean(), prior=x),
}


@pytest.mark.parametrize(
    ("call", "x"),
    [pytest.param(call, ROW, id=name) for name, call in BY_WORD.items()]
    + [pytest.param(call, COLUMN, id=f"{name} by day") for name, call in BY_DAY.items()],
)
def test_labels_that_disagree_are_refused(call, x):
    call(x)
    with pytest.raises(ValueError, match="labels"):
        call(x[::-1])


def test_what_has_no_labels_goes_by_position():
    expected = ig.kl_divergence(TABLE.values, ROW.values[::-1], 1)
    assert_allclose(ig.kl_divergence(TABLE, ROW[::-1].values, 1), expected)
    assert_allclose(ig.kl_divergence(TABLE, TABLE[:1], 1), ig.kl_divergence(TABLE, ROW, 1))
    assert_allclose(CATEGORICAL.logpdf(pd.Series([2, 0], ["a", "b"])), np.log(ROW.values[[2, 0]]))


def test_equal_labels_of_different_types_agree():
    plain, nullable = (pd.Series([1, 1, 2], dtype=t).value_counts() for t in ("int64", "Int64"))
    assert ig.kl_divergence(plain, nullable) == 0


def test_xarray():
    p = xr.DataArray(SQUARE.values, {"first": WORDS, "second": WORDS})
    assert ig.kl_divergence(p, p) == 0
    assert ig.kl_divergence(p, SQUARE) == 0
    f.MultivariateNormal(mean=p[0], covariance=p)
    for q in p.T, p[:, 0], p.drop_vars(["first", "second"]).T:
        with pytest.raises(ValueError, match="dimension"):
            ig.kl_divergence(p, q)
    with pytest.raises(ValueError, match="'tea' and 'jam' at position 0"):
        ig.kl_divergence(p, p.sortby("first"))


def test_mixed_and_nullable_columns():
    frame = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [True, False, True]})
    fits = [learning.fit_mixture(X, f.Poisson, 1) for X in (frame, [[1, 1], [np.nan, 0], [3, 1]])]
    assert_allclose(fits[0].log_likelihood, fits[1].log_likelihood)
    with pytest.raises(ValueError, match=r"p\[1, 0\] is nan"):
        ig.kl_divergence(frame, 1)


class Tensor:
    """What PyTorch's and JAX's have in common. Reading it counts as a copy."""

    def __init__(self, values, device=1, requires_grad=False):
        self.values, self.device, self.requires_grad, self.reads = values, device, requires_grad, 0

    def __dlpack_device__(self):
        return self.device, 0

    def __array__(self, dtype=None, copy=None):
        self.reads += 1
        return np.asarray(self.values)


@pytest.mark.parametrize(
    ("settings", "message"), [({"device": 2}, "on a GPU"), ({"requires_grad": True}, "gradient")]
)
@pytest.mark.parametrize(
    ("call", "values"),
    [
        (ig.logsumexp, [1.0, 2]),
        (lambda x: ig.kl_divergence([x, x], 1), [1.0, 2]),
        (lambda x: ig.alpha_divergence(1, 2, x), 0.5),
        (ig.pairwise, TABLE),
        (lambda x: f.Poisson(rate=x), 2.0),
        (lambda x: learning.kmeans(x, 2), TABLE),
        (lambda x: projections.sinkhorn(None, None, x, 1), TABLE),
        (lambda x: estimators.NMF(1).fit(x), TABLE),
    ],
)
def test_tensors_that_would_lose_something_are_refused(call, values, settings, message):
    with pytest.raises(TypeError, match=message):
        call(tensor := Tensor(values, **settings))
    assert not tensor.reads


def test_a_tensor_in_main_memory_is_read():
    assert_array_equal(ig.softmax(Tensor([1.0, 1])), [0.5, 0.5])
