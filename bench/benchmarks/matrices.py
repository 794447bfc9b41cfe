"""Pairwise divergences and nearest neighbours."""

from functools import partial
from typing import Any

import infogeo as ig

from .common import DTYPES, Call, Timed, distributions, jitted, peer


def kl_by_product(jax: Any, X: Any, Y: Any) -> Any:
    log = jax.numpy.log
    return (X * log(X) - X).sum(axis=1, keepdims=True) - X @ log(Y).T + Y.sum(axis=1)


class PairwiseKL(Timed):
    """The reference and JAX use the matrix product without checking for cancellation."""

    params = (DTYPES, ["core", "numpy", "jax"])
    param_names = ("dtype", "implementation")

    def prepare(self, dtype: str, implementation: str) -> Call:
        X, Y = distributions(2000, 128, dtype, 1), distributions(2000, 128, dtype, 2)
        if implementation == "jax":
            return jitted(kl_by_product, X, Y)
        return partial((ig if implementation == "core" else ig.reference).pairwise, X, Y)

    def time_matrix(self, *_: str) -> None:
        self.call()


class PairwiseJensenShannon(Timed):
    params = (["core", "numpy", "scipy"],)
    param_names = ("implementation",)
    repeat = (1, 5, 0.5)
    number, warmup_time = 1, 0

    def prepare(self, implementation: str) -> Call:
        X, Y = distributions(2000, 128, "float64", 1), distributions(2000, 128, "float64", 2)
        if implementation == "scipy":
            return partial(peer("scipy.spatial.distance").cdist, X, Y, "jensenshannon")
        library = ig if implementation == "core" else ig.reference
        return partial(library.pairwise, X, Y, "jensen_shannon")

    def time_matrix(self, *_: str) -> None:
        self.call()


class Nearest(Timed):
    """The reference is the matrix product followed by argpartition."""

    params = (DTYPES, ["core", "numpy"])
    param_names = ("dtype", "implementation")
    repeat = (2, 4, 0.5)

    def prepare(self, dtype: str, implementation: str) -> Call:
        X, Y = distributions(1000, 128, dtype, 1), distributions(10**5, 128, dtype, 2)
        return partial((ig if implementation == "core" else ig.reference).nearest, X, Y, 5)

    def time_search(self, *_: str) -> None:
        self.call()

    def peakmem_search(self, *_: str) -> None:
        self.call()
