"""Inference on spin models and factor graphs, against enumeration and known fixed points."""

import functools
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import infogeo as ig
from infogeo import graphical as g
from infogeo.reference.graphical import spin_means

PAIRS = list(itertools.combinations(range(4), 2))
A = g.SpinModel([0.1, 0.2, 0.3, 0.4], PAIRS, -1)
B = g.SpinModel([0.1, 0.2, 0.3, 0.4], PAIRS, [2, 2, 2, 2, -2, -2])


def log_joint(model):
    graph = model.to_factor_graph() if isinstance(model, g.SpinModel) else model
    states = np.indices([len(each) for each in graph.states.values()])
    parts = (logs[tuple(states[list(scope)])] for scope, logs in graph.factors())
    return sum(parts, np.zeros(states.shape[1:]))


def summed_to(table, axes, how=np.sum):
    rest = tuple(set(range(table.ndim)) - set(axes))
    return how(table, axis=rest).transpose(np.argsort(np.argsort(axes)))


def marginals_of(logs, how=np.sum):
    parts = [summed_to(special.softmax(logs), [axis], how) for axis in range(logs.ndim)]
    return np.concatenate([part / part.sum() for part in parts])


def scopes_of(rng, n, is_tree):
    if not is_tree:
        return [rng.permutation(n)[: rng.integers(1, 4)].tolist() for _ in range(n + 2)]
    scopes, used = [[0]], 1
    while used < n:
        new = range(used, min(used + rng.integers(1, 4), n))
        scopes.append(rng.permutation([rng.integers(used), *new]).tolist())
        used = new.stop
    return scopes


def random_graph(rng, is_tree, scale=1, zeros=0.2):
    sizes = rng.permutation([1, 2, 2, 3, 4, 11, 2])
    graph, allowed = g.FactorGraph(sizes), rng.integers(sizes)
    for scope in scopes_of(rng, len(sizes), is_tree):
        logs = rng.normal(0, scale, sizes[scope])
        logs[rng.random(logs.shape) < zeros] = -np.inf
        logs[tuple(allowed[scope])] = 0
        graph.add_factor(scope, logs, log=True)
    return graph


def random_spins(rng, is_tree, scale=1):
    scopes = scopes_of(rng, 8, is_tree)
    return g.SpinModel(rng.normal(0, scale, 8), scopes, rng.normal(0, scale, len(scopes)))


over_models = pytest.mark.parametrize("make", [random_graph, random_spins])
over_scales = pytest.mark.parametrize("scale", [1, 15, 500])


@over_models
@over_scales
def test_exact_is_enumeration(make, scale, rng, instruction_set):
    for _ in range(20):
        logs = log_joint(model := make(rng, False, scale))
        found = g.exact(model, maximize=True)
        assert_allclose(found.log_partition, special.logsumexp(logs), rtol=1e-13, atol=1e-13)
        assert_allclose(found.probabilities, marginals_of(logs), rtol=1e-10, atol=1e-250)
        assert_allclose(logs[tuple(found.assignment)], logs.max())


@over_models
@over_scales
@pytest.mark.parametrize("options", [{}, {"schedule": "sequential"}, {"damping": 0.3}], ids=str)
def test_propagation_is_exact_on_trees(make, scale, options, rng, instruction_set):
    for _ in range(10):
        logs = log_joint(model := make(rng, True, scale))
        found = g.belief_propagation(model, tol=1e-12, **options)
        assert_allclose(found.probabilities, marginals_of(logs), atol=1e-10)
        assert_allclose(found.log_partition, special.logsumexp(logs), rtol=1e-10, atol=1e-10)
        best = g.belief_propagation(model, maximize=True, tol=1e-12, **options)
        assert_allclose(best.probabilities, marginals_of(logs, np.max), atol=1e-10)
        graph = model.to_factor_graph() if make is random_spins else model
        for scope, _ in graph.factors():
            truth = summed_to(special.softmax(logs), scope[::-1])
            assert_allclose(found.clique_belief(scope[::-1]), truth, atol=1e-10)


