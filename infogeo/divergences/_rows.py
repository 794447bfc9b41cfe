"""An argument of `pairwise` or `nearest`: checked once, then handed out block by block."""

from typing import Any

import numpy as np

from infogeo._checks import Array, as_real, invalid_entry
from infogeo.divergences._totals import check_divisors, check_probabilities, totals


def _canonical(matrix: Any, name: str) -> Any:
    """A checked CSR copy, with sorted columns and with no duplicates or stored zeros."""
    from scipy.sparse import csr_array

    if matrix.dtype.kind not in "fiub":
        raise TypeError(f"{name} has dtype {matrix.dtype}, but real numbers are needed.")
    rows = csr_array(matrix.astype(np.float64, copy=True))
    rows.check_format()
    rows.sum_duplicates()
    rows.eliminate_zeros()
    for place in np.flatnonzero(~((rows.data > 0) & (rows.data < np.inf)))[:1]:
        row = int(np.searchsorted(rows.indptr, place, side="right")) - 1
        raise invalid_entry(name, (row, rows.indices[place]), rows.data[place])
    return rows


class Rows:
    def __init__(self, given: Any, name: str, normalize: bool, needs_probabilities: bool) -> None:
        self.sparse = hasattr(given, "tocsr")
        matrix = given if self.sparse else as_real(given, name)
        if matrix.ndim != 2:
            raise ValueError(
                f"{name} has shape {matrix.shape}, but must be a matrix with one array in each "
                f"row. For a single row, pass {name}.reshape(1, -1)."
            )
        self.count, self.width = matrix.shape
        self.single = matrix.dtype.char in "fe"
        if self.sparse:
            self.matrix = _canonical(matrix, name)
            with np.errstate(over="ignore"):
                sums = self.matrix.sum(axis=1)[:, None]
        else:
            self.matrix = matrix
            sums = totals(matrix, name, 1, single=self.single and not normalize)
        self.divisors = sums if normalize else None
        if normalize:
            check_divisors(sums, name, 1)
        elif needs_probabilities:
            check_probabilities(sums, name, 1, matrix.dtype)

    def block(self, part: slice, dtype: type[np.floating[Any]], sparse: bool) -> Any:
        """Some rows, normalised if that was asked for: contiguous in `dtype`, or as CSR."""
        rows = self.matrix[part]
        if not self.sparse:
            if self.divisors is not None:
                rows = rows / self.divisors[part]
            rows = np.ascontiguousarray(rows, dtype)
            return _as_sparse(rows) if sparse else rows
        if self.divisors is not None:
            rows = rows.copy()
            rows.data /= np.repeat(self.divisors[part, 0], np.diff(rows.indptr))
            rows.eliminate_zeros()
        return rows if sparse else rows.toarray().astype(dtype, copy=False)

    def density(self) -> float:
        return float(self.matrix.nnz / max(self.count * self.width, 1)) if self.sparse else 1.0

    def typical(self) -> Array:
        """The mean of a few rows from all over."""
        sample = self.block(slice(None, None, self.count // 64 + 1), np.float64, self.sparse)
        return np.asarray((sample / sample.shape[0]).sum(axis=0))


def _as_sparse(rows: Array) -> Any:
    from scipy.sparse import csr_array

    return csr_array(rows)
