"""The tables of docs/performance.md, from one run's results."""

from collections.abc import Iterable, Iterator

type Cases = dict[tuple[str, ...], float]
type Results = dict[str, Cases]
type Table = Iterator[list[str]]


def grouped(cases: Cases) -> Iterable[tuple[tuple[str, ...], dict[str, float]]]:
    """The values for each choice of the last parameter, by the other parameters."""
    groups: dict[tuple[str, ...], dict[str, float]] = {}
    for (*others, last), value in cases.items():
        groups.setdefault(tuple(others), {})[last] = value
    return groups.items()


def duration(seconds: float) -> str:
    if seconds > 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds > 1e-4 else f"{seconds * 1e6:.2f} µs"


def speedup(times: dict[str, float], other: str, target: float = 0) -> str:
    if other not in times:
        return ""
    ratio = times[other] / times["core"]
    return f"{ratio:.{2 if ratio < 10 else 1}f}" + (" (missed)" if ratio < target else "")


def large(results: Results) -> Table:
    yield [
        "1e7 entries",
        "Time",
        "JAX (2)",
        "NumPy (10; float32: 5)",
        "PyTorch",
        "numexpr",
        "SciPy",
    ]
    for (function, dtype), times in grouped(results["Large.time_sum"]):
        targets = {"jax": 2, "numpy": 10 if dtype == "float64" else 5}
        peers = ["jax", "numpy", "torch", "numexpr", "scipy"]
        ratios = [speedup(times, peer, targets.get(peer, 0)) for peer in peers]
        yield [f"{function}, {dtype}", duration(times["core"]), *ratios]


def reading(results: Results) -> Table:
    yield ["Only reading two such arrays, by BLAS's dot product", "Time"]
    for (dtype,), seconds in results["Reading.time_dot"].items():
        yield [dtype, duration(seconds)]


def maps(results: Results) -> Table:
    yield ["1e6 rows of 10", "Time", "JAX (2)", "NumPy"]
    for case, times in grouped(results["Maps.time_map"]):
        yield [
            ", ".join(case),
            duration(times["core"]),
            speedup(times, "jax", 2),
            speedup(times, "numpy"),
        ]


def layouts(results: Results) -> Table:
    names = ["half zeros", "rows of 4", "axis 0", "broadcast row"]
    yield ["Time over the contiguous time (at most 2)", *names]
    for case, times in grouped(results["Layouts.time_sum"]):
        contiguous = results["Large.time_sum"][*case, "core"]
        ratios = [times.get(name, 0) / contiguous for name in names]
        yield [", ".join(case), *[f"{r:.2f}" + " (missed)" * (r > 2) if r else "" for r in ratios]]


def small(results: Results) -> Table:
    yield ["10 entries", "Time", "One line of NumPy (1)"]
    for (function,), times in grouped(results["Small.time_sum"]):
        yield [function, duration(times["core"]), speedup(times, "numpy", 1)]


def pairwise_kl(results: Results) -> Table:
    yield ["Pairwise KL, 2000 x 2000 x 128", "Time", "Inexact product in NumPy (1/1.3)", "In JAX"]
    for (dtype,), times in grouped(results["PairwiseKL.time_matrix"]):
        yield [
            dtype,
            duration(times["core"]),
            speedup(times, "numpy", 1 / 1.3),
            speedup(times, "jax"),
        ]


def pairwise_jensen_shannon(results: Results) -> Table:
    yield ["Pairwise Jensen-Shannon, 2000 x 2000 x 128", "Time", "SciPy's cdist (20)", "NumPy"]
    for _, times in grouped(results["PairwiseJensenShannon.time_matrix"]):
        yield [
            "float64",
            duration(times["core"]),
            speedup(times, "scipy", 20),
            speedup(times, "numpy"),
        ]


