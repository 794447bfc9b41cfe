# The factors whose product is a tile of the pairwise matrix, in one pass over some rows.

from libc.math cimport sqrtf


cdef class Factoring:
    """Makes weights * slope(rows, centre), with each row's sum of squares and sum of terms.

    The default slope is rows - centre + tilt * term, or without a term sqrt(rows) - centre.
    `exchange` gives formulas the centre first.
    """

    cdef Formula term, slope
    cdef real tilt
    cdef bint exchange, has_term, has_slope
    cdef Py_ssize_t width, step  # short rows are taken `step` at a time, as one long one
    cdef real[:, ::1] centres, weights

    def __init__(
        self, centre, weights, Formula term=None, bint exchange=False, Formula slope=None,
        real tilt=0,
    ):
        self.term, self.exchange, self.slope, self.tilt = term, exchange, slope, tilt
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
        cdef real tilt = self.tilt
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
                out[i] = x[i] - centre[i] + tilt * values[i]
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