@over_models
@pytest.mark.parametrize("solve", [g.exact, g.belief_propagation, g.cccp, g.infer])
def test_hard_and_soft_evidence_in_a_batch(make, solve, rng):
    logs = log_joint(model := make(rng, True))
    best = np.unravel_index(logs.argmax(), logs.shape)
    likelihoods = rng.random(logs.shape[5])
    batch = [{}, {2: model.states[2][best[2]], 5: likelihoods}]
    states = np.indices(logs.shape)
    given = np.where(states[2] == best[2], logs + np.log(likelihoods)[states[5]], -np.inf)
    for found, truth in zip(solve(model, batch), [logs, given], strict=True):
        found = pickle.loads(pickle.dumps(found))
        assert_allclose(found.probabilities, marginals_of(truth), atol=1e-7)
        assert_allclose(found.log_partition, special.logsumexp(truth))


@pytest.mark.parametrize("order", [2, 3, 5])
def test_sweeps_follow_the_reference(order, rng, instruction_set):
    cliques = np.argsort(rng.random((150, 100)))[:, :order]
    parts = rng.normal(size=100), cliques, rng.normal(size=150)
    for model in (spins := g.SpinModel(*parts)), spins.to_factor_graph():
        found = g.belief_propagation(model, tol=0, max_iter=7)
        assert found.n_iter == 7
        assert_allclose(np.diff(found.probabilities)[::2], spin_means(*parts, 7), atol=1e-12)


@pytest.mark.parametrize("spread", [1, 60, 124, 159])
def test_pairs_keep_the_least_marginals_of_a_tree(spread, rng, instruction_set):
    for _ in range(20):
        model = g.FactorGraph(sizes := rng.permutation([1, 2, 3, 3, 5, 9]))
        for new in range(1, 6):
            scope = rng.permutation([rng.integers(new), new])
            model.add_factor(scope, spread * rng.integers(2, size=sizes[scope]), log=True)
            model.add_factor([new], rng.normal(0, 3 * spread, sizes[new]), log=True)
        logs, last = log_joint(model), sizes[0] - 1
        logs[:last] = -np.inf
        found = g.belief_propagation(model, {0: last}, tol=1e-13)
        assert_allclose(found.probabilities, marginals_of(logs), rtol=1e-10, atol=1e-290)
        assert_allclose(found.log_partition, special.logsumexp(logs), rtol=1e-12)


@pytest.mark.parametrize("damping", [0, 0.3, 0.5])
def test_an_idle_factor_of_three_changes_no_sweep(damping, rng, instruction_set):
    """It makes the messages go as logarithms, where those of pairs alone go as odds."""
    model, halves = g.FactorGraph([3] * 100 + [5] * 100), rng.integers(100, size=(4, 2, 150))
    for (first, second), shape in zip(halves, [(3, 5), (3, 5), (150, 3, 5), (5, 3)], strict=True):
        pairs = np.column_stack([first, second + 100])
        model.add_factors(pairs[:, :: 1 if shape[-1] == 5 else -1], rng.random(shape))
    options = {"evidence": {7: 2}, "damping": damping, "tol": 0, "max_iter": 4}
    early = g.belief_propagation(model, **options)
    found = g.belief_propagation(model, start=early, **options)
    model.add_factor([0, 1, 2], np.ones((3, 3, 3)))
    expected = g.belief_propagation(model, **options | {"max_iter": 8})
    assert_allclose(found.probabilities, expected.probabilities, rtol=1e-11)
    assert_allclose(found.clique_belief(pairs[-1]), expected.clique_belief(pairs[-1]), rtol=1e-11)


@pytest.mark.parametrize(
    ("model", "means", "energy", "true_means", "log_z"),
    [
        (A, [-0.022070, 0.008535, 0.039476, 0.069944], -5.394763, [-0.151011, -0.024723], 4.008872),
        (B, [0.013749, 0.012867, 0.014772, 0.005742], -10.727834, [0.209110, 0.208713], 8.758390),
    ],
)
def test_cccp_settles_where_propagation_does_not(model, means, energy, true_means, log_z):
    with pytest.warns(ig.ConvergenceWarning):
        g.belief_propagation(model)
    simplified = g.cccp(model, form="simplified", max_iter=20000)
    for found in g.cccp(model), g.cccp(model.to_factor_graph()), simplified:
        assert_allclose(np.diff(found.probabilities)[::2], means, atol=6e-7)
        assert_allclose([-found.log_partition, found.history[-1]], energy, atol=6e-7)
        assert (np.diff(found.history) < 1e-11).all()
    assert_allclose(g.exact(model).means[:2], true_means, atol=6e-7)
    assert_allclose(g.exact(model).log_partition, log_z, atol=6e-7)


