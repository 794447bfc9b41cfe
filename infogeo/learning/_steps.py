"""The two halves of EM for a mixture. An E-step is one threaded pass over blocks of rows.

It is two matrix products through θ and the statistics, unless those would cancel: for a cluster
far narrower than its distance from the others, say. Then it goes by the family's stable forms.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from infogeo._arithmetic import dot, times
from infogeo._checks import Array
from infogeo._iteration import Chart, Step
from infogeo._variants import core
from infogeo.families import bayes
from infogeo.families.exponential import Moments, average
from infogeo.learning import _floors, _missing
from infogeo.learning._data import Data

_CACHED = 1 << 17  # numbers in a block's tables
_MOST_CANCELLING = 1e7


class Model(NamedTuple):
    weights: Array
    components: Any
    collapsed: Array

    def without(self, dropped: Array) -> Model:
        kept = self.weights[~dropped]
        return Model(kept / kept.sum(), self.components[~dropped], self.collapsed[~dropped])


class Linear(NamedTuple):
    """The log-joint densities are coefficients @ statistics, less the carrier."""

    coefficients: Array
    size: float  # of the terms


def as_linear(data: Data, model: Model) -> Linear | None:
    if data.has_missing:
        return None
    members = data.shifted(model.components, -1)
    theta, cumulant = members._natural(), members._cumulant()
    size = np.max(dot(np.abs(theta), np.abs(members._expectation())) + np.abs(cumulant))
    if not (size < _MOST_CANCELLING and theta.max() < np.inf):
        return None
    coefficients = np.column_stack([np.log(model.weights) - cumulant, theta])
    coefficients[coefficients == -np.inf] = -1e200  # which a statistic of 0 can hide
    return Linear(coefficients, float(size))


def block_rows(data: Data, count: int, linear: bool) -> int:
    if linear and data.is_quadratic:
        return max(_CACHED // 4 // (data.blank.dim + count) // 32 * 32, 256)
    if linear and data.has_long_rows:
        return max(2 * _CACHED // (data.blank.dim + 2 * count) // 64 * 64, 448)
    if linear:
        return max(_CACHED // (data.dim + 1 + count) // 32 * 32, 192)
    event = math.prod(data.blank.event_shape)
    return max(2 * _CACHED // (count * event ** (2 if data.has_missing else 1)), 16)


def log_joint(data: Data, model: Model, members: list[Any], block: slice) -> tuple[Array, Any]:
    """By the stable forms, with a row for each component; and the view, if entries are missing."""
    x = data.rows(block)
    if data.has_missing and np.isnan(x).any():
        view = _missing.view(model.components[...], x[:, None])
        return np.add(view.logpdf.T, np.log(model.weights)[:, None], order="C"), view
    table = np.array([m._logpdf(x) for m in members])
    table[model.weights == 0] = 0  # even an infinite density does not count
    return table + np.log(model.weights)[:, None], None


def linear_table(data: Data, linear: Linear, block: slice) -> Array | None:
    """The same by a product, unless a row is on an edge or a component rules it out."""
    table = data.statistics(block).combined(linear.coefficients)
    if not data.kind:
        table += data.blank.log_carrier(data.rows(block))
    return table if table.min() > -1e150 and table.max() < np.inf else None


def admit_impossible(data: Data, model: Model, table: Array, block: slice) -> Array:
    """Mark the rows that no component allows, as when a count is of a feature never seen.

    They are scored again by components that hold a trace of them, so that the rest decides.
    """
    impossible = table.max(axis=0) == -np.inf
    if impossible.any():
        table[:, impossible] = np.log(model.weights)[:, None]
        again = impossible & ~np.isnan(data.rows(block)).reshape(len(impossible), -1).any(axis=1)
        if len(x := data.rows(block)[again][:, None]):
            theirs = data.blank._summarise(x, np.full((len(x), len(table)), 1 / len(x)))
            shares = np.array([[1 - 1e-9], [1e-9]])
            moments = data.blank._pool([model.components._moments(), theirs], shares)
            logs = data.blank._from_moments(moments)._logpdf(x).T
            table[:, again] += np.where(np.isfinite(logs).all(axis=0), logs, 0)
    return impossible


def respond(data: Data, table: Array, block: slice, hard: bool) -> float:
    weights = np.ascontiguousarray(data.weights[block])
    return core.batches.respond(table, weights, np.empty(len(weights)), hard)


def linear_pass(data: Data, linear: Linear, hard: bool) -> tuple[float, Array]:
    """The score; and for each component its weight and then its sums of statistics."""

    def work(data: Data, block: slice) -> tuple[float, Array]:
        statistics = data.statistics(block)
        table = statistics.combined(linear.coefficients)
        return respond(data, table, block, hard), statistics.summed(table)

    score, sums = data.over_blocks(work, block_rows(data, len(linear.coefficients), True))
    return score + data.carrier, sums


def stable_pass(data: Data, model: Model, hard: bool) -> tuple[float, Array, Any]:
    """The score, each component's weight, and their moments."""
    members, blank = list(model.components), data.blank

    def work(data: Data, block: slice) -> tuple[float, Array, Any]:
        table, view = log_joint(data, model, members, block)
        admit_impossible(data, model, table, block)
        score = respond(data, table, block, hard)
        counts, shares = bayes.as_shares(table.T)
        if view:
            return score, counts, view.summarise(shares)
        return score, counts, blank._summarise(data.rows(block)[:, None], shares)

    def merge(parts: list[Any]) -> tuple[float, Array, Any]:
        return sum(part[0] for part in parts), *bayes.pool(blank, [part[1:] for part in parts])

    return data.over_blocks(work, block_rows(data, len(members), False), merge)


