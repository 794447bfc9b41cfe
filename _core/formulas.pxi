# Functions of two non-negative arrays, one block at a time: compiled, or written in NumPy.

ctypedef bint (*Kernel)(const Block*) noexcept nogil


cdef bint kl(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.kl)


cdef bint alpha(const Block* block) noexcept nogil:
    return evaluate(block, terms.open_alpha, terms.alpha)


cdef bint beta_below_half(const Block* block) noexcept nogil:
    cdef Factor weight = Factor(terms.open_power_of_q, terms.power_of_q)
    return evaluate_weighted(block, Factor(terms.open_alpha, terms.alpha), weight)


cdef bint beta_above_half(const Block* block) noexcept nogil:
    cdef Factor weight = Factor(terms.open_power_of_q, terms.power_of_q)
    return evaluate_weighted(block, Factor(terms.open_reverse_alpha, terms.reverse_alpha), weight)


cdef bint power_gap(const Block* block) noexcept nogil:
    cdef Factor weight = Factor(terms.open_power_of_q, terms.power_of_q)
    return evaluate_weighted(block, Factor(terms.open_alpha, terms.power_gap), weight)


cdef bint squared_gap(const Block* block) noexcept nogil:
    cdef Factor weight = Factor(NULL, terms.second_argument)
    return evaluate_weighted(block, Factor(NULL, terms.chi_squared), weight)


cdef bint itakura_saito(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.itakura_saito)


cdef bint jeffreys(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.jeffreys)


cdef bint jensen_shannon(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.jensen_shannon)


cdef bint chi_squared(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.chi_squared)


cdef bint squared_hellinger(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.squared_hellinger)


cdef bint absolute_gap(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.absolute_gap)


cdef bint first_argument(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.first_argument)


cdef bint log_quotient(const Block* block) noexcept nogil:
    return evaluate(block, NULL, terms.log_quotient)


cdef dict KERNELS = {
    "kl": <size_t>kl,
    "alpha": <size_t>alpha,
    "beta_below_half": <size_t>beta_below_half,
    "beta_above_half": <size_t>beta_above_half,
    "power_gap": <size_t>power_gap,
    "squared_gap": <size_t>squared_gap,
    "itakura_saito": <size_t>itakura_saito,
    "jeffreys": <size_t>jeffreys,
    "jensen_shannon": <size_t>jensen_shannon,
    "chi_squared": <size_t>chi_squared,
    "squared_hellinger": <size_t>squared_hellinger,
    "absolute_gap": <size_t>absolute_gap,
    "first_argument": <size_t>first_argument,
    "log_quotient": <size_t>log_quotient,
}


cdef inline Reading start_reading() noexcept nogil:
    return Reading(PLAIN, Stream(0, 0), Stream(0, 0))


cdef int refuse() except -1 with gil:
    raise OutsideDomain


cdef Exponent exact_exponent(fraction) except *:
    cdef double rounded = float(fraction)
    return split_exponent(rounded, float(fraction - type(fraction)(rounded)))


cdef (word, word) bits_between(double down, double up) noexcept:
    """The ends of the range from 2**-down to 2**up, or of an empty one if that is too narrow."""
    if min(down, up) < 1:
        return to_bits(2), to_bits(0.5)
    return to_bits(<real>exp2(-down)), to_bits(<real>exp2(up))


