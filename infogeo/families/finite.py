"""The exponential family on a finite set, with a user's features."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from infogeo import _matrices
from infogeo._arithmetic import dot
from infogeo._checks import Array, as_real
from infogeo._variants import core
from infogeo.families._tilting import Tilting
from infogeo.families.categorical import draw, every_outcome, pick
from infogeo.families.closed_form import ClosedForm
from infogeo.families.distribution import Shape, in_core
from infogeo.families.domains import POSITIVE, REAL, Domain, integers_up_to
from infogeo.families.fields import Fixed, Parameter, frozen
from infogeo.log_sum_exp import log_softmax, logsumexp


def _read_features(given: Any, name: str) -> Array:
    features = frozen(as_real(given, name))
    if features.ndim != 2 or not 0 < features.shape[1] < features.shape[0]:
        raise ValueError(
            f"{name} has shape {features.shape}, but must have a row for each outcome, and at "
            "least one column but fewer columns than rows."
        )
    REAL.check(features, name)
    with np.errstate(all="ignore"):
        centred = (features - features.mean(axis=0)) / np.ptp(features, axis=0)
        scatter = centred.T @ centred
        own = _matrices.diagonal(_matrices.cholesky(scatter)) ** 2 > 1e-12 * np.diagonal(scatter)
    if not own.all():
        raise ValueError(
            f"A column of {name} is constant, or a combination of the others and a constant, so "
            "theta would not be unique. Leave it out; of indicators that sum to 1, leave one out."
        )
    return features


def _read_base(given: Any, name: str) -> Array:
    base = frozen(as_real(given, name))
    POSITIVE.check(base, name)
    return base


class FiniteFeatures(ClosedForm):
    """Outcomes 0, 1, 2, ... with probabilities ∝ base * exp(features @ theta).

    `features` has a row for each outcome. `base` is positive, and by default uniform.

    Examples
    --------
    >>> die = ig.families.FiniteFeatures.family(features=np.arange(1, 7)[:, None])
    >>> die.from_expectation([4.5]).probabilities.round(4)
    array([0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475])
    """

    features = Fixed(_read_features, letters="xo")
    base = Fixed(_read_base, optional=True, letters="x")
    theta = Parameter(REAL, axes=1)
    _requirements = "be finite", "lie strictly inside the convex hull of the features"
    _no_fit = (
        "the observations all lie on one face of the features' hull, so theta would be infinite"
    )

    def _check_structure(self) -> None:
        if self.base is not None and self.base.shape != self.features.shape[:1]:
            raise ValueError(
                f"base has shape {self.base.shape}, but there are {len(self.features)} outcomes."
            )

    @property
    def support(self) -> Domain:
        return integers_up_to(len(self.features) - 1)

    @property
    def _dim(self) -> int:
        return self.features.shape[1]

    @property
    def _log_base(self) -> Array:
        return np.zeros(len(self.features)) if self.base is None else np.log(self.base)

    @cached_property
    def _tilting(self) -> Tilting:
        return Tilting(self.features, self._log_base)

    @cached_property
    def _logs(self) -> Array:
        """The log-probabilities."""
        return log_softmax(self.theta @ self.features.T + self._log_base, -1)

    @property
    def probabilities(self) -> Array:
        """Of every outcome, along the last axis."""
        with np.errstate(under="ignore"):
            return self._result(np.exp(self._wide._logs), self._wide._logs.shape)

    def statistic(self, x: Array) -> Array:
        return self.features[x.astype(np.intp)]

    def log_carrier(self, x: Array) -> Array:
        return self._log_base[x.astype(np.intp)]

    def _cumulant(self) -> Array:
        return logsumexp(self.theta @ self.features.T + self._log_base, -1)

    def _expectation(self) -> Array:
        return self.probabilities @ self.features

    def _from_expectation(self, eta: Array) -> Self:
        return self._with(theta=self.family._blank._tilting.solve(eta))

    def _scores(self, v: Array) -> Array:
        """How fast each log-probability changes along v."""
        moves, logs = np.broadcast_arrays(v @ self.features.T, self._logs)
        # Measured from the likeliest outcome, nothing is lost when that has nearly all the mass.
        moves = moves - np.take_along_axis(moves, logs.argmax(axis=-1, keepdims=True), -1)
        return moves - np.vecdot(self.probabilities, moves)[..., None]

    def _fisher_times(self, v: Array) -> Array:
        return (self.probabilities * self._scores(v)) @ self.features

    @in_core
    def _logpdf(self, x: Array) -> Array:
        return pick(self._logs, x)

    def _entropy(self) -> Array:
        return 0 - dot(self.probabilities, self._logs)

    def _kl(self, other: Self) -> Array:
        scores = self._scores(other.theta - self.theta)
        close: Array = np.log1p(np.vecdot(self.probabilities, core.batches.exp_rest(scores)))
        return np.where(close < 1, close, logsumexp(self._logs + scores, -1))

    def _sample(self, shape: Shape, rng: np.random.Generator) -> Array:
        return draw(self.probabilities, shape, rng)

    def _sigma_points(self) -> tuple[Array, Array]:
        return every_outcome(self.probabilities)
