"""Running a function of NumPy arrays on the blocks of Dask's. Import it on first use."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from infogeo._checks import Array, as_real
from infogeo._foreign import is_lazy, unwrapped

Axes = tuple[int, ...]

_MERGED_AT_ONCE = 16


class _Sealed:
    """A function that is sent whole. Dask would send its arrays apart, and misalign them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self.function)

    def __setstate__(self, state: bytes) -> None:
        self.function = cloudpickle.loads(state)


def as_lazy(value: Any, name: str) -> Any:
    value = unwrapped(value)
    if not is_lazy(value):
        array = value.tocsr() if hasattr(value, "tocsr") else as_real(value, name)
        return da.from_array(array, name=False, asarray=False)
    if not isinstance(value, da.Array):
        raise TypeError(f"{name} must be an array. Pass {name}.to_dask_array(lengths=True).")
    if np.isnan(value.shape).any():
        raise ValueError(f"{name} has blocks of unknown size. Call {name}.compute_chunk_sizes().")
    if value.dtype.kind not in "fiub":
        raise TypeError(f"{name} has dtype {value.dtype}, but real numbers are needed.")
    if isinstance(value._meta, np.ma.MaskedArray):
        raise TypeError(f"{name} is masked. Pass dask.array.ma.filled({name}, ...).")
    # Dask's own reductions and broadcasts fail on empty blocks.
    return value.rechunk(tuple(tuple(filter(None, sizes)) or (0,) for sizes in value.chunks))


def broadcast(**arguments: Any) -> list[Any]:
    """In one shape, and cut into the same blocks."""
    arrays = [as_lazy(value, name) for name, value in arguments.items()]
    np.broadcast_shapes(*[array.shape for array in arrays])
    return list(da.broadcast_arrays(*arrays))


def in_block(start: Sequence[int], function: Callable[..., Any], *arguments: Any) -> Any:
    """Errors give indices into the block, so say where that is."""
    try:
        return function(*arguments)
    except ValueError as error:
        if not any(start):
            raise
        raise ValueError(f"In the block that starts at {list(map(int, start))}: {error}") from None


def each_block(
    function: Callable[..., Any], arrays: Sequence[Any], dtype: Any, **shape: Any
) -> Any:
    """``map_blocks``, which says where an error was met."""
    sealed = _Sealed(function)

    def located(*blocks: Array, block_info: Any) -> Any:
        return in_block([start for start, _ in block_info[0]["array-location"]], sealed, *blocks)

    return da.map_blocks(located, *arrays, dtype=dtype, meta=np.empty(0, dtype), **shape)


def is_whole(array: Any, axes: Axes) -> bool:
    """Whether each slice along these axes lies in one block."""
    return all(array.numblocks[axis] == 1 for axis in axes)


def made_whole(array: Any, axes: Axes) -> Any:
    if is_whole(array, axes):
        return array
    return array.rechunk({axis: -1 if axis in axes else "auto" for axis in range(array.ndim)})


def each_slice(function: Callable[..., Any], arrays: Sequence[Any], axes: Axes, dtype: Any) -> Any:
    """For a function that reduces the axes to length 1."""
    cuts = enumerate(arrays[0].chunks)
    chunks = tuple((1,) * len(sizes) if axis in axes else sizes for axis, sizes in cuts)
    return each_block(function, arrays, dtype, chunks=chunks)


def merged(parts: Any, merge: Callable[..., Array], axes: Axes) -> Any:
    """What `each_slice` gave, reduced across the blocks by ``merge(x, axis, keepdims)``."""
    meta = np.empty(0, parts.dtype)
    return da.reduction(parts, merge, merge, axes, True, parts.dtype, meta=meta)


def in_rows(X: Any, name: str) -> Any:
    """In blocks of whole rows."""
    X = as_lazy(X, name)
    if not X.ndim:
        raise ValueError(f"{name} is one number, but must have a row for each observation.")
    return made_whole(X, tuple(range(1, X.ndim)))


class Blocks:
    """Weighted rows that a cluster holds, or makes again for each pass."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        self.starts = np.cumsum([0, *X.chunks[0][:-1]])
        self.rows = X.to_delayed().ravel()
        self.weights: Any = [None] * len(self.rows)
        if sample_weight is not None:
            self.weights = (
                as_lazy(sample_weight, "sample_weight").rechunk(X.chunks[:1]).to_delayed()
            )

    def gather(
        self, work: Callable[[Any, Array, int], Any], merge: Callable[[list[Any]], Any]
    ) -> Any:
        """Merge what ``work(rows, weights, start)`` makes of each block, in a tree."""
        task, merging = dask.delayed(_Sealed(partial(_weighted, work))), dask.delayed(merge)
        parts = list(map(task, self.starts, self.rows, self.weights, strict=True))
        while len(parts) > 1:
            groups = range(0, len(parts), _MERGED_AT_ONCE)
            parts = [merging(parts[first : first + _MERGED_AT_ONCE]) for first in groups]
        return parts[0].compute()


@np.errstate(all="ignore")
def _weighted(work: Callable[..., Any], start: int, rows: Any, weights: Any) -> Any:
    given = (
        np.broadcast_to(1.0, rows.shape[0])
        if weights is None
        else as_real(weights, "sample_weight")
    )
    return in_block([start], work, rows, np.asarray(given, np.float64), start)
