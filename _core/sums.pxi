# Sums of a formula over axes. A summary is a sum and the rounding error that it has left out.

cdef inline const real* read_normalised(
    const Operand* x, const Operand* totals, Py_ssize_t start, Py_ssize_t n,
    real* buffer, real* spare,
) noexcept nogil:
    cdef const real* values = read(x, start, n, spare)
    cdef const real* divisors = read(totals, start, n, buffer)
    cdef Py_ssize_t i
    for i in range(n):
        spare[i] = values[i] / divisors[i]
    memcpy(buffer, spare, n * sizeof(real))
    return buffer


cdef inline (const real*, const real*) read_pair(
    const Operand* x, bint normalise, Worker* w, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """p and q, from the operands p, q and, to normalise them, their totals."""
    if normalise:
        return (
            read_normalised(&x[0], &x[2], start, n, w.p, w.spare),
            read_normalised(&x[1], &x[3], start, n, w.q, w.spare),
        )
    return read(&x[0], start, n, w.p), read(&x[1], start, n, w.q)


cdef inline void sum_short_rows(
    const real* x, Py_ssize_t count, Py_ssize_t length, double* out
) noexcept nogil:
    cdef Py_ssize_t row, i
    cdef real total
    for row in range(count):
        total = x[row * length]
        for i in range(1, length):
            total += x[row * length + i]
        out[row] = total


@cython.final
cdef class Sum(Reduction):
    cdef Formula formula
    cdef bint normalise

    cdef const real* values(self, Worker* w, Py_ssize_t start, Py_ssize_t n) except NULL nogil:
        p, q = read_pair(self.operands, self.normalise, w, start, n)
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
        if length == 1:  # constant lengths compile to shuffles
            sum_short_rows(x, count, 1, out.first)
        elif length == 2:
            sum_short_rows(x, count, 2, out.first)
        elif length == 3:
            sum_short_rows(x, count, 3, out.first)
        elif length == 4:
            sum_short_rows(x, count, 4, out.first)
        elif length == 8:
            sum_short_rows(x, count, 8, out.first)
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
    """Sum formula(p, q) over axes. `arrays` is (p, q), or (p, q, p_totals, q_totals)."""
    if len(arrays) not in (2, 4):
        raise TypeError("Expected two arrays or four.")
    cdef Sum job = Sum.__new__(Sum)
    job.formula, job.normalise = formula, len(arrays) == 4
    return job.compute(arrays, axis, KEEP_AXES if keepdims else DROP_AXES, single, formula.block, 0)
