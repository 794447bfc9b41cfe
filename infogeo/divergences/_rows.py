"""An argument of `pairwise` or `nearest`: checked once, then handed out block by block."""

from typing import Any

import numpy as np

from infogeo._checks import Array, invalid_entry
from infogeo.divergences._totals import check_divisors, check_probabilities, totals


def read_sparse(matrix: Any, name: str) -> Any:
    """A float64 CSR copy, with sorted columns and no duplicates."""
    if matrix.dtype.kind not in "fiub":
        raise TypeError(f"{name} has dtype {matrix.dtype}, but real numbers are needed.")
    rows = as_sparse(matrix.astype(np.float64, copy=True))
    rows.check_format()
    rows.sum_duplicates()
    return rows


def _canonical(matrix: Any, name: str) -> Any:
    """Likewise, with its entries checked and no stored zeros."""
    rows = read_sparse(matrix, name)
    rows.eliminate_zeros()
    for place in np.flatnonzero(~((rows.data > 0) & (rows.data < np.inf)))[:1]:
        row = int(np.searchsorted(rows.indptr, place, side="right")) - 1
        raise invalid_entry(name, (row, rows.indices[place]), rows.data[place])
    return rows


def check_matrix(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} has shape {shape}, but must be a matrix with one array in each "
            f"row. For a single row, pass {name}.reshape(1, -1)."
        )


class Rows:
    def __init__(self, matrix: Any, name: str, normalize: bool, needs_probabilities: bool) -> None:
        stored_sparse = not isinstance(matrix, np.ndarray)
        check_matrix(matrix.shape, name)
        self.count, self.width = matrix.shape
        self.single = matrix.dtype.char in "fe"
        if stored_sparse:
            self.matrix = _canonical(matrix, name)
            with np.errstate(over="ignore"):
                is_needed = normalize or needs_probabilities
                sums = self.matrix.sum(axis=1)[:, None] if is_needed else None
        else:
            self.matrix = matrix
            axis = 1 if normalize or needs_probabilities else None  # or else it is only a check
            sums = totals(matrix, name, axis, single=self.single and not normalize)
        self.divisors = sums if normalize else None
        if normalize:
            check_divisors(sums, name, 1)
        elif needs_probabilities:
            check_probabilities(sums, name, 1, matrix.dtype)
        # Entries in a row, on average. Rows that are well filled go faster as dense blocks.
        self.entries = self.matrix.size / max(self.count, 1)
        self.sparse = stored_sparse and self.entries < 0.1 * self.width
        if not self.sparse:
            self.entries = self.width

    def block(self, part: slice, dtype: type[np.floating[Any]]) -> Any:
        """Some rows, normalised if that was asked for: CSR if `sparse`, or else contiguous."""
        rows = some_rows(self.matrix, part)
        if self.sparse:
            rows = rows.astype(dtype, copy=self.divisors is not None)
            if self.divisors is not None:
                rows.data /= np.repeat(self.divisors[part, 0], np.diff(rows.indptr))
                rows.eliminate_zeros()
            return rows
        rows = as_dense(rows)
        if self.divisors is not None:
            rows = rows / self.divisors[part]
        return np.ascontiguousarray(rows, dtype)

    def mean(self) -> Array:
        """The mean of a few rows from all over."""
        most = 1024 if self.sparse else min(max(self.count // 8, 16), 64)
        few = min(max(int(2**20 / (self.entries + 1)), 1), most)
        sample = self.block(slice(None, None, self.count // few + 1), np.float64)
        shares = np.full(sample.shape[0], 1 / sample.shape[0])  # a plain sum could overflow
        return np.asarray(shares @ sample if self.sparse else np.einsum("i,ij", shares, sample))


def typical_row(x: Rows, y: Rows) -> Array:
    """A positive row amid both sets."""
    row = x.mean() / 2 + y.mean() / 2
    return row if row.all() else np.where(row > 0, row, row[row > 0].min(initial=1))


def some_rows(rows: Any, index: Any) -> Any:
    """rows[index], but a slice of them all makes no copy, even of a sparse matrix."""
    is_all = isinstance(index, slice) and index.indices(n := rows.shape[0]) == (0, n, 1)
    return rows if is_all else rows[index]


def as_dense(rows: Any) -> Array:
    return rows if isinstance(rows, np.ndarray) else np.asarray(rows.toarray())


def as_sparse(rows: Any) -> Any:
    from scipy.sparse import csr_array

    return rows if isinstance(rows, csr_array) else csr_array(rows)
