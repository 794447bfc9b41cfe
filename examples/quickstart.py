"""Which modules of Python's standard library use the most similar words?

Or, given two .npy files of non-negative numbers, how far apart are they?
"""

import argparse
import re
import sysconfig
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import infogeo as ig

DIVERGENCES = {
    "KL": (ig.KLDivergence(), "kl"),
    "alpha = 0.5": (ig.AlphaDivergence(0.5), partial(ig.reference.alpha_divergence, alpha=0.5)),
    "Jensen-Shannon": (ig.JensenShannonDivergence(), "jensen_shannon"),
}


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the best of three times in milliseconds."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = call()
        times.append(1e3 * (time.perf_counter() - start))
    return result, min(times)


def word_counts() -> tuple[list[str], Any]:
    """The names of the larger modules, and a row of counts of the commonest words for each."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    texts = {file.stem: file.read_bytes().lower() for file in files if file.stat().st_size > 4000}
    counts = [Counter(re.findall(rb"[a-z]{3,}", text)) for text in texts.values()]
    users = Counter(word for count in counts for word in count)
    words = [word for word, _ in users.most_common(4000)]
    return list(texts), np.array([[count[word] for word in words] for count in counts])


def compare_modules() -> None:
    names, counts = word_counts()
    # A word that a module never uses would make KL infinite, so count each word 0.05 more times.
    rows = counts + 0.05
    rows /= rows.sum(axis=1, keepdims=True)
    print(f"{len(names)} modules, {rows.shape[1]} words, every count raised by 0.05")

    for label, (divergence, plain) in DIVERGENCES.items():
        (values, indices), ours = timed(partial(ig.nearest, rows, rows, 4, divergence))
        _, theirs = timed(partial(ig.reference.nearest, rows, rows, 4, plain))
        print(f"\n{label}: all pairs in {ours:.1f} ms (NumPy: {theirs:.1f} ms)")
        for i in (i for i, name in enumerate(names) if name in ("gzip", "fractions", "pdb")):
            # The nearest row of all is the module itself.
            found = zip(indices[i, 1:], values[i, 1:], strict=True)
            print(f"  {names[i]:<10}", ", ".join(f"{names[j]} {d:.3f}" for j, d in found))


def load(path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a .npy file of numbers: {error}") from None


def compare_files(p: Any, q: Any) -> None:
    for name, parameters in ("kl", ()), ("alpha", (0.5,)), ("jensen_shannon", ()):
        function = f"{name}_divergence"
        value, ours = timed(partial(getattr(ig, function), p, q, *parameters))
        _, theirs = timed(partial(getattr(ig.reference, function), p, q, *parameters))
        call = f"{function}({', '.join(['p', 'q', *map(str, parameters)])})"
        print(f"{call} = {value!s} in {ours:.3g} ms (NumPy: {theirs:.3g} ms)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, usage="%(prog)s [p.npy q.npy]")
    parser.add_argument("files", nargs="*", type=Path, help="two arrays that broadcast together")
    files = parser.parse_args().files
    if len(files) not in (0, 2):
        parser.error("name two .npy files, or none")
    try:
        compare_files(*map(load, files)) if files else compare_modules()
    except (OSError, TypeError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
