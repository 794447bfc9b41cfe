"""The arrays of other libraries, as NumPy's: or refused, where converting would lose something."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from infogeo._labels import PLAIN, match_labels

_IN_MAIN_MEMORY = 1, 3, 11  # DLPack's CPU, and memory that CUDA or ROCm has pinned


def unwrapped(value: Any) -> Any:
    """The array inside one of xarray's."""
    return value.data if hasattr(value, "dims") and hasattr(value, "coords") else value


def is_lazy(value: Any) -> bool:
    """Whether it is one of Dask's collections."""
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


def _is_in_main_memory(tensor: Any) -> bool:
    try:
        return tensor.__dlpack_device__()[0] in _IN_MAIN_MEMORY
    except ValueError, BufferError:  # a device that DLPack does not know, or several
        return False


def refuse_lossy(value: Any, name: str) -> None:
    """Where ``np.asarray`` would drop a mask or a gradient, or make a costly copy unasked."""
    value = unwrapped(value)
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise TypeError(f"{name} has masked entries. Drop them, or pass {name}.filled(...).")
    if is_lazy(value):
        raise TypeError(f"{name} is lazy, but must be in memory here. Pass {name}.compute().")
    if getattr(value, "requires_grad", None) is True:
        raise TypeError(f"{name} requires a gradient, which would be lost. Pass {name}.detach().")
    if hasattr(value, "__dlpack_device__") and not _is_in_main_memory(value):
        raise TypeError(
            f"{name} is on a GPU or another device, but infogeo runs on the CPU. "
            f"Copy it there first, as with {name}.cpu()."
        )


def as_numpy(value: Any, name: str) -> NDArray[Any]:
    if type(value) in (list, tuple):
        kinds = set(map(type, value)) - PLAIN
        if any(hasattr(kind, "__array__") and not issubclass(kind, np.generic) for kind in kinds):
            items = {f"{name}[{i}]": item for i, item in enumerate(value)}
            match_labels(",".join(["..."] * len(items)), **items)
            value = [as_numpy(item, own) for own, item in items.items()]
    elif hasattr(value, "iloc") and hasattr(value, "to_numpy"):
        dtypes = list(value.dtypes) if value.ndim == 2 else [value.dtype]
        # NumPy would make objects of mixed and of nullable columns.
        is_mixed = len(set(dtypes)) > 1 or not all(isinstance(d, np.dtype) for d in dtypes)
        if is_mixed and all(dtype.kind in "fiub" for dtype in dtypes):
            return value.to_numpy(np.float64, na_value=np.nan)
    elif hasattr(value, "tocsr"):
        raise TypeError(f"{name} is sparse, but must be dense here. Pass {name}.toarray().")
    elif type(value) not in PLAIN:
        refuse_lossy(value, name)
    try:
        return np.asarray(value)
    except (ValueError, RuntimeError) as error:  # the latter from a tensor deep in a list
        raise ValueError(f"{name} is not an array: {error}") from None
