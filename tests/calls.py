"""One valid call of every public entry."""

import dataclasses
import inspect
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import catalogue
import numpy as np
from scipy import stats

import infogeo as ig
from infogeo import estimators as es
from infogeo import families as f
from infogeo import fisher_rao as fr
from infogeo import graphical as g
from infogeo import learning as le
from infogeo import manifolds as mf
from infogeo import projections as pr

#: For each name, a function and all its arguments by name. Paths are relative.
CALLS = {}
FILES = {
    "model.uai": "MARKOV 2 2 2 1 2 0 1 4 1 2 3 4",
    "model.evid": "1 0 1",
    "code.alist": "2 1 1 2 1 1 2 1 1 1 2",
    "net.bif": "network n {} variable a { type discrete [ 2 ] { x, y }; } "
    "probability ( a ) { table 0.25, 0.75; }",
}


def add(name, function, /, *positional, **named):
    """Defaults and the options of solvers count as arguments, so that they are spoilt too."""
    signature = inspect.signature(function)
    bound = signature.bind(*positional, **named)
    bound.apply_defaults()
    arguments = {}
    for key, value in bound.arguments.items():
        if signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD:
            options = {"max_iter": 1000, "callback": None} if key == "options" else {}
            arguments |= options | value
        elif signature.parameters[key].kind is not inspect.Parameter.VAR_POSITIONAL:
            arguments[key] = value
    assert name not in CALLS
    CALLS[name] = function, arguments


def entry(function, /, *positional, **named):
    module = function.__module__.split(".")[1]
    name = function.__qualname__
    name = name if getattr(ig, name, None) is function else f"{module}.{name}"
    add(name + "'" * sum(n.rstrip("'") == name for n in CALLS), function, *positional, **named)


def methods(name, owner, **arguments):
    """A member is an argument of its own methods, so that they meet extreme members too."""
    for method, values in arguments.items():
        if isinstance(owner, f.Distribution):
            add(f"{name}.{method}", getattr(type(owner), method), owner, *values)
        else:
            add(f"{name}.{method}", getattr(owner, method), *values)


rng = np.random.default_rng(2010)
P, Q = rng.dirichlet([3] * 3, (2, 4))
X = rng.gamma(4, size=(24, 2)) + np.repeat([[0], [9]], 12, axis=0)
W = rng.uniform(1, 2, 24)


def square(x):
    return np.sum(x**2, axis=-1)


def pearson(u):
    return (u - 1) ** 2


def divergences():
    plain = "kl", "itakura_saito", "jeffreys", "jensen_shannon", "chi_squared"
    for name in *[f"{n}_divergence" for n in plain], "squared_hellinger", "total_variation":
        entry(getattr(ig, name), P, Q, axis=1)
    entry(ig.bhattacharyya_divergence, P, Q, axis=1)
    for function in ig.alpha_divergence, ig.beta_divergence, ig.renyi_divergence:
        entry(function, P, Q, 0.5, axis=1)
    entry(ig.f_divergence, P, Q, pearson, axis=1)
    for function in ig.logsumexp, ig.logsumexp_plus:
        entry(function, P, 1, weights=Q)
    for function in ig.softmax, ig.log_softmax:
        entry(function, P, 1)
    entry(ig.softmax_plus, P)
    entry(ig.logit_plus, P / 2)
    entry(ig.pairwise, P, Q)
    entry(ig.nearest, P, Q, 2)
    add("threads", lambda n: ig.threads(n).__exit__(), 2)

    class Triangular(ig.Divergence):
        def term(self, p, q):
            return (p - q) ** 2 / (p + q)

    kinds = {"Divergence": Triangular()}
    for kind in ig.AlphaDivergence, ig.BetaDivergence, ig.RenyiDivergence, ig.FDivergence:
        entry(kind, value := pearson if kind is ig.FDivergence else 0.5)
        kinds[kind.__name__] = kind(value)
    plain = "KL", "ItakuraSaito", "Jeffreys", "JensenShannon", "ChiSquared", "Bhattacharyya"
    for name in *[f"{n}Divergence" for n in plain], "SquaredHellinger", "TotalVariation":
        kinds[name] = getattr(ig, name)()
    for name, divergence in kinds.items():
        add(f"{name}.gradient", divergence.gradient, P, Q, axis=1)
        methods(name, divergence, pairwise=[P, Q], nearest=[P, Q, 2])


