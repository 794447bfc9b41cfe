"""Raking, Sinkhorn and maximum entropy. Every solver is run to the same residual."""

from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

import infogeo as ig

from .common import Call, Slow, Timed, peer


def rake_by_numpy(table: Any, margins: dict[Any, Any], tol: float) -> Any:
    table = table.copy()
    while True:
        change = 0
        for number, (axes, margin) in enumerate(margins.items()):
            (summed,) = {0, 1, 2} - set(axes)
            ratio = margin / table.sum(summed)
            table *= np.expand_dims(ratio, summed)
            change += np.abs(ratio - 1).max() if number else 0
        if change <= tol:
            return table


class Raking(Timed):
    params = (["independent cells", "associated axes"], ["core", "numpy"])
    param_names = ("table", "implementation")

    def prepare(self, kind: str, implementation: str) -> Call:
        rng = np.random.default_rng(1)
        table, truth = rng.lognormal(size=(2, 100, 100, 100))
        if kind == "associated axes":
            x, y, z = np.ix_(*[np.linspace(-1.5, 1.5, 100)] * 3)
            truth *= np.exp(x * y + y * z + x * z)
        margins = {(0, 1): truth.sum(2), (0, 2): truth.sum(1), (1, 2): truth.sum(0)}
        solve = ig.projections.rake if implementation == "core" else rake_by_numpy
        return partial(solve, table, margins, tol=1e-9)

    def time_call(self, *_: str) -> None:
        self.call()


class Sinkhorn(Slow):
    """Squared distances between two clouds in the unit square. POT runs with its defaults."""

    params = (["0.1", "0.01", "0.003"], ["core", "pot", "pot log"])
    param_names = ("regularization", "implementation")

    def prepare(self, regularization: str, implementation: str) -> Call:
        ot, rng = peer("ot"), np.random.default_rng(1)
        a, b = rng.dirichlet(np.full(2000, 5), 2)
        problem = a, b, ot.dist(*rng.random((2, 2000, 2))), float(regularization)
        if implementation == "pot log" and regularization != "0.01":
            raise NotImplementedError("one of these takes long enough")
        if implementation != "core":
            method = "sinkhorn" if implementation == "pot" else "sinkhorn_log"
            return partial(ot.sinkhorn, *problem, method=method, numItermax=10**5)
        reached = np.abs(ot.sinkhorn(*problem, numItermax=10**5).sum(axis=0) / b - 1).max()
        return partial(ig.projections.sinkhorn, *problem, tol=max(reached, 1e-13))

    def time_call(self, *_: str) -> None:
        self.call()


def by_l_bfgs(features: Any, targets: Any, tol: float) -> Any:
    def dual(theta: Any) -> tuple[float, Any]:
        logs = features @ theta
        top = logs.max()
        masses = np.exp(np.subtract(logs, top, out=logs), out=logs)
        total = masses.sum()
        return top + np.log(total) - theta @ targets, masses @ features / total - targets

    options = {"gtol": tol, "ftol": 0, "maxcor": 30}
    return optimize.minimize(
        dual, np.zeros(len(targets)), jac=True, method="L-BFGS-B", options=options
    )


class MaximumEntropy(Slow):
    """Features have unit variance, which suits L-BFGS and makes the two residuals alike."""

    params = (["independent features", "correlated features"], ["core", "scipy"])
    param_names = ("features", "implementation")

    def prepare(self, kind: str, implementation: str) -> Call:
        rng = np.random.default_rng(1)
        features = rng.standard_normal((10**6, 100))
        if kind == "correlated features":
            correlation = 0.8 ** np.abs(np.subtract.outer(*[np.arange(100)] * 2))
            features = features @ np.linalg.cholesky(correlation).T
        scores = features @ rng.normal(size=100)
        targets = special.softmax(2 * np.tanh(scores / scores.std())) @ features
        solve = ig.projections.maximum_entropy if implementation == "core" else by_l_bfgs
        return partial(solve, features, targets, tol=1e-7)

    def time_call(self, *_: str) -> None:
        self.call()
