"""The iteration driver, and alternating minimisation on it."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import infogeo as ig
from infogeo import families as f
from infogeo import projections as pr
from infogeo._iteration import ARRAYS, Step, iterate

COUNTS, FREQUENCIES = np.arange(10), np.array([162, 267, 271, 185, 111, 61, 27, 8, 3, 1])


def hasselblad(state):
    """EM for two Poissons, which is famously slow. It refuses a state outside its domain."""
    weight, *rates = state
    joint = f.Bernoulli(probability=weight).pdf([1, 0]) * f.Poisson(rate=rates).pdf(COUNTS[:, None])
    shares = FREQUENCIES[:, None] * joint / joint.sum(axis=1, keepdims=True)
    after = np.append(shares[:, 0].sum() / shares.sum(), COUNTS @ shares / shares.sum(axis=0))
    return Step(after, -FREQUENCIES @ np.log(joint.sum(axis=1)))


def test_a_slow_iteration_is_not_stopped_early_and_is_accelerated():
    options = {"name": "EM", "tol": 1e-6, "chart": ARRAYS, "max_iter": 10000}
    plain = iterate(hasselblad, np.array([0.3, 1, 2.5]), accelerate=False, **options)
    assert plain.report["n_iter"] > 1000
    assert_allclose(plain.after, [0.359885, 1.256095, 2.663404], atol=1e-5)
    for start in [0.3, 1, 2.5], [0.02, 0.1, 9], [0.9, 2, 2.3]:
        fast = iterate(hasselblad, np.array(start), **options)
        assert fast.report["n_iter"] < 150
        assert_allclose(fast.after, plain.after, atol=3e-5)
        assert (np.diff(fast.report["history"]) < 1e-10).all()


def test_steps_may_rise_and_may_shrink_the_state():
    def step(x):
        return Step((x[:-1] if len(x) > 2 and abs(x[-1] - 1) < 0.2 else x) / 2 + 0.5, -len(x))

    assert_allclose(iterate(step, np.arange(5.0), name="x", tol=1e-9, chart=ARRAYS).after, [1, 1])


def slow_table(**options):
    return pr.rake([[1, 1], [1e-3, 1]], {0: [1, 1], 1: [1, 1]}, **options)


def test_stopping_short_warns_at_the_callers_line():
    with pytest.warns(ig.ConvergenceWarning, match="rake stopped after 2 iterations") as caught:
        found = slow_table(max_iter=2)
    assert caught[0].filename == __file__
    assert (found.converged, found.n_iter, len(found.history)) == (False, 2, 2)
    with pytest.raises(AttributeError):
        found.converged = True


def test_callbacks_and_progress(capsys):
    seen = []
    found = slow_table(callback=seen.append, progress=True)
    assert [status.objective for status in seen] == found.history.tolist()
    assert (seen[-1].n_iter, seen[-1].residual) == (found.n_iter, found.residual)
    assert "rake" in capsys.readouterr().err
    assert slow_table(callback=lambda status: status.n_iter == 3).n_iter == 3
    for bad in {"tol": -1}, {"tol": np.nan}, {"max_iter": 0}:
        with pytest.raises(ValueError, match="must be at least"):
            slow_table(**bad)
    with pytest.raises(TypeError, match="maxiter"):
        slow_table(maxiter=3)


# Two coupled arguments, so that alternating zigzags
COUPLING, PULL = np.array([[0.97, 0.1], [0, 0.5]]), np.array([1.0, -2.0])
SOLUTION = np.linalg.solve(
    np.block([[np.eye(2), -COUPLING], [-COUPLING.T, np.eye(2)]]), np.append(PULL, [0, 0])
)


def coupled(z, w):
    return (z @ z + w @ w) / 2 - z @ COUPLING @ w - PULL @ z


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("kind", ["exact", "gradient", "differences"])
def test_every_kind_of_step(kind, scale, accelerate):
    first = {
        "exact": lambda w: COUPLING @ w + PULL,
        "gradient": pr.GradientStep(lambda z, w: scale * (z - COUPLING @ w - PULL)),
        "differences": pr.GradientStep(),
    }[kind]
    found = pr.alternating_minimization(
        lambda z, w: scale * coupled(z, w),
        ([0, 0], [0, 0]),
        first,
        lambda z: z @ COUPLING,
        accelerate=accelerate,
        max_iter=3000,
    )
    assert_allclose(np.append(found.first, found.second), SOLUTION, rtol=1e-7)
    assert (np.diff(found.history) <= 1e-12 * abs(found.objective)).all()
    assert found.n_iter < 60 if accelerate else found.n_iter > 100


def test_natural_gradient_steps_stay_in_the_domain(rng):
    x = rng.normal(1e3, 1e-3, 50)
    found = pr.alternating_minimization(
        lambda mean, variance: -f.Normal(mean=mean, variance=variance).logpdf(x).mean(),
        (999.0, 30.0),
        pr.GradientStep(lambda m, v: (m - x.mean()) / v, metric=lambda m: 1),
        pr.GradientStep(
            lambda m, v: (v - np.mean((x - m) ** 2)) / (2 * v * v), metric=lambda v: 0.5 / v**2
        ),
    )
    assert_allclose([found.first, found.second], [x.mean(), x.var()], rtol=1e-6)


def test_the_divergence_between_two_sets_is_the_linkage_em():
    """Dempster, Laird and Rubin's counts, of which the first is split unseen."""
    seen = np.array([125, 18, 20, 34]) / 197
    data = pr.Affine(np.eye(4)[1:], seen[1:], "m")
    model = pr.Curved(lambda u: np.hstack([u, 1 - u, 1 - u, u]) / 4, [0.5], "m")
    found = pr.divergence_between(data, model, f.Categorical(probabilities=[0.2] * 5))
    u = 4 * found.second.probabilities[-1]
    assert_allclose(u, 0.6268214979, rtol=1e-9)
    assert_allclose(found.objective, stats.entropy(seen, np.array([2 + u, 1 - u, 1 - u, u]) / 4))


