# The loop that every divergence shares: domain check, zeros and extreme magnitudes.

from libc.math cimport INFINITY

from elementary cimport Exponent, Log, log_ratio
from floats cimport (
    SIGN_SHIFT, Number, bit, larger, magnitude, put_together, scale_down, take_apart, to_bits,
)
from precision cimport real, word
from vectors cimport STRIP, Stream, prefetch


cdef enum Care:
    # Each formula is compiled once for each level, and a block gets the cheapest that suits it.
    PLAIN    # positive entries of moderate size
    ZEROS    # and zeros, and ratios whose powers might leave the range but do not overflow
    EXTREME  # and any other finite, non-negative entry


cdef struct Parameters:
    Exponent order   # of p/q in an alpha term
    Exponent power   # of the weight
    real scale       # of the term
    real at_zero_p   # term(0, 1)
    real at_zero_q   # term(1, 0)
    real at_zeros    # term(0, 0), which only derivatives need
    real least       # of the results: zero, or -inf for a derivative
    word lowest      # the bits of the least and greatest entries of moderate size
    word highest
    word window      # PLAIN's narrower range: a power of two of bit patterns, from `plainest`
    word plainest


cdef struct Reading:
    # What a thread carries from one block to the next
    Care care  # the level to try first: data tends to stay alike
    Stream p
    Stream q


cdef struct Block:
    const real* p
    const real* q
    real* out
    Py_ssize_t strips
    const Parameters* parameters
    Reading* reading


cdef struct Pair:
    # One positive entry of each argument. Extreme entries share the factor 2**exponent,
    # which brings the larger near 1 and may cut the smaller short; `whole_*` lose nothing.
    Care care
    real p
    real q
    real exponent
    Number whole_p
    Number whole_q


ctypedef Log (*Opening)(Pair, const Parameters*) noexcept nogil
ctypedef Number (*Closing)(Pair, Log, const Parameters*) noexcept nogil


cdef struct Factor:
    # A long formula comes in two parts, because two short loops keep the processor
    # busier than one long one. A short formula has no opening.
    Opening opening
    Closing closing


cdef inline Pair make_pair(real p, real q, Care care) noexcept nogil:
    if care != EXTREME:
        return Pair(care, p, q, 0, Number(p, 0), Number(q, 0))
    cdef Number whole_p = take_apart(p), whole_q = take_apart(q)
    cdef real exponent = larger(whole_p.exponent, whole_q.exponent)
    p = whole_p.mantissa * scale_down(whole_p.exponent - exponent)
    q = whole_q.mantissa * scale_down(whole_q.exponent - exponent)
    return Pair(care, p, q, exponent, whole_p, whole_q)


cdef inline Pair exchanged(Pair x) noexcept nogil:
    return Pair(x.care, x.q, x.p, x.exponent, x.whole_q, x.whole_p)


cdef inline Log pair_log(Pair x, real scale) noexcept nogil:
    """log(p/q), with `near` and `gap` on the scale of x.p."""
    cdef Log log = log_ratio(x.whole_p.mantissa, x.whole_q.mantissa, scale)
    if x.care == EXTREME:
        log.octaves += x.whole_p.exponent - x.whole_q.exponent
        log.near *= scale_down(x.whole_p.exponent - x.exponent)
        log.gap *= scale_down(x.whole_p.exponent - x.exponent)
    return log


cdef inline word _misfit(real x, Care care, const Parameters* c) noexcept nogil:
    """Bits that, ORed over a block, show whether some x needs more care than this."""
    if care == PLAIN:
        return to_bits(x) - c.plainest
    cdef word lowest = 0 if care == EXTREME else c.lowest
    cdef word highest = to_bits(INFINITY) - 1 if care == EXTREME else c.highest
    return (to_bits(x) - lowest) | (highest - to_bits(x))


cdef inline (real, real) _without_zeros(real p, real q, Care care) noexcept nogil:
    """In place of a pair with a zero, formulas see an equal pair on the same scale."""
    if care == PLAIN:
        return p, q
    cdef real other = <real>1 if q == <real>0 else q
    p = other if p == <real>0 else p
    return p, p if q == <real>0 else q


