# Tiles of the pairwise matrix: finishing one, and finding its entries that have cancelled.

cdef struct Matrix:
    char* data
    Py_ssize_t rows, columns, stride


cdef Matrix as_matrix(ndarray array, dtype) except *:
    """A writeable matrix with contiguous rows."""
    if not (
        PyArray_NDIM(array) == 2
        and array.dtype == dtype
        and PyArray_ISWRITEABLE(array)
        and (PyArray_IS_C_CONTIGUOUS(array) or PyArray_STRIDE(array, 1) == PyArray_ITEMSIZE(array))
    ):
        raise TypeError(f"Expected a writeable {np.dtype(dtype)} matrix with contiguous rows.")
    return Matrix(
        <char*>PyArray_DATA(array), PyArray_DIM(array, 0), PyArray_DIM(array, 1),
        PyArray_STRIDE(array, 0),
    )


cdef inline void* matrix_row(Matrix matrix, Py_ssize_t i) noexcept nogil:
    return matrix.data + i * matrix.stride


def complete_tile(ndarray cross not None, ndarray first not None, ndarray second not None):
    """Turn cross[i, j] into first.offset[i] + second.offset[j] - cross[i, j].

    `first` and `second` have the rows offset, floor and norm. A result that is not finite
    and above floor[i] + floor[j] + norm[i] * norm[j] becomes NaN. Returns how many did.
    """
    cdef Matrix tile = as_matrix(cross, REAL)
    cdef Matrix x = as_matrix(first, REAL), y = as_matrix(second, REAL)
    if (x.rows, x.columns, y.rows, y.columns) != (3, tile.rows, 3, tile.columns):
        raise ValueError("The margins do not fit the tile.")
    cdef const real* offsets = <real*>matrix_row(y, 0)
    cdef const real* floors = <real*>matrix_row(y, 1)
    cdef const real* norms = <real*>matrix_row(y, 2)
    cdef real* row
    cdef real offset, floor, norm, value
    cdef bint trusted
    cdef word doubts = 0
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(tile.rows):
            row = <real*>matrix_row(tile, i)
            offset = (<real*>matrix_row(x, 0))[i]
            floor, norm = (<real*>matrix_row(x, 1))[i], (<real*>matrix_row(x, 2))[i]
            for j in range(tile.columns):
                value = offset + offsets[j] - row[j]
                trusted = (value >= floor + floors[j] + norm * norms[j]) & (value < <real>INFINITY)
                row[j] = value if trusted else <real>NAN
                doubts += not trusted
    return doubts
