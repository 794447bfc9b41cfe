"""Where EM starts: the best of several Bregman k-means++ starts, tried on a sample of the rows."""

from typing import Any

import numpy as np

from infogeo._checks import Array
from infogeo._iteration import iterate
from infogeo.families import bayes
from infogeo.learning import _floors
from infogeo.learning._data import Data
from infogeo.learning._geometries import Euclidean
from infogeo.learning._seeding import best_centres, seed
from infogeo.learning._steps import Model, Rules, Stepper, block_rows

_BLEND = 0.05  # of the grand mean, in a member that stands for one observation


def sample_for(data: Data, count: int, rng: np.random.Generator) -> Data:
    return data.sample(max(2000, 250 * count), rng)


def rules_for(sample: Data, regularization: float, tied: bool) -> Rules:
    if tied and not sample.kind:
        raise ValueError(f"Only normals can be tied, but the family is {sample.family}.")
    return Rules(_floors.spacing(sample.blank, sample.x), regularization, tied)


def _summaries(sample: Data, responsibilities: Array) -> tuple[Array, Any]:
    counts, shares = bayes.as_shares(responsibilities * sample.weights[:, None])
    return counts, sample.blank._summarise(sample.x[:, None], shares)


def _sums(sample: Data, responsibilities: Array) -> Array:
    def work(sample: Data, block: slice) -> tuple[Array]:
        return (sample.statistics(block).summed(responsibilities[block].T * sample.weights[block]),)

    return sample.over_blocks(work, block_rows(sample, responsibilities.shape[1], True))[0]


def _labels(sample: Data, whole: Any, count: int, attempt: int, rng: np.random.Generator) -> Array:
    if sample.kind:  # every other start is blind to the columns' units
        x = sample.x.reshape(len(sample.x), -1)
        x = x / np.where(x.std(axis=0) > 0, x.std(axis=0), 1) if attempt % 2 else x
        return best_centres(Euclidean(x), sample.weights, count, 1, rng)[1]
    blank, ones = sample.blank, np.ones((1, len(sample.x)))
    parts = [blank._summarise(sample.x[None], ones), whole._moments()]
    each = blank._from_moments(blank._pool(parts, np.array([[1 - _BLEND], [_BLEND]])))
    each = each._where(each._validity(), whole)

    def distances(rows: Array) -> Array:
        return np.nan_to_num(each._kl(each[rows, None]), posinf=1e100)

    return seed(distances, sample.weights, count, rng)[1][0]


def as_one(sample: Data, rules: Rules) -> tuple[Any, Array]:
    """The moments of all the rows, and whether even they are on the floor."""
    moments = _summaries(sample, np.ones((len(sample.x), 1)))[1]
    return _floors.raised(sample.blank, moments, rules.spacings, rules.regularization)


def starts(
    sample: Data, rules: Rules, count: int, attempts: int, rng: np.random.Generator
) -> list[Model]:
    blank = sample.blank
    whole = blank._from_moments(as_one(sample, rules)[0])
    if not whole._validity().all():
        if sample.kind and not np.isfinite(sample.x.var(axis=0).sum()):
            raise ValueError("The variance of X overflows. Rescale X.")
        reason = blank._reason_for_no_fit(whole, (0,))
        raise ValueError(f"No mixture of {sample.family} has the greatest likelihood: {reason}.")
    models: list[Model] = []
    seen: set[tuple[int, ...]] = set()
    for attempt in range(attempts if count > 1 else 1):
        labels = _labels(sample, whole, count, attempt, rng)
        if (sizes := tuple(sorted(np.bincount(labels).tolist()))) in seen:
            if len(seen) == 1:  # two starts that agree, in different units, leave little to find
                break
            continue
        seen.add(sizes)
        responsibilities = np.eye(count)[labels]
        if not sample.kind:  # a probability of 0 would stay 0 for ever
            responsibilities += 0.01 * responsibilities.mean(axis=0)
        sums = _sums(sample, responsibilities)
        quick = Stepper(sample, rules).from_expectation(
            sums[:, 0], sums[:, 1:] / sums[:, :1], Model(np.ones(1), whole, np.zeros(1, bool))
        )
        models.append(quick or rules.maximise(blank, *_summaries(sample, responsibilities), whole))
    return models


def best_start(
    sample: Data, rules: Rules, count: int, attempts: int, hard: bool, rng: np.random.Generator
) -> Model:
    """A collapsed component has a huge likelihood, so those without one come first."""
    if sample.kind == "full" and 250 * count <= len(sample.x) < 20 * count * sample.x[0].size:
        rules = rules._replace(tied=True)  # the sample would overfit a covariance for each
    models = starts(sample, rules, count, attempts, rng)
    if len(models) == 1:
        return models[0]
    stepper = Stepper(sample, rules, hard)
    runs = [iterate(stepper.step, model, name=None, tol=0.01, max_iter=8) for model in models]
    return min(runs, key=lambda run: (run.after.collapsed.sum(), run.report["history"][-1])).after
