"""Belief propagation, decoding and exact inference, against PGMax, ldpc and pyAgrum."""

import os
import types
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from infogeo import graphical as g
from infogeo.reference.graphical import spin_means

from .common import Call, Slow, peer

SWEEPS = 100


def public(pattern: str) -> Path:
    """From the folder that INFOGEO_DATA names."""
    for path in Path(os.environ.get("INFOGEO_DATA", os.devnull)).rglob(pattern):
        return path
    raise NotImplementedError(f"{pattern} is not under INFOGEO_DATA")


def cliques_of(problem: str, rng: Any) -> tuple[int, Any]:
    n = {"grid 100": 100, "grid 500": 500, "16 labels": 128}.get(problem, 300) ** 2
    if not problem.startswith("random"):
        spins = np.arange(n).reshape(round(n**0.5), -1)
        halves = [(each[:-1].ravel(), each[1:].ravel()) for each in (spins, spins.T)]
        return n, np.vstack([np.column_stack(pair) for pair in halves])
    order = 2 if problem == "random pairs" else 3
    cliques = np.unique(np.sort(rng.integers(n, size=(4 * n // order, order))), axis=0)
    return n, rng.permutation(cliques[(np.diff(cliques) > 0).all(axis=1)])


def pgmax_sweeps(unary: Any, cliques: Any, logs: Any) -> Call:
    """In float32, compiled beforehand."""
    jax, backend = peer("jax"), peer("jax.extend.backend")
    jax.lib.xla_bridge = types.SimpleNamespace(get_backend=backend.get_backend)
    fgraph, fgroup, infer, vgroup = (
        peer(f"pgmax.{name}") for name in ("fgraph", "fgroup", "infer", "vgroup")
    )
    variables = vgroup.NDVarArray(num_states=unary.shape[1], shape=unary.shape[:1])
    graph, each = fgraph.FactorGraph(variable_groups=variables), variables[:]
    scopes = [[each[i] for i in row] for row in cliques.tolist()]
    configurations = np.indices(logs.shape[1:]).reshape(logs.ndim - 1, -1).T
    graph.add_factors(fgroup.EnumFactorGroup(scopes, configurations, logs.reshape(len(logs), -1)))
    solver = infer.build_inferer(graph.bp_state, backend="bp")
    start = solver.init(evidence_updates={variables: unary})
    run = jax.jit(lambda arrays: solver.run(arrays, num_iters=SWEEPS, damping=0, temperature=1))
    jax.block_until_ready(run(start))
    return lambda: jax.block_until_ready(run(start))


class Propagation(Slow):
    params = (
        ["grid 100", "grid 500", "random pairs", "random triples", "16 labels"],
        ["core", "pgmax", "numpy"],
    )
    param_names = ("problem", "implementation")

    def prepare(self, problem: str, implementation: str) -> Call:
        rng = np.random.default_rng(1)
        n, cliques = cliques_of(problem, rng)
        h, s = rng.normal(size=n), rng.normal(0, 0.5, len(cliques))
        model: Any
        if problem == "16 labels":
            unary, logs = rng.normal(size=(n, 16)), rng.normal(size=(len(cliques), 16, 16))
            model = g.FactorGraph([16] * n).add_factors(cliques, logs, log=True)
            model.add_factors(np.arange(n)[:, None], unary, log=True)
        else:
            signs = np.prod(2 * np.indices((2,) * cliques.shape[1]) - 1, axis=0)
            unary, logs = np.outer(h, [-1, 1]), np.multiply.outer(s, signs)
            model = g.SpinModel(h, cliques, s)
        if implementation == "pgmax":
            return pgmax_sweeps(unary, cliques, logs)
        if implementation == "core":
            g.belief_propagation(model, tol=0, max_iter=1)  # which lays the model out
            return lambda: g.belief_propagation(model, tol=0, max_iter=SWEEPS)
        if problem == "16 labels":
            raise NotImplementedError("the reference is for spins")
        return lambda: spin_means(h, cliques, s, SWEEPS)

    def time_call(self, *_: str) -> None:
        self.call()


class Decoding(Slow):
    """A random code of 8000 bits, each in 3 checks of 6; and 40 frames, near its threshold."""

    params = (["core", "ldpc"],)
    param_names = ("implementation",)

    def prepare(self, implementation: str) -> Call:
        rng, noise = np.random.default_rng(1), 0.865
        places = np.arange(24000) // 6, rng.permutation(24000) // 3
        checks = sparse.csr_matrix((np.ones(24000, bool), places)).astype(np.uint8)
        llr = 2 * rng.normal(1, noise, (40, 8000)) / noise**2
        if implementation == "core":
            return lambda: g.decode_ldpc(checks, llr, 50).bits
        settings = {"bp_method": "product_sum", "input_vector_type": "received_vector"}
        decoder = peer("ldpc").BpDecoder(checks, error_rate=0.1, max_iter=50, **settings)

        def decode(frame: Any) -> Any:
            decoder.update_channel_probs(1 / (1 + np.exp(np.abs(frame))))
            return decoder.decode((frame < 0).astype(np.uint8))

        return lambda: np.array([decode(frame) for frame in llr])

    def time_call(self, *_: str) -> None:
        self.call()

    def track_failures(self, *_: str) -> int:
        return int(np.any(np.asarray(self.call()), axis=1).sum())


class Exact(Slow):
    """All the marginals, from a network that has been read but never solved."""

    params = (
        ["asia", "sachs", "alarm", "insurance", "hepar2", "win95pts", "andes", "pigs"],
        ["core", "pyagrum"],
    )
    param_names = ("network", "implementation")
    repeat = (5, 200, 0.5)

    def prepare(self, network: str, implementation: str) -> Call:
        path = public(f"{network}.bif")
        if implementation == "core":
            model = g.read_bif(path)

            def solve() -> Any:
                vars(model).pop("_layout", None)
                return list(g.exact(model).marginals.values())

            return solve
        agrum = peer("pyagrum")
        net = agrum.loadBN(str(path))

        def theirs() -> Any:
            engine = agrum.LazyPropagation(net)
            engine.setNumberOfThreads(min(os.cpu_count() or 1, 1 + net.size() // 200))
            engine.makeInference()
            return [engine.posterior(node) for node in net.nodes()]

        return theirs

    def time_call(self, *_: str) -> None:
        self.call()
