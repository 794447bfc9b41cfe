"""Xu's harmony learning, which chooses the number of components of a mixture as it fits them."""

import math
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, count, generator
from infogeo._iteration import Options, Step, iterate, warn
from infogeo._variants import core
from infogeo.learning._data import Data
from infogeo.learning._starts import rules_for, sample_for, starts
from infogeo.learning._steps import Model, Stepper, block_rows, log_joint
from infogeo.learning.mixtures import MixtureFit, published, read_level, run_em

_SETTLED = 1.0  # nats of harmony in all, which is little beside the penalty of a component

_GRACE = 20  # steps for each model. With fewer, spare components are kept more often.


class _Harmony:
    """Harmony is the mean log-likelihood less the mean entropy of the posteriors."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.data = stepper, stepper.data
        # A component needs about this many observations to have a spread.
        is_full = self.data.kind == "full" and not stepper.rules.tied
        weights = self.data.weights
        # What one observation weighs: whole weights are counts, and others have Kish's size.
        self.unit = 1 if (weights % 1 == 0).all() else weights @ weights / self.data.total
        self.fewest = math.prod(self.data.blank.event_shape) + 1 if is_full else 1
        self.steps = 0
        self.last, self.likelihood, self.needed = np.inf, 0.0, np.zeros(0)

    def _pass(self, model: Model) -> tuple[float, float, Array, Any]:
        """Likelihood, entropy, what rests on each component alone, and two kinds of sums."""
        data, linear = self.data, self.stepper.linear(model)
        members = [] if linear else list(model.components)

        def work(data: Data, block: slice) -> tuple[Any, ...]:
            statistics = linear and data.statistics(block)
            if linear and statistics:
                table = statistics.combined(linear.coefficients)
            else:
                table = log_joint(data, model, members, block)[0]
            *totals, both = core.batches.harmonise(table, np.ascontiguousarray(data.weights[block]))
            both = both if data.kind else np.maximum(both, 0)  # so that η stays in the family
            return *totals, statistics.summed(both).reshape(2, len(table), -1) if statistics else 0

        score, *others = data.over_blocks(
            work, block_rows(data, 3 * len(model.weights), bool(linear))
        )
        return score + (data.carrier if linear else 0), *others

    def _starved(self, weights: Array) -> Array:
        return (weights * self.data.total <= self.fewest * self.unit) & (
            np.arange(len(weights)) != weights.argmax()
        )

    def _from_sums(self, sums: Array, model: Model) -> Model | None:
        """Negative weights may leave the family. Then move back towards the step of plain EM."""
        for share in 1, 0.5, 0:
            mixed = sums[0] + share * (sums[1] - sums[0])
            if share and not (mixed[:, 0] > 0).all():
                continue
            starved = self._starved(mixed[:, 0] / mixed[:, 0].sum())
            kept, rest = mixed[~starved], model.without(starved) if starved.any() else model
            if after := self.stepper.from_expectation(kept[:, 0], kept[:, 1:] / kept[:, :1], rest):
                return after
        return None

    def step(self, model: Model) -> Step[Model]:
        self.likelihood, entropy, needed, sums = self._pass(model)
        harmony = (self.likelihood - entropy) / self.data.total
        self.needed = needed + self.data.total * np.log1p(-np.minimum(model.weights, 1 - 1e-16))
        after = self._from_sums(sums, model) if np.ndim(sums) else None
        if after is None:
            after = self.stepper.step(model).state
            after = after.without(self._starved(after.weights))
        change, self.last = abs(harmony - self.last), harmony
        # A model that would be better without a component cannot be chosen, so need not settle.
        self.steps += 1
        if self.steps > _GRACE and (self.worth(model) < 0).any():
            change = 0
        return Step(after, -harmony, change if len(after.weights) == len(model.weights) else np.inf)

    def spurious(self, model: Model) -> Array:
        """Collapsed components, except those on many rows that no other could explain."""
        masses = model.weights * self.data.total
        is_real = (masses >= 10 * self.unit) & (self.needed > 20 * masses)
        return model.collapsed & ~is_real

    def _penalties(self, model: Model) -> Array:
        """AIC for small samples, and log n for each component.

        BIC's penalty would merge distinct clusters of 200 rows in ten dimensions.
        """
        rows = model.weights * self.data.total / self.unit
        each = published(model, False, self.stepper.rules.tied).n_parameters / len(rows)
        return each * rows / np.maximum(rows - self.fewest - 1, 0.1) + np.log(rows.sum())

    def worth(self, model: Model) -> Array:
        """What each component of the model last stepped from adds, beyond its penalty."""
        return self.needed / self.unit - self._penalties(model)

    def cost(self, model: Model) -> float:
        """Of the model last stepped from."""
        return float(self._penalties(model).sum() - self.likelihood / self.unit)


@np.errstate(all="ignore")
def harmony_mixture(
    X: ArrayLike,
    family: Any,
    max_components: int = 12,
    sample_weight: ArrayLike | None = None,
    *,
    rng: Any = None,
    tied: bool = False,
    regularization: float = 1e-6,
    tol: float = 1e-5,
    **options: Unpack[Options],
) -> MixtureFit:
    """Fit a mixture and choose its number of components. The arguments are as in `fit_mixture`.

    It starts with too many and raises their harmony, under which rivals starve. Then it drops the
    one that is worth least, and so on down to one. Of the models on the way, that with the
    greatest penalised likelihood is finished by EM. Whole weights count as observations, and others
    are relative. Harmony favours separate clusters, and joins those that overlap heavily.

    Examples
    --------
    >>> x = ig.families.Poisson(rate=[2, 20, 60]).sample(200, rng=0).ravel()
    >>> fit = ig.learning.harmony_mixture(x, ig.families.Poisson, rng=0)
    >>> len(fit.mixture.weights)
    3
    """
    most, rng = count(max_components, "max_components"), generator(rng)
    data = Data.to_fit(X, family, sample_weight)
    sample = sample_for(data, most, rng)
    rules = rules_for(sample, read_level(regularization), tied)
    (model,) = starts(sample, rules, min(most, len(sample.x)), 1, rng)
    harmony, records = _Harmony(Stepper(data, rules)), []
    while True:
        harmony.last, harmony.steps = np.inf, 0
        run = iterate(
            harmony.step, model, name=None, tol=_SETTLED * harmony.unit / data.total, max_iter=40
        )
        model = run.before
        spurious = harmony.spurious(model)
        records.append((spurious.any(), harmony.cost(model), model))
        if len(model.weights) == 1:
            break
        worth = np.where(spurious, -np.inf, harmony.worth(model))
        model = model.without(np.arange(len(worth)) == worth.argmin())
    best = min(records, key=lambda record: record[:2])[2]
    if 1 < len(best.weights) == most:
        warn(f"harmony_mixture kept all max_components={most}. There may be more: raise it.")
    return run_em(data, sample, rules, best, "harmony_mixture", tol, **options)
