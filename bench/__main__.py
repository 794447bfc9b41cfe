"""Run the asv suite on the installed infogeo, and print each ratio beside its target.

Further arguments go to ``asv run``: ``python -m bench --bench Pairwise``.
"""

import itertools
import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import infogeo as ig
from bench.tables import Results, print_tables

HERE = Path(__file__).parent
RESULTS = HERE / ".asv" / "results"


def asv(*arguments: str) -> None:
    subprocess.run(
        [sys.executable, "-m", "asv", *arguments], cwd=HERE, stdout=sys.stderr, check=True
    )


def read_results() -> Results:
    """Seconds or bytes, by benchmark name and then by the values of its parameters."""
    results: Results = {}
    for path in RESULTS.glob("*/*-existing*.json"):
        saved = json.loads(path.read_text())
        for name, row in saved["results"].items():
            columns = dict(zip(saved["result_columns"], row, strict=False))
            cases = itertools.product(*[[v.strip("'") for v in p] for p in columns["params"]])
            values = zip(cases, columns["result"] or [], strict=False)
            results[name.partition(".")[2]] = {c: v for c, v in values if v and not math.isnan(v)}
    return results


def main() -> None:
    shutil.rmtree(RESULTS, ignore_errors=True)
    asv("machine", "--yes")
    # asv saves the results of an existing environment only if it is told their commit.
    asv("run", "--python=same", "--set-commit-hash=HEAD", "--show-stderr", *sys.argv[1:])
    ig.show_config()
    print_tables(read_results())


if __name__ == "__main__":
    main()
