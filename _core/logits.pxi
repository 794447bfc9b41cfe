# log(eta/(1 - sum(eta))). The difference cancels, so each entry is cut in two: a multiple of
# epsilon, whose sums are exact, and a crumb. A summary is the two sums.

cdef inline real coarse(real x) noexcept nogil:
    return (x + <real>1) - <real>1


@cython.final
cdef class Logit(Reduction):
    cdef void summarise_rows(
        self, Worker* w, const real* x, Py_ssize_t count, Py_ssize_t length, Summaries out
    ) noexcept nogil:
        cdef Py_ssize_t row
        self.begin(w.lanes, x, count * length)
        for row in range(count):
            out.first[row] = row_sum(w.lanes.first + row * length, length)
            out.second[row] = row_sum(w.lanes.second + row * length, length)

    cdef void begin(self, Lanes lanes, const real* x, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            lanes.first[i], lanes.second[i] = coarse(x[i]), x[i] - coarse(x[i])

    cdef void absorb(self, Lanes lanes, const real* x, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        cdef real value
        for i in range(n):
            value = x[i]
            lanes.first[i] += coarse(value)
            lanes.second[i] += value - coarse(value)

    cdef void merge(self, Summaries s, Summaries others, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            s.first[i] += others.first[i]
            s.second[i] += others.second[i]

    cdef int finish(self, Summaries s, Py_ssize_t n) except -1 nogil:
        """Leave 1 - sum(eta), rounded, and the relative error of that rounding."""
        # Probabilities that sum to 1 do so only up to rounding.
        cdef double slack = (4 + sqrt(self.layout.reduced)) / bit(FRACTION_BITS)
        if self.operands[0].itemsize == 2:
            slack = 1e-3  # float16
        cdef double left, rounded
        cdef uint64_t excess = 0
        cdef Py_ssize_t i
        for i in range(n):
            left = 1 - s.first[i]
            rounded = <real>(left - s.second[i])
            excess |= not rounded >= -slack
            s.second[i] = ((left - rounded) - s.second[i]) / rounded if rounded > 0 else 0
            s.first[i] = rounded if rounded > 0 else 0
        return refuse() if excess else 0

    cdef int emit(
        self, Worker* w, const real* x, Lanes finished, real* out, Py_ssize_t n
    ) except -1 nogil:
        cdef real* logs = w.spare
        cdef Py_ssize_t i
        LOG_QUOTIENT.evaluate(&w.reading, x, finished.first, logs, n)
        for i in range(n):
            out[i] = <real>-INFINITY if x[i] == <real>0 else logs[i] - finished.second[i]
        return 0


def logit_plus(ndarray eta not None):
    """log(eta/(1 - sum(eta))) along the last axis."""
    cdef Logit job = Logit()
    return job.compute((eta,), -1, FULL, sizeof(real) == 4, BLOCK, 0)
