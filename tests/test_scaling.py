"""Raking and Sinkhorn."""

import functools
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import infogeo as ig
from infogeo.projections import maximum_entropy, rake, sinkhorn


def margin(table, axes):
    return np.einsum(table, range(table.ndim), axes)


def margins_of(table, keys):
    return {axes: margin(table, axes) for axes in keys}


@pytest.mark.parametrize(
    ("shape", "keys"),
    [
        ((5,), [(0,)]),
        ((4, 3), [(1,)]),
        ((4, 3), [(0,), (1,), ()]),
        ((4, 1, 3), [(2, 0), (1,)]),
        ((3, 4, 5), [(0,), (2, 1)]),
        ((3, 4, 5), [(0, 1), (1, 2), (2, 0)]),
        ((2, 3, 2, 3, 2), list(combinations(range(5), 2))),
    ],
)
def test_raking_is_maximum_entropy(shape, keys, rng, instruction_set):
    table = rng.lognormal(size=shape) * (rng.random(shape) < 0.9)
    truth = 50 * rng.lognormal(size=shape) * (table > 0)
    found = rake(table, margins_of(truth, keys))
    for axes in keys:
        assert_allclose(margin(found.table, axes), margin(truth, axes), rtol=found.residual + 1e-14)
    cells = np.eye(table.size).reshape(-1, *shape)
    features = np.array(
        [np.concatenate([margin(c, axes) for axes in keys], axis=None) for c in cells]
    )
    best = maximum_entropy(features, truth.ravel() @ features / truth.sum(), prior=table.ravel())
    assert_allclose(found.table.ravel() / truth.sum(), best.probabilities, atol=1e-9)
    assert_allclose(found.divergence, special.kl_div(found.table, table).sum())
    assert (found.table[table == 0] == 0).all()
    assert (np.diff(found.history) < 1e-13).all()


def test_margins_that_need_more_zeros_give_the_limit():
    assert_allclose(rake([[1, 1], [0, 1]], {0: [1, 1], 1: [1, 1]}).table, np.eye(2), atol=1e-9)
    assert_allclose(
        rake(np.triu(np.ones((30, 30))), {0: np.ones(30), 1: np.ones(30)}).table,
        np.eye(30),
        atol=1e-8,
    )
    corners = np.ones((2, 2, 2))
    corners[0, 0, 0] = corners[1, 1, 1] = 0
    assert_allclose(
        rake(np.ones((2, 2, 2)), margins_of(corners, combinations(range(3), 2))).table,
        corners,
        atol=1e-9,
    )
    assert_array_equal(rake(np.ones((2, 2)), {0: [0, 2], -1: [2, 0]}).table, [[0, 0], [2, 0]])


def test_tables_and_margins_of_any_magnitude(rng):
    plain, truth = rng.lognormal(size=(2, 4, 5))
    sums = margins_of(truth, [(0,), (1,)])
    scaled = plain * 10 ** rng.uniform(-150, 150, (4, 1)) * 10 ** rng.uniform(-150, 150, 5)
    assert_allclose(rake(scaled, sums).table, rake(plain, sums).table, rtol=1e-9)
    tiny = rake(np.full((2, 2), 1e100), {0: [1e-250, 2e-250], 1: [2e-250, 1e-250]})
    assert_allclose(tiny.table.sum(axis=1), [1e-250, 2e-250])
    truth = rng.lognormal(size=(3, 3, 3)) * np.array([1e-250, 1, 1e30])
    found = rake(np.ones((3, 3, 3), np.uint8), margins_of(truth, combinations(range(3), 2)))
    assert_allclose(found.table.sum(axis=0), truth.sum(axis=0), rtol=1e-9)


def test_float32_and_threads(rng):
    table, truth = np.float32(rng.random((2, 80, 80, 80)))
    sums = margins_of(truth, [(0, 1), (1, 2)])
    with ig.threads(1):
        alone = rake(table, sums)
    assert alone.table.dtype == "f4"
    assert_array_equal(alone.table, rake(table, sums).table)


OPPOSED = {(0, 1): [[1, 9], [9, 1]], (1, 2): [[1, 9], [9, 1]], (0, 2): [[1, 9], [9, 1]]}


