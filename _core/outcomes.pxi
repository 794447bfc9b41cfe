# Outcomes as places in a table: looking them up, and counting them.

cdef inline int64_t place_within(real x, Py_ssize_t size) noexcept nogil:
    """The nearest index, from the lowest bits of a sum. AVX2 cannot convert to int64."""
    cdef real offset = <real>bit(FRACTION_BITS)
    return to_bits(smaller(larger(x, 0), size - 1) + offset) - to_bits(offset)


cdef int _look_up(Tile* tile) except -1 nogil:
    """table[x + start]. A place outside the table gives one of its ends."""
    cdef Tile t = tile[0]
    cdef int64_t[MOST_LANES] places  # apart, so that finding them vectorises
    cdef Py_ssize_t i
    for i in range(t.n):
        places[i] = place_within(t.x[0][i] + t.x[1][i], t.table_size)
    for i in range(t.n if t.table_size else 0):
        t.out[i] = t.table[places[i]]
    return 0


cdef int _look_up_log(Tile* tile) except -1 nogil:
    _look_up(tile)
    cdef Tile t = tile[0]
    cdef Py_ssize_t i
    for i in range(t.n):
        t.out[i] = log_of(widened(t.out[i]))
    return 0


cdef inline void read_places(
    const Operand* x, Py_ssize_t first, Py_ssize_t n, Py_ssize_t outcomes, int64_t* places
) noexcept nogil:
    cdef real[MOST_LANES] buffer
    cdef const real* values = read(x, first, n, buffer)
    cdef Py_ssize_t i
    for i in range(n):
        places[i] = place_within(values[i], outcomes)


def tally(const int64_t[::1] x, Py_ssize_t outcomes):
    """How often each outcome occurs. Any other value counts as the last."""
    require_shapes(outcomes > 0)
    cdef ndarray result = np.zeros(outcomes, np.int64)
    cdef int64_t* counts = <int64_t*>PyArray_DATA(result)
    cdef Py_ssize_t i
    with nogil:
        for i in range(x.shape[0]):
            counts[min(<uint64_t>x[i], <uint64_t>outcomes - 1)] += 1
    return result


def weighted_tally(ndarray x, ndarray weights, Py_ssize_t outcomes):
    """The same, for x of any type, with non-negative weights that broadcast with it."""
    cdef Layout layout
    cdef Operand values, amounts
    require_shapes(outcomes > 0)
    plan_layout(&layout, (x, weights), None)
    describe_operand(&values, x, &layout)
    describe_operand(&amounts, weights, &layout)
    cdef ndarray result = np.zeros(outcomes), errors = np.zeros(outcomes)
    cdef real* sums = <real*>PyArray_DATA(result)
    cdef real* lost = <real*>PyArray_DATA(errors)  # to rounding, which equal weights pile up
    cdef real[MOST_LANES] buffer
    cdef int64_t[MOST_LANES] places
    cdef real before, after, part
    cdef Py_ssize_t i, n, first = 0, size = layout.outer * layout.reduced * layout.inner
    with nogil:
        while first < size:
            n = min(size - first, MOST_LANES)
            read_places(&values, first, n, outcomes, places)
            added = read(&amounts, first, n, buffer)
            for i in range(n):
                before, part = sums[places[i]], added[i]
                sums[places[i]] = after = before + part
                lost[places[i]] += smaller(before, part) - (after - larger(before, part))
            first += n
    return result + errors


look_up = kernel(_look_up, ",->", 1)
look_up_log = kernel(_look_up_log, ",->", 2)
