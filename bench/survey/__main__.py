"""``python -m bench.survey [pattern]`` prints each case's ratios, and then a summary by area."""

import re
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np

from bench.survey import (  # noqa: F401
    arrays,
    extensions,
    families,
    geometry,
    growth,
    inputs,
    learning,
    tools,
)
from bench.survey.cases import CASES, Case
from bench.tables import duration, print_table

BUDGET = 0.15  # seconds for each call's repeats


def seconds(call: Callable[[], object]) -> float:
    """The median of a few calls, after one to warm up. Slow calls are timed once."""
    times: list[float] = []
    while sum(times) < (BUDGET if len(times) > 3 else 6 * BUDGET) and len(times) < 2000:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    if times[0] > 1e-4:
        time.sleep(0.12)  # BLAS's threads spin for so long, against whatever is timed next
    return float(np.median(times[1:] or times))


def measure(case: Case) -> tuple[list[float], list[float]]:
    """For each size, our time, and that of the fastest peer over it."""
    times = [list(map(seconds, case.make(n, np.random.default_rng(n)))) for n in case.sizes]
    return [t[0] for t in times], [min(t[1:], default=np.nan) / t[0] for t in times]


def summary(ratios: dict[Case, list[float]]) -> list[list[str]]:
    rows = [["Area", "Cases with a peer", "Tiny", "Usual", "Ten times", "Least, at the last two"]]
    for area in dict.fromkeys(case.area for case in ratios):
        own = {c.name: r for c, r in ratios.items() if c.area == area and not np.isnan(r[0])}
        if own:
            table, worst = np.array([*own.values()]), min(own, key=lambda n: np.nanmin(own[n][1:]))
            cells = [f"{np.nanmedian(each):.1f}, {np.sum(each < 1)} slower" for each in table.T]
            rows.append([area, str(len(own)), *cells, f"{worst}: {np.nanmin(own[worst][1:]):.2f}"])
    return rows


def main(pattern: str = "") -> None:
    warnings.simplefilter("ignore")
    ratios = {}
    for case in CASES:
        if re.search(pattern, f"{case.area}: {case.name}"):
            times, ratios[case] = measure(case)
            cells = [f"{duration(t):>9} {r:6.2f}" for t, r in zip(times, ratios[case], strict=True)]
            print(f"{case.name:<46}", *cells, sep=" |", flush=True)
    print_table(summary(ratios))


if __name__ == "__main__":
    main(*sys.argv[1:])