def manifolds():
    def total(x):
        return np.exp(x).sum(axis=-1)

    made = {
        "Euclidean": (mf.Euclidean, [3], {}),
        "Simplex": (mf.Simplex, [4], {}),
        "AlphaMeasures": (mf.AlphaMeasures, [3, 0.5], {}),
        "BetaMeasures": (mf.BetaMeasures, [3, 0.5], {}),
        "LogDet": (mf.LogDet, [2], {}),
        "VonNeumann": (mf.VonNeumann, [2], {}),
        "Separable": (mf.Separable, [3, np.exp, np.exp, np.exp], {"start": 0.5}),
        "from_potential": (mf.BregmanManifold.from_potential, [total], {"dim": 3, "start": P[0]}),
        "Product": (lambda a, b: mf.Product(a, b), [mf.Euclidean(1), mf.Simplex(3)], {}),
    }
    a, b = P + [1, 0, 1], Q + [1, 0, 1]  # noqa: RUF005
    for name, (make, positional, named) in made.items():
        add(name := f"manifolds.{name}", make, *positional, **named)
        M = make(*positional, **named)
        eta = M.to_expectation(b)
        methods(name, M, contains=[a], to_expectation=[a], potential=[a], metric=[a])
        methods(name, M, to_natural=[eta], dual_potential=[eta], dual_metric=[eta])
        methods(name, M, bregman_divergence=[a, b], symmetrized_divergence=[a, b])
        methods(name, M, fenchel_young_divergence=[a, eta], jensen_divergence=[a, b])
        methods(name, M, inner_product=[a, P, Q], geodesic=[a, b, 0.25, "expectation"])
        methods(name, M, parallel_transport=[a, b, P, "expectation"])
        if hasattr(M, "to_measure"):
            methods(name, M, to_measure=[a], from_measure=[P])
        if hasattr(M, "pack"):
            methods(name, M, pack=[M.unpack(a)], unpack=[a])
    methods("manifolds.AlphaMeasures", mf.AlphaMeasures(3, 0.5), mean=[P, W[:4]])
    methods("manifolds.AlphaMeasures", mf.AlphaMeasures(3, 0.5), interpolate=[P, Q, 0.25])
    methods("manifolds.Simplex", M := mf.Simplex(3), probabilities=[X], from_probabilities=[P])
    entry(mf.BregmanManifold, M.primal, M.conjugate)
    entry(mf.check_laws, M, P[:, 1:])


def families():
    for name, make in catalogue.ALL.items():
        name, p, q = f"families.{name}", make(rng, (2,)), make(rng, (2,))
        family, x = p.family, p.sample(12, rng)
        if isinstance(p, f.Independent | f.Repeated) and not isinstance(p, f.DiagonalNormal):
            add(name, partial(lambda kind, members: kind(members), type(p)), f.Poisson(rate=[1, 2]))
        else:
            fixed = {} if isinstance(p, f.DiagonalNormal) else family.structure
            add(name, type(p), **fixed, **p.parameters)
        methods(name, p, logpdf=[x], pdf=[x], score=[x], sample=[3, 0], entropy=[])
        methods(name, p, fisher_information=[], kl_divergence=[q], pairwise_kl=[q])
        methods(name, p, jeffreys_divergence=[q], squared_hellinger=[q], renyi_divergence=[q, 0.3])
        methods(name, p, bhattacharyya_divergence=[q], alpha_divergence=[q, 0.3])
        add(f"{name}.chernoff", ig.chernoff_information, p, q)
        add(f"{name}.distance", fr.distance, p[0], q[0])
        add(f"{name}.geodesic", fr.geodesic, p[0], q[0], 0.25)
        add(f"{name}.log_map", fr.log_map, p[0], q[0])
        if not isinstance(p, f.Mixture):
            methods(name, family, fit=[x, W[:12]])
        if not isinstance(p, f.Cauchy):
            add(f"{name}.coordinates", lambda self: (self.natural, self.expectation), p)
            add(f"{name}.information", fr.information, p, "expectation")
            add(f"{name}.centroid", pr.centroid, p)
            methods(name, family, from_natural=[p.natural], from_expectation=[p.expectation])
        if isinstance(p, f.ExponentialFamily):
            prior = family.conjugate_prior(3 * p.expectation, 3)
            methods(name, family, statistic=[x], log_carrier=[x], posterior=[prior, x, W[:12]])
            methods(name, family, conjugate_prior=[3 * p.expectation, 3.0], mode=[prior])
            methods(name, p, cumulant_free_kl=[q, x[0]])
    p = f.Gamma(shape=[1, 2, 3, 4], rate=[2, 1, 4, 3])
    methods("families.Gamma", p, sigma_points=[])
    seen = f.Gamma.family.accumulator().add(X[:, 0])
    entry(f.Accumulator, f.Gamma.family)
    add("families.Accumulator.add", lambda x: f.Gamma.family.accumulator().add(x).finish(), X)
    add("families.Accumulator.merge", lambda other: f.Accumulator(seen.family).merge(other), seen)
    prior = f.ConjugatePrior(p[0], 2)
    methods("families.Accumulator", seen, finish=[prior], posterior=[prior])
    add("families.Family", f.Binomial.family, n=5)
    entry(f.ConjugatePrior, p, 2.0)
    methods("families.ConjugatePrior", prior, log_ratio=[p])
    entry(f.check_laws, p, X[:3, 0])
    add("families.from_scipy", f.from_scipy, stats.gamma(2))
    add("families.chernoff_information", f.chernoff_information, P, Q)
    add("chernoff_information", ig.chernoff_information, P)