def test_the_distance_between_a_ball_and_a_plane():
    M = ig.manifolds.Euclidean(2)
    ball, line = (
        pr.Ball([0, 0], 0.5, argument="first", manifold=M),
        pr.Affine([3, 4], 15, "expectation"),
    )
    found = pr.divergence_between(ball, line, [9, -9], manifold=M)
    assert_allclose([found.first, found.second], [[0.6, 0.8], [1.8, 2.4]])
    assert_allclose(found.objective, 2)


def test_bad_steps():
    def run(first):
        pr.alternating_minimization(coupled, ([0, 0], [0, 0]), first, pr.GradientStep())

    with pytest.raises(ValueError, match=r"first must give numbers of shape \(2,\)"):
        run(lambda w: 1)
    with pytest.raises(TypeError, match="function or a GradientStep"):
        run("exact")
    with pytest.raises(ValueError, match="positive definite"):
        run(pr.GradientStep(metric=lambda z: -np.eye(2)))


def test_a_stalled_descent_is_not_called_converged():
    def uneven(z, w):
        return (z[0] - 1) ** 2 + ((z[1] - 5e5) / 1e5) ** 2 + (w - 1) ** 2

    with warnings.catch_warnings(action="ignore", category=ig.ConvergenceWarning):
        found = pr.alternating_minimization(
            uneven, ([3, 3e5], 5), pr.GradientStep(), lambda z: 1, max_iter=50
        )
    assert found.objective < 1e-9 or not found.converged

    def walled(z, w):
        return np.inf if z[0] < 0 else (z[0] + 1) ** 2 + (z[1] - 5) ** 2

    with pytest.warns(ig.ConvergenceWarning, match="edge of the domain"):
        pr.alternating_minimization(
            walled, ([1, 0], 0), pr.GradientStep(lambda z, w: 2 * (z - [-1, 5])), lambda z: 0
        )
