"""Divergences and log-sum-exp on arrays. Built once for each precision and instruction set."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY, NAN, exp2, fabs, isfinite, log2, sqrt
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from numpy cimport (
    NPY_DOUBLE, NPY_FLOAT, PyArray_DATA, PyArray_DIM, PyArray_ISBEHAVED_RO, PyArray_ISCARRAY_RO,
    PyArray_ISNOTSWAPPED, PyArray_ISWRITEABLE, PyArray_ITEMSIZE, PyArray_NDIM, PyArray_New,
    PyArray_IS_C_CONTIGUOUS, PyArray_STRIDE, PyArray_ToScalar, import_array, ndarray, npy_intp,
)

cimport terms
from elementary cimport Exponent, decay, log_one_plus, split_exponent
from floats cimport SIGN_SHIFT, bit, from_bits, larger, to_bits
from pairs cimport (
    EXTREME, PLAIN, ZEROS, Block, Factor, Parameters, Reading, evaluate, evaluate_weighted,
)
from precision cimport EXPONENT_BIAS, FRACTION_BITS, real, word
from tasks cimport Claim, Tasks, cancel, check_signals, claim, is_cancelled
from vectors cimport LANES, RUN, STRIP, VECTOR, Stream, fill, prefetch, row_max, row_sum

import numpy as np

from infogeo._checks import OutsideDomain, summed_axes
from infogeo._threads import run_on_threads, thread_count

import_array()

cdef object REAL = np.dtype(np.float32 if sizeof(real) == 4 else np.float64)

cdef enum:
    BLOCK = 8192 // sizeof(real)  # entries: a few such arrays fit in the first-level cache

include "layout.pxi"
include "operands.pxi"
include "formulas.pxi"
include "shuffles.pxi"
include "reduction.pxi"
include "sums.pxi"
include "exponentials.pxi"
include "logits.pxi"
include "factors.pxi"
include "tiles.pxi"
include "overlaps.pxi"
include "heaps.pxi"
