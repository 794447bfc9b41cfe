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
    cdef Py_ssize_t count, room

    def __cinit__(self):
        self.memory = np.empty((0, 2), np.int32)

    cdef int make_room(self, Py_ssize_t room) except -1 with gil:
        """Only on need: freeing room for a whole tile would hand both back to the system."""
        memory = np.empty((room, 2), np.int32)
        memory[:self.count] = self.found()
        self.memory, self.room, self.places = memory, room, <int32_t*>PyArray_DATA(memory)
        return 0

    cdef int note(self, const real* row, Py_ssize_t i, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t start = 0
        cdef word j, flags
        if self.count + n > self.room:
            self.make_room(4 * (self.count + n))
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


cdef enum Pairing:
    # What two entries of the factors add to the sum of a row and a column
    PRODUCT
    ABSOLUTE_GAP
    SQUARED_GAP


cdef struct Margins:
    # Those of one row, and of all the columns
    real offset, floor, norm
    const real* offsets
    const real* floors
    const real* norms


cdef inline word settle(
    const real* sums, Pairing pairing, Margins m, Py_ssize_t start, Py_ssize_t n, real* out
) noexcept nogil:
    """Write n results from column `start` on. Returns whether any is in doubt."""
    cdef real value, least
    cdef bint trusted
    cdef word lost = 0
    cdef Py_ssize_t j
    for j in range(n):
        value, least = sums[j], m.floor + m.floors[start + j]
        if pairing == PRODUCT:
            value = m.offset + m.offsets[start + j] - value
            least += m.norm * m.norms[start + j]
        else:
            value *= m.norm
        trusted = (value >= least) & (value < <real>INFINITY)
        out[start + j] = value if trusted else <real>NAN
        lost |= not trusted
    return lost


cdef inline word cross_lanes(
    const real* x, Matrix columns, Pairing pairing, Margins m, Py_ssize_t start, Py_ssize_t n,
    real* out,
) noexcept nogil:
    cdef real[4 * VECTOR] sums
    cdef const real* y
    cdef Py_ssize_t j, k
    fill(sums, 4 * VECTOR, 0)
    for k in range(columns.rows):
        y = <real*>matrix_row(columns, k) + start
        stay_in_registers(x + k)
        for j in range(n):
            if pairing == PRODUCT:
                sums[j] += x[k] * y[j]
            elif pairing == SQUARED_GAP:
                sums[j] += (x[k] - y[j]) * (x[k] - y[j])
            else:
                sums[j] += magnitude(x[k] - y[j])
    return settle(sums, pairing, m, start, n, out)


cdef inline word cross_row(
    const real* x, Matrix columns, Pairing pairing, Margins m, real* restrict out
) noexcept nogil:
    cdef Py_ssize_t start = 0, step = 4 * VECTOR
    cdef word lost = 0
    if columns.columns < step:
        return cross_lanes(x, columns, pairing, m, 0, columns.columns, out)
    while start < columns.columns:  # the last stretch overlaps, so that all stay in registers
        lost |= cross_lanes(x, columns, pairing, m, min(start, columns.columns - step), step, out)
        start += step
    return lost


def complete_tile(
    ndarray cross not None, ndarray first not None, ndarray second not None, tuple factors=None,
    int power=0,
):
    """Turn cross[i, j] into first.offset[i] + second.offset[j] - cross[i, j].

    `first` and `second` have the rows offset, floor and norm. A result that is not finite
    and above floor[i] + floor[j] + norm[i] * norm[j] becomes NaN, and its place is returned.
    If there are `factors`, their product is taken in place of `cross`, a row at a time.

    With a `power` of 1 or 2 the result is instead norm[i] times the sum of those powers of the
    gaps between the factors' row and column, and only the floors bound it.
    """
    cdef Matrix tile = as_matrix(cross, REAL)
    cdef Matrix x = as_matrix(first, REAL), y = as_matrix(second, REAL), left = x, right = y
    if (x.rows, x.columns, y.rows, y.columns) != (3, tile.rows, 3, tile.columns):
        raise ValueError("The margins do not fit the tile.")
    cdef bint multiplies = factors is not None
    if multiplies:
        left, right = as_matrix(factors[0], REAL), as_matrix(factors[1], REAL)
        if (left.rows, left.columns, right.columns) != (tile.rows, right.rows, tile.columns):
            raise ValueError("The factors do not fit the tile.")
    cdef Margins m = Margins(
        0, 0, 0, <real*>matrix_row(y, 0), <real*>matrix_row(y, 1), <real*>matrix_row(y, 2)
    )
    cdef real* row
    cdef word lost
    cdef Doubts doubts = Doubts()
    cdef Py_ssize_t i
    with nogil:
        for i in range(tile.rows):
            row, m.offset = <real*>matrix_row(tile, i), (<real*>matrix_row(x, 0))[i]
            m.floor, m.norm = (<real*>matrix_row(x, 1))[i], (<real*>matrix_row(x, 2))[i]
            if not multiplies:
                lost = settle(row, PRODUCT, m, 0, tile.columns, row)
            elif power == 0:
                lost = cross_row(<real*>matrix_row(left, i), right, PRODUCT, m, row)
            elif power == 1:
                lost = cross_row(<real*>matrix_row(left, i), right, ABSOLUTE_GAP, m, row)
            else:
                lost = cross_row(<real*>matrix_row(left, i), right, SQUARED_GAP, m, row)
            if lost:
                doubts.note(row, i, tile.columns)
    return doubts.found()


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
    cdef Doubts doubts = Doubts()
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
