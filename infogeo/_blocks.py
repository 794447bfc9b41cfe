"""A pass over blocks of rows, on threads, whose result does not depend on their number."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from infogeo._blas import one_blas_thread
from infogeo._checks import Array
from infogeo._threads import run_steps
from infogeo._variants import core

_TASKS = 16


def add(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(sum(rest, first) for first, *rest in zip(*parts, strict=True))


def over_blocks(
    work: Callable[[slice], Any], count: int, rows: int, merge: Callable[[list[Any]], Any] = add
) -> Any:
    """Merge what `work` makes of each block of so many rows. Floating-point warnings are off."""
    if count <= rows:
        with np.errstate(all="ignore"):
            return work(slice(0, count))
    blocks = [slice(start, min(start + rows, count)) for start in range(0, count, rows)]
    each = -(-len(blocks) // _TASKS)
    results: list[Any] = [None] * -(-len(blocks) // each)

    def task(number: int) -> Iterator[None]:
        for block in blocks[number * each : (number + 1) * each]:
            with np.errstate(all="ignore"):
                found, so_far = work(block), results[number]
                results[number] = found if so_far is None else merge([so_far, found])
            yield

    with one_blas_thread():
        run_steps(map(task, range(len(results))))
    return merge(results)


def widest(ranges: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return np.min([low for low, _ in ranges], 0), np.max([high for _, high in ranges], 0)


def column_extremes(rows: Array) -> tuple[Array, Array]:
    """The least and the greatest of each column. They are not finite if any entry is not."""
    size = (1 << 19) // max(rows.shape[1], 1) + 16
    return over_blocks(
        lambda part: core.batches.column_extremes(rows[part]), len(rows), size, widest
    )
