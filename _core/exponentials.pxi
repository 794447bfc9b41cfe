# Log-sum-exp and softmax. A summary is the peak of a slice and the sum of exp(x - peak) over
# the rest of it. Leaving out the peak's own 1 keeps the digits of log(1 + tiny).

cdef inline real difference(real x, real y) noexcept nogil:
    """x - y, taking equal infinities as a tie."""
    return <real>0 if x == y else x - y


cdef inline real shortfall(real x, real y) noexcept nogil:
    """The lesser minus the greater."""
    return from_bits(to_bits(difference(x, y)) | bit(SIGN_SHIFT))


cdef inline (double, double) combine(
    double peak, double rest, double other_peak, double other_rest
) noexcept nogil:
    cdef double ratio = decay(shortfall(<real>peak, <real>other_peak))
    cdef bint higher = other_peak > peak
    cdef double major = other_rest if higher else rest, minor = rest if higher else other_rest
    return other_peak if higher else peak, major + (1 + minor) * ratio


cdef inline void exponentiate(
    const real* x, Py_ssize_t n, real peak, real* restrict out, Stream* stream
) noexcept nogil:
    cdef Py_ssize_t i, start, done = 0
    while done + STRIP <= n:
        prefetch(stream, STRIP)
        for i in range(done, done + STRIP):
            out[i] = decay(x[i] - peak)
        done += STRIP
    prefetch(stream, n - done)
    while done < n and n >= VECTOR:  # the last vector overlaps the one before
        start = min(done, n - VECTOR)
        for i in range(VECTOR):
            out[start + i] = decay(x[start + i] - peak)
        done += VECTOR
    for i in range(done, n):
        out[i] = decay(x[i] - peak)


cdef class LogSumExp(Reduction):
    cdef bint plus  # whether each slice has one more entry, a zero

    cdef void summarise_rows(
        self, Worker* w, const real* x, Py_ssize_t count, Py_ssize_t length, Summaries out
    ) noexcept nogil:
        cdef real* terms = w.spare
        cdef Py_ssize_t row, i
        cdef real peak
        cdef double rest
        cdef Py_ssize_t padded = ceiling(length, LANES) * LANES
        fill(terms + length, padded - length, 0)
        for row in range(count):
            peak = row_max(x, length)
            if isfinite(peak):
                exponentiate(x, length, peak, terms, &w.reading.p)
            else:
                for i in range(length):
                    terms[i] = decay(difference(x[i], peak))
            rest = row_sum(terms, padded) - 1
            if rest < 0.5:  # the peak stands alone, and its 1 has swamped the rest
                for i in range(length):
                    terms[i] = <real>0 if terms[i] == <real>1 else terms[i]
                rest = row_sum(terms, padded)
            out.first[row], out.second[row] = peak, rest
            x += length

    cdef void absorb(self, Lanes lanes, const real* x, Py_ssize_t n) noexcept nogil:
        cdef real peak, rest, ratio
        cdef Py_ssize_t i
        for i in range(n):
            peak, rest = lanes.first[i], lanes.second[i]
            ratio = decay(shortfall(x[i], peak))
            lanes.second[i] = (rest * ratio if x[i] > peak else rest) + ratio
            lanes.first[i] = larger(x[i], peak)

    cdef void merge(self, Summaries s, Summaries others, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            s.first[i], s.second[i] = combine(
                s.first[i], s.second[i], others.first[i], others.second[i]
            )

    cdef void include_zero(self, Summaries s, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        if self.plus:
            for i in range(n):
                s.first[i], s.second[i] = combine(s.first[i], s.second[i], 0, 0)

    cdef int finish(self, Summaries s, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t i
        self.include_zero(s, n)
        for i in range(n):
            s.first[i] = <real>s.first[i] + log_one_plus(<real>s.second[i])
        return 0


cdef int add_log_weights(
    Worker* w, const real* x, const real* weights, Py_ssize_t n
) except -1 nogil:
    """Write x + log(weights) to w.values. A weight of zero hides any x."""
    cdef real* out = w.values
    cdef Py_ssize_t i
    fill(w.spare, n, 1)
    LOG_QUOTIENT.evaluate(&w.reading, weights, w.spare, out, n)
    for i in range(n):
        out[i] += <real>0 if weights[i] == <real>0 else x[i]
    return 0


@cython.final
cdef class WeightedLogSumExp(LogSumExp):
    cdef const real* values(self, Worker* w, Py_ssize_t start, Py_ssize_t n) except NULL nogil:
        x, weights = read_pair(self.operands, 2, w, start, n)
        add_log_weights(w, x, weights, n)
        return w.values


@cython.final
cdef class LogMoment(LogSumExp):
    cdef real order

    cdef const real* values(self, Worker* w, Py_ssize_t start, Py_ssize_t n) except NULL nogil:
        cdef real* tilt = w.values
        cdef real* out = w.q
        cdef real order = self.order
        cdef Py_ssize_t i
        p, q = read_pair(self.operands, self.operand_count, w, start, n)
        LOG_QUOTIENT.evaluate(&w.reading, p, q, tilt, n)
        for i in range(n):
            out[i] = order * tilt[i]
        add_log_weights(w, out, p, n)
        return w.values


@cython.final
cdef class Softmax(LogSumExp):
    cdef bint logarithm

    cdef int finish(self, Summaries s, Py_ssize_t n) except -1 nogil:
        cdef bint logarithm = self.logarithm
        cdef Py_ssize_t i
        cdef real rest
        self.include_zero(s, n)
        for i in range(n):
            rest = <real>NAN if s.first[i] == -INFINITY else <real>s.second[i]  # 0/0
            s.second[i] = log_one_plus(rest) if logarithm else <real>1 / (<real>1 + rest)
        return 0

    cdef int emit(
        self, Worker* w, const real* x, Lanes finished, real* out, Py_ssize_t n
    ) except -1 nogil:
        cdef Py_ssize_t i
        if self.logarithm:
            for i in range(n):
                out[i] = difference(x[i], finished.first[i]) - finished.second[i]
        else:
            for i in range(n):
                out[i] = decay(difference(x[i], finished.first[i])) * finished.second[i]
        return 0


def logsumexp(ndarray x not None, ndarray weights, axis, bint keepdims, bint single, bint plus):
    """log(plus + sum(weights * exp(x))); `weights` may be None."""
    cdef LogSumExp job = LogSumExp() if weights is None else WeightedLogSumExp()
    job.plus = plus
    arrays = (x,) if weights is None else (x, weights)
    cdef Shape shape = KEEP_AXES if keepdims else DROP_AXES
    return job.compute(arrays, axis, shape, single, BLOCK, 0 if plus else -INFINITY)


def log_moment(tuple arrays not None, double order, axis, bint keepdims):
    """log(sum(p * (p/q)**order)) for a non-zero order. `arrays` is as in `sum_terms`."""
    cdef LogMoment job = LogMoment()
    job.order = <real>order
    return job.compute(arrays, axis, KEEP_AXES if keepdims else DROP_AXES, False, BLOCK, -INFINITY)


def softmax(ndarray x not None, axis, bint plus, bint logarithm):
    """exp(x)/(plus + sum(exp(x))), or its logarithm."""
    cdef Softmax job = Softmax()
    job.plus, job.logarithm = plus, logarithm
    return job.compute((x,), axis, FULL, sizeof(real) == 4, BLOCK, 0)