def nearest(results: Results) -> Table:
    yield [
        "5 nearest by KL, 1e3 x 1e5 x 128",
        "Time",
        "Product and argpartition (2)",
        "Peak MB",
        "Theirs",
    ]
    for (dtype,), times in grouped(results["Nearest.time_search"]):
        peaks = [results["Nearest.peakmem_search"][dtype, name] for name in ("core", "numpy")]
        yield [
            dtype,
            duration(times["core"]),
            speedup(times, "numpy", 2),
            *[f"{p / 1e6:.0f}" for p in peaks],
        ]


def memory(results: Results) -> Table:
    yield ["Extra peak memory, MB", "infogeo (under 10)", "NumPy"]
    for (function, size), peaks in grouped(results["Memory.peakmem_sum"]):
        core, numpy = ((peaks[name] - peaks["nothing"]) / 1e6 for name in ("core", "numpy"))
        yield [
            f"{function}, {int(size):,} entries",
            f"{core:.1f}" + " (missed)" * (core >= 10),
            f"{numpy:.0f}",
        ]


def manifolds(results: Results) -> Table:
    yield ["Manifolds, 1e5 points of dimension 10", "Time", "Textbook NumPy"]
    for case, times in grouped(results["Manifolds.time_call"]):
        yield [", ".join(case), duration(times["core"]), speedup(times, "numpy")]


def families(results: Results) -> Table:
    works = ["one member", "a member each", "kl"]
    yield ["The faster of PyTorch and SciPy (2)", "logpdf, one member", "A member each", "KL"]
    cases = dict(grouped(results["Families.time_call"]))
    for name in dict.fromkeys(name for name, _ in cases):
        cells = []
        for times in (cases[name, work] for work in works):
            best = min(times.keys() - {"core"}, key=times.__getitem__, default="")
            cells.append(duration(times["core"]) + (f": {speedup(times, best, 2)}" if best else ""))
        yield [name, *cells]


def inversion(results: Results) -> Table:
    yield ["from_expectation", "Time", "Newton in NumPy (10)"]
    for (name,), times in grouped(results["Inversion.time_call"]):
        yield [name, duration(times["core"]), speedup(times, "numpy", 10)]


def projections(results: Results) -> Table:
    yield ["To the same residual", "Time", "Peer", "Ratio"]
    peers = {
        "numpy": ("A NumPy loop (2)", 2),
        "pot": ("POT's default (2)", 2),
        "pot log": ("POT's log form (50)", 50),
        "scipy": ("L-BFGS on the dual (3)", 3),
    }
    for name, title in [
        ("Raking", "Raking 100³ to three margins, {}"),
        ("Sinkhorn", "Sinkhorn 2000², regularisation {}"),
        ("MaximumEntropy", "Maximum entropy 1e6 x 100, {}"),
    ]:
        for (case,), times in grouped(results.get(f"{name}.time_call", {})):
            for other in [each for each in peers if each in times]:
                label, target = peers[other]
                yield [
                    title.format(case),
                    duration(times["core"]),
                    label,
                    speedup(times, other, target),
                ]


def learning(results: Results) -> Table:
    yield ["Against scikit-learn", "Iterations", "Whole fit", "Time", "Our objective less theirs"]
    for name, title, targets in [
        ("Mixtures", "Normals, {}", [(20, 3), (10, 3), (4, 3), (5, 3)]),
        ("KMeans", "KL against Euclidean k-means, {}", [(1, 1)]),
        ("Factorization", "NMF 2000 x 1025, rank 20, {}", [(2, 2), (3, 3), (8, 3)]),
    ]:
        cases = dict(grouped(results.get(f"{name}.time_call", {})))
        objectives = dict(grouped(results.get(f"{name}.track_objective", {})))
        for problem, pair in zip(dict.fromkeys(p for p, _ in cases), targets, strict=False):
            works = zip(["iterations", "whole fit"], pair, strict=True)
            ends = objectives.get((problem, "whole fit"))
            yield [
                title.format(problem),
                *[f"{speedup(cases[problem, w], 'sklearn', t)} ({t})" for w, t in works],
                duration(cases[problem, "whole fit"]["core"]),
                f"{ends['core'] / ends['sklearn'] - 1:+.3%}" if ends else "",
            ]


