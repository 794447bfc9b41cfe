"""The choice, at import, among the builds of the core for each instruction set."""

import importlib
import importlib.util
import os
from collections.abc import Callable
from typing import Any, Protocol

from infogeo._checks import Array

OVERRIDE = "INFOGEO_INSTRUCTION_SET"


def _is_built(module: str) -> bool:
    return importlib.util.find_spec(f"infogeo._core.{module}") is not None


def supported() -> list[str]:
    """The instruction sets that are built and that this processor can run, best first."""
    if not _is_built("arrays_baseline_float64"):
        raise ImportError(
            "infogeo's compiled core is not installed. Run `pip install .` in the clone's root."
        )
    if not _is_built("cpu"):  # not x86-64
        return ["baseline"]
    return [*importlib.import_module("infogeo._core.cpu").vector_extensions(), "baseline"]


class Kernel(Protocol):
    """A function of rows that broadcasts. `_core/rows.pxi` describes it."""

    def __call__(self, *arrays: Any, table: Array | None = None) -> Array: ...

    def summed(self, *arrays: Any) -> Array: ...


class Kernels(Protocol):
    sum_products: Callable[..., Array]
    tilted_sums: Callable[..., tuple[float, Array]]
    column_extremes: Callable[..., tuple[Array, Array]]
    normal_statistics: Callable[..., None]
    respond: Callable[..., float]
    best_centres: Callable[..., None]
    sum_by_label: Callable[..., Array]
    sampled_products: Callable[..., Array]
    beta_ratios: Callable[..., None]

    def __getattr__(self, name: str) -> Kernel: ...


class _Core:
    """The compiled modules in use: for arrays in `single` and `double`, `batches` and `graphs`."""

    instruction_set: str
    single: Any
    double: Any
    batches: Kernels
    graphs: Any

    def select(self, instruction_set: str | None) -> None:
        choices = supported()
        # Check first: merely importing an unsupported variant would crash the process.
        if instruction_set and instruction_set not in choices:
            raise ImportError(
                f"{OVERRIDE} is {instruction_set!r}, but this processor and build allow only "
                f"{', '.join(choices)}."
            )
        self.instruction_set = instruction_set or choices[0]
        prefix = f"infogeo._core.arrays_{self.instruction_set}"
        self.single = importlib.import_module(f"{prefix}_float32")
        self.double = importlib.import_module(f"{prefix}_float64")
        self.batches = importlib.import_module(f"infogeo._core.batches_{self.instruction_set}")
        self.graphs = importlib.import_module(f"infogeo._core.graphs_{self.instruction_set}")


core = _Core()
core.select(os.environ.get(OVERRIDE))
