"""Coordinates and divergences on manifolds, against formulas that check nothing and cancel."""

from functools import partial
from typing import Any

import numpy as np

import infogeo as ig

from .common import ALPHA, Call, Timed, positive

A = (1 - ALPHA) / 2
plain = ig.reference


def simplex_divergence(x: Any, y: Any) -> Any:
    rise = plain.logsumexp_plus(x, -1) - plain.logsumexp_plus(y, -1)
    return rise - np.vecdot(x - y, plain.softmax_plus(y))


def alpha_divergence(x: Any, y: Any) -> Any:
    return plain.alpha_divergence((1 + A * x) ** (1 / A), (1 + A * y) ** (1 / A), ALPHA, axis=-1)


def log_det_divergence(P: Any, Q: Any) -> Any:
    ratio = np.linalg.solve(Q, P)
    return np.linalg.trace(ratio) - np.linalg.slogdet(ratio)[1] - 4


TEXTBOOK = {
    "simplex": (plain.softmax_plus, simplex_divergence),
    "alpha": (lambda x: ((1 + A * x) ** ((1 - A) / A) - 1) / (1 - A), alpha_divergence),
    "log-det": (np.linalg.inv, log_det_divergence),
}


class Manifolds(Timed):
    params = (list(TEXTBOOK), ["to_expectation", "bregman_divergence"], ["core", "numpy"])
    param_names = ("manifold", "method", "implementation")

    def prepare(self, manifold: str, method: str, implementation: str) -> Call:
        M: Any = {
            "simplex": ig.manifolds.Simplex(11),
            "alpha": ig.manifolds.AlphaMeasures(10, ALPHA),
            "log-det": ig.manifolds.LogDet(4),
        }[manifold]
        count = 1 + (method == "bregman_divergence")
        points = positive((count, 10**5, 10), "float64", 1)
        if manifold == "log-det":
            roots = np.random.default_rng(1).normal(size=(count, 10**5, 4, 8))
            points = M.pack(roots @ roots.mT) if implementation == "core" else roots @ roots.mT
        function = getattr(M, method) if implementation == "core" else TEXTBOOK[manifold][count - 1]
        return partial(function, *points)

    def time_call(self, *_: str) -> None:
        self.call()
