"""Files of five times a worker's memory, on a local cluster of two worker processes."""

import resource
from pathlib import Path
from typing import Any

import numpy as np

import infogeo as ig

from .common import Call, Slow, peer
from .learning import clusters

BLOCKS, ROWS, COLUMNS = 125, 250_000, 8  # 2 GB
WORKER_MEMORY = "400MB"


def works(da: Any, X: Any) -> dict[tuple[str, str], Call]:
    row, centres = np.arange(1.0, COLUMNS + 1), 1 + np.arange(4.0 * COLUMNS).reshape(4, -1)

    def textbook(p: Any, q: Any, axis: Any = None) -> Any:
        return (p * da.log(p / q) - p + q).sum(axis)

    normal = ig.families.MultivariateNormal
    return {
        ("only reading", "core"): X.map_blocks(lambda x: x[:1].copy(), chunks=(1, COLUMNS)).compute,
        ("kl", "core"): ig.kl_divergence(X, row).compute,
        ("kl", "dask"): textbook(X, row).compute,
        ("logsumexp", "core"): ig.logsumexp(X).compute,
        ("logsumexp", "dask"): da.log(da.exp(X).sum()).compute,
        ("pairwise", "core"): ig.pairwise(X, centres).mean(axis=0).compute,
        ("pairwise", "dask"): textbook(X[:, None], centres, 2).mean(axis=0).compute,
        ("kmeans", "core"): lambda: ig.learning.kmeans(X, 8, rng=0),
        ("fit_mixture", "core"): lambda: ig.learning.fit_mixture(X, normal, 8, rng=0),
    }


class LargerThanMemory(Slow):
    params = (
        ["only reading", "kl", "logsumexp", "pairwise", "kmeans", "fit_mixture"],
        ["core", "dask"],
    )
    param_names = ("work", "implementation")
    repeat = 1

    def setup_cache(self) -> str:
        pool = np.exp(clusters(np.random.default_rng(1), 4 * ROWS, COLUMNS, 8, 5) / 8)
        for block in range(BLOCKS):
            np.save(f"{block}.npy", pool[np.random.default_rng(block).choice(len(pool), ROWS)])
        return str(Path.cwd())

    def prepare(self, folder: str, *case: str) -> Call:
        da, delayed = peer("dask.array"), peer("dask").delayed
        files = [delayed(np.load)(f"{folder}/{block}.npy") for block in range(BLOCKS)]
        X = da.concatenate([da.from_delayed(file, (ROWS, COLUMNS), float) for file in files])
        if case not in (calls := works(da, X)):
            raise NotImplementedError
        self.client = peer("distributed").Client(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=WORKER_MEMORY,
            dashboard_address="127.0.0.1:0",
        )
        self.client.run(lambda: ig.learning.__name__)  # imports are not timed
        return calls[case]

    def teardown(self, *_: str) -> None:
        if hasattr(self, "client"):  # a case that is skipped has none
            self.client.close()
        self.case = None

    def time_call(self, *_: str) -> None:
        self.call()

    def track_worker_peak(self, *_: str) -> int:
        self.call()
        usages = self.client.run(resource.getrusage, resource.RUSAGE_SELF).values()
        return 1024 * max(usage.ru_maxrss for usage in usages)
