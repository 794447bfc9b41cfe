# All that the kernels know of float32. The build chooses this file or its float64 twin.
# tools/polynomials.py derives the coefficients.

from libc.stdint cimport int32_t, uint32_t

ctypedef float real
ctypedef uint32_t word
ctypedef int32_t signed_word

cdef enum:
    FRACTION_BITS = 23
    EXPONENT_BIAS = 127


cdef inline real log_tail(real z, real scale) noexcept nogil:
    """scale * (log((1 + s)/(1 - s)) - 2s)/s**3 at z = s**2, for |s| <= 0.2."""
    cdef real total = scale * <real>0.2995560431602177
    total = total * z + scale * <real>0.39979017714644555
    return total * z + scale * <real>0.6666671337904406


cdef inline real exp2_tail(real r, real scale) noexcept nogil:
    """scale * (2**r - 1 - r log(2))/r**2, for |r| <= 1/2."""
    cdef real total = scale * <real>0.00015444883953144928
    total = total * r + scale * <real>0.0013381302537320797
    total = total * r + scale * <real>0.009618103253031871
    total = total * r + scale * <real>0.05550381013796457
    return total * r + scale * <real>0.24022650695910072


cdef inline real exp2_near_zero(real r, real scale) noexcept nogil:
    """scale * 2**r, for |r| <= 1/2."""
    cdef real total = scale * <real>0.0013381302537320797
    total = total * r + scale * <real>0.009666368515385448
    total = total * r + scale * <real>0.05550381013796457
    total = total * r + scale * <real>0.2402234903802036
    total = total * r + scale * <real>0.6931471805599453
    return total * r + scale