class Rules(NamedTuple):
    """What an M-step may choose from."""

    spacings: Any
    regularization: float
    tied: bool

    def maximise(self, blank: Any, counts: Array, moments: Any, previous: Any) -> Model:
        """A component for which nothing is finite keeps its previous parameters."""
        weights = counts / counts.sum()
        if self.tied:
            shared = average(moments.spread, weights)
            moments = Moments(moments.mean, np.broadcast_to(shared, moments.spread.shape))
        moments, floored = _floors.raised(blank, moments, self.spacings, self.regularization)
        components = blank._from_moments(moments)
        usable = components._validity() & (counts > 0)
        if not usable.all():
            components = components._where(usable, previous)
        return Model(weights, components, floored | ~usable)


class Stepper:
    def __init__(self, data: Data, rules: Rules, hard: bool = False) -> None:
        self.data, self.rules, self.hard = data, rules, hard
        self._last: tuple[Model | None, Linear | None] = None, None

    def linear(self, model: Model) -> Linear | None:
        if model is not self._last[0]:
            self._last = model, as_linear(self.data, model)
        return self._last[1]

    def from_expectation(self, counts: Array, eta: Array, previous: Model) -> Model | None:
        """The M-step, unless η is outside the family or has lost too many digits."""
        members = self.data.shifted(self.data.blank._from_expectation(eta), 1)
        model = self.rules.maximise(
            self.data.blank, counts, members._moments(), previous.components
        )
        sound = model.collapsed.sum() <= previous.collapsed.sum()
        return model if sound and self.linear(model) else None

    def step(self, model: Model) -> Step[Model]:
        data, linear, after = self.data, self.linear(model), None
        if linear:
            score, sums = linear_pass(data, linear, self.hard)
            after = self.from_expectation(sums[:, 0], sums[:, 1:] / sums[:, :1], model)
        if after is None or not score > -1e150:
            score, counts, moments = stable_pass(data, model, self.hard)
            after = self.rules.maximise(data.blank, counts, moments, model.components)
        # The step gains at least this much likelihood for each observation.
        gains = after.components._kl(model.components) + np.log(after.weights / model.weights)
        gain = np.sum(times(after.weights, gains) + (model.weights - after.weights))
        size = 1 + (linear.size if linear else data.dim)
        # In all, for each parameter. Small weights do not make the data any less.
        gain *= max(data.total, len(data.x)) / (len(model.weights) * (data.dim + 1))
        return Step(after, -score / data.total, max(gain, 0), size, is_gain=not self.hard)

    def chart(self, sample: Data) -> Chart[Model]:
        """The weights and η, in units of each statistic's own deviation."""
        data = self.data
        x = sample.x[:: max(len(sample.x) // 200, 1)]
        units = sample.blank._checked_statistic(x - data.centre if data.kind else x).std(axis=0)
        units = np.where(units > 0, units, 1)

        def to_vector(model: Model) -> Array:
            eta = data.shifted(model.components, -1)._expectation()
            return np.column_stack([3 * model.weights, eta / units]).ravel()

        def from_vector(vector: Array, like: Model) -> Model | None:
            table = vector.reshape(len(like.weights), -1)
            weights, eta = np.maximum(table[:, 0] / 3, like.weights / 4), table[:, 1:] * units
            members = data.shifted(data.blank._from_expectation(eta), 1)
            model = self.rules.maximise(data.blank, weights, members._moments(), like.components)
            return model if model.collapsed.sum() <= like.collapsed.sum() else None

        return Chart(to_vector, from_vector)
