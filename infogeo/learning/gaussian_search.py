"""Natural gradient on a normal distribution over a search space: with gradients, or by values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import polar
from scipy.special import ndtri

from infogeo._checks import (
    Array,
    check_choice,
    check_functions,
    count,
    generator,
    positive_number,
    returned,
)
from infogeo._iteration import Options, Report, Step, iterate
from infogeo.families import MultivariateNormal
from infogeo.families.domains import finite_array
from infogeo.learning.natural_gradient import as_scipy_result


def _read_vector(value: ArrayLike, name: str) -> Array:
    vector = finite_array(value, name).copy()
    if vector.ndim != 1 or not vector.size:
        raise ValueError(f"{name} has shape {vector.shape}, but must be a vector.")
    return vector


@dataclass(frozen=True, kw_only=True)
class GaussianFit(Report):
    """The residual, which is also the history, is the length of the natural gradient."""

    mean: Array
    #: B, of the structure asked for. The precision is B @ B.T.
    factor: Array

    @property
    def member(self) -> MultivariateNormal:
        """The fitted normal."""
        root = np.linalg.inv(self.factor)
        return MultivariateNormal(mean=self.mean, covariance=root.T @ root)


@np.errstate(all="ignore")
def fit_gaussian(
    gradient: Callable[[Array], ArrayLike],
    mean: ArrayLike,
    structure: Literal["full", "diagonal"] | int = "full",
    *,
    scale: float = 1,
    temperature: float = 1,
    samples: int = 128,
    step: float = 0.7,
    rng: Any = None,
    tol: float = 1e-9,
    **options: Unpack[Options],
) -> GaussianFit:
    """The normal q that minimises E_q[loss] - temperature * entropy, by natural gradient.

    With a loss of minus the log of a joint density, that is variational Bayes. `gradient` takes
    rows of points and gives the loss's gradient at each. A `structure` of k keeps the first k rows
    of the precision's factor full, and the rest diagonal. Means are taken over fixed `samples`, at
    least two for each coordinate, whose first three moments are exact. If the loss is not quadratic
    that leaves an error of a few percent, which `tol` does not measure and more samples reduce.

    Examples
    --------
    >>> found = ig.learning.fit_gaussian(lambda w: (w - 1) @ [[2, 1], [1, 3]], [0, 0], rng=0)
    >>> found.mean.round(7), (found.factor @ found.factor.T).round(7).tolist()
    (array([1., 1.]), [[2.0, 1.0], [1.0, 3.0]])
    """
    check_functions(gradient=gradient)
    start = _read_vector(mean, "mean")
    d, heat = len(start), positive_number(temperature, "temperature")
    if isinstance(structure, str):
        check_choice(structure, "structure", "full", "diagonal")
    k = {"full": d, "diagonal": 0}[structure] if isinstance(structure, str) else structure
    pattern, longest = np.eye(d) / 2, positive_number(step, "step")
    pattern[: count(k, "structure", 0)], pattern[:k, :k] = 1, 0.5
    half = max(count(samples, "samples", most=10**8) // 2, d)
    # Each coordinate takes evenly spaced quantiles, in an order of its own. Then they are whitened.
    sizes, rng = ndtri(0.5 + (np.arange(half) + 0.5) / half / 2), generator(rng)
    z = rng.permuted(np.tile(sizes, (d, 1)), axis=1).T * rng.choice([-1, 1], (half, d))
    z = polar(z)[0] * np.sqrt(half)
    z = np.vstack([z, -z])

    def improve(state: tuple[Array, Array]) -> Step[tuple[Array, Array]]:
        centre, factor = state
        root = np.linalg.inv(factor)
        slopes = returned(gradient(centre + z @ root), "gradient", z.shape)
        slopes = slopes @ root.T / heat
        pull, bend = slopes.mean(axis=0), z.T @ slopes / len(z)
        if not np.isfinite(bend := (bend + bend.T) / 2).all():
            raise ValueError("gradient must give finite numbers, but did not, or they overflow.")
        change = pattern * (bend - np.eye(d))
        length = longest / max(np.abs(np.linalg.eigvalsh(bend)).max(), 1)
        move = length * change
        after = centre - length * pull @ root, factor @ (np.eye(d) + move + move @ move / 2)
        residual = float(np.sqrt(pull @ pull + 2 * np.sum(change**2)))
        return Step(after, residual, residual)

    first = start, np.eye(d) / positive_number(scale, "scale")
    run = iterate(improve, first, name="fit_gaussian", tol=tol, **options)
    return GaussianFit(mean=run.after[0], factor=run.after[1], **run.report)


@np.errstate(all="ignore")
def xnes(
    fun: Callable[[Array], float],
    x0: ArrayLike,
    scale: float = 1,
    *,
    population: int | None = None,
    rng: Any = None,
    tol: float = 1e-8,
    **options: Unpack[Options],
) -> Any:
    """Minimise a function by its values alone: the exponential natural evolution strategy.

    It returns SciPy's OptimizeResult, for the best point seen. An iteration is a generation, and
    the residual is the search's greatest deviation over `scale`. NaN counts as the worst value.

    Examples
    --------
    >>> ig.learning.xnes(lambda x: np.abs(x - [1, 2]).sum(), [0, 0], rng=0).x.round(6)
    array([1., 2.])
    """
    check_functions(fun=fun)
    start, rng, scale = _read_vector(x0, "x0"), generator(rng), positive_number(scale, "scale")
    d = len(start)
    n = 4 + int(3 * np.log(d)) if population is None else count(population, "population", 2, 10**8)
    merits = np.maximum(np.log(n / 2 + 1) - np.log(np.arange(1, n + 1)), 0)
    utilities, rate = merits / merits.sum() - 1 / n, 0.6 * (3 + np.log(d)) / d**1.5
    best, least = start, np.inf

    def generation(state: tuple[Array, Array]) -> Step[tuple[Array, Array]]:
        nonlocal best, least
        centre, root = state
        z = rng.standard_normal((n, d))
        values = np.array([float(returned(fun(x), "fun", ())) for x in centre + z @ root.T])
        order = np.argsort(values)
        z, lowest = z[order], values[order[0]]
        if lowest < least:
            best, least = centre + root @ z[0], lowest
        gains, axes = np.linalg.eigh((z.T * utilities) @ z)  # the utilities sum to 0
        after = centre + root @ (utilities @ z), root @ (axes * np.exp(rate / 2 * gains)) @ axes.T
        if not np.abs(after[1]).max() / scale < 1e100:
            raise ValueError("The search grows without bound: fun is flat, or has no minimum.")
        width = np.linalg.norm(after[1] / scale, 2)
        if lowest != values[order[-1]]:
            return Step(after, least, width)
        # With nothing to rank, a narrow search has met rounding, and a wide one a plateau.
        return Step((centre, 1.5 * root), least, 0 if width < 1e-3 else width)

    options.setdefault("max_iter", 1000 + 100 * d**2)
    run = iterate(generation, (start, scale * np.eye(d)), name="xnes", tol=tol, **options)
    return as_scipy_result(best, least, run.report, nfev=n * run.report["n_iter"])
