from enum import IntEnum
from typing import Any

from infogeo._checks import Array
from infogeo.graphical._layout import Layout

class Rule(IntEnum):
    SUM = 0
    MAX = 1
    MEAN = 2

class Messages:
    penalty: float
    def __init__(
        self, layout: Layout, unary: Array, messages: Array, beliefs: Array, rule: Rule
    ) -> None: ...
    def send_all(self, damping: float, start: int, stop: int) -> float: ...
    def gather(self, start: int, stop: int) -> int: ...
    def hold(self, anchor: Array, shares: Array) -> None: ...
    def visit(
        self, damping: float, anchor: Array | None = None, shares: Array | None = None
    ) -> tuple[float, int]: ...
    def free_energy(self) -> float: ...

class Odds:
    def __init__(
        self,
        block_starts: Array,
        scope: Array,
        strengths: Array,
        visits: Array,
        incident_starts: Array,
        incident: Array,
    ) -> None: ...
    def send_all(
        self, beliefs: Array, messages: Array, damping: float, start: int, stop: int
    ) -> float: ...
    def gather(
        self, fields: Array, messages: Array, beliefs: Array, start: int, stop: int
    ) -> int: ...
    def decode(self, frames: Array, most: int, sweeps: Array, done: Array) -> None: ...

class JunctionTree:
    def __init__(
        self, layout: Layout, unary: Array, states: Array, cliques: list[list[int]]
    ) -> None: ...
    def collect(self, maximize: bool) -> float: ...
    def distribute(self, marginals: Array) -> None: ...
    def backtrack(self) -> Array: ...

# The cliques are None only past the limit; `| Any` spares callers a second check of that.
def eliminate(layout: Layout, free: Array, limit: float) -> tuple[list[list[int]] | Any, float]: ...
