# Functions of two non-negative arrays, one block at a time: compiled, or written in NumPy.

ctypedef bint (*Kernel)(Block) noexcept nogil


cdef bint kl(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.kl)


cdef bint alpha(Block block) noexcept nogil:
    return evaluate(block, terms.open_alpha, terms.alpha)


cdef bint beta_below_half(Block block) noexcept nogil:
    cdef Factor weight = Factor(terms.open_power_of_q, terms.power_of_q)
    return evaluate_weighted(block, Factor(terms.open_alpha, terms.alpha), weight)


cdef bint beta_above_half(Block block) noexcept nogil:
    cdef Factor weight = Factor(terms.open_power_of_q, terms.power_of_q)
    return evaluate_weighted(block, Factor(terms.open_reverse_alpha, terms.reverse_alpha), weight)


cdef bint power_gap(Block block) noexcept nogil:
    cdef Factor weight = Factor(terms.open_power_of_q, terms.power_of_q)
    return evaluate_weighted(block, Factor(terms.open_alpha, terms.power_gap), weight)


cdef bint squared_gap(Block block) noexcept nogil:
    cdef Factor weight = Factor(NULL, terms.second_argument)
    return evaluate_weighted(block, Factor(NULL, terms.chi_squared), weight)


cdef bint itakura_saito(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.itakura_saito)


cdef bint jeffreys(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.jeffreys)


cdef bint jensen_shannon(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.jensen_shannon)


cdef bint chi_squared(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.chi_squared)


cdef bint squared_hellinger(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.squared_hellinger)


cdef bint absolute_gap(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.absolute_gap)


cdef bint first_argument(Block block) noexcept nogil:
    return evaluate(block, NULL, terms.first_argument)


cdef bint log_quotient(Block block) noexcept nogil:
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


cdef int refuse() except -1 with gil:
    raise OutsideDomain


cdef class Formula:
    """A compiled function of p and q, chosen by name. `Kernel` documents the parameters."""

    cdef Kernel kernel
    cdef Parameters parameters
    cdef bint exchange
    cdef Py_ssize_t block  # the most entries to give it at once

    def __init__(
        self, str name, double at_zero_p, double at_zero_q, double at_zeros=0,
        double scale=1, double order=0, double power=0, double spread=1, double degree=1,
        bint exchange=False,
    ):
        self.kernel = <Kernel><size_t>KERNELS[name]
        self.exchange = exchange
        self.block = BLOCK
        cdef double factor = max(1, fabs(order), fabs(at_zero_p) if isfinite(at_zero_p) else 1)
        factor = max(factor, fabs(at_zero_q) if isfinite(at_zero_q) else 1)
        # Moderate entries are those for which no intermediate value can leave the range.
        cdef double up = (EXPONENT_BIAS - 14 - 2 * log2(factor)) / max(spread, fabs(power))
        cdef double down = up
        if degree != 1:  # a term that underflowed could not be scaled up again
            down = min(up, EXPONENT_BIAS - 2 * FRACTION_BITS - 8 - 2 * log2(factor))
        self.parameters = Parameters(
            split_exponent(order), split_exponent(power),
            <real>scale, <real>at_zero_p, <real>at_zero_q, <real>at_zeros,
            to_bits(<real>exp2(-max(down, -1))), to_bits(<real>exp2(max(up, -1))),
        )

    cdef int evaluate(
        self, Care* care, const real* p, const real* q, real* out, Py_ssize_t n
    ) except -1 nogil:
        """`care` is the level to try first. Data tends to stay alike, so it is left raised."""
        if self.exchange:
            p, q = q, p
        while not self.kernel(Block(p, q, out, n, care[0], &self.parameters)):
            if care[0] == EXTREME:
                return refuse()
            care[0] = ZEROS if care[0] == PLAIN else EXTREME
        return 0


cdef class PythonFormula(Formula):
    """Calls ``function(p, q)`` on one-dimensional blocks that have been checked."""

    cdef object function

    def __init__(self, function):
        Formula.__init__(self, "absolute_gap", 0, 0)  # the cheapest check of both arguments
        self.function = function
        self.block = 16 * BLOCK

    cdef int evaluate(
        self, Care* care, const real* p, const real* q, real* out, Py_ssize_t n
    ) except -1 nogil:
        Formula.evaluate(self, care, p, q, out, n)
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


cdef Formula LOG_QUOTIENT = Formula("log_quotient", -INFINITY, INFINITY)
