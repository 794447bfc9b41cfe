"""A mixture as a model of data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from infogeo._arithmetic import dot
from infogeo._checks import Array, as_real, count, generator
from infogeo._foreign import is_lazy
from infogeo._labels import match_columns, match_labels
from infogeo._variants import core
from infogeo.families import ExponentialFamily, Mixture
from infogeo.families.domains import SIMPLEX
from infogeo.families.mixture import sample_mixture
from infogeo.learning._data import Data
from infogeo.learning._rows import each_row, in_memory, read_weights
from infogeo.learning._steps import (
    Model,
    admit_impossible,
    as_linear,
    block_rows,
    linear_table,
    log_joint,
)

_FEW_DIGITS = 300  # by which the terms of an entry may cancel, and still be taken as a product


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """Weights, and a batch of as many components. Observations run along axis 0 of X.

    In X, NaN marks a missing entry. For a Dask array, what is found for each row is lazy.
    """

    weights: Array
    components: Any
    #: Whether the components share one covariance, which then counts once as a parameter.
    tied: bool = False
    #: Whether a component has collapsed, so that only the floor bounds the likelihood.
    _has_spikes: bool = field(default=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        match_labels("...,...", weights=self.weights, components=self.components)
        weights = np.array(as_real(self.weights, "weights"))
        if not isinstance(self.components, ExponentialFamily):
            raise TypeError("components must be a batch of members of an exponential family.")
        if weights.ndim != 1 or weights.shape != self.components.batch_shape:
            raise ValueError(
                f"weights has shape {weights.shape}, "
                f"but the components have {self.components.batch_shape}."
            )
        SIMPLEX.check(weights, "weights")
        weights.flags.writeable = False
        object.__setattr__(self, "weights", weights)

    @cached_property
    def _model(self) -> Model:
        weights = self.weights / self.weights.sum(dtype=np.float64)
        return Model(
            weights.astype(np.float64), self.components._wide[...], np.zeros(len(weights), bool)
        )

    @cached_property
    def _members(self) -> list[Any]:
        """One by one. Each keeps what it has worked out, such as its Cholesky factor."""
        return list(self._model.components)

    @property
    def n_parameters(self) -> int:
        """The free parameters of the weights and the components."""
        k, dim = len(self.weights), self.components.family.manifold.dim
        shared = dim - np.size(self.components[0].mean) if self.tied else 0
        return int(k - 1 + k * (dim - shared) + shared)

    def as_member(self, **structure: Any) -> Mixture:
        """As a member of the mixture family of its components, for entropy and divergences."""
        return Mixture(weights=self.weights, components=self.components, **structure)

    @np.errstate(all="ignore")
    def _each_row(
        self, X: Any, shape: tuple[int, ...], pick: Callable[..., Array], dtype: Any = None
    ) -> Array:
        """pick(rows, log-densities, posteriors, view), without holding all the posteriors."""
        if is_lazy(X):
            match_columns(X, self.components)
            return each_row(lambda x: self._each_row(x, shape, pick, dtype), X)
        data = Data.to_score(X, self.components)
        model = self._model
        if data.kind:  # so that no row's result depends on the others
            data.centre = np.tensordot(model.weights, model.components.mean, 1)
        linear = as_linear(data, model)
        if linear and linear.size > _FEW_DIGITS * math.prod(data.blank.event_shape):
            linear = None
        result = np.empty(
            (len(data.x), *shape), dtype or (np.float32 if data.single else np.float64)
        )

        def work(data: Data, block: slice) -> tuple[()]:
            table, view = linear and linear_table(data, linear, block), None
            if table is None:
                table, view = log_joint(data, model, self._members, block)
            logs = np.empty(table.shape[1])
            infinite, impossible = table == np.inf, admit_impossible(data, model, table, block)
            core.batches.respond(table, np.ones(len(logs)), logs, False)
            logs[impossible] = -np.inf
            if infinite.any():
                rows = infinite.any(axis=0)
                logs[rows] = np.inf
                table[:, rows] = infinite[:, rows] / infinite[:, rows].sum(axis=0)
            result[block] = pick(data.x[block], logs, table.T, view)
            return ()

        if len(data.x):
            data.over_blocks(work, block_rows(data, len(model.weights), bool(linear)))
        return result

    def logpdf(self, X: ArrayLike) -> Array:
        """The log-density of what is observed of each row."""
        return self._each_row(X, (), lambda _, logs, *__: logs)

    def posteriors(self, X: ArrayLike) -> Array:
        """The probability of each component, for each row."""
        return self._each_row(X, self.weights.shape, lambda _, __, posteriors, ___: posteriors)

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest component of each row."""
        return self._each_row(X, (), lambda _, __, p, ___: p.argmax(axis=1), np.int64)

    def impute(self, X: ArrayLike) -> Array:
        """X, with each missing entry's mean given the rest of its row, or its likeliest outcome."""

        def pick(x: Array, _: Array, posteriors: Array, view: Any) -> Array:
            return np.where(np.isnan(x), view.guess(posteriors), x) if view else x

        return self._each_row(X, self.components.event_shape, pick)

    def sample(self, n: int, rng: Any = None) -> Array:
        """Independent observations, along axis 0."""
        model = self._model
        with np.errstate(all="ignore"):
            x = sample_mixture(
                model.weights,
                self._members,
                (count(n, "n", 0),),
                generator(rng),
            )
        return self.components._result(x, x.shape) if x.dtype.kind == "f" else x

    @np.errstate(all="ignore")
    def _penalised(
        self, X: ArrayLike, sample_weight: ArrayLike | None, penalty: Callable[[float], float]
    ) -> float:
        match_labels("n...,n", X=X, sample_weight=sample_weight)
        logs = np.asarray(self._each_row(X, (), lambda _, logs, *__: logs, np.float64))
        weights = read_weights(in_memory(sample_weight), len(logs))
        if self._has_spikes:
            return np.inf
        return float(self.n_parameters * penalty(weights.sum()) - 2 * dot(weights, logs))

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Schwarz's criterion, of which less is better. Weights count as observations.

        It is infinite if a component has collapsed, on data that have a spread as a whole.
        """
        return self._penalised(X, sample_weight, np.log)

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's criterion, of which less is better. It is infinite where `bic` is."""
        return self._penalised(X, sample_weight, lambda _: 2)
