"""Mixtures, k-means and NMF against scikit-learn: twenty iterations, and whole fits."""

import warnings
from functools import partial
from typing import Any

import numpy as np

import infogeo as ig
from infogeo import families as f

from .common import Call, Slow, peer

STEPS = 20


def clusters(rng: Any, rows: int, dim: int, count: int, apart: float, shares: Any = None) -> Any:
    """Unit normals, of which the two nearest centres are so far apart."""
    centres = rng.normal(size=(count, dim))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=-1) + np.diag([np.inf] * count)
    return centres[rng.choice(count, rows, p=shares)] * (apart / gaps.min()) + rng.normal(
        size=(rows, dim)
    )


def quietly(function: Any, *arguments: Any, **options: Any) -> Call:
    def call() -> Any:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **options)

    return call


class _Fits(Slow):
    param_names = ("problem", "work", "implementation")
    objective: Any

    def time_call(self, *_: str) -> None:
        self.call()

    def track_objective(self, _: str, work: str, __: str) -> float:
        """To be minimised, and positive."""
        return float(self.objective(self.call())) if work == "whole fit" else np.nan


MIXTURES = {
    "full 2e5 x 2, k = 8": (200_000, 2, 8),
    "full 1e5 x 16, k = 16": (100_000, 16, 16),
    "full 5e4 x 64, k = 8": (50_000, 64, 8),
    "diag 1e5 x 32, k = 32": (100_000, 32, 32),
}


class Mixtures(_Fits):
    """Iterations are plain, from a given start, and with all that a call costs besides."""

    params = (list(MIXTURES), ["iterations", "whole fit"], ["core", "sklearn"])

    def prepare(self, problem: str, work: str, implementation: str) -> Call:
        (rows, dim, k), kind, rng = MIXTURES[problem], problem.split()[0], np.random.default_rng(1)
        X, even = clusters(rng, rows, dim, k, 3), np.full(k, 1 / k)
        ones = np.ones((k, dim)) if kind == "diag" else np.tile(np.eye(dim), (k, 1, 1))
        if implementation == "sklearn":
            self.objective = lambda model: -model.score(X)
            start = {"weights_init": even, "means_init": X[:k], "precisions_init": ones}
            start |= {"init_params": "random_from_data", "tol": 0, "max_iter": STEPS}
            settings = start if work == "iterations" else {}
            make = partial(
                peer("sklearn.mixture").GaussianMixture, k, covariance_type=kind, random_state=0
            )
            return quietly(make(**settings).fit, X)
        self.objective = lambda fit: -fit.log_likelihood / rows
        family = (
            f.DiagonalNormal.family(dim) if kind == "diag" else f.MultivariateNormal.family(dim)
        )
        members = family.member(
            mean=X[:k], **{"variance" if kind == "diag" else "covariance": ones}
        )
        start = {"start": ig.learning.FittedMixture(even, members), "accelerate": False}
        settings = start | {"tol": 0, "max_iter": STEPS} if work == "iterations" else {}
        return quietly(ig.learning.fit_mixture, X, family, k, rng=0, **settings)


class KMeans(_Fits):
    """Ours is under KL and theirs Euclidean, so the objectives cannot be compared."""

    params = (["2e5 x 32, k = 32"], ["iterations", "whole fit"], ["core", "sklearn"])

    def prepare(self, problem: str, work: str, implementation: str) -> Call:
        rng, self.objective = np.random.default_rng(1), lambda _: np.nan
        X = np.exp(clusters(rng, 200_000, 32, 32, 0.1 if work == "iterations" else 3) / 4)
        limits = {"tol": 0, "max_iter": 3 * STEPS, "n_init": 1} if work == "iterations" else {}
        if implementation == "core":
            return quietly(ig.learning.kmeans, X, 32, "kl", rng=0, **limits)
        start = {"init": X[:32]} if work == "iterations" else {}
        return quietly(peer("sklearn.cluster").KMeans(32, random_state=0, **limits, **start).fit, X)


class Factorization(_Fits):
    params = (["beta 1", "beta 0", "beta 0.5"], ["iterations", "whole fit"], ["core", "sklearn"])

    def prepare(self, problem: str, work: str, implementation: str) -> Call:
        rng, beta = np.random.default_rng(1), float(problem.split()[1])
        X = rng.gamma(0.5, size=(2000, 20)) @ rng.gamma(0.5, size=(20, 1025))
        X, divergence = X * rng.gamma(10, 0.1, X.shape), ig.BetaDivergence(beta, "nmf")
        limits = {"tol": 0, "max_iter": STEPS} if work == "iterations" else {}
        if implementation == "core":
            self.objective = lambda found: found.divergence
            return quietly(
                ig.learning.nmf, X, 20, divergence, rng=0, accelerate=not limits, **limits
            )
        self.objective = lambda model: model.reconstruction_err_**2 / 2
        settings = limits | {"init": "random"} if limits else {}
        return quietly(
            peer("sklearn.decomposition")
            .NMF(20, solver="mu", beta_loss=beta, random_state=0, **settings)
            .fit,
            X,
        )


def chosen_count(method: str, X: Any, seed: int) -> int:
    if method == "core":
        return len(ig.learning.harmony_mixture(X, f.MultivariateNormal, rng=seed).mixture.weights)
    mixture = peer("sklearn.mixture")
    if method == "bic sweep":
        models = (mixture.GaussianMixture(k, random_state=seed).fit(X) for k in range(1, 13))
        return int(min(models, key=lambda model: model.bic(X)).n_components)
    model = mixture.BayesianGaussianMixture(n_components=12, max_iter=500, random_state=seed)
    return int(np.count_nonzero(np.bincount(model.fit_predict(X)) > X.shape[1] + 1))


class ChoiceOfK(Slow):
    """Twenty layouts each, of up to 8 clusters in 2 to 10 dimensions, with at most 12 allowed."""

    params = (["six apart", "three apart", "one of 0.5%"], ["core", "bic sweep", "bayesian"])
    param_names = ("clusters", "implementation")
    repeat = 1

    def prepare(self, kind: str, implementation: str) -> Call:
        rng, layouts, rare = np.random.default_rng(1), [], kind == "one of 0.5%"
        for _ in range(20):
            k, dim = rng.integers(1 + rare, 9), rng.integers(2, 11)
            shares = np.append(0.005, np.full(k - 1, 0.995 / (k - 1))) if rare else None
            layouts.append(
                (
                    k,
                    clusters(
                        rng,
                        10000 if rare else 300 * k,
                        dim,
                        k,
                        3 if kind == "three apart" else 6,
                        shares,
                    ),
                )
            )
        return quietly(
            lambda: sum(chosen_count(implementation, X, i) == k for i, (k, X) in enumerate(layouts))
        )

    def time_call(self, *_: str) -> None:
        self.call()

    def track_found(self, *_: str) -> Any:
        return int(self.call())
