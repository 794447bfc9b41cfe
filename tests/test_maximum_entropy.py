"""Maximum entropy, against SciPy's optimiser and the conditions for an optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special

import infogeo as ig
from infogeo.projections import maximum_entropy

DIE = np.arange(1, 7)


def assert_optimal(found, features, lower, upper, prior=1):
    """The conditions of Karush, Kuhn and Tucker."""
    means, slack = found.probabilities @ features, 1e-9 * np.abs(features).max(axis=0)
    assert found.converged
    assert ((means >= lower - slack) & (means <= upper + slack)).all()
    assert (np.abs(means - lower) <= slack)[found.multipliers > 0].all()
    assert (np.abs(means - upper) <= slack)[found.multipliers < 0].all()
    assert_allclose(
        found.probabilities,
        special.softmax(features @ found.multipliers + np.log(prior)),
        rtol=1e-6,
        atol=1e-300,
    )
    assert (np.diff(found.history) < 1e-10).all()


def test_the_die():
    expected = [0.0543532, 0.0787715, 0.1141600, 0.1654468, 0.2397744, 0.3474941]
    assert_allclose(maximum_entropy(DIE[:, None], [4.5]).probabilities, expected, atol=5e-8)
    assert_allclose(maximum_entropy(DIE + 1e12, 1e12 + 4.5).probabilities, expected, atol=5e-8)
    assert_allclose(maximum_entropy(DIE, lower=4.5).probabilities, expected, atol=5e-8)
    slack = maximum_entropy(DIE, upper=4.5)
    assert_allclose(slack.probabilities, 1 / 6)
    assert (slack.multipliers, slack.divergence) == (0, pytest.approx(0))


@pytest.mark.parametrize("seed", range(5))
def test_it_agrees_with_slsqp(seed):
    rng = np.random.default_rng(seed)
    features, prior = rng.normal(size=(9, 4)), rng.dirichlet([2] * 9)
    inside = rng.dirichlet([2] * 9)
    lower, upper = (
        inside @ features - [0, 0.02, np.inf, 0.1],
        inside @ features + [0, 0.02, 0, np.inf],
    )
    constraints = [
        optimize.LinearConstraint(
            np.vstack([np.ones(9), features.T[:1]]), [1, lower[0]], [1, lower[0]]
        ),
        optimize.LinearConstraint(features.T[1:], lower[1:], upper[1:]),
    ]
    best = optimize.minimize(
        lambda p: special.kl_div(p, prior).sum(),
        inside,
        method="SLSQP",
        bounds=[(1e-12, 1)] * 9,
        constraints=constraints,
        tol=1e-14,
    )
    found = maximum_entropy(features, lower=lower, upper=upper, prior=7 * prior)
    assert_allclose(found.probabilities, best.x, atol=1e-6)
    assert_allclose(found.divergence, best.fun, rtol=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_problems(seed):
    """Odd units, heavy tails, redundant and repeated constraints, and a lopsided prior."""
    rng = np.random.default_rng(seed)
    outcomes = rng.choice([12, 60, 3000])
    groups = [np.eye(k)[rng.permutation(outcomes) % k] for k in (2, 4)]
    numbers = rng.standard_t(2, (outcomes, 3)) * 10 ** rng.uniform(-6, 6, 3)
    features = np.hstack([*groups, numbers, numbers[:, :1], np.ones((outcomes, 1))])
    prior = 10 ** rng.uniform(-rng.choice([1, 8, 30]), 0, outcomes)
    means = (0.999 * rng.dirichlet(np.full(outcomes, 0.1)) + 0.001 / outcomes) @ features
    means[-1] = 1
    widths = rng.choice([0, 0.01, np.inf] if seed % 2 else [0], (2, 11)) * (np.abs(means) + 1e-9)
    lower, upper = means - widths[0], means + widths[1]
    for matrix in features, sparse.csc_array(features):
        found = maximum_entropy(matrix, lower=lower, upper=upper, prior=prior)
        assert_optimal(found, features, lower, upper, prior)


def test_a_large_problem_on_any_number_of_threads(rng):
    features = rng.normal(size=(40000, 30)) @ rng.normal(size=(30, 30))
    targets = special.softmax(np.sin(features[:, 0]) + features[:, 1] / 9) @ features
    results = []
    for count in 1, 2:
        with ig.threads(count):
            results.append(maximum_entropy(features, targets))
    assert_optimal(results[0], features, targets, targets)
    assert_array_equal(results[0].probabilities, results[1].probabilities)


def test_a_target_on_the_boundary_gives_the_limit():
    found = maximum_entropy([[0, 0], [0, 1], [0, 2], [1, 5]], [0, 1])
    assert_allclose(found.probabilities, [1 / 3, 1 / 3, 1 / 3, 0])
    assert found.multipliers[0] == -np.inf
    assert maximum_entropy(DIE, 6).probabilities.tolist() == [0, 0, 0, 0, 0, 1]
    assert maximum_entropy(DIE, 5, prior=[1, 1, 1, 1, 1, 0]).probabilities[4] == 1
    # Faces that no single feature marks out
    triangle = [[0, 0], [1, 0.1], [0.3, 1], [0.2, 0.3], [0.65, 0.55]]
    assert_allclose(
        maximum_entropy(triangle, [0.65, 0.55]).probabilities,
        [0, 1 / 3, 1 / 3, 0, 1 / 3],
        atol=1e-9,
    )
    assert_allclose(maximum_entropy(np.c_[DIE, DIE**2], [3, 9]).probabilities, DIE == 3, atol=1e-9)


def test_float32(rng):
    features = np.float32(np.hstack([np.eye(3)[rng.integers(3, size=50)], rng.random((50, 1))]))
    found = maximum_entropy(features, np.float32([0.1, 0.2, 0.7, 0.5]))
    assert found.probabilities.dtype == "f4"
    assert_allclose(found.probabilities @ features, [0.1, 0.2, 0.7, 0.5], atol=1e-5)


@pytest.mark.parametrize(
    ("features", "given", "message"),
    [
        (DIE, {"targets": 6.5}, "feature 0 runs from 1.0 to 6.0, so its mean cannot be 6.5"),
        (DIE, {"upper": 0}, "cannot be 0"),
        (DIE, {"targets": 5.5, "prior": [1, 1, 1, 1, 1, 0]}, "from 1.0 to 5.0"),
        (np.c_[DIE, DIE**2], {"targets": [3, 8]}, r"convex hull.*constraints \[0, 1\] together"),
        (np.c_[DIE, DIE**2], {"targets": [3.5, 12.5 - 1e-7]}, "convex hull"),
        (np.c_[DIE, DIE**2], {"lower": [3, 0], "upper": [4, 8]}, "convex hull"),
        (np.c_[DIE == 1, DIE, DIE > 1], {"targets": [0.3, 3, 0.71]}, r"\[0, 2\] together"),
        (np.eye(2), {"targets": [1, 1]}, "no outcome is extreme in all"),
        (DIE, {"lower": 3, "upper": 2}, r"lower\[0\] is 3"),
        (DIE, {"targets": np.nan}, "targets is nan"),
        (DIE, {"targets": [1, 2]}, "there are 1 features"),
        (DIE, {"targets": 3, "prior": [1, -1, 1, 1, 1, 1]}, r"prior\[1\] is -1"),
        ([[1, 2], [np.nan, 3]], {"targets": [1, 2]}, r"features\[1, 0\] is nan"),
        (sparse.csr_array([[1, 2], [np.nan, 3]]), {"targets": [1, 2]}, r"features\[1, 0\] is nan"),
        (sparse.eye_array(10001), {"targets": 0}, "the limit is 10,000"),
    ],
)
def test_problems_without_a_solution(features, given, message):
    with pytest.raises(ValueError, match=message):
        maximum_entropy(features, **given)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_columns_that_are_constant_or_offset(form):
    features = form(np.c_[np.arange(4) + 1e6, [0.1 + 0.2, 0.3, 0.3, 0.3]])
    assert_allclose(maximum_entropy(features, [1e6 + 1.5, 0.3]).probabilities, 0.25)
    assert_allclose(
        maximum_entropy(features, [1e6 + 2, 0.3]).probabilities,
        maximum_entropy(np.arange(4), 2).probabilities,
    )
    with pytest.raises(ValueError, match="1e140"):
        maximum_entropy(form(DIE[:, None] * 1e160), 4e160)


@pytest.mark.parametrize("columns", [1, 2, 3, 4, 7, 15, 16, 17, 24, 31])
def test_known_multipliers_of_narrow_and_wide_features(columns, rng, instruction_set):
    features, multipliers = rng.random((3001, columns)), rng.normal(size=columns)
    targets = special.softmax(features @ multipliers) @ features
    assert_allclose(maximum_entropy(features, targets).multipliers, multipliers, atol=1e-8)
    for row, bad in (4, np.nan), (5, np.inf), (6, -np.inf), (7, np.nan), (3000, np.nan):
        features[row, -1], kept = bad, features[row, -1]
        with pytest.raises(ValueError, match=rf"features\[{row}, {columns - 1}\] is {bad}"):
            maximum_entropy(features, targets)
        features[row, -1] = kept


@pytest.mark.parametrize("correlation", [0, 0.02, 0.999])
@pytest.mark.parametrize("prior", ["uniform", "uneven", "not in the sample"])
def test_known_multipliers_where_a_sample_gives_the_curvature(correlation, prior, rng):
    features, multipliers = rng.normal(size=(80_000, 20)), rng.normal(0, 0.2, 20)
    features[:, 1] = correlation * features[:, 0] + np.sqrt(1 - correlation**2) * features[:, 1]
    weights = rng.exponential(size=80_000) if prior == "uneven" else np.ones(80_000)
    weights[::4] *= 1e-320 if prior == "not in the sample" else 1
    targets = special.softmax(features @ multipliers + np.log(weights)) @ features
    found = maximum_entropy(features, targets, prior=weights)
    assert_allclose(found.multipliers, multipliers, atol=1e-7)
