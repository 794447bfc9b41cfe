# All that the kernels know of float64. The build chooses this file or its float32 twin.
# tools/polynomials.py derives the coefficients.

from libc.stdint cimport int64_t, uint64_t

ctypedef double real
ctypedef uint64_t word
ctypedef int64_t signed_word

cdef enum:
    FRACTION_BITS = 52
    EXPONENT_BIAS = 1023


cdef inline real log_tail(real z, real scale) noexcept nogil:
    """scale * (log((1 + s)/(1 - s)) - 2s)/s**3 at z = s**2, for |s| <= 0.2."""
    cdef real total = scale * 0.151136808935312
    total = total * z + scale * 0.15284232657100633
    total = total * z + scale * 0.18184588603804439
    total = total * z + scale * 0.22222183180681265
    total = total * z + scale * 0.2857142883267973
    total = total * z + scale * 0.3999999999934565
    return total * z + scale * 0.6666666666666693


cdef inline real exp2_tail(real r, real scale) noexcept nogil:
    """scale * (2**r - 1 - r log(2))/r**2, for |r| <= 1/2."""
    # Two chains of half the length: these loops wait on latency, not on arithmetic.
    cdef real square = r * r
    cdef real even = scale * 7.070977866508138e-09
    cdef real odd = scale * 4.45410341058704e-10
    even = even * square + scale * 1.3215451633221434e-06
    even = even * square + scale * 0.00015403530424776529
    even = even * square + scale * 0.009618129107618665
    even = even * square + scale * 0.24022650695910075
    odd = odd * square + scale * 1.0178067267449427e-07
    odd = odd * square + scale * 1.5252733820795803e-05
    odd = odd * square + scale * 0.0013333558146423213
    odd = odd * square + scale * 0.05550410866482158
    return odd * r + even


cdef inline real exp2_near_zero(real r, real scale) noexcept nogil:
    """scale * 2**r, for |r| <= 1/2."""
    cdef real square = r * r
    cdef real even = scale * 7.070977866508138e-09
    cdef real odd = scale * 1.0205905413765595e-07
    even = even * square + scale * 1.3215451633221434e-06
    even = even * square + scale * 0.00015403530424776529
    even = even * square + scale * 0.009618129107618665
    even = even * square + scale * 0.24022650695910075
    odd = odd * square + scale * 1.5252672924850737e-05
    odd = odd * square + scale * 0.0013333558200794592
    odd = odd * square + scale * 0.05550410866465167
    odd = odd * square + scale * 0.6931471805599462
    return even * square + (odd * r + scale)
