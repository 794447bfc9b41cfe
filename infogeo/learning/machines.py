"""Ying-Yang machines: a recogniser (Yang) and a generator (Ying), matched by projecting in turn."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from infogeo._arithmetic import times
from infogeo._checks import Array, as_real, check_choice, count, generator
from infogeo._iteration import Options, Report
from infogeo._labels import Labels, match_columns, match_labels, only
from infogeo.families import MultivariateNormal, Normal
from infogeo.families.bayes import as_shares
from infogeo.families.domains import REAL
from infogeo.learning import _missing
from infogeo.learning._data import Data
from infogeo.learning._rows import check_columns
from infogeo.learning._starts import rules_for, sample_for, starts
from infogeo.learning.fitted import FittedMixture
from infogeo.log_sum_exp import log_softmax
from infogeo.projections.alternating import GradientStep, alternating_minimization


class Pair(ABC):
    """A recogniser and a generator, each with an array of parameters: `yang` and `ying`.

    Subclass it for your own pair. `divergence` may be that of any Bregman manifold between the
    two joint distributions. The steps default to gradient steps, by differences.
    """

    @abstractmethod
    def start(self, X: Array, rng: np.random.Generator) -> tuple[ArrayLike, ArrayLike]:
        """(yang, ying). It is called on a copy of the pair, which may keep what it needs of X."""

    @abstractmethod
    def divergence(self, yang: Array, ying: Array) -> float:
        """Between the two joint distributions of data and hidden causes."""

    #: As `alternating_minimization` takes them: methods of the other side's parameters, or steps.
    yang_step: Any = GradientStep()
    ying_step: Any = GradientStep()

    def recognize(self, yang: Array, X: Array) -> Any:
        """The hidden causes of each row."""
        raise NotImplementedError(f"{type(self).__name__} must define recognize(yang, X).")

    def decode(self, ying: Array, hidden: Any) -> Array:
        """The mean row for each hidden cause."""
        raise NotImplementedError(f"{type(self).__name__} must define decode(ying, hidden).")

    def generate(self, ying: Array, n: int, rng: np.random.Generator) -> Array:
        """New rows."""
        raise NotImplementedError(f"{type(self).__name__} must define generate(ying, n, rng).")


@dataclass(frozen=True, kw_only=True)
class Machine(Report):
    """A matched pair, and the parameters of its two sides."""

    pair: Any
    yang: Array
    ying: Array
    divergence: float
    _labels: Labels = field(repr=False)

    def recognize(self, X: ArrayLike) -> Any:
        """The hidden causes of each row: posteriors of components, or means of factors."""
        match_columns(X, self)
        return self.pair.recognize(self.yang, np.asarray(as_real(X, "X"), np.float64))

    def generate(self, n: int, rng: Any = None) -> Array:
        """New rows, drawn from the generator."""
        return self.pair.generate(self.ying, count(n, "n", 0), generator(rng))

    def denoise(self, X: ArrayLike) -> Array:
        """What the generator makes, without its noise, of what is recognised."""
        return self.pair.decode(self.ying, self.recognize(X))


@np.errstate(all="ignore")
def ying_yang(
    X: ArrayLike,
    pair: Pair,
    *,
    rng: Any = None,
    tol: float = 1e-7,
    accelerate: bool = True,
    **options: Unpack[Options],
) -> Machine:
    """Match a recogniser and a generator on data, by projecting each on the other in turn.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3)) * [5, 1, 1]
    >>> machine = ig.learning.ying_yang(X, ig.learning.LinearGaussian(1), rng=0)
    >>> machine.denoise([[5, 1, 1]]).round() + 0
    array([[5., 0., 0.]])
    """
    if not isinstance(pair, Pair):
        raise TypeError(f"pair is {pair!r}, but must be a Pair, such as LinearGaussian(2).")
    pair = copy.copy(pair)
    start = pair.start(np.asarray(as_real(X, "X"), np.float64), generator(rng))
    found = alternating_minimization(
        pair.divergence,
        start,
        pair.yang_step,
        pair.ying_step,
        tol=tol,
        accelerate=accelerate,
        **options,
    )
    report = {name: getattr(found, name) for name in Report.__dataclass_fields__}
    sides = {"yang": found.first, "ying": found.second}
    labels = only(match_labels("no", X=X), "o")
    return Machine(pair=pair, divergence=found.objective, _labels=labels, **sides, **report)


class LinearGaussian(Pair):
    """Ying is y ~ N(0, I) and x ~ N(mean + Gy, sI), and Yang is y ~ N(A(x - mean), C).

    It ends at probabilistic PCA. The divergence is KL plus the data's entropy.
    """

    def __init__(self, factors: int) -> None:
        self.factors = count(factors, "factors")

    def start(self, X: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        REAL.check(X, "X")
        if X.ndim != 2 or not self.factors < min(X.shape[1], len(X) - 1):
            raise ValueError(
                f"X has shape {X.shape}, which is too small for {self.factors} factors."
            )
        self.mean, scatter = MultivariateNormal.family(X.shape[1]).accumulator().add(X)._moments
        # The work is in units of the data's deviation.
        self.unit = np.sqrt(np.trace(scatter) / len(scatter))
        if not 0 < self.unit < np.inf:
            raise ValueError("The rows of X are all equal.")
        self.scatter = scatter / self.unit**2
        ying = np.append(
            self.scatter @ rng.normal(size=(len(scatter), self.factors)) / len(scatter), 0.5
        )
        return self.yang_step(ying), ying

    def _ying(self, ying: Array) -> tuple[Array, float]:
        return ying[:-1].reshape(-1, self.factors), ying[-1]

    def loadings(self, ying: Array) -> tuple[Array, float]:
        """G and s."""
        G, s = self._ying(ying)
        return self.unit * G, self.unit**2 * s

    def yang_step(self, ying: Array) -> Array:
        G, s = self._ying(ying)
        C = np.linalg.inv(np.eye(self.factors) + G.T @ G / s)
        return np.hstack([C, C @ G.T / s])

    def ying_step(self, yang: Array) -> Array:
        C, A = np.hsplit(yang, [self.factors])
        G = np.linalg.solve(A @ self.scatter @ A.T + C, A @ self.scatter).T
        return np.append(G, max(1 - np.vdot(G, self.scatter @ A.T) / len(G), 1e-12))

    def divergence(self, yang: Array, ying: Array) -> float:
        (C, A), (G, s) = np.hsplit(yang, [self.factors]), self._ying(ying)
        left = np.eye(len(G)) - G @ A
        hidden = (
            np.trace(A @ self.scatter @ A.T + C)
            - 2 * np.log(np.diagonal(np.linalg.cholesky(C))).sum()
        )
        visible = (np.vdot(left @ self.scatter, left) + np.vdot(G @ C, G)) / s
        return (
            float(hidden - self.factors + visible + len(G) * np.log(2 * np.pi * s * self.unit**2))
            / 2
        )

    def recognize(self, yang: Array, X: Array) -> Array:
        check_columns(X, len(self.mean))
        return (X - self.mean) / self.unit @ yang[:, self.factors :].T

    def decode(self, ying: Array, hidden: Array) -> Array:
        return self.mean + hidden @ self.loadings(ying)[0].T

    def generate(self, ying: Array, n: int, rng: np.random.Generator) -> Array:
        means = self.decode(ying, rng.standard_normal((n, self.factors)))
        return Normal(mean=means, variance=self.loadings(ying)[1]).sample(rng=rng)


class SoftmaxMixture(Pair):
    """Ying is a mixture of a family, and Yang is softmax(Wx + c).

    A "free" recogniser may give each row any posterior, and then the matching is EM. The divergence
    is minus the mean log-likelihood, plus the mean KL from Yang's posteriors to Ying's.
    """

    def __init__(
        self, family: Any, n_components: int, recognizer: Literal["linear", "free"] = "linear"
    ) -> None:
        check_choice(recognizer, "recognizer", "linear", "free")
        self.family, self.k = family, count(n_components, "n_components")
        self.is_free = recognizer == "free"

    def start(self, X: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        REAL.check(X, "X")
        self.data = Data.to_fit(X, self.family, None)
        count(self.k, "n_components", most=len(X))
        sample = sample_for(self.data, self.k, rng)
        self.rules = rules_for(sample, 1e-6, False)
        (self.first,) = starts(sample, self.rules, self.k, 1, rng)
        rows = X.reshape(len(X), -1)
        self.centre, self.units = (
            rows.mean(axis=0),
            np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1),
        )
        ying = self._packed(self.first.weights, self.first.components)
        self.best = np.zeros((rows.shape[1] + 1, self.k))
        return self.yang_step(ying), ying

    def _packed(self, weights: Array, components: Any) -> Array:
        return np.column_stack([weights, self._shifted(components, -1)._expectation()])

    def _shifted(self, members: Any, sign: int) -> Any:
        """Each normal's η is taken about its first mean, where it keeps the variance's digits."""
        return self.data.shifted(members, sign, getattr(self.first.components, "mean", None))

    def mixture(self, ying: Array) -> FittedMixture:
        """The generator."""
        components = self._shifted(self.data.family.from_expectation(ying[:, 1:]), 1)
        return FittedMixture(ying[:, 0] / ying[:, 0].sum(), components)

    def _log_joint(self, ying: Array, X: Array) -> Array:
        mixture = self.mixture(ying)
        return np.maximum(mixture.components.logpdf(X[:, None]) + np.log(mixture.weights), -1e100)

    def _inputs(self, X: Array) -> Array:
        return np.column_stack(
            [(X.reshape(len(X), -1) - self.centre) / self.units, np.ones(len(X))]
        )

    def _log_posteriors(self, yang: Array, X: Array) -> Array:
        return log_softmax(self._log_joint(yang, X) if self.is_free else self._inputs(X) @ yang, -1)

    def divergence(self, yang: Array, ying: Array) -> float:
        logs = self._log_posteriors(yang, self.data.x)
        return float(
            times(np.exp(logs), logs - self._log_joint(ying, self.data.x)).sum() / len(logs)
        )

    def ying_step(self, yang: Array) -> Array:
        posteriors, blank = np.exp(self._log_posteriors(yang, self.data.x)), self.data.blank
        counts, shares = as_shares(posteriors)
        model = self.rules.maximise(
            blank, counts, blank._summarise(self.data.x[:, None], shares), self.first.components
        )
        return self._packed(model.weights, model.components)

    def yang_step(self, ying: Array) -> Array:
        if self.is_free:  # its parameters are those of the mixture whose posteriors it gives
            return ying
        inputs, joint = self._inputs(self.data.x), self._log_joint(ying, self.data.x)
        joint = np.maximum(joint - joint.max(axis=1, keepdims=True), -1e4)

        def objective(flat: Array) -> tuple[float, Array]:
            logs = log_softmax(inputs @ flat.reshape(self.best.shape), -1)
            terms = np.exp(logs) * (logs - joint)
            gradient = inputs.T @ (terms - np.exp(logs) * terms.sum(axis=1, keepdims=True))
            return terms.sum() / len(inputs), gradient.ravel() / len(inputs)

        limits: Any = {"gtol": 1e-9, "ftol": 1e-15, "maxiter": 200}
        found = minimize(objective, self.best.ravel(), jac=True, method="L-BFGS-B", options=limits)
        self.best = found.x.reshape(self.best.shape)
        return self.best

    def recognize(self, yang: Array, X: Array) -> Array:
        Data.to_score(X, self.first.components)
        REAL.check(X, "X")
        return np.exp(self._log_posteriors(yang, X))

    def decode(self, ying: Array, hidden: Array) -> Array:
        nothing = np.full((len(hidden), 1, *self.data.blank.event_shape), np.nan)
        with np.errstate(all="ignore"):
            return _missing.view(self.mixture(ying).components[...], nothing).guess(hidden)

    def generate(self, ying: Array, n: int, rng: np.random.Generator) -> Array:
        return self.mixture(ying).sample(n, rng)
