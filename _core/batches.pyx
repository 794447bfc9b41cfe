"""Work on batches of distributions and small matrices. Built for each instruction set."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY, M_SQRT2, NAN, fabs, isfinite, sqrt
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy
from numpy cimport (
    NPY_DOUBLE, NPY_FLOAT, PyArray_DATA, PyArray_DIM, PyArray_EMPTY, PyArray_ISBEHAVED_RO,
    PyArray_ISNOTSWAPPED, PyArray_ITEMSIZE, PyArray_NDIM, PyArray_New, PyArray_SIZE, PyArray_STRIDE,
    import_array, ndarray, npy_intp,
)

cimport densities
cimport log_gamma
cimport wide
from elementary cimport decay, log_one_plus, log_value
from floats cimport Number, bit, from_bits, larger, magnitude, smaller, to_bits
from log_gamma cimport Differences, Rise
from precision cimport EXPONENT_BIAS, FRACTION_BITS, real, word
from tasks cimport Claim, Tasks, cancel, check_signals, claim, is_cancelled
from vectors cimport (
    LANES, VECTOR, Stream, __builtin_prefetch, fill, prefetch, row_max, row_sum, stay_in_registers,
)
from wide cimport log_of, one_minus_decay, widened

import numpy as np

from infogeo._checks import OutsideDomain, summed_axes
from infogeo._threads import run_on_threads, thread_count

import_array()

cdef object REAL = np.dtype(np.float64)

include "layout.pxi"
include "operands.pxi"
include "shuffles.pxi"
include "totals.pxi"
include "limits.pxi"
include "rows.pxi"
include "entrywise.pxi"
include "outcomes.pxi"
include "entropies.pxi"
include "contraction.pxi"
include "secants.pxi"
include "sweeps.pxi"
include "triangular.pxi"
include "bessel.pxi"
include "roots.pxi"
include "dirichlet.pxi"
include "tilting.pxi"
include "chernoff.pxi"
include "features.pxi"
include "columns.pxi"
include "panels.pxi"
include "posteriors.pxi"
include "quadratics.pxi"
include "centres.pxi"
include "factorization.pxi"
