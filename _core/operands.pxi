# Reading a stretch of the virtual array from a NumPy array of any real type and layout.

cdef struct Half:
    uint16_t bits

ctypedef fused stored:
    float
    double
    long double
    Half
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef struct Operand:
    const char* data
    char kind
    int itemsize
    bint swapped   # not in this machine's byte order
    bint native    # aligned `real`s, which can be used where they lie
    int ndim       # with neighbouring axes merged wherever the strides allow; at least two
    Py_ssize_t[MAX_DIMS] shape, strides  # fastest first
    Py_ssize_t period  # if not zero, `data` is a pattern that repeats, with a block to spare


cdef inline real widen_half(uint16_t half) noexcept nogil:
    cdef word bits = <word>(half & 0x7fff) << (FRACTION_BITS - 10)
    cdef real normal = from_bits(bits + (<word>(EXPONENT_BIAS - 15) << FRACTION_BITS))
    cdef real value = <real>(half & 0x3ff) * <real>(1.0 / 2**24) if half & 0x7c00 == 0 else normal
    value = from_bits(bits | to_bits(INFINITY)) if half & 0x7c00 == 0x7c00 else value
    return -value if half & 0x8000 else value


cdef inline real load(const stored* address, bint swapped) noexcept nogil:
    cdef stored value
    cdef size_t i
    if swapped:
        for i in range(sizeof(stored)):
            (<char*>&value)[i] = (<const char*>address)[sizeof(stored) - 1 - i]
    else:
        memcpy(&value, <const char*>address, sizeof(stored))
    if stored is Half:
        return widen_half(value.bits)
    else:
        return <real>value


cdef void copy_runs(
    const stored* first, bint swapped, Py_ssize_t runs, Py_ssize_t run_stride,
    Py_ssize_t length, Py_ssize_t stride, real* out,
) noexcept nogil:
    """Convert a strided (runs, length) array into a contiguous one."""
    cdef const char* source = <const char*>first
    cdef Py_ssize_t run, i
    if length < 8 and not swapped:
        for i in range(length):
            for run in range(runs):
                out[run * length + i] = load(<const stored*>(source + run * run_stride), False)
            source += stride
        return
    for run in range(runs):
        if stride == 0:
            fill(out, length, load(<const stored*>source, swapped))
        elif stride == sizeof(stored) and not swapped:
            for i in range(length):
                out[i] = load(<const stored*>source + i, False)
        else:
            for i in range(length):
                out[i] = load(<const stored*>(source + i * stride), swapped)
        source += run_stride
        out += length


cdef void convert_runs(
    const Operand* x, const char* source, Py_ssize_t runs, Py_ssize_t length, real* out
) noexcept nogil:
    cdef Py_ssize_t across = x.strides[1], along = x.strides[0]
    if x.kind == b"f" and x.itemsize == 2:
        copy_runs(<const Half*>source, x.swapped, runs, across, length, along, out)
    elif x.kind == b"f" and x.itemsize == 4:
        copy_runs(<const float*>source, x.swapped, runs, across, length, along, out)
    elif x.kind == b"f" and x.itemsize == 8:
        copy_runs(<const double*>source, x.swapped, runs, across, length, along, out)
    elif x.kind == b"f":
        copy_runs(<const long double*>source, x.swapped, runs, across, length, along, out)
    elif x.kind == b"i" and x.itemsize == 1:
        copy_runs(<const int8_t*>source, x.swapped, runs, across, length, along, out)
    elif x.kind == b"i" and x.itemsize == 2:
        copy_runs(<const int16_t*>source, x.swapped, runs, across, length, along, out)
    elif x.kind == b"i" and x.itemsize == 4:
        copy_runs(<const int32_t*>source, x.swapped, runs, across, length, along, out)
    elif x.kind == b"i":
        copy_runs(<const int64_t*>source, x.swapped, runs, across, length, along, out)
    elif x.itemsize == 1:
        copy_runs(<const uint8_t*>source, x.swapped, runs, across, length, along, out)
    elif x.itemsize == 2:
        copy_runs(<const uint16_t*>source, x.swapped, runs, across, length, along, out)
    elif x.itemsize == 4:
        copy_runs(<const uint32_t*>source, x.swapped, runs, across, length, along, out)
    else:
        copy_runs(<const uint64_t*>source, x.swapped, runs, across, length, along, out)


