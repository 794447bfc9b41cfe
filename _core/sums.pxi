# Sums of a formula over axes. A summary is a sum and the rounding error that it has left out.

cdef inline const real* read_normalised(
    const Operand* x, const Operand* totals, Py_ssize_t start, Py_ssize_t n,
    real* buffer, real* spare,
) noexcept nogil:
    cdef const real* values = read(x, start, n, buffer)
    cdef const real* divisors = read(totals, start, n, spare)
    cdef Py_ssize_t i
    for i in range(n):
        buffer[i] = values[i] / divisors[i]
    return buffer


cdef inline const real* read_added(
    const Operand* x, const Operand* y, Py_ssize_t start, Py_ssize_t n, real* buffer, real* spare
) noexcept nogil:
    cdef const real* first = read(x, start, n, buffer)
    cdef const real* second = read(y, start, n, spare)
    cdef Py_ssize_t i
    for i in range(n):
        buffer[i] = first[i] + second[i]
    return buffer


cdef inline (const real*, const real*) read_pair(
    const Operand* x, int count, Worker* w, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """Two operands are (p, q). Three give (p + third, q), and four (p/third, q/fourth)."""
    if count == 4:
        return (
            read_normalised(&x[0], &x[2], start, n, w.p, w.spare),
            read_normalised(&x[1], &x[3], start, n, w.q, w.spare),
        )
    if count == 3:
        return read_added(&x[0], &x[2], start, n, w.p, w.spare), read(&x[1], start, n, w.q)
    return read(&x[0], start, n, w.p), read(&x[1], start, n, w.q)


@cython.final
cdef class Sum(Reduction):
    cdef Formula formula

    cdef const real* values(self, Worker* w, Py_ssize_t start, Py_ssize_t n) except NULL nogil:
        p, q = read_pair(self.operands, self.operand_count, w, start, n)
        self.formula.evaluate(&w.reading, p, q, w.values, n)
        return w.values

    cdef int do_small_slices(self, Worker* w, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
        if self.layout.reduced > 1 or self.single != (sizeof(real) == 4):
            return Reduction.do_small_slices(self, w, first, last)
        while first < last:  # nothing to add or convert: terms go straight into the result
            w.values = <real*>self.out + first
            self.fetch(w, first, min(self.block, last - first))
            first += self.block
        return 0

    cdef void summarise_block(
        self, Worker* w, const real* x, Py_ssize_t count, Py_ssize_t length, Py_ssize_t width
    ) noexcept nogil:
        if width == 1:  # even short rows are quicker to add than to transpose
            self.summarise_rows(w, x, count, length, w.summaries)
        else:
            Reduction.summarise_block(self, w, x, count, length, width)

    cdef void summarise_rows(
        self, Worker* w, const real* x, Py_ssize_t count, Py_ssize_t length, Summaries out
    ) noexcept nogil:
        cdef Py_ssize_t row
        if length < 2 * LANES and count > 1:
            sum_short_rows(x, count, length, out.first, w.p, w.q)
        else:
            for row in range(count):
                out.first[row] = row_sum(x + row * length, length)
        memset(out.second, 0, count * sizeof(double))

    cdef void absorb(self, Lanes lanes, const real* x, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            lanes.first[i] += x[i]

    cdef void merge(self, Summaries s, Summaries others, Py_ssize_t n) noexcept nogil:
        cdef double a, b, total, taken
        cdef Py_ssize_t i
        for i in range(n):
            a, b = s.first[i], others.first[i]
            total = a + b
            taken = total - a
            s.first[i] = total
            s.second[i] += others.second[i] + ((a - (total - taken)) + (b - taken))

    cdef int finish(self, Summaries s, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(n):  # an infinite sum leaves NaN as its error
            s.first[i] += s.second[i] if s.second[i] == s.second[i] else 0
        return 0


def sum_terms(Formula formula not None, tuple arrays not None, axis, bint keepdims, bint single):
    """Sum formula(p, q) over axes. `read_pair` says how `arrays` make up p and q."""
    cdef Sum job = Sum.__new__(Sum)
    job.formula = formula
    return job.compute(arrays, axis, KEEP_AXES if keepdims else DROP_AXES, single, formula.block, 0)


def sum_with_totals(Formula formula not None, p, q):
    """sum(formula(p, q)), sum(p) and sum(q) of two short plain vectors, or else None.

    It spares the divergences that check for probabilities two calls of three.
    """
    cdef real[STRIP] terms
    cdef Reading reading = start_reading()
    if not (is_short_vector(p) and is_short_vector(q) and len(p) == len(q)):
        return None
    cdef const real* first = <const real*>PyArray_DATA(p)
    cdef const real* second = <const real*>PyArray_DATA(q)
    cdef Py_ssize_t n = len(p)
    formula.evaluate(&reading, first, second, terms, n)
    return row_sum(terms, n), row_sum(first, n), row_sum(second, n)


cdef inline bint is_short_vector(x) except -1:
    return (
        type(x) is ndarray
        and (<ndarray>x).descr is REAL
        and PyArray_NDIM(x) == 1
        and PyArray_DIM(x, 0) <= STRIP
        and PyArray_ISCARRAY_RO(x)
    )