@pytest.mark.parametrize(
    ("table", "margins", "message"),
    [
        (
            np.ones((2, 2)),
            {0: [1, 2], 1: [2, 2]},
            r"margins\[0\] makes table\[:, :\] sum to 3.0, but margins\[1\] to 4",
        ),
        (
            np.ones((2, 2, 2)),
            {(0, 1): [[1, 2], [3, 4]], (1, 2): [[3, 2], [1, 4]]},
            r"table\[:, 0, :\]",
        ),
        (
            [[0, 0], [1, 1]],
            {0: [1, 1], 1: [1, 1]},
            r"margins\[0\] needs table\[0, :\] to be positive",
        ),
        ([[1, 0], [1, 1]], {0: [1, 1], 1: [0, 2]}, r"needs table\[0, :\]"),
        (np.eye(2), {0: [1, 2], 1: [2, 1]}, "No table meets all the margins"),
        ([[1, 1], [0, 1]], {0: [1, 1], 1: [1 + 1e-7, 1 - 1e-7]}, "No table meets"),
        (np.ones((2, 2, 2)), OPPOSED, "No table meets"),
        (np.ones((2, 2)), {0: [1, 2, 3]}, r"margins\[0\] has shape \(3,\)"),
        (np.ones((2, 2)), {2: [1, 2]}, "distinct axes from 0 to 1"),
        (np.ones((2, 2)), {0: [1, -2]}, r"margins\[0\]\[1\] is -2"),
        (np.ones((2, 2)), {0: [0, 0]}, "positive, finite total"),
        ([[1, np.nan]], {0: [1]}, r"table\[0, 1\] is nan"),
    ],
)
def test_margins_that_cannot_be_met(table, margins, message):
    with pytest.raises(ValueError, match=message):
        rake(table, margins)


@pytest.mark.parametrize("seed", range(30))
def test_zero_patterns_are_judged_as_a_linear_program_does(seed):
    rng = np.random.default_rng(seed)
    shape, keys = ((6, 7), [(0,), (1,)]) if seed % 2 else ((3, 3, 4), [(0, 1), (1, 2), (0, 2)])
    table, sums = (
        rng.random(shape) < (0.45 if seed % 2 else 0.85),
        margins_of(rng.integers(0, 4, shape), keys),
    )
    cells = np.eye(table.size).reshape(-1, *shape)[table.ravel()]
    matrix = np.array(
        [np.concatenate([margin(c, axes) for axes in keys], axis=None) for c in cells]
    )
    if optimize.linprog(
        np.zeros(len(cells)), A_eq=matrix.T, b_eq=np.concatenate(list(sums.values()), axis=None)
    ).success:
        assert rake(table, sums).converged
    else:
        with pytest.raises(ValueError, match=r"No table meets|to be positive"):
            rake(table, sums)


def test_known_sinkhorn_traps(instruction_set):
    cost = [[1, 2], [2, 1]]
    assert_allclose(sinkhorn([0.5, 0.5], [0.5, 0.5], cost, 0.001).cost, 1, rtol=1e-12)
    for regularization in 0.001, 1:
        assert_allclose(sinkhorn([0, 1], [0.5, 0.5], cost, regularization).cost, 1.5, rtol=1e-12)


def clouds(rng, n, m):
    cost = np.sum((rng.random((n, 1, 2)) - rng.random((m, 2))) ** 2, axis=-1)
    return 3 * rng.dirichlet([1] * n), 3 * rng.dirichlet([1] * m), cost


@pytest.mark.parametrize("shape", [(1, 4), (9, 1), (20, 30), (30, 20)])
@pytest.mark.parametrize("regularization", [1e9, 0.1, 1e-3, 1e-5])
def test_the_plan_has_its_marginals_and_its_form(shape, regularization, rng):
    a, b, cost = clouds(rng, *shape)
    found = sinkhorn(a, b, cost, regularization)
    assert_allclose(found.plan.sum(axis=1), a, rtol=1e-10)
    assert_allclose(found.plan.sum(axis=0), b, rtol=1e-10)
    f, g = found.potentials
    assert_allclose(
        found.plan, np.exp((f[:, None] + g - cost) / regularization), rtol=1e-9, atol=1e-200
    )
    assert_allclose(found.cost, np.vdot(found.plan, cost))


@pytest.mark.parametrize("regularization", [1e-8, 1e-30, 1e-300])
def test_a_tiny_regularisation_gives_the_optimal_transport(regularization, rng):
    a, b, cost = clouds(rng, 8, 6)
    matrix = np.vstack([np.kron(np.eye(8), np.ones(6)), np.kron(np.ones(8), np.eye(6))])
    best = optimize.linprog(cost.ravel(), A_eq=matrix, b_eq=np.append(a, b))
    assert_allclose(sinkhorn(a, b, cost, regularization).plan.ravel(), best.x, atol=1e-8)