@over_models
def test_free_energies_never_rise(make, rng):
    for _ in range(10):
        model = make(rng, False) if make is random_spins else make(rng, False, zeros=0)
        bethe, field = g.cccp(model), g.mean_field(model)
        assert (np.diff(bethe.history) < 1e-11).all()
        assert g.belief_propagation(model, start=bethe, tol=1e-5).n_iter == 1
        assert (np.diff(field.history) < 1e-12).all()
        q = np.prod(np.meshgrid(*field.marginals.values(), indexing="ij"), axis=0)
        assert_allclose(field.log_partition, np.sum(q * log_joint(model) + special.entr(q)))


def test_cccp_converges_under_strong_couplings(rng):
    found = g.cccp(g.SpinModel.grid((6, 6), rng.normal(size=36), rng.uniform(-10, 10, 60)))
    assert (np.diff(found.history) < 1e-8).all()


@over_models
def test_cccp_is_exact_on_trees_with_great_couplings(make, rng):
    for _ in range(30):
        model = make(rng, True, 70)
        assert_allclose(g.cccp(model).probabilities, marginals_of(log_joint(model)), atol=1e-6)


def test_cccp_hears_of_a_belief_that_moved_while_its_messages_stood_still():
    model = g.FactorGraph([3, 2, 1]).add_factor([0], [0, 75, 28], log=True)
    model.add_factor([0, 1], [[0, 98], [9, -6], [3, -108]], log=True)
    model.add_factor([1, 2], [[0], [58]], log=True).add_factor([1], [0, -28], log=True)
    assert_allclose(g.cccp(model).probabilities, marginals_of(log_joint(model)), atol=1e-9)


def test_ties_and_zeros():
    unequal = g.FactorGraph([3] * 4).add_factors([[0, 1], [1, 2], [2, 3]], 1 - np.eye(3))
    assert np.diff(g.belief_propagation(unequal, maximize=True).assignment).all()
    assert 0 <= g.mean_field(unequal).log_partition < np.log(24)


def test_a_huge_field_is_evidence():
    models = [g.SpinModel([h, 0, 0.3], [(0, 1), (1, 2)], 1) for h in (1e20, 0)]
    assert_allclose(g.exact(models[0]).means, g.exact(models[1], {0: 1}).means)


def test_the_geometric_state(rng):
    cliques, s = [(0, 1, 2), (1, 3), (3, 2), (0, 3)], rng.normal(0, 0.5, 4)
    model = g.SpinModel(rng.normal(size=4), cliques, s)
    for found in g.belief_propagation(model, damping=0.5), g.cccp(model):
        theta, zeta, xi, e_residual, m_residual = found.geometry
        assert max(e_residual, m_residual) < 1e-7
        assert_allclose([xi.sum(axis=0), np.arctanh(found.means) - model.fields], [theta] * 2, 1e-5)
        for r, clique in enumerate(cliques):
            heard = np.tanh(model.fields + zeta.toarray()[r])[list(clique[1:])]
            assert_allclose(xi[r, clique[0]], np.arctanh(np.tanh(s[r]) * heard.prod()), atol=1e-8)
    early = g.belief_propagation(model, tol=0, max_iter=1).geometry
    assert early.e_residual < 1e-14 < 1e-3 < early.m_residual


def test_a_spin_with_very_many_neighbours(rng):
    h, s = rng.normal(size=(2, 100_000))
    star = g.SpinModel(np.append(0, h), np.column_stack([[0] * len(h), range(1, len(h) + 1)]), s)
    given = [np.logaddexp(h + x * s, -h - x * s).sum() for x in (-1, 1)]
    means = special.softmax(given) @ [np.tanh(h - s), np.tanh(h + s)]
    for found in g.belief_propagation(star), g.exact(star):
        assert_allclose(found.means[1:], means, atol=1e-9)
        assert_allclose(found.log_partition, special.logsumexp(given), rtol=1e-10)


def test_a_warm_start_forgets_old_evidence():
    chain = g.FactorGraph([2] * 3).add_factors([[0, 1], [1, 2]], np.eye(2))
    first = g.belief_propagation(chain, {0: 0})
    assert_array_equal(g.belief_propagation(chain, {0: 1}, start=first).assignment, 1)
    for solve in g.belief_propagation, g.exact, g.cccp:
        with pytest.raises(ValueError, match="probability 0"):
            solve(chain, {0: 0, 2: 1})
    assert g.mean_field(chain, {0: 0}).log_partition == 0


