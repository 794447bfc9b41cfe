"""Natural gradient: on manifolds and metrics, on Gaussians, in xNES and in the classifier."""

import numpy as np
import pytest
from catalogue import definite
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn import datasets, model_selection

import infogeo as ig
from infogeo.estimators import NaturalGradientClassifier
from infogeo.learning import fit_gaussian, natural_gradient_descent, xnes


@pytest.mark.parametrize("way", ["manifold", "damped", "metric", "metric_times"])
def test_every_geometry_leads_to_the_minimum(way, rng):
    simplex, target = ig.manifolds.Simplex(4), rng.normal(size=3)
    options = {
        "manifold": {"manifold": simplex},
        "damped": {"manifold": simplex, "damping": 0.1},
        "metric": {"metric": simplex.metric},
        "metric_times": {"metric_times": lambda x, v: simplex.metric(x) @ v},
    }[way]
    found = natural_gradient_descent(
        lambda x: 5 + np.cosh(x - target).sum(),
        [3, 0, -3],
        lambda x: np.sinh(x - target),
        **options,
    )
    assert_allclose(found.x, target, atol=1e-7)
    assert (np.diff(found.history) < 1e-9).all()
    assert found.nfev > found.nit == found.n_iter


def test_a_wrong_gradient_is_not_a_success():
    with pytest.raises(ValueError, match="Is jac its gradient"):
        natural_gradient_descent(lambda x: x @ x, [1.0], lambda x: -x, metric=lambda x: np.eye(1))


@pytest.mark.parametrize("structure", ["full", "diagonal", 2])
def test_a_quadratic_gives_its_hessian(structure, rng):
    H, centre = definite(rng, (), 5) * np.outer(*[10.0 ** np.arange(-2, 3)] * 2), rng.normal(size=5)
    found = fit_gaussian(lambda w: (w - centre) @ H, np.zeros(5), structure, rng=0, tol=1e-10)
    assert_allclose(found.mean, centre, atol=1e-6)
    precision = found.factor @ found.factor.T
    if structure == "full":
        assert_allclose(precision, H, rtol=1e-8)
    elif structure == "diagonal":
        assert_allclose(precision, np.diag(np.diag(H)), rtol=1e-8)
    else:
        assert_allclose(found.factor[2:], np.diag(np.diag(found.factor))[2:])
        whitened = np.linalg.solve(found.factor, np.linalg.solve(found.factor, H).T)
        assert_allclose(whitened[:2], np.eye(5)[:2], atol=1e-8)


def test_variational_logistic_regression_is_near_the_posterior(rng):
    X = rng.normal(size=(200, 2))
    y = rng.random(200) < special.expit(X @ [2, -1])
    found = fit_gaussian(lambda w: (special.expit(w @ X.T) - y) @ X + w, [0, 0], rng=0).member
    grid = np.mgrid[0:4:150j, -3:1:150j].reshape(2, -1).T
    logs = special.log_expit(grid @ X.T * (2 * y - 1)).sum(axis=1) - (grid**2).sum(axis=1) / 2
    posterior = ig.families.MultivariateNormal.fit(grid, special.softmax(logs))
    assert found.kl_divergence(posterior) < 2e-3


@pytest.mark.filterwarnings("ignore::infogeo.ConvergenceWarning")
def test_standing_still_is_not_success():
    def descend(start):
        return natural_gradient_descent(
            lambda x: 1e-18 * (x[0] - 1) ** 2,
            [start],
            lambda x: 2e-18 * (x - 1),
            metric=np.atleast_2d,
        )

    assert (descend(3.0).success, descend(1.0).success) == (False, True)
    assert xnes(lambda x: np.floor(np.abs(x - 20)).sum(), [0], rng=0).fun == 0


@pytest.mark.parametrize("units", [5, 100])
def test_the_classifier_learns_row_by_row(units, rng):
    X, y = datasets.load_wine(return_X_y=True)
    X, model = (
        (X - X.mean(axis=0)) / X.std(axis=0),
        NaturalGradientClassifier(units, random_state=0),
    )
    for row in rng.integers(len(X), size=(500, 1)):
        model.partial_fit(X[row], y[row], range(3))
    assert model.score(X, y) > 0.95


def test_xnes_solves_rosenbrock():
    runs = [xnes(optimize.rosen, np.zeros(4), rng=seed) for seed in range(5)]
    assert sum(run.fun < 1e-10 and run.nit <= 600 for run in runs) >= 4


@pytest.mark.filterwarnings("ignore::infogeo.ConvergenceWarning")
def test_the_classifier_learns_in_few_epochs(rng):
    X, tests, y, answers = model_selection.train_test_split(
        *datasets.load_digits(return_X_y=True), random_state=0
    )
    model = NaturalGradientClassifier(random_state=0)
    for _ in range(15):
        model.partial_fit(X, y, range(10))
    assert model.score(tests, answers) > 0.965
    corners = rng.integers(2, size=(400, 2))
    X, y = corners + rng.normal(0, 0.1, corners.shape), corners[:, 0] != corners[:, 1]
    exact = NaturalGradientClassifier(6, max_iter=20, random_state=0).fit(X, y)
    assert exact.score(X, y) == 1
    assert (np.diff(exact.loss_curve_) <= 0).all()