def test_offsets_forbidden_pairs_and_faint_tails(rng):
    a, b, cost = clouds(rng, 12, 9)
    cost = np.round(cost * 1024) / 1024
    assert_allclose(
        sinkhorn(a, b, cost - 2.0**40, 0.001).plan, sinkhorn(a, b, cost, 0.001).plan, atol=1e-9
    )
    forbidden = rng.random(cost.shape) < 0.2
    found = sinkhorn(a, b, np.where(forbidden, np.inf, cost), 0.05)
    assert_allclose(
        found.plan, rake(np.exp(-cost / 0.05) * ~forbidden, {0: a, 1: b}).table, atol=1e-9
    )
    assert_allclose(
        found.plan, sinkhorn(a, b, np.where(forbidden, 1e30, cost), 0.05).plan, atol=1e-9
    )
    assert np.isfinite(found.cost)

    x = np.arange(100)
    a, b = (
        special.softmax(-(((x - centre) / width) ** 2) / 2) for centre, width in [(20, 2), (60, 3)]
    )
    for regularization in 100, 1, 0.01:
        plan = sinkhorn(a, b, (x[:, None] - x) ** 2, regularization).plan
        assert_allclose(plan.sum(axis=1), a, rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize(
    ("a", "cost", "regularization", "message"),
    [
        ([0.5, 0.6], np.eye(2), 1, "a sums to 1.1 and b to 1.0"),
        ([1.5, -0.5], np.eye(2), 1, r"a\[1\] is -0.5"),
        ([1], np.eye(2), 1, "a has shape"),
        (None, np.eye(2), 0, "regularization is 0"),
        (None, [[0, np.nan]], 1, r"cost\[0, 1\] is nan"),
        (None, [[0, -np.inf]], 1, r"cost\[0, 1\] is -inf"),
        (None, [[0, np.inf, 1]], 1, r"b\[1\] has mass"),
        ([0.4, 0.6], [[0, np.inf], [np.inf, 9]], 0.001, "No plan"),
    ],
)
def test_bad_transport_problems(a, cost, regularization, message):
    with pytest.raises(ValueError, match=message):
        sinkhorn(a, None, cost, regularization)


def test_a_matrix_of_several_blocks_is_scaled_alike_on_any_threads(rng, instruction_set):
    a, b, cost = rng.dirichlet(np.ones(3000)), rng.dirichlet(np.ones(301)), rng.random((3000, 301))
    a[::7] = 0
    a /= a.sum()
    plan, rows, columns = sinkhorn(a, b, cost, 0.2, tol=1e-13).plan, a, b
    for _ in range(60):
        rows = a / (np.exp(-cost / 0.2) @ columns)
        columns = b / (rows @ np.exp(-cost / 0.2))
    assert_allclose(plan, np.outer(rows, columns) * np.exp(-cost / 0.2), rtol=1e-11)
    with ig.threads(1):
        assert_array_equal(sinkhorn(a, b, cost, 0.2, tol=1e-13).plan, plan)


@pytest.mark.parametrize("shape", [(2, 3, 4, 2), (37, 1, 5, 19), (70, 9, 41, 23)])
@pytest.mark.parametrize(
    "kept", [[(0, 1), (0, 2), (0, 3)], [(0, 2, 3), (0, 1, 2), (1, 3)], [(0, 3), (1, 2), (0,), (2,)]]
)
def test_one_sweep_is_each_scaling_in_turn(shape, kept, rng, instruction_set):
    table, truth = rng.lognormal(size=(2, *shape))
    truth[1] = 0
    others = {axes: tuple({0, 1, 2, 3} - set(axes)) for axes in kept}
    margins = {axes: truth.sum(others[axes]) for axes in kept}
    found = []
    for threads in 1, 2:
        with ig.threads(threads):
            found.append(ig.projections.rake(table, margins, callback=lambda _: True).table)
    table[1] = 0
    for axes in sorted(kept, key=lambda axes: -margins[axes].size):
        sums, wanted = (x.sum(others[axes], keepdims=True) for x in (table, truth))
        table *= wanted / np.where(wanted > 0, sums, 1)
    assert_allclose(found[0], table, rtol=1e-12)
    assert (found[0] == found[1]).all()


@pytest.mark.parametrize("shape", [(40, 3, 3, 3, 3, 3), (9, 11, 1, 2, 5, 2, 3), (700, 2, 17, 2)])
def test_many_short_axes_are_raked_to_a_known_table(shape, rng, instruction_set):
    table = rng.poisson(2, shape) * 1.0
    factors = np.ix_(*[rng.lognormal(size=n) for n in shape])
    truth = functools.reduce(np.multiply, factors, table)
    margins = {k: np.moveaxis(truth, k, 0).reshape(n, -1).sum(1) for k, n in enumerate(shape)}
    assert_allclose(ig.projections.rake(table, margins, tol=1e-13).table, truth, rtol=1e-11)
