# Tiles of the pairwise matrix: finishing one, and finding its entries that have cancelled.

from floats cimport magnitude
from vectors cimport stay_in_registers

cdef extern from * nogil:
    int __builtin_ctzll(unsigned long long)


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


cdef class Doubts:
    """The places in a tile that are left as NaN, to be computed directly."""

    cdef ndarray memory
    cdef int32_t* places
    cdef Py_ssize_t count, size

    def __cinit__(self, Py_ssize_t rows, Py_ssize_t columns):
        self.size, self.memory = rows * columns, np.empty((0, 2), np.int32)

    cdef int make_room(self) except -1 with gil:
        """Only on need: freeing it with each tile would hand both back to the system."""
        self.memory = np.empty((self.size, 2), np.int32)  # of which little is ever touched
        self.places = <int32_t*>PyArray_DATA(self.memory)
        return 0

    cdef int note(self, const real* row, Py_ssize_t i, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t start = 0
        cdef word j, flags
        if self.places == NULL:
            self.make_room()
        while start < n:
            flags = 0
            for j in range(<word>min(n - start, SIGN_SHIFT + 1)):
                flags |= <word>(row[start + j] != row[start + j]) << j
            while flags:
                self.places[2 * self.count] = <int32_t>i
                self.places[2 * self.count + 1] = <int32_t>(start + __builtin_ctzll(flags))
                self.count, flags = self.count + 1, flags & (flags - 1)
            start += SIGN_SHIFT + 1
        return 0

    cdef ndarray found(self):
        return self.memory[:self.count]


cdef inline void cross_lanes(
    const real* x, Matrix columns, Py_ssize_t start, Py_ssize_t n, bint gaps, real* out
) noexcept nogil:
    cdef real[4 * VECTOR] sums
    cdef const real* y
    cdef Py_ssize_t j, k
    fill(sums, 4 * VECTOR, 0)
    for k in range(columns.rows):
        y = <real*>matrix_row(columns, k) + start
        stay_in_registers(x + k)
        for j in range(n):
            sums[j] += magnitude(x[k] - y[j]) if gaps else x[k] * y[j]
    for j in range(n):
        out[start + j] = <real>0.5 * sums[j] if gaps else sums[j]


cdef inline void cross_row(const real* x, Matrix columns, bint gaps, real* out) noexcept nogil:
    """x @ columns; or half the sum of the absolute gaps between x and each column."""
    cdef Py_ssize_t start = 0, step = 4 * VECTOR
    if columns.columns < step:
        cross_lanes(x, columns, 0, columns.columns, gaps, out)
        return
    while start < columns.columns:  # the last stretch overlaps, so that all stay in registers
        cross_lanes(x, columns, min(start, columns.columns - step), step, gaps, out)
        start += step


cdef (Matrix, Matrix) as_factors(ndarray rows, ndarray columns, Matrix tile) except *:
    cdef Matrix x = as_matrix(rows, REAL), y = as_matrix(columns, REAL)
    if (x.rows, x.columns, y.columns) != (tile.rows, y.rows, tile.columns):
        raise ValueError("The factors do not fit the tile.")
    return x, y


def complete_tile(
    ndarray cross not None, ndarray first not None, ndarray second not None, tuple factors=None
):
    """Turn cross[i, j] into first.offset[i] + second.offset[j] - cross[i, j].

    `first` and `second` have the rows offset, floor and norm. A result that is not finite
    and above floor[i] + floor[j] + norm[i] * norm[j] becomes NaN, and its place is returned.
    If there are `factors`, their product is taken in place of `cross`, a row at a time.
    """
    cdef Matrix tile = as_matrix(cross, REAL)
    cdef Matrix x = as_matrix(first, REAL), y = as_matrix(second, REAL), left, right
    if (x.rows, x.columns, y.rows, y.columns) != (3, tile.rows, 3, tile.columns):
        raise ValueError("The margins do not fit the tile.")
    cdef bint multiplies = factors is not None
    left, right = as_factors(factors[0], factors[1], tile) if multiplies else (x, y)
    cdef const real* offsets = <real*>matrix_row(y, 0)
    cdef const real* floors = <real*>matrix_row(y, 1)
    cdef const real* norms = <real*>matrix_row(y, 2)
    cdef real* row
    cdef real offset, floor, norm, value
    cdef bint trusted
    cdef word lost
    cdef Doubts doubts = Doubts(tile.rows, tile.columns)
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(tile.rows):
            row, lost = <real*>matrix_row(tile, i), 0
            if multiplies:
                cross_row(<real*>matrix_row(left, i), right, False, row)
            offset = (<real*>matrix_row(x, 0))[i]
            floor, norm = (<real*>matrix_row(x, 1))[i], (<real*>matrix_row(x, 2))[i]
            for j in range(tile.columns):
                value = offset + offsets[j] - row[j]
                trusted = (value >= floor + floors[j] + norm * norms[j]) & (value < <real>INFINITY)
                row[j] = value if trusted else <real>NAN
                lost += not trusted
            if lost:
                doubts.note(row, i, tile.columns)
    return doubts.found()


def variation_tile(ndarray rows not None, ndarray columns not None, ndarray out not None):
    """The total variation between each row and each column, whose sums must not overflow."""
    cdef Matrix left, right, tile = as_matrix(out, REAL)
    cdef Py_ssize_t i
    left, right = as_factors(rows, columns, tile)
    with nogil:
        for i in range(tile.rows):
            cross_row(<real*>matrix_row(left, i), right, True, <real*>matrix_row(tile, i))


def log_tile(
    ndarray values not None, const real[::1] first, const real[::1] second, real scale, real factor,
    real small, real least,
):
    """Turn each value into factor * log(S), where S = 1 + scale * value.

    An S below `small` also gets first[i] + second[j]. One that is below `least`, or huge,
    becomes NaN, and its place is returned.
    """
    cdef Matrix tile = as_matrix(values, REAL)
    if (first.shape[0], second.shape[0]) != (tile.rows, tile.columns):
        raise ValueError("The margins do not fit the tile.")
    cdef real* row
    cdef real excess, own, huge = <real>exp2(EXPONENT_BIAS - 4)
    cdef bint trusted
    cdef word lost
    cdef Doubts doubts = Doubts(tile.rows, tile.columns)
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(tile.rows):
            row, own, lost = <real*>matrix_row(tile, i), first[i], 0
            for j in range(tile.columns):
                excess = scale * row[j]
                excess += (own + second[j]) * <real>(excess < small - <real>1)
                trusted = (excess >= least - <real>1) & (excess < huge)
                row[j] = excess if trusted else <real>NAN
                lost += not trusted
            for j in range(tile.columns):
                row[j] = factor * log_one_plus(row[j]) + <real>0  # not -0
            if lost:
                doubts.note(row, i, tile.columns)
    return doubts.found()
