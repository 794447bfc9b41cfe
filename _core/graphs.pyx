"""Inference on graphical models. Built for each instruction set.

`graphical/_layout.py` and `_blocks.py` make every index that is used here.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, log, log1p, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

cimport wide
from elementary cimport decay
from floats cimport larger, magnitude, smaller
from precision cimport real
from vectors cimport Stream, __builtin_prefetch, fill, prefetch, row_sum
from wide cimport log_of, widened

import numpy as np

include "columns.pxi"
include "messages.pxi"
include "mean_field.pxi"
include "odds.pxi"
include "junction.pxi"
