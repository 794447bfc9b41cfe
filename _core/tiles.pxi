# Tiles of the pairwise matrix: their factors, finishing one, and its entries that have cancelled.

from libc.math cimport sqrtf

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


cdef class Factoring:
    """Makes weights * slope(rows, centre), with each row's sum of squares and sum of terms.

    The default slope is rows - centre, or without a term sqrt(rows) - centre. `exchange` gives
    formulas the centre first.
    """

    cdef Formula term, slope
    cdef bint exchange, has_term, has_slope
    cdef Py_ssize_t width, step  # short rows are taken `step` at a time, as one long one
    cdef real[:, ::1] centres, weights

    def __init__(
        self, centre, weights, Formula term=None, Formula slope=None, bint exchange=False
    ):
        self.term, self.slope, self.exchange = term, slope, exchange
        self.has_term, self.has_slope = term is not None, slope is not None
        self.width = len(centre)
        self.step = max(BLOCK // max(self.width, 1), 1)
        both = np.empty((2, self.step, self.width), REAL)
        both[0], both[1] = centre, weights
        self.centres, self.weights = both[0], both[1]

    def __call__(self, const real[:, ::1] rows):
        cdef Py_ssize_t first = 0, size = rows.shape[0]
        if not rows.shape[1] == self.width > 0:
            raise ValueError("The centre does not fit the rows.")
        result = np.empty((size, self.width), REAL), np.empty(size), np.zeros(size)
        cdef ndarray memory = np.empty(self.step * self.width + 2 * BLOCK, REAL)
        cdef real* out = <real*>PyArray_DATA(result[0])
        cdef double* squares = <double*>PyArray_DATA(result[1])
        cdef double* terms = <double*>PyArray_DATA(result[2])
        cdef Reading[2] readings = [start_reading(), start_reading()]
        with nogil:
            while first < size:
                self.factor(
                    &rows[first, 0], min(self.step, size - first), readings,
                    <real*>PyArray_DATA(memory), out + first * self.width, squares + first,
                    terms + first,
                )
                first += self.step
        return result

    cdef int factor(
        self, const real* x, Py_ssize_t count, Reading* readings, real* restrict values,
        real* restrict out, double* squares, double* terms,
    ) except -1 nogil:
        cdef Py_ssize_t i, n = count * self.width
        cdef const real* centre = &self.centres[0, 0]
        cdef const real* weights = &self.weights[0, 0]
        cdef const real* p = centre if self.exchange else x
        cdef const real* q = x if self.exchange else centre
        if self.has_term:
            self.term.evaluate(&readings[0], p, q, values, n)
            self.add_up(values, count, terms)
        if self.has_slope:
            self.slope.evaluate(&readings[1], p, q, out, n)
        elif self.has_term:
            for i in range(n):
                out[i] = x[i] - centre[i]
        else:
            for i in range(n):
                out[i] = (sqrtf(x[i]) if sizeof(real) == 4 else <real>sqrt(x[i])) - centre[i]
        for i in range(n):
            out[i] *= weights[i]
            values[i] = out[i] * out[i]
        self.add_up(values, count, squares)
        return 0

    cdef void add_up(self, real* values, Py_ssize_t count, double* out) noexcept nogil:
        cdef real* spare = values + self.step * self.width
        cdef Py_ssize_t row
        if self.width < 2 * LANES:
            sum_short_rows(values, count, self.width, out, spare, spare + BLOCK)
        else:
            for row in range(count):
                out[row] = row_sum(values + row * self.width, self.width)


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