def projections():
    M, p, theta = mf.Simplex(3), f.Categorical(probabilities=P), np.log(P[:, 1:] / P[:, :1])
    line, half = pr.Affine([1, 2], 1, "m"), pr.HalfSpace([1, 0], 0.2, "m")

    def hashable(key):
        return key if key.__hash__ else tuple(map(str, key))

    def curve(u):
        return np.hstack([u, u**2])

    # A set is tried by projecting on it.
    for kind, arguments in {
        pr.Affine: {"matrix": np.array([[1.0, 2]]), "values": np.ones(1), "coordinates": "m"},
        pr.HalfSpace: {"normal": np.array([1.0, 0]), "bound": 0.2, "coordinates": "m"},
        pr.Span: {"origin": P[0, 1:], "directions": np.array([[1.0, 2]]), "coordinates": "m"},
        pr.Curved: {"function": curve, "start": np.ones(1), "coordinates": "e", "jacobian": None},
        pr.Ball: {"centre": p[1], "radius": 0.01, "argument": "first", "manifold": None},
    }.items():
        onto = partial(lambda kind, **given: pr.e_projection(p[0], kind(**given)), kind)
        add(f"projections.{kind.__name__}", onto, **arguments)
    add("projections.Intersection", lambda a: pr.e_projection(p, pr.Intersection(a, half)), line)
    methods("projections.Ball", pr.Ball(p, 0.1, argument="first"), contains=[p])
    entry(pr.e_projection, p, pr.Affine([1, 2], np.ones((4, 1)), "m"))
    entry(pr.m_projection, p, pr.Span([0, 0], [1, 2], "e"))
    entry(pr.project, theta, half, argument="second", manifold=M)
    entry(pr.alpha_projection, P, pr.Affine([0, 1, 2], 1, "masses"), 0.5)
    entry(pr.bisector, theta, theta[::-1], argument="first", manifold=M)
    entry(pr.voronoi_cells, theta, theta[:2], argument="first", manifold=M)
    entry(pr.enclosing_ball, theta, argument="first", manifold=M)
    entry(pr.enclosing_ball, f.Normal(mean=[0, 1], variance=[1, 2]), argument="first")
    for divergence in "kl", "jeffreys", "jensen", "jensen_shannon":
        entry(pr.centroid, P, W[:4], divergence)
    entry(pr.centroid, theta, W[:4], "jeffreys", manifold=M)
    entry(pr.divergence_between, line, pr.Span([0, 0], [1, 2], "e"), p[0])
    entry(pr.maximum_entropy, X, X.mean(axis=0) + 0.5, prior=W)
    entry(pr.maximum_entropy, X, lower=np.array([9.0, 0]), upper=np.array([10.0, 11]))
    entry(pr.rake, P, {0: Q.sum(axis=1), 1: Q.sum(axis=0)})
    add("projections.rake.margin", lambda margins: pr.rake(P, {1: margins}), Q.sum(axis=0))
    add("projections.rake.key", lambda key: pr.rake(P, {hashable(key): [1, 2, 3]}), 1)
    entry(pr.sinkhorn, Q.sum(axis=1), Q.sum(axis=0), P, 0.1)

    def bowl(z, w):
        return np.sum((z - 1) ** 2) + np.sum((z - w) ** 2)

    def descend(gradient, metric):
        step = pr.GradientStep(gradient, metric)
        return pr.alternating_minimization(bowl, (P[0], Q[0]), step, np.copy, tol=1e-3)

    entry(pr.alternating_minimization, bowl, (P[0], Q[0]), lambda w: (1 + w) / 2, np.copy)
    add("projections.GradientStep", descend, lambda z, w: 4 * z - 2 - 2 * w, lambda z: np.eye(3))


