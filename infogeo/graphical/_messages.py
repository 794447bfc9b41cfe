"""The state of message passing: as logarithms for any model, or as odds for spins and pairs."""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from infogeo._checks import Array
from infogeo._threads import run_on_threads, thread_count
from infogeo._variants import core
from infogeo.graphical._model import Model

_WORTH_A_THREAD = 100_000  # numbers to go through


def _shared_out(work: Callable[[int, int], Any], count: int, cost: int) -> Any:
    """The greatest of what `work` returns for some ranges that cover so many items."""
    threads = min(cost // _WORTH_A_THREAD, count)
    if threads < 2 or (threads := min(threads, thread_count())) < 2:
        return work(0, count)
    parts = threads * min(cost // _WORTH_A_THREAD // threads, 4)
    pending = deque(itertools.pairwise(count * i // parts for i in range(parts + 1)))
    caller, found = threading.get_ident(), []

    def take() -> None:
        # From opposite ends, so that each thread tends to meet what is in its own cache.
        claim = pending.popleft if threading.get_ident() == caller else pending.pop
        with suppress(IndexError):  # none is left
            while True:
                found.append(work(*claim()))

    run_on_threads(take, threads)
    return max(found)


class Logs:
    """`rule` is "SUM" or "MAX"."""

    def __init__(self, model: Model, unary: Array, rule: str, messages: Any = None) -> None:
        self.model, self.layout, self.unary, self.rule = model, model._layout, unary, rule
        self.messages = np.zeros(self.layout.edge_offsets[-1]) if messages is None else messages
        self.beliefs = np.empty(len(unary))
        self.gather(self.engine())

    def engine(self) -> Any:
        rule = core.graphs.Rule[self.rule]
        return core.graphs.Messages(self.layout, self.unary, self.messages, self.beliefs, rule)

    def gather(self, engine: Any) -> None:
        lost = _shared_out(engine.gather, len(self.layout.sizes), 2 * len(self.messages))
        if lost >= 0:
            raise self.model._impossible(lost)

    def sweep(self, engine: Any, damping: float) -> float:
        factors, cost = len(self.layout.table_starts), 10 * len(self.messages)
        residual = _shared_out(lambda *some: engine.send_all(damping, *some), factors, cost)
        self.gather(engine)
        return residual

    def visit(self, engine: Any, damping: float, *anchored: Array) -> float:
        residual, lost = engine.visit(damping, *anchored)
        if lost >= 0:
            raise self.model._impossible(lost)
        return residual

    def free_energy(self, engine: Any) -> float:
        return engine.free_energy() - self.layout.constant

    def probabilities(self) -> Array:
        return np.exp(self.beliefs)

    @property
    def as_logs(self) -> Logs:
        return self


class Odds:
    """Parallel sum-product, where a model's `_blocks` allow it."""

    def __init__(self, model: Model, unary: Array, start: Odds | None) -> None:
        assert model._blocks
        self.model, self.blocks, self.unary, self.rule = model, model._blocks, unary, "SUM"
        self.messages: Array = start.messages.copy() if start else np.ones(len(self.blocks.scope))
        # Threads gain only once the messages outgrow one core's cache.
        self.cost, log_fields = len(self.messages) // 3, self.log_fields()
        # Beyond this a field outweighs all that its spin can hear, to the last digit.
        self.fields = np.exp(np.clip(log_fields, -450, 450))
        if np.isnan(self.fields).any():
            raise model._impossible(int(model._alone.maxima(unary).argmin()))
        self.beliefs = np.ones(len(self.fields) + 1)
        self.hub_fields = log_fields[self.blocks.hubs]
        self.believe(self.engine())

    def log_fields(self) -> Array:
        """What each spin, or each state, believes before it hears anything."""
        raise NotImplementedError

    def engine(self) -> Any:
        return core.graphs.Odds(self.blocks)

    def gather(self, engine: Any, fields: Array, out: Array) -> None:
        arrays = fields, self.messages, out
        _shared_out(lambda *some: engine.gather(*arrays, *some), len(fields), self.cost)

    def _heard_by_hubs(self) -> Array:
        logs = np.log(self.messages.take(self.blocks.hub_edges))
        return np.add.reduceat(logs, self.blocks.hub_starts)

    def believe(self, engine: Any) -> None:
        self.gather(engine, self.fields, self.beliefs)
        if len(self.blocks.hubs):
            logs = self.hub_fields + self._heard_by_hubs()
            self.beliefs[self.blocks.hubs] = np.exp(np.clip(logs, -499, 499))

    def sweep(self, engine: Any, damping: float) -> float:
        arguments, blocks = (self.beliefs, self.messages, damping), len(self.blocks.starts) - 1
        residual = _shared_out(lambda *some: engine.send_all(*arguments, *some), blocks, self.cost)
        self.believe(engine)
        return residual

    def log_beliefs(self) -> Array:
        """Without the saturation of `beliefs`."""
        heard = np.ones(len(self.fields))
        self.gather(self.engine(), heard, heard)
        logs = np.log(heard)
        logs[self.blocks.hubs] = self._heard_by_hubs()
        return logs + self.log_fields()


class SpinOdds(Odds):
    def log_fields(self) -> Array:
        return self.unary[1::2] - self.unary[::2]

    def probabilities(self) -> Array:
        both = np.outer(self.log_beliefs(), [-1, 1])
        return expit(both, out=both).ravel()

    @cached_property
    def as_logs(self) -> Logs:
        log_odds = np.log(self.blocks.unpacked(self.messages))
        messages = np.minimum(np.outer(log_odds, [-1, 1]), 0).ravel()
        return Logs(self.model, self.unary, "SUM", messages)


class TableOdds(Odds):
    def log_fields(self) -> Array:
        return _below_top(self.unary, self.model._layout.offsets)

    def probabilities(self) -> Array:
        layout = self.model._layout
        masses = np.exp(_below_top(self.log_beliefs(), layout.offsets))
        return masses / layout.each(np.add.reduceat(masses, layout.offsets[:-1]))

    @cached_property
    def as_logs(self) -> Logs:
        logs, starts = np.log(self.blocks.unpacked(self.messages)), self.model._layout.edge_offsets
        return Logs(self.model, self.unary, "SUM", _below_top(logs, starts))


def _below_top(logs: Array, starts: Array) -> Array:
    return logs - np.repeat(np.maximum.reduceat(logs, starts[:-1]), np.diff(starts))
