"""Divergences and log-sum-exp on whole arrays."""

from functools import partial
from typing import Any

import numpy as np

import infogeo as ig

from .common import ALPHA, BETA, DTYPES, Call, Timed, jitted, peer, positive

SIZE = 10**7
A, B = (1 - ALPHA) / 2, BETA + 1
MAIN = ["kl", "alpha", "beta", "itakura_saito", "jensen_shannon", "logsumexp"]

# For the peers. exp(b log x) is several times quicker than x**b in JAX.
TERMS = {
    "kl": "p * log(p / q) - p + q",
    "alpha": f"q * exp({A} * log(p / q)) - {A} * p - {1 - A} * q",
    "beta": f"exp({B} * log(p)) + exp({B - 1} * log(q)) * ({B - 1} * q - {B} * p)",
    "itakura_saito": "p / q - log(p / q) - 1",
    "jensen_shannon": "p * log(2 * p / (p + q)) + q * log(2 * q / (p + q))",
}


def library_call(library: Any, name: str, p: Any, q: Any, **options: Any) -> Call:
    """A public function of infogeo or of its NumPy reference."""
    if name == "logsumexp":
        return partial(library.logsumexp, p, **options)
    function = getattr(library, f"{name}_divergence", None) or getattr(library, name)
    parameters = {"alpha": [ALPHA], "beta": [BETA], "renyi": [A]}.get(name, [])
    return partial(function, p, q, *parameters, **options)


def summed(name: str, library: Any, p: Any, q: Any) -> Any:
    return eval(TERMS[name], {"log": library.log, "exp": library.exp, "p": p, "q": q}).sum()


def whole_array_call(name: str, implementation: str, p: Any, q: Any) -> Call:
    match implementation, name:
        case "core" | "numpy", _:
            return library_call(ig if implementation == "core" else ig.reference, name, p, q)
        case "jax", "logsumexp":
            return jitted(lambda jax, x: jax.nn.logsumexp(x), p)
        case "jax", _:
            return jitted(lambda jax, p, q: summed(name, jax.numpy, p, q), p, q)
        case "torch", "logsumexp":
            return partial(peer("torch").from_numpy(p).logsumexp, 0)
        case "torch", _:
            torch = peer("torch")
            return partial(summed, name, torch, torch.from_numpy(p), torch.from_numpy(q))
        case "numexpr", _ if name in TERMS:
            evaluate = peer("numexpr").evaluate  # its own sum() runs on one thread
            return lambda: evaluate(TERMS[name], {"p": p, "q": q}).sum()
        case "scipy", "logsumexp":
            return partial(peer("scipy.special").logsumexp, p)
        case "scipy", "kl":
            kl_div = peer("scipy.special").kl_div
            return lambda: kl_div(p, q).sum()
    raise NotImplementedError


class Large(Timed):
    params = (MAIN, DTYPES, ["core", "numpy", "jax", "torch", "numexpr", "scipy"])
    param_names = ("function", "dtype", "implementation")

    def prepare(self, function: str, dtype: str, implementation: str) -> Call:
        p, q = positive(SIZE, dtype, 1), positive(SIZE, dtype, 2)
        return whole_array_call(function, implementation, p, q)

    def time_sum(self, *_: str) -> None:
        self.call()


class Reading(Timed):
    """BLAS's dot product of the same two arrays: about the least time in which they can be read."""

    params = (["float64"],)
    param_names = ("dtype",)

    def prepare(self, dtype: str) -> Call:
        return partial(np.dot, positive(SIZE, dtype, 1), positive(SIZE, dtype, 2))

    def time_dot(self, *_: str) -> None:
        self.call()


class Layouts(Timed):
    params = (MAIN, DTYPES, ["half zeros", "rows of 4", "axis 0", "broadcast row"])
    param_names = ("function", "dtype", "layout")

    def prepare(self, function: str, dtype: str, layout: str) -> Call:
        p, q, axis = positive(SIZE, dtype, 1), positive(SIZE, dtype, 2), None
        if layout == "half zeros":
            chance = np.random.default_rng(3).random(SIZE)
            p[chance < 0.5] = -np.inf if function == "logsumexp" else 0
            q[chance < 0.25] = 0
        elif layout == "rows of 4":
            p, q, axis = p.reshape(-1, 4), q.reshape(-1, 4), 1
        elif layout == "axis 0":
            p, q, axis = p.reshape(4000, 2500), q.reshape(4000, 2500), 0
        elif function == "logsumexp":
            raise NotImplementedError  # it has one argument
        else:
            p, q, axis = p.reshape(-1, 100), q[:100], 1
        return library_call(ig, function, p, q, axis=axis)

    def time_sum(self, *_: str) -> None:
        self.call()


ONE_LINERS = {
    "kl": lambda p, q: (p * np.log(p / q) - p + q).sum(),
    "alpha": lambda p, q: (q * (p / q) ** A - A * p - (1 - A) * q).sum() / (A * (A - 1)),
    "beta": lambda p, q: (p**B + q ** (B - 1) * ((B - 1) * q - B * p)).sum() / (B * (B - 1)),
    "total_variation": lambda p, q: abs(p - q).sum() / 2,
    "bhattacharyya": lambda p, q: -np.log(np.sqrt(p * q).sum()),
    "logsumexp": lambda p, _: np.log(np.exp(p).sum()),
}


class Small(Timed):
    params = (list(ONE_LINERS), ["core", "numpy"])
    param_names = ("function", "implementation")

    def prepare(self, function: str, implementation: str) -> Call:
        p, q = np.random.default_rng(1).dirichlet(np.ones(10), 2)
        if implementation == "core":
            return library_call(ig, function, p, q)
        return partial(ONE_LINERS[function], p, q)

    def time_sum(self, *_: str) -> None:
        self.call()


class Maps(Timed):
    params = (["softmax_plus", "logit_plus"], DTYPES, ["core", "numpy", "jax"])
    param_names = ("function", "dtype", "implementation")

    def prepare(self, function: str, dtype: str, implementation: str) -> Call:
        x = positive((10**6, 10), dtype, 1) / (21 if function == "logit_plus" else 1)
        if implementation == "jax":
            return jitted(getattr(self, function), x)
        library = ig if implementation == "core" else ig.reference
        return partial(getattr(library, function), x)

    @staticmethod
    def softmax_plus(jax: Any, theta: Any) -> Any:
        peak = theta.max(axis=-1, keepdims=True, initial=0)
        powers = jax.numpy.exp(theta - peak)
        return powers / (jax.numpy.exp(-peak) + powers.sum(axis=-1, keepdims=True))

    @staticmethod
    def logit_plus(jax: Any, eta: Any) -> Any:
        return jax.numpy.log(eta / (1 - eta.sum(axis=-1, keepdims=True)))

    def time_map(self, *_: str) -> None:
        self.call()


class Memory:
    """The process's peak. That of "nothing", which only holds the inputs, is to be subtracted."""

    params = (["kl", "logsumexp"], [SIZE, 10 * SIZE], ["nothing", "core", "numpy"])
    param_names = ("function", "size", "implementation")

    def setup(self, function: str, size: int, implementation: str) -> None:
        p, q = positive(size, "float64", 1), positive(size, "float64", 2)
        self.arrays, self.call = (p, q), int
        if implementation != "nothing":
            self.call = whole_array_call(function, implementation, p, q)

    def peakmem_sum(self, *_: object) -> None:
        self.call()