def fisher_rao():
    p, q = f.Normal(mean=[0, 1], variance=[1, 2]), f.Normal(mean=[2, 0], variance=[3, 1])
    for function in fr.distance, fr.pairwise, fr.log_map:
        entry(function, p, q)
    entry(fr.geodesic, p, q, np.array([0.25, 0.5]))
    entry(fr.exp_map, f.Poisson(rate=[1, 2]), np.full((2, 1), 0.01))
    entry(fr.frechet_mean, p, W[:2])
    entry(fr.distance_bounds, *[catalogue.ALL["MultivariateNormal"](rng, (2,)) for _ in "pq"])
    entry(fr.information, p, "usual")
    entry(fr.cramer_rao_bound, P.T @ P, 10.0, Q)
    entry(fr.reparameterize, P.T @ P, Q.T)

    def coin(x, theta):
        return x * theta[0] - np.logaddexp(0, theta[0])

    def bell(x, theta):
        return -((x - theta[0]) ** 2 + np.log(2 * np.pi)) / 2

    entry(fr.model_information, coin, np.ones(1), outcomes=np.arange(2.0))
    entry(fr.model_information, coin, np.ones(1), sample=np.arange(4.0) % 2)
    entry(fr.model_information, bell, np.ones(1), interval=np.array([-6.0, 8]))

    def metric(x):
        return np.eye(2) * np.exp(x[:, :1, None] / 4)

    G, x, u, v = fr.Geometry, P[:2, :2], Q[:2, :2] / 99, Q[2:, :2]
    name = "fisher_rao.Geometry"
    add(f"{name}.from_metric", lambda metric: G.from_metric(metric).connection(x), metric)
    add(f"{name}.of_family", lambda **k: G.of_family(**k).connection(-x), family=f.Gamma, alpha=0.5)
    add(
        f"{name}.from_divergence",
        lambda divergence: G.from_divergence(divergence).metric(x),
        lambda x, y: square(x - y),
    )
    methods(name, G.from_metric(metric), metric=[x], connection=[x], curvature=[x], geodesic=[x, u])
    methods(name, G.from_metric(metric), sectional_curvature=[x, u, v], distance=[x[0], x[1]])
    methods(name, G.from_metric(metric), parallel_transport=[x, u, v])


def graphical():
    fields, pairs = P[:, 0], np.array([[0, 1], [1, 2], [2, 3], [0, 3]])
    spins, ring = g.SpinModel(fields, pairs, Q[:, 0]), np.roll(np.eye(4), 1, axis=0)

    def graph():
        return g.FactorGraph({"a": 4, "b": ["x", "y", "z"]})

    # A model is tried by solving it.
    def solved(name, make, **arguments):
        add(f"graphical.{name}", lambda **given: g.infer(make(**given)), **arguments)

    solved("SpinModel", g.SpinModel, fields=fields, cliques=pairs, couplings=Q[:, 0])
    solved("SpinModel.from_matrix", g.SpinModel.from_matrix, fields=fields, couplings=ring + ring.T)
    solved("SpinModel.grid", g.SpinModel.grid, shape=(4, 3), fields=P, couplings=0.5)
    solved("FactorGraph", g.FactorGraph, variables=[2, 3])
    solved("FactorGraph.add_factor", lambda **k: graph().add_factor(**k), scope=[0, 1], table=P)
    solved(
        "FactorGraph.add_factors",
        lambda **given: graph().add_factors(**given, log=True),
        scopes=pairs[:1],
        tables=P[None],
    )
    model, found = graph().add_factor(["a", "b"], P), g.belief_propagation(spins)
    for solver in g.belief_propagation, g.cccp, g.mean_field, g.exact, g.infer:
        entry(solver, spins, {0: 1})
        entry(solver, model, {"b": "y"})
    add("graphical.infer.state", lambda evidence: g.infer(model, {"b": evidence}), 1)
    add("graphical.infer.likelihood", lambda evidence: g.infer(model, {"b": evidence}), P[0])
    methods("graphical.FactorGraph", model, index=[1])
    methods("graphical.Inference", found, clique_belief=[[0, 1]])
    entry(g.curvature_correction, found)
    entry(g.cycle_correction, found)
    entry(g.decode_ldpc, np.array([[1, 1, 0], [0, 1, 1]]), P - 0.3)
    readers = g.read_uai, g.read_uai_evidence, g.read_alist, g.read_bif
    for reader, path in zip(readers, FILES, strict=True):
        entry(reader, Path(path))
    entry(g.write_uai, model, Path("written.uai"))
    entry(g.write_uai_result, found, Path("written.MAR"))


