"""The choice, at import, among the builds of the core for each instruction set."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

OVERRIDE = "INFOGEO_INSTRUCTION_SET"
MODULES = {
    "single": "arrays_{}_float32",
    "double": "arrays_{}_float64",
    "batches": "batches_{}",
    "graphs": "graphs_{}",
}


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


class _Core:
    """The compiled modules in use: for arrays in `single` and `double`, `batches` and `graphs`."""

    def select(self, instruction_set: str | None) -> None:
        choices = supported()
        # Check first: merely importing an unsupported variant would crash the process.
        if instruction_set and instruction_set not in choices:
            raise ImportError(
                f"{OVERRIDE} is {instruction_set!r}, but this processor and build allow only "
                f"{', '.join(choices)}."
            )
        self.instruction_set = instruction_set or choices[0]
        for attribute, pattern in MODULES.items():
            name = pattern.format(self.instruction_set)
            setattr(self, attribute, importlib.import_module(f"infogeo._core.{name}"))


if TYPE_CHECKING:
    from infogeo import _core

    core = _core
else:
    core = _Core()
    core.select(os.environ.get(OVERRIDE))
