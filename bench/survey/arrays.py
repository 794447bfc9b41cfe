"""Divergences, log-sum-exp and matrices of them, against the NumPy reference and SciPy."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.spatial import distance

import infogeo as ig
from bench.survey.cases import case

FUNCTIONS = {
    "kl_divergence": {},
    "alpha_divergence": {"alpha": -2.7},
    "beta_divergence": {"beta": -0.6},
    "itakura_saito_divergence": {},
    "jensen_shannon_divergence": {},
    "jeffreys_divergence": {},
    "chi_squared_divergence": {},
    "squared_hellinger": {},
    "total_variation": {},
    "renyi_divergence": {"order": 2.5, "normalize": True},
    "bhattacharyya_divergence": {"normalize": True},
    "f_divergence": {"f": lambda u: (u - 1) ** 2 / (u + 1)},
}

#: From two matrices of 20 columns, to the arguments.
INPUTS = {
    "float32": lambda p, q: (p.astype("f"), q.astype("f"), {}),
    "mixed types": lambda p, q: (np.ceil(9 * p).astype(int), q.astype("f"), {}),
    "nine tenths zeros": lambda p, q: (p * (p > 2.3), q, {}),
    "near 1e-300": lambda p, q: (p * 1e-300, q * 1e-300, {}),
    "1e-300 to 1": lambda p, q: (10 ** -(300 * (p % 1)), 10 ** -(300 * (p % 1)) * q, {}),
    "C against Fortran": lambda p, q: (p, np.asfortranarray(q), {}),
    "strided": lambda p, q: (p[::-1, ::2], q[:, 1::2], {}),
    "entrywise": lambda p, q: (p, q, {"axis": ()}),
    "normalised rows": lambda p, q: (p, q, {"axis": 1, "normalize": True}),
}


def both(name: str, *arguments: Any, **options: Any) -> tuple[Any, ...]:
    return tuple(partial(getattr(m, name), *arguments, **options) for m in (ig, ig.reference))


def divergence(name: str, inputs: Any, n: int, rng: Any) -> tuple[Any, ...]:
    p, q, options = inputs(*rng.standard_exponential((2, n // 20, 20)))
    return both(name, p, q, **FUNCTIONS[name] | options)


for name in FUNCTIONS:
    case("Divergences", name, 40, 500_000)(partial(divergence, name, lambda p, q: (p, q, {})))
for name in "kl_divergence", "alpha_divergence", "jensen_shannon_divergence", "squared_hellinger":
    for kind, inputs in INPUTS.items():
        case("Divergences", f"{name}, {kind}", 40, 500_000)(partial(divergence, name, inputs))


@case("Divergences", "gradient of KL", 40, 500_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p, q = rng.standard_exponential((2, n))
    return partial(ig.KLDivergence().gradient, p, q), lambda: np.log(p / q)


@case("Divergences", "gradient of Jensen-Shannon", 40, 500_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    p, q = rng.standard_exponential((2, n))
    return partial(ig.JensenShannonDivergence().gradient, p, q), lambda: np.log(2 * p / (p + q)) / 2


def logs(name: str, axis: Any, scale: float, dtype: str, n: int, rng: Any) -> tuple[Any, ...]:
    x = rng.normal(0, scale, (max(n // 100, 4), min(100, n // 4))).astype(dtype)
    return *both(name, x, axis), partial(getattr(special, name.removesuffix("_plus")), x, axis)


for name in "logsumexp", "logsumexp_plus", "softmax", "log_softmax":
    for settings in (None, 1, "d"), (0, 1, "d"), (1, 1000, "d"), (1, 30, "f"):
        title = "{}, axis {}, scale {}, type {}".format(name, *settings)
        case("Log-sum-exp", title, 40, 500_000)(partial(logs, name, *settings))


@case("Log-sum-exp", "logsumexp with weights", 40, 500_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    return both("logsumexp", rng.normal(size=n), weights=rng.random(n))


def matrix(name: str, width: int, n: int, rng: Any) -> tuple[Any, ...]:
    X, Y = rng.dirichlet(np.full(width, 0.3), n), rng.dirichlet(np.full(width, 0.3), min(n, 200))
    metric = {"jensen_shannon": "jensenshannon", "total_variation": "cityblock"}.get(name)
    peers = {
        "kl": lambda: special.xlogy(X, X).sum(1)[:, None] - X @ np.log(Y).T,
        "squared_hellinger": lambda: 2 - 2 * np.sqrt(X) @ np.sqrt(Y).T,
        "bhattacharyya": lambda: -np.log(np.sqrt(X) @ np.sqrt(Y).T),
        "chi_squared": lambda: X**2 @ (1 / Y).T - 1,
        "itakura_saito": lambda: X @ (1 / Y).T - np.log(X).sum(1)[:, None] + np.log(Y).sum(1),
    }
    return partial(ig.pairwise, X, Y, name), peers.get(name, partial(distance.cdist, X, Y, metric))


for name in "kl", "squared_hellinger", "bhattacharyya", "jensen_shannon", "total_variation":
    for width, usual in (3, 3000), (60, 1000), (2000, 100):
        case("Pairwise", f"{name}, {width} columns", 5, usual)(partial(matrix, name, width))


@case("Pairwise", "sparse squared_hellinger", 5, 300)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    X = sparse.random_array((n, 20_000), density=0.003, format="csr", rng=rng)
    return partial(
        ig.pairwise, X, X, "squared_hellinger"
    ), lambda: X.sum(1)[:, None] + X.sum(1) - 2 * (X.sqrt() @ X.sqrt().T).toarray()


@case("Pairwise", "nearest, one query", 10, 20_000)
def _(n: int, rng: Any) -> tuple[Any, ...]:
    X, Y = rng.dirichlet(np.ones(50), 1), rng.dirichlet(np.ones(50), n)
    return partial(ig.nearest, X, Y, 3), lambda: np.argpartition(-np.log(Y) @ X[0], 3)