cdef int describe_operand(Operand* x, ndarray array, const Layout* layout) except -1:
    x.kind = array.descr.kind
    if x.kind not in b"fiub":
        raise TypeError(f"The core cannot read an array of {array.dtype}.")
    x.data = <const char*>PyArray_DATA(array)
    x.itemsize = PyArray_ITEMSIZE(array)
    x.swapped = not PyArray_ISNOTSWAPPED(array)
    x.native = x.kind == b"f" and x.itemsize == sizeof(real) and PyArray_ISBEHAVED_RO(array)
    x.period = 0
    x.ndim = 0
    cdef Py_ssize_t length, stride
    cdef int place
    for place in reversed(range(layout.ndim)):
        length = layout.shape[layout.order[place]]
        stride = broadcast_stride(array, layout.ndim, layout.order[place])
        if x.ndim > 0 and stride == x.shape[x.ndim - 1] * x.strides[x.ndim - 1]:
            x.shape[x.ndim - 1] *= length
        elif length != 1:
            x.shape[x.ndim], x.strides[x.ndim] = length, stride
            x.ndim += 1
    while x.ndim < 2:
        x.shape[x.ndim], x.strides[x.ndim] = 1, 0
        x.ndim += 1
    return 0


cdef object repeat_if_short(Operand* x, Py_ssize_t block):
    """Write out a short row that is broadcast against many, once. Keep the result alive."""
    cdef Py_ssize_t period = 1, size = 1, i
    for i in range(x.ndim):
        size *= x.shape[i]
        period = size if x.strides[i] != 0 else period
    if period > block or size < 4 * block:
        return None
    cdef ndarray pattern = np.empty(period + block, REAL)
    gather(x, 0, period + block, <real*>PyArray_DATA(pattern))
    x.data, x.period = <const char*>PyArray_DATA(pattern), period
    return pattern


cdef inline const char* locate(
    const Operand* x, Py_ssize_t position, Py_ssize_t* index
) noexcept nogil:
    cdef const char* address = x.data
    cdef int a
    for a in range(x.ndim):
        if position < x.shape[a]:
            position, index[a] = 0, position
        else:
            position, index[a] = position // x.shape[a], position % x.shape[a]
        address += index[a] * x.strides[a]
    return address


cdef void gather(const Operand* x, Py_ssize_t start, Py_ssize_t n, real* out) noexcept nogil:
    cdef Py_ssize_t[MAX_DIMS] index
    cdef Py_ssize_t runs, length, done = 0
    cdef const char* source
    while done < n:
        source = locate(x, start + done, index)
        length = min(n - done, x.shape[0] - index[0])
        runs = min((n - done) // length, x.shape[1] - index[1]) if length == x.shape[0] else 1
        convert_runs(x, source, runs, length, out + done)
        done += runs * length


cdef inline Stream stream_from(const Operand* x, Py_ssize_t position) noexcept nogil:
    """The memory at a position, which may be past the end, if it is one dense run."""
    cdef bint dense = x.shape[1] == 1 and 0 < x.strides[0] <= 32
    return Stream(<size_t>x.data + <size_t>position * x.strides[0], x.strides[0] if dense else 0)


cdef inline const real* read(
    const Operand* x, Py_ssize_t start, Py_ssize_t n, real* buffer
) noexcept nogil:
    """Entries start to start + n, in place if they are contiguous there, else in the buffer."""
    cdef Py_ssize_t[MAX_DIMS] index
    cdef const char* source
    if x.period:
        return <const real*>x.data + start % x.period
    if x.native and x.strides[0] == sizeof(real):
        source = locate(x, start, index)
        if index[0] + n <= x.shape[0]:
            return <const real*>source
    gather(x, start, n, buffer)
    return buffer