def learning():
    x, normal, p = X[:, 0], f.DiagonalNormal, f.Normal(mean=[0, 9], variance=[1, 2])
    entry(le.fit_mixture, X, normal, 2, W, rng=0, n_init=1)
    entry(le.harmony_mixture, x, f.Gamma, 3, W, rng=0)
    entry(le.FittedMixture, np.array([0.25, 0.75]), p)
    mixture = le.FittedMixture([0.25, 0.75], p)
    methods("learning.FittedMixture", mixture, logpdf=[x], posteriors=[x], predict=[x], impute=[x])
    methods("learning.FittedMixture", mixture, aic=[x, W], bic=[x, W], sample=[3, 0])
    online = partial(le.OnlineMixture, rng=0)
    add(
        "learning.OnlineMixture",
        lambda X, sample_weight, **k: online(**k).update(X, sample_weight),
        *[x, W],
        **{"family": f.Gamma, "n_components": 2, "decay": 0.7},
    )
    entry(le.kmeans, X, 2, "kl", W, rng=0)
    methods("learning.kmeans", le.kmeans(X, 2, rng=0), predict=[X], divergences=[X])
    entry(le.nmf, P, 1, "kl", Q, rng=0)
    methods("learning.nmf", le.nmf(P, 1, rng=0), transform=[Q])
    entry(le.robust_fit, x, f.Normal, 0.5, W)
    entry(le.self_organize, X / np.linalg.norm(X, axis=1, keepdims=True), 2, steps=20, rng=0)
    entry(le.em, lambda mean: 14 + 2 * mean, lambda total: total / 5, np.ones(2))
    seen, model = pr.Affine([1, 0], 1, "m"), pr.Span([0, -0.5], [1, 0], "e")
    entry(le.geometric_em, seen, model, p[0])
    entry(
        le.natural_gradient_descent, square, P[0], lambda x: 2 * x, metric=lambda x: 2 * np.eye(3)
    )
    entry(le.xnes, square, P[0, :2], rng=0, tol=0.1)
    entry(le.fit_gaussian, lambda w: w - 1, P[0], rng=0, tol=1e-3)
    entry(le.ying_yang, X, le.LinearGaussian(1), rng=0, tol=1e-3)
    machine = le.ying_yang(X, le.LinearGaussian(1), rng=0)
    methods("learning.ying_yang", machine, recognize=[X], denoise=[X], generate=[3, 0])
    learn = partial(le.ying_yang, X, rng=0, max_iter=2)
    add("learning.LinearGaussian", lambda factors: learn(le.LinearGaussian(factors)), 1)
    add(
        "learning.SoftmaxMixture",
        lambda **given: learn(le.SoftmaxMixture(**given)),
        **{"family": normal, "n_components": 2, "recognizer": "linear"},
    )

    def fitted(kind, X, y, **settings):
        estimator = kind(**settings).fit(X, y)
        return estimator.transform(X) if kind is es.NMF else estimator.predict(X)

    for estimator in (
        es.MixtureModel(2, n_init=1),
        es.HarmonyMixture(2),
        es.BregmanKMeans(2),
        es.NMF(1),
        es.NaturalGradientClassifier((2,), max_iter=2),
    ):
        kind, settings = type(estimator), estimator.get_params() | {"random_state": 0}
        fit = partial(fitted, kind, y=np.arange(24) // 12)
        add(f"estimators.{kind.__name__}", partial(lambda fit, **k: fit(**k), fit), X=X, **settings)


for part in divergences, manifolds, families, projections, fisher_rao, graphical, learning:
    part()


def numbers(result):
    """All the arrays in a result."""
    if isinstance(result, f.Distribution):
        result = result.parameters
    elif isinstance(result, g.Inference):
        result = result.probabilities, result.log_partition, result.history
    elif dataclasses.is_dataclass(result) or isinstance(result, pr.sets.Set | le.FittedMixture):
        result = {name: part for name, part in vars(result).items() if name[0] != "_"}
    if isinstance(result, Mapping):
        result = list(result.values())
    if isinstance(result, list | tuple):
        return [array for part in result for array in numbers(part)]
    return [np.asarray(result)] if isinstance(result, float | np.ndarray | np.number) else []


def write_files():
    for name, text in FILES.items():
        Path(name).write_text(text)


def results(names):
    """The arrays that these calls give."""
    return [numbers(CALLS[name][0](**CALLS[name][1])) for name in names]