cdef (word, word) window_within(word lowest, word highest) noexcept:
    """The start and the length of a range of a power of two of bit patterns."""
    if lowest > highest:
        return 0, 0
    cdef word window = bit(<int>log2((highest - lowest) * 0.999))
    # Probabilities reach further down than counts reach up.
    return min(max(to_bits(1) - window // 8 * 5, lowest), highest - window), window


cdef class Formula:
    """A compiled function of p and q, chosen by name. `Kernel` documents the parameters."""

    cdef Kernel kernel
    cdef Parameters parameters
    cdef bint exchange
    cdef Py_ssize_t block  # the most entries to give it at once

    def __init__(
        self, str name, double at_zero_p, double at_zero_q, double at_zeros=0,
        double scale=1, order=0, degree=1, double spread=1, bint exchange=False,
        bint signed_values=False,
    ):
        self.kernel = <Kernel><size_t>KERNELS[name]
        self.exchange = exchange
        self.block = BLOCK
        cdef Parameters* c = &self.parameters
        c.order, c.power = exact_exponent(order), exact_exponent(degree - 1)
        c.least = -INFINITY if signed_values else 0
        c.scale, c.at_zeros = <real>scale, <real>at_zeros
        c.at_zero_p, c.at_zero_q = <real>at_zero_p, <real>at_zero_q

        # Entries are moderate if no intermediate value can leave the range.
        constants = [abs(x) for x in (1, order, at_zero_p, at_zero_q) if abs(x) < INFINITY]
        cdef double room = EXPONENT_BIAS - 14 - 2 * log2(max(constants))
        cdef double up = room / max(spread, fabs(degree - 1)), down = up
        if degree != 1:  # a term that has underflowed cannot be scaled up again
            down = min(up, room + 6 - 2 * FRACTION_BITS)
        c.lowest, c.highest = bits_between(down, up)
        # They are plain if q (p/q)**order cannot either, whichever two of them meet.
        cdef double plain = room / float(1 + 2 * max(-order, order - 1, 0))
        lowest, highest = bits_between(min(down, plain), min(up, plain))
        c.plainest, c.window = window_within(lowest, highest)

    cdef int evaluate(
        self, Reading* reading, const real* p, const real* q, real* out, Py_ssize_t n
    ) except -1 nogil:
        if self.exchange:
            p, q = q, p
        cdef Py_ssize_t left = n % STRIP, whole = n - left
        if whole:
            self.apply(reading, p, q, out, n // STRIP)
        # Kernels take whole strips only, which spares them a scalar twin for the remainder.
        cdef real[STRIP] last_p, last_q, last_out
        if left:
            fill(last_p, STRIP, 1)
            fill(last_q, STRIP, 1)
            memcpy(last_p, p + whole, left * sizeof(real))
            memcpy(last_q, q + whole, left * sizeof(real))
            self.apply(reading, last_p, last_q, last_out, 1)
            memcpy(out + whole, last_out, left * sizeof(real))
        reading.p.stride = reading.q.stride = 0
        return 0

    @cython.final
    cdef inline int apply(
        self, Reading* reading, const real* p, const real* q, real* out, Py_ssize_t strips
    ) except -1 nogil:
        cdef Block block = Block(p, q, out, strips, &self.parameters, reading)
        while not self.kernel(&block):
            if reading.care == EXTREME:
                return refuse()
            reading.care = ZEROS if reading.care == PLAIN else EXTREME
        return 0


cdef class PythonFormula(Formula):
    """Calls ``function(p, q)`` on one-dimensional blocks that have been checked."""

    cdef object function

    def __init__(self, function):
        Formula.__init__(self, "absolute_gap", 0, 0)  # the cheapest check of both arguments
        self.function = function
        self.block = 64 * BLOCK  # on less, threads would spend their time passing the GIL

    cdef int evaluate(
        self, Reading* reading, const real* p, const real* q, real* out, Py_ssize_t n
    ) except -1 nogil:
        Formula.evaluate(self, reading, p, q, out, n)
        return self.call(p, q, out, n)

    cdef int call(self, const real* p, const real* q, real* out, Py_ssize_t n) except -1 with gil:
        # The function gets arrays of its own: it may keep them, or write to them.
        cdef ndarray first = np.empty(n, REAL), second = np.empty(n, REAL)
        memcpy(PyArray_DATA(first), p, n * sizeof(real))
        memcpy(PyArray_DATA(second), q, n * sizeof(real))
        cdef ndarray values = np.ascontiguousarray(self.function(first, second), REAL)
        if PyArray_NDIM(values) != 1 or PyArray_DIM(values, 0) != n:
            raise ValueError(f"Expected {n} values from a term, but got shape {np.shape(values)}.")
        memcpy(out, PyArray_DATA(values), n * sizeof(real))
        return 0


cdef Formula LOG_QUOTIENT = Formula("log_quotient", -INFINITY, INFINITY, signed_values=True)