def choice_of_k(results: Results) -> Table:
    names = ["core", "bic sweep", "bayesian"]
    yield ["Right k of 20", "Harmony", "BIC sweep", "Bayesian", "Faster than the sweep (5)"]
    for (kind,), times in grouped(results["ChoiceOfK.time_call"]):
        found = [f"{results['ChoiceOfK.track_found'].get((kind, name), 0):.0f}" for name in names]
        yield [kind, *found, speedup(times, "bic sweep", 5)]


def propagation(results: Results) -> Table:
    yield ["100 sweeps of BP", "Time", "PGMax, in float32", "NumPy (10)"]
    for (problem,), times in grouped(results["Propagation.time_call"]):
        target = 20 if problem in ("grid 500", "16 labels") else 10
        ratios = f"{speedup(times, 'pgmax', target)} ({target})", speedup(times, "numpy", 10)
        yield [problem, duration(times["core"]), *ratios]


def decoding(results: Results) -> Table:
    yield ["LDPC, 8000 bits", "Time", "ldpc (10)", "Frames that fail", "Theirs"]
    failures = results["Decoding.track_failures"]
    for _, times in grouped(results["Decoding.time_call"]):
        counts = [f"{failures.get((name,), 0):.0f}" for name in ("core", "ldpc")]
        yield ["40 frames", duration(times["core"]), speedup(times, "ldpc", 10), *counts]


def exact(results: Results) -> Table:
    yield ["Exact marginals", "Time", "pyAgrum (2)"]
    for (network,), times in grouped(results["Exact.time_call"]):
        yield [network, duration(times["core"]), speedup(times, "pyagrum", 2)]


def rao(results: Results) -> Table:
    yield ["Rao distance", "One pair", "Each of 5000", "Pairs a second"]
    for (name,), times in grouped(results["Rao.time_call"]):
        each = times["5000"] / 5000
        yield [name, duration(times["1"]), duration(each), f"{1 / each:,.0f}"]


def classifier(results: Results) -> Table:
    yield ["Digits, the mean of five splits", "Test accuracy", "Epochs", "Time"]
    for name, title in ("core", "NaturalGradientClassifier"), ("sklearn", "MLPClassifier"):
        kinds = "track_accuracy", "track_epochs", "time_call"
        accuracy, epochs, seconds = (results[f"Classifier.{kind}"][name,] for kind in kinds)
        yield [title, f"{accuracy:.2%}", f"{epochs:.0f}", duration(seconds / 5)]


def larger_than_memory(results: Results) -> Table:
    yield ["2 GB on two workers of 400 MB", "Time", "The formula in Dask", "A worker's peak, MB"]
    for (work,), times in grouped(results["LargerThanMemory.time_call"]):
        peak = results["LargerThanMemory.track_worker_peak"][work, "core"]
        yield [work, duration(times["core"]), speedup(times, "dask"), f"{peak / 1e6:.0f}"]


def print_table(table: list[list[str]]) -> None:
    header, *rows = table
    print()
    for row in (header, ["---"] * len(header), *rows) if rows else ():
        print(f"| {' | '.join(row)} |")


def print_tables(results: Results) -> None:
    print("\nA peer's column says how many times faster infogeo is. Targets are in brackets.")
    arrays = large, reading, maps, layouts, small, memory
    matrices = pairwise_kl, pairwise_jensen_shannon, nearest
    models = manifolds, families, inversion, projections, learning, choice_of_k
    others = larger_than_memory, propagation, decoding, exact, rao, classifier
    for table in *arrays, *matrices, *models, *others:
        try:
            print_table(list(table(results)))
        except KeyError:  # its benchmarks were left out of this run
            continue