def test_large_grids_on_threads_and_in_little_memory(rng):
    tracemalloc.start()
    grid = g.SpinModel.grid((400, 400), rng.normal(size=(400, 400)), 0.2)
    found = g.belief_propagation(grid, tol=1e-8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250 * 400**2
    with ig.threads(1):
        assert_array_equal(g.infer(grid).means, found.means)
    with pytest.raises(ValueError, match=r"needs at least .* bytes"):
        g.exact(grid)


def test_infer_falls_back_on_cccp():
    pairs = list(itertools.combinations(range(30), 2))
    found = g.infer(g.SpinModel(np.linspace(0, 1, 30), pairs, -1))
    assert (found.method, found.converged) == ("cccp", True)


def test_the_ways_to_build_spins_agree(rng):
    h, ring = rng.normal(size=5), sparse.csr_array(0.7 * np.roll(np.eye(5), 1, 0))
    grid = g.SpinModel.grid([5], h, 0.7, periodic=True)
    means = g.exact(grid).means
    assert_allclose(g.exact(g.SpinModel.from_matrix(h, ring + ring.T)).means, means)
    assert_allclose(grid.as_member().expectation[:5], means)
    assert_allclose(g.cycle_correction(g.belief_propagation(grid, tol=1e-13), 5), means)
    assert_array_equal(g.exact(grid).spins, np.sign(means))


@pytest.mark.parametrize(
    ("correct", "cliques"),
    [
        (g.cycle_correction, PAIRS),
        (g.curvature_correction, [(0, 1, 2), (1, 2, 3), (0, 1), (0, 1, 2, 3)]),
    ],
)
def test_corrections_lower_the_error(correct, cliques, rng):
    for deviation, most in (0.01, 0.05), (0.3, 0.5):
        ratios = []
        for _ in range(40):
            model = g.SpinModel(rng.normal(size=4), cliques, rng.normal(0, deviation, len(cliques)))
            found, truth = g.belief_propagation(model, tol=1e-14), g.exact(model).means
            errors = [np.linalg.norm(means - truth) for means in (correct(found), found.means)]
            ratios.append(errors[0] / errors[1])
        assert np.median(ratios) < most


def test_decoding_is_propagation_on_parity_checks(rng, instruction_set):
    cliques = np.argsort(rng.random((100, 200)))[:, :6]
    checks = np.eye(200, dtype=int)[cliques].sum(axis=1)
    llr = rng.normal(3, 6**0.5, (2, 20, 200))
    found = g.decode_ldpc(checks, llr, 3)
    assert_array_equal(found.residual[0], (checks @ found.bits[0].T % 2).sum(axis=0))
    for frame, after, sweeps in zip(llr[0], found.llr[0], found.n_iter[0], strict=True):
        means = spin_means(frame / 2, cliques, np.full(100, 50), sweeps)
        assert_allclose(np.tanh(after / 2), means, atol=1e-9)
    found = g.decode_ldpc(checks, llr + 2)
    assert_array_equal(found.converged, ~(found.bits @ checks.T % 2).any(axis=-1))
    assert found.converged.mean() > 0.8


def test_erasures_and_known_bits():
    checks, inf = [[1, 1, 0], [0, 1, 1]], np.inf
    found = g.decode_ldpc(checks, [[-inf, 0, 0], [0, 0, 0], [-inf, 0, inf], [1e9, -1e9, 1e9]])
    assert found.converged.tolist() == [True, False, False, True]
    assert found.bits[[0, 3]].tolist() == [[1, 1, 1], [0, 0, 0]]


NAMED = g.FactorGraph({"smoker": ["yes", "no"], "stage": ["1", "2", "3"]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: g.exact(NAMED, {"smokes": "yes"}), "Did you mean 'smoker'"),
        (lambda: g.exact(NAMED, {"smoker": True}), "no state True"),
        (lambda: g.exact(NAMED, {"stage": 1}), "could be the state '1'"),
        (lambda: g.exact(NAMED, {"stage": [1, 2]}), "has shape"),
        (lambda: g.exact(NAMED, {"smoker": [1, -2]}), r"\[1\] is -2"),
        (lambda: g.exact(A, {0: 0}), "no state 0"),
        (lambda: g.belief_propagation(A, {0: [0, 0]}), "probability 0"),
        (lambda: g.belief_propagation(A, damping=1), "damping is 1"),
        (lambda: g.exact(A, max_memory=10), "needs 240 bytes"),
        (lambda: NAMED.add_factor([0, 1], np.ones((3, 2))), r"needs \(2, 3\)"),
        (lambda: NAMED.add_factor([0, 0], np.eye(2)), "repeats a variable"),
        (lambda: NAMED.add_factor([0], [1, np.nan]), r"table\[1\] is nan"),
        (lambda: NAMED.add_factor([0], [0, 0]), "allows no state"),
        (lambda: g.SpinModel([0, 0], [(0, 2)], 1), "variables are 0 to 1"),
        (lambda: g.SpinModel([0, 0], [(0, 1)], np.inf), "couplings is inf"),
        (lambda: g.SpinModel.from_matrix([0, 0], [[0, 1], [2, 0]]), "symmetric or triangular"),
        (lambda: g.decode_ldpc([[1, 1]], [0, np.nan]), r"llr\[1\] is NaN"),
        (lambda: g.decode_ldpc([[1, 2]], [0, 1]), "zeros and ones"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_large_grid_is_refused_before_it_is_laid_out():
    model = g.SpinModel.grid((600, 600), 0.1, 0.2)
    tracemalloc.start()
    with pytest.raises(ValueError, match="at least"):
        g.exact(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(model.fields)


@pytest.mark.parametrize("field", [0.3, -700, 2000])
def test_a_hub_that_hears_more_than_odds_can_hold(field, rng):
    n = 3001
    fields = np.append(field, rng.normal(0.5, 1, n - 1))
    star = g.SpinModel(fields, [(0, i) for i in range(1, n)], rng.normal(0.4, 1, n - 1))
    for evidence in {}, {0: -1}, {5: 1}:
        found, expected = g.belief_propagation(star, evidence), g.exact(star, evidence)
        assert_allclose(found.probabilities, expected.probabilities, 1e-9, 1e-200)
        assert_allclose(found.log_partition, expected.log_partition, 1e-12)


@over_models
def test_mean_field_believes_the_expected_logarithms(make, rng):
    for _ in range(10):
        model = make(rng, False) if make is random_spins else make(rng, False, zeros=0)
        marginals, logs = list(g.mean_field(model, tol=1e-12).marginals.values()), log_joint(model)
        for axis, own in enumerate(marginals):
            others = np.ix_(*marginals[:axis], np.ones(len(own)), *marginals[axis + 1 :])
            terms = np.moveaxis(functools.reduce(np.multiply, others, logs), axis, 0)
            assert_allclose(own, special.softmax(terms.reshape(len(own), -1).sum(1)), 1e-9)


@pytest.mark.parametrize("count", [300, 10_000])
def test_mean_field_needs_no_more_sweeps_on_a_larger_graph(count, rng):
    later = np.arange(1, count)
    pairs = np.column_stack([(later * rng.random(count - 1) ** 3).astype(int), later])
    fields, couplings = rng.normal(size=count), rng.normal(0, 0.7, count - 1)
    found = g.mean_field(g.SpinModel(fields, pairs, couplings), max_iter=40)
    means = found.probabilities.reshape(count, 2) @ [-1, 1]
    np.add.at(fields, pairs, couplings[:, None] * means[pairs[:, ::-1]])
    assert_allclose(means, np.tanh(fields), atol=1e-8)
    assert (np.diff(found.history) < 1e-9).all()


@pytest.mark.parametrize("sizes", [(9, 2, 12, 8), (3, 1100, 2, 9), (10, 10, 10, 10)])
def test_exact_on_variables_of_many_states(sizes, rng, instruction_set):
    model = g.FactorGraph(sizes)
    for scope in (0, 1), (2, 1), (3, 0, 2):
        model.add_factor(scope, rng.random([sizes[i] for i in scope]))
    joint, found = special.softmax(log_joint(model)), g.exact(model)
    for axis, own in enumerate(found.marginals.values()):
        assert_allclose(own, np.moveaxis(joint, axis, 0).reshape(len(own), -1).sum(1), 1e-13)


def test_a_broadcast_table_is_that_of_each_factor(rng):
    pairs, tables = np.arange(4)[:, None] + [0, 1], np.broadcast_to(rng.random((3, 3)), (4, 3, 3))
    found, copied = (g.FactorGraph([3] * 5).add_factors(pairs, t) for t in (tables, tables.copy()))
    assert_allclose(g.exact(found).log_partition, special.logsumexp(log_joint(copied)))
