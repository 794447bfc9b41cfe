"""Which modules of Python's standard library use the most similar words?

Or, given two .npy files of non-negative numbers, how far apart are they?
"""

import argparse
import re
import sysconfig
import timeit
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import infogeo as ig

DIVERGENCES = {
    "KL": (ig.KLDivergence(), "kl"),
    "alpha = 0.5": (ig.AlphaDivergence(0.5), partial(ig.reference.alpha_divergence, alpha=0.5)),
    "Jensen-Shannon": (ig.JensenShannonDivergence(), "jensen_shannon"),
}


def race(*calls: Callable[[], object]) -> str:
    """The best of three times, for our call and for its twin in plain NumPy."""
    ours, theirs = (1e3 * min(timeit.repeat(call, number=1, repeat=3)) for call in calls)
    return f"in {ours:.4g} ms (NumPy: {theirs:.4g} ms)"


def compare_modules() -> None:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    texts = {file.stem: file.read_bytes().lower() for file in files if file.stat().st_size > 4000}
    names, counts = list(texts), [Counter(re.findall(rb"[a-z]{3,}", t)) for t in texts.values()]
    words = dict(Counter(word for count in counts for word in count).most_common(4000))
    # A word that a module never uses would make KL infinite, so count each word 0.05 more times.
    rows = np.array([[count[word] + 0.05 for word in words] for count in counts])
    rows /= rows.sum(axis=1, keepdims=True)
    print(f"{len(names)} modules, {len(words)} words, every count raised by 0.05")

    for label, (divergence, plain) in DIVERGENCES.items():
        search = partial(ig.nearest, rows, rows, 4, divergence)
        times = race(search, partial(ig.reference.nearest, rows, rows, 4, plain))
        print(f"\n{label}: all pairs {times}")
        for name, values, indices in zip(names, *search(), strict=True):
            if name in ("gzip", "fractions", "pdb"):
                found = zip(indices[1:], values[1:], strict=True)  # the nearest of all is itself
                print(f"  {name:<10}", ", ".join(f"{names[j]} {d:.3f}" for j, d in found))


def load(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a .npy file of numbers: {error}") from None


def compare_files(p: np.ndarray, q: np.ndarray) -> None:
    for name, extra in ("kl", ()), ("alpha", (0.5,)), ("jensen_shannon", ()):
        name += "_divergence"
        ours, twin = (partial(getattr(module, name), p, q, *extra) for module in (ig, ig.reference))
        print(f"{name}({', '.join(['p', 'q', *map(str, extra)])}) = {ours()!s} {race(ours, twin)}")


parser = argparse.ArgumentParser(description=__doc__, usage="%(prog)s [p.npy q.npy]")
parser.add_argument("files", nargs="*", type=Path, help="two arrays that broadcast together")
paths = parser.parse_args().files
if len(paths) not in (0, 2):
    parser.error("name two .npy files, or none")
try:
    compare_files(*map(load, paths)) if paths else compare_modules()
except (OSError, TypeError, ValueError) as error:
    parser.error(str(error))
