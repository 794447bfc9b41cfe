"""A multilayer perceptron with a softmax output, trained by natural gradient."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from infogeo._blas import one_blas_thread
from infogeo._blocks import over_blocks
from infogeo._checks import Array, check_choice, count, positive_number, real_parameter
from infogeo._iteration import Step, iterate
from infogeo._variants import core
from infogeo.families.domains import NON_NEGATIVE
from infogeo.log_sum_exp import log_softmax

_MOMENTUM = 0.9


@dataclass(frozen=True)
class Settings:
    fisher: str
    learning_rate: float
    damping: float | None
    alpha: float
    batch_size: int

    def __post_init__(self) -> None:
        check_choice(self.fisher, "fisher", "auto", "exact", "layers")
        if positive_number(self.learning_rate, "learning_rate") > 1e6:
            raise ValueError(f"learning_rate is {self.learning_rate}, but must be at most 1e6.")
        if self.damping is not None:
            positive_number(self.damping, "damping")
        NON_NEGATIVE.check(np.asarray(real_parameter(self.alpha, "alpha")), "alpha")
        count(self.batch_size, "batch_size")


def _with_ones(x: Array) -> Array:
    return np.column_stack([x, np.ones(len(x))])


def _damped_solve(matrix: Array, damping: float, right: Array) -> Array:
    roots = linalg.cho_factor(matrix + damping * np.eye(len(matrix)), check_finite=False)
    return linalg.cho_solve(roots, right, check_finite=False)


class Perceptron:
    """Hidden units are tanh. Each layer's weights have a last row of biases.

    The rows that it is made with set the units of its inputs. `sizes` are those of later layers.
    """

    def __init__(self, X: Array, sizes: Sequence[int], rng: np.random.Generator) -> None:
        # A feature that is nearly always the same must not be blown up where it is not.
        deviations = np.maximum(X.std(axis=0), np.ptp(X, axis=0) / 4)
        self.mean, self.scale = X.mean(axis=0), np.where(deviations > 0, deviations, 1)
        shapes = [(inputs + 1, units) for inputs, units in itertools.pairwise([X.shape[1], *sizes])]
        self.weights = [rng.normal(0, shape[0] ** -0.5, shape) for shape in shapes]
        self.velocities = [np.zeros(shape) for shape in shapes]
        self.informations = [np.zeros((rows, rows)) for rows, _ in shapes]
        self.steps, self.rows_seen, self.rng = 0, 0, rng
        #: That of each epoch's rows, after it.
        self.losses: list[float] = []

    def standardised(self, X: Array) -> Array:
        """Rows, as the other methods take them."""
        return (X - self.mean) / self.scale

    def forward(self, X: Array) -> tuple[list[Array], Array]:
        """The inputs of each layer, and the log-probabilities of the classes."""
        inputs = [_with_ones(X)]
        for weights in self.weights[:-1]:
            inputs.append(_with_ones(core.batches.tanh(inputs[-1] @ weights)))
        return inputs, log_softmax(inputs[-1] @ self.weights[-1], -1)

    def logits(self, X: Array) -> Array:
        result = np.empty((len(X), self.weights[-1].shape[1]))

        def work(block: slice) -> tuple[()]:
            sums = _with_ones(X[block]) @ self.weights[0]
            for weights in self.weights[1:]:  # a column of ones would copy every layer
                sums = core.batches.tanh(sums, overwrite=True) @ weights[:-1]
                sums += weights[-1]
            result[block] = sums
            return ()

        with one_blas_thread():  # even on one block, whose products are too thin to share
            over_blocks(work, len(X), (1 << 17) // max(map(len, self.weights)) + 1)
        return result

    def _backward(self, inputs: list[Array], last: Array) -> list[Array]:
        """Carry vectors at the logits back to each layer's sums. Leading axes are a batch."""
        found = [last]
        for weights, own in zip(self.weights[:0:-1], inputs[:0:-1], strict=True):
            found.insert(0, found[0] @ weights[:-1].T * (1 - own[:, :-1] ** 2))
        return found

    def _gradients(self, inputs: list[Array], errors: Array, alpha: float) -> list[Array]:
        layers = zip(
            inputs, self._backward(inputs, errors / len(errors)), self.weights, strict=True
        )
        return [own.T @ pull + alpha * weights for own, pull, weights in layers]

    def loss(self, X: Array, labels: Array, alpha: float) -> float:
        penalty = alpha / 2 * sum(np.vdot(weights, weights) for weights in self.weights)
        return float(penalty - log_softmax(self.logits(X), -1)[np.arange(len(X)), labels].mean())

    def train(self, X: Array, labels: Array, settings: Settings, **options: Any) -> bool:
        """Epochs, until five lower the loss by at most `tol` each. It tells whether they did."""

        def step(_: None) -> Step[None]:
            self.epoch(X, labels, True, settings)
            fall = (min(self.losses[:-5], default=np.inf) - min(self.losses[-5:])) / 5
            return Step(None, self.losses[-1], max(fall, 0))

        return bool(iterate(step, None, **options).report["converged"])

    def epoch(self, X: Array, labels: Array, is_all: bool, settings: Settings) -> None:
        """One pass over some rows, or all."""
        is_small = sum(weights.size for weights in self.weights) <= 300
        is_exact = settings.fisher == "exact" or (settings.fisher == "auto" and is_small and is_all)
        step = self._exact_step if is_exact else self._layered_step
        size = 2000 if is_exact else settings.batch_size
        damping = settings.damping or (0.003 if is_exact else 0.5)
        self.rows_seen = len(X) if is_all else self.rows_seen + len(X)
        full = min(size, self.rows_seen) if is_exact else size
        rate = settings.learning_rate * min(len(X) / full, 1)  # few rows say little
        with one_blas_thread():
            for rows in np.array_split(self.rng.permutation(len(X)), -(-len(X) // size)):
                step(X[rows], labels[rows], settings.alpha, rate, damping)
        self.losses.append(self.loss(X, labels, settings.alpha))

    def _exact_step(
        self, X: Array, labels: Array, alpha: float, rate: float, damping: float
    ) -> None:
        """By the whole Fisher matrix of these rows. The step is halved until their loss falls."""
        inputs, logs = self.forward(X)
        p, classes = np.exp(logs), np.eye(logs.shape[1])
        gradients = self._gradients(inputs, p - classes[labels], alpha)
        # The information is the sum, over the classes, of each one's probability times its score².
        scores = self._backward(inputs, np.sqrt(p.T / len(X))[..., None] * (classes[:, None] - p))
        parts = [np.einsum("ni,cnj->cnij", *pair) for pair in zip(inputs, scores, strict=True)]
        rows = np.hstack([part.reshape(p.size, -1) for part in parts])
        step = _damped_solve(rows.T @ rows, damping + alpha, np.concatenate(gradients, axis=None))
        steps = np.split(step, np.cumsum([each.size for each in gradients])[:-1])
        before, here = self.weights, self.loss(X, labels, alpha)
        for length in *(rate * 2.0 ** -np.arange(20)), 0:
            self.weights = [
                w - length * s.reshape(w.shape) for w, s in zip(before, steps, strict=True)
            ]
            if self.loss(X, labels, alpha) <= here:
                break

    def _layered_step(
        self, X: Array, labels: Array, alpha: float, rate: float, damping: float
    ) -> None:
        """By each layer's relative information E[variance x xᵀ], averaged over its units."""
        inputs, logs = self.forward(X)
        p, self.steps = np.exp(logs), self.steps + 1
        gradients = self._gradients(inputs, p - np.eye(p.shape[1])[labels], alpha)
        variances = [*[1 - own[:, :-1] ** 2 for own in inputs[1:]], p * (1 - p)]
        for layer, (own, variance) in enumerate(zip(inputs, variances, strict=True)):
            fresh = (own.T * variance.mean(axis=1)) @ own / len(X)
            self.informations[layer] += max(1 / self.steps, 0.05) * (
                fresh - self.informations[layer]
            )
            step = _damped_solve(self.informations[layer], damping, gradients[layer])
            self.velocities[layer] += (1 - _MOMENTUM) * (step - self.velocities[layer])
            self.weights[layer] -= rate * self.velocities[layer]
