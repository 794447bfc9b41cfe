# Small loops over contiguous memory, written so that they vectorise without reassociation.

from floats cimport from_bits, to_bits
from precision cimport real, signed_word, word

cdef enum:
    VECTOR = 64 // sizeof(real)  # entries in the widest vector of any instruction set
    LANES = 2 * VECTOR
    # Values are added in `real` at most this many at a time; longer sums are kept in double.
    RUN = 32
    # Loops that read memory go this many entries at a time, and prefetch as many in between.
    # Twice as many requests at once would stall the processor.
    STRIP = 1024 // sizeof(real)

cdef extern from * nogil:
    void __builtin_prefetch(const void*)


cdef struct Stream:
    # Memory that will soon be needed: as much is asked for as is being worked on. The
    # processor's own prefetcher stops whenever a loop turns to data that is in the cache.
    size_t address
    size_t stride  # zero if there is nothing to ask for


cdef inline void prefetch(Stream* stream, Py_ssize_t entries) noexcept nogil:
    cdef size_t line, size = entries * stream.stride
    for line in range((size + 63) // 64):
        __builtin_prefetch(<const void*>(stream.address + 64 * line))
    stream.address += size


cdef inline void stay_in_registers(const real* x) noexcept nogil:
    """In a loop around one over sums, stop GCC from fusing its passes and storing the sums.

    It does not move code across a prefetch, which is all that this is.
    """
    __builtin_prefetch(x + VECTOR)


cdef inline void fill(real* out, Py_ssize_t n, real value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = value


cdef inline real row_max(const real* x, Py_ssize_t n) noexcept nogil:
    """The greatest of n >= 1 values; with a NaN among them, any of them."""
    # Only integer maxima vectorise. Bits sort as their floats do, but backwards if negative.
    # Two halves are read side by side, and may overlap so as to be whole vectors.
    cdef Py_ssize_t i, half = min(n, (n + LANES - 1) // LANES * VECTOR)
    cdef const real* upper = x + n - half
    cdef signed_word a, b, least = <signed_word>to_bits(x[0]), greatest = least
    for i in range(half):
        a, b = <signed_word>to_bits(x[i]), <signed_word>to_bits(upper[i])
        least, greatest = min(least, min(a, b)), max(greatest, max(a, b))
    return from_bits(<word>(least if greatest < 0 else greatest))


cdef inline real _short_sum(const real* x, Py_ssize_t n) noexcept nogil:
    cdef real[LANES] lanes
    cdef Py_ssize_t i, lane, done = 0
    cdef real total = 0
    if n >= LANES:
        fill(lanes, LANES, 0)
        while done + 2 * LANES <= n:  # adding pairs first halves the chain of dependencies
            for lane in range(LANES):
                lanes[lane] += x[done + lane] + x[done + LANES + lane]
            done += 2 * LANES
        if done + LANES <= n:
            for lane in range(LANES):
                lanes[lane] += x[done + lane]
            done += LANES
        for lane in range(LANES // 2):
            lanes[lane] += lanes[lane + LANES // 2]
        for lane in range(LANES // 4):
            lanes[lane] += lanes[lane + LANES // 4]
        for lane in range(LANES // 8):
            lanes[lane] += lanes[lane + LANES // 8]
        for lane in range(LANES // 8):
            total += lanes[lane]
    for i in range(done, n):
        total += x[i]
    return total


cdef inline double row_sum(const real* x, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    while n > 0:
        total += _short_sum(x, min(n, RUN * LANES))
        x, n = x + RUN * LANES, n - RUN * LANES
    return total