cdef inline word _apply(
    Factor factor, bint is_term, Care care, Parameters c,
    const real* ps, const real* qs, real* restrict mantissas, real* restrict exponents,
    Py_ssize_t n, Reading* reading, Py_ssize_t ahead,
) noexcept nogil:
    """Write n terms, or multiply them by a weight, and prefetch `ahead` entries on the way.

    Returns the misfits.
    """
    cdef real[STRIP] octaves, near, gap, s, tail
    cdef word misfits = 0
    cdef real p, q, limit
    cdef Log log = Log(0, 0, 0, 0, 0)
    cdef Pair x
    cdef Number value
    cdef Py_ssize_t i

    prefetch(&reading.p, ahead)
    if factor.opening != NULL:
        for i in range(n):
            p, q = _without_zeros(ps[i], qs[i], care)
            misfits |= _misfit(p, care, &c) | _misfit(q, care, &c)
            log = factor.opening(make_pair(p, q, care), &c)
            octaves[i], near[i], gap[i] = log.octaves, log.near, log.gap
            s[i], tail[i] = log.s, log.tail

    prefetch(&reading.q, ahead)
    for i in range(n):
        p, q = _without_zeros(ps[i], qs[i], care)
        if factor.opening != NULL:
            log = Log(octaves[i], near[i], gap[i], s[i], tail[i])
        else:
            misfits |= _misfit(p, care, &c) | _misfit(q, care, &c)
        x = make_pair(p, q, care)
        value = factor.closing(x, log, &c)
        if care == ZEROS and is_term and factor.opening != NULL:  # a power may have overflowed
            misfits |= _misfit(magnitude(value.mantissa), EXTREME, &c)
        if not is_term:
            value.mantissa *= mantissas[i]
            value.exponent += exponents[i] if care == EXTREME else <real>0
        elif care != PLAIN:
            limit = c.at_zeros if qs[i] == <real>0 else c.at_zero_p
            limit = (limit if ps[i] == <real>0 else c.at_zero_q) * x.q
            value.mantissa = limit if (ps[i] == <real>0) | (qs[i] == <real>0) else value.mantissa
        if care == ZEROS:  # the only level at which the parts of a term can underflow
            value.mantissa = larger(value.mantissa, c.least)
        mantissas[i] = value.mantissa
        if care == EXTREME:
            exponents[i] = value.exponent
    return misfits


cdef inline bint _evaluate(
    const Block* block, Care care, Factor term, Factor weight
) noexcept nogil:
    cdef Parameters c = block.parameters[0]
    cdef real[STRIP] exponents
    cdef word misfits = 0
    cdef const real* p = block.p
    cdef const real* q = block.q
    cdef real* out = block.out
    cdef Reading* reading = block.reading
    # A formula in one part prefetches for both arguments at once, so it takes shorter steps.
    cdef Py_ssize_t i, _step, n = STRIP // 2 if term.opening == NULL else STRIP
    cdef Py_ssize_t ahead = n if weight.closing == NULL else n // 2
    for _step in range(block.strips * (STRIP // n)):
        misfits |= _apply(term, True, care, c, p, q, out, exponents, n, reading, ahead)
        if weight.closing != NULL:
            _apply(weight, False, care, c, p, q, out, exponents, n, reading, ahead)
        if care == EXTREME:
            for i in range(n):
                out[i] = put_together(Number(out[i], exponents[i]))
        p, q, out = p + n, q + n, out + n
    return misfits < (c.window if care == PLAIN else bit(SIGN_SHIFT))


cdef inline bint evaluate_weighted(
    const Block* block, Factor term, Factor weight
) noexcept nogil:
    """Write term * weight. Returns false, and leaves rubbish, if an entry needs more care.

    Where an entry is zero, the term is a parameter times the other entry, and the weight
    is that of the other entry.
    """
    if block.reading.care == PLAIN:
        return _evaluate(block, PLAIN, term, weight)
    if block.reading.care == ZEROS:
        return _evaluate(block, ZEROS, term, weight)
    return _evaluate(block, EXTREME, term, weight)


cdef inline bint evaluate(const Block* block, Opening opening, Closing closing) noexcept nogil:
    return evaluate_weighted(block, Factor(opening, closing), Factor(NULL, NULL))
