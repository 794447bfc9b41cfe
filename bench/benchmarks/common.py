"""Inputs, timing settings, and the peers, each used as well as we know how."""

import importlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

type Call = Callable[[], object]

DTYPES = ["float64", "float32"]
ALPHA, BETA = 0.4, 0.3  # on Amari's scale: neither has a shortcut


class Timed:
    """Times the call that `prepare` returns. asv skips a case on NotImplementedError."""

    prepare: Callable[..., Call]
    # Rounds are interleaved, so that a busy spell on the machine cannot fall on one case alone.
    rounds = 3
    repeat = (2, 12, 0.15)
    sample_time = 0.005
    warmup_time = 0.05
    timeout = 300

    def setup(self, *case: str) -> None:
        if getattr(self, "case", None) != case:  # asv calls this before every sample
            self.case, self.call = case, self.prepare(*case)
            time.sleep(0.15)  # BLAS's threads spin for so long, against whatever is timed next


class Slow(Timed):
    rounds, repeat, number, warmup_time = 1, (1, 9, 2.0), 1, 0


def positive(shape: int | tuple[int, ...], dtype: str, seed: int) -> Any:
    """Uniform on (0.1, 2), made without a temporary that would raise the peak memory."""
    values = np.random.default_rng(seed).random(shape, dtype)
    values *= 1.9
    values += 0.1
    return values


def distributions(rows: int, columns: int, dtype: str, seed: int) -> Any:
    """Uniform on the simplex."""
    values = np.random.default_rng(seed).standard_exponential((rows, columns), dtype)
    values += 1e-9
    values /= values.sum(axis=1, keepdims=True)
    return values


def peer(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise NotImplementedError(f"{name} is not installed") from error


def jitted(function: Callable[..., Any], *arrays: Any) -> Call:
    """``function(jax, *arrays)``: compiled, in 64 bits where asked, on arrays already moved."""
    jax = peer("jax")
    jax.config.update("jax_enable_x64", True)
    moved = [jax.device_put(array, jax.devices("cpu")[0]) for array in arrays]
    compiled = jax.jit(lambda *moved: function(jax, *moved)).lower(*moved).compile()
    return lambda: jax.block_until_ready(compiled(*moved))
