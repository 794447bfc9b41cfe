"""Estimators with their defaults, against scikit-learn's with theirs."""

from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, sparse
from sklearn import cluster, decomposition, mixture, neural_network

from bench.benchmarks.learning import clusters
from bench.survey.cases import case
from infogeo import estimators, families, learning


def compared(pair: tuple[Any, Any], method: str, X: Any, *y: Any) -> tuple[Any, ...]:
    if method == "fit":
        return tuple(partial(model.fit, X, *y) for model in pair)
    return tuple(
        partial(getattr(model.fit(X[:2000], *[each[:2000] for each in y]), method), X)
        for model in pair
    )


def mixtures(
    kind: str, dim: int, k: int, dtype: str, method: str, n: int, rng: Any
) -> tuple[Any, ...]:
    makers = estimators.MixtureModel, mixture.GaussianMixture
    pair = [make(k, covariance_type=kind, random_state=0) for make in makers]
    return compared(pair, method, clusters(rng, n, dim, k, 4).astype(dtype))


for settings, tiny, usual in [
    (("full", 4, 3, "d"), 150, 20_000),
    (("full", 30, 5, "f"), 500, 5000),
    (("diag", 300, 10, "d"), 150, 2000),
    (("tied", 2, 100, "d"), 500, 3000),
]:
    for method in "fit", "predict_proba":
        title = "{} mixture of {} columns, k = {}, type {}, ".format(*settings) + method
        case("Learning", title, tiny, usual)(partial(mixtures, *settings, method))


def kmeans(dim: int, k: int, dtype: str, method: str, n: int, rng: Any) -> tuple[Any, ...]:
    pair = estimators.BregmanKMeans(k, random_state=0), cluster.KMeans(k, random_state=0)
    return compared(pair, method, clusters(rng, n, dim, k, 2).astype(dtype))


for settings, tiny, usual in [
    ((4, 3, "d"), 150, 50_000),
    ((500, 10, "f"), 150, 3000),
    ((16, 300, "d"), 600, 5000),
]:
    for method in "fit", "predict", "transform":
        title = "k-means of {} columns, k = {}, type {}, ".format(*settings) + method
        case("Learning", title, tiny, usual)(partial(kmeans, *settings, method))


def documents(n: int, rng: Any) -> Any:
    topics = rng.integers(10, size=(n, 1)) * 500 * (rng.random((n, 60)) < 0.5)
    words = (rng.zipf(1.3, (n, 60)) + topics) % 5000
    places = np.arange(60 * n, dtype=np.int32) // 60, words.ravel().astype(np.int32)
    return sparse.csr_matrix((np.ones(words.size), places), (n, 5000))


@case("Learning", "k-means of sparse documents", 50, 3000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    pair = estimators.BregmanKMeans(10, random_state=0), cluster.KMeans(10, random_state=0)
    return compared(pair, "fit", documents(n, rng))


def factors(loss: str, is_sparse: bool, method: str, n: int, rng: Any) -> tuple[Any, ...]:
    X = rng.poisson(rng.gamma(0.5, size=(n, 8)) @ rng.gamma(0.5, size=(8, 100))) + 0.0
    solver = "cd" if loss == "frobenius" else "mu"
    ours = estimators.NMF(8, beta_loss=loss, random_state=0)
    theirs = decomposition.NMF(8, beta_loss=loss, solver=solver, random_state=0)
    return compared((ours, theirs), method, documents(n, rng) if is_sparse else X)


for loss in "frobenius", "kullback-leibler":
    for settings in (False, "fit"), (False, "transform"), (True, "fit"):
        title = f"NMF, {loss}, {'sparse' if settings[0] else 'dense'}, {settings[1]}"
        case("Learning", title, 30, 1000)(partial(factors, loss, *settings))


def classifier(method: str, n: int, rng: Any) -> tuple[Any, ...]:
    X = rng.normal(size=(n, 10))
    makers = estimators.NaturalGradientClassifier, neural_network.MLPClassifier
    return compared([make(random_state=0) for make in makers], method, X, X[:, 0] * X[:, 1] > 0)


for method in "fit", "predict":
    case("Learning", f"classifier, {method}", 50, 1000)(partial(classifier, method))


@case("Learning", "LinearGaussian of 50 columns", 100, 10_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, 50)) + rng.normal(size=(n, 50))
    ours = partial(learning.ying_yang, X, learning.LinearGaussian(3), rng=0)
    return ours, partial(decomposition.FactorAnalysis(3).fit, X)


@case("Learning", "mixture of Poissons with missing entries", 150, 5000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    X = rng.poisson(rng.gamma(3, 3, (4, 10))[rng.integers(4, size=n)])
    X = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    return (partial(learning.fit_mixture, X, families.Poisson, 4, rng=0),)


@case("Learning", "mixture of normals with missing entries", 150, 5000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    X = np.where(rng.random((n, 6)) < 0.1, np.nan, clusters(rng, n, 6, 3, 5))
    return (partial(learning.fit_mixture, X, families.MultivariateNormal, 3, rng=0),)


@case("Learning", "robust_fit", 20, 50_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    return (partial(learning.robust_fit, rng.standard_t(2, n), families.Normal),)


@case("Learning", "xnes on a bowl", 2, 3)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    def bowl(x: Any) -> float:
        return x @ x

    evolution = partial(optimize.differential_evolution, bowl, [(-5, 5)] * n, atol=1e-12, rng=0)
    return partial(learning.xnes, bowl, np.ones(n), rng=0), evolution
