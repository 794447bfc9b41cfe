"""Fitting a mixture of any exponential family by EM."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from infogeo._checks import Array, check_choice, count, generator, real_parameter
from infogeo._iteration import Options, Report, iterate
from infogeo._labels import UNLABELLED, Labels, match_labels
from infogeo.learning._data import Data
from infogeo.learning._starts import as_one, best_start, rules_for, sample_for
from infogeo.learning._steps import Model, Rules, Stepper
from infogeo.learning.fitted import FittedMixture

REGULARIZATION = 1e-6


@dataclass(frozen=True, kw_only=True)
class MixtureFit(Report):
    """The history is minus the mean log-likelihood. The residual is what `tol` bounds."""

    mixture: FittedMixture
    #: The total, not the mean.
    log_likelihood: float
    #: For each component, whether it is empty or has shrunk to the floor under its spread.
    collapsed: Array
    #: What it was fitted under, and the weight of its rows, to go on from.
    _state: tuple[Rules, float] = field(repr=False)


def read_level(regularization: float) -> float:
    if not 0 <= real_parameter(regularization, "regularization") < np.inf:
        raise ValueError(f"regularization is {regularization}, but must be finite and at least 0.")
    return float(regularization)


def published(model: Model, single: bool, tied: bool, labels: Labels = UNLABELLED) -> FittedMixture:
    weights = model.weights.astype(np.float32 if single else np.float64)
    return FittedMixture(weights, model.components[...]._published(single, labels), tied)


def run_em(
    data: Data,
    sample: Data,
    rules: Rules,
    start: Model,
    name: str,
    tol: float,
    hard: bool = False,
    accelerate: bool = True,
    **options: Unpack[Options],
) -> MixtureFit:
    stepper = Stepper(data, rules, hard)
    chart = None if hard else stepper.chart(sample)
    run = iterate(
        stepper.step,
        start,
        name=name,
        tol=0 if hard else tol,
        chart=chart,
        accelerate=accelerate,
        **options,
    )
    model, objective = run.before, run.report["history"][-1]
    if hard or not run.report["converged"] or run.report["n_iter"] == 1:
        model, objective = run.after, Stepper(data, rules).step(run.after).objective
    is_spurious = bool(model.collapsed.any() and not as_one(sample, rules)[1].any())
    mixture = published(model, data.single, rules.tied, data.labels)
    return MixtureFit(
        mixture=replace(mixture, _has_spikes=is_spurious),
        log_likelihood=float(-data.total * objective),
        collapsed=model.collapsed,
        _state=(rules, data.total),
        **run.report,
    )


@np.errstate(all="ignore")
def fit_mixture(
    X: ArrayLike,
    family: Any,
    n_components: int,
    sample_weight: ArrayLike | None = None,
    *,
    rng: Any = None,
    n_init: int = 4,
    start: FittedMixture | None = None,
    assignment: Literal["soft", "hard"] = "soft",
    tied: bool = False,
    regularization: float = REGULARIZATION,
    tol: float = 1e-5,
    accelerate: bool = True,
    **options: Unpack[Options],
) -> MixtureFit:
    """Fit a mixture by maximum likelihood.

    Parameters
    ----------
    X : array_like
        Observations along axis 0, in memory or in a Dask array. NaN marks a missing entry.
    family : an exponential family
        One of single numbers, on rows of several, is taken for each column independently.
    n_init : int
        Starts to try on a sample of the rows, unless a `start` is given. The best is run on all.
    assignment : {"soft", "hard"}
        "hard" gives each row wholly to its likeliest component, which is k-MLE.
    tied : bool
        For normals: one covariance for all the components.
    regularization : float
        The floor under a component's spread, relative to that of neighbouring observations.
        A component that is above it is not changed.
    tol : float
        On the estimated gain that is left, in nats for each parameter of the mixture.

    Examples
    --------
    >>> counts, days = np.arange(10), [162, 267, 271, 185, 111, 61, 27, 8, 3, 1]
    >>> fit = ig.learning.fit_mixture(counts, ig.families.Poisson, 2, sample_weight=days, rng=0)
    >>> round(fit.log_likelihood, 3), np.sort(fit.mixture.components.rate).round(2)
    (-1989.946, array([1.26, 2.66]))
    """
    check_choice(assignment, "assignment", "soft", "hard")
    k, attempts, rng = (
        count(n_components, "n_components"),
        count(n_init, "n_init"),
        generator(rng),
    )
    data, hard = Data.to_fit(X, family, sample_weight), assignment == "hard"
    if k > np.count_nonzero(data.weights):
        raise ValueError(
            f"n_components is {k}, "
            f"but there are only {np.count_nonzero(data.weights)} observations."
        )
    sample = sample_for(data, k, rng)
    rules = rules_for(sample, read_level(regularization), tied)
    if start is None:
        model = best_start(sample, rules, k, attempts, hard, rng)
    elif not isinstance(start, FittedMixture) or (start.components.family, len(start.weights)) != (
        data.family,
        k,
    ):
        raise TypeError(f"start must be a FittedMixture of {k} members of {data.family}.")
    else:
        match_labels("no,o", X=X, start=start.components)
        model = start._model
    return run_em(data, sample, rules, model, "fit_mixture", tol, hard, accelerate, **options)
